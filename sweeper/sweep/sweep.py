"""One pass over a cluster: builds its parts, and divides the timeout between them."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import msgspec
from msgspec.structs import replace

from sweeper.decide.notices import warns
from sweeper.decide.parts import Pipeline
from sweeper.decide.world import Settings, World
from sweeper.kube.api import Api
from sweeper.kube.cluster import Cluster
from sweeper.kube.discovery import doubt_about_discovery
from sweeper.model.errors import as_sentence
from sweeper.model.plan import Gaps, Limits, Plan
from sweeper.model.report import Report, SweptCluster
from sweeper.model.times import after
from sweeper.notify.routing import Routes, routes
from sweeper.plan.planner import Planner
from sweeper.plan.remarks import about_kept_volumes
from sweeper.plan.snapshot import Snapshot
from sweeper.system.deadline import GRACE, Deadline
from sweeper.system.parallel import Workers, within
from sweeper.writes.gate import Gate, Senders
from sweeper.writes.outcomes import Outcomes
from sweeper.writes.report_builder import ReportBuilder

if TYPE_CHECKING:
    from sweeper.backups.encryption import Encryptor
    from sweeper.backups.save.saving import Backups
    from sweeper.backups.store import Store
    from sweeper.writes.events import Events

T = TypeVar("T")

# What changes in the last part of the timeout, as shares of the whole.
_NO_SLOW_START = 0.2  # No teardown or uninstall starts, so that the edits get their turn.
_NOTICES = 0.15  # Only notices are sent, if the config asks for any.
_RECORDING = 0.05  # No notice is sent, so that the last one can be recorded.


class Options(msgspec.Struct, frozen=True):
    concurrency: int = 16
    dry_run: bool = False
    """The server checks each write, and makes none."""
    events: bool = True
    backups: "Store | None" = None
    backup_keep: timedelta | None = None
    backup_group: str | None = None
    at: datetime | timedelta | None = None
    backup_encryptor: "Encryptor | None" = None
    only_reads: bool = False
    """The plan is only shown, so no write rests on it."""


class Sweep:
    def __init__(
        self,
        api: Api,
        deadline: Deadline,
        pipeline_for: Callable[[Settings], Pipeline],
        settings_for: Callable[[Cluster], Settings],
        limits: Limits,
        options: Options,
    ) -> None:
        """Reads the cluster and makes the plan."""
        self._api, self._deadline, self._options = api, deadline, options
        self.cluster = Cluster(api, deadline.clock, confirms_refusals=not options.only_reads)
        self._settings = settings_for(self.cluster)
        self._pipeline = pipeline_for(self._settings)
        self._snapshot = Snapshot(self.cluster, deadline.clock)
        self.clock_problem = api.clock_problem(api.now())
        policy = self._settings.policy
        self._is_beside_cron_job = bool(policy and policy.only_protects)
        self._cron_job_saves = bool(policy and policy.only_protects and policy.keeps_volumes is not None)
        """The CronJob has backups, so a run without them leaves every deletion to it."""
        if self._is_beside_cron_job:
            from sweeper.plan.beside_cron_job import PlannerBesideCronJob

            self._planner: Planner = PlannerBesideCronJob(
                self._snapshot, self._settings, deadline, bool(options.backups)
            )
            self._settings = self._settings.without_policy()  # so that the policy cannot make a backup smaller
        else:
            self._planner = Planner(self._snapshot, self._settings, deadline, options.at)
        self.plan: Plan = self._planner.plan(self._pipeline, limits)
        if options.at:
            from sweeper.plan.forecast import forecast

            self.plan = forecast(self.plan, self._planner, self._pipeline)
        self.outcomes = Outcomes()
        self._backups = self._backups_to(options.backups) if options.backups else None
        self.notices: list[str] = []
        """Sentences about the plan as a whole, for its report."""

    def ask(self, question: Callable[[World], T]) -> T:
        """Answers a question about the cluster from the plan's reads, and makes any further reads that it needs."""
        return self._planner.settle(question)

    def report(self, *, dry_run: bool, cluster: SweptCluster | None) -> Report:
        report = ReportBuilder(self.plan, self.outcomes).report(dry_run=dry_run, cluster=cluster)
        notices = [*report.notices, *self.notices, *about_kept_volumes(report, self._settings.scope)]
        with_backups = bool(self._backups or self._settings.keep_volumes or self._cron_job_saves)
        return replace(report, notices=notices, with_backups=with_backups)

    def conclude(self, report: Report) -> Report:
        """Once the pass is over, checks or prunes the backup location, and adds the result to the report."""
        return self._backups.conclude(report, self._options.backup_keep, self.outcomes) if self._backups else report

    def carry_out(self, senders: Senders) -> None:
        """Makes the plan's writes, then sends the notices. It never raises: what stopped it goes into the report."""
        stopped = self.plan.gaps.stopped or self.clock_problem
        try:
            if not stopped and (self.plan.removals or self.plan.edits):
                stopped = doubt_about_discovery(self._api, self.cluster.catalog)
            if not stopped:
                who_hears = self.ask(partial(routes, self.plan.verdicts.values()))
                if self.plan.removals or self.plan.edits:
                    self._remove_and_edit(senders)
                self._notify(senders, who_hears)
        except Exception as error:
            stopped = as_sentence(error)
        self.outcomes.add(self._planner.gaps(stopped))

    def _gate(self, deadline: Deadline, senders: Senders) -> Gate:
        return Gate(
            self._api,
            self.plan.permit,
            deadline,
            senders,
            dry_run=self._options.dry_run,
            version_for=self.cluster.with_all_fields,
        )

    def _backups_to(self, store: "Store") -> "Backups":
        from sweeper.backups.save.saving import Backups

        planned = [task.verdict.removal for task in self.plan.removals if task.verdict.removal]
        planned = [removal for removal in planned if removal.item.source != "volume"]  # Freeing has nothing to save.
        encryptor, group, consent = self._options.backup_encryptor, self._options.backup_group, self.plan.permit.consent
        return Backups(
            store, self.cluster, self._api, self._settings, self._deadline, planned, encryptor, consent, group
        )

    def _remove_and_edit(self, senders: Senders) -> None:
        # Most passes have nothing to write, and start faster without these imports.
        from sweeper.sweep.executor import Executor
        from sweeper.sweep.replanner import Replanner
        from sweeper.sweep.schedule import Schedule
        from sweeper.sweep.steps.dispatch import Steps
        from sweeper.sweep.steps.recorder import RemovalRecorder
        from sweeper.sweep.steps.uninstall import HookTime
        from sweeper.sweep.steps.volumes import KeepStep

        plan, snapshot, outcomes, config = self.plan, self._snapshot, self.outcomes, self._settings.config
        deadline = self._before_the_last(_NOTICES if config.notify or warns(config) else 0)
        gate = self._gate(deadline, senders)
        events = self._events(gate)
        keep = None
        if self._backups and (period := self._settings.keep_volumes):
            keep = KeepStep(gate, snapshot, outcomes, self._backups, self._settings, after(plan.time, period))
        recorder = RemovalRecorder(snapshot, outcomes, events, self._backups, keep, dry_run=gate.dry_run)
        # One teardown may use half of the concurrency, so that its targets cannot crowd out everything else.
        workers = Workers(max(1, self._options.concurrency // 2), deadline, math.inf)
        schedule = Schedule(self._options.concurrency, deadline.clock)
        last_slow_start = self._before_the_last(_NO_SLOW_START)
        chosen = (task for task in plan.removals if task.verdict.obj.key in plan.to_delete)
        hook_time = HookTime(chosen, schedule.most_helms, last_slow_start)
        going = plan.permit.deletions
        steps = Steps(gate, snapshot, self._planner, outcomes, recorder, events, going, workers, hook_time)
        replanner = Replanner(self._pipeline, self._planner, snapshot, gate, outcomes, recorder)
        Executor(plan, steps, replanner, gate, outcomes, schedule, deadline, last_slow_start).run()
        if not deadline.remaining:
            outcomes.add(Gaps(stopped=deadline.reason))

    def _notify(self, senders: Senders, who_hears: Routes) -> None:
        from sweeper.notify.delivery import NotifyStep

        self._deadline.check()
        if self._is_beside_cron_job:  # Its notices, and its Events about what stays, would rest on the policy.
            return
        gate = self._gate(self._deadline, senders)
        workers = Workers(self._options.concurrency, self._deadline, math.inf)
        last_post = self._before_the_last(_RECORDING)
        cluster_name = self._settings.config.cluster_name or self._api.context.shown_name
        events, read = self._events(gate), self._snapshot.read_now
        notify = NotifyStep(gate, self.outcomes, events, who_hears, cluster_name, workers, last_post, read)
        builder = ReportBuilder(self.plan, self.outcomes)
        within(self._deadline, lambda: notify(builder, self._snapshot.now()), GRACE)
        self._deadline.check()  # A stop during the very last write makes the pass incomplete too.

    def _before_the_last(self, share: float) -> Deadline:
        return self._deadline.sooner(self._deadline.seconds * share)

    def _events(self, gate: Gate) -> "Events":
        from sweeper.writes.events import Events

        return Events(gate, self._snapshot, enabled=self._options.events and not gate.dry_run)
