"""Looks upward from an object, for everything whose deletion could delete it."""

from collections.abc import Callable, Iterable, Iterator

from sweeper.decide.cascade import controllers, gitops
from sweeper.decide.cascade.managers import managers_of, release_of_tracker
from sweeper.decide.cascade.owners import by_name, is_collectable, owner_or_doubt, resource_of
from sweeper.decide.world import World, cached
from sweeper.model.helm import RECORDS, revision_number, uninstalled_with
from sweeper.model.lineage import Lineage
from sweeper.model.lookup import Failure, Query, Unknown
from sweeper.model.objects import Object, Owner
from sweeper.model.resources import CRDS, NAMESPACES, SECRETS, Resource

Containers = Callable[[Object, World], Iterable[Object]]
"""Finds the objects, other than owners, that an object is deleted with. Each sort of container costs lookups."""


def lineage_of(obj: Object, world: World, containers: Containers | None = None) -> Lineage:
    """The object with its owners and `containers`, and theirs in turn."""
    lineage = Lineage({obj.key: obj})
    for key, below in (waiting := [(obj.key, obj)]):
        above: dict[str, Object] = {}
        if below.owners and is_collectable(below, world):
            above, unread = _possible_owners(world, below.namespace, below.owners)
            lineage.owners[key] = list(above)
            lineage.unread |= unread
            if len(above) < len(below.owners):
                lineage.dangling.add(key)
        if containers and (around := {container.key: container for container in containers(below, world)}):
            lineage.containers[key] = list(around)
            above = above | around
        waiting += (entry for entry in above.items() if entry[0] not in lineage.objects)
        for above_key, found in above.items():
            lineage.objects.setdefault(above_key, found)
    return lineage


def release_and_namespace_of(obj: Object, world: World) -> Iterator[Object]:
    """The containers that this pass could have a removal for: the object's Helm release, and its Namespace."""
    yield from newest_records_of(obj, world)
    if obj.namespace and world.scope.namespaces is None:
        namespaces = by_name(world, world.catalog.named(NAMESPACES), None)
        if not isinstance(namespaces, Unknown) and obj.namespace in namespaces:
            yield namespaces[obj.namespace]


def all_containers(obj: Object, world: World) -> Iterator[Object]:
    """Every container that can be read."""
    yield from newest_records_of(obj, world)
    yield from managers_of(obj, world)
    yield from controllers.parents_of(obj, world)
    if "." in obj.resource.group and (crds := world.catalog.get(CRDS)):
        yield from world.read_all([Query(crds, name=obj.resource.name, optional=True)]).objects
    if obj.namespace and (namespace := world.readable_namespace(obj.namespace, full=True)):
        yield namespace


def going_with(obj: Object, world: World) -> Object | None:
    """The terminating Namespace, CRD or GitOps object that has yet to delete this object. Nothing can stop that."""
    lineage = lineage_of(obj, world, all_containers)
    terminating = {
        key: ""
        for key, above in lineage.objects.items()
        if above is not obj and above.terminating_since
        if above.resource.name in (NAMESPACES, CRDS) or gitops.is_manager(above)
    }
    return next((lineage.objects[key] for key in lineage.sole_deleters(terminating)), None)


def releases_deleting(obj: Object, world: World) -> list[tuple[str, str]]:
    """The namespace and name of each release whose uninstall deletes the object. Flux can store one elsewhere."""
    if not (named := uninstalled_with(obj)):
        return []
    return list(dict.fromkeys([named, release_of_tracker(obj, world) or named]))


def newest_records_of(obj: Object, world: World) -> Iterator[Object]:
    """The newest record of each release whose uninstall deletes the object. That record stands for the release."""
    for release in releases_deleting(obj, world):
        yield from records_by_release(world, release[0])[0].get(release, [])[-1:]


@cached
def records_by_release(
    world: World, namespace: str | None
) -> tuple[dict[tuple[str, str], list[Object]], frozenset[Failure]]:
    """The records of each release in one namespace or all, by its namespace and name, the newest last."""
    found = world.read_all([Query(world.catalog.named(SECRETS), namespace, selector=RECORDS, optional=True)])
    releases: dict[tuple[str, str], list[Object]] = {}
    for record in sorted(found.objects, key=revision_number):
        releases.setdefault((record.namespace, record.labels.get("name", "")), []).append(record)
    return releases, found.failures


@cached
def _possible_owners(world: World, namespace: str, owners: tuple[Owner, ...]) -> tuple[dict[str, Object], set[str]]:
    """The owners that are or may be alive, by key, and the keys of those that cannot be read and have only a name."""
    possible, unread = {}, set()
    for owner in owners:
        found = owner_or_doubt(owner, namespace, world)
        if isinstance(found, Unknown):
            kind = resource_of(world, owner.api_version, owner.kind) or Resource(owner.api_version, "", owner.kind)
            found = Object(kind, namespace if kind.namespaced else "", owner.name, owner.uid)
            unread.add(found.key)
        if found:
            possible[found.key] = found
    return possible, unread
