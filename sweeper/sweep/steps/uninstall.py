"""Uninstalls one Helm release."""

from contextlib import suppress

from sweeper.model.errors import ClusterError, Stopped, TimedOut, WriteFailed
from sweeper.model.helm import Uninstalled
from sweeper.model.lookup import Seen, Unknown
from sweeper.model.verdict import Uninstall, Verdict
from sweeper.plan.snapshot import Snapshot
from sweeper.sweep.hook_time import HookTime
from sweeper.sweep.steps.recorder import RemovalRecorder
from sweeper.writes.endings import Changed
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes


class UninstallStep:
    def __init__(
        self, gate: Gate, snapshot: Snapshot, outcomes: Outcomes, recorder: RemovalRecorder, hooks: HookTime
    ) -> None:
        self._gate, self._snapshot, self._outcomes, self._recorder = gate, snapshot, outcomes, recorder
        self._hooks = hooks

    def __call__(self, verdict: Verdict) -> None:
        assert isinstance(verdict.removal, Uninstall)
        self._gate.admit(verdict)
        if self.uninstall(verdict.removal, verdict):
            self._recorder.announce(verdict.removal)

    def uninstall(self, job: Uninstall, basis: Verdict) -> bool:
        """Returns whether this call did it."""
        try:
            item = self._recorder.back_up(job)
        except Changed:  # In a teardown the task's object is not this Secret, so name the lookup to repeat.
            raise Changed(lookups=[job.revisions.query]) from None
        # Helm takes no precondition, so this look at the revisions stands in for one.
        revisions = self._snapshot.read_now(job.revisions.query)
        if isinstance(revisions, Unknown):
            raise WriteFailed("HelmUninstallFailed", revisions.message)
        if revisions and Seen.of(job.revisions.query, revisions) != job.revisions:
            raise Changed(lookups=[job.revisions.query])
        with self._outcomes.awaiting(item):
            done = self._in_its_turn(job, basis) if revisions else None
            self._recorder.record(item.noting(done.remark) if isinstance(done, Uninstalled) else item, by_us=bool(done))
        return bool(done)

    def _in_its_turn(self, job: Uninstall, basis: Verdict) -> Uninstalled | None:
        try:
            return self._gate.uninstall(self._hooks.turn_of(job), basis)
        except TimedOut:
            self._hooks.note_timeout(job)
            self._outcomes.half_removed.add(job.obj.key)
            raise
        except WriteFailed:
            if self._may_have_begun(job):
                self._outcomes.half_removed.add(job.obj.key)
            raise

    def _may_have_begun(self, job: Uninstall) -> bool:
        """Helm writes to the release's record before it runs a hook or deletes anything."""
        with suppress(Stopped, ClusterError):
            revisions = self._snapshot.read_now(job.revisions.query)
            return isinstance(revisions, Unknown) or Seen.of(job.revisions.query, revisions) != job.revisions
        return True
