"""Runs the pure decisions on a snapshot: it fetches the lookups that they lack, and asks again until they settle."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from sweeper.decide.judge import candidates, decide
from sweeper.decide.parts import Job
from sweeper.decide.planning import make_plan
from sweeper.decide.world import Missing, Settings, World
from sweeper.model.errors import as_sentence
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.plan import Gaps, Limits, Plan
from sweeper.model.report import Unchecked
from sweeper.model.times import after
from sweeper.model.verdict import Verdict
from sweeper.outside.deadline import Deadline
from sweeper.sweep.snapshot import Snapshot

T = TypeVar("T")


class Planner:
    def __init__(
        self, snapshot: Snapshot, settings: Settings, deadline: Deadline, at: datetime | timedelta | None = None
    ) -> None:
        self._snapshot, self._settings, self._deadline, self._at = snapshot, settings, deadline, at
        self._steps_spent: Counter[str] = Counter()
        self._unchecked: set[Unchecked] = set()
        self._world = self._new_world()

    @property
    def now(self) -> datetime:
        """The time that decisions are made for."""
        return self._world.now

    def gaps(self, stopped: str | None = None, unfinished: str | None = None) -> Gaps:
        unchecked = tuple(sorted(self._unchecked | self._world.unchecked))
        return Gaps(self._snapshot.skipped({it.resource for it in unchecked}), unchecked, stopped, unfinished)

    def plan(self, job: Job, limits: Limits) -> Plan:
        """Whatever stops it, there is a plan of what was decided until then."""
        verdicts, stopped, unfinished = [], None, None
        try:
            found = self.settle(partial(candidates, job))
            if found.nothing_listable:
                why = min(self._snapshot.skipped(), key=lambda it: (it.resource != "configmaps", it), default=None)
                unfinished = f"nothing in scope could be listed{f': {why.message}' if why else ''}"
            for verdict in self.verdicts(found.objects, job):
                if verdict.item or verdict.edits:
                    verdicts.append(verdict)
        except Exception as error:
            stopped = as_sentence(error)
        return make_plan(self.now, verdicts, limits, self.gaps(stopped, unfinished))

    def settle(self, decision: Callable[[World], T]) -> T:
        while True:
            try:
                return decision(self._world)
            except Missing as missing:
                self._fetch(missing.queries)

    def verdicts(self, objects: Sequence[Object], job: Job) -> Iterator[Verdict]:
        while objects:
            result = decide(self._in_time(objects), job, self._world)
            yield from result.verdicts
            objects = result.undecided
            self._fetch(result.needs)

    def forget(self, changed: Collection[Query[Any]], older_than: float | None) -> None:
        """Later decisions read these again, if they need them."""
        for query in changed:
            self._snapshot.forget_about(query)
        if older_than is not None:
            self._snapshot.forget_older_than(older_than)
        if changed or older_than is not None:
            self._unchecked |= self._world.unchecked
            self._world = self._new_world()

    def _fetch(self, queries: Collection[Query[Any]]) -> None:
        self._snapshot.fetch(queries)
        self._world.retry_missing()

    def _in_time(self, objects: Sequence[Object]) -> Iterator[Object]:
        for obj in objects:
            if obj.body is not None:  # Only whole objects meet expressions, which can take seconds.
                self._deadline.check()
            yield obj

    def _new_world(self) -> World:
        today, at = self._snapshot.now(), self._at
        now = after(today, at) if isinstance(at, timedelta) else at or today
        return World(self._settings, now, self._snapshot.readings, self._steps_spent, today)
