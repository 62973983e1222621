"""Finds what an object owns.

Kubernetes has no index of ownerReferences. So the objects that matter to the caller are listed, then the owned objects
of the kinds that own those, and so on upward. That finds every path down to them without a list of every kind.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from operator import call
from typing import NamedTuple

from sweeper.decide.cascade.owners import is_collectable, is_named_by, resource_of
from sweeper.decide.world import MANY_NAMESPACES, World, cached, gather
from sweeper.model import keys
from sweeper.model.lookup import Projection, Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import CRDS, Resource
from sweeper.model.selector import Requirement, Selector

Unread = frozenset[tuple[Resource, Unknown]]
"""Kinds that could not be listed, each with the cause."""

_KEPT = Selector([Requirement(keys.KEEP), Requirement(keys.KEEP, "NotIn", ("false",))])
_OWNED: Projection[Object] = Projection("owned", lambda obj: obj if obj.owners else None)


class Search(NamedTuple):
    """Which objects matter to the caller. Others are found only where they lead to these."""

    dependents: frozenset[Resource] = frozenset()
    """Dependents of these kinds."""
    contents: frozenset[Resource] = frozenset()
    """What a Namespace holds of these kinds."""
    kept: bool = False
    """Dependents of any kind that have the keep label."""
    namespaces: tuple[str, ...] = ()
    """Dependents of any kind in these namespaces."""
    volumes: bool = False
    """The volumes that are deleted with their claims."""


class Dependents(NamedTuple):
    by_owner: dict[tuple[str, str], list[Object]]
    """By the owner's resource and name."""
    unread: Unread

    def of(self, obj: Object) -> Sequence[Object]:
        return [
            it
            for it in self.by_owner.get((obj.resource.name, obj.name), ())
            if any(owner.name == obj.name and is_named_by(owner, obj) for owner in it.owners)
        ]


class _Listed(NamedTuple):
    objects: list[Object]
    unread: Unread


def kept_query(resource: Resource, namespace: str | None, *, optional: bool = False) -> Query:
    # Few objects have the label, so one cluster-wide list beats two namespaced ones.
    return Query(resource, namespace, selector=_KEPT, widen_at=2, optional=optional)


@cached
def every_kind(world: World) -> frozenset[Resource]:
    """All but Events, which are many, and lapse by themselves."""
    return frozenset(it for it in world.catalog.sweepable if it.name != "events")


@cached
def dependents_in(world: World, namespace: str | None, search: Search) -> Dependents:
    """The owned objects that the search asks for, in the owner's namespace: None for a cluster-scoped owner."""
    queries = {_owned(it, namespace) for it in _within(namespace, search.dependents)}
    for place in search.namespaces:
        queries |= {_owned(it, place) for it in _within(place, every_kind(world) - search.dependents)}
    lookups = [partial(_list, world, queries)]
    if search.kept:
        lookups.append(partial(_kept_in, world, namespace, search.dependents))

    by_owner: dict[tuple[str, str], dict[str, Object]] = defaultdict(dict)
    unread: set[tuple[Resource, Unknown]] = set()
    while lookups:
        owning = set()
        for listed in gather(call, lookups):
            unread |= listed.unread
            for obj in listed.objects:
                for owner in obj.owners if is_collectable(obj, world) else ():
                    if resource := resource_of(world, owner.api_version, owner.kind):
                        by_owner[resource.name, owner.name][obj.key] = obj
                        owning.add(resource)
        further = {_owned(it, namespace) for it in _within(namespace, owning)} - queries
        queries |= further
        lookups = [partial(_list, world, further)] if further else []
    ordered = {owner: [found[key] for key in sorted(found)] for owner, found in by_owner.items()}
    return Dependents(ordered, frozenset(unread))


def _within(namespace: str | None, kinds: Iterable[Resource]) -> list[Resource]:
    return [it for it in kinds if it.namespaced or namespace is None]


def _list(world: World, queries: Collection[Query]) -> _Listed:
    answers = list(zip(queries, world.ask_all(queries), strict=True))
    return _Listed(
        [obj for _, answer in answers if not isinstance(answer, Unknown) for obj in answer],
        frozenset((query.resource, answer) for query, answer in answers if isinstance(answer, Unknown)),
    )


def _kept_in(world: World, namespace: str | None, other_than: frozenset[Resource]) -> _Listed:
    """The objects with the keep label in a namespace.

    All namespaces but the first share one search, since a lookup for each kind in each of them would add up.
    """
    if namespace is None or world.settings.lists_are_slow or namespace == world.once(_kept_in, lambda: namespace):
        kinds = _within(namespace, every_kind(world) - other_than)
        return _list(world, [kept_query(it, namespace, optional=True) for it in kinds])
    by_namespace, unread = _kept_everywhere(world, other_than)
    # Whoever may not list a kind everywhere may still list it here.
    refused = {it for it in unread if it[1].reason == "Forbidden"}
    here = _list(world, [kept_query(resource, namespace, optional=True) for resource, _ in refused])
    return _Listed([*by_namespace.get(namespace, ()), *here.objects], unread - refused | here.unread)


@cached
def _kept_everywhere(world: World, other_than: frozenset[Resource]) -> tuple[dict[str, list[Object]], Unread]:
    kinds = (it for it in every_kind(world) - other_than if it.namespaced)
    listed = _list(world, [kept_query(it, None, optional=True) for it in kinds])
    by_namespace = defaultdict(list)
    for obj in listed.objects:
        by_namespace[obj.namespace].append(obj)
    return by_namespace, listed.unread


def _owned(resource: Resource, namespace: str | None) -> Query:
    return Query(resource, namespace, projection=_OWNED, widen_at=MANY_NAMESPACES, optional=True)


def contents(obj: Object, world: World) -> list[tuple[Resource, str | None]]:
    """The resources inside, each with the namespace to look in."""
    if obj.is_namespace:
        return [(resource, obj.name) for resource in world.catalog.sweepable if resource.namespaced]
    if obj.resource.name == CRDS and (defined := world.catalog.get(obj.name)):
        return [(defined, None)]
    return []
