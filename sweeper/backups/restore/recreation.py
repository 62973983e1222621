"""Brings one saved object back. It overwrites nothing but the `default` account of a Namespace that it just made."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.backups.index import Bodies
from sweeper.backups.records import Remark, Restored, Result
from sweeper.backups.restore import volumes
from sweeper.backups.restore.bodies import is_token, restorable
from sweeper.backups.restore.caveats import caveats
from sweeper.backups.restore.destination import Destination, command_to_patch
from sweeper.backups.restore.difference import differences
from sweeper.backups.restore.links import Links
from sweeper.backups.saved import Saved
from sweeper.kube.cluster import decode
from sweeper.kube.reply import Reply
from sweeper.model import keys
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Json, Object, field, is_path_segment
from sweeper.model.resources import Resource
from sweeper.model.text import some
from sweeper.model.times import rfc3339

_REPRIEVE = timedelta(days=1)
_ACCOUNT_FIELDS = ("imagePullSecrets", "secrets", "automountServiceAccountToken")


class Attempt(NamedTuple):
    saved: Saved
    result: Result
    remarks: Sequence[Remark] = ()
    live: Object | None = None
    """Its metadata, if it is there now."""
    refused: bool = False
    """The server said no, and may say yes once other objects are back."""
    message: str = ""


def _failure(saved: Saved, why: str) -> Attempt:
    return Attempt(saved, "failed", [Remark(why)])


class Recreation:
    def __init__(self, objects: Sequence[Saved], bodies: Bodies, destination: Destination) -> None:
        self._bodies, self._destination, self._links = bodies, destination, Links(destination)
        self._records = {it.place: it for it in objects if it.record_of}
        self._terminating_namespaces: set[str] = set()
        self._installed_again: dict[tuple[str, str], bool] = {}

    def create(self, saved: Saved) -> Attempt:
        try:
            attempt = self._create(saved, body := self._bodies.of(saved))
            if attempt.result == "restored":
                self._destination.note_created(saved, body)
        except (AttributeError, KeyError, TypeError, ValueError):
            return _failure(saved, "the backup has it in a shape that no API server gives")
        if attempt.result in ("restored", "exists") and (attempt.live or self._destination.dry_run):
            self._links.successors[saved.obj.uid] = (attempt.live or saved.obj).uid
        return attempt._replace(live=attempt.live and replace(attempt.live, body=None))

    def finish(self, attempt: Attempt) -> Restored:
        """To be called once it is known what has become of the object's owners."""
        saved, result, remarks, live, _, message = attempt
        if result == "restored":
            remarks = [*remarks, *self._links.complete(saved, self._bodies.of(saved), live)]
        elif result == "exists" and live and (unlinked := self._links.lacking(saved, self._bodies.of(saved), live)):
            result, remarks = "differs", [*remarks, unlinked]
        if result == "exists":
            message = "left as it is"
        elif result == "restored" and saved.obj.resource.has_own_ttl:
            message = f"kept for a day by {keys.KEEP_UNTIL}"
        return Restored(saved.obj, result, message, tuple(remarks))

    def _create(self, saved: Saved, body: Json) -> Attempt:
        obj, kind = saved.obj, (saved.obj.resource.api_version, saved.obj.resource.kind)
        if not (resource := self._destination.resource(*kind)):
            return _failure(saved, f"the cluster does not serve {' '.join(kind)}: install it, then restore again")
        if resource.namespaced and not is_path_segment(obj.namespace):
            return _failure(saved, "the backup names no namespace for it")
        if obj.namespace in self._terminating_namespaces:
            return _failure(saved, "its Namespace is still terminating: restore it once that is gone")
        if saved.record_of and self._has_newer_release(saved.record_of, obj.namespace):
            text = f"the release {saved.record_of} has been installed or changed since, so this record is left out"
            return Attempt(saved, "differs", [Remark(text)])
        if workload := self._links.replacer_of(saved):
            return Attempt(saved, "skipped", message=f"its {workload.kind} makes a new one")
        found = self._destination.read(resource, obj.namespace, obj.name)
        if not isinstance(found, Unknown) and found:
            return self._existing(saved, body, found[0])
        if is_token(body) and self._lacks_account(obj.namespace, account := obj.annotations[keys.TOKEN_ACCOUNT]):
            return _failure(saved, f"Kubernetes would delete it again: first create the ServiceAccount {account}")
        return self._new(saved, body, resource)

    def _new(self, saved: Saved, body: Json, resource: Resource) -> Attempt:
        binding, live = self._binding(saved, body), None
        remarks = [*caveats(saved, body, resource), *filter(None, [binding.remark])]

        def send(*, pinned: bool = True, owned: bool = True) -> Reply | None:
            new = restorable(body, has_status=resource.has_status, pinned=pinned)
            new["metadata"]["ownerReferences"] = self._links.references(saved, body) if owned else []
            if binding.own:
                new["spec"]["volumeName"] = body["spec"]["volumeName"]
            if resource.has_own_ttl:  # That cannot be dropped, and may be zero.
                new["metadata"]["annotations"][keys.KEEP_UNTIL] = rfc3339(self._destination.now() + _REPRIEVE)
            return self._destination.create(resource, saved.obj.namespace, new)

        reply = send()
        if reply and reply.status == 403 and "ownerRef" in reply.message:  # Some clusters ask more rights for a link.
            reply = send(owned=False)
        elif reply and reply.status == 422 and "already allocated" in reply.message:
            reply = send(pinned=False)
            remarks.append(Remark("the address or port that it asked for is taken, so it has new ones"))
        if reply and reply.status == 409 and field(reply.body, "reason") == "AlreadyExists":
            found = self._destination.read(resource, saved.obj.namespace, saved.obj.name)
            if isinstance(found, Unknown) or not found:
                return Attempt(saved, "exists", [Remark("it cannot be read, so it may differ from the backup")])
            if not reply.repeated:
                return self._existing(saved, body, found[0])
            live = found[0]
        elif reply and reply.ok:
            live = decode(resource, reply.data, full=True)
        elif reply:
            return _refusal(saved, reply)
        if live and live.body and (changed := differences(body, live.body)):
            remarks.append(Remark(f"the server changed or dropped {some(changed)}"))
        return Attempt(saved, "restored", [*remarks, *self._free(binding, body)], live)

    def _existing(self, saved: Saved, body: Json, live: Object) -> Attempt:
        if live.terminating_since or self._links.is_garbage(live):
            self._terminating_namespaces.update([live.name] if live.is_namespace else [])
            return _failure(saved, "it is still terminating: restore it once it is gone")
        assert live.body
        changed = differences(body, live.body)
        if (saved.type, live.name) == ("ServiceAccount", "default"):
            return self._default_account(saved, body, live, changed)
        remarks = [Remark(f"left as it is, but differs from the backup in {some(changed)}")] if changed else []
        if saved.type == "PersistentVolumeClaim" and (volume := field(body, "spec.volumeName")):
            if field(live.body, "spec.volumeName") != volume:
                remarks.append(Remark(f"it does not use the volume {volume}, which it had"))
            elif field(live.body, "status.phase") == "Pending" and live.uid != saved.obj.uid:
                binding = self._binding(saved, body)  # An earlier restore may have lacked the right to free it.
                remarks += [binding.remark] if binding.own and binding.remark else self._free(binding, body)
        return Attempt(saved, "differs" if changed else "exists", remarks, live)

    def _default_account(self, saved: Saved, body: Json, live: Object, changed: list[str]) -> Attempt:
        """Kubernetes makes one in each new Namespace, often before a restore can."""
        is_new = self._destination.has_new_namespace(live.namespace)
        if not changed:
            return Attempt(saved, "restored" if is_new else "exists", live=live)
        wanted = restorable(body, has_status=True)
        patch = {key: wanted[key] for key in _ACCOUNT_FIELDS if key in wanted}
        patch["metadata"] = {key: wanted["metadata"][key] for key in ("labels", "annotations")}
        if not is_new:
            problem = f"left as it is, but differs from the backup in {some(changed)}"
        elif not (problem := self._destination.patch(live, patch)):
            return Attempt(saved, "restored", live=live)
        remark = Remark(f"{problem}. To give it the saved fields", command_to_patch(live, patch))
        return Attempt(saved, "failed" if is_new else "differs", [remark])

    def _lacks_account(self, namespace: str, account: str) -> bool:
        destination = self._destination
        if ("ServiceAccount", namespace, account) in destination.created:
            return False
        return destination.read(destination.catalog.named("serviceaccounts"), namespace, account, full=False) == []

    def _has_newer_release(self, release: str, namespace: str) -> bool:
        """Old records among a newer release's would make Helm take the wrong one for current."""

        def was_saved(live: Object) -> bool:
            same = self._records.get(("Secret", namespace, live.name))
            return bool(same and field(self._bodies.of(same), "data") == field(live.body, "data"))

        if (release, namespace) not in self._installed_again:
            found = self._destination.records_of(release, namespace)
            changed = not isinstance(found, Unknown) and not all(map(was_saved, found))
            self._installed_again[release, namespace] = changed
        return self._installed_again[release, namespace]

    def _binding(self, saved: Saved, body: Json) -> volumes.Binding:
        destination = self._destination
        if saved.type != "PersistentVolumeClaim" or not (volume := field(body, "spec.volumeName")):
            return volumes.Binding(own=False)
        if destination.dry_run and ("PersistentVolume", "", volume) in destination.created:
            return volumes.Binding(own=True)
        return volumes.binding_for(body, destination.read(destination.catalog.named("persistentvolumes"), "", volume))

    def _free(self, binding: volumes.Binding, claim: Json) -> list[Remark]:
        """The volume stays reserved for the claim's name, so no other claim can take it."""

        def is_still_tied(volume: Object) -> bool:
            return bool(volumes.binding_for(claim, [volume]).to_free)

        patch = {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}}
        problem = self._destination.patch(binding.to_free, patch, is_still_tied) if binding.to_free else ""
        return [volumes.waiting(claim, problem)] if problem else []


def _refusal(saved: Saved, reply: Reply) -> Attempt:
    text = reply.message
    if reply.gone and field(reply.body, "details.kind") == "namespaces":
        text = f"there is no namespace {saved.obj.namespace}: restore or create it, then restore again"
    elif reply.status == 403 and ("cannot create resource" in text or "not currently held" in text):
        text += "; someone with that right can run the same restore"
    return _failure(saved, text)._replace(refused=not reply.transient)
