"""The objects that `sweeper extend` moves, and the deadline that it sets."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from sweeper.decide import notices
from sweeper.decide.expiry import kept_until
from sweeper.decide.extension import extended_until
from sweeper.decide.helm import history, releases
from sweeper.decide.judge import expiry_of
from sweeper.decide.pipelines import SWEEP
from sweeper.decide.world import World, gather
from sweeper.explain.deleted_by import deadline_of, deleters
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.times import after, parse_label_time
from sweeper.model.verdict import Finding


def extended_deadline(obj: Object, by: timedelta, world: World) -> datetime:
    """`by` after the latest deadline or extension that the object has, or after now if that is later."""
    obj = history.present(obj, world)
    return after(max(filter(None, [world.now, *_deadlines(obj, world), latest_extension(obj, world)])), by)


def latest_extension(obj: Object, world: World) -> datetime | None:
    """The latest extension on the object, on its release's other revisions, or in a Namespace's ConfigMap."""
    known = []
    for holder in (obj, *releases.other_revisions(obj, world)):
        with suppress(Finding):
            known.append(kept_until(holder))
    with suppress(Finding):
        known.append(extended_until(obj, world))
    return max(filter(None, known), default=None)


def deadline_without_extension(obj: Object, world: World) -> datetime | None:
    """The object's own deadline once `extend --undo` has written to it."""
    labels = {key: value for key, value in obj.labels.items() if key != keys.EXTENDED}
    annotations = {key: value for key, value in obj.annotations.items() if key != keys.KEEP_UNTIL}
    return deadline_of(replace(obj, labels=labels, annotations=annotations), world)


def with_a_deadline(objects: Sequence[Object], world: World) -> list[Object]:
    """The objects that have a deadline to extend. Of a Helm release, only the newest revision counts.

    What a controller has made, such as a Deployment's Pod, counts only with a deadline of its own.
    """
    revisions: dict[tuple[str, str], list[Object]] = {}
    for obj in objects:
        if release := releases.release_of(obj):
            revisions.setdefault((obj.namespace, release), []).append(obj)
    newest = {releases.newest(found).key for found in revisions.values()}
    live = [obj for obj in objects if not obj.terminating_since and (obj.key in newest or not releases.release_of(obj))]
    expiring = gather(lambda obj: any((_own_deadlines if obj.controlled else _deadlines)(obj, world)), live)
    return [obj for obj, expires in zip(live, expiring, strict=True) if expires]


def _deadlines(obj: Object, world: World) -> Sequence[datetime | None]:
    """Its own deadlines or, if it has none, that of the first thing that would delete it."""
    if any(own := _own_deadlines(obj, world)):
        return own
    return [deleter.deadline for deleter in deleters(obj, world) if not deleter.obj.is_kept][:1]


def _own_deadlines(obj: Object, world: World) -> list[datetime | None]:
    expiry = expiry_of(obj, SWEEP, world)
    known = [expiry.deadline if expiry else None, deadline_of(obj, world), *notices.dates_told(obj)]
    if not expiry:
        with suppress(ValueError):
            known.append(parse_label_time(obj.labels.get(keys.EXPIRES, "")))
    return known
