"""Durations. A value means the same here as in Kyverno. A value that Kyverno misreads, such as 1.5d, is refused."""

import re
from collections.abc import Mapping
from datetime import timedelta
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fractions import Fraction

_SECOND = 10**9
_HOUR = 3600 * _SECOND
_LONGEST = 2**63 - 1  # nanoseconds; beyond it Kyverno wraps around and deletes at once
_MAX_LENGTH = 100

GO_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": _SECOND, "m": 60 * _SECOND, "h": _HOUR}
DAY_UNITS = GO_UNITS | {"d": 24 * _HOUR, "w": 168 * _HOUR}
_WORDS = {
    "ns": "nano nanos nanosecond nanoseconds",
    "us": "micro micros microsecond microseconds",
    "ms": "milli millis millisecond milliseconds",
    "s": "sec secs second seconds",
    "m": "min mins minute minutes",
    "h": "hr hour hours",
    "d": "day days",
    "w": "wk week weeks",
}
_KYVERNO_UNITS = {word: DAY_UNITS[unit] for unit, words in _WORDS.items() for word in (unit, *words.split())}

_DECIMAL_PART = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([a-zµμ]+)")
_WHOLE_PART = re.compile(r"([0-9]+) ?([A-Za-z]+) ?")


class Duration:
    """A length of time that remembers how it was written."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.delta = parse_duration(text)


def parse_duration(text: str) -> timedelta:
    if (delta := parse_go_duration(text, GO_UNITS)) is not None:
        return delta
    parts = _parts(_WHOLE_PART, text)
    if any(unit == "M" for _, unit in parts):
        raise ValueError('"M" could be minutes or months: write "m" for minutes, or count in days')
    if parts and all(unit.lower() in _KYVERNO_UNITS for _, unit in parts):
        return _delta(sum(int(number) * _KYVERNO_UNITS[unit.lower()] for number, unit in parts))
    if _parts(_DECIMAL_PART, text.lower()) and "." in text:
        raise ValueError("a fraction works only with a lower-case h, m or s: write 36h or 1d12h, not 1.5d")
    raise ValueError("write whole numbers with the units s, m, h, d or w, such as 30m or 1d12h")


def parse_go_duration(text: str, units: Mapping[str, int]) -> timedelta | None:
    """Go's grammar over the given units, or None if the text is not written in it."""
    unsigned = text[1:] if text.startswith(("+", "-")) else text
    parts = [("0", "s")] if unsigned == "0" else _parts(_DECIMAL_PART, unsigned)
    if not parts or any(unit not in units for _, unit in parts):
        return None
    delta = _delta(sum(_exactly(number) * units[unit] for number, unit in parts))
    return -delta if text.startswith("-") else delta


def _parts(part: re.Pattern[str], text: str) -> list[tuple[str, str]]:
    """The (number, unit) pairs of a text that consists of nothing else."""
    return [] if len(text) > _MAX_LENGTH or part.sub("", text) else part.findall(text)


def _exactly(number: str) -> "int | Fraction":
    if "." not in number:
        return int(number)
    from fractions import Fraction  # Few durations have a fraction, and this is slow to load.

    return Fraction(number)


def _delta(nanoseconds: "int | Fraction") -> timedelta:
    if nanoseconds > _LONGEST:
        raise ValueError("the longest duration is 106751d, about 292 years")
    return timedelta(microseconds=-(-nanoseconds // 1000))


def brief(delta: timedelta) -> str:
    """The two largest units, as kubectl shows an age."""
    seconds = int(abs(delta.total_seconds()))
    units = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
    for (unit, size), (smaller, smaller_size) in pairwise(units):
        if seconds >= size:
            whole, rest = seconds // size, seconds % size // smaller_size
            return f"{whole}{unit}" + (f"{rest}{smaller}" if rest and whole < 10 else "")
    return f"{seconds}s"
