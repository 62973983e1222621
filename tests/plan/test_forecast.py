"""`plan --at`: what the passes until then would delete."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from sweeper.decide.pipelines import FOR_OWNERS, SWEEP
from sweeper.explain.explain import explain
from sweeper.model.permit import Permit
from sweeper.model.plan import Limits
from sweeper.model.report import Report
from sweeper.model.times import rfc3339
from sweeper.plan.forecast import forecast
from sweeper.report.markdown import markdown
from sweeper.writes.report_builder import ReportBuilder
from tests.decide.test_gitops import application
from tests.harness.deciding import Decisions, manifest, release
from tests.harness.objects import owned_by

DAY = timedelta(days=1)


def deployment(name="web", ttl="3d", **fields):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    return manifest("Deployment", name, ttl, spec={"template": {"spec": {"volumes": volumes}}}, **fields)


def claim(ttl="1d", **fields):
    return manifest(
        "PersistentVolumeClaim", "data", ttl, spec={"resources": {"requests": {"storage": "500Gi"}}}, **fields
    )


def widget(name, uses):
    return manifest("Widget", name, "1d", spec={"peer": uses})


PEERS = {"references": [{"from": "widgets.example.com", "target": "widgets.example.com", "name": "object.spec.peer"}]}


def report_on(folder, manifests, config=None, days=7, **limits):
    decisions = Decisions(folder, manifests, config, at=days * DAY)
    plan = forecast(decisions.plan(**limits), decisions.planner, SWEEP)
    return ReportBuilder(plan).report(dry_run=True, cluster=None)


def days_until_gone(report):
    """By name: the days until a due object goes, or else the reason why it stays."""
    return {
        item.name: round((item.goes_at - report.forecast_from) / DAY) if item.state == "due" else item.reason
        for item in report.items
    }


def test_a_claim_counts_with_its_storage_and_dates_once_its_deployment_has_gone(tmp_path):
    report = report_on(tmp_path, [deployment(), claim()])
    text, made = markdown(report), report.forecast_from.date()
    assert f"2 objects would be deleted by {made + 7 * DAY}" in text
    assert "500Gi of storage in 1 claim" in text
    assert f"<code>{made + DAY}</code>" in text and f"it goes on {made + 3 * DAY}" in text


def orphaned_by_a_rule(policy):
    """A rule deletes the owner of the claim's user after two days."""
    owner = manifest("StatefulSet", "db")
    rule = {"name": "r", "resource": "statefulsets", "ttl": "2d", "propagationPolicy": policy}
    user = deployment(ttl=None, metadata=owned_by(owner))
    return [owner, user, claim()], {"rules": [rule | {"from": "object.metadata.creationTimestamp"}]}


@pytest.mark.parametrize(("policy", "followers"), [("Orphan", 0), ("Background", 1)])
def test_a_held_claim_is_said_to_follow_only_if_the_rule_deletes_its_user_too(tmp_path, policy, followers):
    plan = Decisions(tmp_path, *orphaned_by_a_rule(policy), at=7 * DAY).plan()
    report = ReportBuilder(plan).report(dry_run=True, cluster=None)
    assert sum("on its way out" in item.message for item in report.items) == followers
    assert sum("could follow" in notice for notice in report.notices) == followers


def test_a_claim_whose_user_a_rule_orphans_goes_when_that_user_does(tmp_path):
    (owner, _, data), config = orphaned_by_a_rule("Orphan")
    report = report_on(tmp_path, [owner, deployment(ttl="5d", metadata=owned_by(owner)), data], config)
    assert days_until_gone(report) == {"db": 2, "web": 5, "data": 5}


@pytest.mark.parametrize("wait", [None, timedelta(minutes=1)])
@pytest.mark.parametrize(
    ("manifests", "expected"),
    [
        ([deployment(), deployment("job", "5d"), claim()], {"web": 3, "job": 5, "data": 5}),
        ([deployment(), claim("6d")], {"web": 3, "data": 6}),
        ([deployment(), deployment("job", "9d"), claim()], {"web": 3, "job": "NotExpired", "data": "InUse"}),
        ([deployment(labels={"sweeper/keep": "true"}), claim()], {"web": "Keep", "data": "InUse"}),
        (
            [owner := manifest("Widget", "app", "4d"), deployment(ttl=None, owners=[owner]), claim()],
            {"app": 4, "data": 4},
        ),
        (
            [owner := manifest("Widget", "db", "1d"), deployment(), claim(None, owners=[owner])],
            {"web": 3, "db": 3},
        ),
    ],
    ids=["two users", "a later TTL", "a user stays", "a user is kept", "the user's owner", "the claim's owner"],
)
def test_an_object_goes_with_the_last_of_its_users(tmp_path, manifests, expected, wait):
    assert days_until_gone(report_on(tmp_path, manifests, wait=wait)) == expected


def test_a_chain_goes_link_by_link_but_a_circle_only_with_wait(tmp_path):
    manifests = [widget(*pair) for pair in ("ab", "bc", "c-", "xy", "yx")]
    chain = {"a": 1, "b": 1, "c": 1}
    assert days_until_gone(report_on(tmp_path, manifests, PEERS)) == chain | {"x": "InUse", "y": "InUse"}
    assert days_until_gone(report_on(tmp_path, manifests, PEERS, wait=DAY)) == chain | {"x": 1, "y": 1}


def test_explain_agrees_with_the_forecast(tmp_path):
    decisions = Decisions(tmp_path, [deployment(), claim()], at=7 * DAY)
    about = explain(decisions.object(claim()), decisions.planner)
    assert about.item.state == "due" and about.item.due_at.date().isoformat() in about.advice[0]
    assert {guard.result for guard in about.guards} == {"passes"}


@pytest.mark.parametrize(("days", "expected"), [(3, "Keep"), (7, 5)])
@pytest.mark.parametrize("expiring", ["data", "shop"])
def test_an_object_goes_no_earlier_than_the_extension_of_its_deployer_ends(tmp_path, expiring, days, expected):
    data = claim("1d" if expiring == "data" else None, labels={"argocd.argoproj.io/instance": "app"})
    app = application(data, ttl=None)
    app["metadata"]["annotations"] = {"sweeper/keep-until": rfc3339(datetime.now(UTC) + 5 * DAY)}
    scene = [app, data, manifest("Namespace", "shop", "1d" if expiring == "shop" else None)]
    assert days_until_gone(report_on(tmp_path, scene, days=days)) == {expiring: expected}


def test_an_object_goes_no_earlier_than_its_notice_ends(tmp_path):
    assert days_until_gone(report_on(tmp_path, [claim()], {"minNotice": "4d"})) == {"data": 4}


def test_a_rule_marks_on_the_day_that_it_begins_to_match(tmp_path):
    when = 'time - timestamp(object.metadata.creationTimestamp) > duration("48h")'
    config = {"rules": [{"name": "old", "resource": "persistentvolumeclaims", "when": when, "ttl": "3d"}]}
    assert days_until_gone(report_on(tmp_path, [claim(None)], config)) == {"data": 5}


@pytest.mark.parametrize(
    ("ttl", "others", "expected"),
    [
        ("2d", [], {"web": 3, "data": 5}),
        ("5d", [], {"web": 3, "data": "NotExpired"}),
        ("2d", [deployment("job", None)], {"web": 3}),
    ],
)
def test_a_rule_for_what_is_unused_counts_from_when_the_last_user_goes(tmp_path, ttl, others, expected):
    config = {"rules": [{"name": "unused", "resource": "persistentvolumeclaims", "unused": True, "ttl": ttl}]}
    report = report_on(tmp_path, [deployment(), claim(None), *others], config)
    assert days_until_gone(report) == expected and report.changes == []


@pytest.mark.parametrize(("last_ttl", "expected"), [(None, None), ("5d", 6)])
@pytest.mark.parametrize(
    "pod",
    [
        pytest.param({"containers": [{"env": [{"name": "MAP", "value": "settings"}]}]}, id="by its name"),
        pytest.param({"containers": [{"env": [{"name": "LABEL", "value": "team=a"}]}]}, id="by its label"),
        pytest.param({"serviceAccountName": "reader"}, id="by a right to read it"),
    ],
)
def test_an_object_is_unused_only_once_the_last_of_many_that_hint_at_it_goes(tmp_path, pod, last_ttl, expected):
    ttls = {"a": "1d", "b": "1d", "c": last_ttl}
    scene = [manifest("Deployment", name, ttl, spec={"template": {"spec": pod}}) for name, ttl in ttls.items()]
    rights = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    granted = {"roleRef": {"kind": "Role", "name": "r"}, "subjects": [{"kind": "ServiceAccount", "name": "reader"}]}
    scene += [manifest("rbac.authorization.k8s.io/v1/Role", "r", rules=rights), manifest("RoleBinding", "r", **granted)]
    scene.append(manifest("ConfigMap", "settings", labels={"team": "a"}))
    config = {"rules": [{"name": "unused", "resource": "configmaps", "unused": True, "ttl": "1d"}]}
    assert days_until_gone(report_on(tmp_path, scene, config)).get("settings") == expected


@pytest.mark.parametrize(("days_later", "allowed"), [(0, 0), (2, 0), (4, 2)])
def test_a_saved_forecast_allows_no_deletion_before_the_day_that_it_showed(tmp_path, days_later, allowed):
    saved = msgspec.json.decode(msgspec.json.encode(report_on(tmp_path, [deployment(), claim()])), type=Report)
    assert len(Permit.shown_in(saved, saved.forecast_from + days_later * DAY).deletions) == allowed


def test_a_claim_that_an_uninstall_leaves_goes_after_its_release(tmp_path):
    left = claim("3d", metadata={"annotations": {"helm.sh/resource-policy": "keep"}})
    report = report_on(tmp_path, release("app", left, ttl="3d"), {"helmReleases": True})
    assert days_until_gone(report) == {"sh.helm.release.v1.app.v1": 3, "data": 3}


@pytest.mark.parametrize(("was_shown", "deletions"), [(True, 1), (False, 0)])
def test_a_saved_plan_allows_no_claim_to_go_that_it_did_not_show(tmp_path, was_shown, deletions):
    owner = manifest("ConfigMap", "owner", "2020-01-01")
    scene = [owner, claim(None, owners=[owner])]
    saved = ReportBuilder(Decisions(tmp_path, scene if was_shown else [owner]).plan()).report(
        dry_run=True, cluster=None
    )
    assert len(Decisions(tmp_path, scene).plan(approval=Permit.shown_in(saved, saved.time)).removals) == deletions


@pytest.mark.parametrize(("policy", "deletions"), [("Orphan", 1), ("Background", 0)])
def test_a_saved_plan_that_showed_an_orphaning_delete_allows_no_other(tmp_path, policy, deletions):
    def owner(policy):
        annotations = {"cleanup.kyverno.io/propagation-policy": policy}
        return Decisions(
            tmp_path, [manifest("ConfigMap", "owner", "2020-01-01", metadata={"annotations": annotations})]
        )

    saved = ReportBuilder(owner("Orphan").plan()).report(dry_run=True, cluster=None)
    assert len(owner(policy).plan(approval=Permit.shown_in(saved, saved.time)).removals) == deletions


@pytest.mark.parametrize("deleter", [manifest("Namespace", "shop", "1d"), manifest("Widget", "owner", "1d")])
def test_what_takes_an_extended_object_along_goes_when_that_extension_ends(tmp_path, deleter):
    until = {"sweeper/keep-until": rfc3339(datetime.now(UTC) + 4 * DAY)}
    owners = [deleter] if deleter["kind"] == "Widget" else []
    scene = [deleter, manifest("Lease", "extended", owners=owners, metadata={"annotations": until})]
    assert days_until_gone(report_on(tmp_path, scene)) == {deleter["metadata"]["name"]: 4}


@pytest.mark.parametrize("through", ["an inventory", "an owner without a TTL"])
def test_a_plan_says_that_an_object_goes_before_its_own_deadline(tmp_path, through):
    top = manifest("Widget", "top", "1d")
    middle = manifest("Widget", "middle", owners=[top])
    leaf = manifest("ConfigMap", "leaf", "30d", owners=[] if through == "an inventory" else [middle])
    scene = [application(leaf, ttl="1d"), leaf] if through == "an inventory" else [top, middle, leaf]
    verdicts = Decisions(tmp_path, scene).planner.plan(FOR_OWNERS, Limits()).verdicts.values()
    assert ["it goes earlier" in each.item.message for each in verdicts if each.obj.name == "leaf"] == [True]


def allowed_after(folder, shown, now):
    saved = ReportBuilder(Decisions(folder, shown).plan()).report(dry_run=True, cluster=None)
    return len(Decisions(folder, now).plan(approval=Permit.shown_in(saved, saved.time)).removals)


@pytest.mark.parametrize(("policy", "deletions"), [("Retain", 1), ("Delete", 0)])
def test_a_saved_plan_that_showed_a_volume_as_retained_allows_no_loss_of_it(tmp_path, policy, deletions):
    def scene(policy):
        bound = claim("2020-01-01")
        bound["spec"]["volumeName"] = "disk"
        reference = {"namespace": "shop", "name": "data", "uid": bound["metadata"]["uid"]}
        spec = {"persistentVolumeReclaimPolicy": policy, "claimRef": reference}
        return [bound, manifest("PersistentVolume", "disk", spec=spec)]

    assert allowed_after(tmp_path, scene("Retain"), scene(policy)) == deletions


@pytest.mark.parametrize(("uid", "deletions"), [("shown", 1), ("replaced", 0)])
def test_a_saved_plan_allows_no_other_claim_under_a_name_that_it_showed(tmp_path, uid, deletions):
    def scene(uid):
        data = manifest("PersistentVolumeClaim", "data", metadata={"uid": uid})
        return [manifest("Namespace", "shop", "2020-01-01"), data]

    assert allowed_after(tmp_path, scene("shown"), scene(uid)) == deletions


@pytest.mark.parametrize(("pruning", "deletions"), [({"finalizers": []}, 1), ({}, 0)])
def test_a_saved_plan_that_showed_an_application_to_go_alone_allows_no_more(tmp_path, pruning, deletions):
    member = manifest("ConfigMap", "member")
    shown, now = ([application(member, **options), member] for options in ({"finalizers": []}, pruning))
    assert allowed_after(tmp_path, shown, now) == deletions


@pytest.mark.parametrize(
    ("finalizers", "policy", "deletions"),
    [([], "Orphan", 1), ([], "Background", 0), (["resources-finalizer.argocd.argoproj.io"], "Orphan", 0)],
)
def test_a_saved_plan_binds_an_application_both_to_orphan_and_to_prune_nothing(tmp_path, finalizers, policy, deletions):
    def scene(finalizers, policy):
        manager = application(member := manifest("ConfigMap", "member"), finalizers=finalizers)
        manager["metadata"]["annotations"] = {"cleanup.kyverno.io/propagation-policy": policy}
        return [manager, member]

    assert allowed_after(tmp_path, scene([], "Orphan"), scene(finalizers, policy)) == deletions


def test_a_saved_forecast_allows_no_sooner_mark_than_it_showed(tmp_path):
    def rule(ttl):
        return {"rules": [{"name": "all", "resource": "persistentvolumeclaims", "ttl": ttl}]}

    saved = report_on(tmp_path, [claim(None)], rule("7d"), days=3)
    approval = Permit.shown_in(saved, saved.forecast_from)
    assert Decisions(tmp_path, [claim(None)], rule("7d")).plan(approval=approval).edits
    assert not Decisions(tmp_path, [claim(None)], rule("4d")).plan(approval=approval).edits
