"""Whether a restored claim gets its own volume back. It must never take one that holds someone else's data."""

import shlex
from typing import NamedTuple

import msgspec

from sweeper.backups.records import Remark
from sweeper.model.lookup import Answer, Unknown
from sweeper.model.objects import Json, Object, field


class Binding(NamedTuple):
    own: bool
    """The claim asks for its old volume by name."""
    to_free: Object | None = None
    """That volume, if it is still tied to the saved claim's UID."""
    remark: Remark | None = None


def binding_for(claim: Json, found: Answer) -> Binding:
    """`found` is the volume that the saved claim names."""
    name, metadata = claim["spec"]["volumeName"], claim["metadata"]
    if isinstance(found, Unknown):
        return Binding(True, remark=waiting(claim, found.message, may_be_gone=True))
    if not found or found[0].terminating_since:
        return _new_volume(claim, f"its volume {name} is gone")
    holder = field(found[0].body, "spec.claimRef")
    if not holder:
        return Binding(True)
    if holder.get("uid") and holder["uid"] == metadata.get("uid"):
        if field(found[0].body, "spec.persistentVolumeReclaimPolicy") == "Retain":
            return Binding(True, found[0])
        return _new_volume(claim, f"its volume {name} is not retained")
    same_name = (holder.get("namespace"), holder.get("name")) == (metadata["namespace"], metadata["name"])
    if not same_name:
        return _new_volume(claim, f"its volume {name} belongs to another claim now")
    if not holder.get("uid"):
        return Binding(True)
    # A later claim of this name has used it, so a person must say whether its data is still wanted here.
    text = f"it waits for its volume {name}, which a later claim of this name has used. To free it"
    return Binding(True, remark=Remark(text, _command_to_free(name, holder["uid"])))


def waiting(claim: Json, why: str, may_be_gone: bool = False) -> Remark:
    name = claim["spec"]["volumeName"]
    otherwise = "If that is gone, create the claim again without spec.volumeName. " if may_be_gone else ""
    text = f"it waits for its volume {name} ({why}). {otherwise}A cluster admin frees the volume with"
    return Remark(text, _command_to_free(name, claim["metadata"].get("uid", "")))


def _new_volume(claim: Json, why: str) -> Binding:
    source = field(claim, "spec.dataSourceRef") or field(claim, "spec.dataSource")
    content = f"holds only what {source.get('kind')} {source.get('name')} has" if source else "is empty"
    return Binding(False, remark=Remark(f"{why}, so it gets a new one, which {content}"))


def _command_to_free(volume: str, uid: str) -> str:
    path = "/spec/claimRef/uid"
    patch = [{"op": "test", "path": path, "value": uid}, {"op": "remove", "path": path}]
    return shlex.join(["kubectl", "patch", "pv", volume, "--type=json", "-p", msgspec.json.encode(patch).decode()])
