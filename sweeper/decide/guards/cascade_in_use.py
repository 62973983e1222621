"""The guard for an object in the cascade that a surviving object refers to."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.decide.cascade.dependents import Filter, Search
from sweeper.decide.cascade.lineage import lineage_of
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.guards import in_use
from sweeper.decide.guards.guard import ANY_ROLE, Guard, Parent, named_by_taking, taking
from sweeper.decide.usage import Doubt, Referrer, none_is_used, referable_kinds, usage_from_outside, usage_of
from sweeper.decide.world import World, cached, gather
from sweeper.model.helm import is_record
from sweeper.model.lineage import Deleted, Fate
from sweeper.model.objects import Object
from sweeper.model.resources import CONFIG_MAPS, SECRETS, Resource
from sweeper.model.text import some
from sweeper.model.verdict import Finding, Teardown

_NUMEROUS = (CONFIG_MAPS, SECRETS)


class _Use(NamedTuple):
    """An object that the removal deletes, with its referrers that would survive."""

    node: CascadeNode
    referrers: Sequence[Referrer]
    doubts: Sequence[Doubt]


def _hold(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    if world.config.protect.along == "none" or not (uses := _uses(nodes, cascade, world)):
        return None
    if world.config.protect.along != "strict":  # As in VTEX, a ConditionalTTL deletes its own targets though in use.
        uses = [use for use in uses if use.node.role != "target"]
    if used := [use for use in uses if use.referrers]:
        node, referrers, _ = used[0]
        message = f"{taking(node)}, which {in_use.names(referrers)} {'uses' if len(referrers) == 1 else 'use'}"
        if used[1:]:
            message += f"; also in use: {some([str(use.node.obj) for use in used[1:]])}"
        naming = [*named_by_taking(node), *(use.node.obj for use in used)]
        return in_use.finding("held", message, (referrer for use in used for referrer in use.referrers), world, naming)
    for node, _, doubts in uses:
        subject = f"{taking(node)}, which" if node.parent else "something in it"
        if hold := in_use.doubt_among(doubts, "held", subject, world):
            return hold
    return None


def noting_used_targets(teardown: Teardown, cascade: Cascade, world: World) -> Teardown:
    """Remark, on the teardown and on each target concerned, that a target is deleted although it is in use."""
    if world.config.protect.along != "default" or cascade.root.role == "resumed":
        return teardown
    uses = _uses([node for node in cascade.root.children if node.role == "target"], cascade, world)
    used = {use.node.obj.key: use for use in uses if use.node.role == "target" and use.referrers}
    if not used:
        return teardown
    noted = tuple(
        replace(target, item=target.item.noting(f"{in_use.names(used[target.obj.key].referrers)} still uses it"))
        if target.obj.key in used
        else target
        for target in teardown.targets
    )
    remark = f"of its targets, still in use: {some([str(use.node.obj) for use in used.values()])}"
    return replace(teardown, item=teardown.item.noting(remark), targets=noted)


def _uses(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> list[_Use]:
    # The guard in `in_use` has looked at the root already, but not at what is in it.
    nodes = [node for node in nodes if node.parent or node.obj.is_namespace]
    return [use for found in gather(partial(_uses_of, cascade, world), nodes) for use in found] if nodes else []


def _uses_of(cascade: Cascade, world: World, node: CascadeNode) -> list[_Use]:
    obj, found = node.obj, []
    if obj.is_namespace:  # Only a referrer outside the Namespace survives, so this covers all its contents at once.
        inside = usage_from_outside(obj.name, world, indirect=True)
        found += [_Use(CascadeNode(used, "content", node), referrers, ()) for used, referrers in inside.used]
        found.append(_Use(CascadeNode(obj, "content", node.parent), (), inside.doubts))
    if (
        node.parent
        and obj.resource in referable_kinds(world)
        and not (obj.namespace in cascade.namespaces or is_record(obj))
    ):
        found.insert(0, _Use(node, *usage_of(obj, world, indirect=True)))

    def survives(referrer: Referrer) -> bool:
        return cascade.fate_of(referrer.obj, world) < Fate.GOES and not _is_deleted_first(referrer.obj, node, world)

    return [use._replace(referrers=in_use.not_awaited(filter(survives, use.referrers), world)) for use in found]


def _is_deleted_first(referrer: Object, node: CascadeNode, world: World) -> bool:
    """Whether the referrer is one of the node's owners, or is deleted with one.

    The garbage collector deletes a dependent only after all its owners, so such a referrer never loses it.
    """
    dependents = (above.obj for above in (node, *node.chain) if above.role == "dependent")
    owners = {owner.uid for dependent in dependents for owner in dependent.owners if owner.uid}

    def deleted(obj: Object) -> Deleted | None:
        return Deleted(obj.propagation) if obj.uid in owners else None

    return bool(owners) and lineage_of(referrer, world).fate(deleted) is Fate.GOES


def _usable_dependents(parent: Parent, world: World) -> Search | None:
    """The kinds that something can use. `usage_from_outside` covers a Namespace's contents."""
    if world.config.protect.along == "none":
        return None
    # Lists of ConfigMaps and Secrets are long, and needless where nothing uses any. When the parent is one of them,
    # their referrers have been read already.
    numerous = (
        [kind for kind in referable_kinds(world) if kind.name in _NUMEROUS] if parent.resource.name in _NUMEROUS else []
    )
    are_unused = gather(lambda kind: none_is_used(kind, parent.home, world), numerous)
    return _usable_but(world, frozenset(compress(numerous, are_unused)))


@cached
def _usable_but(world: World, unused: frozenset[Resource]) -> Search:
    return Search(dependents=(Filter(referable_kinds(world) - unused),))


GUARD = Guard(
    name=in_use.NAME,
    hold=_hold,
    # A workload that uses a token does not hold the account, because a TTL that ends access must still fire.
    applies_to=ANY_ROLE - {"token", "volume"},
    looks_for=_usable_dependents,
    needs_whole_cascade=True,
    stops_begun_teardown=False,
    advice={},
)
