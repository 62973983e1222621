"""The deadline that `sweeper extend` sets."""

from contextlib import suppress
from datetime import datetime, timedelta

from sweeper.decide.claim import annotated_time
from sweeper.decide.jobs import SWEEP
from sweeper.decide.judge import claim_on
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.times import after, parse_label_time
from sweeper.model.verdict import Finding


def extended_deadline(obj: Object, by: timedelta, world: World) -> datetime:
    claim = claim_on(obj, SWEEP, world)
    known = [world.now, claim.deadline if claim else None]
    # An owner who pastes the command from a warning does not have the config, but the object shows its deadline.
    for key in (keys.KEEP_UNTIL, keys.WARNED):
        with suppress(Finding):
            known.append(annotated_time(obj, key))
    if not claim:
        with suppress(ValueError):
            known.append(parse_label_time(obj.labels.get(keys.EXPIRES, "")))
    return after(max(filter(None, known)), by)
