"""Holds what another object still refers to, and what it might refer to when that cannot be read."""

from collections.abc import Iterable, Sequence

from sweeper.decide.cascade.owners import decisive_owners, takers
from sweeper.decide.failed_reads import excuse
from sweeper.decide.parts import Guard
from sweeper.decide.usage.references import Doubt, usage_from_outside, usage_of
from sweeper.decide.usage.referrers import Referrer
from sweeper.decide.world import World
from sweeper.model.objects import Object
from sweeper.model.report import State
from sweeper.model.text import some
from sweeper.model.verdict import Finding, InUse

NAME = "InUse"


def hold(obj: Object, world: World) -> Finding | None:
    referrers, doubts = usage_of(obj, world)
    if world.config.protect.along != "none":
        referrers = [it for it in referrers if all(owner.key != obj.key for owner in decisive_owners(it.obj, world))]
    if referrers := not_leaving(referrers, world):
        return finding("held", f"used by {names(referrers)}", referrers, world)
    if obj.is_namespace:
        inside = usage_from_outside(obj.name, world)
        if referrers := not_leaving((it for _, users in inside.used for it in users), world):
            return finding("held", f"something in it is used by {names(referrers)}", referrers, world)
        doubts = [*doubts, *inside.doubts]
    return doubt_among(doubts, "held", "it", world)


def not_leaving(referrers: Iterable[Referrer], world: World) -> list[Referrer]:
    leaving = world.settings.leaving
    return [it for it in referrers if not leaving or leaving.isdisjoint(takers(it.obj, world))]


def names(referrers: Iterable[Referrer]) -> str:
    return some(sorted(set(map(str, referrers))), 5)


def finding(state: State, message: str, referrers: Iterable[Referrer], world: World) -> InUse:
    users = {it.obj.key: it.obj for it in referrers}
    staying = frozenset(key for key, user in users.items() if not user.terminating_since)
    found = InUse(state, message, frozenset(users), staying)
    found.users = tuple(users.values())
    found.takers = {key: takers(user, world) for key, user in users.items()}
    return found


def doubt_among(doubts: Sequence[Doubt], state: State, subject: str, world: World) -> Finding | None:
    """The Finding for the first doubt that holds. Those that do not are reported as unchecked."""
    if not doubts:
        return None
    strict = excuse(world, "references", ((it.resource, it.cause) for it in doubts if it.excusable))
    for doubt in doubts:
        if not doubt.excusable or (doubt.resource, doubt.cause) in strict:
            return Finding(state, "ReferencesUnknown", f"{subject} may be in use: {doubt}")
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
