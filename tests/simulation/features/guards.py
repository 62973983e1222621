"""Labelled objects, and the guards and holds that spare them."""

from datetime import timedelta
from functools import partial

from tests.generated.trial import LAST_MINUTE
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.objects import KEEP
from tests.simulation.clock import START
from tests.simulation.scene import AGE


def labels(scene):
    for _ in range(scene.dice.randint(2, 5)):
        scene.add(scene.dice.choice(["Lease", "ConfigMap"]), goes=True, ttl=scene.dice.choice([EXPIRED, "2021-01-01"]))
    scene.add("Lease", goes=False, ttl=scene.dice.choice(["30d", "10ay"]))
    scene.add("Lease", goes=False, ttl=EXPIRED, labels=KEEP)


def reprieved(scene):
    thing, change = scene.add("Lease", goes=True, ttl=EXPIRED), scene.dice.choice([KEEP, {TTL: "30d"}, {TTL: None}])
    scene.races["DELETE", thing.uid] = lambda: (
        scene.patch(thing, {"metadata": {"labels": change}}) and scene.spare(thing)
    )


def namespace_kept_late(scene):
    home = scene.namespace(goes=False)
    inside = [scene.add("Lease", home, goes=True, ttl="2022-01-01") for _ in range(3)]
    scene.later(partial(scene.patch, scene.named(home), {"metadata": {"labels": KEEP}}), *inside)


def used_late(scene):
    used = scene.add("ConfigMap", goes=True, ttl="2022-01-01")
    scene.later(partial(scene.add, "Pod", used.namespace, goes=False, spec=objects.mounting(used.name)), used)


def contents_kept_late(scene):
    home = scene.namespace(goes=True, delayed_by=["secrets"])
    inside = scene.add("ConfigMap", home, goes=True, delayed_by=["secrets"])
    scene.later(partial(scene.patch, inside, {"metadata": {"labels": KEEP}}), inside, scene.named(home))


def holds(scene):
    """One entry matches, one does not, and one fails."""
    scene.configure("holds", {"name": "pinned", "selector": "pinnable", "when": "object.data.pinned == 'yes'"})
    for data in ({"pinned": "yes"}, {"pinned": "no"}, {"other": ""}):
        scene.add("ConfigMap", goes=data == {"pinned": "no"}, ttl=EXPIRED, labels={"pinnable": "yes"}, data=data)


def frozen_late(scene):
    scene.configure("holds", {"name": "freeze", "namespaceSelector": "frozen"})
    home = scene.namespace(goes=False)
    inside = [scene.add("Lease", home, goes=True, ttl="2022-01-01") for _ in range(2)]
    scene.later(partial(scene.patch, scene.named(home), {"metadata": {"labels": {"frozen": "yes"}}}), *inside)


def contents_held_late(scene):
    scene.configure("holds", {"name": "audit", "resource": "gizmos", "selector": "audited"})
    home = scene.namespace(goes=True, delayed_by=["secrets"])
    inside = scene.add("Gizmo", home, goes=True, delayed_by=["secrets"])
    scene.later(partial(scene.patch, inside, {"metadata": {"labels": {"audited": "yes"}}}), inside, scene.named(home))


def window_closes(scene):
    """Nothing in the cluster changes, only the time."""
    closes = AGE + scene.dice.choice((5, 30))
    when = f"time >= timestamp('{(START + timedelta(seconds=closes)).isoformat()}')"
    scene.configure("holds", {"name": "window", "selector": "windowed", "when": when})
    scene.add("Lease", goes=True, ttl="2022-01-01", labels={"windowed": "yes"}).spared_from = closes + LAST_MINUTE


LATE_CHANGES = [namespace_kept_late, used_late, contents_kept_late, frozen_late, contents_held_late, window_closes]
FEATURES = [reprieved, holds]
