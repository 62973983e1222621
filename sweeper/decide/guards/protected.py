"""The guard for what a cluster cannot do without, and for what the config's `protect` adds."""

from fnmatch import fnmatchcase
from functools import partial

from sweeper.decide.cascade.dependents import Filter, Search, contents
from sweeper.decide.guards.guard import ANY_ROLE, Guard, Parent, each_object, in_namespaces
from sweeper.decide.world import World, cached
from sweeper.model.lookup import Found
from sweeper.model.objects import Object
from sweeper.model.resources import CRDS, Resource
from sweeper.model.text import some
from sweeper.model.verdict import Finding

NAME = "Protected"
_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease")
_RESOURCES = ("nodes", "persistentvolumes", CRDS)


def hold(obj: Object, world: World) -> Finding | None:
    why = protects_namespace(world, obj.home) or protects_resource(world, obj.resource)
    if not why and obj.has_reclaim_label:
        why = "it is a kept volume, whose storage would stay for good if the volume were deleted"
    if not why and obj.is_namespace and obj.name == "default" and world.config.protect.defaults:
        why = "the Namespace default is protected by default"
    if not (why or obj.namespace) and (found := protected_contents(obj, world).objects):
        why = f"it contains {some(sorted(map(str, found)))}, of a kind in protect.resources"
        return Finding("held", NAME, why, naming=found)
    return Finding("held", NAME, why) if why else None


def protected_contents(obj: Object, world: World) -> Found[Object]:
    return contents(obj, Filter(protected_kinds(world)), world, optional=False)


@cached
def protected_kinds(world: World) -> frozenset[Resource]:
    return frozenset(kind for kind in world.catalog.sweepable if protects_resource(world, kind))


@cached
def protects_namespace(world: World, name: str) -> str | None:
    """Why the namespace and everything in it is protected, or None if it is not."""
    protect = world.config.protect
    if protect.defaults and name in _NAMESPACES:
        return f"the namespace {name} is protected by default"
    if name and any(fnmatchcase(name, glob) for glob in protect.namespaces):
        return f"the namespace {name} is in protect.namespaces"
    return None


@cached
def protects_resource(world: World, resource: Resource) -> str | None:
    """Why every object of the kind is protected, or None if they are not."""
    protect = world.config.protect
    if protect.defaults and resource.name in _RESOURCES and resource.plural not in protect.excepted:
        return f"{resource.plural} are protected by default"
    return f"{resource.name} are in protect.resources" if resource in protect.resources else None


def _protected_dependents(parent: Parent, world: World) -> Search:
    """A Namespace's contents need no search, because `hold` lists them."""
    return _search(world, parent.resource.namespaced)


@cached
def _search(world: World, is_namespaced: bool) -> Search:
    of_kinds = Search(dependents=(Filter(protected_kinds(world)),))
    return (
        of_kinds
        if is_namespaced
        else Search.joining([of_kinds, in_namespaces(partial(protects_namespace, world), world)])
    )


GUARD = Guard(
    name=NAME,
    hold=each_object(hold),
    # Every volume is protected by default, but deleting its claim is how a volume is meant to be deleted.
    applies_to=ANY_ROLE - {"volume"},
    looks_for=_protected_dependents,
    lasting=True,
    advice={NAME: "It goes only if `protect` in the config no longer covers it."},
)
