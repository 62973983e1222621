"""Decides whether a restored claim gets its own volume back. It must never take one with someone else's data."""

import shlex
from typing import NamedTuple

import msgspec

from sweeper.backups.restore.decide.outcomes import Remark
from sweeper.model.lookup import Answer, Unknown
from sweeper.model.objects import Json, Object, field


class Binding(NamedTuple):
    uses_old_volume: bool
    """The claim asks for its old volume by name."""
    to_free: Object | None = None
    """That volume, if its `claimRef` still has the deleted claim's UID. It cannot be bound until that is removed."""
    remark: Remark | None = None


def binding_for(claim: Json, found: Answer) -> Binding:
    """Decide which volume a saved claim gets. `found` is the result of reading the volume that the claim had."""
    name, metadata = claim["spec"]["volumeName"], claim["metadata"]
    if isinstance(found, Unknown):
        return Binding(True, remark=waiting(claim, found.message, may_be_gone=True))
    if not found or found[0].terminating_since:
        return _new_volume(claim, f"its volume {name} is gone")
    claim_ref = field(found[0].body, "spec.claimRef")
    if not claim_ref:
        return Binding(True)
    if claim_ref.get("uid") and claim_ref["uid"] == metadata.get("uid"):
        if field(found[0].body, "spec.persistentVolumeReclaimPolicy") == "Retain":
            return Binding(True, found[0])
        return _new_volume(claim, f"its volume {name} is not retained")
    same_name = (claim_ref.get("namespace"), claim_ref.get("name")) == (metadata["namespace"], metadata["name"])
    if not same_name:
        return _new_volume(claim, f"its volume {name} belongs to another claim now")
    if not claim_ref.get("uid"):
        return Binding(True)
    # A later claim of this name has used it, so a person must say whether its data is still wanted here.
    text = f"it waits for its volume {name}, which a later claim of this name has used. To free it"
    return Binding(True, remark=Remark(text, _command_to_free(name, claim_ref["uid"])))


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
