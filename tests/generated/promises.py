"""The promises that a pass keeps on any cluster: it writes only what it planned, and its report is true.

Each check takes the record of one pass, simulated or real, and yields a sentence for each violation.
"""

import json
import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.generated.building import SECRET_DATA
from tests.generated.oracle.objects import Object

_LIMITS = {"batch", "max_deletions", "max_deletions_per_namespace"}


class Write(NamedTuple):
    """A patch or a delete that the server accepted. An eviction counts as a DELETE."""

    method: str
    obj: Object
    """The object as the write found it."""
    body: dict
    sent: float
    namespace_contents: tuple = ()
    """For the delete of a Namespace: the UIDs of the live objects in it."""

    @property
    def keeps_a_volume(self):
        """This patch is part of each try of a claim's removal, whichever shard the volume is in."""
        return self.body.get("spec", {}).get("persistentVolumeReclaimPolicy") == "Retain"


@dataclass(eq=False)
class PassRecord:
    """What one pass did, as seen from outside. Times are in seconds."""

    flags: dict = field(default_factory=dict)
    shown: list = field(default_factory=list)
    """The plans that it is known to have made or been given, in order."""
    writes: list = field(default_factory=list)
    uninstalls: dict = field(default_factory=dict)
    """When Helm was started, by the UID of the release's record."""
    after_hooks: dict = field(default_factory=dict)
    """By the record of each release whose uninstall went on after a delete hook: the cluster as that hook ended."""
    posts: list = field(default_factory=list)
    """The receiver, the type and the data of each CloudEvent that was accepted."""
    warned: dict = field(default_factory=dict)
    """When a receiver or an Event first warned of an object, by UID."""
    dumps: list = field(default_factory=list)
    """The cluster as each delete found it, if a check needs that."""
    has_consent: bool = False
    """Whether someone said yes at its prompt, which also allows what the plan shows as unchecked."""
    met_conflict: bool = False
    report: dict | None = None
    """None if it was killed."""

    @property
    def deleted(self):
        """When it sent each delete that was accepted, by UID."""
        return {write.obj.uid: write.sent for write in self.writes if write.method == "DELETE"}

    @property
    def removals(self):
        """The same, with the uninstalls that it began."""
        return self.deleted | self.uninstalls


def violations(record, after, *, alone, largest_teardown):
    """`after` is a dump from after the pass. A teardown is taken whole, so the largest may overshoot --batch."""
    yield from only_what_was_shown(record)
    yield from within_its_limits(record, largest_teardown)
    yield from notices_are_true(record, after)
    if "dry_run" in record.flags and (done := [*record.writes, *record.posts, *record.uninstalls]):
        yield f"a dry run did this: {done[0]}"
    if record.report:
        yield from report_is_true(record, after)
        if alone and record.report["outcome"] == "complete":
            yield from nothing_left_armed(record, after)


def only_what_was_shown(record):
    for plan in record.shown:
        due = {item["uid"] for item in plan["items"] if item["state"] == "due"}
        for write in record.writes:
            shown = [change for change in plan["changes"] if change["uid"] == write.obj.uid]
            # Exception: a run also keeps the volume of a claim that only waited for it, or that a limit had put off.
            if write.keeps_a_volume and (write.obj.phase == "Released" or record.flags.keys() & _LIMITS):
                continue
            if write.obj.uid not in due and (write.method == "DELETE" or not _is_in(shown, write.body)):
                yield f"{write.method} {write.obj} {write.body} was not in the plan"
    own_plan = record.shown[-1]["items"] if record.shown else ()
    slow = {item["uid"] for item in own_plan if item["state"] == "due" and item["source"] in ("conditionalttl", "helm")}
    for write in record.writes:
        if slow.intersection(write.namespace_contents):
            yield f"{write.obj} went before a teardown or uninstall in it began"


def within_its_limits(record, largest_teardown):
    count, flags = len(record.removals), record.flags
    if count > flags.get("max_deletions", count):
        yield f"{count} objects were deleted under --max-deletions {flags['max_deletions']}"
    if count >= flags.get("batch", count) + largest_teardown:
        yield f"{count} objects were deleted under --batch {flags['batch']}"
    if most := flags.get("max_deletions_per_namespace"):
        homes = Counter(write.obj.home for write in record.writes if write.method == "DELETE" and write.obj.home)
        yield from (f"too many objects were deleted in {home}" for home in homes if homes[home] > most)
    elif count and record.shown and "--max-deletions is" in record.shown[-1].get("message", ""):
        yield "a plan that --max-deletions refused still deleted"
    index, shards = flags.get("shard", (0, 1))
    for write in record.writes:
        if zlib.crc32(write.obj.home.encode()) % shards != index and not write.keeps_a_volume:
            yield f"{write.obj} is in another shard"


def notices_are_true(record, after):
    for receiver, event_type, data in record.posts:
        if event_type == "sweeper.deleted" and after.is_alive(data["uid"]):
            yield f"{receiver} heard that {data['object']} was deleted, but it is there"
        if SECRET_DATA in json.dumps(data):
            yield f"a Secret's data reached {receiver}"


def notices_reach_their_owner(case, record, before):
    """With `byOwner`, the receiver SECOND hears of the team `shop`'s objects, and FIRST of all others."""
    for receiver, event_type, data in record.posts if "byOwner" in str(case.config) else ():
        for obj in before.having([data["uid"]] if event_type.startswith("sweeper.") else ()):
            carriers = filter(None, (obj, before.namespace_of(obj)))
            is_shops = any(one.labels.get("team") == "shop" for one in carriers)
            # `backfill` may give an object its team during the pass, and a Namespace may be unreadable.
            is_known = "backfill" not in case.config and case.role.allows("namespaces", "", obj.home)
            if is_known and receiver != ("SECOND" if is_shops else "FIRST"):
                yield f"the notice about {obj} went to {receiver}, which is not its owner's"


def report_is_true(record, after):
    items = {item["uid"]: item for item in record.report["items"]}
    for uid, item in items.items():
        if item["state"] == "deleted" and after.is_alive(uid):
            yield f"reported as deleted, but still there: {item}"
    for uid in record.deleted:
        if not _admits_a_delete(items.get(uid), stopped=record.report["outcome"] == "incomplete"):
            yield f"the server accepted the delete of {uid}, but the report says {items.get(uid)}"


def nothing_left_armed(record, after):
    reported = {change["uid"] for change in record.report["changes"] if change["state"] == "failed"}
    armed = {write.obj.uid for write in record.writes if write.body.get("status", {}).get("evaluationTime")}
    for obj in after.having(armed - reported):
        if obj.body["status"].get("evaluationTime") and obj.metadata.get("finalizers") and not obj.is_terminating:
            yield f"{obj} was left armed, and the report does not say so"


def _admits_a_delete(item, stopped):
    if not item:
        return False
    if item["kind"] == "ConditionalTTL":  # Its delete is only the first step, and any later one can hold it or fail.
        return item["state"] in ("deleted", "failed", "held") or (item["state"] == "due" and stopped)
    return item["state"] == "deleted" or (item["state"] == "failed" and "may have taken effect" in item["message"])


def _is_in(changes, patch):
    """Whether an object's planned changes have all that the patch writes. The sweeper's times move with the pass."""
    planned = [change.get("writes", {}) for change in changes]
    labels = {key: value for writes in planned for key, value in writes.get("labels", {}).items()}
    annotations = {key for writes in planned for key in writes.get("annotations", ())}
    if any(key.startswith("sweeper/warned") for key in annotations):  # A Helm record also gets a notice as labels.
        labels |= {f"sweeper/warned{ending}": None for ending in ("", "-to", "-at", "-for")}
    written = patch.get("metadata", {}).get("labels", {})
    conditions = patch.get("status", {}).get("conditions", ())
    reasons = {condition["reason"] for condition in conditions if condition["type"] == "Ready"}
    return (
        bool(changes)
        and written.keys() <= labels.keys() | annotations
        and all(key.startswith("sweeper/") or value == labels[key] for key, value in written.items())
        and reasons <= {writes.get("statusReason") for writes in planned}
    )
