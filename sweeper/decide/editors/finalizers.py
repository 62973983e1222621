"""Puts sweeper/in-use on live targets, and takes it off a terminating one that nothing uses."""

from collections.abc import Iterator

from sweeper.decide.parts import Editor
from sweeper.decide.sources.finalizer import Released, wants_finalizer
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.verdict import Edit, Verdict


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj = verdict.obj
    if isinstance(verdict.finding, Released):
        yield Edit("removeFinalizer", keys.IN_USE, remove_finalizers=(keys.IN_USE,))
    elif wants_finalizer(obj, world) and not obj.terminating_since and keys.IN_USE not in obj.finalizers:
        yield Edit("addFinalizer", keys.IN_USE, add_finalizers=(keys.IN_USE,))


EDITOR = Editor(edits=edits)
