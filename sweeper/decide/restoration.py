"""Turns a saved object into one that the server accepts as new, and that the next pass leaves alone."""

from collections.abc import Collection
from copy import deepcopy
from datetime import datetime, timedelta

from sweeper.decide.jobs import SWEEP
from sweeper.model import keys
from sweeper.model.objects import Json, field, walk
from sweeper.model.resources import Resource
from sweeper.model.times import rfc3339

_OWN_METADATA = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_MARKS = SWEEP.marks | {"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller"}
_OUR_FINALIZERS = SWEEP.marks | {"foregroundDeletion", "orphan"}
_REPRIEVE = timedelta(days=1)


def restorable(resource: Resource, saved: Json, live_owners: Collection[str], now: datetime) -> Json:
    body = {key: deepcopy(value) for key, value in saved.items() if key != "status"}
    metadata = body["metadata"] = {key: value for key, value in body["metadata"].items() if key in _OWN_METADATA}
    for part in ("labels", "annotations"):
        metadata[part] = {key: value for key, value in (metadata.get(part) or {}).items() if key not in _MARKS}
    metadata["finalizers"] = [it for it in walk(metadata, "finalizers") if it not in _OUR_FINALIZERS]
    metadata["ownerReferences"] = [it for it in walk(metadata, "ownerReferences") if it.get("uid") in live_owners]
    _drop_allocations(body)
    if resource.has_own_ttl:  # That cannot be dropped, and may be zero.
        metadata["annotations"][keys.KEEP_UNTIL] = rfc3339(now + _REPRIEVE)
    return body


def _drop_allocations(body: Json) -> None:
    """What the server chose for the old object, and would refuse or misuse on a new one."""
    spec = body.get("spec") or {}
    match body["apiVersion"], body["kind"]:
        case "v1", "Service" if spec.get("clusterIP") != "None":
            _drop(spec, "clusterIP", "clusterIPs")
        case "v1", "PersistentVolumeClaim":
            _drop(spec, "volumeName")
        case "v1", "Pod":
            _drop(spec, "nodeName", "ephemeralContainers")
        case "batch/v1", "Job" if not spec.get("manualSelector"):
            _drop(spec, "selector")
            _drop(body["metadata"]["labels"], *_JOB_LABELS)
            # A Job without labels takes its template's, and with them the TTL.
            _drop(field(spec, "template.metadata.labels") or {}, keys.TTL, *_JOB_LABELS)


def _drop(values: Json, *names: str) -> None:
    for name in names:
        values.pop(name, None)
