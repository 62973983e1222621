"""Follows ownerReferences upward, from an object to its owners."""

from functools import lru_cache

from sweeper.decide.world import MANY_NAMESPACES, World, cached
from sweeper.model import keys
from sweeper.model.helm import RECORDS, RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY
from sweeper.model.lookup import Projection, Query, Unknown
from sweeper.model.objects import Object, Owner
from sweeper.model.resources import NAMESPACES, PROJECTS, SECRETS, Resource
from sweeper.model.selector import is_namespace_name

REVISION = "deployment.kubernetes.io/revision"
ORPHAN_FINALIZER = "orphan"

_OUTLINE_LABELS = frozenset([keys.TTL, keys.EXPIRES])
_COMPAT_TTLS = [key for names in keys.COMPAT_TTLS.values() for key in names]
_OUTLINE_ANNOTATIONS = frozenset(
    [*_COMPAT_TTLS, keys.PROPAGATION, REVISION, RESOURCE_POLICY, RELEASE_NAME, RELEASE_NAMESPACE]
)
_NONE: dict[str, str] = {}


def outline(obj: Object) -> Object:
    """An object cut down to what says when and with what it goes, so that a long list costs little memory."""
    return Object(
        obj.resource,
        obj.namespace,
        obj.name,
        obj.uid,
        terminating_since=obj.terminating_since,
        labels={key: obj.labels[key] for key in _OUTLINE_LABELS & obj.labels.keys()} or _NONE,
        annotations={key: obj.annotations[key] for key in _OUTLINE_ANNOTATIONS & obj.annotations.keys()} or _NONE,
        finalizers=obj.finalizers,
        owners=_shared(obj.owners),
        file=obj.file,
    )


@lru_cache(maxsize=256)
def _shared(owners: tuple[Owner, ...]) -> tuple[Owner, ...]:
    """One shared copy of equal tuples, which saves memory: replicas have the same owners."""
    return owners


@cached
def resource_of(world: World, api_version: str, kind: str) -> Resource | None:
    """The resource that an ownerReference means, if the cluster serves it."""
    resource = world.catalog.of_group_kind(api_version, kind)
    return world.catalog.get(NAMESPACES) if resource and resource.name == PROJECTS else resource


def is_named_by(owner: Owner, obj: Object) -> bool:
    """Tells an owner from a later object of the same kind and name. A manifest may have no UID."""
    return owner.uid == obj.uid or not (owner.uid and obj.uid)


def live_owner(owner: Owner, namespace: str, world: World) -> Object | Unknown | None:
    """The outline of the owner that an object in this namespace names. None if it is gone or terminating."""
    resource = resource_of(world, owner.api_version, owner.kind)
    if not resource:
        return None
    listed = by_name(world, resource, namespace if resource.namespaced else None)
    if isinstance(listed, Unknown):
        return listed
    found = listed.get(owner.name)
    return found if found and is_named_by(owner, found) and not found.terminating_since else None


@cached
def by_name(world: World, resource: Resource, namespace: str | None) -> dict[str, Object] | Unknown:
    """The outlines of a kind's objects."""
    query = Query(
        resource, namespace, projection=Projection("outline", outline), widen_at=MANY_NAMESPACES, optional=True
    )
    answer = world.ask(query)
    return answer if isinstance(answer, Unknown) else {it.name: it for it in answer}


def is_collectable(obj: Object, world: World) -> bool:
    """Whether the garbage collector can delete it. It spares a cluster-scoped object with a namespaced owner."""
    kinds = (resource_of(world, owner.api_version, owner.kind) for owner in obj.owners)
    return obj.resource.namespaced or not any(kind and kind.namespaced for kind in kinds)


def decisive_owners(obj: Object, world: World) -> tuple[Object, ...]:
    """The owners, however far up, whose deletion alone would certainly take the object along."""
    return _decisive(world, obj.namespace, obj.owners) if obj.owners and is_collectable(obj, world) else ()


@cached
def _decisive(world: World, namespace: str, owners: tuple[Owner, ...]) -> tuple[Object, ...]:
    nearest = _possible_owners(owners, namespace, world)
    family: dict[str, Object] = {}
    parents: dict[str, list[Object]] = {}
    waiting = list(nearest)
    while waiting:
        if (it := waiting.pop()).key not in family:
            family[it.key] = it
            passes_on = ORPHAN_FINALIZER not in it.finalizers and is_collectable(it, world)
            parents[it.key] = _possible_owners(it.owners, it.namespace, world) if passes_on else []
            waiting += parents[it.key]

    # For each owner, whose deletion reaches its dependents. Owners can form a cycle, so repeat until nothing grows.
    reach = {key: set() if it.annotations.get(keys.PROPAGATION) == "Orphan" else {key} for key, it in family.items()}

    def through_all(of: list[Object]) -> set[str]:
        return set.intersection(*(reach[it.key] for it in of)) if of else set()

    growing = True
    while growing:
        growing = False
        for key in reversed(family):
            if more := through_all(parents[key]) - reach[key] - {key}:
                reach[key] |= more
                growing = True
    return tuple(family[key] for key in sorted(through_all(nearest)))


def _possible_owners(owners: tuple[Owner, ...], namespace: str, world: World) -> list[Object]:
    """The owners that are, or may be, alive. One that cannot be read is given by its name alone."""
    possible = []
    for owner in owners:
        found = live_owner(owner, namespace, world)
        if isinstance(found, Object):
            possible.append(found)
        elif found and (resource := resource_of(world, owner.api_version, owner.kind)):
            possible.append(Object(resource, namespace if resource.namespaced else "", owner.name, owner.uid))
    return possible


def takers(obj: Object, world: World) -> frozenset[str]:
    """The keys of all whose removal alone takes the object away: itself, its owners, its Namespace, its release."""
    line = [obj, *decisive_owners(obj, world)]
    found = [it.key for it in line]
    for it in line:
        if (release := it.annotations.get(RELEASE_NAME)) and it.annotations.get(RESOURCE_POLICY) != "keep":
            found += _revisions(world, it.annotations.get(RELEASE_NAMESPACE, "")).get(release, ())
    # Only a cluster-wide pass has Namespaces among its candidates.
    if obj.namespace and world.scope.namespaces is None:
        namespaces = by_name(world, world.catalog.named(NAMESPACES), None)
        if not isinstance(namespaces, Unknown) and obj.namespace in namespaces:
            found.append(namespaces[obj.namespace].key)
    return frozenset(found)


@cached
def _revisions(world: World, namespace: str) -> dict[str, list[str]]:
    """For each Helm release there, the keys of its storage Secrets, one of which stands for it in a plan."""
    if not is_namespace_name(namespace):
        return {}
    secrets = world.catalog.named(SECRETS)
    answer = world.ask(Query(secrets, namespace, selector=RECORDS, widen_at=MANY_NAMESPACES, optional=True))
    found: dict[str, list[str]] = {}
    for secret in () if isinstance(answer, Unknown) else answer:
        found.setdefault(secret.labels.get("name", ""), []).append(secret.key)
    return found
