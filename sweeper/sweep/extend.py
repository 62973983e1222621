"""Moves one object's deadline later."""

from datetime import datetime, timedelta
from functools import partial

from sweeper.decide.extend import extended_deadline
from sweeper.model import keys
from sweeper.model.errors import ClusterError, UsageError, WriteFailed
from sweeper.model.lookup import Query, Reader, Unknown
from sweeper.model.objects import Object
from sweeper.model.times import rfc3339
from sweeper.sweep.endings import TRIES, Changed, Deferred
from sweeper.sweep.gate import Gate
from sweeper.sweep.planner import Planner


def read_object(reader: Reader, named: Object) -> Object:
    found = reader.read_one(Query.for_object(named, full=True))
    if isinstance(found, Unknown):
        raise ClusterError(f"cannot read {named}: {found.message}")
    if not found:
        raise UsageError(f"there is no {named}: check the name, -n and --context")
    return found[0]


def extend(named: Object, by: timedelta, reader: Reader, planner: Planner, gate: Gate) -> datetime:
    sent = None
    for _ in range(TRIES):
        obj = read_object(reader, named)
        if obj.terminating_since:
            raise WriteFailed("Terminating", f"{obj} is already being deleted, which cannot be undone")
        if sent and obj.annotations.get(keys.KEEP_UNTIL) == rfc3339(sent):  # Only the reply was lost.
            return sent
        sent = planner.settle(partial(extended_deadline, obj, by))
        try:
            gate.patch(obj, {"metadata": {"annotations": {keys.KEEP_UNTIL: rfc3339(sent)}}})
        except Changed:
            continue
        except Deferred as error:
            raise WriteFailed("PatchFailed", f"{named} was not extended: {error.unfinished or error}") from None
        return sent
    raise WriteFailed("Conflict", f"{named} keeps changing: try again")
