"""The oracle's model of use: which objects reference an object, and which only hint that they use it."""

import json

from tests.generated.oracle import gitops
from tests.generated.oracle.objects import HOOK

_VOLUMES = {
    "configMap": ("ConfigMap", "name"),
    "secret": ("Secret", "secretName"),
    "persistentVolumeClaim": ("PersistentVolumeClaim", "claimName"),
}
_CUSTOM_KEYS = {
    "configMapRef": "ConfigMap",
    "secretRef": "Secret",
    "claimRef": "PersistentVolumeClaim",
    "serviceAccountRef": "ServiceAccount",
}
_FILL_A_NAMESPACE = ("Deployment", "ReplicaSet", "PersistentVolumeClaim", "ServiceAccount", "Gizmo")


def referenced_by(dump, referrer, config, *, with_descriptions=False):
    """Return the live objects that `referrer` references. Some count only because its CRD describes the field so."""
    pod, names = _pod_spec(referrer), []
    for volume in pod.get("volumes", ()):
        names += [(kind, {"name": volume[key][field]}) for key, (kind, field) in _VOLUMES.items() if key in volume]
    if "serviceAccountName" in pod:
        names.append(("ServiceAccount", {"name": pod["serviceAccountName"]}))
    if referrer.kind == "StatefulSet":
        names += [(one.kind, {"name": one.name}) for one in dump if referrer in stateful_sets_of(dump, one)]
    names += [("Secret", {"name": name}) for name in _flag_values(pod, "--tls-secret")]
    parts = referrer.spec.get("parts", ())
    names += [("Gizmo", part["peer"]) for part in parts if "peer" in part and "references" in config]
    inferred = [(kind, part[key]) for part in parts for key, kind in _CUSTOM_KEYS.items() if key in part]
    inferred += [
        ("Secret", {"name": part[key].partition("/")[0]})
        for part in parts
        for key in ("clientCertName", "passwordSecret")
        if key in part
    ]
    if with_descriptions and "bootData" in referrer.spec:
        inferred.append(("Secret", referrer.spec["bootData"]))
    inferred += [(part["source"]["kind"], part["source"]) for part in parts if "source" in part]

    def live(references):
        found = (dump.find(kind, name.get("namespace", referrer.namespace), name["name"]) for kind, name in references)
        return set(filter(None, found))

    # Nothing is inferred from a finished run, nor from what an object says about its own owner.
    if "finishedAt" in referrer.body.get("status", ()):
        return live(names)
    return live(names) | (live(inferred) - dump.having(referrer.owner_uids))


def stateful_sets_of(dump, claim):
    """Return the live StatefulSet from whose template the claim is, as a set."""
    return {dump.find("StatefulSet", claim.namespace, claim.stateful_set)} - {None}


def is_surely_used(dump, obj, config, can_read):
    """Whether a reference or a documented hint must stop `unused` from matching."""
    if obj.kind == "Namespace":
        contents = [other for other in dump if other.namespace == obj.name and can_read(other)]
        contents = [other for other in contents if not other.is_terminating and other.name != "default"]
        return any(
            other.kind in _FILL_A_NAMESPACE
            or (other.kind in ("ConfigMap", "Secret") and is_surely_used(dump, other, config, can_read))
            for other in contents
        )
    if obj.is_release or "meta.helm.sh/release-name" in obj.annotations or "grafana_dashboard" in obj.labels:
        return True
    if any(not owner.is_terminating for owner in dump.having(obj.owner_uids)):
        return True
    return any(
        obj in referenced_by(dump, other, config) or _mentions(other, obj) or _may_list(dump, other, obj, can_read)
        for other in dump
        if can_read(other) and not other.is_terminating
    )


def is_surely_unused(dump, obj):
    """Whether nothing at all suggests use. Between this and `is_surely_used`, the sweeper may decide either way."""
    if obj.owner_uids or obj.is_token or "meta.helm.sh/release-name" in obj.annotations:
        return False
    if gitops.is_tracked(obj) or HOOK in obj.annotations:
        return False
    if obj.kind == "Namespace":
        return not any(other.namespace == obj.name for other in dump)
    has_reader = any(other.kind == "RoleBinding" and other.namespace == obj.namespace for other in dump)
    if has_reader or is_surely_used(dump, obj, {}, lambda other: True):
        return False
    return not any(obj.name in json.dumps([other.spec, other.annotations]) for other in dump)


def _pod_spec(obj):
    if obj.kind == "Pod":
        return {} if obj.phase == "Succeeded" else obj.spec
    return obj.spec.get("template", {}).get("spec", {})


def _flag_values(pod, flag):
    containers = [*pod.get("containers", ()), *pod.get("initContainers", ())]
    arguments = [argument.partition("=") for container in containers for argument in container.get("args", ())]
    return [value for name, _, value in arguments if name == flag]


def _may_list(dump, deployment, obj, can_read):
    rights = [dump.find(kind, obj.namespace, f"{deployment.name}-reader") for kind in ("Role", "RoleBinding")]
    is_loaded = deployment.kind == "Deployment" and obj.kind in ("ConfigMap", "Secret")
    return is_loaded and all(right and can_read(right) for right in rights)


def _mentions(referrer, obj):
    pod = _pod_spec(referrer) if referrer.kind == "Deployment" else {}
    words = [*_flag_values(pod, "--load"), *referrer.spec.get("notes", ())]
    return f"{obj.namespace}/{obj.name}" in words or (obj.name in words and referrer.namespace == obj.namespace)
