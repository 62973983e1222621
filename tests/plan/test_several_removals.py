"""What only shows when a plan's removals are looked at together."""

from datetime import timedelta

import pytest

from sweeper.decide.pipelines import SWEEP
from sweeper.model.scope import Scope
from tests.harness import objects
from tests.harness.deciding import Decisions, manifest, release
from tests.harness.in_process import SkippingClock
from tests.harness.kube import EXPIRED
from tests.harness.objects import KEEP, mounting, workload

DUE = "TTLExpired"


@pytest.fixture
def plan(tmp_path):
    def make(*manifests, config=None, **limits):
        return Decisions(tmp_path, manifests, config).plan(**limits)

    return make


def reasons(plan):
    return {it.obj.name: it.item.reason for it in plan.verdicts.values()}


def teardown(*targets, name="preview", namespace="shop"):
    spec = {"ttl": "0s", "targets": targets}
    return manifest("cleaner.vtex.io/v1alpha1/ConditionalTTL", name, namespace=namespace, spec=spec)


@pytest.mark.parametrize(
    ("labels", "others", "config", "reason"),
    [
        (KEEP, [], None, "Keep"),
        ({}, [manifest("Pod", "reader", spec=mounting("shared"))], None, "InUse"),
        ({"gold": ""}, [], {"holds": [{"name": "gold", "resource": "configmaps", "selector": "gold"}]}, "Hold"),
        ({}, [], None, DUE),
    ],
)
def test_two_due_owners_do_not_rely_on_each_other_to_save_a_dependent(plan, labels, others, config, reason):
    owners = [manifest("Widget", name, EXPIRED) for name in "ab"]
    shared = manifest("ConfigMap", "shared", owners=owners, labels=labels)
    assert reasons(plan(*owners, shared, *others, config=config)) == {"a": reason, "b": reason}


@pytest.mark.parametrize("top", [manifest("Widget", "top", EXPIRED), teardown(objects.target("second"), name="top")])
def test_a_second_owner_that_goes_with_something_else_saves_nothing(plan, top):
    first, second = manifest("Widget", "first", EXPIRED), manifest("ConfigMap", "second", owners=[top])
    kept = manifest("Lease", "kept", owners=[first, second], labels=KEEP)
    assert reasons(plan(top, first, second, kept))["first"] == "Keep"


@pytest.mark.parametrize(
    ("state", "reason"),
    [({}, DUE), ({"deletionTimestamp": "2020-01-01T00:00:00Z", "finalizers": ["example.com/wait"]}, "Keep")],
)
def test_a_second_owner_that_waits_for_the_garbage_collector_saves_nothing(plan, state, reason):
    top = manifest("Widget", "top", metadata=state)
    first, second = manifest("Widget", "first", EXPIRED), manifest("ConfigMap", "second", owners=[top])
    kept = manifest("Lease", "kept", owners=[first, second], labels=KEEP)
    assert reasons(plan(top, first, second, kept))["first"] == reason


def test_a_second_owner_that_would_follow_saves_nothing(plan):
    web = manifest("Deployment", "web", EXPIRED, spec=workload(mounting("second")))
    owners = [manifest("Widget", "first", EXPIRED), manifest("ConfigMap", "second", EXPIRED)]
    scene = [web, *owners, manifest("Lease", "kept", owners=owners, labels=KEEP)]
    assert reasons(plan(*scene))["first"] == DUE
    assert reasons(plan(*scene, wait=timedelta(minutes=2)))["first"] == "Keep"


def test_owners_that_use_what_they_share_do_not_hold_each_other(plan):
    owners = [manifest("Deployment", name, EXPIRED, spec=workload(mounting("shared"))) for name in "ab"]
    assert reasons(plan(*owners, manifest("ConfigMap", "shared", owners=owners))) == {"a": DUE, "b": DUE}


def test_a_user_with_an_unreadable_second_owner_may_stay(tmp_path):
    top, second = manifest("Widget", "top", EXPIRED), manifest("Lease", "second")
    pull = {"imagePullSecrets": [{"name": "key"}]}
    scene = [top, second, manifest("Secret", "key", owners=[top])]
    scene.append(manifest("ServiceAccount", "robot", owners=[top, second], **pull))
    assert Decisions(tmp_path, scene, None, {"leases.coordination.k8s.io": "Forbidden"}).reasons == {"top": "InUse"}


def test_a_user_whose_owner_orphans_it_stays(plan):
    top = manifest("Widget", "top", EXPIRED)
    middle = manifest("ConfigMap", "middle", owners=[top], metadata={"finalizers": ["orphan"]})
    reader = manifest("Pod", "reader", owners=[middle], spec=mounting("middle"))
    assert reasons(plan(top, middle, reader)) == {"top": "InUse"}


CLUSTER_SCOPED = {"conditionalTTL": {"allow": ["clusterScoped"]}}


def waits(plan):
    """For each removal in its order, the names of those that must have begun before it."""
    return [(task.verdict.obj.name, [it.obj.name for it in task.after]) for task in plan.removals]


def test_the_owner_of_a_namespace_waits_for_the_teardowns_in_it(plan):
    top = manifest("ClusterRole", "top", EXPIRED)
    made = plan(top, manifest("Namespace", "shop", owners=[top]), teardown(name="preview", namespace="shop"))
    assert waits(made) == [("preview", []), ("top", ["preview"])]


def test_a_namespace_waits_for_a_teardown_in_it_that_deletes_another_namespace(plan):
    namespaces = manifest("Namespace", "shop", EXPIRED), manifest("Namespace", "other")
    outer, inner = (
        teardown(objects.target("other", "Namespace"), name="outer", namespace="shop"),
        teardown(name="inner", namespace="other"),
    )
    made = plan(*namespaces, outer, inner, config=CLUSTER_SCOPED)
    assert waits(made) == [("inner", []), ("outer", ["inner"]), ("shop", ["outer"])]


def by_shard(tmp_path, scene, config=None):
    """What each of seven shards removes, if anything. No two of the scenes' namespaces share a shard."""
    plans = (Decisions(tmp_path, scene, config, scope=Scope(shard=(number, 7))).plan() for number in range(7))
    return sorted(filter(None, map(waits, plans)))


@pytest.mark.parametrize("slow", [[teardown(name="app")], release("app")], ids=["teardown", "uninstall"])
def test_the_owner_of_a_namespace_waits_for_what_another_shard_begins_in_it(tmp_path, slow):
    top = manifest("ClusterRole", "top", EXPIRED)
    scene = [top, manifest("Namespace", "shop", owners=[top])]
    assert by_shard(tmp_path, scene) == [[("top", [])]]
    assert by_shard(tmp_path, [*scene, *slow], {"helmReleases": True}) == [[(slow[0]["metadata"]["name"], [])]]


def test_of_two_shards_that_would_cut_each_other_short_one_goes_first(tmp_path):
    scene = [manifest("Namespace", name) for name in ("shop", "other")]
    scene.append(teardown(objects.target("other", "Namespace"), name="a", namespace="shop"))
    scene.append(teardown(objects.target("shop", "Namespace"), name="b", namespace="other"))
    [[(_, waits_for)]] = by_shard(tmp_path, scene, CLUSTER_SCOPED)
    assert waits_for == []


def sharing_a_kept_dependent(second_kind="Widget"):
    owners = [manifest("Widget", "a", EXPIRED), manifest(second_kind, "b", EXPIRED)]
    return [*owners, manifest("Database", "shared", owners=owners, labels=KEEP)]


@pytest.mark.parametrize("second_kind", ["Widget", "ClusterRole"])
def test_judging_one_owner_alone_gives_what_a_plan_of_the_cluster_gives(tmp_path, second_kind):
    decided = Decisions(tmp_path, scene := sharing_a_kept_dependent(second_kind), scope=Scope(("shop",)))
    [verdict] = decided.planner.verdicts([decided.object(scene[0])], SWEEP)
    assert verdict.item.reason == "Keep"


def test_an_owner_that_another_shard_deletes_saves_nothing(tmp_path):
    scene = sharing_a_kept_dependent("ClusterRole")
    by_shard = [Decisions(tmp_path, scene, scope=Scope(shard=(number, 7))).reasons for number in range(7)]
    assert [found for found in by_shard if found] == [{"b": "Keep"}, {"a": "Keep"}]


def test_owners_are_judged_together_again_when_their_dependent_is_kept_during_the_pass(tmp_path):
    *owners, shared = sharing_a_kept_dependent()
    decided = Decisions(tmp_path, [*owners, manifest("Database", "shared", owners=owners)])
    assert decided.reasons == {"a": DUE, "b": DUE}
    decided.object(shared).labels.update(KEEP)
    for owner in owners:
        decided.planner.forget_everything()
        assert [verdict.item.reason for verdict in decided.planner.verdicts([decided.object(owner)], SWEEP)] == ["Keep"]


def test_a_verdict_is_as_old_as_the_cached_lookups_that_it_rests_on(tmp_path):
    scene = [manifest("Lease", name, EXPIRED) for name in "ab"]
    decided = Decisions(tmp_path, scene, clock=(clock := SkippingClock()))
    [first] = decided.planner.verdicts([decided.object(scene[0])], SWEEP)
    clock.skip(100)
    [second] = decided.planner.verdicts([decided.object(scene[1])], SWEEP)
    assert second.read_at == first.read_at < clock.monotonic() - 100


def test_a_second_owner_that_a_controller_deletes_saves_nothing(plan):
    def token(account):
        names = {"annotations": {"kubernetes.io/service-account.name": account}}
        return manifest("Secret", f"token-{account}", metadata=names, type="kubernetes.io/service-account-token")

    accounts, tokens = [manifest("ServiceAccount", name, EXPIRED) for name in "ab"], [token(name) for name in "ab"]
    kept = manifest("Lease", "kept", owners=tokens, labels=KEEP)
    assert reasons(plan(*accounts, *tokens, kept)) == {"a": "Keep", "b": "Keep"}


def test_a_release_with_objects_in_a_refused_namespace_is_left(plan):
    crowd = [manifest("ConfigMap", name, "2021-01-01") for name in "abc"]
    scene = [*release("app", *crowd, namespace="ops"), manifest("Lease", "other", EXPIRED, namespace="ops")]
    made = plan(*scene, config={"helmReleases": True}, max_deletions_per_namespace=2)
    assert [task.verdict.obj.name for task in made.removals] == ["other"]
