"""Lists every kind in one namespace after another, without a lookup for each namespace and kind."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from sweeper.decide.failed_reads import Found, read_all
from sweeper.decide.world import World, cached
from sweeper.model.lookup import Query, T, Unknown

Lists = Callable[[World], list[Query[T]]]
"""Gives a cluster-wide list of each kind. Whatever their projections keep must have a `namespace`."""


def inside(namespace: str, lists: Lists[T], world: World) -> Found[T]:
    """What the lists find in one namespace."""
    by_namespace, left = _cluster_wide(world, lists)
    found, failures = read_all(world, [replace(query, namespace=namespace) for query in left])
    return Found([*by_namespace.get(namespace, ()), *found], failures)


@cached
def _cluster_wide(world: World, lists: Lists[Any]) -> tuple[dict[str, list[Any]], list[Query[Any]]]:
    """What a pass over the whole cluster finds, by namespace, and the lists that must be made in each namespace."""
    queries = lists(world)
    if world.scope.namespaces is not None:
        return {}, queries
    by_namespace, left = defaultdict(list), []
    for query, answer in zip(queries, world.ask_all(replace(query, optional=True) for query in queries), strict=True):
        if isinstance(answer, Unknown):  # Someone who may not list a kind everywhere may still list it in some places.
            left.append(query)
        else:
            for value in answer:
                by_namespace[value.namespace].append(value)
    return by_namespace, left
