"""Lookups: the small read interface that a live cluster and a folder of manifests both answer."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, Protocol, TypeAlias

import msgspec

from sweeper.model.objects import Object
from sweeper.model.resources import Catalog, Resource
from sweeper.model.selector import EVERYTHING, Selector

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Object)
else:  # A type variable takes a default only from Python 3.13 on.
    from typing import TypeVar

    T = TypeVar("T")


@dataclass(frozen=True)
class Projection(Generic[T]):
    """Keeps a small part of each object as it is read, so that a long list never sits in memory whole."""

    purpose: Hashable
    """Two projections with the same purpose are equal, so queries with them share one answer."""
    reduce: Callable[[Object], T | None] = field(compare=False)
    """Returns what to keep, or None to keep nothing. What it keeps of a list needs a `namespace` field."""
    beside: "Projection[Object] | None" = field(default=None, compare=False)
    """Another projection that a later decision may want of the same long list. The store applies it on the way."""


class Query(msgspec.Struct, Generic[T], frozen=True, cache_hash=True):
    """One lookup: a GET if it has a name, and otherwise a list. It finds Objects, or what its projection keeps."""

    resource: Resource
    namespace: str | None = None
    """None means all namespaces."""
    name: str | None = None
    selector: Selector = EVERYTHING
    full: bool = False
    """Read whole objects, not only their metadata."""
    user: str | None = None
    """The user to impersonate."""
    projection: Projection[T] | None = None
    optional: bool = False
    """If it is refused, the report does not list the kind as skipped. The caller reports what that means."""
    head: bool = False
    """Without `full`: also keep the metadata as the server sent it, for expressions to read."""
    at_most: int | None = None
    """Give up, with the reason `TooLong`, if the list has more objects than about this many."""
    any_version: bool = False
    """With `full`: the objects may come in the kind's storage version, if they cannot be converted to this one."""
    rationed: bool = False
    """A tenant chose it. Give up, with the reason `TooLarge`, if its namespace has no memory left for the answer."""
    api_version: str = ""
    """Filled in from `resource`. Each version of a kind has its own fields, so each needs its own lookup."""

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "api_version", self.resource.api_version)

    @staticmethod
    def for_object(obj: Object, *, full: bool = False, user: str | None = None) -> "Query[Object]":
        return Query(obj.resource, obj.namespace if obj.resource.namespaced else None, obj.name, full=full, user=user)


class Unknown(msgspec.Struct, frozen=True):
    """A lookup that failed. It cannot be iterated, so the type checker stops code from taking it for an empty list."""

    reason: Literal["Forbidden", "StaleDiscovery", "Failed", "TooLong", "TooLarge", "Unevaluated"]
    """`Unevaluated` means that the objects were read, but an expression of the config failed on one of them."""
    message: str


Answer: TypeAlias = Sequence[T] | Unknown
"""What a query found. For an object that does not exist, that is an empty sequence."""


class Reading(msgspec.Struct, Generic[T], frozen=True):
    """An answer, and when its request began and ended, in seconds on the pass's clock. Files never grow old."""

    answer: Answer[T]
    began: float = math.inf
    ended: float = math.inf


class Failure(NamedTuple):
    """A kind that could not be read."""

    resource: Resource
    cause: Unknown

    @property
    def is_refusal(self) -> bool:
        return self.cause.reason == "Forbidden"

    @property
    def is_outage(self) -> bool:
        """Whether the kind belongs to an aggregated API that is down."""
        return self.resource.stale and self.cause.reason == "StaleDiscovery"


class Found(NamedTuple, Generic[T]):
    """What several lookups found, and those among them that failed."""

    objects: Sequence[T]
    failures: frozenset[Failure]

    @staticmethod
    def of(answers: Iterable[tuple[Query[T], Answer[T]]]) -> "Found[T]":
        objects: list[T] = []
        failures = []
        for query, answer in answers:
            if isinstance(answer, Unknown):
                failures.append(Failure(query.resource, answer))
            else:
                objects += answer
        return Found(objects, frozenset(failures)) if objects or failures else NOTHING


NOTHING: Found[Any] = Found((), frozenset())


class View(msgspec.Struct, Generic[T], frozen=True, cache_hash=True):
    """Some kinds, each with a selector and a projection. Build it once, and look at it in any namespace."""

    lists: tuple[Query[T], ...]
    """They have no namespace."""

    @staticmethod
    def of(
        kinds: Iterable[Resource],
        selector: Selector = EVERYTHING,
        *,
        projection: Projection[T] | None = None,
        full: bool = False,
        optional: bool = False,
    ) -> "View[T]":
        ordered = sorted(kinds, key=lambda kind: kind.name)
        return View(tuple(Query(kind, None, None, selector, full, None, projection, optional) for kind in ordered))


class ViewIn(NamedTuple):
    view: View[Any]
    namespace: str


Need: TypeAlias = Query[Any] | ViewIn
"""What a decision can ask to have read."""


class KnownView(Generic[T]):
    """What has been read of one view, by namespace, with its failures and its age."""

    def __init__(self, lists: Iterable[Query[T]]) -> None:
        self.by_namespace = dict.fromkeys(lists)
        """The lists that have not been made cluster-wide, and so are needed in each namespace."""
        self._everywhere: dict[str, list[T]] = {}
        self._failures: frozenset[Failure] = frozenset()
        self._read_at = math.inf
        self._namespaces: dict[str, tuple[Found[T], float]] = {}

    def add_everywhere(self, query: Query[T], reading: Reading[T]) -> None:
        del self.by_namespace[query]
        found = Found.of([(query, reading.answer)])
        self._failures |= found.failures
        self._read_at = min(self._read_at, reading.ended)
        values: Sequence[Any] = found.objects
        for value in values:
            self._everywhere.setdefault(value.namespace, []).append(value)

    def add_namespace(self, namespace: str, readings: Sequence[tuple[Query[T], Reading[T]]]) -> None:
        """`readings` has an answer for each list in `by_namespace`."""
        objects, failures = Found.of((query, reading.answer) for query, reading in readings)
        found = Found([*self._everywhere.get(namespace, ()), *objects], self._failures | failures)
        self._namespaces[namespace] = found, min(self._read_at, *(reading.ended for _, reading in readings))

    def in_namespace(self, namespace: str) -> tuple[Found[T], float] | None:
        """What the view shows there, and when the oldest of its lists ended. None if some are still to be made."""
        if (known := self._namespaces.get(namespace)) or self.by_namespace:
            return known
        objects = self._everywhere.get(namespace, ())
        return Found(objects, self._failures) if objects or self._failures else NOTHING, self._read_at


class Seen(msgspec.Struct, frozen=True):
    """The UIDs and resourceVersions that a lookup found. Helm takes no precondition, so these are compared instead."""

    query: Query
    versions: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, query: Query, found: Iterable[Object]) -> "Seen":
        return cls(query, frozenset((obj.uid, obj.resource_version) for obj in found))


class Reader(Protocol):
    catalog: Catalog

    def now(self) -> datetime: ...

    def read(self, queries: Sequence[Query[T]]) -> list[Reading[T]]: ...

    def read_one(self, query: Query[T]) -> Answer[T]: ...
