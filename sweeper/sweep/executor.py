"""Carries out a plan, by moving each of its tasks through the states that `states` describes.

One thread runs the loop, and it alone changes a task's state. Other threads make the writes and the new decisions.
"""

import math
from collections.abc import Callable
from functools import partial
from queue import Empty
from typing import TypeVar

from sweeper.model.errors import ClusterError, Stopped, WriteFailed, as_sentence, unforeseen
from sweeper.model.plan import Gaps, Plan, Task
from sweeper.model.verdict import Finding
from sweeper.plan.tasks import left_waiting
from sweeper.sweep.backlog import Backlog
from sweeper.sweep.replanner import OutdatedTask, Replanner
from sweeper.sweep.schedule import Schedule
from sweeper.sweep.states import Board, State, Ticket
from sweeper.sweep.steps.dispatch import Steps
from sweeper.system.clock import Clock
from sweeper.system.deadline import GRACE, Deadline
from sweeper.writes.endings import TRIES, Changed, Deferred, ReadFailed, Stale, Unconsented, kept_changing
from sweeper.writes.gate import FRESH_FOR, Gate
from sweeper.writes.outcomes import Outcomes

T = TypeVar("T")

# Under --wait, the pause before the referrers are read again doubles from the first to the longest, in seconds.
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 10.0

_SHORT_OF_TIME = Deferred(
    "left for the next pass, since this one ran short of time",
    unfinished="the timeout left too little time to start every teardown and uninstall",
)
_TOO_SLOW = Deferred(
    f"left for the next pass, since what its guards read was twice more than {FRESH_FOR:g}s old before it could go",
    unfinished="the cluster is too slow to act on what was read within a minute; see the items that are left due",
)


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
        """After `last_slow_start`, no teardown or uninstall starts, and no object waits for its referrers."""
        self._steps, self._replanner, self._gate, self._outcomes = steps, replanner, gate, outcomes
        self._deadline, self._last_slow_start, self._clock = deadline, last_slow_start, deadline.clock
        self._board, self._schedule, self._background = Board(), schedule, _Background(deadline.clock)
        self._backlog = Backlog(plan, self._board, outcomes)
        self._wait = plan.wait.total_seconds() if plan.wait else 0
        self._pause, self._pause_ends = _FIRST_PAUSE, math.inf
        for task in plan.edits:
            schedule.add(self._board.add(task, State.READY))

    def run(self) -> None:
        while self._deadline.remaining:
            self._start_ready_tasks()
            self._end_the_pause()
            self._start_replanning()
            if not (self._background.busy or self._board[State.WAITING]):
                break
            self._background.take_a_result()
        # If the pass was stopped, the writes that are under way get a moment for their replies.
        give_up = self._clock.monotonic() + GRACE
        while self._background.busy and self._clock.monotonic() < give_up:
            self._background.take_a_result()
        self._background.close()

    # QUEUED and BLOCKED

    def _unblock(self, ticket: Ticket) -> None:
        """The removals before this one are done. It goes on only if each one's `awaited_key` was deleted."""
        for earlier in ticket.task.after:
            if earlier.awaited_key and earlier.awaited_key not in self._outcomes.removed:
                self._outcomes.add(left_waiting(ticket.task, earlier))
                self._finish(ticket)
                return
        self._line_up(ticket)

    def _line_up(self, ticket: Ticket, *, first: bool = False) -> None:
        if ticket.task.following and not self._gate.dry_run:  # In a dry run no referrer goes, so nothing waits.
            self._wait_for_referrers(ticket)
        else:
            self._board.move(ticket, State.READY)
            self._schedule.add(ticket, first=first)

    # READY and RUNNING

    def _start_ready_tasks(self) -> None:
        while True:
            while unblocked := self._backlog.next_unblocked():
                self._unblock(unblocked)
            if not (ticket := self._schedule.take()):
                return
            self._board.move(ticket, State.RUNNING)
            self._start(ticket)

    def _start(self, ticket: Ticket) -> None:
        task, verdict = ticket.task, ticket.task.verdict
        if task.is_edit and verdict.removal and verdict.obj.key in self._outcomes.removed:
            self._settle(ticket, None)  # The object was beyond --batch, but moved up and is deleted.
        elif task.stage.is_slow and not self._last_slow_start.remaining:
            self._settle(ticket, _SHORT_OF_TIME)
        elif not self._gate.is_fresh(verdict):
            self._settle(ticket, OutdatedTask(task, verdict.obj, is_stale=True))
        else:
            self._background.run(partial(self._attempt, task), then=partial(self._settle, ticket))

    def _attempt(self, task: Task) -> OutdatedTask | None:
        """Makes the task's writes, in another thread. Returns a `OutdatedTask` if the task must be decided again."""
        try:
            self._steps.carry_out(task)
        except (Changed, Stale) as cause:
            return self._replanner.reread(task, cause)
        return None

    def _settle(self, ticket: Ticket, result: Exception | OutdatedTask | None) -> None:
        self._schedule.finish(ticket)
        if result is None:
            self._finish(ticket)
        elif isinstance(result, Exception):
            self._give_up(ticket, result)
        elif obstacle := self._count_retry(ticket, result):
            self._give_up(ticket, obstacle)
        else:
            self._outdate(ticket, result)

    def _count_retry(self, ticket: Ticket, reread: OutdatedTask) -> Exception | None:
        """Returns why the task may not be tried again, if it has had enough tries."""
        if not reread.is_stale:
            ticket.conflicts += 1
            return kept_changing() if ticket.conflicts >= TRIES and reread.obj else None
        # A long pass outlives its reads again and again. That is fine, as long as it gets something done in between.
        progress = len(self._board[State.DONE]) + len(self._outcomes.removed) + len(self._outcomes.backups)
        if ticket.stale_at_progress == progress:
            return _TOO_SLOW
        ticket.stale_at_progress = progress
        return None

    # WAITING

    def _wait_for_referrers(self, ticket: Ticket) -> None:
        """Until a new decision finds the object unused, the report shows it as held."""
        assert ticket.task.following
        held, now = ticket.task.following.held, self._clock.monotonic()
        if ticket.wait_until is None:
            ticket.wait_until, self._pause = now + self._wait, _FIRST_PAUSE
            self._outcomes.add(held)
        elif now >= ticket.wait_until or not self._last_slow_start.remaining:
            if held.item:
                self._outcomes.add(held.item.noting("its users outlasted --wait"))
            self._finish(ticket)
            return
        self._pause_ends = min(self._pause_ends, now + self._pause, ticket.wait_until)
        self._board.move(ticket, State.WAITING)

    def _end_the_pause(self) -> None:
        """All WAITING tasks share one pause, so that one round of reads serves them all."""
        if self._clock.monotonic() >= self._pause_ends:
            self._pause, self._pause_ends = min(2 * self._pause, _LONGEST_PAUSE), math.inf
            for ticket in list(self._board[State.WAITING]):
                self._outdate(ticket, OutdatedTask.of_referrers(ticket.task))

    # OUTDATED and REPLANNING

    def _outdate(self, ticket: Ticket, reread: OutdatedTask) -> None:
        ticket.reread = reread
        self._board.move(ticket, State.OUTDATED)

    def _start_replanning(self) -> None:
        """One thread at a time decides again, about all OUTDATED tasks together."""
        if self._board[State.REPLANNING] or not self._board[State.OUTDATED]:
            return
        tickets = list(self._board[State.OUTDATED])
        if self._replanner.is_slow:  # Take only as many namespaces as can start at once, while their reads are fresh.
            namespaces = list(dict.fromkeys(ticket.namespace for ticket in tickets))[: self._schedule.threads]
            tickets = [ticket for ticket in tickets if ticket.namespace in namespaces]
        for ticket in tickets:
            self._board.move(ticket, State.REPLANNING)
        rereads = [ticket.reread for ticket in tickets if ticket.reread]
        self._background.run(partial(self._replanner.replan, rereads), then=partial(self._take_replanned, tickets))

    def _take_replanned(self, tickets: list[Ticket], tasks: list[Task | None] | Exception) -> None:
        if isinstance(tasks, Exception):
            self._deadline.interrupt(as_sentence(tasks))
            return
        # Each goes to the front of its namespace's line while its reads are fresh, so the last one goes there first.
        for ticket, task in reversed(list(zip(tickets, tasks, strict=True))):
            if task is None:
                self._finish(ticket)
            elif task.is_edit and not ticket.task.is_edit:  # The removal is off. An edit may have to call it off.
                self._schedule.add(self._board.add(task, State.READY), first=True)
                self._finish(ticket)
            else:
                ticket.task, ticket.reread = task, None
                self._line_up(ticket, first=True)

    # DONE

    def _give_up(self, ticket: Ticket, error: Exception) -> None:
        if isinstance(error, Stopped | ClusterError):
            self._deadline.interrupt(str(error))
            error = Deferred("the pass stopped before it was done")
        elif not isinstance(error, WriteFailed | Deferred | Finding):
            error = WriteFailed("InternalError", unforeseen(error))  # A bug that one object meets must not stop others.
        if isinstance(error, Deferred) and error.unfinished:
            self._outcomes.add(Gaps(unfinished=error.unfinished))
        if isinstance(error, ReadFailed):
            self._outcomes.add(Gaps(unfinished=f"{ticket.task.verdict.obj}: {error}"))
        if isinstance(error, Unconsented):
            self._outcomes.add(Gaps(refused=f"{ticket.task.verdict.obj} was {error}"))
        self._steps.give_up(ticket.task, error)
        self._finish(ticket)

    def _finish(self, ticket: Ticket) -> None:
        self._board.move(ticket, State.DONE)
        self._backlog.finish(ticket)


class _Background:
    """Runs work in other threads, and hands each result back to the thread that asked for it."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._work, self._results = clock, clock.queue(), clock.queue()
        self._threads = 0
        self.busy = 0
        """How many results are outstanding."""

    def run(self, work: Callable[[], T], *, then: Callable[[T | Exception], None]) -> None:
        """A later `take_a_result` calls `then` with what `work` returned or raised."""
        self.busy += 1
        self._work.put((work, then))
        if self._threads < self.busy:
            self._threads += 1
            self._clock.start(self._serve)

    def take_a_result(self) -> None:
        """Waits for one clock tick at most, so that the caller soon notices a stop."""
        try:
            then, result = self._results.get(timeout=self._clock.tick)
        except Empty:
            return
        self.busy -= 1
        then(result)

    def close(self) -> None:
        for _ in range(self._threads):
            self._work.put(None)

    def _serve(self) -> None:
        while order := self._work.get():
            work, then = order
            try:
                result = work()
            except Exception as error:
                result = error
            self._results.put((then, result))
