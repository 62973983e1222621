"""The format of a backup file: one JSON object, with the fields of a `Heading` and the saved objects as `items`.

A Namespace's backup can be larger than memory, so the items are written and read one at a time.
"""

import codecs
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any
from urllib.parse import quote

import msgspec

from sweeper.backups.saved import Heading
from sweeper.backups.store import SUFFIX, Store, StoreError
from sweeper.model.objects import Json, Metadata, Object

NOT_DELETED = ".not-deleted"
"""Added to a backup's name, this names the note that a pass leaves if it saved the object but did not delete it.

The note contains the pass's ID. A later pass that saves the same version replaces the backup with one that has its own
ID, and so the old note no longer counts.
"""

RESTORED = ".restored"
"""Likewise, this names the note in which a restore lists the UIDs of the claims and workloads that it brought back."""

_LARGEST_OBJECT = 64 * 1024**2  # with indentation; the API server takes 3 MiB
_BLANK = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_decode = json.JSONDecoder().raw_decode


class Unreadable(Exception):
    """A file cannot be read as a backup. The text gives the cause, and does not name the file."""


class NotABackup(Unreadable):
    """The file is something else, such as a saved plan, and not a damaged backup."""


class _Identified(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    metadata: Metadata


def folder_for(obj: Object) -> str:
    return quote(obj.home or "_cluster", safe="")


def name_for(obj: Object, members: Iterable[Object] = ()) -> str:
    """Name the backup of this version of an object. The parts are cut so that its note's name fits in 255 bytes.

    An uninstall can fail half way without a change to its record. What is left of the release's `members` is therefore
    in the name, so that the next try does not replace the whole backup.
    """
    left = sorted(member.uid for member in members if not member.terminating_since)
    digest = "-" + hashlib.sha256(" ".join(left).encode()).hexdigest()[:8] if left else ""
    kind, name = obj.resource.kind.lower()[:50], quote(obj.name[:60], safe="")[:80]
    ending = quote(f"{obj.uid}.{obj.resource_version}{digest}", safe="")[-80:]
    return f"{folder_for(obj)}/{kind}.{name}.{ending}{SUFFIX}"


def encoded(heading: Heading, bodies: Iterable[Json], ending: Callable[[], Json]) -> Iterator[bytes]:
    """Produce a backup file in pieces. `ending` gives the heading's fields that are known only after the last body."""
    yield _indented(heading, 0).removesuffix(b"\n}") + b',\n  "items": ['
    for number, body in enumerate(bodies):
        yield (b",\n    " if number else b"\n    ") + _indented(body, 4)
    yield b"\n  ]"
    for key, value in ending().items():
        yield f',\n  "{key}": '.encode() + _indented(value, 2)
    yield b"\n}\n"


def _indented(value: Any, margin: int) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)).replace(b"\n", b"\n" + b" " * margin)


class BackupFile:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._fields: Json = {}

    def objects(self) -> Iterator[tuple[Metadata, Json]]:
        """Read the saved objects in order. A damaged file raises Unreadable, perhaps only after the last object."""
        try:
            text = _Text(self._store.read(self._name))
            if not text.takes("{"):
                raise NotABackup("it is not a backup")
            count = 0
            for _ in text.members("}"):
                key = str(text.value())
                text.expect(":")
                if key != "items":
                    self._fields[key] = text.value()
                    self._require_backup(self._fields.get("kind", "SweepBackup"))
                    continue
                text.expect("[")
                for _ in text.members("]"):
                    count += 1
                    yield _identified(text.value())
            self._require_backup(self._fields.get("kind"))
            if text.next_character() or not count:
                raise Unreadable("there is more after its end" if count else "it contains no object")
        except StoreError as error:
            raise Unreadable(str(error)) from None
        except RecursionError:
            raise Unreadable("an object in it is nested too deeply") from None
        except ValueError:
            raise Unreadable("it is cut short or damaged") from None

    def heading(self) -> Heading:
        """Return the heading. Some fields follow the objects in the file, so read `objects` to its end first."""
        try:
            heading = msgspec.convert(self._fields, Heading)
        except msgspec.ValidationError as error:
            raise Unreadable(f"it is damaged: {error}") from None
        _require_real(heading.time, heading.item.expires_at if heading.item else None)
        return heading

    def is_known_to_be_newer_than(self, moment: datetime) -> bool:
        """The time is written before the objects, so the start of a file is usually enough to tell."""
        try:
            return self.heading().time >= moment
        except Unreadable:
            return False

    def check(self) -> None:
        """Read the whole file, and raise Unreadable if it is damaged."""
        for _ in self.objects():
            pass
        self.heading()

    @staticmethod
    def _require_backup(kind: Any) -> None:
        if kind != "SweepBackup":
            raise NotABackup("it is not a backup")


def _identified(body: Any) -> tuple[Metadata, Json]:
    try:
        metadata = msgspec.convert(body, _Identified).metadata
    except msgspec.ValidationError as error:
        raise Unreadable(f"an object in it is damaged: {error}") from None
    if not metadata.name:
        raise Unreadable("an object in it has no name")
    _require_real(metadata.creation_timestamp, metadata.deletion_timestamp)
    return metadata, body


def _require_real(*times: datetime | None) -> None:
    """Refuse the times that cannot be compared, or moved to another zone."""
    if not all(time.tzinfo and 1 < time.year < 9999 for time in times if time):
        raise Unreadable("a time in it is not a real time such as 2027-01-31T15:30:00Z")


class _Text:
    """Reads a long JSON text one value at a time, and keeps only a window of the text in memory."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        first = next(pieces, b"")
        self._pieces = codecs.iterdecode(chain([first], pieces), json.detect_encoding(first))
        self._window, self._at = "", 0

    def next_character(self) -> str:
        """Skip white space and return the next character without consuming it, or "" at the end of the text."""
        while True:
            blank = _BLANK.match(self._window, self._at)
            self._at = blank.end() if blank else self._at
            if self._at < len(self._window) or not self._widen():
                return self._window[self._at : self._at + 1]

    def takes(self, character: str) -> bool:
        found = self.next_character() == character
        self._at += found
        return found

    def expect(self, character: str) -> None:
        if not self.takes(character):
            raise ValueError

    def members(self, closing: str) -> Iterator[None]:
        """Step through an object or list that has been opened. The caller reads one member at each step."""
        if not self.takes(closing):
            yield
            while self.takes(","):
                yield
            self.expect(closing)

    def value(self) -> Any:
        self.next_character()
        while True:
            try:
                value, end = _decode(self._window, self._at)
            except json.JSONDecodeError:
                if len(self._window) - self._at > _LARGEST_OBJECT or not self._widen():
                    raise
            else:
                if _SURROGATE.search(self._window, self._at, end):
                    msgspec.json.encode(value)  # raises for half of a pair, which Python reads but cannot write
                self._at = end
                return value

    def _widen(self) -> bool:
        """Read more text, or return False at its end. The window doubles, so a large value takes only a few tries."""
        parts = [self._window[self._at :]]
        wanted = len(parts[0])
        for piece in self._pieces:
            parts.append(piece)
            if (wanted := wanted - len(piece)) < 0:
                break
        self._window, self._at = "".join(parts), 0
        return len(parts) > 1
