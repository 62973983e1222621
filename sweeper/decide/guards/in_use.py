"""The guard for an expired object that another object refers to, or might refer to."""

from collections.abc import Iterable, Sequence

from sweeper.decide.cascade.lineage import lineage_of, release_and_namespace_of
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.usage import Doubt, Referrer, first_blocking, usage_from_outside, usage_of
from sweeper.decide.world import World, gather
from sweeper.model.lineage import Fate, Lineage, by_key
from sweeper.model.objects import Object
from sweeper.model.report import State
from sweeper.model.text import some
from sweeper.model.verdict import Finding, InUse

NAME = "InUse"


def hold(obj: Object, world: World) -> Finding | None:
    referrers, doubts = usage_of(obj, world)
    if not (referrers or doubts or obj.is_namespace):
        return None
    if referrers and world.config.protect.along != "none":
        itself = by_key({obj.key: obj.propagation})
        referrers = [referrer for referrer in referrers if lineage_of(referrer.obj, world).fate(itself) < Fate.GOES]
    if referrers := not_awaited(referrers, world):
        return finding("held", f"used by {names(referrers)}", referrers, world)
    if obj.is_namespace:
        inside = usage_from_outside(obj.name, world)
        if referrers := not_awaited((referrer for _, found in inside.used for referrer in found), world):
            return finding("held", f"something in it is used by {names(referrers)}", referrers, world)
        doubts = [*doubts, *inside.doubts]
    return doubt_among(doubts, "held", "it", world)


def not_awaited(referrers: Iterable[Referrer], world: World) -> list[Referrer]:
    """Leave out the referrers that --wait expects to be gone before the object is deleted."""
    if not world.assumed.awaited:
        return list(referrers)
    awaited = by_key(world.assumed.awaited)
    return [referrer for referrer in referrers if _lineage(referrer.obj, world).fate(awaited) < Fate.GOES]


def _lineage(referrer: Object, world: World) -> Lineage:
    """One for each referrer, however many objects it uses."""
    return world.once((_lineage, referrer.key), lineage_of, referrer, world, release_and_namespace_of)


def names(referrers: Iterable[Referrer]) -> str:
    return some(sorted(set(map(str, referrers))), 5)


def finding(
    state: State, message: str, referrers: Iterable[Referrer], world: World, naming: Sequence[Object] = ()
) -> InUse:
    objects = {referrer.obj.key: referrer.obj for referrer in referrers}
    return InUse(state, message, objects, gather(lambda obj: _lineage(obj, world), objects.values()), naming)


def doubt_among(doubts: Sequence[Doubt], state: State, subject: str, world: World) -> Finding | None:
    """The Finding for the first doubt that holds the object. The other doubts are reported as unchecked."""
    cause = first_blocking(doubts, world)
    return Finding(state, "ReferencesUnknown", f"{subject} may be in use: {cause}") if cause else None


GUARD = Guard(
    name=NAME,
    hold=each_object(hold),
    applies_to=frozenset(["expired"]),
    advice={
        NAME: "It goes in the first pass after nothing refers to it.",
        "ReferencesUnknown": "It goes once every possible referrer can be read and none refers to it.",
    },
)
