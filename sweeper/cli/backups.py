"""The command that brings objects back from backups."""

from collections import Counter
from pathlib import Path

from sweeper.cli import from_flags, output
from sweeper.cli.connection import Connection
from sweeper.cli.flags import Flags
from sweeper.model.errors import UsageError
from sweeper.model.objects import Object
from sweeper.model.resources import Catalog
from sweeper.model.text import printable
from sweeper.outside.backup_files import read_backups
from sweeper.report.terminal import coloured, wrapped
from sweeper.sweep import restore as restoring


def restore(path: Path, targets: tuple[str, ...], flags: Flags) -> int:
    backups = read_backups(path)
    connection = Connection(flags)
    cluster, gate = connection.cluster(), connection.gate_for_named_objects()
    saved = [
        obj for obj in restoring.saved_objects(backups, cluster) if not flags.namespace or obj.home in flags.namespace
    ]
    chosen = {obj.key for target in targets for obj in _chosen(target, saved, cluster.catalog, path)}
    if not saved:
        raise UsageError(f"{path} holds nothing from the namespace {', '.join(flags.namespace)}")
    counts: Counter[str] = Counter()
    objects = [obj for obj in saved if not targets or obj.key in chosen]
    for obj, result, message in restoring.restore(objects, cluster, gate, validate_only=flags.dry_run == "client"):
        counts[result] += 1
        output.echo("\n".join([coloured(result, 10) + printable(str(obj)), *wrapped(message, output.width(), 12)]))
    totals = ", ".join(f"{count} {result}" for result, count in counts.items())
    output.echo(f"\n{totals}{' (dry run: nothing was created)' if flags.dry_run else ''}.")
    return 4 if counts["failed"] else 0


def _chosen(target: str, saved: list[Object], catalog: Catalog, path: Path) -> list[Object]:
    """A Namespace comes with its contents."""
    resource, name = from_flags.type_and_name(target, catalog)
    found = [obj for obj in saved if obj.resource.name == resource.name and obj.name == name]
    if not found:
        raise UsageError(f"{path} holds no {target}")
    if len(found) > 1:
        raise UsageError(f"{path} holds {target} from {len(found)} namespaces: choose one with -n")
    return [obj for obj in saved if obj.home == name] if found[0].is_namespace else found
