"""What a delete takes along, and the guards over that, as pure functions."""

from functools import partial

import pytest

from sweeper.decide.cascade.removals import claims_with, everything_with
from sweeper.decide.judge import candidates
from sweeper.decide.pipelines import SWEEP
from sweeper.model.scope import Scope
from tests.harness import objects
from tests.harness.deciding import manifest, own
from tests.harness.kube import EXPIRED
from tests.harness.objects import KEEP, mounting, workload

DUE = "TTLExpired"
ORPHAN = {"annotations": {"cleanup.kyverno.io/propagation-policy": "Orphan"}}
STRICT, NONE = {"protect": {"along": "strict"}}, {"protect": {"along": "none"}}


def owning_what_is_kept():
    top = manifest("Widget", "top", EXPIRED)
    middle = manifest("Lease", "middle", owners=[top])
    return [top, middle, manifest("Database", "kept", owners=[middle], labels=KEEP)]


def owning_what_is_used():
    top = manifest("Widget", "top", EXPIRED)
    settings = manifest("ConfigMap", "settings", owners=[top])
    return [top, settings, manifest("Deployment", "web", spec=workload(mounting("settings")))]


def test_a_kept_dependent_holds_and_the_message_gives_the_chain(decide):
    decided = decide(owning_what_is_kept())
    assert decided.reasons == {"top": "Keep"}
    assert decided.message("top") == (
        "it would take Database shop/kept along (through Lease shop/middle): it is labelled sweeper/keep"
    )


def test_what_the_endpoints_of_a_service_own_holds_that_service(decide):
    endpoints = manifest("Endpoints", "web")
    kept = manifest("Secret", "kept", owners=[endpoints], labels=KEEP)
    service = manifest("Service", "web", EXPIRED, spec={"selector": {"app": "web"}})
    assert decide([service, endpoints, kept]).reasons == {"web": "Keep"}


def test_a_used_dependent_holds(decide):
    decided = decide(owning_what_is_used())
    assert decided.reasons == {"top": "InUse"}
    assert decided.message("top") == "it would take ConfigMap shop/settings along, which Deployment shop/web uses"


@pytest.mark.parametrize("scene", [owning_what_is_kept, owning_what_is_used])
def test_along_none_looks_at_no_dependents(decide, scene):
    assert decide(scene(), NONE).reasons == {"top": DUE}


def test_use_from_within_the_same_delete_does_not_hold(decide):
    top, settings, web = owning_what_is_used()
    own(top, web)
    replicas = manifest("ReplicaSet", "web-1", owners=[web], spec=workload(mounting("settings")))
    pod = manifest("Pod", "web-1-a", owners=[replicas], spec=mounting("settings"))
    assert decide([top, settings, web, replicas, pod]).reasons == {"top": DUE}
    own(other := manifest("Lease", "other"), pod)
    assert decide([top, settings, web, replicas, pod, other]).reasons == {"top": "InUse"}


def test_an_object_is_not_held_by_its_own_dependents(decide):
    settings = manifest("ConfigMap", "settings", EXPIRED)
    pod = manifest("Pod", "reader", owners=[settings], spec=mounting("settings"))
    assert decide([settings, pod]).reasons == {"settings": DUE}
    settings["metadata"] |= ORPHAN
    assert decide([settings, pod]).reasons == {"settings": "InUse"}


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ({}, DUE),
        ({"deletionTimestamp": "2020-01-01T00:00:00Z"}, "Keep"),
        ({"uid": "a-later-one"}, "Keep"),
        ({"name": "renamed"}, "Keep"),
        ({"namespace": "elsewhere"}, "Keep"),
    ],
)
def test_only_a_live_second_owner_saves_a_dependent(decide, other, reason):
    top, second = manifest("Widget", "top", EXPIRED), manifest("Lease", "second")
    kept = manifest("ConfigMap", "kept", owners=[top, second], labels=KEEP)
    second["metadata"] |= other
    assert decide([top, second, kept]).reasons == {"top": reason}


def test_a_second_owner_that_cannot_be_read_is_not_relied_on(decide):
    top, second = manifest("Widget", "top", EXPIRED), manifest("Lease", "second")
    kept = manifest("ConfigMap", "kept", owners=[top, second], labels=KEEP)
    assert decide([top, second, kept], unreadable={"leases.coordination.k8s.io": "Forbidden"}).reasons["top"] == "Keep"


def test_an_orphaning_delete_takes_no_dependents(decide):
    top, *rest = owning_what_is_kept()
    top["metadata"] |= ORPHAN
    assert decide([top, *rest]).reasons == {"top": DUE}


def test_manifests_without_uids_are_linked_by_name(decide):
    scene = owning_what_is_kept()
    for it in scene:
        del it["metadata"]["uid"]
    assert decide(scene).reasons == {"top": "Keep"}


def test_a_long_chain_gives_a_short_message(decide):
    chain = [manifest("Widget", "top", EXPIRED)]
    for number in range(1500):
        chain.append(manifest("Lease", f"link-{number}", owners=chain[-1:]))
    chain[-1]["metadata"]["labels"] = KEEP
    assert "Lease shop/link-1, then 1496 others, then Lease shop/link-1498)" in decide(chain).message("top")


@pytest.mark.parametrize(
    ("dependent", "reason"),
    [
        ({"kind": "Lease", "namespace": "kube-system"}, "Protected"),
        ({"kind": "Lease", "namespace": "prod-1"}, "Protected"),
        ({"kind": "Lease", "namespace": "kept"}, "Keep"),
        ({"kind": "Lease", "namespace": "shop"}, DUE),
        ({"kind": "Node"}, "Protected"),
        ({"kind": "RoleBinding"}, "Protected"),
    ],
)
def test_a_cluster_scoped_owner_reaches_into_every_namespace(decide, dependent, reason):
    top = manifest("Widget", "top", EXPIRED)
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": "example.com", "scope": "Cluster", "names": names, "versions": [{"name": "v1"}]}
    crd = manifest("apiextensions.k8s.io/v1/CustomResourceDefinition", "widgets.example.com", spec=spec)
    namespaces = [manifest("Namespace", name) for name in ("kube-system", "prod-1", "shop")]
    scene = [
        top,
        *namespaces,
        manifest("Namespace", "kept", labels=KEEP),
        manifest(name="it", owners=[top], **dependent),
    ]
    config = {"protect": {"namespaces": ["prod-*"], "resources": ["rolebindings"]}}
    assert decide([crd, *scene], config).reasons == {"top": reason}


def test_a_built_in_cluster_scoped_owner_is_held_for_a_workload_in_a_protected_namespace(decide):
    top = manifest("ClusterRole", "top", EXPIRED)
    owned = manifest("Deployment", "dns", namespace="kube-system", owners=[top], spec=workload())
    assert decide([top, manifest("Namespace", "kube-system"), owned]).reasons == {"top": "Protected"}


def test_a_cluster_scoped_object_with_a_namespaced_owner_is_never_collected(decide):
    top = manifest("ClusterRole", "top", EXPIRED)
    kept = manifest("ClusterRole", "kept", owners=[top], labels=KEEP)
    assert decide([top, kept]).reasons == {"top": "Keep"}
    own(manifest("Lease", "absent"), kept)
    assert decide([top, kept]).reasons == {"top": DUE}


def test_an_owned_namespace_is_searched_in_turn(decide):
    top = manifest("ClusterRole", "top", EXPIRED)
    decided = decide([top, manifest("Namespace", "shop", owners=[top]), manifest("Lease", "kept", labels=KEEP)])
    assert decided.message("top").startswith("it would take Namespace shop along: it contains Lease shop/kept")


def volume(policy, labels=KEEP, **spec):
    claim = {"namespace": "shop", "name": "data", "uid": "PersistentVolumeClaim-data"}
    spec |= {"claimRef": claim, "persistentVolumeReclaimPolicy": policy}
    return manifest("PersistentVolume", "disk", labels=labels, spec=spec)


@pytest.mark.parametrize("due", ["data", "shop"])
@pytest.mark.parametrize(
    ("policy", "labels", "reason"), [("Delete", KEEP, "Keep"), ("Retain", KEEP, DUE), ("Delete", {}, DUE)]
)
def test_a_kept_volume_holds_the_claim_that_it_would_go_with(decide, due, policy, labels, reason):
    named = {"data": "PersistentVolumeClaim", "shop": "Namespace"}
    scene = [manifest(kind, name, EXPIRED if name == due else None) for name, kind in named.items()]
    assert decide([*scene, volume(policy, labels)]).reasons == {due: reason}


@pytest.mark.parametrize(("policy", "reason"), [("Delete", DUE), ("Retain", "InUse")])
def test_a_namespace_is_held_by_a_volume_that_outlives_it_and_needs_its_secret(decide, policy, reason):
    disk = volume(policy, {}, csi={"nodeStageSecretRef": {"namespace": "shop", "name": "key"}})
    scene = [manifest("Namespace", "shop", EXPIRED), manifest("PersistentVolumeClaim", "data"), disk]
    assert decide([*scene, manifest("Secret", "key")]).reasons == {"shop": reason}


def test_a_project_takes_its_namespace_along(decide):
    project = manifest("project.openshift.io/v1/Project", "shop")
    decided = decide([project, manifest("Namespace", "shop"), manifest("Lease", "inside")])
    tree = decided.settle(partial(everything_with, decided.object(project)))
    assert [str(part.obj) for part in tree.below_root] == ["Namespace shop", "Lease shop/inside"]


def test_the_claims_that_go_are_found_with_their_size(decide):
    db = manifest("StatefulSet", "db")
    created = {"creationTimestamp": "2020-01-01T00:00:00Z"}
    claims = [manifest("PersistentVolumeClaim", it, metadata=created, spec=objects.CLAIM) for it in ("owned", "other")]
    own(db, claims[0])
    decided = decide([db, *claims])
    assert [it.body for it in decided.settle(partial(claims_with, decided.object(db)))] == claims[:1]


@pytest.mark.parametrize(
    ("failure", "reason"), [("Forbidden", DUE), ("Failed", "KeepUnknown"), ("StaleDiscovery", "KeepUnknown")]
)
def test_a_kind_that_cannot_be_searched_holds_unless_it_is_only_refused_or_ignored(decide, failure, reason):
    unreadable = {"databases.example.com": failure}
    assert decide(owning_what_is_kept(), unreadable=unreadable).reasons == {"top": reason}
    assert decide(owning_what_is_kept(), STRICT, unreadable).reasons == {"top": "KeepUnknown"}
    excused = {"protect": {"along": "strict", "ignoreUnreadable": ["*.example.com"]}}
    assert decide(owning_what_is_kept(), excused, unreadable).reasons == {"top": DUE}


@pytest.mark.parametrize(
    ("failure", "config", "reason"),
    [("Forbidden", None, DUE), ("Forbidden", STRICT, "ReferencesUnknown"), ("Failed", None, "ReferencesUnknown")],
)
def test_only_a_refusal_excuses_the_referrers_of_what_goes_along(decide, failure, config, reason):
    decided = decide(owning_what_is_used(), config, lambda it: it.full and it.resource.kind == "Deployment" and failure)
    assert decided.reasons == {"top": reason}
    assert decided.unchecked == ({("deployments.apps", "references")} if failure == "Forbidden" else set())


def test_nothing_is_looked_up_while_nothing_is_expired(decide):
    top, *rest = owning_what_is_used()
    top["metadata"]["labels"] = {"cleanup.kyverno.io/ttl": "1h"}
    decided = decide([top, *rest])
    decided.settle(partial(candidates, SWEEP))
    searches = set(decided.requests)
    assert decided.reasons == {"top": "NotExpired"} and set(decided.requests) == searches


def teardown(*targets):
    return manifest("cleaner.vtex.io/v1alpha1/ConditionalTTL", "preview", spec={"ttl": "0s", "targets": targets})


def test_a_teardowns_own_target_goes_although_it_is_used_and_the_plan_says_so(decide):
    scene = [teardown(objects.target("settings")), *owning_what_is_used()[1:]]
    verdict = decide(scene).verdicts["preview"]
    assert verdict.item.state == "due" and "still in use: ConfigMap shop/settings" in verdict.item.message
    assert "Deployment shop/web" in verdict.removal.targets[0].item.message
    assert decide(scene, STRICT).reasons == {"preview": "InUse"}


def test_what_a_teardowns_target_owns_is_no_exception(decide):
    top, *rest = owning_what_is_used()
    top["metadata"]["labels"] = {}
    owner = objects.target("top", "Widget", api_version="example.com/v1")
    assert decide([teardown(owner), top, *rest]).reasons == {"preview": "InUse"}
    user = objects.target("web", "Deployment", api_version="apps/v1")
    assert decide([teardown(owner, user), top, *rest]).reasons == {"preview": "Terminating"}


def test_a_dependent_of_two_targets_goes_with_the_teardown(decide):
    owners = [manifest("ConfigMap", name) for name in "ab"]
    scene = [teardown(*map(objects.target, "ab")), *owners, manifest("Lease", "kept", owners=owners, labels=KEEP)]
    assert decide(scene).reasons == {"preview": "Keep"}


def used_by_a_pod():
    web = manifest("Deployment", "web")
    replicas = manifest("ReplicaSet", "web-1", owners=[web])
    pod = manifest("Pod", "web-1-a", owners=[replicas], spec=mounting("settings"))
    return [manifest("Namespace", "shop"), web, replicas, pod, manifest("ConfigMap", "settings", EXPIRED)]


def test_a_finding_says_whose_removal_would_free_the_object(decide):
    scene = used_by_a_pod()
    scene[1]["metadata"]["annotations"] = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "shop"}
    record = manifest("Secret", "sh.helm.release.v1.app.v1", labels={"owner": "helm", "name": "app"})
    decided = decide([record, *scene])
    keys = [decided.object(it).key for it in [record, *scene[:4]]]
    [referrer] = decided.verdicts["settings"].finding.lineages
    assert set(referrer.sole_deleters(referrer.objects)) == set(keys)


@pytest.mark.parametrize(("policy", "reason"), [({}, DUE), (ORPHAN, "InUse")])
def test_what_is_deleted_with_an_awaited_object_uses_nothing(decide, policy, reason):
    scene = used_by_a_pod()
    scene[1]["metadata"] |= policy
    decided = decide(scene)
    [verdict] = decided.planner.verdicts([decided.object(scene[-1])], SWEEP, frozenset([decided.object(scene[1]).key]))
    assert verdict.item.reason == reason


@pytest.mark.parametrize(
    ("kind", "ttl", "reason"),
    [
        ("Secret", EXPIRED, "Inherited"),
        ("Secret", "2021-01-01", DUE),
        ("Pod", EXPIRED, "Inherited"),
        ("Job", "2021-01-01", DUE),
    ],
)
def test_a_ttl_that_the_controller_has_too_is_a_copy(decide, kind, ttl, reason):
    extended = {"annotations": {"sweeper/keep-until": "2999-01-01T00:00:00Z"}}
    database = manifest("Database", "db", EXPIRED, metadata=extended)
    copy = manifest(kind, "copy", ttl, owners=[database])
    assert decide([database, copy]).reasons == {"db": "NotExpired", "copy": reason}
    assert decide([copy]).reasons == {"copy": DUE}


@pytest.mark.parametrize(
    ("ttl", "labels", "reason"), [(EXPIRED, {}, "Keep"), (EXPIRED, KEEP, DUE), ("2021-01-01", {}, DUE), (None, {}, DUE)]
)
def test_an_owner_does_not_orphan_what_a_copy_of_its_ttl_would_then_delete(decide, ttl, labels, reason):
    database = manifest("Database", "db", EXPIRED, metadata=ORPHAN)
    assert decide([database, manifest("Secret", "copy", ttl, owners=[database], labels=labels)]).reasons["db"] == reason


def test_a_peers_annotation_is_inherited_too(decide):
    expires = {"annotations": {"janitor/expires": EXPIRED}}
    database = manifest("Database", "db", labels=KEEP, metadata=expires)
    scene = [database, manifest("Secret", "copy", owners=[database], metadata=expires)]
    assert decide(scene, {"compat": ["kube-janitor"]}).reasons == {"db": "Keep", "copy": "Inherited"}


@pytest.mark.parametrize(("failure", "reason"), [("Forbidden", DUE), ("Failed", "KeepUnknown")])
def test_a_controller_that_cannot_be_read(decide, failure, reason):
    database = manifest("Database", "db", EXPIRED)
    scene = [database, manifest("Secret", "copy", EXPIRED, owners=[database])]
    assert decide(scene, unreadable={"databases.example.com": failure}).reasons == {"copy": reason}


@pytest.mark.parametrize(
    ("revision", "wanted", "running", "ttl", "reason"),
    [
        ("9", 0, 0, None, DUE),
        ("10", 0, 0, None, "Inherited"),
        ("9", 1, 0, None, "Inherited"),
        ("9", 0, 1, None, "Inherited"),
        ("", 0, 0, None, "Inherited"),
        ("9", 0, 0, EXPIRED, "Inherited"),
    ],
)
def test_a_rule_may_remove_only_a_deployments_old_and_empty_replica_sets(
    decide, revision, wanted, running, ttl, reason
):
    key = "deployment.kubernetes.io/revision"
    web = manifest("Deployment", "web", metadata={"annotations": {key: "10"}})
    metadata = {"annotations": {key: revision, "sweeper/rule": "old"}, "creationTimestamp": "2019-01-01T00:00:00Z"}
    marked = {"labels": {"sweeper/expires": "2020-01-01T000000Z"}, "metadata": metadata}
    counts = {"spec": {"replicas": wanted}, "status": {"replicas": running}}
    scene = [web, manifest("ReplicaSet", "web-9", ttl, owners=[web], **marked, **counts)]
    config = {"rules": [{"name": "old", "resource": "replicasets", "ttl": "1d"}]}
    assert decide(scene, config).reasons == {"web-9": reason}


@pytest.mark.parametrize(
    ("place", "key", "right_place"),
    [
        ("annotations", "sweeper/keep", "labels"),
        ("labels", "sweeper/keep-until", "annotations"),
        ("labels", "sweeper/renewed-at", "annotations"),
    ],
)
def test_a_marker_in_the_wrong_place_is_invalid_and_says_where_it_belongs(decide, place, key, right_place):
    obj = manifest("Lease", "it", EXPIRED)
    obj["metadata"].setdefault(place, {})[key] = "2999-01-01"
    item = decide([obj]).verdicts["it"].item
    assert item.state == "invalid" and f"{key} is under {place}" in item.message and f"to {right_place}" in item.message


def test_a_misplaced_marker_on_a_target_stops_the_teardown(decide):
    target = manifest("ConfigMap", "settings", metadata={"annotations": KEEP})
    assert decide([teardown(objects.target("settings")), target]).verdicts["preview"].item.state == "invalid"


@pytest.mark.parametrize("scope", [Scope(), Scope(shard=(0, 3)), Scope(excluded_namespaces=("shop",))])
def test_openshifts_mirrors_are_never_candidates(decide, scope):
    kinds = [
        "project.openshift.io/v1/Project",
        "image.openshift.io/v1/ImageStreamTag",
        "image.openshift.io/v1/ImageTag",
    ]
    scene = [manifest(kind, "shop", EXPIRED, namespace=None) for kind in kinds]
    config = {"rules": [{"name": "all", "resource": "projects.project.openshift.io", "ttl": "1d"}]}
    assert decide(scene, config, scope=scope).reasons == {}


@pytest.mark.parametrize(
    ("relabelled", "last_writer", "reason"),
    [
        (None, "operator", "Inherited"),
        ("2022", "operator", "Inherited"),
        ("2022", "kubectl-label", "TTLExpired"),
        ("2019", "operator", "TTLExpired"),
    ],
)
def test_a_copied_ttl_waits_for_a_controller_whose_ttl_was_changed_since(decide, relabelled, last_writer, reason):
    def history(created, manager, written):
        entry = {"manager": manager, "operation": "Update", "time": written and f"{written}-01-01T00:00:00Z"}
        entry["fieldsV1"] = {"f:metadata": {"f:labels": {"f:cleanup.kyverno.io/ttl": {}}}}
        return {"creationTimestamp": f"{created}-01-01T00:00:00Z", "managedFields": [entry]}

    controller = manifest("Widget", "db", "2999-01-01", metadata=history(2018, "kubectl-label", relabelled))
    copy = manifest("Secret", "copy", "3d", owners=[controller], metadata=history(2020, last_writer, 2023))
    assert decide([controller, copy]).reasons["copy"] == reason
