"""Builds the steps, and picks the right one for a task."""

from collections.abc import Callable, Container

from sweeper.model.errors import WriteFailed
from sweeper.model.plan import Task
from sweeper.model.verdict import Deletion, Finding, Teardown, Uninstall, Verdict
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.sweep.steps.commit import CommitStep
from sweeper.sweep.steps.delete import DeleteStep
from sweeper.sweep.steps.patch import PatchStep
from sweeper.sweep.steps.recorder import RemovalRecorder
from sweeper.sweep.steps.teardown import TeardownStep
from sweeper.sweep.steps.uninstall import HookTime, UninstallStep
from sweeper.sweep.steps.volumes import FreeStep
from sweeper.system.parallel import Workers
from sweeper.writes.events import Events
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes


class Steps:
    def __init__(
        self,
        gate: Gate,
        snapshot: Snapshot,
        planner: Planner,
        outcomes: Outcomes,
        recorder: RemovalRecorder,
        events: Events,
        going: Container[str],
        workers: Workers,
        hook_time: HookTime,
    ) -> None:
        """`going` has the keys of all that the pass may delete, and `workers` delete one teardown's targets."""
        self._outcomes = outcomes
        self._patch = PatchStep(gate, snapshot, outcomes)
        delete = DeleteStep(gate, outcomes, recorder)
        uninstall = UninstallStep(gate, snapshot, planner, outcomes, recorder, hook_time)
        commit = CommitStep(gate, snapshot, outcomes, delete, going)
        self._free = FreeStep(gate, snapshot, outcomes, recorder)
        self._removals: dict[type, Callable[[Verdict], None]] = {
            Deletion: delete,
            Uninstall: uninstall,
            Teardown: TeardownStep(gate, outcomes, recorder, events, commit, delete, uninstall, workers),
        }

    def carry_out(self, task: Task) -> None:
        removal = task.verdict.removal
        if task.is_edit:
            self._patch(task.verdict)
        elif isinstance(removal, Deletion) and removal.frees_volume:
            self._free(task.verdict)
        else:
            self._removals[type(removal)](task.verdict)

    def give_up(self, task: Task, ending: Exception) -> None:
        """Records why a task was not done: it is held, it failed, or it is left for a later pass."""
        verdict, item = task.verdict, task.verdict.item
        if task.is_edit or not item:
            self._patch.give_up(verdict, ending, self._patch.edits_of(verdict))
        elif isinstance(ending, Finding):
            self._outcomes.add(Verdict(verdict.obj, ending.on(item), ending))
        elif isinstance(ending, WriteFailed):
            self._outcomes.add(item.with_state("failed", ending.reason, str(ending)))
        else:
            self._outcomes.add(item.noting(str(ending)))
