"""Seeded random ownership graphs: what the model predicts is what Kubernetes' garbage collector then deletes."""

import random

from sweeper.decide.cascade.removals import everything_with
from tests.harness import objects
from tests.harness.deciding import Decisions
from tests.harness.kube import EXPIRED, eventually

KINDS = ("ConfigMap", "Secret", "Lease", "Role", "ClusterRole")
GRAPHS, NODES = 24, 8


class Graph:
    """Node 0 is expired. Any node may own any other that Kubernetes allows, so there are cycles and second owners."""

    def __init__(self, seed, kube):
        dice = random.Random(seed)
        self.names = [f"{kube.namespace}-{seed}-{node}" for node in range(NODES)]
        self.kinds = [dice.choice(KINDS) for _ in range(NODES)]
        self.policy = dice.choice(["Background"] * 4 + ["Foreground", "Orphan"])
        self.kept = dice.sample(range(1, NODES), 2)
        self.owners = [self._owners_of(node, dice) for node in range(NODES)]
        # With a second owner or another policy, whether an owner orphans in time is a race.
        sole = [it for it in range(1, NODES) if all(len(owners) == 1 for owners in self.owners if it in owners)]
        self.orphaning = dice.sample(sole, min(len(sole), dice.randrange(2))) if self.policy == "Background" else []

    def _owners_of(self, node, dice):
        allowed = [it for it in range(NODES) if it != node and (self.kinds[node] != "ClusterRole" or self._wide(it))]
        earlier = [it for it in allowed if it < node]
        first = dice.sample(earlier, min(len(earlier), 1))
        return sorted({*first, *dice.sample(allowed, min(len(allowed), dice.choice([0, 0, 1])))})

    def _wide(self, node):
        return self.kinds[node] == "ClusterRole"

    def create(self, kube):
        policy = {"cleanup.kyverno.io/propagation-policy": self.policy}
        made = [kube.create(self.kinds[0], self.names[0], EXPIRED, annotations=policy)]
        for node in range(1, NODES):
            labels, finalizers = objects.KEEP if node in self.kept else None, ["orphan"] * (node in self.orphaning)
            made.append(
                kube.create(self.kinds[node], self.names[node], None, labels, metadata={"finalizers": finalizers})
            )
        for node, owners in enumerate(self.owners):
            references = [objects.owned_by(made[it])["ownerReferences"][0] | {"controller": False} for it in owners]
            kube.patch(self.kinds[node], self.names[node], {"metadata": {"ownerReferences": references}})


def existing(kube):
    """By name."""
    lists = {kind: kube.call("GET", f"{kube.path(kind)}?labelSelector=test={kube.namespace}") for kind in KINDS}
    return {
        it["metadata"]["name"]: it | {"apiVersion": found["apiVersion"], "kind": kind}
        for kind, found in lists.items()
        for it in found["items"]
    }


def at_rest(kube):
    """The names that exist, once the collector has nothing left to do."""
    found = [it["metadata"] for it in existing(kube).values()]
    names = {it["name"] for it in found}
    owners = {owner["name"] for it in found for owner in it.get("ownerReferences", ())}
    return owners <= names and not any("deletionTimestamp" in it for it in found) and names


def wait_for_the_collector_to_see_everything(kube):
    """It watches each kind in order, so it has seen all that came before an object that it deletes."""
    absent = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "absent", "uid": kube.namespace}}
    for kind in KINDS:
        kube.create(kind, f"{kube.namespace}-last", metadata=objects.owned_by(absent))
    eventually(lambda: at_rest(kube))


def test_the_model_and_the_guards_predict_what_is_deleted(kube, sweeper, everywhere, tmp_path):
    graphs = [Graph(seed, kube) for seed in range(GRAPHS)]
    for graph in graphs:
        graph.create(kube)
    wait_for_the_collector_to_see_everything(kube)
    before = existing(kube)
    decided = Decisions(tmp_path, before.values())
    roots = [decided.object(before[graph.names[0]]) for graph in graphs]
    trees = decided.settle(lambda world: [everything_with(root, world) for root in roots])
    flags = *everywhere, "-r", ",".join(KINDS)
    guarded = sweeper.plan(*flags)

    sweeper.run(*flags, config={"protect": {"along": "none"}})
    deleted = before.keys() - eventually(lambda: at_rest(kube))

    assert {node.obj.name for tree in trees for node in tree.nodes.values()} == deleted
    harmful = {it.names[0] for it in graphs if any(it.names[node] in deleted for node in it.kept)}
    assert {name for name, state in guarded.states.items() if state == "held"} == harmful
    assert 5 < len(harmful) < GRAPHS - 5
