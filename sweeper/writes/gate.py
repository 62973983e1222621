"""The only writer. Just before each send it checks the permit, the age of the reads, the clocks and the deadline."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Lock
from typing import NamedTuple

import msgspec

from sweeper.config.notify import Notify
from sweeper.kube.api import ATTEMPTS, Api
from sweeper.kube.cluster import decode
from sweeper.kube.dry_run import DryRun
from sweeper.kube.paths import path_of
from sweeper.kube.reply import Reply
from sweeper.model.errors import ClusterError, TimedOut, WriteFailed
from sweeper.model.helm import Uninstalled
from sweeper.model.objects import Json, Object
from sweeper.model.permit import Permit
from sweeper.model.resources import Resource
from sweeper.model.verdict import Deletion, Edit, Uninstall, Verdict
from sweeper.plan.tasks import NOT_SHOWN
from sweeper.system.deadline import Deadline
from sweeper.system.webhooks import Post
from sweeper.writes.endings import Changed, Deferred, Gone, InDoubt, Stale
from sweeper.writes.patches import merge_patch

log = logging.getLogger(__name__)

FRESH_FOR = 60.0
"""Seconds for which a write may rest on a read."""
_MOST_TIMEOUTS = 3


class Senders(NamedTuple):
    """The writes that do not go to the API server."""

    uninstall: Callable[[Uninstall, Deadline], Uninstalled | None]
    to_sink: Callable[[str, Post], None]
    to_webhook: Callable[[Notify, Post], None]


class Deleted(NamedTuple):
    by_us: bool
    terminating: Object | None = None
    """The object, if finalizers keep it and the reply showed it."""


class Gate:
    def __init__(
        self, api: Api, permit: Permit, deadline: Deadline, senders: Senders | None = None, *, dry_run: bool = False
    ) -> None:
        """A dry run asks the server to validate each write, and uninstalls and sends nothing."""
        self._api, self._permit, self._deadline, self._clock = api, permit, deadline, deadline.clock
        self._senders = None if dry_run else senders
        self.dry_run = dry_run
        self._stand_in = DryRun(api)
        self._lock = Lock()
        self._counted: set[str] = set()
        """The keys of what has been deleted, or is being deleted."""
        self._timed_out: dict[tuple[str, str], set[str]] = defaultdict(set)
        """By namespace and kind, the keys of the objects whose write timed out."""

    def is_fresh(self, verdict: Verdict) -> bool:
        return self._clock.monotonic() - verdict.read_at <= FRESH_FOR

    def allows(self, verdict: Verdict, edit: Edit) -> bool:
        return self._permit.allows(verdict, edit)

    def allows_removing(self, keys: Sequence[str]) -> bool:
        return self._permit.deletions.issuperset(keys)

    def admit(self, verdict: Verdict) -> None:
        """Raises what the removal's first write would. To be called before a backup or the first of many writes."""
        self._require(self.allows_removing(verdict.doomed))
        self._check(verdict, verdict.obj.key, _group(verdict.obj))

    def delete(self, deletion: Deletion, basis: Verdict) -> Deleted:
        obj = deletion.obj
        # Once a DELETE has a body, its query is ignored: dryRun in the URL would really delete.
        options = {
            "propagationPolicy": deletion.propagation,
            "preconditions": {"uid": obj.uid, "resourceVersion": obj.resource_version},
            **({"dryRun": ["All"]} if self.dry_run else {}),
        }
        with self._counting(obj):
            reply = self._send("DELETE", obj, "", options, basis, deletion.user)
            if reply.gone:
                return Deleted(by_us=reply.repeated)
            _require_success(reply, "DeleteFailed")
        return Deleted(True, _object_in(reply, obj) if obj.finalizers else None)

    def uninstall(self, job: Uninstall, basis: Verdict) -> Uninstalled | None:
        """None if there was no such release."""
        with self._counting(job.obj):
            self._check(basis, job.obj.key, group := (job.obj.namespace, "Helm release"))
            try:
                return self._senders.uninstall(job, self._deadline) if self._senders else Uninstalled()
            except TimedOut:
                if not job.has_hooks:  # A slow hook says nothing about the next release in its namespace.
                    self._timed_out[group].add(job.obj.key)
                raise

    def edit(self, obj: Object, edits: Sequence[Edit], basis: Verdict) -> Object:
        """Makes edits of the status, or of the metadata, on the version that `obj` shows. Returns the new one."""
        self._require(all(self.allows(basis, edit) for edit in edits))
        edited = self._patch(obj, merge_patch(obj, edits), basis)
        if not edits[0].status and not self.dry_run:
            news = "; ".join(f"{edit.change} {edit.message}" for edit in edits)
            log.info("changed %s: %s", obj, news, extra={"fields": {"uid": obj.uid}})
        return edited

    def patch(self, obj: Object, patch: Json, basis: Verdict | None = None) -> Object:
        """A write that is part of the object's removal, or that a person asked for by name."""
        self._require(self._permit.by_hand or self.allows_removing([obj.key]))
        return self._patch(obj, patch, basis)

    def disarm(self, obj: Object, patch: Json) -> Object:
        """Takes back the first writes of a removal. That is always allowed, even once the pass has been stopped."""
        self._require(self.allows_removing([obj.key]))
        path, patch = self._versioned(obj, patch)
        reply = self._api.request("PATCH", _path(obj) + path, patch, deadline=Deadline(FRESH_FOR, self._clock))
        return _patched(reply, obj)

    def record_warning(self, verdict: Verdict, edit: Edit, annotations: dict[str, str | None]) -> None:
        """Notes who has had the warning of `edit`. That is true of any version, however old the reads are."""
        self._require(self.allows(verdict, edit))
        patch = {"metadata": {"uid": verdict.obj.uid, "annotations": annotations}}
        _patched(self._send("PATCH", verdict.obj, self._query(), patch, None), verdict.obj)

    def create(self, resource: Resource, namespace: str, body: Json) -> Reply:
        self._require(self._permit.by_hand)
        if self.dry_run and not self._stand_in.is_honoured(resource):
            return self._stand_in.review("create", resource, namespace, "", "", None)
        path = path_of(resource, namespace) + self._query()
        return self._api.request("POST", path, body, deadline=self._deadline, check=self._check)

    def post_event(self, namespace: str, event: Json) -> None:
        """Best effort: a terminating Namespace takes no Events, and not everyone may create them."""
        name, path = event["metadata"]["name"], f"/api/v1/namespaces/{namespace}/events"
        if not self.dry_run:
            with suppress(Exception):
                self._request("POST", path, event, None, name, (namespace, "Event"), attempts=1)

    def send_to_sink(self, obj: Object, url: str, post: Post) -> None:
        self._require(self.allows_removing([obj.key]))
        self._check()
        if self._senders:
            self._senders.to_sink(url, post)

    def send_to_webhook(self, receiver: Notify, post: Post) -> None:
        self._check()
        if self._senders:
            self._senders.to_webhook(receiver, post)

    def _require(self, permitted: bool) -> None:
        if not permitted:
            raise Deferred(NOT_SHOWN)

    def _check(self, basis: Verdict | None = None, key: str = "", group: tuple[str, str] = ("", "")) -> None:
        self._deadline.check()
        if problem := self._api.clock_problem(basis.time if basis else self._api.now()):
            raise ClusterError(problem)
        if key in (timed_out := self._timed_out.get(group, ())) or len(timed_out) >= _MOST_TIMEOUTS:
            place = f" in {group[0]}" if group[0] else ""
            raise Deferred(f"left for the next pass, since writes to a {group[1]}{place} keep timing out")
        if basis and not self.is_fresh(basis):
            raise Stale

    @contextmanager
    def _counting(self, obj: Object) -> Iterator[None]:
        """Around a removal: it must be in the permit, and within its cap."""
        self._require(self.allows_removing([key := obj.key]))
        with self._lock:
            is_new, most = key not in self._counted, self._permit.most_deletions
            if is_new and most is not None and len(self._counted) >= most:
                raise Deferred(f"left for a later pass, since this one may delete no more than {most}")
            self._counted.add(key)
        try:
            yield
        except Exception:
            if is_new:
                self._counted.discard(key)
            raise

    def _patch(self, obj: Object, patch: Json, basis: Verdict | None) -> Object:
        reply = self._send("PATCH", obj, *self._versioned(obj, patch), basis)
        # If the reply does not show the object, as in some dry runs, the next write still needs the new finalizers.
        finalizers = patch.get("metadata", {}).get("finalizers", obj.finalizers)
        return _patched(reply, msgspec.structs.replace(obj, finalizers=tuple(finalizers or ())))

    def _versioned(self, obj: Object, patch: Json) -> tuple[str, Json]:
        """The rest of the path, and a patch that applies only to the version that `obj` shows."""
        metadata = patch.get("metadata", {}) | {"resourceVersion": obj.resource_version}
        return ("/status" if "status" in patch else "") + self._query(), patch | {"metadata": metadata}

    def _query(self) -> str:
        return "?fieldManager=sweeper" + ("&dryRun=All" if self.dry_run else "")

    def _send(
        self, method: str, obj: Object, suffix: str, body: Json, basis: Verdict | None, user: str | None = None
    ) -> Reply:
        if self.dry_run and not self._stand_in.is_honoured(obj.resource):
            part = "status" if "status" in body else ""
            return self._stand_in.review(method.lower(), obj.resource, obj.namespace, obj.name, part, user)
        return self._request(method, _path(obj) + suffix, body, basis, obj.key, _group(obj), user)

    def _request(
        self,
        method: str,
        path: str,
        body: Json,
        basis: Verdict | None,
        key: str,
        group: tuple[str, str],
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


def _group(obj: Object) -> tuple[str, str]:
    return obj.home, obj.resource.kind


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
    """None if the reply is a mere Status."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if (found := decode(obj.resource, reply.data, full=obj.body is not None)).uid == obj.uid:
            return found
    return None


def _path(obj: Object) -> str:
    try:
        return path_of(obj.resource, obj.namespace, obj.name)
    except ValueError as error:
        raise WriteFailed("InvalidName", str(error)) from None
