"""`kubectl rollout undo` shortens no deadline, although it replaces a Deployment's annotations."""

from datetime import UTC, datetime

import pytest

from sweeper.model import keys
from sweeper.model.stamps import Notice, stamp_notice
from tests.decide.test_guard_decisions import DUE, TORN_DOWN, teardown
from tests.harness import objects
from tests.harness.deciding import manifest
from tests.harness.kube import EXPIRED, TTL

FAR, RENEWED = "2999-01-01T00:00:00Z", {"sweeper/renewed-at": "2021-01-01T00:00:00Z"}
REUSED = {"deployment.kubernetes.io/revision-history": "1"}
JANITOR, PAST = {"compat": ["kube-janitor"]}, {keys.JANITOR_EXPIRES: EXPIRED}
OLD_REPLICA_SETS = {
    "rules": [{"name": "old", "resource": "replicasets", "from": f"'{EXPIRED}T00:00:00Z'", "ttl": "0s"}]
}
NOTICE = {"minNotice": "1d"}
PINNED = {"name": "pinned", "when": "has(object.metadata.annotations.pin)"}


def deployment(*revisions, labels=None):
    """Each revision is the annotations of a ReplicaSet. The Deployment has those of the last."""

    def annotated(number):
        return {"annotations": revisions[number - 1] | {keys.REVISION: str(number)}}

    web = manifest("Deployment", "web", labels=labels, metadata=annotated(len(revisions)))
    made = (
        manifest("ReplicaSet", f"web-{number}", owners=[web], metadata=annotated(number), spec={"replicas": 0})
        for number in range(1, len(revisions) + 1)
    )
    return [web, *made]


@pytest.mark.parametrize("before", [{}, {keys.JANITOR_TTL: "forever"}, {keys.JANITOR_EXPIRES: FAR}])
@pytest.mark.parametrize("since", [[], [PAST]])
def test_a_deployment_whose_ttl_a_rollback_has_changed_is_held(decide, before, since):
    assert decide(deployment(before, PAST | REUSED, *since), JANITOR).reasons["web"] == "KeepUnknown"


def test_a_new_value_ends_that_hold(decide):
    scene = deployment({}, PAST | REUSED, {keys.JANITOR_EXPIRES: "2021-01-01"})
    assert decide(scene, JANITOR).reasons["web"] == DUE


@pytest.mark.parametrize("dropped", [{keys.JANITOR_TTL: "forever"}, {keys.PROPAGATION: "Orphan"}])
def test_a_rule_does_not_delete_a_deployment_from_which_a_rollback_took_an_annotation_of_ours(decide, dropped):
    rule = OLD_REPLICA_SETS["rules"][0] | {"resource": "deployments"}
    assert decide(deployment(dropped, REUSED), JANITOR | {"rules": [rule]}).reasons["web"] == "KeepUnknown"


def test_a_rollback_does_not_end_a_hold_on_a_deployment_in_an_expired_namespace(decide):
    scene = [manifest("Namespace", "shop", EXPIRED), *deployment({"pin": "yes"}, REUSED)]
    assert decide(scene, {"holds": [PINNED | {"resource": "deployments"}]}).reasons["shop"] == "KeepUnknown"


def test_rolling_forward_again_does_not_end_a_hold(decide):
    scene = deployment(REUSED, {"pin": "yes"} | REUSED, labels={TTL: EXPIRED})
    del scene[0]["metadata"]["annotations"]["pin"]
    assert decide(scene, {"holds": [PINNED]}).reasons["web"] == "KeepUnknown"


def rolled_back_and_forward(annotations, manager="kubectl", operation="Update", labels=None):
    """Both ReplicaSets have the annotations of the first, which `manager` has written on the Deployment."""
    scene = deployment(annotations | REUSED, annotations | REUSED, labels=labels)
    fields = {"f:metadata": {"f:annotations": {f"f:{key}": {} for key in annotations}}}
    entry = {"manager": manager, "operation": operation, "time": "2021-01-01T00:00:00Z", "fieldsV1": fields}
    scene[0]["metadata"] |= {"managedFields": [entry], "creationTimestamp": "2019-01-01T00:00:00Z"}
    return scene


@pytest.mark.parametrize("more", [{}, RENEWED, {keys.KEEP_UNTIL: "2021-01-01T00:00:00Z"}])
@pytest.mark.parametrize(
    ("writer", "reason"),
    [(("kubectl", "Update"), "KeepUnknown"), (("kubectl", "Apply"), DUE), (("kubectl-annotate", "Update"), DUE)],
)
def test_a_deployment_is_held_if_rolling_forward_has_overwritten_the_later_copy(decide, more, writer, reason):
    scene = rolled_back_and_forward(more or PAST, *writer, labels={TTL: EXPIRED} if more else None)
    assert decide(scene, JANITOR).reasons["web"] == reason


@pytest.mark.parametrize(("manager", "reason"), [("kubectl", "NotExpired"), ("sweeper", DUE)])
def test_a_mark_starts_afresh_if_rolling_forward_has_overwritten_the_later_one(decide, manager, reason):
    mark = {keys.RULE: "idle", keys.MARKED_AT: "2020-01-01T00:00:00Z Deployment/web"}
    scene = rolled_back_and_forward(mark, manager, labels={keys.EXPIRES: "2021-01-08T000000Z"})
    assert decide(scene, {"rules": [{"name": "idle", "resource": "deployments", "ttl": "7d"}]}).reasons["web"] == reason


def warned_and_rolled_back(decide, ends, earlier_ends=None):
    """The arguments are the years in which the notices end."""

    def warned(year):
        notice = Notice(datetime(2020, 1, 1, tzinfo=UTC), datetime(year, 1, 1, tzinfo=UTC))
        return {keys.WARNED_AT: stamp_notice(decide(deployment({})).object(deployment({})[0]), notice)}

    scene = deployment(warned(ends), (warned(earlier_ends) if earlier_ends else {}) | REUSED, labels={TTL: EXPIRED})
    scene[0]["metadata"]["creationTimestamp"] = "2019-01-01T00:00:00Z"
    return scene


@pytest.mark.parametrize("earlier_ends", [2021, None])
@pytest.mark.parametrize(("ends", "reason"), [(2999, "Notice"), (2022, DUE)])
def test_a_notice_runs_to_its_end_although_a_rollback_replaced_or_dropped_it(decide, earlier_ends, ends, reason):
    assert decide(warned_and_rolled_back(decide, ends, earlier_ends)).reasons["web"] == reason


@pytest.mark.parametrize("config", [{}, {"minNotice": "1h"}])
def test_the_plan_shows_the_end_of_a_notice_that_a_rollback_dropped(decide, config):
    assert decide(warned_and_rolled_back(decide, 2999), config).verdicts["web"].item.expires_at.year == 2999


def test_a_new_notice_lasts_as_long_as_the_one_that_a_rollback_dropped(decide):
    verdict = decide(warned_and_rolled_back(decide, 2999), {"minNotice": "1h"}).verdicts["web"]
    [edit] = verdict.edits
    assert (verdict.time + edit.warning.notice_period).year == 2999


@pytest.mark.parametrize(("ends", "reason"), [(2999, "Inherited"), (2022, DUE)])
def test_a_rule_spares_the_replica_set_with_a_running_notice(decide, ends, reason):
    assert decide(warned_and_rolled_back(decide, ends), OLD_REPLICA_SETS).reasons["web-1"] == reason


@pytest.mark.parametrize(("reused", "reason"), [(REUSED, "KeepUnknown"), ({}, TORN_DOWN)])
def test_a_teardown_waits_if_a_rollback_took_the_propagation_policy_from_its_target(decide, reused, reason):
    deleter = teardown(objects.target("web", "Deployment", api_version="apps/v1"))
    assert decide([deleter, *deployment({keys.PROPAGATION: "Orphan"}, reused)]).reasons["preview"] == reason


@pytest.mark.parametrize(("time", "reason"), [(FAR, "Keep"), ("2021-01-01T00:00:00Z", TORN_DOWN)])
def test_a_teardown_waits_for_the_renewal_that_a_rollback_took_from_its_target(decide, time, reason):
    deleter = teardown(objects.target("web", "Deployment", api_version="apps/v1"))
    assert decide([deleter, *deployment({keys.RENEWED_AT: time}, REUSED)]).reasons["preview"] == reason


@pytest.mark.parametrize(("manager", "is_held"), [("kubectl", True), ("kubectl-annotate", False)])
@pytest.mark.parametrize(
    ("key", "deleter"), [(keys.RENEWED_AT, "preview"), (keys.KEEP_UNTIL, "preview"), (keys.KEEP_UNTIL, "shop")]
)
def test_an_overwritten_copy_holds_what_would_delete_the_deployment(decide, key, deleter, manager, is_held):
    scene = rolled_back_and_forward({key: "2021-01-01T00:00:00Z"}, manager)
    preview = teardown(objects.target("web", "Deployment", api_version="apps/v1"))
    scene.append(preview if deleter == "preview" else manifest("Namespace", "shop", EXPIRED))
    assert (decide(scene).reasons[deleter] == "KeepUnknown") is is_held


def with_an_ended_notice(decide, written_by):
    notice = Notice(datetime(2020, 1, 1, tzinfo=UTC), datetime(2020, 2, 1, tzinfo=UTC), is_repeated=True)
    stamp = stamp_notice(decide(deployment({})).object(deployment({})[0]), notice)
    scene = deployment({}, {keys.WARNED: f"{EXPIRED}T00:00:00Z", keys.WARNED_AT: stamp} | REUSED, labels={TTL: EXPIRED})
    owned = {"f:metadata": {"f:annotations": {f"f:{keys.WARNED_AT}": {}}}}
    scene[0]["metadata"]["managedFields"] = [{"manager": written_by, "fieldsV1": owned}]
    scene[0]["metadata"]["creationTimestamp"] = "2019-01-01T00:00:00Z"
    return scene


@pytest.mark.parametrize(("written_by", "reason"), [("kubectl-rollout", "Notice"), ("sweeper", DUE)])
def test_a_notice_that_a_rollback_brought_back_does_not_count(decide, written_by, reason):
    assert decide(with_an_ended_notice(decide, written_by), NOTICE).reasons["web"] == reason


def test_a_rolled_back_deployment_is_held_if_nothing_says_who_wrote_its_notice(decide):
    scene = with_an_ended_notice(decide, "sweeper")
    decided = decide(scene, NOTICE, unreadable=lambda query: "Failed" if query.head else None)
    assert decided.reasons["web"] == "KeepUnknown"


@pytest.mark.parametrize(("last_marked_by", "reason"), [("other", "NotExpired"), ("idle", DUE)])
def test_a_rollback_does_not_pass_another_rules_deadline_off_as_an_earlier_marks(decide, last_marked_by, reason):
    def marked(rule, year):
        return {keys.RULE: rule, keys.MARKED_AT: f"{year}-01-01T00:00:00Z Deployment/web"}

    revisions = marked(last_marked_by, 2021), marked("idle", 2020) | REUSED
    scene = deployment(*revisions, labels={keys.EXPIRES: "2021-01-08T000000Z"})
    scene[0]["metadata"]["creationTimestamp"] = "2019-01-01T00:00:00Z"
    rules = [{"name": "idle", "resource": "deployments", "ttl": "7d"}]
    assert decide(scene, {"rules": rules}).reasons["web"] == reason


def test_a_deadline_that_came_with_a_new_rollout_counts(decide):
    assert decide(deployment({keys.JANITOR_EXPIRES: FAR}, PAST), JANITOR).reasons["web"] == DUE


@pytest.mark.parametrize(("reused", "reason"), [(REUSED, "KeepUnknown"), ({}, DUE)])
def test_a_rule_does_not_count_from_an_annotation_that_a_rollback_brought_back(decide, reused, reason):
    rule = {"name": "old", "resource": "deployments", "from": "object.metadata.annotations['deployed-at']", "ttl": "0s"}
    scene = deployment({"deployed-at": FAR}, {"deployed-at": f"{EXPIRED}T00:00:00Z"} | reused)
    assert decide(scene, {"rules": [rule]}).reasons["web"] == reason


@pytest.mark.parametrize(("reused", "reason"), [(REUSED, "KeepUnknown"), ({}, DUE)])
def test_a_rule_does_not_count_from_a_template_that_a_rollback_brought_back(decide, reused, reason):
    rule = {"name": "old", "resource": "deployments", "from": "object.spec.template.built", "ttl": "0s"}
    scene = deployment({}, reused)
    scene[0]["spec"] = {"template": {"built": f"{EXPIRED}T00:00:00Z"}}
    assert decide(scene, {"rules": [rule]}).reasons["web"] == reason


@pytest.mark.parametrize(("reused", "reason"), [(REUSED, "KeepUnknown"), ({}, DUE)])
def test_a_rollback_does_not_end_a_hold(decide, reused, reason):
    assert (
        decide(deployment({"pin": "yes"}, reused, labels={TTL: EXPIRED}), {"holds": [PINNED]}).reasons["web"] == reason
    )


def test_the_ttl_label_overrides_what_came_before_the_rollback(decide):
    assert decide(deployment({}, PAST | REUSED, labels={TTL: EXPIRED}), JANITOR).reasons["web"] == DUE


@pytest.mark.parametrize(
    ("revisions", "config", "needed"),
    [
        ([{}, RENEWED, REUSED, {}], {}, {"web-2"}),
        ([RENEWED, RENEWED, REUSED], {}, {"web-2"}),
        ([{}, RENEWED, RENEWED], {}, set()),
        ([{}, {}, PAST | REUSED], JANITOR, {"web-1", "web-2"}),
    ],
)
def test_a_rule_spares_only_the_replica_set_on_which_the_deadline_rests(decide, revisions, config, needed):
    reasons = decide(deployment(*revisions), OLD_REPLICA_SETS | config).reasons
    old = {f"web-{number}" for number in range(1, len(revisions))}
    assert {name for name in old if reasons[name] == "Inherited"} == needed
