"""Bounded concurrency that a deadline can walk away from.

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
    """How much longer than the deadline to wait for jobs that have started, such as writes to be reported."""

    def each(self, work: Callable[[T], R], jobs: Sequence[T]) -> list[R]:
        """The results, in order. Jobs start in order too, and none starts after an error or the deadline."""
        results: list[Any] = [None] * len(jobs)
        errors: list[Exception] = []
        pending, finished = enumerate(jobs), self.deadline.clock.queue()

        def drain() -> None:
            for index, job in pending:
                try:
                    self.deadline.check()
                    results[index] = work(job)
                except Exception as error:
                    errors.append(error)
                if errors:
                    break
            finished.put(None)

        threads = range(min(self.threads, len(jobs)))
        for _ in threads:
            self.deadline.clock.start(drain)
        for _ in threads:
            self.deadline.take(finished, self.grace)
        if errors:
            raise errors[0]
        return results


def within(deadline: Deadline, work: Callable[[], R], grace: float = 0) -> R:
    """Bounds something that takes no timeout of its own."""
    return Workers(1, deadline, grace).each(lambda _: work(), [None])[0]
