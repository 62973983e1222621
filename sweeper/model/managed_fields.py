"""Who gave an object its TTL and when, as the API server has recorded it in `managedFields`.

Each entry there names the fields that one client owns, with the time of that client's last change to any of them.
"""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

import msgspec

from sweeper.model import keys
from sweeper.model.helm import is_record
from sweeper.model.objects import Object, TtlWrite, field, walk
from sweeper.model.times import looks_like_a_date

OUR_MANAGER = "sweeper"
_DURATION_ANNOTATIONS = (keys.JANITOR_TTL, keys.TWIN_TTL)
# These kubectl commands create nothing, so they set the TTL after the creation, whatever else they have changed since.
_EDITORS = ("kubectl-label", "kubectl-annotate", "kubectl-edit", "kubectl-patch")
# Once an object has ten such clients, the server merges the oldest into "ancient-changes". A write by the sweeper can
# cause that, and must not make a late TTL look like one from the creation.
LATE_MANAGERS = (*_EDITORS, "ancient-changes")
# These kubectl commands only create objects. If one of them does not own the TTL, the TTL was set after the creation.
CREATORS = ("kubectl-create", "kubectl-run", "kubectl-expose")

_Fields = dict[str, msgspec.Raw]


class _Entry(msgspec.Struct, gc=False):
    manager: str | None = None
    subresource: str | None = None
    time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    fields: _Fields | None = msgspec.field(name="fieldsV1", default=None)


class _Metadata(msgspec.Struct, rename="camel", gc=False):
    managed_fields: list[_Entry] | None = None


class _Document(msgspec.Struct, gc=False):
    metadata: _Metadata


class _OwnedMetadata(msgspec.Struct, gc=False):
    labels: _Fields = msgspec.field(name="f:labels", default_factory=dict)
    annotations: _Fields = msgspec.field(name="f:annotations", default_factory=dict)


_decode_document = msgspec.json.Decoder(_Document).decode
_decode_owned = msgspec.json.Decoder(_OwnedMetadata).decode


class Write(NamedTuple):
    """A client's last change to an object."""

    manager: str
    time: str
    """In RFC 3339, or empty if the server has lost it."""
    is_to_metadata_alone: bool
    is_applied: bool
    """It was a server-side apply."""


def writes_to(obj: Object, names: Collection[str] = ()) -> list[Write]:
    """The writes of the clients that own one of these labels, annotations or fields of the metadata.

    Without names, those of all that own more than the status. The object must have its `head` or `body`.
    """
    writes = []
    for entry in walk(obj.head or obj.body, "metadata.managedFields"):
        metadata = field(entry, "fieldsV1.f:metadata") or {}
        owned = {*metadata, *(field(metadata, "f:labels") or ()), *(field(metadata, "f:annotations") or ())}
        if any(f"f:{name}" in owned for name in names) if names else not field(entry, "subresource"):
            manager, time = (str(field(entry, key) or "") for key in ("manager", "time"))
            parts = {*(field(entry, "fieldsV1") or ())}
            writes.append(Write(manager, time, parts == {"f:metadata"}, field(entry, "operation") == "Apply"))
    return writes


def possible_creators(obj: Object) -> set[str]:
    """The clients that may have made the object. The sweeper does so in a restore, and otherwise only marks it."""
    writes = (write for write in writes_to(obj) if not (write.manager == OUR_MANAGER and write.is_to_metadata_alone))
    return {write.manager for write in writes}.difference(_EDITORS)


def has_duration(obj: Object) -> bool:
    """Whether the object may have a TTL that counts from some start. Only then are its `managedFields` decoded."""
    if (label := obj.labels.get(keys.TTL)) is not None:
        return not looks_like_a_date(label)
    return not obj.annotations.keys().isdisjoint(_DURATION_ANNOTATIONS)


def with_ttl_writes(obj: Object, encoded: bytes) -> Object:
    """The object with its `ttl_writes`, from its JSON. Raises msgspec.ValidationError if the entries are malformed."""
    entries = _decode_document(encoded).metadata.managed_fields or []
    if not entries or _has_lost_time_of_ttl(entries):
        if obj.file and not entries:  # Most dumps leave them out.
            return obj
        return msgspec.structs.replace(obj, time_of_ttl="lost" if entries else "never recorded")
    writes = tuple(_writes_since_creation(obj, entries))
    return msgspec.structs.replace(obj, ttl_writes=writes) if writes else obj


def _writes_since_creation(obj: Object, entries: list[_Entry]) -> Iterator[TtlWrite]:
    later = [(entry, entry.time) for entry in entries if entry.time and obj.created and entry.time > obj.created]
    if not later:
        return
    present = ({keys.TTL} & obj.labels.keys()) | (obj.annotations.keys() & _DURATION_ANNOTATIONS)
    unowned = present.difference(*map(_ttl_keys_of, entries))
    of_creators = {frozenset(_ttl_keys_of(entry)) for entry in entries if entry.manager in CREATORS}
    for entry, time in later:
        if entry.manager == OUR_MANAGER and is_record(obj):
            continue  # A pass has put back the TTL that a rollback replaced. Its later writes must not renew that.
        # No client owns what a mutating webhook adds. So it may have come with any write but one to the status.
        if not entry.subresource and entry.manager != OUR_MANAGER:
            yield from (TtlWrite(key, time.astimezone(UTC), False) for key in unowned)
        for key in _ttl_keys_of(entry):
            # The chart's admission policy restates this test, so that a mere editor cannot change its result.
            is_edit = len(entry.fields or ()) == 1 or entry.manager in LATE_MANAGERS
            yield TtlWrite(key, time.astimezone(UTC), is_edit or any(key not in owned for owned in of_creators))


def _has_lost_time_of_ttl(entries: list[_Entry]) -> bool:
    """Whether no entry that owns a TTL has the time of a real write. The chart's admission policy restates this.

    `kubectl apply --server-side` takes over an earlier apply's fields, in an entry that has no time. And at the first
    apply to an object without entries, the server makes one up for all that was there.
    """
    undated = {key for entry in entries if not _is_dated(entry) for key in _ttl_keys_of(entry)}
    return bool(undated and undated.difference(*map(_ttl_keys_of, filter(_is_dated, entries))))


def _is_dated(entry: _Entry) -> bool:
    return bool(entry.time) and entry.manager != "before-first-apply"


def _ttl_keys_of(entry: _Entry) -> list[str]:
    """The labels and annotations with a duration that this client owns."""
    if not (entry.fields and "f:metadata" in entry.fields):
        return []
    owned = _decode_owned(entry.fields["f:metadata"])
    annotations = [key for key in _DURATION_ANNOTATIONS if f"f:{key}" in owned.annotations]
    return [*annotations, keys.TTL] if f"f:{keys.TTL}" in owned.labels else annotations
