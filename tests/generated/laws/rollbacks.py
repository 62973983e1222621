"""Patience with labels: `helm rollback` frees nothing that a label spared, and brings no release under a rule.

That still holds once Helm has pruned the revisions that would tell.
"""

from tests.generated.case import Role
from tests.generated.laws.reports import identity
from tests.generated.oracle import rules
from tests.generated.oracle.objects import Dump


class Rollbacks:
    def __init__(self):
        self._sparing = {}
        """By release: the labels that kept or held it before a rollback."""
        self._unselected = set()
        """The releases that had no deadline before a rollback, with each rule whose selector left them out."""

    def note(self, case, act, record, dump, plan):
        """`record` is the newest from before the act, and `plan` is from before it too."""
        if act.ttl:  # A person has decided about its deadline.
            self._unselected = {pair for pair in self._unselected if pair[0] != record.identity}
        if "helm rollback" not in act.what:
            return
        holds = (hold for hold in case.config.get("holds", ()) if rules.selects(dump, hold, record))
        keys = {"sweeper/keep", *(hold.get("selector") for hold in holds)}
        if labels := {key: value for key, value in record.labels.items() if key in keys}:
            self._sparing[record.identity] = self._sparing.get(record.identity, {}) | labels
        if record.identity not in map(identity, plan["items"]) and not record.has_label("result=failed"):
            selecting = (rule for rule in case.config.get("rules", ()) if rule.get("selector") == "result=failed")
            self._unselected |= {(record.identity, rule["name"]) for rule in selecting}

    def prunable(self, case, report):
        """Return the releases whose history may go after the pass of this report."""
        # Exception: a rollback that is pruned before a pass could label its release leaves no trace.
        if case.scope or case.role != Role() or report["outcome"] == "refused":
            return []
        return sorted({*self._sparing, *(release for release, _ in self._unselected)})

    def undone_in(self, dump):
        """Return the dump with the sparing labels back on each newest record. Survival must hold for that one."""
        if not self._sparing:
            return dump
        bodies = {obj: obj.body for obj in (*dump, *dump.disks.values())}
        for release, labels in self._sparing.items():
            if record := dump.release(*release):
                bodies[record] = record.body | {"metadata": record.metadata | {"labels": record.labels | labels}}
        return Dump(bodies.values(), dump.now)

    def violations(self, report):
        for item in report["items"]:
            is_going = item["source"] == "rule" and item["state"] in ("pending", "due", "deleted")
            if is_going and (identity(item), item.get("parent")) in self._unselected:
                yield f"Patience: a rollback has brought the release {item['release']} under the rule {item['parent']}"
