"""The guard for an owner that is to leave its dependents behind, when one of them has a copy of a TTL.

Orphaning removes the ownerReference, and with it the only sign that the TTL is a copy. The next pass would delete what
the policy `Orphan` was meant to keep.
"""

from sweeper.decide.cascade.dependents import Filter, Search, dependents_in
from sweeper.decide.cascade.tree import CascadeNode
from sweeper.decide.expiry import own_ttl
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import inherited, keep
from sweeper.decide.guards.guard import Guard, each_node
from sweeper.decide.world import World, gather
from sweeper.model import keys
from sweeper.model.selector import Requirement, Selector
from sweeper.model.verdict import Finding

_LABELLED = Search(dependents=(Filter(selector=Selector([Requirement(keys.TTL)])),))
_ALL = Search(dependents=(Filter(),))


def _hold(node: CascadeNode, world: World) -> Finding | None:
    if node.policy != "Orphan":
        return None
    # No list can select by the annotations of `compat`.
    index = dependents_in(world, node.obj.namespace or None, _ALL if world.config.compat else _LABELLED)
    expiring = [each for each in index.of(node.obj) if own_ttl(each, world) and not each.is_kept]
    for dependent, hold in zip(expiring, gather(lambda each: inherited.hold(each, world), expiring), strict=True):
        if hold and hold.reason == inherited.NAME:
            problem = f"it is to orphan {dependent}, which a copied TTL would then delete: take the TTL off that"
            return Finding("held", keep.NAME, problem, naming=[dependent])
        if hold:
            return hold
    return hold_for(world, Purpose.DEPENDENTS, index.failures)


GUARD = Guard(name=keep.NAME, hold=each_node(_hold), applies_to=frozenset(["expired", "target"]), advice={})
