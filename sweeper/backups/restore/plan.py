"""Reads the backups, and decides which objects a restore takes. Nothing here writes to the cluster."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sweeper.backups.belongings import newest_records
from sweeper.backups.bodies import Bodies
from sweeper.backups.choice import Choice
from sweeper.backups.encryption import Decryptor
from sweeper.backups.file_format import folder_for
from sweeper.backups.index import Index
from sweeper.backups.locations import open_store
from sweeper.backups.restore.decide.skipping import Skip, skipped
from sweeper.backups.restore.missing import MissingReferences, members_of
from sweeper.backups.restore.selection import Chosen, select
from sweeper.backups.save.saving import identity_of
from sweeper.backups.saved import Backup, ClusterIdentity, SavedAddress
from sweeper.backups.store import SUFFIX, Store, StoreError
from sweeper.decide.cascade.helm_record import Record
from sweeper.kube.cluster import Cluster
from sweeper.model.errors import UsageError
from sweeper.model.text import some
from sweeper.system.parallel import Workers

log = logging.getLogger(__name__)


class RestorePlan(NamedTuple):
    source: Index
    chosen: Chosen
    skipped: dict[SavedAddress, Skip]
    bodies: Bodies
    missing: MissingReferences
    gaps: list[str]
    """Sentences about what the restore may lack, where that is not about one object."""
    met_damage: bool
    """A backup in the store is damaged, and may have had something that was asked for."""


def plan_restore(given: Index, choice: Choice, cluster: Cluster, decryptor: Decryptor) -> RestorePlan:
    """Raises UsageError if the choice matches nothing, is ambiguous, or is of another cluster."""
    workers, here = cluster.api.workers, identity_of(cluster)
    choice = choice._replace(targets=[target.resolved(cluster.catalog) for target in choice.targets])
    backups = _read(given, choice)
    backups = _of_this_cluster(backups if given.is_one_file else choice.counted(backups), here, choice, given.store)

    def taken_from(index: Index, backups: Sequence[Backup]) -> tuple[Index, Chosen, dict[SavedAddress, Record]]:
        chosen = select(choice, backups, index, decryptor, is_file=given.is_one_file)
        return index, chosen, newest_records(chosen.objects, cluster.now(), index.store, decryptor, workers)

    # A file that the user names is restored even if the history does not list it. What belongs to its object may be
    # in the files beside it and, for a release, in the folders of the other namespaces that it reaches into.
    around = _around(given.store, backups[0], workers) if given.is_one_file and backups else None
    index, chosen, records = taken_from(*(around or (given, backups)))
    if around:
        lacking = {SavedAddress.of(obj): obj for record in records.values() for obj in members_of(record, cluster)}
        for saved in chosen.objects:
            lacking.pop(saved.address, None)
        if folders := set(map(folder_for, lacking.values())) - {folder_for(backups[0].root.obj)}:
            index, chosen, records = taken_from(*(_around(given.store, backups[0], workers, folders) or around))
    left_out = skipped(chosen.objects, chosen.named, cluster.now(), index.store.location)
    bodies = Bodies(index.store, chosen.objects, workers)
    missing = MissingReferences(chosen, bodies.of, cluster, records)
    takes_every_deletion = not (given.is_one_file or choice.targets or choice.since)
    missing.search(index, here, for_namespaces=not takes_every_deletion)

    # Beside a file, only a Namespace has other deletions that it is incomplete without.
    damaged = (index if any(backup.root.obj.is_namespace for backup in backups) else given).damaged
    gaps = [*_unchecked_kinds(chosen.backups), *(f"{problem}." for problem in sorted(damaged))]
    if not chosen.objects:
        gaps.append("`sweeper history` lists no such deletion. To restore any other backup, name its file.")
    return RestorePlan(index, chosen, left_out, bodies, missing, gaps, bool(damaged))


def _read(index: Index, choice: Choice) -> list[Backup]:
    """Read the backups that have something to do with the choice."""
    location, backups = index.store.location, list(filter(None, map(choice.narrowed, index.backups())))
    if not index.has_backups:
        raise UsageError(some(index.skipped) or f"there is no backup in {location}")
    for problem in index.skipped:
        log.warning(problem)
    if not backups and not choice.targets:
        raise UsageError(f"{location} has nothing from the namespace {', '.join(choice.namespaces)}")
    return backups


def _of_this_cluster(backups: Sequence[Backup], here: ClusterIdentity, choice: Choice, store: Store) -> list[Backup]:
    """Several clusters may share a store. The other clusters' backups are passed over only if the choice is narrow."""
    ours = [backup for backup in backups if backup.heading.cluster.matches(here)]
    other = next((backup for backup in backups if not backup.heading.cluster.matches(here)), None)
    if other and not (ours and (choice.targets or choice.namespaces)):
        file, server = store.path_of(other.root.file), other.heading.cluster.server
        advice = "choose its --context" + (", or name what to restore" if ours else "")
        raise UsageError(f"{file} is a backup of another cluster ({server}): {advice}")
    return ours


def _around(
    file: Store, backup: Backup, workers: Workers, other_folders: Collection[str] = ()
) -> tuple[Index, list[Backup]] | None:
    """Index the folder in which a pass wrote the file, with some of its neighbours, and find the file in that index.

    None for a copy elsewhere, or if the folder may not be listed.
    """
    own, name, folder = folder_for(backup.root.obj), Path(file.location).name, _parent(file.location)
    if not file.location.endswith(SUFFIX) or Path(folder).absolute().name != own:
        return None
    try:
        if other_folders:
            store, name = open_store(_parent(folder)), f"{own}/{name}"
            index = Index(store, workers, _names_in(store, sorted({own, *other_folders})))
        else:
            index = Index(open_store(folder), workers)
    except UsageError as error:
        log.warning("%s; so the backups beside this one are not looked at", error)
        return None
    found = [other for other in index.backups() if other.root.file == name]
    return (index, found) if found else None


def _parent(location: str) -> str:
    if "://" in location:
        return location.rpartition("/")[0]
    return str(Path(location).parent if Path(location).name not in ("", "..") else Path(location, ".."))


def _names_in(store: Store, folders: Iterable[str]) -> Iterator[str]:
    for folder in folders:
        with suppress(StoreError):  # Usually nothing was deleted there. The release's line names what stays missing.
            yield from (f"{folder}/{name}" for name in open_store(store.path_of(folder)).names())


def _unchecked_kinds(backups: Iterable[Backup]) -> Iterator[str]:
    """Give one sentence for all backups that could not read the same kinds, as those made under one role."""
    roots = defaultdict(list)
    for backup in backups:
        if kinds := some(sorted({unchecked.resource for unchecked in backup.heading.unchecked}), 5):
            roots[kinds].append(str(backup.heading.item or backup.root.obj))
    for kinds, names in roots.items():
        yield (
            f"Deleting {some(sorted(names))} may also have deleted {kinds}, which could not be read for the backup: "
            "if so, create those again from their source."
        )
