"""What goes wrong in one pass, and how it is run."""

import random
from dataclasses import dataclass, field
from typing import NamedTuple

FOR_EVER = 1e6
BREAKAGES = ("secrets", "throttled secrets", "webhook", "slow webhook", "hooks", "sink", "receiver")


class Fault(NamedTuple):
    delay: float = 0
    status: int | None = None
    """The answer that comes instead of the server's. 0 is a broken connection."""
    arrives: bool = True
    """Whether the server carries the request out, after the delay."""
    retry_after: int = 0


_PASSING = (
    Fault(status=503, arrives=False),
    Fault(status=429, arrives=False, retry_after=20),
    Fault(status=0, arrives=False),
    Fault(status=0),
    Fault(status=504),
    Fault(8),
    Fault(25),
    Fault(50),
    Fault(FOR_EVER, arrives=False),
)


@dataclass
class Weather:
    """The default is calm."""

    seed: str = ""
    fault_rate: float = 0
    slow: tuple = ()
    """A method, a plural or None for any, and the seconds that each such request takes."""
    broken: str | None = None
    """One of BREAKAGES. A webhook is broken only for `broken_namespace`."""
    broken_namespace: str = ""
    ignores_selectors: bool = False
    """Every list comes back whole, as it may from an aggregated API or through a proxy."""
    hook_seconds: float = 1
    helm_fails: str | None = None
    """Each uninstall fails after its first delete: "half way", or "unrecorded" if Helm may not update its record."""
    forgets: dict = field(default_factory=dict)
    """The flags in which the run differs from its saved plan. None leaves a flag out."""
    kill_at_write: int | None = None
    stop_at: float | None = None
    approval: str | None = None
    """Whether the plan is first shown at the "prompt", or "saved" for --plan."""
    thinking: float = 0
    flags: dict = field(default_factory=dict)
    """By their long names, such as {"batch": 1}."""
    instant: bool = False
    """Requests take no time at all, which is the cheapest to simulate."""

    def __post_init__(self):
        self.dice = random.Random(self.seed)

    @classmethod
    def stormy(cls, seed):
        dice = random.Random(seed)

        def maybe(*choices):
            return dice.choice(choices) if dice.random() < 0.3 else None

        flags = {
            "batch": maybe(1, 2, 5),
            "qps": maybe(0.3, 1, 4),
            "concurrency": maybe(1, 2, 4),
            "timeout": maybe(100, 240),
            "wait": dice.choice((None, None, 20, 120)),
            "max_deletions": maybe(2, 6, 12),
            "dry_run": maybe("server", None),
            "no_events": maybe(True),
            "shard": maybe((0, 2), (1, 2)),
        }
        slow = maybe(("GET", "pods", 55), ("GET", "namespaces", 40)) or maybe(("DELETE", "leases", 28)) or ()
        if "DELETE" in slow:  # so that the last deletes come minutes after the plan
            flags["concurrency"] = dice.choice((1, 2))
        return cls(
            seed,
            fault_rate=dice.choice((0, 0.02, 0.1)),
            slow=slow,
            broken=maybe("hooks", "sink", "receiver"),
            kill_at_write=maybe(*range(1, 20)),
            stop_at=maybe(0.1, 0.3, 5, 70, None, None),
            approval=maybe("prompt", "saved"),
            thinking=dice.choice((1, 200)),
            flags={name: value for name, value in flags.items() if value is not None},
        )

    def fault(self, method, address):
        if address.plural == "secrets" and method == "GET" and self.broken in ("secrets", "throttled secrets"):
            return Fault(FOR_EVER) if self.broken == "secrets" else Fault(0, 429, False, 30)
        if (
            method != "GET"
            and address.namespace == self.broken_namespace
            and self.broken in ("webhook", "slow webhook")
        ):
            return Fault(FOR_EVER, arrives=False) if self.broken == "webhook" else Fault(14 * (method == "DELETE"))
        if self.slow[:2] in ((method, address.plural), (method, None)):
            return Fault(self.slow[2])
        return self.dice.choice(_PASSING) if self.dice.random() < self.fault_rate else Fault()

    def latency(self):
        return self.dice.uniform(0.002, 0.05)
