"""What goes wrong during one pass."""

import json
import random
import re
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from tests.harness.servers import Response, lose_reply, refuse, reset, stall

_OUTAGES = ("namespaces", "configmaps", "secrets", "pods", "deployments", "gizmos", "blueprints")
_FLAGS = ({}, {"wait": 3}, {"wait": 3}, {"no_events": True}, {"concurrency": 3}, {"batch": 2})
_EXPIRED_TOKEN = json.dumps({"kind": "Status", "reason": "Expired", "code": 410, "metadata": {"continue": "x"}})


def _late(request, forward):
    time.sleep(0.2)
    return forward()


def _fail_after(request, forward):
    """A gateway can give up on a request that the server goes on to carry out."""
    forward()
    return Response(504, b"gateway timeout")


_FAULTS = (refuse(429, Retry_After=0), refuse(500), refuse(503), reset, lose_reply, _fail_after, _late, stall(0.2))


@dataclass
class Weather:
    """The default is calm."""

    seed: str = ""
    fault_rate: float = 0
    outage: str | None = None
    """A resource that cannot be used at all."""
    stop: signal.Signals | None = None
    stop_at_write: int = 0
    flags: dict = field(default_factory=dict)
    saved_plan: bool = False
    """A plan is made in calm first, and the pass gets it as --plan."""

    def __post_init__(self):
        self._repeats, self._lock = Counter(), threading.Lock()

    @classmethod
    def stormy(cls, seed):
        dice = random.Random(seed)
        return cls(
            seed,
            fault_rate=dice.choice((0.03, 0.08, 0.15)),
            outage=dice.choice((None, dice.choice(_OUTAGES))),
            stop=dice.choice((None, None, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM)),
            stop_at_write=dice.randint(1, dice.choice((3, 12))),
            flags=dice.choice(_FLAGS),
            saved_plan=dice.random() < 0.3,
        )

    def dice(self, subject):
        """The rolls depend on what is asked and how often, not on the order in which threads ask."""
        with self._lock:
            self._repeats[subject] += 1
            return random.Random(f"{self.seed} {subject} {self._repeats[subject]}")

    def respond(self, request, forward, dice):
        if self.outage and is_sweeper(request) and re.search(rf"/{self.outage}(/[^/]+)?$", request.path.split("?")[0]):
            # So long a Retry-After spares the seed the seconds of backoff that lead to the same failure.
            return dice.choice((refuse(403, b"forbidden"), refuse(503, Retry_After=120)))(request, forward)
        # Helm's PUT on a release's record is how the harness sees that an uninstall has begun.
        if not self.fault_rate or request.method == "PUT":
            return forward()
        if "continue=" not in request.path:
            request.path = re.sub(r"\blimit=\d+", f"limit={dice.randint(1, 4)}", request.path)
        elif dice.random() < 0.25:
            return Response(410, _EXPIRED_TOKEN.encode())
        return dice.choice(_FAULTS)(request, forward) if dice.random() < self.fault_rate else forward()

    def respond_as_sink(self, dice):
        return dice.choice((None, Response(500))) if dice.random() < 2 * self.fault_rate else Response(200)


def is_sweeper(request):
    """Helm's requests come through the same proxy."""
    return request.headers.get("User-Agent", "").startswith("sweeper/")
