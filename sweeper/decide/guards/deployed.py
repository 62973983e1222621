"""The guard for an object that was deployed by something that is kept or extended.

The deployer is a Helm release, or an Argo CD or Flux object. If an object of a release has expired itself, the guard
in `release_ttl` decides about that release.
"""

from collections.abc import Callable

from msgspec.structs import replace

from sweeper.decide.cascade import gitops
from sweeper.decide.cascade.lineage import lineage_of, newest_record_of
from sweeper.decide.cascade.tree import CascadeNode
from sweeper.decide.expiry import own_ttl
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import keep, release_ttl
from sweeper.decide.guards.guard import ANY_ROLE, Guard, each_node, nothing_more
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.helm import HOOK, is_record
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS
from sweeper.model.verdict import Extended, Finding


def _hold(node: CascadeNode, world: World) -> Finding | None:
    def if_taken_along(obj: Object) -> Finding | None:
        return None if obj.controlled else release_ttl.hold_with(obj, (), world) or _by_manager(obj, world)

    if node.role == "expired":
        on_itself = _by_manager(node.obj, world, is_expired=True)
    elif node.role in ("release", "member"):
        on_itself = _by_manager(node.obj, world)
    else:
        on_itself = if_taken_along(node.obj) or _by_stateful_set(node.obj, if_taken_along, world)
    return on_itself or keep.on_contents(node.obj, if_taken_along, world)


def _by_stateful_set(claim: Object, hold: Callable[[Object], Finding | None], world: World) -> Finding | None:
    """Holds a claim from a `volumeClaimTemplate` if `hold` holds its StatefulSet, which shows who deployed it."""
    prefix, _, ordinal = claim.name.rpartition("-")
    if claim.resource.name != CLAIMS or not ordinal.isdecimal() or not (kind := world.catalog.get("statefulsets.apps")):
        return None
    found = world.read_all([Query(kind, claim.namespace, optional=True)])
    for stateful_set in found.objects:
        if prefix.endswith(f"-{stateful_set.name}") and (finding := hold(stateful_set)):
            return finding.prefixed(f"it has the data of {stateful_set}:", [stateful_set])
    return hold_for(world, Purpose.OWNERS, found.failures)


def _by_manager(obj: Object, world: World, *, is_expired: bool = False) -> Finding | None:
    """Holds an object while its Argo CD or Flux object is kept or extended.

    The same goes for an ApplicationSet or a Helm release that made the Argo CD or Flux object. These often share one
    set of labels with all that they deploy, so the object's TTL may be a copy.
    """
    is_deployed = gitops.is_tracked_by_a_tool(obj) or HOOK in obj.annotations
    if not is_deployed or obj.controlled or not gitops.manager_kinds(world):
        return None
    _, *nearer = lineage_of(obj, world, _deployers_of).objects.values()
    lineages = [lineage_of(manager, world, _deployers_of) for manager in filter(gitops.is_manager, nearer)]
    above = [each for lineage in lineages for each in lineage.objects.values() if each.key != obj.key]
    # A lineage has only the outline of an owner, without its keep label.
    outlines = [each for each in above if not (gitops.is_manager(each) or is_record(each))]
    owners = world.read_all([replace(Query.for_object(outline), optional=True) for outline in outlines])
    ttl = own_ttl(obj, world) if is_expired else {}
    for deployer in (*above, *owners.objects):
        if ttl and own_ttl(deployer, world) not in ({}, ttl):
            continue  # The object has a deadline of its own.
        deployed = f"it is deployed by {deployer}"
        if deployer.is_kept:
            return Finding("held", keep.NAME, f"{deployed}, which is labelled {keys.KEEP}", naming=[deployer])
        if isinstance(request := keep.request_to_stay(deployer, world.now), Extended):
            return request.prefixed(f"{deployed}:", [deployer])
    failures = gitops.all_inventories(world).failures | gitops.trackers_of(obj, world).failures | owners.failures
    return hold_for(world, Purpose.OWNERS, failures)


def _deployers_of(obj: Object, world: World) -> list[Object]:
    of_hook = release_ttl.likely_releases_of(obj, world) if HOOK in obj.annotations else []
    records = [*newest_record_of(obj, world), *(revisions[-1] for revisions in of_hook)]
    return [*records, *gitops.managers_of(obj, world), *gitops.trackers_of(obj, world).objects]


GUARD = Guard(
    name=keep.NAME, hold=each_node(_hold), applies_to=ANY_ROLE - {"resumed"}, looks_for=nothing_more, advice={}
)
