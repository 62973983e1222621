"""Annotations that record a time together with the object that the time is about.

A Deployment copies its annotations to its ReplicaSets, and many operators do the same. So the value names its object,
as in `2027-01-31T15:30:00Z Deployment/web`, and it is ignored on any other object.
"""

from datetime import datetime

from sweeper.model.objects import Object
from sweeper.model.times import parse_rfc3339, rfc3339


def stamp(obj: Object, time: datetime) -> str:
    """The annotation's value for this object."""
    return f"{rfc3339(time)} {_subject(obj)}"


def stamped_time(obj: Object, key: str) -> datetime | None:
    """The time in the annotation `key`. None if the annotation is absent, unreadable or about another object."""
    time, _, subject = obj.annotations.get(key, "").partition(" ")
    try:
        return parse_rfc3339(time) if subject == _subject(obj) else None
    except ValueError:
        return None


def _subject(obj: Object) -> str:
    return f"{obj.resource.kind}/{obj.name}"
