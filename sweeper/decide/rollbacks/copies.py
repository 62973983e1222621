"""The copies of a Deployment's annotations on its ReplicaSets. The latest extension or renewal among them counts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.decide.cascade.owners import has_uid_of
from sweeper.decide.expiry import annotated_time
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.lookup import Failure, Found, Projection, Query
from sweeper.model.managed_fields import writes_to
from sweeper.model.objects import Object
from sweeper.model.resources import DEPLOYMENTS
from sweeper.model.verdict import Finding

REPLICA_SETS = "replicasets.apps"


class Copy(NamedTuple):
    """One annotation on a ReplicaSet."""

    replica_set: Object
    key: str
    time: datetime


def may_have_lost_annotations(obj: Object) -> bool:
    """At its first revision, a Deployment has had nothing to roll back to."""
    return obj.resource.name == DEPLOYMENTS and obj.annotations.get(keys.REVISION) != "1"


def is_replica_set_of(deployment: Object, replica_set: Object) -> bool:
    owner = replica_set.controller
    return bool(owner and (owner.kind, owner.name) == ("Deployment", deployment.name) and has_uid_of(owner, deployment))


def copies_of(obj: Object, world: World) -> Found[Object]:
    """A Deployment's ReplicaSets, if it may have been rolled back. Any other object has none."""
    if not may_have_lost_annotations(obj):
        return Found([], frozenset())
    by_owner, failures = _annotated_replica_sets(world, obj.namespace)
    return Found([found for found in by_owner.get(obj.name, ()) if is_replica_set_of(obj, found)], failures)


def hold_for_unread(copies: Found[Object], world: World) -> Finding | None:
    return hold_for(world, Purpose.EXTENSION, copies.failures, "its ReplicaSets may have an extension or a renewal")


def later_copies(deployment: Object, replica_sets: Sequence[Object], world: World) -> Iterator[Copy]:
    """For each annotation, the latest readable copy, if that is later than what the Deployment has itself."""
    for key in postponing_keys(world) if replica_sets else ():
        copies = []
        for replica_set in replica_sets:
            with suppress(Finding):  # An old revision keeps a typo that its Deployment has long been rid of.
                if time := annotated_time(replica_set, key):
                    copies.append(Copy(replica_set, key, time))
        latest = max(copies, key=lambda copy: (copy.time, copy.replica_set.revision), default=None)
        with suppress(Finding):  # The Deployment's own typo stays, to be reported.
            if latest and not ((own := annotated_time(deployment, key)) and own >= latest.time):
                yield latest


def as_before_rollback(deployment: Object, replica_sets: Sequence[Object], world: World) -> Object:
    """The Deployment with the later copies in place of its own annotations. It is the same object if there are none."""
    lost = {key: holder.annotations[key] for holder, key, _ in later_copies(deployment, replica_sets, world)}
    return replace(deployment, annotations=deployment.annotations | lost) if lost else deployment


def postponing_keys(world: World) -> list[str]:
    refreshed = [keys.TWIN_REFRESHED_AT] if "k8s-ttl-controller" in world.config.compat else []
    return [keys.KEEP_UNTIL, *world.config.renew_from, *refreshed]


@cached
def _annotated_replica_sets(world: World, namespace: str) -> tuple[dict[str, list[Object]], frozenset[Failure]]:
    """By the name of their controller."""
    kind = world.catalog.get(REPLICA_SETS)
    annotated = Projection("annotations", lambda obj: replace(obj, labels={}, body=None, head=None))
    queries = [Query(kind, namespace, projection=annotated, optional=True)] if kind else []
    found, by_owner = world.read_all(queries), defaultdict(list)
    for replica_set in found.objects:
        if replica_set.controller:
            by_owner[replica_set.controller.name].append(replica_set)
    return by_owner, found.failures


def is_reused(replica_set: Object) -> bool:
    """Whether it has become the current ReplicaSet again, as a rollback makes it."""
    return "deployment.kubernetes.io/revision-history" in replica_set.annotations


def overwritten(deployment: Object, replica_sets: Sequence[Object], names: Iterable[str], world: World) -> Found[str]:
    """Those of these annotations whose copy from before a rollback may be lost.

    If a later rollout returns to the ReplicaSet with that copy, the controller writes the rolled-back value over it.
    Then only `managedFields` still show that the value is from `kubectl rollout undo`.
    """
    reused, own = list(filter(is_reused, replica_sets)), deployment.annotations
    shared = [key for key in names if key in own and sum(one.annotations.get(key) == own[key] for one in reused) > 1]
    found = world.read_all([replace(Query.for_object(deployment), head=True)] if shared else [])

    def is_from_undo(key: str) -> bool:
        writes = (write for read in found.objects for write in writes_to(read, [key]))
        return any(write.manager == "kubectl" and not write.is_applied for write in writes)

    return Found(list(filter(is_from_undo, shared)), found.failures)
