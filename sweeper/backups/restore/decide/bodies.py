"""Turns a saved body into one that the API server accepts as new, and that the next pass leaves alone."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from sweeper.backups.restore.decide.ttls import DroppedTtls, drop_ttls
from sweeper.decide.pipelines import SWEEP
from sweeper.model import keys
from sweeper.model.objects import Json, field, walk
from sweeper.model.resources import group_kind

_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
# Controllers add these where they are needed. On an object that its controller does not know, some never come off.
_DROPPED_FINALIZERS = SWEEP.marks | {
    "foregroundDeletion",
    "orphan",
    "batch.kubernetes.io/job-tracking",
    "service.kubernetes.io/load-balancer-cleanup",
    "resource.kubernetes.io/delete-protection",
    "customresourcecleanup.apiextensions.k8s.io",
}
# The labels and annotations in which controllers kept their state about the old object.
_CONTROLLER_STATE = {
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
# Labels of a Namespace that its controller sets again, and that a webhook lets no one else set.
_CONTROLLERS_LABELS = re.compile(r".+\.tree\.hnc\.x-k8s\.io/depth|hnc\.x-k8s\.io/included-namespace")
_KEY = re.compile(r"[-\w./]*\w")
# Without one of these, a Namespace would come back with less protection than it had.
_PROTECTING = ("pod-security.kubernetes.io/", *keys.OUR_PREFIXES)


class ClientFields(NamedTuple):
    """Tells from `managedFields` whether a client wrote a field, or the server filled it in.

    A value stands for one place in the object, and `field` and `element` step down from there. It is true if a client
    wrote anything at or below that place.
    """

    trees: tuple[Json, ...]
    """Each manager's `fieldsV1` for this place. An empty tree means that the manager wrote the whole value."""

    @classmethod
    def of(cls, body: Json, except_manager: str = "") -> "ClientFields":
        entries = [
            entry
            for entry in walk(body, "metadata.managedFields")
            if entry.get("manager") != except_manager and entry.get("subresource") != "status"
        ]
        return cls(tuple(entry["fieldsV1"] for entry in entries if entry.get("fieldsV1")))

    def __bool__(self) -> bool:
        return bool(self.trees)

    def field(self, name: str) -> "ClientFields":
        return ClientFields(
            tuple(tree.get(f"f:{name}", tree) for tree in self.trees if not tree or f"f:{name}" in tree)
        )

    def element(self, value: Any) -> "ClientFields":
        below = [subtree for tree in self.trees for key, subtree in tree.items() if _is_key_of(key, value)]
        return ClientFields((*below, *(tree for tree in self.trees if not tree)))


NO_FIELDS, ALL_FIELDS = ClientFields(()), ClientFields(({},))


def _is_key_of(key: str, element: Any) -> bool:
    """In `fieldsV1`, a key such as `k:{"port":80,"protocol":"TCP"}` names an element of a list."""
    if not (key.startswith("k:") and isinstance(element, dict)):
        return False
    return all(element.get(name) == value for name, value in msgspec.json.decode(key[2:], type=Json).items())


def restorable(saved: Json, *, has_status: bool, pinned: bool = True) -> tuple[Json, DroppedTtls]:
    """Return a copy of a saved body to create, without ownerReferences, and the TTLs that the copy lacks.

    `has_status` says that the kind's status is a subresource, and so is dropped; otherwise it is data like any other.
    With `pinned`, an IP address, port or node that a client had asked for is asked for again.
    """
    body: Json = msgspec.json.decode(msgspec.json.encode(saved))
    own_type = group_kind(body["apiVersion"], body["kind"])
    if has_status:
        body.pop("status", None)
    metadata = body["metadata"] = {key: value for key, value in body["metadata"].items() if key in _KEPT_METADATA}
    ttls = drop_ttls(body)
    dropped = SWEEP.marks.union(_CONTROLLER_STATE.get(own_type, "").split())
    for part in ("labels", "annotations"):
        metadata[part] = {key: value for key, value in (metadata.get(part) or {}).items() if key not in dropped}
    metadata["finalizers"] = [name for name in walk(metadata, "finalizers") if name not in _DROPPED_FINALIZERS]
    if drop_server_fields := _SERVER_FIELDS.get(own_type):
        drop_server_fields(body, ClientFields.of(saved).field("spec") if pinned else NO_FIELDS)
    return body, ttls


def is_token(body: Json) -> bool:
    return (body["kind"], body.get("type")) == ("Secret", "kubernetes.io/service-account-token")


def drop_refused_keys(namespace: Json, refusal: str) -> list[str]:
    """Take off a Namespace the labels and annotations that a refusal names, and return their keys.

    Only a key with a prefix counts: `team` may be just a word of the message.
    """
    named = {word for word in _KEY.findall(refusal) if "/" in word and not word.startswith(_PROTECTING)}
    dropped = []
    for part in ("labels", "annotations"):
        dropped += (refused := sorted(named & namespace["metadata"][part].keys()))
        _drop(namespace["metadata"][part], *refused)
    return dropped


def _namespace(body: Json, asked: ClientFields) -> None:
    labels = body["metadata"]["labels"]
    _drop(labels, *filter(_CONTROLLERS_LABELS.fullmatch, list(labels)))


def _service(body: Json, asked: ClientFields) -> None:
    spec = body["spec"]
    if spec.get("clusterIP") != "None" and not (asked.field("clusterIP") or asked.field("clusterIPs")):
        _drop(spec, "clusterIP", "clusterIPs")
    _drop_unless_asked(spec, asked, "healthCheckNodePort")
    for port in walk(spec, "ports"):
        _drop_unless_asked(port, asked.field("ports").element(port), "nodePort")


def _pod(body: Json, asked: ClientFields) -> None:
    spec = body["spec"]
    _drop_unless_asked(spec, asked, "nodeName")
    # Admission works the first three out from the Pod's classes, and refuses any other value.
    _drop(spec, "priority", "preemptionPolicy", "overhead", "ephemeralContainers")
    tokens = [name for name in walk(spec, "volumes.name") if name.startswith("kube-api-access-")]
    _drop_named(spec, "volumes", tokens)
    for container in (*walk(spec, "containers"), *walk(spec, "initContainers")):
        _drop_named(container, "volumeMounts", tokens)
    terms = list(walk(spec, "topologySpreadConstraints"))
    for affinity in (*walk(spec, "affinity.podAffinity"), *walk(spec, "affinity.podAntiAffinity")):
        terms += walk(affinity, "requiredDuringSchedulingIgnoredDuringExecution")
        terms += walk(affinity, "preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm")
    for term in terms:
        _drop_added_expressions(term, body["metadata"]["labels"])


def _drop_added_expressions(term: Json, labels: Json) -> None:
    """Undo `matchLabelKeys` and `mismatchLabelKeys`.

    For each of those keys that is a label of the Pod, the server appends an expression to the selector at creation. It
    will do so again, and refuses a selector that then has the key twice. The old expression is found by its key and not
    by its value, since the label may have changed.
    """
    expressions = (term.get("labelSelector") or {}).get("matchExpressions") or []
    for operator, source in (("In", "matchLabelKeys"), ("NotIn", "mismatchLabelKeys")):
        for key in labels.keys() & walk(term, source):
            alike = [entry for entry in expressions if (entry["key"], entry["operator"]) == (key, operator)]
            if alike and len(alike[-1]["values"]) == 1:
                expressions.remove(alike[-1])


def _job(body: Json, asked: ClientFields) -> None:
    if not body["spec"].get("manualSelector"):
        _drop(body["spec"], "selector")
        _drop(body["metadata"]["labels"], *_JOB_LABELS)
        _drop(field(body, "spec.template.metadata.labels") or {}, *_JOB_LABELS)


def _secret(body: Json, asked: ClientFields) -> None:
    if is_token(body):  # The old token names the old Secret's UID, so it would be refused.
        _drop(body.get("data") or {}, "token", "ca.crt", "namespace")


def _volume(body: Json, asked: ClientFields) -> None:
    """With the UID of a claim that is gone, the volume would be released at once, and perhaps deleted."""
    _drop(body["spec"].get("claimRef") or {}, "uid", "resourceVersion")


def _cluster_role(body: Json, asked: ClientFields) -> None:
    if body.get("aggregationRule"):
        _drop(body, "rules")


def _spec_without(*names: str) -> Callable[[Json, ClientFields], None]:
    return lambda body, asked: _drop(body.get("spec") or {}, *names)


# For each type, a function that drops what the server had filled in. `asked` has the spec's fields that a client wrote.
_SERVER_FIELDS: dict[str, Callable[[Json, ClientFields], None]] = {
    "Namespace": _namespace,
    "Service": _service,
    "Pod": _pod,
    "Job.batch": _job,
    "Secret": _secret,
    "PersistentVolume": _volume,
    "PersistentVolumeClaim": _spec_without("volumeName"),  # `volumes.binding_for` decides whether it is put back.
    "ClusterRole.rbac.authorization.k8s.io": _cluster_role,
    "CertificateSigningRequest.certificates.k8s.io": _spec_without("username", "uid", "groups", "extra"),
    "Node": _spec_without("podCIDR", "podCIDRs"),
}


def _drop(values: Json, *names: str) -> None:
    for name in names:
        values.pop(name, None)


def _drop_unless_asked(values: Json, asked: ClientFields, name: str) -> None:
    if not asked.field(name):
        _drop(values, name)


def _drop_named(values: Json, list_name: str, unwanted: list[str]) -> None:
    if list_name in values:
        values[list_name] = [entry for entry in values[list_name] if entry.get("name") not in unwanted]
