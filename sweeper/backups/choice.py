"""Picks, from any number of backups, the one version of each object that was asked for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sweeper.backups.saved import Backup, Place, Saved
from sweeper.model.errors import UsageError
from sweeper.model.helm import RELEASE_NAME, RELEASE_NAMESPACE
from sweeper.model.objects import is_path_segment
from sweeper.model.targets import release_named
from sweeper.model.text import quoted

_HELM = "helm"
_CONTAINERS = ("Namespace", "CustomResourceDefinition.apiextensions.k8s.io")


class Target(NamedTuple):
    """A TYPE/NAME from the command line."""

    type: str
    name: str
    served: str | None = None
    """The type that the cluster takes `type` for."""

    @classmethod
    def parse(cls, text: str) -> "Target":
        if release := release_named(text):
            return cls(_HELM, release)
        kind, _, name = text.partition("/")
        if not kind or not is_path_segment(name):
            raise UsageError(f"{quoted(text)} is not TYPE/NAME, such as deployment/web; give the namespace with -n")
        return cls(kind, name)

    @property
    def is_release(self) -> bool:
        return self.type == _HELM

    def matches(self, saved: Saved) -> bool:
        if self.is_release:
            return saved.record_of == self.name
        if saved.obj.name != self.name:
            return False
        if self.served:
            return saved.type == self.served
        resource, (alias, _, suffix) = saved.obj.resource, self.type.lower().partition(".")
        groups = ("", resource.group, f"{resource.version}.{resource.group}".rstrip("."))
        return alias in resource.aliases and suffix.rstrip(".") in groups

    def __str__(self) -> str:
        return f"{self.type}/{self.name}"


class Choice(NamedTuple):
    targets: Sequence[Target]
    namespaces: Collection[str]

    def covers(self, saved: Saved) -> bool:
        return not self.namespaces or saved.obj.home in self.namespaces

    def found(self, target: Target, backup: Backup) -> list[Saved]:
        return [it for it in backup.objects if target.matches(it) and self.covers(it)]

    def narrowed(self, backup: Backup) -> Backup | None:
        """The backup with only what may be chosen, so that memory grows with the choice and not with the folder."""
        if not self.targets:
            wanted = {it.place for it in backup.objects if self.covers(it)}
        else:
            wanted = {it.place for target in self.targets for it in self._with_dependents(target, backup)}
            homes = {target.name for target in self.targets if target.served == "Namespace"}
            wanted |= {it.place for it in backup.objects if it.obj.home in homes}
        rest = [it for it in backup.objects[1:] if it.place in wanted]
        return backup._replace(objects=[backup.deleted, *rest]) if wanted else None

    def chosen(self, backups: Iterable[Backup], location: str) -> list[Saved]:
        tries = sorted(backups, key=lambda it: it.age)
        oldest_first = without_second_tries(tries)
        if self.targets:
            picks = []
            for target in self.targets:
                backup, found = self._named(target, oldest_first, location)
                picks += [(backup, found), *((it, it.objects) for it in _gone_just_before(backup, found[0], tries))]
        else:
            picks = [(it, [saved for saved in it.objects if self.covers(saved)]) for it in _current(oldest_first)]
        picks.sort(key=lambda pick: pick[0].age)
        containers = [it.deleted._replace(only_if_absent=True) for it, _ in picks if it.deleted.type in _CONTAINERS]
        return list({it.place: it for it in (*containers, *(it for _, objects in picks for it in objects))}.values())

    def _named(self, target: Target, backups: Sequence[Backup], location: str) -> tuple[Backup, list[Saved]]:
        holding = [(backup, found) for backup in backups if (found := self.found(target, backup))]
        if not holding:
            where = f" from the namespace {', '.join(self.namespaces)}" if self.namespaces else ""
            raise UsageError(f"{location} holds no {target}{where}; `sweeper history` lists what it holds")
        if len(homes := {it.obj.home for _, found in holding for it in found}) > 1:
            raise UsageError(f"{location} holds {target} from {len(homes)} namespaces: choose one with -n")
        if len(types := {it.type for _, found in holding for it in found}) > 1:
            raise UsageError(f"{target} could be {' or '.join(sorted(types))}: add the group")
        newest, _ = holding[-1]
        return newest, self._with_dependents(target, newest)

    def _with_dependents(self, target: Target, backup: Backup) -> list[Saved]:
        if not (found := self.found(target, backup)) or backup.deleted in found:
            return backup.objects if found else []
        if target.is_release:
            homes = {it.obj.namespace for it in found}
            found += [it for it in backup.objects if _is_member(it, target.name, homes)]
        elif found[0].obj.is_namespace:
            found += [it for it in backup.objects if it.obj.namespace == target.name]
        owned = defaultdict(list)
        for it in backup.objects:
            for owner in it.obj.owners:
                owned[owner.uid].append(it)
        for it in found:  # It grows as it is walked.
            found += owned.pop(it.obj.uid, ())
        return found


def without_second_tries(backups: Sequence[Backup]) -> list[Backup]:
    """Leaves out the backups of a repeated uninstall, which hold only what the first try left."""
    whole = {it.deleted.obj.uid for it in backups if not it.deleted.is_uninstalling}
    return [it for it in backups if not (it.deleted.is_uninstalling and it.deleted.obj.uid in whole)]


def _gone_just_before(backup: Backup, named: Saved, tries: Sequence[Backup]) -> list[Backup]:
    """The backups of what a pass deleted in a Namespace before that itself. An earlier pass may have begun with one."""
    if not (named.obj.is_namespace and backup.heading.pass_id):
        return []
    inside = [it for it in tries if it.deleted.obj.namespace == named.obj.name]
    gone = {it.deleted.obj.uid for it in inside if it.heading.pass_id == backup.heading.pass_id}
    return _current(without_second_tries([it for it in inside if it.deleted.obj.uid in gone]))


def _current(oldest_first: Sequence[Backup]) -> list[Backup]:
    """Leaves out a backup whose object was saved again later, or was in an earlier Namespace of the same name."""
    later: set[Place] = set()
    born = {it.deleted.obj.name: it.deleted.obj.created for it in oldest_first if it.deleted.obj.is_namespace}
    current = []
    for backup in reversed(oldest_first):
        since = born.get(backup.deleted.obj.namespace)
        if _subject(backup.deleted) not in later and not (since and backup.heading.time < since):
            current.append(backup)
            later.update(map(_subject, backup.objects))
    return current


def _subject(saved: Saved) -> Place:
    return (_HELM, saved.obj.namespace, saved.record_of) if saved.record_of else saved.place


def _is_member(saved: Saved, release: str, homes: Collection[str]) -> bool:
    """Whether Helm's annotations name the release. ReplicaSets inherit them, and so count as members too."""
    notes = saved.obj.annotations
    return notes.get(RELEASE_NAME) == release and notes.get(RELEASE_NAMESPACE) in homes
