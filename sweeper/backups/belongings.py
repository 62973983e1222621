"""Finds what was deleted with an object, by running the guards' cascade over saved objects in place of a cluster."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

from msgspec.structs import replace

from sweeper.backups.bodies import Bodies
from sweeper.backups.choice import Pick, latest_versions, with_uninstalls_joined
from sweeper.backups.encryption import CannotDecrypt, Decryptor
from sweeper.backups.saved import CRD, NAMESPACE, Backup, SavedAddress, SavedObject
from sweeper.backups.store import Store
from sweeper.decide.cascade.dependents import Filter, Search
from sweeper.decide.cascade.helm_record import Record, record_of
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.cascade.uninstall import deleted_by_uninstall
from sweeper.decide.world import Assumptions, Settings, World, gather
from sweeper.kube.manifest_kinds import catalog_for
from sweeper.model.helm import release_named_by, revision_number
from sweeper.model.lookup import Answer, Query, Reading, T
from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS, NAMESPACES, SECRETS, Catalog, Resource
from sweeper.model.verdict import Finding
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.system.parallel import Workers

_EVERYTHING = Search(dependents=(Filter(),), contents=(Filter(),))
_ALWAYS_SERVED = [catalog_for([]).named(name) for name in (NAMESPACES, SECRETS, CLAIMS)]


class Belongings:
    """The backups of one pass. An object that was due itself has its own file, and may be in no other."""

    def __init__(self, oldest_first: Sequence[Backup], store: Store, decryptor: Decryptor, workers: Workers) -> None:
        backups = with_uninstalls_joined(oldest_first)
        self._saved = latest_versions(Pick(backup, backup.objects) for backup in backups)
        self._own_backups = {backup.root.address: backup for backup in backups}
        self._reader = _SavedReader(self._saved, backups[-1].heading.time, store, decryptor, workers)
        self._planner = self._reader.planner()

    def of(self, named: Iterable[SavedObject]) -> list[SavedObject]:
        """Return the named objects, and all that deleting them would delete or did delete."""
        # The user may have named a later try of an uninstall, whose records say that it is under way.
        found = {saved.address: self._saved.get(saved.address, saved) if saved.record_of else saved for saved in named}
        while True:
            addresses = self._planner.settle(partial(self._cascade_of, list(found)))
            for backup in filter(None, map(self._own_backups.get, list(found))):
                addresses += [saved.address for saved in backup.objects]
            if not (new := {address: self._saved[address] for address in addresses if address not in found}):
                return list(found.values())
            found |= new

    def containers_of(self, objects: Iterable[SavedObject]) -> list[SavedObject]:
        """Return the Namespaces and CRDs that the pass deleted, and without which these objects cannot exist."""
        return [self._saved[address] for address in _containers(objects) if address in self._saved]

    def _cascade_of(self, addresses: Sequence[SavedAddress], world: World) -> list[SavedAddress]:
        # Whatever is in a backup was deleted, so a second owner is no reason to leave a dependent out.
        world = world.assuming(Assumptions(hidden_removals=True))
        known = [address for address in addresses if address in self._saved]
        if not (objects := [self._reader.objects[address] for address in known]):
            return []
        releases = {(address.namespace, name) for address in known if (name := self._saved[address].record_of)}
        cascade = Cascade(objects[0])
        for obj in (*objects, *self._members_of(releases, world)):
            cascade.add(CascadeNode(obj, "member", cascade.root))
        return [SavedAddress.of(node.obj) for node in cascade.grow(lambda node: _EVERYTHING, world).nodes.values()]

    def _members_of(self, releases: set[tuple[str, str]], world: World) -> Iterator[Object]:
        for namespace, name in sorted(releases):
            with suppress(Finding):
                contents = deleted_by_uninstall(name, namespace, world)
                yield from (*contents.revisions, *contents.manifest) if contents else ()
        # Helm's annotations add what an uninstall would leave but a Namespace took. They also need no private key.
        if releases:
            yield from (obj for obj in self._reader.objects.values() if release_named_by(obj) in releases)


def newest_records(
    objects: Iterable[SavedObject], now: datetime, store: Store, decryptor: Decryptor, workers: Workers
) -> dict[SavedAddress, Record]:
    """Read the newest record of each Helm release among the objects, as far as that is possible."""
    by_age = sorted((saved for saved in objects if saved.record_of), key=lambda saved: revision_number(saved.obj))
    newest = {(saved.obj.namespace, saved.record_of): saved for saved in by_age}.values()
    reader = _SavedReader({saved.address: saved for saved in newest}, now, store, decryptor, workers)

    def read(address: SavedAddress, world: World) -> list[tuple[SavedAddress, Record]]:
        with suppress(Finding):
            return [(address, record_of(reader.objects[address], world, None))]
        return []

    found = reader.planner().settle(lambda world: gather(partial(read, world=world), reader.objects))
    return dict(chain.from_iterable(found))


def _containers(objects: Iterable[SavedObject]) -> set[SavedAddress]:
    return {
        address
        for saved in objects
        for address in (
            SavedAddress(NAMESPACE, "", saved.obj.namespace),
            SavedAddress(CRD, "", saved.obj.resource.name),
        )
    }


class _SavedReader:
    """The Reader for saved objects. It reads a file again only when a lookup needs bodies."""

    def __init__(
        self,
        saved: dict[SavedAddress, SavedObject],
        time: datetime,
        store: Store,
        decryptor: Decryptor,
        workers: Workers,
    ) -> None:
        self._saved, self._time, self._store, self._decryptor, self._workers = saved, time, store, decryptor, workers
        kinds = {kind.kind: kind for kind in _ALWAYS_SERVED}
        for address, each in saved.items():
            if address.type not in kinds:  # Only the objects tell whether a custom kind is namespaced.
                kind = each.obj.resource
                kinds[address.type] = Resource(
                    kind.api_version, kind.plural, kind.kind, namespaced=bool(address.namespace)
                )
        self.catalog = Catalog(kinds.values(), partial=True)
        self.objects = {address: replace(each.obj, resource=kinds[address.type]) for address, each in saved.items()}
        self._lists: dict[tuple[Resource, str | None, str | None], list[SavedAddress]] = defaultdict(list)
        """By the resource, namespace and name of a query."""
        for address, obj in self.objects.items():
            for namespace in (None, obj.namespace):
                for name in (None, obj.name):
                    self._lists[obj.resource, namespace, name].append(address)

    def planner(self) -> Planner:
        deadline = self._workers.deadline
        return Planner(Snapshot(self, deadline.clock), Settings(self.catalog, offline=True), deadline)

    def now(self) -> datetime:
        return self._time

    def read(self, queries: Sequence[Query[T]]) -> list[Reading[T]]:
        matches = {query: self._matches(query) for query in queries}
        whole = (self._saved[address] for query in queries if query.full for address in matches[query])
        bodies = Bodies(self._store, whole, self._workers)

        def kept(query: Query[Any], address: SavedAddress) -> Any:
            obj = self.objects[address]
            if query.full:
                obj = replace(obj, body=(body := bodies.of(self._saved[address])))
                with suppress(CannotDecrypt):  # The restore reports that on the Secret's own line.
                    obj = replace(obj, body=self._decryptor.decrypted(body))
            return query.projection.reduce(obj) if query.projection else obj

        return [Reading(list(filter(None, (kept(query, each) for each in matches[query])))) for query in queries]

    def read_one(self, query: Query[T]) -> Answer[T]:
        return self.read([query])[0].answer

    def _matches(self, query: Query[Any]) -> list[SavedAddress]:
        listed = self._lists.get(
            (query.resource, query.namespace if query.resource.namespaced else None, query.name), ()
        )
        return [address for address in listed if query.selector.matches(self.objects[address].labels)]
