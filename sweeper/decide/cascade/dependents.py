"""Finds the objects that an owner owns.

Kubernetes has no index of ownerReferences, and listing every kind is expensive. So the caller says in a `Search` which
objects matter to it, such as those with the keep label. This module lists those, then the kinds that own them, and so
on upward. That finds every path from an owner down to an object that matters.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from operator import call
from typing import NamedTuple

from sweeper.decide.cascade.owners import has_uid_of, is_collectable, resource_of
from sweeper.decide.failed_reads import Failure, Found, read_all
from sweeper.decide.world import MANY_NAMESPACES, World, cached, gather
from sweeper.model.lookup import Projection, Query
from sweeper.model.objects import Object
from sweeper.model.resources import CRDS, Resource
from sweeper.model.selector import EVERYTHING, Selector

NOTHING: Found[Object] = Found([], frozenset())
_OWNED: Projection[Object] = Projection("owned", lambda obj: obj if obj.owners else None)


class Search(NamedTuple):
    """Which objects of a cascade the caller needs. Other objects are found only where they own one of these."""

    dependents: frozenset[Resource] = frozenset()
    """The dependents of these kinds. With ServiceAccounts or Services, also their tokens or Endpoints."""
    labelled_dependents: tuple[Selector, ...] = ()
    """The dependents of any kind that one of these selectors matches."""
    namespaces: tuple[str, ...] = ()
    """The dependents of any kind in these namespaces."""
    contents: frozenset[Resource] = frozenset()
    """A Namespace's contents of these kinds."""
    labelled_contents: tuple[Selector, ...] = ()
    """A Namespace's contents of any kind that one of these selectors matches."""
    volumes: bool = False
    """The volumes that are deleted with their claims."""
    failures: frozenset[Failure] = frozenset()
    """The reads that failed while this search was put together, so that it may ask for too little."""


class Dependents(NamedTuple):
    by_owner: dict[tuple[str, str], list[Object]]
    """By the owner's resource and name."""
    failures: frozenset[Failure]

    def of(self, obj: Object) -> list[Object]:
        return [
            dependent
            for dependent in self.by_owner.get((obj.resource.name, obj.name), ())
            if any(owner.name == obj.name and has_uid_of(owner, obj) for owner in dependent.owners)
        ]


@cached
def every_kind(world: World) -> frozenset[Resource]:
    return frozenset(world.catalog.without_events)


def labelled_query(resource: Resource, namespace: str | None, selector: Selector, *, optional: bool = True) -> Query:
    # Few objects have such a label, so one cluster-wide list already beats two namespaced ones.
    return Query(
        resource, namespace, selector=selector, widen_at=2, optional=optional, sample_first=not resource.built_in
    )


@cached
def dependents_in(world: World, namespace: str | None, search: Search) -> Dependents:
    """Index the owned objects that the search asks for. `namespace` is the owner's, or None if that has none."""
    listed = {_owned(kind, namespace) for kind in _ownable(namespace, search.dependents)}
    other_kinds = _other_kinds(world, search.dependents)
    lookups = [partial(read_all, world, listed)]
    lookups += [partial(labelled, world, namespace, selector, other_kinds) for selector in search.labelled_dependents]

    by_owner: dict[tuple[str, str], dict[str, Object]] = defaultdict(dict)
    failures = set(search.failures)
    while lookups:
        owner_kinds = set()
        for found in gather(call, lookups):
            failures |= found.failures
            for obj in found.objects:
                for owner in obj.owners if is_collectable(obj, world) else ():
                    if resource := resource_of(world, owner.api_version, owner.kind):
                        by_owner[resource.name, owner.name][obj.key] = obj
                        owner_kinds.add(resource)
        # Those owners may be dependents too, so the next round lists their kinds.
        further = {_owned(kind, namespace) for kind in _ownable(namespace, owner_kinds)}
        # These wait for the second round, since the first shows which kinds are empty everywhere.
        further |= {_owned(kind, place) for place in search.namespaces for kind in _ownable(place, other_kinds)}
        further -= listed
        listed |= further
        lookups = [partial(read_all, world, further)] if further else []
    ordered = {owner: [found[key] for key in sorted(found)] for owner, found in by_owner.items()}
    return Dependents(ordered, frozenset(failures))


def _ownable(namespace: str | None, kinds: Iterable[Resource]) -> list[Resource]:
    """The kinds that an owner in this namespace can own. Only a cluster-scoped owner can own cluster-scoped objects."""
    return [kind for kind in kinds if kind.namespaced or namespace is None]


def _owned(resource: Resource, namespace: str | None) -> Query:
    return Query(resource, namespace, projection=_OWNED, widen_at=MANY_NAMESPACES, optional=True)


@cached
def _other_kinds(world: World, listed_whole: frozenset[Resource]) -> frozenset[Resource]:
    return every_kind(world) - listed_whole


def labelled(
    world: World, namespace: str | None, selector: Selector, kinds: frozenset[Resource], *, optional: bool = True
) -> Found[Object]:
    """The objects of these kinds that the selector matches in a namespace, or in the whole cluster.

    That takes a list of each kind. The first namespace to ask gets lists of its own, because it is often the only one.
    All later namespaces share cluster-wide lists, so that neither requests nor memory grow with the namespaces.
    """

    def read(kinds: Iterable[Resource]) -> Found[Object]:
        return read_all(world, [labelled_query(kind, namespace, selector, optional=optional) for kind in kinds])

    if namespace is None or world.lists_are_slow or namespace == _first_namespace_to_ask(namespace, world):
        return read(_ownable(namespace, kinds))
    by_namespace, failures = _labelled_everywhere(world, selector, kinds)
    if not failures:
        return Found(by_namespace.get(namespace, []), failures)
    # A role that may not list a kind cluster-wide may still list it in this namespace.
    here = read(failure.resource for failure in failures)
    return Found([*by_namespace.get(namespace, ()), *here.objects], here.failures)


def _first_namespace_to_ask(namespace: str, world: World) -> str:
    return world.once(_first_namespace_to_ask, lambda: namespace)


@cached
def _labelled_everywhere(
    world: World, selector: Selector, kinds: frozenset[Resource]
) -> tuple[dict[str, list[Object]], frozenset[Failure]]:
    found = read_all(world, [labelled_query(kind, None, selector) for kind in kinds if kind.namespaced])
    by_namespace = defaultdict(list)
    for obj in found.objects:
        by_namespace[obj.namespace].append(obj)
    return by_namespace, found.failures


def contents(
    obj: Object, world: World, kinds: frozenset[Resource], selector: Selector = EVERYTHING, *, optional: bool = True
) -> Found[Object]:
    """The objects of these kinds that are deleted with a Namespace or a CRD, as far as the selector matches them."""
    if obj.is_namespace and selector.text:
        return labelled(world, obj.name, selector, kinds, optional=optional)
    if obj.is_namespace:
        lists = [
            Query(kind, obj.name, widen_at=MANY_NAMESPACES, optional=optional) for kind in kinds if kind.namespaced
        ]
        return read_all(world, lists)
    if obj.resource.name == CRDS and (defined := world.catalog.get(obj.name)) and defined in kinds:
        return read_all(world, [Query(defined, selector=selector, optional=optional)])
    return NOTHING
