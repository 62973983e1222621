"""A pass over a cluster, from the flags to the exit code: plan, run, backfill and remove-finalizers."""

import dataclasses
import logging
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sweeper.cli import from_flags, logs, output, prompt
from sweeper.cli.connection import Connection
from sweeper.cli.flags import Flags
from sweeper.config.schema import Config
from sweeper.decide import assembly
from sweeper.decide.ownership import with_every_owner
from sweeper.decide.parts import Pipeline
from sweeper.decide.world import Settings
from sweeper.kube.api import Api
from sweeper.kube.cluster import Cluster
from sweeper.model.durations import brief
from sweeper.model.errors import ClusterError, Stopped, UsageError
from sweeper.model.permit import Consent, Permit
from sweeper.model.plan import Gaps, Plan
from sweeper.model.policy import Policy
from sweeper.model.report import Report, SweptCluster
from sweeper.notify.routing import failing_routes
from sweeper.plan.remarks import NEEDS_CONSENT, foreign_policies, pointer_to_scan
from sweeper.sweep.sweep import Options, Sweep
from sweeper.system.files import name_of, read_report
from sweeper.writes.report_builder import ReportBuilder

log = logging.getLogger(__name__)


def _check_receivers(config: Config) -> None:
    """Raises UsageError if an entry of `notify` could never be sent to, as when its variable is unset."""
    if config.notify:
        from sweeper.notify.formats import notifier_for

        for entry in config.notify:
            if entry.url_from_env:  # An unset variable in `byOwner` fails only that owner's notices.
                notifier_for(entry.format, entry.url_from_env).check()


def _check_backup_flags(flags: Flags) -> None:
    """A dry run meets the same refusals, so that they show before the first real run."""
    if not flags.backup_dir:
        if flags.backup_keep:
            raise UsageError("--backup-keep removes old backups, so it needs --backup-dir")
        if flags.keep_volumes and flags.dry_run != "client":
            raise UsageError("--keep-volumes keeps data for a restore, so it needs --backup-dir")
        if flags.backup_recipient:
            raise UsageError("--backup-recipient encrypts the Secrets in backups, so it needs --backup-dir")
        if flags.backup_plaintext:
            raise UsageError("--backup-plaintext leaves the Secrets in backups unencrypted, so it needs --backup-dir")
    elif flags.backup_recipient and flags.backup_plaintext:
        raise UsageError("--backup-recipient and --backup-plaintext contradict each other: give one of them")
    elif flags.backup_dir.startswith("s3://") and not (flags.backup_recipient or flags.backup_plaintext):
        raise UsageError(
            "backups in S3 would show the values of Secrets to whoever can read the bucket. To encrypt them, make a "
            "key with `age-keygen -o key.txt` and pass its public key as --backup-recipient. To store them "
            "unencrypted, pass --backup-plaintext"
        )


def _require_backups_of(policy: Policy, flags: Flags) -> None:
    """A run that does a CronJob's work must be as easy to undo, since the owners count on that."""
    if (theirs := policy.keeps_volumes) is None:
        return
    if not flags.backup_dir:
        raise UsageError(f"{policy} saves backups, so a run with its config needs --backup-dir too")
    if flags.keep_volumes is None and from_flags.keep_volumes_of(flags) < theirs:
        raise UsageError(f"{policy} keeps volumes for {brief(theirs)}, and this run would not: pass --keep-volumes")


def _options_of(flags: Flags) -> Options:
    """Raises UsageError if a flag about backups is wrong."""
    _check_backup_flags(flags)
    store = encryptor = None
    if flags.backup_dir:
        from sweeper.backups.locations import open_store

        store = open_store(flags.backup_dir)
    if flags.backup_recipient:
        from sweeper.backups.encryption import Encryptor

        encryptor = Encryptor(flags.backup_recipient)
    return Options(
        concurrency=flags.concurrency,
        dry_run=bool(flags.dry_run),
        events=not flags.no_events,
        backups=store,
        backup_keep=flags.backup_keep,
        backup_group=flags.backup_group,
        backup_encryptor=encryptor,
        at=flags.at,
        only_reads=flags.dry_run == "client",
    )


def _saved_plan(path: Path) -> Report:
    saved = read_report(path)
    if saved.filters and saved.filters.owners:
        raise UsageError(
            f"{name_of(path)} was made with --owner, so it hides other owners' objects, even those that would be "
            "deleted together with this owner's: make one without it, and narrow it with -n or -l"
        )
    return saved


def _check_keeps_as_much(saved: Report, flags: Flags) -> None:
    """A plan that showed data as restorable does not allow a run that destroys it, or keeps it for less time."""
    if saved.with_backups and not flags.backup_dir and any(item.state == "due" for item in saved.items):
        raise UsageError("the plan counts on backups, and this run would not make any: pass --backup-dir")
    made_at = saved.forecast_from or saved.time
    periods = (
        item.restorable_until - max(made_at, min(item.expires_at or saved.time, saved.time))
        for item in saved.items
        if item.state == "due" and item.restorable_until
    )
    if from_flags.keep_volumes_of(flags) < (promised := max(periods, default=timedelta())):
        raise UsageError(
            f"the plan keeps the data of deleted claims for {brief(promised)}, and this run would not: "
            "pass the same --backup-dir and --keep-volumes, or make a new plan"
        )


def _approval_of(saved: Report, here: SweptCluster) -> Permit:
    """What `--plan` allows. One cluster can have several addresses, so a plan from elsewhere is not refused.

    If it really is another cluster's, no UID matches and nothing is deleted.
    """
    approval, there = Permit.shown_in(saved, datetime.now(UTC)), saved.cluster
    if there and (there.context, there.server) == (here.context, here.server):
        return approval
    made_for = str(there or "manifests in files")
    if not there or there.server != here.server:
        log.warning("the plan was made for %s, but this is %s", made_for, here)
    return replace(approval, origin=f"the plan, which was made for {made_for},")


class ClusterCommand:
    def __init__(self, flags: Flags, pipeline: Pipeline | None) -> None:
        """Checks the flags, the config and the kubeconfig, before the cluster is contacted.

        Without a `pipeline`, the command is `plan` or `run`, whose pipeline depends on the config.
        """
        self._flags, self._pipeline, self._started = flags, pipeline, time.monotonic()
        self._asks = not (flags.yes or flags.dry_run)
        if self._asks and not prompt.on_a_terminal():
            raise UsageError("there is no terminal to ask on: pass --yes to go ahead, or --dry-run to only look")
        self._config = from_flags.ConfigSource(flags)
        if not pipeline and not flags.dry_run:
            _check_receivers(self._config.unresolved)
        self._options = _options_of(flags)
        saved = _saved_plan(flags.plan) if flags.plan else None
        if saved:
            _check_keeps_as_much(saved, flags)
        self._context = context = from_flags.context_of(flags)
        default = saved.cluster.namespaces if saved and saved.cluster else (context.namespace,)
        self._swept = SweptCluster(context.shown_name, context.server, from_flags.namespaces_of(flags, default))
        self._approval = _approval_of(saved, self._swept) if saved else None
        self._api: Api | None = None
        self._settings: Settings | None = None
        self._about_namespaces: list[str] = []

    def carry_out(self) -> int:
        """Plans, asks if it must, writes, and prints the report. Returns the exit code."""
        flags = self._flags
        try:
            connection = Connection(flags, self._context)
            self._api = connection.api
            consent = Consent() if flags.allow_unchecked or self._asks else Consent(frozenset())
            sweep = self._plan(connection, self._approval, consent)
            with logs.leaving_room_for_a_table(flags):
                self._add_notices(sweep)
            if self._asks and not sweep.clock_problem:
                shown, report = sweep.plan.as_shown, sweep.report(dry_run=True, cluster=self._swept)
                refused_everything = sweep.plan.refusal and not sweep.plan.to_delete
                if refused_everything or sweep.plan.gaps.stopped or not (shown.deletions or shown.edits):
                    return self._finish(report)
                unchecked = sweep.plan.unchecked_kinds
                with connection.deadline.paused():
                    agreed = prompt.confirm(report, len(shown.deletions), unchecked, flags)
                if not agreed:
                    log.info("Nothing was changed.")
                    return self._finish(report, table=not sys.stdout.isatty())
                # The cluster may have changed while the person read the plan, so plan again, limited to what they saw.
                consent = consent if flags.allow_unchecked else Consent(unchecked)
                notices, sweep = sweep.notices, self._plan(connection, shown, consent)
                sweep.notices += notices
        except (ClusterError, Stopped) as error:
            nothing = Plan(datetime.now(UTC).replace(microsecond=0), {}, Gaps(stopped=str(error)))
            return self._finish(
                ReportBuilder(nothing).report(dry_run=bool(flags.dry_run), cluster=self._swept), table=False
            )
        if flags.dry_run != "client":
            with output.progress("Sweeping", lambda: len(sweep.outcomes.removed), len(sweep.plan.to_delete), flags):
                sweep.carry_out(connection.senders)
        elif sweep.clock_problem:
            log.warning(sweep.clock_problem)
        report = sweep.conclude(sweep.report(dry_run=bool(flags.dry_run), cluster=self._swept))
        may_have_deadlines = self._about_namespaces or (self._settings and self._settings.unknown_policy)
        if flags.dry_run and not (self._pipeline or may_have_deadlines):
            report = replace(report, notices=[*report.notices, *pointer_to_scan(report)])
        if flags.owner:
            with suppress(Stopped):  # The pass has looked up the owners of nearly all items already.
                report = sweep.ask(partial(with_every_owner, report, sweep.plan.verdicts))
        return self._finish(report)

    def _plan(self, connection: Connection, approval: Permit | None, consent: Consent) -> Sweep:
        flags, api = self._flags, connection.api
        limits = replace(from_flags.limits_of(flags, approval), consent=consent)
        with output.progress("Reading", lambda: api.requests.total(), None, flags):
            return Sweep(api, connection.deadline, self._pipeline_for, self._settings_for, limits, self._options)

    def _add_notices(self, sweep: Sweep) -> None:
        sweep.notices += filter(None, [self._config.notice])
        if self._config.notice and self._flags.output in ("name", "csv"):  # These formats have no notices.
            log.info(self._config.notice)
        if self._pipeline or sweep.plan.gaps.stopped:
            return
        with suppress(Stopped):  # If time runs out here, the plan is still printed, without these notices.
            if self._asks or self._flags.dry_run:  # These cost a request, and no one reads them in a CronJob.
                if self._swept.namespaces is not None:
                    from sweeper.explain.deleted_by import about_namespaces

                    self._about_namespaces = sweep.ask(about_namespaces)
                    sweep.notices += self._about_namespaces
                sweep.notices += sweep.ask(foreign_policies)
            if self._flags.dry_run and sweep.plan.unchecked_kinds:
                sweep.notices.append(NEEDS_CONSENT)
            sweep.notices += sweep.ask(partial(failing_routes, sweep.plan.verdicts.values()))

    def _pipeline_for(self, settings: Settings) -> Pipeline:
        if self._pipeline:
            return self._pipeline
        if self._flags.dry_run == "client":
            return assembly.for_plan(settings, all_namespaces=self._swept.namespaces is None)
        return assembly.for_run(settings)

    def _settings_for(self, cluster: Cluster) -> Settings:
        flags, namespaces = self._flags, self._swept.namespaces
        scope = from_flags.scope_of(flags, cluster.catalog, namespaces)
        kept_for = from_flags.keep_volumes_of(flags)
        settings = Settings(cluster.catalog, scope=scope, ignore_retry=flags.ignore_retry, keep_volumes=kept_for)
        if self._pipeline:  # These commands judge no deadline, so a published policy has nothing to tell them.
            settings = self._config.with_named_config(settings, cluster)
        else:
            settings = self._config.settings(settings, cluster, namespaces, to_run=not flags.is_plan)
        if settings.policy and self._config.where and (flags.backup_dir or not flags.dry_run):
            _require_backups_of(settings.policy, flags)
        if flags.is_plan and settings.unknown_policy:  # An owner must not be told that a release is safe.
            settings = dataclasses.replace(settings, config=Config(helm_releases=True))
        self._settings, self._swept = settings, replace(self._swept, name=settings.config.cluster_name)
        return settings

    def _finish(self, report: Report, table: bool = True) -> int:
        flags, health = self._flags, None
        if (flags.metrics_file or flags.pushgateway) and self._settings and self._api:
            from sweeper.sweep.health import health_of

            health = health_of(report, self._settings, self._api)
        requests, retries = (dict(self._api.requests), self._api.retries) if self._api else ({}, 0)
        seconds = time.monotonic() - self._started
        return output.finish(
            report, flags, seconds, requests, retries, settings=self._settings, table=table, health=health
        )
