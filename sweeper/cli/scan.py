"""`sweeper scan`: runs the packaged checks on a cluster or on files. It only reads."""

import logging

from msgspec.structs import replace

from sweeper.cli import from_flags, output
from sweeper.cli.flags import Flags
from sweeper.decide.world import Settings
from sweeper.model.durations import Duration
from sweeper.model.errors import UsageError
from sweeper.model.lookup import Reader
from sweeper.model.plan import Limits
from sweeper.model.report import SweptCluster
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.scan import checks, findings, suggestions
from sweeper.scan import output as rendering
from sweeper.scan.report import ScanReport
from sweeper.system.deadline import Deadline

log = logging.getLogger(__name__)


def scan(flags: Flags, older_than: Duration) -> int:
    if flags.owner and flags.output == "config":
        raise UsageError("the rules of -o config would match every owner's objects: use -n or -l instead of --owner")
    source = from_flags.ConfigSource(flags)
    report, settings = (_scan_files if flags.filename else _scan_cluster)(flags, source, older_than)
    if flags.output == "table":
        output.echo(rendering.table(report, output.table_width(), flags.verbose))
    elif flags.output == "config":
        output.echo(rendering.as_config(suggestions.suggested_config(report, settings, source.as_written())))
    elif flags.output == "html":
        from sweeper.scan.page import scan_page

        output.print_page(scan_page(report))
    elif flags.output == "csv":
        output.print_csv(rendering.as_csv(report), [rendering.unchecked_kinds(report), *report.notices])
    else:
        output.print_data(report, flags)
    if report.message and flags.output != "table":
        log.error(report.message)
    return 0 if report.outcome == "complete" else 1


def _scan_files(flags: Flags, source: from_flags.ConfigSource, older_than: Duration) -> tuple[ScanReport, Settings]:
    namespaces = from_flags.namespaces_of(flags, None)
    files = from_flags.manifests_of(flags, namespaces[0] if namespaces else None)
    return _scan(files, files.deadline, flags, source, older_than, None)


def _scan_cluster(flags: Flags, source: from_flags.ConfigSource, older_than: Duration) -> tuple[ScanReport, Settings]:
    from sweeper.cli.connection import Connection

    connection = Connection(flags)
    context = connection.context
    cluster = SweptCluster(context.shown_name, context.server, from_flags.namespaces_of(flags, (context.namespace,)))
    with output.progress("Reading", lambda: connection.api.requests.total(), None, flags):
        scanned = _scan(connection.cluster(), connection.deadline, flags, source, older_than, cluster)
    if problem := connection.api.clock_problem(connection.api.now()):  # Every age is then in doubt.
        log.warning(problem)
    return scanned


def _scan(
    reader: Reader,
    deadline: Deadline,
    flags: Flags,
    source: from_flags.ConfigSource,
    older_than: Duration,
    cluster: SweptCluster | None,
) -> tuple[ScanReport, Settings]:
    namespaces = cluster.namespaces if cluster else from_flags.namespaces_of(flags, None)
    given = source.settings(Settings(reader.catalog), reader, namespaces)
    if given.policy and not source.where:
        log.info("Using the config in the published policy of %s.", given.policy)
    elif given.unknown_policy:
        log.warning(source.notice)
    config, pipeline = checks.with_checks(given.config, reader.catalog, older_than)
    scope = from_flags.scope_of(flags, reader.catalog, namespaces)
    # What the CronJob does not sweep may be abandoned all the same, so its scope plays no part.
    settings = Settings(reader.catalog, config, scope, offline=not cluster, config_map=source.config_map)
    plan = Planner(Snapshot(reader, deadline.clock), settings, deadline).plan(pipeline, Limits())
    gaps, verdicts = plan.gaps, plan.verdicts.values()
    failures = (skipped.message for skipped in gaps.skipped if skipped.reason == "Failed")
    problem = gaps.stopped or gaps.unfinished or next(failures, "")
    report = ScanReport(
        api_version="sweeper/v1",
        kind="ScanReport",
        time=plan.time,
        older_than=older_than.text,
        outcome="incomplete" if problem else "complete",
        items=findings.items(verdicts, config),
        unchecked=list(findings.unchecked(verdicts, gaps)),
        readers=findings.readers(verdicts),
        message=problem,
        cluster=cluster and replace(cluster, name=config.cluster_name),
    )
    return findings.owned_by(report, verdicts, flags.owner) if flags.owner else report, settings
