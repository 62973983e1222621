"""Lets many small decisions ask for their lookups in one round."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from sweeper.decide.world import Missing
from sweeper.model.lookup import Query

T = TypeVar("T")
R = TypeVar("R")


def together(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The result for each item. If lookups are missing, it raises for those of all the items, not only the first."""
    results = []
    needs: set[frozenset[Query[Any]]] = set()  # Many items lack the very same lookups.
    for item in items:
        try:
            results.append(work(item))
        except Missing as missing:
            needs.add(missing.queries)
    if needs:
        raise Missing(needs.pop() if len(needs) == 1 else frozenset().union(*needs))
    return results
