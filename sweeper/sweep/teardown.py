"""The writes of one teardown. Each leaves the cluster in a state from which the next pass can go on."""

from contextlib import suppress

from msgspec.structs import replace

from sweeper.model import keys
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Unknown
from sweeper.model.times import parse_rfc3339
from sweeper.model.verdict import Deletion, Teardown
from sweeper.outside.webhooks import cloud_event
from sweeper.sweep.gate import Conflict, Gate, Gone, MaybeDeleted
from sweeper.sweep.sweep import Sweep


class TeardownSteps:
    def __init__(self, job: Teardown, gate: Gate, sweep: Sweep) -> None:
        self._job, self._gate, self._gatherer, self._ledger = job, gate, sweep.gatherer, sweep.ledger
        self._planned = sweep.to_be_deleted
        self._obj, self._item = job.obj, job.item

    def run(self) -> None:
        if not self._obj.terminating_since:
            self._commit()
        steps = {
            keys.TARGET_FINALIZER: self._delete_targets,
            keys.RELEASE_FINALIZER: self._uninstall,
            keys.EVENT_FINALIZER: self._send_event,
        }
        for finalizer, step in steps.items():
            if finalizer not in self._obj.finalizers:
                continue
            try:
                step()
            except WriteFailed as error:
                self._event(error.reason, str(error), warning=True)
                if not self._job.last_try:
                    raise
                self._set_finalizers([name for name in self._obj.finalizers if name not in steps])
                raise WriteFailed(
                    error.reason, f"{error}; abandoned with the later steps, so its Namespace can go"
                ) from None
            self._set_finalizers([name for name in self._obj.finalizers if name != finalizer])
        done = self._item.with_state("deleted", self._item.reason, "torn down")
        self._ledger.record_removal(self._obj.key, self._item if self._gate.dry_run else done)

    def _commit(self) -> None:
        """Up to the delete, the next pass evaluates afresh. After it, the teardown only goes forward."""
        self._item = self._gate.back_up(self._obj, self._item)
        try:
            self._obj = self._gate.patch(self._obj, {"status": self._job.record})
        except Gone:
            raise Conflict from None
        self._set_finalizers(list(dict.fromkeys([*self._obj.finalizers, *keys.TEARDOWN_FINALIZERS])))
        self._require_same_evidence()
        removed = self._gate.delete(Deletion(self._obj, self._item), saved=True)
        self._ledger.removed.add(self._obj.key)  # It counts from here, even if a step fails.
        if not removed.version:  # Without the reply to our own delete, its record and finalizers are unknown.
            raise Conflict
        self._obj = replace(self._obj, version=removed.version)

    def _require_same_evidence(self) -> None:
        """What this pass deletes anyway may be gone already: two ConditionalTTLs can share a target."""
        for seen in self._job.evaluated:
            found = self._gate.cluster.read_one(seen.query)
            if isinstance(found, Unknown):
                raise Conflict
            current = {(it.uid, it.version) for it in found if not (it.terminating_since and it.key in self._planned)}
            if current - seen.versions or any(
                uid not in {k.rpartition("/")[2] for k in self._planned} for uid, _ in seen.versions - current
            ):
                raise Conflict

    def _delete_targets(self) -> None:
        problems: list[Exception] = []
        for target in self._job.targets:
            self._require_fresh_guards()
            name = f"{target.obj.resource.kind}/{target.obj.name}"
            try:
                with self._ledger.awaiting(target.obj.key, target.item):
                    removed = self._gate.delete(target)
            except Conflict as conflict:
                problems.insert(0, conflict)
            except WriteFailed as error:
                self._ledger.record(target.obj.key, target.item.with_state("failed", "DeleteTargetFailed", str(error)))
                if isinstance(error, MaybeDeleted):
                    self._ledger.removed.add(target.obj.key)
                problems.append(WriteFailed("DeleteTargetFailed", f"Error deleting target {name}: {error}"))
            else:
                self._ledger.record_removal(target.obj.key, removed.item)
                if removed.by_us:
                    self._event("TargetDeleted", f"Target {name} deleted")
        if problems:
            raise problems[0]

    def _uninstall(self) -> None:
        if not (job := self._job.release):
            return
        self._require_fresh_guards()
        try:
            removed = self._gate.uninstall(job)
        except WriteFailed as error:
            self._ledger.record(job.obj.key, job.item.with_state("failed", error.reason, str(error)))
            raise
        self._ledger.record_removal(job.obj.key, removed.item)
        if removed.by_us:
            self._event("HelmReleaseUninstalled", f'Helm release "{job.release}" uninstalled')

    def _send_event(self) -> None:
        if not self._job.sink:
            return
        obj, record = self._obj, self._job.record
        data = {"name": obj.name, "namespace": obj.namespace, "targets": record["targets"]}
        time = parse_rfc3339(record["evaluationTime"])
        post = cloud_event("conditionalTTL.deleted", "cleaner.vtex.io/finalizer", obj.uid, time, data)
        try:
            self._gate.send_to_sink(self._job.sink, post)
        except WriteFailed as error:
            raise WriteFailed(error.reason, f"Error delivering the CloudEvent to its sink: {error}") from None
        self._event("EventDelivered", "Event delivered to its sink")

    def _set_finalizers(self, finalizers: list[str]) -> None:
        if tuple(finalizers) != self._obj.finalizers:
            with suppress(Gone):
                self._obj = self._gate.patch(self._obj, {"metadata": {"finalizers": finalizers}})
            self._obj = replace(self._obj, finalizers=tuple(finalizers))

    def _require_fresh_guards(self) -> None:
        if self._gatherer.stale:
            raise Conflict

    def _event(self, reason: str, message: str, warning: bool = False) -> None:
        self._gate.event(self._obj, self._gatherer.now, reason, message, about=message, warning=warning)
