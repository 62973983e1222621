"""Carries out the changes to objects that stay: at most one patch for the status and one for the metadata."""

from collections import defaultdict
from collections.abc import Sequence

from sweeper.model.errors import WriteFailed
from sweeper.model.objects import Json, Object, field
from sweeper.model.report import Change, ChangeState
from sweeper.model.verdict import Edit, Verdict
from sweeper.sweep.gate import Gate, Gone
from sweeper.sweep.ledger import UNANSWERED, change
from sweeper.sweep.sweep import Sweep
from sweeper.sweep.waves import Waves


class Edits(Waves):
    def __init__(self, sweep: Sweep, gate: Gate, delivered: dict[str, Edit], undelivered: dict[str, str]) -> None:
        """`delivered` has each object's warning that was delivered, `undelivered` the reason for those that failed."""
        super().__init__(sweep, gate)
        self._delivered, self._undelivered = delivered, undelivered
        self._applied: dict[str, list[Edit]] = defaultdict(list)
        """By object. They stay in the report when a conflict leads to a new decision."""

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
        unready = [
            change(obj, it, "failed", problem) if it.warning and problem else change(obj, it, "planned")
            for it in edits
            if it not in ready
        ]
        state: ChangeState = "planned"
        problem = ""
        try:
            while ready:
                self._report(obj, [*unready, *(change(obj, it, "failed", UNANSWERED) for it in ready)])
                # The status goes first: finalizers without a recorded evaluation trigger nothing.
                group = [it for it in ready if it.status] or ready
                news = "" if group[0].status else "; ".join(f"{it.change} {it.message}" for it in group)
                obj = self.gate.patch(obj, _patch(obj, group), news)
                self._applied[key] += group
                ready = [it for it in ready if it not in group]
        except Gone:
            self._confirm(verdict, None)
            ready = []
        except WriteFailed as error:
            state, problem = "failed", str(error)
        finally:
            self._report(obj, [*unready, *(change(obj, it, state, problem) for it in ready)])

    def failed(self, verdict: Verdict, reason: str, message: str) -> None:
        obj = verdict.obj
        left = [it for it in self.sweep.edits(verdict) if it not in self._applied[obj.key]]
        self._report(obj, [change(obj, it, "failed", message) for it in left])

    def superseded(self, old: Verdict, new: Verdict | None) -> bool:
        self._confirm(old, new.obj if new else None)
        self._report(old.obj, [change(new.obj, it, "planned") for it in self.sweep.edits(new)] if new else [])
        if new and new.removal and not old.removal:
            self.sweep.leave([new], "it became due during the pass, so it is left for the next")
        return bool(new and new.edits)

    def _confirm(self, verdict: Verdict, fresh: Object | None) -> None:
        """When the reply to a patch is lost, its repeat meets a conflict or no object, though the edits are made."""
        applied = self._applied[verdict.obj.key]
        applied += [it for it in self.sweep.edits(verdict) if it not in applied and _is_made(it, fresh)]

    def _report(self, obj: Object, others: list[Change]) -> None:
        state: ChangeState = "planned" if self.gate.dry_run else "applied"
        self.ledger.changes[obj.key] = [*(change(obj, it, state) for it in self._applied[obj.key]), *others]

    def _was_delivered(self, key: str, edit: Edit) -> bool:
        return key in self._delivered and self._delivered[key].annotations == edit.annotations


def _is_made(edit: Edit, obj: Object | None) -> bool:
    if obj is None:
        return bool(edit.remove_finalizers)
    status = field(obj.body, "status") or {}
    return (
        not edit.invalid
        and all(obj.labels.get(key) == value for key, value in edit.labels.items())
        and all(obj.annotations.get(key) == value for key, value in edit.annotations.items())
        and all(status.get(key) == value for key, value in (edit.status or {}).items())
        and set(obj.finalizers).issuperset(edit.add_finalizers)
        and set(obj.finalizers).isdisjoint(edit.remove_finalizers)
    )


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
