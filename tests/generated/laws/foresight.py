"""Foresight: whatever a pass deletes, directly or with something else, `explain` said so beforehand and named the
deleter. After a successful `extend`, the object survives until that date."""

from tests.generated.oracle import collector, rules
from tests.generated.oracle.policy import Policy


def explainable(case, dump, lost, deleted):
    """Return the lost objects that `explain` must have warned of. `deleted` is what the sweeper itself deleted."""
    # Exception: unreadable kinds. No one can be asked about what they may not read, or may not trace.
    traced = collector.reachable(dump, deleted, Policy(dump, case).can_read)
    # `explain` answers for a release as a whole, and its newest record stands for that.
    return {obj for obj in lost & traced if not obj.is_release or obj == dump.release(*obj.identity)}


def was_foreseen(obj, explanation, deleted):
    """`explanation` is from before the pass. It calls the object due, or names one of the sweeper's own deletes."""
    if (explanation["item"] or {}).get("state") == "due":
        return
    named = {deleter["object"] for deleter in explanation["goesWith"] if not deleter["held"]}
    if not named & {_as_explain_names(one) for one in deleted}:
        yield f"Foresight: {obj} is lost, but explain named {sorted(named)}, and none of {sorted(deleted, key=str)}"


def extensions_hold(case, before, after, extended, *, has_consent):
    """No pass takes an object that was `extended`. The generator's extensions outlast every trial."""
    policy, alive = Policy(before, case), {obj.identity for obj in after if not obj.is_terminating}
    # Exception: a deletion that had begun before the extension, and only waited for a finalizer or for Helm.
    doomed = collector.collected(before, collector.with_targets(before, collector.begun(before)))
    for obj in (obj for obj in before if obj.identity in extended - alive and obj not in doomed):
        # Exception: unreadable kinds, if a person has consented to that.
        if not has_consent or all(map(policy.can_read, {obj} | collector.ancestors(before, obj))):
            yield f"Foresight: {obj} is lost, though it was extended"


def marks_show_their_date(case, dump, cron_jobs, owners):
    """Whoever may read a marked object sees its date, even without the rights to check its rule. Both are plans."""
    dates = {item["uid"]: item["expiresAt"] for item in owners["items"]}
    counting = (item["uid"] for item in cron_jobs["items"] if (item["source"], item["state"]) == ("rule", "pending"))
    for obj in filter(Policy(dump, case).can_read, dump.having(counting)):
        if rules.MARK in obj.labels and not dates.get(obj.uid):
            yield f"Foresight: the CronJob will delete {obj}, but its owner sees no date"


def _as_explain_names(obj):
    return f"Helm release {obj.namespace}/{obj.labels['name']}" if obj.is_release else str(obj)
