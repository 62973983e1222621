"""What a pass has read from the cluster. Each answer is kept, with its age, until the planner says to forget it.

This is also where reads are made cheap. Decisions ask for one namespace at a time, and the snapshot chooses between a
list in each namespace and one list of the whole cluster.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from sweeper.model.lookup import Answer, Query, Reader, Reading, T, Unknown
from sweeper.model.report import Skipped
from sweeper.model.resources import Resource
from sweeper.plan.small_kinds import SmallKinds
from sweeper.system.clock import Clock

_LARGE = ("secrets", "configmaps", "pods", "events")
_SLOW = 20.0  # seconds. After a slower list, too little would be left of the minute for which a read may be used.
_OBJECTS_PER_REQUEST = 25  # One more request costs about as much as reading this many more whole objects.


class Snapshot:
    def __init__(self, reader: Reader, clock: Clock) -> None:
        self._reader, self._clock = reader, clock
        self.catalog = reader.catalog
        self.readings: dict[Query[Any], Reading[Any]] = {}
        """The answers to what decisions have asked."""
        self.slow_lists: set[Query[Any]] = set()
        """Cluster-wide lists that took so long that they are made by namespace from now on."""
        self._known: dict[Query[Any], Reading[Any]] = {}
        """Everything that was read, under queries without `optional`, which makes no difference to the request."""
        self._small_kinds = SmallKinds(reader)
        self._too_long: dict[Query[Any], int] = {}
        """Cluster-wide lists that were given up, each with a number of objects that it is known to exceed."""
        self._queries_about: dict[tuple[Resource, str | None], list[Query[Any]]] = defaultdict(list)
        """Lists, since sets would take much more memory: there is an entry for each kind in each namespace."""
        self._by_namespace: dict[Query[Any], dict[str, list[Any]]] = {}
        self._failures: set[tuple[Skipped, bool]] = set()
        """Each with whether its query was optional."""

    def empty_copy(self) -> "Snapshot":
        """A snapshot of the same cluster that has read nothing yet."""
        return Snapshot(self._reader, self._clock)

    def skipped(self, unchecked: Container[str] = ()) -> tuple[Skipped, ...]:
        """One entry for each kind and cause. A kind in `unchecked` is left out if only optional lookups failed."""
        first: dict[tuple[str, str], Skipped] = {}
        for entry, optional in sorted(self._failures.copy()):
            if not optional or (entry.reason == "Failed" and entry.resource not in unchecked):
                first.setdefault((entry.resource, entry.reason), entry)
        return tuple(first.values())

    def now(self) -> datetime:
        """The cluster's time."""
        return self._reader.now()

    def read_now(self, query: Query[T]) -> Answer[T]:
        """Read afresh, without keeping the answer. Any thread may call this."""
        return self._reader.read_one(query)

    def read_all_now(self, queries: Sequence[Query[T]]) -> list[Answer[T]]:
        return [reading.answer for reading in self._reader.read(queries)]

    def fetch(self, queries: Iterable[Query[Any]]) -> None:
        """Add the answers to these queries to `readings`."""
        plain = {query: replace(query, optional=False) for query in queries if query not in self.readings}
        # The queries that differ only in their namespace, under the cluster-wide query that would answer them all.
        alike: dict[Query[Any], list[Query[Any]]] = defaultdict(list)
        for query in dict.fromkeys(plain.values()):
            if query not in self._known:
                alike[replace(query, namespace=None) if query.widen_at else query].append(query)
        widened = {wide: attempt for wide, group in alike.items() if (attempt := self._cluster_wide(wide, group))}
        self._read([*widened.values(), *(query for wide in alike if wide not in widened for query in alike[wide])])
        for wide, attempt in widened.items():
            self._share(wide, attempt, alike[wide])
        # What is still unanswered goes by namespace: the cluster-wide list was too long, or was refused.
        self._read([query for wide in widened for query in alike[wide]])
        for query, same in plain.items():
            self.readings[query] = reading = self._known[same]
            if query != same:
                self._queries_about[query.resource, query.namespace].append(query)
            if isinstance(failure := reading.answer, Unknown):
                self._failures.add((Skipped(query.resource.name, failure.reason, failure.message), query.optional))

    def forget_older_than(self, seconds: float) -> None:
        oldest = self._clock.monotonic() - seconds
        self._small_kinds.forget_before(oldest)
        self._forget([query for query, reading in (self._known | self.readings).items() if reading.ended <= oldest])

    def forget_about(self, query: Query[Any]) -> None:
        """Drop whatever was read of the query's kind in its namespace, and the cluster-wide lists of that kind."""
        for namespace in {query.namespace, None}:
            self._small_kinds.forget(query.resource, namespace)
            self._forget(self._queries_about.pop((query.resource, namespace), ()))

    def _forget(self, queries: Iterable[Query[Any]]) -> None:
        for query in queries:
            self.readings.pop(query, None)
            self._known.pop(query, None)
            self._by_namespace.pop(query, None)

    def _cluster_wide(self, wide: Query[Any], group: list[Query[Any]]) -> Query[Any] | None:
        """The cluster-wide list to try for a group of queries, or None if a list in each namespace is better."""
        if not wide.widen_at:
            return None
        if wide in self._known or wide in group:
            return wide
        if len(group) < wide.widen_at or wide in self.slow_lists:
            return None
        if not wide.full or wide.selector.text or wide.widen_at == 1:
            return wide
        # Whole objects are expensive, and nothing says beforehand how many there are. So give up once the list costs
        # more than the requests that it would save. Otherwise six namespaces would have every Pod in the cluster read.
        worth = len(group) * _OBJECTS_PER_REQUEST
        return replace(wide, at_most=worth) if worth > self._too_long.get(wide, 0) else None

    def _read(self, queries: list[Query[Any]]) -> None:
        unknown = sorted((query for query in queries if query not in self._known), key=_start_order)
        for query, reading in self._small_kinds.read(unknown).items():
            self._keep(query, reading)

    def _keep(self, query: Query[Any], reading: Reading[Any]) -> None:
        self._known[query] = reading
        self._queries_about[query.resource, query.namespace].append(query)

    def _share(self, wide: Query[Any], attempt: Query[Any], group: list[Query[Any]]) -> None:
        """Answer each namespace's query from the cluster-wide list, if that worked."""
        reading = self._known.pop(attempt)
        if reading.ended - reading.began > _SLOW:
            self.slow_lists.add(wide)
        if isinstance(reading.answer, Unknown) and reading.answer.reason == "TooLong":
            self._too_long[wide] = attempt.at_most or 0
            return
        self._keep(wide, reading)
        if isinstance(reading.answer, Unknown):
            # A user may have the right in each namespace, but not cluster-wide.
            for query in group if reading.answer.reason != "Forbidden" else ():
                self._keep(query, reading)
            return
        if wide not in self._by_namespace:
            self._by_namespace[wide] = defaultdict(list)
            for value in reading.answer:
                self._by_namespace[wide][value.namespace].append(value)
        nothing = replace(reading, answer=())
        for query in group:
            if query.namespace is not None:
                found = self._by_namespace[wide].get(query.namespace)
                self._keep(query, replace(reading, answer=found) if found else nothing)


def _start_order(query: Query[Any]) -> tuple[bool, str, str, str, str, bool]:
    """The kinds that are usually largest start first, to finish with the rest. The order is the same on every run."""
    name = query.resource.name
    return name not in _LARGE, query.namespace or "", name, query.name or "", query.selector.text, query.full
