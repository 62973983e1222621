"""The guards that know about Helm."""

from collections.abc import Sequence

from sweeper.decide.cascade.dependents import Filter, Search
from sweeper.decide.cascade.gitops import is_manager
from sweeper.decide.cascade.helm_record import record_of
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.guards import keep
from sweeper.decide.guards.guard import FOUND, Guard, Parent, each_node, each_object, for_root
from sweeper.decide.world import World
from sweeper.model.helm import RESOURCE_POLICY, is_record, release_named_by, says_keep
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
    """Hold an uninstall if Kubernetes would delete what the chart tells Helm to keep, as with the chart's Namespace."""
    kept = {(obj.resource, obj.namespace, obj.name) for obj in cascade.left_behind}
    for node in nodes:
        if (node.obj.resource, node.obj.namespace, node.obj.name) in kept:
            return for_root(Finding("held", keep.NAME, f"the chart marks it {RESOURCE_POLICY}: keep"), node)
    return None


def _of_kinds_left_behind(parent: Parent, world: World) -> Search | None:
    if not parent.left_behind:
        return None
    return Search(dependents=(Filter(parent.left_behind),), contents=(Filter(parent.left_behind),))


def _uninstalled_by_flux(node: CascadeNode, world: World) -> Finding | None:
    """Flux uninstalls with Helm, which goes by the manifest alone. `helm.objections` covers our own uninstalls."""
    if node.probably_left or not ((release := node.parent) and release.parent and is_manager(release.parent.obj)):
        return None
    if says_keep(node.obj.annotations):
        return Finding(
            "held", keep.NAME, f"it is annotated {RESOURCE_POLICY}: keep, but Helm reads that only from the chart"
        )
    own = record_of(release.obj, world, None).namespace, release.obj.labels.get("name")
    if (owner := release_named_by(node.obj)) and owner != own:
        return Finding("held", "InUse", f"the Helm release {'/'.join(owner)} has adopted it")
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
UNINSTALLED_BY_FLUX = Guard(
    name=keep.NAME, hold=each_node(_uninstalled_by_flux), applies_to=frozenset(["member"]), advice={}
)
RECORD_AS_TARGET = Guard(
    name=RECORD.name, hold=each_object(_record_as_target), applies_to=frozenset(["target"]), advice={}
)
