"""One seed's cluster, and what must become of each object in it. Whoever creates an object states its fate."""

import itertools
import random
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

GROUP = "faults.example.com"
CUSTOM_KINDS = {"Gizmo": "Namespaced", "Locker": "Namespaced", "Renter": "Namespaced", "Blueprint": "Cluster"}


class Fate(Enum):
    STAYS = "is never deleted"
    GOES = "ends up deleted"
    LINGERS = "ends up terminating, kept by its finalizers"


@dataclass
class Expected:
    kind: str
    namespace: str
    name: str
    uid: str
    fate: Fate
    finalizers: Sequence[str] = ()
    fields: dict = field(default_factory=dict)
    """Final values by their path, as a tuple of keys. None means absent, and a function is a test."""
    outlives: Sequence["Expected"] = ()
    """These must be gone before it goes."""
    announced: bool = False
    """A teardown's event or an expiry warning must arrive for it."""

    def __str__(self):
        return f"{self.kind} {self.namespace}/{self.name}"


class Scenario:
    def __init__(self, plane, seed, folder, sink_url):
        self.plane, self.folder, self.sink_url = plane, folder, sink_url
        self.random = random.Random(seed)
        self.id = f"f{secrets.token_hex(4)}"
        self.admin = plane.admin.within("default", {"test": self.id})
        self.expected, self.races, self.config = [], {}, {}
        self.restorable = []
        """An object that goes, and what goes with it. At the end they are restored."""
        self._numbers = itertools.count()
        self.homes = [self.namespace("home", Fate.STAYS).name for _ in range(2)]

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, choices, count):
        return self.random.sample(list(choices), count)

    def home(self):
        return self.pick(*self.homes)

    def name(self, purpose):
        return f"{purpose}-{next(self._numbers)}-{self.id}"

    def configure(self, key, *entries):
        self.config.setdefault(key, []).extend(entries)

    def namespace(self, purpose, fate, ttl=None, **body):
        return self.add("Namespace", purpose, fate, ttl, **body)

    def add(self, kind, purpose, fate, ttl=None, *, namespace=None, name=None, **body):
        kube = self.admin if kind == "Namespace" else self.admin.within(namespace or self.home())
        return self.expect(kube.create(kind, name or self.name(purpose), ttl, **body), fate)

    def expect(self, obj, fate):
        meta = obj["metadata"]
        self.expected.append(Expected(obj["kind"], meta.get("namespace", ""), meta["name"], meta["uid"], fate))
        return self.expected[-1]

    def path(self, it):
        return self.admin.path(it.kind, it.name, it.namespace)

    def body(self, it):
        return self.admin.within(it.namespace).get(it.kind, it.name)

    def patch(self, it, patch):
        self.admin.within(it.namespace).patch(it.kind, it.name, patch)

    def delete(self, it):
        self.admin.request("DELETE", self.path(it))

    def replace(self, it):
        """Puts a new object without a TTL under the same name."""
        self.delete(it)
        it.uid = self.admin.within(it.namespace).create(it.kind, it.name)["metadata"]["uid"]

    def race(self, method, it, action, subresource=""):
        """`action` happens just before the first such write to the object, so after the read that it rests on."""
        self.races[method, self.path(it) + subresource] = action

    def live(self):
        """What exists now, by UID."""
        kinds = {it.kind for it in self.expected}
        paths = (self.admin.path(kind).replace("/namespaces/default/", "/") for kind in kinds)
        lists = (self.admin.call("GET", f"{path}?labelSelector=test={self.id}") for path in paths)
        return {obj["metadata"]["uid"]: obj for found in lists for obj in found["items"]}

    def empty_terminating_namespaces(self, live):
        """The namespace controller does the same, but only five seconds later."""
        ending = {obj["metadata"]["name"] for obj in live.values() if obj.get("status") and _is_ending(obj)}
        for it in self.expected:
            if it.namespace in ending and it.uid in live:
                self.delete(it)

    def clear_away(self):
        """Leaves only empty Namespaces: deleting one costs the control plane more than a hundred requests."""
        live = self.live()
        for it in (it for it in self.expected if it.uid in live):
            if it.kind == "Namespace":
                self.admin.request("PATCH", self.path(it), {"metadata": {"labels": None}})
                self.admin.request("DELETE", self.admin.path("Event", namespace=it.name))
                continue
            if live[it.uid]["metadata"].get("finalizers"):
                self.admin.request("PATCH", self.path(it), {"metadata": {"finalizers": None}})
            self.delete(it)


def _is_ending(obj):
    return obj["status"].get("phase") == "Terminating"
