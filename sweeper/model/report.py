"""The report of a pass. Its fields are a public contract: add to them, never change them."""

from datetime import datetime
from typing import Literal, get_args

import msgspec

from sweeper.model.objects import Object, describe, key_of
from sweeper.model.text import clip

State = Literal["pending", "waiting", "held", "invalid", "due", "deleted", "terminating", "failed"]
ChangeKind = Literal["label", "annotate", "status", "addFinalizer", "removeFinalizer"]
ChangeState = Literal["planned", "applied", "invalid", "failed"]
Outcome = Literal["complete", "incomplete", "refused"]
STATES: tuple[State, ...] = get_args(State)

# Text in a report can come from an object, and a small manifest can repeat a huge value many times by an alias.
_LONGEST_MESSAGE = 2000
_LONGEST_VALUE = 253


class Entry(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    api_version: str
    kind: str
    namespace: str | None
    name: str
    uid: str | None

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def key(self) -> str:
        """The `key` of the live object that this is about."""
        return key_of(self.group, self.kind, self.namespace or "", self.name, self.uid)

    @property
    def order(self) -> tuple[str, str, str, str]:
        return self.group, self.kind, self.namespace or "", self.name

    @property
    def type_and_name(self) -> str:
        """As `kubectl -o name` prints it."""
        return f"{'.'.join(filter(None, (self.kind.lower(), self.group)))}/{self.name}"

    @property
    def is_namespace(self) -> bool:
        return self.kind == "Namespace" and not self.group

    def described(self, release: str | None) -> str:
        """Its name for people. A Secret that stores a Helm `release` goes by the name of that."""
        return describe("Helm release" if release else self.kind, self.namespace, release or self.name)

    def __str__(self) -> str:
        return describe(self.kind, self.namespace, self.name)


def identity(obj: Object) -> tuple[str, str, str | None, str, str | None]:
    """The fields of an Entry."""
    return obj.resource.api_version, obj.resource.kind, obj.namespace or None, obj.name, obj.uid or None


class VolumeClaim(msgspec.Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """A PersistentVolumeClaim that is deleted with an item. Two items can name the same claim."""

    namespace: str
    name: str
    bytes: int
    retained: bool = False
    """Whether the claim's volume is known to stay, with its data, after the claim is deleted."""


class Item(Entry, frozen=True):
    source: str
    ttl: str | None
    expires_at: datetime | None
    state: State
    reason: str
    message: str
    parent: str | None = None
    release: str | None = None
    """The Helm release that this storage Secret stands for."""
    file: str | None = None
    backup: str | None = None
    owner: str | None = None
    storage_bytes: int | None = None
    """The sum of `claims`."""
    retained_bytes: int | None = None
    """The part of `storage_bytes` that is on volumes that are known to stay. None if there is no such part."""
    claims: tuple[VolumeClaim, ...] = ()
    terminating_since: datetime | None = None
    was: State | msgspec.UnsetType | None = msgspec.UNSET
    """Set only where the item differs from the report of `--compare`. None if that lacks it."""

    def __post_init__(self) -> None:
        _clip(self, "release", _LONGEST_VALUE)

    def with_state(self, state: State, reason: str, message: str) -> "Item":
        return msgspec.structs.replace(self, state=state, reason=reason, message=clip(message, _LONGEST_MESSAGE))

    def noting(self, remark: str) -> "Item":
        return self.with_state(self.state, self.reason, "; ".join(filter(None, (self.message, remark))))

    def __str__(self) -> str:
        return self.described(self.release)


class Change(Entry, frozen=True):
    change: ChangeKind
    state: ChangeState
    message: str
    file: str | None = None
    was: ChangeState | msgspec.UnsetType | None = msgspec.UNSET

    def __post_init__(self) -> None:
        _clip(self, "message", _LONGEST_MESSAGE)


def _clip(entry: Entry, field: str, limit: int) -> None:
    if text := getattr(entry, field):
        msgspec.structs.force_setattr(entry, field, clip(text, limit))


class Skipped(msgspec.Struct, frozen=True, order=True):
    resource: str
    reason: str
    message: str


class Unchecked(msgspec.Struct, frozen=True, order=True):
    """A check that could not be made, and that holds nothing."""

    resource: str
    check: str
    message: str


class FileWarning(msgspec.Struct, frozen=True):
    """Something in a manifest that is probably a mistake, but decides nothing."""

    file: str
    message: str


class BackupLocation(msgspec.Struct, frozen=True, omit_defaults=True):
    """The place that --backup-dir names."""

    location: str
    writable: bool | None = None
    """Only a dry run tries it."""
    removed: int | None = None
    """How many old backups --backup-keep removed, if it ran."""
    message: str = ""
    """What went wrong with either."""


class SweptCluster(msgspec.Struct, frozen=True):
    """The cluster that a report is about."""

    context: str
    server: str
    namespaces: tuple[str, ...] | None

    def __str__(self) -> str:
        return f"context {self.context} ({self.server})"


class Report(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    api_version: Literal["sweeper/v1"]
    kind: Literal["SweepReport"]
    time: datetime
    dry_run: bool
    outcome: Outcome
    items: list[Item]
    changes: list[Change]
    skipped: list[Skipped]
    summary: dict[State, int]
    message: str = ""
    """Why the outcome is not `complete`."""
    cluster: SweptCluster | None = None
    unchecked: list[Unchecked] | None = None
    """None only in a saved plan from before the field existed."""
    shard: str | None = None
    notices: list[str] = []
    """Sentences about the plan as a whole."""
    warnings: list[FileWarning] = []
    backups: BackupLocation | None = None
    gone: list[Item] | None = None
    """What only the report of `--compare` has. None unless this is a comparison."""

    def narrowed(self) -> "Report":
        """Of a comparison, only the entries that differ. Any other report stays whole."""
        if self.gone is None:
            return self
        items = [item for item in self.items if item.was is not msgspec.UNSET]
        changes = [change for change in self.changes if change.was is not msgspec.UNSET]
        return msgspec.structs.replace(self, items=items, changes=changes)

    def has_any(self, states: frozenset[str]) -> bool:
        entries: list[Item | Change] = [*self.items, *self.changes]
        return any(entry.state in states for entry in entries) or ("skipped" in states and bool(self.skipped))
