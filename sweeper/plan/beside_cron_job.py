"""The planner of a `run` that uses a published policy. It takes from the policy only what protects.

Almost any key of a config can make a pass delete more, so the keys are not sorted into safe and unsafe ones. Each
object is judged twice, with the policy and with no config, and the pass makes only the writes that both verdicts have.
"""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from sweeper.decide import assembly
from sweeper.decide.parts import Pipeline
from sweeper.decide.world import Settings
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.permit import writes_of
from sweeper.model.policy import Policy
from sweeper.model.verdict import Removal, Teardown, Verdict
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.system.deadline import Deadline

_BECAUSE_OF_BACKUPS = (
    ", since that saves more than this run would: pass --backup-dir with the same --keep-volumes, or --config none"
)


class PlannerBesideCronJob(Planner):
    def __init__(self, snapshot: Snapshot, settings: Settings, deadline: Deadline, has_backups: bool) -> None:
        assert settings.policy
        # What is left to the CronJob is shown with the volumes that the CronJob keeps.
        as_the_cron_job = dataclasses.replace(settings, keep_volumes=settings.policy.keeps_volumes or timedelta())
        super().__init__(snapshot, as_the_cron_job, deadline)
        self._policy, plain = settings.policy, settings.without_policy()
        self._keeps_volumes = settings.keep_volumes if has_backups else None
        self._plain_pipeline = assembly.for_run(plain)
        # What a snapshot keeps of each object depends on the config, so the two planners cannot share one.
        self._plain = Planner(snapshot.empty_copy(), plain, deadline)
        self._plain.assist(self, settings.scope.unsharded)

    def verdicts(
        self, objects: Sequence[Object], pipeline: Pipeline, awaited: frozenset[str] = frozenset()
    ) -> Iterator[Verdict]:
        writing = {}
        for verdict in super().verdicts(objects, pipeline, awaited):
            if verdict.removal or verdict.edits:
                writing[verdict.obj.key] = verdict
            else:
                yield verdict
        again = [obj for obj in objects if obj.key in writing]
        for plain in self._plain.verdicts(again, self._plain_pipeline, awaited) if again else ():
            yield _what_both_do(writing[plain.obj.key], plain, self._policy, self._saves_less(plain))

    def _saves_less(self, verdict: Verdict) -> bool:
        """Whether the CronJob could undo more of this removal than this run could. `plan` shows the CronJob's."""
        theirs, ours = self._policy.keeps_volumes, self._keeps_volumes
        has_claims = bool(verdict.item and verdict.item.claims)
        return theirs is not None and (ours is None or (has_claims and ours < theirs))

    def forget(self, changed: Collection[Query[Any]], older_than: float | None) -> None:
        super().forget(changed, older_than)
        self._plain.forget(changed, older_than)


def _what_both_do(by_policy: Verdict, plain: Verdict, policy: Policy, saves_less: bool) -> Verdict:
    """The writes are those of `plain`, so that none can be larger than with no config."""
    wanted = [writes_of(edit) for edit in by_policy.edits]
    both = replace(
        by_policy,
        edits=tuple(edit for edit in plain.edits if writes_of(edit) in wanted),
        read_at=min(by_policy.read_at, plain.read_at),
        unchecked=by_policy.unchecked | plain.unchecked,
    )
    if not (by_policy.removal and by_policy.item):
        return both
    removal = _common_removal(by_policy, plain, policy)
    if removal and not saves_less:
        return replace(both, item=plain.item, removal=removal, volume_edits=plain.volume_edits)
    idle = policy.idle and f", which is {policy.idle}"
    item = by_policy.item.noting(f"left to {policy}{idle}{_BECAUSE_OF_BACKUPS if removal else ''}")
    return replace(both, item=item, removal=None, withheld=by_policy.removal, edits=(), volume_edits=())


def _common_removal(by_policy: Verdict, plain: Verdict, policy: Policy) -> Removal | None:
    theirs, ours = by_policy.removal, plain.removal
    removes_alike = by_policy.propagation_by_key == plain.propagation_by_key
    if not (theirs and ours and type(theirs) is type(ours) and removes_alike):
        return None
    if isinstance(theirs, Teardown) and isinstance(ours, Teardown):
        if policy.acts_as_tenants:  # This run has other rights than the tenant, and so could delete more.
            return None
        ours = replace(ours, last_try=ours.last_try and theirs.last_try)
    if theirs.cascade.shares_dependents:
        ours = replace(ours, cascade=replace(ours.cascade, shares_dependents=True))
    return ours
