"""The keys of a rule that look beyond the object, and holds."""

from tests.faults.features.cascades import dependent
from tests.faults.features.deadlines import FUTURE, MARK, PAST, marked
from tests.faults.scenario import Fate
from tests.harness import objects
from tests.harness.kube import EXPIRED


def _rule(s, name, resource, **keys):
    """Returns the labels that it selects."""
    s.configure("rules", {"name": name, "resource": resource, "selector": f"rule={name}", "ttl": "7d"} | keys)
    return {"rule": name}


def unused(s):
    labels = _rule(s, "unused", "configmaps", unused=True)
    marked(s, "ConfigMap", "unused", Fate.GOES, labels=labels)
    used = marked(s, "ConfigMap", "unused", Fate.STAYS, labels=labels)
    kind, spec = s.pick(("Pod", objects.mounting(used.name)), ("Gizmo", {"config": used.name}))
    s.add(kind, "user", Fate.STAYS, namespace=used.namespace, spec=spec)
    used.fields = {MARK: None}


def keep_newest(s):
    """Within one second, the later name counts as the newer."""
    labels, home = _rule(s, "history", "secrets", keepNewest={"count": 2}), s.home()
    for number, fate in enumerate((Fate.GOES, Fate.STAYS, Fate.STAYS)):
        marked(s, "Secret", "history", fate, labels=labels, namespace=home, name=s.name(f"run{number}"))


def counted_from(s):
    labels = _rule(s, "finished", "gizmos", ttl="0s", **{"from": "timestamp(object.spec.finished)"})
    for fate, spec in ((Fate.GOES, {"finished": PAST}), (Fate.STAYS, s.pick({"finished": FUTURE}, {"running": True}))):
        s.add("Gizmo", "finished", fate, labels=labels, spec=spec)


def related(s):
    pods = {"name": "pods", "resource": "pods", "labels": "{'serves': object.metadata.name}"}
    labels = _rule(s, "unserved", "gizmos", related=[pods], when="size(pods) == 0")
    marked(s, "Gizmo", "unserved", Fate.GOES, labels=labels)
    served = marked(s, "Gizmo", "unserved", Fate.STAYS, labels=labels)
    s.add("Pod", "server", Fate.STAYS, namespace=served.namespace, labels={"serves": served.name}, spec=objects.pod())


def holds(s):
    """One object matches, one does not, one makes the expression fail, and one would be taken along."""
    entry = {"name": "pinned", "resource": "configmaps", "selector": "pinnable", "when": "object.data.pinned == 'yes'"}
    s.configure("holds", entry)
    for fate, data in ((Fate.STAYS, {"pinned": "yes"}), (Fate.GOES, {"pinned": "no"}), (Fate.STAYS, {"other": ""})):
        s.add("ConfigMap", "pinnable", fate, EXPIRED, labels={"pinnable": "yes"}, data=data)
    owner = s.add("Secret", "owner", Fate.STAYS, EXPIRED)
    dependent(s, "ConfigMap", Fate.STAYS, owner, labels={"pinnable": "yes"}, data={"pinned": "yes"})


def freeze(s):
    s.configure("holds", {"name": "freeze", "namespaceSelector": "frozen"})
    space = s.namespace("frozen", Fate.STAYS, labels={"frozen": "yes"})
    s.add("Secret", "frozen", Fate.STAYS, EXPIRED, namespace=space.name)


FEATURES = [unused, keep_newest, counted_from, related, holds, freeze]
