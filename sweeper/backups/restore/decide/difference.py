"""Compares a live object with its saved body. Only the paths of fields are given, since a value may be a secret."""

from collections.abc import Iterator
from typing import Any

from sweeper.backups.restore.decide.bodies import ALL_FIELDS, ClientFields, restorable
from sweeper.model import keys
from sweeper.model.managed_fields import OUR_MANAGER
from sweeper.model.objects import Json, field, walk

_EMPTY: tuple[Any, ...] = (None, {}, [])


def differences(saved: Json, live: Json) -> list[str]:
    """Return the paths that differ, apart from the fields that a restore drops or adds.

    A field that only the live object has is a difference only if another client wrote it. Otherwise it is a default,
    which a newer server or a webhook has filled in.
    """
    written = ClientFields.of(live, OUR_MANAGER) if field(live, "metadata.managedFields") else ALL_FIELDS
    return list(_compare(_comparable(saved), _comparable(live), written, ""))


def is_as_a_restore_created_it(live: Json) -> bool:
    """Whether a restore created the object, and has not put its field managers back."""
    ours = (entry for entry in walk(live, "metadata.managedFields") if field(entry, "manager") == OUR_MANAGER)
    return any(f"f:{keys.CREATED_AT}" in (field(entry, "fieldsV1.f:metadata.f:annotations") or ()) for entry in ours)


def _comparable(body: Json) -> Json:
    body, _ = restorable(body, has_status=True, pinned=False)
    del body["metadata"]["finalizers"]
    body["metadata"]["labels"].pop(keys.FORMER_TTL, None)
    for key in (keys.LAST_APPLIED, keys.KEEP_UNTIL, keys.CREATED_AT):
        body["metadata"]["annotations"].pop(key, None)
    return body


def _compare(saved: Any, live: Any, written: ClientFields, path: str) -> Iterator[str]:
    if saved == live or (saved in _EMPTY and live in _EMPTY):
        return
    if isinstance(live, dict) and isinstance(saved, dict | None):
        for key in (saved or {}) | live:
            # No server fills in data, so an extra key there is a difference even if an earlier restore wrote it.
            below = ALL_FIELDS if not path and key in ("data", "binaryData") else written.field(key)
            yield from _compare((saved or {}).get(key), live.get(key), below, f"{path}.{key}".lstrip("."))
    elif isinstance(saved, list) and isinstance(live, list) and len(saved) == len(live):
        for index, (old, new) in enumerate(zip(saved, live, strict=True)):
            yield from _compare(old, new, written.element(new), f"{path}[{index}]")
    elif saved not in _EMPTY or written:
        yield path
