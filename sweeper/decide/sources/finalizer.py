"""Objects that someone has deleted, and that the finalizer sweeper/in-use keeps while something refers to them."""

from collections.abc import Iterator

from sweeper.decide.cascade.lineage import lineage_of
from sweeper.decide.expiry import Expiry
from sweeper.decide.guards import in_use
from sweeper.decide.parts import Source
from sweeper.decide.terminating import terminating
from sweeper.decide.usage import Doubt, usage_of
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lineage import ORPHAN_FINALIZER, Deleted, Fate
from sweeper.model.lookup import Projection, Query
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.resources import PODS
from sweeper.model.verdict import Finding, Removal


class Released(Finding):
    """Every possible referrer was read, and none uses the object."""


def searches(world: World) -> Iterator[Query]:
    # A live target that has the finalizer needs nothing, and neither does a terminating one without it.
    unsettled = Projection("finalizer", lambda obj: bool(obj.terminating_since) == (keys.IN_USE in obj.finalizers))
    for reference in world.config.references:
        if reference.finalizer:
            yield from world.candidate_queries(reference.target, only=unsettled)


def expiry(obj: Object, world: World) -> Expiry | None:
    if obj.terminating_since and keys.IN_USE in obj.finalizers and wants_finalizer(obj, world):
        return Expiry("finalizer", f"someone deleted it, and it has the finalizer {keys.IN_USE}", finish=_finish)
    return None


def wants_finalizer(obj: Object, world: World) -> bool:
    references = world.config.references
    return bool(references) and any(entry.finalizer and entry.target == obj.resource for entry in references)


def _finish(obj: Object, item: Item, world: World) -> Removal:
    referrers, doubts = usage_of(obj, world)
    referrers = [referrer for referrer in referrers if not _is_collected_after(obj, referrer.obj, world)]
    if referrers and (waiting := _doubts_if_deadlocked(obj, world)) is not None:
        referrers, doubts = (), waiting
    if referrers:
        message = f"{keys.IN_USE} keeps it while it is used by {in_use.names(referrers)}"
        raise in_use.finding("terminating", message, referrers, world)
    if doubt := in_use.doubt_among(doubts, "terminating", "it", world):
        raise doubt
    raise Released("terminating", "Terminating", terminating(obj, world, "nothing uses it any more").message)


def _is_collected_after(owner: Object, referrer: Object, world: World) -> bool:
    """Whether the garbage collector deletes the referrer once the terminating owner is gone, and not before."""

    def deleted(obj: Object) -> Deleted | None:
        return Deleted() if obj.owners and all(reference.uid == owner.uid for reference in obj.owners) else None

    return ORPHAN_FINALIZER not in owner.finalizers and lineage_of(referrer, world).fate(deleted) is Fate.GOES


def _doubts_if_deadlocked(obj: Object, world: World) -> list[Doubt] | None:
    """None if something could still need the object. Otherwise the doubts about that.

    An owner that is deleted in the foreground waits for its Secret, and two objects that name each other wait for one
    another. The object's dependents wait for it too. Such referrers would keep the object for ever, so they count only
    if a referrer that stays uses one of them.
    """
    waiting, seen, doubts = [obj], {obj.key}, list[Doubt]()
    for used in waiting:
        usage = usage_of(used, world)
        doubts += usage.doubts
        for referrer, _ in usage.referrers:
            if not (_only_waits(referrer, world) or _is_collected_after(obj, referrer, world)):
                return None
            if referrer.key not in seen:
                seen.add(referrer.key)
                waiting.append(referrer)
    return doubts


def _only_waits(referrer: Object, world: World) -> bool:
    """Whether the referrer is deleted, and exists only because it waits for its dependents or its own referrers."""
    waits = {"foregroundDeletion", *([keys.IN_USE] if wants_finalizer(referrer, world) else [])}
    may_run = not referrer.terminating_since or referrer.resource.name == PODS
    return not may_run and bool(referrer.finalizers) and waits.issuperset(referrer.finalizers)


SOURCE = Source(expiry=expiry, searches=searches, marks=(keys.IN_USE,), advice={})
