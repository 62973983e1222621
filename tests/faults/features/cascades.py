"""What the garbage collector would take along."""

from tests.faults.scenario import Fate
from tests.harness import objects
from tests.harness.kube import EXPIRED


def dependent(s, kind, fate, *owners, **body):
    references = [it for owner in owners for it in objects.owned_by(s.body(owner))["ownerReferences"]]
    references[1:] = [it | {"controller": False} for it in references[1:]]
    return s.add(
        kind, "dependent", fate, namespace=owners[0].namespace, metadata={"ownerReferences": references}, **body
    )


def generations(s):
    """The youngest of three decides for all."""
    for fate in (Fate.GOES, Fate.STAYS):
        child = dependent(s, "Secret", fate, s.add(s.pick("ConfigMap", "Secret"), "owner", fate, EXPIRED))
        dependent(s, "ConfigMap", fate, child, labels=objects.KEEP if fate is Fate.STAYS else None)


def dependent_in_use(s):
    used = dependent(s, "ConfigMap", Fate.STAYS, s.add("Secret", "owner", Fate.STAYS, EXPIRED))
    s.add("Pod", "user", Fate.STAYS, namespace=used.namespace, spec=objects.mounting(used.name))


def two_owners(s):
    """A second owner saves a dependent only if it stays. Shards never part them, since they share a namespace."""
    fate, ttl = s.pick((Fate.GOES, None), (Fate.STAYS, EXPIRED))
    first = s.add("ConfigMap", "first-owner", fate, EXPIRED)
    second = s.add("ConfigMap", "second-owner", Fate.STAYS, ttl, namespace=first.namespace)
    dependent(s, "Secret", Fate.STAYS, first, second, labels=objects.KEEP)


def to_be_restored(s):
    owner = s.add("ConfigMap", "restorable", Fate.GOES, EXPIRED, data={"state": "precious"})
    s.restorable += [owner, dependent(s, "ConfigMap", Fate.GOES, owner, data={"state": "precious"})]


FEATURES = [generations, dependent_in_use, two_owners, to_be_restored]
