"""Under `keepNewest`, only an object that will stay takes a place."""

from functools import partial

import pytest
import yaml

from sweeper.model.scope import Scope
from sweeper.model.selector import Selector
from tests.decide.passes import NOW, Pass, days, one_rule, rfc3339
from tests.decide.test_gitops import application, kustomization
from tests.harness import docs, objects
from tests.harness.deciding import Decisions
from tests.harness.kube import TTL
from tests.harness.manifests import BORN, manifest

AT_ONCE = {"from": "object.metadata.creationTimestamp", "ttl": "0s"}
FAILED = {"name": "failed", "resource": "cm", "selector": "result=failed", **AT_ONCE}
LIMIT = {"name": "limit", "resource": "cm", "keepNewest": {"count": 2}, **AT_ONCE}


@pytest.fixture
def plan(tmp_path):
    return partial(Pass, tmp_path / "all.json")


def results(*names):
    """ConfigMaps from the oldest to the newest. A name such as `good-1` begins with the label `result`."""
    return [
        manifest("ConfigMap", name, labels={"result": name.partition("-")[0]}, created=BORN + days(age))
        for age, name in enumerate(names)
    ]


@pytest.mark.parametrize("rules", [[FAILED, LIMIT], [LIMIT, FAILED]], ids=["before", "after"])
def test_what_another_rule_deletes_takes_no_place(plan, rules):
    result = plan({"rules": rules}, *results("good-0", "good-1", "good-2", "failed-1", "failed-2"))
    assert result.states == {"good-0": "due", "failed-1": "due", "failed-2": "due"}


def test_what_another_rule_will_delete_later_takes_no_place(plan):
    rules = [{"name": "failed", "resource": "cm", "selector": "result=failed", "ttl": "1d"}, LIMIT]
    result = plan({"rules": rules}, *results("good-1", "good-2", "failed-1", "failed-2"))
    assert result.states == {"failed-1": "pending", "failed-2": "pending"}


def test_a_restored_object_pushes_out_no_other(plan):
    *live, restored = results("good-1", "good-2", "good-3")
    restored["metadata"]["annotations"] = {"sweeper/created-at": f"{rfc3339(BORN + days(2))} ConfigMap/good-3"}
    assert plan({"rules": [LIMIT]}, *live, restored).states == {}


def test_what_another_limit_deletes_takes_no_place(plan):
    each = LIMIT | {"name": "each", "keepNewest": {"count": 1, "by": "object.metadata.labels.result"}}
    result = plan({"rules": [each, LIMIT]}, *results("other-1", "good-1", "failed-1", "failed-2", "failed-3"))
    assert result.states == {"other-1": "due", "failed-1": "due", "failed-2": "due"}


@pytest.mark.parametrize(("ended", "due"), [(NOW, {"good-1"}), (BORN, {"good-3"})])
def test_under_a_ttl_rule_for_all_an_object_takes_a_place_until_it_is_due(plan, ended, due):
    every = {"name": "ttl", "resource": "cm", "from": "object.data.ended", "ttl": "7d"}
    scene = [
        body | {"data": {"ended": rfc3339(time)}}
        for body, time in zip(results("good-1", "good-2", "good-3"), (NOW, NOW, ended), strict=True)
    ]
    assert {name for name, state in plan({"rules": [LIMIT, every]}, *scene).states.items() if state == "due"} == due


def test_another_rule_that_fails_on_a_newer_object_holds_the_older_one(plan):
    broken = FAILED | {"when": "object.data.missing == 'x'"}
    result = plan({"rules": [LIMIT, broken]}, *results("good-1", "good-2", "failed-1"))
    assert result.verdicts["good-1"] == ("held", "RuleError") and 'the rule "failed"' in result.items["good-1"].message


@pytest.mark.parametrize(("status", "marked"), [("uninstalled", 0), ("uninstalling", 0), ("deployed", 1)])
def test_a_release_of_which_only_the_history_is_left_takes_no_place(plan, status, marked):
    def record(name, status, created):
        labels = {"owner": "helm", "name": name, "version": "1", "status": status}
        return manifest("Secret", f"sh.helm.release.v1.{name}.v1", labels=labels, created=created)

    config = one_rule(resource="helm", keepNewest={"count": 1}) | {"helmReleases": True}
    result = plan(config, record("live", "deployed", BORN), record("newer", status, NOW))
    assert list(result.marks) == ["sh.helm.release.v1.live.v1"] * marked


@pytest.mark.parametrize("name", ["kube-root-ca.crt", "istio-ca-root-cert"])
@pytest.mark.parametrize("created", [BORN - days(1), NOW], ids=["oldest", "newest"])
def test_what_is_put_into_every_namespace_is_neither_deleted_nor_counted(plan, name, created):
    config = {"rules": [LIMIT | {"keepNewest": {"count": 1}}]}
    result = plan(config, *results("good-1", "good-2"), manifest("ConfigMap", name, created=created))
    assert result.states == {"good-1": "due"}


def owned(owner, *names):
    return [manifest("ConfigMap", name, created=NOW, metadata=objects.owned_by(owner)) for name in names]


@pytest.mark.parametrize(
    ("labels", "rules", "pushed_out"),
    [
        ({}, [], True),
        ({TTL: "2999-01-01"}, [], False),
        ({"result": "failed"}, [FAILED | {"resource": "jobs"}], False),
        ({}, [FAILED | {"resource": "jobs"}], True),
    ],
)
def test_what_goes_with_its_owner_takes_no_place(plan, labels, rules, pushed_out):
    job = manifest("Job", "job", labels=labels)
    result = plan({"rules": [LIMIT, *rules]}, job, *results("good-1"), *owned(job, "a", "b"))
    assert ("good-1" in result.states) == pushed_out


@pytest.mark.parametrize(
    "scope", [Scope(resources=frozenset(["configmaps"])), Scope(selector=Selector.parse("result!=failed"))]
)
def test_a_narrow_pass_sees_the_rule_that_deletes_an_owner(tmp_path, scope):
    job = manifest("Job", "job", labels={"result": "failed"})
    scene, config = [job, *results("good-1"), *owned(job, "a", "b")], {"rules": [LIMIT, FAILED | {"resource": "jobs"}]}
    assert "good-1" not in Decisions(tmp_path, scene, config, scope=scope).reasons


@pytest.mark.parametrize("manager", [application, kustomization])
@pytest.mark.parametrize(("ttl", "ttl_of_its_namespace"), [(None, None), ("2999-01-01", None), (None, "2999-01-01")])
def test_what_argo_cd_or_flux_will_delete_takes_no_place(plan, manager, ttl, ttl_of_its_namespace):
    old, *newer = results("good-1", "good-2", "good-3")
    namespace = manifest("Namespace", "gitops", labels=ttl_of_its_namespace and {TTL: ttl_of_its_namespace})
    result = plan({"rules": [LIMIT]}, old, *newer, namespace, manager(*newer, ttl=ttl))
    assert ("good-1" in result.states) == (not (ttl or ttl_of_its_namespace))


def test_the_dependents_of_one_expiring_owner_still_push_one_another_out(plan):
    job = manifest("Job", "job", labels={TTL: "2999-01-01"})
    assert plan({"rules": [LIMIT]}, job, *owned(job, "a", "b", "c")).states == {"job": "pending", "a": "due"}


def test_an_owner_that_cannot_be_read_holds_what_its_dependents_would_push_out(plan):
    job = manifest("Job", "job")
    result = plan({"rules": [LIMIT]}, job, *results("good-1"), *owned(job, "a", "b"), broken=["jobs.batch"])
    assert result.verdicts == {"good-1": ("held", "RuleError")}


@pytest.mark.parametrize(
    ("revisions", "replicas", "marked"),
    [
        ([1, 2, 3, 4], 0, {"web-0"}),
        ([5, 2, 3, 4], 0, {"web-1"}),
        ([5, 6, 3, 4], 0, {"web-2"}),
        ([5, 2, 3, 4, 6], 0, {"web-1", "web-2"}),
        ([5, 2, 3, 4, 6], 1, {"web-1", "web-2"}),
    ],
)
def test_the_recipe_keeps_the_two_newest_old_revisions_after_rollbacks(plan, revisions, replicas, marked):
    """`revisions` has each ReplicaSet's revision, in the order of their creation."""
    [recipe] = [config for config in docs.configs("reference/recipes.md") if "name: old-replicasets\n" in config]
    web = manifest("Deployment", "web", annotations={"deployment.kubernetes.io/revision": str(max(revisions))})
    replica_sets = [
        manifest(
            "ReplicaSet",
            f"web-{age}",
            annotations={"deployment.kubernetes.io/revision": str(revision)},
            created=BORN + days(age),
            metadata=objects.owned_by(web),
            spec={"replicas": replicas * (revision == max(revisions))},
        )
        for age, revision in enumerate(revisions)
    ]
    assert plan(yaml.safe_load(recipe), web, *replica_sets).marks.keys() == marked
