"""Expired objects that a guard holds, and Namespaces with their contents."""

from tests.faults.scenario import Fate
from tests.harness import objects
from tests.harness.kube import EXPIRED


def keep(s):
    s.add(s.pick("ConfigMap", "Gizmo"), "kept", Fate.STAYS, EXPIRED, labels={"sweeper/keep": s.pick("true", "", "no")})
    s.add("Secret", "not-kept", Fate.GOES, EXPIRED, labels={"sweeper/keep": "false"})


def protect(s):
    s.config["protect"] = {"namespaces": ["prod-*"], "resources": ["roles"]}
    s.add("Role", "protected", Fate.STAYS, EXPIRED)
    s.add("ConfigMap", "system", Fate.STAYS, EXPIRED, namespace=s.pick("kube-system", "kube-public"))


def inherited(s):
    s.add("Endpoints", "copy", Fate.STAYS, EXPIRED)
    owner = s.add("Deployment", "owner", Fate.STAYS, spec=objects.workload())
    owned = objects.owned_by(s.body(owner))
    s.add("ReplicaSet", "copy", Fate.STAYS, EXPIRED, namespace=owner.namespace, metadata=owned, spec=objects.workload())


def copied_by_an_operator(s):
    original = s.add("Lease", "original", Fate.STAYS, EXPIRED, labels=objects.KEEP)
    owned = objects.owned_by(s.body(original))
    s.add(s.pick("Secret", "Gizmo"), "copy", Fate.STAYS, EXPIRED, namespace=original.namespace, metadata=owned)


def helm_record(s):
    s.add("Secret", "", Fate.STAYS, EXPIRED, name="sh.helm.release.v1.unreadable.v1")


def guarded_namespace(s):
    purpose, labels = s.pick(("prod", None), ("kept", objects.KEEP))
    space = s.namespace(purpose, Fate.STAYS, s.pick(None, EXPIRED), labels=labels)
    s.add("ConfigMap", "sheltered", Fate.STAYS, EXPIRED, namespace=space.name)


def namespace_with_guarded_contents(s):
    space = s.namespace("shelter", Fate.STAYS, EXPIRED)
    kind, labels = s.pick(("ConfigMap", objects.KEEP), ("Gizmo", objects.KEEP), ("Role", None))
    s.add(kind, "precious", Fate.STAYS, namespace=space.name, labels=labels)
    s.add("Secret", "due", Fate.GOES, EXPIRED, namespace=space.name)


def due_namespace(s):
    """A Locker gets the in-use finalizer, which must not keep the Namespace for ever."""
    space = s.namespace("due", Fate.GOES, EXPIRED)
    s.add("ConfigMap", "contents", Fate.GOES, s.pick(None, EXPIRED), namespace=space.name)
    finalizers = s.pick([], ["sweeper/in-use"])
    s.add("Locker", "contents", Fate.GOES, namespace=space.name, metadata={"finalizers": finalizers})


FEATURES = [
    keep,
    protect,
    inherited,
    copied_by_an_operator,
    helm_record,
    guarded_namespace,
    namespace_with_guarded_contents,
    due_namespace,
]
