"""The one gate that every write passes. It owns dry run, the deadline and the log line."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec

from sweeper.model.errors import ClusterError, Stopped, WriteFailed
from sweeper.model.lookup import Answer, Query, Seen, Unknown
from sweeper.model.objects import Json, Object, field
from sweeper.model.report import Item
from sweeper.model.resources import Resource
from sweeper.model.text import clip
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Deletion, Uninstall
from sweeper.outside import helm, webhooks
from sweeper.outside.api import Reply, path_of
from sweeper.outside.cluster import Cluster
from sweeper.sweep.backups import Backups

log = logging.getLogger(__name__)

EVENT_REASON = "sweeper/reason"
IN_DOUBT = "; it may have taken effect"


class Conflict(Exception):
    """What the decision saw has changed, or is too old to trust. Read and decide again."""


class Gone(Exception):
    """There is no such object any more."""


class MaybeDeleted(WriteFailed):
    """Nothing shows whether the delete took effect, so the limits must count it."""


class Removed(NamedTuple):
    item: Item
    by_us: bool
    version: str = ""
    """The object's new resourceVersion, if finalizers keep it and the reply to our delete showed it."""


class Gate:
    def __init__(
        self, cluster: Cluster, *, dry_run: bool = False, events: bool = True, backups: Backups | None = None
    ) -> None:
        """A dry run asks the server to validate each write, and uninstalls, saves and sends nothing."""
        self.cluster, self._api = cluster, cluster.api
        self.dry_run = dry_run
        self.events = events and not dry_run
        self._backups = None if dry_run else backups
        self.outdated: Callable[[], bool] = lambda: False
        """Whether what the guards read is too old for a write to be repeated."""

    def back_up(self, obj: Object, item: Item, user: str | None = None) -> Item:
        if not self._backups:
            return item
        if not (path := self._backups.save(obj, user)):
            raise Conflict
        return msgspec.structs.replace(item, backup=path)

    def delete(self, deletion: Deletion, *, saved: bool = False) -> Removed:
        obj = deletion.obj
        item = deletion.item if saved else self.back_up(obj, deletion.item, deletion.user)
        # Once a DELETE has a body, its query is ignored: dryRun in the URL would really delete.
        options = {
            "propagationPolicy": deletion.propagation,
            "preconditions": {"uid": obj.uid, "resourceVersion": obj.version},
            **({"dryRun": ["All"]} if self.dry_run else {}),
        }
        reply = self._api.request("DELETE", _path(obj), options, user=deletion.user, outdated=self.outdated)
        if reply.gone:
            return self._removed(item, by_us=reply.repeated)
        if reply.in_doubt and self._took_effect(deletion, reply):
            return self._removed(item)
        self._require_success(reply, "DeleteFailed")
        return self._removed(item, version=_version(reply, obj) if obj.finalizers else "")

    def uninstall(self, job: Uninstall) -> Removed:
        revisions = self.cluster.read_one(job.revisions.query)
        if isinstance(revisions, Unknown):
            raise WriteFailed("HelmUninstallFailed", revisions.message)
        if not revisions:
            return self._removed(job.item, by_us=False)
        if Seen.of(job.revisions.query, revisions) != job.revisions:
            raise Conflict
        self._api.deadline.check()
        context, deadline = self._api.context, self._api.deadline
        found = self.dry_run or helm.uninstall(context, job.obj.namespace, job.release, job.user, deadline)
        return self._removed(job.item, by_us=found)

    def patch(self, obj: Object, patch: Json, news: str = "") -> Object:
        """Applies only to the version that `obj` shows. Returns it with the new version."""
        subresource = "/status" if "status" in patch else ""
        patch = patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": obj.version}}
        reply = self._api.request("PATCH", _path(obj) + subresource + self._query(), patch, outdated=self.outdated)
        if reply.gone:
            raise Gone
        self._require_success(reply, "PatchFailed", IN_DOUBT if reply.in_doubt else "")
        if news and not self.dry_run:
            log.info("changed %s: %s", obj, news, extra={"fields": {"uid": obj.uid}})
        return msgspec.structs.replace(obj, version=_version(reply, obj))

    def create(self, resource: Resource, namespace: str, body: Json) -> Reply:
        return self._api.request("POST", path_of(resource, namespace) + self._query(), body)

    def send_to_sink(self, url: str, post: webhooks.Post) -> None:
        self._api.deadline.check()
        if not self.dry_run:
            webhooks.post_to_sink(url, post)

    def send_to_webhook(self, url: str, post: webhooks.Post) -> None:
        self._api.deadline.check()
        if not self.dry_run:
            webhooks.post_to_webhook(url, post)

    def event(
        self, obj: Object, now: datetime, reason: str, message: str, about: str = "", warning: bool = False
    ) -> None:
        """Best effort: a terminating Namespace takes no Events, and not everyone may create them."""
        if not self.events or not self._api.deadline.remaining:
            return
        involved = {"apiVersion": obj.resource.api_version, "kind": obj.resource.kind, "name": obj.name, "uid": obj.uid}
        event = {
            "metadata": {"name": event_name(obj, reason, about), "labels": {EVENT_REASON: reason}},
            "involvedObject": involved | {"namespace": obj.namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": clip(message, 1000),
            "source": {"component": "sweeper"},
            "reportingComponent": "sweeper",
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self._api.request("POST", f"/api/v1/namespaces/{event_namespace(obj)}/events", event, attempts=1)

    def _query(self) -> str:
        return "?fieldManager=sweeper" + ("&dryRun=All" if self.dry_run else "")

    def _took_effect(self, deletion: Deletion, reply: Reply) -> bool:
        """Only the object can tell what became of a delete whose reply was lost."""
        with suppress(Stopped, ClusterError):
            found = self.cluster.read_one(Query.for_object(deletion.obj, user=deletion.user))
            if not isinstance(found, Unknown):
                return shows_deleted(found, deletion.obj)
        raise MaybeDeleted("DeleteFailed", reply.message + IN_DOUBT)

    def _require_success(self, reply: Reply, reason: str, remark: str = "") -> None:
        if reply.status == 409 or (reply.transient and self.outdated()):
            raise Conflict
        if not reply.ok:
            raise WriteFailed("Forbidden" if reply.status == 403 else reason, reply.message + remark)

    def _removed(self, item: Item, by_us: bool = True, version: str = "") -> Removed:
        if self.dry_run:
            return Removed(item, by_us, version)
        item = item.with_state("deleted", item.reason, item.message if by_us else "it was gone already")
        if by_us:
            expired = item.expires_at and rfc3339(item.expires_at)
            log.info(
                "deleted %s (uid %s, ttl %s, expired %s, source %s)",
                *(item, item.uid, item.ttl, expired, item.source),
                extra={"fields": item},
            )
        return Removed(item, by_us, version)


def shows_deleted(found: Answer, obj: Object) -> bool:
    """Whether a fresh read of `obj` shows it gone, replaced or terminating."""
    return not isinstance(found, Unknown) and all(it.uid != obj.uid or it.terminating_since for it in found)


def event_name(obj: Object, reason: str, about: str) -> str:
    """The same news has the same name, so the server refuses it a second time."""
    return "sweeper." + hashlib.sha256(f"{obj.uid} {reason} {about}".encode()).hexdigest()[:24]


def event_namespace(obj: Object) -> str:
    return obj.namespace or "default"


def _path(obj: Object) -> str:
    try:
        return path_of(obj.resource, obj.namespace, obj.name)
    except ValueError as error:
        raise WriteFailed("InvalidName", str(error)) from None


def _version(reply: Reply, obj: Object) -> str:
    return str(field(reply.body, "metadata.resourceVersion") or obj.version)
