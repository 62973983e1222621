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
from sweeper.model.stamps import stamped_notice
from sweeper.model.text import quoted
from sweeper.model.times import after, parse_label_time, parse_rfc3339
from sweeper.model.verdict import Check, Edit, Finding, Removal

Remove = Callable[[Object, Item, World], Removal]

STAY_KEYS = frozenset([keys.KEEP, keys.KEEP_UNTIL, keys.EXTENDED])
"""The labels and annotations with which an object asks to stay."""
START_UNKNOWN = "StartUnknown"
_LONG_OVERDUE = timedelta(days=1, hours=1)  # A daily pass comes sooner than this.
_NO_RECORD = "it is older than its TTL, and the server has no record of when the TTL was set: give it a date as its TTL"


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
    propagation: str = "Background"
    """The propagation policy with which the object is deleted, unless its annotation asks for another."""
    release: str | None = None
    """The Helm release that the object stores, if the deadline is the release's."""
    set_at: datetime | None = None
    """When the object got its TTL, if that was after its creation, so that the duration counts from then."""
    is_duration: bool = False
    """The TTL is a label or annotation with a duration, and not a date."""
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
    return {keys.TTL: obj.labels[keys.TTL]} if keys.TTL in obj.labels else compat_ttls(obj, world)


def compat_ttls(obj: Object, world: World) -> dict[str, str]:
    """The object's annotations that give it a deadline under the config's `compat`."""
    annotations = (key for peer in world.config.compat for key in keys.COMPAT_TTLS[peer])
    return {key: obj.annotations[key] for key in annotations if key in obj.annotations}


def set_later_at(obj: Object, key: str, lifetime: timedelta) -> datetime | None:
    """When the label or annotation `key` was added to the object. None if its duration counts from the creation.

    The server's record of a redeploy that changes something looks the same as that of one that brings the TTL. So a
    redeploy counts only if the duration had run out by then, and the object would otherwise be deleted at once.
    """
    if not (obj.ttl_writes and obj.created):
        return None
    # Helm labels a record when it creates it. It rewrites the record in `helm test`, and when an uninstall begins.
    ran_out = None if is_record(obj) else after(obj.created, lifetime)
    writes = (write for write in obj.ttl_writes if write.key == key)
    return max((write.time for write in writes if write.is_edit or (ran_out and ran_out <= write.time)), default=None)


def unknown_start(obj: Object, lifetime: timedelta, deadline: datetime, world: World) -> Finding | None:
    """Hold an expired object that may have got its TTL a moment ago.

    The server keeps no `managedFields` for an object that was created empty, as by `kubectl create serviceaccount`. If
    such an object is long overdue, its TTL is probably new, since a regular pass would otherwise have deleted it.

    No extension or renewal lifts the hold. Any editor may write one, and it does not say when the TTL really ends.
    """
    if obj.time_of_ttl == "recorded" or world.now < deadline:
        return None
    if obj.time_of_ttl == "never recorded" and obj.created:
        # A notice shows that a pass saw the TTL by then, and has made the object wait since.
        seen = notice.started if (notice := stamped_notice(obj)) else world.today
        if seen < after(after(obj.created, lifetime), _LONG_OVERDUE):
            return None
    return Finding("held", START_UNKNOWN, _NO_RECORD)


def counted_from_renewal(obj: Object, world: World, lifetime: timedelta, *starts: datetime | None) -> datetime:
    """The end of a lifetime that began with the latest of the object's creation, `starts` and its renewals."""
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
    if keys.RENEWED in obj.labels:
        with suppress(Finding):
            latest = max(filter(None, (latest, labelled_time(obj, keys.RENEWED))))
    return latest


def postponed(obj: Object, world: World, deadline: datetime | None) -> datetime | None:
    """The deadline after any extension on the object itself. Raises a Finding if that, or a renewal, is unreadable."""
    for key in world.config.renew_from:
        if key in obj.annotations:
            annotated_time(obj, key)
    if keys.RENEWED in obj.labels:
        labelled_time(obj, keys.RENEWED)
    until = kept_until(obj)
    return max(deadline, until) if deadline and until else deadline


def kept_until(obj: Object) -> datetime | None:
    """The time to which someone has extended the object. Raises a Finding if that is unreadable."""
    if keys.KEEP_UNTIL not in obj.annotations and keys.EXTENDED not in obj.labels:
        return None
    annotated, labelled = annotated_time(obj, keys.KEEP_UNTIL), labelled_time(obj, keys.EXTENDED)
    return max(annotated, labelled) if annotated and labelled else annotated or labelled


def labelled_time(obj: Object, key: str) -> datetime | None:
    if key not in obj.labels:
        return None
    try:
        # On a Helm release's record, version 0.3.0 wrote REVISION.TIME.
        return parse_label_time(obj.labels[key].rpartition(".")[2])
    except ValueError as error:
        problem = f"the label {key} is {quoted(obj.labels[key])}: {error}, or remove the label"
        raise Finding("invalid", "InvalidTTL", problem) from None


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
