"""When a pass must stop: at its timeout, or on a signal."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sweeper.model.errors import Stopped

_POLL = 0.05


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds
        self._interruption: str | None = None

    def interrupt(self, reason: str) -> None:
        """Safe in a signal handler, since it takes no lock."""
        self._interruption = reason

    @property
    def remaining(self) -> float:
        return 0.0 if self._interruption else max(0.0, self._end - time.monotonic())

    @property
    def reason(self) -> str:
        return self._interruption or f"the timeout of {self.seconds:g}s passed; a longer --timeout gives it more time"

    def check(self) -> None:
        if not self.remaining:
            raise Stopped(self.reason)

    def sleep(self, seconds: float) -> None:
        wake = time.monotonic() + seconds
        while (left := wake - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, _POLL))
        self.check()

    @contextmanager
    def paused(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self._end += time.monotonic() - started
