"""Fetches the bodies of some saved objects from their files."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from threading import Lock
from typing import IO

import msgspec

from sweeper.backups.file_format import BackupFile, Unreadable
from sweeper.backups.saved import SavedAddress, SavedObject
from sweeper.backups.store import Store
from sweeper.model.errors import UsageError
from sweeper.model.objects import Json
from sweeper.model.resources import group_kind
from sweeper.system.parallel import Workers


class Bodies:
    """The bodies of some objects, as they are in the backups, so an encrypted Secret is still encrypted.

    Beyond a few MiB they are kept in a private temporary file that has no name.
    """

    def __init__(self, store: Store, objects: Iterable[SavedObject], workers: Workers) -> None:
        self._spool: IO[bytes] = tempfile.SpooledTemporaryFile(8 * 1024**2)  # noqa: SIM115
        self._spans: dict[SavedAddress, tuple[int, int]] = {}
        self._lock = Lock()
        by_file = defaultdict(set)
        for saved in objects:
            by_file[saved.file].add(saved.address)
        workers.each(lambda name: self._fetch(store, name, by_file[name]), list(by_file))

    def of(self, saved: SavedObject) -> Json:
        start, length = self._spans[saved.address]
        with self._lock:
            self._spool.seek(start)
            return msgspec.json.decode(self._spool.read(length), type=Json)

    def _fetch(self, store: Store, name: str, wanted: set[SavedAddress]) -> None:
        try:
            for metadata, body in BackupFile(store, name).objects():
                address = SavedAddress(
                    group_kind(body["apiVersion"], body["kind"]), metadata.namespace or "", metadata.name
                )
                if address in wanted:
                    data = msgspec.json.encode(body)
                    with self._lock:
                        self._spans[address] = self._spool.seek(0, 2), self._spool.write(data)
            if not all(address in self._spans for address in wanted):
                raise Unreadable("it has changed")
        except Unreadable as error:
            raise UsageError(f"cannot read {store.path_of(name)} again: {error}; try again") from None
        except OSError as error:
            raise UsageError(f"cannot write to the temporary folder: {error.strerror}; set TMPDIR") from None
