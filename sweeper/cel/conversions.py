"""`int()`, `string()` and the other conversions. Text is read and written as Go does, not as Python does."""

import math
import re
from collections.abc import Callable
from typing import Any

from sweeper.cel import times
from sweeper.cel.errors import ErrorValue
from sweeper.cel.overloads import Overload, linear, unmetered
from sweeper.cel.typesystem import BOOL, BYTES, DOUBLE, DURATION, DYN, INT, STRING, TIMESTAMP, TYPE, UINT, A
from sweeper.cel.values import (
    MAX_INT,
    MAX_UINT,
    MIN_INT,
    TYPE_OF,
    Duration,
    Timestamp,
    Uint,
    as_double,
    checked_int,
    checked_uint,
    type_of,
    utf8,
)

_INTEGER = re.compile(r"([+-]?)(?=[0-9])0*+([0-9]{0,20})")
_DECIMAL = re.compile(r"[+-]?[0-9_.]++(?:e[+-]?[0-9_]++)?", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f.]++p[+-]?[0-9]++", re.IGNORECASE)
_NOT_FINITE = re.compile(r"[+-]?inf(?:inity)?|nan", re.IGNORECASE | re.ASCII)
_BOOLS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_BOOLS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)


def _parse_int(text: str) -> int:
    match = _INTEGER.fullmatch(text)
    if match and MIN_INT <= (value := int(f"{match[1]}0{match[2]}")) <= MAX_INT:
        return value
    raise ErrorValue('"{}" is not an int', text)


def _parse_uint(text: str) -> Uint:
    match = _INTEGER.fullmatch(text)
    if match and not match[1] and (value := int(f"0{match[2]}")) <= MAX_UINT:
        return Uint(value)
    raise ErrorValue('"{}" is not a uint', text)


def _parse_double(text: str) -> float:
    if _NOT_FINITE.fullmatch(text):
        return float(text)
    try:
        if _HEXADECIMAL.fullmatch(text):
            return float.fromhex(text)
        if _DECIMAL.fullmatch(text) and math.isfinite(value := float(text)):
            return value
    except (ValueError, OverflowError):
        pass
    raise ErrorValue('"{}" is not a double', text)


def _parse_bool(text: str) -> bool:
    if text not in _BOOLS:
        raise ErrorValue('"{}" is not a bool', text)
    return _BOOLS[text]


def _double_to_int(value: float) -> int:
    if not -(2.0**63) < value < 2.0**63:
        raise ErrorValue("integer overflow")
    return int(value)


def _double_to_uint(value: float) -> Uint:
    if not 0 <= value < 2.0**64:
        raise ErrorValue("unsigned integer overflow")
    return Uint(value)


def _int_to_duration(_: int) -> Duration:
    """cel-go declares this overload, and then has no implementation for it."""
    raise ErrorValue('an int is not a duration; write a unit, as in duration("60s")')


def _decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ErrorValue("the bytes are not valid UTF-8") from None


def _shortest(value: float) -> tuple[str, str, int]:
    """The sign, the fewest digits that identify the value, and the power of ten of the first of them."""
    mantissa, _, exponent = repr(abs(value)).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    power = int(exponent or 0) + len(digits) - len(fraction) - 1 if digits else 0
    return "-" if math.copysign(1, value) < 0 else "", digits.rstrip("0") or "0", power


def _without_exponent(value: float) -> str:
    sign, digits, power = _shortest(value)
    if power < 0:
        return f"{sign}0.{'0' * (-power - 1)}{digits}"
    return f"{sign}{digits[: power + 1].ljust(power + 1, '0')}.{digits[power + 1 :]}".rstrip(".")


def _format_double(value: float) -> str:
    """Go's %g."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"
    sign, digits, power = _shortest(value)
    if -4 <= power < 6:
        return _without_exponent(value)
    return f"{sign}{digits[0]}.{digits[1:]}".rstrip(".") + f"e{power:+03}"


TO_STRING: dict[type, Callable[[Any], str]] = {
    str: str,
    bool: lambda value: "true" if value else "false",
    bytes: _decode,
    float: _format_double,
    int: str,
    Uint: str,
    Duration: lambda value: _without_exponent(times.in_units(value, times.SECOND)) + "s",
    Timestamp: times.format_timestamp,
}

OVERLOADS = [
    *(
        Overload(str(type_), (type_,), type_, lambda _, value: value)
        for type_ in (BOOL, BYTES, DOUBLE, DURATION, INT, STRING, TIMESTAMP, UINT)
    ),
    Overload("dyn", (A,), DYN, lambda _, value: value),
    Overload("type", (A,), TYPE, unmetered(type_of)),
    Overload("bool", (STRING,), BOOL, unmetered(_parse_bool)),
    Overload("bytes", (STRING,), BYTES, linear(utf8), steps=20),
    Overload("double", (INT,), DOUBLE, unmetered(as_double)),
    Overload("double", (UINT,), DOUBLE, unmetered(as_double)),
    Overload("double", (STRING,), DOUBLE, linear(_parse_double, 0.5), steps=25),
    Overload("duration", (INT,), DURATION, unmetered(_int_to_duration)),
    Overload("duration", (STRING,), DURATION, linear(times.parse_duration, 12), steps=20),
    Overload("int", (DOUBLE,), INT, unmetered(_double_to_int)),
    Overload("int", (DURATION,), INT, unmetered(int)),
    Overload("int", (STRING,), INT, linear(_parse_int), steps=25),
    Overload("int", (TIMESTAMP,), INT, lambda _, value: value // times.SECOND),
    Overload("int", (UINT,), INT, lambda _, value: checked_int(int(value))),
    Overload("timestamp", (INT,), TIMESTAMP, lambda _, value: times.checked_timestamp(value * times.SECOND)),
    Overload("timestamp", (STRING,), TIMESTAMP, linear(times.parse_timestamp, 0.25), steps=40),
    Overload("uint", (DOUBLE,), UINT, unmetered(_double_to_uint)),
    Overload("uint", (INT,), UINT, unmetered(checked_uint)),
    Overload("uint", (STRING,), UINT, linear(_parse_uint), steps=25),
    Overload("string", (BYTES,), STRING, linear(_decode), steps=20),
    *(
        Overload("string", (TYPE_OF[cls],), STRING, unmetered(TO_STRING[cls]), steps=40)
        for cls in (bool, float, int, Uint, Duration, Timestamp)
    ),
]
