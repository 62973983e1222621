"""All that a decision may know: the settings, the time, and the answers to the lookups made so far."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, TypeVar

from sweeper.config.schema import Config
from sweeper.model.lookup import Answer, Projection, Query, Reading, T, Unknown
from sweeper.model.objects import Object
from sweeper.model.report import Unchecked
from sweeper.model.resources import NAMESPACES, Catalog, Resource
from sweeper.model.scope import Scope
from sweeper.model.selector import EVERYTHING, Selector

R = TypeVar("R")
P = ParamSpec("P")

MANY_NAMESPACES = 6


class Missing(Exception):
    """The decision needs these lookups. Whoever fetches them asks for the decision again."""

    def __init__(self, queries: Iterable[Query[Any]]) -> None:
        self.queries = frozenset(queries)


@dataclass(frozen=True)
class Settings:
    catalog: Catalog
    config: Config = field(default_factory=Config)
    scope: Scope = field(default_factory=Scope)
    offline: bool = False
    evaluate: bool = True
    ignore_retry: bool = False
    lists_are_slow: bool = False
    """A cluster-wide list has taken so long that lookups had better go by namespace."""
    leaving: frozenset[str] = frozenset()
    """The keys of objects that are taken to be on their way out. Neither they nor what goes with them use anything."""
    going: frozenset[str] = frozenset()
    """The keys of what other removals of the plan take away. Such an owner keeps no dependent alive."""


class World:
    def __init__(
        self,
        settings: Settings,
        now: datetime,
        readings: Mapping[Query[Any], Reading[Any]],
        steps_spent: Counter[str] | None = None,
        today: datetime | None = None,
        began: float = math.inf,
    ) -> None:
        """`readings` may grow while the World is in use, but none of them may change."""
        self.settings = settings
        self.catalog, self.config, self.scope = settings.catalog, settings.config, settings.scope
        self.now = now
        self.today = today or now
        """The real time. `now` differs from it only under `plan --at`."""
        self.steps_spent: Counter[str] = Counter() if steps_spent is None else steps_spent
        """What each namespace's conditions have cost this pass."""
        self.unchecked: set[Unchecked] = set()
        """Decisions add the checks that they could not make, for the report."""
        self.sharing: set[str] = set()
        """The keys of the objects whose removal leaves a dependent to another owner."""
        self.read_at = math.inf
        """When the oldest lookup that the present decision has used ended."""
        self.began = began
        """When the time was read, on the clock of the readings."""
        self._readings = readings
        self._results: dict[Hashable, tuple[Any, float]] = {}
        self._missing: dict[Hashable, frozenset[Query[Any]]] = {}

    def ask(self, query: Query[T]) -> Answer[T]:
        if (reading := self._readings.get(query)) is None:
            raise Missing([query])
        self.read_at = min(self.read_at, reading.ended)
        return reading.answer

    def ask_all(self, queries: Iterable[Query[T]]) -> list[Answer[T]]:
        """Asking together lets the lookups run together."""
        if not (queries := list(queries)):
            return []
        if missing := [query for query in queries if query not in self._readings]:
            raise Missing(missing)
        return [self.ask(query) for query in queries]

    def note_use_of_time(self) -> None:
        """A decision that the mere passing of time could overturn grows old like one that rests on a lookup."""
        self.read_at = min(self.read_at, self.began)

    def once(self, key: Hashable, work: Callable[..., R], *arguments: Any) -> R:
        """Works a thing out once, however many objects or rounds of lookups need it."""
        if (known := self._results.get(key)) is None:
            if key in self._missing:
                raise Missing(self._missing[key])
            outer, self.read_at = self.read_at, math.inf
            try:
                known = self._results[key] = work(*arguments), self.read_at
            except Missing as missing:
                self._missing[key] = missing.queries
                raise
            finally:
                self.read_at = min(outer, self.read_at)
        result: R
        result, read_at = known
        if read_at < self.read_at:
            self.read_at = read_at
        return result

    def retry_missing(self) -> None:
        """To be called once more lookups have been answered."""
        self._missing.clear()

    def readable_namespace(self, name: str, *, full: bool = False) -> Object | None:
        """None if it is absent or unreadable, so this is not for guards."""
        found = self.ask(Query(self.catalog.named(NAMESPACES), name=name, full=full, optional=True))
        return None if isinstance(found, Unknown) or not found else found[0]

    def search(
        self,
        resource: Resource,
        selector: Selector = EVERYTHING,
        *,
        full: bool = False,
        only: Projection[bool] | None = None,
    ) -> list[Query]:
        """The lists that find a resource's candidates. `only` is a test for what the server cannot filter."""
        scope = self.scope

        def keep(obj: Object) -> Object | None:
            return obj if scope.covers(obj) and (only is None or only.reduce(obj)) else None

        projection = Projection(("candidates", only), keep)
        selector &= scope.selector
        return [
            Query(resource, place, selector=selector, full=full, projection=projection)
            for place in scope.places(resource)
        ]


def cached(function: Callable[Concatenate[World, P], R]) -> Callable[Concatenate[World, P], R]:
    """Makes a function run once per World for the same arguments. It takes no keywords."""

    def recall(world: World, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return world.once((function, args), function, world, *args)

    return recall


def gather(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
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
