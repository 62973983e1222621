"""Saves the exact version of an object that a pass is about to delete, together with its cascade."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property

from msgspec.structs import replace

from sweeper.backups.encryption import Encryptor
from sweeper.backups.file_format import NOT_DELETED, BackupFile, Unreadable, encoded, name_for
from sweeper.backups.save import pruning
from sweeper.backups.save.contents import Cascades, Contents, unsaved
from sweeper.backups.saved import ClusterIdentity, Heading, SavedAddress
from sweeper.backups.store import Store, StoreError
from sweeper.decide.cascade.tree import Cascade
from sweeper.decide.world import Settings
from sweeper.kube.api import Api
from sweeper.kube.cluster import Cluster
from sweeper.model import keys
from sweeper.model.errors import ClusterError, Stopped
from sweeper.model.lookup import Answer, Query, Unknown
from sweeper.model.objects import Json, Object, field
from sweeper.model.permit import Consent
from sweeper.model.report import BackupLocation, Report, Unchecked
from sweeper.model.resources import NAMESPACES, VOLUMES
from sweeper.model.selector import Requirement, Selector
from sweeper.model.verdict import Removal, Teardown, Uninstall
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import within
from sweeper.writes.endings import Changed
from sweeper.writes.outcomes import Outcomes

_PAGE_BYTES = 4 * 1024**2


def identity_of(cluster: Cluster) -> ClusterIdentity:
    found = cluster.read_one(Query(cluster.catalog.named(NAMESPACES), name="kube-system"))
    uid = None if isinstance(found, Unknown) or not found else found[0].uid
    return ClusterIdentity(uid, cluster.api.authority(), cluster.api.context.server)


class Backups:
    """The backups of one pass. The pass calls `save` before each removal, and `conclude` once at its end."""

    def __init__(
        self,
        store: Store,
        cluster: Cluster,
        api: Api,
        settings: Settings,
        deadline: Deadline,
        planned: Sequence[Removal],
        encryptor: Encryptor | None,
        consent: Consent,
        group: str | None,
    ) -> None:
        self._store, self._cluster, self._encryptor = store, cluster.with_pages_of(_PAGE_BYTES), encryptor
        self._api, self._settings, self._deadline = api, settings, deadline
        self._cascades = Cascades(self._cluster, settings, deadline, planned)
        self._consent = consent
        self._pass_id, self._group = secrets.token_hex(8), group
        self._unchecked: set[Unchecked] = set()
        self._saved: dict[str, Removal] = {}
        """By the name of each file that this pass wrote, the removal that it was written for."""

    def save(self, removal: Removal) -> str:
        """Write the removal's backup, read it back, and return its path.

        If this raises, the object must not be deleted. It raises Changed if the object is no longer the version that
        was decided on, a Finding if something in the cascade has the keep label, and WriteFailed for all else.
        """
        root = removal.obj if removal.obj.body else self._read_unchanged(removal, full=True)
        protect = self._settings.config.protect
        contents = Contents(removal, root, self._cascades.of(removal), self._cluster, protect, self._consent)
        name = name_for(root, removal.members if isinstance(removal, Uninstall) else ())
        try:
            self._store.write(name, self._file(removal, contents))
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

    def cascade_of(self, removal: Removal) -> Cascade:
        """All that the removal deletes, but for the contents of its Namespaces."""
        return self._cascades.of(removal).cascade

    def _file(self, removal: Removal, contents: Contents) -> Iterator[bytes]:
        """Produce the file in pieces, while its contents are being read."""
        names: dict[str, list[str]] = {}

        def bodies() -> Iterator[Json]:
            for obj in contents:
                resource, body = obj.resource, obj.body or {}
                if (own_type := SavedAddress.of(obj).type) not in names:
                    names[own_type] = [resource.plural, *sorted(resource.aliases - {resource.plural})]
                yield self._encryptor.encrypted(body) if self._encryptor else body
            # Another pass may have saved and deleted the object meanwhile. Then these contents are only what was left,
            # and must not replace that pass's file. The store publishes nothing if this raises.
            self._read_unchanged(removal, full=False)

        now, made_by = self._cluster.now(), (self._user, self._pass_id, self._group)
        heading = Heading("sweeper/v1", "SweepBackup", now, self._identity, removal.item, *made_by)
        return encoded(heading, bodies(), lambda: {"unchecked": sorted(contents.unchecked), "names": names})

    def _read_unchanged(self, removal: Removal, *, full: bool) -> Object:
        """Read the removal's object again. Raises Changed unless it has the same UID and resourceVersion."""
        if isinstance(found := self._read_again(removal.obj, removal, full=full), Unknown):
            raise unsaved(found.message, found)
        if not found or found[0].uid != removal.obj.uid:
            raise Changed
        if found[0].resource_version != removal.obj.resource_version:
            raise Changed(found[0] if full else None)
        return found[0]

    def _read_again(self, obj: Object, removal: Removal, *, full: bool = False) -> Answer:
        user = None if isinstance(removal, Teardown) else removal.user
        return self._cluster.read_one(replace(Query.for_object(obj, full=full, user=user), any_version=True))

    def conclude(self, report: Report, keep: timedelta | None, outcomes: Outcomes) -> Report:
        """Finish with the store, and return the report with what came of that.

        A dry run tests whether the store is writable. A real pass notes which saved objects it did not delete, and if
        it is complete, removes the backups that are older than `keep`.
        """
        location = None
        with suppress(Stopped, ClusterError):
            if report.dry_run:
                location = within(self._deadline, self._try_writing)
            else:
                saved = self._saved.copy().items()  # A backup that the pass walked away from may still be running.
                deleted = {name for name, removal in saved if outcomes.may_be_deleted(removal.obj.key)}
                self._api.workers.each(self._note_as_not_deleted, [name for name, _ in saved if name not in deleted])
                self._api.workers.each(self._cancel_note, sorted(deleted))
                within(self._deadline, self._store.remove_leftovers)
                if keep and report.outcome == "complete":
                    location = self._remove_older_than(keep)
        reported = report.unchecked or []
        kinds = {unchecked.resource for unchecked in reported}
        added = [unchecked for unchecked in self._unchecked if unchecked.resource not in kinds]
        return replace(report, backups=location, unchecked=sorted(reported + added))

    def _try_writing(self) -> BackupLocation:
        try:
            self._store.try_writing()
        except StoreError as error:
            return BackupLocation(self._store.location, writable=False, message=str(error))
        return BackupLocation(self._store.location, writable=True)

    def _note_as_not_deleted(self, name: str) -> None:
        """Keep a backup out of `history` and `restore`, unless another pass may have begun its removal.

        An uninstall that fails can delete some of its members, and leave the record as it was.
        """
        removal = self._saved[name]
        members = removal.members if isinstance(removal, Uninstall) else ()
        alive = [removal.obj, *(member for member in members if member.uid and not member.terminating_since)]
        if not any(self._is_deleted(obj, removal) for obj in alive):
            with suppress(StoreError):
                self._store.write(name + NOT_DELETED, [self._pass_id.encode()])

    def _is_deleted(self, obj: Object, removal: Removal) -> bool:
        found = self._read_again(obj, removal)
        return not isinstance(found, Unknown) and all(it.uid != obj.uid or it.terminating_since for it in found)

    def _cancel_note(self, name: str) -> None:
        """Another pass may have saved the same version, failed, and left its note just before this pass's delete."""
        with suppress(StoreError):  # Usually there is no note to read.
            if b"".join(self._store.read(name + NOT_DELETED)):
                self._store.write(name + NOT_DELETED, [])  # A run needs no right to remove a file.

    def _remove_older_than(self, keep: timedelta) -> BackupLocation:
        cluster, here, scope = self._cluster, self._identity, self._settings.scope

        def may_remove(heading: Heading, root: Object, claims: set[str | None]) -> bool:
            is_ours = heading.cluster.matches(here) and scope.covers(root) and heading.pass_id != self._pass_id
            return is_ours and not (claims and self._may_have_kept_volume(heading, claims))

        return pruning.remove_old(self._store, cluster.now() - keep, may_remove, cluster.catalog, self._api.workers)

    def _may_have_kept_volume(self, heading: Heading, claims: set[str | None]) -> bool:
        """The data on a kept volume can be restored only with the backup of its claim."""
        if isinstance(volumes := self._kept_volumes, Unknown):
            # A pass with this role keeps no volume, but a pass with another role may share the location.
            return volumes.reason != "Forbidden" or bool(heading.item and heading.item.restorable_until)
        return any(volume.annotations.get(keys.CLAIM_UID, "") in claims for volume in volumes)

    @cached_property
    def _kept_volumes(self) -> Answer:
        labelled = Selector([Requirement(keys.RECLAIM_AT)])
        return self._cluster.read_one(Query(self._cluster.catalog.named(VOLUMES), selector=labelled))

    @cached_property
    def _identity(self) -> ClusterIdentity:
        return identity_of(self._cluster)

    @cached_property
    def _user(self) -> str:
        """The user that this pass runs as. From Kubernetes 1.28 on, the server tells that without storing anything."""
        api = self._api
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        reply = api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review, attempts=2)
        return str(field(reply.body, "status.userInfo.username") or f"the user of context {api.context.name}")
