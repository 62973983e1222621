"""The guard for an object that has a TTL only because it was copied from the object that manages it."""

from collections.abc import Mapping
from itertools import islice

from msgspec.structs import replace

from sweeper.decide import rollbacks
from sweeper.decide.cascade.owners import live_owner, owners_above
from sweeper.decide.expiry import own_ttl
from sweeper.decide.failed_reads import Purpose, ask_or_hold, hold_for
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.world import World, cached, gather
from sweeper.model import keys
from sweeper.model.lookup import Failure, Projection, Query
from sweeper.model.managed_fields import LATE_MANAGERS, OUR_MANAGER, possible_creators, writes_to
from sweeper.model.objects import Object, Owner, field
from sweeper.model.resources import ENDPOINTS, PODS, Resource
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Finding

NAME = "Inherited"
_COPIES_WHEN_CONTROLLED = ("endpointslices.discovery.k8s.io", "replicasets.apps", "controllerrevisions.apps")
_JOBS = "jobs.batch"
_BINDINGS = ("rolebindings.rbac.authorization.k8s.io", "clusterrolebindings.rbac.authorization.k8s.io")
_MEANT_TO_END = (PODS, _JOBS, *_BINDINGS)
"""Operators give these a TTL on purpose. They hold no data, and access must end on time."""


def hold(obj: Object, world: World) -> Finding | None:
    try:
        return _hold(obj, world)
    except Finding as failed_read:  # Warnings and marks ask this guard too, and expect an answer.
        return failed_read.without_frames()


def _hold(obj: Object, world: World) -> Finding | None:
    kind, controller = obj.resource.name, obj.controller
    # Endpoints have no ownerReference that would tell a copy from an original.
    if kind == ENDPOINTS or (controller and kind in _COPIES_WHEN_CONTROLLED):
        if controller and (deployment := _deployment_that_spares(obj, controller, world)):
            return rollbacks.hold_on_last_copy(obj, deployment, world)
        return Finding("held", NAME, "Kubernetes copied the TTL from the object that manages it, and it goes with that")
    if not obj.owners or obj.resource.has_own_ttl:
        return None
    ttl = _ttl_marks(obj, world)
    # A rule never marks a template, so its mark on a Pod or Job is that object's own.
    if not ttl or (kind in (PODS, _JOBS) and keys.EXPIRES in ttl):
        return None
    controllers = owners_above(obj, world, only_controllers=True)
    for manager in _managers(list(controllers)) if kind in (PODS, _JOBS) else islice(controllers, 1):
        if isinstance(manager, Failure):
            return hold_for(world, Purpose.OWNERS, [manager])
        if finding := _hold_by(manager, obj, world):
            return finding
    return None if _is_from_a_template(obj) or keys.EXPIRES in ttl else _hold_on_operators_copy(obj, world)


def _hold_by(original: Object, obj: Object, world: World) -> Finding | None:
    """Holds an object that has the TTL of `original`, or may have one that this has had."""
    if _ttl_marks(obj, world).items() <= (original.annotations | original.labels).items():
        return Finding("held", NAME, f"it has the same TTL as {original}, which manages it, and it goes with that")
    if not _is_from_a_template(obj) and was_relabelled_since(original, obj, world):
        return Finding("held", NAME, f"its TTL may be a copy of the one that {original} had, and it goes with that")
    return None


def _hold_on_operators_copy(obj: Object, world: World) -> Finding | None:
    """Holds an object whose TTL an operator may have copied from any owner above it, even one that has none now."""
    makers = _clients_that_set_ttl_and_owner(obj, world)
    if not makers:
        return None
    found = list(owners_above(obj, world))
    if hold := hold_for(world, Purpose.OWNERS, (each for each in found if isinstance(each, Failure))):
        return hold
    above = [each for each in found if isinstance(each, Object)]
    # A Secret has no spec, and its data is not for this check to read.
    owners = gather(lambda owner: _read(owner, world, full=bool(owner.resource.group)), above)
    # A client that made the owners too is no operator, and means each TTL that it writes.
    creators = {creator for owner in owners for creator in possible_creators(owner)}
    if creators and creators <= makers:
        return None
    if finding := next(filter(None, gather(lambda owner: _hold_by(owner, obj, world), above)), None):
        return finding
    if _is_meant_for_it(obj, owners, world):
        return None
    doubt = f"its TTL is from the operator of {above[-1]}, and may be a copy of one that has been taken off that"
    return Finding("held", NAME, f"{doubt}; if the TTL is meant for it, label it {keys.KEEP}=false")


def _is_meant_for_it(obj: Object, owners: list[Object], world: World) -> bool:
    """Whether something shows that an operator's TTL is no copy of one that an owner has lost."""
    is_asked_for = any(_has_entries(field(owner.body, "spec"), own_ttl(obj, world)) for owner in owners)
    is_waived = obj.labels.get(keys.KEEP) == "false" and all(keys.KEEP not in owner.labels for owner in owners)
    # The server keeps no `managedFields` for an owner that was created empty, and so without a TTL.
    were_created_empty = not any(map(writes_to, owners))
    return is_asked_for or is_waived or were_created_empty or obj.resource.name in _MEANT_TO_END


def _clients_that_set_ttl_and_owner(obj: Object, world: World) -> set[str]:
    """Those other than kubectl. There are none once a person has changed the TTL."""
    read = _read(obj, world)
    of_ttl = {write.manager for write in writes_to(read, own_ttl(obj, world))}
    of_owners = {write.manager for write in writes_to(read, ["ownerReferences"])}
    # A restore writes the links in the operator's place.
    clients = of_ttl - {OUR_MANAGER} if OUR_MANAGER in of_owners else of_ttl & of_owners
    return {client for client in clients if not client.startswith("kubectl")}


def was_relabelled_since(original: Object, obj: Object, world: World) -> bool:
    """Whether the original's TTL was written after the object's. Many operators copy labels only at the creation."""
    if not (obj.created and own_ttl(original, world) and own_ttl(obj, world)):
        return False
    theirs, ours = gather(lambda each: writes_to(_read(each, world), own_ttl(each, world)), [original, obj])
    # The time of an operator's entry moves with any field that it writes.
    by_hand = [write.time for write in ours if write.time and write.manager in LATE_MANAGERS]
    # A change to server-side apply leaves an entry without a time, so the original's may be from just now.
    return any((write.time or rfc3339(world.today)) > max([rfc3339(obj.created), *by_hand]) for write in theirs)


def _read(obj: Object, world: World, *, full: bool = False) -> Object:
    """The object with its `managedFields`, which lists leave out. It stays as it is if it is gone."""
    query = replace(Query.for_object(obj, full=full), head=not full)
    return next(iter(ask_or_hold(world, Purpose.OWNERS, query, "its TTL may be a copy")), obj)


def _has_entries(spec: object, entries: Mapping[str, str]) -> bool:
    """Whether some map in a spec has these entries, as the labels of a template do."""
    for value in (values := [spec]):
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(isinstance(value, dict) and entries.items() <= value.items() for value in values)


def _is_from_a_template(obj: Object) -> bool:
    """Whether it is a Pod or Job of one of Kubernetes' workloads. These never pass on their own labels."""
    group = obj.controller.api_version.rpartition("/")[0] if obj.controller else None
    return obj.resource.name in (PODS, _JOBS) and group in ("", "apps", "batch")


def _managers(chain: list[Object | Failure]) -> list[Object | Failure]:
    """Those controllers of a Pod or Job whose labels are their own, such as its Deployment and that one's operator.

    Charts often put one set of labels on a workload and on its template. A TTL on the template alone is meant for the
    Pods, although it also shows on a ReplicaSet or a CronJob's Job in between, which is made from the template too.
    """
    return [
        above
        for above in chain
        if isinstance(above, Failure)
        or above is chain[-1]
        or not (above.resource.name == rollbacks.REPLICA_SETS or _is_from_a_template(above))
    ]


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
