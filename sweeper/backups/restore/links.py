"""Links restored objects to their owners, which have new UIDs."""

from sweeper.backups.records import Remark
from sweeper.backups.restore.destination import Destination, command_to_patch
from sweeper.backups.restore.order import maker_of
from sweeper.backups.saved import Saved
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Json, Object, Owner, walk
from sweeper.model.text import some


class Links:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self.successors: dict[str, str] = {}
        """For each saved UID, that of the object which stands for it now."""

    def references(self, saved: Saved, body: Json) -> list[Json]:
        """Its ownerReferences, with today's UIDs. An unconfirmed owner is left out, lest the object be collected."""
        references = []
        for owner, reference in zip(saved.obj.owners, walk(body, "metadata.ownerReferences"), strict=True):
            if uid := self.successors.get(owner.uid) or (self._is_alive(owner, saved.obj) and owner.uid):
                references.append(reference | {"uid": uid})
        return references

    def complete(self, saved: Saved, body: Json, live: Object | None) -> list[Remark]:
        """Gives a new object what could not be sent with it: its later owners, and who manages which field."""
        references, remarks = self.references(saved, body), []
        linked = {(it["kind"], it["name"]) for it in references}
        if lost := [f"{it.kind} {it.name}" for it in saved.obj.owners if (it.kind, it.name) not in linked]:
            remarks.append(Remark(f"its owner {some(lost)} is not back as it was, so it no longer goes with that"))
        if not live or self._destination.dry_run:
            return remarks
        metadata: Json = {"ownerReferences": references} if len(references) > len(live.owners) else {}
        # Otherwise the next server-side apply, such as Helm 4's, would conflict with the sweeper on every change.
        managers = [it for it in walk(body, "metadata.managedFields") if isinstance(it, dict)]
        if any(it.get("operation") == "Apply" for it in managers):
            metadata["managedFields"] = [it for it in managers if it.get("subresource") != "status"]
        if metadata and (problem := self._destination.patch(live, patch := {"metadata": metadata})):
            what = "owners" if "ownerReferences" in metadata else "field managers"
            remarks.append(Remark(f"its {what} are not set: {problem}. To set them", command_to_patch(live, patch)))
        return remarks

    def lacking(self, saved: Saved, body: Json, live: Object) -> Remark | None:
        """A remark if an existing object is not linked to its restored owner, as after a restore that was cut short."""
        owners = {it.uid for it in live.owners}
        if all(self.successors[it.uid] in owners for it in saved.obj.owners if it.uid in self.successors):
            return None
        patch = {"metadata": {"ownerReferences": self.references(saved, body)}}
        return Remark("left as it is, but not linked to its owner. To link it", command_to_patch(live, patch))

    def replacer_of(self, saved: Saved) -> Owner | None:
        """The live workload that has made a new Pod for this one, and would delete one too many."""
        maker = maker_of(saved.obj) if saved.type == "Pod" else None
        return maker if maker and maker.kind != "Job" and self._is_alive(maker, saved.obj) else None

    def is_garbage(self, live: Object) -> bool:
        """Whether it is only waiting for the garbage collector."""
        return bool(live.owners) and all(self._is_alive(it, live) is False for it in live.owners)

    def _is_alive(self, owner: Owner, of: Object) -> bool | None:
        """None if that cannot be told."""
        if not (resource := self._destination.catalog.of_group_kind(owner.api_version, owner.kind)):
            return None
        if isinstance(found := self._destination.read(resource, of.namespace, owner.name, full=False), Unknown):
            return None
        return any(it.uid == owner.uid and not it.terminating_since for it in found)
