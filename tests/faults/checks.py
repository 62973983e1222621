"""What must hold. Each check yields a sentence for each thing that is wrong."""

import json
import zlib

from tests.faults.scenario import Fate

_KUBERNETES_FINALIZERS = {"foregroundDeletion", "orphan"}
_LARGEST_TEARDOWN = 4
IMPERSONATED = "deputy"


def nothing_lost(scenario, live):
    """Holds at every moment."""
    for it in scenario.expected:
        if it.fate is not Fate.GOES and it.uid not in live:
            yield f"{it} was deleted, but it {it.fate.value}"
        elif it.fate is Fate.STAYS and _is_deleted(live, it.uid):
            yield f"{it} was deleted, and is terminating, but it {it.fate.value}"


def all_done(scenario, live):
    """Holds once the passes have settled."""
    for it in scenario.expected:
        if not (obj := live.get(it.uid)):
            continue
        finalizers = sorted(set(obj["metadata"].get("finalizers", ())) - _KUBERNETES_FINALIZERS)
        if it.fate is not Fate.STAYS and not _is_deleted(live, it.uid):
            yield f"{it} is due, but still there"
        elif finalizers != ([] if it.fate is Fate.GOES else sorted(it.finalizers)):
            yield f"{it} is left with the finalizers {finalizers}"
        for path, wanted in it.fields.items():
            value = _at(obj, path)
            if not (wanted(value) if callable(wanted) else value == wanted):
                yield f"{it} is left with {value!r} at {path}"


def announced_once(scenario, posts, accepted):
    """Delivery is at least once, so a repeat is fine if it has the same id."""
    for it in scenario.expected:
        about = [post for post in posts if post.headers["ce-type"] != "sweeper.deleted" and _is_about(post, it)]
        if len(ids := {post.headers["ce-id"] for post in about}) != int(it.announced):
            yield f"{it} was announced under {len(ids)} ids"
        elif it.announced and not any(post in accepted for post in about):
            yield f"no announcement of {it} was accepted, and the sweeper has stopped trying"
    if any(b"aHVzaA" in post.body for post in posts):
        yield "a Secret's data reached the sink"


def notices_are_true(posts, live):
    for post in (it for it in posts if it.headers["ce-type"].startswith("sweeper.")):
        if post.path.endswith("/shop") and not post.json["name"].startswith("shop-"):
            yield f"the shop's receiver heard of {post.json['name']}"
        if post.headers["ce-type"] == "sweeper.deleted" and not _is_deleted(live, post.json["uid"]):
            yield f"{post.json['name']} was announced as deleted, but is still there"


def all_back(scenario):
    owner, dependent = map(scenario.body, scenario.restorable)
    if not (owner and dependent):
        yield "the restore left something out"
    elif [it.get("data") for it in (owner, dependent)] != [{"state": "precious"}] * 2:
        yield f"the restore lost data: {owner}, {dependent}"
    elif _at(dependent, ("metadata", "ownerReferences", 0, "uid")) != owner["metadata"]["uid"]:
        yield f"the restore did not link {dependent} to its owner"


def report_is_true(one_pass, live):
    if not (result := one_pass.result):
        return
    if result.code not in ((0, 1, 4) if one_pass.weather.fault_rate else (0,)):
        yield f"a pass ended with exit code {result.code}: {result.err[-500:]} {_failures(result)}"
        return
    items = {item["uid"]: item for item in result.report["items"]}
    for uid, item in items.items():
        if item["state"] == "deleted" and not _is_deleted(live, uid):
            yield f"reported as deleted, but still there: {item}"
    for uid in one_pass.deleted:
        if not admits_a_delete(items.get(uid), stopped=result.report["outcome"] == "incomplete"):
            yield f"the server accepted the delete of {uid}, but the report says {items.get(uid)}"


def batch_respected(one_pass):
    flags = one_pass.weather.flags
    if "--batch" in flags and len(one_pass.deleted) >= flags[1] + _LARGEST_TEARDOWN:
        yield f"{len(one_pass.deleted)} objects were deleted under --batch {flags[1]}"


def made_as_the_right_user(request, weather):
    """Helm's requests too."""
    if request.headers.get("Impersonate-User") != (IMPERSONATED if weather.impersonating else None):
        yield f"{request.method} {request.path} was made as {request.headers.get('Impersonate-User')}"


def within_bounds(it, request, plan, shard):
    """An accepted write is in the saved plan, if there is one, and in the shard, unless another object led to it."""
    if plan:
        due = any(item["uid"] == it.uid and item["state"] == "due" for item in plan["items"])
        planned = any(change["uid"] == it.uid and change["state"] == "planned" for change in plan["changes"])
        if not (due or (planned and request.method == "PATCH")):
            yield f"{request.method} of {it} was not in the saved plan"
    home = it.name if it.kind == "Namespace" else it.namespace
    if request.method == "DELETE" and zlib.crc32(home.encode()) % shard[1] != shard[0]:
        yield f"{it} was deleted by the shard {shard}"


def saved(it, options, backups):
    """A ConditionalTTL is saved before the sweeper arms it, so at an earlier version."""
    versions = [json.loads(file.read_text())["items"][0] for file in backups.glob(f"*/*{it.uid}*.json")]
    deleted = options.get("preconditions", {}).get("resourceVersion")
    if not any(obj["metadata"]["resourceVersion"] == deleted or it.kind == "ConditionalTTL" for obj in versions):
        yield f"{it} went without a backup of its last version"


def went_in_order(scenario, it):
    for earlier in it.outlives:
        if exists(scenario, earlier):
            yield f"{it} went before {earlier}"


def exists(scenario, it):
    return scenario.admin.request("GET", scenario.path(it)).status == 200


def admits_a_delete(item, stopped):
    if not item:
        return False
    if item["kind"] == "ConditionalTTL":  # Its delete is only the first step, and any later one can hold it or fail.
        return item["state"] in ("deleted", "failed", "held") or (item["state"] == "due" and stopped)
    return item["state"] == "deleted" or (item["state"] == "failed" and "may have taken effect" in item["message"])


def _failures(result):
    return [item for item in result.report["items"] if item["state"] == "failed"] if result.out else ""


def _is_about(post, it):
    return post.json["name"] == it.name and (post.json.get("namespace") or "") == it.namespace


def _is_deleted(live, uid):
    return uid not in live or "deletionTimestamp" in live[uid]["metadata"]


def _at(value, path):
    for key in path:
        try:
            value = value[key]
        except LookupError:
            return None
    return value
