"""Guards over what a delete takes along, and over the references of a real cluster."""

from tests.harness.kube import EXPIRED, TTL, eventually
from tests.harness.objects import CLAIM, KEEP, mounting, owned_by, pod, workload

HELM = {"helmReleases": True}
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
GATEWAYS = {
    "metadata": {
        "name": "gateways.gateway.networking.k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved"},
    },
    "spec": {
        "group": "gateway.networking.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "Gateway", "plural": "gateways"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": ANYTHING}],
    },
}


def config_map(name, namespace=None, labels=None, annotations=None):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {key: it for key, it in metadata.items() if it}}


def test_an_operators_objects_are_held_for_what_they_own_or_were_copied_from(kube, sweeper):
    kube.define("Database")
    kube.define("ExternalSecret", "external-secrets.io")
    kube.create("ConfigMap", "precious", labels=KEEP, metadata=owned_by(kube.create("Database", "keeper", EXPIRED)))
    kube.create("Secret", "db", metadata=owned_by(kube.create("ExternalSecret", "db", EXPIRED)))
    kube.create("Deployment", "web", spec=workload(pod(volumes=[{"name": "db", "secret": {"secretName": "db"}}])))
    extended = kube.create("Database", "extended", EXPIRED, annotations={"sweeper/keep-until": "2999-01-01T00:00:00Z"})
    kube.create("Secret", "copy", EXPIRED, metadata=owned_by(extended))
    kube.create("Secret", "unused", metadata=owned_by(kube.create("ExternalSecret", "unused", EXPIRED)))
    result = sweeper.run()
    assert {name: result.verdict(name) for name in ("keeper", "db", "copy")} == {
        "keeper": ("held", "Keep"),
        "db": ("held", "InUse"),
        "copy": ("held", "Inherited"),
    }
    space = kube.namespace
    assert result.item("db")["message"] == f"it would take Secret {space}/db along, which Deployment {space}/web uses"
    assert result.states["unused"] == "deleted" and result.report["unchecked"] == []


def test_an_operators_copy_stays_when_the_ttl_is_taken_off_its_owner(kube, sweeper):
    kube.define("Database")
    database = kube.create("Database", "db", EXPIRED, spec={"size": 1})
    kube.create("Secret", "password", EXPIRED, metadata=owned_by(database), manager="operator")
    kube.create("Secret", "own", EXPIRED, metadata=owned_by(database))
    kube.label("Database", "db", {TTL: None})
    assert sweeper.run().states == {"password": "held", "own": "deleted"}


def test_add_ons_and_volumes_hold_the_secrets_that_they_name(kube, sweeper):
    kube.define("Certificate", "cert-manager.io")
    kube.define("ServiceMonitor", "monitoring.coreos.com")
    kube.install(GATEWAYS)
    names = [f"{kube.namespace}-{it}" for it in ("certificate", "monitor", "gateway", "volume")]
    for name in (*names, "unused"):
        kube.create("Secret", name, EXPIRED)
    kube.create("Certificate", "user", spec={"secretName": names[0]})
    kube.create("ServiceMonitor", "user", spec={"endpoints": [{"bearerTokenSecret": {"name": names[1]}}]})
    kube.create("Gateway", "user", spec={"listeners": [{"tls": {"certificateRefs": [{"name": names[2]}]}}]})
    csi = {"driver": "a.b", "volumeHandle": "1", "nodeStageSecretRef": {"namespace": kube.namespace, "name": names[3]}}
    disk = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "csi": csi}
    kube.create("PersistentVolume", kube.namespace, spec=disk | {"storageClassName": kube.namespace})
    assert sweeper.run().states == dict.fromkeys(names, "held") | {"unused": "deleted"}


def test_a_webhooks_service_its_namespace_and_a_class_in_use_are_held(kube, sweeper, everywhere):
    name = kube.namespace
    kube.label("Namespace", name, {TTL: EXPIRED})
    kube.create("Service", "hook", EXPIRED, spec={"clusterIP": "None"})
    service = {"service": {"namespace": name, "name": "hook"}}
    webhook = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    kube.create("ValidatingWebhookConfiguration", name, webhooks=[webhook | {"clientConfig": service}])
    kube.create("StorageClass", f"{name}-fast", EXPIRED, provisioner="example.com/disks")
    kube.create("PersistentVolumeClaim", "data", spec=CLAIM | {"storageClassName": f"{name}-fast"})
    result = sweeper.run(*everywhere)
    assert [result.verdict(it) for it in ("hook", name, f"{name}-fast")] == [("held", "InUse")] * 3
    assert (
        f"Service {name}/hook along, which ValidatingWebhookConfiguration {name} uses" in result.item(name)["message"]
    )


def test_a_release_is_held_for_what_its_namespace_or_its_hooks_would_take(kube, sweeper, install_expired):
    left_behind, inner = {"helm.sh/resource-policy": "keep"}, f"{kube.namespace}-inner"
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": inner}}
    enclosing = install_expired("enclosing", namespace, config_map("data", inner, annotations=left_behind))
    hook = config_map("hook", labels=KEEP, annotations={"helm.sh/hook": "pre-install,pre-delete"})
    hooked = install_expired("hooked", config_map("hooked"), hook)
    plain = install_expired("plain", config_map("plain"), config_map("data", annotations=left_behind))
    result = sweeper.run(config=HELM)
    assert [result.verdict(it) for it in (enclosing, hooked)] == [("held", "Keep")] * 2
    assert result.states[plain] == "deleted" and kube.alive("ConfigMap", "data")


def test_a_release_is_held_only_by_use_from_outside_it(kube, sweeper, install_expired):
    web = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
    release = install_expired("app", config_map("settings"), web | {"spec": workload(mounting("settings"))})
    owner = owned_by(kube.get("Deployment", "web"))
    replicas = kube.create("ReplicaSet", "web-1", metadata=owner, spec=workload(mounting("settings")))
    kube.create("Pod", "web-1-a", metadata=owned_by(replicas), spec=mounting("settings"))
    kube.create("Pod", "outsider", spec=mounting("settings"))
    held = sweeper.run(config=HELM).item(release)
    assert held["reason"] == "InUse" and held["message"].endswith(f"which Pod {kube.namespace}/outsider uses")
    kube.delete("Pod", "outsider")
    eventually(lambda: not kube.get("Pod", "outsider"))
    assert sweeper.plan(config=HELM).states == {release: "due"}


def test_a_role_with_only_the_essential_rights_sweeps_and_is_told_what_was_unchecked(kube, sweeper_with):
    referrers = "pods podtemplates replicationcontrollers deployments replicasets statefulsets daemonsets jobs cronjobs"
    sweeper = sweeper_with(("list delete", "secrets"), ("list", f"{referrers} ingresses serviceaccounts"))
    kube.create("Secret", "old", EXPIRED)
    assert sweeper.plan("-r", "secrets", config={"protect": {"along": "strict"}}).states == {"old": "held"}
    result = sweeper.run("-r", "secrets", "--allow-unchecked")
    assert result.states == {"old": "deleted"} and result.skipped.keys() <= {"namespaces"}
    unchecked = {(it["resource"], it["check"]) for it in result.report["unchecked"]}
    assert {("configmaps", "dependents"), ("persistentvolumes", "references")} <= unchecked


def test_requests_grow_neither_with_namespaces_nor_with_due_objects(kube, sweeper, proxy, everywhere):
    def requests_with(numbers):
        for number in numbers:
            kube.create("Namespace", space := f"{kube.namespace}-{number}")
            inside = kube.within(space)
            for name in "ab":
                owner = owned_by(inside.create("Lease", f"{name}{number}", EXPIRED))
                inside.create("Secret", f"{name}{number}-copy", EXPIRED, metadata=owner)
                inside.create("PersistentVolumeClaim", name, metadata=owner, spec=CLAIM)
        proxy.clear()
        assert set(sweeper.plan(*everywhere).states.values()) == {"due", "held"}
        return len(proxy.seen("GET"))

    assert requests_with(range(6)) == requests_with(range(6, 18))
