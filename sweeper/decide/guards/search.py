"""Joins what each guard looks for into one search of a cascade. Listing every kind would be too slow."""

from collections.abc import Sequence

from sweeper.decide.cascade.dependents import Filter, Search, kinds
from sweeper.decide.cascade.removals import container_kinds
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.guards.guard import Guard, Parent
from sweeper.decide.world import World, cached, gather
from sweeper.model.resources import ACCOUNTS, CLAIMS, SERVICES


def search_below(guards: tuple[Guard, ...], cascade: Cascade, world: World, node: CascadeNode) -> Search:
    """What these guards need to see below one object of the cascade."""
    left_behind = frozenset(kept.resource for kept in cascade.left_behind)
    return _search_below(world, guards, Parent(node.obj.resource, node.obj.home, left_behind))


@cached
def _search_below(world: World, guards: Sequence[Guard], parent: Parent) -> Search:
    wishes = gather(lambda guard: guard.looks_for and guard.looks_for(parent, world), guards)
    return _joined(world, tuple(filter(None, wishes)))


@cached
def _joined(world: World, wishes: tuple[Search, ...]) -> Search:
    if world.config.protect.along == "none":
        return Search(contents=Search.joining(wishes).contents)
    # These lead to objects that no ownerReference shows, such as volumes, tokens and Endpoints.
    links = Filter(container_kinds(world) | kinds(world, CLAIMS, ACCOUNTS, SERVICES))
    return Search.joining([Search((links,), (Filter(kinds(world, CLAIMS)),), volumes=True), *wishes])
