"""What the backups say was deleted, when, why and by whom."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sweeper.backups.choice import Choice, without_second_tries
from sweeper.backups.index import Index
from sweeper.backups.records import Deleted, History
from sweeper.backups.saved import Backup, Saved
from sweeper.backups.store import Store
from sweeper.model import keys
from sweeper.model.report import Entry, Item, identity
from sweeper.model.targets import command_to_restore
from sweeper.model.times import rfc3339


def history(store: Store, index: Index, choice: Choice, since: datetime | None) -> History:
    lines: dict[str, list[Deleted]] = {}
    backups = []
    for backup in index.backups():
        if (not since or backup.heading.time >= since) and (found := list(_lines(backup, choice, store))):
            lines[backup.deleted.file] = found
            backups.append(backup._replace(objects=backup.objects[:1]))
    done = [it for it in backups if not index.stayed(it)]
    # An object may be saved more than once: after a conflict, or with a teardown and then by itself.
    newest: dict[tuple[str, str], Deleted] = {}
    for backup in sorted(without_second_tries(done), key=lambda it: it.age, reverse=True):
        for line in lines[backup.deleted.file]:
            newest.setdefault((line.server, line.key), line)
    return History("sweeper/v1", "SweepHistory", list(newest.values()), sorted(index.damaged + index.foreign))


def _lines(backup: Backup, choice: Choice, store: Store) -> Iterator[Deleted]:
    path = store.path_of(backup.deleted.file)
    if not choice.targets and choice.covers(backup.deleted):
        yield _line(backup, backup.deleted, path, backup.release)
    elif not choice.targets:  # Such as the objects of a CRD.
        yield from (_line(backup, it, path, None) for it in backup.objects if choice.covers(it))
    for target in choice.targets:
        found = choice.found(target, backup)
        if backup.deleted in found:
            yield _line(backup, backup.deleted, path, backup.release)
        elif target.is_release:
            yield from (_line(backup, it, path, target.name) for it in {it.obj.home: it for it in found}.values())
        else:
            yield from (_line(backup, it, path, None) for it in found)


def _line(backup: Backup, saved: Saved, path: str, release: str | None) -> Deleted:
    heading, item, obj = backup.heading, backup.heading.item, saved.obj
    inside = saved is not backup.deleted
    went_with = str(item or backup.deleted.obj) if inside else None
    name = f"helm/{release}" if release else Entry(*identity(obj)).type_and_name
    choice = [name, *(["-n", obj.namespace] if obj.namespace else [])] if inside else []
    ttl = item.ttl if item else backup.deleted.obj.labels.get(keys.TTL)
    why = _why(item) if item else f"the TTL label was {ttl}" if ttl else "this backup does not say why"
    return Deleted(
        *identity(obj),
        release=release,
        time=heading.time.astimezone(UTC),
        by=heading.by,
        source=item.source if item else None,
        ttl=ttl,
        expires_at=item.expires_at if item else None,
        reason=item.reason if item else None,
        message=f"went with {went_with}: {why}" if inside else why,
        went_with=went_with,
        took_along=0 if inside else len(backup.objects) - 1,
        server=heading.cluster.server,
        backup=path,
        restore=command_to_restore(path, *choice),
    )


def _why(item: Item) -> str:
    origin = f"the rule {item.parent}" if item.source == "rule" else item.source
    ttl = f"the TTL {item.ttl}" if item.ttl else "the deadline"
    expired = f"{ttl} ({origin}) expired at {rfc3339(item.expires_at)}" if item.expires_at else f"by {origin}"
    return "; ".join(filter(None, (expired, item.message)))
