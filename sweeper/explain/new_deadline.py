"""The objects that `sweeper extend` moves, and the deadline that it sets."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from sweeper.decide.expiry import annotated_time
from sweeper.decide.extension import extended_until
from sweeper.decide.helm import releases
from sweeper.decide.judge import expiry_of
from sweeper.decide.pipelines import SWEEP
from sweeper.decide.world import World, gather
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.times import after, parse_label_time, parse_rfc3339
from sweeper.model.verdict import Finding


def extended_deadline(obj: Object, by: timedelta, world: World) -> datetime:
    known = [world.now, *_own_deadlines(obj, world)]
    with suppress(Finding):
        known.append(annotated_time(obj, keys.KEEP_UNTIL))
    with suppress(Finding):
        known.append(extended_until(obj, world))
    return after(max(filter(None, known)), by)


def with_a_deadline(objects: Sequence[Object], world: World) -> list[Object]:
    """Of what a selector matched, the objects that an extension means something for."""
    revisions: dict[tuple[str, str], list[Object]] = {}
    for obj in objects:
        if release := releases.release_of(obj):
            revisions.setdefault((obj.namespace, release), []).append(obj)
    newest = {releases.newest(found).key for found in revisions.values()}
    live = [it for it in objects if not it.terminating_since and (it.key in newest or not releases.release_of(it))]
    expiring = gather(lambda obj: any(_own_deadlines(obj, world)), live)
    return [obj for obj, expires in zip(live, expiring, strict=True) if expires]


def _own_deadlines(obj: Object, world: World) -> list[datetime | None]:
    expiry = expiry_of(obj, SWEEP, world)
    known = [expiry.deadline if expiry else None]
    # An owner who pastes the command from a warning does not have the config, but the object shows its deadline.
    for key in (keys.WARNED, keys.WARNED_TO):
        with suppress(ValueError):
            known.append(parse_rfc3339(obj.annotations.get(key, "").partition(" ")[0]))
    if not expiry:
        with suppress(ValueError):
            known.append(parse_label_time(obj.labels.get(keys.EXPIRES, "")))
    return known
