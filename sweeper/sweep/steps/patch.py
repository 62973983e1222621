"""Makes the edits to an object that stays: at most one patch for the status and one for the metadata."""

from collections.abc import Sequence

from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.report import ChangeState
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
        of_status, of_metadata = [edit for edit in edits if edit.status], [edit for edit in edits if not edit.status]
        # The status goes first. That alone disarms a ConditionalTTL, even if its finalizers then fail to come off.
        for group in filter(None, (of_status, of_metadata)):
            try:
                with self._outcomes.awaiting(*(change(obj, edit, "planned") for edit in group)):
                    obj = self._gate.edit(obj, group, verdict)
                    self._record(obj, group)
            except Changed as changed:
                if changed.repeated:
                    self._record_if_made(obj, group)
                raise
            except (WriteFailed, Deferred) as error:
                self.give_up(verdict, error, edits if group is of_status else of_metadata)
                return

    def edits_of(self, verdict: Verdict) -> list[Edit]:
        """The permitted edits, the status first. A warning is not among them: `notify` records it once it is sent."""
        edits = (edit for edit in verdict.edits if not edit.invalid and not edit.warning)
        return sorted((edit for edit in edits if self._gate.allows(verdict, edit)), key=lambda edit: not edit.status)

    def give_up(self, verdict: Verdict, error: Exception, edits: Sequence[Edit]) -> None:
        state: ChangeState = "planned" if isinstance(error, Deferred) else "failed"
        for edit in edits:
            self._outcomes.add_edit(verdict.obj, edit, state, str(error))

    def _record(self, obj: Object, edits: Sequence[Edit]) -> None:
        for edit in edits:
            self._outcomes.add_edit(obj, edit, "planned" if self._gate.dry_run else "applied")

    def _record_if_made(self, obj: Object, edits: Sequence[Edit]) -> None:
        """After a lost reply, the repeated patch fails even if the first one worked. A read shows if it did."""
        found = self._snapshot.read_now(Query.for_object(obj, full=obj.body is not None))
        if not isinstance(found, Unknown):
            fresh = next((current for current in found if current.uid == obj.uid), None)
            self._record(obj, [edit for edit in edits if is_made(edit, fresh)])
