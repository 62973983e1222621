"""How much of a pass's memory and time the objects of one namespace may use, so that no tenant can exhaust the pass.

Everything is counted, and nothing is timed, so the limits are the same on every machine.
docs/reference/limits.md states them.
"""

from collections import Counter
from collections.abc import Hashable

import msgspec

from sweeper.model.objects import Object

KIB, MIB = 2**10, 2**20
_BYTES_PER_VALUE = 64  # about what Python needs for a short string or an empty mapping
_ORDINARY_CANDIDATE = 128 * KIB


class Allowance(msgspec.Struct):
    """A limit for each namespace and for the whole pass. Two threads that take at once may overdraw it a little."""

    per_namespace: int
    per_pass: int
    assured: int
    """A namespace gets this much, whatever the others have used."""
    ordinary: int = 0
    reserve: int = 0
    """Amounts up to `ordinary` may exceed both limits by this much, so that a large object stops no ordinary one."""
    _total: int = 0
    _spent: Counter[str] = msgspec.field(default_factory=Counter)
    _paid: dict[tuple[str, Hashable], int] = {}

    def room(self, namespace: str, purpose: Hashable = None) -> int:
        """The largest amount that `take` would grant."""
        spent, paid = self._spent[namespace], self._paid.get((namespace, purpose), 0)
        left = min(self.per_namespace - spent, self.per_pass - self._total)
        return max(paid + max(0, left, self.assured - spent), min(self.ordinary, paid + left + self.reserve))

    def take(self, namespace: str, purpose: Hashable, amount: int) -> bool:
        """Whether `purpose` may cost this much in all. Decisions and reads are repeated, and pay only for growth."""
        if (more := amount - self._paid.get((namespace, purpose), 0)) > 0:
            if amount > self.room(namespace, purpose):
                return False
            self._paid[namespace, purpose] = amount
            self.spend(namespace, more)
        return True

    def spend(self, namespace: str, amount: int) -> None:
        """Count what has been used already."""
        self._spent[namespace] += amount
        self._total += amount


class Allowances:
    """Those that the decisions of one pass draw on."""

    def __init__(self) -> None:
        self.steps = Allowance(100_000_000, 300_000_000, assured=1_000_000)
        """The evaluation of conditions. Ten million CEL steps take about a second."""
        self.checking = _for_compiling()
        """Characters of conditions that are compiled only to show their author a mistake early."""
        self.compiling = _for_compiling()
        """Characters of conditions that are compiled to be evaluated."""
        self.targets = Allowance(5000, 20_000, assured=100, ordinary=10, reserve=20_000)
        """Entries of `spec.targets`. Each is a request."""
        self.helm_records = Allowance(2_000_000, 6_000_000, assured=300_000, ordinary=50_000, reserve=4_000_000)
        """YAML values, or what costs as much. A million take about three seconds."""
        self._large_candidates = Allowance(32 * MIB, 64 * MIB, assured=2 * MIB)

    def admit(self, candidate: Object) -> Object:
        """The candidate itself or, if it is large and its namespace has no room for it, only its identity."""
        size = weight_of(candidate)
        if size <= _ORDINARY_CANDIDATE or self._large_candidates.take(candidate.namespace, candidate.key, size):
            return candidate
        identity = candidate.namespace, candidate.name, candidate.uid, candidate.resource_version, candidate.created
        return Object(candidate.resource, *identity, is_too_large=True)


def for_target_objects() -> Allowance:
    """The weight of the objects that ConditionalTTLs name or select. The reader draws on this one."""
    return Allowance(64 * MIB, 96 * MIB, assured=2 * MIB, ordinary=128 * KIB, reserve=32 * MIB)


def _for_compiling() -> Allowance:
    """100,000 characters take about a second to compile."""
    return Allowance(100_000, 200_000, assured=5000, ordinary=2000, reserve=500_000)


def weight(encoded: bytes) -> int:
    """About how many bytes of memory some JSON takes once it is decoded. That can be 20 times its length."""
    text = len(encoded) if encoded.isascii() else 4 * len(encoded)  # One wide character widens its whole string.
    return text + _BYTES_PER_VALUE * (len(encoded) - len(encoded.translate(None, b",:[{")))


def weight_of(obj: Object) -> int:
    """An object from a file weighs nothing, since it stays in memory anyway."""
    parts = obj.body or obj.head or (obj.labels, obj.annotations, obj.finalizers, obj.owners)
    return 0 if obj.file else weight(msgspec.json.encode(parts))


def is_large(obj: Object) -> bool:
    return weight_of(obj) > _ORDINARY_CANDIDATE
