"""Undo, for data: with backups, a claim's volume outlives it, comes back with it, and is not kept for ever."""

from tests.generated.case import Role
from tests.generated.oracle.objects import Object
from tests.generated.oracle.policy import Policy


def is_kept(volume):
    return volume.spec["persistentVolumeReclaimPolicy"] == "Retain"


def data_survives(lost, after):
    """However a pass ends, the volumes of the deleted claims are there, and none has Retain without the label."""
    for claim in lost:
        if claim.spec.get("volumeName", "") not in ("", *after.disks):
            yield f"Undo: the data of {claim} is lost"
    for volume in after.disks.values():
        if is_kept(volume) != ("sweeper/reclaim-at" in volume.labels):
            yield f"Undo: {volume} has only one of the policy Retain and the label"


def restored_with_data(lost, after):
    for claim in (obj for obj in lost if "volumeName" in obj.spec):
        back, volume = after.find(claim.kind, claim.namespace, claim.name), after.disks[claim.spec["volumeName"]]
        if back and volume.spec["claimRef"].get("uid") != back.uid:
            yield f"Undo: {claim} is back without its data"


def backups_outlast_them(dump, pruned):
    """Only its claim's backup brings back a kept volume's data. `pruned` has the UIDs of what has lost its backup."""
    for volume in filter(is_kept, dump.disks.values()):
        if volume.spec["claimRef"].get("uid") in pruned:
            yield f"Undo: {volume} is kept, but the backup of its claim is pruned"


def spared_data_stays(case, before, after):
    """What would hold a claim for its namespace also holds the volume that was kept for it."""
    for volume in filter(is_kept, before.disks.values()):
        claim = Object({"kind": "PersistentVolumeClaim", "metadata": {"uid": ""} | volume.spec["claimRef"]})
        if volume.name not in after.disks and (reason := Policy(before, case).reason_to_stay(claim)):
            yield f"Survival: the data of {claim} is lost, though it is {reason}"


def none_is_left(case, dump, plan):
    """After its time, a kept volume is freed or handed back, or else the plan says why not."""
    # Exception: volumes are in no namespace, so it takes a cluster-wide pass in the first shard, with all rights.
    if "namespace" in case.scope or case.scope.get("shard", (0, 1))[0] or case.role != Role():
        return
    explained = {item["uid"] for item in plan["items"] if item["state"] == "held" or plan["outcome"] == "refused"}
    for volume in filter(is_kept, dump.disks.values()):
        claim = dump.by_uid.get(volume.spec["claimRef"].get("uid"))
        # Exception: a finalizer keeps the claim, so the volume is not released yet.
        if volume.uid not in explained and not (claim and claim.is_terminating):
            yield f"Completion: {volume} is kept for ever"
