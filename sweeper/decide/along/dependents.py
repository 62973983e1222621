"""Finds what an object owns.

Kubernetes has no index of ownerReferences. So the objects that matter to the caller are listed, then the owned objects
of the kinds that own those, and so on upward. That finds every path down to them without a list of every kind.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sweeper.decide.along.owners import is_collectable, is_named_by, resource_of
from sweeper.decide.world import MANY_NAMESPACES, World, remembered
from sweeper.model import keys
from sweeper.model.lookup import Digest, Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import Resource
from sweeper.model.selector import Requirement, Selector

Unread = frozenset[tuple[Resource, Unknown]]
"""Kinds that could not be listed, each with the cause."""

_KEPT = Selector([Requirement(keys.KEEP), Requirement(keys.KEEP, "NotIn", ("false",))])
_OWNED: Digest[Object] = Digest("owned", lambda obj: obj if obj.owners else None)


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


def kept_query(resource: Resource, namespace: str | None, *, optional: bool = False) -> Query:
    # Few objects have the label, so one cluster-wide list beats two namespaced ones.
    return Query(resource, namespace, selector=_KEPT, widen_at=2, optional=optional)


@remembered
def every_kind(world: World) -> frozenset[Resource]:
    """All but Events, which are many, and lapse by themselves."""
    return frozenset(it for it in world.catalog.sweepable if it.name != "events")


@remembered
def dependents_in(world: World, namespace: str | None, search: Search) -> Dependents:
    """A namespaced owner has dependents only in its namespace. For a cluster-scoped one, `namespace` is None."""

    def reachable(resource: Resource) -> bool:
        return resource.namespaced or namespace is None

    queries = {_owned(it, namespace) for it in search.dependents if reachable(it)}
    if search.kept:
        rest = every_kind(world) - search.dependents
        queries |= {kept_query(it, namespace, optional=True) for it in rest if reachable(it)}
    for place in search.namespaces:
        queries |= {_owned(it, place) for it in every_kind(world) - search.dependents if it.namespaced}

    asked: set[Query] = set()
    by_owner: dict[tuple[str, str], dict[str, Object]] = defaultdict(dict)
    unread = set()
    while batch := list(queries - asked):
        asked.update(batch)
        owning = set()
        for query, answer in zip(batch, world.ask_all(batch), strict=True):
            if isinstance(answer, Unknown):
                unread.add((query.resource, answer))
                continue
            for obj in answer:
                for owner in obj.owners if is_collectable(obj, world) else ():
                    if resource := resource_of(world, owner.api_version, owner.kind):
                        by_owner[resource.name, owner.name][obj.key] = obj
                        owning.add(resource)
        queries |= {_owned(it, namespace) for it in owning if reachable(it)}
    ordered = {owner: [found[key] for key in sorted(found)] for owner, found in by_owner.items()}
    return Dependents(ordered, frozenset(unread))


def _owned(resource: Resource, namespace: str | None) -> Query:
    return Query(resource, namespace, digest=_OWNED, widen_at=MANY_NAMESPACES, optional=True)
