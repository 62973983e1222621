"""Owners, and the dependents that the garbage collector would delete with them."""

from functools import partial

from tests.harness import objects
from tests.harness.kube import EXPIRED
from tests.harness.objects import KEEP
from tests.simulation.scene import MAY_GO


def _dependent(scene, kind, *owners, **more):
    references = [objects.owned_by(scene.body(owner))["ownerReferences"][0] for owner in owners]
    references[1:] = [reference | {"controller": False} for reference in references[1:]]
    return scene.add(kind, owners[0].namespace, metadata={"ownerReferences": references}, **more)


def owned(scene):
    """A keep label on the grandchild holds both of its ancestors."""
    for kept in (False, True):
        owner = scene.add("Lease", goes=not kept, ttl=EXPIRED)
        child = _dependent(scene, "Gizmo", owner, goes=not kept, ttl=scene.dice.choice((None, EXPIRED)))
        _dependent(scene, "ConfigMap", child, goes=not kept, labels=KEEP if kept else None)


def orphaned(scene):
    owner = scene.add("Lease", goes=True, ttl=EXPIRED, annotations={"cleanup.kyverno.io/propagation-policy": "Orphan"})
    _dependent(scene, "ConfigMap", owner, goes=False, labels=KEEP)


def one_of_two_owners(scene):
    due = scene.add("Lease", goes=True, ttl=EXPIRED)
    _dependent(scene, "ConfigMap", due, scene.add("Lease", due.namespace, goes=False), goes=False, labels=KEEP)


def both_owners(scene):
    """Either owner could go alone, but deleting both would delete a dependent that has to stay."""
    home = scene.dice.choice(scene.homes)
    owners = [scene.add("Lease", home, goes=True, ttl=EXPIRED) for _ in range(2)]
    for owner in owners:
        owner.spared_from = MAY_GO
    kept = scene.dice.random() < 0.5
    shared = _dependent(scene, "ConfigMap", *owners, goes=False, labels=KEEP if kept else None)
    if not kept:
        scene.add("Pod", home, goes=False, spec=objects.mounting(shared.name))


def dependent_in_use(scene):
    for goes in (False, True):
        owner = scene.add("Lease", goes=goes, ttl=EXPIRED)
        used = _dependent(scene, "ConfigMap", owner, goes=goes)
        pod = scene.add(
            "Pod", used.namespace, goes=goes, ttl=EXPIRED if goes else None, spec=objects.mounting(used.name)
        )
        owner.follows(pod)
        used.follows(pod)


def dependent_needed_late(scene):
    scene.configure("holds", {"name": "lent", "resource": "configmaps", "selector": "lent"})
    owner = scene.add("Lease", goes=True, ttl="2022-01-01")
    child = _dependent(scene, "ConfigMap", owner, goes=True)
    changes = [
        partial(scene.patch, child, {"metadata": {"labels": KEEP}}),
        partial(scene.patch, child, {"metadata": {"labels": {"lent": "yes"}}}),
        partial(scene.add, "Pod", child.namespace, goes=False, spec=objects.mounting(child.name)),
    ]
    scene.later(scene.dice.choice(changes), owner, child)


LATE_CHANGES = [dependent_needed_late]
FEATURES = [owned, orphaned, one_of_two_owners, both_owners, dependent_in_use]
