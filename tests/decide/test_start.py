"""When a duration starts: at the object's creation, or when its TTL was set later."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.decide.expiry import set_later_at
from sweeper.decide.judge import judge
from sweeper.decide.pipelines import SWEEP
from sweeper.explain.explain import explain
from sweeper.kube.cluster import decode
from sweeper.model.resources import Resource
from sweeper.model.times import parse_label_time, rfc3339
from tests.harness import objects
from tests.harness.deciding import manifest, release
from tests.harness.kube import TTL, eventually

BORN = datetime(2024, 1, 1, tzinfo=UTC)
COMPAT = {"compat": ["kube-janitor", "k8s-ttl-controller"]}


def day(number):
    return BORN + timedelta(days=number)


def entry(on_day, manager="kubectl-label", *, data=False, key=TTL, part="labels"):
    fields = {"f:metadata": {f"f:{part}": {".": {}, f"f:{key}": {}}}} | ({"f:data": {}} if data else {})
    return {"manager": manager, "time": None if on_day is None else rfc3339(day(on_day)), "fieldsV1": fields}


def history(*entries, **metadata):
    return {"creationTimestamp": rfc3339(BORN), "managedFields": list(entries), **metadata}


@pytest.mark.parametrize(
    ("entries", "start"),
    [
        pytest.param([], 0, id="no entry"),
        pytest.param([entry(0, "helm", data=True)], 0, id="created with it"),
        pytest.param([entry(1)], 1, id="labelled while young"),
        pytest.param([entry(30)], 30, id="labelled when old"),
        pytest.param([entry(2, "helm", data=True)], 0, id="redeployed in time"),
        pytest.param([entry(3, "helm", data=True)], 3, id="redeployed as it ran out"),
        pytest.param([entry(0, "helm", data=True), entry(30, key="team")], 0, id="another label"),
        pytest.param([entry(0), entry(30, part="annotations")], 0, id="the key as an annotation"),
        pytest.param([entry(0, key="team"), entry(30, "helm", key="tier")], 30, id="by a webhook when old"),
        pytest.param([entry(0, key="team"), entry(2, key="tier")], 0, id="by a webhook, and edited in time"),
        pytest.param([entry(30, key="team") | {"subresource": "status"}], 0, id="by a webhook, and a later status"),
        pytest.param([entry(30, "sweeper", key="team")], 0, id="by a webhook, and warned about"),
        pytest.param([entry(None, "applier")], 0, id="adopted without a time"),
        pytest.param([entry(1), entry(2, "applier", data=True)], 1, id="adopted after it was labelled"),
        pytest.param([entry(2, "kubectl-edit", data=True)], 2, id="edited again after it was labelled"),
        pytest.param([entry(2, data=True)], 2, id="another write under the name of kubectl label"),
        pytest.param(
            [entry(0, "kubectl-create", key="team"), entry(2, "apply", data=True)], 2, id="created without it"
        ),
        pytest.param([entry(0, "kubectl-create"), entry(2, "apply", data=True)], 0, id="created with it and adopted"),
        pytest.param([entry(2, "ancient-changes", data=True)], 2, id="merged by the server"),
    ],
)
def test_the_start_of_three_days(decide, entries, start):
    verdicts = decide([manifest("ConfigMap", "app", "3d", metadata=history(*entries))]).verdicts
    assert verdicts["app"].item.expires_at == day(start + 3)


def _live_reason(decide, body, config=None):
    """The reason for an object as a server sends it. A file without `managedFields` is exempt, as most dumps are."""
    obj = decode(Resource("v1", "serviceaccounts", "ServiceAccount"), json.dumps(body).encode(), full=False)
    return decide([body], config).settle(lambda world: judge(obj, SWEEP, world)).item.reason


def warned(hours_ago, **annotations):
    started = rfc3339(datetime.now(UTC) - timedelta(hours=hours_ago))
    return {"annotations": {"sweeper/warned-at": f"{started} ServiceAccount/ci"} | annotations}


_JUST_ENDED = rfc3339(datetime.now(UTC) - timedelta(days=3, minutes=1))
_LOST = entry(None, "kubectl", data=True)


@pytest.mark.parametrize(
    ("hours_overdue", "metadata", "reason"),
    [
        (24, {}, "TTLExpired"),
        (-1, {"managedFields": [entry(None, "kubectl", data=True)]}, "NotExpired"),
        (26, {}, "StartUnknown"),
        (26, {"managedFields": [entry(0)]}, "TTLExpired"),
        (1, {"managedFields": [entry(0, key="team"), entry(None, "kubectl", data=True)]}, "StartUnknown"),
        (26, {"managedFields": [entry(0), entry(None, "kubectl", data=True)]}, "TTLExpired"),
        (26, warned(26), "TTLExpired"),
        (1, warned(2) | {"managedFields": [_LOST]}, "StartUnknown"),
        # Someone who may only patch the object can bring about each of these.
        (26, {"annotations": {"sweeper/keep-until": rfc3339(BORN)}}, "StartUnknown"),
        (26, {"annotations": {"sweeper/renewed-at": _JUST_ENDED}}, "StartUnknown"),
        (26, {"labels": {TTL: "3d", "sweeper/extended": "2001-01-01"}}, "StartUnknown"),
        (26, {"labels": {TTL: "3d", "sweeper/warned": "yes"}}, "StartUnknown"),
        (50, warned(1, **{"sweeper/renewed-at": _JUST_ENDED}), "StartUnknown"),
        (26, {"managedFields": [entry(0, "before-first-apply")]}, "StartUnknown"),
        (26, {"managedFields": [_LOST, entry(0, key="janitor/ttl", part="annotations")]}, "StartUnknown"),
    ],
)
def test_an_old_object_is_held_if_nothing_says_when_it_got_its_duration(decide, hours_overdue, metadata, reason):
    created = rfc3339(datetime.now(UTC) - timedelta(days=3, hours=hours_overdue))
    body = manifest("ServiceAccount", "ci", "3d", metadata={"creationTimestamp": created} | metadata)
    assert _live_reason(decide, body) == reason


def test_a_dump_that_shows_the_time_to_be_lost_is_held_as_the_cluster_is(decide):
    body = manifest("ServiceAccount", "ci", "3d", metadata=history(_LOST))
    assert decide([body]).reasons == {"ci": "StartUnknown"}


def test_an_annotation_of_unknown_age_holds_too(decide):
    body = manifest("ServiceAccount", "ci", metadata=history(annotations={"janitor/ttl": "3d"}))
    assert _live_reason(decide, body, COMPAT) == "StartUnknown"


def test_a_server_does_not_record_a_label_on_an_account_that_was_created_empty(decide, plane, kube):
    plane.tool("kubectl", "-n", kube.namespace, "create", "serviceaccount", "ci")
    plane.tool("kubectl", "-n", kube.namespace, "label", "serviceaccount", "ci", f"{TTL}=3d")
    body = kube.get("ServiceAccount", "ci")
    body["metadata"]["creationTimestamp"] = rfc3339(BORN)  # No server takes an old one.
    assert _live_reason(decide, body) == "StartUnknown"


def test_a_date_means_what_it_says(decide):
    verdicts = decide([manifest("ConfigMap", "app", "2024-01-02", metadata=history(entry(30)))]).verdicts
    assert (verdicts["app"].item.expires_at, verdicts["app"].obj.ttl_writes) == (day(1), ())


@pytest.mark.parametrize("key", ["janitor/ttl", "k8s-ttl-controller.twin.sh/ttl"])
def test_a_late_annotation_counts_from_then(decide, key):
    metadata = history(entry(30, "kubectl-annotate", key=key, part="annotations"), annotations={key: "3d"})
    assert decide([manifest("ConfigMap", "app", metadata=metadata)], COMPAT).verdicts["app"].item.expires_at == day(33)


@pytest.mark.parametrize(("written", "start"), [(entry(30, "helm", data=True), 0), (entry(30), 30)])
def test_helms_rewrite_of_a_record_restarts_nothing_but_a_label_by_hand_does(decide, written, start):
    [record] = release("app", ttl="3d")
    record["metadata"] |= history(written)
    [verdict] = decide([record], {"helmReleases": True}).verdicts.values()
    assert verdict.item.expires_at == day(start + 3)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=3), st.integers(0, 9), st.integers(0, 9))
def test_a_further_write_by_a_client_never_brings_the_start_forward(writes, days, later):
    def start(writes):
        body = manifest("ConfigMap", "app", "1d", metadata=history(*(entry(at, data=data) for at, data in writes)))
        obj = decode(Resource("v1", "configmaps", "ConfigMap"), json.dumps(body).encode(), full=False)
        return set_later_at(obj, TTL, timedelta(days=days)) or BORN

    assert start([(at + later, data) for at, data in writes]) >= start(writes)


@pytest.mark.parametrize(
    ("metadata", "line"),
    [
        (history(entry(0)), "2024-01-01T00:00:00Z, its creation"),
        (history(entry(30)), "2024-01-31T00:00:00Z, when the TTL was set"),
        (history(entry(30), annotations={"sweeper/renewed-at": rfc3339(day(31))}), "2024-02-01T00:00:00Z, its renewal"),
        (history(), "--show-managed-fields"),
    ],
)
def test_explain_says_which_start_it_used(decide, metadata, line):
    decisions = decide([body := manifest("ConfigMap", "app", "3d", metadata=metadata)])
    assert line in "\n".join(explain(decisions.object(body), decisions.planner).deadline)


def test_explain_suggests_a_date_if_the_server_would_not_record_when_a_duration_was_set(decide):
    untracked, tracked = (manifest("ConfigMap", "app", metadata=history(*it)) for it in ([], [entry(0, key="team")]))

    def suggested(body):
        decisions = decide([body])
        [advice] = explain(decisions.object(body), decisions.planner).advice
        return advice.partition(f"{TTL}=")[2].split()[0]

    assert suggested(tracked) == "7d"
    assert parse_label_time(suggested(untracked)) > datetime.now(UTC) + timedelta(days=6)


@pytest.mark.parametrize("entries", ["text", [{"time": "yesterday"}], [entry(1) | {"fieldsV1": {"f:metadata": 1}}]])
def test_malformed_managed_fields_in_a_file_are_named(offline, entries):
    body = manifest("ConfigMap", "app", "3d", metadata=history() | {"managedFields": entries})
    assert "managedFields are malformed" in offline("plan", "-f", "-", stdin=json.dumps(body), code=2).err


def test_a_late_label_counts_from_then_however_it_arrives(plane, kube, sweeper, tmp_path):
    """No server takes an old creationTimestamp. So the TTL is a second, and the objects are older than that."""

    def kubectl(*args, stdin=None):
        plane.tool("kubectl", "-n", kube.namespace, *args, stdin=stdin)

    def config_map(name, **labels):
        metadata = {"name": name, "labels": labels}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": "value"}}

    def created(name):
        return datetime.fromisoformat(kube.get("ConfigMap", name)["metadata"]["creationTimestamp"])

    ttl = {TTL: "1s"}
    kube.create("ConfigMap", "from-birth", "1s")
    for name in ("label", "patch", "edit", "server-side"):
        kube.create("ConfigMap", name, data={"key": "value"})
    kubectl("apply", "-f", "-", stdin=json.dumps(config_map("apply")))
    objects.install_release(plane, tmp_path, kube.namespace, "app", manifests=[config_map("helm")])
    begun = created("helm") + timedelta(seconds=1)
    eventually(lambda: datetime.now(UTC) >= begun)

    kubectl("label", "cm/label", f"{TTL}=1s")
    kubectl("patch", "cm/patch", "-p", json.dumps({"metadata": {"labels": ttl}}))
    (editor := tmp_path / "editor").write_text(f"#!/bin/sh\nsed -i 's|^  labels:|&\\n    {TTL}: 1s|' \"$1\"\n")
    editor.chmod(0o700)
    plane.tool("env", f"KUBE_EDITOR={editor}", "kubectl", "-n", kube.namespace, "edit", "cm/edit")
    kubectl("apply", "-f", "-", stdin=json.dumps(config_map("apply", **ttl)))
    kubectl("apply", "--server-side", "-f", "-", stdin=json.dumps(config_map("server-side", **ttl)))
    objects.install_release(plane, tmp_path, kube.namespace, "app", manifests=[config_map("helm", **ttl)])

    deadlines = {it["name"]: datetime.fromisoformat(it["expiresAt"]) for it in sweeper.plan().report["items"]}
    assert deadlines.pop("from-birth") == created("from-birth") + timedelta(seconds=1)
    late = {name for name, deadline in deadlines.items() if deadline > begun}
    assert late == {"label", "patch", "edit", "apply", "server-side", "helm"}


def test_the_sweepers_own_writes_leave_the_start_where_it_is(kube, sweeper):
    born = datetime.fromisoformat(kube.create("ConfigMap", "app")["metadata"]["creationTimestamp"])
    eventually(lambda: datetime.now(UTC) >= born + timedelta(seconds=1))
    kube.label("ConfigMap", "app", {TTL: "3d"})
    warned = sweeper.run(config={"warnBefore": "4d"})
    assert warned.changes == [("app", "annotate", "applied")]
    assert (
        sweeper.plan().item("app")["expiresAt"] == warned.item("app")["expiresAt"] > rfc3339(born + timedelta(days=3))
    )
