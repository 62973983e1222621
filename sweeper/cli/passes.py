"""The commands that make a pass: plan, run, backfill and remove-finalizers."""

import time

from sweeper.cli import from_flags, output
from sweeper.cli.flags import Flags
from sweeper.decide import jobs
from sweeper.decide.parts import Job
from sweeper.decide.world import Settings
from sweeper.model.errors import UsageError
from sweeper.sweep.gather import Gatherer
from sweeper.sweep.sweep import Limits, Sweep


def plan(flags: Flags) -> int:
    if flags.filename:
        return _plan_files(flags)
    if flags.evaluate:
        raise UsageError("--evaluate goes with -f; on a cluster, conditions are always evaluated")
    return _live(flags._replace(dry_run="client"), jobs.SWEEP)


def run(flags: Flags) -> int:
    return _live(flags, jobs.SWEEP)


def backfill(flags: Flags) -> int:
    if not flags.config:
        raise UsageError("backfill applies the entries of a config: pass --config")
    return _live(flags._replace(yes=True), jobs.BACKFILL)


def remove_finalizers(flags: Flags) -> int:
    return _live(flags, jobs.REMOVE_FINALIZERS)


def _live(flags: Flags, job: Job) -> int:
    from sweeper.cli.live_pass import LivePass  # HTTP and TLS are slow to import, and files do without them.

    return LivePass(flags, job).carry_out()


def _plan_files(flags: Flags) -> int:
    from sweeper.outside.manifests import Manifests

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
    gatherer = Gatherer(files, settings, from_flags.start_clock(flags), flags.at)
    sweep = Sweep(gatherer, jobs.SWEEP, Limits(flags.max_deletions, flags.batch))
    sweep.plan()
    return output.finish(sweep.report(dry_run=True, cluster=None), flags, time.monotonic() - started)
