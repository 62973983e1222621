"""The oracle's model of use: which objects reference an object, and which only hint that they use it."""

import json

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


def referenced_by(dump, referrer, config):
    """Return the live objects that `referrer` references."""
    pod, names = _pod_spec(referrer), []
    for volume in pod.get("volumes", ()):
        names += [(kind, {"name": volume[key][field]}) for key, (kind, field) in _VOLUMES.items() if key in volume]
    if "serviceAccountName" in pod:
        names.append(("ServiceAccount", {"name": pod["serviceAccountName"]}))
    keys = _CUSTOM_KEYS | ({"peer": "Gizmo"} if "references" in config else {})
    for part in referrer.spec.get("parts", ()):
        names += [(kind, part[key]) for key, kind in keys.items() if key in part]
    found = (dump.find(kind, name.get("namespace", referrer.namespace), name["name"]) for kind, name in names)
    # What a custom resource says about its own owner is not inferred to be a reference.
    return {obj for obj in found if obj and (pod or obj.kind == "Gizmo" or obj.uid not in referrer.owner_uids)}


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
        obj in referenced_by(dump, other, config) or _mentions(other, obj)
        for other in dump
        if can_read(other) and not other.is_terminating
    )


def is_surely_unused(dump, obj):
    """Whether nothing at all suggests use. Between this and `is_surely_used`, the sweeper may decide either way."""
    if obj.owner_uids or obj.is_token or "meta.helm.sh/release-name" in obj.annotations:
        return False
    if obj.kind == "Namespace":
        return not any(other.namespace == obj.name for other in dump)
    if is_surely_used(dump, obj, {}, lambda other: True):
        return False
    return not any(obj.name in json.dumps(other.spec) for other in dump)


def _pod_spec(obj):
    if obj.kind == "Pod":
        return {} if obj.phase == "Succeeded" else obj.spec
    return obj.spec.get("template", {}).get("spec", {})


def _mentions(referrer, obj):
    pod = _pod_spec(referrer) if referrer.kind == "Deployment" else {}
    containers = [*pod.get("containers", ()), *pod.get("initContainers", ())]
    words = [argument.partition("=")[2] for container in containers for argument in container.get("args", ())]
    words += referrer.spec.get("notes", ())
    return f"{obj.namespace}/{obj.name}" in words or (obj.name in words and referrer.namespace == obj.namespace)
