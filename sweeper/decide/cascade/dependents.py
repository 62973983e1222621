"""Finds the objects that an owner owns, and those that are in a Namespace.

Kubernetes has no index of ownerReferences, and listing every kind is expensive. So the caller says in a `Search` which
objects matter to it, such as those with the keep label. This module lists those, then the kinds that own them, and so
on upward. That finds every path from an owner down to an object that matters.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from sweeper.decide.cascade.owners import has_uid_of, is_collectable, resource_of
from sweeper.decide.world import World, cached, gather
from sweeper.model.lookup import NOTHING, Failure, Found, Projection, Query, View
from sweeper.model.objects import Object
from sweeper.model.resources import CRDS, Resource
from sweeper.model.selector import EVERYTHING, Selector

_OWNED: Projection[Object] = Projection("owned", lambda obj: obj if obj.owners else None)


class Filter(msgspec.Struct, frozen=True, cache_hash=True):
    """Picks objects by their kind, their labels, or anything else in their metadata."""

    kinds: frozenset[Resource] | None = None
    """None means any kind but Events."""
    selector: Selector = EVERYTHING
    only: Projection[Object] | None = None
    """Narrows the objects as they arrive, by what a selector cannot express."""


class Search(msgspec.Struct, frozen=True, cache_hash=True):
    """Which objects of a cascade the caller needs. Other objects are found only where they own one of these."""

    dependents: tuple[Filter, ...] = ()
    """With all ServiceAccounts or Services among them, their tokens or Endpoints are found too."""
    contents: tuple[Filter, ...] = ()
    """What is needed of a Namespace's contents."""
    namespaces: tuple[str, ...] = ()
    """In these namespaces, dependents of every kind are needed."""
    volumes: bool = False
    """The volumes that are deleted with their claims are needed."""
    marked_only: bool = False
    """Of what an Argo CD or Flux object lists in other namespaces, only what has that object's mark is needed."""
    failures: frozenset[Failure] = frozenset()
    """The reads that failed while this search was put together, so that it may ask for too little."""

    @classmethod
    def joining(cls, searches: Iterable["Search"]) -> "Search":
        searches = list(searches)
        return cls(
            tuple(dict.fromkeys(wanted for search in searches for wanted in search.dependents)),
            tuple(dict.fromkeys(wanted for search in searches for wanted in search.contents)),
            tuple(sorted({name for search in searches for name in search.namespaces})),
            any(search.volumes for search in searches),
            failures=frozenset().union(*(search.failures for search in searches)),
        )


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


_NO_DEPENDENTS = Dependents({}, frozenset())


def kinds(world: World, *names: str) -> frozenset[Resource]:
    """Those of the named resources that the cluster serves."""
    return frozenset(filter(None, map(world.catalog.get, names)))


@cached
def every_kind(world: World) -> frozenset[Resource]:
    return frozenset(world.catalog.without_events)


@cached
def whole_kinds(world: World, filters: tuple[Filter, ...]) -> frozenset[Resource]:
    """The kinds of which the filters pick every object."""
    whole = (wanted for wanted in filters if not (wanted.selector.text or wanted.only))
    return frozenset().union(*(_kinds_of(wanted, world) for wanted in whole))


@cached
def dependents_in(world: World, namespace: str | None, search: Search) -> Dependents:
    """Index the owned objects that the search asks for. `namespace` is the owner's, or None if that has none."""
    listed = whole_kinds(world, search.dependents)
    lookups = [(view, namespace) for view in _views(world, search.dependents)]
    lookups += [(_owned(world, every_kind(world) - listed), place) for place in search.namespaces]

    by_owner: dict[tuple[str, str], dict[str, Object]] = defaultdict(dict)
    failures = set(search.failures)
    while lookups:
        owner_kinds = set()
        for found in gather(lambda lookup: world.find(*lookup), lookups):
            failures |= found.failures
            for obj in found.objects:
                for owner in obj.owners if is_collectable(obj, world) else ():
                    if resource := resource_of(world, owner.api_version, owner.kind):
                        by_owner[resource.name, owner.name][obj.key] = obj
                        owner_kinds.add(resource)
        # Those owners may be dependents too, so the next round lists their kinds.
        lookups = [(_owned(world, frozenset([kind])), namespace) for kind in owner_kinds - listed]
        listed = listed | owner_kinds if lookups else listed
    ordered = {owner: [found[key] for key in sorted(found)] for owner, found in by_owner.items()}
    return Dependents(ordered, frozenset(failures)) if ordered or failures else _NO_DEPENDENTS


def contents(obj: Object, wanted: Filter, world: World, *, optional: bool = True) -> Found[Object]:
    """The objects that the filter picks among those that are deleted with a Namespace or a CRD."""
    if obj.is_namespace:
        return world.find(_view(world, wanted, frozenset(), optional), obj.name)
    if obj.resource.name == CRDS and (defined := world.catalog.get(obj.name)) and defined in _kinds_of(wanted, world):
        return world.read_all([Query(defined, selector=wanted.selector, projection=wanted.only, optional=optional)])
    return NOTHING


def _kinds_of(wanted: Filter, world: World) -> frozenset[Resource]:
    return every_kind(world) if wanted.kinds is None else wanted.kinds


@cached
def _views(world: World, filters: tuple[Filter, ...]) -> list[View]:
    """A kind that is listed whole needs no filtered list beside that."""
    whole = whole_kinds(world, filters)
    narrow = (_view(world, wanted, whole, True) for wanted in filters if wanted.selector.text or wanted.only)
    return [view for view in (_owned(world, whole), *narrow) if view.lists]


@cached
def _owned(world: World, kinds: frozenset[Resource]) -> View:
    return View.of(kinds, projection=_OWNED, optional=True)


@cached
def _view(world: World, wanted: Filter, without: frozenset[Resource], optional: bool) -> View:
    return View.of(_kinds_of(wanted, world) - without, wanted.selector, projection=wanted.only, optional=optional)
