"""Running Pods under a PodDisruptionBudget, with the real disruption controller."""

import math

import pytest

from tests.decide.test_conditional_ttl import ONLY, conditional
from tests.harness import objects
from tests.harness.kube import EXPIRED, eventually
from tests.harness.servers import before, refuse

HELD = ("held", "DisruptionBudget")
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


@pytest.fixture
def replicas(kube):
    """Makes ready Pods called APP-N, and waits until the controller has counted them for each of their budgets."""

    def make(app, count, *, min_available, ttl=EXPIRED, budgets=1):
        for number in range(count):
            kube.create("Pod", f"{app}-{number}", ttl, {"app": app}, spec=objects.pod())
            kube.patch("Pod", f"{app}-{number}", {"status": READY})
        for name in (f"{app}-budget-{number}" for number in range(budgets)):
            spec = {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}}
            kube.create("PodDisruptionBudget", name, spec=spec)
            eventually(lambda name=name: kube.get("PodDisruptionBudget", name)["status"]["currentHealthy"] == count)

    return make


def test_of_three_replicas_that_need_two_one_is_evicted(kube, sweeper, proxy, replicas):
    replicas("web", 3, min_available=2)
    result = sweeper.run("-r", "pods")
    assert len(staying := kube.names("Pod")) == 2 and result.report["outcome"] == "complete"
    assert [result.verdict(name) for name in staying] == [HELD, HELD] and result.report["summary"]["deleted"] == 1
    assert "web-budget-0" in result.item(staying[0])["message"]
    assert [item["message"][:7] for item in result.report["items"] if item["state"] == "deleted"] == ["evicted"]
    assert len(proxy.seen("POST", "/eviction")) == 3, "a budget's refusal is not retried"
    assert [request.json["dryRun"] for request in proxy.seen("DELETE")] == [["All"]] * 3


def test_a_pod_that_its_budget_keeps_is_not_saved(kube, sweeper, replicas):
    replicas("web", 1, min_available=1)
    assert sweeper.run("-r", "pods", "--backup-dir", "saved").verdict("web-0") == HELD
    assert kube.alive("Pod", "web-0") and list(sweeper.folder.glob("saved/*/*")) == []


def test_held_pods_take_no_room_in_the_batch(kube, sweeper, proxy, replicas):
    replicas("needed", 1, min_available=1)
    replicas("twice", 1, min_available=0, budgets=2)
    for name in ("x", "y"):
        kube.create("Pod", name, EXPIRED, spec=objects.pod())
    result = sweeper.run("-r", "pods", "--batch", 1)
    assert result.verdict("needed-0") == result.verdict("twice-0") == HELD
    assert kube.names("Pod") == ["needed-0", "twice-0", "y"] and len(proxy.seen("POST", "/eviction")) == 2


def test_a_pod_is_not_evicted_if_its_delete_is_refused_or_it_has_changed(kube, sweeper, proxy, replicas):
    replicas("web", 2, min_available=0)
    proxy.on("DELETE", "/web-0", refuse(403), math.inf)
    proxy.on("POST", "/web-1/eviction", before(lambda: kube.label("Pod", "web-1", objects.KEEP)))
    result = sweeper.run("-r", "pods", code=4)
    assert result.verdict("web-0") == ("failed", "Forbidden") and result.verdict("web-1") == ("held", "Keep")
    assert kube.names("Pod") == ["web-0", "web-1"]


def test_without_the_right_to_evict_the_pod_is_held_and_the_right_is_named(kube, sweeper_with, replicas):
    replicas("web", 1, min_available=0)
    result = sweeper_with(("list get", "*"), ("delete", "pods")).run("-r", "pods")
    assert result.verdict("web-0") == HELD and "right to create pods/eviction" in result.item("web-0")["message"]
    assert kube.alive("Pod", "web-0")


def test_a_server_dry_run_asks_the_budget_and_evicts_nothing(kube, sweeper, replicas):
    replicas("needed", 1, min_available=1)
    replicas("spare", 1, min_available=0)
    result = sweeper("run", "--dry-run=server", "-o", "json", "-r", "pods")
    assert result.verdict("needed-0") == HELD and result.states["spare-0"] == "due"
    assert kube.names("Pod") == ["needed-0", "spare-0"]


def test_a_teardown_waits_for_the_target_that_a_budget_keeps(kube, sweeper, replicas):
    replicas("web", 2, min_available=1, ttl=None)
    conditional(kube, "preview", objects.target("pods", "Pod", labels={"app": "web"}))
    result = sweeper.run(*ONLY)
    [staying] = kube.names("Pod")
    assert result.verdict(staying) == result.verdict("preview") == HELD and staying in result.item("preview")["message"]
    kube.delete("PodDisruptionBudget", "web-budget-0")
    assert sweeper.run(*ONLY).states["preview"] == "deleted"
    assert kube.names("Pod") == kube.names("ConditionalTTL") == []
