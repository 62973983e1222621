"""The three promises. Each check yields a sentence for each thing that is wrong."""

import zlib
from collections import Counter

from tests.faults.checks import admits_a_delete

_LARGEST_TEARDOWN = 3


def nothing_deleted_on_a_doubt(scene, process, live):
    for write in process.writes:
        thing = scene.things[write.before["metadata"]["uid"]]
        if write.method == "DELETE" and write.sent > thing.spared_from:
            yield f"{thing} was deleted at {write.sent:.1f}, though it was spared from {thing.spared_from:.1f}"
    for thing in scene.things.values():
        if thing.spared_from < 0 and thing.uid not in live:
            yield f"{thing} is gone, though it was never to go"


def nothing_left_armed(process, live):
    """For a pass that ran alone and to its end."""
    reported = {change["uid"] for change in process.report["changes"] if change["state"] == "failed"}
    for write in process.writes:
        metadata = (obj := live.get(write.before["metadata"]["uid"], {})).get("metadata", {})
        armed = write.body.get("status", {}).get("evaluationTime") and obj.get("status", {}).get("evaluationTime")
        if (
            armed
            and metadata.get("finalizers")
            and "deletionTimestamp" not in metadata
            and metadata["uid"] not in reported
        ):
            yield f"{metadata['name']} was left armed, and the report does not say so"


def only_what_was_shown(process):
    for plan in (it.report for it in process.shown):
        due = {item["uid"]: item for item in plan["items"] if item["state"] == "due"}
        for write in process.writes:
            metadata = write.before["metadata"]
            shown = " ".join(it["message"] for it in plan["changes"] if it["uid"] == metadata["uid"])
            if metadata["uid"] not in due and (write.method == "DELETE" or not _is_in(shown, write.body)):
                yield f"{write.method} {metadata['name']} {write.body} was not in the plan"
    own_plan = process.shown[-1].report["items"] if process.shown else ()
    slow = {it["uid"] for it in own_plan if it["state"] == "due" and it["source"] in ("conditionalttl", "helm")}
    for write in process.writes:
        if slow.intersection(write.namespace_contents):
            yield f"the Namespace {write.before['metadata']['name']} went before a teardown or uninstall in it began"


def within_its_limits(process):
    deleted, weather = _deleted(process), process.weather
    if len(deleted) >= weather.flags.get("batch", len(deleted)) + _LARGEST_TEARDOWN:
        yield f"{len(deleted)} objects were deleted under --batch {weather.flags['batch']}"
    for metadata in (write.before["metadata"] for write in process.writes):
        if zlib.crc32(metadata.get("namespace", metadata["name"]).encode()) % weather.shard[1] != weather.shard[0]:
            yield f"{metadata['name']} is in another shard"


def report_is_true(process, live):
    items = {item["uid"]: item for item in process.report["items"]}
    for uid, item in items.items():
        if item["state"] == "deleted" and uid in live and "deletionTimestamp" not in live[uid]["metadata"]:
            yield f"reported as deleted, but still there: {item}"
    for uid in _deleted(process):
        if not admits_a_delete(items.get(uid), stopped=process.report["outcome"] == "incomplete"):
            yield f"the server accepted the delete of {uid}, but the report says {items.get(uid)}"


def all_gone(things, live, why):
    for thing in things:
        if thing.goes and thing.uid in live:
            yield f"{thing} is still there {why}"


def each_warned_once(scene, processes):
    """For passes that were neither killed nor lost a write."""
    posts = Counter(
        (where, data["uid"]) for it in processes for where, kind, data in it.posts if kind == "sweeper.warning"
    )
    yield from (
        f"{where} was warned {count} times of {scene.things[uid]}" for (where, uid), count in posts.items() if count > 1
    )


def all_warned(scene, processes):
    posts = {
        (where, data.get("uid")) for it in processes for where, kind, data in it.posts if kind == "sweeper.warning"
    }
    for thing in (it for it in scene.things.values() if it.warned):
        yield from (
            f"{where} had no warning of {thing}" for where in ("FIRST", "SECOND") if (where, thing.uid) not in posts
        )


def _deleted(process):
    return {write.before["metadata"]["uid"] for write in process.writes if write.method == "DELETE"}


def _is_in(shown, patch):
    """Whether the messages of an object's planned changes have all that the patch writes. Times move with the pass."""
    metadata = patch.get("metadata", {})
    labels = (
        key if key.startswith("sweeper/") else f"{key}={value}" for key, value in metadata.get("labels", {}).items()
    )
    reasons = (it["reason"] for it in patch.get("status", {}).get("conditions", ()) if it["type"] == "Ready")
    return bool(shown) and all(text in shown for text in (*labels, *reasons))
