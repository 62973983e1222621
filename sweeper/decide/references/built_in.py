"""Every field of a built-in kind that names a ConfigMap, Secret, claim or ServiceAccount."""

from collections.abc import Iterator
from typing import Any

from sweeper.model.objects import Object, field, walk

CONFIG_MAPS, SECRETS, CLAIMS, ACCOUNTS = "configmaps", "secrets", "persistentvolumeclaims", "serviceaccounts"
ANY_ORDINAL = "*"

POD_SPECS = {
    ("v1", "Pod"): "spec",
    ("v1", "PodTemplate"): "template.spec",
    ("v1", "ReplicationController"): "spec.template.spec",
    ("apps/v1", "Deployment"): "spec.template.spec",
    ("apps/v1", "ReplicaSet"): "spec.template.spec",
    ("apps/v1", "StatefulSet"): "spec.template.spec",
    ("apps/v1", "DaemonSet"): "spec.template.spec",
    ("batch/v1", "Job"): "spec.template.spec",
    ("batch/v1", "CronJob"): "spec.jobTemplate.spec.template.spec",
}
_SECRET_FIELDS = {
    ("networking.k8s.io/v1", "Ingress"): "spec.tls.secretName",
    ("v1", "ServiceAccount"): "imagePullSecrets.name",
}
REFERRERS = {
    CONFIG_MAPS: (*POD_SPECS,),
    CLAIMS: (*POD_SPECS,),
    ACCOUNTS: (*POD_SPECS,),
    SECRETS: (*POD_SPECS, *_SECRET_FIELDS),
}

_CONTAINER_FIELDS = {
    "env.valueFrom.configMapKeyRef.name": CONFIG_MAPS,
    "env.valueFrom.secretKeyRef.name": SECRETS,
    "envFrom.configMapRef.name": CONFIG_MAPS,
    "envFrom.secretRef.name": SECRETS,
}
_VOLUME_FIELDS = {
    "configMap.name": CONFIG_MAPS,
    "projected.sources.configMap.name": CONFIG_MAPS,
    "persistentVolumeClaim.claimName": CLAIMS,
    "secret.secretName": SECRETS,
    "projected.sources.secret.name": SECRETS,
    "azureFile.secretName": SECRETS,
    "csi.nodePublishSecretRef.name": SECRETS,
    **{
        f"{driver}.secretRef.name": SECRETS
        for driver in ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
    },
}
POD_FIELDS = {
    "imagePullSecrets.name": SECRETS,
    **{f"volumes.{path}": target for path, target in _VOLUME_FIELDS.items()},
    **{
        f"{containers}.{path}": target
        for containers in ("containers", "initContainers", "ephemeralContainers")
        for path, target in _CONTAINER_FIELDS.items()
    },
}


def _tree(fields: dict[str, str]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for path, target in fields.items():
        *parents, leaf = path.split(".")
        node = root
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = target
    return root


_POD_TREE = _tree(POD_FIELDS)  # one walk per Pod, not one per field


def uses(obj: Object) -> Iterator[tuple[str, str]]:
    """The (resource, name) of all that the object needs from its own namespace."""
    kind = (obj.resource.api_version, obj.resource.kind)
    if kind in _SECRET_FIELDS:
        yield from ((SECRETS, name) for name in walk(obj.body, _SECRET_FIELDS[kind]))
    if kind not in POD_SPECS or _finished(obj) or not isinstance(pod := field(obj.body, POD_SPECS[kind]), dict):
        return
    found: list[tuple[str, str]] = []
    _collect(pod, _POD_TREE, found)
    yield from found
    yield ACCOUNTS, pod.get("serviceAccountName") or pod.get("serviceAccount") or "default"
    for volume in walk(pod, "volumes"):
        if template := field(volume, "ephemeral.volumeClaimTemplate"):
            yield from _cloned_claims(template)
            if obj.resource.kind == "Pod":
                yield CLAIMS, f"{obj.name}-{volume.get('name')}"
    if obj.resource.kind == "StatefulSet":
        for template in walk(obj.body, "spec.volumeClaimTemplates"):
            yield from _cloned_claims(template)
            # Claims beyond today's replicas hold the data that a scale-up returns to.
            yield CLAIMS, f"{field(template, 'metadata.name')}-{obj.name}-{ANY_ORDINAL}"


def names_for(target: Object) -> list[str]:
    """The names under which `uses` can report this object."""
    stem, _, ordinal = target.name.rpartition("-")
    numbered = target.resource.name == CLAIMS and ordinal.isdecimal()
    return [target.name, f"{stem}-{ANY_ORDINAL}"] if numbered else [target.name]


def _collect(value: Any, tree: dict[str, Any] | str, found: list[tuple[str, str]]) -> None:
    if isinstance(tree, str):
        found.append((tree, value))
    elif isinstance(value, list):
        for element in value:
            _collect(element, tree, found)
    elif isinstance(value, dict):
        for key in value.keys() & tree.keys():
            _collect(value[key], tree[key], found)


def _cloned_claims(template: Any) -> Iterator[tuple[str, str]]:
    for source in (*walk(template, "spec.dataSource"), *walk(template, "spec.dataSourceRef")):
        if field(source, "kind") == "PersistentVolumeClaim":
            yield CLAIMS, field(source, "name")


def _finished(obj: Object) -> bool:
    if obj.resource.kind == "Pod":
        return field(obj.body, "status.phase") in ("Succeeded", "Failed")
    return obj.resource.kind == "Job" and any(
        field(condition, "type") in ("Complete", "Failed") and field(condition, "status") == "True"
        for condition in walk(obj.body, "status.conditions")
    )
