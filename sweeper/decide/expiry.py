"""What a source of deadlines says about an object, and the renewals and extensions that move any deadline later."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.helm import is_record
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.resources import DEPLOYMENTS
from sweeper.model.text import quoted
from sweeper.model.times import after, label_time, parse_label_time, parse_rfc3339
from sweeper.model.verdict import Check, Edit, Finding, Removal

Remove = Callable[[Object, Item, World], Removal]


class Expiry(msgspec.Struct, frozen=True):
    source: str
    """The item's `source` in the report."""
    origin: str
    """Where the deadline comes from, in words."""
    ttl: str | None = None
    deadline: datetime | None = None
    """None means never."""
    finding: Finding | None = None
    """Why the object is not due, whatever its deadline says."""
    parent: str | None = None
    """The name of the rule that gives the deadline."""
    release: str | None = None
    """The Helm release that the object stores, if the deadline is the release's."""
    applies_since: Callable[[], datetime] | None = None
    """For `plan --at`: when the source begins to give this deadline, if that can be later than today."""
    mark: Edit | None = None
    """The edit that writes a rule's deadline on the object, unless the object shows that deadline already."""
    remove: Remove | None = None
    """Plans the removal of the expired object, if that is more than a delete: an uninstall or a teardown."""
    finish: Remove | None = None
    """Plans what is left to do once the object is terminating, such as the rest of a teardown."""
    preview: Remove | None = None
    """For `explain`: in place of `remove`, the removal as it would be if the conditions were met."""
    conditions: Callable[[], list[Check]] = list
    """For `explain`: what else must be true before the object is deleted, each with its result."""


NO_ITEM = Expiry("", "")
"""The expiry that leaves an object out of the report, and keeps later sources from giving it a deadline."""


def own_ttl(obj: Object, world: World) -> dict[str, str]:
    """The label, or else the annotations, that give the object a deadline of its own. No rule overrides that."""
    if keys.TTL in obj.labels:
        return {keys.TTL: obj.labels[keys.TTL]}
    annotations = (key for peer in world.config.compat for key in keys.COMPAT_TTLS[peer])
    return {key: obj.annotations[key] for key in annotations if key in obj.annotations}


def counted_from_renewal(obj: Object, world: World, lifetime: timedelta, *starts: datetime | None) -> datetime:
    """The end of a lifetime that began with the object's creation or its latest renewal."""
    if not (start := max(filter(None, (obj.created, *starts, renewed_at(obj, world))), default=None)):
        raise ValueError("the object has no creationTimestamp to count from")
    return after(start, lifetime)


def renewed_at(obj: Object, world: World) -> datetime | None:
    """The latest readable renewal. `postponed` reports the unreadable ones."""
    latest = None
    for key in world.config.renew_from:
        if key in obj.annotations:
            with suppress(Finding):
                latest = max(filter(None, (latest, annotated_time(obj, key))))
    return latest


def postponed(obj: Object, world: World, deadline: datetime | None) -> datetime | None:
    """The deadline after any extension on the object itself. Raises a Finding if that, or a renewal, is unreadable."""
    for key in world.config.renew_from:
        annotated_time(obj, key)
    until = kept_until(obj)
    return max(deadline, until) if deadline and until else deadline


def kept_until(obj: Object) -> datetime | None:
    """The time to which someone has extended the object. Raises a Finding if that is unreadable."""
    until = annotated_time(obj, keys.KEEP_UNTIL)
    if keys.EXTENDED not in obj.labels:
        return until
    revision, _, time = obj.labels[keys.EXTENDED].rpartition(".")
    if revision and (revision != obj.labels.get("version") or obj.labels.get("status") == "superseded"):
        return until
    try:
        return max(filter(None, (until, parse_label_time(time))))
    except ValueError as error:
        problem = f"the label {keys.EXTENDED} is {quoted(obj.labels[keys.EXTENDED])}: {error}, or remove the label"
        raise Finding("invalid", "InvalidTTL", problem) from None


def extended_label(obj: Object, until: datetime) -> str | None:
    """The value of `sweeper/extended`, for an object that can lose its annotations, and `sweeper/keep-until` with them.

    `kubectl rollout undo` replaces a Deployment's annotations, and `helm test` drops those of a release's record. An
    upgrade copies a record's labels to the next revision, so there the value names the revision for which it counts.
    """
    if is_record(obj) and (revision := obj.labels.get("version", "")).isdecimal():
        return f"{revision}.{label_time(until)}"
    return label_time(until) if obj.resource.name == DEPLOYMENTS else None


def annotated_time(obj: Object, key: str) -> datetime | None:
    if key not in obj.annotations:
        return None
    try:
        return parse_rfc3339(obj.annotations[key])
    except ValueError as error:
        raise unreadable(obj, key, str(error)) from None


def unreadable(obj: Object, annotation: str, advice: str) -> Finding:
    value = quoted(obj.annotations[annotation])
    return Finding("invalid", "InvalidAnnotation", f"the annotation {annotation} is {value}: {advice}")


MISPLACED = f"{keys.TTL} is under annotations, where it does nothing: move it to labels"


def require_well_placed(obj: Object) -> None:
    if keys.KEEP in obj.annotations:
        raise _misplaced(keys.KEEP, "annotations", "labels")
    for key in (keys.KEEP_UNTIL, keys.RENEWED_AT):
        if key in obj.labels:
            raise _misplaced(key, "labels", "annotations, with a time such as 2027-01-31T15:30:00Z")


def _misplaced(key: str, place: str, right_place: str) -> Finding:
    problem = f"{key} is under {place}, where it does nothing: move it to {right_place}"
    return Finding("invalid", "InvalidAnnotation", problem)
