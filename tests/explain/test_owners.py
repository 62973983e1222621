"""What an owner can ask and do: explain, extend, and a plan of their own namespace."""

import json
import math
from datetime import datetime, timedelta

import pytest

from sweeper.explain.explain import explain
from tests.harness import deciding, objects
from tests.harness.cli import Sweeper
from tests.harness.developer import developer
from tests.harness.kube import EXPIRED, TTL, eventually
from tests.harness.servers import lose_reply, refuse

KEEP_UNTIL, EXTENSION = "sweeper/keep-until", "sweeper-extension"
RELEASES = {"helmReleases": True}


@pytest.fixture
def as_developer(plane, kube, tmp_path):
    return Sweeper(plane.environment(developer(plane, kube, tmp_path)), tmp_path)


def kept_until(kube, kind, name):
    return kube.get(kind, name)["metadata"].get("annotations", {}).get(KEEP_UNTIL)


def explained(sweeper, *args, **options):
    return sweeper("explain", "-o", "json", *args, **options).report


def install(plane, kube, folder, ttl):
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
    manifests = [deployment | {"spec": objects.workload()}]
    objects.install_release(plane, folder, kube.namespace, "app", "--labels", f"{TTL}={ttl}", manifests=manifests)


def test_a_developer_extends_the_namespace_and_is_warned_of_the_new_deadline(kube, sweeper, as_developer, everywhere):
    kube.label("Namespace", name := kube.namespace, {TTL: EXPIRED})
    assert EXTENSION in as_developer("extend", f"namespace/{name}", "1h").out
    first = datetime.fromisoformat(kept_until(kube, "ConfigMap", EXTENSION))
    as_developer("extend", f"namespace/{name}", "1h")
    second = kept_until(kube, "ConfigMap", EXTENSION)
    assert datetime.fromisoformat(second) - first == timedelta(hours=1)
    result = sweeper.run(*everywhere, config={"warnBefore": "4h"})
    assert (result.item(name)["state"], result.item(name)["expiresAt"]) == ("pending", second)
    assert kube.get("Namespace", name)["metadata"]["annotations"] == {"sweeper/warned": second}


def test_an_extension_is_written_once_if_the_reply_is_lost_and_the_namespace_unreadable(kube, sweeper_with, proxy):
    owner = sweeper_with(("get create patch", "configmaps"))
    kube.create("ConfigMap", EXTENSION, annotations={KEEP_UNTIL: "2999-01-01T00:00:00Z"})
    proxy.on("PATCH", EXTENSION, lose_reply)
    assert "may not read Namespace" in owner("extend", f"namespace/{kube.namespace}", "1d").err
    assert kept_until(kube, "ConfigMap", EXTENSION) == "2999-01-02T00:00:00Z"


def test_run_plan_and_explain_all_show_the_extension_of_a_far_deadline(kube, sweeper, proxy, everywhere):
    kube.label("Namespace", name := kube.namespace, {TTL: "30d"})
    kube.create("ConfigMap", EXTENSION, annotations={KEEP_UNTIL: (until := "2999-01-01T00:00:00Z")})
    assert sweeper.run(*everywhere, config={"warnBefore": "4h"}).item(name)["expiresAt"] == until
    assert len(proxy.seen("GET", EXTENSION)) == 1
    assert explained(sweeper, f"namespace/{name}")["item"]["expiresAt"] == until
    assert until in sweeper.plan().report["notices"][0]
    assert sweeper.plan(*everywhere).item(name)["expiresAt"] == until


@pytest.mark.parametrize(
    ("status", "along", "verdict"),
    [
        (403, "default", ("due", "TTLExpired")),
        (403, "strict", ("held", "KeepUnknown")),
        (400, "default", ("held", "KeepUnknown")),
    ],
)
def test_an_extension_that_cannot_be_read(kube, sweeper, proxy, everywhere, status, along, verdict):
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    proxy.on("GET", EXTENSION, refuse(status), math.inf)
    result = sweeper.plan(*everywhere, config={"protect": {"along": along}}, code=None)
    assert result.verdict(kube.namespace) == verdict
    assert [it["check"] for it in result.report["unchecked"]] == ["extension"] * (status == 403)


def test_an_unreadable_time_in_the_extension_makes_the_namespace_invalid(kube, sweeper, everywhere):
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    kube.create("ConfigMap", EXTENSION, annotations={KEEP_UNTIL: "next week"})
    item = sweeper.plan(*everywhere).item(kube.namespace)
    assert item["state"] == "invalid" and EXTENSION in item["message"]


def test_extend_takes_several_names_and_goes_on_after_one_that_fails(kube, sweeper, proxy):
    for name in ("a", "b", "c"):
        kube.create("ConfigMap", name, "2999-01-01")
    assert "sweeper history" in sweeper("extend", "cm/a", "cm/typo", "1d", code=2).err and proxy.writes == []
    proxy.on("PATCH", "/b", refuse(403))
    assert "/b was not extended" in sweeper("extend", "cm/a", "cm/b", "cm/c", "configmap/a", "1d", code=4).err
    assert [kept_until(kube, "ConfigMap", name) for name in "abc"] == [day := "2999-01-02T00:00:00Z", None, day]


def test_extend_by_labels_takes_what_matches_and_has_a_deadline(kube, as_developer):
    kube.create("ConfigMap", "labelled", "2999-01-01", {"app": "shop"})
    kube.create("Secret", "marked", labels={"app": "shop", "sweeper/expires": "2999-01-01T000000Z"})
    kube.create("ConfigMap", "lasting", labels={"app": "shop"})
    kube.create("ConfigMap", "other", "1h")
    assert len(as_developer("extend", "-l", "app=shop", "1d").out.splitlines()) == 2
    as_developer("extend", "secrets", "-l", "app=shop", "1d")
    assert kept_until(kube, "ConfigMap", "labelled") == "2999-01-02T00:00:00Z"
    assert kept_until(kube, "Secret", "marked") == "2999-01-03T00:00:00Z"
    assert "no match" in as_developer("extend", "cm", "-l", "app=typo", "1d", code=2).err


def test_a_release_is_explained_and_extended_by_its_name(plane, kube, sweeper, tmp_path):
    install(plane, kube, tmp_path, "1h")
    install(plane, kube, tmp_path, "2999-01-01")
    about = explained(sweeper, "helm/app", config=RELEASES)
    assert about["takesAlong"] == [f"Deployment {kube.namespace}/web"] and "extend helm/app 1d" in about["advice"][0]
    assert sweeper("extend", "helm/app", "1d").out.startswith(f"Helm release {kube.namespace}/app is kept until 2999")
    assert kept_until(kube, "Secret", "sh.helm.release.v1.app.v2") == "2999-01-02T00:00:00Z"


def test_a_held_release_shows_its_members_to_an_owner_without_the_config(plane, kube, as_developer, tmp_path):
    install(plane, kube, tmp_path, "3h")
    kube.label("Deployment", "web", objects.KEEP)
    about = explained(as_developer, "helm/app")
    assert about["takesAlong"] == [f"Deployment {kube.namespace}/web"] and "helmReleases: true" in about["advice"][-1]
    assert [it["name"] for it in about["guards"] if it["result"] == "holds"] == ["Keep"]


def test_explain_says_that_an_object_goes_with_its_owners_release(plane, kube, sweeper, tmp_path):
    install(plane, kube, tmp_path, "3h")
    kube.create("ConfigMap", "made", metadata=objects.owned_by(kube.get("Deployment", "web")))
    assert f"goes with Helm release {kube.namespace}/app" in sweeper("explain", "deploy/web", config=RELEASES).out
    [release] = explained(sweeper, "cm/made")["goesWith"]
    assert release["role"] == "Helm release" and "helmReleases: true" in release["remark"]


def test_explain_draws_what_goes_along_and_what_would_hold_it(kube, sweeper):
    top = kube.create("ConfigMap", "top", "1h")
    middle = kube.create("Lease", "middle", metadata=objects.owned_by(top))
    kube.create("Secret", "beside", metadata=objects.owned_by(top))
    kube.create("Secret", "precious", labels=objects.KEEP, metadata=objects.owned_by(middle))
    text = sweeper("explain", "cm/top").out.replace(f"{kube.namespace}/", "")
    assert "  ├─ Lease middle\n  │  └─ Secret precious\n  └─ Secret beside\n" in text
    assert "is pending" in text and "holds   Keep" in text and "it would take Secret precious along" in text
    [owner] = explained(sweeper, "secret/beside")["goesWith"]
    assert (owner["role"], owner["held"]) == ("owner", True)


def test_explain_shows_the_targets_of_a_teardown_that_is_still_far_off(offline):
    target = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}}
    spec = {"ttl": "1h", "targets": [objects.target("app")], "conditions": ["false"], "retry": {"period": "1m"}}
    teardown = {"apiVersion": "cleaner.vtex.io/v1alpha1", "kind": "ConditionalTTL", "metadata": {"name": "x"}}
    files = "\n---\n".join(map(json.dumps, (target, teardown | {"spec": spec})))
    assert explained(offline, "-f", "-", "-n", "shop", "cttl/x", stdin=files)["takesAlong"] == ["ConfigMap shop/app"]
    assert "goes with ConditionalTTL shop/x" in offline("explain", "-f", "-", "-n", "shop", "cm/app", stdin=files).out


def test_a_plan_does_not_say_that_nothing_has_a_deadline_in_a_namespace_that_has_one(kube, sweeper):
    kube.label("Namespace", kube.namespace, {TTL: "3h"})
    assert "Nothing here has a deadline" not in sweeper("plan").out


def test_a_plan_of_a_namespace_says_when_that_goes_or_that_it_is_missing(kube, sweeper, as_developer):
    kube.label("Namespace", kube.namespace, {TTL: "3h"})
    assert f"The Namespace {kube.namespace} itself expires in" in as_developer("plan").out
    assert "There is no namespace misspelt" in sweeper("plan", "-n", "misspelt").out


def test_the_flag_wins_over_sweeper_config_and_an_error_names_the_variable(offline):
    given = {
        "env": {"SWEEPER_CONFIG": "missing.yaml"},
        "stdin": '{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}',
    }
    assert "SWEEPER_CONFIG: " in offline("plan", "-f", "-", code=2, **given).err
    assert offline.plan("-f", "-", config={"warnBefore": "1h"}, **given).states == {}


def test_a_developer_sees_the_date_and_the_rule_of_a_marked_claim(plane, kube, sweeper, tmp_path):
    editor = Sweeper(plane.environment(developer(plane, kube, tmp_path, "edit")), tmp_path)
    kube.create("PersistentVolumeClaim", "data", spec=objects.CLAIM)
    config = {"rules": [{"name": "old-claims", "resource": "pvc", "ttl": "1h", "warnBefore": "2h"}]}
    date = sweeper.run(config=config).item("data")["expiresAt"]
    about = explained(editor, "pvc/data")
    for item in (editor.plan().item("data"), about["item"]):
        assert (item["state"], item["reason"], item["expiresAt"]) == ("pending", "Marked", date)
        assert item["parent"] == "old-claims"
    unknown = {check["name"]: check["message"] for check in about["guards"] if check["result"] == "unknown"}
    assert unknown.keys() == {"Protected", "Hold", "InUse"} and "you cannot read" in unknown["InUse"]
    [event] = about["events"]
    assert event["reason"] == "ExpiringSoon" and 'the TTL 1h of the rule "old-claims"' in event["message"]


def test_an_editor_is_advised_only_what_works_for_them(plane, kube, tmp_path):
    environment = plane.environment(developer(plane, kube, tmp_path, "edit"))
    editor, target = Sweeper(environment, tmp_path), f"namespace/{kube.namespace}"
    assert explained(editor, target)["advice"] == []
    kube.label("Namespace", kube.namespace, {TTL: "3d"})
    postpone, keep = explained(editor, target)["advice"]
    assert postpone == f"To postpone: sweeper extend {target} 1d"
    assert keep.endswith(f": kubectl label serviceaccount/default sweeper/keep=true -n {kube.namespace}")


def test_explain_finds_the_deletion_that_took_an_object_along(plane, kube, sweeper, tmp_path):
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "member"}, "spec": objects.CLAIM}
    objects.install_release(plane, tmp_path, kube.namespace, "app", "--labels", f"{TTL}={EXPIRED}", manifests=[claim])
    owner = objects.owned_by(kube.create("Lease", "owner", EXPIRED))
    kube.create("PersistentVolumeClaim", "dependent", metadata=owner, spec=objects.CLAIM)
    sweeper.run(config=RELEASES)
    eventually(lambda: not kube.list("PersistentVolumeClaim"))
    for name, deleter in (("member", "Helm release"), ("dependent", "Lease")):
        result = sweeper("explain", f"pvc/{name}", code=2)
        assert f"Deleted {deleter} {kube.namespace}/" in result.out and "check the name" not in result.err
    assert f"Deleted Lease {kube.namespace}/owner" in sweeper("explain", "pod/unnamed", code=2).err


def test_a_check_that_the_user_may_not_make_is_unknown_and_no_hold(kube, sweeper_with):
    kube.create("Secret", "old", EXPIRED)
    text = sweeper_with(("get list", "secrets"))("explain", "secret/old").out
    assert "unknown" in text and "the CronJob may be able to" in text and "holds" not in text


def test_pods_with_their_deployments_ttl_stay_while_it_is_extended(kube, sweeper):
    owner = kube.create("Deployment", "web", EXPIRED, spec=objects.workload())
    owner = kube.create("ReplicaSet", "web-1", EXPIRED, metadata=objects.owned_by(owner), spec=objects.workload())
    kube.create("Pod", "web-1-a", EXPIRED, metadata=objects.owned_by(owner), spec=objects.pod())
    sweeper("extend", "deploy/web", "7d")
    assert sweeper.run().states == {"web": "pending", "web-1": "held", "web-1-a": "held"}


def test_explain_holds_what_two_due_owners_share_as_a_plan_does(tmp_path):
    owners = [deciding.manifest("Widget", name, EXPIRED) for name in ("one", "two")]
    shared = deciding.manifest("ConfigMap", "shared", labels=objects.KEEP, owners=owners)
    assert deciding.Decisions(tmp_path, [*owners, shared]).reasons == {"one": "Keep", "two": "Keep"}
    alone = deciding.Decisions(tmp_path, [*owners, shared])
    about = explain(alone.object(owners[0]), alone.planner)
    assert (about.item.state, about.item.reason) == ("held", "Keep") and "next run" not in about.advice[0]
