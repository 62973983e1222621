"""`plan --at` for a time to come: adds what only later passes would delete by then, and says when each object goes.

A claim that an expired Deployment mounts is held in the pass that deletes the Deployment, and is due in the next one.
The result is only shown. Its tasks, limits and permit stay those of a single pass.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from sweeper.decide import notices
from sweeper.decide.judge import candidates
from sweeper.decide.parts import Pipeline
from sweeper.decide.rules.listing import rules_on
from sweeper.decide.usage.evidence import lineages_of_users
from sweeper.decide.world import World, gather
from sweeper.model.errors import as_sentence
from sweeper.model.lineage import Fate, Lineage, by_key
from sweeper.model.objects import Object
from sweeper.model.plan import Plan
from sweeper.model.report import Item
from sweeper.model.times import after, day
from sweeper.model.verdict import AwaitsDeployer, Verdict
from sweeper.plan.followers import referrers_of
from sweeper.plan.planner import Planner


def forecast(plan: Plan, planner: Planner, pipeline: Pipeline) -> Plan:
    """A plan for the present or the past stays as it is."""
    today = planner.settle(lambda world: world.today)
    if plan.time <= today:
        return plan
    passes, stopped = _LaterPasses(plan, planner, pipeline, today), plan.gaps.stopped
    try:
        if not stopped:
            passes.run()
    except Exception as error:
        stopped = as_sentence(error)
    return replace(plan, verdicts=passes.verdicts, gaps=planner.gaps(stopped, plan.gaps.unfinished), made_at=today)


class _LaterPasses:
    def __init__(self, plan: Plan, planner: Planner, pipeline: Pipeline, today: datetime) -> None:
        self._planner, self._pipeline, self._today = planner, pipeline, today
        self.verdicts = dict(plan.verdicts)
        self._gone_at: dict[str, datetime] = {}
        """By key, when each object is deleted."""
        self._policies: dict[str, str] = {}
        """By key, the propagation policy of each delete."""
        followers = (task.following.held for task in plan.removals if task.following)
        self._in_use = {
            verdict.obj.key: verdict for verdict in (*plan.verdicts.values(), *followers) if _awaited_by(verdict)
        }
        """By key, the expired objects that only their users may hold."""
        self._not_before: dict[str, datetime] = {}
        self._not_matched: list[tuple[Object, list[Lineage]]] = []
        """The objects that a rule with `unused` may match once their users are gone, each with those users."""

    def run(self) -> None:
        for key, verdict in list(self.verdicts.items()):
            if verdict.removal and key not in self._in_use:
                self._delete(verdict)
        self._not_matched = self._planner.settle(self._used_despite_a_rule) if self._gone_at else []
        while self._judge_what_lost_its_users() or self._mark_what_lost_its_users():
            pass

    def _used_despite_a_rule(self, world: World) -> list[tuple[Object, list[Lineage]]]:
        if not any(rule.unused for rule in world.config.rules):
            return []
        dated = {key for key, verdict in self.verdicts.items() if verdict.item}
        objects = [
            obj
            for obj in candidates(self._pipeline, world).objects
            if obj.key not in dated and any(rule.unused for rule in rules_on(obj.resource, world))
        ]
        return [entry for entry in gather(lambda obj: (obj, lineages_of_users(obj, world)), objects) if entry[1]]

    def _mark_what_lost_its_users(self) -> bool:
        """A rule with `unused` starts its clock once the last user has gone. Returns whether any did."""
        freed = {obj.key: time for obj, users in self._not_matched if (time := self._when_all_are_gone(users))}
        objects = [obj for obj, _ in self._not_matched if obj.key in freed]
        self._not_matched = [entry for entry in self._not_matched if entry[0].key not in freed]
        for verdict in list(self._planner.verdicts(objects, self._pipeline, frozenset(self._gone_at))):
            key, item = verdict.obj.key, verdict.item
            if not (item and item.expires_at and item.state in ("due", "pending")):
                continue
            deadline = max(item.expires_at, after(freed[key], self._planner.settle(partial(_time_from_mark, item))))
            item = replace(item, expires_at=deadline).noting(f"it is unused from {day(freed[key])}, when its users go")
            edits = self.verdicts[key].edits if key in self.verdicts else ()  # Today's pass writes no mark.
            if verdict.removal and deadline <= self._planner.now:
                self._delete(replace(verdict, item=item, edits=edits))
            else:
                item = item.with_state("pending", "NotExpired", item.message)
                self.verdicts[key] = Verdict(verdict.obj, item, edits=edits)
        return bool(freed)

    def _judge_what_lost_its_users(self) -> bool:
        """One more pass. Returns whether it had anything to judge."""
        freed = {}
        for key, held in list(self._in_use.items()):
            if key in self._gone_at:
                del self._in_use[key]
            elif time := self._when_all_are_gone(_awaited_by(held)):
                freed[key] = self._in_use.pop(key)
                self._not_before[key] = max(time, self._not_before.get(key, time))
        objects = [held.obj for held in freed.values()]
        for verdict in list(self._planner.verdicts(objects, self._pipeline, frozenset(self._gone_at))):
            held = freed[key := verdict.obj.key]
            self.verdicts[key] = verdict = replace(verdict, edits=held.edits)
            if verdict.removal:
                self._delete(verdict, held)
            elif _users(verdict) - _users(held):  # Something that would be deleted with it has users of its own.
                self._in_use[key] = verdict
        return bool(freed)

    def _delete(self, verdict: Verdict, held: Verdict | None = None) -> None:
        """Record when the object goes. `held` is its verdict until its users had gone."""
        item, key = verdict.item, verdict.obj.key
        assert item
        deadline = max(item.expires_at or self._today, self._today)
        extended = (verdict.removal and verdict.removal.cascade.extended_until) or deadline
        notice_ends = self._planner.settle(partial(_end_of_notice, verdict))
        time = max(deadline, extended, notice_ends, self._not_before.get(key, deadline))
        self._gone_at |= dict.fromkeys(verdict.removed_keys, time)
        self._policies |= verdict.propagation_by_key
        if time > deadline:
            item = replace(item, due_at=time)
        if held and held.item:
            first = "what deployed it" if isinstance(held.finding, AwaitsDeployer) else "its users"
            item = item.noting(f"it goes on {day(time)}, after {first}: {held.item.message}")
        elif time > deadline:
            ending = "an extension that covers it" if time == extended else "the notice to its owner"
            item = item.noting(f"it goes on {day(time)}, when {ending} has ended")
        self.verdicts[key] = replace(verdict, item=item)

    def _when_all_are_gone(self, users: Iterable[Lineage]) -> datetime | None:
        latest = self._today
        for lineage in users:
            if (user := next(iter(lineage.objects.values()))).terminating_since:
                self._gone_at.setdefault(user.key, self._today)
            if not (time := _when_gone(lineage, self._gone_at, self._policies)):
                return None
            latest = max(latest, time)
        return latest


def _awaited_by(held: Verdict) -> Collection[Lineage]:
    """Its users, or the deployer with which it got its TTL."""
    if isinstance(finding := held.finding, AwaitsDeployer):
        return [Lineage({finding.deployer.key: finding.deployer})]
    return referrers_of(held)


def _when_gone(lineage: Lineage, gone_at: Mapping[str, datetime], policies: Mapping[str, str]) -> datetime | None:
    """The first time by which enough is deleted to delete the object too."""
    times = {key: gone_at[key] for key in lineage.objects if key in gone_at}
    for time in sorted(set(times.values())):
        if lineage.fate(by_key({key: policies.get(key, "") for key in times if times[key] <= time})) is Fate.GOES:
            return time
    return None


def _time_from_mark(item: Item, world: World) -> timedelta:
    ttl = next((rule.ttl.delta for rule in world.config.rules if rule.name == item.parent), timedelta())
    return max(ttl, notices.periods(world, item.parent).min_notice)


def _end_of_notice(verdict: Verdict, world: World) -> datetime:
    if not (verdict.item and verdict.deadline):
        return world.today
    min_notice = notices.periods(world, verdict.item.parent).min_notice
    return min(world.now, notices.with_notice(verdict.obj, verdict.deadline, min_notice, world))


def _users(verdict: Verdict) -> set[str]:
    return {next(iter(lineage.objects)) for lineage in _awaited_by(verdict)}
