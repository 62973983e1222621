"""Bounded concurrency that a deadline can walk away from.

The standard executors join their threads at exit, so one stalled request would outlive the timeout.
"""

import time
from collections.abc import Callable, Sequence
from threading import Thread
from typing import Any, TypeVar

from sweeper.model.errors import Stopped
from sweeper.outside.deadline import Deadline

T = TypeVar("T")
R = TypeVar("R")


def each(work: Callable[[T], R], jobs: Sequence[T], threads: int, deadline: Deadline, grace: float = 0) -> list[R]:
    """The results, in order. Jobs start in order too. After the deadline, running ones get `grace` seconds more."""
    results: list[Any] = [None] * len(jobs)
    errors: list[Exception] = []
    pending = enumerate(jobs)

    def drain() -> None:
        for index, job in pending:
            try:
                deadline.check()
                results[index] = work(job)
            except Exception as error:
                errors.append(error)
            if errors:
                return

    workers = [Thread(target=drain, daemon=True) for _ in range(min(threads, len(jobs)))]
    for worker in workers:
        worker.start()
    give_up = None
    for worker in workers:
        while worker.is_alive():
            if not deadline.remaining and time.monotonic() >= (give_up := give_up or time.monotonic() + grace):
                raise Stopped(deadline.reason)
            worker.join(0.05)
    if errors:
        raise errors[0]
    return results


def within(deadline: Deadline, work: Callable[[], R]) -> R:
    """Bounds something that takes no timeout of its own."""
    return each(lambda _: work(), [None], 1, deadline)[0]
