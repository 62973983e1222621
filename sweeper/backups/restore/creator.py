"""Creates one saved object, or says why it does not.

An object that exists is compared with the backup and left as it is. A restore patches only three things: an object that
it has just created, the `default` account of a Namespace that it has just created, and the retained volume of a claim.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.backups.encryption import CannotDecrypt, Decryptor
from sweeper.backups.restore.decide import volumes
from sweeper.backups.restore.decide.bodies import is_token, restorable
from sweeper.backups.restore.decide.difference import differences
from sweeper.backups.restore.decide.outcomes import Outcome, Remark, Result, caveats, snapshot_taken_anew
from sweeper.backups.restore.destination import Destination, command_to_patch
from sweeper.backups.restore.owners import Owners
from sweeper.backups.restore.plan import RestorePlan
from sweeper.backups.saved import Address, SavedObject
from sweeper.kube.cluster import decode
from sweeper.kube.reply import Reply
from sweeper.model import keys
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Json, Object, field, is_path_segment
from sweeper.model.resources import ACCOUNTS, VOLUMES, Resource
from sweeper.model.stamps import stamp, stamped_time
from sweeper.model.text import some
from sweeper.model.times import rfc3339

_CONDITIONAL_TTL_KEPT_FOR = timedelta(days=1)
_ACCOUNT_FIELDS = ("imagePullSecrets", "secrets", "automountServiceAccountToken")


class Attempt(NamedTuple):
    """The result of one try to create an object. `Creator.finish` turns the last one into an Outcome."""

    saved: SavedObject
    result: Result
    remarks: Sequence[Remark] = ()
    live: Object | None = None
    """The object in the cluster, if it is there now."""
    refused: bool = False
    """The server refused the object, and may accept it once other objects are back."""
    message: str = ""


def _failure(saved: SavedObject, why: str) -> Attempt:
    return Attempt(saved, "failed", [Remark(why)])


class Creator:
    def __init__(self, plan: RestorePlan, destination: Destination, decryptor: Decryptor) -> None:
        self._bodies, self._missing, self._decryptor = plan.bodies, plan.missing, decryptor
        self._destination, self._owners = destination, Owners(destination)
        self._helm_records = {saved.address: saved for saved in plan.chosen.objects if saved.record_of}
        self._terminating_namespaces: set[str] = set()
        self._release_has_changed: dict[tuple[str, str], bool] = {}

    def create(self, saved: SavedObject) -> Attempt:
        try:
            attempt = self._try(saved, body := self._decrypted_body(saved))
            if attempt.result == "restored":
                self._destination.note_created(saved, body)
        except CannotDecrypt as error:
            return _failure(saved, str(error))
        except (AttributeError, KeyError, TypeError, ValueError):  # as from a file that was edited by hand
            return _failure(saved, "the backup has it in a shape that no API server gives")
        if attempt.result in ("restored", "exists") and (attempt.live or self._destination.dry_run):
            self._owners.new_uids[saved.obj.uid] = (attempt.live or saved.obj).uid
        return attempt._replace(live=attempt.live and replace(attempt.live, body=None))  # to save memory

    def finish(self, attempt: Attempt) -> Outcome:
        """Link the object to its owners, and say what it lacks. Call this once those objects have had their turn."""
        saved, result, remarks, live, _, message = attempt
        if result == "restored":
            remarks = [*remarks, *self._owners.link(saved, self._bodies.of(saved), live)]
            remarks += self._missing.remarks(saved, self._destination.created)
        elif attempt.refused:  # The server may have refused it for the lack of something that a backup has.
            lacks = self._missing.remarks(saved, self._destination.created)
            remarks = [*remarks, *(remark for remark in lacks if remark.command)]
        elif result == "exists":
            if live and (unlinked := self._owners.missing_link(saved, self._bodies.of(saved), live)):
                result, remarks = "differs", [*remarks, unlinked]
            else:
                message = "left as it is"
        return Outcome(saved.obj, result, message, tuple(remarks))

    def _decrypted_body(self, saved: SavedObject) -> Json:
        return self._decryptor.decrypted(self._bodies.of(saved))

    def _try(self, saved: SavedObject, body: Json) -> Attempt:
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
        if workload := self._owners.workload_that_replaced(saved):
            return Attempt(saved, "skipped", message=f"its {workload.kind} makes a new one")
        found = self._destination.read(resource, obj.namespace, obj.name)
        if not isinstance(found, Unknown) and found:
            return self._compare_with(found[0], saved, body)
        if remark := snapshot_taken_anew(saved, body):
            return Attempt(saved, "skipped", [remark])
        if is_token(body) and self._lacks_account(obj.namespace, account := obj.annotations[keys.TOKEN_ACCOUNT]):
            return _failure(saved, f"Kubernetes would delete it again: first create the ServiceAccount {account}")
        return self._create_new(saved, body, resource)

    def _create_new(self, saved: SavedObject, body: Json, resource: Resource) -> Attempt:
        binding = self._binding(saved, body)
        new, ttls = restorable(body, has_status=resource.has_status)
        remarks = [*caveats(saved, body, resource), *filter(None, [binding.remark])]
        remarks += [Remark(ttls.warning)] if ttls.warning else []
        message = f"dropped {' and '.join(ttls.phrases)}" if ttls.phrases else ""
        if resource.has_own_ttl:
            message = f"kept for a day by {keys.KEEP_UNTIL}"

        def send(new: Json, *, with_owners: bool = True) -> Reply | None:
            new["metadata"]["annotations"] |= self._added_annotations(saved.obj, resource)
            new["metadata"]["ownerReferences"] = self._owners.references(saved, body) if with_owners else []
            if binding.uses_old_volume:
                new["spec"]["volumeName"] = body["spec"]["volumeName"]
            return self._destination.create(resource, saved.obj.namespace, new)

        reply = send(new)
        if reply and reply.status == 403 and "ownerRef" in reply.message:  # Some clusters ask more rights for a link.
            reply = send(new, with_owners=False)
        elif reply and reply.status == 422 and "already allocated" in reply.message:
            unpinned, _ = restorable(body, has_status=resource.has_status, pinned=False)
            reply = send(unpinned)
            remarks.append(Remark("the address or port that it asked for is taken, so it has new ones"))

        if not reply:  # a dry run
            live = None
        elif reply.ok:
            live = decode(resource, reply.data, full=True)
        elif reply.status == 409 and field(reply.body, "reason") == "AlreadyExists":
            found = self._destination.read(resource, saved.obj.namespace, saved.obj.name)
            if isinstance(found, Unknown) or not found:
                return Attempt(saved, "exists", [Remark("it cannot be read, so it may differ from the backup")])
            if not reply.repeated:
                return self._compare_with(found[0], saved, body)
            live = found[0]  # An earlier try of this request created it, and its reply was lost.
        else:
            return _refusal(saved, reply)
        if live and live.body and (changed := differences(body, live.body)):
            remarks.append(Remark(f"the server changed or dropped {some(changed)}"))
        return Attempt(saved, "restored", [*remarks, *self._free_volume(binding, body)], live, message=message)

    def _added_annotations(self, obj: Object, resource: Resource) -> dict[str, str]:
        added = {}
        # Without this, `keepNewest` would take a restored object for the newest, and delete another in its place.
        if first_created := stamped_time(obj, keys.CREATED_AT) or obj.created:
            added[keys.CREATED_AT] = stamp(obj, first_created)
        if resource.has_own_ttl:  # A ConditionalTTL's `spec.ttl` cannot be dropped, and may be zero.
            added[keys.KEEP_UNTIL] = rfc3339(self._destination.now() + _CONDITIONAL_TTL_KEPT_FOR)
        return added

    def _compare_with(self, live: Object, saved: SavedObject, body: Json) -> Attempt:
        """The attempt for an object whose name is taken."""
        if live.terminating_since or self._owners.is_garbage(live):
            if live.is_namespace:
                self._terminating_namespaces.add(live.name)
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
                binding = self._binding(saved, body)  # An earlier restore may have lacked the right to free the volume.
                must_wait = binding.remark if binding.uses_old_volume else None
                remarks += [must_wait] if must_wait else self._free_volume(binding, body)
        return Attempt(saved, "differs" if changed else "exists", remarks, live)

    def _default_account(self, saved: SavedObject, body: Json, live: Object, changed: list[str]) -> Attempt:
        """Kubernetes makes this account in each new Namespace, often before a restore can. It gets the saved fields."""
        is_new = self._destination.has_new_namespace(live.namespace)
        if not changed:
            return Attempt(saved, "restored" if is_new else "exists", live=live)
        wanted, _ = restorable(body, has_status=True)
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
        if Address("ServiceAccount", namespace, account) in destination.created:
            return False
        return destination.read(destination.catalog.named(ACCOUNTS), namespace, account, full=False) == []

    def _has_newer_release(self, release: str, namespace: str) -> bool:
        """Whether the release has a record that is not in the backup. Old records beside it would confuse Helm."""

        def is_in_backup(live: Object) -> bool:
            saved = self._helm_records.get(Address.of(live))
            return bool(saved and field(self._decrypted_body(saved), "data") == field(live.body, "data"))

        if (release, namespace) not in self._release_has_changed:
            found = self._destination.records_of(release, namespace)
            has_changed = not isinstance(found, Unknown) and not all(map(is_in_backup, found))
            self._release_has_changed[release, namespace] = has_changed
        return self._release_has_changed[release, namespace]

    def _binding(self, saved: SavedObject, body: Json) -> volumes.Binding:
        destination = self._destination
        if saved.type != "PersistentVolumeClaim" or not (volume := field(body, "spec.volumeName")):
            return volumes.Binding(uses_old_volume=False)
        if destination.dry_run and Address("PersistentVolume", "", volume) in destination.created:
            return volumes.Binding(uses_old_volume=True)
        return volumes.binding_for(body, destination.read(destination.catalog.named(VOLUMES), "", volume))

    def _free_volume(self, binding: volumes.Binding, claim: Json) -> list[Remark]:
        """Take the deleted claim's UID off its volume. The claim's name stays, so no other claim can take it."""

        def still_has_old_uid(volume: Object) -> bool:
            return bool(volumes.binding_for(claim, [volume]).to_free)

        patch = {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}}
        problem = self._destination.patch(binding.to_free, patch, still_has_old_uid) if binding.to_free else ""
        return [volumes.waiting(claim, problem)] if problem else []


def _refusal(saved: SavedObject, reply: Reply) -> Attempt:
    text = reply.message
    if reply.gone and field(reply.body, "details.kind") == "namespaces":
        text = f"there is no namespace {saved.obj.namespace}: restore or create it, then restore again"
    elif reply.status == 403 and ("cannot create resource" in text or "not currently held" in text):
        text += "; someone with that right can run the same restore"
    return _failure(saved, text)._replace(refused=not reply.transient)
