"""A scripted cluster: its objects, what others do to them, and what must become of each."""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from tests.generated import helm
from tests.generated.trial import LAST_MINUTE
from tests.harness.kube import EXPIRED

MAY_GO = 1e9
"""As `spared_from`: it may be deleted, but need not be."""
AGE = 3600
"""How many seconds old a scene is at its first pass."""
RECEIVERS = ("FIRST", "SECOND")


@dataclass(eq=False)
class Expected:
    kind: str
    namespace: str
    name: str
    uid: str
    spared_from: float
    """No delete for it may be sent after this time."""
    delayed_by: frozenset = frozenset()
    """The breakages that may keep it from going, beyond those of its own namespace."""
    passes: float = 1
    """How many passes it takes to go, since others have to go first."""
    passes_with_wait: int = 1
    referrers: Sequence["Expected"] = ()
    """These must be gone before its delete is sent, unless they are in its circle and the pass has --wait."""
    circle: Sequence["Expected"] = ()
    ends_marked: bool | None = None
    """Whether it has a rule's mark once the passes have settled, if that matters."""
    audience: Sequence[str] = RECEIVERS[:1]
    """The receivers that may hear of it."""
    announced: bool = False
    """They must hear of it: that it is deleted, or else that it will be."""
    removed_by_others: bool = False
    feature: str = ""

    def follows(self, referrer):
        self.referrers, self.passes = [referrer], referrer.passes + 1

    @property
    def goes(self):
        return self.spared_from == math.inf

    def __str__(self):
        return f"{self.kind} {self.namespace}/{self.name}" + (f" ({self.feature})" if self.feature else "")


class Scene:
    """`prefix` starts the name of each Namespace, and `clock` gives the time in seconds."""

    def __init__(self, kube, seed, prefix, sink_url, clock=lambda: 0):
        self.kube, self.prefix, self.sink_url = kube, prefix, sink_url
        self.dice, self._clock = random.Random(seed), clock
        self.things, self.config = {}, {}
        self.edits = []
        """What others do at some time in a stormy pass."""
        self.races = {}
        """What they do just before the first such write to an object."""
        self.restless = []
        """Objects that change before each read of their kind."""
        self._numbers = itertools.count()
        self.homes = [self.namespace(goes=False) for _ in range(2)]

    def build(self, *features):
        for feature in features:
            known = len(self.things)
            feature(self)
            for thing in list(self.things.values())[known:]:
                thing.feature = feature.__name__

    def interfere(self, method, address, obj):
        """Do what others do just before the server sees this request of the sweeper."""
        if obj:
            self.races.pop((method, obj["metadata"]["uid"]), lambda: None)()
        for thing in self.restless if (method, address.plural) == ("GET", "configmaps") else ():
            self.touch(thing)

    def namespace(self, *, goes, **more):
        name = f"{self.prefix}-{next(self._numbers)}"
        return self.add("Namespace", "", goes=goes, name=name, ttl=EXPIRED if goes else None, **more).name

    def add(self, kind, namespace=None, *, goes, ttl=None, name=None, delayed_by=(), **body):
        namespace = self.dice.choice(self.homes) if namespace is None else namespace
        made = self.kube.within(namespace).create(kind, name or f"o{next(self._numbers)}", ttl, **body)["metadata"]
        spared_from = math.inf if goes else -math.inf
        thing = Expected(kind, namespace, made["name"], made["uid"], spared_from, frozenset(delayed_by))
        self.things[thing.uid] = thing
        return thing

    def named(self, namespace):
        return next(thing for thing in self.things.values() if (thing.kind, thing.name) == ("Namespace", namespace))

    def patch(self, thing, patch):
        """Whether it still existed."""
        return self.kube.request("PATCH", self.kube.path(thing.kind, thing.name, thing.namespace), patch).status == 200

    def touch(self, thing):
        self.patch(thing, {"metadata": {"annotations": {"touched": str(next(self._numbers))}}})

    def remove(self, thing):
        thing.removed_by_others = True
        return self.kube.within(thing.namespace).delete(thing.kind, thing.name)

    def body(self, thing):
        return self.kube.within(thing.namespace).get(thing.kind, thing.name)

    def later(self, change, *spared):
        """If `change` succeeds at some time in a stormy pass, a minute after that these are safe."""
        self.edits.append(lambda: change() and self.spare(*spared, within=LAST_MINUTE))

    def spare(self, *things, within=0.0):
        for thing in things:
            thing.spared_from = min(thing.spared_from, self._clock() + within)

    def configure(self, key, entry):
        if entry not in (entries := self.config.setdefault(key, [])):
            entries.append(entry)

    def teardown(self, namespace, *targets, goes, **spec):
        spec = {"ttl": "-1h", "targets": list(targets), "cloudEventSink": self.sink_url, **spec}
        return self.add("ConditionalTTL", namespace, goes=goes, spec=spec, delayed_by=["sink", "secrets"])

    def release(self, namespace, *, hooked=False):
        """A due Helm release with one member."""
        name = f"r{next(self._numbers)}"
        member = self.add("ConfigMap", namespace, goes=True, **helm.ownership(name, namespace))
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": member.name}}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"{name}-hook"}}
        secret = helm.record_name(name)
        fields = helm.first_record(name, namespace, [manifest], [helm.hook(pod)] * hooked)
        self.config["helmReleases"] = True
        delayed_by = ["secrets", *["hooks"] * hooked]
        stored = self.add("Secret", namespace, goes=True, ttl=EXPIRED, name=secret, delayed_by=delayed_by, **fields)
        member.delayed_by = stored.delayed_by
        return stored
