"""Reads the backups of a store into `Backup` values, a few files at a time and without the objects' bodies."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from sweeper.backups.file_format import NOT_DELETED, RESTORED, BackupFile, NotABackup, Unreadable
from sweeper.backups.footprint import footprint_of
from sweeper.backups.saved import Backup, Heading, SavedObject
from sweeper.backups.store import SUFFIX, Store, StoreError
from sweeper.decide.cascade.gitops import is_manager
from sweeper.decide.usage import has_finished
from sweeper.decide.usage.well_known import is_custom
from sweeper.kube.manifest_kinds import catalog_for
from sweeper.model.errors import UsageError
from sweeper.model.objects import Json, Metadata, Object, field, walk
from sweeper.model.resources import PODS, Resource
from sweeper.system.parallel import Workers

T = TypeVar("T")
R = TypeVar("R")

_BATCH = 32


def in_batches(work: Callable[[T], R], inputs: Iterable[T], workers: Workers) -> Iterator[R]:
    """Map `work` over the inputs in parallel and in order, with only one batch of results in memory."""
    pending = iter(inputs)
    while batch := list(islice(pending, _BATCH)):
        yield from workers.each(work, batch)


@lru_cache(maxsize=1024)
def resource_of(api_version: str, kind: str, names: tuple[str, ...] = ()) -> Resource:
    """Describe a kind without a cluster: by the `names` from a heading, which begin with the plural, or by a guess."""
    guess = catalog_for([{"apiVersion": api_version, "kind": kind}]).of_kind(api_version, kind)
    assert guess
    return Resource(api_version, names[0], kind, aliases=names) if names else guess


class Index:
    """The backups in a store. A file that cannot be read is recorded and skipped."""

    def __init__(self, store: Store, workers: Workers, names: Iterable[str] | None = None) -> None:
        """Lists the store, unless `names` gives the files. No file is read before `backups` is called."""
        self.store, self.workers = store, workers
        try:
            names = list(store.names() if names is None else names)
        except StoreError as error:
            raise UsageError(f"cannot read {store.location}: {error}") from None
        self.is_one_file = names == [""]
        self._names = [name for name in names if self.is_one_file or name.lower().endswith(SUFFIX)]
        self._notes = {name for name in names if name.endswith((NOT_DELETED, RESTORED))}
        self.damaged: set[str] = set()
        """A sentence about each backup that could not be read."""
        self._foreign: set[str] = set()
        self._files_of_pass: dict[str | None, set[str]] = defaultdict(set)
        self._uninstalls: dict[str, set[str]] = defaultdict(set)
        """By the UID of a release's newest record, the files of the passes that tried to uninstall it."""

    @property
    def skipped(self) -> list[str]:
        """A sentence about each file that is damaged or is not a backup."""
        return sorted(self.damaged | self._foreign)

    @property
    def has_backups(self) -> bool:
        """Whether any file was a whole backup. Ask this after `backups` has ended."""
        return len(self._names) > len(self.skipped)

    def backups(self) -> Iterator[Backup]:
        """Read the files. Each call reads them again, since nothing is kept."""
        return filter(None, in_batches(self._read, self._names, self.workers))

    def of_the_same_pass(self, backup: Backup) -> Iterator[Backup]:
        """Read the backups of what one pass deleted. Ask this after `backups` has ended.

        If that pass finished an uninstall, the backups of the passes that began it are among them.
        """
        names = self._files_of_pass[backup.heading.whole_pass] if backup.heading.whole_pass else {backup.root.file}
        names = names.union(*(tries for tries in self._uninstalls.values() if not tries.isdisjoint(names)))
        for other in filter(None, in_batches(self._read, sorted(names), self.workers)):
            if other.was_deleted and other.heading.cluster.matches(backup.heading.cluster):
                yield other

    def whole(self, narrowed: Backup) -> Backup:
        """Read a backup again, with all its objects."""
        return self._read(narrowed.root.file) or narrowed

    def _read(self, name: str) -> Backup | None:
        file = BackupFile(self.store, name)
        try:
            objects = [_summary(metadata, body, name) for metadata, body in file.objects()]
            heading = file.heading()
        except Unreadable as error:
            problems = self._foreign if isinstance(error, NotABackup) else self.damaged
            problems.add(f"{self.store.path_of(name)} is skipped: {error}")
            return None
        # If the root was terminating, this very deletion had begun.
        objects[0] = objects[0]._replace(was_terminating=False)
        objects = [_with_names_from(heading, saved) for saved in objects]
        if managers := tuple(saved.obj for saved in objects if is_manager(saved.obj)):
            objects = [saved if is_manager(saved.obj) else saved._replace(managers=managers) for saved in objects]
        self._files_of_pass[heading.whole_pass].add(name)
        if objects[0].record_of:
            self._uninstalls[objects[0].obj.uid].add(name)
        was_deleted = self._note(name + NOT_DELETED) != str(heading.pass_id)
        return Backup(heading, objects, was_deleted, frozenset(self._note(name + RESTORED).split()))

    def _note(self, name: str) -> str:
        if name in self._notes:
            with suppress(StoreError):
                return b"".join(self.store.read(name)).decode(errors="replace")
        return ""

    def note_as_restored(self, file: str, uids: Iterable[str]) -> None:
        """Record beside a backup that these of its objects are back. Raises StoreError."""
        if not self.is_one_file:
            known = set(self._note(file + RESTORED).split())
            if (everything := known.union(uids)) != known:
                self.store.write(file + RESTORED, ["\n".join(sorted(everything)).encode()])


def _summary(metadata: Metadata, body: Json, file: str) -> SavedObject:
    obj = Object.of(resource_of(body["apiVersion"], body["kind"]), metadata)
    whole, kind = replace(obj, body=body), obj.resource.name
    templates = walk(body, "spec.volumeClaimTemplates.metadata.name") if kind == "statefulsets.apps" else ()
    ephemeral = (volume for volume in walk(body, "spec.volumes") if kind == PODS and field(volume, "ephemeral"))
    return SavedObject(
        obj,
        file,
        has_selector=kind == "services" and bool(field(body, "spec.selector")),
        was_terminating=bool(obj.terminating_since),
        footprint=footprint_of(whole),
        had_finished=has_finished(whole) or (is_custom(obj.resource) and _looks_finished(body)),
        claim_templates=tuple(map(str, templates)),
        ephemeral_claims=tuple(f"{obj.name}-{field(volume, 'name')}" for volume in ephemeral),
    )


def _looks_finished(body: Json) -> bool:
    """Other words that pipeline engines use. They are too unsure to delete by, but enough not to run it again."""
    conditions = [(field(entry, "type"), field(entry, "status")) for entry in walk(body, "status.conditions")]
    return (
        field(body, "status.phase") in ("Succeeded", "Completed", "Complete", "Failed")
        or any((ending, "True") in conditions for ending in ("Complete", "Completed", "Failed", "Succeeded"))
        or ("Succeeded", "False") in conditions
    )


def _with_names_from(heading: Heading, saved: SavedObject) -> SavedObject:
    """Replace the guessed names of the object's kind by the real ones, which come last in the file."""
    guess = saved.obj.resource
    resource = resource_of(guess.api_version, guess.kind, heading.names.get(saved.type, ()))
    return saved._replace(obj=replace(saved.obj, resource=resource))
