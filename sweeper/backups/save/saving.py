"""Saves the exact version of an object, and all that it takes along, before it is deleted."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property

from msgspec.structs import replace

from sweeper.backups.encryption import Encryptor
from sweeper.backups.file_format import NOT_DELETED, BackupFile, Unreadable, encoded, name_for
from sweeper.backups.records import ClusterIdentity, Heading
from sweeper.backups.save import pruning
from sweeper.backups.save.contents import Contents, Trees, unsaved
from sweeper.backups.saved import type_of
from sweeper.backups.store import Store, StoreError
from sweeper.decide.world import Settings
from sweeper.kube.api import Api
from sweeper.kube.cluster import Cluster
from sweeper.model.errors import ClusterError, Stopped
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Json, Object, field
from sweeper.model.report import BackupLocation, Report, Unchecked
from sweeper.model.resources import NAMESPACES
from sweeper.model.verdict import Deletion, Removal, Teardown
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import within
from sweeper.writes.endings import Changed
from sweeper.writes.outcomes import Outcomes

_PAGE_BYTES = 4 * 1024**2


def identity_of(cluster: Cluster, api: Api) -> ClusterIdentity:
    found = cluster.read_one(Query(cluster.catalog.named(NAMESPACES), name="kube-system"))
    uid = None if isinstance(found, Unknown) or not found else found[0].uid
    return ClusterIdentity(uid, api.authority(), api.context.server)


class Backups:
    def __init__(
        self,
        store: Store,
        cluster: Cluster,
        api: Api,
        settings: Settings,
        deadline: Deadline,
        planned: Sequence[Removal],
        encryptor: Encryptor | None = None,
    ) -> None:
        self._encryptor = encryptor
        self._store, self._cluster = store, cluster.with_pages_of(_PAGE_BYTES)
        self._api, self._settings, self._deadline = api, settings, deadline
        self._trees = Trees(self._cluster, settings, deadline, planned)
        self._pass_id = secrets.token_hex(8)
        self._unchecked: set[Unchecked] = set()
        self._saved: dict[str, Removal] = {}

    def save(self, removal: Removal, whole: Object | None = None) -> str:
        """Returns the file's path, once it has been read back."""
        whole = whole or (removal.obj if removal.obj.body else self._read_unchanged(removal, full=True))
        tree, protect = self._trees.of(removal), self._settings.config.protect
        contents = Contents(removal, whole, tree, self._cluster, self._api.workers, protect)
        names: dict[str, list[str]] = {}

        def bodies() -> Iterator[Json]:
            for obj in contents:
                resource = obj.resource
                if (kind := type_of(resource.api_version, resource.kind)) not in names:
                    names[kind] = [resource.plural, *sorted(resource.aliases - {resource.plural})]
                yield self._encryptor.encrypted(obj.body or {}) if self._encryptor else obj.body or {}
            self._read_unchanged(removal, full=False)

        now, name = self._cluster.now(), name_for(whole)
        heading = Heading("sweeper/v1", "SweepBackup", now, self._identity, removal.item, self._user, self._pass_id)
        pieces = encoded(heading, bodies(), lambda: {"unchecked": sorted(contents.unchecked), "names": names})
        try:
            self._store.write(name, pieces)
            self._saved[name] = removal
            BackupFile(self._store, name).check()
        except StoreError as error:
            raise unsaved(f"cannot write to {self._store.location}: {error}") from None
        except Unreadable as error:
            raise unsaved(f"{self._store.path_of(name)} cannot be read back: {error}") from None
        except RecursionError:
            raise unsaved("an object is nested too deeply") from None
        self._unchecked |= contents.unchecked
        return self._store.path_of(name)

    def _read_unchanged(self, removal: Removal, *, full: bool) -> Object:
        obj, user = removal.obj, None if isinstance(removal, Teardown) else removal.user
        found = self._cluster.read_one(Query.for_object(obj, full=full, user=user))
        if isinstance(found, Unknown):
            raise unsaved(found.message)
        if not found or found[0].uid != obj.uid:
            raise Changed
        if found[0].resource_version != obj.resource_version:
            raise Changed(found[0] if full else None)
        return found[0]

    def conclude(self, report: Report, keep: timedelta | None, outcomes: Outcomes | None = None) -> Report:
        """A dry run tries the location. A real run that is complete removes the backups older than `keep`."""
        location = None
        with suppress(Stopped, ClusterError):
            if report.dry_run:
                location = within(self._deadline, lambda: pruning.try_location(self._store))
            else:
                within(self._deadline, lambda: self._note_what_stayed(report))
                if keep and report.outcome == "complete":
                    location = self._remove_old(keep)
        known = {it.resource for it in report.unchecked or ()}
        unchecked = sorted([*(report.unchecked or ()), *(it for it in self._unchecked if it.resource not in known)])
        return replace(report, backups=location, unchecked=unchecked)

    def _remove_old(self, keep: timedelta) -> BackupLocation:
        cluster, here, scope = self._cluster, self._identity, self._settings.scope

        def is_ours(heading: Heading, deleted: Object) -> bool:
            return heading.cluster.matches(here) and scope.covers(deleted) and heading.pass_id != self._pass_id

        return pruning.remove_old(self._store, cluster.now() - keep, is_ours, cluster.catalog, self._api.workers)

    def _note_what_stayed(self, report: Report) -> None:
        """Keeps what was certainly not deleted out of the history. Its backup stays, as another pass may rely on it."""
        items = {it.key: it for it in report.items}
        for name, removal in self._saved.copy().items():
            if not (item := items.get(removal.item.key)):
                continue
            # A failed teardown or uninstall may have done half of its work.
            refused = item.state == "failed" and isinstance(removal, Deletion) and "taken effect" not in item.message
            left = item.state == "due" and isinstance(removal, Deletion) and report.outcome == "complete"
            if refused or left or item.state in ("pending", "waiting", "held", "invalid"):
                with suppress(StoreError):
                    self._store.write(name + NOT_DELETED, [self._pass_id.encode()])

    @cached_property
    def _identity(self) -> ClusterIdentity:
        return identity_of(self._cluster, self._api)

    @cached_property
    def _user(self) -> str:
        """Whom the server takes us for. It answers this question without storing anything, from Kubernetes 1.28 on."""
        api = self._api
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        reply = api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review, attempts=2)
        return str(field(reply.body, "status.userInfo.username") or f"the user of context {api.context.name}")
