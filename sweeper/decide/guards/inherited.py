"""Holds objects that have a TTL only because Kubernetes or an operator copied it from the object that manages them."""

from sweeper.decide.cascade.owners import REVISION, live_owner, resource_of
from sweeper.decide.failed_reads import excuse
from sweeper.decide.guards import keep_unknown
from sweeper.decide.parts import Guard
from sweeper.decide.world import MANY_NAMESPACES, World, cached
from sweeper.model import keys
from sweeper.model.lookup import Projection, Query, Unknown
from sweeper.model.objects import Object, Owner, field
from sweeper.model.resources import Resource
from sweeper.model.verdict import Finding

NAME = "Inherited"
_COPIES_WHEN_CONTROLLED = ("endpointslices.discovery.k8s.io", "replicasets.apps", "controllerrevisions.apps")
# Their TTL comes from a template, where it was put for them.
_NEVER_COPIES = ("pods", "jobs.batch")


def hold(obj: Object, world: World) -> Finding | None:
    controller = next((owner for owner in obj.owners if owner.controller), None)
    # Endpoints have no ownerReference to tell them by.
    if obj.resource.name == "endpoints" or (controller and obj.resource.name in _COPIES_WHEN_CONTROLLED):
        if controller and _is_old_replica_set_under_a_rule(obj, controller, world):
            return None
        return Finding("held", NAME, "Kubernetes copied the TTL from the object that manages it, and it goes with that")
    if not controller or obj.resource.name in _NEVER_COPIES or obj.resource.has_own_ttl:
        return None
    return None if world.config.protect.along == "none" else _copied_from(controller, obj, world)


def _copied_from(controller: Owner, obj: Object, world: World) -> Finding | None:
    if not (ttl := _ttl_marks(obj, world)):
        return None
    manager = live_owner(controller, obj.namespace, world)
    if isinstance(manager, Unknown) and (kind := resource_of(world, controller.api_version, controller.kind)):
        if manager.reason == "Forbidden" and not excuse(world, "owners", [(kind, manager)]):
            return None
        return None if world.config.protect.ignores(kind) else keep_unknown.finding([(kind, manager)])
    if isinstance(manager, Object) and ttl.items() <= (manager.annotations | manager.labels).items():
        return Finding("held", NAME, f"it has the same TTL as {manager}, which manages it, and it goes with that")
    return None


def _ttl_marks(obj: Object, world: World) -> dict[str, str]:
    """The label or annotations that its deadline comes from. The sources rank in this order."""
    if keys.TTL in obj.labels:
        return {keys.TTL: obj.labels[keys.TTL]}
    peers = [key for peer in world.config.compat for key in keys.COMPAT_TTLS[peer] if key in obj.annotations]
    if peers:
        return {key: obj.annotations[key] for key in peers}
    return {keys.EXPIRES: obj.labels[keys.EXPIRES]} if keys.EXPIRES in obj.labels else {}


def _is_old_replica_set_under_a_rule(obj: Object, controller: Owner, world: World) -> bool:
    """Whether it is an idle, superseded ReplicaSet under a rule. It may go: its Deployment will not remake it."""
    if (obj.resource.name, controller.kind) != ("replicasets.apps", "Deployment"):
        return False
    if _ttl_marks(obj, world).keys() - {keys.EXPIRES}:
        return False
    if not (
        _is_idle(obj) if obj.body else (obj.uid, obj.resource_version) in _idle(world, obj.resource, obj.namespace)
    ):
        return False
    deployment = live_owner(controller, obj.namespace, world)
    return isinstance(deployment, Object) and 0 < _revision(obj) < _revision(deployment)


@cached
def _idle(world: World, replica_sets: Resource, namespace: str) -> set[tuple[str, str]]:
    """The UID and version of each ReplicaSet there that has no replicas."""
    projection = Projection(
        "idle",
        lambda it: Object(it.resource, it.namespace, it.name, it.uid, it.resource_version) if _is_idle(it) else None,
    )
    answer = world.ask(Query(replica_sets, namespace, full=True, projection=projection, widen_at=MANY_NAMESPACES))
    return set() if isinstance(answer, Unknown) else {(it.uid, it.resource_version) for it in answer}


def _is_idle(replica_set: Object) -> bool:
    running = field(replica_set.body, "status.replicas") or field(replica_set.body, "status.terminatingReplicas")
    return field(replica_set.body, "spec.replicas") == 0 and not running


def _revision(obj: Object) -> int:
    digits = obj.annotations.get(REVISION, "")
    return int(digits) if digits.isdecimal() and len(digits) < 20 else 0


GUARD = Guard(name=NAME, hold=hold, advice={NAME: "It goes with the object that it was copied from."}, lasting=True)
