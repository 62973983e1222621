"""Where a live object is not what was saved. Only paths are named, since a value may be a secret."""

from collections.abc import Iterator
from typing import Any

from sweeper.backups.restore.authorship import Written
from sweeper.backups.restore.bodies import restorable
from sweeper.model import keys
from sweeper.model.objects import Json, field

_OUR_MANAGER = "sweeper"
_NOTHING: tuple[Any, ...] = (None, {}, [])


def differences(saved: Json, live: Json) -> list[str]:
    """The paths that differ. A field that only the live object has counts if a client other than restore wrote it."""
    written = Written.of(live, but_by=_OUR_MANAGER) if field(live, "metadata.managedFields") else Written(({},))
    return list(_compare(_comparable(saved), _comparable(live), written, ""))


def _comparable(body: Json) -> Json:
    body = restorable(body, has_status=True, pinned=False)
    del body["metadata"]["finalizers"]
    for key in (keys.LAST_APPLIED, keys.KEEP_UNTIL):
        body["metadata"]["annotations"].pop(key, None)
    return body


def _compare(saved: Any, live: Any, written: Written, path: str) -> Iterator[str]:
    if saved == live or (saved in _NOTHING and live in _NOTHING):
        return
    if isinstance(live, dict) and isinstance(saved, dict | None):
        for key in (saved or {}) | live:
            # No server fills in data, so a key that an earlier restore wrote is a difference too.
            author = Written(({},)) if not path and key in ("data", "binaryData") else written.field(key)
            yield from _compare((saved or {}).get(key), live.get(key), author, f"{path}.{key}".lstrip("."))
    elif isinstance(saved, list) and isinstance(live, list) and len(saved) == len(live):
        for index, (old, new) in enumerate(zip(saved, live, strict=True)):
            yield from _compare(old, new, written.element(new), f"{path}[{index}]")
    elif saved not in _NOTHING or written:
        yield path
