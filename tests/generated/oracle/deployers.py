"""The oracle's model of what has deployed an object: a Helm release, an Argo CD or Flux object, or what made that.

The newest record stands for a release.
"""

from functools import lru_cache

from tests.generated.case import GITOPS_FINALIZERS
from tests.generated.oracle import gitops, releases, usage
from tests.generated.oracle.objects import HOOK


def sure(dump, obj, can_read):
    """Return the deployers that the manual promises to heed. Of an object with a controller, that is its release."""

    def there(objects):
        return {one for one in objects - {obj} if can_read(one) and not one.is_terminating and _is_settled(one)}

    own = there(_claiming(dump, obj) | _with_hook(dump, obj))
    own |= there(gitops.installers(dump, obj)) if obj.is_release else set()
    if obj.is_controlled:
        return own
    if not usage.stateful_sets_of(dump, obj):
        own |= there({release for release in _with_claim(dump, obj) if release.namespace == obj.namespace})
    return _closure(own | there(gitops.trackers(dump, obj)), lambda one: there(_makers(dump, one)))


@lru_cache(maxsize=256)
def possible(dump, obj):
    """Return all that the sweeper may take for a deployer. Helm does not note which release made a hook's object."""

    def named_by(one):
        listing = {other for other in dump if other.kind in GITOPS_FINALIZERS and one in gitops.listed(dump, other)}
        its_releases = _claiming(dump, one) | _hook_makers(dump, one)
        return its_releases | gitops.trackers(dump, one) | listing

    is_marked = gitops.is_tracked(obj) or any(releases.claimed_by(obj)) or HOOK in obj.annotations
    nearest = set().union(*map(named_by, usage.stateful_sets_of(dump, obj) | ({obj} if is_marked else set())))
    nearest |= _makers(dump, obj) if obj.is_release else _with_claim(dump, obj) | adopted_from(dump, obj)
    return _closure(nearest, lambda one: named_by(one) | _makers(dump, one)) - {obj}


def has_own_marks(dump, obj):
    """What has a controller has only a copy of a deployer's marks, unless it was adopted from a release."""
    return not obj.is_controlled or bool(adopted_from(dump, obj) & _claiming(dump, obj))


def adopted_from(dump, obj):
    """Return the releases that list an object which has a controller, whichever of them its annotations name."""
    installed = {dump.release(*one.identity) for one in dump if obj.is_controlled and one.is_release}
    return {release for release in installed if obj in releases.members(dump, release)}


def _makers(dump, deployer):
    if deployer.is_release:
        return gitops.installers(dump, deployer)
    return _claiming(dump, deployer) | gitops.trackers(dump, deployer) | dump.having(deployer.owner_uids)


def _claiming(dump, obj):
    """Return the releases that are installed where the object says, wherever their records are."""
    installed = (one for one in dump if one.is_release and one == dump.release(*one.identity))
    return {one for one in installed if (one.release["namespace"], one.labels["name"]) == releases.claimed_by(obj)}


def _hook_makers(dump, obj):
    return {dump.release(*one.identity) for one in dump if one.is_release} if HOOK in obj.annotations else set()


def _with_hook(dump, obj):
    return {release for release in _hook_makers(dump, obj) if obj in releases.hooks(dump, release)}


def _with_claim(dump, claim):
    """Return the releases in which some revision has the claim's StatefulSet."""

    def has_it(record):
        listed = (one["metadata"] for one in record.manifests if one["kind"] == "StatefulSet")
        addresses = ((one.get("namespace", record.release["namespace"]), one["name"]) for one in listed)
        return (claim.namespace, claim.stateful_set) in addresses

    return {dump.release(*one.identity) for one in dump if claim.stateful_set and one.is_release and has_it(one)}


def _is_settled(obj):
    return not obj.is_release or obj.labels["status"] == "deployed"


def _closure(start, step):
    found = set(start)
    while more := set().union(*map(step, found)) - found:
        found |= more
    return found
