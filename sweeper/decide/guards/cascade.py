"""Holds a removal for the sake of what it would take along."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from sweeper.decide.cascade.dependents import Search, kept_query
from sweeper.decide.cascade.owners import by_name, decisive_owners
from sweeper.decide.cascade.removals import containers, kinds_with, named_by
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.failed_reads import excuse
from sweeper.decide.guards import helm_record, holds, in_use, keep, keep_unknown, protected
from sweeper.decide.usage.references import Doubt, none_is_used, usage_from_outside, usage_of
from sweeper.decide.usage.referrers import Referrer
from sweeper.decide.usage.routes import targets
from sweeper.decide.world import World, cached, gather
from sweeper.model.helm import RESOURCE_POLICY
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS, CONFIG_MAPS, NAMESPACES, SECRETS, VOLUMES, Resource
from sweeper.model.text import counted, some
from sweeper.model.verdict import Finding, Removal, Teardown, Uninstall

R = TypeVar("R", bound=Removal)

_FOUND = ("dependent", "content", "volume")
"""The parts that only a search finds. The guards have already judged those that a removal names."""
_NUMEROUS = (CONFIG_MAPS, SECRETS)
"""Kinds with long lists. Below one of these, they are searched only if something in the namespace uses any."""


class _Use(NamedTuple):
    """An object that goes, and the referrers that stay."""

    part: CascadeNode
    referrers: Sequence[Referrer]
    doubts: Sequence[Doubt]


def cleared(removal: R, world: World) -> R | Teardown:
    """Raises the Finding that holds the removal, or returns it, with its Namespaces and any remarks."""
    left_behind = _left_behind(removal)
    tree = _guarded_tree(removal, world)
    if tree.namespaces:
        removal = replace(removal, namespaces=tuple(tree.namespaces))
    gather(partial(_require_unprotected, world), (it for it in tree.along if it.how in _FOUND))
    if left_behind:
        _require_left_behind(left_behind, tree)
    if tree.unread and (unread := excuse(world, "dependents", tree.unread)):
        raise keep_unknown.finding(unread)
    if world.config.holds and not removal.obj.terminating_since:
        _require_no_hold(kinds_with(removal, holds.kinds(world), world), world)
    # A teardown that has begun would leave a half-deleted application if use could stop it.
    if world.config.protect.along == "none" or removal.obj.terminating_since:
        return removal
    uses = [use for found in gather(partial(_uses, tree, world), tree.parts.values()) for use in found]
    excepted = ("target",) if world.config.protect.along == "default" else ()
    _require_unused([use for use in uses if use.part.how not in excepted], world)
    remarks = {it.part.obj.key: it.referrers for it in uses if it.part.how in excepted and it.referrers}
    return _remarking(removal, remarks) if remarks and isinstance(removal, Teardown) else removal


def going_with(removals: Iterable[Removal], world: World) -> frozenset[str]:
    """The keys of what these removals take away, as far as a guard could care."""
    return frozenset(key for tree in gather(partial(_guarded_tree, world=world), removals) for key in tree.parts)


def _guarded_tree(removal: Removal, world: World) -> Cascade:
    kinds = frozenset(it.resource for it in _left_behind(removal))
    return named_by(removal).grow(partial(_search_below, kinds, world), world)


def taking(part: CascadeNode) -> str:
    """How a message about a part begins."""
    chain = [_name(it) for it in part.chain]
    steps = chain if len(chain) <= 4 else [*chain[:2], counted(len(chain) - 3, "other"), chain[-1]]
    return f"it would take {part.obj} along" + (f" (through {', then '.join(steps)})" if steps else "")


def _name(part: CascadeNode) -> str:
    return f"the Helm release {part.obj.labels.get('name')}" if part.how == "release" else str(part.obj)


def _search_below(left_behind: frozenset[Resource], world: World, obj: Object) -> Search:
    if world.config.protect.along == "none":
        return Search(contents=left_behind)
    if obj.resource.name == VOLUMES:
        return Search(kept=True)
    # Searching the guarded namespaces takes a list of every kind in each: too dear for each pass with a due Namespace.
    in_guarded_namespaces = not (obj.resource.namespaced or obj.is_namespace)
    usable = _usable_in(world, obj.namespace) if obj.resource.name in _NUMEROUS else targets(world)
    return _search(world, usable, left_behind, in_guarded_namespaces)


@cached
def _usable_in(world: World, namespace: str) -> frozenset[Resource]:
    """The kinds that something can use, but for the numerous ones of which nothing uses a single object there."""
    numerous = [it for it in targets(world) if it.name in _NUMEROUS]
    unused = gather(lambda it: none_is_used(it, namespace, world), numerous)
    return targets(world).difference(compress(numerous, unused))


@cached
def _search(
    world: World, usable: frozenset[Resource], left_behind: frozenset[Resource], in_guarded_namespaces: bool
) -> Search:
    claims = frozenset(filter(None, [world.catalog.get(CLAIMS)]))  # for their volumes
    protected_kinds = frozenset(it for it in world.catalog.sweepable if protected.protects_resource(world, it))
    return Search(
        dependents=usable | protected_kinds | containers(world) | claims | left_behind,
        contents=claims | left_behind,
        kept=True,
        namespaces=_guarded_namespaces(world) if in_guarded_namespaces else (),
        volumes=True,
    )


def _guarded_namespaces(world: World) -> tuple[str, ...]:
    """Those whose contents are all kept or protected. If they cannot be listed, the search itself reports that."""
    namespaces = world.catalog.named(NAMESPACES)
    every, kept = by_name(world, namespaces, None), world.ask(kept_query(namespaces, None, optional=True))
    if isinstance(every, Unknown) or isinstance(kept, Unknown):
        return ()
    return tuple({*(it.name for it in kept), *(name for name in every if protected.protects_namespace(world, name))})


def _require_unprotected(world: World, part: CascadeNode) -> None:
    # Every volume is protected by default, but deleting a claim is how a volume is meant to go.
    hold = keep.hold(part.obj, world) or (None if part.how == "volume" else protected.hold(part.obj, world))
    if not hold and (unread := excuse(world, "dependents", keep_unknown.failures(part.obj, world))):
        hold = keep_unknown.finding(unread)
    if hold:
        raise hold.prefixed(f"{taking(part)}:")


def _require_no_hold(tree: Cascade, world: World) -> None:
    def require(part: CascadeNode) -> None:
        if hold := holds.on_part(part, world):
            raise hold.prefixed(f"{taking(part)}:") if part.parent else hold

    gather(require, tree.parts.values())
    if hold := holds.on_unread(tree.unread, world):
        raise hold
    if tree.unread and (unread := excuse(world, "dependents", tree.unread)):
        raise keep_unknown.finding(unread)


def _left_behind(removal: Removal) -> tuple[Object, ...]:
    uninstall = removal.release if isinstance(removal, Teardown) else removal
    return uninstall.left_behind if isinstance(uninstall, Uninstall) else ()


def _require_left_behind(left_behind: Sequence[Object], tree: Cascade) -> None:
    names = {(it.resource.name, it.namespace, it.name) for it in left_behind}
    for part in tree.along:
        if part.how in _FOUND and (part.obj.resource.name, part.obj.namespace, part.obj.name) in names:
            raise Finding("held", keep.NAME, f"{taking(part)}: the chart marks it {RESOURCE_POLICY}: keep")


def _uses(tree: Cascade, world: World, part: CascadeNode) -> list[_Use]:
    obj, found = part.obj, []
    # InUse has already judged the root, and what is in a Namespace can only be used from outside it.
    skipped = part.how in ("itself", "volume") or obj.namespace in tree.namespaces or helm_record.hold(obj, world)
    if not skipped and obj.resource in targets(world):
        found.append(_Use(part, *usage_of(obj, world, indirect=True)))
    if obj.is_namespace:
        inside = usage_from_outside(obj.name, world, indirect=True)
        found += [_Use(CascadeNode(used, "content", part), users, ()) for used, users in inside.used]
        found.append(_Use(CascadeNode(obj, "content", part.parent), (), inside.doubts))

    def outlives_it(user: Referrer) -> bool:
        return not (tree.takes(user.obj, world) or _goes_before(user.obj, part, world))

    return [use._replace(referrers=in_use.not_leaving(filter(outlives_it, use.referrers), world)) for use in found]


def _goes_before(user: Object, part: CascadeNode, world: World) -> bool:
    """Whether the user is an owner of the part, or goes with one. A dependent outlives all its owners."""
    owners = {owner.uid for it in (part, *part.chain) if it.how == "dependent" for owner in it.obj.owners if owner.uid}
    return bool(owners) and any(it.uid in owners for it in (user, *decisive_owners(user, world)))


def _require_unused(uses: Sequence[_Use], world: World) -> None:
    if used := [use for use in uses if use.referrers]:
        part, referrers, _ = used[0]
        message = f"{taking(part)}, which {in_use.names(referrers)} {'uses' if len(referrers) == 1 else 'use'}"
        if used[1:]:
            message += f"; also in use: {some([str(it.part.obj) for it in used[1:]])}"
        raise in_use.finding("held", message, (it for use in used for it in use.referrers), world)
    for part, _, doubts in uses:
        subject = f"{taking(part)}, which" if part.parent else "something in it"
        if hold := in_use.doubt_among(doubts, "held", subject, world):
            raise hold


def _remarking(teardown: Teardown, users: dict[str, Sequence[Referrer]]) -> Teardown:
    """Says, on the teardown and on each target concerned, that a target goes although it is in use."""
    used = [str(it.obj) for it in teardown.targets if it.obj.key in users]
    noted = tuple(
        replace(it, item=it.item.noting(f"{in_use.names(users[it.obj.key])} still uses it"))
        if it.obj.key in users
        else it
        for it in teardown.targets
    )
    return replace(teardown, item=teardown.item.noting(f"of its targets, still in use: {some(used)}"), targets=noted)
