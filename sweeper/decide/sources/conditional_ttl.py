"""VTEX's ConditionalTTLs."""

from functools import partial

from sweeper.decide.claim import NO_ITEM, Claim, counted_from_renewal
from sweeper.decide.conditional import evaluation, spec, teardown
from sweeper.decide.world import World
from sweeper.model.lookup import Query
from sweeper.model.objects import Object, field
from sweeper.model.plan import Finding, Removal
from sweeper.model.report import Item
from sweeper.model.resources import CONDITIONAL_TTLS


def searches(world: World) -> list[Query]:
    resource = world.catalog.get(CONDITIONAL_TTLS)
    return world.search(resource, full=True) if resource else []


def claim(obj: Object, world: World) -> Claim | None:
    if obj.resource.name != CONDITIONAL_TTLS:
        return None
    if obj.body is None:
        return NO_ITEM
    ttl = field(obj.body, "spec.ttl")
    as_claim = partial(
        Claim, "conditionalttl", "its spec.ttl", None if ttl is None else str(ttl), finish=teardown.resume
    )
    try:
        checked = spec.check(obj, world)
    except Finding as finding:
        return as_claim(finding=finding)
    return as_claim(deadline=counted_from_renewal(obj, world, checked.ttl), remove=partial(_remove, checked))


def _remove(checked: spec.Checked, obj: Object, item: Item, world: World) -> Removal:
    return teardown.begin(obj, item, checked, evaluation.require_conditions_met(obj, checked, world), world)
