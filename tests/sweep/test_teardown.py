"""Teardowns, with real Helm and a loopback sink."""

import itertools
import math
import os
import signal
import threading

import pytest

from tests.decide.test_conditional_ttl import NOW, ONLY, conditional
from tests.harness import binaries, objects
from tests.harness.kube import EXPIRED
from tests.harness.objects import KEEP, target
from tests.harness.servers import Response, before, refuse

FINALIZERS = [f"cleaner.vtex.io/{step}-finalizer" for step in ("target", "release", "cloud-event")]
RELEASE = "sh.helm.release.v1.web.v1"
HELM = {"release": "web", "delete": True}


@pytest.fixture
def preview(plane, kube, sink, tmp_path):
    """Makes a ConditionalTTL that is due, with two targets, a release and a sink."""

    def make(kube=kube):
        objects.install_release(plane, tmp_path, kube.namespace, "web")
        kube.create("ConfigMap", "settings", data={"state": "idle"})
        kube.create("Secret", "token", labels={"preview": "yes"})
        targets = target("settings", include=True), target("secrets", "Secret", labels={"preview": "yes"})
        return conditional(
            kube, "preview", *targets, conditions=['settings.data.state == "idle"'], helm=HELM, cloudEventSink=sink.url
        )

    return make


def leftovers(kube):
    return [name for kind in ("ConditionalTTL", "ConfigMap", "Secret") for name in kube.names(kind)]


def begun_by_vtex(kube, name, *states, finalizers=FINALIZERS, evaluated="2999-01-01T00:00:00Z", **spec):
    kube.create(
        "ConditionalTTL", name, metadata={"finalizers": finalizers}, spec={"ttl": "1h", "conditions": ["false"], **spec}
    )
    recorded = [
        {"name": f"t{n}", "delete": True, "includeWhenEvaluating": False, "state": state}
        for n, state in enumerate(states)
    ]
    kube.patch("ConditionalTTL", name, {"status": {"evaluationTime": evaluated, "targets": recorded}})
    kube.delete("ConditionalTTL", name)


@pytest.mark.parametrize("helm", [3, 4])
def test_a_teardown_removes_targets_then_the_release_then_tells_the_sink(kube, sweeper, proxy, sink, preview, helm):
    uid = preview()["metadata"]["uid"]
    plan = sweeper.plan("--max-deletions", 3, code=3)
    assert {(item["name"], item["source"], item.get("parent"), item["state"]) for item in plan.report["items"]} == {
        ("preview", "conditionalttl", None, "due"),
        ("settings", "target", "preview", "due"),
        ("token", "target", "preview", "due"),
        (RELEASE, "helm", "preview", "due"),
    }
    left_at_delivery = []
    sink.response = lambda request: left_at_delivery.extend(leftovers(kube)) or Response(202)
    path = f"{binaries.fetch(binaries.HELM_PACKAGES[helm])}{os.pathsep}{sweeper.environment['PATH']}"
    result = sweeper.run("--batch", 1, env={"PATH": path, "HELM_KUBECONTEXT": "other", "HELM_DRIVER": "memory"})
    assert result.states == dict.fromkeys(plan.states, "deleted")
    assert leftovers(kube) == [] and left_at_delivery == ["preview"]
    assert [request.path.rpartition("/")[2] for request in proxy.seen("DELETE")] == [
        "preview",
        "settings",
        "token",
        "web-app",
        RELEASE,
    ]
    assert sorted(event["reason"] for event in kube.list("Event")) == [
        "EventDelivered",
        "HelmReleaseUninstalled",
        "TargetDeleted",
        "TargetDeleted",
    ]
    assert "Target ConfigMap/settings deleted" in [event["message"] for event in kube.list("Event")]

    [event], [status] = sink.requests, proxy.seen("PATCH", "/status")
    assert {name: value for name, value in event.headers.items() if name.lower().startswith("ce-")} == {
        "ce-specversion": "1.0",
        "ce-type": "conditionalTTL.deleted",
        "ce-source": "cleaner.vtex.io/finalizer",
        "ce-id": uid,
        "ce-time": status.json["status"]["evaluationTime"],
    }
    assert event.headers["Content-Type"] == "application/json" and "Authorization" not in event.headers
    assert event.json == {"name": "preview", "namespace": kube.namespace, "targets": status.json["status"]["targets"]}
    assert event.json["targets"][0]["state"]["data"] == {"state": "idle"}


def test_a_pass_killed_after_any_write_is_finished_by_the_next(kube, sweeper, proxy, sink, preview, everywhere):
    """Each killed pass has a namespace of its own, so that one more pass can finish them all."""
    uids, namespaces = {}, []
    for fatal in itertools.count(1):
        kube.create("Namespace", namespace := f"{kube.namespace}-{fatal}")
        namespaces.append(client := kube.within(namespace))
        uids[namespace] = preview(client)["metadata"]["uid"]
        writes, processes = itertools.count(1), []

        def after_write(response, fatal=fatal, writes=writes, processes=processes):
            if next(writes) == fatal:
                os.killpg(processes[0].pid, signal.SIGKILL)
            return response

        proxy.on("POST|PUT|PATCH|DELETE", "", lambda request, forward, after=after_write: after(forward()), math.inf)
        sink.response = lambda request, after=after_write: after(Response(200))
        processes.append(sweeper.start("run", "--yes", "--no-events", "-n", namespace, *ONLY, start_new_session=True))
        code = sweeper.finish(processes[0], code=None).code
        proxy.clear()
        if code != -signal.SIGKILL:
            break
    sink.response = Response(200)
    sweeper.run("--no-events", *everywhere, *ONLY)
    assert {client.namespace: leftovers(client) for client in namespaces} == {namespace: [] for namespace in uids}
    assert {(event.json["namespace"], event.headers["ce-id"]) for event in sink.requests} == set(uids.items())
    assert fatal > 11


def test_no_dry_run_uninstalls_or_sends(kube, sweeper, sink, preview):
    made = preview()
    assert set(sweeper("run", "--dry-run=server", "-o", "json").states.values()) == {"due"}
    assert len(leftovers(kube)) == 5 and kube.get("ConditionalTTL", "preview") == made and not sink.requests


def test_finalizers_that_the_creator_set_trigger_nothing(kube, sweeper, sink):
    kube.create("ConfigMap", "app")
    for name in ("deleted", "live"):
        spec = {"ttl": "1h", "targets": [target("app")], "cloudEventSink": sink.url}
        kube.create("ConditionalTTL", name, metadata={"finalizers": FINALIZERS}, spec=spec)
    kube.delete("ConditionalTTL", "deleted")
    kube.patch("ConditionalTTL", "live", {"status": {"evaluationTime": "2020-01-01T00:00:00Z"}})
    sweeper.run()
    live = kube.get("ConditionalTTL", "live")
    assert "finalizers" not in live["metadata"] and "evaluationTime" not in live["status"]
    assert leftovers(kube) == ["live", "app"] and not sink.requests


def test_a_teardown_in_vtexs_format_takes_the_recorded_uids_and_no_others(plane, kube, sweeper, sink, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "web")
    recorded = {name: kube.create("ConfigMap", name, labels={"preview": "yes"}) for name in ("recorded", "replaced")}
    secret = kube.create("Secret", "db", stringData={"password": "hunter2"})
    kube.delete("ConfigMap", "replaced")
    for name in ("replaced", "newcomer"):
        kube.create("ConfigMap", name, labels={"preview": "yes"})
    kube.create("Namespace", elsewhere := f"{kube.namespace}-other")
    foreign = kube.within(elsewhere).create("ConfigMap", "foreign")
    listed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": list(recorded.values())}
    spec = {"targets": [target("maps", labels={"preview": "yes"})], "helm": HELM, "cloudEventSink": sink.url}
    secrets = {"apiVersion": "v1", "kind": "SecretList", "items": [{key: secret[key] for key in ("metadata", "data")}]}
    begun_by_vtex(kube, "begun", listed, secret, secrets, foreign, evaluated="2020-01-01T00:00:00Z", **spec)
    sweeper.run()
    assert leftovers(kube) == ["newcomer", "replaced", "web-app", RELEASE], "the release is newer than the evaluation"
    assert kube.within(elsewhere).alive("ConfigMap", "foreign")
    assert sink.requests[0].headers["ce-time"] == "2020-01-01T00:00:00Z" and b"aHVudGVyMg" not in sink.requests[0].body


@pytest.mark.parametrize(("evaluated", "left"), [("2999", ["other"]), ("2020", ["other", "unrecorded"])])
def test_a_list_that_vtex_cut_short_also_takes_what_matched_by_then(kube, sweeper, evaluated, left):
    first, _ = (kube.create("ConfigMap", name, labels={"preview": "yes"}) for name in ("recorded", "unrecorded"))
    kube.create("ConfigMap", "other")
    listed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [first], "truncatedItemCount": 2}
    targets = [target("t0", labels={"preview": "yes"})]
    begun_by_vtex(kube, "begun", listed, evaluated=f"{evaluated}-01-01T00:00:00Z", targets=targets)
    sweeper.run(*ONLY)
    assert leftovers(kube) == left


def test_a_resumed_teardown_checks_allow_and_the_guards_again(kube, sweeper, proxy):
    begun_by_vtex(kube, "kept", kube.create("ConfigMap", "precious", labels=KEEP))
    begun_by_vtex(kube, "forged", kube.create("ClusterRole", kube.namespace))
    begun_by_vtex(kube, "extended", kube.create("ConfigMap", "wanted"))
    kube.annotate("ConditionalTTL", "extended", {"sweeper/keep-until": "2999-01-01T00:00:00Z"})
    assert sweeper.run().states == {"kept": "held", "forged": "invalid", "extended": "held"}
    assert proxy.writes == []


def test_a_target_kept_at_the_last_moment_survives(kube, sweeper, proxy):
    for name in ("kept", "edited"):
        kube.create("ConfigMap", name)
        conditional(kube, f"of-{name}", target(name))
    proxy.on("DELETE", "/configmaps/kept", before(lambda: kube.label("ConfigMap", "kept", KEEP)))
    proxy.on("DELETE", "/configmaps/edited", before(lambda: kube.label("ConfigMap", "edited", {"a": "b"})))
    assert sweeper.run().states == {"of-kept": "held", "of-edited": "deleted", "edited": "deleted"}
    assert leftovers(kube) == ["of-kept", "kept"]


def test_a_failed_step_keeps_its_finalizer_and_the_next_pass_resumes_there(kube, sweeper, proxy, sink, preview):
    def failing(**options):
        item = sweeper.run(*ONLY, code=4, **options).item("preview")
        assert kube.events(item["reason"])[0]["type"] == "Warning"
        return item["reason"], item["message"], kube.get("ConditionalTTL", "preview")["metadata"]["finalizers"]

    preview()
    reason, message, finalizers = failing(env={"PATH": "/nonexistent"})
    assert (reason, finalizers) == ("HelmSetupFailed", FINALIZERS[1:]) and "put Helm 3 or 4 on PATH" in message
    proxy.on("DELETE", "/web-app", refuse(403))
    reason, message, finalizers = failing()
    assert (reason, finalizers) == (
        "HelmUninstallFailed",
        FINALIZERS[1:],
    ) and "failed to delete release: web" in message
    sink.response = Response(307, headers={"Location": f"{sink.url}/elsewhere"})
    reason, message, finalizers = failing()
    assert (reason, finalizers) == ("EventDeliveryFailed", FINALIZERS[2:]) and "HTTP 307" in message
    sink.response = Response(200)
    assert sweeper.run(*ONLY).states == {"preview": "deleted"}
    assert leftovers(kube) == [] and [request.path for request in sink.requests] == ["/", "/"]


def test_a_terminating_namespace_is_not_held_for_ever(kube, sweeper, sink):
    sink.response = Response(500)
    begun_by_vtex(kube, "stuck", cloudEventSink=sink.url)
    impatient = {"conditionalTTL": {"giveUpAfter": "0s"}}
    sweeper.run(*ONLY, config=impatient, code=4)
    kube.delete("Namespace", kube.namespace)
    sweeper.run(*ONLY, code=4)
    assert kube.get("ConditionalTTL", "stuck")
    item = sweeper.run(*ONLY, config=impatient, code=4).item("stuck")
    assert item["state"] == "failed" and "abandoned" in item["message"]
    assert not kube.get("ConditionalTTL", "stuck")


def test_labels_go_first_and_namespaces_take_turns(kube, sweeper, sink, everywhere):
    other = kube.within(f"{kube.namespace}-z")
    kube.create("Namespace", other.namespace)
    for client, name in [(kube, "a"), (kube, "b"), (kube, "c"), (other, "z")]:
        client.create(
            "ConditionalTTL", name, spec={"ttl": "-100000h" if client is kube else NOW, "cloudEventSink": sink.url}
        )
    kube.create("Lease", "old", EXPIRED)
    waited_behind = threading.Event()
    sink.response = lambda request: (kube.get("Lease", "old") and waited_behind.set()) or Response(200)
    sweeper.run(*everywhere, "-r", "cttl,leases", "--concurrency", 1)
    assert [request.json["name"] for request in sink.requests] == ["a", "z", "b", "c"] and not waited_behind.is_set()
    assert sink.requests[0].json["targets"] is None


def test_conditions_are_evaluated_again_if_a_target_changes_before_the_commit(kube, sweeper, proxy):
    kube.create("ConfigMap", "app", data={"state": "idle"})
    conditional(kube, "idle", target("app", include=True), conditions=['app.data.state == "idle"'])
    proxy.on("PATCH", "/status", before(lambda: kube.patch("ConfigMap", "app", {"data": {"state": "busy"}})))
    assert sweeper.run(*ONLY).states == {"idle": "waiting"}
    disarmed = kube.get("ConditionalTTL", "idle")
    assert "finalizers" not in disarmed["metadata"] and "evaluationTime" not in disarmed["status"]
    assert not proxy.seen("DELETE")


def test_a_teardown_that_grows_during_the_pass_is_left_for_the_next(kube, sweeper, proxy):
    def grow():
        kube.create("ConfigMap", "newcomer", labels={"preview": "yes"})
        kube.label("ConditionalTTL", "grown", {"edited": "yes"})

    conditional(kube, "grown", target("maps", labels={"preview": "yes"}))
    proxy.on("PATCH", "/status", before(grow))
    assert sweeper.run(*ONLY).states == {"grown": "due", "newcomer": "due"} and not proxy.seen("DELETE")


def test_editing_a_terminating_spec_aims_the_uninstall_at_no_other_release(plane, kube, sweeper, tmp_path):
    for release in ("web", "production"):
        objects.install_release(plane, tmp_path, kube.namespace, release)
    conditional(kube, "preview", helm=HELM)
    sweeper.run(*ONLY, env={"PATH": "/nonexistent"}, code=4)
    kube.patch("ConditionalTTL", "preview", {"spec": {"helm": {"release": "production"}}})
    sweeper.run("--exclude-resource", "secrets")
    assert kube.names("ConfigMap") == ["production-app"]


def test_two_teardowns_can_share_a_target(kube, sweeper):
    kube.create("ConfigMap", "app")
    for name in "ab":
        conditional(kube, name, target("app", include=True), conditions=["has(app.metadata)"])
    assert sweeper.run(*ONLY, "--concurrency", 1).states == dict.fromkeys(["a", "b", "app"], "deleted")
