"""Holds a release if `helm uninstall` would delete something that is not the release's, or could not finish.

Helm deletes whatever has a name that the record lists, without a look at the live object.
"""

from collections.abc import Iterator

from sweeper.decide.cascade.deployers import releases_in
from sweeper.decide.cascade.helm_record import record_of
from sweeper.decide.cascade.managers import release_of_tracker
from sweeper.decide.cascade.uninstall import ReleaseObjects, addresses_of, stubs_for
from sweeper.decide.guards import in_use, keep
from sweeper.decide.world import World, cached
from sweeper.model import helm
from sweeper.model.objects import Address, Object, address, describe
from sweeper.model.verdict import Finding

REASON = "HelmUnsafe"
_POWERFUL = ("Role", "Pod", "Job")


def objections(release: str, contents: ReleaseObjects, world: World) -> Iterator[Finding]:
    home = contents.revisions[0].namespace
    if contents.record.namespace != home:
        yield _unsafe(
            f"the Helm release {release} was installed in the namespace {contents.record.namespace}, but its record is "
            f"in {home}, where Helm would delete objects of the same names: remove it with the tool that installed it, "
            "such as Flux"
        )
    yield from _unserved(release, contents, world)
    yield from _hooks_elsewhere(release, home, contents, world)
    has_own_namespace = any(obj.is_namespace and obj.name == home for obj in contents.manifest)
    if has_own_namespace and any("post-delete" in hook.events for hook in contents.record.hooks):
        yield _unsafe(
            f"the Helm release {release} deletes its own Namespace, where its post-delete hook could then not be "
            "created: make that a pre-delete hook, or uninstall the release by hand"
        )
    if contents.record.hook_excess and world.config.tenants.limits_hooks:
        hook, excess = contents.record.hook_excess
        yield _unsafe(
            f"{hook}, a delete hook of the Helm release {release}, {excess}, and Helm would create it with the "
            "sweeper's own rights: uninstall the release by hand, or set conditionalTTL.serviceAccount in the "
            "sweeper's config to an account that may create its hooks"
        )
    yield from wrong_deletions(release, contents, world, limits_hooks=world.config.tenants.limits_hooks)


def wrong_deletions(
    release: str, contents: ReleaseObjects, world: World, *, limits_hooks: bool = False
) -> Iterator[Finding]:
    """The objections that hold whoever runs Helm, and so for Flux too."""
    home = contents.record.namespace
    yield from _strangers_under_hook_names(release, home, contents, world, limits_hooks=limits_hooks)
    kept = set(map(address, contents.kept))
    for obj in (*contents.manifest, *contents.hook_objects):
        if address(obj) in kept:
            yield Finding(
                "held",
                keep.NAME,
                f"it would take {obj} along: the chart marks it {helm.RESOURCE_POLICY}: keep, but also has it without "
                "that, or as a delete hook. Mend the chart and upgrade, or uninstall it by hand",
                naming=[obj],
            )
    for obj in filter(_was_read, contents.manifest):
        if obj.key not in contents.probably_left and helm.says_keep(obj.annotations):
            yield Finding(
                "held",
                keep.NAME,
                f"it would take {obj} along: it is annotated {helm.RESOURCE_POLICY}: keep, but Helm reads that only "
                "from the chart. Add the annotation there and upgrade, or remove it from the object",
                naming=[obj],
            )
        if adopter := _adopter_of(obj, release, contents, world):
            problem = f"it would take {obj} along: the Helm release {'/'.join(adopter)} has adopted it"
            yield Finding("held", in_use.NAME, problem, naming=[obj])
    for obj in filter(_was_read, contents.manifest):
        if not helm.release_named_by(obj):
            yield _unsafe(
                f"it would take {obj} along, which lacks the annotations {helm.RELEASE_NAME}={release} and "
                f"{helm.RELEASE_NAMESPACE}={home}: add them if it is the release's, or else uninstall it by hand",
                obj,
            )


def _adopter_of(obj: Object, release: str, contents: ReleaseObjects, world: World) -> tuple[str, str] | None:
    """The namespace and name of another release that has taken over the object.

    After a move to or from Flux, two releases of one name can be stored in different namespaces. The object's
    annotations then fit both.
    """
    home, stored_in = contents.record.namespace, contents.revisions[0].namespace
    if (named := helm.release_named_by(obj)) and named != (home, release):
        return named
    if home != stored_in and address(obj) in _deployed_by(world, home, release):
        return home, release
    by_flux = release_of_tracker(obj, world)
    return by_flux if by_flux and by_flux[0] != stored_in and by_flux[1] == release else None


@cached
def _deployed_by(world: World, namespace: str, release: str) -> frozenset[Address]:
    """What the release that is stored in this namespace lists, if there is one."""
    newest = [each for each in releases_in(world, namespace).objects if each.labels.get("name") == release]
    records = (record_of(each, world, None) for each in newest)
    return frozenset().union(
        *(addresses_of((*(record.members or ()), *record.kept), record.namespace, world) for record in records)
    )


def _unserved(release: str, contents: ReleaseObjects, world: World) -> Iterator[Finding]:
    if world.settings.offline:  # Files do not say what a cluster serves.
        return
    record = contents.record
    for member in (*(record.members or ()), *record.hook_members):
        if member not in record.probably_left and not world.catalog.of_kind(member.api_version, member.kind):
            remedy = (
                f"rewrite its record with Helm's plugin mapkubeapis: helm mapkubeapis {release} -n {record.namespace}"
                if world.catalog.of_group_kind(member.api_version, member.kind)
                else "install its CRD again, or take it out of the record with Helm's plugin mapkubeapis"
            )
            yield _unsafe(
                f"the Helm release {release} has {describe(member.kind, member.namespace, member.name)} in the API "
                f"version {member.api_version}, which is no longer served, so Helm cannot uninstall it: {remedy}"
            )


def _hooks_elsewhere(release: str, home: str, contents: ReleaseObjects, world: World) -> Iterator[Finding]:
    if "clusterScoped" in world.config.tenants.allow:
        return
    for member in contents.record.hook_members:
        resource = world.catalog.of_group_kind(member.api_version, member.kind)
        if (namespace := "" if resource and not resource.namespaced else member.namespace or home) != home:
            hook = describe(member.kind, namespace, member.name or "(with generateName)")
            yield _unsafe(
                f"{hook}, a delete hook of the Helm release {release}, is outside its namespace; "
                "that needs clusterScoped in the sweeper's conditionalTTL.allow"
            )


def _strangers_under_hook_names(
    release: str, home: str, contents: ReleaseObjects, world: World, *, limits_hooks: bool
) -> Iterator[Finding]:
    members = contents.record.hook_members
    instances = {address(obj): member.instance for member in members for obj in stubs_for([member], home, world)}
    for obj in filter(_was_read, contents.hook_objects):
        # Helm does not note on a hook's object which release made it. Only the chart's own label may tell.
        owner, instance = helm.release_named_by(obj), obj.labels.get(helm.INSTANCE, "")
        has_its_label = instance in ("", instances[address(obj)] or release)
        is_that_hook = has_its_label and helm.is_delete_hook(obj)
        # The limits see only the hook's manifest, and not a live Role or Pod that Helm would bind or patch instead.
        is_unseen = limits_hooks and not is_that_hook and obj.resource.kind in _POWERFUL
        if is_unseen or not (owner == (home, release) if owner else is_that_hook):
            yield _unsafe(
                f"a delete hook of the Helm release {release} has the name of {obj}, which is not that hook, and Helm "
                "would delete it: rename the hook, or uninstall the release with --no-hooks",
                obj,
            )


def _was_read(obj: Object) -> bool:
    """False for a mere name, and for an object that is being deleted anyway."""
    return obj.created is not None and not obj.terminating_since


def _unsafe(message: str, *naming: Object) -> Finding:
    return Finding("held", REASON, message, naming=naming)
