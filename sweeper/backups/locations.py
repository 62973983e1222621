"""Opens the location that a user names: a folder, a pipe, or a bucket."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from sweeper.backups.store import PIECE, SUFFIX, Store, StoreError
from sweeper.model.errors import UsageError, lacking_extra
from sweeper.system.files import read_bytes
from sweeper.system.portability import sync_folder, try_lock

_PARTIAL = ".sweeper-partial-"
_LEFT_AFTER = 60  # seconds; a live writer has no lock just after it creates the file, and just before it renames it
_PARTIAL_UP_TO_0_3 = re.compile(r"\.[a-z0-9_]{8}")
_START_OF_A_BACKUP = re.compile(rb'\{\s*"apiVersion":\s*"sweeper/v1",\s*"kind":\s*"SweepBackup"')


def open_store(location: str) -> Store:
    if not location.startswith("s3://"):
        return _Pipe(location) if location == "-" or _is_pipe(location) else Folder(location)
    try:
        from sweeper.backups.bucket import Bucket
    except ImportError:
        raise lacking_extra(location, "s3") from None
    return Bucket(location)


def _is_pipe(location: str) -> bool:
    return os.path.exists(location) and Path(location).is_fifo()


@contextmanager
def _as_store_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(error.strerror or str(error)) from None


class Folder:
    def __init__(self, location: str) -> None:
        self.location, self._root = location, Path(location)

    def path_of(self, name: str) -> str:
        return str(self._root / name)

    def exists(self) -> bool:
        return os.path.lexists(self._root)

    def names(self) -> Iterator[str]:
        """Hidden folders are left out, but not hidden files: version 0.1.0 could cut a name to begin with a dot."""
        with _as_store_error():
            if not self._root.is_dir():
                self._root.stat()
                yield ""
                return
            yield from self._names_in("")

    def _names_in(self, folder: str) -> Iterator[str]:
        with os.scandir(self._root / folder) as entries:
            for entry in entries:
                if entry.is_file():
                    yield folder + entry.name
                elif entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "lost+found")):
                    if os.access(entry, os.R_OK | os.X_OK):
                        yield from self._names_in(f"{folder}{entry.name}/")
                    else:  # Reading this made-up name fails, so the user is told that the folder was skipped.
                        yield f"{folder}{entry.name}/*{SUFFIX}"

    def read(self, name: str) -> Iterator[bytes]:
        with _as_store_error(), open(self._root / name, "rb") as file:
            while piece := file.read(PIECE):
                yield piece

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        path = self._root / name
        with _as_store_error():
            for directory in (self._root, path.parent):
                directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=_PARTIAL)  # 0600
            try:
                with open(descriptor, "wb") as file:
                    try_lock(descriptor)  # which tells `remove_leftovers` that the writer is alive
                    file.writelines(pieces)
                    file.flush()
                    os.fsync(descriptor)
                os.replace(partial, path)
            except BaseException:
                Path(partial).unlink(missing_ok=True)
                raise
            for directory in (path.parent, self._root, self._root.parent):
                sync_folder(directory)

    def remove(self, name: str) -> None:
        with _as_store_error():
            (self._root / name).unlink(missing_ok=True)

    def remove_leftovers(self) -> None:
        with suppress(OSError):
            for path in self._root.glob("*/.*"):
                is_ours = path.name.startswith(_PARTIAL)
                if (is_ours or _PARTIAL_UP_TO_0_3.fullmatch(path.name)) and path.is_file():
                    with suppress(OSError):
                        with open(path, "r+b") as file:
                            is_left = (is_ours or _START_OF_A_BACKUP.match(file.read(100))) and try_lock(file.fileno())
                        if is_left and time.time() - path.stat().st_mtime > _LEFT_AFTER:
                            path.unlink()

    def try_writing(self) -> None:
        with _as_store_error():
            nearest = next(filter(os.path.lexists, (self._root, *self._root.absolute().parents)))
            with tempfile.TemporaryFile(dir=nearest) as file:
                file.write(b"\n")
                file.flush()
                os.fsync(file.fileno())


class _Pipe(Folder):
    """One backup on stdin or from a process. It is kept in memory, because a restore reads a backup more than once."""

    def names(self) -> Iterator[str]:
        yield ""

    def read(self, name: str) -> Iterator[bytes]:
        yield self._data

    @cached_property
    def _data(self) -> bytes:
        try:
            return read_bytes(self._root)
        except UsageError as error:
            raise StoreError(f"{error}; save the backup in a file, and name that") from None
