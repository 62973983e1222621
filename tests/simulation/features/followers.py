"""Objects whose users go too: in a later pass, or with --wait in the same one."""

import math
from functools import partial

from tests.harness import objects
from tests.harness.kube import EXPIRED
from tests.harness.objects import KEEP
from tests.simulation.scene import MAY_GO


def _gizmo(s, home, uses, *, goes=True, **more):
    s.configure("references", {"target": "gizmos", "from": "gizmos", "paths": ["spec.uses"]})
    return s.add("Gizmo", home, goes=goes, spec={"uses": uses.name} if uses else {}, **{"ttl": EXPIRED} | more)


def _circle(s, *, goes):
    """Each member uses the one before it."""
    members = [_gizmo(s, home := s.dice.choice(s.homes), None, goes=goes)]
    for _ in range(s.dice.choice((1, 2))):
        members.append(_gizmo(s, home, members[-1], goes=goes))
    s.patch(members[0], {"spec": {"uses": members[-1].name}})
    for used, referrer in zip(members, [*members[1:], members[0]], strict=True):
        used.referrers, used.circle, used.passes = [referrer], members, math.inf
    return members


def in_use(s):
    for goes in (False, True):
        used = s.add("ConfigMap", goes=goes, ttl=EXPIRED)
        spec = objects.mounting(used.name)
        used.follows(s.add("Pod", used.namespace, goes=goes, ttl=EXPIRED if goes else None, spec=spec))


def user_ends_slowly(s):
    """Meanwhile someone may keep what it uses, or start to use that too."""
    used, seconds = s.add("ConfigMap", goes=True, ttl=EXPIRED), s.dice.choice((3, 40, 200))
    spec = objects.mounting(used.name) | {"nodeName": "node", "terminationGracePeriodSeconds": seconds}
    used.follows(pod := s.add("Pod", used.namespace, goes=True, ttl=EXPIRED, spec=spec))
    used.passes_with_wait = 2 if seconds == 200 else 1
    changes = [
        partial(s.patch, used, {"metadata": {"labels": KEEP}}),
        partial(s.add, "Pod", used.namespace, goes=False, spec=objects.mounting(used.name)),
    ]
    if change := s.dice.choice([*changes, None, None]):
        s.races["DELETE", pod.uid] = lambda: change() and s.spare(used)


def user_is_torn_down(s):
    used = s.add("ConfigMap", goes=True, ttl=EXPIRED, delayed_by=["secrets"])
    pod = s.add("Pod", used.namespace, goes=True, spec=objects.mounting(used.name), delayed_by=["secrets"])
    s.teardown(used.namespace, objects.target("it", "Pod", name=pod.name), goes=True)
    used.follows(pod)


def chain(s):
    last = _gizmo(s, home := s.dice.choice(s.homes), None)
    middle = _gizmo(s, home, last)
    middle.follows(_gizmo(s, home, middle))
    last.follows(middle)


def circle(s):
    members = _circle(s, goes=True)
    if s.dice.random() < 0.5:
        members[0].referrers.append(_gizmo(s, members[0].namespace, members[0]))


def circle_that_stays(s):
    first = _circle(s, goes=False)[0]
    if s.dice.random() < 0.5:
        s.patch(first, {"metadata": {"labels": KEEP}})
    else:
        _gizmo(s, first.namespace, first, goes=False, ttl=None)


def circle_used_late(s):
    first, *others = _circle(s, goes=True)

    def use():
        for it in others:  # The circle may be broken already.
            it.spared_from = MAY_GO
        return _gizmo(s, first.namespace, first, goes=False, ttl=None)

    s.later(use, first)


LATE_CHANGES = [circle_used_late]
FEATURES = [in_use, user_ends_slowly, user_is_torn_down, chain, circle, circle_that_stays]
