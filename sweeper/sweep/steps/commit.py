"""The first half of a teardown: arming a ConditionalTTL, the last look at its targets, and its delete.

Up to that delete a teardown can be called off. After it, the teardown only goes forward.
"""

from collections.abc import Container
from contextlib import suppress

from sweeper.model import keys
from sweeper.model.errors import ClusterError, Stopped, WriteFailed
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, field
from sweeper.model.report import Item
from sweeper.model.verdict import Deletion, Edit, Teardown, Verdict
from sweeper.plan.snapshot import Snapshot
from sweeper.sweep.steps.delete import DeleteStep
from sweeper.writes.endings import TRIES, Changed, Deferred, Gone, InDoubt
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes
from sweeper.writes.patches import merge_patch

_DISARM = Edit("removeFinalizer", ", ".join(keys.TEARDOWN_FINALIZERS), remove_finalizers=keys.TEARDOWN_FINALIZERS)


class CommitStep:
    def __init__(
        self, gate: Gate, snapshot: Snapshot, outcomes: Outcomes, delete: DeleteStep, going: Container[str]
    ) -> None:
        """`going` has the keys of all that the pass may delete."""
        self._gate, self._snapshot, self._outcomes, self._delete, self._going = gate, snapshot, outcomes, delete, going

    def __call__(self, job: Teardown, item: Item, basis: Verdict) -> Object | None:
        """Arms and deletes it. Returns the terminating object, or None if the delete's reply did not show it."""
        obj, confirmed = job.obj, False
        try:
            obj = self._gate.patch(obj, {"status": job.record}, basis)
        except InDoubt as doubt:
            self._call_off(job, obj, confirmed, may_still_be_armed=doubt.may_still_land and _has_finalizers(obj))
            raise
        except Changed as changed:
            if changed.repeated:
                self._call_off(job, obj, confirmed)
            raise
        try:
            if missing := [name for name in keys.TEARDOWN_FINALIZERS if name not in obj.finalizers]:
                obj = self._gate.patch(obj, {"metadata": {"finalizers": [*obj.finalizers, *missing]}}, basis)
            if not (confirmed := self._is_still_met(job) is True):
                raise Changed
            deleted = self._delete.send(Deletion(obj, item), basis)
        except Exception:
            self._call_off(job, obj, confirmed)
            raise
        self._outcomes.removed.add(obj.key)  # It counts from here, even if a later step fails.
        return obj if self._gate.dry_run else deleted.terminating

    def _is_still_met(self, job: Teardown) -> bool | None:
        """Whether the conditions hold on a fresh read of the targets. None if those cannot be read."""
        answers = self._snapshot.read_all_now(job.evaluated)
        fresh = [answer for answer in answers if not isinstance(answer, Unknown)]
        return job.is_still_met(fresh, self._going, self._snapshot.now()) if len(fresh) == len(answers) else None

    def _call_off(self, job: Teardown, obj: Object, confirmed: bool, *, may_still_be_armed: bool = False) -> None:
        """Disarms it at once. Left armed, it would be torn down unevaluated whenever someone deletes it."""
        for _ in range(0 if self._gate.dry_run else TRIES):
            try:
                current = self._uncommitted(job, obj, confirmed)
                # A patch that is still on its way names the old version, so writing a new one makes it fail.
                if not current or not (
                    _has_record(current, job)
                    or (may_still_be_armed and current.resource_version == obj.resource_version)
                ):
                    return
                obj = self._gate.disarm(current, {"status": job.disarmed})
                self._outcomes.add_edit(obj, Edit("status", "WaitingForConditions", status=job.disarmed), "applied")
                if _has_finalizers(obj):
                    # Without the record they trigger nothing, so if they stay on, the next pass takes them off.
                    with suppress(Changed):
                        self._gate.disarm(obj, merge_patch(obj, [_DISARM]))
                        self._outcomes.add_edit(obj, _DISARM, "applied")
                return
            except Gone:
                return
            except Changed:
                continue
            except (WriteFailed, Deferred, Stopped, ClusterError) as error:
                problem = f"it could not be disarmed, which the next pass does: {error}"
                self._outcomes.add_edit(obj, _DISARM, "failed", problem)
                return

    def _uncommitted(self, job: Teardown, last_seen: Object, confirmed: bool) -> Object | None:
        """The object as it is now, unless it is gone or its teardown has been committed."""
        obj = last_seen
        with suppress(Stopped):
            if not isinstance(found := self._snapshot.read_now(Query.for_object(obj, full=True)), Unknown):
                if not found or found[0].uid != obj.uid:
                    return None
                obj = found[0]
            # If it is terminating, another pass may have committed it, or its owner may have deleted it unevaluated.
            # So it counts as committed unless its conditions are known to be false.
            if obj.terminating_since and (confirmed or self._is_still_met(job) is not False):
                return None
        return obj


def _has_record(obj: Object, job: Teardown) -> bool:
    return bool(field(obj.body, "status.evaluationTime") == job.record["evaluationTime"])


def _has_finalizers(obj: Object) -> bool:
    return not set(obj.finalizers).isdisjoint(keys.TEARDOWN_FINALIZERS)
