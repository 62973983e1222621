"""VTEX's ConditionalTTLs."""

import reprlib
from functools import partial

from sweeper.decide.conditional import evaluation, spec, teardown
from sweeper.decide.expiry import NO_ITEM, Expiry, counted_from_renewal
from sweeper.decide.helm.releases import release_of
from sweeper.decide.parts import Source
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import Query
from sweeper.model.objects import Object, field
from sweeper.model.report import Item
from sweeper.model.resources import CONDITIONAL_TTLS
from sweeper.model.verdict import Finding, Removal


def searches(world: World) -> list[Query]:
    resource = world.catalog.get(CONDITIONAL_TTLS)
    return world.candidate_queries(resource, full=True) if resource else []


def expiry(obj: Object, world: World) -> Expiry | None:
    if obj.resource.name != CONDITIONAL_TTLS:
        return None
    if obj.body is None:
        return NO_ITEM
    ttl = field(obj.body, "spec.ttl")
    as_expiry = partial(
        Expiry,
        "conditionalttl",
        "its spec.ttl",
        None if ttl is None else ttl if isinstance(ttl, str) else reprlib.repr(ttl),
        finish=teardown.resume,
        conditions=partial(evaluation.explained, obj, world),
    )
    try:
        checked = spec.check(obj, world)
    except Finding as finding:
        return as_expiry(finding=finding)
    deadline = counted_from_renewal(obj, world, checked.ttl)
    return as_expiry(deadline=deadline, remove=partial(_remove, checked), preview=partial(_preview, checked))


def _remove(checked: spec.Checked, obj: Object, item: Item, world: World) -> Removal:
    return teardown.begin(obj, item, checked, evaluation.require_conditions_met(obj, checked, world), world)


def _preview(checked: spec.Checked, obj: Object, item: Item, world: World) -> Removal:
    return teardown.begin(obj, item, checked, evaluation.resolve(obj, checked, world), world)


def deleters(obj: Object, world: World) -> list[Object]:
    """The ConditionalTTLs that name the object as a target to delete, or as the release to uninstall."""
    resource = world.catalog.get(CONDITIONAL_TTLS)
    if not resource or not (obj.resource.namespaced or "clusterScoped" in world.config.tenants.allow):
        return []
    # A ConditionalTTL in any namespace can have a cluster-scoped target.
    listed = world.read_all([Query(resource, obj.namespace or None, full=True, optional=True)])
    return [other for other in listed.objects if other.key != obj.key and _targets(other, obj, world)]


def _targets(conditional: Object, obj: Object, world: World) -> bool:
    try:
        checked = spec.check(conditional, world)
    except Finding:
        return False
    if (release := release_of(obj)) and release == spec.release_to_uninstall(checked.spec):
        return True
    return any(
        query.resource.name == obj.resource.name
        and query.name in (None, obj.name)
        and query.selector.matches(obj.labels)
        for target, query in checked.lookups
        if query and target.delete
    )


SOURCE = Source(
    expiry=expiry,
    searches=searches,
    marks=keys.TEARDOWN_FINALIZERS,
    advice={},
    deleters=deleters,
)
