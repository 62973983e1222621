"""Simulated time. Threads are greenlets, and time jumps to whichever wakes next."""

import heapq
import itertools
from collections import deque
from datetime import UTC, datetime, timedelta
from queue import Empty

from greenlet import getcurrent, greenlet

START = datetime(2027, 1, 1, tzinfo=UTC)


class Timeline:
    def __init__(self, start=START):
        self.start, self.time = start, 0.0
        self._events, self._order, self._main = [], itertools.count(), getcurrent()

    def now(self):
        return self.start + timedelta(seconds=self.time)

    def after(self, seconds, action):
        heapq.heappush(self._events, (self.time + seconds, next(self._order), action))

    def run_until(self, done):
        while not done():
            assert self._events, "every thread waits for another"
            self.time, _, action = heapq.heappop(self._events)
            action()

    def run_for(self, seconds):
        over = []
        self.after(seconds, lambda: over.append(True))
        self.run_until(lambda: over)

    def thread(self, work):
        return greenlet(work, parent=self._main)

    def suspend(self):
        self._main.switch()


def running():
    """Return the process whose thread is running."""
    return getcurrent().process


class ProcessClock:
    """Stands in for the product's Clock. Once its process has ended or is killed, none of its threads runs again."""

    tick = 1.0

    def __init__(self, timeline, process):
        self.timeline, self.alive, self._process, self._threads = timeline, True, process, []

    def monotonic(self):
        return self.timeline.time

    def now(self):
        return self.timeline.now()

    def sleep(self, seconds):
        self.wake(getcurrent(), seconds)
        self.timeline.suspend()

    def start(self, work):
        self._threads.append(thread := self.timeline.thread(work))
        thread.process = self._process
        self.wake(thread)

    def queue(self):
        return _Queue(self)

    def wake(self, thread, seconds=0.0, unless=lambda: False):
        self.timeline.after(seconds, lambda: self.alive and not unless() and thread.switch())

    def bury(self):
        """Frees the threads of a process that is no longer alive."""
        while self._threads:
            self._threads.pop().throw()


class _Queue:
    def __init__(self, clock):
        self._clock, self._items, self._waiting = clock, deque(), deque()

    def put(self, item):
        if self._waiting:
            thread, box = self._waiting.popleft()
            box.append(item)
            self._clock.wake(thread)
        else:
            self._items.append(item)

    def get(self, timeout=None):
        if self._items:
            return self._items.popleft()
        self._waiting.append(waiter := (getcurrent(), []))
        if timeout is not None:
            self._clock.wake(waiter[0], timeout, unless=lambda: waiter[1])
        self._clock.timeline.suspend()
        if not waiter[1]:
            self._waiting.remove(waiter)
            raise Empty
        return waiter[1][0]
