"""The controllers that copy labels and annotations, replace Pods, and delete without an ownerReference."""

from tests.harness.objects import owned_by
from tests.simulation.server import Address


def reconcile(server):
    for deployment in _alive(server, "deployments"):
        _reconcile_deployment(server, deployment)
    for replica_set in _alive(server, "replicasets"):
        _reconcile_replica_set(server, replica_set)
    for service in _alive(server, "services"):
        if "selector" in service["spec"]:
            _copy(server, service, "endpoints", ("labels",))
    for gizmo in _alive(server, "gizmos"):
        if gizmo.get("spec", {}).get("operated"):  # As many operators do, this one copies all to what it makes.
            _copy(server, gizmo, "configmaps", ("labels", "annotations"), owned_by(gizmo), data={"team": "shop"})
    for secret in _alive(server, "secrets"):
        account = secret["metadata"].get("annotations", {}).get("kubernetes.io/service-account.name")
        if account and not server.get(_beside(secret, "serviceaccounts", account)):
            server.delete(_beside(secret, "secrets"))


def _reconcile_deployment(server, deployment):
    """The ReplicaSet gets the labels of the Pod template, and the annotations of the Deployment."""
    metadata = {"labels": deployment["spec"]["template"]["metadata"].get("labels"), **owned_by(deployment)}
    _copy(server, deployment, "replicasets", ("annotations",), metadata, spec=deployment["spec"])


def _reconcile_replica_set(server, replica_set):
    """With no kubelet, the Pod stays Pending."""
    metadata, template = owned_by(replica_set), replica_set["spec"]["template"]
    if not any(pod["metadata"].get("ownerReferences") == metadata["ownerReferences"] for pod in _alive(server, "pods")):
        metadata["name"] = f"{replica_set['metadata']['name']}-{len(server.gone)}"
        body = {"metadata": template["metadata"] | metadata, "spec": template["spec"], "status": {"phase": "Pending"}}
        server.create(_beside(replica_set, "pods"), body)


def _copy(server, original, plural, parts, metadata=None, **fields):
    """Make sure that an object of the same name exists, and has the original's labels or annotations."""
    address, copied = _beside(original, plural), {part: original["metadata"].get(part, {}) for part in parts}
    if not (copy := server.get(address)):
        server.create(address, {"metadata": {"name": address.name, **copied, **(metadata or {})}, **fields})
    elif not all(copied[part].items() <= copy["metadata"].get(part, {}).items() for part in parts):
        server.patch(address, {"metadata": copied})


def _alive(server, plural):
    return [obj for obj in server.objects[plural].values() if "deletionTimestamp" not in obj["metadata"]]


def _beside(obj, plural, name=None):
    return Address(plural, obj["metadata"]["namespace"], name or obj["metadata"]["name"])
