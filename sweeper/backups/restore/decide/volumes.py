"""Decides whether a restored claim gets its own volume back. It must never take one with someone else's data."""

import shlex
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from sweeper.backups.restore.decide.outcomes import Remark
from sweeper.model import kept_volumes, keys
from sweeper.model.lookup import Answer, Unknown
from sweeper.model.objects import Json, Object, field
from sweeper.model.targets import command
from sweeper.model.times import label_time, rfc3339

_TIME_TO_BIND = timedelta(days=1)


class Binding(NamedTuple):
    uses_old_volume: bool
    """The claim asks for its old volume by name."""
    to_free: Object | None = None
    """That volume, if its `claimRef` still has the deleted claim's UID. It cannot be bound until that is removed."""
    remark: Remark | None = None
    may_be_gone: bool = False
    """The old volume could not be read."""


def binding_for(claim: Json, found: Answer, restored_uid: str = "") -> Binding:
    """Decide which volume a saved claim gets. `found` is the result of reading the volume that the claim had.

    `restored_uid` is that of the claim that an earlier restore has made.
    """
    name, metadata = claim["spec"]["volumeName"], claim["metadata"]
    if isinstance(found, Unknown):
        return Binding(True, remark=waiting(claim, found.message, may_be_gone=True), may_be_gone=True)
    if not found or found[0].terminating_since:
        return _new_volume(claim, f"its volume {name} is gone")
    claim_ref = field(found[0].body, "spec.claimRef")
    if not claim_ref:
        return Binding(True)
    if claim_ref.get("uid") and claim_ref["uid"] == metadata.get("uid"):
        if field(found[0].body, "spec.persistentVolumeReclaimPolicy") == "Retain":
            return Binding(True, found[0])
        fate = "has been freed" if found[0].has_reclaim_label else "is not retained"
        return _new_volume(claim, f"its volume {name} {fate}")
    same_name = (claim_ref.get("namespace"), claim_ref.get("name")) == (metadata["namespace"], metadata["name"])
    if not same_name:
        return _new_volume(claim, f"its volume {name} belongs to another claim now")
    if claim_ref.get("uid", "") in (None, "", restored_uid):
        return Binding(True)
    # A later claim of this name has used it, so a person must say whether its data is still wanted here.
    text = f"it waits for its volume {name}, which a later claim of this name has used. To free it"
    return Binding(True, remark=Remark(text, _command_to_free(name, claim_ref["uid"])))


def postponement(binding: Binding, now: datetime) -> Json | None:
    """The patch to send before the claim is created, if a pass could otherwise free its kept volume meanwhile.

    Such a pass names the version of the volume that it has read. So either its patch fails, or this one does.
    """
    volume, until = binding.to_free, now + _TIME_TO_BIND
    if volume and kept_volumes.is_kept(volume) and (kept_volumes.reclaim_time(volume) or until) < until:
        return {"metadata": {"labels": {keys.RECLAIM_AT: label_time(until)}}}
    return None


def way_back(claim: Json, binding: Binding) -> Remark:
    """The remark for a saved claim whose name a new claim has taken, as when the application was deployed again."""
    name, metadata = claim["spec"]["volumeName"], claim["metadata"]
    text = f"it does not use the volume {name}, which it had"
    if not binding.uses_old_volume:
        return Remark(text)
    if binding.may_be_gone:
        return Remark(f"{text}. That cannot be read and may be gone, so keep the new claim, and ask a cluster admin")
    until = binding.to_free and kept_volumes.is_kept(binding.to_free) and kept_volumes.reclaim_time(binding.to_free)
    kept = f". That is kept until {rfc3339(until)}" if until else ""
    return Remark(
        f"{text}{kept}. To go back to it: scale what uses the claim to zero, copy out any new data, delete the new "
        "claim with the command below, run this restore again, and scale up",
        command("kubectl", "delete", "pvc", metadata["name"], namespace=metadata["namespace"]),
    )


def waiting(claim: Json, why: str, may_be_gone: bool = False) -> Remark:
    """The remark for a claim whose volume the restore could not free."""
    name = claim["spec"]["volumeName"]
    otherwise = "If that is gone, create the claim again without spec.volumeName. " if may_be_gone else ""
    text = f"it waits for its volume {name} ({why}). {otherwise}A cluster admin frees the volume with"
    return Remark(text, _command_to_free(name, claim["metadata"].get("uid", "")))


def _new_volume(claim: Json, why: str) -> Binding:
    source = field(claim, "spec.dataSourceRef") or field(claim, "spec.dataSource")
    content = f"contains only what {source.get('kind')} {source.get('name')} has" if source else "is empty"
    return Binding(False, remark=Remark(f"{why}, so it gets a new one, which {content}"))


def _command_to_free(volume: str, uid: str) -> str:
    path = "/spec/claimRef/uid"
    patch = [{"op": "test", "path": path, "value": uid}, {"op": "remove", "path": path}]
    return shlex.join(["kubectl", "patch", "pv", volume, "--type=json", "-p", msgspec.json.encode(patch).decode()])
