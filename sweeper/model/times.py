"""Points in time, in a label's format and in RFC 3339."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from sweeper.model.durations import brief, parse_duration

_END_OF_TIME = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
# Matched whole before any library sees them: every date parser forgives more than Kyverno and RFC 3339 do.
_LABEL_TIME = re.compile(r"\d{4}-\d\d-\d\d(T([01]\d|2[0-3])\d{4}Z)?", re.ASCII)
_RFC3339 = re.compile(r"\d{4}-\d\d-\d\d[Tt]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,9})?([Zz]|[+-]\d\d:\d\d)", re.ASCII)
_LOOKS_LIKE_A_DATE = re.compile(r"\d+-\d+|\d{8}T")


@lru_cache(maxsize=4096)
def looks_like_a_date(ttl: str) -> bool:
    return bool(_LOOKS_LIKE_A_DATE.match(ttl))


@lru_cache(maxsize=4096)
def parse_ttl(text: str) -> timedelta | datetime:
    if looks_like_a_date(text):
        return parse_label_time(text)
    if " " in text or text.startswith(("+", "-")) or len(text) > 63:
        raise ValueError("Kubernetes takes no label with a space, a sign or more than 63 characters")
    return parse_duration(text)


def parse_label_time(text: str) -> datetime:
    """Most passes read no other kind of time, and the standard parser spares them the import of dateutil."""
    advice = "write a UTC time as 2027-01-31 or 2027-01-31T153000Z"
    return _parse(text, _LABEL_TIME, advice, lambda text: datetime.fromisoformat(text.replace("-", "")))


def parse_rfc3339(text: str) -> datetime:
    return parse_iso(text, _RFC3339, "write an RFC 3339 time, such as 2027-01-31T15:30:00Z")


def parse_iso(text: str, form: re.Pattern[str], advice: str) -> datetime:
    """An ISO 8601 time of the given form; UTC unless it says otherwise."""
    from dateutil.parser import isoparse

    return _parse(text, form, advice, isoparse)


def _parse(text: str, form: re.Pattern[str], advice: str, parser: Callable[[str], datetime]) -> datetime:
    if not form.fullmatch(text):
        raise ValueError(advice)
    try:
        moment = parser(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"there is no such day or time: {advice}") from None


def rfc3339(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def day(moment: datetime) -> str:
    return moment.date().isoformat()


def label_time(moment: datetime) -> str:
    return rfc3339(moment).replace(":", "")


def after(moment: datetime, delta: timedelta) -> datetime:
    try:
        return moment + delta
    except OverflowError:
        return _END_OF_TIME


def relative(moment: datetime, now: datetime) -> str:
    return f"{brief(now - moment)} ago" if moment < now else f"in {brief(moment - now)}"
