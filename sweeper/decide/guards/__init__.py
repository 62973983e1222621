"""Guards: the reasons not to delete an expired object.

`cleared` applies them to a removal in three steps:

1. The guards look at the objects that the removal names: the expired object, its targets and its release's members.
2. The cascade is searched for objects that a guard could object to. Each guard says in `looks_for` which those are.
3. The guards look at what the search found.

Each guard declares which objects it applies to. The first objection holds the whole removal.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial
from typing import TypeVar, cast

from msgspec.structs import replace

from sweeper.decide.cascade.gitops import is_manager
from sweeper.decide.cascade.lineage import lineage_of
from sweeper.decide.cascade.removals import initial_cascade
from sweeper.decide.cascade.tree import Cascade, CascadeNode, Role
from sweeper.decide.guards import (
    cascade_in_use,
    deployed,
    excluded,
    helm,
    holds,
    in_use,
    inherited,
    keep,
    orphans,
    protected,
    renewals,
    unreadable,
)
from sweeper.decide.guards.disruption import with_eviction
from sweeper.decide.guards.guard import Guard
from sweeper.decide.guards.search import search_below
from sweeper.decide.world import World, gather
from sweeper.model.helm import is_record
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.verdict import CascadeFacts, Deletion, Finding, Removal, Teardown

R = TypeVar("R", bound=Removal)

ALL: tuple[Guard, ...] = (
    keep.LABEL,
    protected.GUARD,
    unreadable.NAMED_OBJECTS,
    unreadable.FOUND_OBJECTS,
    keep.KEEP_UNTIL,
    excluded.GUARD,
    keep.MISPLACED,
    keep.ROLLED_BACK,
    keep.ROLLED_BACK_BY_HELM,
    renewals.GUARD,
    inherited.GUARD,
    deployed.LASTING,
    deployed.GUARD,
    orphans.GUARD,
    helm.RECORD,
    helm.RECORD_AS_TARGET,
    helm.LEFT_BEHIND,
    helm.GITOPS,
    holds.GUARD,
    helm.UNFINISHED_HOOKS,
    in_use.GUARD,
    holds.UNREADABLE,
    unreadable.CASCADE,
    cascade_in_use.GUARD,
    unreadable.OWNER,
    unreadable.POLICY,
)
"""In the order in which they are asked."""

LASTING = tuple(guard for guard in ALL if guard.lasting)
_WITHOUT_SEARCH = tuple(guard for guard in ALL if not guard.needs_whole_cascade)


def cleared(removal: R, world: World, guards: tuple[Guard, ...] = ALL) -> R:
    """Raise the Finding that holds the removal. If there is none, return it with what the guards have learnt."""
    cascade = initial_cascade(removal)
    named = len(cascade.nodes)
    if hold := _first_hold(guards, cascade, list(cascade.nodes.values()), [], world):
        raise hold
    cascade.grow(partial(search_below, guards, cascade, world), world)
    nodes = list(cascade.nodes.values())
    if hold := _first_hold(guards, cascade, nodes[named:], nodes, world):
        raise hold
    is_alone = (
        len(nodes) == 1 and isinstance(removal, Deletion) and not (cascade.namespaces or cascade.shares_dependents)
    )
    if not is_alone or world.today < world.now:
        removal = replace(removal, cascade=_facts(removal, cascade, named, world))
    if isinstance(removal, Deletion) and is_manager(removal.obj):
        removal = cast(R, _noting_if_it_prunes_nothing(removal, cascade))
    if isinstance(removal, Teardown):
        noted = (_noting_if_it_prunes_nothing(target, cascade) for target in removal.targets)
        targets = gather(lambda target: with_eviction(target, world), noted)
        return cast(R, cascade_in_use.noting_used_targets(replace(removal, targets=tuple(targets)), cascade, world))
    return cast(R, with_eviction(removal, world)) if isinstance(removal, Deletion) else removal


def _noting_if_it_prunes_nothing(deletion: Deletion, cascade: Cascade) -> Deletion:
    """A saved plan that shows this does not allow the delete once a finalizer or an inventory has been added."""
    if not is_manager(deletion.obj) or cascade.nodes[deletion.obj.key].prunes:
        return deletion
    return replace(deletion, item=replace(deletion.item, prunes_nothing=True))


def _facts(removal: Removal, cascade: Cascade, named: int, world: World) -> CascadeFacts:
    nodes = list(cascade.nodes.values())
    records = [node.obj for node in nodes[:named] if is_record(node.obj)]
    instructions = [] if isinstance(removal, Deletion) else [removal.obj, *records]
    lineages = gather(lambda obj: lineage_of(obj, world), instructions)
    ends: list[datetime] = []
    if world.today < world.now:
        ends += keep.extensions(nodes[1:], cascade, world)
        ends += renewals.extensions(cascade, world)
        ends += deployed.extensions(nodes, world)
    return CascadeFacts(
        namespaces=tuple(cascade.namespaces),
        found={node.obj.key: node.policy for node in nodes[named:]},
        extended_until=max(ends, default=None),
        shares_dependents=cascade.shares_dependents,
        reaches=frozenset(node.obj.home for node in nodes) - {"", removal.obj.home},
        rests_on=frozenset(key for lineage in lineages for key in lineage.objects),
    )


def hold_on_named(cascade: Cascade, world: World, guards: tuple[Guard, ...] = _WITHOUT_SEARCH) -> Finding | None:
    """The first step alone: the hold on the objects that a removal names."""
    try:
        return _first_hold(guards, cascade, list(cascade.nodes.values()), [], world)
    except Finding as failed_read:
        return failed_read.without_frames()


def hold_on(
    obj: Object, world: World, guards: tuple[Guard, ...] = _WITHOUT_SEARCH, role: Role = "expired"
) -> Finding | None:
    """The hold on one object, without a look at anything that would be deleted with it."""
    return hold_on_named(Cascade(obj, role), world, guards)


def role_of(item: Item) -> Role:
    """The role in which the guards see the object of a report's item."""
    if item.source == "volume":
        return "volume"
    return "release" if item.release else "target" if item.source == "target" else "expired"


def _first_hold(
    guards: tuple[Guard, ...], cascade: Cascade, new: Sequence[CascadeNode], whole: Sequence[CascadeNode], world: World
) -> Finding | None:
    """Ask each guard about the `new` nodes, or about the `whole` cascade if the guard needs that."""
    roles = frozenset([node.role for node in cascade.nodes.values()])
    for guard, is_for_all in _concerned(guards, roles, cascade.root.role == "resumed", bool(new), bool(whole)):
        nodes = whole if guard.needs_whole_cascade else new
        if not is_for_all:
            nodes = [node for node in nodes if node.role in guard.applies_to]
        if nodes and (finding := guard.hold(nodes, cascade, world)):
            return finding
    return None


@cache
def _concerned(
    guards: tuple[Guard, ...], roles: frozenset[Role], has_begun: bool, has_new: bool, has_whole: bool
) -> list[tuple[Guard, bool]]:
    """The guards that apply to some of these roles, each with whether it applies to all of them."""
    return [
        (guard, roles <= guard.applies_to)
        for guard in guards
        if roles & guard.applies_to and (guard.stops_begun_teardown or not has_begun)
        if (has_whole if guard.needs_whole_cascade else has_new)
    ]
