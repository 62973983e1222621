"""Runs work on a limited number of threads, and stops waiting for them at a deadline.

The standard executors join their threads at exit, so one stalled request would outlive the timeout.
"""

from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeVar

from sweeper.system.deadline import Deadline

T = TypeVar("T")
R = TypeVar("R")

# The window is long, because the first replies are the slowest: they wait for handshakes, and for the largest lists.
_FEW, _WINDOW, _ENOUGH_IN_A_WINDOW = 4, 0.5, 100


class Workers(NamedTuple):
    threads: int
    deadline: Deadline
    grace: float = 0
    """How much longer than the deadline to wait for work that has started, such as a write that must be reported."""
    gradual: bool = False
    """Start with a few threads, and add the others only if the work is slow. Each thread costs a TLS handshake."""

    def each(self, work: Callable[[T], R], inputs: Sequence[T]) -> list[R]:
        """Calls `work` on each input, and returns the results in order. None starts after an error or the deadline."""
        results: dict[int, R] = {}
        errors: list[Exception] = []
        pending, finished = enumerate(inputs), self.deadline.clock.queue()

        def drain() -> None:
            for index, value in pending:
                try:
                    self.deadline.check()
                    results[index] = work(value)
                except Exception as error:
                    errors.append(error)
                if errors:
                    break
            finished.put(None)

        most = min(self.threads, len(inputs))
        running = first = min(most, _FEW) if self.gradual else most
        for _ in range(first):
            self.deadline.clock.start(drain)
        if first < most and not _is_quick(finished, lambda: len(results)):
            running = most
            for _ in range(most - first):
                self.deadline.clock.start(drain)
        elif first < most:
            running -= 1
        for _ in range(running):
            self.deadline.take(finished, self.grace)
        if errors:
            raise errors[0]
        return [results[index] for index in range(len(inputs))]


def _is_quick(finished: "SimpleQueue[None]", count_done: Callable[[], int]) -> bool:
    """Wait for the first thread to run out of work, and take its entry. Return False as soon as the pace drops."""
    while True:
        done_before = count_done()
        try:
            finished.get(timeout=_WINDOW)
            return True
        except Empty:
            if count_done() - done_before < _ENOUGH_IN_A_WINDOW:
                return False


def within(deadline: Deadline, work: Callable[[], R], grace: float = 0) -> R:
    """Calls `work`, which has no timeout of its own, and raises Stopped if the deadline comes first."""
    return Workers(1, deadline, grace).each(lambda _: work(), [None])[0]
