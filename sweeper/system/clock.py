"""The time, threads and every way in which a pass waits. The simulation replaces this class to control all three."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from queue import SimpleQueue
from threading import Thread
from typing import Any


class Clock:
    tick = 0.05
    """How often, in seconds, a wait checks whether the pass was stopped."""

    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> datetime:
        """This machine's time. Objects' deadlines are compared with the server's time instead."""
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def start(self, work: Callable[[], object]) -> None:
        """Runs `work` in the background. The process does not wait for it, so it cannot outlive the timeout."""
        Thread(target=work, daemon=True).start()

    def queue(self) -> "SimpleQueue[Any]":
        return SimpleQueue()
