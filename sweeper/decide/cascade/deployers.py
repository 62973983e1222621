"""Looks upward from an object, for what has deployed it.

A *deployer* is a Helm release, an Argo CD or Flux object, or whatever made one of those, such as an ApplicationSet. A
release's newest record stands for it. Unlike a container in `lineage`, a deployer need not delete what it has deployed.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from sweeper.decide.cascade import gitops
from sweeper.decide.cascade.helm_record import Member, all_hooks_of, record_of
from sweeper.decide.cascade.lineage import records_by_release
from sweeper.decide.cascade.managers import all_inventories, installers_of, managers_of, trackers_of
from sweeper.decide.cascade.owners import owners_above
from sweeper.decide.expiry import STAY_KEYS
from sweeper.decide.world import World, cached, gather
from sweeper.model import helm
from sweeper.model.lookup import NOTHING, Failure, Found, Projection, Query
from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS, SECRETS

_WITH_COPIED_ANNOTATIONS = ("replicasets.apps", "controllerrevisions.apps")


def may_have_any(obj: Object) -> bool:
    """Whether the object can have a deployer, by a quick test. A claim can have those of its StatefulSet."""
    if obj.resource.name == CLAIMS or helm.is_record(obj):
        return True
    if helm.RELEASE_NAME in obj.annotations or helm.HOOK in obj.annotations:
        return not (obj.resource.name in _WITH_COPIED_ANNOTATIONS and obj.controlled)
    return gitops.is_tracked_by_a_tool(obj) and not obj.controlled


def named_by(obj: Object, world: World) -> Found[Object]:
    """The deployers that the object's labels and annotations lead to. A record has those of its release."""
    if helm.is_record(obj):
        return installers_of(obj, world)
    return joined([releases_named_by(obj, world), managers_tracking(obj, world)])


def releases_named_by(obj: Object, world: World) -> Found[Object]:
    """The releases that may have made the object, by its own annotations and labels.

    Helm does not note on a hook which release made it. So a hook counts for the release that its instance label
    names, or else for each release in its namespace.
    """
    found = []
    if named := helm.release_named_by(obj):
        found.append(releases_installed_as(world, *named))
    if helm.HOOK in obj.annotations and obj.namespace:
        found.append(_with_name(obj.labels.get(helm.INSTANCE), releases_in(world, obj.namespace)))
    return joined(found)


def releases_installed_as(world: World, namespace: str, name: str) -> Found[Object]:
    """The releases that objects name in this way."""
    return joined([_with_name(name, releases_in(world, namespace)), _stored_apart(world, namespace, name)])


@cached
def _stored_apart(world: World, namespace: str, name: str) -> Found[Object]:
    """The releases of this name that were installed in the namespace, but are stored in another, as Flux can do.

    Many namespaces can have a release of one name. So if this one has, only the kept or extended ones are read.
    """
    if _with_name(name, releases_in(world, namespace)).objects:
        staying = _with_name(name, _as_far_as_allowed(world.read_all([records_asking_to_stay(world)])))
        places = sorted({record.namespace for record in staying.objects} - {namespace})
        others = joined([Found((), staying.failures), *gather(lambda place: releases_in(world, place), places)])
    else:
        # The release is gone or is elsewhere, so here a refusal leaves something unchecked.
        others = Found(releases_in(world, None).objects, records_by_release(world, None)[1])
    namesakes = _with_name(name, others).objects
    homes = gather(lambda newest: record_of(newest, world, None).namespace, namesakes)
    return Found([newest for newest, home in zip(namesakes, homes, strict=True) if home == namespace], others.failures)


def records_asking_to_stay(world: World) -> Query[Object]:
    """The lookup of the Helm records in all namespaces that have a key which can keep or extend them."""
    return Query(world.catalog.named(SECRETS), selector=helm.RECORDS, projection=_ASKING_TO_STAY, optional=True)


def _if_asking_to_stay(obj: Object) -> Object | None:
    return None if STAY_KEYS.isdisjoint(obj.labels) and STAY_KEYS.isdisjoint(obj.annotations) else obj


_ASKING_TO_STAY = Projection("asking to stay", _if_asking_to_stay)


def managers_tracking(obj: Object, world: World) -> Found[Object]:
    """The Argo CD and Flux objects that have deployed it. A controller's object has only a copy of their labels."""
    if obj.controlled or not gitops.is_tracked_by_a_tool(obj):
        return NOTHING
    return _listing_or_tracking(obj, world)


def with_all_above(deployers: Found[Object], world: World) -> Found[Object]:
    """These deployers, then theirs, and so on."""
    above = gather(lambda each: world.once((_all_above, each.key), _all_above, each, world), deployers.objects)
    return joined([deployers, *above])


def owners_of(deployer: Object, world: World) -> Found[Object]:
    """Its owners and theirs, with the labels that an outline lacks."""
    above = list(owners_above(deployer, world))
    owners = world.read_all([replace(Query.for_object(it), optional=True) for it in above if isinstance(it, Object)])
    return Found(owners.objects, owners.failures | {each for each in above if isinstance(each, Failure)})


def revisions_of(newest: Object, world: World) -> list[Object]:
    releases, _ = records_by_release(world, newest.namespace)
    return releases.get((newest.namespace, newest.labels.get("name", "")), [newest])


def hooks_of(newest: Object, world: World) -> list[Member]:
    """The hooks in a release's oldest and newest record. A chart may render a hook only at the install."""
    read = gather(lambda record: all_hooks_of(record, world), (revisions_of(newest, world)[0], newest))
    return [hook for hooks in read for hook in hooks]


@cached
def releases_in(world: World, namespace: str | None) -> Found[Object]:
    """The installed releases of one namespace, or of all."""
    releases, failures = records_by_release(world, namespace)
    newest = (records[-1] for records in releases.values())
    installed = Found([record for record in newest if record.labels.get("status") != "uninstalled"], failures)
    return installed if namespace else _as_far_as_allowed(installed)


def _as_far_as_allowed(everywhere: Found[Object]) -> Found[Object]:
    """Without the refusal of the cluster-wide list. A role for some namespaces has no say about the others."""
    return Found(everywhere.objects, frozenset(failure for failure in everywhere.failures if not failure.is_refusal))


def joined(parts: Iterable[Found[Object]]) -> Found[Object]:
    """Each object once, in the order in which they were found."""
    objects: dict[str, Object] = {}
    failures: frozenset[Failure] = frozenset()
    for found in parts:
        objects |= {obj.key: obj for obj in found.objects}
        failures |= found.failures
    return Found(list(objects.values()), failures)


def _with_name(name: str | None, releases: Found[Object]) -> Found[Object]:
    return Found([each for each in releases.objects if name in (each.labels.get("name"), None)], releases.failures)


def _all_above(deployer: Object, world: World) -> Found[Object]:
    seen, levels, level = {deployer.key}, [], [deployer]
    while level:
        levels.append(joined(gather(lambda below: _directly_above(below, world), level)))
        level = [each for each in levels[-1].objects if each.key not in seen]
        seen.update(each.key for each in level)
    return joined(levels)


def _directly_above(deployer: Object, world: World) -> Found[Object]:
    if helm.is_record(deployer):
        return installers_of(deployer, world)
    return joined(
        [releases_named_by(deployer, world), _listing_or_tracking(deployer, world), owners_of(deployer, world)]
    )


def _listing_or_tracking(obj: Object, world: World) -> Found[Object]:
    if not gitops.manager_kinds(world):
        return NOTHING
    listing = Found(managers_of(obj, world), all_inventories(world).failures)
    return joined([listing, trackers_of(obj, world)])
