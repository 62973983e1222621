"""`sweeper history`: what the backups say was deleted, when, why and by whom, and the totals of `--by`."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec

from sweeper.backups.choice import Choice, target_for
from sweeper.backups.index import Index
from sweeper.backups.saved import Backup, Footprint, SavedObject, maker_of
from sweeper.model import keys
from sweeper.model.report import Entry, VolumeClaim, identity
from sweeper.model.targets import command_to_restore

_CLAIM = "PersistentVolumeClaim"


class HistoryItem(Entry, frozen=True, omit_defaults=False):
    """One deletion. These fields are a public contract."""

    release: str | None
    time: datetime
    by: str | None
    source: str | None
    ttl: str | None
    expires_at: datetime | None
    reason: str | None
    message: str
    """Why it was deleted, as a sentence."""
    went_with: str | None
    """If it has no backup of its own: the Namespace, owner or release in whose backup it is."""
    took_along: int
    """How many other objects are in its backup."""
    server: str
    backup: str
    restore: str
    owner: str | None
    storage_bytes: int | None
    retained_bytes: int | None

    def __str__(self) -> str:
        return self.described(self.release)


class Total(msgspec.Struct, frozen=True, rename="camel"):
    """The sums for one owner, rule, kind, namespace or month. These fields are a public contract."""

    key: str | None
    deletions: int
    storage_bytes: int
    """Without the storage on retained volumes, which was not freed."""
    cpu_cores: float
    memory_bytes: int


class History(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    api_version: Literal["sweeper/v1"]
    kind: Literal["SweepHistory"]
    items: list[HistoryItem]
    skipped: list[str]
    """A sentence for each file that could not be read."""
    totals: list[Total] | None = None


class _Deletion(NamedTuple):
    """An item, with the little that must be remembered of its backup. A store can have very many."""

    item: HistoryItem
    order: tuple[float, int, str]
    is_repeated_uninstall: bool
    rule: str | None
    freed: Sequence[tuple[Hashable, Footprint]]
    """Each claim and workload that was deleted with it, after a key that is the same in every backup of that object."""


_KEYS: dict[str, Callable[[_Deletion], str | None]] = {
    "owner": lambda deletion: deletion.item.owner,
    "rule": lambda deletion: deletion.rule,
    "kind": lambda deletion: "Helm release" if deletion.item.release else deletion.item.kind,
    "namespace": lambda deletion: deletion.item.name if deletion.item.is_namespace else deletion.item.namespace,
    "month": lambda deletion: f"{deletion.item.time:%Y-%m}",
}


def read_history(index: Index, choice: Choice, by: str | None = None) -> History:
    """List the deletions that match the choice, newest first. `by` is a key of `_KEYS`, and adds the totals."""
    best: dict[tuple[str, str], _Deletion] = {}
    for backup in filter(choice.counts, index.backups()):
        for saved, cascade in _subjects(backup, choice):
            deletion = _deletion(backup, saved, cascade, index.store.path_of(backup.root.file))
            # An object may be saved more than once: again after a conflict, or with a teardown and then by itself.
            key = deletion.item.server, deletion.item.key
            best[key] = max(best.get(key, deletion), deletion, key=_preference)
    deletions = sorted(best.values(), key=lambda deletion: deletion.order, reverse=True)
    totals = _totals(deletions, by) if by else None
    return History("sweeper/v1", "SweepHistory", [deletion.item for deletion in deletions], index.skipped, totals)


def _preference(deletion: _Deletion) -> tuple[bool, tuple[float, int, str]]:
    """The newest backup of an object counts, except that a repeated uninstall saved only what the first try left."""
    return not deletion.is_repeated_uninstall, deletion.order


def _subjects(backup: Backup, choice: Choice) -> Iterator[tuple[SavedObject, Sequence[SavedObject]]]:
    """Give each object of a backup that gets an item, together with all that was deleted because of it."""
    if not choice.targets and choice.covers(backup.root):
        yield backup.root, backup.objects
    elif not choice.targets:  # The root is outside -n, but a CRD's objects, for example, may be inside.
        yield from ((saved, [saved]) for saved in backup.objects if choice.covers(saved))
    for target in choice.targets:
        found = choice.matching(target, backup)
        if backup.root in found:
            yield backup.root, backup.objects
            continue
        for saved in {saved.obj.home: saved for saved in found}.values():  # A release has a record for each revision.
            yield saved, choice._replace(namespaces=[saved.obj.home]).with_cascade(target, backup)


def _deletion(backup: Backup, saved: SavedObject, cascade: Sequence[SavedObject], path: str) -> _Deletion:
    """Version 0.1.0 did not save the plan's item, so for its backups the facts come from the root's labels."""
    heading, planned, root = backup.heading, backup.heading.item, backup.root.obj
    if planned:
        ttl, owner, rule = planned.ttl, planned.owner, planned.parent if planned.source == "rule" else None
        why = "; ".join(filter(None, (planned.why_expired, planned.message)))
    else:
        ttl, rule = root.labels.get(keys.TTL), root.labels.get(keys.RULE)
        owner = root.labels.get(keys.OWNER) or root.annotations.get(keys.OWNER)
        why = f"the TTL label was {ttl}" if ttl else "this backup does not say why"

    if saved is backup.root:
        release, went_with, arguments = backup.release, None, []
    else:
        release, went_with = saved.record_of, str(planned or root)
        arguments = [target_for(saved, release), *(["-n", saved.obj.namespace] if saved.obj.namespace else [])]

    claims = _claims(backup, saved, cascade)
    item = HistoryItem(
        *identity(saved.obj),
        release=release,
        time=heading.time.astimezone(UTC),
        by=heading.by,
        source=planned.source if planned else None,
        ttl=ttl,
        expires_at=planned.expires_at if planned else None,
        reason=planned.reason if planned else None,
        message=f"deleted with {went_with}: {why}" if went_with else why,
        went_with=went_with,
        took_along=0 if went_with else len(backup.objects) - 1,
        server=heading.cluster.server,
        backup=path,
        restore=command_to_restore(path, *arguments),
        owner=owner,
        storage_bytes=sum(claim.bytes for claim in claims.values()) if claims else None,
        retained_bytes=sum(claim.bytes for claim in claims.values() if claim.retained) or None,
    )
    storage = [(key, Footprint(storage_bytes=claim.bytes)) for key, claim in claims.items() if not claim.retained]
    return _Deletion(item, backup.order, backup.root.is_uninstalling, rule, (*storage, *_workloads(cascade)))


def _claims(backup: Backup, saved: SavedObject, cascade: Sequence[SavedObject]) -> dict[Hashable, VolumeClaim]:
    """Return the claims that were deleted with an object, by UID.

    The plan's item is the better source: it says which volumes are retained, and it has the Pods' ephemeral claims,
    which are not saved. Those have no UID here, so their name and the pass stand in for one.
    """
    heading = backup.heading
    saved_claims = {(claim.obj.namespace, claim.obj.name): claim for claim in cascade if claim.type == _CLAIM}
    if not heading.item:
        return {
            claim.obj.uid: VolumeClaim(*name, (claim.footprint or Footprint()).storage_bytes)
            for name, claim in saved_claims.items()
        }
    claims: dict[Hashable, VolumeClaim] = {}
    for claim in heading.item.claims:
        if found := saved_claims.get((claim.namespace, claim.name)):
            claims[found.obj.uid] = claim
        elif saved is backup.root:
            claims[heading.pass_id, claim.namespace, claim.name] = claim
    return claims


def _workloads(cascade: Sequence[SavedObject]) -> Iterator[tuple[Hashable, Footprint]]:
    """A Deployment stands for its ReplicaSets and Pods, so those count only if their workload was not deleted too."""
    uids = {saved.obj.uid for saved in cascade}
    for saved in cascade:
        maker = maker_of(saved.obj)
        if saved.footprint and saved.type != _CLAIM and not (maker and maker.uid in uids):
            yield saved.obj.uid, saved.footprint


def _totals(deletions: Sequence[_Deletion], by: str) -> list[Total]:
    """An object that is in several backups counts once, for the deletion with the smallest backup: usually its own."""
    counted: set[Hashable] = set()
    counts: dict[str | None, int] = defaultdict(int)
    freed: dict[str | None, list[Footprint]] = defaultdict(list)
    for deletion in sorted(deletions, key=lambda deletion: deletion.item.took_along):
        counts[key := _KEYS[by](deletion)] += 1
        for object_key, footprint in deletion.freed:
            if object_key not in counted:
                counted.add(object_key)
                freed[key].append(footprint)
    totals = [
        Total(
            key,
            count,
            storage_bytes=sum(footprint.storage_bytes for footprint in freed[key]),
            cpu_cores=sum(footprint.millicores for footprint in freed[key]) / 1000,
            memory_bytes=sum(footprint.memory_bytes for footprint in freed[key]),
        )
        for key, count in counts.items()
    ]
    return sorted(totals, key=lambda total: (0 if by == "month" else -total.deletions, total.key or ""))
