"""Who uses an object. Referrers are read only when a candidate needs them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.decide.failed_reads import Read
from sweeper.decide.usage import built_in
from sweeper.decide.usage.referrers import Referrer, address
from sweeper.decide.usage.routes import Route, referrers_query, routes_to, targets
from sweeper.decide.world import World, cached
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import Resource

# Nothing runs from a PodTemplate, and the stock admin and edit roles may not list them.
_INERT = "podtemplates"


class Doubt(NamedTuple):
    """Why an object may have more referrers than were found."""

    resource: Resource
    cause: Unknown
    advice: str = ""
    read: Read = Read.ESSENTIAL_REFERRERS

    @property
    def excusable(self) -> bool:
        """The list was refused, and is not one that every role must allow."""
        return self.cause.reason == "Forbidden" and self.read is not Read.ESSENTIAL_REFERRERS

    def __str__(self) -> str:
        return "; ".join(filter(None, (self.cause.message, self.advice)))


class Usage(NamedTuple):
    referrers: Sequence[Referrer]
    doubts: Sequence[Doubt]


class OutsideUsage(NamedTuple):
    used: Sequence[tuple[Object, Sequence[Referrer]]]
    doubts: Sequence[Doubt]


class _Index(NamedTuple):
    """All that one list of referrers shows."""

    by_address: dict[str, list[Referrer]]
    places: set[tuple[str, str]]
    """The resources and namespaces of those addresses."""
    errors: list[tuple[str, Referrer, Doubt]]
    """Each after the name of the target resource that it concerns."""


def usage_of(obj: Object, world: World, *, indirect: bool = False) -> Usage:
    """Who uses it, by the references that the config leaves on. `indirect` is for an object that only goes along."""
    return _usage(obj, world, world.config.builtin_references, indirect)


def every_use_of(obj: Object, world: World) -> Usage:
    """Who uses it, by built-in and add-on references too, whatever `builtinReferences` says."""
    return _usage(obj, world, True, False)


def none_is_used(resource: Resource, namespace: str, world: World) -> bool:
    """Whether `usage_of` would find neither a referrer nor a doubt for any such object that goes along."""
    indexes, doubts = _possible_referrers(world, resource, namespace, world.config.builtin_references, True)
    places = {(resource.name, namespace), (resource.name, built_in.ANY_NAMESPACE)}
    return not doubts and all(index.places.isdisjoint(places) for index in indexes)


def _usage(obj: Object, world: World, with_built_in: bool, indirect: bool) -> Usage:
    indexes, doubts = _possible_referrers(world, obj.resource, obj.namespace, with_built_in, indirect)
    if not indexes:
        return Usage((), doubts)
    places = (obj.namespace, built_in.ANY_NAMESPACE)
    addresses = [address(obj.resource.name, place, name) for name in built_in.names_for(obj) for place in places]
    found = {it.obj.key: it for index in indexes for used in addresses for it in index.by_address.get(used, ())}
    return Usage([referrer for key, referrer in found.items() if key != obj.key], doubts)


@cached
def _possible_referrers(
    world: World, target: Resource, namespace: str, with_built_in: bool, indirect: bool
) -> tuple[list[_Index], list[Doubt]]:
    routes = routes_to(world, target, with_built_in)
    wanted = [(route, namespace if route.local else None) for route in routes]
    read, doubts = _read(wanted, world, with_built_in, indirect)
    # Whoever may not list a kind everywhere may still list it in the target's own namespace.
    refused = {doubt.resource for doubt in doubts if doubt.excusable} if target.namespaced else ()
    nearby = [(it, namespace) for it in routes if it.referrer in refused and it.referrer.namespaced and not it.local]
    read_nearby, doubts_nearby = _read(nearby, world, with_built_in, indirect)
    indexes = [_index(world, query) for query in dict.fromkeys(query for _, query in read + read_nearby)]
    errors = [doubt for index in indexes for name, _, doubt in index.errors if name == target.name]
    return [index for index in indexes if index.by_address], doubts + doubts_nearby + errors[:1]


def usage_from_outside(namespace: str, world: World, *, indirect: bool = False) -> OutsideUsage:
    """What exists in a namespace and is used from elsewhere. Built-in references count only if `indirect`."""
    read, unread = _remote_referrers(world, indirect)
    users: dict[Query, list[Referrer]] = defaultdict(list)
    doubts = list(unread)
    for route, query in read:
        errors = _index(world, query).errors
        doubts += islice((it for name, by, it in errors if name == route.target.name and by.namespace != namespace), 1)
        for name, outsiders in _from_outside(world, query).get((route.target.name, namespace), {}).items():
            users[Query(route.target, namespace, name, optional=indirect)] += outsiders
    used = [
        (Object(target.resource, namespace, target.name or ""), users[target])
        for target, found in zip(users, world.ask_all(users), strict=True)
        if isinstance(found, Unknown) or found
    ]
    return OutsideUsage(used, doubts)


@cached
def _remote_referrers(world: World, indirect: bool) -> tuple[list[tuple[Route, Query[Referrer]]], list[Doubt]]:
    """The lists of the kinds that can use something in another namespace."""
    with_built_in = world.config.builtin_references
    kinds = sorted((it for it in targets(world) if it.namespaced), key=lambda it: it.name)
    routes = [route for target in kinds for route in routes_to(world, target, with_built_in and indirect)]
    return _read([(route, None) for route in routes if not route.local], world, with_built_in, indirect)


def _read(
    wanted: Iterable[tuple[Route, str | None]], world: World, with_built_in: bool, indirect: bool
) -> tuple[list[tuple[Route, Query[Referrer]]], list[Doubt]]:
    """Lists each route's referrers in a namespace, or everywhere. Returns the lists that worked, and doubts."""
    lists = [
        (route, referrers_query(world, route.referrer, place, with_built_in, indirect or not route.essential))
        for route, place in wanted
    ]
    read, doubts = [], []
    for (route, query), answer in zip(lists, world.ask_all(query for _, query in lists), strict=True):
        if not isinstance(answer, Unknown):
            read.append((route, query))
        else:
            row = Read.OTHER_REFERRERS if query.optional else Read.ESSENTIAL_REFERRERS
            row = Read.POD_TEMPLATES if route.referrer.name == _INERT and not route.declared else row
            advice = _way_out(route, query.optional) if answer.reason == "Forbidden" else ""
            doubts.append(Doubt(route.referrer, answer, advice, row))
    return read, doubts


def _way_out(route: Route, optional: bool) -> str:
    other = "drop it from `references`" if route.declared else "set builtinReferences: false"
    if optional:
        other = "list it in protect.ignoreUnreadable"
    elif route.referrer.name == _INERT and not route.declared:
        other = f"list {_INERT} in protect.ignoreUnreadable, or {other}"
    return f"grant list on {route.referrer.name}, or {other}"


@cached
def _from_outside(world: World, query: Query[Referrer]) -> dict[tuple[str, str], dict[str, list[Referrer]]]:
    """By the target's resource and namespace, then by its name, the referrers in other namespaces."""
    found: dict[tuple[str, str], dict[str, list[Referrer]]] = defaultdict(dict)
    for used, users in _index(world, query).by_address.items():
        resource, namespace, name = used.split("/", 2)
        if is_path_segment(name) and (outsiders := [user for user in users if user.namespace != namespace]):
            found[resource, namespace][name] = outsiders
    return found


def _index(world: World, query: Query[Referrer]) -> _Index:
    """The index of a list of referrers. It is built once, whether the list was asked for as optional or not."""
    return world.once((_Index, replace(query, optional=False)), _new_index, world, query)


def _new_index(world: World, query: Query[Referrer]) -> _Index:
    answer = world.ask(query)
    assert not isinstance(answer, Unknown)
    index = _Index(defaultdict(list), set(), [])
    for referrer in answer:
        for used in referrer.uses:
            index.by_address[used].append(referrer)
        for target, error in referrer.errors:
            cause = Unknown("Failed", f"the reference to {target} fails on {referrer}: {error}")
            index.errors.append((target, referrer, Doubt(query.resource, cause)))
    for used in index.by_address:
        resource, namespace, _ = used.split("/", 2)
        index.places.add((resource, namespace))
    return index
