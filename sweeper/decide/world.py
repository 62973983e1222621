"""Everything that a decision may know: the settings, the time, and the answers to the lookups made so far.

A decision does no I/O. When it needs a lookup that has no answer yet, it raises `Missing`. The planner then fetches
the answer and calls the decision again.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, TypeVarTuple

import msgspec

from sweeper.config.schema import Config
from sweeper.model.allowances import Allowances
from sweeper.model.lookup import (
    NOTHING,
    Answer,
    Found,
    KnownView,
    Need,
    Projection,
    Query,
    Reading,
    T,
    Unknown,
    View,
    ViewIn,
)
from sweeper.model.objects import Object
from sweeper.model.report import Unchecked
from sweeper.model.resources import NAMESPACES, Catalog, Resource
from sweeper.model.scope import Scope
from sweeper.model.selector import EVERYTHING, Selector

if TYPE_CHECKING:
    from sweeper.model.policy import Policy

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")
_Result = tuple[R, float, frozenset[str]]
"""A cached result, with its `read_at` and its `refused`."""

NO_KINDS: frozenset[str] = frozenset()
"""Shared, since each new empty set would take 200 bytes in every verdict and cached result."""


class Missing(Exception):
    """The decision needs these lookups. Whoever fetches them calls the decision again."""

    def __init__(self, needs: Iterable[Need]) -> None:
        self.needs = frozenset(needs)


@dataclass(frozen=True)
class Settings:
    """What the user asked for, and which kinds the cluster serves. None of it changes during a pass."""

    catalog: Catalog
    config: Config = field(default_factory=Config)
    scope: Scope = field(default_factory=Scope)
    offline: bool = False
    """The objects come from files."""
    evaluate: bool = True
    """The conditions of ConditionalTTLs are evaluated."""
    ignore_retry: bool = False
    config_map: tuple[str, str] | None = None
    """The namespace and name of the ConfigMap from which the config was read."""
    keep_volumes: timedelta = timedelta()
    """For how long the pass keeps the volumes of the claims that it deletes. Zero means not at all."""
    policy: "Policy | None" = None
    """The CronJob whose published policy gave `config`."""
    unknown_policy: Unknown | None = None
    """Why a policy that may be published is not used. The reason `Unevaluated` means that it was read."""

    def without_policy(self) -> "Settings":
        """The settings that the same command would have with `--config none`."""
        return replace(self, config=Config(), policy=None)


class Assumptions(NamedTuple):
    """What a decision about one object assumes about the rest of the pass. No `cached` function may read these."""

    removed: Mapping[str, str] = {}
    """The objects that the pass is known to delete: each one's key, with its propagation policy."""
    awaited: Mapping[str, str] = {}
    """Under --wait, the objects that will be gone first, likewise. References from their cascades are ignored."""
    hidden_removals: bool = False
    """Whether a failed read may have hidden that an object is due, so that `removed` may lack it."""


class World:
    def __init__(
        self,
        settings: Settings,
        now: datetime,
        readings: Mapping[Query[Any], Reading[Any]],
        views: Mapping[View[Any], KnownView[Any]],
        *,
        allowances: Allowances,
        unchecked: set[Unchecked],
        holding_reads: set[str],
        today: datetime,
        time_read_at: float,
    ) -> None:
        """`readings` and `views` may grow while the World is in use, but no answer may change."""
        self.settings = settings
        self.catalog, self.config, self.scope = settings.catalog, settings.config, settings.scope
        self.now = now
        self.today = today
        """The real time. `now` differs from it only under `plan --at`."""
        self.assumed = Assumptions()
        self.allowances = allowances
        """What each namespace may still use of this pass."""
        self.unchecked = unchecked
        """Decisions add the checks that they could not make, for the report."""
        self.holding_reads = holding_reads
        """Decisions add a sentence for each failed read that holds an object, which makes the pass incomplete."""
        self.refused = NO_KINDS
        """The kinds that the decision under way was not allowed to read, and went on without."""
        self.read_at = math.inf
        """The time, on the pass's clock, of the oldest lookup that the decision under way has used."""
        self._time_read_at = time_read_at
        self._readings, self._views = readings, views
        self._results: dict[Hashable, _Result[Any]] = {}
        self._missing: dict[Hashable, frozenset[Need]] = {}

    def assuming(self, assumed: Assumptions) -> "World":
        """The same moment, lookups and cached results, under other assumptions."""
        world = copy(self)
        world.assumed = assumed
        return world

    def ask(self, query: Query[T]) -> Answer[T]:
        if (reading := self._readings.get(query)) is None:
            raise Missing([query])
        self.read_at = min(self.read_at, reading.ended)
        return reading.answer

    def ask_all(self, queries: Iterable[Query[T]]) -> list[Answer[T]]:
        """Ask for several lookups at once, so that the missing ones are fetched in parallel."""
        if not (queries := list(queries)):
            return []
        if missing := [query for query in queries if query not in self._readings]:
            raise Missing(missing)
        return [self.ask(query) for query in queries]

    def read_all(self, queries: Collection[Query[T]]) -> Found[T]:
        """What these lookups find. A list that is refused cluster-wide still finds what is in the swept namespaces."""
        answers = list(zip(queries, self.ask_all(queries), strict=True))
        if self.scope.namespaces:
            narrowed = [
                msgspec.structs.replace(query, namespace=namespace, optional=True)
                for query, answer in answers
                if query.namespace is None and query.resource.namespaced and _is_refusal(answer)
                for namespace in self.scope.namespaces
            ]
            answers += (each for each in zip(narrowed, self.ask_all(narrowed), strict=True) if not _is_refusal(each[1]))
        return Found.of(answers)

    def find(self, view: View[T], namespace: str | None) -> Found[T]:
        """What the view shows in one namespace. None means everywhere, and adds its cluster-scoped kinds."""
        if namespace is None:
            return self.once(view, self.read_all, view.lists)
        if not view.lists:
            return NOTHING
        if (contents := self._views.get(view)) is None or (known := contents.in_namespace(namespace)) is None:
            raise Missing([ViewIn(view, namespace)])
        if known[1] < self.read_at:
            self.read_at = known[1]
        return known[0]

    def note_use_of_time(self) -> None:
        """Make the decision expire like one that rests on a lookup, because the passing of time could overturn it."""
        self.read_at = min(self.read_at, self._time_read_at)

    def once(self, key: Hashable, work: Callable[..., R], *arguments: Any) -> R:
        """Return the cached result of `work`. Each decision that uses it takes on its age and its refused kinds."""
        known: _Result[R] = self._results.get(key) or self._work_out(key, work, *arguments)
        return self._use(known)

    def _work_out(self, key: Hashable, work: Callable[..., R], *arguments: Any) -> _Result[R]:
        if key in self._missing:
            raise Missing(self._missing[key])
        outer, self.read_at = self.read_at, math.inf
        outer_refused, self.refused = self.refused, NO_KINDS
        try:
            known = self._results[key] = work(*arguments), self.read_at, self.refused
            return known
        except Missing as missing:
            self._missing[key] = missing.needs
            raise
        finally:
            self.read_at, self.refused = min(outer, self.read_at), outer_refused

    def _use(self, known: _Result[R]) -> R:
        result, read_at, refused = known
        if refused and refused is not self.refused:
            self.refused = self.refused | refused if self.refused else refused
        if read_at < self.read_at:
            self.read_at = read_at
        return result

    def retry_missing(self) -> None:
        """Let `once` try again the work that lacked a lookup. Call this after more lookups have been answered."""
        self._missing.clear()

    def readable_namespace(self, name: str, *, full: bool = False) -> Object | None:
        """The Namespace, or None if it is absent or unreadable. A guard must tell those apart, and cannot use this."""
        found = self.ask(Query(self.catalog.named(NAMESPACES), name=name, full=full, optional=True))
        return None if isinstance(found, Unknown) or not found else found[0]

    def candidate_queries(
        self,
        resource: Resource,
        selector: Selector = EVERYTHING,
        *,
        full: bool = False,
        only: Projection[bool] | None = None,
    ) -> list[Query]:
        """The lists that find a resource's candidates. `only` filters by what a label selector cannot express."""
        scope, admit = self.scope, self.allowances.admit
        takes_all = only is None and scope.covers_all_of(resource)

        def keep(obj: Object) -> Object | None:
            return admit(obj) if scope.covers(obj) and (only is None or only.reduce(obj)) else None

        projection = Projection(("candidates", only), admit if takes_all else keep)
        selector &= scope.selector
        return [
            Query(resource, place, selector=selector, full=full, projection=projection)
            for place in scope.places(resource)
        ]


def _is_refusal(answer: Answer[Any]) -> bool:
    return isinstance(answer, Unknown) and answer.reason == "Forbidden"


def cached(function: Callable[[World, *Arguments], R]) -> Callable[[World, *Arguments], R]:
    """Make a function run once per World for the same arguments. The function cannot take keyword arguments."""

    def recall(world: World, /, *args: *Arguments) -> R:
        key = function, args  # This is `once`, without the cost of passing the arguments on each time.
        known: _Result[R] = world._results.get(key) or world._work_out(key, function, world, *args)
        # Most results have no refused kinds, and are no older than what the decision has used already.
        return world._use(known) if known[2] or known[1] < world.read_at else known[0]

    return recall


def gather(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `work` of each item. If lookups are missing, raise for those of all the items, so they share one round."""
    results = []
    needs: set[frozenset[Need]] = set()  # Many items lack the very same lookups.
    for item in items:
        try:
            results.append(work(item))
        except Missing as missing:
            needs.add(missing.needs)
    if needs:
        raise Missing(needs.pop() if len(needs) == 1 else frozenset().union(*needs))
    return results
