"""Links restored objects to their owners, which have new UIDs.

The garbage collector deletes an object whose owners are all gone. So an object gets an ownerReference only to an owner
that is known to exist: one that this restore has created or found unchanged, or the original, if that is still alive.
"""

import msgspec

from sweeper.backups.restore.decide.outcomes import Remark
from sweeper.backups.restore.destination import Destination, command_to_patch
from sweeper.backups.saved import SavedObject, maker_of
from sweeper.model.lookup import Unknown
from sweeper.model.managed_fields import OUR_MANAGER
from sweeper.model.objects import Json, Object, Owner, walk
from sweeper.model.text import some


def is_applied(body: Json) -> bool:
    """Whether a client has written the object by server-side apply. A controller that applies the status is none."""
    entries = [entry for entry in walk(body, "metadata.managedFields") if isinstance(entry, dict)]
    return any(entry.get("operation") == "Apply" and entry.get("subresource") != "status" for entry in entries)


class Owners:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self.new_uids: dict[str, str] = {}
        """For the UID of each saved object that is back, the UID that it has now."""

    def references(self, saved: SavedObject, body: Json) -> list[Json]:
        """Return the object's ownerReferences with today's UIDs, without the owners that are not known to exist."""
        references = []
        for owner, reference in zip(saved.obj.owners, walk(body, "metadata.ownerReferences"), strict=True):
            if owner.uid in self.new_uids:
                references.append(reference | {"uid": self.new_uids[owner.uid]})
            elif self._is_alive(owner, saved.obj):
                references.append(reference)
        return references

    def link(self, saved: SavedObject, body: Json, live: Object | None, *, with_managers: bool) -> list[Remark]:
        """Patch into a new object what could not be sent with it: owners that came back later, and field managers."""
        references, remarks = self.references(saved, body), []
        linked = {(reference["kind"], reference["name"]) for reference in references}
        # An earlier restore may have linked it to an owner that this one does not take.
        for owner in (owner for owner in (live.owners if live else ()) if (owner.kind, owner.name) not in linked):
            references.append({key: value for key, value in msgspec.to_builtins(owner).items() if value is not None})
            linked.add((owner.kind, owner.name))
        lost = [f"{owner.kind} {owner.name}" for owner in saved.obj.owners if (owner.kind, owner.name) not in linked]
        if lost:
            remarks.append(Remark(f"its owner {some(lost)} is not back as it was, so it is no longer linked to that"))
        if not live or self._destination.dry_run:
            return remarks
        has = {owner.uid for owner in live.owners}
        is_complete = has.issuperset(reference["uid"] for reference in references)
        metadata: Json = {} if is_complete else {"ownerReferences": references}
        # Without its old managers, the next server-side apply, such as Helm 4's, would conflict with the sweeper.
        managers = [entry for entry in walk(body, "metadata.managedFields") if isinstance(entry, dict)]
        if with_managers and is_applied(body):
            theirs = (entry for entry in managers if entry.get("manager") != OUR_MANAGER)
            metadata["managedFields"] = [entry for entry in theirs if entry.get("subresource") != "status"]
        if metadata and (problem := self._destination.patch(live, patch := {"metadata": metadata})):
            what = "owners" if "ownerReferences" in metadata else "field managers"
            remarks.append(Remark(f"its {what} are not set: {problem}. To set them", command_to_patch(live, patch)))
        return remarks

    def missing_link(self, saved: SavedObject, body: Json, live: Object) -> Remark | None:
        """Say so if an existing object is not linked to its restored owner."""
        wanted = {self.new_uids[owner.uid] for owner in saved.obj.owners if owner.uid in self.new_uids}
        if wanted <= {owner.uid for owner in live.owners}:
            return None
        patch = {"metadata": {"ownerReferences": self.references(saved, body)}}
        return Remark("left as it is, but not linked to its owner. To link it", command_to_patch(live, patch))

    def workload_that_replaced(self, saved: SavedObject) -> Owner | None:
        """Return a Pod's workload if that is alive. It has made a new Pod, and would delete one Pod too many."""
        maker = maker_of(saved.obj) if saved.type == "Pod" else None
        return maker if maker and maker.kind != "Job" and self._is_alive(maker, saved.obj) else None

    def is_garbage(self, live: Object) -> bool:
        """Whether all owners of a live object are gone, so that the garbage collector is about to delete it."""
        return bool(live.owners) and all(self._is_alive(owner, live) is False for owner in live.owners)

    def _is_alive(self, owner: Owner, dependent: Object) -> bool | None:
        """None if the owner cannot be read."""
        if not (resource := self._destination.catalog.of_group_kind(owner.api_version, owner.kind)):
            return None
        if isinstance(found := self._destination.read(resource, dependent.namespace, owner.name, full=False), Unknown):
            return None
        return any(obj.uid == owner.uid and not obj.terminating_since for obj in found)
