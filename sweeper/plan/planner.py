"""Runs the pure decisions on a snapshot. It fetches the lookups that they lack, and asks again until they settle."""

import dataclasses
import math
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from sweeper.decide.cascade.removals import initial_cascade
from sweeper.decide.judge import Round, candidates, decide
from sweeper.decide.parts import Pipeline
from sweeper.decide.world import Assumptions, Missing, Settings, World
from sweeper.model.allowances import Allowances
from sweeper.model.errors import ClusterError, as_sentence
from sweeper.model.lookup import Need, Query
from sweeper.model.objects import Object
from sweeper.model.plan import Gaps, Limits, Plan
from sweeper.model.report import Unchecked
from sweeper.model.scope import Scope
from sweeper.model.times import after
from sweeper.model.verdict import Removal, Verdict
from sweeper.plan.earlier_ends import with_earlier_ends
from sweeper.plan.followers import can_wait, could_follow, with_remark
from sweeper.plan.snapshot import Snapshot
from sweeper.plan.tasks import make_plan
from sweeper.system.deadline import Deadline

T = TypeVar("T")

_SAMPLE = 16  # namespaces


class Planner:
    def __init__(
        self, snapshot: Snapshot, settings: Settings, deadline: Deadline, at: datetime | timedelta | None = None
    ) -> None:
        """`at` is the time to decide for, if that is not the present."""
        self._snapshot, self._settings, self._deadline, self._at = snapshot, settings, deadline, at
        snapshot.shares_lists = settings.scope.namespaces is None
        snapshot.check_deadline = deadline.check
        self._allowances = Allowances()
        self._unchecked: set[Unchecked] = set()
        self._holding_reads: set[str] = set()
        self._removed: dict[str, str] = {}
        """`Assumptions.removed`. It only grows, so an object that was due once never counts as an owner that stays."""
        self._unjudged_scopes = list(dict.fromkeys([settings.scope, Scope()]))
        """Where other removals may be that this planner has not seen. `explain` must allow for a pass of any scope."""
        self._due_elsewhere: list[Verdict] = []
        """The removals that were found there."""
        self._unread_elsewhere: str | None = None
        """The message of a read that failed there."""
        self._world = self._new_world()

    @property
    def now(self) -> datetime:
        """The time that decisions are made for."""
        return self._world.now

    def assist(self, leader: "Planner", scope: Scope) -> None:
        """Judge some objects for another planner's pass over `scope`, and report what could not be read to that one."""
        self._unchecked, self._holding_reads = leader._unchecked, leader._holding_reads
        self._unjudged_scopes = [scope]
        self._world = self._new_world()

    def with_scope(self, scope: Scope) -> "Planner":
        """A planner with the same settings and time for other objects. It makes its own reads."""
        settings = dataclasses.replace(self._settings, scope=scope)
        return Planner(self._snapshot.empty_copy(), settings, self._deadline, self._at)

    def afresh(self) -> "Planner":
        """A planner like this one that has read nothing yet. Any thread may call this."""
        return self.with_scope(self._settings.scope)

    def gaps(self, stopped: str | None = None, unfinished: str | None = None) -> Gaps:
        unchecked = tuple(sorted(self._unchecked.copy()))
        unfinished = unfinished or min(self._holding_reads.copy(), default=None)
        return Gaps(self._snapshot.skipped({entry.resource for entry in unchecked}), unchecked, stopped, unfinished)

    def plan(self, pipeline: Pipeline, limits: Limits) -> Plan:
        """Judge every candidate in scope. If something stops that, the plan has what was decided until then."""
        verdicts: list[Verdict] = []
        followers: list[Verdict] = []
        stopped = unfinished = None
        try:
            found = self.settle(partial(candidates, pipeline))
            if found.nothing_listable:
                unfinished = self._why_nothing_was_listed()
            # The other shards run at the same time, so their removals count too.
            scope = self._settings.scope
            self._unjudged_scopes = [scope.unsharded] if scope.is_sharded else []
            for verdict in self.verdicts(found.objects, pipeline):
                if verdict.edits or (verdict.item and (pipeline.lists_every_match or not self._is_noise(verdict))):
                    verdicts.append(verdict)
            if limits.wait:
                verdicts, followers = self._with_followers(verdicts, pipeline)
            verdicts = self.settle(partial(with_earlier_ends, verdicts, is_for_reading=pipeline.is_for_reading))
            if self._reaches_other_shards([*verdicts, *followers]):
                self._find_every_removal(pipeline)
                if limits.max_deletions_per_namespace is not None:
                    self._require_to_know_other_shards()
        except Exception as error:
            stopped = as_sentence(error)
        return make_plan(self.now, verdicts, limits, self.gaps(stopped, unfinished), followers, self._due_elsewhere)

    def verdicts(
        self, objects: Sequence[Object], pipeline: Pipeline, awaited: frozenset[str] = frozenset()
    ) -> Iterator[Verdict]:
        """Judge these objects. Planning, deciding again during a pass, `explain` and `scan` all come through here.

        Two expired owners of one dependent each look safe alone, because the other would keep the dependent alive. But
        deleting both deletes it. So a removal that shares a dependent is judged a second time, once all removals are
        known. For `awaited`, see `Assumptions`.
        """
        sharing = []
        going_first = {key: self._removed.get(key, "") for key in awaited}
        for verdict in self._judge_each(objects, pipeline, Assumptions(awaited=going_first)):
            if verdict.removal:
                self.assume_removed([verdict.removal])
            if verdict.removal and verdict.removal.cascade.shares_dependents:
                sharing.append(verdict.obj)
            else:
                yield verdict
        if sharing:
            self._find_every_removal(pipeline)
            self._require_to_know_other_shards()
            assumed = Assumptions(self._removed, going_first, hidden_removals=bool(self._failed_read()))
            yield from self._judge_each(sharing, pipeline, assumed)

    def assume_removed(self, removals: Iterable[Removal]) -> None:
        """From now on, what these removals delete does not count as an owner that keeps its dependents alive."""
        for removal in removals:
            self._removed.update({key: node.policy for key, node in initial_cascade(removal).nodes.items()})
            self._removed.update(removal.cascade.found)

    def assume_removed_by_other_shards(self, pipeline: Pipeline) -> None:
        """The same for what is due in the other shards. Raises ClusterError if a failed read may hide some of that."""
        self._unjudged_scopes, self._unread_elsewhere = [self._settings.scope.unsharded], None
        self._find_every_removal(pipeline)
        self._require_to_know_other_shards()

    def settle(self, question: Callable[[World], T]) -> T:
        """Answer a pure question about the cluster, and fetch whatever lookups it needs."""
        while True:
            try:
                return question(self._world)
            except Missing as missing:
                self._fetch(missing.needs)

    def forget(self, changed: Collection[Query[Any]], older_than: float | None) -> None:
        """Drop the answers to these lookups, and those that are older than so many seconds. They are read again."""
        for query in changed:
            self._snapshot.forget_about(query)
        if older_than is not None:
            self._snapshot.forget_older_than(older_than)
        if changed or older_than is not None:
            self._world = self._new_world()

    def forget_everything(self) -> None:
        self.forget((), older_than=-math.inf)

    def _is_noise(self, verdict: Verdict) -> bool:
        """Whether a rule matches the object in a protected namespace. Every pass would list kube-system's as held."""
        item = verdict.item
        if not (item and item.source == "rule" and item.reason == "Protected" and not item.expires_at):
            return False
        from sweeper.decide.guards.protected import protects_namespace

        return bool(protects_namespace(self._world, verdict.obj.namespace))

    def _reaches_other_shards(self, verdicts: Iterable[Verdict]) -> bool:
        reached = {name for verdict in verdicts if verdict.removal for name in verdict.removal.cascade.reaches}
        return not all(map(self._settings.scope.in_shard, reached))

    def _find_every_removal(self, pipeline: Pipeline) -> None:
        """Learn what else is due, when this planner has judged only some objects: for `explain`, or in one shard."""
        while self._unjudged_scopes:
            other = self.with_scope(self._unjudged_scopes.pop())
            verdicts = other._judge_each(other.settle(partial(candidates, pipeline)).objects, pipeline, Assumptions())
            due = [verdict for verdict in verdicts if verdict.removal]
            self.assume_removed(verdict.removal for verdict in due if verdict.removal)
            self._due_elsewhere += (verdict for verdict in due if not self._settings.scope.covers(verdict.obj))
            self._unread_elsewhere = self._unread_elsewhere or other._failed_read()

    def _require_to_know_other_shards(self) -> None:
        """Another shard's own reads may succeed, and it then deletes what the search here has missed."""
        if self._settings.scope.is_sharded and self._unread_elsewhere:
            raise ClusterError(f"what the other shards delete is unknown: {self._unread_elsewhere}")

    def _failed_read(self) -> str | None:
        """The message of a read that failed, and so may have hidden that an object is due."""
        for entry in self._snapshot.skipped():
            kind = self._snapshot.catalog.get(entry.resource)
            if entry.reason == "Failed" and not (kind and self._settings.config.protect.ignores(kind)):
                return entry.message
        return self.gaps().unfinished

    def _with_followers(self, verdicts: list[Verdict], pipeline: Pipeline) -> tuple[list[Verdict], list[Verdict]]:
        """For --wait: the final verdicts, and the followers' verdicts as they will be once their referrers are gone."""
        while True:
            followers = self._followers(verdicts, pipeline)
            # A follower may be the other owner that a removal counted on.
            sharing = [
                verdict.obj for verdict in verdicts if verdict.removal and verdict.removal.cascade.shares_dependents
            ]
            again = {verdict.obj.key: verdict for verdict in self.verdicts(sharing, pipeline)}
            verdicts = [again.get(verdict.obj.key, verdict) for verdict in verdicts]
            if all(verdict.removal for verdict in again.values()):
                return verdicts, followers

    def _followers(self, verdicts: Sequence[Verdict], pipeline: Pipeline) -> list[Verdict]:
        due = {key: policy for verdict in verdicts for key, policy in verdict.propagation_by_key.items()}
        held = could_follow(verdicts, due)
        objects = (part.obj for verdict in verdicts for part in (verdict, *verdict.parts))
        namespaces = {obj.name for obj in objects if obj.is_namespace and (obj.key in due or obj.key in held)}
        while True:
            again = self.verdicts([verdict.obj for verdict in held.values()], pipeline, frozenset([*due, *held]))
            followers = [verdict for verdict in again if can_wait(verdict, namespaces)]
            if len(followers) == len(held):
                return [with_remark(follower, held[follower.obj.key]) for follower in followers]
            # Another guard holds one of them. That one stays, and so does whatever it refers to.
            held = could_follow((held[follower.obj.key] for follower in followers), due)

    def _judge_each(self, objects: Sequence[Object], pipeline: Pipeline, assumed: Assumptions) -> Iterator[Verdict]:
        world = self._world.assuming(assumed)
        # Objects of one kind and namespace mostly need the same lookups, and so do most namespaces. So a few of those
        # are settled first. The snapshot then knows what is worth a cluster-wide list, and the rest need few rounds.
        first = yield from self._round(objects, pipeline, world, scouting=True)
        namespaces = list(dict.fromkeys(obj.home for obj in first.undecided))
        sampled = set(namespaces[:: max(1, len(namespaces) // _SAMPLE)])
        sample = [obj for obj in first.undecided if obj.home in sampled]
        others = [obj for obj in first.undecided if obj.home not in sampled]
        for group, scale in ((sample, len(namespaces) / max(1, len(sampled))), (others, 1), (first.put_off, 1)):
            while group:
                group = (yield from self._round(group, pipeline, world, scale=scale)).undecided

    def _round(
        self, objects: Sequence[Object], pipeline: Pipeline, world: World, *, scouting: bool = False, scale: float = 1
    ) -> Generator[Verdict, None, Round]:
        """Yield the verdicts that are possible now, and fetch what the other objects lack."""
        result = decide(self._in_time(objects), pipeline, world, scouting=scouting)
        yield from result.verdicts
        self._fetch(result.needs, scale)
        return result

    def _fetch(self, needs: Collection[Need], scale: float = 1) -> None:
        self._snapshot.fetch(needs, scale)
        self._world.retry_missing()

    def _in_time(self, objects: Sequence[Object]) -> Iterator[Object]:
        for obj in objects:
            if obj.body is not None or self._settings.config.rules:  # Only these meet expressions, which can be slow.
                self._deadline.check()
            yield obj

    def _why_nothing_was_listed(self) -> str:
        skipped = self._snapshot.skipped()
        example = min(skipped, key=lambda entry: (entry.resource != "configmaps", entry), default=None)
        return f"nothing in scope could be listed{f': {example.message}' if example else ''}"

    def _new_world(self) -> World:
        today, at = self._snapshot.now(), self._at
        return World(
            self._settings,
            after(today, at) if isinstance(at, timedelta) else at or today,
            self._snapshot.readings,
            self._snapshot.views,
            allowances=self._allowances,
            unchecked=self._unchecked,
            holding_reads=self._holding_reads,
            today=today,
            time_read_at=self._deadline.clock.monotonic(),
        ).assuming(Assumptions(self._removed))
