"""Answers lookups from a live cluster, a page at a time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace

from sweeper.model.lookup import Answer, Query, Reading, Unknown
from sweeper.model.objects import Json, Metadata, Object
from sweeper.model.resources import SECRETS
from sweeper.outside.api import Api, Reply, path_of
from sweeper.outside.discovery import discover
from sweeper.outside.parallel import each

T = TypeVar("T")

_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
# The server scans a whole kind to fill each page of a filtered list, so fewer pages are faster.
_METADATA_PAGE, _FULL_PAGE = 2000, 500
_RESTARTS = 3
_CROWD = 8


class _Head(msgspec.Struct, gc=False):
    metadata: Metadata


class _PageMetadata(msgspec.Struct):
    token: str | None = msgspec.field(name="continue", default=None)


class _Page(msgspec.Struct, Generic[T]):
    items: list[T] | None
    metadata: _PageMetadata = msgspec.field(default_factory=_PageMetadata)


_decode_head = msgspec.json.Decoder(_Head).decode
_decode_body = msgspec.json.Decoder(Json).decode
_decode_page = msgspec.json.Decoder(_Page[msgspec.Raw]).decode


class Cluster:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.catalog = discover(api)

    def now(self) -> datetime:
        return self.api.now()

    def read(self, queries: Sequence[Query[Any]]) -> list[Reading[Any]]:
        neighbours = defaultdict(list)
        for query in queries:
            if query.name and not query.digest and not (query.full and query.resource.name == SECRETS):
                neighbours[replace(query, name=None)].append(query)
        crowds = [crowd for crowd in neighbours.values() if len(crowd) >= _CROWD]
        answers = dict(chain.from_iterable(each(self._glance, crowds, self.api.concurrency, self.api.deadline)))
        rest = [query for query in queries if query not in answers]
        answers.update(zip(rest, each(self.read_one, rest, self.api.concurrency, self.api.deadline), strict=True))
        return [Reading(answers[query]) for query in queries]

    def read_one(self, query: Query[Any], enough: int | None = None) -> Answer[Any]:
        """With `enough`, a list ends after about that many objects, and proves no absence."""
        if query.resource.stale:
            return Unknown("StaleDiscovery", f"the API {query.resource.api_version} is unavailable")
        try:
            path = path_of(query.resource, query.namespace, query.name)
            return self._list(query, path, enough) if query.name is None else self._get(query, path)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            return Unknown("Failed", f"cannot read {query.resource.name}: {error}")

    def _glance(self, crowd: list[Query]) -> list[tuple[Query, Answer]]:
        """Many names of one kind and namespace are cheaper as one short list. Those that it lacks get a GET each."""
        wanted = {query.name: query for query in crowd}
        found = self.read_one(replace(crowd[0], name=None), enough=2 * len(crowd))
        return [] if isinstance(found, Unknown) else [(wanted[obj.name], [obj]) for obj in found if obj.name in wanted]

    def _get(self, query: Query[Any], path: str) -> Answer[Any]:
        accept = "application/json" if query.full else _METADATA.format("")
        reply = self.api.request("GET", path, accept=accept, user=query.user)
        if reply.gone:
            return []
        return _reduced(query, [reply.data]) if reply.ok else _unknown(query, "get", reply)

    def _list(self, query: Query[Any], path: str, enough: int | None) -> Answer[Any]:
        accept = "application/json" if query.full else _METADATA.format("List")
        limit = _FULL_PAGE if query.full else _METADATA_PAGE
        first = {"limit": str(min(limit, enough or limit))}
        if query.selector.text:
            first["labelSelector"] = query.selector.text
        found: list[Any] = []
        parameters, restarts = first, 0
        while True:
            reply = self.api.request("GET", f"{path}?{urlencode(parameters)}", accept=accept, user=query.user)
            if reply.status == 410 and restarts < _RESTARTS:  # The token that it offers would skip what changed.
                found, parameters, restarts = [], first, restarts + 1
                continue
            if not reply.ok:
                return _unknown(query, "list", reply)
            page = _decode_page(reply.data)
            found += _reduced(query, page.items or ())
            if not page.metadata.token or (enough and len(found) >= enough):
                return found
            parameters = first | {"continue": page.metadata.token}


def _reduced(query: Query[Any], encoded: Sequence[Any]) -> list[Any]:
    """Only one object at a time is decoded whole."""
    resource, kept = query.resource, []
    kind: Json = {"apiVersion": resource.api_version, "kind": resource.kind}  # which the items of a list may lack
    for data in encoded:
        body = kind | _decode_body(data) if query.full else None
        head = kind | {"metadata": _decode_body(data)["metadata"]} if query.head and not query.full else None
        obj = Object.of(resource, _decode_head(data).metadata, body, head)
        if (value := query.digest.reduce(obj) if query.digest else obj) is not None:
            kept.append(value)
    return kept


def _unknown(query: Query[Any], verb: str, reply: Reply) -> Unknown:
    name = query.resource.name
    if reply.status == 403:
        where = f"in namespace {query.namespace}" if query.namespace else "cluster-wide"
        if query.name and not query.namespace:
            where = f"named {query.name}"
        if "cannot impersonate" in reply.message:
            return Unknown("Forbidden", reply.message)
        return Unknown("Forbidden", f"{f'{query.user} has ' if query.user else ''}no right to {verb} {name} {where}")
    if reply.status == 404:
        return Unknown("StaleDiscovery", f"the cluster no longer serves {name}")
    return Unknown("Failed", f"cannot {verb} {name}: {reply.message}")
