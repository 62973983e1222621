"""A kept volume: one whose reclaim policy a pass changed from Delete to Retain before it deleted the volume's claim.

One patch sets the policy and writes all that later passes need, so a volume never has one without the other:

- the label `sweeper/reclaim-at` says when the storage may be freed
- the annotation `sweeper/claim-uid` names the claim
- the annotation `sweeper/deleted-with` lists the objects whose deletion deletes that claim
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from sweeper.model import keys
from sweeper.model.managed_fields import OUR_MANAGER, writes_to
from sweeper.model.objects import Object, field, walk
from sweeper.model.times import label_time, parse_label_time, parse_rfc3339
from sweeper.model.verdict import Edit, Removal

_USUAL_PERIOD, _USUAL_DELAY = timedelta(days=7), timedelta(minutes=1)


class Deleter(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """The version of an object that a pass was about to delete: the claim itself, its Namespace, an owner or so."""

    resource: str
    name: str
    uid: str
    resource_version: str
    namespace: str = ""
    selector: str = ""
    """The --selector of that pass."""
    owner: str | None = None
    """Whose object it is. Once its Namespace is gone, nothing else says whose data the volume has."""
    claim: str = ""
    """NAMESPACE/NAME of the claim. The volume's `claimRef` may name another one later."""

    @classmethod
    def of(cls, removal: Removal, selector: str) -> "Deleter":
        obj, owner = removal.obj, removal.item.owner
        return cls(obj.resource.name, obj.name, obj.uid, obj.resource_version, obj.namespace, selector, owner)


def period_to_keep(asked: timedelta | None, backup_keep: timedelta | None) -> timedelta:
    """For how long a pass with backups keeps volumes. By default, no longer than the backups of their claims."""
    return min(_USUAL_PERIOD, backup_keep or _USUAL_PERIOD) if asked is None else asked


def policy_of(volume: Object) -> str:
    return str(field(volume.body, "spec.persistentVolumeReclaimPolicy") or "Retain")


def claim_uid_of(volume: Object) -> str:
    """The UID of the claim that the volume is bound to, or was released from."""
    return str(field(volume.body, "spec.claimRef.uid") or "")


def is_kept(volume: Object) -> bool:
    """Whether the volume has Retain from a pass, and not from its owner.

    Anyone can copy a label. But the server records in `managedFields` who set the policy.
    """
    if keys.RECLAIM_AT not in volume.labels or keys.CLAIM_UID not in volume.annotations:
        return False
    entries = list(walk(volume.body, "metadata.managedFields"))
    setters = [entry for entry in entries if field(entry, "fieldsV1.f:spec.f:persistentVolumeReclaimPolicy") == {}]
    wrote_both = [
        entry.get("manager") == OUR_MANAGER
        and field(entry, f"fieldsV1.f:metadata.f:annotations.f:{keys.CLAIM_UID}") == {}
        for entry in setters
    ]
    return (
        policy_of(volume) == "Retain" and (wrote_both == [True] or not entries) and not _was_applied_to_retain(volume)
    )


def _was_applied_to_retain(volume: Object) -> bool:
    """A write that changes no value leaves no trace in `managedFields`, but `kubectl apply` keeps its manifest."""
    annotations = field(volume.body, "metadata.annotations") or {}
    with suppress(msgspec.DecodeError, RecursionError):
        applied = msgspec.json.decode(annotations.get(keys.LAST_APPLIED, ""))
        return bool(field(applied, "spec.persistentVolumeReclaimPolicy") == "Retain")
    return False


def can_be_kept(volume: Object) -> bool:
    """A volume that is being deleted itself would leave its storage behind, with nothing to find it by."""
    return not volume.terminating_since and (policy_of(volume) == "Delete" or is_kept(volume))


def reclaim_time(volume: Object) -> datetime | None:
    with suppress(ValueError):
        return parse_label_time(volume.labels.get(keys.RECLAIM_AT, ""))
    return None


def delay_of_release(volume: Object) -> timedelta:
    """For how long the claim stayed after the volume was kept. Until it had gone, no one could restore it.

    The result is zero if the claim went within a minute, or if a person has set `sweeper/reclaim-at`.
    """
    with suppress(ValueError):
        released = parse_rfc3339(str(field(volume.body, "status.lastPhaseTransitionTime")))
        for write in writes_to(volume, [keys.RECLAIM_AT]):
            if write.manager == OUR_MANAGER and (delay := released - parse_rfc3339(write.time)) > _USUAL_DELAY:
                return delay
    return timedelta()


def deleters_of(volume: Object) -> Sequence[Deleter]:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(volume.annotations.get(keys.DELETED_WITH, ""), type=list[Deleter])
    return ()


def was_kept_for(volume: Object, claim: Object) -> bool:
    """Whether the claim has the namespace and name of the deleted one."""
    return any(deleter.claim == f"{claim.namespace}/{claim.name}" for deleter in deleters_of(volume))


def keeping(claim: Object, until: datetime, deleters: Sequence[Deleter]) -> Edit:
    deleters = [msgspec.structs.replace(each, claim=f"{claim.namespace}/{claim.name}") for each in deleters]
    return Edit(
        "label",
        f"{keys.RECLAIM_AT}={label_time(until)} and the reclaim policy Retain, to keep the data of {claim}",
        labels={keys.RECLAIM_AT: label_time(until)},
        annotations={keys.CLAIM_UID: claim.uid, keys.DELETED_WITH: msgspec.json.encode(deleters).decode()},
        reclaim_policy="Retain",
    )


def keeping_again(volume: Object, claim: Object, until: datetime, deleter: Deleter) -> Edit:
    """As `keeping`, but a later time stays, and so does what an earlier removal of the same claim recorded."""
    if not is_kept(volume):
        return keeping(claim, until, [deleter])
    is_same_claim = volume.annotations[keys.CLAIM_UID] == claim.uid
    others = [other for other in deleters_of(volume) if is_same_claim and other.uid != deleter.uid]
    return keeping(claim, max(until, reclaim_time(volume) or until), [*others, deleter])


def keeping_longer(volume: Object, claim: Object, until: datetime) -> Edit:
    """For a volume that is kept already. What it records of its earlier claim stays."""
    edit = keeping(claim, max(until, reclaim_time(volume) or until), ())
    return msgspec.structs.replace(edit, annotations={})


def handing_back(why: str) -> Edit:
    """Undoes `keeping`."""
    return Edit(
        "label",
        f"{keys.RECLAIM_AT} removed, and the reclaim policy is Delete again: {why}",
        labels={keys.RECLAIM_AT: None},
        annotations={keys.CLAIM_UID: None, keys.DELETED_WITH: None},
        reclaim_policy="Delete",
    )
