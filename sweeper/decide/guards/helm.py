"""The guards that know about Helm."""

from collections.abc import Sequence

from sweeper.decide.cascade.dependents import Filter, Search
from sweeper.decide.cascade.gitops import is_manager
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.cascade.uninstall import deleted_by_uninstall
from sweeper.decide.guards import keep
from sweeper.decide.guards.guard import FOUND, Guard, Parent, each_node, each_object, for_root
from sweeper.decide.guards.helm_objections import wrong_deletions
from sweeper.decide.world import World
from sweeper.model.helm import RESOURCE_POLICY, is_record
from sweeper.model.objects import Object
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
            mark = (
                "it is marked for Argo CD or Flux to leave"
                if found.uid
                else f"the chart marks it {RESOURCE_POLICY}: keep"
            )
            return for_root(Finding("held", keep.NAME, mark), node)
    return None


def _of_kinds_left_behind(parent: Parent, world: World) -> Search | None:
    if not parent.left_behind:
        return None
    return Search(dependents=(Filter(parent.left_behind),), contents=(Filter(parent.left_behind),))


def _uninstalled_by_flux(node: CascadeNode, world: World) -> Finding | None:
    """Flux uninstalls with Helm, which goes by the record alone. The sweeper's own uninstalls are checked earlier."""
    if not (node.parent and is_manager(node.parent.obj)):
        return None
    name = node.obj.labels.get("name", "")
    if not (contents := deleted_by_uninstall(name, node.obj.namespace, world)):
        return None
    # What is in a Namespace that the HelmRelease itself goes with is lost whatever Helm does.
    emptied = {above.obj.name for above in node.above if above.obj.is_namespace}
    contents = contents._replace(
        manifest=[obj for obj in contents.manifest if obj.namespace not in emptied],
        hook_objects=[obj for obj in contents.hook_objects if obj.namespace not in emptied],
    )
    return next(wrong_deletions(name, contents, world), None)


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
UNINSTALLED_BY_FLUX = Guard(
    name=keep.NAME, hold=each_node(_uninstalled_by_flux), applies_to=frozenset(["release"]), advice={}
)
RECORD_AS_TARGET = Guard(
    name=RECORD.name, hold=each_object(_record_as_target), applies_to=frozenset(["target"]), advice={}
)
