"""`quantity("1.5Gi")` and its methods.

Kubernetes keeps a quantity as digits and a power of ten, in 64 bits if it is sure that they fit. `isInteger` and
`asApproximateFloat` give that form away (1000m is not an integer, nor is 1.5Gi), so it is kept here too.
"""

import re
from dataclasses import dataclass, field

from sweeper.cel.errors import ErrorValue, LimitExceeded
from sweeper.cel.extensions.common import comparisons, parsers
from sweeper.cel.overloads import Overload, unmetered
from sweeper.cel.typesystem import BOOL, DOUBLE, INT, Type
from sweeper.cel.values import MAX_INT, MIN_INT, opaque

MAX_DIGITS = 100  # and the largest exponent
QUANTITY = Type("kubernetes.Quantity")

_NANO = -9
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_FORM = re.compile(r"([+-]?)([0-9]*+)(?:\.([0-9]*+))?(?:[eE]([+-]?[0-9]++)|([KMGTPE]i|[numkMGTPE]|))")


@opaque(QUANTITY)
@dataclass(frozen=True, slots=True)
class Quantity:
    nanos: int
    exponent: int = field(compare=False)
    is_small: bool = field(compare=False)  # whether Kubernetes has its digits in 64 bits

    @property
    def digits(self) -> int:
        return self.nanos // int(10 ** (self.exponent - _NANO))


def _parse(text: str) -> Quantity | None:
    if not text or not (match := _FORM.fullmatch(text)):
        return None
    sign, written_whole, fraction, power, suffix = match.groups("")
    whole = written_whole.lstrip("0") or "0"
    if max(len(whole + fraction), len(power)) > MAX_DIGITS or abs(int(power or 0)) > MAX_DIGITS:
        raise LimitExceeded(f"a quantity's digits or exponent are above the limit of {MAX_DIGITS}")
    bits = _BINARY.get(suffix, 0)
    digits = int(whole + fraction) << bits
    exponent = (int(power) if power else _DECIMAL.get(suffix, 0)) - len(fraction)
    if bits:
        is_small = not fraction and len(whole) + bits * 3 // 10 <= 14
    else:
        is_small = len(whole + fraction) <= 18 and exponent >= _NANO
    if not (is_small or written_whole or fraction):
        return None
    nanos = digits * 10 ** (exponent - _NANO) if exponent >= _NANO else -(-digits // 10 ** (_NANO - exponent))
    if bits and nanos > MAX_INT * 10**9:
        nanos, exponent = MAX_INT * 10**9, 0
    elif not is_small:
        exponent = _NANO
    return Quantity(-nanos if sign == "-" else nanos, exponent, is_small)


def _add(left: Quantity, right: Quantity | int, sign: int) -> Quantity:
    right = right if isinstance(right, Quantity) else Quantity(right * 10**9, 0, is_small=True)
    nanos, both_small = left.nanos + sign * right.nanos, left.is_small and right.is_small
    if both_small and not (left.nanos and right.nanos):
        return Quantity(nanos, (right if right.nanos else left).exponent, is_small=True)
    exponent = min(left.exponent, right.exponent)
    unit = 10 ** (exponent - _NANO)
    fits = all(MIN_INT <= each // unit <= MAX_INT for each in (left.nanos, right.nanos, nanos))
    return Quantity(nanos, exponent, both_small and fits)


def _is_integer(quantity: Quantity) -> bool:
    return quantity.is_small and quantity.exponent >= 0 and MIN_INT <= quantity.nanos // 10**9 <= MAX_INT


def _as_integer(quantity: Quantity) -> int:
    if not _is_integer(quantity):
        raise ErrorValue(
            "Kubernetes does not hold this quantity as an integer; use asApproximateFloat() or compareTo()"
        )
    return quantity.nanos // 10**9


def _as_double(quantity: Quantity) -> float:
    power = float(10 ** abs(quantity.exponent))
    return quantity.digits * (power if quantity.exponent >= 0 else 1 / power)


def _sign(quantity: Quantity) -> int:
    return (quantity.nanos > 0) - (quantity.nanos < 0)


OVERLOADS = [
    *parsers("quantity", "isQuantity", QUANTITY, _parse, "a quantity such as 500m or 2Gi"),
    *comparisons(QUANTITY, lambda quantity: quantity.nanos),
    *(Overload(".add", (QUANTITY, other), QUANTITY, lambda _, a, b: _add(a, b, 1), 80) for other in (QUANTITY, INT)),
    *(Overload(".sub", (QUANTITY, other), QUANTITY, lambda _, a, b: _add(a, b, -1), 80) for other in (QUANTITY, INT)),
    # Kubernetes documents the method, and has only the function.
    *(Overload(name, (QUANTITY,), INT, unmetered(_sign)) for name in ("sign", ".sign")),
    Overload(".isInteger", (QUANTITY,), BOOL, unmetered(_is_integer), steps=12),
    Overload(".asInteger", (QUANTITY,), INT, unmetered(_as_integer), steps=16),
    Overload(".asApproximateFloat", (QUANTITY,), DOUBLE, unmetered(_as_double), steps=24),
]
