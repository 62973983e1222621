"""The commands that read backups: history and restore."""

import logging
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sweeper.backups import output as render
from sweeper.backups.choice import Choice, Target
from sweeper.backups.index import Bodies, Index, widened
from sweeper.backups.records import ClusterIdentity, Restored
from sweeper.backups.saved import Backup, Saved, type_of
from sweeper.backups.store import open_store
from sweeper.cli import output
from sweeper.cli.flags import Flags
from sweeper.model.errors import UsageError
from sweeper.model.resources import Catalog
from sweeper.model.text import some
from sweeper.report import data
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import Workers

log = logging.getLogger(__name__)

# Whatever was nested lightly enough to be saved must be readable from further down the stack too.
_RECURSION_LIMIT = 2500


def history(location: str, targets: Sequence[str], flags: Flags) -> None:
    from sweeper.backups.history import history as read_history

    sys.setrecursionlimit(_RECURSION_LIMIT)
    store, choice = open_store(location), Choice([Target.parse(it) for it in targets], flags.namespace)
    since = datetime.now(UTC) - flags.since if isinstance(flags.since, timedelta) else flags.since
    found = read_history(store, Index(store, Workers(flags.concurrency, Deadline(math.inf))), choice, since)
    for problem in found.skipped:
        log.warning(problem)
    output.echo(
        data.as_json(found) if flags.output == "json" else "\n".join(render.history_lines(found, output.width()))
    )


def restore(location: str, targets: Sequence[str], flags: Flags) -> int:
    from sweeper.backups.restore.destination import Destination
    from sweeper.backups.restore.recreation import Recreation
    from sweeper.backups.restore.restore import restore as restore_all
    from sweeper.backups.save.saving import identity_of
    from sweeper.cli.connection import Connection

    sys.setrecursionlimit(_RECURSION_LIMIT)
    store, wanted = open_store(location), [Target.parse(it) for it in targets]
    connection = Connection(flags)
    cluster, workers = connection.cluster(), connection.api.workers
    choice = Choice([_as_served(it, cluster.catalog) for it in wanted], flags.namespace)
    index, choice = widened(store, choice, workers)
    chosen, gaps = _choose(index, choice, identity_of(cluster, connection.api))
    (bodies := Bodies()).fetch(index.store, chosen, workers)
    gate = connection.gate_for_named_objects()
    destination = Destination(cluster, gate, connection.deadline, sends_nothing=flags.dry_run == "client")
    recreation = Recreation(chosen, bodies, destination)
    results: list[Restored] = []
    width, stopped = output.width(), ["It did not get to the end: run the same restore again."]
    try:
        for result in restore_all(chosen, recreation, workers):
            results.append(result)
            output.echo("\n".join(render.restored_lines(result, width)))
        stopped = []
    finally:
        output.echo("\n".join(render.restore_summary(results, gaps + stopped, bool(flags.dry_run), width)))
    return 4 if any(it.result == "failed" for it in results) or (index.damaged and not targets) else 0


def _as_served(target: Target, catalog: Catalog) -> Target:
    """Resolves the target's type. One that the cluster does not know stays, since its CRD may be in the backup."""
    with suppress(ValueError):
        resource = catalog.named(target.type)
        return target._replace(served=type_of(resource.api_version, resource.kind))
    return target


def _choose(index: Index, choice: Choice, here: ClusterIdentity) -> tuple[list[Saved], list[str]]:
    """The objects to restore, and sentences on what may be missing from them."""
    store, backups = index.store, [it for it in map(choice.narrowed, index.backups()) if it]
    problems = sorted(index.damaged + index.foreign)
    if not index.count:
        raise UsageError(some(problems) or f"there is no backup in {store.location}")
    for problem in problems:
        log.warning(problem)
    ours = [it for it in backups if it.heading.cluster.matches(here)]
    strangers = [it for it in backups if not it.heading.cluster.matches(here)]
    if strangers and not (ours and (choice.targets or choice.namespaces)):
        file, server = store.path_of(strangers[0].deleted.file), strangers[0].heading.cluster.server
        advice = "choose its --context" + (", or name what to restore" if ours else "")
        raise UsageError(f"{file} is a backup of another cluster ({server}): {advice}")
    if not (chosen := choice.chosen(ours, store.location)):
        raise UsageError(f"{store.location} holds nothing from the namespace {', '.join(choice.namespaces)}")
    used = {it.file for it in chosen}
    incomplete = [it for it in ours if it.heading.unchecked and it.deleted.file in used]
    return chosen, [*_gaps(incomplete), *(f"{it}." for it in sorted(index.damaged))]


def _gaps(backups: Sequence[Backup]) -> Iterator[str]:
    """One sentence for all the backups that lack the same kinds, as those of one role do."""
    subjects = defaultdict(list)
    for backup in backups:
        kinds = some(sorted({it.resource for it in backup.heading.unchecked}), 5)
        subjects[kinds].append(str(backup.heading.item or backup.deleted.obj))
    for kinds, names in subjects.items():
        yield (
            f"{some(sorted(names))} may have taken along {kinds}, which could not be read for the backup: "
            "if so, create those again from their source."
        )
