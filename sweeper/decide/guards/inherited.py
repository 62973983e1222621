"""The guard for an object that has a TTL only because it was copied from the object that manages it."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from sweeper.decide import rollbacks
from sweeper.decide.cascade.owners import live_owner, resource_of
from sweeper.decide.expiry import own_ttl
from sweeper.decide.failed_reads import Purpose, ask_or_hold, hold_for
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.lookup import Failure, Projection, Query, Unknown
from sweeper.model.managed_fields import LATE_MANAGERS
from sweeper.model.objects import Object, Owner, field, walk
from sweeper.model.resources import ENDPOINTS, PODS, Resource
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Finding

NAME = "Inherited"
_COPIES_WHEN_CONTROLLED = ("endpointslices.discovery.k8s.io", "replicasets.apps", "controllerrevisions.apps")
_MADE_FROM_A_TEMPLATE = (PODS, "jobs.batch")


def hold(obj: Object, world: World) -> Finding | None:
    kind, controller = obj.resource.name, obj.controller
    # Endpoints have no ownerReference that would tell a copy from an original.
    if kind == ENDPOINTS or (controller and kind in _COPIES_WHEN_CONTROLLED):
        if controller and (deployment := _deployment_that_spares(obj, controller, world)):
            return rollbacks.hold_on_last_copy(obj, deployment, world)
        return Finding("held", NAME, "Kubernetes copied the TTL from the object that manages it, and it goes with that")
    if not controller or obj.resource.has_own_ttl:
        return None
    ttl = _ttl_marks(obj, world)
    # A rule never marks a template, so its mark on a Pod or Job is that object's own.
    if not ttl or (kind in _MADE_FROM_A_TEMPLATE and keys.EXPIRES in ttl):
        return None
    for manager in _managers(obj, world) if kind in _MADE_FROM_A_TEMPLATE else islice(_controllers(obj, world), 1):
        if isinstance(manager, Failure):
            return hold_for(world, Purpose.OWNERS, [manager])
        if ttl.items() <= (manager.annotations | manager.labels).items():
            return Finding("held", NAME, f"it has the same TTL as {manager}, which manages it, and it goes with that")
        if kind not in _MADE_FROM_A_TEMPLATE and _may_have_had_its_ttl(manager, obj, world):
            return Finding("held", NAME, f"its TTL may be a copy of the one that {manager} had, and it goes with that")
    return None


def _may_have_had_its_ttl(outline: Object, obj: Object, world: World) -> bool:
    """Whether the controller's TTL was written after the object's. Many operators copy labels only at the creation."""
    if not (obj.created and own_ttl(outline, world) and own_ttl(obj, world)):
        return False

    def last_write_of_ttl(of: Object, *, by_hand: bool = False) -> str:
        """The RFC 3339 time from `managedFields`, or "". `ttl_writes` covers only durations, and not dates."""
        found = ask_or_hold(world, Purpose.OWNERS, replace(Query.for_object(of), head=True), "its TTL may be a copy")
        entries = walk([each.head or each.body for each in found], "metadata.managedFields")
        owning = (entry for entry in entries if any(f"f:{key}" in str(entry) for key in own_ttl(of, world)))
        counted = (entry for entry in owning if not by_hand or field(entry, "manager") in LATE_MANAGERS)
        # A change to server-side apply leaves an entry without a time, so the controller's may be from just now.
        unknown = "" if by_hand else rfc3339(world.today)
        return max((str(field(entry, "time") or unknown) for entry in counted), default="")

    # The time of an operator's entry moves with any field that it writes.
    return last_write_of_ttl(outline) > max(rfc3339(obj.created), last_write_of_ttl(obj, by_hand=True))


def _managers(obj: Object, world: World) -> list[Object | Failure]:
    """The controllers of a Pod or Job whose labels are their own, such as its Deployment and that one's operator.

    Charts often put one set of labels on a workload and on its template. A TTL on the template alone is meant for the
    Pods, although it also shows on a ReplicaSet or Job in between, which is made from the template too.
    """
    chain = list(_controllers(obj, world))
    return [
        above
        for above in chain
        if isinstance(above, Failure)
        or above is chain[-1]
        or above.resource.name not in ("replicasets.apps", "jobs.batch")
    ]


def _controllers(obj: Object, world: World) -> Iterator[Object | Failure]:
    """The object's live controller, then that one's, and so on. The chain ends at one that cannot be read."""
    seen = {obj.key}
    while controller := obj.controller:
        found = live_owner(controller, obj.namespace, world)
        if isinstance(found, Unknown) and (kind := resource_of(world, controller.api_version, controller.kind)):
            yield Failure(kind, found)
        if not isinstance(found, Object) or found.key in seen:
            return
        seen.add(found.key)
        yield (obj := found)


def _ttl_marks(obj: Object, world: World) -> dict[str, str]:
    """The label or annotations that give the object its deadline, tried in the order of the sources."""
    if own := own_ttl(obj, world):
        return own
    return {keys.EXPIRES: obj.labels[keys.EXPIRES]} if keys.EXPIRES in obj.labels else {}


def _deployment_that_spares(obj: Object, controller: Owner, world: World) -> Object | None:
    """The Deployment of a ReplicaSet that a rule may delete: one that is idle and superseded, so it is not remade."""
    if (obj.resource.name, controller.kind) != ("replicasets.apps", "Deployment") or own_ttl(obj, world):
        return None
    if not (
        _is_idle(obj) if obj.body else (obj.uid, obj.resource_version) in _idle(world, obj.resource, obj.namespace)
    ):
        return None
    deployment = live_owner(controller, obj.namespace, world)
    return deployment if isinstance(deployment, Object) and 0 < obj.revision < deployment.revision else None


@cached
def _idle(world: World, replica_sets: Resource, namespace: str) -> set[tuple[str, str]]:
    """The UID and resourceVersion of each ReplicaSet in the namespace that has no replicas."""

    def if_idle(obj: Object) -> Object | None:
        return Object(obj.resource, obj.namespace, obj.name, obj.uid, obj.resource_version) if _is_idle(obj) else None

    query = Query(replica_sets, namespace, full=True, projection=Projection("idle", if_idle))
    return {(obj.uid, obj.resource_version) for obj in world.read_all([query]).objects}


def _is_idle(replica_set: Object) -> bool:
    running = field(replica_set.body, "status.replicas") or field(replica_set.body, "status.terminatingReplicas")
    return field(replica_set.body, "spec.replicas") == 0 and not running


GUARD = Guard(
    name=NAME,
    hold=each_object(hold),
    applies_to=frozenset(["expired"]),
    lasting=True,
    advice={NAME: "It goes with the object that it was copied from."},
)
