"""The controllers that copy labels and annotations, replace Pods, and delete without an ownerReference."""

from tests.generated.building import SLOW
from tests.generated.case import GITOPS_FINALIZERS, KINDS
from tests.generated.oracle import gitops
from tests.generated.oracle.objects import REVISION, REVISION_HISTORY, Dump, Object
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
    _prune(server)
    for volume in list(server.objects["persistentvolumes"].values()):
        if "claimRef" in volume["spec"]:
            _reconcile_volume(server, volume)
    for secret in _alive(server, "secrets"):
        account = secret["metadata"].get("annotations", {}).get("kubernetes.io/service-account.name")
        if account and not server.get(_beside(secret, "serviceaccounts", account)):
            server.delete(_beside(secret, "secrets"))


def _reconcile_deployment(server, deployment):
    """Each Pod template has a ReplicaSet. The current one gets the next revision and the Deployment's annotations."""
    owner, template = Object(deployment), deployment["spec"]["template"]
    name = f"{owner.name}-{template['spec']['containers'][0]['image']}"
    history = [one for one in map(Object, _alive(server, "replicasets")) if owner.uid in one.owner_uids]
    current = next((one.revision for one in history if one.name == name), 0)
    revision = max([current, *(one.revision + 1 for one in history if one.name != name), 1])
    address = _beside(deployment, "deployments")
    if owner.revision != revision:
        deployment = server.patch(address, {"metadata": {"annotations": {REVISION: str(revision)}}})[1]
    for reused in (one for one in history if one.name == name and current != revision):
        numbers = ",".join(filter(None, (reused.annotations.get(REVISION_HISTORY), str(current))))
        server.patch(_beside(reused.body, "replicasets"), {"metadata": {"annotations": {REVISION_HISTORY: numbers}}})
    metadata = {"labels": template["metadata"].get("labels"), **owned_by(deployment)}
    _copy(server, deployment, "replicasets", ("annotations",), metadata, name, spec=owner.spec)
    for replica_set in history:
        if replica_set.spec["replicas"] != (wanted := owner.spec["replicas"] * (replica_set.name == name)):
            server.patch(_beside(replica_set.body, "replicasets"), {"spec": {"replicas": wanted}})


def _reconcile_replica_set(server, replica_set):
    """With no kubelet, the Pod stays Pending."""
    metadata, spec = owned_by(replica_set), replica_set["spec"]
    pods = [pod for pod in _alive(server, "pods") if replica_set["metadata"]["uid"] in Object(pod).owner_uids]
    for pod in pods[spec["replicas"] :]:
        server.delete(_beside(pod, "pods"))
    if spec["replicas"] and not pods:
        metadata["name"] = f"{replica_set['metadata']['name']}-{len(server.gone)}"
        body = spec["template"] | {"metadata": spec["template"]["metadata"] | metadata, "status": {"phase": "Pending"}}
        server.create(_beside(replica_set, "pods"), body)


def _reconcile_volume(server, volume):
    """Bind a volume to the claim that it is reserved for. Once that claim is gone, release the volume or delete it."""
    name, reference = volume["metadata"]["name"], volume["spec"]["claimRef"]
    address = Address("persistentvolumes", "", name)
    claim = server.get(claim_address := Address("persistentvolumeclaims", reference["namespace"], reference["name"]))
    uid = claim and claim["spec"].get("volumeName", name) == name and claim["metadata"]["uid"]
    if uid and reference.get("uid", uid) == uid:
        server.patch(address, {"spec": {"claimRef": {"uid": uid}}, "status": {"phase": "Bound"}})
        server.patch(claim_address, {"spec": {"volumeName": name}, "status": {"phase": "Bound"}})
        return
    if claim and "status" not in claim:
        server.patch(claim_address, {"status": {"phase": "Pending"}})
    if "uid" in reference and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
        server.patch(address, {"metadata": {"finalizers": None}})
        server.delete(address)
    else:
        server.patch(address, {"status": {"phase": "Released" if "uid" in reference else "Available"}})


def _prune(server):
    """Do what Argo CD and Flux do when one of their objects is deleted. A slow one stops after claims and Secrets."""
    managers = (obj for kind in GITOPS_FINALIZERS for obj in server.objects[KINDS[kind].plural].values())
    deleted = (Object(obj) for obj in managers if "deletionTimestamp" in obj["metadata"] and _has_finalizer(obj))
    if not (manager := next((one for one in deleted if one.labels.get(SLOW) != "begun"), None)):
        return
    for obj in sorted(gitops.pruned(Dump(server.all(), None), manager), key=str):
        if SLOW not in manager.labels or (obj.kind in ("PersistentVolumeClaim", "Secret") and not obj.is_release):
            server.delete(Address(obj.plural, obj.namespace, obj.name))
    address = _beside(manager.body, manager.plural)
    others = [one for one in Object(server.get(address)).finalizers if one != GITOPS_FINALIZERS[manager.kind]]
    metadata = {"labels": {SLOW: "begun"}} if SLOW in manager.labels else {"finalizers": others}
    server.patch(address, {"metadata": metadata})
    reconcile(server)


def _has_finalizer(manager):
    return GITOPS_FINALIZERS[manager["kind"]] in manager["metadata"].get("finalizers", ())


def _copy(server, original, plural, parts, metadata=None, name=None, **fields):
    """Make sure that an object exists, by default of the same name, and has the original's labels or annotations."""
    address, copied = _beside(original, plural, name), {part: original["metadata"].get(part, {}) for part in parts}
    if not (copy := server.get(address)):
        server.create(address, {"metadata": {"name": address.name, **copied, **(metadata or {})}, **fields})
    elif not all(copied[part].items() <= copy["metadata"].get(part, {}).items() for part in parts):
        server.patch(address, {"metadata": copied})


def _alive(server, plural):
    return [obj for obj in server.objects[plural].values() if "deletionTimestamp" not in obj["metadata"]]


def _beside(obj, plural, name=None):
    return Address(plural, obj["metadata"]["namespace"], name or obj["metadata"]["name"])
