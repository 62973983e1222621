"""Each guard as a pure decision: what it holds, and the nearest case that it must not hold."""

from datetime import UTC, datetime, timedelta

import pytest

from sweeper.decide import guards
from sweeper.model.report import Item
from sweeper.model.scope import Scope
from tests.decide.passes import Pass
from tests.harness import objects
from tests.harness.deciding import manifest, own, release
from tests.harness.kube import EXPIRED
from tests.harness.objects import CLAIM, KEEP, mounting, pod, workload

DUE, TORN_DOWN = "TTLExpired", "Terminating"
HELM, STRICT, NONE = {"helmReleases": True}, {"protect": {"along": "strict"}}, {"protect": {"along": "none"}}
RECORD = "sh.helm.release.v1.app.v1"
LATER, EARLIER = ({"annotations": {"sweeper/keep-until": f"{year}-01-01T00:00:00Z"}} for year in (2999, 2001))


def teardown(*targets, **details):
    spec = {"ttl": "0s", "targets": targets}
    return manifest("cleaner.vtex.io/v1alpha1/ConditionalTTL", "preview", spec=spec, **details)


def begun(target, **metadata):
    """A ConditionalTTL whose teardown an earlier pass began, with this target still to delete."""
    name = target["metadata"]["name"]
    recorded = {"name": name, "delete": True, "includeWhenEvaluating": False, "state": target}
    metadata |= {"deletionTimestamp": "2999-01-01T00:00:00Z", "finalizers": ["cleaner.vtex.io/target-finalizer"]}
    status = {"evaluationTime": "2020-01-01T00:00:00Z", "targets": [recorded]}
    return teardown(objects.target(name), metadata=metadata, status=status)


@pytest.mark.parametrize("kind", ["ResourceQuota", "LimitRange", "Role", "RoleBinding"])
def test_a_status_alone_cannot_make_a_target_of_what_limits_a_tenant(decide, kind):
    forged = begun(limit := manifest(kind, "limit"))
    assert decide([forged, limit]).verdicts["preview"].item.state == "invalid"
    forged["spec"]["targets"] = [objects.target("limit", kind, api_version=limit["apiVersion"])]
    assert decide([forged, limit]).verdicts["preview"].removal.targets


# Keep


@pytest.mark.parametrize(("value", "reason"), [("true", "Keep"), ("", "Keep"), ("false", DUE)])
@pytest.mark.parametrize("labelled", ["due", "shop"])
def test_the_keep_label_holds_an_object_and_a_namespaces_contents(decide, labelled, value, reason):
    labels = {labelled: {"sweeper/keep": value}}
    scene = [manifest("Lease", "due", EXPIRED, labels=labels.get("due")), manifest("Namespace", "other", labels=KEEP)]
    assert decide([*scene, manifest("Namespace", "shop", labels=labels.get("shop"))]).reasons == {"due": reason}


def test_only_the_namespaces_with_kept_contents_are_held(decide):
    scene = [manifest("Namespace", name, EXPIRED) for name in "abcd"]
    scene += [manifest("Database", "kept", namespace=name, labels=KEEP) for name in "ad"]
    assert decide(scene).reasons == {"a": "Keep", "b": DUE, "c": DUE, "d": "Keep"}


@pytest.mark.parametrize(("metadata", "reason"), [(LATER, "Keep"), (EARLIER, TORN_DOWN)])
def test_a_targets_keep_until_holds_its_teardown(decide, metadata, reason):
    scene = [teardown(objects.target("settings")), manifest("ConfigMap", "settings", metadata=metadata)]
    assert decide(scene).reasons == {"preview": reason}


@pytest.mark.parametrize(("hours_ago", "reason"), [(1, "Keep"), (3, TORN_DOWN)])
def test_a_targets_renewal_holds_its_teardown_for_that_ttl(decide, hours_ago, reason):
    preview = teardown(objects.target("settings"))
    preview["spec"]["ttl"], preview["metadata"]["creationTimestamp"] = "2h", "2020-01-01T00:00:00Z"
    renewal = {"sweeper/renewed-at": f"{datetime.now(UTC) - timedelta(hours=hours_ago):%Y-%m-%dT%H:%M:%SZ}"}
    scene = [preview, manifest("ConfigMap", "settings", metadata={"annotations": renewal})]
    assert decide(scene).reasons == {"preview": reason}


def uninstalling():
    preview = teardown()
    preview["spec"]["helm"] = {"release": "app", "delete": True}
    return preview


@pytest.mark.parametrize(
    ("time", "reason"),
    [("2999-01-01T00:00:00Z", "Keep"), ("2001-01-01T00:00:00Z", TORN_DOWN), ("today", "InvalidAnnotation")],
)
@pytest.mark.parametrize("role", ["target", "target of a begun teardown", "member", "release"])
def test_a_renewal_counts_on_all_that_a_teardown_deletes_by_name(decide, role, time, reason):
    renewed = manifest("ConfigMap", "settings", metadata={"annotations": {"sweeper/renewed-at": time}})
    [record] = release("app", ttl=None)
    record["metadata"]["annotations"] = renewed["metadata"]["annotations"]
    scene = {
        "release": [uninstalling(), record],
        "target": [teardown(objects.target("settings")), renewed],
        "target of a begun teardown": [begun(renewed), renewed],
        "member": [uninstalling(), *release("app", renewed, ttl=None)],
    }[role]
    assert decide(scene).reasons == {"preview": reason}


@pytest.mark.parametrize("conditions", [[], ["false"]])
def test_explain_shows_no_hold_on_a_release_that_only_a_teardown_deletes(tmp_path, conditions):
    preview = uninstalling()
    preview["spec"]["conditions"] = conditions
    checks = Pass(tmp_path / "all.json", HELM, preview, *release("app", ttl=None)).explain("secrets", RECORD).guards
    assert {check.result for check in checks} == {"passes"}


def test_a_members_renewal_does_not_hold_a_release_with_a_ttl_of_its_own(decide):
    renewed = manifest(
        "ConfigMap", "settings", metadata={"annotations": {"sweeper/renewed-at": "2999-01-01T00:00:00Z"}}
    )
    assert decide(release("app", renewed), HELM).reasons == {RECORD: DUE}


@pytest.mark.parametrize(("metadata", "reason"), [(LATER, "Keep"), (EARLIER, DUE)])
def test_a_members_keep_until_holds_its_release(decide, metadata, reason):
    assert decide(release("app", manifest("ConfigMap", "settings", metadata=metadata)), HELM).reasons == {
        RECORD: reason
    }


@pytest.mark.parametrize(("metadata", "reason"), [(LATER, "Keep"), (EARLIER, TORN_DOWN)])
def test_the_extension_of_a_target_namespace_holds_its_teardown(decide, metadata, reason):
    scene = [teardown(objects.target("other", "Namespace")), manifest("Namespace", "other")]
    scene.append(manifest("ConfigMap", "sweeper-extension", namespace="other", metadata=metadata))
    assert decide(scene, {"conditionalTTL": {"allow": ["clusterScoped"]}}).reasons == {"preview": reason}


def test_an_unreadable_keep_until_on_a_target_makes_the_teardown_invalid(decide):
    target = manifest("ConfigMap", "settings", metadata={"annotations": {"sweeper/keep-until": "soon"}})
    assert decide([teardown(objects.target("settings")), target]).reasons == {"preview": "InvalidAnnotation"}


# A teardown that has begun


@pytest.mark.parametrize(("own", "target"), [({"labels": KEEP}, {}), (LATER, {}), ({}, {"labels": KEEP}), ({}, LATER)])
def test_keep_stops_a_teardown_that_has_begun(decide, own, target):
    settings = manifest("ConfigMap", "settings", metadata=target)
    assert decide([begun(settings, **own), settings]).reasons == {"preview": "Keep"}


def test_holds_and_referrers_do_not_stop_a_teardown_that_has_begun(decide):
    settings = manifest("ConfigMap", "settings")
    scene = [begun(settings), settings, manifest("Pod", "reader", spec=mounting("settings"))]
    verdict = decide(scene, STRICT | {"holds": [{"name": "all"}]}).verdicts["preview"]
    assert verdict.item.state == "due" and [target.obj.name for target in verdict.removal.targets] == ["settings"]


# Protected


@pytest.mark.parametrize(
    ("kind", "name", "namespace", "protect", "reason"),
    [
        ("Lease", "due", "kube-system", {}, "Protected"),
        ("Lease", "due", "kube-system", {"defaults": False}, DUE),
        ("Lease", "due", "default", {}, DUE),
        ("Namespace", "default", None, {}, "Protected"),
        ("Namespace", "default", None, {"defaults": False}, DUE),
        ("Lease", "default", "shop", {}, DUE),
        ("Lease", "due", "prod-1", {"namespaces": ["prod-*"]}, "Protected"),
        ("ClusterRole", "due", None, {"namespaces": ["*"]}, DUE),
        ("Lease", "due", "shop", {"resources": ["leases"]}, "Protected"),
        ("Node", "due", None, {}, "Protected"),
        ("Node", "due", None, {"defaults": False}, DUE),
        ("Node", "due", None, {"except": ["nodes"]}, DUE),
        ("Node", "due", None, {"except": ["persistentvolumes"]}, "Protected"),
        ("Node", "due", None, {"except": ["nodes"], "resources": ["nodes"]}, "Protected"),
    ],
)
def test_what_is_protected(decide, kind, name, namespace, protect, reason):
    assert decide([manifest(kind, name, EXPIRED, namespace=namespace)], {"protect": protect}).reasons == {name: reason}


def test_a_namespace_with_an_object_of_a_protected_kind_is_held(decide):
    scene = [manifest("Namespace", "shop", EXPIRED), manifest("Namespace", "empty", EXPIRED), manifest("Lease", "a")]
    assert decide(scene, {"protect": {"resources": ["leases"]}}).reasons == {"shop": "Protected", "empty": DUE}


def test_an_expired_volume_is_held_for_its_dependents(decide):
    disk = manifest("PersistentVolume", "disk", EXPIRED)
    scene = [disk, manifest("ConfigMap", "below", owners=[disk]), manifest("Pod", "reader", spec=mounting("below"))]
    assert decide(scene, {"protect": {"except": ["persistentvolumes"]}}).reasons == {"disk": "InUse"}


# Reads that fail


@pytest.mark.parametrize(
    ("failure", "namespaces", "reason"),
    [
        ("Forbidden", ("shop",), DUE),
        ("Failed", ("shop",), "KeepUnknown"),
        ("StaleDiscovery", ("shop",), "KeepUnknown"),
        ("Forbidden", None, "KeepUnknown"),
    ],
)
def test_only_a_refusal_under_n_excuses_the_read_of_the_namespace(decide, failure, namespaces, reason):
    decided = decide([manifest("Lease", "due", EXPIRED)], None, {"namespaces": failure}, scope=Scope(namespaces))
    assert decided.reasons == {"due": reason}


@pytest.mark.parametrize(("ignored", "reason"), [([], "KeepUnknown"), (["*.example.com"], DUE)])
def test_an_unreadable_kind_holds_every_expired_namespace(decide, ignored, reason):
    scene = [*(manifest("Namespace", name, EXPIRED) for name in "abc"), manifest("Database", "db")]
    decided = decide(scene, {"protect": {"ignoreUnreadable": ignored}}, {"databases.example.com": "Forbidden"})
    assert decided.reasons == dict.fromkeys("abc", reason)


@pytest.mark.parametrize(("config", "reason"), [(None, DUE), (STRICT, "KeepUnknown")])
def test_the_unreadable_contents_of_an_owned_namespace_are_a_gap_in_the_search(decide, config, reason):
    top = manifest("ClusterRole", "top", EXPIRED)
    scene = [top, manifest("Namespace", "shop", owners=[top]), manifest("Database", "db")]

    def refused(query):
        return "Forbidden" if (query.resource.kind, query.namespace) == ("Event", "shop") else None

    assert decide(scene, config, refused).reasons == {"top": reason}


def test_an_unreadable_member_holds_its_release(decide):
    scene = release("app", manifest("Lease", "lock"))
    assert decide(scene, HELM, lambda query: query.name == "lock" and "Forbidden").reasons == {RECORD: "KeepUnknown"}


# Tokens and Endpoints


def token(account="robot", kind="kubernetes.io/service-account-token", labels=KEEP, **annotations):
    names = {"kubernetes.io/service-account.name": account}
    names |= {f"kubernetes.io/service-account.{key}": value for key, value in annotations.items()}
    return manifest("Secret", "token", labels=labels, metadata={"annotations": names}, type=kind)


@pytest.mark.parametrize(
    ("secret", "config", "reason"),
    [
        (token(), None, "Keep"),
        (token(uid="ServiceAccount-robot"), None, "Keep"),
        (token(), {"builtinReferences": False}, "Keep"),
        (token(), NONE, DUE),
        (token("other"), None, DUE),
        (token(kind="Opaque"), None, DUE),
        (token(uid="an-earlier-account"), None, DUE),
    ],
)
def test_only_an_accounts_own_kept_token_holds_it(decide, secret, config, reason):
    assert decide([manifest("ServiceAccount", "robot", EXPIRED), secret], config).reasons == {"robot": reason}


def test_a_kept_token_holds_the_owner_of_its_account(decide):
    top = manifest("Widget", "top", EXPIRED)
    decided = decide([top, manifest("ServiceAccount", "robot", owners=[top]), token()])
    assert decided.message("top").startswith(
        "it would take Secret shop/token along (through ServiceAccount shop/robot)"
    )


def test_a_workload_that_uses_a_token_does_not_hold_its_account(decide):
    reader = manifest("Pod", "reader", spec=pod(volumes=[{"name": "a", "secret": {"secretName": "token"}}]))
    assert decide([manifest("ServiceAccount", "robot", EXPIRED), token(labels={}), reader]).reasons == {"robot": DUE}


@pytest.mark.parametrize(
    ("spec", "name", "reason"), [({}, "db", "Keep"), ({"selector": {"app": "db"}}, "db", DUE), ({}, "other", DUE)]
)
def test_only_the_kept_endpoints_of_a_service_without_a_selector_hold_it(decide, spec, name, reason):
    scene = [manifest("Service", "db", EXPIRED, spec=spec), manifest("Endpoints", name, labels=KEEP)]
    assert decide(scene).reasons == {"db": reason}


# Holds and exclusions


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"selector": "gold"}, "Hold"),
        ({"selector": "silver"}, DUE),
        ({"namespaceSelector": "frozen"}, "Hold"),
        ({"namespaceSelector": "thawed"}, DUE),
        ({"namespaceSelector": "frozen", "when": "object.kind == 'Lease'"}, "Hold"),
        ({"namespaceSelector": "frozen", "when": "object.kind == 'Pod'"}, DUE),
        ({"resource": "leases"}, "Hold"),
        ({"resource": "pods"}, DUE),
        ({"when": "object.kind == 'Lease'"}, DUE),
    ],
)
@pytest.mark.parametrize("owner", ["ClusterRole", "Namespace"])
def test_a_hold_sees_what_a_cluster_scoped_object_owns_in_a_namespace(decide, owner, entry, reason):
    top = manifest(owner, "top", EXPIRED)
    scene = [top, manifest("Namespace", "shop", labels={"frozen": ""})]
    scene.append(manifest("Lease", "below", owners=[top], labels={"gold": ""}))
    assert decide(scene, {"holds": [{"name": "h", **entry}]}).reasons == {"top": reason}


@pytest.mark.parametrize("due", ["shop", "top"])
def test_a_hold_with_a_when_sees_every_kind_in_its_namespaces(decide, due):
    top = manifest("Widget", "top", EXPIRED if due == "top" else None)
    namespace = manifest("Namespace", "shop", EXPIRED if due == "shop" else None, labels={"frozen": ""})
    entry = {"name": "h", "namespaceSelector": "frozen", "when": "object.kind == 'Lease'"}
    assert decide([top, namespace, manifest("Lease", "a", owners=[top])], {"holds": [entry]}).reasons == {due: "Hold"}


@pytest.mark.parametrize("config", [{}, NONE])
def test_a_hold_on_a_label_sees_a_namespaces_contents(decide, config):
    scene = [manifest("Namespace", "shop", EXPIRED), manifest("Lease", "inside", labels={"gold": ""})]
    assert decide(scene, config | {"holds": [{"name": "h", "selector": "gold"}]}).reasons == {"shop": "Hold"}


@pytest.mark.parametrize(
    ("scope", "reason"),
    [
        (Scope(excluded_namespaces=("prod-*",)), "Excluded"),
        (Scope(excluded_namespaces=("test-*",)), DUE),
        (Scope(excluded_resources=frozenset(["configmaps", "namespaces"])), DUE),
    ],
)
@pytest.mark.parametrize("owned", ["Namespace", "ConfigMap", "Lease"])
def test_only_an_excluded_namespace_holds_the_owner_of_something_in_it(decide, owned, scope, reason):
    top = manifest("ClusterRole", "top", EXPIRED)
    scene = [top, manifest("Namespace", "prod-1", owners=[top] if owned == "Namespace" else [])]
    scene += [] if owned == "Namespace" else [manifest(owned, "inside", namespace="prod-1", owners=[top])]
    assert decide(scene, scope=scope).reasons == {"top": reason}


def test_an_excluded_kind_holds_a_release_with_such_a_member(decide):
    scope = Scope(excluded_resources=frozenset(["configmaps"]))
    assert decide(release("app", manifest("ConfigMap", "a")), HELM, scope=scope).reasons == {RECORD: "Excluded"}


# Helm


def test_a_record_is_held_unless_releases_are_swept(decide):
    assert [decide(release("app"), config).reasons[RECORD] for config in (None, HELM)] == ["HelmRecord", DUE]


def with_policy(value):
    return {"annotations": {"helm.sh/resource-policy": value}}


@pytest.mark.parametrize(("policy", "reason"), [(with_policy("keep"), DUE), (with_policy("delete"), "Keep")])
def test_another_resource_policy_counts_as_deleted_for_the_guards(decide, policy, reason):
    scene = release("app", manifest("ConfigMap", "settings", labels=KEEP, metadata=policy))
    assert decide(scene, HELM).reasons == {RECORD: reason}


@pytest.mark.parametrize(("policy", "storage"), [({}, 1024**3), (with_policy("delete"), None)])
def test_another_resource_policy_counts_as_staying_for_the_storage(decide, policy, storage):
    scene = release("app", manifest("PersistentVolumeClaim", "data", metadata=policy, spec=CLAIM))
    assert decide(scene, HELM).verdicts[RECORD].item.storage_bytes == storage


@pytest.mark.parametrize(("namespace", "reason"), [("inner", "Keep"), ("shop", DUE)])
def test_what_a_chart_keeps_holds_it_only_if_the_uninstall_would_delete_it_anyway(decide, namespace, reason):
    kept = manifest("Lease", "kept", namespace=namespace, metadata=with_policy("keep"))
    assert decide(release("app", manifest("Namespace", "inner"), kept), HELM).reasons == {RECORD: reason}


# Copied TTLs


@pytest.mark.parametrize(("on_the_deployment", "reason"), [(EXPIRED, "Inherited"), ("2021-01-01", DUE), (None, DUE)])
def test_a_pod_is_inherited_only_if_its_topmost_controller_has_the_same_ttl(decide, on_the_deployment, reason):
    web = manifest("Deployment", "web", on_the_deployment, metadata=LATER)
    replicas = manifest("ReplicaSet", "web-1", EXPIRED, owners=[web])
    assert decide([web, replicas, manifest("Pod", "web-1-a", EXPIRED, owners=[replicas])]).reasons["web-1-a"] == reason


def test_a_pod_is_inherited_from_a_deployment_that_an_operator_manages(decide):
    operator = manifest("Widget", "operator")
    web = manifest("Deployment", "web", EXPIRED, owners=[operator], metadata=LATER)
    replicas = manifest("ReplicaSet", "web-1", EXPIRED, owners=[web])
    scene = [operator, web, replicas, manifest("Pod", "web-1-a", EXPIRED, owners=[replicas])]
    assert decide(scene).reasons["web-1-a"] == "Inherited"


def test_another_kind_is_compared_with_its_direct_controller(decide):
    top = manifest("Widget", "top")
    middle = manifest("Database", "middle", EXPIRED, owners=[top], metadata=LATER)
    assert decide([top, middle, manifest("Lease", "copy", EXPIRED, owners=[middle])]).reasons["copy"] == "Inherited"


def test_endpoints_are_always_inherited(decide):
    assert decide([manifest("Endpoints", "web", EXPIRED)]).reasons == {"web": "Inherited"}


# Disruption budgets


def budgeted(selector, phase="Running"):
    web = manifest("Pod", "web", EXPIRED, labels={"app": "web"}, status={"phase": phase})
    return [web, manifest("policy/v1/PodDisruptionBudget", "budget", spec={"selector": selector})]


@pytest.mark.parametrize(
    ("scene", "evict"),
    [
        (budgeted({"matchLabels": {"app": "web"}}), True),
        (budgeted({}), True),
        (budgeted({"matchExpressions": [{"key": "app", "operator": "Newer"}]}), True),
        (budgeted({}, "Unknown"), True),
        (budgeted({"matchLabels": {"app": "db"}}), False),
        (budgeted(None), False),
        *((budgeted({}, phase), False) for phase in ("Pending", "Succeeded", "Failed")),
    ],
)
def test_only_a_running_pod_that_a_budget_selects_is_evicted(decide, scene, evict):
    verdict = decide(scene).verdicts["web"]
    assert (verdict.item.state, verdict.removal.evict, "may keep it" in verdict.item.message) == ("due", evict, evict)


def test_a_teardown_evicts_its_pods_too(decide):
    verdict = decide([teardown(objects.target("web", "Pod")), *budgeted({})]).verdicts["preview"]
    assert [target.evict for target in verdict.removal.targets] == [True]


@pytest.mark.parametrize(("failure", "reason"), [("Forbidden", DUE), ("Failed", "DisruptionBudget")])
def test_only_a_refusal_to_list_budgets_lets_the_pod_be_deleted(decide, failure, reason):
    decided = decide(budgeted({}), None, lambda query: query.full and query.resource.group == "policy" and failure)
    assert decided.reasons == {"web": reason}
    assert decided.unchecked == ({("poddisruptionbudgets.policy", "budgets")} if reason == DUE else set())


# Use


def test_a_target_in_another_api_version_is_the_same_kind(decide):
    versions = [{"name": "v2"}, {"name": "v1"}]
    spec = {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}}
    crd = manifest(
        "apiextensions.k8s.io/v1/CustomResourceDefinition", "widgets.example.com", spec=spec | {"versions": versions}
    )
    config = STRICT | {"references": [{"target": "widgets", "from": "databases", "name": "'used'"}]}
    for version in ("v1", "v2"):
        target = objects.target("used", "Widget", api_version=f"example.com/{version}")
        scene = [crd, teardown(target), manifest(f"example.com/{version}/Widget", "used"), manifest("Database", "db")]
        assert decide(scene, config).reasons == {"preview": "InUse"}


@pytest.mark.parametrize(("policy", "retained"), [("Retain", 1024**3), ("Delete", None)])
def test_storage_on_a_retained_volume_is_counted_as_such(decide, policy, retained):
    spec = {"claimRef": {"namespace": "shop", "name": "data"}, "persistentVolumeReclaimPolicy": policy}
    scene = [
        manifest("PersistentVolumeClaim", "data", EXPIRED, spec=CLAIM),
        manifest("PersistentVolume", "a", spec=spec),
    ]
    item = decide(scene).verdicts["data"].item
    assert (item.storage_bytes, item.retained_bytes) == (1024**3, retained)


def test_a_release_is_held_by_a_workload_that_helm_leaves(decide):
    web = manifest("Deployment", "web", metadata=with_policy("delete"), spec=workload(mounting("settings")))
    assert decide(release("app", web, manifest("ConfigMap", "settings")), HELM).reasons == {RECORD: "InUse"}


# Owners and namespaces that are hard to see


@pytest.mark.parametrize(("place", "reason"), [("kube-system", "Protected"), ("kept", "Keep"), ("shop", DUE)])
@pytest.mark.parametrize("due", ["top", "data"])
def test_what_a_namespace_or_a_volume_owns_elsewhere_is_guarded(decide, due, place, reason):
    spec = {"claimRef": {"namespace": "shop", "name": "data"}, "persistentVolumeReclaimPolicy": "Delete"}
    owner = manifest("Namespace", "top", EXPIRED) if due == "top" else manifest("PersistentVolume", "disk", spec=spec)
    scene = [owner, manifest("PersistentVolumeClaim", "data", EXPIRED if due == "data" else None)]
    scene += [manifest("Namespace", "kube-system"), manifest("Namespace", "kept", labels=KEEP)]
    assert decide([*scene, manifest("Lease", "below", namespace=place, owners=[owner])]).reasons == {due: reason}


@pytest.mark.parametrize(("config", "reason"), [(None, DUE), (STRICT, "KeepUnknown")])
def test_not_knowing_which_namespaces_are_kept_is_a_gap_in_the_search(decide, config, reason):
    def only_the_kept_ones(query):
        return query.resource.kind == "Namespace" and "sweeper/keep" in query.selector.text and "Forbidden"

    decided = decide(
        [manifest("ClusterRole", "top", EXPIRED), manifest("Namespace", "shop")], config, only_the_kept_ones
    )
    assert decided.reasons == {"top": reason} and (reason != DUE or ("namespaces", "dependents") in decided.unchecked)


def test_a_referrer_with_an_owner_of_an_unserved_kind_may_stay(decide):
    settings = manifest("ConfigMap", "settings", EXPIRED)
    reader = manifest("Pod", "reader", owners=[settings, manifest("Widget", "removed")], spec=mounting("settings"))
    assert decide([settings, reader]).reasons == {"settings": "InUse"}


def test_a_second_owner_does_not_stay_because_of_an_owner_that_cannot_be_read(decide):
    first, top, unreadable = (
        manifest("Widget", "first", EXPIRED),
        manifest("Widget", "top", EXPIRED),
        manifest("Job", "j"),
    )
    second = manifest("ConfigMap", "second", owners=[top, unreadable])
    scene = [first, top, unreadable, second, manifest("Lease", "kept", owners=[first, second], labels=KEEP)]
    decided = decide(scene, None, lambda query: query.resource.kind == "Job" and not query.full and "Forbidden")
    assert decided.reasons == {"first": "Keep", "top": "Keep"}


# Entries of `holds` that have only a `when`, or that fail


@pytest.mark.parametrize(
    ("kind", "reason"), [("ConditionalTTL", "Hold"), ("ConfigMap", "Hold"), ("Secret", "Hold"), ("Lease", TORN_DOWN)]
)
def test_a_when_alone_sees_the_expired_object_its_targets_and_its_release(decide, kind, reason):
    preview = teardown(objects.target("settings"))
    preview["spec"]["helm"] = {"release": "app", "delete": True}
    scene = [preview, manifest("ConfigMap", "settings"), *release("app", manifest("Lease", "member"), ttl=None)]
    holds = [{"name": "h", "when": f"object.kind == '{kind}'"}]
    assert decide(scene, {"holds": holds}).reasons == {"preview": reason}


def test_a_when_alone_does_not_hide_a_later_entry_from_a_dependent(decide):
    top = manifest("Widget", "top", EXPIRED)
    holds = [{"name": "never", "when": "false"}, {"name": "gold", "selector": "gold", "message": "ask the bank"}]
    decided = decide([top, manifest("Lease", "below", owners=[top], labels={"gold": ""})], {"holds": holds})
    assert decided.message("top") == 'it would take Lease shop/below along: the hold "gold" matches: ask the bank'


@pytest.mark.parametrize(
    ("entry", "unreadable", "cause"),
    [
        ({"when": "object.nothing"}, None, "nothing"),
        ({"resource": "leases"}, {"leases.coordination.k8s.io": "Failed"}, "unknown"),
    ],
)
def test_an_entry_that_cannot_be_decided_holds_and_is_named(decide, entry, unreadable, cause):
    item = (
        decide([manifest("Widget", "top", EXPIRED)], {"holds": [{"name": "h", **entry}]}, unreadable)
        .verdicts["top"]
        .item
    )
    assert (item.reason, item.rule_error.entry, item.rule_error.name) == ("RuleError", "hold", "h")
    assert cause in item.rule_error.error


def test_an_unreadable_kind_that_no_entry_names_does_not_hold(decide):
    config = {"holds": [{"name": "h", "resource": "configmaps"}]}
    decided = decide([manifest("Widget", "top", EXPIRED)], config, {"leases.coordination.k8s.io": "Forbidden"})
    assert decided.reasons == {"top": DUE}


# protect.along: none


def test_along_none_still_sees_a_namespaces_contents_of_a_held_kind(decide):
    scene = [manifest("Namespace", "shop", EXPIRED), manifest("Lease", "inside")]
    assert decide(scene, NONE | {"holds": [{"name": "h", "resource": "leases"}]}).reasons == {"shop": "Hold"}


@pytest.mark.parametrize(("config", "reason"), [({}, "InUse"), (NONE, DUE)])
def test_along_none_does_not_ask_who_uses_a_releases_objects(decide, config, reason):
    scene = [*release("app", manifest("ConfigMap", "settings")), manifest("Pod", "reader", spec=mounting("settings"))]
    assert decide(scene, HELM | config).reasons == {RECORD: reason}


@pytest.mark.parametrize(("config", "reason"), [({}, DUE), (NONE, "InUse")])
def test_along_none_counts_an_objects_own_dependent_as_a_referrer(decide, config, reason):
    settings = manifest("ConfigMap", "settings", EXPIRED)
    scene = [settings, manifest("Pod", "reader", owners=[settings], spec=mounting("settings"))]
    assert decide(scene, config).reasons == {"settings": reason}


@pytest.mark.parametrize("config", [{}, NONE])
def test_the_configs_reference_from_outside_holds_a_namespace(decide, config):
    reference = {"target": "leases", "from": "databases", "name": "'lock'", "namespace": "'shop'"}
    scene = [
        manifest("Namespace", "shop", EXPIRED),
        manifest("Lease", "lock"),
        manifest("Database", "db", namespace="far"),
    ]
    decided = decide(scene, config | {"references": [reference]})
    assert decided.message("shop") == "something in it is used by Database far/db"


# Messages and further cases


def test_the_guards_look_at_every_member_and_not_only_the_first(decide):
    scene = release("app", manifest("Lease", "a"), manifest("Lease", "b", labels=KEEP), manifest("Lease", "c"))
    assert decide(scene, HELM).message(RECORD) == "it would take Lease shop/b along: it is labelled sweeper/keep"


def test_every_used_object_of_a_cascade_is_named(decide):
    top = manifest("Widget", "top", EXPIRED)
    owned = [manifest("ConfigMap", name, owners=[top]) for name in "ab"]
    readers = [manifest("Pod", f"{name}-{number}", spec=mounting(name)) for name in "ab" for number in (1, 2)]
    assert decide([top, *owned, *readers]).message("top") == (
        "it would take ConfigMap shop/a along, which Pod shop/a-1, Pod shop/a-2 use; also in use: ConfigMap shop/b"
    )


def test_only_the_target_that_is_used_gets_a_remark(decide):
    scene = [teardown(*map(objects.target, "ab")), *(manifest("ConfigMap", name) for name in "ab")]
    targets = decide([*scene, manifest("Pod", "reader", spec=mounting("a"))]).verdicts["preview"].removal.targets
    assert ["still uses it" in target.item.message for target in targets] == [True, False]


def test_a_budget_of_another_namespace_selects_no_pod(decide):
    web, budget = budgeted({})
    budget["metadata"]["namespace"] = "other"
    assert not decide([web, budget]).verdicts["web"].removal.evict


def test_each_pod_is_evicted_by_its_own_phase(decide):
    verdicts = decide([*budgeted({}), manifest("Pod", "done", EXPIRED, status={"phase": "Succeeded"})]).verdicts
    assert {name: verdict.removal.evict for name, verdict in verdicts.items()} == {"web": True, "done": False}


def test_controllers_that_form_a_cycle_end_the_search(decide):
    first, second = (
        manifest("Widget", "first", EXPIRED, metadata=LATER),
        manifest("Widget", "second", EXPIRED, metadata=LATER),
    )
    own(first, second)
    own(second, first)
    assert decide([first, second, manifest("Pod", "web", EXPIRED, owners=[first])]).reasons["web"] == "Inherited"


def test_a_controller_of_the_same_name_in_another_namespace_does_not_count(decide):
    here, there = (
        manifest("Widget", "top", ttl, namespace=place, metadata=LATER)
        for ttl, place in ((None, "shop"), (EXPIRED, "z"))
    )
    assert decide([here, there, manifest("Lease", "own", EXPIRED, owners=[here])]).reasons["own"] == DUE


@pytest.mark.parametrize(("kind", "owner"), [("ControllerRevision", "StatefulSet"), ("ReplicaSet", "Widget")])
def test_a_rule_may_not_remove_another_controllers_history(decide, kind, owner):
    top = manifest(owner, "top")
    copy = manifest(f"apps/v1/{kind}", "copy", owners=[top], spec={"replicas": 0})
    assert decide([top, copy], {"rules": [{"name": "r", "resource": kind, "ttl": "1d"}]}).reasons == {
        "copy": "Inherited"
    }


@pytest.mark.parametrize(
    ("source", "release_name", "role"),
    [("label", None, "expired"), ("target", None, "target"), ("helm", "app", "release")],
)
def test_the_role_of_an_item(source, release_name, role):
    item = Item("v1", "Secret", "shop", "a", None, source, None, None, "due", DUE, "", release=release_name)
    assert guards.role_of(item) == role
