"""Decides again about tasks whose facts have changed or grown old, and says what is left of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from sweeper.decide.parts import Pipeline
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.plan import Stage, Task
from sweeper.model.verdict import InUse, Teardown, Verdict
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.sweep.steps.recorder import GONE_ALREADY, RemovalRecorder, shows_deleted
from sweeper.writes.endings import Changed
from sweeper.writes.gate import FRESH_FOR, Gate
from sweeper.writes.outcomes import Outcomes

_HALF = FRESH_FOR / 2  # Reads of this age are made again with the stale ones, so that the new verdicts last a while.
_NOT_SHOWN = "left for the next pass, since the plan did not show it"


class Reread(NamedTuple):
    """A task to decide about again."""

    task: Task
    obj: Object | None
    """Its object as last read. None if that is gone."""
    lookups: Sequence[Query[Any]] = ()
    """What else is known to have changed."""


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
        """Whether deciding about many namespaces at once would leave the first ones stale again."""
        return bool(self._snapshot.slow_lists)

    def reread(self, task: Task, changed: Changed) -> Reread:
        """Reads the task's object again, ready for `revise`. Any thread may call this."""
        old = task.verdict.obj
        found = [changed.fresh] if changed.fresh else self._recorder.read_again(old)
        if isinstance(found, Unknown):
            raise WriteFailed("Conflict", f"it changed, and reading it again failed: {found.message}")
        targets = removal.lookups if isinstance(removal := task.verdict.removal, Teardown) else ()
        return Reread(task, next((it for it in found if it.uid == old.uid), None), [*changed.lookups, *targets])

    def revise(self, rereads: Sequence[Reread]) -> list[tuple[Task, Task | None]]:
        """Each task, with the one that takes its place. One thread at a time may call this."""
        lookups = [query for it in rereads for query in it.lookups]
        tasks, stale = [it.task for it in rereads], not all(self._gate.is_fresh(it.task.verdict) for it in rereads)
        verdicts = self._decide([it.obj for it in rereads if it.obj], tasks, lookups, _HALF if stale else None)
        # A look at a follower reads only its known users again. Before it goes, all is read, to find new ones too.
        followers = {task.verdict.obj.key for task in tasks if task.following}
        if freed := [it.obj for key, it in verdicts.items() if key in followers and it.removal]:
            verdicts |= self._decide(freed, tasks, [], 0)
        # While one slow list was read, the quick ones before it may have grown old.
        if aged := [it.obj for it in verdicts.values() if not self._gate.is_fresh(it)]:
            verdicts |= self._decide(aged, tasks, [], _HALF)
        return [(task, self._successor(task, verdicts.get(task.verdict.obj.key))) for task in tasks]

    def _decide(
        self, objects: Sequence[Object], tasks: Sequence[Task], changed: Sequence[Query[Any]], older_than: float | None
    ) -> dict[str, Verdict]:
        self._planner.forget(changed, older_than)
        verdicts = {verdict.obj.key: verdict for verdict in self._planner.verdicts(objects, self._pipeline)}
        return verdicts | self._free_circles(tasks, verdicts)

    def _free_circles(self, tasks: Sequence[Task], verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
        """The removals of the objects that only one another still holds."""
        freed: dict[str, Verdict] = {}
        for circle in dict.fromkeys(task.following.circle for task in tasks if task.following):
            if len(circle) > 1 and circle <= verdicts.keys():
                again = list(
                    self._planner.verdicts([verdicts[key].obj for key in sorted(circle)], self._pipeline, circle)
                )
                freed |= {it.obj.key: it for it in again if all(other.removal for other in again)}
        return freed

    def _successor(self, task: Task, new: Verdict | None) -> Task | None:
        old = task.verdict
        self._outcomes.add(new or Verdict(old.obj, old.item))
        if task.stage is not Stage.EDIT:
            if new is None or new.obj.terminating_since:
                self._account_for_dropped_parts(old, new)
            if new and new.removal:
                return Task.removing(new)
            if new and task.following and isinstance(new.finding, InUse) and new.finding.state == "held":
                if self._gate.dry_run and old.item:  # No user goes in a dry run, so there is nothing to wait for.
                    self._outcomes.add_removal(old.item, by_us=True)
                    return None
                return replace(task, verdict=new, following=replace(task.following, held=new))
            self._account_for_removal(old, new)
        elif new and new.removal and not old.removal:
            self._outcomes.add(new.removal.item.noting("it became due during the pass, so it is left for the next"))
        if not new:
            return None
        for edit in new.edits if task.stage is Stage.EDIT else ():
            if not (edit.invalid or edit in old.edits or self._gate.allows(new, edit)):
                self._outcomes.add_edit(new.obj, edit, "planned", _NOT_SHOWN)
        return Task(new, Stage.EDIT) if new.edits else None

    def _account_for_removal(self, old: Verdict, new: Verdict | None) -> None:
        """Records what became of an object whose planned removal will not be made after all."""
        item = old.item
        assert item
        if item.state == "held":  # It waited for its users, and went with them or with its Namespace.
            item = item.with_state("due", "TTLExpired", "")
        if new is None:
            self._outcomes.add_removal(
                item.with_state("deleted", item.reason, f"{GONE_ALREADY}, or replaced by a new object"), by_us=False
            )
        elif new.item is None:
            self._outcomes.add(item.with_state("pending", "Changed", "it changed during the pass and has no TTL now"))
        elif new.item.state == "terminating":
            self._outcomes.add_removal(item.with_state("deleted", item.reason, "its deletion began during this pass"), by_us=False)

    def _account_for_dropped_parts(self, old: Verdict, new: Verdict | None) -> None:
        """Records as deleted what a teardown no longer lists, if a read confirms it: another pass may list less."""
        listed = set(new.doomed if new else ())
        parts = [it for it in old.taken_along if it.obj.key not in listed and it.obj.key not in self._outcomes.removed]
        answers = self._snapshot.read_all_now([Query.for_object(part.obj, user=part.user) for part in parts])
        for part, found in zip(parts, answers, strict=True):
            if shows_deleted(found, part.obj):
                self._recorder.record(part.item, by_us=False)
