"""`run` makes no write that its plan did not show, and leaves nothing armed that it did not go through with."""

import itertools
import math
import signal

import pytest

from tests.decide.test_conditional_ttl import ONLY, conditional
from tests.harness.kube import EXPIRED, eventually
from tests.harness.objects import target
from tests.harness.servers import Response, before, refuse

CONFIG = {
    "backfill": [{"resource": "configmaps", "selector": "filled", "labels": {"team": "object.data.team"}}],
    "rules": [{"name": "idle", "resource": "configmaps", "when": "has(object.data.idle)", "ttl": "7d"}],
}


@pytest.fixture
def saved_plan(sweeper, tmp_path):
    def save(*flags, **options):
        (tmp_path / "plan.json").write_text(sweeper.plan(*flags, **options).out)
        return "--plan", "plan.json", *flags

    return save


@pytest.fixture
def idle(kube):
    """A ConditionalTTL that is due while its target is idle. Returns how to make the target busy."""
    kube.create("ConfigMap", "app", data={"state": "idle"})
    conditional(kube, "idle", target("app", include=True), conditions=['app.data.state == "idle"'])
    return lambda: kube.patch("ConfigMap", "app", {"data": {"state": "busy"}})


def is_armed(kube):
    obj = kube.get("ConditionalTTL", "idle")
    return "finalizers" in obj["metadata"] or "evaluationTime" in obj["status"]


def test_a_saved_plan_allows_only_the_values_that_it_showed(kube, sweeper, proxy, saved_plan):
    kube.create("ConfigMap", "edited", labels={"filled": "yes"}, data={"team": "shop"})
    flags = saved_plan("-r", "cm", config=CONFIG)
    kube.patch("ConfigMap", "edited", {"data": {"team": "other", "idle": "yes"}})
    assert sweeper.run(*flags, config=CONFIG).changes == [] and not proxy.writes


def test_a_saved_mark_counts_from_the_run(kube, sweeper, saved_plan, tmp_path):
    kube.create("ConfigMap", "unmarked", data={"idle": "yes"})
    flags = saved_plan("-r", "cm", config=CONFIG)
    eventually(lambda: sweeper.plan("-r", "cm").report["time"] not in (tmp_path / "plan.json").read_text())
    assert sweeper.run(*flags, config=CONFIG).changes == [("unmarked", "label", "applied")]


def test_a_saved_mark_allows_no_shorter_ttl(kube, sweeper, proxy, saved_plan):
    kube.create("ConfigMap", "unmarked", data={"idle": "yes"})
    flags = saved_plan("-r", "cm", config=CONFIG)
    sweeper.run(*flags, config={"rules": [CONFIG["rules"][0] | {"ttl": "1s"}]})
    assert not proxy.writes


def test_a_teardown_that_is_called_off_under_a_saved_plan_is_disarmed(kube, sweeper, proxy, saved_plan, idle):
    flags = saved_plan(*ONLY)
    proxy.on("PATCH", "/status", before(idle))
    assert sweeper.run(*flags).states == {"idle": "waiting"} and not is_armed(kube)
    kube.delete("ConditionalTTL", "idle")
    sweeper.run(*ONLY)
    assert kube.alive("ConfigMap", "app")


def test_an_owners_delete_while_it_is_armed_takes_no_busy_target(kube, sweeper, proxy, idle):
    def arm_then_lose_the_race(request, forward):
        response = forward()
        idle()
        kube.delete("ConditionalTTL", "idle")
        return response

    proxy.on("PATCH", "/idle\\?", arm_then_lose_the_race)
    for _ in range(2):
        sweeper.run(*ONLY)
    assert kube.alive("ConfigMap", "app") and not kube.get("ConditionalTTL", "idle")


def test_a_teardown_whose_delete_is_refused_is_disarmed(kube, sweeper, proxy, idle):
    proxy.on("DELETE", "/idle", refuse(403))
    assert sweeper.run(*ONLY, code=4).verdict("idle") == ("failed", "Forbidden") and not is_armed(kube)


def test_a_pass_that_is_stopped_disarms_first(kube, sweeper, proxy, idle):
    def stop(request, forward):
        process.send_signal(signal.SIGTERM)
        return Response(429, b"", {"Retry-After": "30"})

    proxy.on("DELETE", "/idle", stop)
    process = sweeper.start("run", "--yes", *ONLY)
    sweeper.finish(process, code=1)
    assert not is_armed(kube)


def test_a_target_that_changes_between_any_two_reads_is_torn_down(kube, sweeper, proxy):
    beats = itertools.count()
    kube.create("ConfigMap", "app")
    conditional(kube, "named", target("app", include=True), conditions=['app.metadata.name == "app"'])
    proxy.on("PATCH", "", before(lambda: kube.request("PATCH", kube.path("ConfigMap", "app"), beat(beats))), math.inf)
    proxy.on("DELETE", "/app", before(lambda: kube.patch("ConfigMap", "app", beat(beats))), times=2)
    assert sweeper.run(*ONLY).states == {"named": "deleted", "app": "deleted"}


def test_an_object_that_changes_before_each_read_of_its_body_is_saved_and_deleted(kube, sweeper, proxy):
    """The last read, of the metadata alone, has to find it unchanged: otherwise the backup is not published."""
    beats = itertools.count()

    def change_first(request, forward):
        if "PartialObjectMetadata" not in request.headers["Accept"]:
            kube.patch("ConfigMap", "app", beat(beats))
        return forward()

    kube.create("ConfigMap", "app", EXPIRED)
    proxy.on("GET", "/configmaps/app", change_first, math.inf)
    assert sweeper.run("-r", "cm", "--backup-dir", "saved").states == {"app": "deleted"} and next(beats)


def beat(beats):
    return {"metadata": {"annotations": {"beat": str(next(beats))}}}
