"""Creates one saved object, or says why it does not.

An object that exists is compared with the backup and left as it is. A restore patches only what a restore has created,
the untouched `default` account of such a Namespace, the retained volume of a claim, and a ConditionalTTL that waits.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.backups.encryption import CannotDecrypt, Decryptor
from sweeper.backups.restore.decide import ttls, volumes
from sweeper.backups.restore.decide.bodies import drop_refused_keys, is_token, restorable
from sweeper.backups.restore.decide.difference import differences, is_as_a_restore_created_it
from sweeper.backups.restore.decide.outcomes import Outcome, Remark, Result, caveats, snapshot_taken_anew
from sweeper.backups.restore.destination import Destination, command_to_patch
from sweeper.backups.restore.obstacles import Obstacles, Unread
from sweeper.backups.restore.owners import Owners, is_applied
from sweeper.backups.restore.plan import RestorePlan
from sweeper.backups.restore.selection import claim_prefixes, prefix_of
from sweeper.backups.restore.teardowns import Teardowns
from sweeper.backups.saved import SavedAddress, SavedObject
from sweeper.kube.cluster import decode
from sweeper.kube.reply import Reply
from sweeper.model import kept_volumes, keys
from sweeper.model.errors import Stopped
from sweeper.model.helm import release_named_by
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Json, Object, field, is_path_segment, walk
from sweeper.model.resources import VOLUMES, Resource
from sweeper.model.stamps import stamp, stamped_time
from sweeper.model.text import some

_ACCOUNT_FIELDS = ("imagePullSecrets", "secrets", "automountServiceAccountToken")
_STILL_DELETING = "{} is still terminating, and would delete it: restore it once that is gone"
_UNINSTALLING = (
    "its release is still being uninstalled, which would delete it again: restore it once a pass or "
    "`helm uninstall --no-hooks` has finished that"
)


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
    is_unfinished: bool = False
    """An earlier restore created the object, and may have been stopped before it had linked it."""
    is_applied_since: bool = False


def _failure(saved: SavedObject, why: str) -> Attempt:
    return Attempt(saved, "failed", [Remark(why)])


class Creator:
    def __init__(self, plan: RestorePlan, destination: Destination, decryptor: Decryptor) -> None:
        self._bodies, self._missing, self._decryptor = plan.bodies, plan.missing, decryptor
        self._destination, self._owners, self._named = destination, Owners(destination), plan.chosen.named
        self._obstacles = Obstacles(plan, destination, decryptor)
        self._terminating_namespaces: set[str] = set()
        self._restored_namespaces: set[str] = set()
        self._failed_claims: dict[tuple[str, str] | None, set[str]] = defaultdict(set)
        self.teardowns = Teardowns(plan.chosen.objects, destination)

    def create(self, saved: SavedObject) -> Attempt:
        attempt = self._create(saved)
        if prefix := prefix_of(saved):
            failed = self._failed_claims[prefix]
            (failed.add if attempt.result == "failed" else failed.discard)(saved.obj.name)
        return attempt

    def _create(self, saved: SavedObject) -> Attempt:
        try:
            attempt = self._try(saved, body := self._decryptor.decrypted(self._bodies.of(saved)))
            if attempt.result == "restored":
                self._destination.note_created(saved, body)
        except (CannotDecrypt, Unread) as error:
            return _failure(saved, str(error))
        except (AttributeError, KeyError, TypeError, ValueError):  # as from a file that was edited by hand
            return _failure(saved, "the backup has it in a shape that no API server gives")
        if attempt.result in ("restored", "exists") and (attempt.live or self._destination.dry_run):
            self._owners.new_uids[saved.obj.uid] = (attempt.live or saved.obj).uid
        if saved.type == "ResourceQuota":
            attempt = self._wait_until_enforced(attempt)
        return attempt._replace(live=attempt.live and replace(attempt.live, body=None))  # to save memory

    def finish(self, attempt: Attempt) -> Outcome:
        """Link the object to its owners, and say what it lacks. Call this once those objects have had their turn."""
        saved, result, remarks, live, _, message, *_ = attempt
        if result == "restored" or attempt.is_unfinished:
            body = self._bodies.of(saved)
            remarks = [*remarks, *self._owners.link(saved, body, live, with_managers=not attempt.is_applied_since)]
        if result == "restored":
            remarks = [*remarks, *self._missing.remarks(saved, self._destination.created)]
        elif attempt.refused:  # The server may have refused it for the lack of something that a backup has.
            lacks = self._missing.remarks(saved, self._destination.created)
            remarks = [*remarks, *(remark for remark in lacks if remark.command)]
        elif result == "exists":
            if (
                live
                and not attempt.is_unfinished
                and (unlinked := self._owners.missing_link(saved, self._bodies.of(saved), live))
            ):
                result, remarks = "differs", [*remarks, unlinked]
            else:
                message = "restored earlier" if attempt.is_unfinished else "left as it is"
        return Outcome(saved.obj, result, message, tuple(remarks))

    def _try(self, saved: SavedObject, body: Json) -> Attempt:
        obj, kind = saved.obj, (saved.obj.resource.api_version, saved.obj.resource.kind)
        if not (resource := self._destination.resource(*kind)):
            return _failure(saved, f"the cluster does not serve {' '.join(kind)}: install it, then restore again")
        if resource.namespaced and not is_path_segment(obj.namespace):
            return _failure(saved, "the backup names no namespace for it")
        if obj.namespace in self._terminating_namespaces:
            return _failure(saved, "its Namespace is still terminating: restore it once that is gone")
        if manager := next(filter(self._obstacles.is_still_deleting, saved.managers), None):
            return _failure(saved, _STILL_DELETING.format(manager))
        release = (obj.namespace, saved.record_of) if saved.record_of else release_named_by(obj)
        is_being_uninstalled = release and self._obstacles.is_being_uninstalled(*release)
        if saved.record_of and is_being_uninstalled:
            return _failure(saved, _UNINSTALLING)
        if saved.record_of and self._obstacles.has_newer_release(obj.namespace, saved.record_of):
            text = f"the release {saved.record_of} has been installed or changed since, so this record is left out"
            return Attempt(saved, "differs", [Remark(text)])
        if workload := self._owners.workload_that_replaced(saved):
            return Attempt(saved, "skipped", message=f"its {workload.kind} makes a new one")
        found = self._destination.read(resource, obj.namespace, obj.name)
        if not isinstance(found, Unknown) and found:
            return self._compare_with(found[0], saved, body)
        if is_being_uninstalled:
            return _failure(saved, _UNINSTALLING)
        # An object that was due itself has a backup of its own, which names no manager.
        if manager := self._obstacles.manager_about_to_delete(obj):
            return _failure(saved, _STILL_DELETING.format(manager))
        if remark := snapshot_taken_anew(saved, body):
            return Attempt(saved, "skipped", [remark])
        account = obj.annotations[keys.TOKEN_ACCOUNT] if is_token(body) else None
        if account is not None and self._obstacles.lacks_account(obj.namespace, account):
            return _failure(saved, f"Kubernetes would delete it again: first create the ServiceAccount {account}")
        if claims := [name for prefix in claim_prefixes(saved) for name in sorted(self._failed_claims[prefix])]:
            why = (
                f"it would start on a new, empty claim, since {some(claims)} is not back: mend that, then restore again"
            )
            return _failure(saved, why)._replace(refused=True)
        is_safe, postponed = self.teardowns.postpone_for(saved)
        attempt = self._create_new(saved, body, resource) if is_safe else Attempt(saved, "failed")
        return attempt._replace(remarks=[*attempt.remarks, *postponed])

    def _create_new(self, saved: SavedObject, body: Json, resource: Resource) -> Attempt:
        binding = self._reserved_binding(saved, body)
        new, dropped = restorable(body, has_status=resource.has_status)
        remarks = caveats(saved, body, resource, is_named=saved.address in self._named)
        remarks += filter(None, [binding.remark, self._wait_for_claims(saved, body)])
        remarks += [Remark(dropped.warning)] if dropped.warning else []
        message = f"dropped {' and '.join(dropped.phrases)}" if dropped.phrases else ""
        if dropped.phrases and self._keeps_its_ttl(saved):
            message = f"kept {' and '.join(dropped.phrases)}, so that the access still ends"
        if binding.to_free and kept_volumes.is_kept(binding.to_free):
            note = f"a pass gives its volume the policy Delete again, unless you remove its label {keys.RECLAIM_AT}"
            message = "; ".join(filter(None, (message, note)))
        if resource.has_own_ttl:
            message = f"kept for at least a day by {keys.KEEP_UNTIL}"

        def send(new: Json, *, with_owners: bool = True) -> Reply | None:
            for added in self._added_metadata(saved, resource):
                for part, values in added.items():
                    new["metadata"][part] |= values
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
        elif reply and not reply.ok and saved.obj.is_namespace:
            reply, refused_keys = self._without_refused_keys(new, reply, send)
            remarks += [Remark(f"dropped {some(refused_keys)}, which you may not set")] if refused_keys else []
            body = new if refused_keys else body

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

    def _added_metadata(self, saved: SavedObject, resource: Resource) -> Iterator[Json]:
        obj, now = saved.obj, self._destination.now()
        # Without this, `keepNewest` would take a restored object for the newest, and delete another in its place.
        if first_created := stamped_time(obj, keys.CREATED_AT) or obj.created:
            yield {"annotations": {keys.CREATED_AT: stamp(obj, first_created)}}
        ends = (ttls.extended_until(obj, now), now + ttls.RESPITE if resource.has_own_ttl else None)
        if until := max(filter(None, ends), default=None):
            yield ttls.extension(until)
        if self._keeps_its_ttl(saved):
            yield ttls.own_ttls(obj)

    def _keeps_its_ttl(self, saved: SavedObject) -> bool:
        """Access that was given for a time, and ended early with its Namespace or owner, must not return for good."""
        return saved.type in ttls.BINDINGS and not (
            saved.was_due or ttls.has_expired(saved.obj, self._destination.now())
        )

    @staticmethod
    def _without_refused_keys(
        namespace: Json, refusal: Reply, send: Callable[[Json], Reply | None]
    ) -> tuple[Reply | None, list[str]]:
        """Some labels and annotations are for a controller to set. If dropping them is no help, the refusal stands."""
        dropped: list[str] = []
        reply: Reply | None = refusal
        while reply and not reply.ok:
            if reply.status not in (400, 403, 422) or not (more := drop_refused_keys(namespace, reply.message)):
                return refusal, []
            dropped += more
            reply = send(namespace)
        return reply, dropped

    def _wait_for_claims(self, saved: SavedObject, body: Json) -> Remark | None:
        """A LimitRange also refuses the write that binds a claim, if the claim is older and outside its limits."""
        if saved.type != "LimitRange" or "PersistentVolumeClaim" not in walk(body, "spec.limits.type"):
            return None
        if not (unbound := self._destination.wait_until_bound(saved.obj.namespace)):
            return None
        return Remark(f"it keeps a claim outside its limits from binding, and {some(unbound)} is not bound yet")

    def _wait_until_enforced(self, quota: Attempt) -> Attempt:
        with suppress(Stopped):  # The quota is there, and must be reported. The next write stops the restore.
            if quota.live and not self._destination.wait_until_enforced(quota.live):
                late = Remark("it is not enforced yet, so workloads may have made more Pods than it allows")
                return quota._replace(remarks=[*quota.remarks, late])
        return quota

    def _compare_with(self, live: Object, saved: SavedObject, body: Json) -> Attempt:
        """The attempt for an object whose name is taken."""
        if not live.terminating_since and self._owners.is_garbage(live):
            owners = some([f"{owner.kind} {owner.name}" for owner in live.owners])
            return _failure(saved, f"it is about to go with {owners}, which was deleted: restore it once it is gone")
        if live.terminating_since:
            if live.is_namespace:
                self._terminating_namespaces.add(live.name)
            return _failure(saved, "it is still terminating: restore it once it is gone")
        assert live.body
        changed = differences(body, live.body)
        if live.is_namespace and live.uid != saved.obj.uid and stamped_time(live, keys.CREATED_AT):
            self._restored_namespaces.add(live.name)
        if (saved.type, live.name) == ("ServiceAccount", "default"):
            return self._default_account(saved, body, live, changed)
        remarks = [Remark(f"left as it is, but differs from the backup in {some(changed)}")] if changed else []
        if saved.type == "PersistentVolumeClaim" and (volume := field(body, "spec.volumeName")):
            if field(live.body, "spec.volumeName") != volume:
                return Attempt(saved, "differs", [*remarks, volumes.way_back(body, self._binding(saved, body))], live)
            if field(live.body, "status.phase") == "Pending" and live.uid != saved.obj.uid:
                # An earlier restore may have lacked the right to free the volume.
                binding = self._binding(saved, body, live.uid)
                must_wait = binding.remark if binding.uses_old_volume else None
                remarks += [must_wait] if must_wait else self._free_volume(binding, body)
        attempt = Attempt(saved, "differs" if changed else "exists", remarks, live)
        if changed or live.uid == saved.obj.uid or not is_as_a_restore_created_it(live.body):
            return attempt
        return attempt._replace(is_unfinished=True, is_applied_since=is_applied(live.body))

    def _default_account(self, saved: SavedObject, body: Json, live: Object, changed: list[str]) -> Attempt:
        """Kubernetes makes this account in each new Namespace, often before a restore can. It gets the saved fields."""
        is_new = self._destination.has_new_namespace(live.namespace)
        if not changed:
            return Attempt(saved, "restored" if is_new else "exists", live=live)
        wanted, _ = restorable(body, has_status=True)
        patch = {key: wanted[key] for key in _ACCOUNT_FIELDS if key in wanted}
        patch["metadata"] = {key: wanted["metadata"][key] for key in ("labels", "annotations")}
        # An earlier restore may have been stopped before it got to this account. No client has written to it since.
        is_new |= live.namespace in self._restored_namespaces and not field(live.body, "metadata.managedFields")
        if not is_new:
            problem = f"left as it is, but differs from the backup in {some(changed)}"
        elif not (problem := self._destination.patch(live, patch)):
            return Attempt(saved, "restored", live=live)
        remark = Remark(f"{problem}. To give it the saved fields", command_to_patch(live, patch))
        return Attempt(saved, "failed" if is_new else "differs", [remark])

    def _binding(self, saved: SavedObject, body: Json, restored_uid: str = "") -> volumes.Binding:
        destination = self._destination
        if saved.type != "PersistentVolumeClaim" or not (volume := field(body, "spec.volumeName")):
            return volumes.Binding(uses_old_volume=False)
        if destination.dry_run and SavedAddress("PersistentVolume", "", volume) in destination.created:
            return volumes.Binding(uses_old_volume=True)
        return volumes.binding_for(body, destination.read(destination.catalog.named(VOLUMES), "", volume), restored_uid)

    def _reserved_binding(self, saved: SavedObject, body: Json) -> volumes.Binding:
        """The claim's binding, once no pass can free its kept volume before the claim is there."""

        def is_still_kept(volume: Object) -> bool:
            return bool(volumes.postponement(volumes.binding_for(body, [volume]), self._destination.now()))

        binding = self._binding(saved, body)
        if not (binding.to_free and (patch := volumes.postponement(binding, self._destination.now()))):
            return binding
        self._destination.patch(binding.to_free, patch, is_still_kept)  # Without that right, the claim holds it.
        return self._binding(saved, body)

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
