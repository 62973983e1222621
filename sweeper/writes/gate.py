"""The gate: every write to the cluster, to Helm or to a webhook goes through it.

Before a write, the gate checks that the permit allows it and that the deletion cap has room. Just before each send,
and so again after every wait and retry, it checks that:

- the pass has not been stopped
- the server's clock and this machine's agree
- writes to that kind in that namespace do not keep timing out
- a person has agreed to delete without any read that was refused
- the reads behind the decision are at most a minute old

A method's `basis` is the verdict that the write follows from. For a teardown's target, that is the teardown's verdict.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from sweeper.config.notify import Notify
from sweeper.kube.api import ATTEMPTS, Api
from sweeper.kube.cluster import decode
from sweeper.kube.dry_run import DryRun
from sweeper.kube.paths import path_of
from sweeper.kube.reply import Reply
from sweeper.model.errors import ClusterError, TimedOut, WriteFailed
from sweeper.model.helm import Uninstalled
from sweeper.model.objects import Json, Object, field
from sweeper.model.permit import Permit
from sweeper.model.resources import Resource
from sweeper.model.verdict import Deletion, Edit, Finding, Removal, Uninstall, Verdict
from sweeper.system.deadline import Deadline
from sweeper.writes.cap import DeletionCap
from sweeper.writes.endings import Changed, Deferred, Gone, InDoubt, Stale, Unconsented
from sweeper.writes.patches import merge_patch, with_label_copies

if TYPE_CHECKING:
    from sweeper.system.webhooks import Post

log = logging.getLogger(__name__)

FRESH_FOR = 60.0
"""The greatest age, in seconds, of a read that a write may rely on."""
_MOST_TIMEOUTS = 3

_Group = tuple[str, str]
"""A namespace and a kind. A hanging admission webhook usually blocks all writes to such a group."""


class Senders(NamedTuple):
    """The writes that do not go to the API server."""

    uninstall: Callable[[Uninstall, Deadline, Callable[[], None]], Uninstalled | None]
    to_sink: Callable[[str, "Post"], None]
    to_webhook: Callable[[Notify, "Post"], None]


class DeleteResult(NamedTuple):
    by_us: bool
    """False if the object was gone already."""
    terminating: Object | None = None
    """The object, if finalizers keep it and the reply showed it."""


class Gate:
    def __init__(
        self,
        api: Api,
        permit: Permit,
        deadline: Deadline,
        senders: Senders | None = None,
        *,
        dry_run: bool = False,
        version_for: Callable[[Resource], Resource] = lambda kind: kind,
    ) -> None:
        """A dry run asks the server to validate each write, and uninstalls and sends nothing.

        `version_for` gives the version in which to patch a kind.
        """
        self._version_for = version_for
        self._api, self._permit, self._deadline, self._clock = api, permit, deadline, deadline.clock
        self._senders = None if dry_run else senders
        self.dry_run = dry_run
        self._stand_in = DryRun(api)
        self._cap = DeletionCap(permit.most_deletions, permit.most_per_namespace)
        self._timed_out: dict[_Group, set[str]] = defaultdict(set)
        """The keys of the objects whose write timed out."""

    def is_fresh(self, verdict: Verdict) -> bool:
        """Whether the reads behind the verdict are recent enough to write on."""
        return self._clock.monotonic() - verdict.read_at <= FRESH_FOR

    def allows(self, verdict: Verdict, edit: Edit) -> bool:
        return self._permit.allows(verdict, edit)

    def allows_removing(self, keys: Iterable[str]) -> bool:
        return self._permit.deletions.issuperset(keys)

    def admit(self, verdict: Verdict) -> None:
        """Checks a whole removal in advance, so that no backup or teardown starts for one that the gate would stop."""
        self._require(self.allows_removing(verdict.removed_keys) and self._permit.allows_cascade_of(verdict))
        self._check(verdict, verdict.obj.key, _group(verdict.obj))

    def try_delete(self, deletion: Deletion, basis: Verdict) -> None:
        """Asks by a server dry run whether the object may be deleted. Raises `WriteFailed` if not."""
        obj = deletion.obj
        self._require(self.allows_removing([obj.key]))
        if self._stand_in.is_honoured(obj.resource):
            # A changed resourceVersion would be refused before any admission policy is asked.
            options = _delete_options(deletion, dry_run=True) | {"preconditions": {"uid": obj.uid}}
            reply = self._send("DELETE", obj, "", options, basis, deletion.user)
        else:
            reply = self._stand_in.review("delete", obj.resource, obj.namespace, obj.name, "", deletion.user)
        if not (reply.ok or reply.gone):
            raise WriteFailed("Forbidden" if reply.status == 403 else "DeleteFailed", reply.message)

    def try_eviction(self, deletion: Deletion, basis: Verdict) -> None:
        """Asks by a server dry run whether the Pod may be evicted. Raises the `Finding` that holds it if not."""
        self._require(self.allows_removing([deletion.obj.key]))
        self._post_eviction(deletion, basis, dry_run=True)

    def delete(self, deletion: Deletion, basis: Verdict) -> DeleteResult:
        """Deletes or evicts exactly the version that was decided on.

        After `InDoubt`, or a `Changed` that is `repeated`, the object still counts towards the cap: see `uncount`.
        """
        obj = deletion.obj
        self._require(self.allows_removing([obj.key]))
        self._cap.count(obj)
        try:
            reply = self._evict(deletion, basis) if deletion.evict else self._delete(deletion, basis, self.dry_run)
            if reply.gone:
                return DeleteResult(by_us=reply.repeated)
            _require_success(reply, "DeleteFailed")
        except Exception as error:
            self._uncount_unless_in_doubt(obj, error)
            raise
        return DeleteResult(True, _object_in(reply, obj) if obj.finalizers else None)

    def uninstall(
        self, uninstall: Uninstall, basis: Verdict, after_hook: Callable[[], None] = lambda: None
    ) -> Uninstalled | None:
        """Returns None if there was no such release. `after_hook` raises to stop Helm once it has waited for a hook.

        Helm may fail half way, so after its failure the release still counts towards the cap: see `uncount`.
        """
        obj = uninstall.obj
        self._require(self.allows_removing([obj.key]))
        self._check(basis, obj.key, group := (obj.namespace, "Helm release"))
        self._cap.count(obj)
        try:
            return self._senders.uninstall(uninstall, self._deadline, after_hook) if self._senders else Uninstalled()
        except TimedOut:
            if not uninstall.has_hooks:  # A slow hook says nothing about the next release in its namespace.
                self._timed_out[group].add(obj.key)
            raise

    def keep_volume(self, volume: Object, edit: Edit, removal: Removal) -> None:
        """Keeps a volume that the removal would otherwise destroy. That does less than the plan allows."""
        self._require(self.allows_removing([removal.obj.key]))
        self._patch(volume, merge_patch(volume, [edit]), None)
        if not self.dry_run:
            log.info("changed %s: %s %s", volume, edit.change, edit.message, extra={"fields": {"uid": volume.uid}})

    def free_volume(self, volume: Object, basis: Verdict) -> None:
        """Has Kubernetes delete a released volume with its storage, if the volume is still at this version.

        The label stays on, so that a later pass finds a volume that does not go.
        """
        self._require(self.allows_removing([volume.key]))
        self._cap.count(volume)
        try:
            self._patch(volume, {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}, basis)
        except Exception as error:
            self._uncount_unless_in_doubt(volume, error)
            raise

    def _uncount_unless_in_doubt(self, obj: Object, error: Exception) -> None:
        if not (isinstance(error, InDoubt) or (isinstance(error, Changed) and error.repeated)):
            self._cap.uncount(obj)

    def uncount(self, obj: Object) -> None:
        """Frees the object's place under the cap, once a read has shown that its removal in doubt did nothing."""
        self._cap.uncount(obj)

    def edit(self, obj: Object, edits: Sequence[Edit], basis: Verdict) -> Object:
        """Patches either the status or the metadata, if the object is still at this version. Returns the new one."""
        self._require(all(self.allows(basis, edit) for edit in edits))
        edited = self._patch(obj, merge_patch(obj, edits), basis)
        if not edits[0].status and not self.dry_run:
            news = "; ".join(f"{edit.change} {edit.message}" for edit in edits)
            log.info("changed %s: %s", obj, news, extra={"fields": {"uid": obj.uid}})
        return edited

    def patch(self, obj: Object, patch: Json, basis: Verdict | None = None) -> Object:
        """Sends a patch that is a step of the object's teardown, or that a person asked for by naming the object."""
        self._require(self._permit.by_hand or self.allows_removing([obj.key]))
        return self._patch(obj, patch, basis)

    def disarm(self, obj: Object, patch: Json) -> Object:
        """Takes back the first writes of a teardown. No other write is sent once the pass has been stopped."""
        self._require(self.allows_removing([obj.key]))
        path, patch = self._versioned(obj, patch)
        reply = self._api.request("PATCH", _path(obj) + path, patch, deadline=Deadline(FRESH_FOR, self._clock))
        return _patched(reply, obj)

    def record_warning(
        self, verdict: Verdict, edit: Edit, annotations: dict[str, str | None], version: str | None = None
    ) -> Object:
        """Records who has received a warning. With a `version`, it raises `Changed` at any other resourceVersion."""
        self._require(self.allows(verdict, edit))
        metadata = {"uid": verdict.obj.uid, "annotations": annotations}
        if version:
            metadata["resourceVersion"] = version
        patch = {"metadata": with_label_copies(verdict.obj, metadata)}
        return _patched(self._send("PATCH", verdict.obj, self._query(), patch, None), verdict.obj)

    def create(self, resource: Resource, namespace: str, body: Json) -> Reply:
        self._require(self._permit.by_hand)
        if self.dry_run and not self._stand_in.is_honoured(resource):
            return self._stand_in.review("create", resource, namespace, "", "", None)
        path = path_of(resource, namespace) + self._query()
        return self._api.request("POST", path, body, deadline=self._deadline, check=self._check)

    def post_event(self, namespace: str, event: Json) -> bool:
        """Returns whether the Event now exists, and never raises.

        Failures are ordinary: a terminating Namespace takes no Events, and not everyone may create them.
        """
        name, path = event["metadata"]["name"], f"/api/v1/namespaces/{namespace}/events"
        if not self.dry_run:
            with suppress(Exception):
                reply = self._request("POST", path, event, None, name, (namespace, "Event"), attempts=1)
                return reply.ok or reply.status == 409
        return False

    def send_to_sink(self, obj: Object, url: str, post: "Post") -> None:
        self._require(self.allows_removing([obj.key]))
        self._check()
        if self._senders:
            self._senders.to_sink(url, post)

    def send_to_webhook(self, receiver: Notify, post: "Post") -> None:
        self._check()
        if self._senders:
            self._senders.to_webhook(receiver, post)

    def _require(self, permitted: bool) -> None:
        if not permitted:
            raise Deferred("left, since the plan did not show all that would go")

    def _check(self, basis: Verdict | None = None, key: str = "", group: _Group = ("", "")) -> None:
        """Raises unless a write may be sent at this very moment."""
        self._deadline.check()
        if problem := self._api.clock_problem(basis.time if basis else self._api.now()):
            raise ClusterError(problem)
        if key in (timed_out := self._timed_out.get(group, ())) or len(timed_out) >= _MOST_TIMEOUTS:
            place = f" in {group[0]}" if group[0] else ""
            raise Deferred(f"left for the next pass, since writes to a {group[1]}{place} keep timing out")
        if basis and (kinds := self._permit.consent.lacking_for(basis)):
            raise Unconsented(kinds)
        if basis and not self.is_fresh(basis):
            raise Stale

    def _delete(self, deletion: Deletion, basis: Verdict, dry_run: bool) -> Reply:
        return self._send("DELETE", deletion.obj, "", _delete_options(deletion, dry_run), basis, deletion.user)

    def _evict(self, deletion: Deletion, basis: Verdict) -> Reply:
        """Removes a Pod through the Eviction API. Raises a `Finding` that holds the Pod if it may not be evicted."""
        # An eviction skips the admission policies on DELETE, so a dry run of the DELETE asks them first.
        trial = self._delete(deletion, basis, dry_run=True)._replace(repeated=False)
        if trial.gone:
            return trial
        try:
            _require_success(trial, "DeleteFailed")
        except InDoubt as doubt:  # A dry run cannot have taken effect.
            raise WriteFailed(doubt.reason, doubt.cause) from None
        return self._post_eviction(deletion, basis, self.dry_run)

    def _post_eviction(self, deletion: Deletion, basis: Verdict, dry_run: bool) -> Reply:
        pod = deletion.obj
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": _delete_options(deletion, dry_run),
        }
        reply = self._send("POST", pod, "/eviction" + self._query(dry_run), eviction, basis, deletion.user)
        _hold_if_eviction_is_refused(reply)
        return reply

    def _patch(self, obj: Object, patch: Json, basis: Verdict | None) -> Object:
        reply = self._send("PATCH", obj, *self._versioned(obj, patch), basis)
        # If the reply does not show the object, as in some dry runs, the next write still needs the new finalizers.
        finalizers = patch.get("metadata", {}).get("finalizers", obj.finalizers)
        return _patched(reply, msgspec.structs.replace(obj, finalizers=tuple(finalizers or ())))

    def _versioned(self, obj: Object, patch: Json) -> tuple[str, Json]:
        """The URL's suffix, and the patch with a resourceVersion, so that it fails if the object has changed."""
        metadata = patch.get("metadata", {}) | {"resourceVersion": obj.resource_version}
        return ("/status" if "status" in patch else "") + self._query(), patch | {"metadata": metadata}

    def _query(self, dry_run: bool = False) -> str:
        return "?fieldManager=sweeper" + ("&dryRun=All" if dry_run or self.dry_run else "")

    def _send(
        self, method: str, obj: Object, suffix: str, body: Json, basis: Verdict | None, user: str | None = None
    ) -> Reply:
        """Sends a write to one object. If its server might ignore a dry run, this only asks for the right to write."""
        if self.dry_run and not self._stand_in.is_honoured(obj.resource):
            part = "status" if "status" in body else ""
            return self._stand_in.review(method.lower(), obj.resource, obj.namespace, obj.name, part, user)
        if method == "PATCH":
            obj = msgspec.structs.replace(obj, resource=self._version_for(obj.resource))
        return self._request(method, _path(obj) + suffix, body, basis, obj.key, _group(obj), user)

    def _request(
        self,
        method: str,
        path: str,
        body: Json,
        basis: Verdict | None,
        key: str,
        group: _Group,
        user: str | None = None,
        attempts: int = ATTEMPTS,
    ) -> Reply:
        reply = self._api.request(
            method,
            path,
            body,
            user=user,
            attempts=attempts,
            deadline=self._deadline,
            check=lambda: self._check(basis, key, group),
        )
        if reply.timed_out:
            self._timed_out[group].add(key)
        return reply


def _group(obj: Object) -> _Group:
    return obj.home, obj.resource.kind


def _delete_options(deletion: Deletion, dry_run: bool) -> Json:
    # Once a DELETE has a body, its query is ignored: dryRun in the URL would really delete.
    return {
        "propagationPolicy": deletion.propagation,
        "preconditions": {"uid": deletion.obj.uid, "resourceVersion": deletion.obj.resource_version},
        **({"dryRun": ["All"]} if dry_run else {}),
    }


def _hold_if_eviction_is_refused(reply: Reply) -> None:
    if reply.refused_by_budget:
        # The cause names the budget and its numbers. The message is the same for every budget.
        cause = field(reply.body, "details.causes.message") or reply.message
        raise Finding("held", "DisruptionBudget", f"its eviction was refused: {cause}")
    if reply.status == 403 and not reply.in_doubt:
        needed = "a PodDisruptionBudget selects it, and evicting it needs the right to create pods/eviction"
        raise Finding("held", "DisruptionBudget", f"{needed}: {reply.message}")


def _patched(reply: Reply, obj: Object) -> Object:
    if reply.gone:
        raise Gone(repeated=reply.repeated)
    _require_success(reply, "PatchFailed")
    return _object_in(reply, obj) or obj


def _require_success(reply: Reply, reason: str) -> None:
    if reply.status == 409:
        raise Changed(repeated=reply.repeated)
    reason = "Forbidden" if reply.status == 403 else reason
    if reply.in_doubt:
        raise InDoubt(reason, reply.message, may_still_land=reply.timed_out and reply.status in (0, 504))
    if reply.status == 429:
        throttled = "the server throttled its writes for too long"
        raise Deferred(f"left for the next pass, since {throttled}: {reply.message}", unfinished=throttled)
    if not reply.ok:
        raise WriteFailed(reason, reply.message)


def _object_in(reply: Reply, obj: Object) -> Object | None:
    """The object that the reply shows. None if the reply is only a Status."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if (found := decode(obj.resource, reply.data, full=obj.body is not None)).uid == obj.uid:
            return found
    return None


def _path(obj: Object) -> str:
    try:
        return path_of(obj.resource, obj.namespace, obj.name)
    except ValueError as error:
        raise WriteFailed("InvalidName", str(error)) from None
