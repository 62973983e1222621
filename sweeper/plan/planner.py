"""Runs the pure decisions on a snapshot: it fetches the lookups that they lack, and asks again until they settle."""

from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from sweeper.decide.guards.cascade import going_with
from sweeper.decide.judge import candidates, decide
from sweeper.decide.parts import Pipeline
from sweeper.decide.world import Missing, Settings, World
from sweeper.model.errors import as_sentence
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.plan import Gaps, Limits, Plan
from sweeper.model.report import Unchecked
from sweeper.model.times import after
from sweeper.model.verdict import Verdict
from sweeper.plan.followers import can_wait, could_follow, with_remark
from sweeper.plan.snapshot import Snapshot
from sweeper.plan.tasks import make_plan
from sweeper.system.deadline import Deadline

T = TypeVar("T")


class Planner:
    def __init__(
        self, snapshot: Snapshot, settings: Settings, deadline: Deadline, at: datetime | timedelta | None = None
    ) -> None:
        self._snapshot, self._settings, self._deadline, self._at = snapshot, settings, deadline, at
        self._steps_spent: Counter[str] = Counter()
        self._unchecked: set[Unchecked] = set()
        self._sharing: set[str] = set()
        self._world: World = self._new_world()

    @property
    def now(self) -> datetime:
        """The time that decisions are made for."""
        return self._world.now

    def gaps(self, stopped: str | None = None, unfinished: str | None = None) -> Gaps:
        unchecked = tuple(sorted(self._unchecked | self._world.unchecked))
        return Gaps(self._snapshot.skipped({it.resource for it in unchecked}), unchecked, stopped, unfinished)

    def plan(self, pipeline: Pipeline, limits: Limits) -> Plan:
        """Whatever stops it, there is a plan of what was decided until then."""
        verdicts: list[Verdict] = []
        followers: list[Verdict] = []
        stopped = unfinished = None
        try:
            found = self.settle(partial(candidates, pipeline))
            if found.nothing_listable:
                why = min(self._snapshot.skipped(), key=lambda it: (it.resource != "configmaps", it), default=None)
                unfinished = f"nothing in scope could be listed{f': {why.message}' if why else ''}"
            for verdict in self.verdicts(found.objects, pipeline):
                if verdict.item or verdict.edits:
                    verdicts.append(verdict)
            verdicts, followers = self._taken_together(verdicts, pipeline, limits)
        except Exception as error:
            stopped = as_sentence(error)
        return make_plan(self.now, verdicts, limits, self.gaps(stopped, unfinished), followers)

    def settle(self, decision: Callable[[World], T]) -> T:
        while True:
            try:
                return decision(self._world)
            except Missing as missing:
                self._fetch(missing.queries)

    def verdicts(
        self, objects: Sequence[Object], pipeline: Pipeline, leaving: frozenset[str] = frozenset()
    ) -> Iterator[Verdict]:
        """Users that are in `leaving`, or go with something in it, are disregarded."""
        world = self._new_world(self._world, leaving) if leaving else self._world
        undecided = yield from self._round(objects, pipeline, world)
        # Objects of one kind and namespace mostly need the same lookups, so one of each goes ahead to ask for them.
        ahead = {(obj.resource, obj.namespace): obj for obj in undecided}
        for group in ([*ahead.values()], [obj for obj in undecided if ahead[obj.resource, obj.namespace] is not obj]):
            while group:
                group = yield from self._round(group, pipeline, world)
        self._unchecked |= world.unchecked
        self._sharing |= world.sharing

    def forget(self, changed: Collection[Query[Any]], older_than: float | None) -> None:
        """Later decisions read these again, if they need them."""
        for query in changed:
            self._snapshot.forget_about(query)
        if older_than is not None:
            self._snapshot.forget_older_than(older_than)
        if changed or older_than is not None:
            self._unchecked |= self._world.unchecked
            self._world = self._new_world()

    def _round(
        self, objects: Sequence[Object], pipeline: Pipeline, world: World
    ) -> Generator[Verdict, None, list[Object]]:
        """Yields the verdicts that can be had now, fetches what the other objects lack, and returns those."""
        result = decide(self._in_time(objects), pipeline, world)
        yield from result.verdicts
        self._fetch(result.needs)
        world.retry_missing()
        return result.undecided

    def _taken_together(
        self, verdicts: list[Verdict], pipeline: Pipeline, limits: Limits
    ) -> tuple[list[Verdict], list[Verdict]]:
        """The verdicts, and those of the followers, once no two removals count on each other to save a dependent."""
        while True:
            followers = self._followers(verdicts, pipeline) if limits.wait else []
            removals = [it.removal for it in (*verdicts, *followers) if it.removal]
            if self._sharing.isdisjoint(it.obj.key for it in removals):
                return verdicts, followers
            if (going := self.settle(partial(going_with, removals))) <= self._settings.going:
                return verdicts, followers
            self._settings = replace(self._settings, going=going | self._settings.going)
            self._unchecked |= self._world.unchecked
            self._world = self._new_world(self._world)
            sharing = [it.obj for it in verdicts if it.removal and it.obj.key in self._sharing]
            again = {it.obj.key: it for it in self.verdicts(sharing, pipeline)}
            verdicts = [again.get(it.obj.key, it) for it in verdicts]

    def _followers(self, verdicts: Sequence[Verdict], pipeline: Pipeline) -> list[Verdict]:
        """The verdicts on what is held only by users that go too, as they will be once those have gone."""
        going = {key for verdict in verdicts for key in verdict.doomed}
        doomed = (obj for it in verdicts for obj in (it.obj, *(part.obj for part in it.taken_along)))
        hopeful = could_follow(verdicts, going)
        namespaces = {obj.name for obj in doomed if obj.is_namespace and (obj.key in going or obj.key in hopeful)}
        while True:
            again = self.verdicts([it.obj for it in hopeful.values()], pipeline, frozenset(going | hopeful.keys()))
            # Another guard may hold one of them, and then also what that one uses.
            if len(due := [it for it in again if can_wait(it, namespaces)]) == len(hopeful):
                return [with_remark(it, hopeful[it.obj.key]) for it in due]
            hopeful = could_follow((hopeful[it.obj.key] for it in due), going)

    def _fetch(self, queries: Collection[Query[Any]]) -> None:
        self._snapshot.fetch(queries)
        self._world.retry_missing()

    def _in_time(self, objects: Sequence[Object]) -> Iterator[Object]:
        for obj in objects:
            if obj.body is not None:  # Only whole objects meet expressions, which can take seconds.
                self._deadline.check()
            yield obj

    def _new_world(self, as_of: World | None = None, leaving: frozenset[str] = frozenset()) -> World:
        """For the present, or for the same moment as `as_of`."""
        today, began = (as_of.today, as_of.began) if as_of else (self._snapshot.now(), self._deadline.clock.monotonic())
        at = self._at
        now = after(today, at) if isinstance(at, timedelta) else at or today
        settings = replace(self._settings, leaving=leaving, lists_are_slow=bool(self._snapshot.slow_lists))
        return World(settings, now, self._snapshot.readings, self._steps_spent, today, began)
