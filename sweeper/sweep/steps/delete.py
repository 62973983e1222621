"""Deletes one object."""

from contextlib import suppress

from msgspec.structs import replace

from sweeper.model.errors import ClusterError, Stopped, WriteFailed
from sweeper.model.lookup import Answer, Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.verdict import Deletion, Verdict
from sweeper.sweep.steps.recorder import RemovalRecorder, shows_deleted
from sweeper.writes.endings import TRIES, Changed, InDoubt, Stale, kept_changing
from sweeper.writes.gate import Deleted, Gate
from sweeper.writes.outcomes import Outcomes


class DeleteStep:
    def __init__(self, gate: Gate, outcomes: Outcomes, recorder: RemovalRecorder) -> None:
        self._gate, self._outcomes, self._recorder = gate, outcomes, recorder

    def __call__(self, verdict: Verdict) -> None:
        assert isinstance(verdict.removal, Deletion)
        self._gate.admit(verdict)
        if self._save_and_delete(verdict.removal, verdict):
            self._recorder.announce(verdict.removal)

    def delete_part(self, deletion: Deletion, basis: Verdict) -> bool:
        """Deletes an object for the sake of another's removal, and returns whether this call did it.

        Only a change to its markers bears on that decision, so after any other it is deleted as it is now.
        """
        for _ in range(TRIES):
            obj = deletion.obj
            try:
                return self._save_and_delete(deletion, basis)
            except Changed as changed:
                found = [changed.fresh] if changed.fresh else self._recorder.read_again(obj, deletion.user)
            if shows_deleted(found, obj):
                self._recorder.record(deletion.item, by_us=False)
                return False
            if isinstance(found, Unknown) or found[0].markers != obj.markers:
                raise Changed(lookups=[Query.for_object(obj)])
            deletion = replace(deletion, obj=found[0])
        raise kept_changing()

    def send(self, deletion: Deletion, basis: Verdict) -> Deleted:
        """Sends the delete, with no backup or record. If the reply is lost, it reads the object to see the result."""
        try:
            return self._gate.delete(deletion, basis)
        except Changed as changed:
            if not changed.repeated:
                raise
            doubt = InDoubt("DeleteFailed", "its reply was lost, and the object has changed", may_still_land=False)
            failure: Exception = changed
        except InDoubt as error:
            doubt, failure = error, WriteFailed(error.reason, error.cause)
        found: Answer[Object] = Unknown("Failed", "the pass stopped")
        with suppress(Stopped, ClusterError):
            found = self._recorder.read_again(deletion.obj, deletion.user)
        if shows_deleted(found, deletion.obj):
            return Deleted(by_us=True)
        if isinstance(found, Unknown) or doubt.may_still_land:
            self._outcomes.removed.add(deletion.obj.key)
            raise doubt
        raise failure if self._gate.is_fresh(basis) else Stale()

    def _save_and_delete(self, deletion: Deletion, basis: Verdict) -> bool:
        item = self._recorder.back_up(deletion)
        with self._outcomes.awaiting(item):
            by_us = self.send(deletion, basis).by_us
            self._recorder.record(item, by_us=by_us)
        return by_us
