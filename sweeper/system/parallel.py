"""Runs work on a limited number of threads, and stops waiting for them at a deadline.

The standard executors join their threads at exit, so one stalled request would outlive the timeout.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from sweeper.system.deadline import Deadline

T = TypeVar("T")
R = TypeVar("R")


class Workers(NamedTuple):
    threads: int
    deadline: Deadline
    grace: float = 0
    """How much longer than the deadline to wait for work that has started, such as a write that must be reported."""

    def each(self, work: Callable[[T], R], inputs: Sequence[T]) -> list[R]:
        """Calls `work` on each input, and returns the results in order. None starts after an error or the deadline."""
        results: list[Any] = [None] * len(inputs)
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

        threads = range(min(self.threads, len(inputs)))
        for _ in threads:
            self.deadline.clock.start(drain)
        for _ in threads:
            self.deadline.take(finished, self.grace)
        if errors:
            raise errors[0]
        return results


def within(deadline: Deadline, work: Callable[[], R], grace: float = 0) -> R:
    """Calls `work`, which has no timeout of its own, and raises Stopped if the deadline comes first."""
    return Workers(1, deadline, grace).each(lambda _: work(), [None])[0]
