"""Removes old backups, for --backup-keep."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import chain

from sweeper.backups.file_format import NOT_DELETED, RESTORED, BackupFile, Unreadable
from sweeper.backups.index import in_batches, resource_of
from sweeper.backups.saved import Heading
from sweeper.backups.store import SUFFIX, Store, StoreError
from sweeper.model.errors import Stopped
from sweeper.model.helm import is_record
from sweeper.model.objects import Object
from sweeper.model.report import BackupLocation
from sweeper.model.resources import Catalog
from sweeper.system.parallel import Workers, within

MayRemove = Callable[[Heading, Object, set[str | None]], bool]
"""Takes a backup's heading, its root object, and the UIDs of its claims."""


def remove_old(
    store: Store, before: datetime, may_remove: MayRemove, catalog: Catalog, workers: Workers
) -> BackupLocation:
    """Remove the backups from before a time, if `may_remove` accepts them.

    If an uninstall or a teardown took several passes, its files stay until all are old: the last is not complete alone.
    A damaged file stays. So does a file that is deeper in the store than a pass writes, since it may be someone else's.
    """
    problems: list[str] = []
    notes_of_restores: set[str] = set()

    recent: set[str | None] = set()
    old_tries: dict[str, str] = {}
    """By the name of each old file of an uninstall or a teardown, the UID of its root."""

    def may_go_at_once(name: str) -> bool:
        file = BackupFile(store, name)
        try:
            objects = file.objects()
            metadata, body = next(objects)
            if file.is_known_to_be_newer_than(before):
                recent.add(metadata.uid)
                return False
            saved = chain([(metadata, body)], objects)
            claims = {each.uid for each, manifest in saved if manifest["kind"] == "PersistentVolumeClaim"}
            heading = file.heading()
        except Unreadable:
            return False
        kind = body["apiVersion"], body["kind"]
        root = Object.of(catalog.of_group_kind(*kind) or resource_of(*kind), metadata)
        if heading.time >= before:
            recent.add(root.uid)
        elif may_remove(heading, root, claims):
            if not (is_record(root) or root.resource.has_own_ttl):
                return True
            old_tries[name] = root.uid
        return False

    def remove(name: str) -> bool:
        try:
            store.remove(name)
        except StoreError as error:
            problems.append(f"cannot remove {store.path_of(name)}: {error}")
            return False
        with suppress(StoreError):  # Most backups have no note.
            store.remove(name + NOT_DELETED)
            if name + RESTORED in notes_of_restores:
                store.remove(name + RESTORED)
        return True

    removed = 0
    try:
        names = within(workers.deadline, lambda: list(store.names())) if store.exists() else []
        notes_of_restores.update(name for name in names if name.endswith(RESTORED))
        candidates = (name for name in names if name.endswith(SUFFIX) and name.count("/") <= 1)
        for was_removed in in_batches(lambda name: may_go_at_once(name) and remove(name), candidates, workers):
            removed += was_removed
        for was_removed in in_batches(remove, (name for name, uid in old_tries.items() if uid not in recent), workers):
            removed += was_removed
    except (StoreError, Stopped) as error:
        problems.append(str(error))
    return BackupLocation(store.location, removed=removed, message=min(problems, default=""))
