"""Each config of docs/recipes.md, as the page has it, on a real cluster."""

import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.harness import docs, objects
from tests.harness.cli import ROOT
from tests.harness.kube import EXPIRED, eventually

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = dict(zip(re.findall("^## (.*)", PAGE, re.MULTILINE), docs.configs("recipes.md"), strict=True))


@pytest.fixture
def due(sweeper):
    """The names that a recipe would have deleted by then. Nothing may fail on the way."""

    def plan(recipe, *flags, at="+30d"):
        items = sweeper.plan("--at", at, *flags, config=RECIPES[recipe]).report["items"]
        assert not [it for it in items if it["reason"] == "RuleError"]
        return {it.get("release") or it["name"] for it in items if it["state"] == "due"}

    return plan


def in_days(days):
    return f"{datetime.now(UTC) + timedelta(days=days):%FT%TZ}"


def test_every_recipe_is_run_here():
    source = (ROOT / "tests/docs/test_recipes.py").read_text()
    assert [title for title in RECIPES if f'due("{title}"' not in source] == []


def test_the_last_runs(kube, due):
    kube.define("PipelineRun", "tekton.dev", subresources={"status": {}})
    for pipeline, runs in {"build": 7, "deploy": 2}.items():
        for number in range(runs):
            kube.create("PipelineRun", f"{pipeline}-{number}", labels={"tekton.dev/pipeline": pipeline})
            kube.patch("PipelineRun", f"{pipeline}-{number}", {"status": {"completionTime": in_days(0)}})
    kube.create("PipelineRun", "build-running", labels={"tekton.dev/pipeline": "build"})
    assert due("The last five runs") == {"build-0", "build-1"}


def test_finished_jobs(kube, due):
    for name in ("failed", "running"):
        kube.create("Job", name, spec=objects.job() | {"managedBy": "example.com/no-one"})
    ended = [{"type": it, "status": "True", "lastTransitionTime": in_days(10)} for it in ("FailureTarget", "Failed")]
    kube.patch("Job", "failed", {"status": {"startTime": in_days(0), "conditions": ended}})
    assert due("Jobs a day after they end", at="+10d") == set()
    assert due("Jobs a day after they end", at="+12d") == {"failed"}


def test_evicted_pods(kube, due):
    for name, status in {"evicted": {"phase": "Failed", "reason": "Evicted"}, "failed": {"phase": "Failed"}}.items():
        kube.create("Pod", name, spec=objects.pod())
        kube.patch("Pod", name, {"status": status})
    assert due("Evicted Pods") == {"evicted"}


def test_old_replica_sets(kube, due):
    revision = "deployment.kubernetes.io/revision"
    web = kube.create("Deployment", "web", annotations={revision: "5"}, spec=objects.workload())
    for number in range(1, 6):
        owned = {"annotations": {revision: str(number)}, "metadata": objects.owned_by(web)}
        kube.create("ReplicaSet", f"web-{number}", **owned, spec=objects.workload(replicas=int(number == 5)))
    assert due("Old ReplicaSets") == {"web-1", "web-2"}


def test_unused_claims(kube, due):
    for name in ("data-db-0", "forgotten"):
        kube.create("PersistentVolumeClaim", name, spec=objects.CLAIM)
    templates = [{"metadata": {"name": "data"}, "spec": objects.CLAIM}]
    kube.create("StatefulSet", "db", spec=objects.workload(replicas=0, volumeClaimTemplates=templates))
    assert due("Unused claims") == {"forgotten"}


def test_empty_namespaces(kube, due, everywhere):
    kube.create("Namespace", empty := f"{kube.namespace}-empty")
    kube.create("ConfigMap", "settings")
    kube.within(empty).create("ConfigMap", "kube-root-ca.crt")
    assert due("Empty Namespaces", *everywhere) == {empty}


def test_idle_knative_services(kube, due):
    kube.define("Service", "serving.knative.dev")
    for name, replicas in {"idle": [0, 0], "busy": [0, 1], "new": []}.items():
        body = {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": {"name": name}}
        path = f"/apis/serving.knative.dev/v1/namespaces/{kube.namespace}/services"
        kube.call("POST", path, body)
        for number, count in enumerate(replicas):
            labels = {"serving.knative.dev/service": name}
            kube.create("Deployment", f"{name}-{number}", labels=labels, spec=objects.workload(replicas=count))
    assert eventually(lambda: due("Idle Knative Services")) == {"idle"}  # once discovery has the kind


def test_a_sandbox(plane, kube, due, tmp_path):
    web = kube.create("Deployment", "web", spec=objects.workload())
    kube.create("ReplicaSet", "web-1", metadata=objects.owned_by(web), spec=objects.workload())
    kube.create("ServiceAccount", "default")
    kube.create("Service", "front", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})
    kube.create("ResourceQuota", "limits", labels=objects.KEEP)
    objects.install_release(plane, tmp_path, kube.namespace, "shop")
    assert due("A sandbox") == set()
    kube.label("Namespace", kube.namespace, {"env": "sandbox"})
    assert due("A sandbox") == {"web", "front", "shop"}


def test_a_night_window(kube, due):
    kube.create("ConfigMap", "a", EXPIRED)
    assert due("A night window", at="2031-07-01T19:59:00Z") == set()
    assert due("A night window", at="2031-07-01T20:00:00Z") == {"a"}


def test_a_freeze(kube, due):
    kube.create("ConfigMap", "a", EXPIRED)
    assert due("A freeze", at="2030-12-24") == set()
    assert due("A freeze", at="2031-01-06") == {"a"}
    kube.label("Namespace", kube.namespace, {"frozen": "yes"})
    assert due("A freeze", at="2031-01-06") == set()


def test_a_deleting_policy(kube, due):
    [policy] = [yaml.safe_load(it) for it in docs.blocks("recipes.md", "yaml") if "kind: DeletingPolicy" in it]
    assert all(it["expression"] in RECIPES["A Kyverno DeletingPolicy"] for it in policy["spec"]["conditions"])
    kube.label("Namespace", kube.namespace, {"env": "dev"})
    kube.create("Pod", "shell", labels={"purpose": "debug"}, spec=objects.pod())
    kube.create("Pod", "app", spec=objects.pod())
    assert due("A Kyverno DeletingPolicy") == {"shell"}
    kube.annotate("Namespace", kube.namespace, {"incident": "the disk is full"})
    assert due("A Kyverno DeletingPolicy") == set()


def test_a_cleanup_policy(kube, due):
    for kind, name, purpose, replicas in [
        ("Deployment", "parked", "demo", 0),
        ("StatefulSet", "parked-db", "demo", 0),
        ("Deployment", "running", "demo", 1),
        ("Deployment", "standby", "shop", 0),
    ]:
        kube.create(kind, name, labels={"purpose": purpose}, spec=objects.workload(replicas=replicas))
    assert due("A Kyverno CleanupPolicy") == {"parked", "parked-db"}
