"""The guard for an object whose deployer is kept or extended, or may have given it its TTL.

Most objects have labels or annotations that lead to their deployers. For the others, this searches the records of those
Helm releases that would object.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import chain

from sweeper.decide.cascade import deployers
from sweeper.decide.cascade.dependents import Filter, Search
from sweeper.decide.cascade.helm_record import Member, Record, record_of
from sweeper.decide.cascade.managers import all_managers
from sweeper.decide.cascade.tree import CascadeNode
from sweeper.decide.expiry import own_ttl
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import inherited, keep
from sweeper.decide.guards.deployer_objections import Ttl, objection
from sweeper.decide.guards.guard import ANY_ROLE, Guard, Parent, each_node
from sweeper.decide.world import World, cached, gather
from sweeper.model import helm
from sweeper.model.lookup import NOTHING, Failure, Found, Query
from sweeper.model.objects import Object, without_ordinal
from sweeper.model.resources import CLAIMS
from sweeper.model.verdict import AwaitsDeployer, Extended, Finding


def _hold(node: CascadeNode, world: World) -> Finding | None:
    if not _may_be_held(node):
        return None
    return next((hold for hold in _holds_on(node, world) if _is_in_force(hold, world)), None)


def _lasting_hold(node: CascadeNode, world: World) -> Finding | None:
    if not _may_be_held(node):
        return None
    # This is asked before each mark and warning, which is too often to read all that a Namespace contains.
    with_contents = node.obj.resource.name in keep.CONTAINERS and _may_any_object(world)
    holds = _holds_on(node, world, with_contents=with_contents)
    return next((hold for hold in holds if _is_lasting(hold, node.obj) and _is_in_force(hold, world)), None)


def extensions(nodes: Iterable[CascadeNode], world: World) -> list[datetime]:
    """For a forecast: when today's extensions of these objects' deployers end."""
    holds = gather(lambda node: list(_holds_on(node, world)), filter(_may_be_held, nodes))
    return [hold.until for hold in chain.from_iterable(holds) if isinstance(hold, Extended)]


def _is_in_force(hold: Finding, world: World) -> bool:
    """A forecast looks beyond today's extensions, and beyond the deletion of some deployers."""
    if isinstance(hold, AwaitsDeployer):
        return hold.deployer.key not in world.assumed.awaited
    return not isinstance(hold, Extended) or world.now < hold.until


def _is_lasting(hold: Finding, obj: Object) -> bool:
    """The object needs no warning if its deployer is kept, or is a release that gets one and deletes the object."""
    if isinstance(hold, AwaitsDeployer):
        release = hold.deployer.namespace, hold.deployer.labels.get("name")
        return helm.is_record(hold.deployer) and helm.uninstalled_with(obj) == release
    return hold.reason == keep.NAME and not isinstance(hold, Extended)


def _may_be_held(node: CascadeNode) -> bool:
    return deployers.may_have_any(node.obj) or node.obj.resource.name in keep.CONTAINERS


def _holds_on(node: CascadeNode, world: World, *, with_contents: bool = True) -> Iterator[Finding]:
    """Each objection to the node or to what it contains, as of today. Later ones need more lookups."""
    obj = node.obj
    ttl = own_ttl(obj, world) if node.role in ("expired", "release") and not node.parent else {}
    uninstalled = node.parent.obj if node.parent and node.role == "member" else None
    yield from _holds_on_object(obj, ttl, world, uninstalled)
    if with_contents:
        yield from keep.on_contents(obj, lambda content: _holds_on_object(content, {}, world), world)


def _holds_on_object(obj: Object, ttl: Ttl, world: World, uninstalled: Object | None = None) -> Iterator[Finding]:
    """The objections of all its deployers, but for the release that deletes it, whose record is `uninstalled`."""
    named = helm.release_named_by(obj)
    if uninstalled:
        found = deployers.releases_installed_as(world, *named) if named else NOTHING
        namesakes = Found([each for each in found.objects if each.namespace != uninstalled.namespace], found.failures)
        yield from _holds_by(deployers.joined([deployers.managers_tracking(obj, world), namesakes]), obj, ttl, world)
    elif ttl or not obj.controlled:
        yield from _holds_by(deployers.named_by(obj, world), obj, ttl, world)
    elif named:  # Its controller has either adopted it, or given it a copy of these annotations.
        stored = deployers.releases_installed_as(world, *named)
        places = sorted({named[0], *(newest.namespace for newest in stored.objects)})
        listing = (_releases_listing(_name_of(obj), _members_of, place, {}, world) for place in places)
        yield from _holds_by(deployers.joined([Found((), stored.failures), *listing]), obj, ttl, world)
    if helm.HOOK in obj.annotations:  # Its release can be in any namespace.
        yield from _holds_by(_releases_listing(_name_of(obj), deployers.hooks_of, None, ttl, world), obj, ttl, world)
    yield from _holds_on_claim_of_a_replica(obj, ttl, world)


def _name_of(obj: Object) -> tuple[str, str, str]:
    return obj.resource.kind, obj.namespace, obj.name


def _holds_on_claim_of_a_replica(claim: Object, ttl: Ttl, world: World) -> Iterator[Finding]:
    """The objections to a StatefulSet's claim. The StatefulSet shows its deployers or, if that is gone, a record."""
    if claim.resource.name != CLAIMS or not (stem := without_ordinal(claim.name)):
        return
    kind = world.catalog.get("statefulsets.apps")
    found = world.read_all([Query(kind, claim.namespace, optional=True)]) if kind else NOTHING
    users = [each for each in found.objects if stem.endswith(f"-{each.name}")]
    named = (deployers.named_by(each, world) for each in users if not each.controlled)
    waits = not users  # Until then `InUse` holds it, and --wait can delete it in the same run.
    yield from _holds_by(deployers.joined([Found((), found.failures), *named]), claim, ttl, world, waits=waits)
    template = claim.resource.kind, claim.namespace, stem
    # Many releases can have one TTL, so only those in its own namespace are searched for that.
    for place, shared in ((claim.namespace, ttl), (None, {})) if waits else ((claim.namespace, {}),):
        yield from _holds_by(
            _releases_listing(template, _claims_of, place, shared, world), claim, ttl, world, waits=waits
        )


def _holds_by(nearest: Found[Object], obj: Object, ttl: Ttl, world: World, *, waits: bool = True) -> Iterator[Finding]:
    """The objections of these deployers and of theirs."""
    found = deployers.with_all_above(nearest, world)
    others = [deployer for deployer in found.objects if deployer.key != obj.key]
    yield from filter(None, (objection(deployer, ttl, world, waits=waits) for deployer in others))
    for other in others if waits and ttl else ():
        if not helm.is_record(other) and inherited.was_relabelled_since(other, obj, world):
            yield AwaitsDeployer(f"its TTL may be a copy of the one that {other} had, and it waits for that", other)
    if unread := hold_for(world, Purpose.OWNERS, found.failures):
        yield unread


_Listed = Callable[[Object, World], Iterable[Member]]
"""Reads some names from the records of a release, given the newest."""
_Index = dict[tuple[str, str], list[tuple[Member, Object]]]
"""By kind and name, each with the release that lists it."""


def _releases_listing(
    wanted: tuple[str, str, str], listed: _Listed, place: str | None, ttl: Ttl, world: World
) -> Found[Object]:
    """The releases in `place` that list this kind, namespace and name, and would object to such a TTL."""
    kind, namespace, name = wanted
    index, failures = _index_of_objectors(world, listed, place, tuple(ttl.items()))
    entries = index.get((kind, name), ())
    return Found([release for member, release in entries if namespace in ("", member.namespace)], failures)


@cached
def _index_of_objectors(
    world: World, listed: _Listed, place: str | None, ttl: tuple[tuple[str, str], ...]
) -> tuple[_Index, frozenset[Failure]]:
    """What the releases list. Records are costly to read, so a release counts only if it or a deployer objects."""
    releases = deployers.releases_in(world, place)
    lineages = gather(lambda newest: deployers.with_all_above(Found([newest], frozenset()), world), releases.objects)
    objectors = [each.objects[0] for each in lineages if any(objection(it, dict(ttl), world) for it in each.objects)]
    index: _Index = {}
    for newest, members in zip(objectors, gather(lambda newest: listed(newest, world), objectors), strict=True):
        for member in members:
            index.setdefault((member.kind, member.name), []).append((member, newest))
    return index, deployers.joined([releases, *lineages]).failures


def _members_of(newest: Object, world: World) -> list[Member]:
    record = record_of(newest, world, None)
    return _placed([*(record.members or ()), *record.kept], record)


def _claims_of(newest: Object, world: World) -> list[Member]:
    read = gather(lambda record: record_of(record, world, None), deployers.revisions_of(newest, world))
    return [claim for record in read for claim in _placed(record.claims, record)]


def _placed(members: Iterable[Member], record: Record) -> list[Member]:
    return [member._replace(namespace=member.namespace or record.namespace) for member in members]


_ANY_DEPLOYED = Search(dependents=(Filter(only=keep.MAY_ASK_TO_STAY),))


def _deployed_dependents(parent: Parent, world: World) -> Search | None:
    """The search for deployed dependents. It reads all metadata, and so is made only if some deployer may object."""
    return _ANY_DEPLOYED if _may_any_object(world) else None


@cached
def _may_any_object(world: World) -> bool:
    """Whether any deployer in the cluster is kept or extended, or cannot be read."""
    marked, managers = gather(world.read_all, [[deployers.records_asking_to_stay(world)], all_managers(world)])
    others = deployers.joined([managers, *gather(lambda it: deployers.owners_of(it, world), managers.objects)])
    today = min(world.today, world.now)
    if (
        marked.failures
        or others.failures
        or any(it.is_kept or keep.request_to_stay(it, today) for it in marked.objects)
    ):
        return True
    return any(gather(lambda deployer: objection(deployer, {}, world), others.objects))


GUARD = Guard(
    name=keep.NAME, hold=each_node(_hold), applies_to=ANY_ROLE - {"resumed"}, looks_for=_deployed_dependents, advice={}
)
LASTING = Guard(
    name=inherited.NAME,
    hold=each_node(_lasting_hold),
    applies_to=frozenset(["expired", "release"]),
    lasting=True,
    advice={},
)
