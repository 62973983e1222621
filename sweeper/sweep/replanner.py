"""Decides again about tasks whose object has changed or whose reads are too old, and works out what is left to do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from sweeper.decide.parts import Pipeline
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.plan import Stage, Task
from sweeper.model.report import Item
from sweeper.model.verdict import Deletion, Finding, InUse, Teardown, Verdict
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.sweep.steps.recorder import GONE_ALREADY, RemovalRecorder, shows_deleted
from sweeper.writes.endings import Changed, Deferred, Stale
from sweeper.writes.gate import FRESH_FOR, Gate
from sweeper.writes.outcomes import Outcomes

# When some reads are too old, those that are half as old are made again too, so that the new verdicts last a while.
_AGEING = FRESH_FOR / 2
_NOT_SHOWN = "left for the next pass, since the plan did not show it"


class OutdatedTask(NamedTuple):
    """A task to decide about again, with what is known to have changed."""

    task: Task
    obj: Object | None
    """The task's object as it was last read. None if it is gone."""
    lookups: Sequence[Query[Any]] = ()
    """Other reads to make again, whatever their age."""
    is_stale: bool = False
    """Nothing is known to have changed, but the reads behind the verdict are too old."""

    @classmethod
    def of_referrers(cls, task: Task) -> "OutdatedTask":
        """For a task under --wait, to see whether the referrers of its object are gone."""
        finding = task.following and task.following.held.finding
        referrers = finding.referrers.values() if isinstance(finding, InUse) else ()
        return cls(task, task.verdict.obj, [Query.for_object(referrer) for referrer in referrers])


class Replanner:
    def __init__(
        self,
        pipeline: Pipeline,
        planner: Planner,
        snapshot: Snapshot,
        gate: Gate,
        outcomes: Outcomes,
        recorder: RemovalRecorder,
    ) -> None:
        self._pipeline, self._planner, self._snapshot = pipeline, planner, snapshot
        self._gate, self._outcomes, self._recorder = gate, outcomes, recorder

    @property
    def is_slow(self) -> bool:
        """Whether lists are so slow that the first would be too old again by the time all namespaces are read."""
        return bool(self._snapshot.slow_lists)

    def reread(self, task: Task, cause: Changed | Stale) -> OutdatedTask:
        """Reads the task's object again, ready for `replan`. Any thread may call this.

        The object is read after `Stale` too, because the step may have patched it before its reads grew too old.
        """
        old, removal = task.verdict.obj, task.verdict.removal
        changed = cause if isinstance(cause, Changed) else Changed()
        found = [changed.fresh] if changed.fresh else self._recorder.read_again(old)
        if isinstance(found, Unknown):
            raise WriteFailed("Conflict", f"it changed, and reading it again failed: {found.message}")
        current = next((obj for obj in found if obj.uid == old.uid), None)
        targets = removal.lookups if isinstance(removal, Teardown) else ()
        return OutdatedTask(task, current, [*changed.lookups, *targets], is_stale=isinstance(cause, Stale))

    def replan(self, rereads: Sequence[OutdatedTask]) -> list[Task | None]:
        """For each task, the one that takes its place, or None if nothing is left to do. One thread at a time."""
        tasks = [reread.task for reread in rereads]
        objects = [reread.obj for reread in rereads if reread.obj]
        changed = [query for reread in rereads for query in reread.lookups]
        all_fresh = all(self._gate.is_fresh(task.verdict) for task in tasks)
        verdicts = self._decide(objects, tasks, changed, older_than=None if all_fresh else _AGEING)
        waiting = {task.verdict.obj.key for task in tasks if task.following}
        # Reads that are still fresh can show a referrer that this pass has just deleted, as the rest of a circle.
        if outdated := [each for key, each in verdicts.items() if key not in waiting and self._deleted_referrers(each)]:
            referrers = [Query.for_object(obj) for each in outdated for obj in self._deleted_referrers(each)]
            verdicts |= self._decide([each.obj for each in outdated], tasks, referrers, older_than=None)
        # Under --wait, only the known referrers were read. Before such an object goes, look for new referrers too.
        if freed := [verdict.obj for key, verdict in verdicts.items() if key in waiting and verdict.removal]:
            verdicts |= self._decide(freed, tasks, [], older_than=0)
        # While one slow list was being read, the quick ones before it may have grown too old.
        if aged := [verdict.obj for verdict in verdicts.values() if not self._gate.is_fresh(verdict)]:
            verdicts |= self._decide(aged, tasks, [], older_than=_AGEING)
        for key in self._gone_while_waiting([verdicts[key] for key in sorted(waiting & verdicts.keys())]):
            del verdicts[key]
        stopped = self._stopped_circles(tasks, verdicts)
        return [
            None if (key := task.verdict.obj.key) in stopped else self._successor(task, verdicts.get(key))
            for task in tasks
        ]

    def _deleted_referrers(self, verdict: Verdict) -> list[Object]:
        """The referrers that this pass has deleted, or that may have gone with something that it has deleted."""
        if not isinstance(finding := verdict.finding, InUse):
            return []
        lineages = zip(finding.referrers.values(), finding.lineages, strict=True)
        return [obj for obj, lineage in lineages if any(key in self._outcomes.removed for key in lineage.objects)]

    def _gone_while_waiting(self, verdicts: Sequence[Verdict]) -> list[str]:
        """The keys of the objects that seem to have a new reason to stay, but have gone, as with their Namespace."""
        held = [each.obj for each in verdicts if not (each.removal or isinstance(each.finding, InUse))]
        answers = self._snapshot.read_all_now([Query.for_object(obj) for obj in held])
        return [obj.key for obj, found in zip(held, answers, strict=True) if shows_deleted(found, obj)]

    def _stopped_circles(self, tasks: Sequence[Task], verdicts: dict[str, Verdict]) -> set[str]:
        """The keys of the objects that use one another, and stay because one of them cannot be deleted or saved."""
        held = {task.verdict.obj.key: task.following.held for task in tasks if task.following}
        stopped: set[str] = set()
        for circle in dict.fromkeys(task.following.circle for task in tasks if task.following):
            members = [verdicts[key] for key in sorted(circle) if key in verdicts and verdicts[key].removal]
            failed = next(filter(None, map(self._obstacle_to, members)), None) if len(members) > 1 else None
            if failed:
                stopped |= circle
                for item in filter(None, (held[key].item for key in circle if key in held)):
                    remark = f"they go together, and {failed} cannot be deleted"
                    self._outcomes.add(failed if item.key == failed.key else item.noting(remark))
        return stopped

    def _obstacle_to(self, verdict: Verdict) -> Item | None:
        """Tries all of a removal but the delete itself. If that fails, returns the item that says why."""
        removal = verdict.removal
        assert removal
        try:
            if isinstance(removal, Deletion):
                self._gate.try_delete(removal, verdict)
            self._recorder.back_up(removal)
        except (Changed, Stale):  # The removal itself meets that again, and is then decided afresh.
            return None
        except WriteFailed as error:
            return removal.item.with_state("failed", error.reason, str(error))
        except Finding as finding:
            return finding.on(removal.item)
        except Deferred as deferred:
            return removal.item.noting(str(deferred))
        return None

    def _decide(
        self, objects: Sequence[Object], tasks: Sequence[Task], changed: Sequence[Query[Any]], older_than: float | None
    ) -> dict[str, Verdict]:
        self._planner.forget(changed, older_than)
        verdicts = {verdict.obj.key: verdict for verdict in self._planner.verdicts(objects, self._pipeline)}
        return verdicts | self._freed_circles(tasks, verdicts)

    def _freed_circles(self, tasks: Sequence[Task], verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
        """Under --wait, the removals of objects that now only one another uses. All become due, or none."""
        freed: dict[str, Verdict] = {}
        for circle in dict.fromkeys(task.following.circle for task in tasks if task.following):
            if len(circle) > 1 and circle <= verdicts.keys():
                members = self._as_they_are_now([verdicts[key].obj for key in sorted(circle)])
                again = list(self._planner.verdicts(members, self._pipeline, awaited=circle))
                if all(verdict.removal for verdict in again):
                    freed |= {verdict.obj.key: verdict for verdict in again}
        return freed

    def _as_they_are_now(self, members: Sequence[Object]) -> list[Object]:
        """A delete names only its own version, so it would miss that another member is kept. Empty if a read fails."""
        answers = [self._recorder.read_again(member) for member in members]
        known = [found for found in answers if not isinstance(found, Unknown)]
        current = {obj.uid: obj for found in known for obj in found if not obj.terminating_since}
        return [current.get(member.uid, member) for member in members] if len(known) == len(members) else []

    def _successor(self, task: Task, new: Verdict | None) -> Task | None:
        """Records the new verdict, and returns what is left to do. `new` is None if the object is gone."""
        old = task.verdict
        self._outcomes.add(new or Verdict(old.obj, old.item))
        return self._after_edit(old, new) if task.is_edit else self._after_removal(task, new)

    def _after_edit(self, old: Verdict, new: Verdict | None) -> Task | None:
        """An edit never grows into more than the plan showed. What newly follows is only reported."""
        if new is None:
            return None
        if new.removal and not old.removal:
            self._outcomes.add(new.removal.item.noting("it became due during the pass, so it is left for the next"))
        for edit in new.edits:
            if not (edit.invalid or edit in old.edits or self._gate.allows(new, edit)):
                self._outcomes.add_edit(new.obj, edit, "planned", _NOT_SHOWN)
        return _edits_of(new)

    def _after_removal(self, task: Task, new: Verdict | None) -> Task | None:
        old = task.verdict
        if new is None or new.obj.terminating_since:
            self._record_deleted_targets(old, new)
        if new and new.removal:
            return Task.removing(new)
        if new and task.following and isinstance(new.finding, InUse) and new.finding.state == "held":
            return self._still_waiting(task, new)
        self._record_dropped_removal(old, new)
        return _edits_of(new) if new else None

    def _still_waiting(self, task: Task, held: Verdict) -> Task | None:
        assert task.following and task.verdict.item
        if self._gate.dry_run:  # No referrer goes in a dry run, so the object stays due, as the plan showed it.
            self._outcomes.add_removal(task.verdict.item, by_us=False)
            return None
        return replace(task, verdict=held, following=replace(task.following, held=held))

    def _record_dropped_removal(self, old: Verdict, new: Verdict | None) -> None:
        """Records why a planned removal is not made, where the new verdict does not say so itself."""
        item = old.item
        assert item
        if item.state == "held":  # Under --wait it was waiting for its referrers, and may have gone with them.
            item = item.with_state("due", "TTLExpired", "")
        if new is None:
            gone = item.with_state("deleted", item.reason, f"{GONE_ALREADY}, or replaced by a new object")
            self._outcomes.add_removal(gone, by_us=False)
        elif new.item is None:
            self._outcomes.add(item.with_state("pending", "Changed", "it changed during the pass and has no TTL now"))
        elif new.item.state == "terminating":
            going = item.with_state("deleted", item.reason, "its deletion began during this pass")
            self._outcomes.add_removal(going, by_us=False)

    def _record_deleted_targets(self, old: Verdict, new: Verdict | None) -> None:
        """Records as deleted the targets that a teardown no longer lists, if a read shows that they are.

        The read is needed because another pass may have committed the teardown with fewer targets.
        """
        listed = set(new.removed_keys if new else ())
        unlisted = [part for part in old.parts if part.obj.key not in listed]
        parts = [part for part in unlisted if part.obj.key not in self._outcomes.removed]
        answers = self._snapshot.read_all_now([Query.for_object(part.obj, user=part.user) for part in parts])
        for part, found in zip(parts, answers, strict=True):
            if shows_deleted(found, part.obj):
                self._recorder.record(part.item, by_us=False)


def _edits_of(verdict: Verdict) -> Task | None:
    return Task(verdict, Stage.EDIT) if verdict.edits else None
