"""What becomes of a volume that an earlier pass kept. `model.kept_volumes` says how such a volume is marked.

| The volume is                       | A pass                                                  |
|-------------------------------------|---------------------------------------------------------|
| released from the recorded claim    | frees it at its deadline, by setting the policy Delete  |
| bound to a restored claim           | hands it back: the policy Delete, and no label          |
| bound to a claim of another name    | hands it back at its deadline                           |
| bound to the claim that was to go   | hands it back once nothing will delete that claim       |
| anything else                       | leaves it alone, and reports it with the way forward    |
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec

from sweeper.decide import guards
from sweeper.decide.cascade.lineage import going_with, lineage_of
from sweeper.decide.cascade.managers import all_inventories
from sweeper.decide.expiry import NO_ITEM, Expiry, labelled_time, postponed
from sweeper.decide.failed_reads import ask_essential
from sweeper.decide.guards import holds, keep, protected, unreadable
from sweeper.decide.world import World, cached
from sweeper.model import kept_volumes, keys
from sweeper.model.helm import is_record
from sweeper.model.kept_volumes import Deleter, claim_uid_of, policy_of
from sweeper.model.lookup import Answer, Projection, Query, Unknown
from sweeper.model.objects import Json, Object, describe, field, is_path_segment, walk
from sweeper.model.report import Item, VolumeClaim
from sweeper.model.resources import CLAIMS, VOLUMES, Resource
from sweeper.model.selector import Requirement, Selector
from sweeper.model.sizes import parse_size
from sweeper.model.text import clip, some
from sweeper.model.times import after, parse_rfc3339
from sweeper.model.verdict import Deletion, Edit, Finding

_ORIGIN = f"the label {keys.RECLAIM_AT}"
_LABELLED = Selector([Requirement(keys.RECLAIM_AT)])


class Claimant(NamedTuple):
    """A claim that names a volume."""

    namespace: str
    name: str
    volume: str


def claimants(claims: Resource, namespace: str | None) -> Query[Claimant]:
    def reduce(claim: Object) -> Claimant | None:
        volume = field(claim.body, "spec.volumeName")
        return Claimant(claim.namespace, claim.name, volume) if volume else None

    return Query(claims, namespace, full=True, projection=Projection("claimants", reduce))


def hold_for_claimants(volume: Object, found: Answer[Claimant]) -> Finding | None:
    """The policy Delete destroys a released volume even while a restored claim waits for it."""
    if isinstance(found, Unknown):
        return Finding("held", "ReferencesUnknown", f"a restored claim may wait for it: {found.message}")
    if not (waiting := sorted(f"{claim.namespace}/{claim.name}" for claim in found if claim.volume == volume.name)):
        return None
    bind = _patch_command(volume, {"claimRef": {"uid": None, "resourceVersion": None}})
    return Finding("held", "InUse", f"the claim {some(waiting)} waits for it. To let a restored claim bind: {bind}")


def expiry(obj: Object, world: World) -> Expiry | None:
    try:
        volume = _whole(obj, world)
    except Finding as unread:
        return Expiry("volume", _ORIGIN, finding=unread.without_frames())
    if _phase(volume) == "Bound":
        return NO_ITEM if kept_volumes.is_kept(volume) else None
    claim = claim_of(volume)
    found = partial(Expiry, "volume", _ORIGIN, parent=f"{claim.namespace}/{claim.name}")
    try:
        deadline = labelled_time(volume, keys.RECLAIM_AT)
    except Finding as invalid:
        return found(finding=invalid.without_frames())
    if deadline and _phase(volume) == "Released":
        deadline = after(deadline, kept_volumes.delay_of_release(volume))
    obstacle = _obstacle(volume)
    if obstacle and not claim_uid_of(volume):  # Just after a restore, its claim has yet to be bound.
        obstacle = _hold_while_claimed(volume, world) or obstacle
    return found(deadline=deadline, finding=obstacle, remove=partial(_freeing, volume))


def with_details(item: Item, obj: Object, world: World) -> Item:
    """Adds the storage that is at stake, its owner, and for a volume that should be gone, since when it should."""
    try:
        volume = _whole(obj, world)
    except Finding:
        return item
    claim, since = claim_of(volume), item.terminating_since
    if item.state == "terminating" and not since:
        with suppress(ValueError):
            entries = walk(volume.body, "metadata.managedFields")
            since = max(parse_rfc3339(str(each.get("time"))) for each in entries if each.get("manager") == "sweeper")
    if item.state == "pending" and not item.message:
        item = item.noting(
            f"until then, the data of {describe('the claim', claim.namespace, claim.name)} can be restored"
        )
    owner = item.owner or next((clip(each.owner, 253) for each in kept_volumes.deleters_of(volume) if each.owner), None)
    return msgspec.structs.replace(
        item, claims=(claim,), storage_bytes=claim.bytes, terminating_since=since, owner=owner
    )


def claim_of(volume: Object) -> VolumeClaim:
    namespace, name = (str(field(volume.body, f"spec.claimRef.{key}") or "") for key in ("namespace", "name"))
    return VolumeClaim(namespace, name, parse_size(field(volume.body, "spec.capacity.storage")) or 0)


def _obstacle(volume: Object) -> Finding | None:
    phase = _phase(volume)
    if policy_of(volume) == "Delete" and phase in ("Released", "Failed"):
        cause = clip(str(field(volume.body, "status.message") or "if this lasts, see the volume's Events"), 500)
        return Finding("terminating", "NotFreed", f"its policy is Delete, but its storage is still there: {cause}")
    if not kept_volumes.is_kept(volume):
        remove = shlex.join(["kubectl", "label", "pv", volume.name, f"{keys.RECLAIM_AT}-"])
        why = f"the sweeper did not set its reclaim policy, so it never frees it. Remove the label: {remove}"
        return Finding("held", "Retained", why)
    if phase == "Released" and claim_uid_of(volume) == volume.annotations[keys.CLAIM_UID]:
        return None
    free: Json = {"persistentVolumeReclaimPolicy": "Delete"}
    if claim_uid_of(volume):
        why = "another claim has used it since it was kept, so its data may be newer"
    else:  # Without a UID it is Available, and the policy alone frees nothing.
        why = "it is free to be bound again, as after a restore that did not finish. Run the restore again"
        free["claimRef"] = _stand_in_for_the_claim(volume)
    return Finding("held", "Retained", f"{why}. To destroy its data: {_patch_command(volume, free)}")


def _stand_in_for_the_claim(volume: Object) -> Json:
    claim = claim_of(volume)
    uid = volume.annotations[keys.CLAIM_UID]
    return {"namespace": claim.namespace or "default", "name": claim.name or "deleted", "uid": uid}


def _freeing(volume: Object, obj: Object, item: Item, world: World) -> Deletion:
    if hold := _hold_while_claimed(volume, world):
        raise hold
    claim = claim_of(volume)
    deleted = Object(world.catalog.named(CLAIMS), claim.namespace, claim.name)
    if hold := _hold_by_namespace(deleted, volume, world):
        raise hold.prefixed(
            f"it has the data of {describe('the deleted claim', claim.namespace, claim.name)}:", [deleted]
        )
    item = item.noting(f"this frees the storage of {describe('the deleted claim', claim.namespace, claim.name)}")
    return Deletion(volume, item, frees_volume=True)


def _hold_while_claimed(volume: Object, world: World) -> Finding | None:
    found = _claimants_by_volume(world)
    return hold_for_claimants(volume, found if isinstance(found, Unknown) else found.get(volume.name, ()))


def _hold_by_namespace(claim: Object, volume: Object, world: World) -> Finding | None:
    """What would hold the claim if it still existed, as far as its namespace and its name can tell."""
    hold = guards.hold_on(
        claim, world, (keep.LABEL, keep.ROLLED_BACK_BY_HELM, protected.GUARD, unreadable.NAMED_OBJECTS)
    )
    return hold or holds.on_data_of(claim, world)


@cached
def _claimants_by_volume(world: World) -> dict[str, list[Claimant]] | Unknown:
    found = ask_essential(world, claimants(world.catalog.named(CLAIMS), None))
    index: dict[str, list[Claimant]] = {}
    for claim in () if isinstance(found, Unknown) else found:
        index.setdefault(claim.volume, []).append(claim)
    return found if isinstance(found, Unknown) else index


def edits(obj: Object, world: World) -> Iterator[Edit]:
    """Hands a volume back. The patch names the volume's version, so it fails if a pass has kept the volume anew."""
    try:
        volume = _whole(obj, world)
    except Finding:
        return
    if _phase(volume) != "Bound" or not kept_volumes.can_be_kept(volume):
        return
    if policy_of(volume) == "Delete":
        yield kept_volumes.handing_back("someone had put that back")
    elif not (claim := _live_claim(volume, world)):
        return
    elif claim_uid_of(volume) != volume.annotations[keys.CLAIM_UID]:
        # A claim of another name may only be there to look at the data. Deleting it must not destroy that.
        is_asked_to_stay = volume.is_kept or keep.request_to_stay(volume, world.now)
        is_restored = kept_volumes.was_kept_for(volume, claim) and not is_asked_to_stay
        if (is_restored or _time_is_up(volume, world)) and not _may_be_deleted_again(claim, world):
            yield kept_volumes.handing_back("it is bound again")
    elif _is_called_off(kept_volumes.deleters_of(volume), world) or (
        _time_is_up(volume, world) and not _is_still_going(claim, world)
    ):
        yield kept_volumes.handing_back("its claim was not deleted")


def _is_still_going(claim: Object, world: World) -> bool:
    """Whether the claim only waits for a finalizer above it. Until it has gone, no one can restore it."""
    lineage = lineage_of(claim, world)
    return bool(lineage.dangling or lineage.unread) or _may_be_deleted_again(claim, world)


def _may_be_deleted_again(claim: Object, world: World) -> bool:
    """Argo CD and Flux also delete a claim that was created again before they had finished."""
    failures = all_inventories(world).failures
    return not all(failure.is_refusal for failure in failures) or going_with(claim, world) is not None


def _live_claim(volume: Object, world: World) -> Object | None:
    claim = claim_of(volume)
    return _live(world, CLAIMS, claim.namespace, claim.name, claim_uid_of(volume))


def _time_is_up(volume: Object, world: World) -> bool:
    with suppress(Finding):
        deadline = postponed(volume, world, labelled_time(volume, keys.RECLAIM_AT))
        return not volume.is_kept and deadline is not None and deadline <= world.now
    return False


def _is_called_off(deleters: Sequence[Deleter], world: World) -> bool:
    """Whether no pass can still delete the claim on the strength of the patch that kept the volume.

    A live claim proves nothing. The pass that kept the volume may be about to send its delete, and a Namespace or an
    owner takes its time. But that delete names a version, so it fails once the object has a newer one.
    """

    def has_moved_on(deleter: Deleter) -> bool:
        if not (obj := _live(world, deleter.resource, deleter.namespace, deleter.name, deleter.uid)):
            return False
        is_uninstalling = is_record(obj) and obj.labels.get("status") in ("uninstalling", "uninstalled")
        is_armed = obj.resource.has_own_ttl and field(obj.body, "status.evaluationTime")
        return not (is_uninstalling or is_armed) and _is_newer(obj.resource_version, deleter.resource_version)

    return bool(deleters) and all(map(has_moved_on, deleters))


def _is_newer(version: str, than: str) -> bool:
    """To differ is not enough, since this pass may have read the object before the other one did."""
    return version.isdecimal() and than.isdecimal() and (len(version), version) > (len(than), than)


def _live(world: World, resource: str, namespace: str, name: str, uid: str) -> Object | None:
    """The object, if it can be read and is not being deleted."""
    if not (kind := world.catalog.get(resource)) or not is_path_segment(name):
        return None
    if kind.namespaced and not is_path_segment(namespace):
        return None
    found = world.read_all([Query.for_object(Object(kind, namespace, name), full=kind.has_own_ttl)])
    return next((obj for obj in found.objects if obj.uid == uid and not obj.terminating_since), None)


def _whole(obj: Object, world: World) -> Object:
    """The same version of the volume, with its body."""
    if obj.body is not None:
        return obj
    if isinstance(volumes := _labelled_volumes(world), Unknown):
        raise Finding("held", "KeepUnknown", f"it could not be read: {volumes.message}")
    if not (volume := volumes.get(obj.key)) or volume.resource_version != obj.resource_version:
        raise Finding("pending", "Changed", "it changed while it was read, so it is left for the next pass")
    return volume


@cached
def _labelled_volumes(world: World) -> dict[str, Object] | Unknown:
    found = ask_essential(world, Query(world.catalog.named(VOLUMES), selector=_LABELLED, full=True))
    return found if isinstance(found, Unknown) else {volume.key: volume for volume in found}


def _phase(volume: Object) -> str:
    return str(field(volume.body, "status.phase") or "")


def _patch_command(volume: Object, spec: Json) -> str:
    return shlex.join(["kubectl", "patch", "pv", volume.name, "-p", msgspec.json.encode({"spec": spec}).decode()])
