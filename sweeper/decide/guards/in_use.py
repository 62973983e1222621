"""Holds what another object still refers to, and what it might refer to when that cannot be read."""

from sweeper.decide.parts import Guard
from sweeper.decide.references.usage import Usage, usage_from_outside, usage_of
from sweeper.decide.world import World
from sweeper.model.objects import Object
from sweeper.model.report import State
from sweeper.model.text import some
from sweeper.model.verdict import Finding, InUse

NAME = "InUse"


def hold(obj: Object, world: World) -> Finding | None:
    found = finding(usage_of(obj, world), "held", "used by")
    if not found and obj.is_namespace:
        return finding(usage_from_outside(obj.name, world), "held", "something in it is used by")
    return found


def finding(usage: Usage, state: State, lead: str) -> Finding | None:
    if usage.referrers:
        referrers = {referrer.key: referrer for referrer in usage.referrers}
        names = sorted(map(str, referrers.values()))
        staying = frozenset(key for key, referrer in referrers.items() if not referrer.terminating)
        return InUse(state, f"{lead} {some(names, 5)}", frozenset(referrers), staying)
    if usage.doubts:
        return Finding(state, "ReferencesUnknown", f"it may be in use: {usage.doubts[0]}")
    return None


GUARD = Guard(
    name=NAME,
    hold=hold,
    advice={
        NAME: "It goes in the first pass after nothing refers to it.",
        "ReferencesUnknown": "It goes once every possible referrer can be read and none refers to it.",
    },
    lasting=False,
)
