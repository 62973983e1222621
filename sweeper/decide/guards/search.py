"""Which objects of a cascade the guards must find, and how to find them with few requests.

Listing every kind for each expired object would be too slow. This file leaves out the lookups that could not change a
verdict. It decides nothing itself, so a new guard over the cascade adds here only what it needs to see.
"""

from itertools import compress

from sweeper.decide.cascade.dependents import Search, every_kind, labelled_query
from sweeper.decide.cascade.owners import by_name
from sweeper.decide.cascade.removals import containers
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.expressions import all_namespaces
from sweeper.decide.guards import protected
from sweeper.decide.guards.keep import KEPT
from sweeper.decide.selecting import in_selected_namespace, kinds_of
from sweeper.decide.usage import none_is_used, targets
from sweeper.decide.world import World, cached, gather
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import ACCOUNTS, CLAIMS, CONFIG_MAPS, NAMESPACES, SECRETS, SERVICES, Resource

_NUMEROUS = (CONFIG_MAPS, SECRETS)


def search_below(cascade: Cascade, world: World, node: CascadeNode) -> Search:
    """What to look for below one object of the cascade."""
    obj = node.obj
    left_behind = frozenset(kept.resource for kept in cascade.left_behind)
    if world.config.protect.along == "none":
        held = _held(world)
        return Search(contents=held.contents | left_behind, labelled_contents=held.labelled_contents)
    # A volume is cluster-scoped. A whole search below it would list every Secret in the cluster for each expired claim.
    if node.role == "volume":
        return _search(world, frozenset(), left_behind)
    usable = _usable_in(world, obj.namespace) if obj.resource.name in _NUMEROUS else targets(world)
    search = _search(world, usable, left_behind)
    if namespaces := _guarded_namespaces(obj, world):
        search = search._replace(namespaces=namespaces)
    if obj.is_namespace and obj.name in _held_namespaces(world):
        search = search._replace(contents=every_kind(world))
    return search


@cached
def _search(world: World, usable: frozenset[Resource], left_behind: frozenset[Resource]) -> Search:
    # These lead to objects that no ownerReference shows: volumes, tokens and Endpoints.
    claims, accounts, services = (_served(world, name) for name in (CLAIMS, ACCOUNTS, SERVICES))
    protected_kinds = protected.protected_kinds(world)
    held = _held(world)
    return Search(
        dependents=usable.union(
            protected_kinds, containers(world), claims, accounts, services, left_behind, held.dependents
        ),
        labelled_dependents=(KEPT, *held.labelled_dependents),
        # The guards Keep and Protected list a Namespace's contents themselves.
        contents=claims | left_behind | held.contents,
        labelled_contents=held.labelled_contents,
        volumes=True,
    )


def _served(world: World, name: str) -> frozenset[Resource]:
    return frozenset(filter(None, [world.catalog.get(name)]))


@cached
def _usable_in(world: World, namespace: str) -> frozenset[Resource]:
    """The kinds that something can use, without ConfigMaps or Secrets if nothing in the namespace uses any.

    Lists of those two kinds are long. When the expired object is one of them, their referrers have been read already.
    """
    numerous = [kind for kind in targets(world) if kind.name in _NUMEROUS]
    unused = gather(lambda kind: none_is_used(kind, namespace, world), numerous)
    return targets(world).difference(compress(numerous, unused))


@cached
def _held(world: World) -> Search:
    """What the entries of `holds` match by kind or by label."""
    kinds = frozenset(kind for entry in world.config.holds for kind in kinds_of(world, entry))
    selectors = tuple({entry.selector: None for entry in world.config.holds if entry.selector.text and not entry.named})
    return Search(dependents=kinds, labelled_dependents=selectors, contents=kinds, labelled_contents=selectors)


def _guarded_namespaces(owner: Object, world: World) -> tuple[str, ...]:
    """The namespaces in which a dependent of any kind could hold the removal. Each costs a list of every kind."""
    if owner.resource.namespaced:
        return (owner.namespace,) if owner.namespace in _held_namespaces(world) else ()
    names = _held_namespaces(world) | _excluded_namespaces(world)
    # Every cluster has protected namespaces. Searching them would slow down each pass that deletes a Namespace.
    return tuple(sorted(names if owner.is_namespace else names | _kept_or_protected_namespaces(world)))


@cached
def _held_namespaces(world: World) -> frozenset[str]:
    """The namespaces that an entry of `holds` selects without naming a kind or a label."""
    entries = [
        entry
        for entry in world.config.holds
        if entry.namespace_selector.text and not (entry.named or entry.selector.text)
    ]
    names = world.scope.namespaces
    if not entries:
        return frozenset()
    if isinstance(every := all_namespaces(world), Unknown):  # The role may still be able to get those that -n names.
        every = {name: found for name in names or () if (found := world.readable_namespace(name, full=True))}
    return frozenset(
        name
        for name, namespace in every.items()
        if any(in_selected_namespace(entry, namespace, world) for entry in entries)
    )


@cached
def _excluded_namespaces(world: World) -> frozenset[str]:
    return frozenset(filter(world.scope.excludes_namespace, _names(world) if world.scope.excluded_namespaces else ()))


@cached
def _kept_or_protected_namespaces(world: World) -> frozenset[str]:
    kept = world.ask(labelled_query(world.catalog.named(NAMESPACES), None, KEPT))
    kept_names = () if isinstance(kept, Unknown) else (namespace.name for namespace in kept)
    return frozenset([*kept_names, *(name for name in _names(world) if protected.protects_namespace(world, name))])


def _names(world: World) -> list[str]:
    """The names of all Namespaces. If they cannot be listed, the search for dependents reports that."""
    every = by_name(world, world.catalog.named(NAMESPACES), None)
    return [] if isinstance(every, Unknown) else list(every)
