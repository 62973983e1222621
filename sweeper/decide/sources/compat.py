"""The annotations of kube-janitor and k8s-ttl-controller, each read by its own grammar."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from sweeper.decide.expiry import Expiry, annotated_time, counted_from_renewal, set_later_at, unknown_start, unreadable
from sweeper.decide.parts import Source
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.durations import DAY_UNITS, parse_duration, parse_go_duration
from sweeper.model.lookup import Projection, Query
from sweeper.model.objects import Object
from sweeper.model.times import parse_iso
from sweeper.model.verdict import Finding

_JANITOR_TIME = re.compile(r"\d{4}-\d\d-\d\d(T([01]\d|2[0-3]):\d\d(:\d\dZ)?)?", re.ASCII)


def _janitor_ttl(text: str) -> timedelta | None:
    if text.lower() == "forever":
        return None
    if not re.fullmatch(r"[0-9]{1,99}[smhdw]", text):
        raise ValueError("write one whole number and one of s, m, h, d or w, or forever")
    return parse_duration(text) or None  # to kube-janitor, zero is never


def _janitor_expires(text: str) -> datetime:
    return parse_iso(text, _JANITOR_TIME, "write a UTC time as 2027-01-31T15:30:00Z, 2027-01-31T15:30 or 2027-01-31")


def _twin_ttl(text: str) -> timedelta:
    lifetime = parse_go_duration(text, DAY_UNITS)
    if lifetime is None or text.startswith("-"):
        raise ValueError("write a duration in lower case, such as 90m, 1.5d or 1w2d")
    return lifetime


_READERS: dict[str, dict[str, Callable[[str], timedelta | datetime | None]]] = {
    "kube-janitor": {keys.JANITOR_TTL: _janitor_ttl, keys.JANITOR_EXPIRES: _janitor_expires},
    "k8s-ttl-controller": {keys.TWIN_TTL: _twin_ttl},
}
_KEYS = tuple(key for readers in _READERS.values() for key in readers)


def searches(world: World) -> Iterator[Query]:
    if wanted := [key for peer in world.config.compat for key in _READERS[peer]]:
        annotated = Projection("compat", lambda obj: any(key in obj.annotations for key in wanted))
        for resource in world.catalog.sweepable:
            if not resource.has_own_ttl:
                yield from world.candidate_queries(resource, only=annotated)


def expiry(obj: Object, world: World) -> Expiry | None:
    """The earliest deadline among the annotations, since each of them deletes on its own."""
    expiries = []
    for peer in world.config.compat:
        for key, read in _READERS[peer].items():
            if (text := obj.annotations.get(key)) is None:
                continue
            origin = f"the annotation {key}"
            try:
                expiries.append(_dated(Expiry("annotation", origin, text), key, read(text), obj, world))
            except ValueError as error:
                return Expiry("annotation", origin, text, finding=unreadable(obj, key, str(error)))
            except Finding as finding:
                return Expiry("annotation", origin, text, finding=finding)
    return min(expiries, key=lambda found: (found.deadline is None, found.deadline or world.now)) if expiries else None


def _dated(undated: Expiry, key: str, ttl: timedelta | datetime | None, obj: Object, world: World) -> Expiry:
    if not isinstance(ttl, timedelta):
        return replace(undated, deadline=ttl)
    set_at = set_later_at(obj, key, ttl)
    refreshed = annotated_time(obj, keys.TWIN_REFRESHED_AT) if key == keys.TWIN_TTL else None
    deadline = counted_from_renewal(obj, world, ttl, set_at, refreshed)
    doubt = unknown_start(obj, ttl, deadline, world)
    return replace(undated, deadline=deadline, finding=doubt, set_at=set_at, is_duration=True)


def near_miss(obj: Object, world: World) -> str | None:
    key = next((key for key in _KEYS if key in obj.annotations), None)
    return key and f"it has the annotation {key}, which counts only with `compat` in the config"


SOURCE = Source(expiry=expiry, searches=searches, marks=_KEYS, advice={}, near_miss=near_miss)
