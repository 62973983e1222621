"""Finds the Argo CD and Flux objects that delete an object, track it, or have installed its release."""

from sweeper.decide.cascade.gitops import (
    HELM_RELEASE_LABEL,
    HELM_RELEASES,
    Inventory,
    installations,
    inventories,
    is_tracked_by,
    manager_kinds,
    names_of,
    tracking_names,
)
from sweeper.decide.world import World, cached
from sweeper.model.helm import is_record
from sweeper.model.lookup import Failure, Found, Query
from sweeper.model.objects import Object, address


def all_managers(world: World) -> list[Query[Object]]:
    """The lookups of their metadata."""
    return [Query(kind, optional=True) for kind in manager_kinds(world)]


def all_inventories(world: World) -> Found[Inventory]:
    return world.read_all([inventories(kind, None) for kind in manager_kinds(world)])


def managers_of(obj: Object, world: World) -> list[Object]:
    """The managers that delete this object or, if it is a Helm record, its release. This lists all of them."""
    name = obj.labels.get("name", "") if is_record(obj) else obj.name
    places = (None, obj.namespace) if obj.namespace and all_inventories(world).failures else (None,)
    naming = [each for place in places for key in {obj.name, name} for each in _by_name(world, place).get(key, ())]

    def lists_it(inventory: Inventory) -> bool:
        if inventory.release:
            return inventory.is_here and is_record(obj) and inventory.release == (obj.namespace, obj.labels.get("name"))
        return address(obj) in map(address, inventory.objects(world)) and inventory.deletes(obj)

    return list({inventory.manager.key: inventory.manager for inventory in naming if lists_it(inventory)}.values())


@cached
def _by_name(world: World, namespace: str | None) -> dict[str, list[Inventory]]:
    """Indexes the inventories by the name of each member, or of the Helm release. An entry has only that member.

    With a namespace, it reads only there, and only the kinds that could not be listed cluster-wide.
    """
    found = all_inventories(world)
    if namespace:
        found = world.read_all([inventories(kind, namespace) for kind, _ in found.failures])
    by_name: dict[str, list[Inventory]] = {}
    for inventory in found.objects:
        if inventory.release:
            by_name.setdefault(inventory.release[1], []).append(inventory)
        for member in inventory.members:
            by_name.setdefault(member.name, []).append(inventory._replace(members=(member,)))
    return by_name


def trackers_of(obj: Object, world: World) -> Found[Object]:
    """The managers that the object's tracking labels or annotation name, whether or not they would delete it."""
    by_name, failures = _managers_by_name(world)
    named = (manager for name in tracking_names(obj) for manager in by_name.get(name, ()) if manager.key != obj.key)
    return Found([manager for manager in named if is_tracked_by(obj, manager)], failures)


@cached
def _managers_by_name(world: World) -> tuple[dict[str, list[Object]], frozenset[Failure]]:
    found = world.read_all(all_managers(world))
    by_name: dict[str, list[Object]] = {}
    for manager in found.objects:
        for name in names_of(manager):
            by_name.setdefault(name, []).append(manager)
    return by_name, found.failures


def installers_of(record: Object, world: World) -> Found[Object]:
    """The HelmReleases that have installed a record's release, whether or not they would uninstall it."""
    by_release, failures = _installers_by_release(world)
    return Found(by_release.get((record.namespace, record.labels.get("name", "")), ()), failures)


def release_of_tracker(obj: Object, world: World) -> tuple[str, str] | None:
    """Where the HelmRelease that tracks the object stores its release. That need not be where its annotations say."""
    if not (name := obj.labels.get(HELM_RELEASE_LABEL)):
        return None
    namesakes = _installations_by_name(world).get(name, ())
    return next((each.release for each in namesakes if is_tracked_by(obj, each.manager)), None)


@cached
def _installations(world: World) -> Found[Inventory]:
    found = world.read_all([installations(kind) for kind in filter(None, [world.catalog.get(HELM_RELEASES)])])
    return Found([inventory for inventory in found.objects if inventory.is_here], found.failures)


@cached
def _installations_by_name(world: World) -> dict[str, list[Inventory]]:
    by_name: dict[str, list[Inventory]] = {}
    for inventory in _installations(world).objects:
        by_name.setdefault(inventory.manager.name, []).append(inventory)
    return by_name


@cached
def _installers_by_release(world: World) -> tuple[dict[tuple[str, str] | None, list[Object]], frozenset[Failure]]:
    found = _installations(world)
    by_release: dict[tuple[str, str] | None, list[Object]] = {}
    for inventory in found.objects:
        by_release.setdefault(inventory.release, []).append(inventory.manager)
    return by_release, found.failures
