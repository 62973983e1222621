"""Discovery without a cluster: the built-in kinds, the CRDs in the files, and a guess for the rest."""

from collections.abc import Iterator, Sequence

from sweeper.model.objects import Json, field, walk
from sweeper.model.resources import Catalog, Resource
from sweeper.model.text import plural

# A star marks a cluster-scoped kind; short names follow a colon.
_BUILT_IN = {
    "v1": "ConfigMap:cm Endpoints:ep Event:ev LimitRange:limits *Namespace:ns *Node:no PersistentVolumeClaim:pvc "
    "*PersistentVolume:pv Pod:po PodTemplate ReplicationController:rc ResourceQuota:quota Secret ServiceAccount:sa "
    "Service:svc",
    "admissionregistration.k8s.io/v1": "*MutatingWebhookConfiguration *ValidatingAdmissionPolicy "
    "*ValidatingAdmissionPolicyBinding *ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1": "*CustomResourceDefinition:crd:crds",
    "apiregistration.k8s.io/v1": "*APIService",
    "apps/v1": "ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts",
    "autoscaling/v2": "HorizontalPodAutoscaler:hpa",
    "batch/v1": "CronJob:cj Job",
    "certificates.k8s.io/v1": "*CertificateSigningRequest:csr",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "flowcontrol.apiserver.k8s.io/v1": "*FlowSchema *PriorityLevelConfiguration",
    "networking.k8s.io/v1": "*IngressClass Ingress:ing *IPAddress:ip NetworkPolicy:netpol *ServiceCIDR",
    "node.k8s.io/v1": "*RuntimeClass",
    "policy/v1": "PodDisruptionBudget:pdb",
    "rbac.authorization.k8s.io/v1": "*ClusterRoleBinding *ClusterRole RoleBinding Role",
    "resource.k8s.io/v1": "*DeviceClass ResourceClaim ResourceClaimTemplate *ResourceSlice",
    "scheduling.k8s.io/v1": "*PriorityClass:pc",
    "storage.k8s.io/v1": "*CSIDriver *CSINode CSIStorageCapacity *StorageClass:sc *VolumeAttachment "
    "*VolumeAttributesClass:vac",
    "cleaner.vtex.io/v1alpha1": "ConditionalTTL:cttl",
}


def catalog_for(manifests: Sequence[Json]) -> Catalog:
    known = [*_built_in(), *(resource for manifest in manifests for resource in _defined_by(manifest))]
    versions = {(resource.api_version, resource.kind): resource for resource in reversed(known)}
    kinds = {(resource.group, resource.kind): resource for resource in reversed(known)}
    for manifest in manifests:
        api_version, kind = manifest["apiVersion"], manifest["kind"]
        if (api_version, kind) not in versions:
            like = kinds.get((api_version.rpartition("/")[0], kind)) or Resource(
                api_version, plural(kind.lower()), kind
            )
            versions[api_version, kind] = Resource(api_version, like.plural, kind, namespaced=like.namespaced)
            known.append(versions[api_version, kind])
    return Catalog(known, partial=True)


def _built_in() -> Iterator[Resource]:
    for api_version, entries in _BUILT_IN.items():
        for entry in entries.split():
            kind, *short_names = entry.lstrip("*").split(":")
            yield Resource(api_version, plural(kind.lower()), kind, namespaced=entry[0] != "*", aliases=short_names)


def _defined_by(manifest: Json) -> Iterator[Resource]:
    if manifest["kind"] == "CustomResourceDefinition":
        for version in walk(manifest, "spec.versions.name"):
            yield Resource(
                f"{field(manifest, 'spec.group')}/{version}",
                str(field(manifest, "spec.names.plural")),
                str(field(manifest, "spec.names.kind")),
                namespaced=field(manifest, "spec.scope") != "Cluster",
                aliases=map(str, walk(manifest, "spec.names.shortNames")),
            )
