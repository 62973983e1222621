"""Decides when a removal may leave the states QUEUED and BLOCKED."""

from collections import defaultdict, deque

from sweeper.model.plan import Plan
from sweeper.sweep.states import Board, State, Ticket
from sweeper.writes.outcomes import Outcomes


class Backlog:
    """Lets removals in, in the plan's order, while what they delete fits within --batch and --max-deletions.

    A removal reserves room for its objects. If it ends without deleting one, that room goes to the next removal.
    """

    def __init__(self, plan: Plan, board: Board, outcomes: Outcomes) -> None:
        self._batch, self._most, self._board, self._outcomes = plan.batch, plan.permit.most_deletions, board, outcomes
        self._tickets = {task.verdict.obj.key: board.add(task, State.QUEUED) for task in plan.removals}
        self._reserved_by: dict[Ticket, set[str]] = {}
        """The keys that each unfinished removal has reserved room for."""
        self._room_used: dict[str, int] = defaultdict(int)
        """The keys of what is deleted or reserved. Two teardowns can reserve the same target."""
        self._blockers: dict[Ticket, set[Ticket]] = {}
        self._blocks: dict[Ticket, list[Ticket]] = defaultdict(list)
        """The same relation as `_blockers`, from the other side."""
        self._unblocked: deque[Ticket] = deque()

    def next_unblocked(self) -> Ticket | None:
        """A BLOCKED removal whose blockers are all done. The caller moves it on."""
        while not self._unblocked:
            ticket = next(iter(self._board[State.QUEUED]), None)
            if not (ticket and self._reserve_room(ticket)):
                return None
            self._block(ticket)
        return self._unblocked.popleft()

    def finish(self, ticket: Ticket) -> None:
        """Frees the room that a DONE removal did not use, and unblocks the removals that waited only for it."""
        for key in self._reserved_by.pop(ticket, ()):
            if not self._outcomes.counts(key):
                self._room_used[key] -= 1
                if not self._room_used[key]:
                    del self._room_used[key]
        for blocked in self._blocks.pop(ticket, ()):
            self._blockers[blocked].remove(ticket)
            if not self._blockers[blocked]:
                self._unblocked.append(blocked)

    def _reserve_room(self, ticket: Ticket) -> bool:
        if self._batch is None and self._most is None:
            return True
        keys = ticket.task.counted_keys
        used, needed = len(self._room_used), sum(key not in self._room_used for key in keys)
        # A teardown is never split, so it may exceed --batch. Nothing may exceed the cap.
        if needed and self._batch is not None and used >= self._batch:
            return False
        if self._most is not None and used + needed > self._most:
            return False
        self._reserved_by[ticket] = keys
        for key in keys:
            self._room_used[key] += 1
        return True

    def _block(self, ticket: Ticket) -> None:
        self._board.move(ticket, State.BLOCKED)
        earlier = (self._tickets.get(verdict.obj.key) for verdict in ticket.task.after)
        if blockers := {other for other in earlier if other and other.state not in (State.QUEUED, State.DONE)}:
            self._blockers[ticket] = blockers
            for blocker in blockers:
                self._blocks[blocker].append(ticket)
        else:
            self._unblocked.append(ticket)
