"""Timestamps and durations, to the nanosecond, read and written as Go does."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import Frame
from sweeper.cel.overloads import Overload, unmetered
from sweeper.cel.typesystem import DURATION, INT, STRING, TIMESTAMP
from sweeper.cel.values import EPOCH, MAX_INT, MIN_INT, Duration, Timestamp

SECOND = 10**9
_DAY_SECONDS = 86_400
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 and 9999
_EPOCH_DAY = EPOCH.toordinal()
# The calendar repeats every 400 years. That lets datetime serve the years 0 and 10000, which an offset can reach.
_CYCLE_DAYS = 146_097
_MICROSECOND = timedelta(microseconds=1)

# Nearly every timestamp has this form, which datetime reads as Go does, and much faster than we could.
_KUBERNETES_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:\d\dZ", re.ASCII)
# Go also takes a one-digit hour, and a comma before the fraction.
_TIMESTAMP = re.compile(r"(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?(?:Z|([+-])(\d\d):(\d\d))", re.ASCII)
_DURATION_PART = re.compile(r"(?=\.?\d)0*+(\d{0,19})(?:\.(\d*+))?(ns|us|µs|μs|ms|s|m|h)", re.ASCII)
_UNITS = {"ns": 1, "us": 1000, "µs": 1000, "μs": 1000, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_OFFSET = re.compile(r"([+-]?\d{1,6}):([+-]?\d{1,6})", re.ASCII)
_ZONE_NAME = re.compile(r"[\w+-]{1,32}(?:/[\w+-]{1,32}){0,3}", re.ASCII)


def checked_duration(nanoseconds: int) -> Duration:
    if MIN_INT <= nanoseconds <= MAX_INT:
        return Duration(nanoseconds)
    raise ErrorValue("duration overflow: the longest is about 292 years")


def checked_timestamp(nanoseconds: int, offset: int = 0) -> Timestamp:
    if not _FIRST_SECOND <= nanoseconds // SECOND <= _LAST_SECOND:
        raise ErrorValue("timestamp overflow: the year must be from 1 to 9999")
    timestamp = Timestamp(nanoseconds)
    if offset:
        timestamp.offset = offset
    return timestamp


def shifted(timestamp: Timestamp, nanoseconds: int) -> Timestamp:
    return checked_timestamp(timestamp + nanoseconds, timestamp.offset)


def from_datetime(time: datetime) -> Timestamp:
    return checked_timestamp((time - EPOCH) // _MICROSECOND * 1000)


def parse_timestamp(text: str) -> Timestamp:
    if _KUBERNETES_TIMESTAMP.fullmatch(text):
        try:
            return Timestamp(int(datetime.fromisoformat(text).timestamp()) * SECOND)
        except ValueError:
            pass
    if match := _TIMESTAMP.fullmatch(text):
        year, month, day, hour, minute, second = map(int, match.group(1, 2, 3, 4, 5, 6))
        fraction, sign, zone_hours, zone_minutes = match.groups("0")[6:]
        days = _day_number(year, month, day)
        zone_is_valid = int(zone_hours) <= 24 and int(zone_minutes) <= 60
        if days is not None and hour < 24 and minute < 60 and second < 60 and zone_is_valid:
            offset = (int(zone_hours) * 3600 + int(zone_minutes) * 60) * (-1 if sign == "-" else 1)
            seconds = days * _DAY_SECONDS + hour * 3600 + minute * 60 + second - offset
            return checked_timestamp(seconds * SECOND + int(fraction[:9].ljust(9, "0")), offset)
    raise ErrorValue('"{}" is not a timestamp such as 2027-01-31T15:30:00Z', text)


def _day_number(year: int, month: int, day: int) -> int | None:
    try:
        return date(400 + year % 400, month, day).toordinal() + (year // 400 - 1) * _CYCLE_DAYS - _EPOCH_DAY
    except ValueError:
        return None


def parse_duration(text: str) -> Duration:
    position = 1 if text.startswith(("+", "-")) else 0
    if text[position:] == "0":
        return Duration(0)
    total = 0
    while match := _DURATION_PART.match(text, position):
        whole, fraction, unit = match.groups("")
        fraction = fraction[:18]
        # Go computes the fraction in floating point, and the last nanosecond depends on that.
        total += int(whole or 0) * _UNITS[unit] + int(int(fraction or 0) * (_UNITS[unit] / 10.0 ** len(fraction)))
        position = match.end()
        if position == len(text):
            return checked_duration(-total if text[0] == "-" else total)
    raise ErrorValue('"{}" is not a duration such as 1h30m; the units are h, m, s, ms, us and ns', text)


def in_units(duration: int, unit: int) -> float:
    """As Go's Duration.Seconds() and its like, rounding included."""
    whole, rest = divmod(abs(duration), unit)
    return (whole + rest / unit) * (-1 if duration < 0 else 1)


class _WallClock(NamedTuple):
    year: int
    time: datetime  # right in all but its year
    nanosecond: int


def _wall_clock(timestamp: Timestamp, offset: int) -> _WallClock:
    seconds, nanosecond = divmod(timestamp, SECOND)
    cycles, seconds = divmod(seconds + offset, _CYCLE_DAYS * _DAY_SECONDS)
    time = EPOCH + timedelta(seconds=seconds)
    return _WallClock(time.year + 400 * cycles, time, nanosecond)


def format_timestamp(timestamp: Timestamp) -> str:
    year, time, nanosecond = _wall_clock(timestamp, timestamp.offset)
    fraction = f".{nanosecond:09}".rstrip("0") if nanosecond else ""
    hours, minutes = divmod(abs(timestamp.offset) // 60, 60)
    zone = f"{'-' if timestamp.offset < 0 else '+'}{hours:02}:{minutes:02}" if timestamp.offset else "Z"
    return f"{year:04}{time.isoformat()[4:19]}{fraction}{zone}"


def _offset_in(frame: Frame, zone: str, timestamp: Timestamp) -> int:
    if zone in ("", "UTC", "Local"):  # "Local" is UTC in VTEX's image; an answer must not depend on the machine
        return 0
    if match := _OFFSET.fullmatch(zone):
        return int(match[1]) * 3600 + int(match[2]) * (-60 if zone[0] == "-" else 60)
    rules = _load_zone(zone) if _ZONE_NAME.fullmatch(zone) else None
    if rules is None:
        frame.spend(5000)  # the search went to the disk
        raise ErrorValue('unknown time zone "{}"; use a name such as Europe/Paris or an offset such as +01:00', zone)
    seconds = min(max(timestamp // SECOND, _FIRST_SECOND + 2 * _DAY_SECONDS), _LAST_SECOND - 2 * _DAY_SECONDS)
    offset = (EPOCH + timedelta(seconds=seconds)).astimezone(rules).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@lru_cache(maxsize=1024)
def _load_zone(name: str) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):  # no such file, or one that is no zone: zoneinfo has many ways
        return None


def _getter(name: str, part: Callable[[_WallClock], int]) -> Iterator[Overload]:
    def as_written(_: Frame, timestamp: Timestamp) -> int:
        return part(_wall_clock(timestamp, timestamp.offset))

    def in_zone(frame: Frame, timestamp: Timestamp, zone: str) -> int:
        return part(_wall_clock(timestamp, _offset_in(frame, zone, timestamp)))

    yield Overload(name, (TIMESTAMP,), INT, as_written, steps=40)
    yield Overload(name, (TIMESTAMP, STRING), INT, in_zone, steps=80)


def _total(name: str, unit: str) -> Overload:
    return Overload(name, (DURATION,), INT, unmetered(lambda duration: int(in_units(duration, _UNITS[unit]))), steps=16)


OVERLOADS = [
    *_getter(".getFullYear", lambda clock: clock.year),
    *_getter(".getMonth", lambda clock: clock.time.month - 1),
    *_getter(".getDayOfYear", lambda clock: clock.time.timetuple().tm_yday - 1),
    *_getter(".getDayOfMonth", lambda clock: clock.time.day - 1),
    *_getter(".getDate", lambda clock: clock.time.day),
    *_getter(".getDayOfWeek", lambda clock: clock.time.isoweekday() % 7),
    *_getter(".getHours", lambda clock: clock.time.hour),
    *_getter(".getMinutes", lambda clock: clock.time.minute),
    *_getter(".getSeconds", lambda clock: clock.time.second),
    *_getter(".getMilliseconds", lambda clock: clock.nanosecond // 10**6),
    _total(".getHours", "h"),
    _total(".getMinutes", "m"),
    _total(".getSeconds", "s"),
    Overload(".getMilliseconds", (DURATION,), INT, lambda _, d: abs(d) // 10**6 * (-1 if d < 0 else 1)),
]
