"""Applies TYPE/NAME, `-n` and `--since` to backups, and picks the one version of each object to restore."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from sweeper.backups.saved import Backup, SavedAddress, SavedObject
from sweeper.model.errors import UsageError
from sweeper.model.objects import is_path_segment
from sweeper.model.report import Entry, identity
from sweeper.model.resources import Catalog, group_kind
from sweeper.model.targets import HELM, release_named
from sweeper.model.text import quoted

_RELEASE = HELM.rstrip("/")


class TypeAndName(NamedTuple):
    """A TYPE/NAME from the command line."""

    type: str
    """As it was typed, such as `deploy`."""
    name: str
    resolved_type: str | None = None
    """What the cluster says that `type` means, such as `Deployment.apps`."""

    @classmethod
    def parse(cls, text: str) -> "TypeAndName":
        if release := release_named(text):
            return cls(_RELEASE, release)
        kind, _, name = text.partition("/")
        if not kind or not is_path_segment(name):
            raise UsageError(f"{quoted(text)} is not TYPE/NAME, such as deployment/web; give the namespace with -n")
        return cls(kind, name)

    def resolved(self, catalog: Catalog) -> "TypeAndName":
        """A type that the cluster does not know stays unresolved, since its CRD may be in the backup."""
        try:
            resource = catalog.named(self.type)
        except ValueError:
            return self
        return self._replace(resolved_type=group_kind(resource.api_version, resource.kind))

    @property
    def is_release(self) -> bool:
        return self.type == _RELEASE

    def matches(self, saved: SavedObject) -> bool:
        if self.is_release:
            return saved.record_of == self.name
        if saved.obj.name != self.name:
            return False
        if self.resolved_type:
            return saved.type == self.resolved_type
        resource, (alias, _, suffix) = saved.obj.resource, self.type.lower().partition(".")
        groups = ("", resource.group, f"{resource.version}.{resource.group}".rstrip("."))
        return alias in resource.aliases and suffix.rstrip(".") in groups

    def __str__(self) -> str:
        return f"{self.type}/{self.name}"


def target_for(saved: SavedObject, release: str | None = None) -> str:
    """Return the TYPE/NAME that names a saved object, or the release that it is a record of."""
    return HELM + release if release else Entry(*identity(saved.obj)).type_and_name


class Pick(NamedTuple):
    """The objects that are taken from one backup."""

    backup: Backup
    objects: list[SavedObject]


class Choice(NamedTuple):
    """What the user asked `history` or `restore` for. An empty choice asks for every deletion."""

    targets: Sequence[TypeAndName] = ()
    namespaces: Collection[str] = ()
    since: datetime | None = None

    def counts(self, backup: Backup) -> bool:
        """Whether the backup is of a deletion that really happened, and recently enough."""
        return backup.was_deleted and (not self.since or backup.heading.time >= self.since)

    def counted(self, backups: Sequence[Backup]) -> list[Backup]:
        """The backups that count, and all others of the same deletions: a second try saves only what the first left."""
        roots = {backup.root.obj.uid for backup in backups if self.counts(backup)}
        return [backup for backup in backups if backup.was_deleted and backup.root.obj.uid in roots]

    def covers(self, saved: SavedObject) -> bool:
        """Whether the object is in one of the chosen namespaces."""
        return not self.namespaces or saved.obj.home in self.namespaces

    def matching(self, target: TypeAndName, backup: Backup) -> list[SavedObject]:
        return [saved for saved in backup.objects if target.matches(saved) and self.covers(saved)]

    def within(self, backup: Backup) -> list[SavedObject]:
        """Return the objects of a backup that the choice asks for.

        Without names, a deletion in a chosen namespace counts whole: a release can have objects elsewhere.
        """
        if self.targets:
            return [saved for target in self.targets for saved in self.matching(target, backup)]
        return backup.objects if self.covers(backup.root) else list(filter(self.covers, backup.objects))

    def narrowed(self, backup: Backup) -> Backup | None:
        """Drop the objects that are not asked for, so that memory grows with the choice and not with the store.

        The root stays, since it says what the backup is of. None if no object of the backup is asked for.
        """
        others = [saved for saved in self.within(backup) if saved is not backup.root]
        return backup._replace(objects=[backup.root, *others]) if self.within(backup) else None

    def newest_with(self, target: TypeAndName, oldest_first: Sequence[Backup], location: str) -> Pick:
        """Find the newest backup that has the target. Raises UsageError unless the target means exactly one thing."""
        picks = [Pick(backup, self.matching(target, backup)) for backup in with_uninstalls_joined(oldest_first)]
        if not (picks := [pick for pick in picks if pick.objects]):
            where = f" from the namespace {', '.join(self.namespaces)}" if self.namespaces else ""
            when = " in the time of --since" if self.since else ""
            raise UsageError(f"{location} has no {target}{where} that was deleted{when}; see `sweeper history`")
        found = [saved for pick in picks for saved in pick.objects]
        if len(namespaces := {saved.obj.home for saved in found}) > 1:
            raise UsageError(f"{location} has {target} from {len(namespaces)} namespaces: choose one with -n")
        if len(types := {saved.type for saved in found}) > 1:
            raise UsageError(f"{target} could be {' or '.join(sorted(types))}: add the group")
        restorable = [pick for pick in picks if not pick.objects[0].was_terminating]
        return (restorable or picks)[-1]


def with_uninstalls_joined(oldest_first: Sequence[Backup]) -> list[Backup]:
    """Join the backups of an uninstall that took several passes.

    A later backup lacks the objects that Helm had deleted by then, but has newer versions of the others.
    """
    tries: dict[str, list[Backup]] = {}
    for backup in oldest_first:
        tries.setdefault(backup.root.obj.uid if backup.root.record_of else backup.root.file, []).append(backup)
    return [_joined(*backups) for backups in tries.values()]


def _joined(first: Backup, *later: Backup) -> Backup:
    """Take Helm's records and hook objects from the first backup, and the newest version of every other object."""
    if not later:
        return first
    objects = {saved.address: saved for saved in first.objects}
    for saved in (saved for backup in later for saved in backup.objects):
        if saved.is_unaffected:
            objects[saved.address] = saved
    return first._replace(objects=list(objects.values()))


def newest(oldest_first: Sequence[Backup]) -> list[Backup]:
    """Leave out the backups that later ones have made obsolete.

    A backup is obsolete if its root is in a later backup too, or if its Namespace has since been deleted, created
    again and deleted again: a restore brings back only the last life of a Namespace.
    """
    backups = with_uninstalls_joined(oldest_first)
    created = {backup.root.obj.name: backup.root.obj.created for backup in backups if backup.root.obj.is_namespace}
    deleted = {backup.root.obj.uid for backup in backups}
    saved_later: set[SavedAddress] = set()
    current = []
    for backup in reversed(backups):
        namespace_created = created.get(backup.root.obj.namespace)
        is_from_an_earlier_life = namespace_created and backup.heading.time < namespace_created
        if not is_from_an_earlier_life and _subject(backup.root) not in saved_later:
            current.append(backup)
            saved_later.update(_subject(saved) for saved in backup.objects if _is_whole(saved, backup, deleted))
    return current


def _is_whole(saved: SavedObject, backup: Backup, deleted: Collection[str]) -> bool:
    """Whether this copy comes with all that the object took along. `deleted` has the UIDs of the backups' roots.

    If the object had a deletion of its own, that may have begun while this backup was being read.
    """
    return saved is backup.root or not (saved.was_terminating or saved.obj.uid in deleted)


def latest_versions(picks: Iterable[Pick]) -> dict[SavedAddress, SavedObject]:
    """Of an object that is in several backups, take the newest version."""
    latest: dict[SavedAddress, SavedObject] = {}
    for pick in sorted(picks, key=lambda pick: pick.backup.order):
        for saved in pick.objects:
            # A terminating copy is never restored, so it must not replace the version that its own deletion saved.
            if not (saved.was_terminating and saved.address in latest):
                latest[saved.address] = saved
    return latest


def _subject(saved: SavedObject) -> SavedAddress:
    """The object's address, except that all records of one Helm release share one."""
    return SavedAddress(_RELEASE, saved.obj.namespace, saved.record_of) if saved.record_of else saved.address
