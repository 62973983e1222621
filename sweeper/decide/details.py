"""Adds to a verdict's items what a reviewer wants to know, and no decision rests on: the owner and the storage."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from sweeper.decide.cascade.removals import claims_with
from sweeper.decide.expiry import Expiry
from sweeper.decide.ownership import owner_of
from sweeper.decide.world import World, gather
from sweeper.model import keys
from sweeper.model.objects import Object, field
from sweeper.model.report import Item, VolumeClaim
from sweeper.model.sizes import parse_size
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Finding, Removal, Teardown, Verdict

R = TypeVar("R", bound=Removal)


def with_details(verdict: Verdict, expiry: Expiry | None, world: World) -> Verdict:
    """It looks for storage only with what is on its way out, so a quiet pass pays just for the Namespaces."""
    obj, item = verdict.obj, verdict.item
    if not (item and expiry):
        return verdict
    if verdict.removal:
        removal = _detailed(verdict.removal, world)
        return replace(verdict, item=removal.item, removal=removal)
    if _is_warned(verdict, item):
        item = _with(item, obj, owner_of(obj, world), claims_with(_what_will_go(obj, item, expiry, world), world))
        edits = [replace(it, warning=replace(it.warning, item=item)) if it.warning else it for it in verdict.edits]
        return replace(verdict, item=item, edits=tuple(edits))
    owner = owner_of(obj, world)
    return replace(verdict, item=_with(item, obj, owner, ())) if owner or obj.terminating_since else verdict


def size_of(claim: Object) -> int | None:
    """A PersistentVolumeClaim's bytes: what it was given, or else what it asks for."""
    paths = ("status.capacity.storage", "spec.resources.requests.storage")
    return next(filter(None, (parse_size(field(claim.body, path)) for path in paths)), None)


def _detailed(removal: Removal, world: World) -> Removal:
    if isinstance(removal, Teardown):
        targets = tuple(gather(lambda target: _with_own(target, world), removal.targets))
        release = removal.release and _with_own(removal.release, world)
        return replace(_with_own(removal, world), targets=targets, release=release)
    return _with_own(removal, world)


def _with_own(removal: R, world: World) -> R:
    item = _with(removal.item, removal.obj, owner_of(removal.obj, world), claims_with(removal, world))
    return replace(removal, item=item)


def _with(item: Item, obj: Object, owner: str | None, claims: Iterable[Object]) -> Item:
    sized = tuple(sorted(VolumeClaim(it.namespace, it.name, size_of(it) or 0) for it in claims))
    storage = sum(claim.bytes for claim in sized) if sized else None
    return replace(item, owner=owner, storage_bytes=storage, claims=sized, terminating_since=obj.terminating_since)


def _is_warned(verdict: Verdict, item: Item) -> bool:
    if item.state != "pending" or not item.expires_at:
        return False
    recorded = verdict.obj.annotations.get(keys.WARNED)
    return any(edit.warning for edit in verdict.edits) or bool(recorded and recorded == rfc3339(item.expires_at))


def _what_will_go(obj: Object, item: Item, expiry: Expiry, world: World) -> Object | Removal:
    """A release's record names its members. A teardown's targets are not known before its conditions are met."""
    if item.release and expiry.remove:
        with suppress(Finding):
            return expiry.remove(obj, item, world)
    return obj
