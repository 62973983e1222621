"""What a guard is."""

from collections.abc import Callable, Mapping, Sequence
from typing import get_args

import msgspec

from sweeper.decide.cascade.dependents import Search
from sweeper.decide.cascade.owners import outlines_query
from sweeper.decide.cascade.tree import Cascade, CascadeNode, Role
from sweeper.decide.world import World, gather
from sweeper.model.objects import Object
from sweeper.model.resources import NAMESPACES, Resource
from sweeper.model.text import counted
from sweeper.model.verdict import Finding

ANY_ROLE: frozenset[Role] = frozenset(get_args(Role))
NAMED: frozenset[Role] = frozenset(["expired", "resumed", "release", "target", "member"])
"""What the sweeper or Helm deletes by name."""
FOUND = ANY_ROLE - NAMED
"""What Kubernetes deletes afterwards, and only a search finds."""


class Parent(msgspec.Struct, frozen=True):
    """What a guard may know of an object in a cascade, when it says what to look for below it."""

    resource: Resource
    home: str
    """Its namespace or, for a Namespace, its own name. A namespaced parent can own only objects in that."""
    left_behind: frozenset[Resource]
    """The kinds of the objects that the cascade's Helm release is meant to leave."""


def nothing_more(parent: Parent, world: World) -> None:
    """The `looks_for` of a guard that is only about the objects that other guards have found."""


def in_namespaces(is_guarded: Callable[[str], object], world: World) -> Search:
    """Look for dependents of every kind in some namespaces. Only a cluster-scoped parent can have any in another."""
    every = world.read_all([outlines_query(world.catalog.named(NAMESPACES), None)])
    return Search(namespaces=tuple(filter(is_guarded, (each.name for each in every.objects))), failures=every.failures)


Hold = Callable[[Sequence[CascadeNode], Cascade, World], Finding | None]


class Guard(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """A reason not to delete something. If a guard objects to one object of a cascade, the whole removal is held."""

    name: str
    """The reason that a held item gets. Several guards can have the same one."""
    hold: Hold
    """Takes the nodes that the guard applies to, and returns the Finding that holds the removal, or None."""
    applies_to: frozenset[Role]
    looks_for: Callable[[Parent, World], Search | None] | None = None
    """Which dependents and contents the guard has to see. The cascade lacks whatever no guard looks for.

    For example, `Search(dependents=(Filter(kinds(world, "leases.coordination.k8s.io")),))` finds every Lease that the
    garbage collector would delete. Give the same filter as `contents` to find those in a Namespace too.
    A filter's `only` can pick by annotation. If this search fails, other guards hold the removal. Under
    `protect.along: none`, no dependents are searched.
    """
    needs_whole_cascade: bool = False
    """It is called once, after the search. Other guards see the named objects first, which may save the search."""
    stops_begun_teardown: bool = True
    """If false, a teardown that has begun goes on, since stopping it would leave a half-deleted application."""
    lasting: bool = False
    """What it holds today it will still hold at the deadline, so a warning would be a false alarm."""
    advice: Mapping[str, str]
    """For `explain`: for each reason that it gives, what would let the object be deleted."""

    def __post_init__(self) -> None:
        if not self.looks_for and not self.applies_to.isdisjoint(("dependent", "content")):
            raise TypeError(f"the guard {self.name} applies to dependents or contents, so it needs `looks_for`")


def each_object(hold: Callable[[Object, World], Finding | None]) -> Hold:
    """Make a guard's `hold` from a function that looks at one object."""
    on_several = each_node(lambda node, world: hold(node.obj, world))

    def first(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
        is_root_alone = len(nodes) == 1 and not nodes[0].parent  # The usual case, and so worth a short cut.
        return hold(nodes[0].obj, world) if is_root_alone else on_several(nodes, cascade, world)

    return first


def each_node(hold: Callable[[CascadeNode, World], Finding | None]) -> Hold:
    def first(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
        if len(nodes) == 1 and not nodes[0].parent:
            return hold(nodes[0], world)
        for node, finding in zip(nodes, gather(lambda node: hold(node, world), nodes), strict=True):
            if finding:
                return for_root(finding, node)
        return None

    return first


def for_root(finding: Finding, node: CascadeNode) -> Finding:
    """A finding about one node of a cascade, as one about the root."""
    return finding.prefixed(f"{taking(node)}:", named_by_taking(node)) if node.parent else finding


def named_by_taking(node: CascadeNode) -> list[Object]:
    return [each.obj for each in (*node.chain, node)]


def taking(node: CascadeNode) -> str:
    """The start of a message about an object below the root, with the owners that lead to it."""
    chain = [_name(above) for above in node.chain]
    steps = chain if len(chain) <= 4 else [*chain[:2], counted(len(chain) - 3, "other"), chain[-1]]
    return f"it would take {node.obj} along" + (f" (through {', then '.join(steps)})" if steps else "")


def _name(node: CascadeNode) -> str:
    return f"the Helm release {node.obj.labels.get('name')}" if node.role == "release" else str(node.obj)
