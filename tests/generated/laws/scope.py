"""Scope: narrowing a pass never makes a guard or `unused` miss something that the same user could read."""

from collections import Counter

from tests.generated.laws.reports import uids_in, verdicts
from tests.generated.oracle import collector


def narrowing_misses_nothing(case, dump, narrow, wide):
    """A narrowed plan deletes and marks nothing that the same user's widest plan spares."""
    # Exception: unreadable kinds. Under -n, a Namespace that may not be read holds nothing.
    if "namespaces" in case.role.forbidden and "namespace" in case.scope:
        return
    due = uids_in(wide, "due")
    for obj in dump.having(uids_in(narrow, "due") - due):
        # Two owners of one kept object are both held. If only one of them is in scope, the other stays and saves it.
        roots = collector.with_targets(dump, {obj})
        if not any(len(part.owner_uids) > 1 for part in collector.reachable(dump, roots)):
            yield f"Scope: {obj} is due under {case.scope}, but otherwise it is {verdicts(wide).get(obj.uid)}"
    for obj in dump.having(_under_a_rule(narrow) - {item["uid"] for item in wide["items"]}):
        yield f"Scope: a rule matches {obj} only under {case.scope}"


def limit_spans_shards(before, after, wide, most):
    """A Namespace that has more than `most` objects due is not deleted, whichever shard its owner is in."""
    due = Counter(obj.home for obj in before.having(uids_in(wide, "due")))
    for obj in before:
        if obj.kind == "Namespace" and due[obj.name] > most and not after.is_alive(obj.uid):
            yield f"Scope: {obj} is over its limit, but another shard deleted it"


def order_spans_shards(before, after, wide):
    """Shard 0 alone does not delete a namespace's ConditionalTTL or release that is due, and so has yet to begin."""
    for obj in before.having(uids_in(wide, "due")) - collector.begun(before):
        is_slow = obj.kind == "ConditionalTTL" or obj.is_release
        if is_slow and not after.is_alive(obj.uid):
            yield f"Scope: {obj} is due in its own shard, but another shard cut it short"


def _under_a_rule(report):
    items = (item for item in report["items"] if item["source"] == "rule")
    return {item["uid"] for item in items if item["reason"] not in ("Marked", "RuleError")}
