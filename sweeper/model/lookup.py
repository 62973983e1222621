"""The small read interface that a live cluster and a folder of manifests both answer."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

import msgspec

from sweeper.model.objects import Object
from sweeper.model.resources import Catalog, Resource
from sweeper.model.selector import EVERYTHING, Selector


@dataclass(frozen=True)
class Digest:
    """Reduces each object as it is read, so that a list never sits in memory whole. Digests compare by `purpose`."""

    purpose: Hashable
    reduce: Callable[[Object], Any] = field(compare=False)
    """Returns what to keep, which must have a `namespace`, or None to keep nothing."""


class Query(msgspec.Struct, frozen=True, cache_hash=True):
    resource: Resource
    namespace: str | None = None
    """None means all of them."""
    name: str | None = None
    selector: Selector = EVERYTHING
    full: bool = False
    """Whole objects, not only their metadata."""
    user: str | None = None
    """Whom to impersonate."""
    digest: Digest | None = None
    widen_at: int | None = None
    """When this many namespaces ask the same, one cluster-wide list is cheaper."""
    optional: bool = False
    """A refusal concerns one object at most, so the report does not count the kind as skipped."""

    @classmethod
    def for_object(cls, obj: Object, *, full: bool = False, user: str | None = None) -> "Query":
        return cls(obj.resource, obj.namespace if obj.resource.namespaced else None, obj.name, full=full, user=user)


class Unknown(msgspec.Struct, frozen=True):
    """A lookup that failed. It is deliberately not iterable: unknown must never pass for empty."""

    reason: Literal["Forbidden", "StaleDiscovery", "Failed"]
    message: str


Answer = Sequence[Any] | Unknown
"""What was found: objects or their digests. An absent object is an empty sequence."""


class Seen(msgspec.Struct, frozen=True):
    """Objects that a write rests on but can name in no precondition, so the last look at them is ours."""

    query: Query
    versions: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, query: Query, found: Iterable[Object]) -> "Seen":
        return cls(query, frozenset((obj.uid, obj.version) for obj in found))


class Reader(Protocol):
    catalog: Catalog

    def now(self) -> datetime: ...

    def read(self, queries: Sequence[Query]) -> list[Answer]: ...
