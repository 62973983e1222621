"""Whom an object belongs to: the `sweeper/owner` on it, or else on its Namespace."""

from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from sweeper.decide.world import Missing, World, cached
from sweeper.model import keys
from sweeper.model.lookup import Projection, Query, Unknown
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import NAMESPACES
from sweeper.model.text import clip

_LONGEST = 253  # characters


class _Owned(NamedTuple):
    """A Namespace that is listed only for its owner, and so is no candidate."""

    name: str
    owner: str | None


def owner_of(obj: Object, world: World) -> str | None:
    """The person or team named as its owner."""
    if (owner := _named_on(obj)) or not is_path_segment(obj.namespace):
        return owner
    return _owners(world).get(obj.namespace) if world.scope.namespaces is None else _owner(world, obj.namespace)


def namespaces_query(world: World) -> Query[Any]:
    """One list for two jobs: it finds the Namespaces with a TTL, as candidates, and the owners of the others."""
    scope = world.scope

    def keep(namespace: Object) -> Object | _Owned | None:
        if keys.TTL in namespace.labels and scope.covers(namespace):
            return namespace
        return _Owned(namespace.name, owner) if (owner := _named_on(namespace)) else None

    resource = world.catalog.named(NAMESPACES)
    return Query(resource, projection=Projection("candidates and owners", keep), optional=not scope.places(resource))


@cached
def _owner(world: World, name: str) -> str | None:
    resource = world.catalog.named(NAMESPACES)
    for full, optional in product((False, True), repeat=2):  # however another decision asked for it
        with suppress(Missing):
            found = world.ask(Query(resource, name=name, full=full, optional=optional))
            return None if isinstance(found, Unknown) or not found else _named_on(found[0])
    namespace = world.readable_namespace(name)
    return _named_on(namespace) if namespace else None


@cached
def _owners(world: World) -> dict[str, str | None]:
    answer = world.ask(namespaces_query(world))
    listed = () if isinstance(answer, Unknown) else answer
    return {it.name: it.owner if isinstance(it, _Owned) else _named_on(it) for it in listed}


def _named_on(obj: Object) -> str | None:
    return clip(obj.annotations.get(keys.OWNER) or obj.labels.get(keys.OWNER) or "", _LONGEST) or None
