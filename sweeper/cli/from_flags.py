"""Turns the flags into what a command works with: the context, the deadline, the config and the scope."""

import dataclasses
import logging
import os
import signal
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import reduce
from operator import and_
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from sweeper.cli.flags import Flags
from sweeper.config import parse
from sweeper.config.schema import Config
from sweeper.decide.world import Settings
from sweeper.kube.kubeconfig import Context, find_context
from sweeper.model import documents
from sweeper.model.errors import ClusterError, UsageError
from sweeper.model.lookup import Query, Reader, Unknown
from sweeper.model.objects import Json, Object, field, is_path_segment
from sweeper.model.permit import Permit
from sweeper.model.plan import Limits
from sweeper.model.resources import Catalog, Resource
from sweeper.model.scope import Scope
from sweeper.model.selector import EVERYTHING, is_namespace_name
from sweeper.model.text import quoted
from sweeper.system.deadline import Deadline
from sweeper.system.files import STDIN, name_of, read_bytes
from sweeper.system.portability import stop_signals

if TYPE_CHECKING:
    from sweeper.kube.manifests import Manifests

log = logging.getLogger(__name__)

_IN_CLUSTER = "configmap:"
_VARIABLE = "SWEEPER_CONFIG"
_NO_CONFIG = "none"


def context_of(flags: Flags) -> Context:
    return find_context(flags.kubeconfig, flags.context, flags.impersonate)


def start_clock(flags: Flags) -> Deadline:
    """Starts --timeout. From here on, a signal stops the pass cleanly instead of ending the process."""
    return _stop_on_signals(Deadline(flags.timeout.total_seconds()))


def manifests_of(flags: Flags, namespace: str | None) -> "Manifests":
    """Starts --timeout, and reads the files of -f. Until they are read, a signal ends the process at once."""
    from sweeper.kube.manifests import Manifests

    files = Manifests(flags.filename, namespace, Deadline(flags.timeout.total_seconds()))
    _stop_on_signals(files.deadline)
    return files


def _stop_on_signals(deadline: Deadline) -> Deadline:
    def interrupt(number: int, _: FrameType | None) -> None:
        deadline.interrupt(f"stopped by {'Ctrl-C' if number == signal.SIGINT else signal.Signals(number).name}")

    for number in stop_signals():
        signal.signal(number, interrupt)
    return deadline


def config_named_by(flags: Flags) -> str:
    return flags.config or os.environ.get(_VARIABLE, "").strip()


class ConfigSource:
    """The config's file or ConfigMap, or the published policy. A file is checked at once, without a cluster."""

    def __init__(self, flags: Flags, *, offline: bool = False) -> None:
        named = config_named_by(flags)
        self.where = "" if named == _NO_CONFIG else named
        self._may_use_policy = not (named or flags.filename)
        self.notice = ""
        """After `settings`, one sentence about the published policy, if there is anything to say."""
        self._given_by = "--config" if flags.config else _VARIABLE
        self.config_map = self._config_map_named() if self.where.startswith(_IN_CLUSTER) else None
        """The namespace and name of the ConfigMap, if the config is in the cluster."""
        if self.config_map and (offline or flags.filename):
            cause = "check reads no cluster" if offline else "with -f no cluster is read"
            raise UsageError(f"{cause}, so {self._given_by} must be a file")
        self._source: Object | None = None
        """That ConfigMap, once it has been read."""
        self.name = self.where
        """What messages call the config."""
        self._data = self._from_file(flags) if self.where and not self.config_map else b""
        self.unresolved = parse.parse_config(self._data, self.name, None) if self._data else Config()
        """A file's config, before its resource names have been looked up."""

    def load(self, reader: Reader) -> Config:
        if self.config_map:
            self._data = self._from_config_map(reader, *self.config_map)
        return self.parse(reader.catalog)

    def parse(self, catalog: Catalog) -> Config:
        if self.where and parse.is_empty(self._data):
            log.warning("the config %s is empty, so only the defaults apply", self.name)
        return parse.parse_config(self._data, self.name, catalog, self._warn) if self._data else Config()

    def _warn(self, warning: str) -> None:
        log.warning("%s: %s", self.name, warning)

    def as_written(self) -> Json:
        """The keys and values of a config that `load` has accepted."""
        found = documents.parse(documents.decode(self._data))
        return (found[0].value if found else None) or {}

    def with_named_config(self, given: Settings, reader: Reader) -> Settings:
        return dataclasses.replace(given, config=self.load(reader), config_map=self.config_map)

    def settings(
        self, given: Settings, reader: Reader, namespaces: Sequence[str] | None, *, to_run: bool = False
    ) -> Settings:
        """`given`, with the named config, or else with the policy that is published for these namespaces."""
        if not self._may_use_policy:
            settings = self.with_named_config(given, reader)
            if not self._source:
                return settings
            from sweeper.cli.policy import within_cron_job

            settings, self.notice, _ = within_cron_job(settings, self._source)
            return settings
        from sweeper.cli.policy import adopt

        settings, self.notice, text = adopt(given, reader, namespaces, to_run=to_run)
        self._data = text.encode()
        return settings

    def _from_file(self, flags: Flags) -> bytes:
        path = Path(self.where).expanduser()
        if path == STDIN and STDIN in flags.filename:
            raise UsageError("the config and the manifests cannot both come from stdin: put one of them in a file")
        try:
            data = read_bytes(path, parse.MAX_BYTES)
        except UsageError as error:
            raise UsageError(f"{_VARIABLE}: {error}" if self._given_by == _VARIABLE else str(error)) from None
        if path == STDIN:
            self.name = name_of(path)
            if parse.is_empty(data):
                raise UsageError("the config on stdin is empty: did the command before the pipe fail?")
        if rendered := parse.config_in_manifests(data, self.name):
            self.name, data = rendered
        return data

    def _config_map_named(self) -> tuple[str, str]:
        namespace, _, name = self.where.removeprefix(_IN_CLUSTER).partition("/")
        if not (is_namespace_name(namespace) and is_path_segment(name)):
            raise UsageError(f"{self._given_by} {quoted(self.where)}: write configmap:NAMESPACE/NAME")
        return namespace, name

    def _from_config_map(self, reader: Reader, namespace: str, name: str) -> bytes:
        found = reader.read_one(Query(reader.catalog.named("configmaps"), namespace, name, full=True))
        if isinstance(found, Unknown):
            raise (ClusterError if found.reason == "Failed" else UsageError)(
                f"{self._given_by} {self.where}: {found.message}"
            )
        if not found:
            raise UsageError(f"{self._given_by} {self.where}: there is no such ConfigMap")
        self._source = found[0]
        files: dict[str, str] = field(found[0].body, "data") or {}
        if parse.KEY not in files and len(files) != 1:
            raise UsageError(f"{self._given_by} {self.where}: it needs the key {parse.KEY}, or a single key")
        return files.get(parse.KEY, next(iter(files.values()))).encode()


def namespaces_of(flags: Flags, default: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """The namespaces that -n names, or else `default`. None means all of them."""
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


def limits_of(flags: Flags, approval: Permit | None = None) -> Limits:
    return Limits(
        flags.max_deletions,
        flags.batch,
        approval,
        flags.wait,
        max_deletions_per_namespace=flags.max_deletions_per_namespace,
    )


def keep_volumes_of(flags: Flags) -> timedelta:
    """For how long the volumes of deleted claims are kept. A plan may ask for that without --backup-dir."""
    if not flags.backup_dir:
        return flags.keep_volumes or timedelta()
    from sweeper.model.kept_volumes import period_to_keep

    return period_to_keep(flags.keep_volumes, flags.backup_keep)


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
