"""`sweeper history`: what the backups say was deleted, when, why and by whom, and the totals of `--by`."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec

from sweeper.backups.choice import Choice, target_for
from sweeper.backups.encryption import Decryptor
from sweeper.backups.index import Index
from sweeper.backups.saved import CLAIM, Backup, Footprint, SavedObject, maker_of
from sweeper.model import keys
from sweeper.model.report import Entry, VolumeClaim, identity
from sweeper.model.stamps import stamped_time
from sweeper.model.targets import command_to_restore
from sweeper.report.owners import left_out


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
    restorable_until: datetime | None = None
    """Until when its volumes were to be kept. From then on they count as freed, though they may have been extended."""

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
    owners: tuple[str, ...] = ()
    """The values of --owner."""
    notices: list[str] = []
    """Sentences about the history as a whole."""


class _Part(NamedTuple):
    """A claim or a workload that was saved with a deletion."""

    key: Hashable
    """The same in every backup of the object, also after it has been restored and deleted again."""
    uid: str
    footprint: Footprint
    claim: VolumeClaim | None = None
    other_owners: frozenset[str] = frozenset()
    """The UIDs of the owners outside this backup. The object was deleted only if those were too."""


class _Deletion(NamedTuple):
    """An item, with the little that must be remembered of its backup. A store can have very many."""

    item: HistoryItem
    order: tuple[float, int, str]
    had_begun: bool
    """An earlier deletion or uninstall was under way, so this backup has only what was left."""
    rule: str | None
    whole_pass: str | None
    parts: Sequence[_Part]

    def belongs_to(self, owners: Collection[str]) -> bool:
        """No owners means all of them."""
        return not owners or self.item.owner in owners


_KEYS: dict[str, Callable[[_Deletion], str | None]] = {
    "owner": lambda deletion: deletion.item.owner,
    "rule": lambda deletion: deletion.rule,
    "kind": lambda deletion: "Helm release" if deletion.item.release else deletion.item.kind,
    "namespace": lambda deletion: deletion.item.name if deletion.item.is_namespace else deletion.item.namespace,
    "month": lambda deletion: f"{deletion.item.time:%Y-%m}",
}


def read_history(
    index: Index, choice: Choice, by: str | None = None, until: datetime | None = None, owners: Collection[str] = ()
) -> History:
    """List the deletions that match the choice, newest first. `by` is a key of `_KEYS`, and adds the totals."""
    best: dict[tuple[str, str], _Deletion] = {}
    restored: set[str] = set()
    for backup in filter(choice.counts, index.backups()):
        restored |= backup.restored
        for saved, cascade in _subjects(backup, choice, index):
            deletion = _deletion(backup, saved, cascade, index.store.path_of(backup.root.file))
            # An object may be saved more than once: again after a conflict, or with a teardown and then by itself.
            key = deletion.item.server, deletion.item.key
            best[key] = max(best.get(key, deletion), deletion, key=_preference)
    deletions = sorted(
        _without_survivors(list(best.values()), index, restored), key=lambda each: each.order, reverse=True
    )
    # Only now is it known which of an object's backups counts, and so in which period it was deleted.
    deletions = [deletion for deletion in deletions if not until or deletion.item.time < until]
    return History(
        "sweeper/v1",
        "SweepHistory",
        [deletion.item for deletion in deletions if deletion.belongs_to(owners)],
        index.skipped,
        _totals(deletions, by, restored, owners) if by else None,
        tuple(sorted(set(owners))),
        left_out(owners, (deletion.item.owner for deletion in deletions), "deletion") if owners else [],
    )


def _preference(deletion: _Deletion) -> tuple[bool, float, tuple[float, int, str]]:
    """Rank the backups of one object. The newest wins, except for an uninstall, whose first backup is the whole one."""
    earliness = -deletion.order[0] if deletion.item.release and not deletion.item.went_with else -math.inf
    return not deletion.had_begun, earliness, deletion.order


def _without_survivors(deletions: Sequence[_Deletion], index: Index, restored: set[str]) -> Iterator[_Deletion]:
    """Leave out each part whose other owner the pass did not delete, and give the item the storage that remains.

    A pass saves a shared dependent with each owner that is due, but a limit or a failure can then spare one of them.
    """
    wanted = {uid for deletion in deletions for part in deletion.parts for uid in part.other_owners}
    deleted = {
        (backup.heading.whole_pass, saved.obj.uid)
        for backup in (index.backups() if wanted else ())
        for saved in backup.objects
        if backup.was_deleted and saved.obj.uid in wanted
    }
    for deletion in deletions:
        went = [
            part for part in deletion.parts if all((deletion.whole_pass, uid) in deleted for uid in part.other_owners)
        ]
        claims = [_as_restored(part.claim) if part.uid in restored else part.claim for part in went if part.claim]
        item = msgspec.structs.replace(
            deletion.item,
            storage_bytes=sum(claim.bytes for claim in claims) or None,
            retained_bytes=sum(claim.bytes for claim in claims if claim.retained) or None,
            restorable_until=min(filter(None, (claim.restorable_until for claim in claims)), default=None),
        )
        yield deletion._replace(item=item, parts=went)


def _subjects(backup: Backup, choice: Choice, index: Index) -> Iterator[tuple[SavedObject, Sequence[SavedObject]]]:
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
            yield saved, _with_belongings(saved, backup, index)


def _with_belongings(saved: SavedObject, backup: Backup, index: Index) -> Sequence[SavedObject]:
    if not any(other.footprint for other in backup.objects):  # Only claims and workloads matter to the history.
        return [saved]
    from sweeper.backups.belongings import Belongings

    return Belongings([backup], index.store, Decryptor(), index.workers).of([saved])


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
        storage_bytes=None,
        retained_bytes=None,
    )
    parts = (*_claims(backup, saved, cascade), *_workloads(backup, cascade))
    had_begun = saved.was_terminating or saved.is_uninstalling
    return _Deletion(item, backup.order, had_begun, rule, heading.whole_pass, parts)


def _claims(backup: Backup, saved: SavedObject, cascade: Sequence[SavedObject]) -> Iterator[_Part]:
    """Give the claims that were deleted with an object.

    The plan's item is the better source: it says which volumes are retained, and it has the Pods' ephemeral claims,
    which are not saved. Those have no UID here, so their name and the pass stand in for one.
    """
    heading = backup.heading
    saved_claims = {(claim.obj.namespace, claim.obj.name): claim for claim in cascade if claim.type == CLAIM}
    sizes = (VolumeClaim(*name, (each.footprint or Footprint()).storage_bytes) for name, each in saved_claims.items())
    other_owners = _other_owners_in(backup)
    for claim in map(_as_of_today, heading.item.claims) if heading.item else sizes:
        found = saved_claims.get((claim.namespace, claim.name))
        if found and found.footprint == Footprint():  # Up to 0.3.0, the item has an unbound claim's request.
            claim = msgspec.structs.replace(claim, bytes=0)
        freed = Footprint(storage_bytes=0 if claim.retained else claim.bytes)
        if found:
            yield _Part(_key_of(found), found.obj.uid, freed, claim, other_owners(found))
        elif saved is backup.root:
            yield _Part((heading.whole_pass, claim.namespace, claim.name), "", freed, claim)


def _as_restored(claim: VolumeClaim) -> VolumeClaim:
    """A claim that is back has its volume again, and no pass keeps that any longer."""
    return msgspec.structs.replace(claim, retained=False, restorable_until=None) if claim.restorable_until else claim


def _as_of_today(claim: VolumeClaim) -> VolumeClaim:
    is_freed = claim.restorable_until and claim.restorable_until <= datetime.now(UTC)
    return msgspec.structs.replace(claim, retained=False) if is_freed else claim


def _workloads(backup: Backup, cascade: Sequence[SavedObject]) -> Iterator[_Part]:
    """A Deployment stands for its ReplicaSets and Pods, so those count only if their workload was not deleted too."""
    uids, other_owners = {saved.obj.uid for saved in cascade}, _other_owners_in(backup)
    for saved in cascade:
        maker = maker_of(saved.obj)
        if saved.footprint and saved.type != CLAIM and not (maker and maker.uid in uids):
            yield _Part(_key_of(saved), saved.obj.uid, saved.footprint, None, other_owners(saved))


def _key_of(saved: SavedObject) -> Hashable:
    return saved.address, stamped_time(saved.obj, keys.CREATED_AT) or saved.obj.created or saved.obj.uid


def _other_owners_in(backup: Backup) -> Callable[[SavedObject], frozenset[str]]:
    """Return a function that gives `_Part.other_owners`: those of an object, and those of its owners in turn."""
    by_uid = {saved.obj.uid: saved.obj for saved in backup.objects}
    namespaces = {saved.obj.name for saved in backup.objects if saved.obj.is_namespace}

    def other_owners(saved: SavedObject) -> frozenset[str]:
        outside, lineage = set(), [saved.obj]
        for obj in lineage:
            uids = {owner.uid for owner in obj.owners}
            # Any other object was deleted by name or with its Namespace, whoever owned it.
            if obj.uid != backup.root.obj.uid and obj.namespace not in namespaces and uids & by_uid.keys():
                outside |= {uid for uid in uids if uid not in by_uid}
                lineage += [by_uid[uid] for uid in uids if uid in by_uid and by_uid[uid] not in lineage]
        return frozenset(outside)

    return other_owners


def _totals(deletions: Sequence[_Deletion], by: str, restored: set[str], owners: Collection[str]) -> list[Total]:
    """An object that is in several backups counts once, for the deletion with the smallest backup: usually its own."""
    counted: set[Hashable] = set()
    counts: dict[str | None, int] = defaultdict(int)
    freed: dict[str | None, list[Footprint]] = defaultdict(list)
    for deletion in sorted(deletions, key=lambda deletion: deletion.item.took_along):
        if not deletion.belongs_to(owners):
            counted.update(part.key for part in deletion.parts)
            continue
        counts[key := _KEYS[by](deletion)] += 1
        for part in deletion.parts:
            if part.key not in counted and part.uid not in restored:
                counted.add(part.key)
                freed[key].append(part.footprint)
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
