"""`plan -f`: a plan for manifests, with no cluster."""

import time

from msgspec.structs import replace

from sweeper.cli import from_flags, output
from sweeper.cli.flags import Flags
from sweeper.decide import pipelines
from sweeper.decide.world import Settings
from sweeper.kube.manifests import Manifests
from sweeper.model.plan import Limits
from sweeper.plan.planner import Planner
from sweeper.plan.remarks import pointer_to_scan
from sweeper.plan.snapshot import Snapshot
from sweeper.writes.report_builder import ReportBuilder


def plan_files(flags: Flags) -> int:
    started, config = time.monotonic(), from_flags.ConfigSource(flags)
    namespaces = from_flags.namespaces_of(flags, None)
    files = Manifests(flags.filename, namespaces[0] if namespaces else None)
    settings = Settings(
        files.catalog,
        config.load(files),
        from_flags.scope_of(flags, files.catalog, namespaces),
        offline=True,
        evaluate=flags.evaluate,
    )
    deadline = from_flags.start_clock(flags)
    planner = Planner(Snapshot(files, deadline.clock), settings, deadline, flags.at)
    plan = planner.plan(pipelines.SWEEP, Limits(flags.max_deletions, flags.batch, wait=flags.wait))
    report = replace(ReportBuilder(plan).report(dry_run=True, cluster=None), warnings=files.warnings)
    report = replace(report, notices=[*report.notices, *pointer_to_scan(report)])
    return output.finish(report, flags, time.monotonic() - started)
