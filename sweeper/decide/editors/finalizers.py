"""Puts sweeper/in-use on live targets, and takes it off a terminating one that nothing uses."""

from collections.abc import Iterable, Iterator

from sweeper.decide.sources.finalizer import Released, wants_finalizer
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import Query
from sweeper.model.plan import Edit, Verdict


def searches(world: World) -> Iterable[Query]:
    return ()


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj = verdict.obj
    if isinstance(verdict.finding, Released):
        yield Edit("removeFinalizer", keys.IN_USE, remove_finalizers=(keys.IN_USE,))
    elif wants_finalizer(obj, world) and not obj.deleted and keys.IN_USE not in obj.finalizers:
        yield Edit("addFinalizer", keys.IN_USE, add_finalizers=(keys.IN_USE,))
