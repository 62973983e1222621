"""The commands about single objects: explain, extend and restore."""

import logging
from collections import Counter
from datetime import timedelta
from functools import partial
from pathlib import Path

from sweeper.cli import output, preparation
from sweeper.cli.flags import Flags
from sweeper.decide import explain as explaining
from sweeper.decide.carriers import namespace_deadline
from sweeper.decide.world import Settings
from sweeper.model.errors import UsageError
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import Catalog, Resource
from sweeper.model.scope import Scope
from sweeper.model.text import printable, quoted
from sweeper.model.times import relative, rfc3339
from sweeper.outside.api import Api
from sweeper.outside.backup_files import read_backups
from sweeper.outside.cluster import Cluster
from sweeper.report import data
from sweeper.report.explanation import explanation
from sweeper.report.terminal import coloured, wrapped
from sweeper.sweep import extend as extending
from sweeper.sweep import restore as restoring
from sweeper.sweep.gate import Gate
from sweeper.sweep.gather import Gatherer

log = logging.getLogger(__name__)


def explain(target: str, flags: Flags) -> None:
    named, gatherer, cluster = _prepare(target, flags)
    about = gatherer.settle(partial(explaining.explain, extending.read_object(cluster, named)))
    render = {"json": data.as_json, "yaml": data.as_yaml}.get(flags.output)
    output.echo(render(about) if render else explanation(about, output.width()))


def extend(target: str, by: timedelta, flags: Flags) -> None:
    named, gatherer, cluster = _prepare(target, flags)
    until = extending.extend(named, by, gatherer, Gate(cluster))
    output.echo(printable(f"{named} is kept until {rfc3339(until)} ({relative(until, gatherer.now)})"))
    if (ends := gatherer.settle(partial(namespace_deadline, named))) and ends < until:
        advice = f"sweeper extend namespace/{named.namespace} DURATION"
        log.warning("its Namespace expires at %s and takes it along; to prevent that: %s", rfc3339(ends), advice)


def restore(path: Path, targets: tuple[str, ...], flags: Flags) -> int:
    backups = read_backups(path)
    gate = Gate(_connect(flags), dry_run=bool(flags.dry_run))
    saved = [
        obj for obj in restoring.saved_objects(backups, gate) if not flags.namespace or obj.home in flags.namespace
    ]
    chosen = {obj.key for target in targets for obj in _chosen(target, saved, gate.cluster.catalog, path)}
    if not saved:
        raise UsageError(f"{path} holds nothing from the namespace {', '.join(flags.namespace)}")
    counts: Counter[str] = Counter()
    objects = [obj for obj in saved if not targets or obj.key in chosen]
    for obj, result, message in restoring.restore(objects, gate, validate_only=flags.dry_run == "client"):
        counts[result] += 1
        output.echo("\n".join([coloured(result, 10) + printable(str(obj)), *wrapped(message, output.width(), 12)]))
    totals = ", ".join(f"{count} {result}" for result, count in counts.items())
    output.echo(f"\n{totals}{' (dry run: nothing was created)' if flags.dry_run else ''}.")
    return 4 if counts["failed"] else 0


def _chosen(target: str, saved: list[Object], catalog: Catalog, path: Path) -> list[Object]:
    """A Namespace comes with its contents."""
    resource, name = _type_and_name(target, catalog)
    found = [obj for obj in saved if obj.resource.name == resource.name and obj.name == name]
    if not found:
        raise UsageError(f"{path} holds no {target}")
    if len(found) > 1:
        raise UsageError(f"{path} holds {target} from {len(found)} namespaces: choose one with -n")
    return [obj for obj in saved if obj.home == name] if found[0].is_namespace else found


def _connect(flags: Flags) -> Cluster:
    return Cluster(Api(preparation.context_of(flags), preparation.start_clock(flags), flags.concurrency, flags.qps))


def _prepare(target: str, flags: Flags) -> tuple[Object, Gatherer, Cluster]:
    if len(flags.namespace) > 1:
        raise UsageError("an object is in one namespace: give -n once")
    config, cluster = preparation.ConfigSource(flags), _connect(flags)
    resource, name = _type_and_name(target, cluster.catalog)
    namespace = (*flags.namespace, cluster.api.context.namespace)[0] if resource.namespaced else ""
    settings = Settings(cluster.catalog, config.load(cluster), Scope((namespace,) if namespace else None))
    return Object(resource, namespace, name), Gatherer(cluster, settings, cluster.api.deadline), cluster


def _type_and_name(target: str, catalog: Catalog) -> tuple[Resource, str]:
    kind, _, name = target.partition("/")
    if not is_path_segment(name):
        raise UsageError(f"{quoted(target)} is not TYPE/NAME, such as deployment/web; give the namespace with -n")
    return preparation.resource_named(kind, catalog, quoted(target)), name
