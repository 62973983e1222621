"""Lets a plan's removals go ahead as its limits and their order allow.

A task has room once the objects that it deletes fit within --batch and --max-deletions.
"""

from collections import Counter, defaultdict, deque

from sweeper.model.plan import Plan, Task
from sweeper.plan.tasks import left_waiting
from sweeper.writes.outcomes import Outcomes


class Backlog:
    def __init__(self, plan: Plan, outcomes: Outcomes) -> None:
        self._batch, self._most, self._outcomes = plan.batch, plan.permit.most_deletions, outcomes
        self._queued = deque(plan.removals)
        self._open: dict[str, Task] = {}
        """By key, the tasks that have been given room and have not ended."""
        self._room_taken: Counter[str] = Counter()
        """The keys of what is deleted, or will be by an open task."""
        self._awaited_by: dict[str, list[Task]] = defaultdict(list)
        self._waits: Counter[str] = Counter()
        self._unblocked: list[Task] = []

    def release(self) -> list[Task]:
        """The tasks that have become ready since the last call."""
        ready = []
        while self._unblocked or self._admit_next():
            task = self._unblocked.pop() if self._unblocked else None
            if task and self._may_start(task):
                ready.append(task)
        return ready

    def end(self, key: str) -> None:
        """The object's removal has ended, in whatever way. Room that it did not use goes to the next."""
        if not (task := self._open.pop(key, None)):
            return
        for doomed in task.counted_keys:
            self._room_taken[doomed] -= not self._outcomes.counts(doomed)
            if self._room_taken[doomed] <= 0:
                del self._room_taken[doomed]
        for waiting in self._awaited_by.pop(key, ()):
            self._count_down(waiting)

    def _admit_next(self) -> bool:
        if not self._queued:
            return False
        doomed = self._queued[0].counted_keys
        new = sum(key not in self._room_taken for key in doomed)
        if new and self._batch is not None and len(self._room_taken) >= self._batch:
            return False
        if self._most is not None and len(self._room_taken) + new > self._most:
            return False
        task = self._queued.popleft()
        self._open[key := task.verdict.obj.key] = task
        self._room_taken.update(doomed)
        awaited = [it.obj.key for it in task.after if it.obj.key in self._open]
        for other in awaited:
            self._awaited_by[other].append(task)
        self._waits[key] = len(awaited) + 1
        self._count_down(task)
        return True

    def _count_down(self, task: Task) -> None:
        self._waits[key := task.verdict.obj.key] -= 1
        if not self._waits[key]:
            del self._waits[key]
            self._unblocked.append(task)

    def _may_start(self, task: Task) -> bool:
        for other in task.after:
            if not other.is_begun and other.obj.key not in self._outcomes.removed:
                self._outcomes.add(left_waiting(task, other))
                self.end(task.verdict.obj.key)
                return False
        return True
