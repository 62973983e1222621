"""Labelled objects, and the guards and holds that spare them."""

from datetime import timedelta
from functools import partial

from tests.generated.trial import LAST_MINUTE
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.objects import KEEP
from tests.simulation.clock import START
from tests.simulation.scene import AGE


def labels(s):
    for _ in range(s.dice.randint(2, 5)):
        s.add(s.dice.choice(["Lease", "ConfigMap"]), goes=True, ttl=s.dice.choice([EXPIRED, "2021-01-01"]))
    s.add("Lease", goes=False, ttl=s.dice.choice(["30d", "10ay"]))
    s.add("Lease", goes=False, ttl=EXPIRED, labels=KEEP)


def reprieved(s):
    thing, change = s.add("Lease", goes=True, ttl=EXPIRED), s.dice.choice([KEEP, {TTL: "30d"}, {TTL: None}])
    s.races["DELETE", thing.uid] = lambda: s.patch(thing, {"metadata": {"labels": change}}) and s.spare(thing)


def namespace_kept_late(s):
    home = s.namespace(goes=False)
    inside = [s.add("Lease", home, goes=True, ttl="2022-01-01") for _ in range(3)]
    s.later(partial(s.patch, s.named(home), {"metadata": {"labels": KEEP}}), *inside)


def used_late(s):
    used = s.add("ConfigMap", goes=True, ttl="2022-01-01")
    s.later(partial(s.add, "Pod", used.namespace, goes=False, spec=objects.mounting(used.name)), used)


def contents_kept_late(s):
    home = s.namespace(goes=True, delayed_by=["secrets"])
    inside = s.add("ConfigMap", home, goes=True, delayed_by=["secrets"])
    s.later(partial(s.patch, inside, {"metadata": {"labels": KEEP}}), inside, s.named(home))


def holds(s):
    """One entry matches, one does not, and one fails."""
    s.configure("holds", {"name": "pinned", "selector": "pinnable", "when": "object.data.pinned == 'yes'"})
    for data in ({"pinned": "yes"}, {"pinned": "no"}, {"other": ""}):
        s.add("ConfigMap", goes=data == {"pinned": "no"}, ttl=EXPIRED, labels={"pinnable": "yes"}, data=data)


def frozen_late(s):
    s.configure("holds", {"name": "freeze", "namespaceSelector": "frozen"})
    home = s.namespace(goes=False)
    inside = [s.add("Lease", home, goes=True, ttl="2022-01-01") for _ in range(2)]
    s.later(partial(s.patch, s.named(home), {"metadata": {"labels": {"frozen": "yes"}}}), *inside)


def contents_held_late(s):
    s.configure("holds", {"name": "audit", "resource": "gizmos", "selector": "audited"})
    home = s.namespace(goes=True, delayed_by=["secrets"])
    inside = s.add("Gizmo", home, goes=True, delayed_by=["secrets"])
    s.later(partial(s.patch, inside, {"metadata": {"labels": {"audited": "yes"}}}), inside, s.named(home))


def window_closes(s):
    """Nothing in the cluster changes, only the time."""
    closes = AGE + s.dice.choice((5, 30))
    when = f"time >= timestamp('{(START + timedelta(seconds=closes)).isoformat()}')"
    s.configure("holds", {"name": "window", "selector": "windowed", "when": when})
    s.add("Lease", goes=True, ttl="2022-01-01", labels={"windowed": "yes"}).spared_from = closes + LAST_MINUTE


LATE_CHANGES = [namespace_kept_late, used_late, contents_kept_late, frozen_late, contents_held_late, window_closes]
FEATURES = [reprieved, holds]
