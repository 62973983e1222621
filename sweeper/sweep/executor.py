"""Carries out a plan's tasks in one loop: it starts what is ready, and settles each ending as it comes."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from itertools import islice
from queue import Empty

from sweeper.model.errors import ClusterError, Stopped, WriteFailed, as_sentence, unforeseen
from sweeper.model.plan import Gaps, Plan, Stage, Task
from sweeper.model.verdict import Finding
from sweeper.sweep.backlog import Backlog
from sweeper.sweep.replanner import Replanner, Reread
from sweeper.sweep.schedule import Schedule
from sweeper.sweep.steps.dispatch import Steps
from sweeper.sweep.waiting import Waiting
from sweeper.system.deadline import GRACE, Deadline
from sweeper.writes.endings import TRIES, Changed, Deferred, Stale, kept_changing
from sweeper.writes.gate import FRESH_FOR, Gate
from sweeper.writes.outcomes import Outcomes

_SHORT_OF_TIME = Deferred(
    "left for the next pass, since this one ran short of time",
    unfinished="the timeout left too little time to start every teardown and uninstall",
)
_TOO_SLOW = Deferred(
    f"left for the next pass, since what its guards read was twice more than {FRESH_FOR:g}s old before it could go",
    unfinished="the cluster is too slow to act on what was read within a minute; see the items that are left due",
)

_Ending = Exception | Reread | None


class Executor:
    def __init__(
        self,
        plan: Plan,
        steps: Steps,
        replanner: Replanner,
        gate: Gate,
        outcomes: Outcomes,
        schedule: Schedule,
        deadline: Deadline,
        last_slow_start: Deadline,
    ) -> None:
        self._steps, self._replanner, self._gate, self._outcomes = steps, replanner, gate, outcomes
        self._schedule, self._backlog = schedule, Backlog(plan, outcomes)
        self._deadline, self._last_slow_start, self._clock = deadline, last_slow_start, deadline.clock
        self._jobs, self._mailbox = self._clock.queue(), self._clock.queue()
        self._threads = self._busy = self._ended = 0
        self._to_revise: dict[str, list[Reread]] = defaultdict(list)
        """By namespace."""
        self._is_revising = False
        self._waiting = Waiting(plan.wait.total_seconds() if plan.wait else 0, last_slow_start, outcomes)
        self._conflicts: Counter[str] = Counter()
        self._progress_when_stale: dict[str, int] = {}
        for task in plan.edits:
            schedule.add(task)

    def run(self) -> None:
        give_up = None
        while True:
            if self._deadline.remaining:
                self._start_what_is_ready()
            elif self._clock.monotonic() >= (give_up := give_up or self._clock.monotonic() + GRACE):
                break
            if not self._busy and not (self._waiting and self._deadline.remaining):
                break
            try:
                settle = self._mailbox.get(timeout=self._clock.tick)
            except Empty:
                continue
            self._busy -= 1
            settle()
        for _ in range(self._threads):
            self._jobs.put(None)

    def _start_what_is_ready(self) -> None:
        while True:
            for task in self._backlog.release():
                self._queue(task)
            if not (ready := self._schedule.take()):
                break
            verdict = ready.verdict
            if ready.stage is Stage.EDIT and verdict.obj.key in self._outcomes.removed and verdict.removal:
                self._settle(ready, None)
            elif ready.stage.is_slow and not self._last_slow_start.remaining:
                self._settle(ready, _SHORT_OF_TIME)
            elif not self._gate.is_fresh(verdict):
                self._settle(ready, Reread(ready, verdict.obj), is_stale=True)
            else:
                self._in_background(partial(self._attempt, ready))
        for reread in self._waiting.take_due():
            self._to_revise[reread.task.verdict.obj.home].append(reread)
        if self._to_revise and not self._is_revising:
            namespaces = list(islice(self._to_revise, self._schedule.threads if self._replanner.is_slow else None))
            self._is_revising = True
            self._in_background(partial(self._revise, [it for name in namespaces for it in self._to_revise.pop(name)]))

    def _queue(self, task: Task, *, first: bool = False) -> None:
        if not task.following or self._gate.dry_run:  # In a dry run no user will go.
            self._schedule.add(task, first=first)
        elif not self._waiting.add(task):
            self._end(task)

    def _in_background(self, work: Callable[[], Callable[[], None]]) -> None:
        """`work` runs in another thread. What it returns runs in this one, which alone touches the executor's state."""
        self._busy += 1
        self._jobs.put(work)
        if self._threads < self._busy:
            self._threads += 1
            self._clock.start(self._serve)

    def _serve(self) -> None:
        while work := self._jobs.get():
            self._mailbox.put(work())

    def _attempt(self, task: Task) -> Callable[[], None]:
        try:
            try:
                self._steps.carry_out(task)
            except (Changed, Stale) as ending:
                # A step that went stale may have written first, so its object is read again too.
                reread = self._replanner.reread(task, ending if isinstance(ending, Changed) else Changed())
                return partial(self._settle, task, reread, is_stale=isinstance(ending, Stale))
        except Exception as ending:
            return partial(self._settle, task, ending)
        return partial(self._settle, task, None)

    def _settle(self, task: Task, ending: _Ending, *, is_stale: bool = False) -> None:
        self._schedule.finish(task)
        if isinstance(ending, Reread):
            if not (obstacle := self._too_stale(task) if is_stale else self._too_changeable(ending)):
                self._to_revise[task.verdict.obj.home].append(ending)
                return
            ending = obstacle
        if isinstance(ending, Stopped | ClusterError):
            self._deadline.interrupt(str(ending))
            ending = Deferred("the pass stopped before it was done")
        elif ending and not isinstance(ending, WriteFailed | Deferred | Finding):
            ending = WriteFailed("InternalError", unforeseen(ending))  # One such object must not stop the pass.
        if isinstance(ending, Deferred) and ending.unfinished:
            self._outcomes.add(Gaps(unfinished=ending.unfinished))
        if ending:
            self._steps.give_up(task, ending)
        self._end(task)

    def _too_changeable(self, reread: Reread) -> Exception | None:
        self._conflicts[key := reread.task.verdict.obj.key] += 1
        return kept_changing() if self._conflicts[key] >= TRIES and reread.obj else None

    def _too_stale(self, task: Task) -> Exception | None:
        """Going stale is no failed try, as long as the pass gets something done in between."""
        key, progress = task.verdict.obj.key, self._ended + len(self._outcomes.removed) + len(self._outcomes.backups)
        if self._progress_when_stale.get(key) == progress:
            return _TOO_SLOW
        self._progress_when_stale[key] = progress
        return None

    def _revise(self, rereads: list[Reread]) -> Callable[[], None]:
        try:
            return partial(self._take_revised, self._replanner.revise(rereads))
        except Exception as error:
            return partial(self._deadline.interrupt, as_sentence(error))

    def _take_revised(self, revised: list[tuple[Task, Task | None]]) -> None:
        self._is_revising = False
        for old, new in reversed(revised):
            if new:
                self._queue(new, first=True)
            if not new or (new.stage is Stage.EDIT and old.stage is not Stage.EDIT):
                self._end(old)

    def _end(self, task: Task) -> None:
        self._ended += 1
        if task.stage is not Stage.EDIT:
            self._backlog.end(task.verdict.obj.key)
