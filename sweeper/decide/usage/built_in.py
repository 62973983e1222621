"""The fields of Kubernetes' own kinds that refer to another object, and where add-ons keep a Pod's spec."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from sweeper.decide.usage.use import ANY_NAMESPACE, Use
from sweeper.model import keys
from sweeper.model.objects import Object, field, walk, without_ordinal
from sweeper.model.resources import ACCOUNTS, CLAIMS, CONFIG_MAPS, SECRETS, SERVICES

STORAGE_CLASSES, PRIORITY_CLASSES = "storageclasses.storage.k8s.io", "priorityclasses.scheduling.k8s.io"
RUNTIME_CLASSES, INGRESS_CLASSES = "runtimeclasses.node.k8s.io", "ingressclasses.networking.k8s.io"
DEVICE_CLASSES, ATTRIBUTES_CLASSES = "deviceclasses.resource.k8s.io", "volumeattributesclasses.storage.k8s.io"
_CLASSES = (STORAGE_CLASSES, PRIORITY_CLASSES, RUNTIME_CLASSES, INGRESS_CLASSES, DEVICE_CLASSES, ATTRIBUTES_CLASSES)
RESOURCE_CLAIMS, RESOURCE_CLAIM_TEMPLATES = "resourceclaims.resource.k8s.io", "resourceclaimtemplates.resource.k8s.io"
INGRESSES = "ingresses.networking.k8s.io"

# Two references are to a pattern of names. `names_for` gives the patterns that an object matches.
_ANY_ORDINAL = "*"
_UNLESS_TOKEN = " (unless it is a token)"
_KINDS = {CONFIG_MAPS: "ConfigMap", SECRETS: "Secret", CLAIMS: "PersistentVolumeClaim"}

Fields = dict[str, str]
"""For each dotted path, the resource that it refers to. The value there is a name, or a mapping that has one."""


def _under(prefix: str, fields: Fields) -> Fields:
    return {f"{prefix}.{path}": target for path, target in fields.items()}


_CONTAINER = {
    "env.valueFrom.configMapKeyRef": CONFIG_MAPS,
    "env.valueFrom.secretKeyRef": SECRETS,
    "envFrom.configMapRef": CONFIG_MAPS,
    "envFrom.secretRef": SECRETS,
}
_STORAGE = {"storageClassName": STORAGE_CLASSES, "volumeAttributesClassName": ATTRIBUTES_CLASSES}
_CLAIM_SPEC = {**_STORAGE, "dataSource": CLAIMS, "dataSourceRef": CLAIMS}
_RESOURCE_CLAIM_SPEC = {
    "devices.requests.exactly.deviceClassName": DEVICE_CLASSES,
    "devices.requests.firstAvailable.deviceClassName": DEVICE_CLASSES,
    "devices.requests.deviceClassName": DEVICE_CLASSES,  # in v1beta1
}
_DRIVERS = {
    "azureFile": SECRETS,
    "csi.nodePublishSecretRef": SECRETS,
    **{
        f"{driver}.secretRef": SECRETS
        for driver in ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
    },
}
_POD_VOLUME = {
    "configMap": CONFIG_MAPS,
    "projected.sources.configMap": CONFIG_MAPS,
    "secret.secretName": SECRETS,
    "projected.sources.secret": SECRETS,
    "persistentVolumeClaim.claimName": CLAIMS,
    **_under("ephemeral.volumeClaimTemplate.spec", _CLAIM_SPEC),
    **_DRIVERS,
}
_POD_SPEC = {
    "imagePullSecrets": SECRETS,
    "serviceAccountName": ACCOUNTS,
    "serviceAccount": ACCOUNTS,
    "priorityClassName": PRIORITY_CLASSES,
    "runtimeClassName": RUNTIME_CLASSES,
    "resourceClaims.resourceClaimName": RESOURCE_CLAIMS,
    "resourceClaims.resourceClaimTemplateName": RESOURCE_CLAIM_TEMPLATES,
    **_under("volumes", _POD_VOLUME),
    **_under("containers", _CONTAINER),
    **_under("initContainers", _CONTAINER),
    **_under("ephemeralContainers", _CONTAINER),
}
_VOLUME_SPEC = {
    **_STORAGE,
    **{
        f"csi.{step}SecretRef": SECRETS for step in ("controllerExpand", "controllerPublish", "nodeExpand", "nodeStage")
    },
    **_DRIVERS,
}

WORKLOADS = {
    "pods": "spec",
    "podtemplates": "template.spec",
    "replicationcontrollers": "spec.template.spec",
    "deployments.apps": "spec.template.spec",
    "replicasets.apps": "spec.template.spec",
    "statefulsets.apps": "spec.template.spec",
    "daemonsets.apps": "spec.template.spec",
    "jobs.batch": "spec.template.spec",
    "cronjobs.batch": "spec.jobTemplate.spec.template.spec",
}
"""For each kind of workload, the path of its Pod spec."""
WITH_SETTINGS = frozenset([*WORKLOADS, INGRESSES])
"""The kinds whose flags, variables or annotations may name an object that a program then reads through the API."""
_POD_SPECS = WORKLOADS | {
    "rollouts.argoproj.io": "spec.template.spec",
    "experiments.argoproj.io": "spec.templates.template.spec",
    "analysistemplates.argoproj.io": "spec.metrics.provider.job.spec.template.spec",
    "scaledjobs.keda.sh": "spec.jobTargetRef.template.spec",
    "services.serving.knative.dev": "spec.template.spec",
    "configurations.serving.knative.dev": "spec.template.spec",
    "revisions.serving.knative.dev": "spec",
    "containersources.sources.knative.dev": "spec.template.spec",
    "jobsinks.sinks.knative.dev": "spec.job.spec.template.spec",
    "deploymentconfigs.apps.openshift.io": "spec.template.spec",
    # These have a Pod's fields among their own.
    "prometheuses.monitoring.coreos.com": "spec",
    "prometheusagents.monitoring.coreos.com": "spec",
    "alertmanagers.monitoring.coreos.com": "spec",
    "thanosrulers.monitoring.coreos.com": "spec",
}
_OTHER_FIELDS = {
    "statefulsets.apps": _under("spec.volumeClaimTemplates.spec", _CLAIM_SPEC),
    ACCOUNTS: {"imagePullSecrets": SECRETS},
    CLAIMS: _under("spec", _CLAIM_SPEC),
    RESOURCE_CLAIMS: _under("spec", _RESOURCE_CLAIM_SPEC),
    RESOURCE_CLAIM_TEMPLATES: _under("spec.spec", _RESOURCE_CLAIM_SPEC),
    "persistentvolumes": _under("spec", _VOLUME_SPEC),
    "volumeattachments.storage.k8s.io": _under("spec.source.inlineVolumeSpec", _VOLUME_SPEC),
    INGRESSES: {"spec.tls.secretName": SECRETS, "spec.ingressClassName": INGRESS_CLASSES},
    INGRESS_CLASSES: {"spec.parameters": CONFIG_MAPS},
    "validatingwebhookconfigurations.admissionregistration.k8s.io": {"webhooks.clientConfig.service": SERVICES},
    "mutatingwebhookconfigurations.admissionregistration.k8s.io": {"webhooks.clientConfig.service": SERVICES},
    # Only the policy says which kind the parameter is. Among the kinds here, it is in practice a ConfigMap.
    "validatingadmissionpolicybindings.admissionregistration.k8s.io": {"spec.paramRef": CONFIG_MAPS},
    "mutatingadmissionpolicybindings.admissionregistration.k8s.io": {"spec.paramRef": CONFIG_MAPS},
    "apiservices.apiregistration.k8s.io": {"spec.service": SERVICES},
    "customresourcedefinitions.apiextensions.k8s.io": {"spec.conversion.webhook.clientConfig.service": SERVICES},
}
FIELDS: dict[str, Fields] = {
    name: (_under(_POD_SPECS[name], _POD_SPEC) if name in _POD_SPECS else {}) | _OTHER_FIELDS.get(name, {})
    for name in _POD_SPECS | _OTHER_FIELDS
}

REFERRERS: dict[str, list[str]] = {
    target: [name for name, fields in FIELDS.items() if target in fields.values()]
    for target in (
        CONFIG_MAPS,
        SECRETS,
        CLAIMS,
        ACCOUNTS,
        SERVICES,
        RESOURCE_CLAIMS,
        RESOURCE_CLAIM_TEMPLATES,
        *_CLASSES,
    )
}
"""For each resource that can be referred to, the resources that can refer to it."""
REFERRERS[SECRETS].append(STORAGE_CLASSES)  # in its `parameters`
REFERRERS[CONFIG_MAPS].append(INGRESSES)  # in its annotations

ESSENTIAL = {
    CONFIG_MAPS: (*WORKLOADS,),
    CLAIMS: (*WORKLOADS,),
    ACCOUNTS: (*WORKLOADS,),
    SECRETS: (*WORKLOADS, INGRESSES, ACCOUNTS),
}
"""The referrers that every role for sweeping the resource must be able to list. A role may lack the others."""


def uses(obj: Object) -> Iterator[Use]:
    """The references that the object makes through the fields above, and those that Kubernetes implies."""
    home = obj.namespace if obj.resource.namespaced else field(obj.body, "spec.claimRef.namespace") or ANY_NAMESPACE
    found = [(target, value, False) for target, value in _implied(obj)]
    _collect(obj.body, _tree(obj.resource.name), True, found)
    for target, value, required in found:
        name, namespace = value, None
        if isinstance(value, dict):
            if value.get("kind") not in (None, _KINDS.get(target)):
                continue
            name = value.get("name") or value.get("secretName")
            namespace = value.get("namespace") or value.get("secretNamespace")
            required = required and value.get("optional") is not True
        if name:
            namespace = "" if target in _CLASSES else namespace or home
            yield Use(target, str(namespace), str(name), "built-in", required=required)


def names_for(target: Object) -> list[str]:
    """The object's name, and the patterns under which `uses` can report it."""
    if target.resource.name == CLAIMS and (stem := without_ordinal(target.name)):
        return [target.name, f"{stem}-{_ANY_ORDINAL}"]
    # An account must not hold its token, or a TTL could never end the access that the token gives.
    if target.resource.name == SECRETS and keys.TOKEN_ACCOUNT not in target.annotations:
        return [target.name, target.name + _UNLESS_TOKEN]
    return [target.name]


@cache
def _tree(kind: str) -> dict[str, Any]:
    """A kind's paths as nested mappings, so that an object is walked once and not once for each path."""
    root: dict[str, Any] = {}
    for path, target in FIELDS.get(kind, {}).items():
        *parents, leaf = path.split(".")
        node = root
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = target
    return root


def _collect(value: Any, tree: dict[str, Any] | str, required: bool, found: list[tuple[str, Any, bool]]) -> None:
    """Add the resource and value at each of the tree's paths to `found`, with whether the reference is required."""
    for element in value if isinstance(value, list) else [value]:
        if isinstance(tree, str):
            found.append((tree, element, required))
        elif isinstance(element, dict):
            for key in element.keys() & tree.keys():
                _collect(element[key], tree[key], element.get("optional") is not True, found)


def _implied(obj: Object) -> Iterator[tuple[str, Any]]:
    """The resource and name of each object that this one uses without a field that simply names it."""
    kind, body = obj.resource.name, obj.body
    for pod in walk(body, _POD_SPECS[kind]) if kind in _POD_SPECS else ():
        if isinstance(pod, dict) and not (pod.get("serviceAccountName") or pod.get("serviceAccount")):
            yield ACCOUNTS, "default"
    if kind == "pods":
        ephemeral = (volume for volume in walk(body, "spec.volumes") if field(volume, "ephemeral"))
        yield from ((CLAIMS, f"{obj.name}-{volume.get('name')}") for volume in ephemeral)
        # These claims are made for the Pod, from a template whose labels they get.
        for status in ("resourceClaimStatuses", "extendedResourceClaimStatus"):
            yield from ((RESOURCE_CLAIMS, name) for name in walk(body, f"status.{status}.resourceClaimName"))
    elif kind == "statefulsets.apps":
        # A claim beyond today's replicas has the data that a scale-up would return to.
        for name in walk(body, "spec.volumeClaimTemplates.metadata.name"):
            yield CLAIMS, f"{name}-{obj.name}-{_ANY_ORDINAL}"
    elif kind == ACCOUNTS:
        yield from ((SECRETS, f"{name}{_UNLESS_TOKEN}") for name in walk(body, "secrets.name"))
    elif kind == INGRESSES:
        yield INGRESS_CLASSES, obj.annotations.get("kubernetes.io/ingress.class")
    elif kind in (CLAIMS, "persistentvolumes"):
        yield STORAGE_CLASSES, obj.annotations.get("volume.beta.kubernetes.io/storage-class")
        yield ATTRIBUTES_CLASSES, field(body, "status.currentVolumeAttributesClassName")
        if kind != CLAIMS:  # Without this Secret, the provisioner can never delete the volume's storage.
            prefix = "volume.kubernetes.io/provisioner-deletion-secret"
            yield SECRETS, {key: obj.annotations.get(f"{prefix}-{key}") for key in ("name", "namespace")}
    elif kind == STORAGE_CLASSES and isinstance(parameters := field(body, "parameters"), dict):
        for key, name in parameters.items():
            if str(key).lower().endswith(("secret-name", "secretname")):
                namespace = str(parameters.get(f"{key}space", ""))
                # A namespace such as ${pvc.namespace} is filled in for each claim.
                yield SECRETS, {"name": name, "namespace": None if "$" in namespace else namespace}
