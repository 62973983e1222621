"""The only reader of the cluster during a pass. It keeps each answer, with its age, until told to forget it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from sweeper.model.lookup import Answer, Query, Reader, Reading, T, Unknown
from sweeper.model.report import Skipped
from sweeper.system.clock import Clock

_LARGE = ("secrets", "configmaps", "pods", "events")
_SLOW = 20.0  # seconds; a cluster-wide list that took longer would leave too little of its minute


class Snapshot:
    def __init__(self, reader: Reader, clock: Clock) -> None:
        self._reader, self._clock = reader, clock
        self.catalog = reader.catalog
        self.readings: dict[Query[Any], Reading[Any]] = {}
        """The answers to what decisions have asked."""
        self._known: dict[Query[Any], Reading[Any]] = {}
        """All that was read. Whether a query is optional makes no difference here."""
        self.slow_lists: set[Query[Any]] = set()
        """Cluster-wide lists that are asked for by namespace from now on."""
        self._about: dict[tuple[str, str | None], set[Query[Any]]] = defaultdict(set)
        """The queries made so far, by resource and namespace."""
        self._by_namespace: dict[Query[Any], dict[str, list[Any]]] = {}
        self._failures: set[tuple[Skipped, bool]] = set()
        """Each with whether its query was optional."""

    def empty_copy(self) -> "Snapshot":
        """A snapshot of the same cluster that has read nothing yet."""
        return Snapshot(self._reader, self._clock)

    def skipped(self, unchecked: Container[str] = ()) -> tuple[Skipped, ...]:
        """One entry for each kind and cause. A kind in `unchecked` is left out if only optional lookups failed."""
        first: dict[tuple[str, str], Skipped] = {}
        for it, optional in sorted(self._failures.copy()):
            if not optional or (it.reason == "Failed" and it.resource not in unchecked):
                first.setdefault((it.resource, it.reason), it)
        return tuple(first.values())

    def now(self) -> datetime:
        """The cluster's time."""
        return self._reader.now()

    def read_now(self, query: Query[T]) -> Answer[T]:
        """A read that is not kept. Any thread may make one."""
        return self._reader.read_one(query)

    def read_all_now(self, queries: Sequence[Query[T]]) -> list[Answer[T]]:
        return [reading.answer for reading in self._reader.read(queries)]

    def fetch(self, queries: Iterable[Query[Any]]) -> None:
        """Adds the readings that are missing, with one cluster-wide list where many namespaces ask the same."""
        plain = {query: replace(query, optional=False) for query in queries if query not in self.readings}
        alike: dict[Query[Any], list[Query[Any]]] = defaultdict(list)
        for query in dict.fromkeys(plain.values()):
            if query not in self._known:
                alike[replace(query, namespace=None) if query.widen_at else query].append(query)
        widened = {wide: group for wide, group in alike.items() if self._is_worth_widening(wide, group)}
        self._read([*widened, *(query for wide, group in alike.items() if wide not in widened for query in group)])
        for wide, group in widened.items():
            self._share(wide, group)
        # A user may have the right in each namespace, but not cluster-wide.
        self._read([query for group in widened.values() for query in group])
        for query, same in plain.items():
            self.readings[query] = reading = self._known[same]
            self._about[query.resource.name, query.namespace].add(query)
            if isinstance(failure := reading.answer, Unknown):
                self._failures.add((Skipped(query.resource.name, failure.reason, failure.message), query.optional))

    def forget_older_than(self, seconds: float) -> None:
        oldest = self._clock.monotonic() - seconds
        self._forget([query for query, reading in (self._known | self.readings).items() if reading.ended <= oldest])

    def forget_about(self, query: Query[Any]) -> None:
        """Drops whatever was read of that resource in that namespace, and the cluster-wide lists of it."""
        for namespace in {query.namespace, None}:
            self._forget(self._about.pop((query.resource.name, namespace), ()))

    def _forget(self, queries: Iterable[Query[Any]]) -> None:
        for query in queries:
            self.readings.pop(query, None)
            self._known.pop(query, None)
            self._by_namespace.pop(query, None)

    def _is_worth_widening(self, wide: Query[Any], group: list[Query[Any]]) -> bool:
        if not wide.widen_at:
            return False
        return wide in self._known or wide in group or (len(group) >= wide.widen_at and wide not in self.slow_lists)

    def _read(self, queries: list[Query[Any]]) -> None:
        # The kinds that are usually largest start first, to finish with the rest.
        queries = sorted((it for it in queries if it not in self._known), key=_start_order)
        for query, reading in zip(queries, self._reader.read(queries) if queries else (), strict=True):
            self._keep(query, reading)

    def _keep(self, query: Query[Any], reading: Reading[Any]) -> None:
        self._known[query] = reading
        self._about[query.resource.name, query.namespace].add(query)

    def _share(self, wide: Query[Any], group: list[Query[Any]]) -> None:
        """Answers for each namespace from the cluster-wide list."""
        reading = self._known[wide]
        if reading.ended - reading.began > _SLOW:
            self.slow_lists.add(wide)
        if isinstance(reading.answer, Unknown):
            for query in group if reading.answer.reason != "Forbidden" else ():
                self._keep(query, reading)
            return
        if wide not in self._by_namespace:
            self._by_namespace[wide] = defaultdict(list)
            for value in reading.answer:
                self._by_namespace[wide][value.namespace].append(value)
        for query in group:
            if query.namespace is not None:
                self._keep(query, replace(reading, answer=self._by_namespace[wide].get(query.namespace, ())))


def _start_order(query: Query[Any]) -> tuple[bool, str, str, str, str, bool]:
    """The same on every run, whatever order the decisions asked in."""
    name = query.resource.name
    return name not in _LARGE, query.namespace or "", name, query.name or "", query.selector.text, query.full
