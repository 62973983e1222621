"""What the garbage collector would take along."""

from functools import partial

from tests.harness import objects
from tests.harness.kube import EXPIRED
from tests.harness.objects import KEEP
from tests.simulation.scene import MAY_GO


def _dependent(s, kind, *owners, **more):
    references = [it for owner in owners for it in objects.owned_by(s.body(owner))["ownerReferences"]]
    references[1:] = [it | {"controller": False} for it in references[1:]]
    return s.add(kind, owners[0].namespace, metadata={"ownerReferences": references}, **more)


def owned(s):
    """The youngest of three generations decides for all."""
    for kept in (False, True):
        owner = s.add("Lease", goes=not kept, ttl=EXPIRED)
        child = _dependent(s, "Gizmo", owner, goes=not kept, ttl=s.dice.choice((None, EXPIRED)))
        _dependent(s, "ConfigMap", child, goes=not kept, labels=KEEP if kept else None)


def orphaned(s):
    owner = s.add("Lease", goes=True, ttl=EXPIRED, annotations={"cleanup.kyverno.io/propagation-policy": "Orphan"})
    _dependent(s, "ConfigMap", owner, goes=False, labels=KEEP)


def one_of_two_owners(s):
    due = s.add("Lease", goes=True, ttl=EXPIRED)
    _dependent(s, "ConfigMap", due, s.add("Lease", due.namespace, goes=False), goes=False, labels=KEEP)


def both_owners(s):
    """Either could go alone, but together they would take along what has to stay."""
    home = s.dice.choice(s.homes)
    owners = [s.add("Lease", home, goes=True, ttl=EXPIRED) for _ in range(2)]
    for owner in owners:
        owner.spared_from = MAY_GO
    kept = s.dice.random() < 0.5
    shared = _dependent(s, "ConfigMap", *owners, goes=False, labels=KEEP if kept else None)
    if not kept:
        s.add("Pod", home, goes=False, spec=objects.mounting(shared.name))


def dependent_in_use(s):
    for goes in (False, True):
        owner = s.add("Lease", goes=goes, ttl=EXPIRED)
        used = _dependent(s, "ConfigMap", owner, goes=goes)
        pod = s.add("Pod", used.namespace, goes=goes, ttl=EXPIRED if goes else None, spec=objects.mounting(used.name))
        owner.follows(pod)
        used.follows(pod)


def dependent_needed_late(s):
    s.configure("holds", {"name": "lent", "resource": "configmaps", "selector": "lent"})
    owner = s.add("Lease", goes=True, ttl="2022-01-01")
    child = _dependent(s, "ConfigMap", owner, goes=True)
    changes = [
        partial(s.patch, child, {"metadata": {"labels": KEEP}}),
        partial(s.patch, child, {"metadata": {"labels": {"lent": "yes"}}}),
        partial(s.add, "Pod", child.namespace, goes=False, spec=objects.mounting(child.name)),
    ]
    s.later(s.dice.choice(changes), owner, child)


LATE_CHANGES = [dependent_needed_late]
FEATURES = [owned, orphaned, one_of_two_owners, both_owners, dependent_in_use]
