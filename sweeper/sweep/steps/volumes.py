"""The two steps on volumes: keeping those of the claims that a removal deletes, and freeing them in a later pass."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sweeper.decide import kept_volumes as decisions
from sweeper.decide.cascade.tree import Cascade
from sweeper.decide.details import size_of, with_claims
from sweeper.decide.failed_reads import Purpose, outcome_of
from sweeper.decide.world import Settings
from sweeper.model import kept_volumes
from sweeper.model.errors import WriteFailed
from sweeper.model.kept_volumes import Deleter
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, field, is_path_segment
from sweeper.model.report import Item, VolumeClaim
from sweeper.model.resources import CLAIMS, VOLUMES
from sweeper.model.verdict import Deletion, Removal, Verdict
from sweeper.plan.snapshot import Snapshot
from sweeper.writes.endings import TRIES, Changed, InDoubt, ReadFailed
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes

if TYPE_CHECKING:
    from sweeper.backups.save.saving import Backups
    from sweeper.sweep.steps.recorder import RemovalRecorder

_WAY_FORWARD = (
    "grant the rights to list and patch persistentvolumes, or pass --keep-volumes 0s (in the chart, keepVolumes: 0s) "
    "to delete the data with the claim"
)


class KeepStep:
    """Runs just before each try of a removal, on fresh reads, since a claim may have been bound after the plan."""

    def __init__(
        self,
        gate: Gate,
        snapshot: Snapshot,
        outcomes: Outcomes,
        backups: "Backups",
        settings: Settings,
        until: datetime,
    ) -> None:
        self._gate, self._snapshot, self._outcomes, self._backups = gate, snapshot, outcomes, backups
        self._settings, self._until = settings, until
        self._reported: set[str] = set()
        """The keys of the volumes that have their change in the report. Several removals can delete one claim."""

    def __call__(self, removal: Removal, item: Item) -> Item:
        """Returns the item with what became of its claims' data. If this raises, the removal must not be made."""
        if self._gate.dry_run and not item.claims:  # This spares a dry run the search of every cascade.
            return item
        cascade = self._backups.cascade_of(removal)
        claims = {(claim.namespace, claim.name): claim for claim in item.claims}
        for claim in self._claims_in(cascade, item.claims):
            if is_path_segment(volume := field(claim.body, "spec.volumeName") or ""):
                claims[claim.namespace, claim.name] = self._keep(volume, claim, removal, cascade)
        return with_claims(item, claims.values())

    def _claims_in(self, cascade: Cascade, planned: Sequence[VolumeClaim]) -> Iterator[Object]:
        """The claims that the plan showed, and those that the cascade has now. That may have been searched anew."""
        kind, protect = self._settings.catalog.named(CLAIMS), self._settings.config.protect
        for _, doubt in cascade.doubts:
            raise _unkept("the volumes of its claims", doubt.message, ReadFailed)
        for failure in cascade.failures:
            if outcome_of(Purpose.BACKUP, failure, protect, despite_outages=True) == "hold":
                raise _unread("the volumes of its claims", failure.cause)
        nodes = (node for node in cascade.nodes.values() if node.obj.resource == kind and not node.probably_left)
        names = {(claim.namespace, claim.name) for claim in planned}
        names |= {(node.obj.namespace, node.obj.name) for node in nodes}
        queries = [Query(kind, namespace, full=True) for namespace in cascade.namespaces]
        queries += (
            Query(kind, home, name, full=True) for home, name in sorted(names) if home not in cascade.namespaces
        )
        for found in self._snapshot.read_all_now(queries) if queries else ():
            if not isinstance(found, Unknown):
                yield from found
            elif not protect.ignores(kind):
                raise _unread("the volumes of its claims", found)

    def _keep(self, name: str, claim: Object, removal: Removal, cascade: Cascade) -> VolumeClaim:
        subject = f"the volume {name} of {claim}"
        lost = VolumeClaim(claim.namespace, claim.name, size_of(claim), uid=claim.uid)
        deleter = Deleter.of(removal, self._settings.scope.selector.text)
        for _ in range(TRIES):
            found = self._snapshot.read_now(Query(self._settings.catalog.named(VOLUMES), name=name, full=True))
            if isinstance(found, Unknown):
                raise _unread(subject, found)
            if not found:
                return lost
            if kept_volumes.claim_uid_of(volume := found[0]) != claim.uid:
                # A restored claim may still wait for its kept volume. Its data then gets the full time once more.
                former = decisions.claim_of(volume)
                if not kept_volumes.is_kept(volume) or (former.namespace, former.name) != (claim.namespace, claim.name):
                    return replace(lost, retained=True)
                edit = kept_volumes.keeping_longer(volume, claim, self._until)
            elif volume.terminating_since and kept_volumes.policy_of(volume) == "Delete":
                problem = f"not deleted, since {subject} is being deleted itself, and so cannot be kept"
                raise WriteFailed(
                    "BackupFailed", f"{problem}: copy its data if you need it, and delete the claim by hand"
                )
            elif not kept_volumes.can_be_kept(volume) or volume.key in cascade.nodes:
                return replace(lost, retained=kept_volumes.policy_of(volume) == "Retain")
            else:
                edit = kept_volumes.keeping_again(volume, claim, self._until, deleter)
            try:
                self._gate.keep_volume(volume, edit, removal)
            except Changed:
                continue
            except WriteFailed as error:
                raise _unkept(subject, error.cause if isinstance(error, InDoubt) else str(error)) from None
            if volume.key not in self._reported:
                self._reported.add(volume.key)
                self._outcomes.add_edit(volume, edit, "planned" if self._gate.dry_run else "applied")
            return replace(lost, retained=True, restorable_until=self._until)
        raise _unkept(subject, "it keeps changing")


def _unkept(subject: str, cause: str, error: type[WriteFailed] = WriteFailed) -> WriteFailed:
    return error("BackupFailed", f"not deleted, since {subject} could not be kept: {cause}; {_WAY_FORWARD}")


def _unread(subject: str, read: Unknown) -> WriteFailed:
    return _unkept(subject, read.message, WriteFailed if read.reason == "Forbidden" else ReadFailed)


class FreeStep:
    """Sets a kept volume's policy back to Delete. To delete the volume object would leave its storage behind."""

    def __init__(self, gate: Gate, snapshot: Snapshot, outcomes: Outcomes, recorder: "RemovalRecorder") -> None:
        self._gate, self._snapshot, self._outcomes, self._recorder = gate, snapshot, outcomes, recorder

    def __call__(self, verdict: Verdict) -> None:
        freeing = verdict.removal
        assert isinstance(freeing, Deletion)
        self._gate.admit(verdict)
        # A restore writes to the volume first, which makes the patch fail. But a tenant's restore may not, and only
        # creates the claim. So look for that once more, at the last moment.
        claims = decisions.claimants(self._snapshot.catalog.named(CLAIMS), decisions.claim_of(freeing.obj).namespace)
        if hold := decisions.hold_for_claimants(freeing.obj, self._snapshot.read_now(claims)):
            raise hold
        with self._outcomes.awaiting(freeing.item):
            try:
                self._gate.free_volume(freeing.obj, verdict)
            except InDoubt:
                self._outcomes.removed.add(freeing.obj.key)
                raise
            self._recorder.record(freeing.item, by_us=True)
        self._recorder.announce(freeing)
