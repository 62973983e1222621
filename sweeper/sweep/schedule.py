"""Which of the tasks that are ready starts next."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from itertools import count

from sweeper.model.plan import Stage, Task
from sweeper.system.clock import Clock

_MOST_HELMS = 4  # Each takes some 25 MiB.
_SLOW = 3.0  # seconds after which a task no longer keeps the later stages waiting


class Turns:
    def __init__(self) -> None:
        self._waiting: dict[str, deque[Task]] = defaultdict(deque)
        self._load: Counter[str] = Counter()
        """For each namespace, its tasks that are running or were slow. The least loaded has the next turn."""
        self._slow: set[str] = set()
        self._last_turn: dict[str, int] = {}
        self._ticks = count()
        self._line: list[tuple[int, int, str]] = []
        """A heap. An entry is not removed when its namespace's place changes, but skipped when it comes up."""

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, task: Task, *, first: bool = False) -> None:
        """`first` puts it before its namespace's other tasks."""
        namespace = task.verdict.obj.home
        is_new, tasks = namespace not in self._waiting, self._waiting[namespace]
        tasks.appendleft(task) if first else tasks.append(task)
        if is_new:
            self._last_turn[namespace] = next(self._ticks)
            self._line_up(namespace)

    def is_next_slow(self) -> bool:
        """Whether the namespace whose turn it is has had a slow task."""
        return self._next() in self._slow

    def take(self) -> Task:
        namespace = self._next()
        task = self._waiting[namespace].popleft()
        if not self._waiting[namespace]:
            del self._waiting[namespace]
        self._load[namespace] += 1
        self._last_turn[namespace] = next(self._ticks)
        self._line_up(namespace)
        return task

    def finish(self, task: Task, *, was_slow: bool) -> None:
        namespace = task.verdict.obj.home
        if was_slow:
            self._slow.add(namespace)
        else:
            self._load[namespace] -= 1
            self._line_up(namespace)

    def _next(self) -> str:
        while self._line[0] != self._place(self._line[0][2]):
            heapq.heappop(self._line)
        return self._line[0][2]

    def _place(self, namespace: str) -> tuple[int, int, str] | None:
        return (self._load[namespace], self._last_turn[namespace], namespace) if namespace in self._waiting else None

    def _line_up(self, namespace: str) -> None:
        if place := self._place(namespace):
            heapq.heappush(self._line, place)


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
