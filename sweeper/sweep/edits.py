"""Carries out the changes to objects that stay: at most one patch for the status and one for the metadata."""

from collections.abc import Sequence

from sweeper.model.errors import WriteFailed
from sweeper.model.objects import Json, Object
from sweeper.model.plan import Edit, Verdict
from sweeper.sweep.gate import Gate, Gone
from sweeper.sweep.ledger import change
from sweeper.sweep.sweep import Sweep
from sweeper.sweep.waves import Waves


class Edits(Waves):
    def __init__(self, sweep: Sweep, gate: Gate, delivered: dict[str, Edit], undelivered: dict[str, str]) -> None:
        """`delivered` has each object's warning that was delivered, `undelivered` the reason for those that failed."""
        super().__init__(sweep, gate)
        self._delivered, self._undelivered = delivered, undelivered

    def apply(self) -> None:
        verdicts = self.ledger.verdicts
        self.run(
            [it for key, it in verdicts.items() if it.edits and not self.ledger.is_deleted(key)], lambda todo: todo
        )

    def act(self, verdict: Verdict) -> None:
        obj, key = verdict.obj, verdict.obj.key
        edits = self.sweep.edits(verdict)
        ready = [it for it in edits if not it.invalid and (not it.warning or self._was_delivered(key, it))]
        problem = self._undelivered.get(key, "")
        changes = [
            change(obj, it, "failed", problem) if it.warning and problem else change(obj, it, "planned")
            for it in edits
            if it not in ready
        ]
        # The status goes first: finalizers without a recorded evaluation trigger nothing.
        groups = [[it for it in ready if it.status], [it for it in ready if not it.status]]
        try:
            while groups:
                if group := groups[0]:
                    news = "" if group[0].status else "; ".join(f"{it.change} {it.message}" for it in group)
                    obj = self.gate.patch(obj, _patch(obj, group), news)
                    changes += [change(obj, it, "planned" if self.gate.dry_run else "applied") for it in group]
                groups.pop(0)
        except Gone:
            pass
        except WriteFailed as error:
            changes += [change(obj, it, "failed", str(error)) for group in groups for it in group]
        self.ledger.changes[key] = changes

    def failed(self, verdict: Verdict, reason: str, message: str) -> None:
        self.ledger.changes[verdict.obj.key] = [
            change(verdict.obj, it, "failed", message) for it in self.sweep.edits(verdict)
        ]

    def superseded(self, old: Verdict, new: Verdict | None) -> bool:
        if new is None:
            self.ledger.changes[old.obj.key] = []
        elif new.removal and not old.removal:
            self.sweep.leave([new], "it became due during the pass, so it is left for the next")
        return bool(new and new.edits)

    def _was_delivered(self, key: str, edit: Edit) -> bool:
        return key in self._delivered and self._delivered[key].annotations == edit.annotations


def _patch(obj: Object, edits: Sequence[Edit]) -> Json:
    if edits[0].status:
        return {"status": edits[0].status}
    metadata: Json = {}
    for edit in edits:
        for part, values in (("labels", edit.labels), ("annotations", edit.annotations)):
            if values:
                metadata.setdefault(part, {}).update(values)
        if edit.add_finalizers or edit.remove_finalizers:
            present = metadata.get("finalizers", obj.finalizers)
            metadata["finalizers"] = [it for it in (*present, *edit.add_finalizers) if it not in edit.remove_finalizers]
    return {"metadata": metadata}
