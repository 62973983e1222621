"""What the commands say and do beside a published policy, in the simulation. test_installed.py has a real server."""

import re
from contextlib import nullcontext

import pytest

from sweeper.model.errors import UsageError
from tests.generated.case import Role
from tests.harness.deciding import revision
from tests.harness.kube import EXPIRED
from tests.harness.objects import CLAIM, owned_by, target
from tests.policy.support import published
from tests.simulation.cluster import Cluster
from tests.simulation.server import Response

OLD_CLAIMS = {
    "name": "old",
    "resource": "persistentvolumeclaims",
    "from": "object.metadata.creationTimestamp",
    "ttl": "0s",
}


class Shop:
    """A cluster with the namespace `shop`, and commands that have no --config."""

    def __init__(self, folder):
        self.cluster = Cluster(folder)
        for name in ("shop", "kube-public"):
            self.cluster.kube.create("Namespace", name)
        self.kube = self.cluster.kube.within("shop")

    def publish(self, *args, data=None, **options):
        body = published(*args, **options)
        body["data"] |= data or {}
        self.kube.call("POST", self.kube.path("ConfigMap", namespace="kube-public"), body)

    def __call__(self, *words):
        return self.cluster.command(None, *words, "--output=json")

    def run(self, *flags):
        return self("run", "--yes", *(flags or ["-A"]))

    def explain(self, name):
        return self("explain", name, "-n", "shop").report


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def verdicts(process):
    return {item["name"]: (item["state"], item["reason"]) for item in process.report["items"]}


@pytest.mark.parametrize(
    ("flags", "deleted"),
    [
        ([], set()),
        (["--backup-dir={}"], {"settings"}),
        (["--backup-dir={}", "--keep-volumes=30d"], {"settings", "data"}),
        (["--config=none"], {"settings", "data"}),
    ],
)
def test_a_run_leaves_to_the_cron_job_what_that_would_save_better(shop, tmp_path, flags, deleted):
    shop.kube.create("PersistentVolumeClaim", "data", EXPIRED, spec=CLAIM)
    shop.kube.create("ConfigMap", "settings", EXPIRED)
    shop.publish(backups={"keep": "", "keepVolumes": "30d"})
    items = shop.run("-A", *(flag.format(tmp_path / "saved") for flag in flags)).report["items"]
    assert {item["name"] for item in items if item["state"] == "deleted"} == deleted
    assert all("saves more" in item["message"] for item in items if item["state"] == "due")


@pytest.mark.parametrize(
    ("backups", "lacking"),
    [
        ([], "--backup-dir"),
        (["--backup-dir={}"], "--keep-volumes"),
        (["--backup-dir={}", "--dry-run=client"], "--keep-volumes"),
    ],
)
def test_a_run_with_the_config_of_a_cron_job_must_save_as_much(shop, tmp_path, backups, lacking):
    shop.kube.create("ConfigMap", "expired", EXPIRED)
    shop.publish(backups={"keep": "", "keepVolumes": "30d"})
    flags = [flag.format(tmp_path / "saved") for flag in backups]
    with pytest.raises(UsageError, match=lacking):
        shop.run("-A", "--config=configmap:kube-public/sweeper.ops", *flags)
    assert shop.kube.alive("ConfigMap", "expired")


def test_a_named_policys_rules_stay_in_its_namespaces(shop):
    shop.kube.create("Namespace", "other")
    for kube in (shop.kube, shop.kube.within("other")):
        kube.create("Secret", f"in-{kube.namespace}")
    rule = {"name": "all", "resource": "secrets", "from": "object.metadata.creationTimestamp", "ttl": "0s"}
    shop.publish({"rules": [rule]}, scope={"namespaces": ["shop"]})
    run = shop.run("-A", "--config=configmap:kube-public/sweeper.ops")
    assert [write.obj.name for write in run.writes] == ["in-shop"]


def test_what_is_left_to_a_cron_job_with_backups_is_not_called_final(shop):
    shop.kube.create("Namespace", "old", EXPIRED)
    shop.publish(backups={"keep": "", "keepVolumes": "30d"})
    report = shop.run("-A").report
    assert report["withBackups"] and [item["state"] for item in report["items"]] == ["due"]


def test_what_only_the_policy_makes_due_is_left_to_the_cron_job(shop):
    shop.kube.create("PersistentVolumeClaim", "data", spec=CLAIM)
    shop.kube.create("ConfigMap", "expired", EXPIRED)
    shop.publish({"rules": [OLD_CLAIMS, {"name": "marks", "resource": "namespaces", "ttl": "1d"}]})
    assert shop("plan", "-A").report["changes"], "the CronJob would mark the Namespace"
    run = shop.run("-A", "--max-deletions=1")
    assert (run.code, [write.obj.name for write in run.writes]) == (0, ["expired"])
    [left] = [item for item in run.report["items"] if item["name"] == "data"]
    assert (left["state"], left["message"]) == ("due", "left to the CronJob ops/sweeper")


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ({"config": {"protect": {"namespaces": ["sh*"]}}}, "Protected"),
        ({"config": {"holds": [{"name": "freeze", "resource": "configmaps"}]}}, "Hold"),
        ({"config": {"minNotice": "1d"}}, "Notice"),
        ({"config": {"protect": {"namespaces": ["shop"]}}, "dryRun": True}, "Protected"),
        ({"scope": {"excludeNamespaces": ["sh*"]}}, "Excluded"),
        ({"scope": {"excludeResources": ["configmaps"]}}, "Excluded"),
        ({"scope": {"resources": ["secrets"]}}, "Excluded"),
        ({"scope": {"selector": "env=preview"}}, "Excluded"),
    ],
)
def test_a_run_spares_what_the_cron_job_spares_unless_told_to_ignore_it(shop, policy, reason):
    shop.kube.create("ConfigMap", "expired", EXPIRED)
    shop.publish(**policy)
    run = shop.run()
    assert (verdicts(run)["expired"][1], run.writes) == (reason, [])
    assert verdicts(shop("plan", "-A")) == verdicts(run)
    assert verdicts(shop.run("-A", "--config=none"))["expired"][0] == "deleted"


def test_a_plan_and_a_run_that_leaves_a_claim_to_the_cron_job_show_that_its_volume_is_kept(shop):
    shop.kube.create("PersistentVolumeClaim", "data", EXPIRED, spec=CLAIM)
    spec = {"persistentVolumeReclaimPolicy": "Delete", "claimRef": {"namespace": "shop", "name": "data"}}
    shop.kube.create("PersistentVolume", "disk", spec=spec)
    shop.publish(backups={"keep": "3d"})
    for words, is_kept in ((["plan"], True), (["run", "--yes"], True), (["run", "--yes", "--config=none"], False)):
        [claim] = shop(*words, "-A").report["items"][0]["claims"]
        assert ("restorableUntil" in claim) == is_kept


def test_an_exclusion_of_the_cron_job_holds_a_teardown_of_such_a_target(shop):
    shop.kube.create("ConfigMap", "settings")
    shop.kube.create("ConditionalTTL", "preview", spec={"ttl": "0s", "targets": [target("it", name="settings")]})
    shop.publish(scope={"excludeResources": ["configmaps"]})
    assert verdicts(shop.run()) == {"preview": ("held", "Excluded")}


def test_a_teardown_with_a_tenants_rights_is_left_to_the_cron_job_and_so_is_its_namespace(shop):
    shop.kube.create("ConfigMap", "settings")
    shop.kube.create("ConditionalTTL", "preview", spec={"ttl": "0s", "targets": [target("it", name="settings")]})
    shop.kube.label("Namespace", "shop", {"cleanup.kyverno.io/ttl": EXPIRED})
    shop.publish({"conditionalTTL": {"serviceAccount": "tenant"}})
    run = shop.run()
    assert (verdicts(run), run.writes) == ({"preview": ("due", "Terminating"), "shop": ("due", "TTLExpired")}, [])


def test_an_object_that_changes_during_the_run_is_judged_twice_again(shop):
    owner = shop.kube.create("ConfigMap", "owner", EXPIRED)
    shop.publish({"protect": {"along": "none"}})

    def add_a_kept_dependent(verb, *_):
        if verb == "DELETE" and not shop.kube.get("Secret", "kept"):
            shop.kube.create("Secret", "kept", labels={"sweeper/keep": "true"}, metadata=owned_by(owner))
            shop.kube.annotate("ConfigMap", "owner", {"changed": "yes"})
            shop.cluster.timeline.time += 61  # so that the searches are made again

    shop.cluster.interfere = add_a_kept_dependent
    assert shop.run().writes == []
    assert shop.kube.alive("Secret", "kept")


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"format": 2, "scope": {"namespaces": "of another type"}}, "needs a newer version of the sweeper"),
        ({"data": {"policy.json": "{"}}, "is damaged"),
        ({"data": {"policy.json": '{"format": 1}'}}, "is damaged"),
        ({"data": {"config.yaml": ""}}, "has no config.yaml"),
        ({"config": {"aKeyOfTomorrow": True}}, "aKeyOfTomorrow: unknown key"),
        ({"scope": {"excludeResources": ["unserved"]}}, "is wrong for this cluster"),
    ],
)
def test_a_policy_that_cannot_be_used_stops_run_and_the_other_commands_say_so(shop, policy, cause):
    shop.kube.create("ConfigMap", "expired", EXPIRED)
    shop.publish(**policy)
    with pytest.raises(UsageError, match=f"{cause}.*--config none"):
        shop.run()
    assert shop.kube.alive("ConfigMap", "expired")
    assert cause in shop("plan", "-A").report["notices"][0]
    assert cause in shop.explain("configmap/expired")["policy"]


def test_a_policy_that_may_not_be_read_needs_consent_and_supports_no_claim(shop):
    shop.kube.create("ConfigMap", "expired", EXPIRED)
    shop.kube.create("ConfigMap", "plain")
    shop.publish()
    shop.cluster.role = Role(namespace="shop")
    refused = shop.run("-n", "shop")
    assert (refused.code, refused.writes) == (3, [])
    assert ("configmaps in kube-public", "policy") in {
        (it["resource"], it["check"]) for it in refused.report["unchecked"]
    }
    assert "no rule matches" not in str(shop.explain("configmap/plain"))
    assert {"name": "Protected", "result": "passes", "message": ""} not in shop.explain("configmap/plain")["guards"]
    assert "The next run deletes it." not in shop.explain("configmap/expired")["advice"]
    assert verdicts(shop.run("-n", "shop", "--allow-unchecked"))["expired"][0] == "deleted"


@pytest.mark.parametrize(
    "match", [{"unused": True}, {"related": [{"name": "pods", "resource": "pods"}], "when": "size(pods) == 0"}]
)
def test_an_owner_who_may_not_check_a_rule_still_sees_the_date_of_its_mark(shop, match):
    labels, annotations = {"sweeper/expires": "2099-01-01T000000Z"}, {"sweeper/rule": "idle"}
    shop.kube.create("PersistentVolumeClaim", "marked", labels=labels, annotations=annotations, spec=CLAIM)
    shop.kube.create("PersistentVolumeClaim", "unmarked", spec=CLAIM)
    shop.publish({"rules": [{"name": "idle", "resource": "persistentvolumeclaims", "ttl": "30d"} | match]})
    shop.cluster.role = Role(forbidden=("pods",))
    plan = shop("plan", "-n", "shop")
    assert verdicts(plan) == {"marked": ("pending", "Marked"), "unmarked": ("held", "RuleError")}
    assert plan.report["items"][0]["expiresAt"] == "2099-01-01T00:00:00Z"
    assert verdicts(shop("plan", "-n", "shop", "--at=2099-02-01"))["marked"] == ("pending", "Marked")
    assert shop.run("-n", "shop", "--allow-unchecked").writes == []


def test_without_the_policy_a_release_is_not_said_to_be_held(shop):
    shop.kube.call("POST", shop.kube.path("Secret"), revision("app", 1, ttl=EXPIRED))
    shop.cluster.role = Role(namespace="shop")
    assert verdicts(shop("plan", "-n", "shop")) == {"sh.helm.release.v1.app.v1": ("due", "TTLExpired")}
    assert shop.explain("secret/sh.helm.release.v1.app.v1")["item"]["state"] == "due"
    assert shop.run("-n", "shop", "--allow-unchecked").writes == []


def test_a_failed_read_of_the_policy_holds_what_is_due_despite_any_consent(shop, monkeypatch):
    shop.kube.create("ConfigMap", "expired", EXPIRED)
    handle = shop.cluster.server.handle

    def failing(method, path, *rest):
        return Response(503, b"try later") if "/kube-public/configmaps" in path else handle(method, path, *rest)

    monkeypatch.setattr(shop.cluster.server, "handle", failing)
    run = shop.run("-A", "--allow-unchecked")
    assert (run.code, verdicts(run), run.writes) == (1, {"expired": ("held", "KeepUnknown")}, [])


@pytest.mark.parametrize(
    ("scopes", "flags", "said"),
    [
        ([{"namespaces": ["other"]}], ["-n", "shop"], None),
        ([{"namespaces": ["other"]}, {"namespaces": ["shop"]}], ["-n", "shop"], "of the CronJob ops/second"),
        ([{"excludeNamespaces": ["sh*"]}, {"namespaces": ["shop"]}], ["-n", "shop"], "of the CronJob ops/second"),
        ([{}, {"namespaces": ["shop"]}], ["-n", "shop"], "apply here (kube-public/first.ops, kube-public/second.ops)"),
        ([{"namespaces": ["shop"]}], ["-A"], "covers only a part of this scope; narrow it, as with -n shop"),
    ],
)
def test_the_policy_is_chosen_by_the_scope(shop, scopes, flags, said):
    shop.kube.create("ConfigMap", "expired", EXPIRED)
    for name, scope in zip(("first", "second"), scopes, strict=False):
        shop.publish(name=name, scope=scope)
    notices = shop("plan", *flags).report.get("notices", [])
    assert said in notices[0] if said else not notices
    with nullcontext() if not said or "CronJob" in said else pytest.raises(UsageError, match=re.escape(said)):
        assert shop.run(*flags).writes


def test_a_quiet_pass_reads_the_policy_in_one_request_and_a_pass_with_a_config_in_none(shop):
    shop.publish()
    requests = []
    shop.cluster.trace = lambda line: requests.append(line.partition(" /")[2])
    shop.run("-A", "--config", shop.cluster.write("empty", {}))
    with_config, requests[:] = set(requests), []
    shop.run()
    [extra] = set(requests) - with_config
    assert "/namespaces/kube-public/configmaps" in extra and requests.count(extra) == 1
