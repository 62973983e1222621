"""Deletes one object: one that has expired itself, or a teardown's target."""

from contextlib import suppress

from msgspec.structs import replace

from sweeper.model.errors import ClusterError, Stopped, WriteFailed
from sweeper.model.lookup import Answer, Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.verdict import Deletion, Verdict
from sweeper.sweep.steps.recorder import RemovalRecorder, shows_deleted
from sweeper.writes.endings import TRIES, Changed, InDoubt, Stale, kept_changing
from sweeper.writes.gate import DeleteResult, Gate
from sweeper.writes.outcomes import Outcomes


class DeleteStep:
    def __init__(self, gate: Gate, outcomes: Outcomes, recorder: RemovalRecorder) -> None:
        self._gate, self._outcomes, self._recorder = gate, outcomes, recorder

    def __call__(self, verdict: Verdict) -> None:
        assert isinstance(verdict.removal, Deletion)
        self._gate.admit(verdict)
        if self._save_and_delete(verdict.removal, verdict):
            self._recorder.announce(verdict.removal)

    def delete_target(self, target: Deletion, basis: Verdict) -> bool:
        """Deletes a teardown's target. Returns False if it was gone already.

        If the target has changed, the teardown is decided again only if its labels or the sweeper's annotations
        differ, since a guard may now hold it. After any other change, the new version is deleted.
        """
        for _ in range(TRIES):
            obj = target.obj
            try:
                return self._save_and_delete(target, basis)
            except Changed as changed:
                found = [changed.fresh] if changed.fresh else self._recorder.read_again(obj, target.user)
            if shows_deleted(found, obj):
                self._recorder.record(target.item, by_us=False)
                return False
            if isinstance(found, Unknown) or found[0].markers != obj.markers:
                raise Changed(lookups=[Query.for_object(obj)])
            target = replace(target, obj=found[0])
        raise kept_changing()

    def send(self, deletion: Deletion, basis: Verdict) -> DeleteResult:
        """Sends the delete, with no backup and no record. If the result is in doubt, a read settles it."""
        try:
            return self._gate.delete(deletion, basis)
        except Changed as changed:
            if not changed.repeated:
                raise
            doubt = InDoubt("DeleteFailed", "its reply was lost, and the object has changed", may_still_land=False)
            failure: Exception = changed
        except InDoubt as error:
            doubt, failure = error, WriteFailed(error.reason, error.cause)
        obj = deletion.obj
        found: Answer[Object] = Unknown("Failed", "the pass stopped")
        with suppress(Stopped, ClusterError):
            found = self._recorder.read_again(obj, deletion.user)
        if shows_deleted(found, obj):
            return DeleteResult(by_us=True)
        if isinstance(found, Unknown) or doubt.may_still_land:
            self._outcomes.removed.add(obj.key)
            raise doubt
        self._gate.uncount(obj)
        # If the retries ended because the reads grew too old, the delete gets another try on new reads.
        raise failure if self._gate.is_fresh(basis) else Stale()

    def _save_and_delete(self, deletion: Deletion, basis: Verdict) -> bool:
        if deletion.evict and not self._gate.dry_run:
            if self._recorder.saves_backups:  # Otherwise each pass would save a Pod that its budget keeps.
                self._gate.try_eviction(deletion, basis)
            # This replaces the plan's remark that a budget may keep it.
            evicted = replace(deletion.item, message="evicted, which its PodDisruptionBudget allowed")
            deletion = replace(deletion, item=evicted)
        item = self._recorder.back_up(deletion)
        with self._outcomes.awaiting(item):
            by_us = self.send(deletion, basis).by_us
            self._recorder.record(item, by_us=by_us)
        return by_us
