"""Tears down one ConditionalTTL. Each write leaves the cluster in a state from which the next pass can go on."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import groupby

from sweeper.model import keys
from sweeper.model.errors import WriteFailed
from sweeper.model.objects import Object
from sweeper.model.times import parse_rfc3339
from sweeper.model.verdict import Deletion, Teardown, Verdict
from sweeper.sweep.steps.commit import CommitStep
from sweeper.sweep.steps.delete import DeleteStep
from sweeper.sweep.steps.recorder import RemovalRecorder
from sweeper.sweep.steps.uninstall import UninstallStep
from sweeper.system.parallel import Workers
from sweeper.system.webhooks import cloud_event
from sweeper.writes.endings import Changed, Deferred, Gone
from sweeper.writes.events import Event, Events
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes


class TeardownStep:
    def __init__(
        self,
        gate: Gate,
        outcomes: Outcomes,
        recorder: RemovalRecorder,
        events: Events,
        commit: CommitStep,
        delete: DeleteStep,
        uninstall: UninstallStep,
        workers: Workers,
    ) -> None:
        self._gate, self._outcomes, self._recorder, self._events = gate, outcomes, recorder, events
        self._commit, self._delete, self._uninstall, self._workers = commit, delete, uninstall, workers

    def __call__(self, verdict: Verdict) -> None:
        job = verdict.removal
        assert isinstance(job, Teardown)
        self._gate.admit(verdict)
        obj: Object | None = job.obj
        item = job.item if job.obj.terminating_since else self._recorder.back_up(job)
        with self._outcomes.awaiting(item):
            if not job.obj.terminating_since:
                obj = self._commit(job, item, verdict)
                self._recorder.log(item)
            if obj is None:
                raise Changed
            self._clear_finalizers(obj, job, verdict)
            done = item if self._gate.dry_run else item.with_state("deleted", item.reason, "torn down")
            self._outcomes.add_removal(done, by_us=True)

    def _clear_finalizers(self, obj: Object, job: Teardown, basis: Verdict) -> None:
        parts: dict[str, Callable[[Teardown, Verdict], None]] = {
            keys.TARGET_FINALIZER: self._delete_targets,
            keys.RELEASE_FINALIZER: self._uninstall_release,
            keys.EVENT_FINALIZER: self._tell_sink,
        }
        for finalizer, part in parts.items():
            if finalizer not in obj.finalizers:
                continue
            try:
                part(job, basis)
            except WriteFailed as error:
                self._event(job, error.reason, str(error), warning=True)
                if not job.last_try:
                    raise
                self._without(parts, obj)
                abandoned = f"{error}; abandoned with the later steps, so its Namespace can go"
                raise WriteFailed(error.reason, abandoned) from None
            if (left := self._without([finalizer], obj)) is None:
                return
            obj = left

    def _delete_targets(self, job: Teardown, basis: Verdict) -> None:
        """One kind after another, so that a Namespace goes last. A target that fails does not stop the others."""
        problems = []
        for _, targets in groupby(job.targets, lambda target: target.obj.resource.name):
            problems += self._workers.each(partial(self._delete_target, job, basis), list(targets))
        if problem := min(filter(None, problems), key=lambda it: isinstance(it, Deferred), default=None):
            raise problem

    def _delete_target(self, job: Teardown, basis: Verdict, target: Deletion) -> Exception | None:
        name = f"{target.obj.resource.kind}/{target.obj.name}"
        try:
            if self._delete.delete_part(target, basis):
                self._event(job, "TargetDeleted", f"Target {name} deleted")
        except Deferred as deferred:
            return deferred
        except WriteFailed as error:
            self._outcomes.add(target.item.with_state("failed", "DeleteTargetFailed", str(error)))
            return WriteFailed("DeleteTargetFailed", f"Error deleting target {name}: {error}")
        return None

    def _uninstall_release(self, job: Teardown, basis: Verdict) -> None:
        if not job.release:
            return
        try:
            if self._uninstall.uninstall(job.release, basis):
                self._event(job, "HelmReleaseUninstalled", f'Helm release "{job.release.release}" uninstalled')
        except WriteFailed as error:
            self._outcomes.add(job.release.item.with_state("failed", error.reason, str(error)))
            raise

    def _tell_sink(self, job: Teardown, basis: Verdict) -> None:
        if not job.sink:
            return
        data = {"name": job.obj.name, "namespace": job.obj.namespace, "targets": job.record["targets"]}
        time = parse_rfc3339(job.record["evaluationTime"])
        post = cloud_event("conditionalTTL.deleted", "cleaner.vtex.io/finalizer", job.obj.uid, time, data)
        try:
            self._gate.send_to_sink(job.obj, job.sink, post)
        except WriteFailed as error:
            raise WriteFailed(error.reason, f"Error delivering the CloudEvent to its sink: {error}") from None
        self._event(job, "EventDelivered", "Event delivered to its sink")

    def _without(self, finalizers: Collection[str], obj: Object) -> Object | None:
        """Takes the finalizers off. None if the object is gone."""
        remaining = [name for name in obj.finalizers if name not in finalizers]
        try:
            return self._gate.patch(obj, {"metadata": {"finalizers": remaining}})
        except Gone:
            return None

    def _event(self, job: Teardown, reason: str, message: str, warning: bool = False) -> None:
        self._events.post(Event(job.obj, reason, message, about=message, warning=warning))
