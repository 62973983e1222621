"""Which of the tasks that are ready starts next."""

from collections.abc import Callable

from sweeper.model.plan import Stage, Task
from sweeper.outside.clock import Clock
from sweeper.sweep.turns import Turns

_MOST_HELMS = 4  # Each takes some 25 MiB.
_SLOW = 3.0  # seconds after which a task no longer keeps the later stages waiting


class Schedule:
    def __init__(self, threads: int, clock: Clock, turns: Callable[[], Turns] = Turns) -> None:
        self.threads, self._clock = threads, clock
        self.most_helms = min(_MOST_HELMS, max(1, threads - 1))  # One thread stays for quick work.
        self._queues = {(stage, uses_helm): turns() for stage in Stage for uses_helm in (False, True)}
        self._running: dict[int, tuple[Task, float]] = {}
        """By the task's id, with the time at which it started."""
        self._helms = 0

    def add(self, task: Task, *, first: bool = False) -> None:
        self._queues[_queue_of(task)].add(task, first=first)

    def take(self) -> Task | None:
        if len(self._running) >= self.threads:
            return None
        helm_is_free = self._helms < self.most_helms
        ready = [(queue, turns) for queue, turns in self._queues.items() if turns and (helm_is_free or not queue[1])]
        if not ready:
            return None
        # A namespace that has been slow gives way to the others, even to their later stages.
        (stage, uses_helm), turns = min(ready, key=lambda it: it[1].is_next_slow())
        now = self._clock.monotonic()
        if stage and any(it.stage < stage and now - since < _SLOW for it, since in self._running.values()):
            return None
        task = turns.take()
        self._running[id(task)] = task, now
        self._helms += uses_helm
        return task

    def finish(self, task: Task) -> None:
        _, since = self._running.pop(id(task))
        self._queues[queue := _queue_of(task)].finish(task, was_slow=self._clock.monotonic() - since >= _SLOW)
        self._helms -= queue[1]


def _queue_of(task: Task) -> tuple[Stage, bool]:
    return task.stage, task.stage.is_slow and task.verdict.uninstall is not None
