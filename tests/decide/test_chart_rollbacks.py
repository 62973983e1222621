"""`helm rollback` shortens no deadline of a release's objects, although it resets their labels and annotations."""

from copy import deepcopy

import pytest

from sweeper.decide.judge import judge
from sweeper.decide.pipelines import SWEEP
from sweeper.explain.explain import explain
from sweeper.model import keys
from tests.decide.test_guard_decisions import DUE, HELM, TORN_DOWN, teardown, uninstalling
from tests.decide.test_uninstall import of_release
from tests.harness import objects
from tests.harness.deciding import manifest, revision
from tests.harness.kube import EXPIRED, TTL

FAR = "2999-01-01T00:00:00Z"
ROLLBACK, UPGRADE, FAILED = "Rollback to 1", "Upgrade complete", 'Upgrade "app" failed: timed out'


def rendered(labels=None, annotations=None):
    metadata = {"name": "data", "labels": labels or {}, "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


EXPIRING, PERMANENT = rendered({TTL: EXPIRED}), rendered()


def history(*steps, live, ttl=None, by_hand=None, oldest=1, namespace="shop"):
    """A release's records and its one object. Each step has a manifest, a description and a status."""
    records = [
        revision("app", number, member, ttl=ttl, status=status, info={"description": description})
        for number, (member, description, status) in enumerate(steps, oldest)
    ]
    given = deepcopy(live["metadata"])
    metadata = {"annotations": given["annotations"] | of_release("app"), "creationTimestamp": "2019-01-01T00:00:00Z"}
    labels = given["labels"] | (by_hand or {})
    return [
        *records,
        manifest(f"{live['apiVersion']}/{live['kind']}", "data", namespace=namespace, labels=labels, metadata=metadata),
    ]


def rolled_back(first, second, *later, **options):
    """A release that went to `second` and back."""
    steps = [(first, "Install complete", "superseded"), (second, UPGRADE, "superseded")]
    return history(*steps, (first, ROLLBACK, "deployed"), *later, live=first, **options)


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (rendered({TTL: EXPIRED}), rendered({TTL: "2999-01-01"}), "NotExpired"),
        (rendered({TTL: EXPIRED}), rendered({TTL: EXPIRED}, {keys.KEEP_UNTIL: FAR}), "NotExpired"),
        (rendered({TTL: "1d"}), rendered({TTL: "1d"}, {keys.RENEWED_AT: FAR}), "NotExpired"),
        (rendered({TTL: EXPIRED}), rendered(), "KeepUnknown"),
        (rendered({TTL: EXPIRED}), rendered({TTL: "2021-01-01"}), DUE),
        (rendered({TTL: EXPIRED}), rendered({TTL: "soon"}), "KeepUnknown"),
        (rendered({TTL: EXPIRED}), rendered({TTL: EXPIRED, "version": "2"}), DUE),
    ],
)
def test_an_object_has_the_later_of_its_two_deadlines(decide, first, second, reason):
    assert decide(rolled_back(first, second)).reasons["data"] == reason


@pytest.mark.parametrize(
    ("later", "reason"),
    [
        ((EXPIRING, UPGRADE, "deployed"), DUE),
        ((EXPIRING, UPGRADE, "failed"), "KeepUnknown"),
        ((EXPIRING, FAILED, "superseded"), "KeepUnknown"),
        ((EXPIRING, ROLLBACK, "deployed"), "KeepUnknown"),
        ((PERMANENT, "Rollback to 2", "pending-rollback"), "KeepUnknown"),
    ],
)
def test_only_a_deploy_that_succeeds_ends_that(decide, later, reason):
    assert decide(rolled_back(EXPIRING, PERMANENT, later)).reasons["data"] == reason


def test_a_failed_upgrade_does_not_hide_the_deploy_before_it(decide):
    steps = (PERMANENT, UPGRADE, "superseded"), (EXPIRING, FAILED, "failed"), (EXPIRING, ROLLBACK, "deployed")
    assert decide(history(*steps, live=EXPIRING, oldest=2)).reasons["data"] == "KeepUnknown"


@pytest.mark.parametrize(("newest", "reason"), [(ROLLBACK, "KeepUnknown"), (UPGRADE, DUE)])
def test_a_rollback_is_in_doubt_once_the_last_deploy_is_pruned(decide, newest, reason):
    steps = (EXPIRING, FAILED, "failed"), (EXPIRING, newest, "deployed")
    assert decide(history(*steps, live=EXPIRING, oldest=11)).reasons["data"] == reason


FROZEN = {"holds": [{"name": "frozen", "namespaceSelector": "frozen"}]}


@pytest.mark.parametrize(
    ("labels", "reason"), [({keys.KEEP: "true"}, "KeepUnknown"), ({"frozen": "yes"}, "KeepUnknown"), ({"a": "b"}, DUE)]
)
def test_what_is_in_a_namespace_stays_if_a_rollback_took_away_what_kept_it(decide, labels, reason):
    first, second = (each | {"kind": "Namespace"} for each in (rendered(), rendered(labels)))
    inside = manifest("Lease", "inside", EXPIRED, namespace="data")
    assert decide([*rolled_back(first, second), inside], FROZEN).reasons["inside"] == reason


@pytest.mark.parametrize(("labels", "reason"), [({keys.KEEP: "true"}, "KeepUnknown"), ({"a": "b"}, DUE)])
def test_what_an_application_has_deployed_stays_if_a_rollback_took_away_what_kept_it(decide, labels, reason):
    kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    scene = rolled_back(rendered() | kind, rendered(labels) | kind)
    deployed = manifest("Lease", "deployed", EXPIRED, labels={"argocd.argoproj.io/instance": "data"})
    assert decide([*scene, deployed]).reasons["deployed"] == reason


def test_a_rollback_counts_if_the_records_are_in_another_namespace(decide):
    *records, obj = rolled_back(EXPIRING, rendered({TTL: "2999-01-01"}))
    for record in records:
        record["metadata"]["namespace"] = "gitops"
    assert decide([*records, obj]).reasons["data"] == "NotExpired"


def test_explain_says_that_a_rollback_would_hold_an_object_without_a_deadline(decide):
    decided = decide(scene := rolled_back(rendered(), rendered({keys.KEEP: "true"})))
    results = {check.name: check.result for check in explain(decided.object(scene[-1]), decided.planner).guards}
    assert results["KeepUnknown"] == "holds"


def test_a_rollback_is_in_doubt_if_the_record_of_the_last_deploy_is_damaged(decide):
    scene = rolled_back(EXPIRING, PERMANENT)
    scene[1]["data"]["release"] = ""
    assert decide(scene).reasons["data"] == "KeepUnknown"


@pytest.mark.parametrize(("ttl", "reason"), [("2999-01-01", "KeepUnknown"), (EXPIRED, DUE)])
def test_a_release_stays_while_only_its_records_have_the_deadline_of_what_it_would_leave(decide, ttl, reason):
    left = {"helm.sh/resource-policy": "keep"}
    scene = rolled_back(rendered({TTL: EXPIRED}, left), rendered({TTL: ttl, "version": "2"}, left), ttl="2021-01-01")
    assert decide(scene, HELM).reasons["sh.helm.release.v1.app.v3"] == reason


def test_what_kept_an_object_holds_its_namespace_if_the_release_is_in_another(decide):
    first, second = rendered(), rendered({keys.KEEP: "true"})
    first["metadata"]["namespace"] = second["metadata"]["namespace"] = "data"
    scene = [*rolled_back(first, second, namespace="data"), manifest("Namespace", "data", EXPIRED)]
    assert decide(scene).reasons == {"data": "KeepUnknown"}


@pytest.mark.parametrize(("time", "reason"), [(FAR, "Keep"), ("2021-01-01T00:00:00Z", TORN_DOWN)])
@pytest.mark.parametrize("role", ["target", "member"])
def test_a_teardown_waits_for_the_renewal_that_a_rollback_took_away(decide, role, time, reason):
    deleter = teardown(objects.target("data")) if role == "target" else uninstalling()
    assert (
        decide([deleter, *rolled_back(rendered(), rendered({}, {keys.RENEWED_AT: time}))]).reasons["preview"] == reason
    )


def test_a_ttl_that_was_set_by_hand_since_counts(decide):
    assert decide(rolled_back(rendered({TTL: EXPIRED}), rendered(), by_hand={TTL: "2021-01-01"})).reasons["data"] == DUE


@pytest.mark.parametrize("by", [{"selector": "tier=test"}, {"when": "object.metadata.labels.tier == 'test'"}])
def test_a_rule_does_not_delete_what_a_rollback_made_it_match(decide, by):
    rule = {"name": "old", "resource": "configmaps", "from": "object.metadata.creationTimestamp", "ttl": "1d"} | by
    scene = rolled_back(rendered({"tier": "test"}), rendered({"tier": "prod"}))
    assert decide(scene, {"rules": [rule]}).reasons["data"] == "KeepUnknown"


@pytest.mark.parametrize(
    ("labels", "annotations", "reason"),
    [
        ({keys.KEEP: "true"}, {}, "KeepUnknown"),
        ({"legal": "yes"}, {}, "KeepUnknown"),
        ({}, {keys.KEEP_UNTIL: FAR}, "KeepUnknown"),
        ({}, {keys.PROPAGATION: "Orphan"}, "KeepUnknown"),
        ({}, {"helm.sh/resource-policy": "keep"}, "KeepUnknown"),
        ({"version": "2"}, {keys.KEEP_UNTIL: "2001-01-01T00:00:00Z"}, DUE),
    ],
)
@pytest.mark.parametrize("deleter", ["shop", "sh.helm.release.v1.app.v3"])
def test_what_kept_an_object_still_holds_its_namespace_and_release(decide, labels, annotations, reason, deleter):
    scene = rolled_back(rendered(), rendered(labels, annotations), ttl=None if deleter == "shop" else EXPIRED)
    scene.append(manifest("Namespace", "shop", EXPIRED if deleter == "shop" else None))
    assert decide(scene, HELM | {"holds": [{"name": "legal", "selector": "legal"}]}).reasons[deleter] == reason


@pytest.mark.parametrize(("before", "reason"), [("Retain", "KeepUnknown"), ("Delete", DUE)])
def test_a_stateful_set_is_held_if_it_retained_its_claims_before(decide, before, reason):
    def database(when_deleted):
        spec = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}}
        return rendered({TTL: EXPIRED}) | {"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": spec}

    assert decide(rolled_back(database("Delete"), database(before))).reasons["data"] == reason


def test_an_object_is_held_if_its_releases_record_cannot_be_read(decide):
    def fail(query):
        return "Failed" if query.resource.name == "secrets" and query.full else None

    scene = rolled_back(rendered({TTL: EXPIRED}), rendered({TTL: EXPIRED}))
    assert decide(scene, unreadable=fail).reasons["data"] == "KeepUnknown"


def test_an_earlier_duration_does_not_count_from_the_objects_creation(decide):
    scene = rolled_back(EXPIRING, rendered({TTL: "7d"}))
    scene[-2]["metadata"]["creationTimestamp"] = "2998-01-01T00:00:00Z"
    assert decide(scene).verdicts["data"].item.expires_at.isoformat() == "2998-01-08T00:00:00+00:00"


def test_a_plan_shows_no_date_of_a_rule_that_only_a_rollback_has_let_match(decide):
    rule = {"name": "all", "resource": "configmaps", "ttl": "7d"}
    scene = rolled_back(PERMANENT, rendered({TTL: "2999-01-01"}))
    decided, reading = decide(scene, {"rules": [rule]}), SWEEP._replace(is_for_reading=True)
    assert decided.settle(lambda world: judge(decided.object(scene[-1]), reading, world)).item.reason == "KeepUnknown"
