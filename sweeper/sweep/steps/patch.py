"""Makes the edits to an object that stays: at most one patch for the status and one for the metadata."""

from collections.abc import Sequence

from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.verdict import Edit, Verdict
from sweeper.plan.snapshot import Snapshot
from sweeper.writes.endings import Changed, Deferred
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes, change
from sweeper.writes.patches import is_made


class PatchStep:
    def __init__(self, gate: Gate, snapshot: Snapshot, outcomes: Outcomes) -> None:
        self._gate, self._snapshot, self._outcomes = gate, snapshot, outcomes

    def __call__(self, verdict: Verdict) -> None:
        obj, edits = verdict.obj, self.edits_of(verdict)
        # The status goes first: finalizers without a recorded evaluation trigger nothing.
        for group in filter(None, ([it for it in edits if it.status], [it for it in edits if not it.status])):
            try:
                with self._outcomes.awaiting(*(change(obj, edit, "planned") for edit in group)):
                    obj = self._gate.edit(obj, group, verdict)
                    self._record(obj, group)
            except Changed as changed:
                if changed.repeated:
                    self._record_if_made(obj, group)
                raise
            except (WriteFailed, Deferred) as error:
                self.give_up(verdict, error, edits[edits.index(group[0]) :] if group[0].status else group)
                return

    def edits_of(self, verdict: Verdict) -> list[Edit]:
        """Its edits that this pass makes here. A warning is recorded where it is delivered."""
        edits = (it for it in verdict.edits if not it.invalid and not it.warning and self._gate.allows(verdict, it))
        return sorted(edits, key=lambda edit: not edit.status)

    def give_up(self, verdict: Verdict, error: Exception, edits: Sequence[Edit]) -> None:
        for edit in edits:
            self._outcomes.add_edit(
                verdict.obj, edit, "planned" if isinstance(error, Deferred) else "failed", str(error)
            )

    def _record(self, obj: Object, edits: Sequence[Edit]) -> None:
        for edit in edits:
            self._outcomes.add_edit(obj, edit, "planned" if self._gate.dry_run else "applied")

    def _record_if_made(self, obj: Object, edits: Sequence[Edit]) -> None:
        """When the reply to a patch is lost, its repeat meets a conflict or no object, though the edits are made."""
        found = self._snapshot.read_now(Query.for_object(obj, full=obj.body is not None))
        if not isinstance(found, Unknown):
            fresh = next((it for it in found if it.uid == obj.uid), None)
            self._record(obj, [edit for edit in edits if is_made(edit, fresh)])
