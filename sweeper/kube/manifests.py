"""Answers lookups from manifests on disk, as if they were the cluster."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from sweeper.kube.manifest_kinds import catalog_for
from sweeper.model import keys
from sweeper.model.documents import UNRENDERED, Document, helm_remark
from sweeper.model.errors import UsageError
from sweeper.model.lookup import Answer, Query, Reading, T
from sweeper.model.managed_fields import has_duration, with_ttl_writes
from sweeper.model.manifest_checks import as_text, misspelt_keys
from sweeper.model.objects import Json, Metadata, Object, field, is_list
from sweeper.model.repeated_keys import losses
from sweeper.model.report import FileWarning
from sweeper.model.resources import NAMESPACES, Resource
from sweeper.model.text import some
from sweeper.model.times import rfc3339
from sweeper.system.deadline import Deadline
from sweeper.system.files import files_in, name_of, read_documents
from sweeper.system.parallel import within

log = logging.getLogger(__name__)

_LONGEST_IDENTITY = 1024  # characters; a report repeats these fields whole
_MOST_WARNINGS = 50


class Manifests:
    """The Reader for files. An object that the files lack does not exist."""

    def __init__(self, paths: Sequence[Path], namespace: str | None, deadline: Deadline | None = None) -> None:
        """`namespace` is for the objects that name none, as with `kubectl apply -n`."""
        self.deadline = deadline or Deadline(math.inf)
        self._now = datetime.now(UTC).replace(microsecond=0)
        self.warnings: list[FileWarning] = []
        self.replaced: list[Object] = []
        """The objects that were dropped, because a later one has the same kind, namespace and name."""
        self._warnings_left_out = 0
        found = [manifest for path in paths for manifest in _manifests(path, self._warn, self.deadline)]
        if not found:
            raise UsageError(f"{', '.join(map(name_of, paths))}:1: there is no Kubernetes object in the input")
        self.catalog = catalog_for([body for body, _ in found])
        self._objects: dict[str, dict[str, dict[str, Object]]] = defaultdict(lambda: defaultdict(dict))
        resources: dict[tuple[str, str], Resource | None] = {}
        for body, where in found:
            self.deadline.check()
            if (kind := (body["apiVersion"], body["kind"])) not in resources:
                resources[kind] = self.catalog.of_kind(*kind)
            if resource := resources[kind]:
                self._add(self._object(resource, body, where, namespace))
            for problem in misspelt_keys(body):
                self._warn(where, problem)
        if self._warnings_left_out:
            log.warning("… and %s more about these files", self._warnings_left_out)

    def objects(self) -> Iterator[Object]:
        return (obj for places in self._objects.values() for named in places.values() for obj in named.values())

    def warn_of_missing_namespaces(self) -> None:
        """For when the config asked for the labels of a Namespace that the files do not define."""
        defined = self._objects[NAMESPACES][""]
        first_objects: dict[str, Object] = {}
        for obj in self.objects():
            if obj.resource.namespaced and obj.namespace not in defined:
                first_objects.setdefault(obj.namespace, obj)
        names = some(sorted(filter(None, first_objects)))
        causes = [f"the files have no Namespace {names}"] if names else []
        causes += ["some objects name no namespace, which -n would give them"] if "" in first_objects else []
        if causes:
            message = (
                f"{', and '.join(causes)}. The config's namespaceSelector or namespaceObject sees no labels there, "
                "so a selector such as env!=prod matches, and an object can be due here that a cluster would keep. "
                "Add the Namespaces, with their labels, to the files"
            )
            self._warn(str(next(iter(first_objects.values())).file), message, always=True)

    def now(self) -> datetime:
        return self._now

    def read(self, queries: Sequence[Query[T]]) -> list[Reading[T]]:
        # A projection evaluates the rules, which can take seconds for one object.
        return within(self.deadline, lambda: [Reading(self.read_one(query)) for query in queries])

    def read_one(self, query: Query[T]) -> Answer[T]:
        return list(self._matches(query))

    def _matches(self, query: Query[Any]) -> Iterator[Any]:
        places = self._objects[query.resource.name]
        everywhere = query.namespace is None or not query.resource.namespaced
        for named in places.values() if everywhere else [places.get(query.namespace or "", {})]:
            for obj in named.values() if query.name is None else filter(None, [named.get(query.name)]):
                if not query.selector.matches(obj.labels):
                    continue
                if (kept := query.projection.reduce(obj) if query.projection else obj) is not None:
                    yield kept

    def _warn(self, where: str, message: str, *, always: bool = False) -> None:
        if always or len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(FileWarning(where, message))
            log.warning("%s: %s", where, message)
        else:
            self._warnings_left_out += 1

    def _add(self, obj: Object) -> None:
        named = self._objects[obj.resource.name][obj.namespace]
        name = obj.name if (obj.body or {})["metadata"].get("name") else obj.key
        if earlier := named.get(name):
            self.replaced.append(earlier)
            if not (obj.uid and obj.uid == earlier.uid):  # Two dumps of one cluster may well overlap.
                self._warn(str(obj.file), f"{obj} replaces the one at {earlier.file}")
        named[name] = obj

    def _object(self, resource: Resource, body: Json, where: str, namespace: str | None) -> Object:
        metadata = body["metadata"]
        if resource.name == "jobs.batch" and not metadata.get("labels"):  # as the API server does
            metadata = metadata | {"labels": field(body, "spec.template.metadata.labels")}
        fields = metadata | {part: _as_text(metadata.get(part)) for part in ("labels", "annotations")}
        try:
            meta = msgspec.convert(fields | {"name": metadata.get("name") or metadata["generateName"]}, Metadata)
        except msgspec.ValidationError as error:
            raise UsageError(f"{where}: {str(error).replace('`$', '`metadata')}") from None
        times = filter(None, (meta.creation_timestamp, meta.deletion_timestamp))
        if not all(time.tzinfo and 1 < time.year < 9999 for time in times):
            raise UsageError(f"{where}: a timestamp in its metadata is not a real time such as 2027-01-31T15:30:00Z")
        if "{{" in f"{meta.name}{meta.namespace}":
            raise UsageError(f"{where}: {UNRENDERED}")
        meta.namespace = (meta.namespace or namespace) if resource.namespaced else None
        if not meta.creation_timestamp:  # Expressions read it from the body.
            body = body | {"metadata": body["metadata"] | {"creationTimestamp": rfc3339(self._now)}}
        meta.creation_timestamp = (meta.creation_timestamp or self._now).astimezone(UTC)
        unquoted = isinstance((metadata.get("labels") or {}).get(keys.TTL), int | float)
        obj = replace(Object.of(resource, meta, body), file=where, unquoted_ttl=unquoted)
        if not (metadata.get("managedFields") and has_duration(obj)):
            return obj
        try:
            return with_ttl_writes(obj, msgspec.json.encode({"metadata": {"managedFields": metadata["managedFields"]}}))
        except (msgspec.ValidationError, OverflowError, TypeError) as error:
            problem = str(error).replace("`$.", "`")
            raise UsageError(f"{where}: its managedFields are malformed: {problem}; correct or remove them") from None


def _as_text(values: Any) -> Any:
    return {key: as_text(value) for key, value in values.items()} if isinstance(values, dict) else values


def _manifests(path: Path, warn: Callable[[str, str], None], deadline: Deadline) -> Iterator[tuple[Json, str]]:
    """Each object in a file or folder, with its FILE:LINE."""
    for file in files_in(path, (".yaml", ".yml", ".json")):
        for document in read_documents(file, lambda values: deadline.check()):
            # A file in a folder keeps its own path. The chart that it was once rendered from may be elsewhere.
            template = document.template if file == path else None
            name, offset = template or (name_of(file), 0)
            if isinstance(document.value, dict) and "kind" in document.value:
                for line, loss in losses(document):
                    raise UsageError(f"{name}:{line + offset}: {loss}")
            for body, line in _members(document):
                where = f"{name}:{line + offset}"
                if not (problem := _problem(body)):
                    yield body, where
                # A folder of manifests often has values.yaml, Chart.yaml or kustomization.yaml as well.
                elif file != path and not (isinstance(body, dict) and "metadata" in body):
                    warn(where, f"skipped, since {problem}")
                else:
                    raise UsageError(f"{where}: {problem}")


def _members(document: Document) -> Iterator[tuple[Any, int]]:
    """The document itself or, if it is a List, its items, each with its line."""
    value = document.value
    items = (value.get("items") or []) if isinstance(value, dict) and _names_a_list(value.get("kind")) else None
    if items is None or not is_list(value | {"items": items}):
        yield value, document.line
        return
    lines = document.item_lines if len(document.item_lines) == len(items) else [document.line] * len(items)
    # The API's own lists, such as a PodList, name the kind once.
    shared = {} if value["kind"] == "List" else {"apiVersion": value.get("apiVersion"), "kind": value["kind"][:-4]}
    for item, line in zip(items, lines, strict=True):
        yield from _members(Document(shared | item if shared and isinstance(item, dict) else item, line, []))


def _names_a_list(kind: Any) -> bool:
    return isinstance(kind, str) and kind.endswith("List")


def _problem(body: Any) -> str | None:
    """Why this is not a usable Kubernetes object, or None."""
    if not isinstance(body, dict) or not all(
        body.get(key) and isinstance(body[key], str) for key in ("apiVersion", "kind")
    ):
        problem = "it is not a Kubernetes object, which has an apiVersion and a kind"
        return f"{problem}. {remark}" if (remark := helm_remark(body)) else problem
    metadata = body.get("metadata")
    if not isinstance(metadata, dict) or not (metadata.get("name") or metadata.get("generateName")):
        return "it has no metadata.name"
    identity = {key: body[key] for key in ("apiVersion", "kind")}
    identity |= {f"metadata.{key}": metadata.get(key) for key in ("name", "generateName", "namespace", "uid")}
    lengths = {key: len(text) for key, text in identity.items() if isinstance(text, str)}
    if sum(lengths.values()) > _LONGEST_IDENTITY:
        longest = max(lengths, key=lengths.__getitem__)
        return f"its {longest} has {lengths[longest]:,} characters: shorten it to what Kubernetes takes"
    return None
