"""A Kubernetes object, cut down to what decisions need."""

from collections.abc import Hashable, Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from sweeper.model import keys
from sweeper.model.resources import NAMESPACES, VOLUMES, Resource

Json = dict[str, Any]

# Tools that keep a copy of a Secret's data in its metadata.
_ANNOTATIONS_WITH_DATA = (
    keys.LAST_APPLIED,
    "kubernetes.io/change-cause",  # the command line, after kubectl --record
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
    "openshift.io/token-secret.value",
)


class Owner(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """One of an object's ownerReferences."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class TtlWrite(msgspec.Struct, frozen=True, gc=False):
    """A write after an object's creation, by a client that owns its TTL. That write may have set the TTL."""

    key: str
    """The label or annotation that has the TTL."""
    time: datetime
    is_edit: bool
    """The client edits objects, as `kubectl label` does. One that deploys them may have set the TTL at the creation."""


class Metadata(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    finalizers: tuple[str, ...] | None = None
    owner_references: tuple[Owner, ...] | None = None


class Object(msgspec.Struct, frozen=True, gc=False):
    resource: Resource
    namespace: str
    """Empty for a cluster-scoped object, and for a manifest that names none."""
    name: str
    uid: str = ""
    resource_version: str = ""
    created: datetime | None = None
    terminating_since: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owners: tuple[Owner, ...] = ()
    body: Json | None = None
    """The whole object, if the lookup asked for it."""
    file: str | None = None
    unquoted_ttl: bool = False
    """Its manifest has a TTL label that YAML reads as something other than text."""
    results: dict[Hashable, Any] | None = None
    """The results of the config's expressions on this object, so that none is evaluated twice."""
    head: Json | None = None
    """Its apiVersion, kind and metadata as the server sent them, if the lookup asked for that instead of the body."""
    ttl_writes: tuple[TtlWrite, ...] = ()
    """From its `managedFields`, and only if its TTL is a duration."""
    time_of_ttl: Literal["recorded", "never recorded", "lost"] = "recorded"
    """For a duration on a live object: whether its `managedFields` can say when that was set."""
    default_propagation: str = "Background"
    """The propagation policy if it has no annotation for that. In a verdict, it is that of the object's rule."""
    is_too_large: bool = False
    """Its namespace had no memory left for it, so only its identity was kept. It gets no write of any kind."""

    @classmethod
    def of(cls, resource: Resource, meta: Metadata, body: Json | None = None, head: Json | None = None) -> "Object":
        annotations = meta.annotations or {}
        annotations.pop(keys.LAST_APPLIED, None)
        return cls(
            resource,
            meta.namespace or "",
            meta.name,
            meta.uid or "",
            meta.resource_version or "",
            meta.creation_timestamp,
            meta.deletion_timestamp,
            meta.labels or {},
            annotations,
            meta.finalizers or (),
            meta.owner_references or (),
            body,
            results=None if body is None and head is None else {},
            head=head,
        )

    @property
    def key(self) -> str:
        """Identifies the object within one pass. Manifests have no UID, and some aggregated APIs share one."""
        return key_of(self.resource.group, self.resource.kind, self.namespace, self.name, self.uid or self.file)

    @property
    def controlled(self) -> bool:
        return bool(self.owners) and self.controller is not None

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owners if owner.controller), None) if self.owners else None

    @property
    def propagation(self) -> str:
        """The propagation policy that its annotation or its rule asks for. The value has not been checked."""
        return self.annotations.get(keys.PROPAGATION, self.default_propagation)

    @property
    def revision(self) -> int:
        """The revision of a Deployment or of one of its ReplicaSets, or else zero."""
        digits = self.annotations.get(keys.REVISION, "")
        return int(digits) if digits.isdecimal() and len(digits) < 20 else 0

    @property
    def is_kept(self) -> bool:
        return self.labels.get(keys.KEEP, "false") != "false"

    @property
    def has_reclaim_label(self) -> bool:
        """Whether it is a volume that a pass may have kept. `kept_volumes.is_kept` says whether one has."""
        return keys.RECLAIM_AT in self.labels and self.resource.name == VOLUMES

    @property
    def markers(self) -> list[dict[str, str]]:
        """What its owner can change to make a guard hold it: any label, for `holds`, and the sweeper's annotations."""
        return [
            self.labels,
            {key: value for key, value in self.annotations.items() if key.startswith(keys.OUR_PREFIXES)},
        ]

    @property
    def is_namespace(self) -> bool:
        return self.resource.name == NAMESPACES

    @property
    def home(self) -> str:
        """Its namespace or, for a Namespace, its own name."""
        return self.name if self.is_namespace else self.namespace

    def __str__(self) -> str:
        return describe(self.resource.kind, self.namespace, self.name)


class Address(NamedTuple):
    """What a live object has in common with its name in a manifest, and with the path of a request for it."""

    resource: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return describe(self.resource, self.namespace, self.name)


def address(obj: Object) -> Address:
    return Address(obj.resource.name, obj.namespace, obj.name)


def key_of(group: str, kind: str, namespace: str, name: str, uid: str | None) -> str:
    return f"{group}/{kind}/{namespace}/{name}/{uid}"


def describe(kind: str, namespace: str | None, name: str) -> str:
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def without_ordinal(name: str) -> str | None:
    """For a name like that of a StatefulSet's Pod or claim, such as `data-db-0`, what comes before the number."""
    stem, _, ordinal = name.rpartition("-")
    return stem if stem and ordinal.isdecimal() else None


def is_path_segment(name: str) -> bool:
    """Whether a name is safe in a URL path. With "" or "." a DELETE would hit the collection, with ".." its parent."""
    return len(name) <= 1024 and name not in ("", ".", "..") and "/" not in name and "%" not in name


def walk(value: Any, path: str) -> Iterator[Any]:
    """Yield the values at a dotted path, from each element of any list on the way. A missing path yields nothing."""
    if isinstance(value, list):
        for element in value:
            yield from walk(element, path)
    elif not path:
        if value is not None:
            yield value
    elif isinstance(value, dict):
        field, _, rest = path.partition(".")
        if field in value:
            yield from walk(value[field], rest)


def field(value: Any, path: str) -> Any:
    """The first value at a dotted path, or None."""
    return next(walk(value, path), None)


def redacted(state: Any) -> Any:
    """An object or a list of objects without any Secret's data."""
    if not isinstance(state, dict):
        return state
    if (state.get("apiVersion"), state.get("kind")) == ("v1", "Secret"):
        annotations = field(state, "metadata.annotations") or {}
        safe = {key: value for key, value in annotations.items() if key not in _ANNOTATIONS_WITH_DATA}
        metadata = {**state.get("metadata", {}), "annotations": safe} if annotations else state.get("metadata", {})
        return {key: value for key, value in state.items() if key not in ("data", "stringData")} | {
            "metadata": metadata
        }
    if is_list(state):
        # The API's own lists name the kind only once.
        kind = {"apiVersion": "v1", "kind": "Secret"} if state.get("kind") == "SecretList" else {}
        return state | {"items": [redacted(kind | item if isinstance(item, dict) else item) for item in state["items"]]}
    return state


def is_list(document: Json) -> bool:
    """Whether this is a list of objects. An object may have a field `items` too, but then it has a name."""
    return isinstance(document.get("items"), list) and not field(document, "metadata.name")
