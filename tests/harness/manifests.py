"""Objects as a dump of a cluster has them, for the tests that need no cluster."""

from datetime import UTC, datetime

BORN = datetime(2025, 1, 1, tzinfo=UTC)

_KINDS = {
    "apps/v1": "Deployment StatefulSet ReplicaSet",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "Job CronJob",
    "networking.k8s.io/v1": "Ingress",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
    "snapshot.storage.k8s.io/v1": "VolumeSnapshot",
    "argoproj.io/v1alpha1": "Rollout",
    "example.com/v1": "Widget",
}
_API_VERSIONS = {kind: api_version for api_version, kinds in _KINDS.items() for kind in kinds.split()}


def manifest(kind, name, namespace="shop", labels=None, annotations=None, created=BORN, metadata=None, **fields):
    """The reader of manifests ignores the namespace of a cluster-scoped kind."""
    given = {"labels": labels, "annotations": annotations} | (metadata or {})
    identity = {"name": name, "namespace": namespace, "uid": f"{kind}-{name}", "creationTimestamp": created.isoformat()}
    metadata = identity | {key: value for key, value in given.items() if value}
    return {"apiVersion": _API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}
