"""Which kinds can use which: by a built-in reference, an add-on's, or one that the config declares."""

from functools import partial
from typing import NamedTuple

from sweeper.config import add_ons
from sweeper.config.references import Reference
from sweeper.decide.usage import built_in
from sweeper.decide.usage.referrers import Referrer, as_referrer
from sweeper.decide.world import MANY_NAMESPACES, World, cached
from sweeper.model.lookup import Projection, Query
from sweeper.model.resources import Resource


class Route(NamedTuple):
    """Objects of `referrer` can use objects of `target`."""

    target: Resource
    referrer: Resource
    local: bool
    """They can do so only within their own namespace."""
    essential: bool
    """Without the right to list them, the target is not deleted."""
    declared: bool = False


@cached
def targets(world: World) -> frozenset[Resource]:
    """The kinds that something can use. Add-ons name no others than built-in kinds do."""
    names = built_in.REFERRERS if world.config.builtin_references else ()
    return frozenset([*filter(None, map(world.catalog.get, names)), *(it.target for it in world.config.references)])


@cached
def routes_to(world: World, target: Resource, with_built_in: bool) -> list[Route]:
    routes = []
    if with_built_in and target.name in built_in.REFERRERS:
        for name in built_in.REFERRERS[target.name]:
            if referrer := add_ons.served(name, world.catalog):
                essential = name in built_in.ESSENTIAL.get(target.name, ())
                routes.append(Route(target, referrer, target.namespaced and referrer.namespaced, essential))
        routes += [Route(target, it.referrer, it.is_local, False) for it in _of_add_ons(world) if _to(it, target)]
    declared = (it for it in world.config.references if _to(it, target))
    return list(dict.fromkeys([*routes, *(Route(target, it.referrer, it.is_local, True, True) for it in declared)]))


def referrers_query(
    world: World, resource: Resource, namespace: str | None, with_built_in: bool, optional: bool
) -> Query[Referrer]:
    projection = _projection(world, resource, with_built_in)
    return Query(resource, namespace, full=True, projection=projection, widen_at=MANY_NAMESPACES, optional=optional)


@cached
def _projection(world: World, resource: Resource, with_built_in: bool) -> Projection[Referrer]:
    """One projection serves every reference from a kind, so that the kind is read once."""
    known = (*world.config.references, *(_of_add_ons(world) if with_built_in else ()))
    references = [it for it in known if it.referrer.name == resource.name]
    return Projection(("references", with_built_in), partial(as_referrer, with_built_in, references, world.now))


@cached
def _of_add_ons(world: World) -> tuple[Reference, ...]:
    return add_ons.references(world.catalog)


def _to(reference: Reference, target: Resource) -> bool:
    return reference.target.name == target.name
