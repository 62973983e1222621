"""From flags to the cluster, the config and the scope that a command works with."""

import logging
import signal
from collections.abc import Iterable
from functools import reduce
from operator import and_
from pathlib import Path
from types import FrameType

from sweeper.cli.flags import Flags
from sweeper.config import parse
from sweeper.config.schema import Config
from sweeper.model.errors import ClusterError, UsageError
from sweeper.model.lookup import Query, Reader, Unknown
from sweeper.model.objects import field, is_path_segment
from sweeper.model.resources import Catalog, Resource
from sweeper.model.scope import Scope
from sweeper.model.selector import EVERYTHING, is_namespace_name
from sweeper.model.text import quoted
from sweeper.outside.deadline import Deadline
from sweeper.outside.files import read_bytes
from sweeper.outside.kubeconfig import Context, find_context

log = logging.getLogger(__name__)

_IN_CLUSTER = "configmap:"


def context_of(flags: Flags) -> Context:
    return find_context(flags.kubeconfig, flags.context, flags.impersonate)


def start_clock(flags: Flags) -> Deadline:
    """From here on, a signal stops the pass cleanly instead of ending the process."""
    deadline = Deadline(flags.timeout.total_seconds())

    def interrupt(number: int, _: FrameType | None) -> None:
        deadline.interrupt(f"stopped by {'Ctrl-C' if number == signal.SIGINT else signal.Signals(number).name}")

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    return deadline


class ConfigSource:
    """A file is checked at once, so that a mistake in it shows without a cluster."""

    def __init__(self, flags: Flags) -> None:
        self._where = flags.config or ""
        self.in_cluster = self._where.startswith(_IN_CLUSTER)
        if self.in_cluster and flags.filename:
            raise UsageError("with -f no cluster is read, so --config must be a file")
        self._data = (
            read_bytes(Path(self._where).expanduser(), parse.MAX_BYTES) if self._where and not self.in_cluster else b""
        )
        self.unresolved = parse.parse_config(self._data, self._where, None) if self._data else Config()

    def load(self, reader: Reader) -> Config:
        data = self._from_config_map(reader) if self.in_cluster else self._data
        if self._where and not data.strip():
            log.warning("the config %s is empty, so only the defaults apply", self._where)
        return parse.parse_config(data, self._where, reader.catalog) if data else Config()

    def _from_config_map(self, reader: Reader) -> bytes:
        namespace, _, name = self._where.removeprefix(_IN_CLUSTER).partition("/")
        if not (is_namespace_name(namespace) and is_path_segment(name)):
            raise UsageError(f"--config {quoted(self._where)}: write configmap:NAMESPACE/NAME")
        found = reader.read_one(Query(reader.catalog.named("configmaps"), namespace, name, full=True))
        if isinstance(found, Unknown):
            raise (ClusterError if found.reason == "Failed" else UsageError)(f"--config {self._where}: {found.message}")
        if not found:
            raise UsageError(f"--config {self._where}: there is no such ConfigMap")
        files: dict[str, str] = field(found[0].body, "data") or {}
        if "config.yaml" not in files and len(files) != 1:
            raise UsageError(f"--config {self._where}: it needs the key config.yaml, or a single key")
        return files.get("config.yaml", next(iter(files.values()))).encode()


def namespaces_of(flags: Flags, default: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if flags.all_namespaces and flags.namespace:
        raise UsageError("-A and -n contradict each other: give one of them")
    return None if flags.all_namespaces else tuple(dict.fromkeys(flags.namespace)) or default


def scope_of(flags: Flags, catalog: Catalog, namespaces: tuple[str, ...] | None) -> Scope:
    wanted = [resource_named(name, catalog, "-r") for name in _split(flags.resource)]
    for resource in wanted:
        if not {"list", "delete"} <= resource.verbs:
            raise UsageError(f"-r: {resource.name} cannot be listed and deleted")
        if namespaces is not None and not resource.namespaced:
            log.warning("%s are cluster-scoped, so only -A takes them", resource.name)
    return Scope(
        namespaces,
        tuple(_split(flags.exclude_namespace)),
        frozenset(resource.name for resource in wanted) or None,
        frozenset(resource_named(name, catalog, "--exclude-resource").name for name in _split(flags.exclude_resource)),
        reduce(and_, flags.selector, EVERYTHING),
        flags.shard or (0, 1),
    )


def resource_named(name: str, catalog: Catalog, where: str) -> Resource:
    try:
        return catalog.named(name)
    except ValueError as error:
        raise UsageError(f"{where}: {error}") from None


def _split(values: Iterable[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",")]


def type_and_name(target: str, catalog: Catalog) -> tuple[Resource, str]:
    kind, _, name = target.partition("/")
    if not is_path_segment(name):
        raise UsageError(f"{quoted(target)} is not TYPE/NAME, such as deployment/web; give the namespace with -n")
    return resource_named(kind, catalog, quoted(target)), name
