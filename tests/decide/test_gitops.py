"""What Argo CD and Flux delete with their own objects is in the cascade."""

import gzip
import json
from base64 import b64decode, b64encode
from functools import partial

import pytest

from sweeper.backups.save.contents import _extent
from sweeper.explain.deleted_by import deleters, unreadable_tool_of
from sweeper.explain.explain import explain
from sweeper.model.scope import Scope
from tests.harness.deciding import manifest, own, release, revision
from tests.harness.kube import EXPIRED, TTL
from tests.harness.objects import CLAIM, KEEP, mounting, workload

DUE = "TTLExpired"
FINALIZER = "resources-finalizer.argocd.argoproj.io"
HERE = {"server": "https://kubernetes.default.svc", "namespace": "shop"}


def entry(obj):
    names = {key: obj["metadata"].get(key) for key in ("namespace", "name")}
    return {"group": obj["apiVersion"].rpartition("/")[0], "version": "v1", "kind": obj["kind"]} | names


def application(*managed, name="app", ttl=EXPIRED, finalizers=(FINALIZER,), destination=HERE, **details):
    fields = {"spec": {"destination": destination}, "status": {"resources": list(map(entry, managed))}} | details
    metadata = {"finalizers": list(finalizers)}
    return manifest("argoproj.io/v1alpha1/Application", name, ttl, namespace="gitops", metadata=metadata, **fields)


def kustomization(*managed, ttl=EXPIRED, ids=(), **spec):
    ids = [*ids, *("{namespace}_{name}_{group}_{kind}".format(**entry(obj)) for obj in managed)]
    status = {"inventory": {"entries": [{"id": text, "v": "v1"} for text in ids]}}
    kind = "kustomize.toolkit.fluxcd.io/v1/Kustomization"
    return manifest(kind, "app", ttl, namespace="gitops", spec={"prune": True} | spec, status=status)


def helm_release(status=None, **spec):
    kind = "helm.toolkit.fluxcd.io/v2/HelmRelease"
    return manifest(kind, "app", EXPIRED, namespace="gitops", spec=spec, status=status or {})


def claim(labels=KEEP, annotations=None):
    return manifest(
        "PersistentVolumeClaim", "data", labels=labels, metadata={"annotations": annotations or {}}, spec=CLAIM
    )


@pytest.mark.parametrize("manager", [application, kustomization])
def test_a_kept_object_holds_its_manager(decide, manager):
    decided = decide([manager(claim()), claim()])
    assert decided.reasons == {"app": "Keep"} and "PersistentVolumeClaim shop/data" in decided.message("app")


@pytest.mark.parametrize(
    ("manager", "reason"),
    [
        (application(claim(), finalizers=[]), DUE),
        (application(claim(), finalizers=[f"{FINALIZER}/background"]), "Keep"),
        (application(claim(), destination={"name": "in-cluster"}), "Keep"),
        (application(claim(), destination={"server": "https://other.example.com"}), DUE),
        (kustomization(claim(), prune=False), DUE),
        (kustomization(claim(), prune=False, deletionPolicy="Delete"), "Keep"),
        (kustomization(claim(), prune=False, deletionPolicy="WaitForTermination"), "Keep"),
        (kustomization(claim(), deletionPolicy="Orphan"), DUE),
        (kustomization(claim(), suspend=True), DUE),
        (kustomization(claim(), kubeConfig={"secretRef": {"name": "other"}}), DUE),
    ],
)
def test_only_a_manager_that_deletes_in_this_cluster_is_held(decide, manager, reason):
    assert decide([manager, claim()]).reasons == {"app": reason}


def test_another_name_for_this_cluster_is_recognised_by_the_objects_own_mark(decide):
    tracked = claim(annotations={"argocd.argoproj.io/tracking-id": "app:/PersistentVolumeClaim:shop/data"})
    assert decide([application(tracked, destination={"name": "production"}), tracked]).reasons == {"app": "Keep"}


@pytest.mark.parametrize(
    ("manager", "annotations", "reason"),
    [
        (application, {"argocd.argoproj.io/sync-options": "Prune=false, Delete=false"}, DUE),
        (application, {"argocd.argoproj.io/sync-options": "Prune=false"}, "Keep"),
        (application, {"helm.sh/resource-policy": "keep"}, DUE),
        (kustomization, {"kustomize.toolkit.fluxcd.io/prune": "disabled"}, DUE),
        (kustomization, {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}, DUE),
        (kustomization, {"helm.sh/resource-policy": "keep"}, "Keep"),
    ],
)
def test_each_tool_has_its_own_opt_outs(decide, manager, annotations, reason):
    assert decide([manager(claim()), claim(annotations=annotations)]).reasons == {"app": reason}


@pytest.mark.parametrize(("manager", "reason"), [(application, DUE), (kustomization, "Protected")])
def test_only_flux_deletes_a_crd(decide, manager, reason):
    crd = manifest("apiextensions.k8s.io/v1/CustomResourceDefinition", "widgets.example.com", namespace="")
    assert decide([manager(crd), crd]).reasons == {"app": reason}


def test_a_colon_in_a_name_is_read_as_flux_stores_it(decide):
    role = manifest("ClusterRole", "shop:reader", namespace="", labels=KEEP)
    manager = kustomization(ids=["_shop__reader_rbac.authorization.k8s.io_ClusterRole"])
    assert decide([manager, role]).reasons == {"app": "Keep"}


@pytest.mark.parametrize(
    "manager",
    [
        application(status={"resources": [{"kind": "Secret"}]}),
        application(status={"resources": "all"}),
        kustomization(ids=["shop/data"]),
        helm_release(releaseName="Not A Name"),
    ],
)
def test_an_inventory_that_cannot_be_understood_holds_its_manager(decide, manager):
    decided = decide([manager])
    assert decided.reasons == {"app": "KeepUnknown"} and "inventory cannot be understood" in decided.message("app")


@pytest.mark.parametrize(("with_user", "reason"), [(True, DUE), (False, "InUse")])
def test_only_a_referrer_outside_the_inventory_holds(decide, with_user, reason):
    settings, web = (
        manifest("ConfigMap", "settings"),
        manifest("Deployment", "web", spec=workload(mounting("settings"))),
    )
    assert decide([application(settings, *([web] if with_user else [])), settings, web]).reasons == {"app": reason}


def test_a_manager_is_followed_wherever_it_is_in_the_cascade(decide):
    inner = application(claim(), name="inner", ttl=None)
    assert decide([application(inner), inner, claim()]).reasons == {"app": "Keep"}
    assert decide([manifest("Namespace", "gitops", EXPIRED), inner, claim()]).reasons == {"gitops": "Keep"}
    owner = manifest("Widget", "set", EXPIRED, namespace="gitops")
    assert decide([owner, application(claim(), ttl=None, owners=[owner]), claim()]).reasons == {"set": "Keep"}


@pytest.mark.parametrize(
    ("manager", "name", "reason"),
    [
        (helm_release(targetNamespace="shop"), "shop-app", "Keep"),
        (helm_release(releaseName="db"), "db", "Keep"),
        (helm_release({"storageNamespace": "gitops", "history": [{"name": "old"}]}, releaseName="new"), "old", "Keep"),
        (helm_release(releaseName="db", suspend=True), "db", DUE),
        (helm_release(releaseName="db"), "other", DUE),
    ],
)
def test_a_flux_helm_release_takes_its_release_along(decide, manager, name, reason):
    assert decide([manager, *release(name, claim(), ttl=None, namespace="gitops")]).reasons == {"app": reason}


def tracked_by(name):
    return claim({}, {"argocd.argoproj.io/tracking-id": f"{name}:/PersistentVolumeClaim:shop/data"})


def flux_labels(tool, namespace="gitops"):
    return {f"{tool}.toolkit.fluxcd.io/name": "app", f"{tool}.toolkit.fluxcd.io/namespace": namespace}


def labelled_by(manager, key):
    labelled = claim({key: "app"})
    labelled["metadata"]["managedFields"] = [{"manager": manager}]
    return labelled


def backup_of(decided):
    """The kinds that the backup of "app" has beside it, and the doubts that keep it from being made."""
    cascade = decided.settle(partial(_extent, decided.verdicts["app"].removal)).cascade
    return {node.obj.resource.kind for node in cascade.below_root}, [doubt.message for _, doubt in cascade.doubts]


@pytest.mark.parametrize(
    ("manager", "others", "is_its_own"),
    [
        (application(claim()), [tracked_by("app")], True),
        (application(claim()), [tracked_by("gitops_app")], True),
        (application(claim()), [labelled_by("argocd-controller", "app.kubernetes.io/instance")], True),
        (application(claim()), [labelled_by("argocd-controller", "example.com/appname")], True),
        (application(claim()), [tracked_by("other")], False),
        (application(claim()), [claim({})], False),
        (kustomization(claim()), [claim(flux_labels("kustomize"))], True),
        (kustomization(claim()), [claim(flux_labels("kustomize", "flux-system"))], False),
        (kustomization(claim()), [claim({})], False),
        (helm_release(storageNamespace="shop"), release("app", claim(flux_labels("helm")), ttl=None), True),
        (helm_release(storageNamespace="shop"), release("app", claim({}), ttl=None), False),
    ],
)
def test_another_namespaces_object_is_saved_and_counted_only_with_the_managers_mark(
    decide, manager, others, is_its_own
):
    kinds, doubts = backup_of(decided := decide([manager, *others]))
    assert ("PersistentVolumeClaim" in kinds, doubts) == (is_its_own, [])
    assert decided.verdicts["app"].item.storage_bytes == (1024**3 if is_its_own else None)


def test_a_helm_release_is_held_if_helm_would_delete_another_namespaces_object_that_lacks_its_mark(decide):
    record = revision("app", 1, claim({}), namespace="gitops")
    stored = json.loads(gzip.decompress(b64decode(b64decode(record["data"]["release"])))) | {"namespace": "shop"}
    record["data"]["release"] = b64encode(b64encode(gzip.compress(json.dumps(stored).encode()))).decode()
    live = claim({}, {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "shop"})
    assert decide([helm_release(), record, live]).reasons == {"app": "KeepUnknown"}


@pytest.mark.parametrize("namespace", ["shop", "gitops"])
def test_flux_uninstalls_nothing_that_lacks_helms_annotations(decide, namespace):
    scene = [helm_release(storageNamespace=namespace), revision("app", 1, claim({}), namespace=namespace), claim({})]
    assert decide(scene).reasons == {"app": "HelmUnsafe"}


@pytest.mark.parametrize(
    ("annotations", "reason"),
    [
        ({}, "TTLExpired"),
        ({"helm.sh/resource-policy": "keep"}, "Keep"),
        ({"meta.helm.sh/release-name": "new"}, "InUse"),
    ],
)
def test_flux_uninstalls_nothing_that_is_marked_to_stay_or_adopted(decide, annotations, reason):
    record, live = release("app", claim(flux_labels("helm")), ttl=None)
    live["metadata"]["annotations"] |= annotations
    assert decide([helm_release(storageNamespace="shop"), record, live]).reasons["app"] == reason


def test_flux_deletes_no_namespace_with_an_object_that_the_chart_keeps(decide):
    scene = release("app", manifest("Namespace", "shop"), claim({}, {"helm.sh/resource-policy": "keep"}), ttl=None)
    assert decide([helm_release(storageNamespace="shop"), *scene]).reasons["app"] == "Keep"


def test_flux_deletes_no_stranger_under_the_name_of_a_hook(decide):
    hook = {"events": ["pre-delete"], "manifest": json.dumps(stranger := manifest("Secret", "db"))}
    scene = [helm_release(storageNamespace="shop"), *release("app", ttl=None, hooks=[hook]), stranger]
    assert decide(scene).reasons["app"] == "HelmUnsafe"


def test_what_flux_would_leave_does_not_hold_the_namespace_that_it_is_in(decide):
    manager, kept = helm_release(), claim({}, {"helm.sh/resource-policy": "keep"})
    manager["metadata"] |= {"namespace": "shop", "labels": {}}
    scene = [manifest("Namespace", "shop", EXPIRED), manager, *release("app", kept, ttl=None)]
    assert decide(scene).reasons["shop"] == "TTLExpired"


@pytest.mark.parametrize("destination", [HERE, {"name": "prod"}])
def test_argo_cd_deletes_no_namespace_with_an_object_that_it_is_told_to_leave(decide, destination):
    mark = {"argocd.argoproj.io/tracking-id": "app:any"}
    namespace = manifest("Namespace", "shop", metadata={"annotations": mark})
    left = claim({}, mark | {"argocd.argoproj.io/sync-options": "Delete=false"})
    assert decide([application(namespace, left, destination=destination), namespace, left]).reasons["app"] == "Keep"


@pytest.mark.parametrize("namespace", ["shop", "gitops"])
def test_a_kustomization_deletes_no_namespace_with_what_its_helm_release_leaves(decide, namespace):
    shop, child = manifest("Namespace", "shop"), helm_release(storageNamespace="shop")
    child["metadata"] |= {"namespace": namespace, "name": "child", "labels": {}}
    child["spec"]["releaseName"] = "app"
    installed = release("app", claim({}, {"helm.sh/resource-policy": "keep"}), ttl=None)
    assert decide([kustomization(shop, child), shop, child, *installed]).reasons["app"] == "Keep"


def test_fluxs_uninstall_is_checked_although_a_hold_has_found_its_record_first(decide):
    record, live = release("app", claim(flux_labels("helm")), ttl=None, namespace="gitops")
    live["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep"
    scene = [manifest("Namespace", "gitops", EXPIRED), helm_release(), record, live]
    config = {"holds": [{"name": "none", "resource": "secrets", "when": "false"}]}
    assert decide(scene, config).reasons["gitops"] == "Keep"


def test_an_application_that_is_named_after_a_label_is_not_saved(decide):
    _, [doubt] = backup_of(decide([application(claim()), labelled_by("helm", "app.kubernetes.io/instance")]))
    assert "Argo CD never wrote it" in doubt


def test_an_application_is_not_saved_if_the_label_and_the_annotation_of_its_object_disagree(decide):
    disputed = tracked_by("other")
    disputed["metadata"]["labels"]["app.kubernetes.io/instance"] = "app"
    _, [doubt] = backup_of(decide([application(claim()), disputed]))
    assert "tracking-id of another" in doubt


@pytest.mark.parametrize("listed", [[claim()], []])
def test_an_application_is_not_saved_if_a_namesake_lists_its_object_too(decide, listed):
    namesake = application(*listed, ttl=None, finalizers=[])
    namesake["metadata"] |= {"namespace": "argocd", "uid": "namesake"}
    _, doubts = backup_of(decide([application(claim()), namesake, tracked_by("app")]))
    assert ["argocd/app lists" in doubt for doubt in doubts] == [True] * len(listed)


@pytest.mark.parametrize("manager", [application, kustomization])
def test_explain_names_the_manager_and_what_it_deletes(decide, manager):
    decided = decide([above := manager(claim()), claim({})])
    [deleter] = explain(decided.object(claim()), decided.planner).goes_with
    assert (deleter.object, deleter.held) == (f"{above['kind']} gitops/app", False)
    assert explain(decided.object(above), decided.planner).takes_along == ["PersistentVolumeClaim shop/data"]


def test_a_backup_has_what_the_manager_deletes(kube, sweeper, tmp_path):
    kube.define("Application", "argoproj.io")
    try:
        data = kube.create("PersistentVolumeClaim", "data", labels=KEEP, spec=CLAIM)
        fields = {"spec": {"destination": HERE}, "status": {"resources": [entry(data)]}}
        kube.create("Application", "app", EXPIRED, metadata={"finalizers": [FINALIZER]}, **fields)
        assert sweeper.run("-r", "applications").verdict("app") == ("held", "Keep")
        kube.label("PersistentVolumeClaim", "data", dict.fromkeys(KEEP))
        saved = sweeper.run("-r", "applications", "--backup-dir", "saved").item("app")["backup"]
        objects = json.loads((tmp_path / saved).read_text())["items"]
        assert [obj["kind"] for obj in objects] == ["Application", "PersistentVolumeClaim"]
    finally:
        kube.patch("Application", "app", {"metadata": {"finalizers": []}})
        kube.undefine("applications.argoproj.io")


@pytest.mark.parametrize(
    ("ttl", "marks", "reason"),
    [
        (EXPIRED, {"labels": KEEP}, "Keep"),
        (None, {"labels": KEEP}, "Keep"),
        (None, {"annotations": {"sweeper/keep-until": "2999-01-01T00:00:00Z"}}, "Keep"),
        (EXPIRED, {"annotations": {"sweeper/keep-until": "2999-01-01T00:00:00Z"}}, "Inherited"),
        (EXPIRED, {}, "Inherited"),
        ("2021-01-01", {"labels": KEEP}, DUE),
        (None, {}, DUE),
    ],
)
@pytest.mark.parametrize("manager", [application, kustomization])
def test_what_a_kept_or_extended_manager_has_deployed_stays(decide, manager, ttl, marks, reason):
    data = claim({"cleanup.kyverno.io/ttl": EXPIRED, "kustomize.toolkit.fluxcd.io/name": "app"})
    above = manager(data, ttl=ttl)
    for part, values in marks.items():
        above["metadata"][part] = above["metadata"].get(part, {}) | values
    assert decide([above, data]).reasons["data"] == reason


def tracked_by_flux(group):
    return {f"{group}.toolkit.fluxcd.io/name": "app", f"{group}.toolkit.fluxcd.io/namespace": "gitops"}


@pytest.mark.parametrize(
    ("manager", "tracking"),
    [
        (application(ttl=None, finalizers=[]), {"argocd.argoproj.io/instance": "app"}),
        (application(ttl=None), {"argocd.argoproj.io/instance": "gitops_app"}),
        (kustomization(suspend=True), tracked_by_flux("kustomize")),
        (helm_release(targetNamespace="shop"), tracked_by_flux("helm")),
    ],
)
@pytest.mark.parametrize(("is_its_own", "reason"), [(True, "Keep"), (False, DUE)])
def test_a_kept_manager_holds_what_it_tracks_even_if_it_would_not_delete_that(
    decide, manager, tracking, is_its_own, reason
):
    kept = manager | {"metadata": manager["metadata"] | {"labels": KEEP, "name": "app" if is_its_own else "other"}}
    assert decide([kept, claim({"cleanup.kyverno.io/ttl": EXPIRED} | tracking)]).reasons["data"] == reason


def test_a_kept_manager_does_not_hold_the_runs_of_its_cron_job(decide):
    labels = {"argocd.argoproj.io/instance": "app"}
    nightly = manifest("CronJob", "nightly", labels=labels)
    run = manifest("Job", "run", EXPIRED, owners=[nightly], labels=labels)
    assert decide([application(nightly, ttl=None, labels=KEEP), nightly, run]).reasons == {"run": DUE}


def made_by_an_application_set(app, labels):
    generator = manifest("argoproj.io/v1alpha1/ApplicationSet", "previews", namespace="gitops", labels=labels)
    own(generator, app)
    return [generator, app]


def made_by_a_release(app, labels):
    return release("apps", app, ttl=None, namespace="gitops", labels=labels)


@pytest.mark.parametrize("made", [made_by_an_application_set, made_by_a_release])
@pytest.mark.parametrize(
    ("labels", "reason"), [(KEEP, "Keep"), ({"sweeper/extended": "2999-01-01"}, "Keep"), ({}, DUE)]
)
def test_what_made_an_application_holds_what_that_has_deployed(decide, made, labels, reason):
    data = claim({"cleanup.kyverno.io/ttl": EXPIRED, "argocd.argoproj.io/instance": "app"})
    assert decide([*made(application(data, ttl=None), labels), data]).reasons["data"] == reason


@pytest.mark.parametrize("made", [made_by_an_application_set, made_by_a_release])
def test_an_object_waits_for_whatever_made_its_application_and_has_its_ttl(decide, made):
    data = claim({TTL: EXPIRED, "argocd.argoproj.io/instance": "app"})
    scene = made(application(data, ttl=None), {TTL: EXPIRED, "sweeper/extended": "2999-01-01"})
    assert decide([*scene, data], {"helmReleases": True}).reasons["data"] == "Inherited"


@pytest.mark.parametrize(("relabelled", "reason"), [("2019", DUE), ("2021", "Inherited")])
def test_an_object_waits_for_a_manager_whose_ttl_was_changed_after_the_objects_creation(decide, relabelled, reason):
    data = claim({TTL: "1d", "argocd.argoproj.io/instance": "app"})
    data["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    app = application(data, ttl="2999-01-01")
    write = {"manager": "kubectl-label", "operation": "Update", "time": f"{relabelled}-01-01T00:00:00Z"}
    app["metadata"]["managedFields"] = [write | {"fieldsV1": {"f:metadata": {"f:labels": {f"f:{TTL}": {}}}}}]
    assert decide([app, data]).reasons["data"] == reason


@pytest.mark.parametrize(("labels", "reason"), [(KEEP, "Keep"), ({}, DUE)])
@pytest.mark.parametrize("spec", [{}, {"suspend": True}])
@pytest.mark.parametrize(
    "unmarked",
    [
        manifest("Secret", "data-db-0", EXPIRED, metadata={"annotations": {"helm.sh/hook": "pre-install"}}),
        manifest("Namespace", "data-db-0", EXPIRED, metadata={"annotations": {"helm.sh/hook": "pre-install"}}),
        manifest("PersistentVolumeClaim", "data-db-0", EXPIRED),
    ],
    ids=["hook", "hook elsewhere", "claim of a former StatefulSet"],
)
def test_a_kept_helm_release_of_flux_holds_what_only_the_records_list(decide, labels, spec, unmarked, reason):
    manager = manifest("helm.toolkit.fluxcd.io/v2/HelmRelease", "app", labels=labels, spec=spec, status={})
    database = manifest("StatefulSet", "db", spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}}]})
    record = revision("app", 1, database, hooks=[{"manifest": json.dumps(manifest("Namespace", "data-db-0"))}])
    assert decide([manager, record, unmarked]).reasons["data-db-0"] == reason


def stored_apart(*members, **labels):
    """The record of the release `app`, as Flux stores it with `targetNamespace: shop`."""
    record = revision("app", 1, *members, labels=labels)
    record["metadata"] |= {"namespace": "gitops", "uid": "stored-apart"}
    return record


def installed_by_flux(ttl):
    """A HelmRelease with a `targetNamespace`, its record, and its claim."""
    manager = helm_release(releaseName="app", targetNamespace="shop")
    manager["metadata"]["labels"] = {TTL: ttl} if ttl else {}
    _, data = release("app", claim(tracked_by_flux("helm")))
    return manager, stored_apart(data), data


def test_an_object_goes_with_a_helm_release_that_stores_its_records_elsewhere(decide):
    decided = decide(scene := installed_by_flux("2999-01-01"))
    assert [str(each.obj) for each in decided.settle(partial(deleters, decided.object(scene[-1])))] == [
        "HelmRelease gitops/app"
    ]


@pytest.mark.parametrize(("ttl", "due"), [("2999-01-01", []), (None, ["older"])])
def test_what_goes_with_such_a_helm_release_takes_no_place_among_the_newest(decide, ttl, due):
    *others, data = installed_by_flux(ttl)
    older = manifest("PersistentVolumeClaim", "older", metadata={"creationTimestamp": "2019-01-01T00:00:00Z"})
    data["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    rule = {"name": "r", "resource": "pvc", "keepNewest": {"count": 1}, "from": "object.metadata.creationTimestamp"}
    reasons = decide([*others, data, older], {"rules": [rule | {"ttl": "0s"}]}).reasons
    assert [name for name, reason in reasons.items() if reason == DUE] == due


def test_a_release_does_not_take_along_what_flux_has_taken_over_under_the_same_name(decide):
    *others, data = installed_by_flux(None)
    old_record, _ = release("app", data)
    decided = decide([*others, data, old_record], {"helmReleases": True})
    assert decided.reasons == {"sh.helm.release.v1.app.v1": "InUse"}


@pytest.mark.parametrize(("listed", "labels", "reason"), [(True, {}, "InUse"), (False, KEEP, "Keep"), (False, {}, DUE)])
def test_a_helm_release_does_not_take_along_what_plain_helm_has_taken_over(decide, listed, labels, reason):
    scene = _, _, data = installed_by_flux(EXPIRED)
    successor = revision("app", 1, *[data] * listed, labels=labels)
    assert decide([*scene, successor]).reasons == {"app": reason}


def test_explain_shows_what_a_helm_release_in_a_namespace_uninstalls_elsewhere(decide):
    namespace = manifest("Namespace", "gitops", EXPIRED)
    decided = decide([namespace, *installed_by_flux(None)])
    assert "PersistentVolumeClaim shop/data" in explain(decided.object(namespace), decided.planner).takes_along


@pytest.mark.parametrize(("labels", "reason"), [(KEEP, "Keep"), ({}, DUE)])
@pytest.mark.parametrize("expired", ["release", "Namespace"])
def test_a_namesake_does_not_hide_a_kept_release_that_is_stored_elsewhere(decide, expired, labels, reason):
    namesake, data = release("app", claim({}), ttl=EXPIRED if expired == "release" else None)
    namespace = manifest("Namespace", "shop", EXPIRED if expired == "Namespace" else None)
    decided = decide([namespace, namesake, data, stored_apart(data, **labels)], {"helmReleases": True})
    assert list(decided.reasons.values()) == [reason]


def refusing_cluster_wide(query):
    """The role of an install with `namespaces`."""
    return "Forbidden" if query.resource.namespaced and not query.namespace else None


def kept(manager):
    manager["metadata"]["labels"] |= KEEP
    return manager


_TRACKED = manifest("ConfigMap", "a", EXPIRED, labels={"argocd.argoproj.io/instance": "app"})


@pytest.mark.parametrize(
    ("scene", "name"),
    [
        ([kept(application(_TRACKED)), _TRACKED], "a"),
        ([kept(application(finalizers=[])), _TRACKED], "a"),
        ([kept(helm_release(storageNamespace="shop")), *release("app")], "sh.helm.release.v1.app.v1"),
    ],
    ids=["inventory", "tracking label", "installed release"],
)
def test_a_role_for_some_namespaces_sees_a_kept_manager_in_another_of_them(decide, scene, name):
    decided = decide(scene, {"helmReleases": True}, refusing_cluster_wide, scope=Scope(("gitops", "shop")))
    assert decided.reasons[name] == "Keep"


@pytest.mark.parametrize(("place", "is_unchecked"), [("shop", False), ("gitops", True)])
def test_a_role_for_one_namespace_reports_that_a_release_may_be_stored_elsewhere(decide, place, is_unchecked):
    record, member = release("app", manifest("ConfigMap", "a", EXPIRED), ttl=None)
    record["metadata"]["namespace"] = place
    decided = decide([record, member], None, refusing_cluster_wide, scope=Scope(("shop",)))
    assert decided.reasons == {"a": DUE} and (("secrets", "owners") in decided.unchecked) == is_unchecked


def test_a_role_for_some_namespaces_sees_a_referrer_in_another_of_them(decide):
    widget = manifest("Widget", "user", namespace="gitops", spec={"secretRef": {"namespace": "shop", "name": "key"}})
    scene = [widget, manifest("Secret", "key", EXPIRED)]
    assert decide(scene, None, refusing_cluster_wide, scope=Scope(("gitops", "shop"))).reasons == {"key": "InUse"}


@pytest.mark.parametrize(("unreadable", "tool"), [(refusing_cluster_wide, "Argo CD"), (None, None)])
def test_extend_knows_when_it_cannot_see_the_manager(decide, unreadable, tool):
    decided = decide([application(_TRACKED), _TRACKED], None, unreadable, scope=Scope(("shop",)))
    assert decided.settle(partial(unreadable_tool_of, decided.object(_TRACKED))) == tool


def test_a_kept_owner_of_a_member_does_not_hold_the_manager(decide):
    owner, data = manifest("ConfigMap", "owner", labels=KEEP), claim(tracked_by_flux("kustomize"))
    own(owner, data)
    data["metadata"]["ownerReferences"][0]["controller"] = False
    assert decide([kustomization(data), owner, data]).reasons == {"app": DUE}
