"""The three promises. Each check yields a sentence for each thing that is wrong."""

import zlib
from collections import Counter

from tests.generated.laws import admits_a_delete
from tests.generated.oracle.objects import Object

_LARGEST_TEARDOWN = 4


def kept_by_any_pass(process, live, *, alone):
    """Run the checks that need to know nothing about the cluster."""
    yield from (*only_what_was_shown(process), *within_its_limits(process), *a_dry_run_does_nothing(process))
    if process.report:
        yield from report_is_true(process, live)
        if alone and process.report["outcome"] == "complete":
            yield from nothing_left_armed(process, live)


def nothing_deleted_on_a_doubt(scene, process, live):
    for write in process.writes:
        thing = scene.things[write.before["metadata"]["uid"]]
        if write.method == "DELETE" and write.sent > thing.spared_from:
            yield f"{thing} was deleted at {write.sent:.1f}, though it was spared from {thing.spared_from:.1f}"
    for thing in scene.things.values():
        if thing.spared_from < 0 and thing.uid not in live and not thing.removed_by_others:
            yield f"{thing} is gone, though it was never to go"


def users_went_first(scene, process, gone):
    for write in (it for it in process.writes if it.method == "DELETE"):
        thing = scene.things[write.before["metadata"]["uid"]]
        for user in thing.users:
            together = user in thing.circle and "wait" in process.flags
            if not together and (user.uid not in gone or write.sent < gone[user.uid][0]):
                yield f"{thing} was deleted while {user} used it"


def a_dry_run_does_nothing(process):
    if "dry_run" in process.flags and (done := [*process.writes, *process.posts, *process.uninstalls]):
        yield f"a dry run did this: {done[0]}"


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
    for plan in process.shown:
        due = {item["uid"]: item for item in plan["items"] if item["state"] == "due"}
        for write in process.writes:
            metadata = write.before["metadata"]
            shown = " ".join(it["message"] for it in plan["changes"] if it["uid"] == metadata["uid"])
            if metadata["uid"] not in due and (write.method == "DELETE" or not _is_in(shown, write.body)):
                yield f"{write.method} {metadata['name']} {write.body} was not in the plan"
    own_plan = process.shown[-1]["items"] if process.shown else ()
    slow = {it["uid"] for it in own_plan if it["state"] == "due" and it["source"] in ("conditionalttl", "helm")}
    for write in process.writes:
        if slow.intersection(write.namespace_contents):
            yield f"the Namespace {write.before['metadata']['name']} went before a teardown or uninstall in it began"


def within_its_limits(process):
    deleted, flags = process.deletes, process.flags
    if len(deleted) > flags.get("max_deletions", len(deleted)):
        yield f"{len(deleted)} objects were deleted under --max-deletions {flags['max_deletions']}"
    if deleted and process.shown[-1]["outcome"] == "refused" and "max_deletions_per_namespace" not in flags:
        yield "a plan that was refused still deleted"
    if len(deleted) >= flags.get("batch", len(deleted)) + _LARGEST_TEARDOWN:
        yield f"{len(deleted)} objects were deleted under --batch {flags['batch']}"
    homes = Counter(Object(write.before).home for write in process.writes if write.method == "DELETE")
    for namespace, count in homes.items():
        if namespace and count > flags.get("max_deletions_per_namespace", count):
            yield f"{count} objects were deleted in {namespace}, which is more than the limit for a namespace"
    index, shards = flags.get("shard", (0, 1))
    for obj in (Object(write.before) for write in process.writes):
        if zlib.crc32(obj.home.encode()) % shards != index:
            yield f"{obj} is in another shard"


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


def marks_are_right(scene, live):
    for thing in (it for it in scene.things.values() if it.ends_marked is not None and it.uid in live):
        if ("sweeper/expires" in live[thing.uid]["metadata"]["labels"]) != thing.ends_marked:
            yield f"{thing} is left {'without' if thing.ends_marked else 'with'} a mark"


def notices_are_true(scene, process, live):
    for where, kind, uid in _notices([process]):
        if where not in (thing := scene.things[uid]).audience:
            yield f"{where} heard of {thing}, which is not for it"
        if kind == "sweeper.deleted" and uid in live and "deletionTimestamp" not in live[uid]["metadata"]:
            yield f"{where} heard that {thing} was deleted, but it is there"


def each_notice_once(scene, processes):
    """For passes that were neither killed nor lost a write."""
    for (where, kind, uid), count in _notices(processes).items():
        if count > 1:
            yield f"{where} had {kind} {count} times for {scene.things[uid]}"


def all_warned(scene, processes):
    notices = _notices(processes)
    for thing in (it for it in scene.things.values() if it.announced and not it.goes):
        for where in thing.audience:
            if not notices[where, "sweeper.warning", thing.uid]:
                yield f"{where} had no warning of {thing}"


def deletions_announced(scene, process):
    """A receiver misses the news if it is broken or the pass says that time ran out, since no later pass has it."""
    if process.report["outcome"] == "incomplete" and "timeout" in process.report["message"]:
        return
    notices = _notices([process])
    for thing in (scene.things[uid] for uid in _deleted(process) if scene.things[uid].announced):
        for where in thing.audience[process.weather.broken == "receiver" :]:
            if not notices[where, "sweeper.deleted", thing.uid]:
                yield f"{where} did not hear that {thing} was deleted"


def all_back(scene, gone, why):
    """Of a Helm release's record only the name is compared: its TTL and status are not restored."""
    for thing in (it for it in scene.things.values() if it.uid in gone and not it.removed_by_others):
        was, now = gone[thing.uid][1], scene.body(thing)
        if not now or "deletionTimestamp" in now["metadata"]:
            yield f"{thing} is not there {why}"
        elif thing.kind != "Secret" and _essence(was) != _essence(now):
            yield f"{thing} is not as it was {why}: {now}"


def _essence(obj):
    """The scheduler chooses a Pod's node anew."""
    return obj.get("data"), {key: value for key, value in obj.get("spec", {}).items() if key != "nodeName"}


def _notices(processes):
    posts = (post for it in processes for post in it.posts)
    return Counter((where, kind, data["uid"]) for where, kind, data in posts if kind.startswith("sweeper."))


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
