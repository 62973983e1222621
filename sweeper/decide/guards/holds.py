"""Holds what an entry of the config's `holds` matches."""

from collections.abc import Iterable

from sweeper.config.expression import ExpressionError
from sweeper.config.selection import Hold
from sweeper.decide.cascade.dependents import Unread
from sweeper.decide.cascade.tree import CascadeNode
from sweeper.decide.expressions import is_true
from sweeper.decide.parts import Guard
from sweeper.decide.selecting import in_selected_namespace, kinds_of, selector_of
from sweeper.decide.world import World, cached
from sweeper.model.objects import Object
from sweeper.model.resources import Resource
from sweeper.model.text import quoted
from sweeper.model.verdict import Finding

NAME = "Hold"


def hold(obj: Object, world: World) -> Finding | None:
    return _first(world.config.holds, obj, world)


def on_part(part: CascadeNode, world: World) -> Finding | None:
    """The hold on one part of a removal. If the part has no item of its own, only entries that name kinds count."""
    has_item = part.how in ("itself", "target", "release")
    return _first((entry for entry in world.config.holds if has_item or entry.named), part.obj, world)


def on_unread(unread: Unread, world: World) -> Finding | None:
    """Holds the removal if a kind that an entry names could not be read, since an object of it might match."""
    for resource, answer in sorted(unread, key=lambda it: (it[0].name, it[1].message)):
        for entry in world.config.holds if not world.config.protect.ignores(resource) else ():
            if resource.name in _kind_names(world, entry):
                advice = f"make {resource.name} readable, or list them in protect.ignoreUnreadable"
                return _failure(entry, f"what it would take along is unknown: {answer.message}; {advice}")
    return None


@cached
def kinds(world: World) -> list[Resource]:
    """The kinds whose objects can hold whatever would take them along."""
    return [kind for entry in world.config.holds for kind in kinds_of(world, entry)]


def _first(entries: Iterable[Hold], obj: Object, world: World) -> Finding | None:
    for entry in entries:
        try:
            if _selects(entry, obj, world) and is_true(entry.when, obj, world):
                why = f": {entry.message}" if entry.message else ""
                return Finding("held", NAME, f"the hold {quoted(entry.name)} matches{why}")
        except ExpressionError as error:
            return _failure(entry, str(error))
    return None


def _failure(entry: Hold, cause: str) -> Finding:
    return Finding("held", "RuleError", f"the hold {quoted(entry.name)} fails on it: {cause}")


def _selects(entry: Hold, obj: Object, world: World) -> bool:
    return (
        (not entry.named or obj.resource.name in _kind_names(world, entry))
        and selector_of(world, entry).matches(obj.labels)
        and in_selected_namespace(entry, obj, world)
    )


@cached
def _kind_names(world: World, entry: Hold) -> frozenset[str]:
    return frozenset(kind.name for kind in kinds_of(world, entry))


GUARD = Guard(
    name=NAME,
    hold=hold,
    advice={NAME: "It goes in the first pass in which that entry of `holds` does not match."},
    lasting=False,
)
