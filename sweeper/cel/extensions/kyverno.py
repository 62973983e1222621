"""What Kyverno's policies have beyond Kubernetes: `time.now()`, and cel-go's `math` and `base64`."""

import base64
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import Frame
from sweeper.cel.lists import extreme
from sweeper.cel.overloads import Overload, linear, unmetered
from sweeper.cel.times import from_datetime
from sweeper.cel.typesystem import BOOL, BYTES, DOUBLE, DYN, INT, STRING, TIMESTAMP, UINT, list_of
from sweeper.cel.values import MAX_INT, MAX_UINT, NUMBERS, Uint, as_double, checked_int

_NUMBER_TYPES = (INT, UINT, DOUBLE)


def _extreme(replace_when: int, frame: Frame, items: list[Any]) -> Any:
    frame.spend(4 * len(items))
    if not items or not all(type(item) in NUMBERS and item == item for item in items):  # NaN is not equal to itself
        raise ErrorValue("math.greatest() and math.least() take one or more numbers")
    return extreme(replace_when, frame, items)


def _rounding(name: str, to_whole: Callable[[float], float]) -> Overload:
    def run(_: Frame, value: float) -> float:
        return math.copysign(to_whole(value), value) if math.isfinite(value) else value

    return Overload(name, (DOUBLE,), DOUBLE, run)


def _round_half_away(value: float) -> float:
    fraction, whole = math.modf(abs(value))
    return whole + (fraction >= 0.5)


def _sign(value: Any) -> Any:
    return type(value)((value > 0) - (value < 0)) if value == value else value


def _square_root(value: float) -> float:
    return math.sqrt(as_double(value)) if value >= 0 else math.nan


def _bitwise(function: Callable[..., int], _: Frame, first: int, *others: int) -> int:
    """Go's result in 64 bits, of the first argument's type."""
    bits = function(first & MAX_UINT, *others) & MAX_UINT
    return Uint(bits) if type(first) is Uint else bits if bits <= MAX_INT else bits - 2**64


def _shift(function: Callable[[int, int], int], bits: int, places: int) -> int:
    if places < 0:
        raise ErrorValue("bits cannot be shifted by {} places", places)
    return function(bits, min(places, 64))


def _decode(text: str) -> bytes:
    """The padding may be left out, and line breaks are skipped."""
    text = text.replace("\r", "").replace("\n", "")
    padded = text if "=" in text else text + "=" * (-len(text) % 4)
    try:
        if len(padded) % 4 == 0 and not padded.endswith("==="):
            return base64.b64decode(padded, validate=True)
    except ValueError:
        pass
    raise ErrorValue("the text is not base64")


OVERLOADS = [
    Overload("time.now", (), TIMESTAMP, lambda frame: from_datetime(frame.time), steps=30),
    Overload("base64.decode", (STRING,), BYTES, linear(_decode), steps=40),
    Overload("base64.encode", (BYTES,), STRING, linear(lambda data: base64.b64encode(data).decode()), steps=24),
    Overload("math.greatest", (list_of(DYN),), DYN, partial(_extreme, -1), steps=24),
    Overload("math.least", (list_of(DYN),), DYN, partial(_extreme, 1), steps=24),
    *(
        Overload(name, (type_,), type_, lambda _, value: value)
        for name in ("math.greatest", "math.least")
        for type_ in _NUMBER_TYPES
    ),
    _rounding("math.ceil", math.ceil),
    _rounding("math.floor", math.floor),
    _rounding("math.round", _round_half_away),
    _rounding("math.trunc", math.trunc),
    Overload("math.isInf", (DOUBLE,), BOOL, unmetered(math.isinf)),
    Overload("math.isNaN", (DOUBLE,), BOOL, unmetered(math.isnan)),
    Overload("math.isFinite", (DOUBLE,), BOOL, unmetered(math.isfinite)),
    Overload("math.abs", (INT,), INT, lambda _, value: checked_int(abs(value))),
    Overload("math.abs", (UINT,), UINT, lambda _, value: value),
    Overload("math.abs", (DOUBLE,), DOUBLE, unmetered(abs)),
    *(Overload("math.sign", (type_,), type_, unmetered(_sign)) for type_ in _NUMBER_TYPES),
    *(Overload("math.sqrt", (type_,), DOUBLE, unmetered(_square_root)) for type_ in _NUMBER_TYPES),
    *(
        Overload(name, params, type_, partial(_bitwise, function), steps=20)
        for type_ in (INT, UINT)
        for name, params, function in (
            ("math.bitAnd", (type_, type_), operator.and_),
            ("math.bitOr", (type_, type_), operator.or_),
            ("math.bitXor", (type_, type_), operator.xor),
            ("math.bitNot", (type_,), operator.invert),
            ("math.bitShiftLeft", (type_, INT), partial(_shift, operator.lshift)),
            ("math.bitShiftRight", (type_, INT), partial(_shift, operator.rshift)),
        )
    ),
]
