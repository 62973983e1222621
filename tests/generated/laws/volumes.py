"""Undo, for data: with backups, a claim's volume outlives it, comes back with it, and is not kept for ever."""

from dataclasses import replace
from datetime import timedelta

from tests.generated.case import Role
from tests.generated.oracle import gitops, rules
from tests.generated.oracle.objects import Object
from tests.generated.oracle.policy import Policy

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_CLOCK_ERROR = timedelta(minutes=1)
_CLAIM = "PersistentVolumeClaim"


def is_retained(volume):
    return volume.spec["persistentVolumeReclaimPolicy"] == "Retain"


def is_kept(volume):
    """Whether it has Retain from a pass, and its owner has not applied that since."""
    return is_retained(volume) and LAST_APPLIED not in volume.annotations


class KeptData:
    """Until when the data of each deleted claim must be there. Only the return of that claim ends this sooner."""

    def __init__(self, case):
        self._sees_gitops = case.role == Role()
        self._owed = {}
        """By the name of the volume: the name of the claim, and the time."""

    def note(self, deleted, before, days):
        """`deleted` went in passes that keep volumes for so many days, and began just after the dump `before`."""
        for claim in deleted:
            volume = before.disks.get(claim.spec.get("volumeName"))
            if volume and volume.spec["claimRef"]["name"] == claim.name:
                until = before.now + timedelta(days=days) - _CLOCK_ERROR
                self._owed[volume.name] = claim.name, max(until, self._owed.get(volume.name, ("", until))[1])

    def violations(self, dump):
        """However a pass ends, that data is safe from any claim's deletion, and no volume is kept without the label."""
        for name, (claim, until) in list(self._owed.items()):
            volume = dump.disks.get(name)
            if until <= dump.now or (volume and self._is_back(claim, volume, dump)):
                del self._owed[name]
            elif not (volume and is_retained(volume)):
                yield f"Undo: the data of the claim {claim} is no longer kept, though it is owed until {until}"
            elif is_kept(volume) and volume.labels.get("sweeper/reclaim-at", "") < f"{until:%Y-%m-%dT%H%M%SZ}":
                yield f"Undo: {volume} may be freed too soon, since its data is owed until {until}"
        for volume in dump.disks.values():
            if is_retained(volume) != ("sweeper/reclaim-at" in volume.labels):
                yield f"Undo: {volume} has only one of the policy Retain and the label"

    def _is_back(self, name, volume, dump):
        claim = dump.by_uid.get(volume.spec["claimRef"].get("uid"))
        # Exception: unreadable kinds. A pass that may not read Argo CD's objects cannot wait for them.
        return claim and claim.name == name and not (self._sees_gitops and claim in gitops.being_pruned(dump))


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
    """No pass frees or hands back a volume that its owner has asked for. Nor does it free one if something would hold
    the claim for its namespace. The claim's labels are gone, so a hold's `selector` is taken to match."""
    holds = [hold for hold in map(rules.with_selectors, case.config.get("holds", ())) if "namespaceSelector" in hold]
    holds = [{key: value for key, value in hold.items() if key != "selector"} for hold in holds]
    policy = Policy(before, replace(case, config=case.config | {"holds": holds}))
    for volume in filter(is_retained, before.disks.values()):
        if volume.name in after.disks and is_retained(after.disks[volume.name]):
            continue
        claim = Object({"kind": _CLAIM, "metadata": {"uid": ""} | volume.spec["claimRef"]})
        # Exception: the claim that was to go is still there, so the pass only takes its own patch back.
        is_called_off = claim in before and claim.uid == volume.annotations["sweeper/claim-uid"]
        if not is_kept(volume) or (_asks_to_stay(volume) and not is_called_off):
            yield f"Survival: {volume} is given up, though its owner has asked to keep it"
        elif volume.phase == "Released" and (reason := policy.reason_to_stay(claim)):
            yield f"Survival: the data of {claim} is lost, though it is {reason}"


def _asks_to_stay(volume):
    return bool(volume.labels.keys() & {"sweeper/keep", "sweeper/extended"})


def none_is_left(case, dump, plan):
    """After its time, a kept volume is freed or handed back, or else the plan says why not."""
    # Exception: volumes are in no namespace, so it takes a cluster-wide pass in the first shard, with all rights.
    if "namespace" in case.scope or case.scope.get("shard", (0, 1))[0] or case.role != Role():
        return
    explained = {item["uid"] for item in plan["items"] if item["state"] == "held" or plan["outcome"] == "refused"}
    for volume in filter(is_kept, dump.disks.values()):
        claim = dump.by_uid.get(volume.spec["claimRef"].get("uid"))
        # Exception: a finalizer keeps the claim, so the volume is not released yet.
        if volume.uid not in explained and not (_asks_to_stay(volume) or (claim and claim.is_terminating)):
            yield f"Completion: {volume} is kept for ever"
