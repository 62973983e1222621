"""Objects that others use, by a built-in or a declared reference."""

from functools import partial

from tests.faults.features.deadlines import FOREIGN_FINALIZER
from tests.faults.scenario import Fate
from tests.harness import objects
from tests.harness.kube import EXPIRED

IN_USE = "sweeper/in-use"


def built_in(s):
    for fate in (Fate.STAYS, Fate.GOES):
        kind = s.pick("ConfigMap", "Secret", "ServiceAccount")
        used = s.add(kind, "used", fate, EXPIRED)
        pod = {
            "ConfigMap": objects.mounting(used.name),
            "Secret": objects.pod(imagePullSecrets=[{"name": used.name}]),
            "ServiceAccount": objects.pod(serviceAccountName=used.name),
        }[kind]
        user, spec = s.pick(("Pod", pod), ("Deployment", objects.workload(pod, replicas=0)), ("Job", objects.job(pod)))
        ttl = EXPIRED if fate is Fate.GOES else None
        used.outlives = [s.add(user, "user", fate, ttl, namespace=used.namespace, spec=spec)]


def declared(s):
    for target, key in (("secrets", "secret"), ("lockers", "locker"), ("blueprints", "blueprint")):
        reference = {"target": target, "from": "renters", "when": f"has(object.spec.{key})"}
        s.configure("references", reference | {"name": f"object.spec.{key}", "finalizer": target != "secrets"})
    secret = s.add("Secret", "rented", Fate.STAYS, EXPIRED)
    s.add("Renter", "renter", Fate.STAYS, namespace=secret.namespace, spec={"secret": secret.name})


def finalizers(s):
    def rented(purpose, fate, renter_fate, ttl=None, **body):
        it = s.add(s.pick("Locker", "Blueprint"), purpose, fate, ttl, **body)
        renter_ttl, spec = EXPIRED if renter_fate is Fate.GOES else None, {it.kind.lower(): it.name}
        it.outlives = [s.add("Renter", "renter", renter_fate, renter_ttl, namespace=it.namespace, spec=spec)]
        it.finalizers = [IN_USE]
        return it

    rented("rented", Fate.STAYS, Fate.STAYS, EXPIRED)
    rented("vacated", Fate.GOES, Fate.GOES, EXPIRED)
    s.delete(rented("deleted-in-use", Fate.LINGERS, Fate.STAYS, metadata={"finalizers": [IN_USE]}))
    s.delete(rented("deleted-and-vacated", Fate.GOES, Fate.GOES, metadata={"finalizers": [IN_USE]}))

    raced = s.add("Blueprint", "gains-a-finalizer", Fate.STAYS)
    raced.finalizers = [FOREIGN_FINALIZER, IN_USE]
    s.race("PATCH", raced, partial(s.patch, raced, {"metadata": {"finalizers": [FOREIGN_FINALIZER]}}))


FEATURES = [built_in, declared, finalizers]
