"""Who uses an object. Referrers are read only when a candidate needs them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from sweeper.config.references import Reference
from sweeper.decide.references import built_in
from sweeper.decide.references.referrers import Referrer, address, as_referrer
from sweeper.decide.world import MANY_NAMESPACES, World, remembered
from sweeper.model.lookup import Digest, Query, Unknown
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import Resource

# Nothing runs from a PodTemplate, and the stock admin and edit roles may not list them.
_INERT = "podtemplates"


class Usage(NamedTuple):
    referrers: Sequence[Referrer]
    doubts: Sequence[str]
    """Why there may be more."""


class _Index(NamedTuple):
    """All that one list of referrers shows."""

    by_address: dict[str, list[Referrer]]
    errors: list[tuple[str, Referrer, str]]


def usage_of(obj: Object, world: World) -> Usage:
    indexes, doubts = _possible_referrers(world, obj.resource, obj.namespace)
    addresses = [address(obj.resource.name, obj.namespace, name) for name in built_in.names_for(obj)]
    found = [referrer for index in indexes for it in addresses for referrer in index.by_address.get(it, ())]
    return Usage([referrer for referrer in found if referrer.key != obj.key], doubts)


def usage_from_outside(namespace: str, world: World) -> Usage:
    """The referrers elsewhere of objects that exist in this namespace."""
    referrers, doubts = [], []
    for reference in world.config.references:
        if _is_local(reference) or not reference.target.namespaced:
            continue
        query = _query(world, reference.referrer, None)
        if isinstance(answer := world.ask(query), Unknown):
            doubts.append(_unreadable(query, answer, is_built_in=False))
            continue
        errors = _index(world, query).errors
        doubts += islice(
            (it for name, by, it in errors if name == reference.target.name and by.namespace != namespace), 1
        )
        used = _from_outside(world, query).get((reference.target.name, namespace), {})
        targets = world.ask_all(Query(reference.target, namespace, name) for name in used)
        for users, target in zip(used.values(), targets, strict=True):
            if isinstance(target, Unknown) or target:
                referrers += users
    return Usage(referrers, doubts)


@remembered
def _from_outside(world: World, query: Query[Referrer]) -> dict[tuple[str, str], dict[str, list[Referrer]]]:
    """By the target's resource and namespace, then by its name, the referrers in other namespaces."""
    found: dict[tuple[str, str], dict[str, list[Referrer]]] = defaultdict(dict)
    for used, users in _index(world, query).by_address.items():
        resource, namespace, name = used.split("/", 2)
        if is_path_segment(name) and (outsiders := [user for user in users if user.namespace != namespace]):
            found[resource, namespace][name] = outsiders
    return found


@remembered
def _possible_referrers(world: World, target: Resource, namespace: str) -> tuple[list[_Index], list[str]]:
    is_built_in: dict[Query[Referrer], bool] = {}
    if world.config.builtin_references:
        for api_version, kind in built_in.REFERRERS.get(target.name, ()):
            if resource := world.catalog.of_group_kind(api_version, kind):
                is_built_in[_query(world, resource, namespace)] = True
    for reference in world.config.references:
        if reference.target.name == target.name:
            is_built_in[_query(world, reference.referrer, namespace if _is_local(reference) else None)] = False
    indexes, doubts = [], []
    for query, answer in zip(is_built_in, world.ask_all(is_built_in), strict=True):
        if isinstance(answer, Unknown):
            if not (
                is_built_in[query] and query.resource.name == _INERT and world.config.protect.lists(query.resource)
            ):
                doubts.append(_unreadable(query, answer, is_built_in[query]))
        elif answer:
            indexes.append(_index(world, query))
            doubts += [doubt for name, _, doubt in indexes[-1].errors if name == target.name]
    return indexes, doubts


@remembered
def _index(world: World, query: Query[Referrer]) -> _Index:
    answer = world.ask(query)
    assert not isinstance(answer, Unknown)
    index = _Index(defaultdict(list), [])
    for referrer in answer:
        for used in referrer.uses:
            index.by_address[used].append(referrer)
        for target, error in referrer.errors:
            index.errors.append((target, referrer, f"the config's reference fails on {referrer}: {error}"))
    return index


def _query(world: World, resource: Resource, namespace: str | None) -> Query[Referrer]:
    # One digest serves every reference from a kind, so that the kind is read once.
    digest = Digest("references", partial(as_referrer, world.config, world.now))
    return Query(resource, namespace, full=True, digest=digest, widen_at=MANY_NAMESPACES)


def _is_local(reference: Reference) -> bool:
    """Whether referrers can only be in their target's namespace."""
    return reference.target.namespaced and reference.referrer.namespaced and reference.namespace is None


def _unreadable(query: Query[Referrer], answer: Unknown, is_built_in: bool) -> str:
    if answer.reason != "Forbidden":
        return answer.message
    way_out = "set builtinReferences: false" if is_built_in else "drop it from `references`"
    if is_built_in and query.resource.name == _INERT:
        way_out = f"list {_INERT} in protect.ignoreUnreadable, or {way_out}"
    return f"{answer.message}; grant list on {query.resource.name}, or {way_out}"
