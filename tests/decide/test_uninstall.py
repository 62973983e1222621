"""What an uninstall deletes, and what holds it, as pure decisions."""

import gzip
import json
from base64 import b64decode, b64encode
from functools import partial

import pytest

from sweeper.decide.cascade.uninstall import deleted_by_uninstall
from sweeper.explain.explain import explain
from tests.decide.test_guard_decisions import DUE, HELM, RECORD, begun, teardown
from tests.harness import objects
from tests.harness.deciding import manifest, release, revision
from tests.harness.kube import EXPIRED

UNSAFE, HOOK, INSTANCE = "HelmUnsafe", {"helm.sh/hook": "pre-delete"}, "app.kubernetes.io/instance"
APPARMOR = "container.apparmor.security.beta.kubernetes.io/main"
ANYWHERE = HELM | {"conditionalTTL": {"allow": ["clusterScoped"]}}


def of_release(name, namespace="shop"):
    return {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}


def config_map(name="settings", annotations=None, **fields):
    return manifest("ConfigMap", name, metadata={"annotations": annotations or {}}, **fields)


def with_hook(body, event="pre-delete"):
    return revision("app", 1, ttl=EXPIRED, hooks=[{"events": [event], "manifest": json.dumps(body)}])


def test_the_objects_of_a_record_from_elsewhere_are_where_the_release_was_installed(decide):
    record = revision("site", 1, config_map(namespace=""), ttl=EXPIRED, namespace="hub")
    stored = {"namespace": "web", "info": {"first_deployed": "2019-01-01T00:00:00Z"}}
    stored["manifest"] = json.dumps(config_map(namespace=""))
    record["data"]["release"] = b64encode(
        b64encode(json.dumps(stored).encode())
    ).decode()  # Helm takes it unzipped too.
    decided = decide([record, config_map(namespace="hub"), config_map(namespace="web")], HELM)
    assert list(decided.reasons.values()) == [UNSAFE]
    contents = decided.settle(partial(deleted_by_uninstall, "site", "hub"))
    assert list(map(str, contents.members)) == ["Secret hub/sh.helm.release.v1.site.v1", "ConfigMap web/settings"]
    assert decided.settle(partial(deleted_by_uninstall, "site", "web")) is None


@pytest.mark.parametrize(
    ("annotations", "reason"),
    [
        (of_release("app"), DUE),
        ({}, UNSAFE),
        ({"meta.helm.sh/release-name": "app"}, UNSAFE),
        (of_release("new"), "InUse"),
        (of_release("app", "other"), "InUse"),
        (of_release("app") | {"helm.sh/resource-policy": " Keep"}, "Keep"),
    ],
)
def test_a_live_object_of_the_manifest_must_be_the_releases_to_delete(decide, annotations, reason):
    scene = [revision("app", 1, config_map(), ttl=EXPIRED), config_map(annotations=annotations)]
    assert decide(scene, HELM).reasons == {RECORD: reason}


def test_explain_gives_the_cause_before_the_deadline(decide):
    decided = decide([record := revision("app", 1, config_map(), ttl="2999-01-01"), config_map()], HELM)
    assert "lacks the annotations" in explain(decided.object(record), decided.planner).advice[0]


def test_an_object_in_a_nested_or_named_list_is_a_member(decide):
    inner = {"apiVersion": "v1", "kind": "List", "metadata": {"name": "x"}, "items": [config_map()]}
    record = revision("app", 1, {"apiVersion": "v1", "kind": "List", "items": [inner]}, ttl=EXPIRED)
    assert "ConfigMap shop/settings" in decide([record, config_map()], HELM).message(RECORD)


def forged(text, **labels):
    record = revision("app", 1, ttl=EXPIRED, labels=labels)
    record["data"]["release"] = b64encode(b64encode(text.encode())).decode()
    return record


INFO = '"first_deployed": "2019-01-01T00:00:00Z"'


@pytest.mark.parametrize("field", ['"name": "db"', '"version": 9'])
def test_a_record_that_disagrees_with_its_labels_is_held(decide, field):
    assert decide([forged(f'{{"info": {{{INFO}}}, {field}}}')], HELM).reasons == {RECORD: "KeepUnknown"}


def test_a_record_with_a_second_gzip_stream_is_held(decide):
    record = revision("app", 1, ttl=EXPIRED)
    packed = b64decode(b64decode(record["data"]["release"])) + gzip.compress(b" ")
    record["data"]["release"] = b64encode(b64encode(packed)).decode()
    assert decide([record], HELM).reasons == {RECORD: "KeepUnknown"}


def test_the_label_alone_does_not_say_that_a_release_is_uninstalled(decide):
    victim = config_map(namespace="prod", labels=objects.KEEP)
    record = forged(f'{{"info": {{{INFO}}}, "manifest": {json.dumps(json.dumps(victim))}}}', status="uninstalled")
    assert decide([record, victim], HELM).reasons == {RECORD: "Keep"}


def test_an_older_record_that_claims_to_be_the_newest_holds_the_release(decide):
    scene = [revision("app", 1, version=9), revision("app", 2, ttl=EXPIRED)]
    assert list(decide(scene, HELM).reasons.values()) == ["KeepUnknown"]


@pytest.mark.parametrize("again", ["in the manifest", "as a hook"])
def test_an_object_that_the_chart_keeps_but_also_deletes_holds_the_release(decide, again):
    kept = config_map(annotations={"helm.sh/resource-policy": "keep"})
    hooks = [{"events": ["pre-delete"], "manifest": json.dumps(config_map(annotations=HOOK))}]
    record = revision("app", 1, kept, ttl=EXPIRED, hooks=hooks)
    if again == "in the manifest":
        record = revision("app", 1, kept, config_map(), ttl=EXPIRED)
    assert decide([record, config_map(annotations=of_release("app"))], HELM).reasons == {RECORD: "Keep"}


@pytest.mark.parametrize("is_restored", [True, False])
def test_an_unfinished_teardown_spares_a_release_that_was_restored_since(decide, is_restored):
    record = revision("app", 11)
    record["metadata"]["creationTimestamp"] = "2021-01-01T00:00:00Z"
    if is_restored:
        record["metadata"]["annotations"] = {
            "sweeper/created-at": f"2019-01-01T00:00:00Z Secret/{record['metadata']['name']}"
        }
    unfinished = begun(config_map())
    unfinished["metadata"]["finalizers"] = ["cleaner.vtex.io/release-finalizer"]
    unfinished["spec"]["helm"] = {"release": "app", "delete": True}
    assert (decide([unfinished, record]).verdicts["preview"].removal.release is None) == is_restored


def test_a_delete_hook_does_not_take_the_object_of_an_install_hook(decide):
    live = config_map(annotations={"helm.sh/hook": "pre-install"})
    live["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    assert decide([with_hook(config_map(annotations=HOOK)), live], HELM).reasons == {RECORD: UNSAFE}


def test_the_status_inside_the_record_says_whether_only_its_history_is_left(decide):
    kept = manifest("ConfigMap", "settings", labels=objects.KEEP)
    for status, reason in (("uninstalled", DUE), ("deployed", "Keep")):
        assert (
            decide(release("app", kept, status="uninstalled", info={"status": status}), HELM).reasons[RECORD] == reason
        )


@pytest.mark.parametrize(
    ("kind", "remedy"), [("apps/v1beta1/Deployment", "helm mapkubeapis app -n shop"), ("gone.io/v1/Thing", "its CRD")]
)
def test_a_version_that_is_not_served_holds_the_release_unless_helm_leaves_the_object(decide, kind, remedy):
    decided = decide([revision("app", 1, manifest(kind, "web"), ttl=EXPIRED)], HELM)
    assert decided.reasons == {RECORD: UNSAFE} and remedy in decided.message(RECORD)
    kept = manifest(kind, "web", metadata={"annotations": {"helm.sh/resource-policy": "keep"}})
    assert decide([revision("app", 1, kept, ttl=EXPIRED)], HELM).reasons == {RECORD: DUE}


@pytest.mark.parametrize("event", ["pre-delete", "post-delete"])
@pytest.mark.parametrize(
    "body", [config_map(namespace="prod"), config_map("", namespace="prod"), manifest("Namespace", "a")]
)
def test_a_delete_hook_outside_the_namespace_needs_permission(decide, body, event):
    reasons = [decide([with_hook(body, event)], config).reasons[RECORD] for config in (HELM, ANYWHERE)]
    assert reasons == [UNSAFE, DUE]


def role(*resources, verbs=("get", "list", "delete"), group=""):
    return manifest(
        "rbac.authorization.k8s.io/v1/Role",
        "tidy",
        rules=[{"apiGroups": [group], "resources": resources, "verbs": verbs}],
    )


def binding(kind="Role", name="tidy", **subject):
    subjects = [{"kind": "ServiceAccount", "name": "tidy"} | subject]
    return manifest("RoleBinding", "tidy", roleRef={"kind": kind, "name": name}, subjects=subjects)


def job(**pod):
    return manifest("Job", "tidy", spec={"template": {"spec": objects.pod(serviceAccountName="tidy") | pod}})


def with_hooks(*bodies):
    hooks = [{"events": ["pre-delete"], "manifest": json.dumps(body)} for body in bodies]
    return revision("app", 1, ttl=EXPIRED, hooks=hooks)


def test_the_hooks_of_an_ordinary_clean_up_may_run(decide):
    account, rights = manifest("ServiceAccount", "tidy"), role("pods", "persistentvolumeclaims", "secrets")
    script = job(hostNetwork=False, volumes=[{"name": "script", "configMap": {"name": "settings"}}])
    record = with_hooks(config_map(), account, rights, binding(namespace="shop"), script)
    assert decide([record], HELM).reasons == {RECORD: DUE}


@pytest.mark.parametrize(
    ("hooks", "excess"),
    [
        ([binding("ClusterRole", "cluster-admin")], "binds the ClusterRole cluster-admin"),
        ([role("pods"), binding("ClusterRole")], "binds the ClusterRole tidy"),
        ([role("pods"), binding(name="owners")], "binds the Role owners"),
        ([role("pods"), binding() | {"subjects": [{"kind": "User", "name": "eve"}]}], "gives rights to eve"),
        ([role("pods"), binding(namespace="prod")], "not a ServiceAccount of its namespace"),
        ([role("*")], "grants get on *"),
        ([role("pods", group="*")], "in the API group *"),
        ([role("pods/exec")], "grants get on pods/exec"),
        ([role("resourcequotas", verbs=["delete"])], "grants delete on resourcequotas"),
        ([role("namespaces", verbs=["patch"])], "grants patch on namespaces"),
        ([role("deployments", verbs=["patch"], group="apps")], "grants patch on deployments"),
        ([role("serviceaccounts", verbs=["impersonate"])], "grants impersonate"),
        ([job(hostPID=True)], "sets hostPID"),
        ([job(containers=[{"livenessProbe": {"httpGet": {"host": "node"}}}])], "sets livenessProbe.httpGet.host"),
        ([manifest("Pod", "tidy", metadata={"annotations": {APPARMOR: "unconfined"}})], "to unconfined"),
        ([job(initContainers=[{"securityContext": {"privileged": True}}])], "sets securityContext.privileged"),
        ([job(volumes=[{"name": "node", "hostPath": {"path": "/"}}])], "of the type hostPath"),
        ([job(volumes=[{"name": "new-claim", "ephemeral": {}}])], "of the type ephemeral"),
        ([manifest("Pod", "tidy", spec={"hostNetwork": True})], "sets hostNetwork"),
        ([manifest("Deployment", "tidy")], "is not a Job"),
        ([{"apiVersion": "v1", "kind": "List", "items": [manifest("Widget", "tidy")]}], "is not a Job"),
    ],
)
def test_a_hook_that_borrows_more_than_a_clean_up_needs_holds_the_release(decide, hooks, excess):
    decided = decide([with_hooks(*hooks), manifest("Widget", "served")], HELM)
    assert decided.reasons == {RECORD: UNSAFE} and excess in decided.message(RECORD)


def test_a_hook_cannot_stand_in_for_a_wider_role_of_the_release(decide):
    live = role("*")
    live["metadata"] |= {"annotations": of_release("app"), "creationTimestamp": "2020-01-01T00:00:00Z"}
    assert "which is not that hook" in decide([with_hooks(role("pods"), binding()), live], HELM).message(RECORD)


@pytest.mark.parametrize("tenants", [{"serviceAccount": "tenant"}, {"allow": ["clusterScoped"]}])
def test_the_config_can_lift_the_limits_on_hooks(decide, tenants):
    decided = decide([with_hooks(binding("ClusterRole", "admin"))], HELM | {"conditionalTTL": tenants})
    assert not decided.verdicts[RECORD].removal.limits_hooks


@pytest.mark.parametrize(
    ("live", "reason"),
    [
        (config_map(annotations=HOOK, labels={INSTANCE: "app"}), DUE),
        (config_map(annotations=of_release("app")), DUE),
        (config_map(), UNSAFE),
        (config_map(annotations=HOOK, labels={INSTANCE: "other"}), UNSAFE),
        (config_map(annotations=HOOK | of_release("other")), UNSAFE),
    ],
)
@pytest.mark.parametrize("in_chart", [{INSTANCE: "app"}, {}])
def test_a_live_object_under_a_hooks_name_must_be_that_hook(decide, in_chart, live, reason):
    record = with_hook(config_map(annotations=HOOK, labels=in_chart))
    assert decide([record, live], ANYWHERE).reasons == {RECORD: reason}


@pytest.mark.parametrize(
    ("statuses", "is_named"),
    [
        ("deployed failed", True),
        ("deployed failed uninstalling", True),
        ("superseded failed", True),
        ("failed deployed", True),
        ("superseded deployed", False),
    ],
)
def test_what_a_failed_operation_dropped_from_the_manifest_is_named(decide, statuses, is_named):
    first, *later = statuses.split()
    scene = release("app", manifest("PersistentVolumeClaim", "data"), ttl=None, status=first)
    scene += [revision("app", number, ttl=EXPIRED, status=status) for number, status in enumerate(later, 2)]
    [item] = [verdict.item for verdict in decide(scene, HELM).verdicts.values()]
    assert (item.state, item.message) == ("due", "it leaves behind PersistentVolumeClaim shop/data" * is_named)


def test_helm_ignores_the_propagation_policy_so_its_own_pods_do_not_hold_a_release(decide):
    orphan = {"annotations": {"cleanup.kyverno.io/propagation-policy": "Orphan"}}
    web = manifest("Deployment", "web", metadata=orphan, spec=objects.workload(objects.mounting("settings")))
    replica_set = manifest("ReplicaSet", "web-1", owners=[web])
    pod = manifest("Pod", "web-1-a", owners=[replica_set], spec=objects.mounting("settings"))
    assert decide([*release("app", web, config_map()), replica_set, pod], HELM).reasons == {RECORD: DUE}


@pytest.mark.parametrize(
    ("annotations", "uid", "reason"),
    [
        ({"helm.sh/hook": "test"}, None, DUE),
        ({"helm.sh/hook": "pre-delete, post-upgrade"}, None, DUE),
        ({"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded"}, None, DUE),
        ({"helm.sh/hook": "test,post-install"}, None, "InUse"),
        ({"helm.sh/hook": "test"}, "from-a-dump", "InUse"),
    ],
)
def test_a_rendered_hook_refers_to_nothing_unless_an_install_leaves_it(decide, annotations, uid, reason):
    pod = manifest("Pod", "check", metadata={"annotations": annotations, "uid": uid}, spec=objects.mounting("settings"))
    assert decide([config_map(ttl=EXPIRED), pod], offline=True).reasons == {"settings": reason}


@pytest.mark.parametrize("helm", [None, {"release": "app", "delete": False}, {"release": "db", "delete": True}])
def test_a_record_as_a_target_holds_a_teardown_that_does_not_uninstall_its_release(decide, helm):
    preview = teardown(objects.target("secrets", "Secret", labels={"owner": "helm"}))
    preview["spec"] |= {"helm": helm} if helm else {}
    assert decide([preview, *release("app", ttl=None)]).reasons == {"preview": "HelmRecord"}


def test_a_teardown_that_has_begun_deletes_no_record_as_a_target(decide):
    [record] = release("app", ttl=None)
    preview = begun(record)
    preview["spec"]["targets"] = [objects.target("record", "Secret", name=RECORD)]
    assert decide([preview, record]).reasons == {"preview": "HelmRecord"}
    preview["spec"]["helm"] = {"release": "app", "delete": True}
    preview["metadata"]["finalizers"].append("cleaner.vtex.io/release-finalizer")
    removal = decide(
        [preview, record | {"metadata": record["metadata"] | {"creationTimestamp": "2019-01-01T00:00:00Z"}}]
    )
    assert [part.item.source for part in removal.verdicts["preview"].parts] == ["helm"]
