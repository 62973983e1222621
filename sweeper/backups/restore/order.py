"""Which saved objects are created, and in which order."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sweeper.backups.saved import Place, Saved, type_of
from sweeper.decide.helm.record import DELETE_EVENTS
from sweeper.model.objects import Object, Owner

_RBAC, _ADMISSION = ".rbac.authorization.k8s.io", ".admissionregistration.k8s.io"
_ANY_OTHER = "*"
_TIERS = (
    "Namespace CustomResourceDefinition.apiextensions.k8s.io PriorityClass.scheduling.k8s.io RuntimeClass.node.k8s.io "
    "StorageClass.storage.k8s.io VolumeAttributesClass.storage.k8s.io IngressClass.networking.k8s.io "
    f"DeviceClass.resource.k8s.io CSIDriver.storage.k8s.io PersistentVolume ClusterRole{_RBAC}",
    # A token without its account is deleted at once, and only an existing Role can be bound without the right `bind`.
    f"ServiceAccount Role{_RBAC} NetworkPolicy.networking.k8s.io",
    # Before their owners, which would otherwise make a new password or an empty claim.
    f"Secret ConfigMap PersistentVolumeClaim Service RoleBinding{_RBAC} ClusterRoleBinding{_RBAC} "
    "ResourceClaim.resource.k8s.io ResourceClaimTemplate.resource.k8s.io",
    # A LimitRange would change or refuse a Pod that is older than it, but the Pods of workloads need its defaults.
    "Pod",
    "LimitRange",
    "Deployment.apps StatefulSet.apps DaemonSet.apps ReplicaSet.apps ReplicationController Job.batch CronJob.batch",
    _ANY_OTHER,
    # These refuse other objects, all the more while their counts are unknown or their servers are starting.
    f"ResourceQuota APIService.apiregistration.k8s.io MutatingWebhookConfiguration{_ADMISSION} "
    f"ValidatingWebhookConfiguration{_ADMISSION} ValidatingAdmissionPolicyBinding{_ADMISSION} "
    f"MutatingAdmissionPolicyBinding{_ADMISSION}",
)
_TIER = {name: number for number, names in enumerate(_TIERS) for name in names.split()}

# All else that such a controller owns was put there by someone else, or holds data, as a StatefulSet's claims do.
_MAKES = {
    "Deployment.apps": ("ReplicaSet.apps",),
    "ReplicaSet.apps": ("Pod",),
    "ReplicationController": ("Pod",),
    "StatefulSet.apps": ("Pod", "ControllerRevision.apps"),
    "DaemonSet.apps": ("Pod", "ControllerRevision.apps"),
    "CronJob.batch": ("Job.batch",),
    "Job.batch": ("Pod",),
    "Pod": ("ResourceClaim.resource.k8s.io", "PersistentVolumeClaim"),
    "Service": ("EndpointSlice.discovery.k8s.io",),
    "Endpoints": ("EndpointSlice.discovery.k8s.io",),
}


def maker_of(obj: Object) -> Owner | None:
    """The built-in controller that makes this object anew. Nothing is known about an operator's."""
    own_type = type_of(obj.resource.api_version, obj.resource.kind)
    owner = next((it for it in obj.owners if it.controller), None)
    if not owner or own_type not in _MAKES.get(type_of(owner.api_version, owner.kind), ()):
        return None
    if own_type == "PersistentVolumeClaim":  # An ephemeral volume's claim is named after its Pod.
        return owner if obj.name.startswith(f"{owner.name}-") else None
    if own_type == "EndpointSlice.discovery.k8s.io":
        return owner if obj.labels.get("endpointslice.kubernetes.io/managed-by", "").endswith(".k8s.io") else None
    return owner


def made_anew(objects: Collection[Saved]) -> dict[Place, str]:
    """Says of each object that need not be restored who makes it."""
    restored = {it.obj.uid for it in objects}
    selecting = {it.place[1:] for it in objects if it.selects_pods}
    makers = {}
    for it in objects:
        if (owner := maker_of(it.obj)) and owner.uid in restored:
            makers[it.place] = f"its {owner.kind}"
        elif it.type == "Endpoints" and it.place[1:] in selecting:
            makers[it.place] = "its Service"
        elif (it.type, it.obj.name) == ("ConfigMap", "kube-root-ca.crt"):
            makers[it.place] = "Kubernetes"
        elif it.type == "Pod" and "kubernetes.io/config.mirror" in it.obj.annotations:
            makers[it.place] = "its node"
        elif it.type in ("Job.batch", "Pod") and _is_delete_hook(it.obj):
            makers[it.place] = "it is a delete hook, and must not run now: at the next uninstall, Helm"
    return makers


def _is_delete_hook(obj: Object) -> bool:
    return any(event in obj.annotations.get("helm.sh/hook", "").lower() for event in DELETE_EVENTS)


def restricts_others(saved: Saved) -> bool:
    return _TIER.get(saved.type) == len(_TIERS) - 1


def in_waves(objects: Sequence[Saved]) -> list[list[Saved]]:
    """The objects of one wave need nothing from each other. Within a tier, owners come first."""
    by_uid = {it.obj.uid: it.obj for it in objects}

    def depth(obj: Object) -> int:
        above: set[str] = set()
        while owner := next((it.uid for it in obj.owners if it.uid in by_uid and it.uid not in above), None):
            above.add(owner)
            obj = by_uid[owner]
        return len(above)

    waves = defaultdict(list)
    for it in sorted(objects, key=lambda it: it.place):
        waves[_TIER.get(it.type, _TIER[_ANY_OTHER]), depth(it.obj)].append(it)
    return [waves[key] for key in sorted(waves)]
