"""Rest: the sweeper's own writes change no deadline and no match. trial.py checks that the passes stop writing."""

from tests.generated.case import Role, gives_notice
from tests.generated.laws.reports import identity
from tests.generated.oracle import rules
from tests.generated.oracle.policy import Policy

_GOING = ("deleted", "terminating")
"""In these states, an object's deadline decides nothing any more."""


def deadlines_stand_still(case, first, later):
    """From one pass's report to the next, no deadline moves. `first` is the earlier pass's record."""
    # Exception: `minNotice` moves a deadline to the end of the notice.
    if not (earlier := first and first.report) or gives_notice(case):
        return
    unwritten = {change["uid"] for change in earlier["changes"] if change["state"] != "applied"}
    # Exception: a run writes no mark on an object that the plan which was approved, being incomplete, had left out.
    for approved in (plan for plan in first.shown[:1] if plan["outcome"] != "complete"):
        unwritten |= _counted_by_rules(earlier) - _counted_by_rules(approved)
    # Exception: what is held on a doubt gets no mark, so a rule's date for it counts from each pass anew.
    doubted = (item for item in earlier["items"] if (item["source"], item["reason"]) == ("rule", "KeepUnknown"))
    unwritten |= {item["uid"] for item in doubted}
    settled = (item for item in earlier["items"] if item["uid"] not in unwritten and item["state"] not in _GOING)
    deadlines = {(item["uid"], item["source"], item.get("parent")): item["expiresAt"] for item in settled}
    is_rolled_back = any("rollback" in act.what or "rollout undo" in act.what for act in case.history)
    for item in later["items"]:
        was = deadlines.get((item["uid"], item["source"], item.get("parent")))
        # Exception: a run looks for what a rollback has taken from an object only once that object has expired.
        if was and is_rolled_back and was <= later["time"] and was < (item["expiresAt"] or ""):
            continue
        if was and item["expiresAt"] and was != item["expiresAt"] and item["source"] in ("label", "rule"):
            yield f"Rest: the deadline of {item['kind']} {item['name']} moved from {was} to {item['expiresAt']}"


def _counted_by_rules(report):
    return {item["uid"] for item in report["items"] if item["source"] == "rule" and item["expiresAt"]}


def extension_changes_no_match(earlier, later):
    """What a rule matches in the plan from before `extend`, it matches in the plan from after it."""
    listed = {identity(item) for item in later["items"]}
    for item in earlier["items"]:
        if item["source"] == "rule" and item["state"] in ("pending", "due") and identity(item) not in listed:
            yield f"Rest: after an extension, no rule matches {item['kind']} {item['name']} any more"


def marks_are_not_idle(case, dump):
    """Once the passes have settled, no rule's mark is left on an object that is kept or protected."""
    policy, names = Policy(dump, case), [rule["name"] for rule in case.config.get("rules", ())]
    for obj in dump:
        is_marked = rules.MARK in obj.labels and obj.annotations.get("sweeper/rule") in names
        is_ours = policy.is_in_scope(obj) and case.role == Role() and not (obj.is_terminating or obj.is_made_again)
        # A hold lets marks and clocks go on. Endpoints only carry a copy of their Service's labels.
        if is_marked and is_ours and policy.reason_to_stay(obj) not in (None, "held") and obj.kind != "Endpoints":
            yield f"Rest: {obj} is left with a mark, though it is {policy.reason_to_stay(obj)}"
        elif is_marked and is_ours and obj.kind != "Endpoints" and policy.must_lose_its_mark(obj):
            yield f"Rest: {obj} is left with a mark that has run out, though its deployer is kept"
