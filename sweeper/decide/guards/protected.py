"""Holds what a cluster cannot do without, and what the config's `protect` adds."""

from fnmatch import fnmatchcase

from sweeper.decide.cascade.dependents import contents
from sweeper.decide.parts import Guard
from sweeper.decide.world import MANY_NAMESPACES, World, cached
from sweeper.model.lookup import Query, Unknown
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
    if not why and (queries := inside(obj, world)):
        answers = [answer for answer in world.ask_all(queries) if not isinstance(answer, Unknown)]
        if found := sorted(str(it) for answer in answers for it in answer):
            why = f"it contains {some(found)}, of a kind in protect.resources"
    return Finding("held", NAME, why) if why else None


def inside(obj: Object, world: World) -> list[Query]:
    return [
        Query(resource, namespace, widen_at=MANY_NAMESPACES)
        for resource, namespace in contents(obj, world)
        if protects_resource(world, resource)
    ]


@cached
def protects_namespace(world: World, name: str) -> str | None:
    protect = world.config.protect
    if protect.defaults and name in _NAMESPACES:
        return f"the namespace {name} is protected by default"
    if name and any(fnmatchcase(name, glob) for glob in protect.namespaces):
        return f"the namespace {name} is in protect.namespaces"
    return None


@cached
def protects_resource(world: World, resource: Resource) -> str | None:
    protect = world.config.protect
    if protect.defaults and resource.name in _RESOURCES and resource.plural not in protect.excepted:
        return f"{resource.plural} are protected by default"
    if any(listed.name == resource.name for listed in protect.resources):
        return f"{resource.name} are in protect.resources"
    return None


GUARD = Guard(
    name=NAME, hold=hold, advice={NAME: "It goes only if `protect` in the config no longer covers it."}, lasting=True
)
