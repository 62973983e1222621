"""Which saved objects are not created: those that Kubernetes makes again, and those that would do harm."""

from collections.abc import Collection, Container
from datetime import datetime
from typing import NamedTuple

from sweeper.backups.choice import target_for
from sweeper.backups.restore.decide.ttls import BINDINGS, has_expired
from sweeper.backups.saved import CLAIM, NAMESPACE, SavedAddress, SavedObject, maker_of
from sweeper.decide.usage.well_known import is_custom
from sweeper.model import keys
from sweeper.model.helm import is_delete_hook, release_named_by
from sweeper.model.targets import command_to_restore

_RUNS = ("Job.batch", "Pod")


class Skip(NamedTuple):
    why: str
    command: str = ""
    """What restores the object all the same, if naming it does."""


def skipped(
    objects: Collection[SavedObject], named: Container[SavedAddress], now: datetime, location: str
) -> dict[SavedAddress, Skip]:
    by_uid = {saved.obj.uid: saved for saved in objects}
    with_selector = {(saved.obj.namespace, saved.obj.name) for saved in objects if saved.has_selector}
    # A chart that gives all its objects the release's TTL has not set an end to anyone's access.
    ttls_of_named_releases = {
        ((saved.obj.namespace, saved.record_of), saved.obj.labels[keys.TTL])
        for saved in objects
        if saved.record_of and saved.address in named and keys.TTL in saved.obj.labels
    }

    def harm_of(saved: SavedObject) -> str:
        obj = saved.obj
        if saved.address in named:
            return ""
        if saved.was_terminating:
            return "it was already terminating when it was saved"
        if saved.had_finished:
            return "it had finished, and would run again"
        is_expired_access = saved.type in BINDINGS and (saved.was_due or has_expired(obj, now))
        if is_expired_access and (release_named_by(obj), obj.labels.get(keys.TTL)) not in ttls_of_named_releases:
            return "the access that it gave has expired"
        # Whoever writes an Application can list any object in it, without Argo CD ever deleting that object.
        listers = (manager for manager in saved.managers if manager.namespace != obj.namespace)
        if saved.type in BINDINGS and SavedAddress(NAMESPACE, "", obj.namespace) not in named:
            return next((f"it gives access, and only {each} says that it was deleted" for each in listers), "")
        return ""

    skips, finished = {}, set()
    for saved in objects:
        if why := _why_never(saved, by_uid, with_selector):
            skips[saved.address] = Skip(why)
        elif harm := harm_of(saved):
            place = ["-n", saved.obj.namespace] if saved.obj.namespace else []
            skips[saved.address] = Skip(harm, command_to_restore(location, target_for(saved), *place))
        if saved.had_finished and saved.address in skips:
            finished.add(saved.obj.uid)

    # The steps of a run that is left out would run by themselves, even those that never got to finish.
    steps = [saved for saved in objects if saved.type in _RUNS or is_custom(saved.obj.resource)]
    while steps := [saved for saved in steps if saved.address not in named and saved.obj.controller]:
        below = {saved.obj.uid: saved for saved in steps if (owner := saved.obj.controller) and owner.uid in finished}
        for saved in below.values():
            assert saved.obj.controller
            skips[saved.address] = Skip(f"its {saved.obj.controller.kind} had finished")
        finished = set(below)
        steps = [saved for saved in steps if saved.obj.uid not in below] if below else []
    return skips


def _why_never(saved: SavedObject, by_uid: dict[str, SavedObject], with_selector: set[tuple[str, str]]) -> str:
    """Why an object is not created even if it is named. Empty for any other object."""
    obj, maker = saved.obj, maker_of(saved.obj)
    if maker and maker.uid in by_uid and (saved.type != CLAIM or obj.name in by_uid[maker.uid].ephemeral_claims):
        return (
            f"its {maker.kind} {'was already terminating' if by_uid[maker.uid].was_terminating else 'makes a new one'}"
        )
    if saved.type == "Endpoints" and (obj.namespace, obj.name) in with_selector:
        return "its Service makes a new one"
    if (saved.type, obj.name) == ("ConfigMap", "kube-root-ca.crt"):
        return "Kubernetes makes a new one"
    if saved.type == "Pod" and "kubernetes.io/config.mirror" in obj.annotations:
        return "its node makes a new one"
    if "hnc.x-k8s.io/inherited-from" in obj.labels:
        return "the hierarchical namespace controller makes a new one"
    if saved.type in _RUNS and is_delete_hook(obj):
        return "it is a delete hook, and must not run now: at the next uninstall, Helm makes a new one"
    return ""
