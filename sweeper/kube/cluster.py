"""Answers lookups from a live cluster, a page at a time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from datetime import datetime
from itertools import chain
from math import inf
from threading import Lock
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace

from sweeper.kube import crd_versions
from sweeper.kube.access import is_allowed
from sweeper.kube.api import ATTEMPTS, Api
from sweeper.kube.discovery import discover
from sweeper.kube.paths import path_of, path_of_version
from sweeper.kube.reply import Reply
from sweeper.model.allowances import MIB, for_target_objects, weight
from sweeper.model.lookup import Answer, Query, Reading, Unknown
from sweeper.model.managed_fields import has_duration, with_ttl_writes
from sweeper.model.objects import Json, Metadata, Object, field, walk
from sweeper.model.resources import ACCOUNTS, API_SERVICES, CRDS, SECRETS, Catalog, Resource
from sweeper.model.selector import EVERYTHING
from sweeper.model.text import clip
from sweeper.system.clock import Clock

T = TypeVar("T")

_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
_METADATA_PAGE, _FULL_PAGE = 2000, 500  # objects
# The first page comes from the server's cache. To fill a later page of a filtered list, it may scan the kind in etcd.
_FILTERED_METADATA_PAGE = 10_000
_ALL_PAGES = 96 * MIB  # bytes, for the pages that are in flight at once. 500 whole ConfigMaps can be 500 MB.
_LARGEST_PAGE = 6 * MIB
_LONGEST_ANNOTATION = 4096  # characters
# Decoding a whole object or unpacking a Helm record can take 100 times its size. Threads would not do that faster.
_ONE_AT_A_TIME = Lock()
_RESTARTS = 3
_MANY_NAMES = 8  # From this many names of one kind and namespace, one list is cheaper than a GET each.


class _Head(msgspec.Struct, gc=False):
    metadata: Metadata


class _PageMetadata(msgspec.Struct):
    token: str | None = msgspec.field(name="continue", default=None)
    remaining: int | None = msgspec.field(name="remainingItemCount", default=None)


class _Page(msgspec.Struct, Generic[T]):
    items: list[T] | None
    metadata: _PageMetadata = msgspec.field(default_factory=_PageMetadata)


_decode_head = msgspec.json.Decoder(_Head).decode
_decode_body = msgspec.json.Decoder(Json).decode
_decode_page = msgspec.json.Decoder(_Page[msgspec.Raw]).decode


class Cluster:
    """The Reader for a live cluster. A failed read is an Unknown, never an exception or an empty list."""

    def __init__(self, api: Api, clock: Clock, *, confirms_refusals: bool = False) -> None:
        """Set `confirms_refusals` if a write may rest on what is read. A 403 then counts only if the role agrees."""
        self.api, self._clock, self._confirms_refusals = api, clock, confirms_refusals
        self.catalog = discover(api)
        self._timed_out: dict[str, Unknown] = {}
        """The kinds whose reads timed out. They are not asked for again, since that would take as long."""
        self._outages: dict[str, Unknown] = {}
        """For each API version that discovery calls stale, why its kinds cannot be read."""
        self._storage_versions: dict[str, Resource] = {}
        """For each custom kind whose preferred version has failed, the version in which it is read instead."""
        self._whole_versions: dict[tuple[str, str], Resource] = {}
        """The answers of `with_all_fields`."""
        self._only_listable: set[tuple[str | None, str]] = set()
        """Each user and kind for which `get` was refused and `list` was not."""
        self._page_bytes = min(_LARGEST_PAGE, _ALL_PAGES // api.workers.threads)
        self._rations = for_target_objects()

    def with_pages_of(self, most_bytes: int) -> "Cluster":
        """The same cluster, read in pages of at most this size."""
        cluster = copy(self)
        cluster._page_bytes = min(most_bytes, self._page_bytes)
        return cluster

    def discover_again(self) -> Catalog:
        """The kinds that are served now. `catalog` stays as it was."""
        return discover(self.api)

    def now(self) -> datetime:
        return self.api.now()

    def read(self, queries: Sequence[Query[T]]) -> list[Reading[T]]:
        """Answers all queries, several at once."""
        by_list = defaultdict(list)
        for query in queries:
            if _is_get(query) and not query.projection and not (query.full and query.resource.name == SECRETS):
                by_list[replace(query, name=None)].append(query)
        batches = [batch for batch in by_list.values() if len(batch) >= _MANY_NAMES]
        readings = dict(chain.from_iterable(self.api.readers.each(self._find_in_one_list, batches)))
        rest = [query for query in queries if query not in readings]
        readings.update(zip(rest, self.api.readers.each(self._timed, rest), strict=True))
        return [readings[query] for query in queries]

    def read_one(self, query: Query[T], enough: int | None = None) -> Answer[T]:
        """With `enough`, a list stops after about that many objects, so an object that it lacks may still exist."""
        if outage := self._outage(query.resource):
            return outage
        try:
            if _is_get(query):
                return self._get(query)
            return self._list(query, enough)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            return Unknown("Failed", f"cannot read {query.resource.name}: {error}")

    def stream(self, query: Query[T]) -> Iterator[T | Unknown]:
        """Yields a list's objects a page at a time. Objects may repeat, and an incomplete list ends with an Unknown."""
        outage = self._outage(query.resource)
        try:
            for page in [outage] if outage else self._pages(query, None):
                if isinstance(page, Unknown):
                    yield page
                else:
                    yield from (found for data in page or () for found in _reduced(query, [data]))
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            yield Unknown("Failed", f"cannot read {query.resource.name}: {error}")

    def _outage(self, resource: Resource) -> Unknown | None:
        if not resource.stale:
            return self._timed_out.get(resource.name)
        if (api_version := resource.api_version) not in self._outages:
            reason: Literal["StaleDiscovery", "Failed"] = (
                "StaleDiscovery" if self._is_aggregated(resource) else "Failed"
            )
            self._outages[api_version] = Unknown(reason, f"the API {api_version} is unavailable")
        return self._outages[api_version]

    def _is_aggregated(self, stale: Resource) -> bool:
        """Whether another server provides the API. The discovery of a CRD's group or a built-in one can fail too."""
        services = self.catalog.get(API_SERVICES)
        if "." not in stale.group or not services or services.stale:
            return False
        found = self.read_one(Query(services, name=f"{stale.version}.{stale.group}", full=True))
        if isinstance(found, Unknown):
            return found.reason == "Forbidden"  # A role this narrow needs a person's consent for each delete anyway.
        return any(field(service.body, "spec.service") for service in found)

    def _send(self, query: Query[Any], name: str | None, suffix: str, accept: str, most_bytes: float = inf) -> Reply:
        """Sends one request. A custom kind that fails is read in its storage version, which needs no conversion."""

        def send(resource: Resource, attempts: int = ATTEMPTS) -> Reply:
            url = path_of(resource, query.namespace, name) + suffix
            return self.api.request(
                "GET", url, accept=accept, user=query.user, attempts=attempts, most_bytes=most_bytes
            )

        kind = self.with_all_fields(query.resource) if query.any_version and query.full else query.resource
        if (
            (query.full and not query.any_version)
            or "." not in kind.group
            or not self.catalog.has_several_versions(kind)
        ):
            return send(kind)
        if kind.name not in self._storage_versions:
            # Without its conversion webhook, the server asks for retries that would take a minute.
            if not (reply := send(kind, attempts=1)).transient:
                return reply
            self._storage_versions[kind.name] = self._as_stored(kind, self._crd_of(kind))
        return send(self._storage_versions[kind.name])

    def with_all_fields(self, kind: Resource) -> Resource:
        """The kind in a version that has all the stored fields. A patch in another would erase the rest."""
        if "." not in kind.group or not self.catalog.has_several_versions(kind):
            return kind
        if (kind.name, kind.version) not in self._whole_versions:
            crd = self._crd_of(kind)
            is_partial = crd is None or crd_versions.hides_stored_fields(crd, kind.version)
            self._whole_versions[kind.name, kind.version] = self._as_stored(kind, crd) if is_partial else kind
        return self._whole_versions[kind.name, kind.version]

    def _as_stored(self, kind: Resource, crd: Json | None) -> Resource:
        """The kind in the version that its CRD stores. If that is unknown or not served, the kind as it is."""
        if crd is not None:
            return self.catalog.of_kind(f"{kind.group}/{crd_versions.storage_version(crd)}", kind.kind) or kind
        served = walk(self.api.request("GET", path_of_version(kind)).body, "resources")
        stored = {each.get("storageVersionHash") for each in served if each.get("name") == kind.plural}
        versions = self.catalog.versions_of(kind)
        return next(
            (it for it in versions if crd_versions.storage_version_hash(it.api_version, it.kind) in stored), kind
        )

    def _crd_of(self, kind: Resource) -> Json | None:
        """The kind's CRD. It is empty if the kind has none, and None if it cannot be read."""
        crds = self.catalog.get(CRDS)
        found = self.read_one(Query(crds, name=kind.name, full=True)) if crds and crds != kind else ()
        return None if isinstance(found, Unknown) else next((crd.body or {} for crd in found), {})

    def _timed(self, query: Query[T], enough: int | None = None) -> Reading[T]:
        began = self._clock.monotonic()
        return Reading(self.read_one(query, enough), began, self._clock.monotonic())

    def _find_in_one_list(self, batch: list[Query[Any]]) -> list[tuple[Query[Any], Reading[Any]]]:
        """Answers queries for many names with one short list. A name that the list lacks is left unanswered."""
        wanted = {query.name: query for query in batch}
        listed = self._timed(replace(batch[0], name=None), enough=2 * len(batch))
        found = () if isinstance(listed.answer, Unknown) else listed.answer
        return [(wanted[obj.name], replace(listed, answer=[obj])) for obj in found if obj.name in wanted]

    def _get(self, query: Query[T]) -> Answer[T]:
        """Reads one object with whichever of `get` and `list` the role has.

        A role for all kinds should have only `list`, because `get` on "*" includes pods/exec and nodes/proxy.
        """
        reader = query.user, query.resource.name
        if reader in self._only_listable and (listed := self._list_by_name(query)) is not None:
            return listed
        accept = "application/json" if query.full else _METADATA.format("")
        reply = self._send(query, query.name, "", accept, self._room_for(query))
        if reply.cut_off or (query.rationed and reply.ok and not self._may_keep(query, weight(reply.data))):
            return self._too_large(query)
        if reply.gone:
            return []
        if reply.ok:
            return _reduced(query, [reply.data], is_list=False)
        may_help = reply.status == 403 and "list" in query.resource.verbs and "cannot impersonate" not in reply.message
        if may_help and (listed := self._list_by_name(query)) is not None:
            self._only_listable.add(reader)
            return listed
        return self._unknown(query, "get", reply)

    def _list_by_name(self, query: Query[T]) -> Answer[T] | None:
        """Reads one object with a field selector. Returns None if that is refused."""
        found = self._list(replace(query, selector=EVERYTHING), None)
        return None if isinstance(found, Unknown) and found.reason == "Forbidden" else found

    def _list(self, query: Query[T], enough: int | None) -> Answer[T]:
        found: list[T] = []
        for page in self._pages(query, enough):
            if isinstance(page, Unknown):
                return page
            if page is None:
                found = []
                continue
            found += _reduced(query, page)
            page.clear()  # Its items point into the reply, which would stay in memory while the next page arrives.
            if enough and len(found) >= enough:
                break
        return found

    def _pages(self, query: Query[Any], enough: int | None) -> Iterator[list[msgspec.Raw] | Unknown | None]:
        """Yields each page. None means that the list expired and starts again; an Unknown is a failure and ends it."""
        accept = "application/json" if query.full else _METADATA.format("List")
        longest = _FULL_PAGE if query.full else _FILTERED_METADATA_PAGE if query.selector.text else _METADATA_PAGE
        limit = longest = min(longest, enough or query.at_most or longest)
        selector = {"labelSelector": query.selector.text} if query.selector.text else {}
        if query.name is not None:
            selector["fieldSelector"] = "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", query.name)
        position: dict[str, str] = {}
        restarts = listed = kept = 0
        while True:
            parameters, most = urlencode({"limit": limit} | selector | position), self._page_bytes
            room, most_bytes = self._room_for(query) - kept, most if limit > 1 else inf
            reply = self._send(query, None, f"?{parameters}", accept, min(room, most_bytes))
            kept += weight(reply.data) if query.rationed and reply.ok else 0
            if (reply.cut_off and room <= most_bytes) or (kept and not self._may_keep(query, kept)):
                yield self._too_large(query)
                return
            if reply.cut_off:
                limit = max(1, limit // 8)
            elif reply.status == 410 and restarts < _RESTARTS:  # Going on with its new token would miss changes.
                position, restarts, kept = {}, restarts + 1, 0
                yield None
            elif not reply.ok:
                yield self._unknown(query, "list", reply)
                return
            else:
                page = _decode_page(reply.data)
                listed += len(page.items or ())
                if query.at_most and page.metadata.token and listed + (page.metadata.remaining or 1) > query.at_most:
                    yield Unknown("TooLong", f"there are more than {query.at_most} {query.resource.name}")
                    return
                yield page.items or []
                if not page.metadata.token:
                    return
                if page.metadata.token == position.get("continue"):  # An aggregated API may ignore the token.
                    raise ValueError("the server gives the same page again and again")
                position = {"continue": page.metadata.token}
                limit = max(1, int(min(longest, 0.75 * limit * most / len(reply.data))))
                del page, reply  # or they would stay in memory while the next page arrives

    def _room_for(self, query: Query[Any]) -> float:
        return self._rations.room(query.namespace or "", query) if query.rationed else inf

    def _may_keep(self, query: Query[Any], size: int) -> bool:
        return self._rations.take(query.namespace or "", query, size)

    def _too_large(self, query: Query[Any]) -> Unknown:
        rations = self._rations
        limits = f"{rations.per_namespace // MIB} MiB in a namespace and {rations.per_pass // MIB} MiB in a pass"
        problem = f"its {query.resource.name} do not fit in memory, where the targets of ConditionalTTLs get {limits}"
        return Unknown("TooLarge", f"{problem}: select fewer or smaller objects")

    def _unknown(self, query: Query[Any], verb: str, reply: Reply) -> Unknown:
        name = query.resource.name
        if reply.status == 403:
            if self._confirms_refusals and (doubt := self._doubt_about_refusal(query, verb, reply)):
                return Unknown("Failed", f"cannot {verb} {name}: the server refused that (HTTP 403), {doubt}")
            where = f"in namespace {query.namespace}" if query.namespace else "cluster-wide"
            if _is_get(query) and not query.namespace:
                where = f"named {query.name}"
            if "cannot impersonate" in reply.message:
                return Unknown("Forbidden", reply.message)
            who = f"{query.user} has " if query.user else ""
            return Unknown("Forbidden", f"{who}no right to {verb} {name} {where}")
        if reply.status == 404:
            return Unknown("StaleDiscovery", f"the cluster no longer serves {name}")
        if reply.timed_out:
            message = f"cannot {verb} {name} within {self.api.request_timeout:g}s: {reply.message}"
            return self._timed_out.setdefault(name, Unknown("Failed", message))
        return Unknown("Failed", f"cannot {verb} {name}: {reply.message}")

    def _doubt_about_refusal(self, query: Query[Any], verb: str, refusal: Reply) -> str | None:
        """Why a 403 may not mean that a right is missing. A server that has just restarted refuses everyone."""
        if query.user and "cannot impersonate" in refusal.message:
            *_, namespace, account = query.user.split(":")
            answer = is_allowed(self.api, "impersonate", self.catalog.named(ACCOUNTS), namespace, account)
        else:
            answer = is_allowed(
                self.api, verb, query.resource, query.namespace or "", query.name or "", user=query.user
            )
        if isinstance(answer, Reply):
            return f"and an access review could not confirm it: {answer.message}"
        return "although an access review allows it" if answer else None


def decode(resource: Resource, data: Any, *, full: bool, head: bool = False) -> Object:
    """An object from the JSON that the server sent."""
    body = raw = None
    if full or head:
        kind: Json = {"apiVersion": resource.api_version, "kind": resource.kind}  # which the items of a list may lack
        body, raw = (
            (kind | _decode_body(data), None) if full else (None, kind | {"metadata": _decode_body(data)["metadata"]})
        )
    obj = Object.of(resource, _decode_head(data).metadata, body, raw)
    if len(data) > _LONGEST_ANNOTATION and not (full or head):
        # An object can have 256 KiB of annotations. Only an expression may need a long one, and it reads the head.
        obj = replace(obj, annotations={key: clip(text, _LONGEST_ANNOTATION) for key, text in obj.annotations.items()})
    return with_ttl_writes(obj, data) if has_duration(obj) else obj


def _is_get(query: Query[Any]) -> bool:
    """Whether the query names one object. A name without a namespace is a list: it finds one in each namespace."""
    return query.name is not None and (query.namespace is not None or not query.resource.namespaced)


def _selects(query: Query[Any], obj: Object) -> bool:
    return query.name in (None, obj.name) and (not query.selector.text or query.selector.matches(obj.labels))


def _reduced(query: Query[Any], encoded: Iterable[Any], *, is_list: bool = True) -> list[Any]:
    """Decodes the objects and applies the query's projection, so that only one is in memory whole at a time."""
    kept = []
    is_filtered = is_list and bool(query.name is not None or query.selector.text)
    reduce = query.projection.reduce if query.projection else None
    with _ONE_AT_A_TIME if query.full and query.projection else nullcontext():
        for data in encoded:
            obj = decode(query.resource, data, full=query.full, head=query.head)
            if is_filtered and not _selects(query, obj):  # An aggregated API or a proxy may ignore selectors.
                continue
            if (value := reduce(obj) if reduce else obj) is not None:
                kept.append(value)
    return kept
