"""Finds what a restored object needs and the cluster lacks, and whether another backup has it."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence

from msgspec.structs import replace

from sweeper.backups.choice import newest, target_for
from sweeper.backups.index import Index
from sweeper.backups.restore.decide.outcomes import Remark
from sweeper.backups.restore.selection import Chosen
from sweeper.backups.saved import Backup, ClusterIdentity, SavedAddress, SavedObject
from sweeper.decide import usage
from sweeper.decide.cascade.helm_record import Record
from sweeper.kube.cluster import Cluster
from sweeper.model.lookup import Query
from sweeper.model.objects import Json, Object, is_path_segment
from sweeper.model.resources import CLAIMS, NAMESPACES, VOLUMES
from sweeper.model.targets import command_to_restore
from sweeper.model.text import some

_MOST_NAMES = 10  # in a command; beyond that, the command restores the whole namespace


class MissingReferences:
    def __init__(
        self,
        chosen: Chosen,
        body_of: Callable[[SavedObject], Json],
        cluster: Cluster,
        records: dict[SavedAddress, Record],
    ) -> None:
        """Read each object that the chosen objects refer to. One that cannot be read is not called missing."""
        self._chosen, self._chosen_addresses = chosen, {saved.address for saved in chosen.objects}
        references = {
            saved.address: [*_namespace_of(saved, cluster), *_references(saved, body_of, cluster)]
            for saved in chosen.objects
        }
        for address, record in records.items():
            references[address] += members_of(record, cluster)
        referenced = list({SavedAddress.of(obj): obj for objects in references.values() for obj in objects}.values())
        readings = cluster.read([Query.for_object(obj) for obj in referenced])
        absent = {
            SavedAddress.of(obj) for obj, reading in zip(referenced, readings, strict=True) if reading.answer == []
        }
        self._absent = {
            referrer: {SavedAddress.of(obj): obj for obj in objects if SavedAddress.of(obj) in absent}
            for referrer, objects in references.items()
        }
        """For each chosen object, what it refers to that was not in the cluster before the restore."""
        self._location = ""
        self._restorable: dict[SavedAddress, SavedObject] = {}
        """The absent objects that are in a backup, but were not chosen."""
        self._deleted_earlier: dict[str, list[Backup]] = defaultdict(list)
        """For each chosen Namespace, the backups of what was deleted in it before the Namespace itself."""

    def search(self, index: Index, here: ClusterIdentity, *, for_namespaces: bool) -> None:
        """Look through the backups for the absent objects, and optionally for earlier deletions in the Namespaces."""
        objects, self._location = self._chosen.objects, index.store.location
        chosen = self._chosen_addresses
        wanted = {address for absent in self._absent.values() for address in absent} - chosen
        namespaces = {
            saved.obj.name: saved.obj.created
            for saved in objects
            if for_namespaces and saved.obj.is_namespace and saved.address not in self._chosen.prerequisites
        }
        for backup in index.backups() if wanted or namespaces else ():
            if not (backup.was_deleted and backup.heading.cluster.matches(here)):
                continue
            for saved in backup.objects:
                if saved.address in wanted and not saved.was_terminating:
                    self._restorable[saved.address] = saved
            namespace_created = namespaces.get(backup.root.obj.namespace)
            if namespace_created and namespace_created <= backup.heading.time and backup.root.address not in chosen:
                self._deleted_earlier[backup.root.obj.namespace].append(backup._replace(objects=[backup.root]))

    def needed_by(self, saved: SavedObject) -> set[SavedAddress]:
        return set(self._absent[saved.address])

    def remarks(self, saved: SavedObject, back_now: Container[SavedAddress]) -> Iterator[Remark]:
        """Say what an object lacks. `back_now` has what this restore has created."""
        absent = {address: obj for address, obj in self._absent[saved.address].items() if address not in back_now}
        if saved.record_of:  # A member that was chosen and is not back has a line of its own.
            absent = {address: obj for address, obj in absent.items() if address not in self._chosen_addresses}
        by_namespace = defaultdict(list)  # since one command takes one -n
        for address in sorted(absent.keys() & self._restorable.keys()):
            by_namespace[address.namespace].append(self._restorable[address])
        for namespace, objects in by_namespace.items():
            text = f"{_refers_to([other.obj for other in objects])}. To restore {_them(objects)}"
            yield Remark(text, self._command([target_for(other) for other in objects], namespace))
        unsaved = [obj for address, obj in sorted(absent.items()) if address not in self._restorable]
        if unsaved := [obj for obj in unsaved if not _may_be_only_a_name(obj, saved)]:
            yield Remark(_refers_to(unsaved))

        if saved.obj.is_namespace and (earlier := self._deleted_earlier.get(saved.obj.name)):
            backups = newest(sorted(earlier, key=lambda backup: backup.order))
            targets = sorted(target_for(backup.root, backup.release) for backup in backups)
            text = f"it is back without {some(targets)}, which other passes deleted in it. To restore {_them(targets)}"
            yield Remark(text, self._command(targets, saved.obj.name))

    def _command(self, targets: Sequence[str], namespace: str) -> str:
        names = targets if len(targets) <= _MOST_NAMES or not namespace else ()
        return command_to_restore(self._location, *names, *(["-n", namespace] if namespace else []))


def _references(saved: SavedObject, body_of: Callable[[SavedObject], Json], cluster: Cluster) -> Iterator[Object]:
    """The objects that a saved object refers to, by the code that the InUse guard uses."""
    resource = cluster.catalog.of_kind(saved.obj.resource.api_version, saved.obj.resource.kind) or saved.obj.resource
    body = body_of(saved)
    body.pop("status", None)  # A finished Job uses nothing, but a restored one runs again.
    obj = replace(saved.obj, resource=resource, body=body)
    for resource_name, namespace, name in usage.required_by(obj, cluster.catalog, cluster.now()):
        if (target := cluster.catalog.get(resource_name)) and is_path_segment(name):
            yield Object(target, namespace, name)


def members_of(record: Record, cluster: Cluster) -> Iterator[Object]:
    """The objects of a release's manifest. Another pass may have deleted some for a TTL of their own."""
    for member in () if record.is_uninstalled else (*(record.members or ()), *record.kept):
        kind = cluster.catalog.of_group_kind(member.api_version, member.kind)
        namespace = (member.namespace or record.namespace) if kind and kind.namespaced else ""
        if kind and is_path_segment(member.name) and (not namespace or is_path_segment(namespace)):
            yield Object(kind, namespace, member.name)


def _namespace_of(saved: SavedObject, cluster: Cluster) -> list[Object]:
    name = saved.obj.namespace
    return [Object(cluster.catalog.named(NAMESPACES), "", name)] if is_path_segment(name) else []


def _may_be_only_a_name(target: Object, referrer: SavedObject) -> bool:
    """Volumes that were made by hand are matched to claims by a storageClassName, for which no class need exist."""
    return target.resource.kind == "StorageClass" and referrer.obj.resource.name in (CLAIMS, VOLUMES)


def _refers_to(objects: Sequence[Object]) -> str:
    verb = "is" if len(objects) == 1 else "are"
    return f"it refers to {some([str(obj) for obj in objects], _MOST_NAMES)}, which {verb} not in the cluster"


def _them(things: Sequence[object]) -> str:
    return "that" if len(things) == 1 else "those"
