"""Reads a store's backups a few at a time, so that memory does not grow with the store."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import IO, TypeVar

import msgspec

from sweeper.backups.choice import Choice, Target
from sweeper.backups.file_format import NOT_DELETED, BackupFile, NotABackup, Unreadable
from sweeper.backups.saved import Backup, Place, Saved, type_of
from sweeper.backups.store import SUFFIX, Store, StoreError, open_store
from sweeper.kube.manifest_kinds import catalog_for
from sweeper.model.errors import UsageError
from sweeper.model.objects import Json, Object
from sweeper.model.resources import Resource
from sweeper.system.parallel import Workers

T = TypeVar("T")
R = TypeVar("R")

_BATCH = 32


def in_batches(work: Callable[[T], R], jobs: Iterable[T], workers: Workers) -> Iterator[R]:
    pending = iter(jobs)
    while batch := list(islice(pending, _BATCH)):
        yield from workers.each(work, batch)


@lru_cache(maxsize=1024)
def resource_of(api_version: str, kind: str, names: tuple[str, ...] = ()) -> Resource:
    """What can be known of a kind without a cluster. `names` has the plural first."""
    guess = catalog_for([{"apiVersion": api_version, "kind": kind}]).of_kind(api_version, kind)
    assert guess
    return Resource(api_version, names[0], kind, aliases=names) if names else guess


class Index:
    """What a store holds. One bad file is noted and skipped."""

    def __init__(self, store: Store, workers: Workers, counts: Callable[[Backup], bool] = lambda backup: True) -> None:
        self.store, self._workers, self._counts = store, workers, counts
        self.count = 0
        self.damaged: list[str] = []
        self.foreign: list[str] = []
        """Sentences, as `damaged` has, on the files that are no backups."""
        self._notes: set[str] = set()

    def backups(self) -> Iterator[Backup]:
        try:
            for backup in in_batches(self._read, self._names(), self._workers):
                if backup and self._counts(backup):
                    self.count += 1
                    yield backup
        except StoreError as error:
            raise UsageError(f"cannot read {self.store.location}: {error}") from None

    def stayed(self, backup: Backup) -> bool:
        """Whether the pass that saved it noted that it did not delete it. Known once `backups` has ended."""
        if (note := backup.deleted.file + NOT_DELETED) in self._notes:
            with suppress(StoreError):
                return b"".join(self.store.read(note)) == str(backup.heading.pass_id).encode()
        return False

    def _names(self) -> Iterator[str]:
        for name in self.store.names():
            if not name or name.lower().endswith(SUFFIX):
                yield name
            elif name.endswith(NOT_DELETED):
                self._notes.add(name)

    def _read(self, name: str) -> Backup | None:
        file = BackupFile(self.store, name)
        try:
            found = [
                Saved.of(Object.of(resource_of(body["apiVersion"], body["kind"]), metadata), name, body)
                for metadata, body in file.objects()
            ]
            heading = file.heading()
        except Unreadable as error:
            problems = self.foreign if isinstance(error, NotABackup) else self.damaged
            problems.append(f"{self.store.path_of(name)} is skipped: {error}")
            return None
        return Backup(heading, [_named(it, heading.names.get(it.type, ())) for it in found])


def widened(store: Store, choice: Choice, workers: Workers) -> tuple[Index, Choice]:
    """A Namespace's file lacks what its pass deleted in it just before, such as a release. That is saved beside it."""
    index, (folder, _, name) = Index(store, workers), store.location.rpartition("/")
    is_a_namespace = name.startswith("namespace.") and name.endswith(SUFFIX)
    if not is_a_namespace or not (backup := next(Index(store, workers).backups(), None)):
        return index, choice
    heading, namespace = backup.heading, Target("namespace", backup.deleted.obj.name, "Namespace")
    is_wanted = choice.covers(backup.deleted) and all(it.matches(backup.deleted) for it in choice.targets)
    if not (is_wanted and heading.pass_id and Path(folder).absolute().name == namespace.name):  # A copy stands alone.
        return index, choice

    def counts(other: Backup) -> bool:
        return other.heading.pass_id == heading.pass_id or bool(other.release and other.age < backup.age)

    return Index(open_store(folder or "."), workers, counts), choice._replace(targets=[namespace])


def _named(saved: Saved, names: tuple[str, ...]) -> Saved:
    resource = resource_of(saved.obj.resource.api_version, saved.obj.resource.kind, names)
    return saved._replace(obj=msgspec.structs.replace(saved.obj, resource=resource))


class Bodies:
    """The bodies of the chosen objects. Beyond a few MiB they wait in a private file without a name."""

    def __init__(self) -> None:
        self._spool: IO[bytes] = tempfile.SpooledTemporaryFile(8 * 1024**2)  # noqa: SIM115
        self._spans: dict[Place, tuple[int, int]] = {}
        self._lock = Lock()

    def fetch(self, store: Store, chosen: Iterable[Saved], workers: Workers) -> None:
        by_file = defaultdict(set)
        for it in chosen:
            by_file[it.file].add(it.place)
        workers.each(lambda name: self._fetch(store, name, by_file[name]), list(by_file))

    def of(self, saved: Saved) -> Json:
        start, length = self._spans[saved.place]
        with self._lock:
            self._spool.seek(start)
            return msgspec.json.decode(self._spool.read(length), type=Json)

    def _fetch(self, store: Store, name: str, wanted: set[Place]) -> None:
        try:
            for metadata, body in BackupFile(store, name).objects():
                place = type_of(body["apiVersion"], body["kind"]), metadata.namespace or "", metadata.name
                if place in wanted:
                    data = msgspec.json.encode(body)
                    with self._lock:
                        self._spans[place] = self._spool.seek(0, 2), self._spool.write(data)
        except Unreadable as error:
            raise UsageError(f"cannot read {store.path_of(name)} again: {error}; nothing was restored") from None
        except OSError as error:
            raise UsageError(f"cannot write to the temporary folder: {error.strerror}; set TMPDIR") from None
