"""Doubt: a read that fails never makes a pass delete more, save less, or record a notice that it otherwise would not.

The check compares two passes over the same cluster, a healthy one and one with a failing read. So it needs no oracle.
tests/simulation/failing_reads.py makes the passes.
"""

import json
from dataclasses import replace
from typing import NamedTuple

_WARNED, _WARNED_TO, _WARNED_AT = "sweeper/warned", "sweeper/warned-to", "sweeper/warned-at"
_COUNTING_FLAGS = ("batch", "max_deletions", "max_deletions_per_namespace")


class Effects(NamedTuple):
    """What one pass did to the objects that were there before it."""

    deleted: set
    """Directly, or together with another object."""
    saved: set
    written: dict
    """For each object, the keys of the labels and of the records of a warning that the pass set."""
    warned: dict
    """For each object, the receivers that were warned about it."""

    @classmethod
    def of(cls, record, before, after, backups):
        written, warned = {}, {}
        for write in record.writes:
            metadata = write.body.get("metadata", {}) if write.obj in before else {}
            keys = {key for key, value in (metadata.get("labels") or {}).items() if value is not None}
            keys |= {key for key in (_WARNED, _WARNED_TO, _WARNED_AT) if (metadata.get("annotations") or {}).get(key)}
            written.setdefault(write.obj, set()).update(keys)
        for receiver, event_type, data in record.posts:
            if event_type == "sweeper.warning":
                warned.setdefault(before.by_uid[data["uid"]], set()).add(receiver)
        deleted = {obj for obj in before if before.is_alive(obj.uid) and not after.is_alive(obj.uid)}
        deleted |= set(before.disks.values()) - set(after.disks.values())
        return cls(deleted, before.having(saved_uids(backups)), written, warned)


def comparable(case):
    """Return the case in the form for which the law holds."""
    # Exception: deletion limits count what is due. An object that a failed read holds leaves its room to another, which
    # the healthy pass calls due as well.
    return replace(case, limits={flag: value for flag, value in case.limits.items() if flag not in _COUNTING_FLAGS})


def violations(healthy, failing):
    for obj in failing.deleted - healthy.deleted:
        yield f"Doubt: it deletes more: {obj}"
    for obj in (failing.deleted & healthy.saved) - failing.saved:
        yield f"Doubt: it saves less: {obj}"
    # Exception: what the healthy pass deletes with another object cannot be warned about or marked there any more.
    for obj in (failing.written.keys() | failing.warned.keys()) - healthy.deleted:
        yield from _records_are_earned(obj, failing.written.get(obj, set()), healthy, failing)


def _records_are_earned(obj, keys, healthy, failing):
    """A mark starts a clock just as a notice does, so labels count too."""
    allowed = healthy.written.get(obj, set())
    if _WARNED in allowed:  # The record of who has heard so far is a step on the way to that of the whole warning.
        allowed = allowed | {_WARNED_TO}
    if extra := keys - allowed:
        yield f"Doubt: it records more: {obj} gets {sorted(extra)}"
    owed, told = healthy.warned.get(obj, set()), failing.warned.get(obj, set())
    if told - owed:
        yield f"Doubt: it warns another receiver: {obj} to {sorted(told - owed)}"
    if (_WARNED in keys and owed - told) or (_WARNED_AT in keys and owed and not owed & told):
        yield f"Doubt: it records a warning that was not sent: {obj} to {sorted(owed - told)}"


def saved_uids(backups):
    """`restore` leaves out a backup that has the note that its object was not deleted, so that saves nothing."""
    for file in backups.glob("*/*.json"):
        backup, note = json.loads(file.read_text()), file.with_name(f"{file.name}.not-deleted")
        if not (note.exists() and note.read_text() == backup["passId"]):
            yield from (body["metadata"]["uid"] for body in backup["items"])
