"""Saves the exact version of an object before it is deleted."""

from pathlib import Path

from sweeper.config.protect import Protect
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Json, Object
from sweeper.model.resources import NAMESPACES
from sweeper.outside.backup_files import Backup, ClusterIdentity, write_backup
from sweeper.outside.cluster import Cluster


def identity_of(cluster: Cluster) -> ClusterIdentity:
    found = cluster.read_one(Query(cluster.catalog.named(NAMESPACES), name="kube-system"))
    uid = None if isinstance(found, Unknown) or not found else found[0].uid
    return ClusterIdentity(uid, cluster.api.session.authority(), cluster.api.context.server)


class Backups:
    def __init__(self, folder: Path, cluster: Cluster, protect: Protect) -> None:
        self._folder, self._cluster, self._protect = folder, cluster, protect
        self._identity = identity_of(cluster)

    def save(self, obj: Object, user: str | None) -> str | None:
        """The file's path, or None if the object is no longer the version that the decision saw."""
        found = self._cluster.read_one(Query.for_object(obj, full=True, user=user))
        if isinstance(found, Unknown):
            raise _unsaved(found.message)
        if not found or (found[0].uid, found[0].version) != (obj.uid, obj.version):
            return None
        items = [found[0].body, *(self._contents(obj.name, user) if obj.is_namespace else ())]
        backup = Backup("sweeper/v1", "SweepBackup", self._cluster.now(), self._identity, items)
        try:
            return str(write_backup(self._folder, obj, backup))
        except OSError as error:
            raise _unsaved(f"cannot write to {self._folder}: {error.strerror}") from None

    def _contents(self, namespace: str, user: str | None) -> list[Json]:
        resources = [it for it in self._cluster.catalog.sweepable if it.namespaced and it.name != "events"]
        answers = self._cluster.read([Query(resource, namespace, full=True, user=user) for resource in resources])
        contents = []
        for resource, answer in zip(resources, (it.answer for it in answers), strict=True):
            if not isinstance(answer, Unknown):
                contents += [obj.body for obj in answer]
            elif not self._protect.ignores(resource):
                raise _unsaved(answer.message)
        return contents


def _unsaved(why: str) -> WriteFailed:
    return WriteFailed("BackupFailed", f"not deleted, since it could not be saved: {why}")
