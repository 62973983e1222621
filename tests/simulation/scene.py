"""One seed's cluster, what others do to it, and what must become of each object. No part of `decide` is asked."""

import base64
import gzip
import itertools
import json
import math
import random
from dataclasses import dataclass
from functools import partial

from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.objects import KEEP

LAST_MINUTE = 60.5
"""How late a change to another object may be seen: the promised minute, and a reply's way back."""


@dataclass(eq=False)
class Thing:
    kind: str
    namespace: str
    name: str
    uid: str
    spared_from: float
    """No delete for it may be sent after this time."""
    delayed_by: frozenset = frozenset()
    """The breakages that may keep it from going, beyond those of its own namespace."""
    passes: int = 1
    """How many passes it takes to go, since others have to go first."""
    warned: bool = False

    @property
    def goes(self):
        return self.spared_from == math.inf

    def __str__(self):
        return f"{self.kind} {self.namespace}/{self.name}"


class Scene:
    """`prefix` starts the name of each Namespace, and `clock` gives the time in seconds."""

    def __init__(self, kube, seed, prefix, sink_url, clock=lambda: 0):
        self.kube, self.dice, self.prefix, self.sink_url, self._clock = (
            kube,
            random.Random(seed),
            prefix,
            sink_url,
            clock,
        )
        self.things, self.config = {}, {}
        self.edits = []
        """What others do at some time in a stormy pass."""
        self.races = {}
        """What they do just before the first such write to an object."""
        self._numbers = itertools.count()
        self.homes = [self.namespace(goes=False) for _ in range(2)]

    def build(self, count, also):
        for feature in dict.fromkeys([labels, also, *self.dice.sample(FEATURES, count)]):
            feature(self)
        return self

    def namespace(self, *, goes, **more):
        name = f"{self.prefix}-{next(self._numbers)}"
        return self.add("Namespace", "", goes=goes, name=name, ttl=EXPIRED if goes else None, **more).name

    def add(self, kind, namespace=None, *, goes, ttl=None, name=None, delayed_by=(), passes=1, **body):
        namespace = self.dice.choice(self.homes) if namespace is None else namespace
        made = self.kube.within(namespace).create(kind, name or f"o{next(self._numbers)}", ttl, **body)["metadata"]
        spared_from = math.inf if goes else -math.inf
        thing = Thing(kind, namespace, made["name"], made["uid"], spared_from, frozenset(delayed_by), passes)
        self.things[thing.uid] = thing
        return thing

    def named(self, namespace):
        return next(it for it in self.things.values() if it.kind == "Namespace" and it.name == namespace)

    def patch(self, thing, patch):
        """Whether it still existed."""
        return self.kube.request("PATCH", self.kube.path(thing.kind, thing.name, thing.namespace), patch).status == 200

    def spare(self, *things, within=0.0):
        for thing in things:
            thing.spared_from = min(thing.spared_from, self._clock() + within)

    def configure(self, key, entry):
        self.config.setdefault(key, []).append(entry)

    def teardown(self, namespace, *targets, goes, **spec):
        spec = {"ttl": "-1h", "targets": list(targets), "cloudEventSink": self.sink_url, **spec}
        return self.add("ConditionalTTL", namespace, goes=goes, spec=spec, delayed_by=["sink", "secrets"])

    def release(self, namespace, *, hooked=False):
        """A due Helm release with one member."""
        member = self.add("ConfigMap", namespace, goes=True, delayed_by=["secrets"])
        name = f"r{next(self._numbers)}"
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": member.name}}
        hook = {"name": "hook", "kind": "Pod", "events": ["pre-delete"], "manifest": ""}
        record = {
            "name": name,
            "namespace": namespace,
            "version": 1,
            "info": {"status": "deployed", "first_deployed": "2020-01-01T00:00:00Z"},
            "chart": {"metadata": {"name": "app", "version": "1.0.0", "apiVersion": "v2"}},
            "manifest": json.dumps(manifest),
            "hooks": [hook] * hooked,
        }
        packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode()))).decode()
        self.config["helmReleases"] = True
        stored = self.add(
            "Secret",
            namespace,
            goes=True,
            ttl=EXPIRED,
            name=f"sh.helm.release.v1.{name}.v1",
            delayed_by=["secrets", *["hooks"] * hooked],
            labels={"owner": "helm", "name": name, "version": "1", "status": "deployed"},
            data={"release": packed},
            type="helm.sh/release.v1",
        )
        member.delayed_by = stored.delayed_by
        return stored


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
    s.edits.append(
        lambda: s.patch(s.named(home), {"metadata": {"labels": KEEP}}) and s.spare(*inside, within=LAST_MINUTE)
    )


def used_late(s):
    used = s.add("ConfigMap", goes=True, ttl="2022-01-01")

    def use():
        s.add("Pod", used.namespace, goes=False, spec=objects.mounting(used.name))
        s.spare(used, within=LAST_MINUTE)

    s.edits.append(use)


def contents_kept_late(s):
    home = s.namespace(goes=True, delayed_by=["secrets"])
    inside = s.add("ConfigMap", home, goes=True, delayed_by=["secrets"])
    spare = partial(s.spare, inside, s.named(home), within=LAST_MINUTE)
    s.edits.append(lambda: s.patch(inside, {"metadata": {"labels": KEEP}}) and spare())


def in_use(s):
    for goes in (False, True):
        used = s.add("ConfigMap", goes=goes, ttl=EXPIRED, passes=2)
        s.add("Pod", used.namespace, goes=goes, ttl=EXPIRED if goes else None, spec=objects.mounting(used.name))


def owned(s):
    for kept in (False, True):
        owner = s.add("Lease", goes=not kept, ttl=EXPIRED)
        reference = objects.owned_by(s.kube.within(owner.namespace).get("Lease", owner.name))
        s.add("ConfigMap", owner.namespace, goes=not kept, labels=KEEP if kept else None, metadata=reference)


def teardowns(s):
    """Two share a target, one has a condition that is met, and one a condition that is not."""
    shared = s.add("ConfigMap", goes=True, labels={"shared": "yes"}, delayed_by=["secrets"])
    for _ in range(2):
        s.teardown(shared.namespace, objects.target("all", labels={"shared": "yes"}), goes=True)
    own = s.add("ConfigMap", goes=True, delayed_by=["secrets"])
    target = objects.target("own", name=own.name, include=True)
    s.teardown(own.namespace, target, goes=True, conditions=["has(own.metadata)"])
    spared = s.add("ConfigMap", goes=False)
    s.teardown(spared.namespace, objects.target("it", name=spared.name), goes=False, conditions=["false"])


def turns_busy(s):
    target = s.add("ConfigMap", goes=True, data={"state": "idle"}, delayed_by=["secrets"])
    idle = ['it.data.state == "idle"']
    thing = s.teardown(
        target.namespace, objects.target("it", name=target.name, include=True), goes=True, conditions=idle
    )
    s.races["PATCH", thing.uid] = lambda: s.patch(target, {"data": {"state": "busy"}}) and s.spare(target, thing)


def grows(s):
    home = s.dice.choice(s.homes)
    thing = s.teardown(home, objects.target("all", labels={"grows": "yes"}), goes=True)
    thing.passes = 2

    def grow():
        # Another pass may commit to the teardown before it sees the newcomer, so that may go or stay.
        s.add("ConfigMap", home, goes=True, labels={"grows": "yes"}).spared_from = 1e9
        s.patch(thing, {"metadata": {"labels": {"edited": "yes"}}})

    s.races["PATCH", thing.uid] = grow


def namespace_with_slow_contents(s):
    home = s.namespace(goes=True, delayed_by=["secrets", "sink"])
    s.teardown(home, goes=True) if s.dice.random() < 0.5 else s.release(home)


def releases(s):
    s.release(s.dice.choice(s.homes))


def backfill(s):
    s.configure("backfill", {"resource": "configmaps", "selector": "filled", "labels": {"team": "object.data.team"}})
    for _ in range(2):
        thing = s.add("ConfigMap", goes=False, labels={"filled": "yes"}, data={"team": "shop"})
    change = partial(s.patch, thing, {"data": {"team": "bank"}})
    if s.dice.random() < 0.5:
        s.races["PATCH", thing.uid] = change
    else:
        s.edits.append(change)


def rules(s):
    rule = {"name": "idle", "resource": "configmaps", "selector": "ruled", "when": "object.data.idle == 'yes'"}
    s.configure("rules", rule | {"ttl": "7d"})
    mark = {"labels": {"ruled": "yes"}, "data": {"idle": "yes"}}
    s.add("ConfigMap", goes=False, **mark)
    late = s.add("ConfigMap", goes=False, **mark | {"data": {"idle": "no"}})
    s.edits.append(partial(s.patch, late, {"data": {"idle": "yes"}}))


def warnings(s):
    s.config["warnBefore"] = "4h"
    for receiver in ("FIRST", "SECOND"):
        s.configure("notify", {"format": "cloudevents", "urlFromEnv": receiver})
    for _ in range(3):
        s.add("Lease", goes=False, ttl="4h").warned = True


LATE_CHANGES = [namespace_kept_late, used_late, contents_kept_late]
FEATURES = [
    *(*LATE_CHANGES, reprieved, in_use, owned),
    *(teardowns, turns_busy, grows, namespace_with_slow_contents, releases, backfill, rules, warnings),
]
