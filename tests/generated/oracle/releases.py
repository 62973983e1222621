"""The oracle's model of Helm releases: what belongs to one, and what its uninstall would really delete."""

import json

from tests.generated.case import KINDS
from tests.generated.oracle.objects import RESOURCE_POLICY


def members(dump, release):
    """Return the live objects that the release installed, with those that Helm would leave."""
    newest = _newest(dump, release)
    return _live(dump, _manifests(newest), newest.release["namespace"])


def meant_to_go(dump, release):
    """Return the members that are not left on purpose. Helm leaves an object with any resource policy at all."""
    newest = _newest(dump, release)
    return _live(dump, _without_policy(newest), newest.release["namespace"])


def uninstalled(dump, release, *, by_flux=False):
    """Return what Helm deletes. It goes by names alone, and looks for them in the namespace of the records.

    Flux looks for them in the namespace in which it has installed the release.
    """
    newest = _newest(dump, release)
    hooks = newest.delete_hooks if newest.is_installed else []
    return _live(dump, _without_policy(newest) + hooks, newest.release["namespace"] if by_flux else release.namespace)


def left_on_purpose(dump, release):
    """Return the members that the chart tells Helm to keep."""
    newest = _newest(dump, release)
    kept = [one for one in _manifests(newest) if one["metadata"].get("annotations", {}).get(RESOURCE_POLICY) == "keep"]
    return _live(dump, kept, newest.release["namespace"])


def hooks(dump, release):
    """Return the live objects under the names of its hooks, in any namespace."""
    manifests = [json.loads(hook["manifest"]) for hook in release.release.get("hooks", ())]
    return _live(dump, manifests, release.release["namespace"])


def at_stake(dump, release):
    """Return all that the guards of an uninstall may look at."""
    return members(dump, release) | uninstalled(dump, release) | set(dump.revisions(release))


def dropped(dump, release):
    """Return the release's live objects that only the manifest of an earlier revision has."""
    listed = {obj for record in dump.revisions(release) for obj in _live(dump, record.manifests, release.namespace)}
    return {obj for obj in listed - members(dump, release) if claimed_by(obj) == release.identity}


def has_rolled_back_labels(dump, obj):
    """Whether this is a record or an object of a release in which a rollback may have changed the chart's labels."""
    record = obj if obj.is_release else dump.release(*claimed_by(obj))
    records = dump.revisions(record) if record else ()
    if not any("Rollback" in one.release["info"]["description"] for one in records):
        return False
    versions = {(one["kind"], one["metadata"]["name"], str(one)) for each in records for one in each.manifests}
    is_pruned = len(records) < records[-1].revision
    return is_pruned or len(versions) > len({version[:2] for version in versions})


def claimed_by(obj):
    """Return the namespace and name of the release that the object's annotations give."""
    return tuple(obj.annotations.get(f"meta.helm.sh/release-{key}") for key in ("namespace", "name"))


def is_ordinary(dump, release):
    """Whether Helm would delete just what the release's owner expects, so that nothing about it is in doubt."""
    newest = _newest(dump, release)
    return (
        newest.release["namespace"] == release.namespace
        and all(manifest["apiVersion"] == KINDS[manifest["kind"]].api_version for manifest in newest.manifests)
        and not newest.delete_hooks
        and all(claimed_by(member) == release.identity for member in members(dump, release))
        and not any(RESOURCE_POLICY in obj.annotations for obj in uninstalled(dump, release))
    )


def _newest(dump, release):
    return [release, *dump.revisions(release)][-1]


def _manifests(record):
    """After `helm uninstall --keep-history`, only the records are left to delete."""
    return record.manifests if record.is_installed else []


def _without_policy(record):
    return [one for one in _manifests(record) if RESOURCE_POLICY not in one["metadata"].get("annotations", ())]


def _live(dump, manifests, namespace):
    names = ((one["kind"], one["metadata"].get("namespace", namespace), one["metadata"]["name"]) for one in manifests)
    return set(filter(None, (dump.find(*name) for name in names)))
