"""The guard for what a cluster cannot do without, and for what the config's `protect` adds."""

from fnmatch import fnmatchcase

from sweeper.decide.cascade.dependents import contents
from sweeper.decide.failed_reads import Found
from sweeper.decide.guards.guard import ANY_ROLE, Guard, each_object
from sweeper.decide.world import World, cached
from sweeper.model.objects import Object
from sweeper.model.resources import CRDS, Resource
from sweeper.model.text import some
from sweeper.model.verdict import Finding

NAME = "Protected"
_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease")
_RESOURCES = ("nodes", "persistentvolumes", CRDS)


def hold(obj: Object, world: World) -> Finding | None:
    why = protects_namespace(world, obj.home) or protects_resource(world, obj.resource)
    if not why and obj.is_namespace and obj.name == "default" and world.config.protect.defaults:
        why = "the Namespace default is protected by default"
    if not why and (found := protected_contents(obj, world).objects):
        why = f"it contains {some(sorted(map(str, found)))}, of a kind in protect.resources"
    return Finding("held", NAME, why) if why else None


def protected_contents(obj: Object, world: World) -> Found[Object]:
    return contents(obj, world, protected_kinds(world), optional=False)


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


GUARD = Guard(
    name=NAME,
    hold=each_object(hold),
    # Every volume is protected by default, but deleting its claim is how a volume is meant to be deleted.
    applies_to=ANY_ROLE - {"volume"},
    lasting=True,
    advice={NAME: "It goes only if `protect` in the config no longer covers it."},
)
