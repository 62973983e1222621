"""Objects whose referrers go too: in a later pass, or with --wait in the same one."""

import math
from functools import partial

from tests.harness import objects
from tests.harness.kube import EXPIRED
from tests.harness.objects import KEEP
from tests.simulation.scene import MAY_GO


def _gizmo(scene, home, uses, *, goes=True, **more):
    scene.configure("references", {"target": "gizmos", "from": "gizmos", "paths": ["spec.uses"]})
    return scene.add("Gizmo", home, goes=goes, spec={"uses": uses.name} if uses else {}, **{"ttl": EXPIRED} | more)


def _circle(scene, *, goes):
    """Each member uses the one before it."""
    members = [_gizmo(scene, home := scene.dice.choice(scene.homes), None, goes=goes)]
    for _ in range(scene.dice.choice((1, 2))):
        members.append(_gizmo(scene, home, members[-1], goes=goes))
    scene.patch(members[0], {"spec": {"uses": members[-1].name}})
    for used, referrer in zip(members, [*members[1:], members[0]], strict=True):
        used.referrers, used.circle, used.passes = [referrer], members, math.inf
    return members


def in_use(scene):
    for goes in (False, True):
        used = scene.add("ConfigMap", goes=goes, ttl=EXPIRED)
        spec = objects.mounting(used.name)
        used.follows(scene.add("Pod", used.namespace, goes=goes, ttl=EXPIRED if goes else None, spec=spec))


def referrer_ends_slowly(scene):
    """While the Pod terminates, someone may label its ConfigMap as kept, or start to use it too."""
    used, seconds = scene.add("ConfigMap", goes=True, ttl=EXPIRED), scene.dice.choice((3, 40, 200))
    spec = objects.mounting(used.name) | {"nodeName": "node", "terminationGracePeriodSeconds": seconds}
    used.follows(pod := scene.add("Pod", used.namespace, goes=True, ttl=EXPIRED, spec=spec))
    used.passes_with_wait = 2 if seconds == 200 else 1
    changes = [
        partial(scene.patch, used, {"metadata": {"labels": KEEP}}),
        partial(scene.add, "Pod", used.namespace, goes=False, spec=objects.mounting(used.name)),
    ]
    if change := scene.dice.choice([*changes, None, None]):
        scene.races["DELETE", pod.uid] = lambda: change() and scene.spare(used)


def referrer_is_torn_down(scene):
    used = scene.add("ConfigMap", goes=True, ttl=EXPIRED, delayed_by=["secrets"])
    pod = scene.add("Pod", used.namespace, goes=True, spec=objects.mounting(used.name), delayed_by=["secrets"])
    scene.teardown(used.namespace, objects.target("it", "Pod", name=pod.name), goes=True)
    used.follows(pod)


def chain(scene):
    last = _gizmo(scene, home := scene.dice.choice(scene.homes), None)
    middle = _gizmo(scene, home, last)
    middle.follows(_gizmo(scene, home, middle))
    last.follows(middle)


def circle(scene):
    members = _circle(scene, goes=True)
    if scene.dice.random() < 0.5:
        members[0].referrers.append(_gizmo(scene, members[0].namespace, members[0]))


def circle_that_stays(scene):
    first = _circle(scene, goes=False)[0]
    if scene.dice.random() < 0.5:
        scene.patch(first, {"metadata": {"labels": KEEP}})
    else:
        _gizmo(scene, first.namespace, first, goes=False, ttl=None)


def circle_used_late(scene):
    first, *others = _circle(scene, goes=True)

    def use():
        for member in others:  # The circle may be broken already.
            member.spared_from = MAY_GO
        return _gizmo(scene, first.namespace, first, goes=False, ttl=None)

    scene.later(use, first)


LATE_CHANGES = [circle_used_late]
FEATURES = [in_use, referrer_ends_slowly, referrer_is_torn_down, chain, circle, circle_that_stays]
