"""Re-creates objects from backups. It never overwrites."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from sweeper.decide.restoration import restorable
from sweeper.model.errors import UsageError
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Json, Object, field, is_path_segment, walk
from sweeper.model.resources import CRDS, NAMESPACES, Resource
from sweeper.outside.backup_files import Backup
from sweeper.outside.cluster import Cluster
from sweeper.sweep.backups import identity_of
from sweeper.sweep.gate import Gate

_FIRST = (NAMESPACES, CRDS, "serviceaccounts", "secrets", "configmaps", "persistentvolumeclaims")


class Restored(NamedTuple):
    obj: Object
    result: Literal["restored", "exists", "skipped", "failed"]
    message: str = ""


def saved_objects(backups: Mapping[Path, Backup], cluster: Cluster) -> list[Object]:
    """The newest saved version of each object, in an order that they can be created in."""
    here, catalog = identity_of(cluster, cluster.api), cluster.catalog
    newest = {}
    # Within one second, the resourceVersion at the end of a file's name tells which is newer.
    for file, backup in sorted(backups.items(), key=lambda it: (it[1].time, len(it[0].name), it[0].name)):
        if not backup.cluster.matches(here):
            raise UsageError(f"{file} is a backup of another cluster ({backup.cluster.server}): choose its --context")
        for body in backup.items:
            api_version, kind, name = (field(body, path) for path in ("apiVersion", "kind", "metadata.name"))
            namespace = field(body, "metadata.namespace") or ""
            if not all(isinstance(it, str) for it in (api_version, kind, name, namespace)):
                raise UsageError(f"{file} is damaged: an object in it lacks its apiVersion, kind or name")
            resource = catalog.of_kind(api_version, kind) or Resource(api_version, "", kind, stale=True)
            newest[resource.group, kind, namespace, name] = Object(resource, namespace, name, body=body)
    return sorted(newest.values(), key=lambda obj: (*_FIRST, obj.resource.name).index(obj.resource.name))


def restore(objects: Sequence[Object], cluster: Cluster, gate: Gate, *, validate_only: bool) -> Iterator[Restored]:
    """With `validate_only`, nothing is sent, not even as a dry run."""
    restoring = {field(obj.body, "metadata.uid") for obj in objects}
    new_namespaces: set[str] = set()
    for obj in objects:
        owners = [it for it in walk(obj.body, "metadata.ownerReferences") if isinstance(it, dict)]
        if obj.resource.stale:
            yield Restored(obj, "failed", f"the cluster does not serve {obj.resource.api_version} {obj.resource.kind}")
        elif any(it.get("controller") and it.get("uid") in restoring and _recreates(it) for it in owners):
            yield Restored(obj, "skipped", "its controller is restored, and makes a new one")
        elif not isinstance(live := cluster.read_one(Query.for_object(obj)), Unknown) and live:
            terminating = "it is still terminating: restore it once it is gone"
            yield (
                Restored(obj, "failed", terminating)
                if live[0].terminating_since
                else Restored(obj, "exists", "left as it is")
            )
        elif validate_only or (gate.dry_run and obj.namespace in new_namespaces):
            yield Restored(obj, "restored")
        else:
            new_namespaces.update([obj.name] if obj.is_namespace else [])
            yield _create(obj, {it["uid"] for it in owners if _is_alive(it, obj, cluster)}, cluster, gate)


def _recreates(owner: Json) -> bool:
    """Built-in controllers do. Nothing is known about an operator's, so what it owned is restored."""
    return owner.get("apiVersion") in ("v1", "apps/v1", "batch/v1")


def _create(obj: Object, live_owners: set[str], cluster: Cluster, gate: Gate) -> Restored:
    if obj.resource.namespaced and not is_path_segment(obj.namespace):
        return Restored(obj, "failed", "the backup names no namespace for it")
    reply = gate.create(
        obj.resource, obj.namespace, restorable(obj.resource, obj.body or {}, live_owners, cluster.now())
    )
    if reply.ok or (reply.status == 409 and reply.repeated):
        return Restored(obj, "restored", "kept for a day by sweeper/keep-until" if obj.resource.has_own_ttl else "")
    return Restored(obj, "exists", "left as it is") if reply.status == 409 else Restored(obj, "failed", reply.message)


def _is_alive(owner: Json, obj: Object, cluster: Cluster) -> bool:
    """An owner that cannot be confirmed is dropped: a dead one would have the garbage collector delete the object."""
    resource = cluster.catalog.of_group_kind(str(owner.get("apiVersion")), str(owner.get("kind")))
    if not resource:
        return False
    found = cluster.read_one(Query.for_object(Object(resource, obj.namespace, str(owner.get("name")))))
    return not isinstance(found, Unknown) and any(
        it.uid == owner.get("uid") and not it.terminating_since for it in found
    )
