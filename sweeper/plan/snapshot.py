"""The store of all that a pass has read. Each answer is kept, with its age, until the planner says to forget it.

Decisions ask about one namespace at a time. Only this store chooses how that is read: with a list in each namespace,
or with one list of the whole cluster that they all share.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from sweeper.model.lookup import Answer, KnownView, Need, Query, Reader, Reading, T, Unknown, View
from sweeper.model.report import Skipped
from sweeper.model.resources import Resource
from sweeper.plan.whole_lists import WholeLists
from sweeper.system.clock import Clock

_LARGE = ("secrets", "configmaps", "pods", "events")
_SLOW = 20.0  # seconds. After a slower list, too little would be left of the minute for which a read may be used.
_MANY_NAMESPACES = 6  # From this many on, one cluster-wide list usually costs less than a list in each.
_MANY_WITH_A_SELECTOR = 2  # Few objects have any one label.
# One more request costs about as much as reading this many more objects.
_WHOLE_OBJECTS_PER_REQUEST, _METADATA_PER_REQUEST = 25, 500


class Snapshot:
    def __init__(self, reader: Reader, clock: Clock) -> None:
        self._reader, self._clock = reader, clock
        self.shares_lists = True
        """False if the pass is about a few named namespaces. Its role is then unlikely to allow cluster-wide lists."""
        self.check_deadline: Callable[[], None] = lambda: None
        """Raises once the pass must stop. An answer from memory does not meet the reader's own check."""
        self.catalog = reader.catalog
        self.readings: dict[Query[Any], Reading[Any]] = {}
        """The answers to the single lookups that decisions have made."""
        self.views: dict[View[Any], KnownView[Any]] = {}
        """What is known of the views that they have asked for."""
        self.slow_lists: set[Query[Any]] = set()
        """Cluster-wide lists that took so long that they are made by namespace from now on."""
        self._known: dict[Query[Any], Reading[Any]] = {}
        """Everything that was read, under queries without `optional`, which makes no difference to the request."""
        self._whole_lists = WholeLists(reader)
        self._too_long: dict[Query[Any], int] = {}
        """Cluster-wide lists that were given up, each with a number of objects that it is known to exceed."""
        self._queries_about: dict[tuple[Resource, str | None], list[Query[Any]]] = defaultdict(list)
        """Lists, since sets would take much more memory: there can be an entry for each kind in each namespace."""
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

    def fetch(self, needs: Iterable[Need], scale: float = 1) -> None:
        """Add the answers to `readings` and `views`.

        If the needs are those of a sample of the namespaces, `scale` says how many times more there are in all.
        """
        queries: list[Query[Any]] = []
        namespaces_of: dict[View[Any], list[str]] = defaultdict(list)
        for need in needs:
            if not isinstance(need, Query):
                namespaces_of[need.view].append(need.namespace)
            elif need not in self.readings:
                queries.append(need)
        for view in namespaces_of.keys() - self.views.keys():
            self.views[view] = KnownView([query for query in view.lists if query.resource.namespaced])

        demand = Counter(_everywhere(query) for query in queries if self._may_share(query))
        for view, namespaces in namespaces_of.items() if self.shares_lists else ():
            for wide in map(_everywhere, self.views[view].by_namespace):
                demand[wide] = max(demand[wide], len(namespaces))
        self._list_cluster_wide(demand, scale, {_plain(query) for query in queries if not self._may_share(query)})

        # What is still unanswered goes by namespace: few ask for it, or the cluster-wide list was too long or refused.
        for view in namespaces_of:
            self._take_shared_lists(self.views[view])
        local = {
            (view, namespace): [replace(query, namespace=namespace) for query in self.views[view].by_namespace]
            for view, namespaces in namespaces_of.items()
            for namespace in namespaces
            if self.views[view].by_namespace
        }
        shared = {query: reading for query in queries if (reading := self._share_of(query))}
        self._read(_plain(query) for group in (queries, *local.values()) for query in group if query not in shared)
        for query in queries:
            self.readings[query] = self._noting_failure(query, shared.get(query) or self._known[_plain(query)])
            self._queries_about[query.resource, query.namespace].append(query)
        for (view, namespace), lists in local.items():
            readings = [(query, self._noting_failure(query, self._known[_plain(query)])) for query in lists]
            self.views[view].add_namespace(namespace, readings)

    def forget_older_than(self, seconds: float) -> None:
        oldest = self._clock.monotonic() - seconds
        self._whole_lists.forget_before(oldest)
        self._forget([query for query, reading in (self._known | self.readings).items() if reading.ended <= oldest])

    def forget_about(self, query: Query[Any]) -> None:
        """Drop whatever was read of the query's kind in its namespace, and the cluster-wide lists of that kind."""
        for namespace in {query.namespace, None}:
            self._whole_lists.forget(query.resource, namespace)
            self._forget(self._queries_about.pop((query.resource, namespace), ()))

    def _forget(self, queries: Iterable[Query[Any]]) -> None:
        self.views.clear()  # They are put together again from the lists that remain.
        for query in queries:
            self.readings.pop(query, None)
            self._known.pop(query, None)
            self._by_namespace.pop(query, None)

    def _may_share(self, query: Query[Any]) -> bool:
        """Whether a cluster-wide list could answer the query."""
        # A ConditionalTTL must not make the pass list a whole kind, and an impersonated user's own rights must apply.
        is_for_targets = query.full and (query.name or (query.selector.text and not query.projection))
        is_local = query.namespace is not None and query.resource.namespaced
        return (
            self.shares_lists and is_local and not (query.user or is_for_targets or (query.name and query.projection))
        )

    def _list_cluster_wide(self, demand: Counter[Query[Any]], scale: float, beside: Collection[Query[Any]]) -> None:
        """Make the lists that are worth it, and read `beside` in the same batch. `demand` counts their namespaces."""
        attempts = {
            wide: attempt
            for wide, count in demand.items()
            if wide not in self._known and (attempt := wide if wide in beside else self._attempt(wide, count, scale))
        }
        self._read([*attempts.values(), *beside])
        for wide, attempt in attempts.items():
            reading = self._known.pop(attempt)
            if reading.ended - reading.began > _SLOW:
                self.slow_lists.add(wide)
            if isinstance(reading.answer, Unknown) and reading.answer.reason == "TooLong":
                self._too_long[wide] = attempt.at_most or 0
            else:
                self._keep(wide, reading)

    def _attempt(self, wide: Query[Any], namespaces: int, scale: float) -> Query[Any] | None:
        """The cluster-wide list to try, or None if a list in each namespace is better."""
        if self._whole_lists.can_answer(wide):
            return wide
        if wide in self.slow_lists or namespaces < (_MANY_WITH_A_SELECTOR if wide.selector.text else _MANY_NAMESPACES):
            return None
        if wide.name or (wide.selector.text and not wide.full):
            return wide
        # Nothing says beforehand how many objects there are. So give up once the list costs more than the requests that
        # it would save. Otherwise six namespaces would have every Pod in the cluster read.
        worth = int(namespaces * scale * (_WHOLE_OBJECTS_PER_REQUEST if wide.full else _METADATA_PER_REQUEST))
        return replace(wide, at_most=worth) if worth > self._too_long.get(wide, 0) else None

    def _shared(self, wide: Query[Any]) -> Reading[Any] | None:
        """The cluster-wide list, if it stands for each namespace. Whoever may not make it may still list in some."""
        reading = self._known.get(wide) if self.shares_lists else None
        is_refused = reading and isinstance(reading.answer, Unknown) and reading.answer.reason == "Forbidden"
        return None if is_refused else reading

    def _share_of(self, query: Query[Any]) -> Reading[Any] | None:
        """The query's part of a cluster-wide list."""
        if not (self._may_share(query) and (reading := self._shared(wide := _everywhere(query)))):
            return None
        if isinstance(reading.answer, Unknown):
            return reading
        if wide not in self._by_namespace:
            self._by_namespace[wide] = defaultdict(list)
            for value in reading.answer:
                self._by_namespace[wide][value.namespace].append(value)
        return replace(reading, answer=self._by_namespace[wide].get(query.namespace or "", ()))

    def _take_shared_lists(self, contents: KnownView[Any]) -> None:
        for query in list(contents.by_namespace):
            if reading := self._shared(_everywhere(query)):
                contents.add_everywhere(query, self._noting_failure(query, reading))

    def _noting_failure(self, query: Query[Any], reading: Reading[Any]) -> Reading[Any]:
        if isinstance(failure := reading.answer, Unknown):
            self._failures.add((Skipped(query.resource.name, failure.reason, failure.message), query.optional))
        return reading

    def _read(self, queries: Iterable[Query[Any]]) -> None:
        unknown = sorted({query for query in queries if query not in self._known}, key=_start_order)
        for query, reading in self._whole_lists.read(unknown, self.check_deadline).items():
            self._keep(query, reading)

    def _keep(self, query: Query[Any], reading: Reading[Any]) -> None:
        self._known[query] = reading
        self._queries_about[query.resource, query.namespace].append(query)


def _plain(query: Query[Any]) -> Query[Any]:
    return replace(query, optional=False) if query.optional else query


def _everywhere(query: Query[Any]) -> Query[Any]:
    return replace(query, namespace=None, optional=False)


def _start_order(query: Query[Any]) -> tuple[bool, str, str, str, str, bool, str]:
    """The kinds that are usually largest start first, to finish with the rest. The order is the same on every run."""
    name, purpose = query.resource.name, str(query.projection and query.projection.purpose)
    return name not in _LARGE, query.namespace or "", name, query.name or "", query.selector.text, query.full, purpose
