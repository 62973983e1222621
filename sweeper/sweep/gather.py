"""Fetches the lookups that decisions ask for, each once, and asks again until they are settled."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from msgspec.structs import replace

from sweeper.decide.judge import decide
from sweeper.decide.parts import Job
from sweeper.decide.world import Missing, Settings, World
from sweeper.model.lookup import Query, Reader, Reading, Unknown
from sweeper.model.objects import Object
from sweeper.model.report import Skipped, Unchecked
from sweeper.model.times import after
from sweeper.model.verdict import Verdict
from sweeper.outside.deadline import Deadline

T = TypeVar("T")

FRESH_FOR = 60.0
"""Seconds for which a write may rest on what the guards read."""
_LEAST_WORKING_TIME = 10.0  # or a cluster that takes a minute to read would never be swept
_LARGE = ("secrets", "configmaps", "pods", "events")


class Gatherer:
    def __init__(
        self, reader: Reader, settings: Settings, deadline: Deadline, at: datetime | timedelta | None = None
    ) -> None:
        self.reader, self.settings, self._deadline, self._at = reader, settings, deadline, at
        self.skipped: dict[tuple[str, str], Skipped] = {}
        self._spent: Counter[str] = Counter()
        self.unchecked: set[Unchecked] = set()
        self.readings = 0
        """How often it has begun to read. A verdict is only as fresh as the reading that it came from."""
        self.start_afresh()

    def start_afresh(self) -> None:
        self.readings += 1
        now, at = self.reader.now(), self._at
        self.today = now
        self.now = after(now, at) if isinstance(at, timedelta) else at or now
        self._answers: dict[Query[Any], Reading[Any]] = {}
        self._by_namespace: dict[Query, dict[str, list[Any]]] = {}
        self._oldest_read = self._settled = float("inf")

    def forget(self, namespaces: Collection[str]) -> None:
        """Drops what was read in these namespaces, and the cluster-wide lists that overlap them."""
        for cache in (self._answers, self._by_namespace) if namespaces else ():
            for query in [query for query in cache if query.namespace is None or query.namespace in namespaces]:
                del cache[query]

    @property
    def stale(self) -> bool:
        return time.monotonic() > max(self._oldest_read + FRESH_FOR, self._settled + _LEAST_WORKING_TIME)

    def settle(self, decision: Callable[[World], T]) -> T:
        while True:
            try:
                return decision(self._world())
            except Missing as missing:
                self.fetch(missing.queries)

    def verdicts(self, objects: Sequence[Object], job: Job) -> Iterator[Verdict]:
        world = self._world()
        while objects:
            result = decide(objects, job, world)
            yield from result.verdicts
            objects = result.undecided
            self.fetch(result.needs)
            world.retry_missing()
        self.unchecked |= world.unchecked
        self._settled = min(self._settled, time.monotonic())

    def fetch(self, queries: Iterable[Query]) -> None:
        alike: dict[Query, list[Query]] = defaultdict(list)
        for query in queries:
            if query not in self._answers:
                alike[replace(query, namespace=None) if query.widen_at else query].append(query)
        widened = {
            wide: group
            for wide, group in alike.items()
            if wide.widen_at and (len(group) >= wide.widen_at or wide in group or wide in self._answers)
        }
        self._read([*widened, *(query for wide, group in alike.items() if wide not in widened for query in group)])
        for wide, group in widened.items():
            self._share(wide, group)
        # A user may have the right in each namespace, but not cluster-wide.
        self._read([query for group in widened.values() for query in group])
        for group in alike.values():
            for query in group:
                self._note_failure(query)

    def _world(self) -> World:
        return World(self.settings, self.now, self._answers, self._spent, self.today)

    def _read(self, queries: list[Query]) -> None:
        # The kinds that are usually largest start first, to finish with the rest.
        queries = sorted(
            (it for it in queries if it not in self._answers), key=lambda it: it.resource.name not in _LARGE
        )
        if queries:
            self._oldest_read = min(self._oldest_read, time.monotonic())
            self._answers.update(zip(queries, self.reader.read(queries), strict=True))

    def _share(self, wide: Query, group: list[Query]) -> None:
        """Answer for each namespace from the cluster-wide list."""
        answer = self._answers[wide].answer
        if isinstance(answer, Unknown):
            if answer.reason != "Forbidden":
                self._answers.update(dict.fromkeys(group, Reading(answer)))
            return
        if wide not in self._by_namespace:
            self._by_namespace[wide] = defaultdict(list)
            for value in answer:
                self._by_namespace[wide][value.namespace].append(value)
        for query in group:
            if query.namespace is not None:
                self._answers[query] = Reading(self._by_namespace[wide].get(query.namespace, ()))

    def _note_failure(self, query: Query) -> None:
        answer = self._answers[query].answer
        if isinstance(answer, Unknown) and (not query.optional or answer.reason == "Failed"):
            skipped = Skipped(query.resource.name, answer.reason, answer.message)
            key = (skipped.resource, skipped.reason)
            self.skipped[key] = min(skipped, self.skipped.get(key, skipped))
