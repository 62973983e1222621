"""Saves the exact version of an object before it is deleted."""

from pathlib import Path

from sweeper.config.protect import Protect
from sweeper.model import keys
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query, Reader, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import NAMESPACES
from sweeper.model.text import some
from sweeper.model.verdict import Finding, Removal, Teardown
from sweeper.outside.api import Api
from sweeper.outside.backup_files import Backup, ClusterIdentity, write_backup
from sweeper.sweep.snapshot import Snapshot


def identity_of(reader: Reader, api: Api) -> ClusterIdentity:
    found = reader.read_one(Query(reader.catalog.named(NAMESPACES), name="kube-system"))
    uid = None if isinstance(found, Unknown) or not found else found[0].uid
    return ClusterIdentity(uid, api.authority(), api.context.server)


class Backups:
    def __init__(self, folder: Path, snapshot: Snapshot, identity: ClusterIdentity, protect: Protect) -> None:
        self._folder, self._snapshot, self._identity, self._protect = folder, snapshot, identity, protect

    def save(self, removal: Removal, whole: Object) -> str:
        """Returns the file's path. `whole` is the removal's object, with its body."""
        user = None if isinstance(removal, Teardown) else removal.user
        contents = self._contents(whole.name, user) if whole.is_namespace else []
        if kept := sorted(str(obj) for obj in contents if obj.is_kept):
            raise Finding("held", "Keep", f"it contains {some(kept)}, labelled {keys.KEEP}")
        items = [obj.body for obj in (whole, *contents) if obj.body]
        backup = Backup("sweeper/v1", "SweepBackup", self._snapshot.now(), self._identity, items)
        try:
            return str(write_backup(self._folder, whole, backup))
        except OSError as error:
            raise unsaved(f"cannot write to {self._folder}: {error.strerror}") from None

    def _contents(self, namespace: str, user: str | None) -> list[Object]:
        resources = [it for it in self._snapshot.catalog.sweepable if it.namespaced and it.name != "events"]
        answers = self._snapshot.read_all_now([Query(it, namespace, full=True, user=user) for it in resources])
        contents: list[Object] = []
        for resource, answer in zip(resources, answers, strict=True):
            if not isinstance(answer, Unknown):
                contents += answer
            elif not self._protect.ignores(resource):
                raise unsaved(answer.message)
        return contents


def unsaved(why: str) -> WriteFailed:
    return WriteFailed("BackupFailed", f"not deleted, since it could not be saved: {why}")
