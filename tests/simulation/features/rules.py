"""Each key of a rule, and the changes that make an object stop matching."""

from functools import partial

from tests.harness import objects
from tests.simulation.scene import AGE, MAY_GO


def _rule(scene, name, resource, **keys):
    """Returns the labels that it selects."""
    scene.configure("rules", {"name": name, "resource": resource, "selector": f"rule={name}", "ttl": "7d"} | keys)
    return {"rule": name}


def _marked(scene, kind, namespace=None, *, goes, labels, **body):
    """Its mark has run out. If it stays, that is because the rule no longer matches."""
    thing = scene.add(kind, namespace, goes=goes, labels=labels, annotations={"sweeper/rule": labels["rule"]}, **body)
    created = scene.body(thing)["metadata"]["creationTimestamp"]  # An earlier mark would count as a copy.
    scene.patch(thing, {"metadata": {"labels": {"sweeper/expires": created.replace(":", "")}}})
    thing.ends_marked = False
    return thing


def when(scene):
    labels = _rule(scene, "idle", "configmaps", when="object.data.idle == 'yes'")
    scene.add("ConfigMap", goes=False, labels=labels, data={"idle": "yes"}).ends_marked = True
    late = scene.add("ConfigMap", goes=False, labels=labels, data={"idle": "no"})
    scene.edits.append(partial(scene.patch, late, {"data": {"idle": "yes"}}))
    woken = _marked(scene, "ConfigMap", goes=True, labels=labels, data={"idle": "yes"})
    scene.races["DELETE", woken.uid] = lambda: scene.patch(woken, {"data": {"idle": "no"}}) and scene.spare(woken)


def unused(scene):
    labels = _rule(scene, "unused", "configmaps", unused=True)

    def use(thing):
        kind, spec = scene.dice.choice((("Pod", objects.mounting(thing.name)), ("Gizmo", {"config": thing.name})))
        return scene.add(kind, thing.namespace, goes=False, spec=spec)

    scene.add("ConfigMap", goes=False, labels=labels).ends_marked = True
    use(_marked(scene, "ConfigMap", goes=False, labels=labels))
    _marked(scene, "ConfigMap", goes=True, labels=labels)
    late = _marked(scene, "ConfigMap", goes=True, labels=labels)
    scene.later(partial(use, late), late)


def keep_newest(scene):
    """Within one second, the later name counts as the newer."""
    labels = _rule(scene, "history", "leases", keepNewest={"count": 2, "by": "object.metadata.labels.series"})
    home = scene.dice.choice(scene.homes)
    runs = [
        _marked(scene, "Lease", home, goes=name in ("a1", "a2"), labels=labels | {"series": name[0]}, name=name)
        for name in ("a1", "a2", "a3", "a4", "b1")
    ]

    def remove_newest():
        # If a2 is gone already, a1 is now one of the newest two.
        runs[0].spared_from = MAY_GO
        return scene.remove(runs[3])

    scene.later(remove_newest, runs[1])


def counted_from(scene):
    labels = _rule(scene, "finished", "gizmos", ttl=f"{AGE}s", **{"from": "timestamp(object.spec.finished)"})
    past, future = {"finished": "2020-01-01T00:00:00Z"}, {"finished": "2999-01-01T00:00:00Z"}
    for spec in (past, future, {}):
        scene.add("Gizmo", goes=spec is past, labels=labels, spec=spec).ends_marked = False
    rerun = scene.add("Gizmo", goes=True, labels=labels, spec=past)
    scene.races["DELETE", rerun.uid] = lambda: scene.patch(rerun, {"spec": future}) and scene.spare(rerun)


def related(scene):
    pods = {"name": "pods", "resource": "pods", "labels": "{'serves': object.metadata.name}"}
    labels = _rule(scene, "unserved", "leases", related=[pods], when="size(pods) == 0")

    def serve(thing):
        return scene.add("Pod", thing.namespace, goes=False, labels={"serves": thing.name}, spec=objects.pod())

    serve(_marked(scene, "Lease", goes=False, labels=labels))
    _marked(scene, "Lease", goes=True, labels=labels)
    late = _marked(scene, "Lease", goes=True, labels=labels)
    scene.later(partial(serve, late), late)


def by_namespace(scene):
    choices = ({"namespaceSelector": "env=sandbox"}, {"when": "namespaceObject.metadata.labels.env == 'sandbox'"})
    labels = _rule(scene, "sandbox", "leases", **scene.dice.choice(choices))
    sandbox, live = (scene.namespace(goes=False, labels={"env": env}) for env in ("sandbox", "live"))
    _marked(scene, "Lease", live, goes=False, labels=labels)
    inside = [_marked(scene, "Lease", sandbox, goes=True, labels=labels) for _ in range(2)]
    scene.later(partial(scene.patch, scene.named(sandbox), {"metadata": {"labels": {"env": "live"}}}), *inside)


LATE_CHANGES = [unused, keep_newest, related, by_namespace]
FEATURES = [when, counted_from]
