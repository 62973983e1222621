"""A pass over a cluster, from the flags to the exit code."""

import logging
import sys
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from sweeper.cli import from_flags, output, prompt
from sweeper.cli.flags import Flags
from sweeper.decide import jobs
from sweeper.decide.parts import Job
from sweeper.decide.selection import Approval
from sweeper.decide.world import Settings
from sweeper.model.errors import ClusterError, Stopped, UsageError
from sweeper.model.report import Report, SweptCluster
from sweeper.outside.api import Api
from sweeper.outside.cluster import Cluster
from sweeper.outside.files import name_of, read_documents
from sweeper.outside.webhooks import url_from_environment
from sweeper.sweep.gather import Gatherer
from sweeper.sweep.ledger import summary
from sweeper.sweep.sweep import Limits, Sweep

log = logging.getLogger(__name__)


class LivePass:
    def __init__(self, flags: Flags, job: Job) -> None:
        """Checks all that can be checked without the cluster."""
        self._flags, self._job, self._started = flags, job, time.monotonic()
        self._asks = not (flags.yes or flags.dry_run)
        if self._asks and not (sys.stdin and sys.stdin.isatty()):
            raise UsageError("there is no terminal to ask on: pass --yes to go ahead, or --dry-run to only look")
        self._config = from_flags.ConfigSource(flags)
        if job is jobs.SWEEP and not flags.dry_run:
            for entry in self._config.unresolved.notify:
                url_from_environment(entry.url_from_env)
        saved = _saved_plan(flags.plan) if flags.plan else None
        self._limits = Limits(flags.max_deletions, flags.batch, Approval.of(saved) if saved else None)
        self._context = context = from_flags.context_of(flags)
        default = saved.cluster.namespaces if saved and saved.cluster else (context.namespace,)
        self._target = SweptCluster(context.name, context.server, from_flags.namespaces_of(flags, default))
        if saved and saved.cluster and saved.cluster.server != context.server:
            log.warning("the plan was made for %s, but this is %s", saved.cluster, self._target)
        self._api: Api | None = None

    def carry_out(self) -> int:
        flags = self._flags
        try:
            self._api = api = Api(self._context, from_flags.start_clock(flags), flags.concurrency, flags.qps)
            sweep, cluster = self._plan(api, self._limits)
            if self._asks:
                plan = sweep.report(dry_run=True, cluster=self._target)
                approval = replace(Approval.of(plan), deletions=frozenset(sweep.to_be_deleted))
                if sweep.refusal or sweep.stopped or not (approval.deletions or approval.changes):
                    return self._finish(plan)
                with api.deadline.paused():
                    agreed = prompt.confirm(plan, len(approval.deletions), flags)
                if not agreed:
                    log.info("Nothing was changed.")
                    return self._finish(plan, table=not sys.stdout.isatty())
                sweep, cluster = self._plan(api, replace(self._limits, approval=approval))
        except (ClusterError, Stopped) as error:
            return self._finish(self._empty_report(str(error)), table=False)
        if flags.dry_run != "client":
            sweep.attempt(lambda: self._apply(sweep, cluster))
        return self._finish(sweep.report(dry_run=bool(flags.dry_run), cluster=self._target))

    def _plan(self, api: Api, limits: Limits) -> tuple[Sweep, Cluster]:
        flags = self._flags
        with output.progress("Reading", lambda: api.requests.total(), None, flags):
            cluster = Cluster(api)
            scope = from_flags.scope_of(flags, cluster.catalog, self._target.namespaces)
            settings = Settings(cluster.catalog, self._config.load(cluster), scope, ignore_retry=flags.ignore_retry)
            sweep = Sweep(Gatherer(cluster, settings, api.deadline, flags.at), self._job, limits)
            sweep.plan()
        return sweep, cluster

    def _apply(self, sweep: Sweep, cluster: Cluster) -> None:
        from sweeper.sweep.apply import apply
        from sweeper.sweep.backups import Backups
        from sweeper.sweep.gate import Gate

        flags, protect = self._flags, sweep.gatherer.settings.config.protect
        backups = Backups(flags.backup_dir, cluster, protect) if flags.backup_dir and sweep.queue else None
        gate = Gate(cluster, dry_run=bool(flags.dry_run), events=not flags.no_events, backups=backups)
        with output.progress("Sweeping", lambda: len(sweep.ledger.removed), len(sweep.to_be_deleted), flags):
            apply(sweep, gate)

    def _empty_report(self, why: str) -> Report:
        now, dry_run = datetime.now(UTC).replace(microsecond=0), bool(self._flags.dry_run)
        return Report(
            "sweeper/v1", "SweepReport", now, dry_run, "incomplete", [], [], [], summary([]), why, self._target
        )

    def _finish(self, report: Report, table: bool = True) -> int:
        requests, retries = (dict(self._api.requests), self._api.retries) if self._api else ({}, 0)
        return output.finish(report, self._flags, time.monotonic() - self._started, requests, retries, table=table)


def _saved_plan(path: Path) -> Report:
    try:
        return msgspec.convert([document.value for document in read_documents(path)], tuple[Report])[0]
    except msgspec.ValidationError as error:
        problem = str(error).replace("$[0]", "$")
        raise UsageError(f"{name_of(path)} is not a report of `sweeper plan -o json`: {problem}") from None
