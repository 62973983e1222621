"""Time, and every way in which a pass waits. A simulation passes in a clock of its own."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from queue import SimpleQueue
from threading import Thread
from typing import Any


class Clock:
    tick = 0.05
    """The longest that a wait goes without looking whether the pass was stopped."""

    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> datetime:
        """This machine's time. Deadlines go by the server's."""
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def start(self, work: Callable[[], object]) -> None:
        """Runs `work` in the background. The process does not wait for it, so it cannot outlive the timeout."""
        Thread(target=work, daemon=True).start()

    def queue(self) -> "SimpleQueue[Any]":
        return SimpleQueue()
