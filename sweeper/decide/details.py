"""Adds the owner and the storage to a verdict's items. A reviewer wants to know them, but no decision rests on them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from sweeper.decide import extension
from sweeper.decide.cascade.controllers import volumes_of
from sweeper.decide.cascade.removals import cascade_to_claims, claims_in, claims_with
from sweeper.decide.cascade.tree import Cascade
from sweeper.decide.expiry import Expiry
from sweeper.decide.ownership import owner_of
from sweeper.decide.world import World, gather
from sweeper.model import keys
from sweeper.model.objects import Object, field
from sweeper.model.report import Item, VolumeClaim
from sweeper.model.resources import CLAIMS
from sweeper.model.sizes import parse_size
from sweeper.model.times import after, rfc3339
from sweeper.model.verdict import Deletion, Edit, Finding, Removal, Teardown, Verdict

R = TypeVar("R", bound=Removal)


def with_details(verdict: Verdict, expiry: Expiry | None, world: World) -> Verdict:
    """Storage is looked up only for what is due or warned, so a quiet pass reads nothing but the Namespaces."""
    obj, item = verdict.obj, verdict.item
    if not (item and expiry):
        return verdict
    if item.source == "volume":
        from sweeper.decide import kept_volumes

        item = kept_volumes.with_details(_with(item, obj, owner_of(obj, world), ()), obj, world)
        return replace(verdict, item=item, removal=verdict.removal and replace(verdict.removal, item=item))
    if verdict.removal:
        removal = _detailed(verdict.removal, world)
        edits_of_volumes = tuple(_volume_edits(removal, world)) if world.settings.keep_volumes else ()
        return replace(verdict, item=removal.item, removal=removal, volume_edits=edits_of_volumes)
    if obj.is_namespace and item.state == "pending" and item.expires_at:
        item = replace(item, expires_at=extension.as_shown(obj, world, item.expires_at))
    if _is_warned(verdict, item):
        claims = claims_with(_what_will_be_deleted(obj, item, expiry, world), world)
        item = _with(item, obj, owner_of(obj, world), [_sized(claim) for claim in claims])
        edits = [
            replace(edit, warning=replace(edit.warning, item=item)) if edit.warning else edit for edit in verdict.edits
        ]
        return replace(verdict, item=item, edits=tuple(edits))
    owner = owner_of(obj, world)
    item = _with(item, obj, owner, ()) if owner or obj.terminating_since else item
    return verdict if item is verdict.item else replace(verdict, item=item)


def size_of(claim: Object) -> int:
    """The bytes that a PersistentVolumeClaim was given. A manifest has no status, so its request counts."""
    is_unbound = field(claim.body, "status.phase") in ("Pending", "Lost")
    requested = None if is_unbound else parse_size(field(claim.body, "spec.resources.requests.storage"))
    return parse_size(field(claim.body, "status.capacity.storage")) or requested or 0


def _detailed(removal: Removal, world: World) -> Removal:
    if isinstance(removal, Deletion) and _deletes_no_claim(removal, world):
        owner = owner_of(removal.obj, world)
        has_details = owner or removal.obj.terminating_since
        return replace(removal, item=_with(removal.item, removal.obj, owner, ())) if has_details else removal
    if isinstance(removal, Teardown):
        targets = tuple(gather(lambda target: _with_own_details(target, world), removal.targets))
        release = removal.release and _with_own_details(removal.release, world)
        return replace(_with_own_details(removal, world), targets=targets, release=release)
    return _with_own_details(removal, world)


def _deletes_no_claim(deletion: Deletion, world: World) -> bool:
    """Whether the guards' search shows that, which spares a second one. With `along: none` they did not search."""
    is_alone = world.config.protect.along != "none" and not deletion.cascade.found
    return is_alone and deletion.obj.resource.name != CLAIMS


def _with_own_details(removal: R, world: World) -> R:
    cascade, until = cascade_to_claims(removal, world), _kept_until(removal, world)
    claims = [_with_fate_of_data(claim, until, cascade, world) for claim in claims_in(cascade, world)]
    return replace(removal, item=_with(removal.item, removal.obj, owner_of(removal.obj, world), claims))


def _sized(claim: Object) -> VolumeClaim:
    return VolumeClaim(claim.namespace, claim.name, size_of(claim), uid=claim.uid)


def _kept_until(removal: Removal, world: World) -> datetime | None:
    """Until when the removal keeps volumes. A forecast counts from the day on which the object is deleted."""
    period, deleted = world.settings.keep_volumes, min(removal.item.expires_at or world.now, world.now)
    return after(max(deleted, min(world.today, world.now)), period) if period else None


def _with_fate_of_data(claim: Object, kept_until: datetime | None, cascade: Cascade, world: World) -> VolumeClaim:
    """Says whether the claim's volume stays, and for how long. A volume that cannot be read is not known to stay."""
    # What an earlier pass has kept promises nothing while the claim lives, since any pass may hand that volume back.
    volumes = volumes_of(claim, world).objects
    until = kept_until if _volumes_to_keep(claim, cascade, world) else None
    is_retained = bool(until or (volumes and all(bound.is_retained for bound in volumes)))
    return replace(_sized(claim), retained=is_retained, restorable_until=until)


def _volume_edits(removal: Removal, world: World) -> Iterator[tuple[Object, Edit]]:
    from sweeper.model.kept_volumes import Deleter, keeping

    deleter, until = Deleter.of(removal, world.scope.selector.text), _kept_until(removal, world)
    if not (until and removal.item.restorable_until):
        return
    cascade = cascade_to_claims(removal, world)
    for claim in claims_in(cascade, world):
        yield from ((volume, keeping(claim, until, [deleter])) for volume in _volumes_to_keep(claim, cascade, world))


def _volumes_to_keep(claim: Object, cascade: Cascade, world: World) -> list[Object]:
    """A volume that is deleted itself, as part of a chart, cannot be kept."""
    bound = volumes_of(claim, world).objects
    return [each.volume for each in bound if each.can_be_kept and each.volume.key not in cascade.nodes]


def _with(item: Item, obj: Object, owner: str | None, claims: Iterable[VolumeClaim]) -> Item:
    item = replace(item, owner=owner, terminating_since=obj.terminating_since)
    return with_claims(item, claims) if claims else item


def with_claims(item: Item, claims: Iterable[VolumeClaim]) -> Item:
    ordered = tuple(sorted(claims, key=lambda claim: (claim.namespace, claim.name)))
    return replace(
        item,
        storage_bytes=sum(claim.bytes for claim in ordered) or None,
        retained_bytes=sum(claim.bytes for claim in ordered if claim.retained) or None,
        claims=ordered,
    )


def _is_warned(verdict: Verdict, item: Item) -> bool:
    if item.state != "pending" or not verdict.deadline:
        return False
    if verdict.edits and any(edit.warning for edit in verdict.edits):
        return True
    recorded = verdict.obj.annotations.get(keys.WARNED)
    return bool(recorded and recorded == rfc3339(verdict.deadline))


def _what_will_be_deleted(obj: Object, item: Item, expiry: Expiry, world: World) -> Object | Removal:
    """A release's record names its members. A teardown's targets are not known before its conditions are met."""
    if item.release and expiry.remove:
        with suppress(Finding):
            return expiry.remove(obj, item, world)
    return obj
