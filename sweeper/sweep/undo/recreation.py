"""Brings one saved object back. It overwrites nothing but the `default` account of a Namespace that it just made."""

import re
import shlex
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

import msgspec

from sweeper.decide.restoration import volumes
from sweeper.decide.restoration.bodies import TOKEN_ACCOUNT, had_finished, is_token, restorable
from sweeper.decide.restoration.difference import differences
from sweeper.decide.restoration.saved import Place, Saved
from sweeper.model import keys
from sweeper.model.backups import Remark, Restored
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Answer, Query, Unknown
from sweeper.model.objects import Json, Object, Owner, field, is_path_segment, walk
from sweeper.model.resources import CRDS, Catalog, Resource
from sweeper.model.selector import Requirement, Selector
from sweeper.model.text import some
from sweeper.model.times import rfc3339
from sweeper.outside.cluster import Cluster, decode
from sweeper.outside.discovery import discover
from sweeper.outside.reply import Reply
from sweeper.sweep.endings import Changed, Deferred
from sweeper.sweep.gate import Gate
from sweeper.sweep.undo.index import Bodies

_REPRIEVE = timedelta(days=1)
_ACCOUNT_FIELDS = ("imagePullSecrets", "secrets", "automountServiceAccountToken")
_PATCH_TRIES = 8
_CRD_POLLS, _POLL_SECONDS = 150, 0.2


class Attempt(NamedTuple):
    saved: Saved
    outcome: Restored
    live: Object | None = None
    """Its metadata, if it is there now."""
    refused: bool = False
    """The server said no, and may say yes once other objects are back."""


def _attempt(saved: Saved, result: Literal["differs", "failed"], text: str, command: str = "") -> Attempt:
    return Attempt(saved, Restored(saved.obj, result, remarks=(Remark(text, command),)))


class Recreation:
    def __init__(
        self, objects: Sequence[Saved], bodies: Bodies, cluster: Cluster, gate: Gate, *, validate_only: bool
    ) -> None:
        """With `validate_only`, nothing is sent, not even as a dry run."""
        self._bodies, self._cluster, self._gate, self._validate_only = bodies, cluster, gate, validate_only
        self._records = {it.place: it for it in objects if it.record_of}
        self._catalog = cluster.catalog
        self._created: set[Place] = set()
        self._new_kinds: list[Resource] = []
        self._successors: dict[str, str] = {}
        """For each saved UID, that of the object which stands for it now."""
        self._missing_namespaces: set[str] = set()
        self._later_installs: dict[tuple[str, str], bool] = {}

    def create(self, saved: Saved) -> Attempt:
        try:
            attempt = self._create(saved, self._bodies.of(saved))
        except (AttributeError, KeyError, TypeError, ValueError):
            attempt = _attempt(saved, "failed", "the backup has it in a shape that no API server gives")
        result = attempt.outcome.result
        if result == "restored":
            self._created.add(saved.place)
        if result in ("restored", "exists") and saved.obj.uid:
            self._successors[saved.obj.uid] = attempt.live.uid if attempt.live else saved.obj.uid
        return attempt

    def finish(self, attempt: Attempt) -> Restored:
        """Gives a new object what could not be sent with it: its owners, and who manages which field."""
        saved, outcome, live, _ = attempt
        if outcome.result != "restored":
            return outcome
        body, remarks = self._bodies.of(saved), list(outcome.remarks)
        owners = self._owners(saved, body)
        if lost := [
            it for it in saved.obj.owners if (it.kind, it.name) not in {(o["kind"], o["name"]) for o in owners}
        ]:
            names = some([f"{it.kind} {it.name}" for it in lost])
            remarks.append(Remark(f"its owner {names} is not back as it was, so it no longer goes with that"))
        metadata: Json = {"ownerReferences": owners} if live and len(owners) != len(live.owners) else {}
        # Otherwise the next server-side apply, such as Helm 4's, would conflict with the sweeper on every change.
        managers = [it for it in walk(body, "metadata.managedFields") if it.get("subresource") != "status"]
        if any(it.get("operation") == "Apply" for it in managers):
            metadata["managedFields"] = managers
        if live and metadata and not self._gate.dry_run and (problem := self._patch(live, {"metadata": metadata})):
            what = "owners" if "ownerReferences" in metadata else "field managers"
            remarks.append(
                Remark(f"its {what} could not be set ({problem}). To set them", _command(live, {"metadata": metadata}))
            )
        return outcome._replace(remarks=tuple(remarks))

    def _create(self, saved: Saved, body: Json) -> Attempt:
        obj = saved.obj
        if not (resource := self._resource(obj.resource.api_version, obj.resource.kind)):
            kind = f"{obj.resource.api_version} {obj.resource.kind}"
            return _attempt(saved, "failed", f"the cluster does not serve {kind}: install it, then restore again")
        if resource.namespaced and not is_path_segment(obj.namespace):
            return _attempt(saved, "failed", "the backup names no namespace for it")
        if obj.namespace in self._missing_namespaces:
            return _attempt(saved, "failed", "its Namespace is still terminating: restore it once that is gone")
        if saved.record_of and self._installed_again(saved, resource):
            text = f"the release {saved.record_of} has been installed or changed since, so this record is left out"
            return _attempt(saved, "differs", text)
        found = self._read(resource, obj.namespace, obj.name)
        if not isinstance(found, Unknown) and found:
            return self._existing(saved, body, found[0])
        if is_token(body) and self._lacks_account(obj):
            text = f"Kubernetes would delete it again: first create the ServiceAccount {obj.annotations[TOKEN_ACCOUNT]}"
            return _attempt(saved, "failed", text)
        return self._new(saved, body, resource)

    def _new(self, saved: Saved, body: Json, resource: Resource) -> Attempt:
        obj, binding = saved.obj, self._binding(saved, body)
        remarks = [*_remarks_on(saved, body, resource), *filter(None, [binding.remark])]

        def request(pinned: bool) -> Json:
            new = restorable(body, has_status=resource.has_status, pinned=pinned)
            new["metadata"]["ownerReferences"] = self._owners(saved, body)
            if binding.own:
                new["spec"]["volumeName"] = body["spec"]["volumeName"]
            if resource.has_own_ttl:  # That cannot be dropped, and may be zero.
                new["metadata"]["annotations"][keys.KEEP_UNTIL] = rfc3339(self._cluster.now() + _REPRIEVE)
            return new

        live = None
        if not self._cannot_be_checked(obj, resource):
            reply = self._gate.create(resource, obj.namespace, request(pinned=True))
            if reply.status == 422 and "already allocated" in reply.message:
                reply = self._gate.create(resource, obj.namespace, request(pinned=False))
                remarks.append(Remark("the address or port that it asked for is taken, so it has new ones"))
            if reply.status == 409 and field(reply.body, "reason") == "AlreadyExists":
                found = self._read(resource, obj.namespace, obj.name)
                if isinstance(found, Unknown) or not found:
                    return Attempt(saved, Restored(obj, "exists", "left as it is, and not compared: it cannot be read"))
                if not reply.repeated:
                    return self._existing(saved, body, found[0])
                live = found[0]
            elif reply.ok and not self._gate.dry_run:
                live = decode(resource, reply.data, full=True)
            elif not reply.ok and not self._needs_what_is_pretended(reply):
                return self._refusal(saved, reply)
        if live and live.body and (changed := differences(body, live.body)):
            remarks.append(Remark(f"the server changed or dropped {some(changed)}"))
        if resource.name == CRDS:
            self._new_kinds += _defined_by(body)
        return self._done(saved, "restored", live, [*remarks, *self._free(binding, body)])

    def _existing(self, saved: Saved, body: Json, live: Object) -> Attempt:
        if live.terminating_since or self._is_garbage(live):
            self._missing_namespaces.update([live.name] if live.is_namespace else [])
            return _attempt(saved, "failed", "it is still terminating: restore it once it is gone")
        assert live.body
        changed = differences(body, live.body)
        if live.uid == saved.obj.uid:
            self._successors[live.uid] = live.uid
        if (saved.type, live.name) == ("ServiceAccount", "default") and changed:
            return self._default_account(saved, body, live, changed)
        if {it.name for it in saved.obj.owners if it.uid in self._successors} - {it.name for it in live.owners}:
            changed.append("metadata.ownerReferences")
        remarks = []
        if volume := field(body, "spec.volumeName") if saved.type == "PersistentVolumeClaim" else None:
            if field(live.body, "spec.volumeName") != volume:
                remarks.append(Remark(f"it does not use the volume {volume}, which it had"))
            elif field(live.body, "status.phase") == "Pending" and live.uid != saved.obj.uid:
                binding = self._binding(saved, body)  # An earlier restore may have lacked the right to free it.
                remarks += [binding.remark] if binding.own and binding.remark else self._free(binding, body)
        if changed:
            remarks.append(Remark(f"left as it is, but differs in {some(changed)}: delete it to restore the saved one"))
        return self._done(saved, "differs" if changed else "exists", live, remarks)

    def _done(
        self, saved: Saved, result: Literal["restored", "exists", "differs"], live: Object | None, remarks: list[Remark]
    ) -> Attempt:
        kept = result == "restored" and saved.obj.resource.has_own_ttl
        message = "left as it is" if result == "exists" else f"kept for a day by {keys.KEEP_UNTIL}" if kept else ""
        light = live and msgspec.structs.replace(live, body=None)
        return Attempt(saved, Restored(saved.obj, result, message, tuple(remarks)), light)

    def _default_account(self, saved: Saved, body: Json, live: Object, changed: list[str]) -> Attempt:
        """Kubernetes makes one in each new Namespace, often before a restore can."""
        wanted = restorable(body, has_status=True)
        patch = {key: wanted[key] for key in _ACCOUNT_FIELDS if key in wanted}
        patch["metadata"] = {key: wanted["metadata"][key] for key in ("labels", "annotations")}
        if ("Namespace", "", live.namespace) not in self._created:
            text = f"left as it is, but differs in {some(changed)}. To give it the saved fields"
            return _attempt(saved, "differs", text, _command(live, patch))
        if problem := self._patch(live, patch):
            return _attempt(saved, "failed", f"{problem}. To give it the saved fields", _command(live, patch))
        return self._done(saved, "restored", live, [])

    def _refusal(self, saved: Saved, reply: Reply) -> Attempt:
        text = reply.message
        if reply.gone and field(reply.body, "details.kind") == "namespaces":
            text = f"there is no namespace {saved.obj.namespace}: restore or create it, then restore again"
        elif reply.status == 403 and "cannot create resource" in text:
            text += "; someone with that right can run the same restore"
        return _attempt(saved, "failed", text)._replace(refused=not reply.transient)

    def _resource(self, api_version: str, kind: str) -> Resource | None:
        """A CRD that was restored just now takes a moment to be served."""
        new = Catalog(self._new_kinds).of_kind(api_version, kind)
        for _ in range(_CRD_POLLS if new and not self._gate.dry_run else 0):
            if self._catalog.of_kind(api_version, kind):
                break
            self._cluster.api.workers.deadline.sleep(_POLL_SECONDS)
            self._catalog = discover(self._cluster.api)
        served = self._catalog.of_kind(api_version, kind)
        if new and not served and not self._gate.dry_run:
            self._new_kinds = [it for it in self._new_kinds if it is not new]  # Its other objects need not wait.
        return served if served and not served.stale else new if self._gate.dry_run else None

    def _cannot_be_checked(self, obj: Object, resource: Resource) -> bool:
        """A dry run has not really made the Namespace or the CRD."""
        pretended = ("Namespace", "", obj.namespace) in self._created or resource in self._new_kinds
        return self._validate_only or (self._gate.dry_run and pretended)

    def _needs_what_is_pretended(self, reply: Reply) -> bool:
        """In a dry run, the server misses what would have been restored before, such as a binding's Role."""
        missing = re.search(r'"([^"]+)" not found|with name (\S+) was found', reply.message)
        return bool(self._gate.dry_run and missing and any(it[2] in missing.groups() for it in self._created.copy()))

    def _owners(self, saved: Saved, body: Json) -> list[Json]:
        """An owner that cannot be confirmed is dropped: with a dead one, the garbage collector would strike."""
        owners = []
        for owner, reference in zip(saved.obj.owners, walk(body, "metadata.ownerReferences"), strict=True):
            if uid := self._successors.get(owner.uid) or (self._is_alive(owner, saved.obj) and owner.uid):
                owners.append(reference | {"uid": uid})
        return owners

    def _is_alive(self, owner: Owner, of: Object) -> bool | None:
        """None if that cannot be told."""
        if not (resource := self._catalog.of_group_kind(owner.api_version, owner.kind)):
            return None
        found = self._cluster.read_one(Query.for_object(Object(resource, of.namespace, owner.name)))
        if isinstance(found, Unknown):
            return None
        return any(it.uid == owner.uid and not it.terminating_since for it in found)

    def _is_garbage(self, live: Object) -> bool:
        return bool(live.owners) and all(self._is_alive(it, live) is False for it in live.owners)

    def _lacks_account(self, token: Object) -> bool:
        account = token.annotations[TOKEN_ACCOUNT]
        if ("ServiceAccount", token.namespace, account) in self._created:
            return False
        return self._read(self._catalog.named("serviceaccounts"), token.namespace, account) == []

    def _installed_again(self, record: Saved, secrets: Resource) -> bool:
        """Old records among a newer release's would make Helm take the wrong one for current."""
        release = namespace, name = record.obj.namespace, record.record_of or ""
        if release not in self._later_installs:
            labels = Selector(Requirement(key, "In", (value,)) for key, value in (("owner", "helm"), ("name", name)))
            found = self._cluster.read_one(Query(secrets, namespace, selector=labels, full=True))

            def was_saved(live: Object) -> bool:
                same = self._records.get(("Secret", namespace, live.name))
                return bool(same and field(self._bodies.of(same), "data") == field(live.body, "data"))

            self._later_installs[release] = not isinstance(found, Unknown) and not all(map(was_saved, found))
        return self._later_installs[release]

    def _binding(self, saved: Saved, body: Json) -> volumes.Binding:
        if saved.type != "PersistentVolumeClaim" or not (volume := field(body, "spec.volumeName")):
            return volumes.Binding(own=False)
        if self._gate.dry_run and ("PersistentVolume", "", volume) in self._created:
            return volumes.Binding(own=True)
        return volumes.binding_for(body, self._read(self._catalog.named("persistentvolumes"), "", volume))

    def _free(self, binding: volumes.Binding, claim: Json) -> list[Remark]:
        """The volume stays reserved for the claim's name, so no other claim can take it."""
        if not binding.to_free or self._validate_only:
            return []
        patch = {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}}
        problem = self._patch(binding.to_free, patch, lambda it: bool(volumes.binding_for(claim, [it]).to_free))
        return [volumes.waiting(claim, problem)] if problem else []

    def _patch(self, obj: Object, patch: Json, still: Callable[[Object], bool] = lambda obj: True) -> str:
        """What went wrong, if anything. Controllers write to a new object at once, so conflicts are to be expected."""
        for _ in range(_PATCH_TRIES):
            try:
                self._gate.patch(obj, patch)
                return ""
            except (WriteFailed, Deferred) as error:
                return str(error)
            except Changed:
                found = self._read(obj.resource, obj.namespace, obj.name)
                if isinstance(found, Unknown) or not found or found[0].uid != obj.uid or not still(found[0]):
                    break
                obj = found[0]
        return f"{obj} changed in the meantime"

    def _read(self, resource: Resource, namespace: str, name: str) -> Answer:
        return self._cluster.read_one(Query.for_object(Object(resource, namespace, name), full=True))


def _remarks_on(saved: Saved, body: Json, resource: Resource) -> list[Remark]:
    remarks = {
        "it had finished, but is back without its status, so it may run again": resource.has_status
        and saved.type not in ("PersistentVolume", "Deployment.apps")
        and had_finished(body),
        "Kubernetes gives it a new token, and copies of the old one no longer work": is_token(body),
        "it must be approved again": saved.type == "CertificateSigningRequest.certificates.k8s.io",
        "it was saved in the middle of an uninstall: `helm rollback` brings the release back": saved.is_uninstalling,
    }
    return [Remark(text) for text, applies in remarks.items() if applies]


def _defined_by(crd: Json) -> list[Resource]:
    spec = crd["spec"]
    group, names, namespaced = spec["group"], spec["names"], spec["scope"] != "Cluster"
    return [
        Resource(f"{group}/{version['name']}", names["plural"], names["kind"], namespaced=namespaced)
        for version in spec["versions"]
    ]


def _command(obj: Object, patch: Json) -> str:
    place = ["-n", obj.namespace] if obj.namespace else []
    text = msgspec.json.encode(patch).decode()
    return shlex.join(["kubectl", "patch", f"{obj.resource.name}/{obj.name}", *place, "--type=merge", "-p", text])
