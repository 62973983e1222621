"""The commands that read backups: history and restore."""

import logging
import math
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from sweeper.backups import output as render
from sweeper.backups.choice import Choice, TypeAndName
from sweeper.backups.locations import open_store
from sweeper.backups.restore.decide.outcomes import Outcome
from sweeper.cli import output, prompt
from sweeper.cli.flags import Flags
from sweeper.model.errors import UsageError
from sweeper.model.text import counted
from sweeper.report.terminal import wrapped
from sweeper.system.deadline import Deadline

if TYPE_CHECKING:
    from sweeper.backups.restore.plan import RestorePlan
    from sweeper.kube.cluster import Cluster

log = logging.getLogger(__name__)

# Whatever was nested lightly enough to be saved must be readable from further down the stack too.
_RECURSION_LIMIT = 2500


def history(location: str, targets: Sequence[str], flags: Flags) -> None:
    from sweeper.backups import history_formats as formats
    from sweeper.backups.history import read_history
    from sweeper.backups.index import Index
    from sweeper.system.parallel import Workers

    sys.setrecursionlimit(_RECURSION_LIMIT)
    store, choice = open_store(location), _choice(targets, flags)
    until = _moment(flags.until)
    if choice.since and until and choice.since >= until:
        raise UsageError("--until must be later than --since; a duration such as 7d means that long ago")
    by = flags.by or ("owner" if flags.output in ("html", "markdown") else None)
    found = read_history(Index(store, Workers(flags.concurrency, Deadline(math.inf))), choice, by, until, flags.owner)
    for problem in found.skipped:
        log.warning(problem)
    question = formats.HistoryFilter(
        store.location, datetime.now(UTC), choice.since, until, targets, flags.namespace, flags.by
    )
    match flags.output:
        case "json":
            output.print_data(found, flags)
        case "csv":
            output.print_csv(formats.history_csv(found), found.notices)
        case "html":
            output.print_page(formats.history_page(found, question))
        case "markdown":
            output.echo(formats.history_markdown(found, question))
        case _:
            width = output.width()
            lines = render.totals_lines(found, by, width) if by else render.history_lines(found, width)
            output.echo("\n".join([*lines, *(line for text in found.notices for line in wrapped(text, width))]))


def restore(location: str, targets: Sequence[str], flags: Flags) -> int:
    from sweeper.backups.encryption import Decryptor
    from sweeper.backups.index import Index
    from sweeper.backups.restore import run
    from sweeper.backups.restore.destination import Destination
    from sweeper.backups.restore.plan import plan_restore
    from sweeper.cli.connection import Connection

    sys.setrecursionlimit(_RECURSION_LIMIT)
    store, choice, decryptor = open_store(location), _choice(targets, flags), Decryptor(flags.identity)
    connection = Connection(flags)
    index = Index(store, connection.api.workers)
    asks = not (targets or flags.yes or flags.dry_run)
    if asks and not prompt.on_a_terminal() and not index.is_one_file:  # A file names one deletion.
        raise UsageError(
            "there is no terminal to ask on: name what to restore, pass --yes to restore every deletion that "
            "`sweeper history` lists, or pass --dry-run to only look"
        )
    cluster = connection.cluster()
    gate = connection.gate_for_named_objects(cluster)
    plan = plan_restore(index, choice, cluster, decryptor)

    def carry_out(*, sends_nothing: bool) -> Iterator[Outcome]:
        destination = Destination(cluster, gate, connection.deadline, sends_nothing=sends_nothing)
        return run.restore(plan, destination, decryptor, connection.api.workers)

    if asks and prompt.on_a_terminal():
        preview = list(carry_out(sends_nothing=True))
        with connection.deadline.paused():
            if not _agrees_to(preview, f"context {connection.context.name} ({connection.context.server})"):
                log.info("Nothing was restored.")
                return 0

    def restore_and_look_ahead() -> Iterator[Outcome]:
        began = cluster.now()
        yield from carry_out(sends_nothing=flags.dry_run == "client")
        plan.gaps.extend(_early_deadlines(plan, began, cluster, connection.deadline))

    outcomes = _print_as_they_come(restore_and_look_ahead(), plan.gaps, flags)
    return 4 if any(outcome.result == "failed" for outcome in outcomes) or (plan.met_damage and not targets) else 0


def _early_deadlines(plan: "RestorePlan", began: datetime, cluster: "Cluster", deadline: Deadline) -> list[str]:
    """Say what could delete the restored objects again within a day, under the published policy if there is one."""
    from sweeper.backups.restore.decide.ttls import RESPITE
    from sweeper.cli.policy import adopt
    from sweeper.decide.world import Settings
    from sweeper.explain.deleted_by import about_restored
    from sweeper.plan.planner import Planner
    from sweeper.plan.snapshot import Snapshot

    # All other objects were deleted along with one of these.
    roots = [saved for saved in plan.chosen.objects if saved.was_due or saved.address in plan.chosen.named]
    objects = [saved.obj for saved in roots if saved.address not in plan.skipped]
    settings = adopt(Settings(cluster.catalog), cluster, sorted({obj.home for obj in objects})).settings
    # A ConditionalTTL that the restore has postponed by a day has a remark already. Its new deadline is in seconds.
    until = began.replace(microsecond=0) + RESPITE
    planner = Planner(Snapshot(cluster, deadline.clock), settings, deadline)
    return planner.settle(partial(about_restored, objects, until))


def _choice(targets: Sequence[str], flags: Flags) -> Choice:
    return Choice([TypeAndName.parse(target) for target in targets], flags.namespace, _moment(flags.since))


def _moment(given: datetime | timedelta | None) -> datetime | None:
    """A duration means that long ago."""
    return datetime.now(UTC) - given if isinstance(given, timedelta) else given


def _agrees_to(preview: Sequence[Outcome], cluster: str) -> bool:
    """Show what a dry run would create, and ask. With nothing to create there is nothing to ask."""
    if not (count := sum(outcome.result == "restored" for outcome in preview)):
        return True
    output.echo("\n".join(render.preview_lines(preview, output.width())) + "\n", err=True)
    return prompt.agrees(f"Create {counted(count, 'object')} in {cluster}?")


def _print_as_they_come(outcomes: Iterator[Outcome], gaps: list[str], flags: Flags) -> list[Outcome]:
    """Print each outcome, and then the summary, even if the restore is stopped."""
    printed: list[Outcome] = []
    width, stopped = (
        output.width(),
        ["The restore did not get to the end. Run it again to create the rest, and to finish what it has created."],
    )
    try:
        for outcome in outcomes:
            printed.append(outcome)
            output.echo("\n".join(render.outcome_lines(outcome, width)))
        stopped = []
    finally:
        output.echo("\n".join(render.restore_summary(printed, gaps + stopped, bool(flags.dry_run), width)))
    return printed
