"""A queue of tasks in which namespaces take turns, and one that is slow gives way."""

import heapq
from collections import Counter, defaultdict, deque
from itertools import count

from sweeper.model.plan import Task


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
