"""The laws, as checks on dumps and reports. Each yields a sentence for each violation.

Every documented exception is named in a comment that starts with "Exception", at the place that allows it.
"""

import math
from collections import Counter

from tests.generated.building import REPLICA
from tests.generated.case import LONG, Role
from tests.generated.oracle import collector, rules
from tests.generated.oracle.policy import Policy
from tests.harness.kube import TTL


def uids_in(report, *states):
    return {item["uid"] for item in report["items"] if item["state"] in states}


def survival(case, dump, deleted, earlier=(), *, cut_short=False):
    """Survival: deleting these UIDs loses nothing that must stay, and nothing that a survivor references.

    `earlier` are the deletes that were sent too soon to take `dump` into account. `cut_short` says that a pass
    with --wait did not finish: it deletes objects that reference each other together, and may have left some of them.
    """
    policy, roots = Policy(dump, case), dump.having(deleted)
    # Exception: the last minute before a delete. A teardown or uninstall that has begun is past that point.
    committed = collector.with_targets(dump, dump.having(earlier) | collector.begun(dump))
    gone = collector.collected(dump, collector.with_targets(dump, roots) | committed)
    lost = collector.collected(dump, roots | committed) - collector.collected(dump, committed)
    # Exception: unreadable kinds. The sweeper need not protect what it cannot read, or cannot trace.
    lost &= collector.reachable(dump, roots, policy.can_read)
    expired = {obj for obj in dump if cut_short and policy.may_be_expired(obj)}
    leaving = gone | collector.collected(dump, collector.with_targets(dump, expired))
    teardowns = {root for root in roots if root.kind == "ConditionalTTL"}
    own_targets = collector.with_targets(dump, teardowns) - teardowns
    for obj in lost:
        if reason := policy.reason_to_stay(obj):
            yield f"Survival: {obj} is lost, though it is {reason}"
        # Exception: a ConditionalTTL's own targets go even if they are in use.
        if obj in own_targets and case.config.get("protect", {}).get("along") != "strict":
            continue
        # Exception: a deleted account's tokens go even if they are in use.
        if obj.is_token and _account_of(dump, obj) in gone:
            continue
        for referrer in filter(policy.can_read, policy.referrers(obj) - leaving):
            yield f"Survival: {obj} is lost, though {referrer} stays and references it"
    for release in (obj for obj in roots & lost if obj.is_release):
        for member in collector.uninstalled(dump, release) & lost - roots:
            adopter = policy.adopter(release, member)
            if adopter and adopter not in leaving and policy.can_read(adopter):
                yield f"Survival: {member} is lost, though {adopter} has adopted it"


def did_all_it_planned(report):
    return bool(report) and report["outcome"] == "complete" and not uids_in(report, "due", "failed")


def own_changes_win(dump, record):
    """Survival: a change to the object itself always wins the race with its delete, even in the last minute."""
    targets = collector.with_targets(dump, {obj for obj in dump if obj.kind == "ConditionalTTL"})
    for obj in (write.obj for write in record.writes if write.method == "DELETE" and not write.obj.is_release):
        if "sweeper/keep" in obj.labels or (obj.labels.get(TTL) == LONG and obj not in targets):
            yield f"Survival: {obj} is deleted, though its own labels spare it"


def notice_has_run(case, dump, removals, records):
    """Survival: under `minNotice`, nothing is deleted until a warning of it is that old."""
    if "minNotice" not in case.config:
        return
    roots = dump.having(removals)
    teardowns = {obj for obj in roots if obj.kind == "ConditionalTTL"} - collector.begun(dump)
    # A teardown's warning covers its targets, and a teardown or uninstall that has begun needs none.
    covered = collector.with_targets(dump, teardowns | collector.begun(dump)) - teardowns
    for obj in roots - covered:
        warned = min((record.warned.get(obj.uid, math.inf) for record in records), default=math.inf)
        # The sweeper writes down the server's time in whole seconds.
        if removals[obj.uid] + 1 < warned + rules.DURATIONS[case.config["minNotice"]].total_seconds():
            yield f"Survival: {obj} is deleted before its notice has run"


def collected_as_foreseen(dumps, removals, after):
    """Check the oracle itself: the cluster has lost nothing that the oracle's garbage collector would keep."""
    foreseen = set()
    for dump in dumps:
        foreseen |= collector.collected(dump, dump.having(removals) | collector.begun(dump))
    for obj in set(dumps[0]) - foreseen - set(after):
        yield f"{obj} is gone, which the oracle did not foresee"


def budgets_are_kept(case, dump, deleted):
    """Survival of Pods: the sweeper's own deletes leave each budget its `minAvailable`."""
    for budget in (obj for obj in dump if obj.kind == "PodDisruptionBudget" and Policy(dump, case).can_read(obj)):
        pods = {obj for obj in dump if obj.namespace == budget.namespace and obj.phase == "Running"}
        pods = {pod for pod in pods if REPLICA.items() <= pod.labels.items() and not pod.is_terminating}
        survives = budget not in collector.collected(dump, dump.having(deleted))
        if survives and pods and len(pods - dump.having(deleted)) < budget.spec["minAvailable"]:
            yield f"Survival: {sorted(pods, key=str)} were deleted in spite of {budget}"


def only_what_expired(case, dumps, deleted):
    """The sweeper itself deletes only what is in scope and expired in one of `dumps`, or goes with such an object."""
    allowed = set()
    for dump in dumps:
        policy = Policy(dump, case)
        roots = {obj for obj in dump.having(deleted) if policy.is_in_scope(obj) and policy.may_be_expired(obj)}
        allowed |= collector.with_targets(dump, roots | collector.begun(dump))
    for obj in dumps[0].having(deleted) - allowed - collector.collected(dumps[0], allowed):
        yield f"Survival: {obj} is deleted, though it is not expired or not in scope"


def scope(case, dump, narrow, wide):
    """Scope: a narrowed plan deletes and marks nothing that the same user's widest plan spares."""
    # Exception: unreadable kinds. Under -n, a Namespace that may not be read holds nothing.
    if "namespaces" in case.role.forbidden and "namespace" in case.scope:
        return
    due = uids_in(wide, "due")
    for obj in dump.having(uids_in(narrow, "due") - due):
        # Two owners of one kept object are both held. If only one of them is in scope, the other stays and saves it.
        roots = collector.with_targets(dump, {obj})
        if not any(len(part.owner_uids) > 1 for part in collector.reachable(dump, roots)):
            yield f"Scope: {obj} is due under {case.scope}, but otherwise it is {_verdicts(wide).get(obj.uid)}"
    for obj in dump.having(_under_a_rule(narrow) - {item["uid"] for item in wide["items"]}):
        yield f"Scope: a rule matches {obj} only under {case.scope}"


def same_verdicts(dump, plan, other, command):
    """Agreement of two reports about every object."""
    ours, theirs = _verdicts(plan), _verdicts(other)
    for obj in dump.having(ours.keys() | theirs.keys()):
        yield from same_verdict(obj, ours.get(obj.uid), theirs.get(obj.uid), command)


def same_verdict(obj, planned, other, command):
    # Exception: `Marked` shows a mark whose rule the config lacks, and only `explain` and `plan -n` search for those.
    if planned != other and ("pending", "Marked") not in (planned, other):
        yield f"Agreement: for {obj}, plan says {planned} and {command} says {other}"


def run_follows_plan(dump, plan, run, command):
    """Agreement of a calm run with its plan: it deletes what the plan shows as due, and nothing else."""
    due, verdicts = uids_in(plan, "due"), _verdicts(run)
    for obj in dump.having(due ^ uids_in(run, "deleted")):
        # Exception: deletion limits.
        is_limited = run["outcome"] == "refused" or "batch" in command
        # A plan cannot know what a budget will allow, so it only remarks on that.
        if obj.uid in due and (is_limited or verdicts.get(obj.uid) == ("held", "DisruptionBudget")):
            continue
        yield f"Agreement: for {obj}, plan says {_verdicts(plan).get(obj.uid)} and {command} {verdicts.get(obj.uid)}"


def progress(case, dump, report):
    """Progress: once the passes have settled, all that is due and not held is gone. `report` is the last pass's."""
    policy = Policy(dump, case)
    due = [item for item in report["items"] if item["state"] == "due"]
    by_namespace = Counter(obj.home for obj in dump.having(item["uid"] for item in due))
    # Exception: deletion limits. A namespace that is over its own limit does not count towards the other.
    most = case.limits.get("max_deletions_per_namespace", len(due))
    refused = {namespace for namespace, count in by_namespace.items() if count > most}
    if sum(by_namespace[name] for name in by_namespace.keys() - refused) > case.limits.get("max_deletions", len(due)):
        return
    for obj in dump:
        if obj.home in refused or is_made_again(obj):
            continue
        if policy.must_go(obj):
            yield f"Progress: {obj} is due and not held, but it stays as {_verdicts(report).get(obj.uid)}"
        elif policy.must_be_marked(obj):
            yield f"Progress: a rule matches {obj}, but it has no mark of that rule"


def marks_are_not_idle(case, dump):
    """Rest: once the passes have settled, no rule's mark is left on an object that is kept or protected."""
    policy, names = Policy(dump, case), [rule["name"] for rule in case.config.get("rules", ())]
    for obj in dump:
        is_marked = rules.MARK in obj.labels and obj.annotations.get("sweeper/rule") in names
        is_ours = policy.is_in_scope(obj) and case.role == Role() and not (obj.is_terminating or is_made_again(obj))
        if is_marked and is_ours and policy.reason_to_stay(obj) not in (None, "held") and obj.kind != "Endpoints":
            yield f"Rest: {obj} is left with a mark, though it is {policy.reason_to_stay(obj)}"


def teardowns_are_announced(dump, records):
    """Progress: the sink has heard of each teardown that the sweeper began and that is over."""
    posts = [post for record in records for post in record.posts]
    announced = {data["name"] for _, event_type, data in posts if event_type == "conditionalTTL.deleted"}
    for write in (write for record in records for write in record.writes if write.method == "DELETE"):
        if write.obj.kind == "ConditionalTTL" and write.obj not in dump and write.obj.name not in announced:
            yield f"Progress: {write.obj} is gone, but its sink never heard of it"


def is_made_again(obj):
    """Whether a controller replaces this object when it is deleted, so that the cluster never comes to rest."""
    owners = {(owner["kind"], owner["name"] == obj.name) for owner in obj.metadata.get("ownerReferences", ())}
    return {"Pod": ("ReplicaSet", False), "ConfigMap": ("Gizmo", True)}.get(obj.kind) in owners


def deadlines_stand_still(case, earlier, later):
    """Rest: from one pass's report to the next, no deadline moves."""
    # Exception: `minNotice` moves a deadline to the end of the notice.
    if not earlier or "minNotice" in str(case.config):
        return
    unwritten = {change["uid"] for change in earlier["changes"] if change["state"] != "applied"}
    settled = (item for item in earlier["items"] if item["uid"] not in unwritten)
    deadlines = {(item["uid"], item["source"], item.get("parent")): item["expiresAt"] for item in settled}
    for item in later["items"]:
        was = deadlines.get((item["uid"], item["source"], item.get("parent")))
        if was and item["expiresAt"] and was != item["expiresAt"] and item["source"] in ("label", "rule"):
            yield f"Rest: the deadline of {item['kind']} {item['name']} moved from {was} to {item['expiresAt']}"


def all_restored(lost, after):
    """Undo: the backups are complete. `lost` has each object that went, with the last dump that showed it."""
    for obj, before in lost.items():
        is_remade = obj.kind == "ReplicaSet" or is_made_again(obj)
        if obj.kind == "Endpoints":
            service = before.find("Service", obj.namespace, obj.name)
            is_remade = not service or "selector" in service.spec
        restored = after.find(obj.kind, obj.namespace, obj.name)
        if not restored and not is_remade:
            yield f"Undo: {obj} is not back after the restore"
        elif (
            restored
            and obj.kind in ("ConfigMap", "Secret", "Gizmo")
            and not (obj.is_token or obj.is_release)
            and _content(restored) != _content(obj)
        ):
            yield f"Undo: {obj} came back as {restored.body}"


def restore_is_harmless(case, at_rest, restored, removed, lost):
    """Undo: a pass after the restore deletes nothing that was there before it, nor the Pods of what was restored."""
    # Exception: an expired ConditionalTTL waits while a target is missing, and goes ahead once that is restored.
    waiting = {obj for obj in at_rest if obj.kind == "ConditionalTTL" and not all(collector.targets(at_rest, obj))}
    for obj in restored.having(removed) - collector.with_targets(restored, waiting):
        top = [obj, *restored.controllers_of(obj)][-1] if is_made_again(obj) else obj
        if is_made_again(obj) and (top in at_rest or "rules" in case.config):
            continue
        # Exception: restoring one of the newest under `keepNewest` makes another object one of the older.
        rivals = (other for other in lost if (other.plural, other.namespace) == (obj.plural, obj.namespace))
        if "keepNewest" in str(case.config) and any(rules.age(other) > rules.age(obj) for other in rivals):
            continue
        if obj in at_rest or is_made_again(obj):
            yield f"Undo: {obj} is deleted because of the restore"


def _content(obj):
    return obj.spec, obj.body.get("data")


def _account_of(dump, token):
    return (
        dump.find("ServiceAccount", token.namespace, token.annotations["kubernetes.io/service-account.name"]) or token
    )


def _verdicts(report):
    return {item["uid"]: (item["state"], item["reason"]) for item in report["items"]}


def _under_a_rule(report):
    items = (item for item in report["items"] if item["source"] == "rule")
    return {item["uid"] for item in items if item["reason"] not in ("Marked", "RuleError")}
