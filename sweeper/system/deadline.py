"""When a pass must stop: at its timeout, or on a signal."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from sweeper.model.errors import Stopped
from sweeper.system.clock import Clock

T = TypeVar("T")

GRACE = 3.0
"""Seconds that a stopped pass still gets, to hear the replies to its writes and to call off unfinished teardowns."""


class Deadline:
    def __init__(self, seconds: float, clock: Clock | None = None) -> None:
        self.seconds, self.clock = seconds, clock or Clock()
        self._end = self.clock.monotonic() + seconds
        self._interruption: str | None = None
        self._outer: Deadline | None = None

    def sooner(self, seconds: float) -> "Deadline":
        """A deadline that ends `seconds` earlier, for one part of the pass. Interrupting it does not stop this one."""
        part = Deadline(self.seconds, self.clock)
        part._end, part._outer = self._end - seconds, self
        return part

    def interrupt(self, reason: str) -> None:
        """Ends the time now. This is safe in a signal handler, since it takes no lock."""
        self._interruption = self._interruption or reason

    @property
    def interruption(self) -> str | None:
        return self._interruption or (self._outer.interruption if self._outer else None)

    @property
    def remaining(self) -> float:
        return 0.0 if self.interruption else max(0.0, self._end - self.clock.monotonic())

    @property
    def reason(self) -> str:
        return self.interruption or f"the timeout of {self.seconds:g}s passed; a longer --timeout gives it more time"

    def check(self) -> None:
        """Raises Stopped if the time is up."""
        if self.interruption or self.clock.monotonic() >= self._end:
            raise Stopped(self.reason)

    def sleep(self, seconds: float) -> None:
        wake = self.clock.monotonic() + seconds
        while (left := wake - self.clock.monotonic()) > 0:
            self.check()
            self.clock.sleep(min(left, self.clock.tick))
        self.check()

    def take(self, queue: "SimpleQueue[T]", grace: float = 0) -> T:
        """Waits for the queue's next entry, until `grace` seconds after the deadline."""
        while True:
            with suppress(Empty):
                return queue.get(timeout=self.clock.tick)
            if not self.remaining and (grace := grace - self.clock.tick) <= 0:
                raise Stopped(self.reason)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The time inside this block, as at a prompt, does not count."""
        started = self.clock.monotonic()
        try:
            yield
        finally:
            self._end += self.clock.monotonic() - started
