"""What in the cluster would delete a restored object again, or has taken the place of its Helm release."""

from collections.abc import Sequence
from functools import cache

from sweeper.backups.encryption import Decryptor
from sweeper.backups.restore.destination import Destination
from sweeper.backups.restore.plan import RestorePlan
from sweeper.backups.saved import SavedAddress
from sweeper.decide.cascade.gitops import is_tracked_by_a_tool
from sweeper.model import keys
from sweeper.model.helm import is_record, is_uninstalling, revision_number
from sweeper.model.lookup import Answer, T, Unknown
from sweeper.model.objects import Object, field
from sweeper.model.resources import ACCOUNTS
from sweeper.model.stamps import stamped_time


class Unread(Exception):
    """A read failed that would have shown whether the object may be created."""


class Obstacles:
    """Each question may raise Unread. Those that many objects share are asked of the cluster once."""

    def __init__(self, plan: RestorePlan, destination: Destination, decryptor: Decryptor) -> None:
        self._bodies, self._destination, self._decryptor = plan.bodies, destination, decryptor
        self._helm_records = {saved.address: saved for saved in plan.chosen.objects if saved.record_of}
        self._is_terminating = cache(self._read_if_terminating)
        self.is_being_uninstalled = cache(self._is_being_uninstalled)
        self.has_newer_release = cache(self._has_newer_release)

    def lacks_account(self, namespace: str, account: str) -> bool:
        destination = self._destination
        if SavedAddress("ServiceAccount", namespace, account) in destination.created:
            return False
        found = destination.read(destination.catalog.named(ACCOUNTS), namespace, account, full=False)
        return not (_known(found, f"the ServiceAccount {account} exists") or isinstance(found, Unknown))

    def is_still_deleting(self, manager: Object) -> bool:
        """Whether Argo CD or Flux has yet to finish the deletion that the backup was made for."""
        return self._is_terminating(manager.resource.name, manager.namespace, manager.name)

    def manager_about_to_delete(self, obj: Object) -> Object | None:
        """A terminating Argo CD or Flux object that lists it. A failed list stops only what they may have deployed."""
        may_be_deployed = is_tracked_by_a_tool(obj) or is_record(obj)
        for found in self._destination.unfinished_deletions:
            if may_be_deployed or not isinstance(found, Unknown):
                for inventory in _known(found, "Argo CD or Flux is about to delete it"):
                    if inventory.would_delete(obj):
                        return inventory.manager
        return None

    def _read_if_terminating(self, resource: str, namespace: str, name: str) -> bool:
        if not (kind := self._destination.catalog.get(resource)):
            return False
        found = self._destination.read(kind, namespace, name, full=False)
        question = f"{Object(kind, namespace, name)} is still terminating"
        return any(live.terminating_since for live in _known(found, question))

    def _is_being_uninstalled(self, namespace: str, release: str) -> bool:
        """Whether Helm has begun to uninstall the release. A restored record with that status does not count."""
        found = _known(self._destination.records_of(release, namespace), "its release is being uninstalled")
        if not (newest := max(found, key=revision_number, default=None)):
            return False
        # Helm drops a record's annotations when it begins an uninstall, and with them this mark of a restore.
        return is_uninstalling(newest) and not stamped_time(newest, keys.CREATED_AT)

    def _has_newer_release(self, namespace: str, release: str) -> bool:
        """Whether the release has a record that is not in the backup. Old records beside it would confuse Helm."""

        def is_in_backup(live: Object) -> bool:
            saved = self._helm_records.get(SavedAddress.of(live))
            body = saved and self._decryptor.decrypted(self._bodies.of(saved))
            return bool(body and field(body, "data") == field(live.body, "data"))

        found = _known(self._destination.records_of(release, namespace), "its release has been installed again")
        return not all(map(is_in_backup, found))


def _known(found: Answer[T], question: str) -> Sequence[T]:
    """Raises Unread after a failure that may pass. A lasting one, such as a 403, must not block a restore for good."""
    if not isinstance(found, Unknown):
        return found
    if found.reason == "Failed":
        raise Unread(f"it is unknown whether {question}, so restore again: {found.message}")
    return ()
