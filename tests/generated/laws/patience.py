"""Patience: only a person who changes a TTL or the config, or removes an extension, brings a deadline forward.

A rollback, an upgrade, a test or a copy never does. That a restore does not is part of Undo.
"""

from datetime import datetime, timedelta

from tests.generated.laws.reports import identity
from tests.generated.oracle import rules
from tests.generated.oracle.policy import start_of

_COPIES = {"sweeper/keep-until": "sweeper/extended", "sweeper/renewed-at": "sweeper/renewed"}
"""The annotations that postpone a deadline, and the labels that a pass copies them to."""
_CLOCK_ERROR = timedelta(seconds=2)
"""The sweeper knows the server's time in whole seconds."""


def no_deadline_comes_forward(case, act, obj, dump, earlier, later):
    """`earlier` and `later` are the plans from just before and after the act, and `dump` is from after it.

    `obj` is what it acted on, or made.
    """
    # Exception: Helm drops an annotation that was put on a record by hand, and leaves no trace if no pass has seen it.
    if "helm" in act.what and _has_uncopied_annotation(obj):
        return
    # Exception: unreadable kinds. Only Helm's records show what a rollback has done to a chart's objects.
    if "helm rollback" in act.what and not case.role.allows("secrets", obj.namespace, obj.name):
        return
    before = {identity(item): item for item in earlier["items"]}
    copies = {one.uid for one in dump if one.is_made_again and obj.uid in one.owner_uids}
    # An object that goes with its release has a TTL, but no item.
    had_none = obj.is_release or not rules.has_own_ttl(obj, case.config)
    for item in later["items"]:
        if item["state"] not in ("pending", "due") or not item["expiresAt"]:
            continue
        # The law's own exception: the act sets this object's TTL, or that of the original whose copy it is.
        if act.ttl and (_is_about(item, obj) or item["uid"] in copies):
            continue
        # Exception: once the time of a TTL is lost, its date counts from the creation. The object is held on that date.
        if item["state"] == "pending" and _is_about(item, obj) and _has_lost_its_start(dump, item):
            continue
        # Exception: once an act frees a teardown, its targets show the date that the teardown had all along.
        earlier_item = _waiting_teardown_of(item, earlier, act) or before.get(identity(item), {})
        # Exception: what a rule starts to match gets that rule's deadline, as a ReplicaSet does after a rollout.
        is_taken_over = (
            item["source"] == earlier_item.get("source") == "rule" and item["parent"] != earlier_item["parent"]
        )
        # Exception: what is due anyway cannot go any sooner, though another of its past deadlines may now be shown.
        if earlier_item.get("state") == "due":
            continue
        # Exception: a second `rollout undo` brings back the mark that the first one hid, unless a pass has replaced it.
        if "rollout undo" in act.what and _shows_its_written_mark(item, obj):
            continue
        was = None if is_taken_over else earlier_item.get("expiresAt")
        if was and _time(item["expiresAt"]) < _time(was):
            yield f"Patience: {act.what} brings the deadline of {_name(item)} from {was} to {item['expiresAt']}"
        elif not was and had_none and item["source"] != "rule" and act.what != "copy" and _is_about(item, obj):
            yield f"Patience: {act.what} gives {_name(item)} the deadline {item['expiresAt']}, and it had none"
        elif act.what == "copy" and item["source"] == "rule" and _is_about(item, obj):
            [rule] = [rule for rule in case.config["rules"] if rule["name"] == item["parent"]]
            if _time(item["expiresAt"]) + _CLOCK_ERROR < obj.created + rules.DURATIONS[rule["ttl"]]:
                yield f"Patience: the copy {obj} has only what was left of its original's time"


def rollback_puts_nothing_off(act, obj, earlier, later):
    """Nor does a rollback restart the mark or the notice that a rule has given a release."""
    if "helm rollback" not in act.what or "sweeper/marked-at" not in obj.labels or rules.MARK not in obj.labels:
        return
    items = (item for plan in (earlier, later) for item in plan["items"] if _is_about(item, obj))
    match [item for item in items if (item["source"], item["state"]) == ("rule", "pending") and item["expiresAt"]]:
        case [was, item] if was["parent"] == item["parent"]:
            # A notice that has not begun counts from the time of the plan.
            elapsed = _time(later["time"]) - _time(earlier["time"])
            if _time(item["expiresAt"]) > _time(was["expiresAt"]) + elapsed + _CLOCK_ERROR:
                yield f"Patience: a rollback puts {_name(item)} off from {was['expiresAt']} to {item['expiresAt']}"


class Notices:
    """The dates that owners were given in a notice. No renewal, extension, other rule or new config cuts one short."""

    def __init__(self):
        self._ends = {}

    def note(self, writes):
        for write in writes:
            annotations = write.body.get("metadata", {}).get("annotations") or {}
            if notice := annotations.get("sweeper/warned-at"):
                # Under a long `warnBefore`, the warning names a deadline after the end of `minNotice`.
                ends = max(map(_time, filter(None, (notice.split()[2], annotations.get("sweeper/warned")))))
                self._ends[write.obj.uid] = max(ends, self._ends.get(write.obj.uid, ends))
            else:
                self.note_endings([write])

    def note_endings(self, writes):
        """A pass saw that an object has no deadline any more. Another pass at the same time can see that too."""
        for write in writes:
            annotations = write.body.get("metadata", {}).get("annotations") or {}
            if annotations.get("sweeper/warned-at", "") is None and not annotations.get("sweeper/warned"):
                self.forget(write.obj)

    def forget(self, obj):
        self._ends.pop(obj.uid, None)

    def note_rollouts(self, dump):
        """Exception: the notice of a ReplicaSet ends once a rollback makes it the current one again."""
        for obj in dump.having(self._ends):
            if obj.kind == "ReplicaSet" and any(one.revision == obj.revision for one in dump.having(obj.owner_uids)):
                self.forget(obj)

    def is_overwritten(self, act, deployment, dump):
        """Exception: a rollout after `rollout undo` can overwrite the last record of a notice. It then starts again."""
        ends = self._ends.get(deployment.uid)
        if not (ends and act.what == "kubectl set image"):
            return False
        copies = (one.annotations.get("sweeper/warned-at") for one in dump if deployment.uid in one.owner_uids)
        its_own = (notice for notice in filter(None, copies) if notice.endswith(f"Deployment/{deployment.name}"))
        return all(_time(notice.split()[2]) < ends for notice in its_own)

    def violations(self, report, now):
        """`now` is a time just after the report's."""
        for item in report["items"]:
            ends = self._ends.get(item["uid"], now)
            # Exception: a target or a release goes with its ConditionalTTL, whose notice covers it.
            if ends <= now or (item.get("parent") and item["source"] != "rule"):
                continue
            # Exception: a Deployment that went with its owner during the pass took the copies of its notice along.
            if item["kind"] == "Deployment" and item["message"] == "it was gone already":
                continue
            is_sooner = item["state"] == "pending" and item["expiresAt"] and _time(item["expiresAt"]) < ends
            if is_sooner or item["state"] in ("due", "deleted"):
                yield f"Patience: {_name(item)} goes sooner than its owner was told, which is {ends}"


def new_rules_warn_first(case, report):
    """The first pass of a rule with `minNotice` deletes nothing: a notice under the rule's old name does not count."""
    names = {rule["name"] for rule in case.config["rules"] if "minNotice" in case.config | rule}
    for item in report["items"]:
        if (item["source"], item["state"]) == ("rule", "deleted") and item["parent"] in names:
            yield f"Patience: {_name(item)} is deleted on the notice of a rule that the config lacks"


def durations_run_in_full(dump, plan):
    """A duration that someone adds to an object later does not count from the creation."""
    for item in plan["items"]:
        obj, duration = dump.by_uid.get(item["uid"]), rules.DURATIONS.get(item.get("ttl"))
        start = obj and duration and item["source"] == "label" and item["expiresAt"] and start_of(obj, duration)
        # Helm rewrites a record when it supersedes it, which sets no TTL.
        if start and obj.is_release and obj.labels["status"] == "superseded":
            continue
        if start and _time(item["expiresAt"]) < start + duration:
            yield f"Patience: {obj} got its TTL at {start}, but expires already at {item['expiresAt']}"


def extension_is_undone(obj, dump):
    """After `extend --undo`, no copy is left that a rollback could bring back."""
    copies = dump.revisions(obj) if obj.is_release else [one for one in dump if one.kind == "ReplicaSet"]
    for one in dump.having([obj.uid]) | {copy for copy in copies if obj.is_release or obj.uid in copy.owner_uids}:
        if "sweeper/keep-until" in one.annotations or "sweeper/extended" in one.labels:
            yield f"Patience: {one} still has the extension that was taken back"


def _has_uncopied_annotation(record):
    times = {copy: record.annotations.get(key, "").replace(":", "") for key, copy in _COPIES.items()}
    is_keep_uncopied = "sweeper/keep" in record.annotations.keys() - record.labels.keys()
    return is_keep_uncopied or any(time not in record.labels.get(copy, "") for copy, time in times.items())


def _shows_its_written_mark(item, obj):
    is_its_rule = _is_about(item, obj) and item["source"] == "rule"
    return is_its_rule and item["expiresAt"].replace(":", "") >= obj.labels.get(rules.MARK, "never")


def _has_lost_its_start(dump, item):
    duration = item["source"] == "label" and rules.DURATIONS.get(item["ttl"])
    return bool(duration) and not start_of(dump.by_uid[item["uid"]], duration)


def _waiting_teardown_of(item, plan, act):
    """Return the plan's item for the target's ConditionalTTL, unless that is due, kept or extended."""
    address = item["source"] in ("target", "helm") and ("ConditionalTTL", item["namespace"], item.get("parent"))
    teardowns = (one for one in plan["items"] if (one["kind"], one["namespace"], one["name"]) == address)
    # A resource policy holds it only for as long as the release's newest revision has that object,
    # and a kept dependent only until someone tells the target to orphan it.
    orphans = "Orphan" in act.what
    unkept = (one for one in teardowns if one["reason"] != "Keep" or orphans or "resource-policy" in one["message"])
    return next((one for one in unkept if one["state"] != "due"), None)


def _is_about(item, obj):
    return identity(item) == obj.identity


def _name(item):
    return f"{item['kind']} {item['namespace']}/{item['name']}"


def _time(text):
    return datetime.fromisoformat(text)
