"""Finds the live object that an ownerReference names."""

from collections.abc import Iterator
from functools import lru_cache

from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.helm import RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY
from sweeper.model.lookup import Failure, Projection, Query, Unknown
from sweeper.model.objects import Object, Owner
from sweeper.model.resources import NAMESPACES, PROJECTS, Resource

_OUTLINE_LABELS = frozenset([keys.TTL, keys.EXPIRES])
_COMPAT_TTLS = [key for names in keys.COMPAT_TTLS.values() for key in names]
_OUTLINE_ANNOTATIONS = frozenset(
    [*_COMPAT_TTLS, keys.PROPAGATION, keys.REVISION, keys.WARNED_AT, RESOURCE_POLICY, RELEASE_NAME, RELEASE_NAMESPACE]
)
_NONE: dict[str, str] = {}


def outline(obj: Object) -> Object:
    """The object with only its identity, owners, TTL and release, so that a long list of them costs little memory."""
    return Object(
        obj.resource,
        obj.namespace,
        obj.name,
        obj.uid,
        terminating_since=obj.terminating_since,
        labels={key: obj.labels[key] for key in _OUTLINE_LABELS & obj.labels.keys()} or _NONE,
        annotations={key: obj.annotations[key] for key in _OUTLINE_ANNOTATIONS & obj.annotations.keys()} or _NONE,
        finalizers=obj.finalizers,
        owners=_interned(obj.owners),
        file=obj.file,
    )


@lru_cache(maxsize=256)
def _interned(owners: tuple[Owner, ...]) -> tuple[Owner, ...]:
    """One shared copy of equal tuples, which saves memory: replicas have the same owners."""
    return owners


def outlines_query(resource: Resource, namespace: str | None) -> Query:
    projection = Projection("outline", outline)
    return Query(resource, namespace, projection=projection, optional=True)


@cached
def by_name(world: World, resource: Resource, namespace: str | None) -> dict[str, Object] | Unknown:
    """The outlines of a kind's objects in one namespace."""
    answer = world.ask(outlines_query(resource, namespace))
    return answer if isinstance(answer, Unknown) else {obj.name: obj for obj in answer}


@cached
def resource_of(world: World, api_version: str, kind: str) -> Resource | None:
    """The resource that an ownerReference means, if the cluster serves it. An OpenShift Project is a Namespace."""
    resource = world.catalog.of_group_kind(api_version, kind)
    return world.catalog.get(NAMESPACES) if resource and resource.name == PROJECTS else resource


def has_uid_of(owner: Owner, obj: Object) -> bool:
    """Whether the ownerReference means `obj`, and not an earlier object of that name. A manifest may have no UID."""
    return owner.uid == obj.uid or not (owner.uid and obj.uid)


def live_owner(owner: Owner, namespace: str, world: World) -> Object | Unknown | None:
    """The outline of the owner that an object in this namespace names. None if that owner is gone or terminating."""
    resource = resource_of(world, owner.api_version, owner.kind)
    if not resource:
        return None
    listed = by_name(world, resource, namespace if resource.namespaced else None)
    if isinstance(listed, Unknown):
        return listed
    found = listed.get(owner.name)
    return found if found and has_uid_of(owner, found) and not found.terminating_since else None


def owners_above(obj: Object, world: World, *, only_controllers: bool = False) -> Iterator[Object | Failure]:
    """The object's live owners, then theirs, and so on. A chain ends at one that cannot be read."""
    seen = {obj.key}
    for below in (waiting := [obj]):
        for owner in filter(None, [below.controller]) if only_controllers else below.owners:
            found = live_owner(owner, below.namespace, world)
            if isinstance(found, Unknown) and (kind := resource_of(world, owner.api_version, owner.kind)):
                yield Failure(kind, found)
            elif isinstance(found, Object) and found.key not in seen:
                seen.add(found.key)
                waiting.append(found)
                yield found


def is_collectable(obj: Object, world: World) -> bool:
    """Whether the garbage collector can delete the object. It spares a cluster-scoped one with a namespaced owner."""
    kinds = (resource_of(world, owner.api_version, owner.kind) for owner in obj.owners)
    return obj.resource.namespaced or not any(kind and kind.namespaced for kind in kinds)


def owner_or_doubt(owner: Owner, namespace: str, world: World) -> Object | Unknown | None:
    """As `live_owner`, but an owner of a kind that is not served is in doubt: the garbage collector waits for it."""
    if resource_of(world, owner.api_version, owner.kind) or world.settings.offline:
        return live_owner(owner, namespace, world)
    return Unknown("StaleDiscovery", f"the cluster does not serve {owner.kind}")
