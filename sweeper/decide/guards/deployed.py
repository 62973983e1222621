"""The guard for an object that was deployed by something that is kept or extended.

That is a Helm release, or an Argo CD or Flux object. `release_ttl` answers for an expired object of a release.
"""

from sweeper.decide.cascade import gitops
from sweeper.decide.cascade.lineage import lineage_of, newest_record_of
from sweeper.decide.cascade.tree import CascadeNode
from sweeper.decide.expiry import own_ttl
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import keep, release_ttl
from sweeper.decide.guards.guard import ANY_ROLE, Guard, each_node, nothing_more
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.verdict import Extended, Finding


def _hold(node: CascadeNode, world: World) -> Finding | None:
    def if_taken_along(obj: Object) -> Finding | None:
        return None if obj.controlled else release_ttl.hold_with(obj, (), world) or _by_manager(obj, world)

    if node.role == "expired":
        on_itself = _by_manager(node.obj, world, is_expired=True)
    elif node.role in ("release", "member"):
        on_itself = _by_manager(node.obj, world)
    else:
        on_itself = if_taken_along(node.obj)
    return on_itself or keep.on_contents(node.obj, if_taken_along, world)


def _by_manager(obj: Object, world: World, *, is_expired: bool = False) -> Finding | None:
    """Both tools can put one set of labels on themselves and on all that they deploy, so a TTL may be a copy."""
    if not (gitops.manager_kinds(world) and gitops.is_tracked_by_a_tool(obj)) or obj.controlled:
        return None

    def containers(below: Object, world: World) -> list[Object]:
        trackers = gitops.trackers_of(below, world).objects
        return [*newest_record_of(below, world), *gitops.managers_of(below, world), *trackers]

    _, *above = lineage_of(obj, world, containers).objects.values()
    ttl = own_ttl(obj, world) if is_expired else {}
    for manager in filter(gitops.is_manager, above):
        if ttl and own_ttl(manager, world) not in ({}, ttl):
            continue  # The object has a deadline of its own.
        deployed = f"it is deployed by {manager}"
        if manager.is_kept:
            return Finding("held", keep.NAME, f"{deployed}, which is labelled {keys.KEEP}", naming=[manager])
        if isinstance(request := keep.request_to_stay(manager, world.now), Extended):
            return request.prefixed(f"{deployed}:", [manager])
    failures = gitops.all_inventories(world).failures | gitops.trackers_of(obj, world).failures
    return hold_for(world, Purpose.OWNERS, failures)


GUARD = Guard(
    name=keep.NAME, hold=each_node(_hold), applies_to=ANY_ROLE - {"resumed"}, looks_for=nothing_more, advice={}
)
