"""Turns a saved object into one that the server accepts as new, and that the next pass leaves alone."""

from collections.abc import Callable

import msgspec

from sweeper.backups.restore.authorship import Written
from sweeper.backups.saved import type_of
from sweeper.decide.pipelines import SWEEP
from sweeper.model import keys
from sweeper.model.objects import Json, field, walk

_OWN_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
# Controllers add these where they are needed. On an object that they do not know, some would never come off.
_FINALIZERS = SWEEP.marks | {
    "foregroundDeletion",
    "orphan",
    "batch.kubernetes.io/job-tracking",
    "service.kubernetes.io/load-balancer-cleanup",
    "resource.kubernetes.io/delete-protection",
    "customresourcecleanup.apiextensions.k8s.io",
}
# The labels and annotations in which controllers keep notes on the old object.
_NOTES = {
    "Deployment.apps": "deployment.kubernetes.io/revision",
    "DaemonSet.apps": "deprecated.daemonset.template.generation",
    "Endpoints": "endpoints.kubernetes.io/last-change-trigger-time",
    "PersistentVolume": "pv.kubernetes.io/bound-by-controller",
    "PersistentVolumeClaim": "pv.kubernetes.io/bind-completed pv.kubernetes.io/bound-by-controller "
    "volume.kubernetes.io/selected-node volume.kubernetes.io/storage-provisioner "
    "volume.beta.kubernetes.io/storage-provisioner volume.kubernetes.io/storage-resizer",
    "Pod": "cni.projectcalico.org/containerID cni.projectcalico.org/podIP cni.projectcalico.org/podIPs "
    "k8s.v1.cni.cncf.io/network-status k8s.ovn.org/pod-networks",
    "Secret": "kubernetes.io/service-account.uid kubernetes.io/legacy-token-last-used "
    "kubernetes.io/legacy-token-invalid-since",
}


def restorable(saved: Json, *, has_status: bool, pinned: bool = True) -> Json:
    """The object without its owners.

    `has_status` says that the status is a subresource; otherwise it is data like any other. With `pinned`, an address,
    port or node that a client asked for is asked for again.
    """
    body: Json = msgspec.json.decode(msgspec.json.encode(saved))
    own_type = type_of(body["apiVersion"], body["kind"])
    if has_status:
        body.pop("status", None)
    metadata = body["metadata"] = {key: value for key, value in body["metadata"].items() if key in _OWN_METADATA}
    dropped = SWEEP.marks.union(_NOTES.get(own_type, "").split())
    for part in ("labels", "annotations"):
        metadata[part] = {key: value for key, value in (metadata.get(part) or {}).items() if key not in dropped}
    metadata["finalizers"] = [it for it in walk(metadata, "finalizers") if it not in _FINALIZERS]
    if undo := _SERVER_CHOICES.get(own_type):
        undo(body, (Written.of(saved) if pinned else Written(())).field("spec"))
    return body


def is_token(body: Json) -> bool:
    return (body["kind"], body.get("type")) == ("Secret", "kubernetes.io/service-account-token")


def _service(body: Json, asked: Written) -> None:
    spec = body["spec"]
    if spec.get("clusterIP") != "None" and not (asked.field("clusterIP") or asked.field("clusterIPs")):
        _drop(spec, "clusterIP", "clusterIPs")
    _drop_unless_asked(spec, asked, "healthCheckNodePort")
    for port in walk(spec, "ports"):
        _drop_unless_asked(port, asked.field("ports").element(port), "nodePort")


def _pod(body: Json, asked: Written) -> None:
    spec = body["spec"]
    _drop_unless_asked(spec, asked, "nodeName")
    # Admission works the first three out from the Pod's classes, and refuses any other value.
    _drop(spec, "priority", "preemptionPolicy", "overhead", "ephemeralContainers")
    tokens = [it["name"] for it in walk(spec, "volumes") if it["name"].startswith("kube-api-access-")]
    _remove(spec, "volumes", "name", tokens)
    for container in (*walk(spec, "containers"), *walk(spec, "initContainers")):
        _remove(container, "volumeMounts", "name", tokens)
    # The server adds these keys to the selector at creation, and refuses a Pod that has them there already.
    terms = list(walk(spec, "topologySpreadConstraints"))
    for affinity in (*walk(spec, "affinity.podAffinity"), *walk(spec, "affinity.podAntiAffinity")):
        terms += walk(affinity, "requiredDuringSchedulingIgnoredDuringExecution")
        terms += walk(affinity, "preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm")
    for term in terms:
        selector = term.get("labelSelector") or {}
        for operator, source in (("In", "matchLabelKeys"), ("NotIn", "mismatchLabelKeys")):
            labels = body["metadata"]["labels"]
            added = [{"key": key, "operator": operator, "values": [labels.get(key)]} for key in walk(term, source)]
            if added and "matchExpressions" in selector:
                selector["matchExpressions"] = [it for it in selector["matchExpressions"] if it not in added]


def _job(body: Json, asked: Written) -> None:
    template = field(body, "spec.template.metadata.labels") or {}
    _drop(template, keys.TTL)  # A Job without labels takes its template's.
    if not body["spec"].get("manualSelector"):
        _drop(body["spec"], "selector")
        _drop(body["metadata"]["labels"], *_JOB_LABELS)
        _drop(template, *_JOB_LABELS)


def _secret(body: Json, asked: Written) -> None:
    if is_token(body):  # The old token names the old Secret's UID, so it would be refused.
        _drop(body.get("data") or {}, "token", "ca.crt", "namespace")


def _volume(body: Json, asked: Written) -> None:
    """With the UID of a claim that is gone, the volume would be released at once, and perhaps deleted."""
    _drop(body["spec"].get("claimRef") or {}, "uid", "resourceVersion")


def _cluster_role(body: Json, asked: Written) -> None:
    if body.get("aggregationRule"):
        _drop(body, "rules")


def _without(*names: str) -> Callable[[Json, Written], None]:
    return lambda body, asked: _drop(body.get("spec") or {}, *names)


_SERVER_CHOICES: dict[str, Callable[[Json, Written], None]] = {
    "Service": _service,
    "Pod": _pod,
    "Job.batch": _job,
    "Secret": _secret,
    "PersistentVolume": _volume,
    "PersistentVolumeClaim": _without("volumeName"),  # `volumes` decides whether it is put back
    "ClusterRole.rbac.authorization.k8s.io": _cluster_role,
    "CertificateSigningRequest.certificates.k8s.io": _without("username", "uid", "groups", "extra"),
    "Node": _without("podCIDR", "podCIDRs"),
}


def _drop(values: Json, *names: str) -> None:
    for name in names:
        values.pop(name, None)


def _drop_unless_asked(values: Json, asked: Written, name: str) -> None:
    if not asked.field(name):
        _drop(values, name)


def _remove(values: Json, name: str, key: str, unwanted: list[str]) -> None:
    if name in values:
        values[name] = [it for it in values[name] if it.get(key) not in unwanted]
