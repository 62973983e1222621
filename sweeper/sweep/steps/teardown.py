"""Tears down one ConditionalTTL.

First `commit` arms and deletes it. Then each of its three finalizers stands for one part of the work: deleting the
targets, uninstalling the release, and sending the CloudEvent. A finalizer comes off when its part is done, so a later
pass can go on wherever this one stops.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from itertools import groupby

from sweeper.model import disclosure, keys
from sweeper.model.errors import WriteFailed
from sweeper.model.objects import Object
from sweeper.model.times import parse_rfc3339
from sweeper.model.verdict import Deletion, Finding, Removal, Teardown, Verdict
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
        teardown = verdict.removal
        assert isinstance(teardown, Teardown)
        self._gate.admit(verdict)
        is_committed = teardown.obj.terminating_since
        item = teardown.item if is_committed else self._recorder.back_up(teardown)
        with self._outcomes.awaiting(item):
            obj: Object | None = teardown.obj
            if not is_committed:
                obj = self._commit(teardown, item, verdict)
                self._recorder.log(item)
            if obj is None:
                raise Changed
            by_us = self._clear_finalizers(obj, teardown, verdict)
            done = item if self._gate.dry_run else item.with_state("deleted", item.reason, "torn down")
            self._outcomes.add_removal(done, by_us=by_us)

    def _clear_finalizers(self, obj: Object, teardown: Teardown, basis: Verdict) -> bool:
        """Does the part that each finalizer stands for. Returns False if another pass finished the teardown first."""
        parts: dict[str, Callable[[Teardown, Verdict], None]] = {
            keys.TARGET_FINALIZER: self._delete_targets,
            keys.RELEASE_FINALIZER: self._uninstall_release,
            keys.EVENT_FINALIZER: self._tell_sink,
        }
        for finalizer, do_part in parts.items():
            if finalizer not in obj.finalizers:
                continue
            try:
                do_part(teardown, basis)
            except WriteFailed as error:
                origin = error.__cause__ if isinstance(error.__cause__, WriteFailed) else error
                self._event(teardown, error.reason, disclosure.of_failure(origin.reason, str(error)), warning=True)
                if not teardown.last_try:
                    raise
                with suppress(Gone):
                    self._remove_finalizers(obj, parts)
                abandoned = f"{error}; abandoned with the later steps, so its Namespace can go"
                raise WriteFailed(error.reason, abandoned) from None
            try:
                obj = self._remove_finalizers(obj, [finalizer])
            except Gone as gone:
                return gone.repeated
        return True

    def _delete_targets(self, teardown: Teardown, basis: Verdict) -> None:
        """Deletes one kind after another, so that a Namespace goes last. A target that stays does not stop the rest."""
        problems = []
        for _, targets in groupby(teardown.targets, lambda target: target.obj.resource.name):
            problems += self._workers.each(partial(self._delete_target, teardown, basis), list(targets))
        # The teardown is reported with the gravest of its targets' problems.
        for kind in (WriteFailed, Finding, Deferred):
            for problem in problems:
                if isinstance(problem, kind):
                    raise problem

    def _delete_target(self, teardown: Teardown, basis: Verdict, target: Deletion) -> Exception | None:
        """Returns the reason if the target stays."""
        name = f"{target.obj.resource.kind}/{target.obj.name}"
        try:
            if self._delete.delete_target(target, basis):
                self._event(teardown, "TargetDeleted", f"Target {name} deleted", deleted=target)
        except Deferred as deferred:
            return deferred
        except Finding as finding:
            self._outcomes.add(finding.on(target.item))
            return finding.prefixed(f"its target {name} stays:", [target.obj])
        except WriteFailed as error:
            self._outcomes.add(target.item.with_state("failed", "DeleteTargetFailed", str(error)))
            failure = WriteFailed("DeleteTargetFailed", f"Error deleting target {name}: {error}")
            failure.__cause__ = error
            return failure
        return None

    def _uninstall_release(self, teardown: Teardown, basis: Verdict) -> None:
        if not (release := teardown.release):
            return
        try:
            if self._uninstall.uninstall(release, basis):
                message = f'Helm release "{release.release}" uninstalled'
                self._event(teardown, "HelmReleaseUninstalled", message, deleted=release)
        except WriteFailed as error:
            self._outcomes.add(release.item.with_state("failed", error.reason, str(error)))
            raise

    def _tell_sink(self, teardown: Teardown, basis: Verdict) -> None:
        if not teardown.sink:
            return
        obj = teardown.obj
        data = {"name": obj.name, "namespace": obj.namespace, "targets": teardown.record["targets"]}
        time = parse_rfc3339(teardown.record["evaluationTime"])
        post = cloud_event("conditionalTTL.deleted", "cleaner.vtex.io/finalizer", obj.uid, time, data)
        try:
            self._gate.send_to_sink(obj, teardown.sink, post)
        except WriteFailed as error:
            raise WriteFailed(error.reason, f"Error delivering the CloudEvent to its sink: {error}") from None
        self._event(teardown, "EventDelivered", "Event delivered to its sink")

    def _remove_finalizers(self, obj: Object, finalizers: Collection[str]) -> Object:
        remaining = [name for name in obj.finalizers if name not in finalizers]
        return self._gate.patch(obj, {"metadata": {"finalizers": remaining}})

    def _event(
        self, teardown: Teardown, reason: str, message: str, warning: bool = False, deleted: Removal | None = None
    ) -> None:
        self._events.post(Event(teardown.obj, reason, message, about=message, warning=warning, deleted=deleted))
