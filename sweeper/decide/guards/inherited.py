"""Holds objects that have a TTL only because Kubernetes copied it from another."""

from sweeper.decide.parts import Guard
from sweeper.decide.world import World
from sweeper.model.objects import Object
from sweeper.model.verdict import Finding

NAME = "Inherited"
_COPIES_WHEN_CONTROLLED = ("endpointslices.discovery.k8s.io", "replicasets.apps", "controllerrevisions.apps")


def hold(obj: Object, world: World) -> Finding | None:
    # Endpoints have no ownerReference to tell them by.
    if obj.resource.name == "endpoints" or (obj.controlled and obj.resource.name in _COPIES_WHEN_CONTROLLED):
        return Finding("held", NAME, "Kubernetes copied the TTL from the object that manages it, and it goes with that")
    return None


GUARD = Guard(name=NAME, hold=hold, advice={NAME: "It goes with the object that it was copied from."}, lasting=True)
