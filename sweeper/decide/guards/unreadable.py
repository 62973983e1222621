"""The guards for what `Keep` or `Protected` might hold, had their lookups succeeded."""

from collections.abc import Sequence

from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.failed_reads import Failure, Read, blocking_failures, hold_for
from sweeper.decide.guards import keep, protected
from sweeper.decide.guards.guard import ANY_ROLE, FOUND, NAMED, Guard, each_object
from sweeper.decide.world import World
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import NAMESPACES
from sweeper.model.verdict import Finding

NAME = "KeepUnknown"


def _failed_lookups(obj: Object, world: World) -> tuple[Read, frozenset[Failure]]:
    """The failed lookups of the object's Namespace or, if it has no Namespace, of its contents."""
    if obj.namespace and isinstance(kept := keep.namespace_is_kept(world, obj.namespace), Unknown):
        read = Read.OWN_NAMESPACE if obj.namespace in (world.scope.namespaces or ()) else Read.NAMESPACE
        return read, frozenset([Failure(world.catalog.named(NAMESPACES), kept)])
    return Read.CONTENTS, keep.kept_contents(obj, world).failures | protected.protected_contents(obj, world).failures


def _on_named(obj: Object, world: World) -> Finding | None:
    return hold_for(world, *_failed_lookups(obj, world))


def _on_found(obj: Object, world: World) -> Finding | None:
    """What would hold a named object counts only as a gap in the search, when the object is further down."""
    return hold_for(world, Read.CASCADE, blocking_failures(world, *_failed_lookups(obj, world)))


def _on_cascade(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    return hold_for(world, Read.CASCADE, cascade.failures)


NAMED_OBJECTS = Guard(
    name=NAME,
    hold=each_object(_on_named),
    applies_to=NAMED,
    advice={NAME: "It goes once the lookup named above succeeds."},
)
FOUND_OBJECTS = Guard(name=NAME, hold=each_object(_on_found), applies_to=FOUND, advice={})
CASCADE = Guard(name=NAME, hold=_on_cascade, applies_to=ANY_ROLE, needs_whole_cascade=True, advice={})
