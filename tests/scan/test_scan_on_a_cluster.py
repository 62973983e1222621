"""`sweeper scan`, and what a plan says beyond its items, on a real cluster."""

import math
import zlib

import yaml

from tests.decide.test_details import bind
from tests.harness import objects
from tests.harness.servers import refuse

ANY_AGE = ("--older-than", "0s")


def test_a_scan_only_reads_and_its_rules_then_sweep_what_it_found(kube, sweeper, proxy):
    for name in ("forgotten", "unbound"):
        kube.create("PersistentVolumeClaim", name, spec=objects.CLAIM)
    bind(kube, forgotten="1Gi")
    for name in ("mounted", "stray"):
        kube.create("ConfigMap", name)
    kube.create("Deployment", "web", spec=objects.workload(objects.mounting("mounted")))
    assert sweeper("scan", "-o", "json").report["items"] == []
    items = sweeper("scan", *ANY_AGE, "-o", "json").report["items"]
    assert {it["name"]: it["storageBytes"] for it in items} == {"forgotten": 2**30, "stray": 0, "unbound": 0}
    config = sweeper("scan", *ANY_AGE, "-o", "config").out
    assert proxy.writes == []
    assert sweeper.plan("--at", "+31d", config=config).states == {"stray": "due"}


def test_the_rules_of_a_narrow_scan_change_nothing_outside_it_in_a_cluster_wide_pass(kube, sweeper, everywhere):
    theirs = kube.within(f"{kube.namespace}-theirs")
    kube.create("Namespace", theirs.namespace)
    kube.create("ConfigMap", "mine")
    theirs.create("ConfigMap", "theirs")
    shards = next(
        n for n in range(1000, 1100) if len({zlib.crc32(it.namespace.encode()) % n for it in (kube, theirs)}) > 1
    )
    mine = zlib.crc32(kube.namespace.encode()) % shards
    for scope in (
        (),
        ("-n", kube.namespace, "-n", theirs.namespace, "--exclude-namespace", "*-theirs"),
        ("-A", "--exclude-namespace", "*-theirs"),
        ("-A", "--shard", f"{mine}/{shards}"),
    ):
        config = sweeper("scan", *scope, "-r", "cm", *everywhere[1:], *ANY_AGE, "-o", "config").out
        assert sweeper.plan(*everywhere, config=config).changes == [("mine", "label", "planned")], scope


def test_a_rule_only_reports_if_the_scan_could_not_read_part_of_its_scope(kube, sweeper, proxy):
    kube.create("ConfigMap", "stray")
    proxy.on("GET", "/namespaces/closed/configmaps", refuse(403), math.inf)
    result = sweeper("scan", "-n", kube.namespace, "-n", "closed", "-r", "cm", *ANY_AGE, "-o", "config")
    assert [rule["reportOnly"] for rule in yaml.safe_load(result.out)["rules"]] == [True]
    assert "could not check" in result.err


def test_what_a_scan_may_not_read_is_unchecked_and_not_reported_as_unused(kube, sweeper_with):
    kube.create("ConfigMap", "maybe-mounted")
    limited = sweeper_with(("get list", "configmaps"))
    report = limited("scan", *ANY_AGE, "-o", "json").report
    assert report["items"] == []
    unchecked = {(it["resource"], it["check"]) for it in report["unchecked"]}
    assert {("pods", "list"), ("configmaps", "unused-configmaps")} <= unchecked


def test_only_a_plan_without_any_deadline_points_to_scan(kube, sweeper):
    assert "sweeper scan" in sweeper("plan").out
    kube.create("ConfigMap", "a", "7d")
    assert "sweeper scan" not in sweeper("plan").out


def test_a_plan_names_the_kyverno_policies_that_it_does_not_carry_out(kube, sweeper, proxy):
    kube.create("ConfigMap", "a", "7d")
    kube.define("CleanupPolicy", "kyverno.io")
    assert "notices" not in sweeper.plan().report
    assert not proxy.seen("GET", "deletingpolicies"), "a kind that is not served costs no request"
    kube.create("CleanupPolicy", "nightly")
    [notice] = sweeper.plan().report["notices"]
    kube.delete("CleanupPolicy", "nightly")  # or every later cluster-wide plan would name it
    assert f"CleanupPolicy {kube.namespace}/nightly" in notice
