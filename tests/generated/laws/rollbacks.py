"""Patience with labels and annotations: a rollback frees nothing that they spared, and brings nothing under a rule.

For `helm rollback`, that still holds once Helm has pruned the revisions that would tell. Nor does
relabelling a release free the objects that have its earlier TTL.
"""

from tests.generated.acts import ANNOTATIONS
from tests.generated.case import Role
from tests.generated.laws.reports import identity
from tests.generated.oracle import gitops, releases, rules
from tests.generated.oracle.objects import FORMER_TTL, JANITOR, PROPAGATION, RENEWED_AT, Dump
from tests.harness.kube import TTL

_DECIDING = (rules.PIN, rules.DEPLOYED_AT, JANITOR, PROPAGATION, RENEWED_AT, "sweeper/rule")
"""The annotations that say whether, when and how a Deployment goes."""


class Rollbacks:
    def __init__(self):
        self._sparing = {}
        """By release: the labels that kept or held it before a rollback, and the TTLs that passes have seen."""
        self._unselected = set()
        """The releases that had no deadline before a rollback, with each rule whose selector left them out."""
        self._kept_by_charts = {}
        """By release: the identities of what its chart's keep labels spare, whatever a rollback does to those."""
        self._annotations = {}
        """By a Deployment's UID: the annotations from before a `rollout undo` that no one has written since."""

    def note(self, case, act, record, dump, plan):
        """`record` is the object, or a release's newest record, from before the act. `plan` is from before it too."""
        self._forget(record, [RENEWED_AT] if act.what == "annotate renewed-at" else ANNOTATIONS.get(act.what, ()))
        if act.what == "kubectl rollout undo":
            had = {key: value for key, value in record.annotations.items() if key in _DECIDING}
            self._annotations[record.uid] = had | self._annotations.get(record.uid, {})
        if act.ttl:  # A person has decided about its deadline.
            self._unselected = {pair for pair in self._unselected if pair[0] != record.identity}
        if "keeps its objects" in act.what:
            self._kept_by_charts[record.identity] = _spared_by_chart(case, dump, record)
        if "helm rollback" not in act.what:
            return
        holds = (hold for hold in case.config.get("holds", ()) if rules.selects(dump, hold, record))
        keys = {"sweeper/keep", *(rules.with_selectors(hold).get("selector") for hold in holds)}
        if labels := {key: value for key, value in record.labels.items() if key in keys}:
            self._sparing[record.identity] = self._sparing.get(record.identity, {}) | labels
        if record.identity not in map(identity, plan["items"]) and not record.has_label("result=failed"):
            for rule in map(rules.with_selectors, case.config.get("rules", ())):
                if rule.get("selector") == "result=failed":
                    self._unselected.add((record.identity, rule["name"]))

    def note_writes(self, writes):
        for write in writes:
            self._forget(write.obj, write.body.get("metadata", {}).get("annotations") or ())

    def _forget(self, obj, keys):
        for key in keys:
            self._annotations.get(obj.uid, {}).pop(key, None)

    def note_ttls(self, case, report, dump):
        """`dump` is from just after the calm pass of this report."""
        # Exception: a TTL that is changed before a pass could note it leaves no trace.
        if not (case.config.get("helmReleases") and _could_label(case, report)):
            return
        for record in (obj for obj in dump if obj.is_release and obj == dump.release(*obj.identity)):
            if TTL in record.labels and record.labels["status"] == "deployed":
                labels = self._sparing.setdefault(record.identity, {})
                labels[FORMER_TTL] = "_".join(filter(None, (labels.get(FORMER_TTL), record.labels[TTL])))

    def prunable(self, case, report):
        """Return the releases whose history may go after the pass of this report."""
        # Exception: a rollback that is pruned before a pass could label its release leaves no trace.
        if not _could_label(case, report):
            return []
        return sorted({*self._sparing, *(release for release, _ in self._unselected)})

    def undone_in(self, dump):
        """Return the dump with those labels and annotations put back. Survival must hold for that one."""
        if not (self._sparing or self._annotations):
            return dump
        bodies = {obj: obj.body for obj in (*dump, *dump.disks.values())}
        for release, labels in self._sparing.items():
            if record := dump.release(*release):
                bodies[record] = record.body | {"metadata": record.metadata | {"labels": record.labels | labels}}
        for obj in dump.having(self._annotations):
            # The collector obeys the policy that is there, whichever was meant.
            lost = {key: value for key, value in self._annotations[obj.uid].items() if key != PROPAGATION}
            bodies[obj] = obj.body | {"metadata": obj.metadata | {"annotations": obj.annotations | lost}}
        return Dump(bodies.values(), dump.now)

    def violations(self, report):
        for item in report["items"]:
            is_going = item["source"] == "rule" and item["state"] in ("pending", "due", "deleted")
            if is_going and (identity(item), item.get("parent")) in self._unselected:
                yield f"Patience: a rollback has brought the release {item['release']} under the rule {item['parent']}"
            is_spared = any(identity(item) in spared for spared in self._kept_by_charts.values())
            if is_spared and item["state"] in ("due", "deleted"):
                yield f"Patience: a rollback has taken the keep label that spared {item['kind']} {item['name']}"
            was_to_orphan = self._annotations.get(item["uid"], {}).get(PROPAGATION) == "Orphan"
            if was_to_orphan and item["state"] in ("due", "deleted") and not item.get("orphans"):
                yield f"Patience: after a rollback, the Deployment {item['name']} no longer leaves its dependents"


def _spared_by_chart(case, dump, record):
    """Return the identities of the kept members and what they contain or deployed, their release and its Namespace."""
    # Exception: unreadable kinds, and what has a controller or is another release's now.
    own = (obj for obj in releases.meant_to_go(dump, record) if releases.claimed_by(obj) == record.identity)
    kept = {obj for obj in own if "sweeper/keep" in obj.labels and not dump.controllers_of(obj)}
    if not kept or case.role != Role():
        return set()
    homes = {dump.namespace_of(obj).uid for obj in kept if obj.namespace == record.namespace}
    names, plain = {obj.name for obj in kept if obj.kind == "Namespace"}, {obj for obj in kept if TTL not in obj.labels}
    below = (
        obj for obj in dump if obj.namespace in names or (not obj.is_controlled and gitops.trackers(dump, obj) & plain)
    )
    return {record.identity, *homes, *(obj.uid for obj in (*kept, *below))}


def _could_label(case, report):
    return not case.scope and case.role == Role() and report["outcome"] != "refused"
