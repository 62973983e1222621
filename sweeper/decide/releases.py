"""Helm releases, as their storage Secrets show them."""

import base64
import zlib
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec

from sweeper.decide import guards
from sweeper.decide.along.owners import HELM_POLICY
from sweeper.decide.guards.helm_record import PREFIX
from sweeper.decide.world import MANY_NAMESPACES, World
from sweeper.model import documents
from sweeper.model.lookup import Digest, Query, Seen, Unknown
from sweeper.model.objects import Json, Object, field, is_list, is_path_segment
from sweeper.model.report import Item
from sweeper.model.resources import SECRETS
from sweeper.model.selector import Requirement, Selector, is_namespace_name
from sweeper.model.verdict import Finding, Uninstall

_MAX_RECORD = 64 * 1024**2  # unpacked; a Secret holds 1 MiB, and real releases pack about tenfold


class _Info(msgspec.Struct):
    first_deployed: Annotated[datetime, msgspec.Meta(tz=True)]


class _Hook(msgspec.Struct):
    events: list[str] | None = None
    manifest: str = ""


class _Stored(msgspec.Struct):
    info: _Info
    manifest: str = ""
    hooks: list[_Hook] | None = None


class Member(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str


class Record(NamedTuple):
    """What the newest revision's Secret holds, without its values or any object's data."""

    namespace: str
    first_deployed: datetime | None
    members: tuple[Member, ...] | None
    """What an uninstall deletes. None if the record cannot be read."""
    has_delete_hooks: bool = False
    hooks: tuple[Member, ...] = ()
    """The objects of the delete hooks, which Helm deletes and makes anew."""
    left_behind: tuple[Member, ...] = ()


def release_of(obj: Object) -> str | None:
    """The release that this object stores a revision of."""
    name = obj.name.rpartition(".v")[0]
    return name.removeprefix(PREFIX) if name.startswith(PREFIX) and obj.resource.name == SECRETS else None


def revisions_query(world: World, namespace: str, release: str | None = None, user: str | None = None) -> Query:
    """The storage Secrets of one release, or of all in the namespace."""
    secrets = world.catalog.named(SECRETS)
    labels = {"owner": "helm"} | ({"name": release} if release else {})
    selector = Selector(Requirement(key, "In", (value,)) for key, value in labels.items())
    if release:
        return Query(secrets, namespace, selector=selector, user=user, optional=True)
    return Query(secrets, namespace, selector=selector, widen_at=MANY_NAMESPACES)


def revision_number(secret: Object) -> int:
    digits = secret.labels.get("version", "")
    return int(digits) if digits.isdecimal() else 0


def newest(revisions: Sequence[Object]) -> Object:
    return max(revisions, key=revision_number)


def installed_at(revisions: Sequence[Object], world: World, user: str | None) -> datetime:
    """The first revision's creation is by the server's clock. Once Helm has pruned it, only its own note is left."""
    oldest = min(revisions, key=revision_number)
    noted = None if revision_number(oldest) == 1 else _record(newest(revisions), world, user).first_deployed
    return min(filter(None, (oldest.created, noted)), default=world.now)


def uninstall(release: str, revisions: Sequence[Object], item: Item, world: World) -> Uninstall:
    """Raises the Finding that holds the release, if there is one."""
    secret = newest(revisions)
    user = world.config.tenants.user(secret.namespace)
    if (status := secret.labels.get("status", "")).startswith("pending"):
        raise Finding("held", "HelmBusy", f"the Helm release {release} is {status}, so it is left for a later pass")
    record = _record(secret, world, user)
    if status == "uninstalled":  # only its history is left
        record = record._replace(members=(), hooks=(), left_behind=())
    if record.members is None:
        problem = f"the record of the Helm release {release} cannot be read, so what it would take along is unknown"
        raise Finding("held", "KeepUnknown", f"{problem}: uninstall it by hand")
    manifest, hooks, left_behind = (
        _named(it, secret.namespace, world) for it in (record.members, record.hooks, record.left_behind)
    )
    members = (*revisions, *guards.live(manifest, world), *guards.live(hooks, world, essential=False))
    guards.require_unprotected(members, world)
    seen = Seen.of(revisions_query(world, secret.namespace, release, user), revisions)
    return Uninstall(secret, item, release, seen, user, record.has_delete_hooks, members, left_behind)


def _named(members: Sequence[Member], home: str, world: World) -> tuple[Object, ...]:
    """The members that can exist, by name alone."""
    named = []
    for member in members:
        if resource := world.catalog.of_group_kind(member.api_version, member.kind):
            namespace = (member.namespace or home) if resource.namespaced else ""
            if is_path_segment(member.name) and (not namespace or is_namespace_name(namespace)):
                named.append(Object(resource, namespace, member.name))
    return tuple(named)


def _record(secret: Object, world: World, user: str | None) -> Record:
    digest = Digest("helm record", _read_record)
    query = Query(secret.resource, secret.namespace, secret.name, full=True, user=user, digest=digest, optional=True)
    found = world.ask(query)
    if isinstance(found, Unknown):
        raise Finding("held", "KeepUnknown", f"what the Helm release would take along is unknown: {found.message}")
    return found[0] if found else Record(secret.namespace, None, None)


def _read_record(secret: Object) -> Record:
    try:
        packed = base64.b64decode(base64.b64decode(field(secret.body, "data.release")))
        stored = msgspec.json.decode(zlib.decompressobj(wbits=31).decompress(packed, _MAX_RECORD), type=_Stored)
        manifests = [document.value for document in documents.parse(stored.manifest)]
        delete_hooks = [it for it in stored.hooks or () if any(event.endswith("-delete") for event in it.events or ())]
        return Record(
            secret.namespace,
            stored.info.first_deployed,
            members=tuple(member for it in manifests if not _is_left_behind(it) for member in _members(it)),
            has_delete_hooks=bool(delete_hooks),
            hooks=tuple(
                member
                for hook in delete_hooks
                for it in documents.parse(hook.manifest)
                for member in _members(it.value)
            ),
            left_behind=tuple(member for it in manifests if _is_left_behind(it) for member in _members(it)),
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, zlib.error, msgspec.DecodeError):
        return Record(secret.namespace, None, None)


def _is_left_behind(manifest: Json) -> bool:
    return str((field(manifest, "metadata.annotations") or {}).get(HELM_POLICY, "")).strip().lower() == "keep"


def _members(manifest: Json) -> list[Member]:
    return [
        Member(
            str(it["apiVersion"]),
            str(it["kind"]),
            str(field(it, "metadata.namespace") or ""),
            str(field(it, "metadata.name")),
        )
        for it in (manifest["items"] if is_list(manifest) else [manifest])
    ]
