"""The commands about single objects: explain and extend."""

import logging
from datetime import timedelta
from functools import partial

from sweeper.cli import from_flags, output
from sweeper.cli.connection import Connection
from sweeper.cli.flags import Flags
from sweeper.decide import explain as explaining
from sweeper.decide.carriers import namespace_deadline
from sweeper.decide.world import Settings
from sweeper.model.errors import UsageError
from sweeper.model.objects import Object
from sweeper.model.scope import Scope
from sweeper.model.text import printable
from sweeper.model.times import relative, rfc3339
from sweeper.outside.cluster import Cluster
from sweeper.report import data
from sweeper.report.explanation import explanation
from sweeper.sweep import extend as extending
from sweeper.sweep.planner import Planner
from sweeper.sweep.snapshot import Snapshot

log = logging.getLogger(__name__)


def explain(target: str, flags: Flags) -> None:
    named, planner, cluster, _ = _prepare(target, flags)
    about = planner.settle(partial(explaining.explain, extending.read_object(cluster, named)))
    render = {"json": data.as_json, "yaml": data.as_yaml}.get(flags.output)
    output.echo(render(about) if render else explanation(about, output.width()))


def extend(target: str, by: timedelta, flags: Flags) -> None:
    named, planner, cluster, connection = _prepare(target, flags)
    until = extending.extend(named, by, cluster, planner, connection.gate_for_named_objects())
    output.echo(printable(f"{named} is kept until {rfc3339(until)} ({relative(until, planner.now)})"))
    if (ends := planner.settle(partial(namespace_deadline, named))) and ends < until:
        advice = f"sweeper extend namespace/{named.namespace} DURATION"
        log.warning("its Namespace expires at %s and takes it along; to prevent that: %s", rfc3339(ends), advice)


def _prepare(target: str, flags: Flags) -> tuple[Object, Planner, Cluster, Connection]:
    if len(flags.namespace) > 1:
        raise UsageError("an object is in one namespace: give -n once")
    config, connection = from_flags.ConfigSource(flags), Connection(flags)
    cluster, deadline = connection.cluster(), connection.deadline
    resource, name = from_flags.type_and_name(target, cluster.catalog)
    namespace = (*flags.namespace, connection.context.namespace)[0] if resource.namespaced else ""
    settings = Settings(cluster.catalog, config.load(cluster), Scope((namespace,) if namespace else None))
    planner = Planner(Snapshot(cluster, deadline.clock), settings, deadline)
    return Object(resource, namespace, name), planner, cluster, connection
