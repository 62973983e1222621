"""The guard for an expired object whose Argo CD or Flux object is kept or extended.

Both tools can put one set of labels on themselves and on all that they deploy, so its TTL may be a copy.
"""

from sweeper.decide.cascade import gitops
from sweeper.decide.cascade.lineage import lineage_of, newest_record_of
from sweeper.decide.expiry import own_ttl
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import keep
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.verdict import Extended, Finding


def _hold(obj: Object, world: World) -> Finding | None:
    if not (gitops.manager_kinds(world) and gitops.has_a_mark(obj)):
        return None

    def containers(below: Object, world: World) -> list[Object]:
        return [*newest_record_of(below, world), *gitops.managers_of(below, world)]

    ttl = own_ttl(obj, world)
    for manager in filter(gitops.is_manager, list(lineage_of(obj, world, containers).objects.values())[1:]):
        if ttl and own_ttl(manager, world) not in ({}, ttl):
            continue  # The object has a deadline of its own.
        if manager.is_kept:
            return Finding(
                "held", keep.NAME, f"it is deployed by {manager}, which is labelled {keys.KEEP}", naming=[manager]
            )
        if isinstance(request := keep.request_to_stay(manager, world.now), Extended):
            return request.prefixed(f"it is deployed by {manager}:", [manager])
    return hold_for(world, Purpose.OWNERS, gitops.all_inventories(world).failures)


GUARD = Guard(name=keep.NAME, hold=each_object(_hold), applies_to=frozenset(["expired"]), advice={})
