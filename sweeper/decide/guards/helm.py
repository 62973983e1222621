"""The guards that know about Helm."""

from collections.abc import Sequence

from msgspec.structs import replace

from sweeper.decide.cascade.dependents import Filter, Search, contents
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import hooks, keep
from sweeper.decide.guards.guard import (
    ANY_ROLE,
    FOUND,
    NAMED,
    Guard,
    Parent,
    each_node,
    each_object,
    for_root,
    nothing_more,
)
from sweeper.decide.guards.helm_objections import wrong_deletions
from sweeper.decide.world import World, gather
from sweeper.model.helm import RESOURCE_POLICY, is_record, is_uninstalling
from sweeper.model.lineage import Fate
from sweeper.model.lookup import Query
from sweeper.model.objects import Object, address
from sweeper.model.resources import SECRETS
from sweeper.model.verdict import Finding


def _record(obj: Object, world: World) -> Finding | None:
    """Hold the Secret in which Helm stores a release. Deleting it would orphan everything that the release made."""
    if not is_record(obj):
        return None
    advice = "" if world.config.helm_releases else "; helmReleases: true in the config uninstalls it instead"
    if advice and world.settings.unknown_policy:
        advice = "; this pass leaves it, but a CronJob with helmReleases: true uninstalls it"
    if obj.resource.name != SECRETS:
        advice = "; the sweeper uninstalls only releases that are stored in Secrets, so run helm uninstall yourself"
    return Finding("held", "HelmRecord", f"it stores a Helm release, which deleting it would orphan{advice}")


def _left_behind(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    """Hold a removal if Kubernetes would delete what Helm, Argo CD or Flux is told to leave, as with its Namespace."""
    kept = {(obj.resource, obj.namespace, obj.name): obj for obj in cascade.left_behind}
    for node in nodes:
        if found := kept.get((node.obj.resource, node.obj.namespace, node.obj.name)):
            return for_root(Finding("held", keep.NAME, _mark_of(found)), node)
    return None


def _of_kinds_left_behind(parent: Parent, world: World) -> Search | None:
    if not parent.left_behind:
        return None
    return Search(dependents=(Filter(parent.left_behind),), contents=(Filter(parent.left_behind),))


def _mark_of(left_behind: Object) -> str:
    is_from_a_chart = not left_behind.uid
    return (
        f"the chart marks it {RESOURCE_POLICY}: keep"
        if is_from_a_chart
        else "it is marked for Argo CD or Flux to leave"
    )


def _against_gitops(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    """Holds a removal in which Flux would uninstall the wrong thing, or that deletes an object meant to stay."""
    if not (cascade.uninstalls or cascade.left_behind):
        return None
    for manager, name, release in cascade.uninstalls:
        at_stake = release._replace(
            manifest=cascade.outside_expired_namespaces(release.manifest),
            hook_objects=cascade.outside_expired_namespaces(release.hook_objects),
        )
        if objection := next(wrong_deletions(name, at_stake, world), None):
            return for_root(objection, manager)
    found = world.read_all([replace(Query.for_object(obj), optional=True) for obj in cascade.left_behind])
    marks = {address(obj): _mark_of(obj) for obj in cascade.left_behind}
    for obj, fate in zip(found.objects, gather(lambda obj: cascade.fate_of(obj, world), found.objects), strict=True):
        if fate > Fate.STAYS and not obj.terminating_since:
            return Finding("held", keep.NAME, f"it would take {obj} along: {marks[address(obj)]}", naming=[obj])
    return hold_for(world, Purpose.DEPENDENTS, found.failures)


def _unfinished_hooks(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    """Holds a delete hook while it runs, and a Namespace with a release that has yet to get through its hooks."""

    def hold(node: CascadeNode, world: World) -> Finding | None:
        if node.obj.is_namespace:
            return _hooks_in(node.obj, cascade, world)
        if hooks.is_running(node.obj, world) or (node.role in NAMED and hooks.has_running_job(node.obj, world)):
            return Finding("held", "HelmBusy", "it belongs to a delete hook that is running")
        return None

    return each_node(hold)(nodes, cascade, world)


def _hooks_in(namespace: Object, cascade: Cascade, world: World) -> Finding | None:
    # The guard `KEEP_UNTIL` makes the same lists, and holds the removal if one fails.
    for obj in contents(namespace, Filter(only=keep.MAY_ASK_TO_STAY), world, optional=False).objects:
        if hooks.is_running(obj, world):
            return Finding("held", "HelmBusy", f"it contains {obj}, a delete hook that is running", naming=[obj])
        # A chart can have its own Namespace. Then this very removal runs the hooks.
        is_ours = (node := cascade.nodes.get(obj.key)) and node.role == "release"
        if is_record(obj) and is_uninstalling(obj) and not is_ours and hooks.are_owed(obj, world):
            return hooks.hold_on_namespace(obj, "is being uninstalled")
    return None


def _record_as_target(obj: Object, world: World) -> Finding | None:
    if not is_record(obj):
        return None
    advice = "narrow the target so that it does not match, or name the release in spec.helm with delete: true"
    return Finding("held", "HelmRecord", f"it stores a Helm release, which deleting it would orphan; {advice}")


RECORD = Guard(
    name="HelmRecord",
    hold=each_object(_record),
    applies_to=frozenset(["expired"]),
    lasting=True,
    advice={"HelmRecord": "Uninstall the release with Helm, or set helmReleases: true in the config."},
)
LEFT_BEHIND = Guard(name=keep.NAME, hold=_left_behind, applies_to=FOUND, looks_for=_of_kinds_left_behind, advice={})
GITOPS = Guard(
    name=keep.NAME,
    hold=_against_gitops,
    applies_to=ANY_ROLE,
    looks_for=nothing_more,
    needs_whole_cascade=True,
    advice={},
)
UNFINISHED_HOOKS = Guard(
    name="HelmBusy",
    hold=_unfinished_hooks,
    applies_to=ANY_ROLE,
    looks_for=nothing_more,
    stops_begun_teardown=False,
    advice={},
)
RECORD_AS_TARGET = Guard(
    name=RECORD.name, hold=each_object(_record_as_target), applies_to=frozenset(["target"]), advice={}
)
