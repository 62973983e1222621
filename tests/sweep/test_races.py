"""Things that happen between a read and a write, and requests that go wrong."""

import itertools
import json
import math
import signal
import threading
import time

from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.servers import before, lose_reply, refuse, reset, stall


def test_an_object_that_changed_is_decided_again(kube, sweeper, proxy):
    races = {
        "gone": lambda: kube.delete("ConfigMap", "gone"),
        "replaced": lambda: (kube.delete("ConfigMap", "replaced"), kube.create("ConfigMap", "replaced", EXPIRED)),
        "lengthened": lambda: kube.label("ConfigMap", "lengthened", {TTL: "7d"}),
        "unlabelled": lambda: kube.label("ConfigMap", "unlabelled", {TTL: None}),
        "kept": lambda: kube.label("ConfigMap", "kept", objects.KEEP),
        "edited": lambda: kube.label("ConfigMap", "edited", {"team": "shop"}),
    }
    for name, race in races.items():
        kube.create("ConfigMap", name, EXPIRED)
        proxy.on("DELETE", f"/{name}$", before(race))
    result = sweeper.run("-r", "cm")
    assert kube.names("ConfigMap") == ["kept", "lengthened", "replaced", "unlabelled"]
    assert result.states == {
        **dict.fromkeys(["gone", "replaced", "edited"], "deleted"),
        "lengthened": "pending",
        "unlabelled": "pending",
        "kept": "held",
    }
    assert [event["involvedObject"]["name"] for event in kube.events("TTLExpired")] == ["edited"]


def test_an_object_that_never_stops_changing_fails(kube, sweeper, proxy):
    kube.create("ConfigMap", "busy", EXPIRED)
    counter = itertools.count()
    proxy.on("DELETE", "", before(lambda: kube.label("ConfigMap", "busy", {"n": str(next(counter))})), math.inf)
    assert sweeper.run("-r", "cm", code=4).verdict("busy") == ("failed", "Conflict")
    assert len(proxy.seen("DELETE")) == 5


def test_throttling_errors_and_lost_replies_are_retried(kube, sweeper, proxy):
    faults = {"throttled": refuse(429, Retry_After=1), "erring": refuse(503), "reset": reset, "lost": lose_reply}
    for name, fault in faults.items():
        kube.create("ConfigMap", name, EXPIRED)
        proxy.on("DELETE", f"/{name}$", fault)
    kube.create("ConfigMap", "lost-and-finalized", EXPIRED, metadata={"finalizers": ["example.com/wait"]})
    proxy.on("DELETE", "finalized$", lose_reply)
    proxy.on("GET", "^/apis$", reset)
    proxy.on("GET", "/configmaps", refuse(500), times=2)
    assert set(sweeper.run().states.values()) == {"deleted"}
    assert kube.names("ConfigMap") == ["lost-and-finalized"]
    assert len(kube.events("TTLExpired")) == 5


def test_retry_after_is_obeyed(kube, sweeper, proxy):
    kube.create("ConfigMap", "old", EXPIRED)
    proxy.on("DELETE", "", refuse(429, Retry_After=50))
    assert sweeper.run("-r", "cm", "--timeout", "4s", code=1).states == {"old": "due"}
    assert len(proxy.seen("DELETE")) == 1


def test_a_404_that_names_no_object_is_not_success(kube, sweeper, proxy):
    kube.create("ConfigMap", "old", EXPIRED)
    proxy.on("DELETE", "", refuse(404, json.dumps({"kind": "Status", "details": {}}).encode()))
    assert sweeper.run("-r", "cm", code=4).states == {"old": "failed"}


def test_sigterm_starts_no_further_write_and_still_reports(kube, sweeper, proxy):
    for name in "abc":
        kube.create("ConfigMap", name, EXPIRED)
    proxy.on("DELETE", "", before(lambda: (process.send_signal(signal.SIGTERM), time.sleep(0.5))))
    process = sweeper.start("run", "--yes", "-o", "json", "--concurrency", 1)
    result = sweeper.finish(process, code=1)
    assert result.states == {"a": "deleted", "b": "due", "c": "due"}
    assert result.report["outcome"] == "incomplete" and "SIGTERM" in result.report["message"]
    assert len(proxy.writes) == 1


def test_the_timeout_ends_a_stalled_pass(kube, sweeper, proxy):
    proxy.on("GET", "labelSelector", stall(25), math.inf)
    assert "timeout of 2s" in sweeper.run("--timeout", "2s", "--concurrency", 1, code=1).report["message"]


def test_concurrency_and_qps_are_bounds(kube, sweeper, proxy):
    running, peaks, lock = [], [], threading.Lock()

    def counted(request, forward):
        with lock:
            running.append(request)
            peaks.append(len(running))
        time.sleep(0.02)
        response = forward()
        with lock:
            running.pop()
        return response

    proxy.on("GET", "", counted, math.inf)
    sweeper.plan("--concurrency", 3)
    assert max(peaks) == 3
    proxy.clear()
    sweeper.plan("--qps", 2, "--timeout", "3s", code=1)
    assert 0 < len(proxy.requests) <= 7
