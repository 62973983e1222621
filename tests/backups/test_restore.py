"""What comes back from a backup, on a control plane with all of its usual controllers."""

import json
import re
import shlex
import signal

import pytest

from tests.decide.test_conditional_ttl import conditional
from tests.harness import objects
from tests.harness.control_plane import control_plane
from tests.harness.kube import EXPIRED, TTL, eventually
from tests.harness.servers import before, refuse

TOKEN = "kubernetes.io/service-account-token"


@pytest.fixture(scope="module")
def plane():
    with control_plane("*", disabled_admission="") as started:
        yield started


def sweep_namespace(kube, sweeper):
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    assert sweeper.run("-A", "-r", "ns", "-l", f"test={kube.namespace}", "--backup-dir", "saved").item(kube.namespace)
    eventually(lambda: not kube.get("Namespace", kube.namespace))


def sweep(kube, sweeper, kind, name, *flags, **options):
    kube.label(kind, name, {TTL: EXPIRED})
    assert sweeper.run("--backup-dir", "saved", *flags, **options).item(name, kind)["state"] == "deleted"
    eventually(lambda: not kube.get(kind, name))


def words(result):
    return " ".join(result.out.split())


def offered(result):
    """The arguments of the one command that the output gives."""
    [command] = set(re.findall("(?m)^ +sweeper (.*)", result.out))
    return shlex.split(command)


def workload(name, pod=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod or objects.pod()}
    return {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}


def volume(kube, name, **spec):
    storage = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    spec = storage | {"storageClassName": kube.namespace, "persistentVolumeReclaimPolicy": "Retain"} | spec
    return kube.create("PersistentVolume", f"{kube.namespace}-{name}", spec=spec)["metadata"]["name"]


def bound_claim(kube):
    """A claim on a retained volume of its own, beside a spare one."""
    own = volume(kube, "own")
    kube.create("PersistentVolumeClaim", "data", spec=objects.CLAIM | {"storageClassName": kube.namespace})
    eventually(lambda: kube.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Bound")
    volume(kube, "spare")
    return own


def namespace_admin(kube, sweeper):
    """The command for someone with only the `admin` role."""
    kube.create("ServiceAccount", "dev")
    subjects = [{"kind": "ServiceAccount", "name": "dev"}]
    kube.create("RoleBinding", "dev", subjects=subjects, roleRef={"kind": "ClusterRole", "name": "admin"})
    user = f"system:serviceaccount:{kube.namespace}:dev"
    asked = {"user": user, "resourceAttributes": {"verb": "create", "resource": "secrets", "namespace": kube.namespace}}
    eventually(lambda: kube.call("POST", kube.path("SubjectAccessReview"), {"spec": asked})["status"]["allowed"])
    return lambda *args, **options: sweeper(*args, "--as", user, **options)


def fill(kube):
    """One of every common kind. Returns their kinds and names."""
    kube.define("Widget", subresources={"status": {}})
    eventually(lambda: kube.get("ServiceAccount", "default"))
    kube.patch("ServiceAccount", "default", {"imagePullSecrets": [{"name": "registry"}]})
    web = kube.create("Deployment", "web", spec=workload("web"))
    widget = kube.create("Widget", "top", spec={"size": 3})
    part = kube.create("Widget", "part", metadata=objects.owned_by(widget), spec={})
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": "b"}}, "matchLabelKeys": ["test"]}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    claims = {
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": objects.CLAIM}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
    }
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    made = [
        ("ServiceAccount", "robot", {}),
        ("Secret", "registry", {}),
        ("Secret", "password", {"metadata": objects.owned_by(web), "stringData": {"a": "hunter2"}}),
        ("Secret", "token", {"type": TOKEN, "annotations": {"kubernetes.io/service-account.name": "robot"}}),
        ("ConfigMap", "owned", {"metadata": objects.owned_by(part), "data": {"a": "1"}, "immutable": True}),
        (
            "Service",
            "web",
            {"metadata": objects.owned_by(web), "spec": {"ports": [{"port": 80}], "selector": {"a": "b"}}},
        ),
        ("Service", "headless", {"spec": {"clusterIP": "None"}}),
        ("Service", "outside", {"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30007}]}}),
        ("Endpoints", "outside", {"subsets": [{"addresses": [{"ip": "10.1.2.3"}], "ports": [{"port": 80}]}]}),
        ("Role", "reader", {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
        (
            "RoleBinding",
            "reader",
            {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": "u"}]},
        ),
        ("Pod", "bare", {"spec": objects.pod(affinity=apart, serviceAccountName="robot")}),
        ("StatefulSet", "db", {"spec": workload("db", **claims)}),
        ("DaemonSet", "agent", {"spec": workload("agent")}),
        ("ReplicaSet", "plain", {"spec": workload("plain")}),
        ("ReplicationController", "old", {"spec": workload("old") | {"selector": {"app": "old"}}}),
        ("Job", "migrate", {"spec": objects.job()}),
        (
            "CronJob",
            "nightly",
            {"spec": {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": objects.job()}}},
        ),
        ("Ingress", "web", {"spec": {"defaultBackend": backend}}),
        ("NetworkPolicy", "closed", {"spec": {"podSelector": {}}}),
        ("HorizontalPodAutoscaler", "web", {"spec": {"scaleTargetRef": scaled, "maxReplicas": 3}}),
        ("PodDisruptionBudget", "web", {"spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}}),
        ("Lease", "leader", {"spec": {"holderIdentity": "a"}}),
        ("LimitRange", "small", {"spec": {"limits": [{"type": "Container", "default": {"cpu": "1"}}]}}),
        ("ResourceQuota", "none", {"spec": {"hard": {"count/secrets": "1", "services": "0"}}}),
    ]
    for kind, name, fields in made:
        kube.create(kind, name, **fields)
    eventually(lambda: field_of(kube.get("PersistentVolumeClaim", "data-db-0"), "metadata", "ownerReferences"))
    eventually(lambda: kube.get("Secret", "token").get("data"))
    others = [("Deployment", "web"), ("Widget", "top"), ("Widget", "part"), ("ServiceAccount", "default")]
    return [(kind, name) for kind, name, _ in made] + others + [("PersistentVolumeClaim", "data-db-0")]


def field_of(value, *path):
    for key in path:
        value = (value or {}).get(key)
    return value


def lasting(obj):
    """An object without the fields that the manual says are not restored."""
    obj.pop("status", None)
    for key in ("resourceVersion", "creationTimestamp", "generation", "managedFields"):
        obj["metadata"].pop(key, None)
    obj["metadata"].setdefault("annotations", {}).pop("sweeper/created-at", None)
    if obj["kind"] == "Service" and obj["spec"]["clusterIP"] != "None":
        del obj["spec"]["clusterIP"], obj["spec"]["clusterIPs"]
    if obj.get("type") == TOKEN:
        obj["data"]["token"] = bool(obj["data"]["token"])
    text = re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UID", json.dumps(obj))
    return json.loads(re.sub(r"kube-api-access-\w+", "kube-api-access", text))


def test_a_namespace_with_every_common_kind_comes_back_equal_and_stays(plane, kube, sweeper, everywhere, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "app")
    names = [*fill(kube), ("ConfigMap", "app-app"), ("Secret", "sh.helm.release.v1.app.v1")]
    before = {key: lasting(kube.get(*key)) for key in names}
    sweep_namespace(kube, sweeper)

    assert "failed" not in sweeper("restore", "saved", "--dry-run=server").out
    restored = sweeper("restore", "saved", "--yes")
    assert re.search(rf"{len(names) + 1} restored, \d+ skipped\. 1 object to check", restored.out), restored.out
    eventually(lambda: field_of(kube.get("Secret", "token"), "data", "token"))
    eventually(lambda: kube.get("Deployment", "web")["metadata"].get("annotations"))
    for key in names:
        assert lasting(kube.get(*key)) == before[key]
        for owner in kube.get(*key)["metadata"].get("ownerReferences", ()):
            assert owner["uid"] == kube.get(owner["kind"], owner["name"])["metadata"]["uid"]
    assert re.search(rf"{len(names) + 1} exists, \d+ skipped\.\n$", sweeper("restore", "saved", "--yes").out)
    assert sweeper.run(*everywhere).states == {} and all(kube.alive(*key) for key in names)


def test_a_workload_comes_back_with_what_it_owned_but_not_with_what_it_makes(kube, sweeper, tmp_path):
    web = kube.create("Deployment", "web", spec=workload("web"))
    kube.create("Secret", "password", metadata=objects.owned_by(web), stringData={"a": "b"})
    eventually(lambda: kube.names("Pod"))
    sweep(kube, sweeper, "Deployment", "web")
    eventually(lambda: not kube.get("Secret", "password"))

    [file] = (tmp_path / "saved").rglob("*.json")
    assert [saved["kind"] for saved in json.loads(file.read_text())["items"]] == ["Deployment", "Secret"]
    assert "2 restored." in sweeper("restore", "saved", "deploy/web").out
    [owner] = kube.get("Secret", "password")["metadata"]["ownerReferences"]
    assert owner["uid"] == kube.get("Deployment", "web")["metadata"]["uid"]


def test_a_claim_that_a_pod_owns_comes_back_unless_it_is_an_ephemeral_volumes(kube, sweeper):
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": objects.CLAIM}}}
    eventually(lambda: kube.get("ServiceAccount", "default"))
    pod = kube.create("Pod", "driver", spec=objects.pod(volumes=[scratch]))
    kube.create("PersistentVolumeClaim", "driver-data", spec=objects.CLAIM, metadata=objects.owned_by(pod))
    eventually(lambda: kube.get("PersistentVolumeClaim", "driver-scratch"))
    sweep(kube, sweeper, "Pod", "driver")
    eventually(lambda: not kube.names("PersistentVolumeClaim"))
    assert words(sweeper("restore", "saved", "--yes")).endswith("its Pod makes a new one 2 restored, 1 skipped.")
    assert kube.alive("PersistentVolumeClaim", "driver-data")


def test_a_pod_that_its_workload_has_replaced_is_skipped(kube, sweeper):
    kube.create("ReplicaSet", "web", spec=workload("web"))
    [pod] = eventually(lambda: kube.names("Pod"))
    sweep(kube, sweeper, "Pod", pod)
    assert words(sweeper("restore", "saved", "--yes")).endswith("its ReplicaSet makes a new one 1 skipped.")


def test_a_release_is_listed_again_and_can_be_upgraded(plane, kube, sweeper, tmp_path):
    def install(value):
        settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": value}}
        objects.install_release(plane, tmp_path, kube.namespace, "app", manifests=[settings])

    install("1")
    install("2")
    kube.label("Secret", "sh.helm.release.v1.app.v2", {TTL: EXPIRED})
    sweeper.run("--backup-dir", "saved", config={"helmReleases": True})
    assert not kube.get("ConfigMap", "settings")

    assert "3 restored." in sweeper("restore", "saved", "helm/app").out
    assert plane.tool("helm", "list", "-q", "-n", kube.namespace).stdout == "app\n"
    install("3")
    assert kube.get("ConfigMap", "settings")["data"] == {"a": "3"}

    plane.tool("helm", "uninstall", "app", "-n", kube.namespace)
    install("anew")
    assert "installed or changed since" in words(sweeper("restore", "saved", "--yes"))
    assert kube.names("Secret") == ["sh.helm.release.v1.app.v1"]


def test_nothing_of_a_release_is_restored_while_its_uninstall_would_delete_it_again(kube, sweeper, proxy):
    of_app = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": kube.namespace}
    kube.create("ConfigMap", "settings", EXPIRED, annotations=of_app)
    sweeper.run("--backup-dir", "saved")
    labels = {"owner": "helm", "name": "app", "version": "1", "status": "uninstalling"}
    kube.create("Secret", record := "sh.helm.release.v1.app.v1", labels=labels)
    assert "still being uninstalled" in words(sweeper("restore", "saved", "cm/settings", code=4))
    proxy.on("GET", "/secrets\\?", refuse(503, Retry_After=3600))
    assert "unknown whether its release is being" in words(sweeper("restore", "saved", "cm/settings", code=4))
    kube.delete("Secret", record)
    assert "1 restored." in sweeper("restore", "saved", "cm/settings").out


def test_a_restore_can_be_repeated_after_it_brought_back_a_record_that_says_uninstalling(
    plane, kube, sweeper, tmp_path
):
    objects.install_release(plane, tmp_path, kube.namespace, "app", f"--labels={TTL}={EXPIRED}")
    kube.label("Secret", "sh.helm.release.v1.app.v1", {"status": "uninstalling"})
    sweeper.run("-r", "secrets", "--backup-dir", "saved", config={"helmReleases": True})
    sweeper("restore", "saved", "helm/app")
    kube.delete("ConfigMap", "app-app")
    assert "1 restored" in words(sweeper("restore", "saved", "helm/app"))


def test_a_restore_says_that_the_namespace_is_about_to_expire(kube, sweeper):
    kube.create("ConfigMap", "settings", EXPIRED)
    sweeper.run("-r", "cm", "--backup-dir", "saved")
    kube.label("Namespace", kube.namespace, {TTL: "1h"})
    assert f"sweeper extend namespace/{kube.namespace} 1d" in words(sweeper("restore", "saved", "cm/settings"))


def test_a_restore_gives_no_warning_of_a_namespace_that_is_extended_from_inside(kube, sweeper):
    kube.create("ConfigMap", "settings", EXPIRED)
    sweeper.run("-r", "cm", "--backup-dir", "saved")
    kube.label("Namespace", kube.namespace, {TTL: "1h"})
    kube.create("ConfigMap", "sweeper-extension", annotations={"sweeper/keep-until": "2999-01-01T00:00:00Z"})
    assert words(sweeper("restore", "saved", "cm/settings")).endswith("1 restored.")


def test_a_restore_says_that_the_owners_owner_is_about_to_expire(kube, sweeper):
    owner = kube.create("ConfigMap", "owner", metadata=objects.owned_by(kube.create("ConfigMap", "top", "1h")))
    kube.create("Secret", "dependent", EXPIRED, metadata=objects.owned_by(owner))
    sweeper.run("--backup-dir", "saved")
    assert "sweeper extend configmap/top 1d" in words(sweeper("restore", "saved", "secret/dependent"))


def test_a_restore_says_that_an_owner_that_was_made_anew_is_about_to_expire(kube, sweeper):
    kube.create("Secret", "dependent", metadata=objects.owned_by(kube.create("ConfigMap", "owner", EXPIRED)))
    sweeper.run("--backup-dir", "saved")
    eventually(lambda: not kube.names("Secret"))
    kube.create("ConfigMap", "owner", EXPIRED)
    assert "sweeper extend configmap/owner 1d" in words(sweeper("restore", "saved", "cm/owner"))


def test_a_restore_says_that_a_teardown_is_about_to_delete_the_owner(kube, sweeper):
    kube.install(objects.CRD)
    kube.create("Secret", "dependent", EXPIRED, metadata=objects.owned_by(kube.create("ConfigMap", "owner")))
    sweeper.run("--backup-dir", "saved")
    conditional(kube, "preview", objects.target("owner"), ttl="1h")
    assert "To postpone: sweeper extend conditionalttl" in words(sweeper("restore", "saved", "secret/dependent"))


def test_a_claim_returns_to_its_own_volume(kube, sweeper):
    own = bound_claim(kube)
    sweep(kube, sweeper, "PersistentVolumeClaim", "data")
    assert sweeper("restore", "saved", "--yes").out.endswith("1 restored.\n")
    claim = kube.get("PersistentVolumeClaim", "data")
    assert claim["spec"]["volumeName"] == own
    eventually(lambda: kube.get("PersistentVolume", own)["spec"]["claimRef"].get("uid") == claim["metadata"]["uid"])


def test_a_claim_is_bound_before_a_limit_range_that_would_refuse_it_is_back(kube, sweeper):
    bound_claim(kube)
    limits = {"limits": [{"type": "PersistentVolumeClaim", "min": {"storage": "1Ti"}}]}
    sweep(kube, sweeper, "PersistentVolumeClaim", "data")
    kube.create("LimitRange", "large", EXPIRED, spec=limits)
    sweeper.run("--backup-dir", "saved")
    sweeper("restore", "saved", "pvc/data", "limitrange/large", "--yes")
    assert kube.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Bound"


def test_without_the_right_a_claim_waits_and_the_command_frees_its_volume(plane, kube, sweeper):
    own = bound_claim(kube)
    sweep(kube, sweeper, "PersistentVolumeClaim", "data")
    out = namespace_admin(kube, sweeper)("restore", "saved", "--yes").out
    assert kube.get("PersistentVolumeClaim", "data")["spec"]["volumeName"] == own
    plane.tool(*shlex.split(re.search("kubectl .*", out)[0]))
    uid = kube.get("PersistentVolumeClaim", "data")["metadata"]["uid"]
    eventually(lambda: kube.get("PersistentVolume", own)["spec"]["claimRef"].get("uid") == uid)


@pytest.mark.parametrize("fate", ["gone", "taken"])
def test_a_claim_whose_volume_is_not_its_own_any_more_says_that_it_is_empty(kube, sweeper, fate):
    own = bound_claim(kube)
    sweep(kube, sweeper, "PersistentVolumeClaim", "data")
    if fate == "gone":
        kube.delete("PersistentVolume", own)
    else:
        kube.patch("PersistentVolume", own, {"spec": {"claimRef": {"name": "other", "uid": None}}})
    assert "which is empty" in words(sweeper("restore", "saved", "--yes"))
    assert kube.get("PersistentVolumeClaim", "data")["spec"].get("volumeName") != own


def test_someone_with_the_admin_role_restores_in_an_order_that_it_allows(kube, sweeper):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    kube.create("Role", "z-reader", EXPIRED, rules=rules)
    kube.create("RoleBinding", "a", EXPIRED, roleRef={"kind": "Role", "name": "z-reader"})
    kube.create("ServiceAccount", "z-robot", EXPIRED)
    kube.create("Pod", "a", EXPIRED, spec=objects.pod(serviceAccountName="z-robot"))
    for _ in "12":  # The account goes once its Pod has.
        sweeper.run("--backup-dir", "saved")
    admin, names = namespace_admin(kube, sweeper), ("rolebinding/a", "role/z-reader", "pod/a", "sa/z-robot")
    assert "4 restored (dry run" in admin("restore", "saved", *names, "--dry-run=server").out
    assert "4 restored." in admin("restore", "saved", *names).out


def test_a_crd_comes_back_with_its_objects(kube, sweeper, everywhere):
    crd = f"gadgets.{kube.namespace}.example.com"
    kube.define("Gadget", f"{kube.namespace}.example.com")
    kube.create("Gadget", "one", status={"phase": "Succeeded"})
    kube.label("CustomResourceDefinition", crd, kube.labels)
    sweep(kube, sweeper, "CustomResourceDefinition", crd, *everywhere, config={"protect": {"defaults": False}})
    assert sweeper("restore", "saved", "gadget/one").out.endswith("2 restored.\n")
    assert kube.get("Gadget", "one")["status"] == {"phase": "Succeeded"}  # It is no subresource here.


def test_a_finished_run_is_restored_only_by_its_name_and_then_said_to_run_again(kube, sweeper):
    kube.define("PipelineRun", "tekton.dev", subresources={"status": {}})
    kube.create("PipelineRun", "build")
    kube.patch("PipelineRun", "build", {"status": {"conditions": [{"type": "Succeeded", "status": "True"}]}})
    sweep(kube, sweeper, "PipelineRun", "build")
    skipped = sweeper("restore", "saved", "--yes")
    assert "1 skipped" in skipped.out and kube.names("PipelineRun") == []
    assert "may run again" in words(sweeper(*offered(skipped)))


def test_a_service_leaves_to_the_server_what_it_chose_and_what_is_taken(kube, sweeper):
    ports = [{"name": "asked", "port": 1, "nodePort": 30011}, {"name": "given", "port": 2}]
    given = kube.create("Service", "web", spec={"type": "NodePort", "ports": ports})["spec"]["ports"][1]["nodePort"]
    sweep(kube, sweeper, "Service", "web")
    kube.create("Service", "rival", spec={"type": "NodePort", "ports": [{"port": 1, "nodePort": given}]})
    assert sweeper("restore", "saved", "--yes").out.endswith("1 restored.\n")
    assert kube.get("Service", "web")["spec"]["ports"][0]["nodePort"] == 30011

    kube.delete("Service", "web")
    kube.patch("Service", "rival", {"spec": {"ports": [{"port": 1, "nodePort": 30011}]}})
    assert "is taken" in words(sweeper("restore", "saved", "--yes")) and kube.alive("Service", "web")


def test_an_account_comes_back_with_the_token_that_kubernetes_deleted_with_it(kube, sweeper):
    kube.create("ServiceAccount", "robot")
    kube.create("Secret", "token", annotations={"kubernetes.io/service-account.name": "robot"}, type=TOKEN)
    sweep(kube, sweeper, "ServiceAccount", "robot")
    eventually(lambda: not kube.get("Secret", "token"))
    assert "2 restored." in sweeper("restore", "saved", "--yes").out
    eventually(lambda: kube.get("Secret", "token").get("data"))


def test_a_token_whose_account_is_gone_is_not_called_restored(kube, sweeper):
    kube.create("ServiceAccount", "robot")
    kube.create("Secret", "token", annotations={"kubernetes.io/service-account.name": "robot"}, type=TOKEN)
    eventually(lambda: kube.get("Secret", "token").get("data"))
    sweep(kube, sweeper, "Secret", "token")
    kube.delete("ServiceAccount", "robot")
    assert "first create the ServiceAccount robot" in words(sweeper("restore", "saved", "--yes", code=4))


def test_a_restore_that_was_cut_short_links_what_it_had_made_when_it_is_run_again(kube, sweeper, proxy):
    web = kube.create("Deployment", "web", spec=workload("web", replicas=0))
    kube.create("Secret", "password", metadata=objects.owned_by(web))
    sweep(kube, sweeper, "Deployment", "web")
    eventually(lambda: not kube.get("Secret", "password"))
    proxy.on("POST", "deployments", refuse(403), times=2)
    assert "is not back as it was" in words(sweeper("restore", "saved", "--yes", code=4))

    assert sweeper("restore", "saved", "--yes").out.endswith("1 exists, 1 restored.\n")
    [owner] = kube.get("Secret", "password")["metadata"]["ownerReferences"]
    assert owner["uid"] == kube.get("Deployment", "web")["metadata"]["uid"]


def test_what_the_server_refuses_is_tried_again_after_the_rest(kube, sweeper, proxy):
    kube.create("ConfigMap", "needy", EXPIRED)
    kube.create("Lease", "needed", EXPIRED)
    sweeper.run("--backup-dir", "saved")
    proxy.on("POST", "configmaps", refuse(400))
    assert sweeper("restore", "saved", "--yes").out.endswith("2 restored.\n")


def test_the_pods_of_a_restored_workload_do_not_get_its_templates_ttl(kube, sweeper):
    for name, in_selector in (("plain", {}), ("kustomized", {TTL: EXPIRED})):
        spec = workload(name)
        spec["template"]["metadata"]["labels"][TTL] = EXPIRED
        spec["selector"]["matchLabels"] |= in_selector
        kube.create("Deployment", name, EXPIRED, spec=spec)
    sweeper.run("--backup-dir", "saved", "-r", "deployments")
    eventually(lambda: not kube.names("Pod"))

    text = words(sweeper("restore", "saved", "--yes"))
    assert text.count(f"dropped its TTL {EXPIRED} and the TTL {EXPIRED} of its Pod template") == 2
    eventually(lambda: len(kube.names("Pod")) == 2)
    assert sweeper.plan().states == {}


def test_storage_on_a_retained_volume_is_not_called_lost_or_freed(kube, sweeper):
    bound_claim(kube)
    kube.label("PersistentVolumeClaim", "data", {TTL: EXPIRED})
    summary = words(sweeper("run", "--yes", "--backup-dir", "saved"))
    assert "cannot be undone" not in summary and re.search("stay|retained", summary), summary
    history = sweeper("history", "saved", "--by", "kind", "-o", "json").report
    assert [(item["storageBytes"], item["retainedBytes"]) for item in history["items"]] == [(2**30, 2**30)]
    assert [total["storageBytes"] for total in history["totals"]] == [0]


def test_a_stateful_set_comes_after_the_claim_that_a_later_pass_deleted_or_not_at_all(kube, sweeper, proxy):
    own = volume(kube, "own")
    templates = [{"metadata": {"name": "data"}, "spec": objects.CLAIM | {"storageClassName": kube.namespace}}]
    kube.create("StatefulSet", "db", spec=workload("db", volumeClaimTemplates=templates))
    eventually(lambda: field_of(kube.get("PersistentVolumeClaim", "data-db-0"), "status", "phase") == "Bound")
    sweep(kube, sweeper, "StatefulSet", "db")
    eventually(lambda: not kube.names("Pod"))
    sweep(kube, sweeper, "PersistentVolumeClaim", "data-db-0")

    proxy.on("POST", "persistentvolumeclaims", refuse(403))
    assert "would start on a new, empty claim" in words(sweeper("restore", "saved", "sts/db", code=4))
    assert kube.names("StatefulSet") == []
    assert "2 restored" in sweeper("restore", "saved", "sts/db").out
    assert kube.get("PersistentVolumeClaim", "data-db-0")["spec"]["volumeName"] == own


def test_a_namespace_comes_back_with_what_its_release_had_elsewhere(plane, kube, sweeper, everywhere, tmp_path):
    kube.create("Namespace", other := f"{kube.namespace}-other")
    manifests = [
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": kube.namespace}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "far", "namespace": other}},
    ]
    labels = f"--labels={TTL}={EXPIRED},test={kube.namespace}"
    objects.install_release(plane, tmp_path, kube.namespace, "app", labels, manifests=manifests)
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    swept = sweeper.run(*everywhere, "--backup-dir", "saved", config={"helmReleases": True})
    eventually(lambda: not kube.get("Namespace", kube.namespace) and not kube.get("ClusterRole", kube.namespace))

    for choice in (["saved", "-n", kube.namespace], [swept.item(kube.namespace)["backup"]]):
        assert f"restored  Secret {other}/far" in sweeper("restore", *choice, "--dry-run").out
    sweeper("restore", "saved", f"ns/{kube.namespace}")
    assert kube.alive("ClusterRole", kube.namespace) and kube.within(other).alive("Secret", "far")


def test_a_releases_file_brings_the_objects_that_had_their_own_ttl_too(plane, kube, sweeper, everywhere, tmp_path):
    metadata = {"name": kube.namespace, "labels": kube.labels | {TTL: "2021-01-01"}}
    kinds = {"ClusterRole": "rbac.authorization.k8s.io/v1", "ConfigMap": "v1"}
    manifests = [{"apiVersion": version, "kind": kind, "metadata": metadata} for kind, version in kinds.items()]
    labels = f"--labels={TTL}={EXPIRED},test={kube.namespace}"
    objects.install_release(plane, tmp_path, kube.namespace, "app", labels, manifests=manifests)
    swept = sweeper.run(*everywhere, "--backup-dir", "saved", config={"helmReleases": True})
    file = tmp_path / swept.item("sh.helm.release.v1.app.v1")["backup"]
    backup = json.loads(file.read_text())
    file.write_text(json.dumps(backup | {"items": backup["items"][:1]}))  # as when the objects go before the uninstall

    assert "3 restored (dry run" in sweeper("restore", "saved", "helm/app", "--dry-run").out
    assert sweeper("restore", file).out.endswith("3 restored.\n") and kube.alive("ClusterRole", kube.namespace)


def test_a_release_names_the_object_that_another_pass_deleted(plane, kube, sweeper, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "app")
    sweep(kube, sweeper, "ConfigMap", "app-app")
    sweep(kube, sweeper, "Secret", "sh.helm.release.v1.app.v1", config={"helmReleases": True})
    sweeper(*offered(sweeper("restore", "saved", "helm/app")))
    assert kube.alive("ConfigMap", "app-app")


def test_without_a_terminal_everything_needs_yes_and_expired_access_needs_its_name(kube, sweeper):
    kube.create("RoleBinding", "contractor", roleRef={"kind": "ClusterRole", "name": "edit"})
    sweep(kube, sweeper, "RoleBinding", "contractor")
    assert "--yes" in sweeper("restore", "saved", code=2).err
    skipped = sweeper("restore", "saved", "--yes")
    assert "has expired" in words(skipped) and kube.names("RoleBinding") == []
    sweeper(*offered(skipped))
    assert kube.names("RoleBinding") == ["contractor"]


def test_a_namespace_comes_back_within_its_quota_without_harm_or_a_controllers_labels(kube, sweeper, proxy):
    kube.label("Namespace", kube.namespace, {"root.tree.hnc.x-k8s.io/depth": "1", "example.com/managed": "yes"})
    kube.create("ResourceQuota", "two", spec={"hard": {"pods": "2"}})
    eventually(lambda: field_of(kube.get("ResourceQuota", "two"), "status", "hard"))
    kube.create("Deployment", "web", spec=workload("web", replicas=8))
    kube.create("Job", "wipe", spec=objects.job() | {"completions": 0})
    eventually(lambda: field_of(kube.get("Job", "wipe"), "status", "completionTime"))
    kube.create("RoleBinding", "guest", "30d", roleRef={"kind": "ClusterRole", "name": "edit"})
    sweep_namespace(kube, sweeper)

    def admission(request, forward):
        reserved = [key for key in request.json["metadata"]["labels"] if key.endswith(("/depth", "/managed"))]
        message = "no" if "depth" in str(reserved) else f"only a controller may set {reserved}"
        return refuse(403, json.dumps({"message": message}).encode())(request, forward) if reserved else forward()

    proxy.on("POST", "/namespaces\\?", admission, times=2)
    text = words(sweeper("restore", "saved", f"ns/{kube.namespace}"))
    assert "dropped example.com/managed" in text
    assert f"sweeper restore saved job.batch/wipe -n {kube.namespace}" in text and kube.names("Job") == []
    assert kube.get("RoleBinding", "guest")["metadata"]["labels"][TTL] == "30d"
    eventually(lambda: "exceeded quota" in str(kube.get("Deployment", "web")["status"]) and kube.names("Pod"))
    assert len(kube.names("Pod")) <= 2


def test_a_teardown_that_waits_for_a_restored_target_is_postponed_first(kube, sweeper, proxy):
    kube.install(objects.CRD)
    for name in ("gone", "alive"):
        kube.create("ConfigMap", name)
    sweep(kube, sweeper, "ConfigMap", "gone")
    conditional(kube, "preview", objects.target("gone"), objects.target("alive"))

    proxy.on("PATCH", "conditionalttls", refuse(403))
    assert "could not be postponed" in words(sweeper("restore", "saved", "cm/gone", code=4))
    assert not kube.get("ConfigMap", "gone")
    assert "is postponed until" in words(sweeper("restore", "saved", "cm/gone"))
    assert sweeper.run().states == {"preview": "pending"} and kube.alive("ConfigMap", "gone")


def test_a_stopped_restore_counts_what_it_made_and_a_second_leaves_no_conflict(plane, kube, sweeper, proxy):
    def apply(value):
        labels = {TTL: EXPIRED} if value == "old" else {}
        items = [
            {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": f"part-{n}", "labels": labels},
                "data": {"a": value},
            }
            for n in range(40)
        ]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        plane.tool("kubectl", "apply", "--server-side", "-n", kube.namespace, "-f", "-", stdin=manifest)

    apply("old")
    sweeper.run("--backup-dir", "saved", "--max-deletions", "40")
    proxy.on("POST", "configmaps", before(lambda: None), times=29)
    proxy.on("POST", "configmaps", before(lambda: process.send_signal(signal.SIGTERM)))
    process = sweeper.start("restore", "saved", "--yes", "--concurrency", "2")
    stopped = sweeper.finish(process, code=1)
    made = sum(name.startswith("part-") for name in kube.names("ConfigMap"))
    assert 30 <= made < 40 and f"\n{made} restored." in stopped.out
    sweeper("restore", "saved", "--yes")
    apply("new")
    assert kube.get("ConfigMap", "part-0")["data"] == {"a": "new"}


def test_a_restored_object_keeps_a_running_extension_and_stops_counting_as_freed(kube, sweeper, tmp_path):
    kube.create("Deployment", "web", spec=workload("web", objects.pod(resources={"requests": {"cpu": "2"}})))
    sweep(kube, sweeper, "Deployment", "web")
    [file] = (tmp_path / "saved").rglob("*.json")
    backup = json.loads(file.read_text())
    backup["items"][0]["metadata"]["labels"]["sweeper/extended"] = (
        "3.2099-01-01T000000Z"  # as 0.3.0 wrote it on a record
    )
    file.write_text(json.dumps(backup))

    def cores():
        return sweeper("history", "saved", "--by", "kind", "-o", "json").report["totals"][0]["cpuCores"]

    assert cores() == 2
    sweeper("restore", "saved", "deploy/web")
    assert kube.get("Deployment", "web")["metadata"]["labels"]["sweeper/extended"] == "2099-01-01T000000Z"
    assert cores() == 0 and sweeper("restore", "saved", "deploy/web").out.endswith("1 exists.\n")
