"""What a later pass makes of the Job or Pod of a delete hook."""

import json
from datetime import timedelta

import pytest

from sweeper.model import keys
from tests.decide.passes import NOW, Pass, one_rule, rfc3339
from tests.decide.test_guard_decisions import HELM, RECORD, uninstalling
from tests.harness import objects
from tests.harness.deciding import manifest, release, revision
from tests.harness.kube import EXPIRED, TTL

CREATION = "timestamp(object.metadata.creationTimestamp)"


def ago(hours):
    return rfc3339(NOW - timedelta(hours=hours))


@pytest.fixture
def skips_hook(tmp_path):
    def skips_hook(started, ended, event="pre-delete", annotations=None, earlier=None, beside=(), **config):
        """The times are in hours before now. `earlier` is the start of another hook, whose Pod is gone."""
        pod = manifest("Pod", "dump", metadata={"annotations": {"helm.sh/hook": event}})
        hook = {"events": [event], "manifest": json.dumps(pod), "last_run": {"started_at": ago(started)}}
        first = hook | {"manifest": json.dumps(manifest("Pod", "first")), "last_run": {"started_at": ago(earlier or 0)}}
        stored = {"info": {"deleted": ago(earlier or started)}, "hooks": [first, hook] if earlier else [hook]}
        record = revision("app", 1, ttl=None if beside else EXPIRED, status="uninstalling", **stored)
        record["metadata"] |= {"creationTimestamp": ago(1000), "annotations": annotations or {}}
        pod["metadata"]["creationTimestamp"] = ago(started)
        pod["status"] = {
            "phase": "Succeeded",
            "containerStatuses": [{"state": {"terminated": {"finishedAt": ago(ended)}}}],
        }
        decided = Pass(tmp_path / "objects.json", HELM | config, record, pod, *beside).decided
        [uninstall] = [verdict.uninstall for verdict in decided if verdict.uninstall]
        return uninstall.skips_hooks

    return skips_hook


@pytest.mark.parametrize(("started", "ended", "is_skipped"), [(24, 24, True), (30, 20, True), (26, 26, False)])
def test_the_success_of_a_pre_delete_hook_lasts_until_the_next_daily_pass(skips_hook, started, ended, is_skipped):
    assert skips_hook(started, ended) is is_skipped


@pytest.mark.parametrize(("earlier", "is_skipped"), [(3, True), (30, False)])
def test_an_earlier_hook_must_not_be_out_of_date_either(skips_hook, earlier, is_skipped):
    assert skips_hook(2, 1, earlier=earlier) is is_skipped


def test_the_success_of_a_post_delete_hook_lasts(skips_hook):
    assert skips_hook(500, 500, "post-delete")


@pytest.mark.parametrize(("started", "is_skipped"), [(5, False), (1, True)])
def test_a_hook_counts_only_if_it_ran_after_the_notice_period(skips_hook, started, is_skipped):
    notice = {keys.WARNED: f"{EXPIRED}T00:00:00Z", keys.WARNED_AT: f"{ago(3)} until {ago(2)} Secret/{RECORD}"}
    assert skips_hook(started, started, annotations=notice, minNotice="1h") is is_skipped


def test_a_teardown_does_not_count_a_hook_that_ran_before_it_began(skips_hook):
    preview = uninstalling()
    preview["metadata"]["creationTimestamp"] = ago(10)
    assert not skips_hook(1, 1, beside=[preview])


@pytest.mark.parametrize(
    ("event", "phase", "started", "reason"),
    [
        ("pre-delete", "Running", 1, "HelmBusy"),
        ("pre-install, Post-Delete", "Pending", 1, "HelmBusy"),
        ("pre-delete", "Running", 25, "TTLExpired"),
        ("pre-delete", "Failed", 1, "TTLExpired"),
        ("test", "Running", 1, "TTLExpired"),
    ],
)
def test_a_delete_hook_holds_its_namespace_while_it_runs(tmp_path, event, phase, started, reason):
    metadata = {"annotations": {"helm.sh/hook": event}, "creationTimestamp": ago(started)}
    scene = manifest("Namespace", "shop", EXPIRED), manifest("Pod", "dump", metadata=metadata, status={"phase": phase})
    assert Pass(tmp_path / "objects.json", {}, *scene).items["shop"].reason == reason


def test_a_running_hook_outlasts_its_own_ttl(tmp_path):
    metadata = {"annotations": {"helm.sh/hook": "pre-delete"}, "creationTimestamp": ago(1)}
    pod = manifest("Pod", "dump", EXPIRED, metadata=metadata, status={"phase": "Running"})
    assert Pass(tmp_path / "objects.json", {}, pod).items["dump"].reason == "HelmBusy"


def test_the_pod_of_a_running_hook_outlasts_its_own_ttl(tmp_path):
    job = manifest("Job", "dump", metadata={"annotations": {"helm.sh/hook": "pre-delete"}, "creationTimestamp": ago(1)})
    pod = manifest("Pod", "dump-1", EXPIRED, owners=[job], labels={keys.KEEP: "false"})
    assert Pass(tmp_path / "objects.json", {}, job, pod).items["dump-1"].reason == "HelmBusy"


def with_hook(kind, status, **details):
    hook = {"events": ["pre-delete"], "manifest": json.dumps(manifest(kind, "dump"))}
    return revision("app", 1, status=status, hooks=[hook], **details)


@pytest.mark.parametrize(
    ("labels", "config", "reason"),
    [
        ({TTL: EXPIRED}, HELM, "HelmBusy"),
        ({TTL: "1h"}, HELM, "HelmBusy"),
        ({}, HELM | one_rule(resource="helm", ttl="1h", **{"from": CREATION}), "HelmBusy"),
        ({}, HELM | one_rule(resource="helm", ttl="3h", **{"from": CREATION}), "TTLExpired"),
        ({}, HELM | one_rule(resource="helm"), "TTLExpired"),
        ({TTL: "1000d"}, HELM, "TTLExpired"),
        ({TTL: "soon"}, HELM, "TTLExpired"),
        ({TTL: EXPIRED}, {}, "TTLExpired"),
    ],
)
def test_an_expired_release_with_a_hook_holds_its_namespace(tmp_path, labels, config, reason):
    record = with_hook("Pod", "deployed", labels=labels)
    record["metadata"]["creationTimestamp"] = ago(2)
    decided = Pass(tmp_path / "objects.json", config, manifest("Namespace", "shop", EXPIRED), record)
    assert decided.items["shop"].reason == reason


def test_a_hook_that_helm_does_not_wait_for_holds_no_namespace(tmp_path):
    pod = manifest("Pod", "dump", metadata={"creationTimestamp": ago(1)}, status={"phase": "Succeeded"})
    ran = {"events": ["pre-delete"], "last_run": {"started_at": ago(1)}}
    hooks = [ran | {"manifest": json.dumps(manifest(kind, name))} for kind, name in (("Pod", "dump"), ("Secret", "z"))]
    record = revision("app", 1, status="uninstalling", info={"deleted": ago(1)}, hooks=hooks)
    record["metadata"]["creationTimestamp"] = ago(2)
    decided = Pass(tmp_path / "objects.json", {}, manifest("Namespace", "shop", EXPIRED), record, pod)
    assert decided.items["shop"].reason == "TTLExpired"


@pytest.mark.parametrize(
    ("records", "reason"),
    [
        ([with_hook("Pod", "uninstalling")], "HelmBusy"),
        ([with_hook("ConfigMap", "uninstalling")], "TTLExpired"),
        ([with_hook("Pod", "deployed")], "TTLExpired"),
        ([with_hook("Pod", "uninstalling"), revision("app", 2)], "TTLExpired"),
    ],
    ids=["unfinished", "nothing to wait for", "not begun", "rolled back"],
)
def test_an_uninstall_that_owes_a_hook_holds_its_namespace(tmp_path, records, reason):
    decided = Pass(tmp_path / "objects.json", {}, manifest("Namespace", "shop", EXPIRED), *records)
    assert decided.items["shop"].reason == reason


@pytest.mark.parametrize(("event", "reason"), [("pre-delete", "TTLExpired"), ("post-delete", "HelmUnsafe")])
def test_the_namespace_of_a_chart_holds_its_uninstall_only_if_a_hook_needs_it_afterwards(decide, event, reason):
    hook = {"events": [event], "manifest": json.dumps(manifest("Pod", "dump"))}
    scene = release("app", manifest("Namespace", "shop"), status="uninstalling", hooks=[hook])
    assert decide(scene, HELM).reasons == {RECORD: reason}


def test_a_teardown_does_not_delete_the_namespace_that_its_hooks_need(decide):
    preview = uninstalling()
    preview["spec"]["targets"] = [objects.target("shop", "Namespace")]
    scene = [preview, manifest("Namespace", "shop"), with_hook("Pod", "deployed")]
    decided = decide(scene, {"conditionalTTL": {"allow": ["clusterScoped"]}})
    assert decided.reasons == {"preview": "HelmUnsafe"} and "its own Namespace" in decided.message("preview")
