"""Labels from an object's own fields, and labels on the objects that it points at."""

import pytest

from tests.harness.kube import EXPIRED
from tests.harness.servers import before, refuse

KYVERNO = """
backfill:
  - resource: generaterequests.kyverno.io
    labels: {generate.kyverno.io/policy-name: object.spec.policy}
  - resource: clusterpolicies.kyverno.io
    referenced: >
      object.spec.rules.filter(r, has(r.generate) && has(r.generate.clone)).map(r,
        {"kind": r.generate.kind, "namespace": r.generate.clone.namespace, "name": r.generate.clone.name})
    append: {generate.kyverno.io/clone-policy-name: object.metadata.name}
"""
POLICY, CLONED_BY = "generate.kyverno.io/policy-name", "generate.kyverno.io/clone-policy-name"


@pytest.fixture(autouse=True)
def kyverno(kube):
    kube.define("GenerateRequest", "kyverno.io")
    kube.define("ClusterPolicy", "kyverno.io", "Cluster")


def label(kube, kind, name, key):
    return kube.get(kind, name)["metadata"].get("labels", {}).get(key)


def test_labels_are_set_once_and_a_failure_stops_nothing(kube, sweeper, proxy):
    for name, spec in {"plain": "a", "edited": "b", "refused": "c", "long": "x" * 64, "number": 7}.items():
        kube.create("GenerateRequest", name, spec={"policy": spec})
    kube.create("GenerateRequest", "right", labels={POLICY: "d"}, spec={"policy": "d"})
    kube.create("GenerateRequest", "erring", spec={})
    kube.create("ConfigMap", "old", EXPIRED)
    proxy.on(
        "PATCH",
        "/edited",
        before(
            lambda: kube.patch(
                "GenerateRequest", "edited", {"metadata": {"labels": {"theirs": "1"}}, "spec": {"policy": "new"}}
            )
        ),
    )
    proxy.on("PATCH", "/refused", refuse(422))
    first = sweeper("backfill", "-o", "json", config=KYVERNO, code=4)
    assert {name: state for name, _, state in first.changes} == {
        "plain": "applied",
        "edited": "planned",
        "refused": "failed",
        **dict.fromkeys(["long", "number", "erring"], "invalid"),
    }
    assert [
        label(kube, "GenerateRequest", *it) for it in [("edited", POLICY), ("edited", "theirs"), ("long", POLICY)]
    ] == [None, "1", None], "the plan showed another value"
    assert kube.alive("ConfigMap", "old")

    proxy.clear()
    assert ("refused", "label", "applied") in sweeper.run("--no-events", config=KYVERNO).changes
    assert [it.method for it in proxy.writes] == ["DELETE", "PATCH", "PATCH"]
    assert label(kube, "GenerateRequest", "edited", POLICY) == "new"
    proxy.clear()
    sweeper.run(config=KYVERNO)
    assert proxy.writes == []


def test_append_adds_each_value_once(kube, sweeper, proxy, everywhere):
    def policy(name, *sources):
        clones = [
            {"generate": {"kind": "Secret", "clone": {"namespace": kube.namespace, "name": it}}} for it in sources
        ]
        kube.create("ClusterPolicy", name, spec={"rules": [{"validate": {}}, *clones]})

    a, b = f"{kube.namespace}a", f"{kube.namespace}b"
    unselected = kube.within(kube.namespace, {})
    unselected.create("Secret", "shared", EXPIRED, {CLONED_BY: f"{a}-longer"})
    unselected.create("Secret", "full", labels={CLONED_BY: "x" * 60})
    policy(a, "shared", "shared", "missing", "full")
    policy(b, "shared")
    policy(f"{kube.namespace}c", "..")
    assert ("shared", "label", "planned") in sweeper(
        "backfill", *everywhere, "--dry-run", "-o", "json", config=KYVERNO
    ).changes
    assert proxy.writes == []
    proxy.on("PATCH", "/shared", before(lambda: kube.label("Secret", "shared", {CLONED_BY: f"{a}-longer_theirs"})))
    assert ("shared", "label", "planned") in sweeper.run(*everywhere, config=KYVERNO).changes
    result = sweeper.run(*everywhere, config=KYVERNO)
    assert label(kube, "Secret", "shared", CLONED_BY) == f"{a}-longer_theirs_{a}_{b}"
    assert label(kube, "Secret", "full", CLONED_BY) == "x" * 60
    assert sorted(result.changes) == [
        ("full", "label", "invalid"),
        ("shared", "label", "applied"),
        (f"{kube.namespace}c", "label", "invalid"),
    ]
    assert result.states == {}, "being pointed at must not bring an object into the sweep"
    proxy.clear()
    sweeper.run(*everywhere, config=KYVERNO)
    assert proxy.writes == []
