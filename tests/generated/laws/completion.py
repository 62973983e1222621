"""Completion: what the plan calls due is gone after a bounded number of passes, or is reported with the cause. No
release loses its records while its objects stay. trial.py sets the bound."""

import re

from tests.generated.building import FOREIGN_FINALIZER, SLOW
from tests.generated.case import Role
from tests.generated.laws.reports import uids_in
from tests.generated.oracle import collector, releases
from tests.generated.oracle.policy import Policy


def gone_or_reported(case, dump, records):
    """Once the passes have settled, the last report says why each object that was ever due is still there."""
    report = records[-1].report
    items = {item["uid"]: item for item in report["items"]}
    due = (item for record in records for plan in record.shown for item in plan["items"] if item["state"] == "due")
    # Exception: an object stops being due when someone changes it, or when a rule or a teardown no longer takes it.
    changed = {step.name for step in (*case.changes, *case.history)}
    for obj in dump.having(
        item["uid"] for item in due if item["source"] in ("label", "helm") and not item.get("parent")
    ):
        if obj.uid not in items and not changed & {obj.name, obj.labels.get("name")} and not obj.is_terminating:
            yield f"Completion: {obj} was due, and now it is neither gone nor reported"
    if report["outcome"] == "complete" and "batch" not in case.limits:
        for obj in dump.having(uids_in(report, "due") - _stopped_by_a_failure(report)):
            yield f"Completion: {obj} stays due, and the report gives no cause"


def _stopped_by_a_failure(report):
    """Return the UIDs of the failed teardowns and uninstalls, and of the items that say that they wait for one."""

    def names(item, cause):
        name = re.escape(f"{cause['namespace']}/{cause.get('release') or cause['name']}")
        is_its_target = (item["namespace"], item.get("parent")) == (cause["namespace"], cause["name"])
        return is_its_target or re.search(rf" {name}(?![\w-])", item["message"])

    failed = (item for item in report["items"] if item["state"] == "failed")
    stopped = [item for item in failed if item["kind"] == "ConditionalTTL" or item.get("release")]
    for cause in stopped:
        stopped += [item for item in report["items"] if item not in stopped and names(item, cause)]
    return {item["uid"] for item in stopped}


def nothing_terminates_for_ever(case, dump):
    """Once the passes have settled, the sweeper's finalizer holds an object only for a referrer that is staying."""
    # Exception: someone else's finalizer, and objects that the pass may not see or write.
    is_stuck = any(FOREIGN_FINALIZER in obj.finalizers or SLOW in obj.labels for obj in dump)
    if case.scope or case.role != Role() or is_stuck:
        return
    policy, leaving = Policy(dump, case), collector.collected(dump, set())
    waiting = [obj for obj in dump if obj.is_terminating and "sweeper/in-use" in obj.finalizers]
    if waiting and all(policy.referrers(obj) <= leaving for obj in waiting):
        yield f"Completion: {sorted(waiting, key=str)} are terminating for ever, and nothing that stays needs them"


def teardowns_are_not_skipped(case, before, after, records):
    """A due ConditionalTTL is not deleted with something else before its teardown has begun."""
    begun = before.having(uid for record in records for uid in record.deleted) | collector.begun(before)
    for obj in before.having(_planned(records)) - begun:
        # Exception: it stops being due when someone changes a target, or when another deletion takes one.
        if obj.kind != "ConditionalTTL" or after.is_alive(obj.uid) or case.changes:
            continue
        targets = set(collector.targets(before, obj)) - collector.ancestors(before, obj)
        if targets and all(one and after.is_alive(one.uid) for one in targets):
            yield f"Completion: {obj} was due and is gone, but its targets stay for good"


def releases_go_whole(before, after, records):
    """When a release's records go, its objects go too, or the report names them."""
    for release in {before.release(*obj.identity) for obj in before if obj.is_release}:
        if after.release(*release.identity):
            continue
        # Exception: a Namespace takes the records of a release that is not due, and Helm never hears of that.
        if release.uid not in _planned(records) and not after.is_alive(before.namespace_of(release).uid):
            continue
        if staying := [obj for obj in releases.meant_to_go(before, release) if after.is_alive(obj.uid)]:
            yield f"Completion: {release} lost its records, but {sorted(staying, key=str)} stay"
        plans = [plan for record in records for plan in record.shown if release.uid in uids_in(plan, "due")]
        said = " ".join(item["message"] for plan in plans for item in plan["items"])
        for obj in releases.dropped(before, release):
            if plans and release.is_installed and after.is_alive(obj.uid) and obj.name not in said:
                yield f"Completion: {release} is uninstalled, and no one is told that {obj} stays"


def _planned(records):
    """Return the UIDs that every one of these concurrent passes showed as due."""
    plans = [uids_in(record.shown[-1], "due") if record.shown else set() for record in records]
    return set.intersection(*plans)
