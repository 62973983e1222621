"""Each key of a rule, and the changes that make an object stop matching."""

from functools import partial

from tests.harness import objects
from tests.simulation.scene import AGE, MAY_GO


def _rule(s, name, resource, **keys):
    """Returns the labels that it selects."""
    s.configure("rules", {"name": name, "resource": resource, "selector": f"rule={name}", "ttl": "7d"} | keys)
    return {"rule": name}


def _marked(s, kind, namespace=None, *, goes, labels, **body):
    """Its mark has run out. If it stays, that is because the rule no longer matches."""
    thing = s.add(kind, namespace, goes=goes, labels=labels, annotations={"sweeper/rule": labels["rule"]}, **body)
    created = s.body(thing)["metadata"]["creationTimestamp"]  # An earlier mark would count as a copy.
    s.patch(thing, {"metadata": {"labels": {"sweeper/expires": created.replace(":", "")}}})
    thing.ends_marked = False
    return thing


def when(s):
    labels = _rule(s, "idle", "configmaps", when="object.data.idle == 'yes'")
    s.add("ConfigMap", goes=False, labels=labels, data={"idle": "yes"}).ends_marked = True
    late = s.add("ConfigMap", goes=False, labels=labels, data={"idle": "no"})
    s.edits.append(partial(s.patch, late, {"data": {"idle": "yes"}}))
    woken = _marked(s, "ConfigMap", goes=True, labels=labels, data={"idle": "yes"})
    s.races["DELETE", woken.uid] = lambda: s.patch(woken, {"data": {"idle": "no"}}) and s.spare(woken)


def unused(s):
    labels = _rule(s, "unused", "configmaps", unused=True)

    def use(thing):
        kind, spec = s.dice.choice((("Pod", objects.mounting(thing.name)), ("Gizmo", {"config": thing.name})))
        return s.add(kind, thing.namespace, goes=False, spec=spec)

    s.add("ConfigMap", goes=False, labels=labels).ends_marked = True
    use(_marked(s, "ConfigMap", goes=False, labels=labels))
    _marked(s, "ConfigMap", goes=True, labels=labels)
    late = _marked(s, "ConfigMap", goes=True, labels=labels)
    s.later(partial(use, late), late)


def keep_newest(s):
    """Within one second, the later name counts as the newer."""
    labels = _rule(s, "history", "leases", keepNewest={"count": 2, "by": "object.metadata.labels.series"})
    home = s.dice.choice(s.homes)
    runs = [
        _marked(s, "Lease", home, goes=name in ("a1", "a2"), labels=labels | {"series": name[0]}, name=name)
        for name in ("a1", "a2", "a3", "a4", "b1")
    ]

    def remove_newest():
        # If a2 is gone already, a1 is now one of the newest two.
        runs[0].spared_from = MAY_GO
        return s.remove(runs[3])

    s.later(remove_newest, runs[1])


def counted_from(s):
    labels = _rule(s, "finished", "gizmos", ttl=f"{AGE}s", **{"from": "timestamp(object.spec.finished)"})
    past, future = {"finished": "2020-01-01T00:00:00Z"}, {"finished": "2999-01-01T00:00:00Z"}
    for spec in (past, future, {}):
        s.add("Gizmo", goes=spec is past, labels=labels, spec=spec).ends_marked = False
    rerun = s.add("Gizmo", goes=True, labels=labels, spec=past)
    s.races["DELETE", rerun.uid] = lambda: s.patch(rerun, {"spec": future}) and s.spare(rerun)


def related(s):
    pods = {"name": "pods", "resource": "pods", "labels": "{'serves': object.metadata.name}"}
    labels = _rule(s, "unserved", "leases", related=[pods], when="size(pods) == 0")

    def serve(thing):
        return s.add("Pod", thing.namespace, goes=False, labels={"serves": thing.name}, spec=objects.pod())

    serve(_marked(s, "Lease", goes=False, labels=labels))
    _marked(s, "Lease", goes=True, labels=labels)
    late = _marked(s, "Lease", goes=True, labels=labels)
    s.later(partial(serve, late), late)


def by_namespace(s):
    choices = ({"namespaceSelector": "env=sandbox"}, {"when": "namespaceObject.metadata.labels.env == 'sandbox'"})
    labels = _rule(s, "sandbox", "leases", **s.dice.choice(choices))
    sandbox, live = (s.namespace(goes=False, labels={"env": env}) for env in ("sandbox", "live"))
    _marked(s, "Lease", live, goes=False, labels=labels)
    inside = [_marked(s, "Lease", sandbox, goes=True, labels=labels) for _ in range(2)]
    s.later(partial(s.patch, s.named(sandbox), {"metadata": {"labels": {"env": "live"}}}), *inside)


LATE_CHANGES = [unused, keep_newest, related, by_namespace]
FEATURES = [when, counted_from]
