"""Works out which saved objects a restore takes: those that were asked for, and those that must come with them."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from sweeper.backups.belongings import Belongings
from sweeper.backups.choice import Choice, Pick, latest_versions, newest
from sweeper.backups.encryption import Decryptor
from sweeper.backups.index import Index
from sweeper.backups.saved import CLAIM, CRD, NAMESPACE, Backup, SavedAddress, SavedObject
from sweeper.model.objects import without_ordinal

_FILES_AT_ONCE = 500


class Chosen(NamedTuple):
    """The objects that a restore is to create."""

    objects: list[SavedObject]
    named: set[SavedAddress]
    """Those of `objects` that the user named, by TYPE/NAME or by the file of their own deletion."""
    prerequisites: set[SavedAddress]
    """Those of `objects` that no one asked for: a Namespace or CRD without which the others cannot exist."""
    backups: list[Backup]
    """The backups that they are from."""


def select(choice: Choice, backups: Iterable[Backup], index: Index, decryptor: Decryptor, *, is_file: bool) -> Chosen:
    """`backups` are those of the index that have something that the choice asks for."""
    oldest_first = sorted(backups, key=lambda backup: backup.order)
    named = [choice.newest_with(target, oldest_first, index.store.location) for target in choice.targets]
    if is_file and not named:
        named = [Pick(backup, [backup.root]) for backup in oldest_first if choice.covers(backup.root)]
    picks = [] if named else [Pick(backup, choice.within(backup)) for backup in newest(oldest_first)]
    containers = [Pick(backup, [backup.root]) for backup, _ in picks + named if backup.root.type in (NAMESPACE, CRD)]

    due = {backup.root.obj.uid for backup in oldest_first}
    by_pass: dict[str, list[Pick]] = {}
    for pick in named:
        by_pass.setdefault(pick.backup.heading.whole_pass or pick.backup.root.file, []).append(pick)
    for same_pass in by_pass.values():
        files, found, around = _with_belongings(same_pass, index, decryptor, is_file=is_file)
        due |= {other.root.obj.uid for other in files}
        picks += _by_backup(found, files)
        containers += _by_backup(around, files)

    asked_for = latest_versions(picks)
    picks += (later := _saved_again(picks, asked_for, index))
    asked_for |= {saved.address: saved for pick in later for saved in pick.objects}
    claims = _claims_of_stateful_sets(picks, asked_for, index)
    needed = latest_versions(containers)
    everything = (needed | asked_for | latest_versions(claims)).values()
    objects = [saved._replace(was_due=True) if saved.obj.uid in due else saved for saved in everything]
    used = {pick.backup.root.file: pick.backup for pick in (*picks, *claims) if pick.objects}
    names = {saved.address for pick in named for saved in pick.objects}
    return Chosen(objects, names, needed.keys() - asked_for.keys(), list(used.values()))


def _with_belongings(
    named: Sequence[Pick], index: Index, decryptor: Decryptor, *, is_file: bool
) -> tuple[list[Backup], list[SavedObject], list[SavedObject]]:
    """Return the files of one pass that matter, the named objects with their belongings, and the containers of those.

    A pass can have thousands of files, and few of them matter. So they are searched a part at a time, together with
    those that have mattered so far, until a whole round adds none.
    """
    first, objects = named[0].backup, [saved for pick in named for saved in pick.objects]
    files = {pick.backup.root.file: index.whole(pick.backup) for pick in named}
    while True:
        # A file that the user names may be an older version of its object.
        others = (
            other
            for other in index.of_the_same_pass(first)
            if other.root.file not in files and not (is_file and _is_another_version(other, first))
        )
        count, parts, is_last = len(files), 0, False
        while not is_last:
            part = list(islice(others, size := max(_FILES_AT_ONCE, len(files))))
            parts, is_last = parts + 1, len(part) < size
            oldest_first = sorted([*files.values(), *part], key=lambda backup: backup.order)
            belongings = Belongings(oldest_first, index.store, decryptor, index.workers)
            containers = belongings.containers_of(found := belongings.of(objects))
            wanted = {saved.address for saved in (*found, *containers)}
            files |= {
                other.root.file: other for other in part if any(saved.address in wanted for saved in other.objects)
            }
        if parts == 1 or len(files) == count:
            return list(files.values()), found, containers


def _saved_again(picks: Sequence[Pick], chosen: dict[SavedAddress, SavedObject], index: Index) -> list[Pick]:
    """Find the last copies of what a teardown or an uninstall deleted. It may have changed between their passes."""
    slow = (pick for pick in picks if pick.backup.root.record_of or pick.backup.root.obj.resource.has_own_ttl)
    parts = (
        chosen[saved.address]
        for backup, objects in slow
        for saved in objects
        if backup.was_deleted and saved.address != backup.root.address
    )
    last = {saved.obj.uid: saved for saved in parts if saved.obj.uid}
    found: dict[str, Pick] = {}
    for backup in index.backups() if last else ():
        for saved in backup.objects if backup.was_deleted else ():
            if (known := last.get(saved.obj.uid)) and saved.is_unaffected and saved.version > known.version:
                last[saved.obj.uid] = saved
                found[saved.obj.uid] = Pick(backup._replace(objects=[backup.root]), [saved])
    return list(found.values())


def _is_another_version(other: Backup, backup: Backup) -> bool:
    is_same_uninstall = backup.root.record_of and other.root.obj.uid == backup.root.obj.uid
    return other.root.address == backup.root.address and not is_same_uninstall


def _by_backup(objects: Iterable[SavedObject], backups: Sequence[Backup]) -> list[Pick]:
    picks = {backup.root.file: Pick(backup, []) for backup in backups}
    for saved in objects:
        picks[saved.file].objects.append(saved)
    return [pick for pick in picks.values() if pick.objects]


def claim_prefixes(stateful_set: SavedObject) -> list[tuple[str, str]]:
    """The namespace and the name without its ordinal, for each set of claims that a StatefulSet makes."""
    obj = stateful_set.obj
    return [(obj.namespace, f"{template}-{obj.name}") for template in stateful_set.claim_templates]


def prefix_of(saved: SavedObject) -> tuple[str, str] | None:
    """The entry of `claim_prefixes` by which a StatefulSet would use this object as a claim."""
    stem = without_ordinal(saved.obj.name) if saved.type == CLAIM else None
    return (saved.obj.namespace, stem) if stem else None


def _claims_of_stateful_sets(
    picks: Sequence[Pick], chosen: dict[SavedAddress, SavedObject], index: Index
) -> list[Pick]:
    """Find their claims in any backup. A StatefulSet that comes back without its claims starts on new, empty ones.

    A claim outlives its StatefulSet by default, so it is often a later pass that deletes it.
    """
    users = {
        prefix: saved for saved in chosen.values() if not saved.was_terminating for prefix in claim_prefixes(saved)
    }

    def is_wanted(claim: SavedObject, backup: Backup) -> bool:
        user = users.get(prefix) if (prefix := prefix_of(claim)) else None
        is_from_its_lifetime = user and not (user.obj.created and backup.heading.time < user.obj.created)
        is_lacking = claim.address not in chosen or (
            chosen[claim.address].was_terminating and not claim.was_terminating
        )
        return bool(is_from_its_lifetime) and is_lacking

    return [
        Pick(backup._replace(objects=[backup.root]), claims)
        for backup in (index.backups() if users else ())
        if backup.was_deleted and backup.heading.cluster.matches(picks[0].backup.heading.cluster)
        if (claims := [saved for saved in backup.objects if is_wanted(saved, backup)])
    ]
