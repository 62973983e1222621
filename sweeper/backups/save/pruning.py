"""What a run does with its backup location at the end: a dry run tries it, and a real one removes old backups."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from sweeper.backups.file_format import NOT_DELETED, BackupFile, Unreadable
from sweeper.backups.index import in_batches, resource_of
from sweeper.backups.records import Heading
from sweeper.backups.store import SUFFIX, Store, StoreError
from sweeper.model.errors import Stopped
from sweeper.model.objects import Object
from sweeper.model.report import BackupLocation
from sweeper.model.resources import Catalog
from sweeper.system.parallel import Workers


def try_location(store: Store) -> BackupLocation:
    try:
        store.try_writing()
    except StoreError as error:
        return BackupLocation(store.location, writable=False, message=str(error))
    return BackupLocation(store.location, writable=True)


def remove_old(
    store: Store, before: datetime, is_ours: Callable[[Heading, Object], bool], catalog: Catalog, workers: Workers
) -> BackupLocation:
    """Only whole backups go, and only from where a pass would write them: a deeper folder may be another's."""
    problems: list[str] = []

    def is_old(name: str) -> bool:
        file = BackupFile(store, name)
        try:
            objects = file.objects()
            metadata, body = next(objects)
            if file.is_known_to_be_newer_than(before):
                return False
            for _ in objects:
                pass
            heading = file.heading()
        except Unreadable:
            return False
        kind = body["apiVersion"], body["kind"]
        deleted = Object.of(catalog.of_group_kind(*kind) or resource_of(*kind), metadata)
        return heading.time < before and is_ours(heading, deleted)

    def remove_if_old(name: str) -> bool:
        if not is_old(name):
            return False
        try:
            store.remove(name)
        except StoreError as error:
            problems.append(f"cannot remove {store.path_of(name)}: {error}")
            return False
        with suppress(StoreError):  # There seldom is one.
            store.remove(name + NOT_DELETED)
        return True

    removed = 0
    names = (it for it in store.names() if it.endswith(SUFFIX) and it.count("/") <= 1) if store.exists() else ()
    try:
        for was_removed in in_batches(remove_if_old, names, workers):
            removed += was_removed
    except (StoreError, Stopped) as error:
        problems.append(str(error))
    return BackupLocation(store.location, removed=removed, message=min(problems, default=""))
