"""What an extension holds, what it outlasts, and how it is taken back."""

import json
import math
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from sweeper.explain.explain import explain
from sweeper.explain.replacers import replacers_of
from sweeper.model.scope import Scope
from sweeper.model.times import rfc3339
from tests.decide.test_gitops import application
from tests.harness import objects
from tests.harness.deciding import Decisions, manifest, revision
from tests.harness.kube import EXPIRED, TTL
from tests.harness.servers import before, lose_reply, refuse

UNTIL, RENEWED, EXTENDED = "sweeper/keep-until", "sweeper/renewed-at", "sweeper/extended"
REVISION = "deployment.kubernetes.io/revision"
FAR = "2999-01-01T00:00:00Z"


def extension_on(obj):
    metadata = obj["metadata"]
    return metadata.get("annotations", {}).get(UNTIL), metadata.get("labels", {}).get(EXTENDED)


def test_an_extended_object_holds_its_due_namespace_until_that_is_undone(kube, sweeper, everywhere):
    kube.create("ConfigMap", "results")
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    assert f"also holds Namespace {kube.namespace}" in sweeper("extend", "configmap/results", "30d").out
    assert sweeper.run(*everywhere).verdict(kube.namespace) == ("held", "Keep")
    assert sweeper.plan(*everywhere, "--at", "+31d").states == {kube.namespace: "due"}
    assert "no longer extended; it goes with Namespace" in sweeper("extend", "--undo", "configmap/results").out
    assert sweeper.plan(*everywhere).states == {kube.namespace: "due"}
    assert "has no extension" in sweeper("extend", "--undo", "configmap/results").out


def test_an_object_without_a_deadline_is_extended_from_its_owners_and_holds_that(kube, sweeper):
    owner = kube.create("ConfigMap", "top", "2999-01-01")
    kube.create("Lease", "lock", metadata=objects.owned_by(owner))
    sweeper("extend", "lease/lock", "2d")
    assert extension_on(kube.get("Lease", "lock")) == ("2999-01-03T00:00:00Z", "2999-01-03T000000Z")
    assert sweeper.plan("--at", "2999-01-02T00:00:00Z").verdict("top") == ("held", "Keep")
    assert "still goes with" in sweeper("extend", "lease/lock", "2d", config={"protect": {"along": "none"}}).err


@pytest.mark.parametrize("annotations", [objects.KEEP, {UNTIL: FAR}])
def test_an_annotation_on_a_claim_holds_its_namespace_and_its_owner(kube, sweeper, everywhere, annotations):
    owner = objects.owned_by(kube.create("ConfigMap", "top", EXPIRED))
    kube.create("PersistentVolumeClaim", "data", annotations=annotations, metadata=owner, spec=objects.CLAIM)
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    result = sweeper.run(*everywhere)
    assert result.verdict("top") == result.verdict(kube.namespace) == ("held", "Keep")


def test_the_backup_sees_an_extension_that_came_after_the_guards_looked(kube, sweeper, proxy, everywhere):
    kube.create("ConfigMap", "results")
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    extend = before(lambda: kube.annotate("ConfigMap", "results", {UNTIL: FAR}))
    proxy.on("GET", rf"/namespaces/{kube.namespace}/configmaps\?limit=500$", extend)
    assert sweeper.run(*everywhere, "--backup-dir", "saved").verdict(kube.namespace) == ("held", "Keep")


def test_undo_clears_a_namespace_and_its_config_map(kube, sweeper, proxy):
    kube.create("ConfigMap", "sweeper-extension", annotations={UNTIL: FAR})
    kube.label("Namespace", kube.namespace, {TTL: "2998-01-01"})
    sweeper("extend", f"namespace/{kube.namespace}", "1d")
    proxy.on("PATCH", "sweeper-extension", lose_reply)
    assert "its deadline is 2998-01-01" in sweeper("extend", "--undo", f"namespace/{kube.namespace}").out


def test_a_release_is_extended_on_every_revision_and_undone_on_every_revision(plane, kube, sweeper, proxy, tmp_path):
    def labels():
        return [extension_on(record)[1] for record in kube.list("Secret")]

    for _ in range(2):
        objects.install_release(plane, tmp_path, kube.namespace, "app", "--labels", f"{TTL}=2999-01-01")
    sweeper("extend", "helm/app", "1d")
    plane.tool("helm", "rollback", "app", "1", "-n", kube.namespace)
    assert labels() == ["2999-01-02T000000Z"] * 3
    proxy.on("PATCH", "app.v1", refuse(403))
    assert "may still be extended" in sweeper("extend", "--undo", "helm/app", code=4).err
    assert "its deadline is 2999-01-01" in sweeper("extend", "--undo", "helm/app").out
    assert labels() == [None] * 3


def hook(events, **metadata):
    metadata |= {"name": "password", "annotations": {"helm.sh/hook": events}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def test_the_extension_of_a_hook_outlasts_the_upgrade_that_replaces_it(plane, kube, sweeper, everywhere, tmp_path):
    chart = [hook("pre-install,pre-upgrade", labels={TTL: EXPIRED})]
    objects.install_release(plane, tmp_path, kube.namespace, "app", manifests=chart)
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    assert "app is extended too" in sweeper("extend", "configmap/password", "30d").out
    objects.install_release(plane, tmp_path, kube.namespace, "app", manifests=chart)
    assert extension_on(kube.get("ConfigMap", "password")) == (None, None)
    assert sweeper.run().verdict("password") == sweeper.run(*everywhere).verdict(kube.namespace) == ("held", "Keep")


def with_a_hook(kube, release, events, **labels):
    listed = [{"events": events.split(","), "manifest": json.dumps(hook(events))}] if events else []
    record = revision(release, 1, ttl=None, namespace=kube.namespace, hooks=listed, labels=labels)
    del record["metadata"]["uid"]
    kube.call("POST", kube.path("Secret"), record)
    if events:
        kube.call("POST", kube.path("ConfigMap"), hook(events))


@pytest.mark.parametrize(("events", "extended"), [("post-upgrade", ["app"]), ("test", ["app"]), ("pre-install", [])])
def test_only_a_release_that_replaces_the_hook_is_extended_with_it(kube, sweeper, events, extended):
    with_a_hook(kube, "app", events)
    with_a_hook(kube, "other", "")
    sweeper("extend", "configmap/password", "1d")
    assert [each["metadata"]["labels"]["name"] for each in kube.list("Secret") if extension_on(each)[1]] == extended


def test_extending_a_hook_does_not_shorten_the_extension_of_its_release(kube, sweeper):
    with_a_hook(kube, "app", "pre-upgrade", **{EXTENDED: "2999-01-01T000000Z"})
    sweeper("extend", "configmap/password", "1d")
    assert [extension_on(record)[1] for record in kube.list("Secret")] == ["2999-01-01T000000Z"]


@pytest.mark.parametrize("method", ["GET", "PATCH"])
def test_extend_fails_if_the_release_of_a_hook_is_out_of_reach(kube, sweeper, proxy, method):
    with_a_hook(kube, "app", "pre-upgrade")
    proxy.on(method, "/secrets", refuse(403), math.inf)
    assert "the next deploy may erase" in sweeper("extend", "configmap/password", "1d", code=4).err


@pytest.mark.parametrize(
    ("annotations", "replacers"),
    [
        ({"argocd.argoproj.io/hook": "PreSync"}, ["shop"]),
        ({"helm.sh/hook": "pre-install"}, ["shop"]),
        ({"argocd.argoproj.io/sync-options": "Prune=false, Replace=true"}, ["shop"]),
        ({"argocd.argoproj.io/sync-options": "Prune=false"}, []),
    ],
)
def test_an_application_replaces_its_hooks_and_what_asks_for_that(tmp_path, annotations, replacers):
    tracked = {"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/password"}
    password = manifest("ConfigMap", "password", "1d", metadata={"annotations": tracked | annotations})
    decisions = Decisions(tmp_path, [password, application(name="shop", ttl=None)])
    [verdict] = decisions.plan().verdicts.values()
    found = decisions.planner.settle(partial(replacers_of, verdict.obj))
    assert [each.name for each in found.objects] == replacers


@pytest.mark.parametrize("state", ["pending-upgrade", "being tested"])
def test_a_release_is_not_extended_while_helm_would_overwrite_that(kube, sweeper, state):
    run = {"phase": "Running", "started_at": rfc3339(datetime.now(UTC))}
    fields = {"hooks": [{"events": ["test"], "last_run": run}]} if state == "being tested" else {"status": state}
    record = revision("app", 1, ttl="2999-01-01", namespace=kube.namespace, **fields)
    del record["metadata"]["uid"]
    kube.call("POST", kube.path("Secret"), record)
    assert state in sweeper("extend", "helm/app", "1d", code=4).err
    assert [extension_on(record)[1] for record in kube.list("Secret")] == [None]


@pytest.mark.parametrize(
    ("words", "problem"),
    [(("cm/a",), "DURATION"), (("cm/a", "soon"), "DURATION"), (("--undo", "cm/a", "2d"), "leave out the duration")],
)
def test_a_duration_goes_with_extend_and_not_with_undo(offline, words, problem):
    assert problem in offline("extend", *words, code=2).err


@pytest.mark.parametrize(("ttl", "not_before"), [(EXPIRED, datetime.fromisoformat(FAR)), ("3000-01-01", None)])
@pytest.mark.parametrize("kind", ["Namespace", "Widget"])
def test_explain_says_that_an_extension_only_postpones_what_deletes_the_object(tmp_path, kind, ttl, not_before):
    above = manifest(kind, "shop", ttl)
    owners = [above] if kind == "Widget" else []
    results = manifest("ConfigMap", "results", owners=owners, metadata={"annotations": {UNTIL: FAR}})
    decided = Decisions(tmp_path, [above, results], scope=Scope(("shop",)))
    [deleter] = explain(decided.object(results), decided.planner).goes_with
    assert (deleter.held, deleter.not_before) == (False, not_before)


def test_explain_promises_no_hold_by_an_extension_that_ends_before_the_deadline(tmp_path):
    def advice(ttl):
        top = manifest("Widget", "top", ttl)
        results = manifest("ConfigMap", "results", owners=[top], metadata={"annotations": {UNTIL: FAR}})
        decided = Decisions(tmp_path, [top, results])
        return " ".join(explain(decided.object(top), decided.planner).advice)

    assert "would be held" in advice("2998-01-01") and "would be held" not in advice("3000-01-01")


# Rollbacks


@pytest.mark.parametrize("key", [UNTIL, RENEWED])
def test_a_time_set_by_hand_outlasts_kubectl_rollout_undo(plane, kube, sweeper, key):
    """The tests' control plane runs no Deployment controller, so this makes the ReplicaSets as that would."""
    spec = objects.workload(objects.pod(hostname="second"), replicas=0)
    web = kube.create("Deployment", "web", "0s", annotations={key: FAR, REVISION: "2"}, spec=spec)
    owner, labels = objects.owned_by(web), {"app": "web"}
    kube.create("ReplicaSet", "web-1", None, labels, {REVISION: "1"}, owner, spec=objects.workload(replicas=0))
    kube.create("ReplicaSet", "web-2", None, labels, {REVISION: "2", key: FAR}, owner, spec=spec)
    plane.tool("kubectl", "rollout", "undo", "deploy/web", "-n", kube.namespace)
    assert key not in kube.get("Deployment", "web")["metadata"]["annotations"]
    item = sweeper.run().item("web")
    assert (item["state"], item["expiresAt"]) == ("pending", FAR)
    assert "web-2" in sweeper("explain", "deploy/web").out
    sweeper("extend", "--undo", "deploy/web")
    assert sweeper.plan().states == {"web": "due" if key == UNTIL else "pending"}


def rolled_back(ttl, *copies, annotations=None, **options):
    metadata = {"annotations": {REVISION: "9"} | (annotations or {})}
    web = manifest("Deployment", "web", ttl, metadata=metadata, **options)
    replica_sets = [
        manifest("ReplicaSet", f"web-{number}", owners=[web], metadata={"annotations": copy})
        for number, copy in enumerate(copies)
    ]
    return [web, *replica_sets]


def test_the_latest_readable_copy_renews_a_duration(tmp_path):
    scene = rolled_back("0s", {RENEWED: "2998-01-01T00:00:00Z"}, {RENEWED: FAR}, {RENEWED: "soon"})
    scene[0]["metadata"] |= {"creationTimestamp": "2020-01-01T00:00:00Z", "labels": {TTL: "1d"}}
    deadline = Decisions(tmp_path, scene).verdicts["web"].item.expires_at
    assert rfc3339(deadline) == rfc3339(datetime.fromisoformat(FAR) + timedelta(days=1))


def test_the_copy_on_the_replica_set_of_an_earlier_namesake_does_not_count(tmp_path):
    web, replica_set = rolled_back(EXPIRED, {UNTIL: FAR})
    web["metadata"]["uid"] = "another"
    assert Decisions(tmp_path, [web, replica_set]).reasons == {"web": "TTLExpired"}


def test_a_copy_also_holds_the_owner_of_a_deployment(tmp_path):
    top = manifest("Widget", "top", EXPIRED)
    assert Decisions(tmp_path, [top, *rolled_back("1d", {UNTIL: FAR}, owners=[top])]).reasons["top"] == "Keep"


def test_an_expired_deployment_is_held_while_its_replica_sets_cannot_be_read(tmp_path):
    decided = Decisions(tmp_path, rolled_back(EXPIRED), {"protect": {"along": "none"}}, {"replicasets.apps": "Failed"})
    assert decided.reasons == {"web": "KeepUnknown"}


@pytest.mark.parametrize(("ttl", "annotations"), [("1d", {}), (EXPIRED, {UNTIL: FAR})])
def test_a_pass_reads_no_copies_while_the_deadline_is_far(tmp_path, ttl, annotations):
    decided = Decisions(tmp_path, rolled_back(ttl, {UNTIL: FAR}, annotations=annotations))
    assert decided.reasons == {"web": "NotExpired"}
    assert all(query.selector.text for query in decided.requests if query.resource.kind == "ReplicaSet")
