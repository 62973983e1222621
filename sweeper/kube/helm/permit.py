"""Decides which of Helm's requests may reach the cluster, so that an uninstall does no more than the plan showed.

Helm reads a release's records itself, and a tenant can write them. It may therefore find other objects in them than the
guards did, and it would delete those with the sweeper's rights.
"""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

import msgspec

from sweeper.model.helm import RECORD_PREFIX
from sweeper.model.hook_limits import RBAC, excess_of
from sweeper.model.objects import Address, Json, address, is_path_segment
from sweeper.model.resources import SECRETS
from sweeper.model.text import clip
from sweeper.model.verdict import Uninstall

_DISCOVERY = re.compile(r"/(version|openapi/.*|api(/[^/]+)?|apis(/[^/]+){0,2})")
_RESOURCE = re.compile(
    r"/(api|apis/(?P<group>[^/]+))/[^/]+(/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)(/(?P<name>[^/]+))?(/(?P<subresource>.+))?"
)
_NO_UID = "00000000-0000-0000-0000-000000000000"
"""As a precondition, this lets the server say whether an object exists, but never delete it."""
_OTHERWISE = "so Helm reads the release differently than the plan did: uninstall it by hand"


class Refused(Exception):
    """The text says what Helm tried, and the way forward."""


class Request(NamedTuple):
    method: str
    target: Address | None
    """None for discovery. A collection has no name."""
    subresource: str = ""
    is_for_records: bool = False

    @classmethod
    def parse(cls, method: str, url: str) -> "Request":
        path, _, query = url.partition("?")
        if not all(is_path_segment(unquote(segment)) for segment in path.split("/")[1:]) or "#" in url:
            raise Refused(f"Helm asked for the path {clip(path, 200)}, {_OTHERWISE}")
        if _DISCOVERY.fullmatch(path):
            return cls(method, None)
        if not (match := _RESOURCE.fullmatch(unquote(path))):
            raise Refused(f"Helm asked for the path {clip(path, 200)}, {_OTHERWISE}")
        parts = match.groupdict("")
        target = Address(f"{parts['plural']}.{parts['group']}".rstrip("."), parts["namespace"], parts["name"])
        selects_records = "owner=helm" in parse_qs(query).get("labelSelector", [""])[0].split(",")
        is_for_records = target.resource == SECRETS and (selects_records or target.name.startswith(RECORD_PREFIX))
        return cls(method, target, parts["subresource"], is_for_records)


class _Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    uid: str = ""
    resource_version: str = ""


class _Shown(msgspec.Struct):
    """An object or a list in a reply."""

    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    items: "list[_Shown] | None" = None


class HelmPermit:
    """What Helm may still do in one uninstall.

    It may delete only the objects that the plan saw and the hooks that it creates itself, each by its UID. It may
    create only what the plan knew as a delete hook, update only the newest record, and load only unchanged records.
    """

    def __init__(self, planned: Uninstall) -> None:
        self._newest, self._hooks = address(planned.obj), planned.hook_names
        self._uids = dict.fromkeys(planned.absent, _NO_UID) | {address(obj): obj.uid for obj in planned.members}
        """A UID is empty for an object that the sweeper may not read, and that the plan showed by its name alone."""
        self._record_versions = set(planned.revisions.versions)
        self._waits_for_hooks, self._has_started_a_hook = planned.has_hooks, False
        self._limits_hooks = planned.limits_hooks
        self.has_left_newest_record = False
        """Helm has been shown the newest record, and has not deleted it."""
        self.has_deleted_newest_record = self._has_missed_a_hook = False

    def check(self, request: Request) -> None:
        """Raises `Refused` unless the request may be sent."""
        if not self._allows(request):
            verb = {"GET": "read", "POST": "create", "DELETE": "delete"}.get(request.method, "change")
            target = f"{request.target or 'the API'} {request.subresource}".strip()
            raise Refused(f"Helm tried to {verb} {clip(target, 300)}, {_OTHERWISE}")

    def would_skip_a_hook(self, request: Request) -> bool:
        """Helm drops a release's records even if it could not create a post-delete hook, which would then never run."""
        is_record = (
            request.target and request.target.resource == SECRETS and request.target.name.startswith(RECORD_PREFIX)
        )
        return bool(self._has_missed_a_hook and request.method == "DELETE" and is_record)

    def check_hook(self, request: Request, body: bytes | None) -> None:
        """Raises `Refused` if the request would create a hook that goes past the limits."""
        if not (self._limits_hooks and request.target and request.method in ("POST", "PATCH")):
            return
        roles = {hook.name for hook in self._hooks if hook.resource == f"roles.{RBAC}"}
        try:
            excess = excess_of(msgspec.json.decode(body or b"", type=dict), request.target.namespace, roles)
        except (msgspec.DecodeError, RecursionError, TypeError):
            excess = "cannot be read"
        if excess:
            raise Refused(f"Helm tried to create a delete hook that {excess}, {_OTHERWISE}")

    def _allows(self, request: Request) -> bool:
        if not (target := request.target):
            return request.method == "GET"
        hooks_there = {hook.resource for hook in self._hooks if hook.namespace == target.namespace}
        match request.method, request.subresource:
            case "GET", "":
                return True
            case "GET", "log":  # A hook can ask Helm to print its log.
                return bool(hooks_there)
            case "DELETE", "":
                return target in self._uids
            case "POST", "":
                return not target.name and target.resource in hooks_there
            case "PATCH", "":  # Helm 4 creates a hook by server-side apply.
                return bool(target.name) and target in self._hooks
            case "PUT", "":
                return target == self._newest
        return False

    def is_first_after_a_hook(self, request: Request) -> bool:
        """Whether this is Helm's first write to the release itself since it started a hook that it may wait for."""
        if request.method in ("POST", "PATCH"):
            self._has_started_a_hook = self._waits_for_hooks
        elif self._has_started_a_hook and request.method != "GET" and request.target not in self._hooks:
            self._has_started_a_hook = False
            return True
        return False

    def delete_options(self, target: Address) -> Json:
        """The body of a DELETE, in place of Helm's own, which has no precondition."""
        uid = self._uids[target]
        return {"propagationPolicy": "Background", **({"preconditions": {"uid": uid}} if uid else {})}

    def follow(self, request: Request, status: int, body: bytes) -> None:
        """Learns from the reply to a write, or to a read of records. Raises `Refused` if Helm must not go on."""
        assert request.target
        if request.method in ("POST", "PATCH"):
            self._has_missed_a_hook = status not in (200, 201)
        if request.method == "DELETE":
            if status == 409:
                problem = "was created or replaced after the plan was made"
                raise Refused(f"{request.target} {problem}, so the release is left for a later pass")
            if request.target == self._newest and status in (200, 202, 404):
                self.has_left_newest_record, self.has_deleted_newest_record = False, True
        elif status in (200, 201):
            for shown in _objects_in(body):
                self._follow_object(request, status, request.target._replace(name=shown.name), shown)

    def _follow_object(self, request: Request, status: int, target: Address, shown: _Metadata) -> None:
        if status == 201:
            self._uids[target] = shown.uid
        if request.method == "PUT":
            self._record_versions.add((shown.uid, shown.resource_version))
        if request.method == "GET":
            if (shown.uid, shown.resource_version) not in self._record_versions:
                raise Refused(f"{target} changed after the plan was made, so the release is left for a later pass")
            self.has_left_newest_record |= target == self._newest


def _objects_in(body: bytes) -> list[_Metadata]:
    with suppress(msgspec.DecodeError):
        shown = msgspec.json.decode(body, type=_Shown)
        return [shown.metadata] if shown.metadata.name else [item.metadata for item in shown.items or ()]
    raise Refused("the server's reply to Helm cannot be read, so the release is left for a later pass")
