"""What is deleted without an ownerReference, and the guards that must see the whole cascade, on a real cluster."""

import pytest

from tests.decide.test_cascade_on_a_cluster import HELM
from tests.harness import objects
from tests.harness.control_plane import CONTROLLERS, control_plane
from tests.harness.kube import EXPIRED, eventually
from tests.harness.objects import CLAIM, KEEP, owned_by, pod, workload


@pytest.fixture(scope="module")
def plane():
    with control_plane(f"{CONTROLLERS},serviceaccount-token,endpoint") as started:
        yield started


def body(kind, name, metadata=None, **fields):
    api_version = "apps/v1" if kind == "Deployment" else "v1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def mounting_secret(name):
    return pod(volumes=[{"name": "secret", "secret": {"secretName": name}}])


def account_with_token(kube, name, labels=None):
    kube.create("ServiceAccount", name, EXPIRED)
    annotations = {"kubernetes.io/service-account.name": name}
    kube.create("Secret", name, labels=labels, annotations=annotations, type="kubernetes.io/service-account-token")
    eventually(lambda: "token" in kube.get("Secret", name).get("data", {}))


def service_with_endpoints(kube, name, labels=None):
    kube.create("Service", name, EXPIRED, spec={"ports": [{"port": 80}]})
    kube.create("Endpoints", name, labels=labels, subsets=[{"addresses": [{"ip": "10.1.2.3"}]}])


@pytest.mark.parametrize("backups", [(), ("--backup-dir", "saved")])
def test_kept_tokens_and_endpoints_hold_what_they_are_deleted_with(kube, sweeper, backups):
    for name, labels in (("kept", KEEP), ("plain", None)):
        account_with_token(kube, f"{name}-account", labels)
        service_with_endpoints(kube, f"{name}-service", labels)
    kube.create("Deployment", "reader", spec=workload(mounting_secret("plain-account")))
    result = sweeper.run(*backups)
    assert [result.verdict(name) for name in ("kept-account", "kept-service")] == [("held", "Keep")] * 2
    assert [result.states[name] for name in ("plain-account", "plain-service")] == ["deleted"] * 2
    # The controllers do what the model says.
    eventually(lambda: kube.names("Secret") == ["kept-account"] and kube.names("Endpoints") == ["kept-service"])


def test_a_release_whose_objects_another_has_adopted_is_held(plane, kube, sweeper, install_expired, tmp_path):
    adopted = [body("PersistentVolumeClaim", "data", spec=CLAIM), body("Deployment", "web", spec=workload())]
    old = install_expired("old", *adopted)
    objects.install_release(plane, tmp_path, kube.namespace, "new", "--take-ownership", manifests=adopted)
    item = sweeper.run(config=HELM).item(old)
    assert (item["state"], item["reason"]) == ("held", "InUse")
    assert f"the Helm release {kube.namespace}/new has adopted it" in item["message"]
    assert kube.alive("PersistentVolumeClaim", "data") and kube.alive("Deployment", "web")


def test_what_has_another_resource_policy_stays_and_keeps_what_it_uses(kube, sweeper, install_expired):
    policy = {"annotations": {"helm.sh/resource-policy": "delete"}}
    web = body("Deployment", "web", policy, spec=workload(mounting_secret("db")))
    using = install_expired("using", web, body("Secret", "db"))
    alone = install_expired("alone", body("ConfigMap", "left", policy), body("ConfigMap", "gone"))
    result = sweeper.run(config=HELM)
    assert result.verdict(using) == ("held", "InUse") and result.states[alone] == "deleted"
    assert f"it leaves behind ConfigMap {kube.namespace}/left" in result.item(alone)["message"]
    assert kube.names("ConfigMap") == ["left"] and kube.alive("Secret", "db")


def test_a_hold_on_a_label_holds_a_release_with_such_a_claim(kube, sweeper, install_expired):
    claim = body("PersistentVolumeClaim", "data", {"labels": {"legal-hold": "yes"}}, spec=CLAIM)
    release = install_expired("app", claim)
    config = HELM | {"holds": [{"name": "legal", "selector": "legal-hold"}]}
    assert sweeper.run(config=config).verdict(release) == ("held", "Hold")
    assert kube.alive("PersistentVolumeClaim", "data")


def test_a_hold_on_namespaces_holds_whatever_would_delete_one(kube, sweeper, everywhere, install_expired):
    frozen, names = {"frozen": "yes"}, [f"{kube.namespace}-{name}" for name in ("owned", "installed")]
    kube.create(
        "Namespace", names[0], labels=frozen, metadata=owned_by(kube.create("ClusterRole", kube.namespace, EXPIRED))
    )
    release = install_expired("app", body("Namespace", names[1], {"labels": frozen}))
    result = sweeper.run(*everywhere, config=HELM | {"holds": [{"name": "freeze", "namespaceSelector": "frozen"}]})
    assert [result.verdict(name) for name in (kube.namespace, release)] == [("held", "Hold")] * 2
    assert all(kube.alive("Namespace", name) for name in names)


def test_an_excluded_namespace_holds_its_owner_and_the_owner_of_anything_in_it(kube, sweeper, everywhere):
    whole, part = (f"prod-{kube.namespace}-{name}" for name in ("whole", "part"))
    kube.create("Namespace", whole, metadata=owned_by(kube.create("ClusterRole", whole, EXPIRED)))
    kube.create("Namespace", part)
    kube.within(part).create("Lease", "inside", metadata=owned_by(kube.create("ClusterRole", part, EXPIRED)))
    result = sweeper.run(*everywhere, "--exclude-namespace", "prod-*")
    assert [result.verdict(name) for name in (whole, part)] == [("held", "Excluded")] * 2


def test_protect_except_frees_volumes_and_leaves_the_rest_protected(kube, sweeper, everywhere):
    disk = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    kube.create("PersistentVolume", "disk", EXPIRED, spec=disk)
    kube.create("Node", "machine", EXPIRED)
    kube.within("kube-system").create("ConfigMap", "system", EXPIRED)
    result = sweeper.run(*everywhere, config={"protect": {"except": ["persistentvolumes"]}})
    assert result.states == {"disk": "deleted", "machine": "held", "system": "held"}
