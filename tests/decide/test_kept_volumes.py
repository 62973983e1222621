"""What a pass decides about a volume that an earlier pass kept, and about the volumes that it would keep."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from sweeper.model.policy import Policy
from sweeper.model.scope import Scope
from sweeper.model.selector import Selector
from sweeper.report import totals
from sweeper.writes.report_builder import ReportBuilder
from tests.harness.deciding import Decisions, manifest, release
from tests.harness.kube import EXPIRED

CLAIM, FAR = "PersistentVolumeClaim", "2999-01-01"
SIZE = {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": "disk"}
LEGAL_HOLD = {"holds": [{"name": "legal", "namespaceSelector": "legal=hold"}]}
APPLIED_RETAIN = {
    "kubectl.kubernetes.io/last-applied-configuration": '{"spec": {"persistentVolumeReclaimPolicy": "Retain"}}'
}
UNDER_LEGAL_HOLD = "namespaceObject != null && namespaceObject.metadata.?labels.?legal.hasValue()"
GOING = {"deletionTimestamp": "2020-01-01T00:00:00Z"}


def narrowed(**keys):
    return {"holds": [LEGAL_HOLD["holds"][0] | {"resource": "persistentvolumeclaims"} | keys]}


def volume(phase, policy="Retain", claim_uid=f"{CLAIM}-data", **metadata):
    spec = {"persistentVolumeReclaimPolicy": policy, "capacity": {"storage": "1Gi"}}
    spec["claimRef"] = {"namespace": "shop", "name": "data", "uid": claim_uid}
    return manifest("PersistentVolume", "disk", namespace=None, metadata=metadata, spec=spec, status={"phase": phase})


def kept(phase="Released", until="2020-01-01", labels=None, annotations=None, selector="", **fields):
    """A volume that was kept before version 10 of the Namespace shop was to be deleted."""
    deleter = {"resource": "namespaces", "name": "shop", "uid": "Namespace-shop", "resourceVersion": "10"}
    record = {
        "sweeper/claim-uid": f"{CLAIM}-data",
        "sweeper/deleted-with": json.dumps([deleter | {"selector": selector, "claim": "shop/data"}]),
    }
    labels = {"sweeper/reclaim-at": until} | (labels or {})
    return volume(phase, labels=labels, annotations=record | (annotations or {}), **fields)


def shop(version="10", ttl=None, **metadata):
    return manifest("Namespace", "shop", ttl, namespace=None, metadata={"resourceVersion": version} | metadata)


def claim(ttl=None, **metadata):
    return manifest(CLAIM, "data", ttl, metadata=metadata, spec=SIZE)


@pytest.mark.parametrize(
    ("objects", "config", "reason"),
    [
        ([kept()], {}, "TTLExpired"),
        ([kept()], {"minNotice": "3d"}, "TTLExpired"),
        ([kept(until=FAR)], {}, "NotExpired"),
        ([kept(until="soon")], {}, "InvalidTTL"),
        ([kept(labels={"sweeper/keep": "true"})], {}, "Keep"),
        ([kept(annotations={"sweeper/keep-until": f"{FAR}T00:00:00Z"})], {}, "NotExpired"),
        ([kept()], {"holds": [{"name": "freeze", "when": "true"}]}, "Hold"),
        ([kept()], {"holds": [{"name": "disks", "resource": "persistentvolumes"}]}, "Hold"),
        ([kept(), shop(labels={"sweeper/keep": "true"})], {}, "Keep"),
        ([kept()], {"protect": {"namespaces": ["shop"]}}, "Protected"),
        ([kept(), shop(labels={"legal": "hold"})], LEGAL_HOLD, "Hold"),
        ([kept(), shop()], LEGAL_HOLD, "TTLExpired"),
        ([kept(), shop(labels={"legal": "hold"})], narrowed(selector="tier=db"), "Hold"),
        ([kept(), shop(labels={"legal": "hold"})], narrowed(when='object.metadata.name == "data"'), "Hold"),
        ([kept(), shop(labels={"legal": "hold"})], narrowed(when="false"), "TTLExpired"),
        ([kept(), shop()], narrowed(selector="tier=db"), "TTLExpired"),
        ([kept(), shop(labels={"legal": "hold"})], narrowed(when=UNDER_LEGAL_HOLD), "Hold"),
        ([kept(), shop(labels={"legal": "hold"})], {"holds": [{"name": "x", "when": UNDER_LEGAL_HOLD}]}, "Hold"),
        ([kept(), shop()], {"holds": [{"name": "x", "when": UNDER_LEGAL_HOLD}]}, "TTLExpired"),
        ([kept()], LEGAL_HOLD, "TTLExpired"),
        ([kept(), claim(uid="restored")], {}, "InUse"),
        ([kept(claim_uid="later")], {}, "Retained"),
        ([volume("Released", labels={"sweeper/reclaim-at": "2020-01-01"})], {}, "Retained"),
        (
            [kept(until=FAR, labels={"cleanup.kyverno.io/ttl": EXPIRED})],
            {"protect": {"except": ["persistentvolumes"]}},
            "NotExpired",
        ),
    ],
)
def test_a_released_volume_is_freed_only_when_nothing_speaks_against_it(tmp_path, objects, config, reason):
    assert Decisions(tmp_path, objects, config).reasons == {"disk": reason}


@pytest.mark.parametrize(
    ("released", "labelled_by", "freed"),
    [("01T00:00:30", "sweeper", "08"), ("11T00:00:00", "sweeper", "18"), ("11T00:00:00", "kubectl-label", "08")],
)
def test_the_time_to_restore_begins_once_the_claim_has_gone(tmp_path, released, labelled_by, freed):
    def entry(manager, fields):
        return {"manager": manager, "time": "2020-01-01T00:00:00Z", "fieldsV1": fields}

    record = {"f:annotations": {"f:sweeper/claim-uid": {}}}
    entries = [
        entry("sweeper", {"f:metadata": record, "f:spec": {"f:persistentVolumeReclaimPolicy": {}}}),
        entry(labelled_by, {"f:metadata": {"f:labels": {"f:sweeper/reclaim-at": {}}}}),
    ]
    disk = kept(until="2020-01-08", managedFields=entries)
    disk["status"]["lastPhaseTransitionTime"] = f"2020-01-{released}Z"
    assert Decisions(tmp_path, [disk]).verdicts["disk"].item.expires_at == datetime(2020, 1, int(freed), tzinfo=UTC)


def test_a_policy_leaves_out_a_kept_volume_for_the_namespace_of_its_claim(tmp_path):
    policy = Policy("ops/sweeper", Scope(excluded_namespaces=("sh*",)))
    assert Decisions(tmp_path, [kept()], policy=policy).message("disk").endswith("excludes the namespace shop")


def test_a_volume_is_held_while_the_claims_cannot_be_read(tmp_path):
    decisions = Decisions(tmp_path, [kept()], unreadable={"persistentvolumeclaims": "Forbidden"})
    assert decisions.reasons == {"disk": "ReferencesUnknown"}


@pytest.mark.parametrize(
    ("scope", "is_freed"),
    [
        (Scope(resources=frozenset(["namespaces"])), True),
        (Scope(resources=frozenset(["configmaps"])), False),
        (Scope(selector=Selector.parse("team=a")), True),
        (Scope(selector=Selector.parse("team=b")), False),
        (Scope(shard=(0, 2)), True),
        (Scope(shard=(1, 2)), False),
        (Scope(namespaces=("shop",)), False),
        (Scope(excluded_namespaces=("sh*",)), False),
        (Scope(excluded_resources=frozenset(["persistentvolumes"])), False),
    ],
)
def test_a_narrowed_pass_frees_the_volumes_that_such_a_pass_kept(tmp_path, scope, is_freed):
    assert bool(Decisions(tmp_path, [kept(selector="team=a")], scope=scope).plan().to_delete) == is_freed


@pytest.mark.parametrize(
    ("objects", "is_handed_back"),
    [
        ([kept("Bound", FAR), claim(), shop("10")], False),
        ([kept("Bound", FAR), claim(), shop("9")], False),
        ([kept("Bound", FAR), claim(), shop("11")], True),
        ([kept("Bound", FAR), claim(), shop("11", **GOING)], False),
        ([kept("Bound", FAR), claim(**GOING), shop("11")], False),
        ([kept("Bound", FAR), claim()], False),
        ([kept("Bound"), claim(), shop("10")], True),
        ([kept("Bound", labels={"sweeper/keep": "true"}), claim(), shop("10")], False),
        ([kept("Bound", FAR, claim_uid="restored"), claim(uid="restored")], True),
        ([kept("Bound", FAR, {"sweeper/keep": "true"}, claim_uid="restored"), claim(uid="restored")], False),
        ([kept("Bound", FAR, {"sweeper/extended": FAR}, claim_uid="restored"), claim(uid="restored")], False),
        ([kept("Bound", FAR, annotations=APPLIED_RETAIN, claim_uid="restored"), claim(uid="restored")], False),
        ([kept("Available", FAR, claim_uid=""), claim(uid="restored")], False),
        ([volume("Bound", labels={"sweeper/reclaim-at": "2020-01-01"}), claim()], False),
    ],
)
def test_the_policy_comes_back_only_if_no_pass_relies_on_retain(tmp_path, objects, is_handed_back):
    edits = [edit for task in Decisions(tmp_path, objects).plan().edits for edit in task.verdict.edits]
    assert [edit.reclaim_policy for edit in edits] == ["Delete"] * is_handed_back


@pytest.mark.parametrize(("metadata", "is_handed_back"), [({}, True), (GOING, False)])
def test_a_volume_stays_kept_past_its_time_while_its_claims_owner_is_terminating(tmp_path, metadata, is_handed_back):
    owner = manifest("Database", "db", metadata=metadata)
    objects = [kept("Bound"), manifest(CLAIM, "data", owners=[owner], spec=SIZE), owner, shop()]
    assert bool(Decisions(tmp_path, objects).plan().edits) == is_handed_back


def test_a_plan_shows_one_patch_for_a_claim_that_two_removals_delete(tmp_path):
    objects = [shop(ttl=EXPIRED), claim(EXPIRED), volume("Bound", "Delete")]
    plan = Decisions(tmp_path, objects, keep_volumes=timedelta(days=7)).plan()
    report = ReportBuilder(plan).report(dry_run=True, cluster=None)
    assert [(change.name, change.writes.reclaim_policy) for change in report.changes] == [("disk", "Retain")]
    assert {item.restorable_until for item in report.items} == {plan.time + timedelta(days=7)}


@pytest.mark.parametrize("uid", [f"{CLAIM}-data", "restored"])
def test_a_pass_without_backups_promises_nothing_of_a_bound_volume_that_was_kept_earlier(tmp_path, uid):
    objects = [claim(EXPIRED, uid=uid), kept("Bound", FAR, claim_uid=uid)]
    item = Decisions(tmp_path, objects).verdicts["data"].item
    assert (item.state, item.restorable_until, item.retained_bytes) == ("due", None, None)


def test_a_forecast_counts_the_time_to_restore_from_the_deletion(tmp_path):
    objects, at = [claim("2900-01-01"), volume("Bound", "Delete")], datetime(2901, 1, 1, tzinfo=UTC)
    item = Decisions(tmp_path, objects, at=at, keep_volumes=timedelta(days=7)).verdicts["data"].item
    assert item.restorable_until == datetime(2900, 1, 8, tzinfo=UTC)


@pytest.mark.parametrize("days", [0, 7])
def test_with_backups_only_data_that_is_not_kept_cannot_be_undone(tmp_path, days):
    objects = [shop(ttl=EXPIRED), claim(), volume("Bound", "Delete")]
    plan = Decisions(tmp_path, objects, keep_volumes=timedelta(days=days)).plan()
    report = ReportBuilder(plan).report(dry_run=True, cluster=None)
    said = totals.sentences(replace(report, with_backups=True))
    assert "Due, and `sweeper restore` can bring back: 1 Namespace (shop)." in said
    assert ("Due, and cannot be undone: 1Gi of storage in 1 claim." in said) == (not days)
    assert any(sentence.startswith("The data can be restored until") for sentence in said) == bool(days)


def test_a_plan_does_not_promise_to_keep_a_volume_that_the_uninstall_deletes(tmp_path):
    config = {"helmReleases": True, "protect": {"except": ["persistentvolumes"]}}
    objects = release("app", claim(), volume("Bound", "Delete"))
    verdict = Decisions(tmp_path, objects, config, keep_volumes=timedelta(days=7)).verdicts["sh.helm.release.v1.app.v1"]
    assert [(each.name, each.restorable_until) for each in verdict.item.claims] == [("data", None)]
    assert not verdict.volume_edits
