"""The guard for an object whose deployer is kept or extended, or may have given it its TTL.

Charts and Applications often put one set of labels on all that they deploy. So an object stays with its deployer,
unless both have a TTL and these differ.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

from sweeper.decide.cascade import deployers, gitops
from sweeper.decide.cascade.helm_record import Member, all_hooks_of, record_of
from sweeper.decide.cascade.tree import CascadeNode
from sweeper.decide.expiry import kept_until, own_ttl
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import inherited, keep
from sweeper.decide.guards.guard import ANY_ROLE, Guard, each_node, each_object, nothing_more
from sweeper.decide.world import World, cached, gather
from sweeper.model import helm, keys, record_labels
from sweeper.model.lookup import NOTHING, Failure, Found, Query
from sweeper.model.objects import Object, without_ordinal
from sweeper.model.resources import CLAIMS
from sweeper.model.times import rfc3339
from sweeper.model.verdict import AwaitsDeployer, Extended, Finding

_Ttl = Mapping[str, str]
"""The `own_ttl` of an object that has expired. It is empty for one that a rule deletes, or that is taken along."""


def _hold(node: CascadeNode, world: World) -> Finding | None:
    obj = node.obj
    if node.role == "release":
        above = deployers.with_all_above(gitops.installers_of(obj, world), world)
        return _first(_holds_by(above, obj, {}, world), world)
    if node.role == "member":  # Its release is in the cascade too.
        above = deployers.with_all_above(deployers.managers_tracking(obj, world), world)
        on_itself = _first(_holds_by(above, obj, {}, world), world)
    else:
        on_itself = _hold_on(obj, own_ttl(obj, world) if node.role == "expired" else {}, world)
    return on_itself or keep.on_contents(obj, lambda content: _hold_on(content, {}, world), world)


def _lasting_hold(obj: Object, world: World) -> Finding | None:
    """The holds that need no warning: the deployer is kept, or is a release that gets one and deletes the object."""
    finding = _hold_on(obj, own_ttl(obj, world), world)
    if isinstance(finding, AwaitsDeployer):
        release = finding.deployer.namespace, finding.deployer.labels.get("name")
        return finding if helm.is_record(finding.deployer) and helm.uninstalled_with(obj) == release else None
    return finding if finding and finding.reason == keep.NAME and not isinstance(finding, Extended) else None


def _hold_on(obj: Object, ttl: _Ttl, world: World) -> Finding | None:
    is_claim = obj.resource.name == CLAIMS
    if not (obj.annotations or is_claim or gitops.is_tracked_by_a_tool(obj)):
        return None
    # A ReplicaSet has only a copy of its Deployment's annotations. One with a TTL may be an object that was adopted.
    has_own_marks = ttl or not obj.controlled
    finding = _first(_holds_on(obj, ttl, world), world) if has_own_marks else None
    return finding or (_first(_holds_on_claim_of_a_replica(obj, ttl, world), world) if is_claim else None)


def _first(holds: Iterable[Finding], world: World) -> Finding | None:
    awaited = world.assumed.awaited
    return next((it for it in holds if not (isinstance(it, AwaitsDeployer) and it.deployer.key in awaited)), None)


def _holds_on(obj: Object, ttl: _Ttl, world: World) -> Iterator[Finding]:
    yield from _holds_by(deployers.with_all_above(deployers.named_by(obj, world), world), obj, ttl, world)
    if helm.HOOK in obj.annotations:  # Its release can be in any namespace.
        listing = _releases_listing(obj.resource.kind, obj.name, obj.namespace, _hooks_of, None, ttl, world)
        yield from _holds_by(listing, obj, ttl, world)


def _holds_on_claim_of_a_replica(claim: Object, ttl: _Ttl, world: World) -> Iterator[Finding]:
    """Such a claim lacks the marks of its deployer. Its StatefulSet has them or, if that is gone, a record lists it.

    It does not wait for a deployer with its TTL, since `InUse` holds it for as long as it has a StatefulSet.
    """
    if not (stem := without_ordinal(claim.name)):
        return
    kind = world.catalog.get("statefulsets.apps")
    found = world.read_all([Query(kind, claim.namespace, optional=True)]) if kind else NOTHING
    users = (each for each in found.objects if stem.endswith(f"-{each.name}") and not each.controlled)
    named = deployers.joined([Found((), found.failures), *(deployers.named_by(each, world) for each in users)])
    yield from _holds_by(deployers.with_all_above(named, world), claim, ttl, world, waits=False)
    listing = _releases_listing(claim.resource.kind, stem, "", _claims_of, claim.namespace, {}, world)
    yield from _holds_by(listing, claim, ttl, world, waits=False)


def _holds_by(found: Found[Object], obj: Object, ttl: _Ttl, world: World, *, waits: bool = True) -> Iterator[Finding]:
    """With `waits`, an object that has its deployer's TTL stays until the deployer is gone."""
    others = [deployer for deployer in found.objects if deployer.key != obj.key]
    yield from filter(None, (_hold_by(deployer, ttl, world, waits=waits) for deployer in others))
    for deployer in others if waits and ttl else ():
        if not helm.is_record(deployer) and inherited.was_relabelled_since(deployer, obj, world):
            yield AwaitsDeployer(
                f"its TTL may be a copy of the one that {deployer} had, and it waits for that", deployer
            )
    if unread := hold_for(world, Purpose.OWNERS, found.failures):
        yield unread


def _hold_by(deployer: Object, ttl: _Ttl, world: World, *, waits: bool) -> Finding | None:
    if helm.is_record(deployer):
        return _hold_by_release(deployer, ttl, world, waits=waits)
    theirs = own_ttl(deployer, world) if ttl else {}
    if theirs and theirs != ttl:
        return None
    deployed = f"it is deployed by {deployer}"
    if deployer.is_kept:
        return Finding("held", keep.NAME, f"{deployed}, which is labelled {keys.KEEP}", naming=[deployer])
    if theirs and waits:
        # Only the deployer's own verdict knows when it goes: a renewal, a notice or a guard can delay that.
        return AwaitsDeployer(f"{deployed}, which has the same TTL, and waits until that is deleted", deployer)
    request = keep.request_to_stay(deployer, world.now)
    if request and not isinstance(request, Extended):
        request = Finding("held", keep.NAME, request.message)
    return request and request.prefixed(f"{deployed}:", [deployer])


def _hold_by_release(newest: Object, ttl: _Ttl, world: World, *, waits: bool) -> Finding | None:
    # Every revision counts. An upgrade can change the release's TTL and leave the chart's labels as they are, and a
    # rollback drops the labels that keep or extend the release.
    records = deployers.revisions_of(newest, world)
    theirs = {value for record in records for value in record_labels.ttls_of(record.labels) if ttl}
    if theirs and theirs.isdisjoint(ttl.values()):
        return None
    shared = f"it {'got its TTL with' if ttl else 'belongs to'} the Helm release {newest.labels.get('name')}"
    if kept := [record for record in records if record.is_kept]:
        whose = "which" if newest.is_kept else f"whose revision {helm.revision_number(kept[-1])}"
        return Finding("held", keep.NAME, f"{shared}, {whose} is labelled {keys.KEEP}", naming=[newest])
    if theirs and waits and world.config.helm_releases:
        then = "and waits until that is uninstalled"
        if keys.TTL not in newest.labels:
            then = "which no longer has one; take the label out of the chart, or give it another value"
        return AwaitsDeployer(f"{shared}, {then}", newest)
    try:
        until = max(kept_until(record) or world.now for record in records)
    except Finding:
        return Finding("held", keep.NAME, f"{shared}, whose extension cannot be read", naming=[newest])
    extended = Extended(f"{shared}, which is extended until {rfc3339(until)}", until, [newest])
    return extended if world.now < until else None


_Listed = Callable[[Object, World], Iterable[Member]]
"""Reads, from a release's records, some objects on which Helm puts no mark of their release."""


def _releases_listing(
    kind: str, name: str, namespace: str, listed: _Listed, place: str | None, ttl: _Ttl, world: World
) -> Found[Object]:
    """The releases in `place` whose records list this object, with their own deployers."""
    index, failures = _index_of_holders(world, listed, place, tuple(ttl.items()))
    listing = [record for member, record in index.get((kind, name), ()) if namespace in ("", member.namespace)]
    return deployers.with_all_above(Found(listing, failures), world)


@cached
def _index_of_holders(
    world: World, listed: _Listed, place: str | None, ttl: tuple[tuple[str, str], ...]
) -> tuple[dict[tuple[str, str], list[tuple[Member, Object]]], frozenset[Failure]]:
    """By kind and name. Records are costly to read, so it has only the releases that could hold such an object."""
    releases = deployers.releases_in(world, place)
    chains = gather(lambda newest: deployers.with_all_above(Found([newest], frozenset()), world), releases.objects)
    holders = [
        newest
        for newest, chain in zip(releases.objects, chains, strict=True)
        if any(_hold_by(deployer, dict(ttl), world, waits=True) for deployer in chain.objects)
    ]
    index: dict[tuple[str, str], list[tuple[Member, Object]]] = {}
    for newest, members in zip(holders, gather(lambda newest: listed(newest, world), holders), strict=True):
        for member in members:
            index.setdefault((member.kind, member.name), []).append((member, newest))
    return index, deployers.joined([releases, *chains]).failures


def _hooks_of(newest: Object, world: World) -> list[Member]:
    """A chart may render a hook only at the install."""
    read = gather(lambda record: all_hooks_of(record, world), (deployers.revisions_of(newest, world)[0], newest))
    return [hook for hooks in read for hook in hooks]


def _claims_of(newest: Object, world: World) -> list[Member]:
    read = gather(lambda record: record_of(record, world, None), deployers.revisions_of(newest, world))
    return [claim for record in read for claim in record.claims]


GUARD = Guard(
    name=keep.NAME, hold=each_node(_hold), applies_to=ANY_ROLE - {"resumed"}, looks_for=nothing_more, advice={}
)
LASTING = Guard(
    name=inherited.NAME, hold=each_object(_lasting_hold), applies_to=frozenset(["expired"]), lasting=True, advice={}
)
