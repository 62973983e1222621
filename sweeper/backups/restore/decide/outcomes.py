"""What a restore says about each object."""

from typing import Literal, NamedTuple

from sweeper.backups.restore.decide.bodies import is_token
from sweeper.backups.saved import SavedObject
from sweeper.model.helm import release_named_by
from sweeper.model.objects import Json, Object, field
from sweeper.model.resources import Resource

Result = Literal["restored", "exists", "differs", "skipped", "failed"]


class Remark(NamedTuple):
    """Something about an object that a person should check or finish. The summary repeats it."""

    text: str
    command: str = ""
    """The command that finishes the work, if there is one."""


class Outcome(NamedTuple):
    obj: Object
    result: Result
    message: str = ""
    """Information that needs no one's attention."""
    remarks: tuple[Remark, ...] = ()


def caveats(saved: SavedObject, body: Json, resource: Resource, *, is_named: bool = False) -> list[Remark]:
    """Say in which ways a restored object does not simply go on where it left off."""
    loses_result = saved.had_finished and resource.has_status
    paused = saved.type == "Deployment.apps" and field(body, "spec.paused")
    policy = field(body, "spec.persistentVolumeReclaimPolicy") if saved.type == "PersistentVolume" else None
    is_bindable = resource.built_in and resource.kind in ("Role", "ClusterRole", "ServiceAccount")
    gives_access_unasked = is_bindable and saved.was_due and not (is_named or release_named_by(saved.obj))
    remarks = {
        "it had finished, but is back without its status, so it may run again": loses_result,
        "it is paused, so it gets no Pods until `kubectl rollout resume`": paused,
        "Kubernetes gives it a new token, and copies of the old one no longer work": is_token(body),
        "it had expired, and any binding that names it now gives access again": gives_access_unasked,
        "its reclaim policy was Delete, so the storage that it names is probably gone": policy == "Delete",
        "it must be approved again": saved.type == "CertificateSigningRequest.certificates.k8s.io",
        "it was saved in the middle of an uninstall: `helm rollback` brings the release back": saved.is_uninstalling,
    }
    return [Remark(text) for text, applies in remarks.items() if applies]


def snapshot_taken_anew(saved: SavedObject, body: Json) -> Remark | None:
    """Say why a VolumeSnapshot that was taken from a claim must not be created. None for any other object."""
    claim = field(body, "spec.source.persistentVolumeClaimName")
    if saved.type != "VolumeSnapshot.snapshot.storage.k8s.io" or not claim:
        return None
    why = f"creating it would take a new snapshot of the claim {claim} under the old name"
    if not (content := field(body, "status.boundVolumeSnapshotContentName")):
        return Remark(f"{why}; it had no VolumeSnapshotContent yet")
    advice = "if that was retained, create a VolumeSnapshot from it"
    return Remark(f"{why}. Its data was in the VolumeSnapshotContent {content}: {advice}")
