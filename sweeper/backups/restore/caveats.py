"""What the owner of a restored object should know, since it does not simply go on where it left off."""

from sweeper.backups.records import Remark
from sweeper.backups.restore.bodies import is_token
from sweeper.backups.saved import Saved
from sweeper.model.objects import Json, field, walk
from sweeper.model.resources import Resource


def caveats(saved: Saved, body: Json, resource: Resource) -> list[Remark]:
    loses_result = resource.has_status and saved.type != "PersistentVolume" and _had_finished(body)
    paused = saved.type == "Deployment.apps" and field(body, "spec.paused")
    remarks = {
        "it had finished, but is back without its status, so it may run again": loses_result,
        "it is paused, so it gets no Pods until `kubectl rollout resume`": paused,
        "Kubernetes gives it a new token, and copies of the old one no longer work": is_token(body),
        "it must be approved again": saved.type == "CertificateSigningRequest.certificates.k8s.io",
        "it was saved in the middle of an uninstall: `helm rollback` brings the release back": saved.is_uninstalling,
    }
    return [Remark(text) for text, applies in remarks.items() if applies]


def _had_finished(saved: Json) -> bool:
    """By the words that Jobs, Pods and most pipeline engines use."""
    status = saved.get("status")
    if not isinstance(status, dict):
        return False
    conditions = [it for it in walk(status, "conditions") if isinstance(it, dict)]
    return (
        any(status.get(it) for it in ("completionTime", "completionTimestamp", "finishedAt"))
        or str(status.get("phase")) in ("Succeeded", "Completed", "Complete", "Failed")
        or any(
            it.get("type") in ("Complete", "Completed", "Failed") and it.get("status") == "True" for it in conditions
        )
        or any(it.get("type") == "Succeeded" and it.get("status") in ("True", "False") for it in conditions)
    )
