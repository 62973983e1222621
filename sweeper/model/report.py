"""The report of a pass. Its fields are a public contract: add to them, never change them."""

from datetime import datetime
from typing import Literal, get_args

import msgspec

from sweeper.model.objects import Object, describe, key_of
from sweeper.model.text import clip, quoted
from sweeper.model.times import rfc3339

State = Literal["pending", "waiting", "held", "invalid", "due", "deleted", "terminating", "failed"]
ChangeKind = Literal["label", "annotate", "status", "addFinalizer", "removeFinalizer"]
ChangeState = Literal["planned", "applied", "invalid", "failed"]
Outcome = Literal["complete", "incomplete", "refused"]
STATES: tuple[State, ...] = get_args(State)

# Text in a report can come from an object, and a small manifest can repeat a huge value many times by an alias.
_LONGEST_MESSAGE = 2000
_LONGEST_VALUE = 253


class Entry(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """The fields that say which object a line of a report is about."""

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
        """The same value as `Object.key`. A manifest has no UID, so its file and line stand in for one."""
        return key_of(self.group, self.kind, self.namespace or "", self.name, self.uid or getattr(self, "file", None))

    @property
    def order(self) -> tuple[str, str, str, str]:
        """What a report's entries are sorted by."""
        return self.group, self.kind, self.namespace or "", self.name

    @property
    def type_and_name(self) -> str:
        """The object as `kubectl -o name` prints it, such as deployment.apps/web."""
        return f"{'.'.join(filter(None, (self.kind.lower(), self.group)))}/{self.name}"

    @property
    def is_namespace(self) -> bool:
        return self.kind == "Namespace" and not self.group

    def described(self, release: str | None) -> str:
        """The object's name for people. A Secret that stores a Helm `release` is called by the release's name."""
        return describe("Helm release" if release else self.kind, self.namespace, release or self.name)

    def __str__(self) -> str:
        return describe(self.kind, self.namespace, self.name)


def identity(obj: Object) -> tuple[str, str, str | None, str, str | None]:
    """The fields of an Entry for this object, in order."""
    return obj.resource.api_version, obj.resource.kind, obj.namespace or None, obj.name, obj.uid or None


def _clip(struct: msgspec.Struct, field: str, limit: int) -> None:
    if text := getattr(struct, field):
        msgspec.structs.force_setattr(struct, field, clip(text, limit))


class VolumeClaim(msgspec.Struct, frozen=True, order=True, rename="camel", omit_defaults=True, gc=False):
    """A PersistentVolumeClaim that is deleted with an item. Two items can name the same claim."""

    namespace: str
    name: str
    bytes: int
    retained: bool = False
    """Whether the claim's volume is known to stay, with its data, after the claim is deleted."""
    restorable_until: datetime | None = None
    """Set if the volume stays only because the pass keeps it. A pass after this time frees its storage."""
    uid: str = ""


class RuleError(msgspec.Struct, frozen=True, gc=False):
    """An entry of the config's `rules` or `holds` that could not be evaluated for an object."""

    entry: Literal["rule", "hold"]
    name: str
    error: str

    def __post_init__(self) -> None:
        _clip(self, "error", _LONGEST_MESSAGE)

    def __str__(self) -> str:
        return f"the {self.entry} {quoted(self.name)} fails on it: {self.error}"


class Earlier(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """What the report that `--compare` names said about an item, apart from its state."""

    reason: str
    ttl: str | None
    expires_at: datetime | None


class Item(Entry, frozen=True):
    """An object that has a deadline, and what the pass decided or did about it."""

    source: str
    """Where the deadline comes from, such as "label" or "rule"."""
    ttl: str | None
    expires_at: datetime | None
    state: State
    reason: str
    message: str
    parent: str | None = None
    """The name of the rule or the ConditionalTTL that gives the deadline. For a kept volume, its claim."""
    release: str | None = None
    """The Helm release that this Secret stores, if the item is about the whole release."""
    file: str | None = None
    backup: str | None = None
    owner: str | None = None
    storage_bytes: int | None = None
    """The sum of `claims`."""
    retained_bytes: int | None = None
    """The part of `storage_bytes` that is on volumes that are known to stay. None if there is no such part."""
    claims: tuple[VolumeClaim, ...] = ()
    terminating_since: datetime | None = None
    rule_error: RuleError | None = None
    """Set if the reason is RuleError."""
    was: State | msgspec.UnsetType | None = msgspec.UNSET
    """With `--compare`, the earlier state of an item that differs. None if the earlier report lacks the item."""
    earlier: Earlier | None = None
    """With `--compare`, more about an item that differs."""
    due_at: datetime | None = None
    """In a forecast, when the object is deleted, if it has to wait past `expires_at` for its users or a notice."""
    orphans: bool = False
    """Its dependents stay, by the propagation policy Orphan."""
    prunes_nothing: bool = False
    """It is an object of Argo CD or Flux, and that tool deletes nothing with it."""

    def __post_init__(self) -> None:
        if self.release:
            _clip(self, "release", _LONGEST_VALUE)

    @property
    def goes_at(self) -> datetime | None:
        return self.due_at or self.expires_at

    @property
    def restorable_until(self) -> datetime | None:
        """Until when the data of all its kept volumes can be restored."""
        return min(filter(None, (claim.restorable_until for claim in self.claims)), default=None)

    @property
    def deadline_origin(self) -> str:
        """What set the deadline, as a phrase: `its TTL 3d`, or `the TTL 7d of the rule "idle"`."""
        ttl = f"TTL {self.ttl}" if self.ttl else "deadline"
        if self.source == "volume":
            return f"the time to restore the claim {self.parent}"
        if self.parent:
            return f"the {ttl} of the {'rule' if self.source == 'rule' else 'ConditionalTTL'} {quoted(self.parent)}"
        return f"its {ttl}"

    @property
    def why_expired(self) -> str:
        """The one clause with which the log, Events and the history say why an object was deleted."""
        return f"{self.deadline_origin} expired" + (f" at {rfc3339(self.expires_at)}" if self.expires_at else "")

    def with_state(self, state: State, reason: str, message: str) -> "Item":
        return msgspec.structs.replace(self, state=state, reason=reason, message=clip(message, _LONGEST_MESSAGE))

    def noting(self, remark: str) -> "Item":
        """The same item, with `remark` added to its message."""
        return self.with_state(self.state, self.reason, "; ".join(filter(None, (self.message, remark))))

    def __str__(self) -> str:
        return self.described(self.release)


class Writes(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """The values that a change writes. In `labels` and `annotations`, None removes the key."""

    labels: dict[str, str | None] = {}
    annotations: dict[str, str | None] = {}
    add_finalizers: tuple[str, ...] = ()
    remove_finalizers: tuple[str, ...] = ()
    status_reason: str | None = None
    """The reason of the Ready condition, for a change of a ConditionalTTL's status."""
    reclaim_policy: str | None = None


class Change(Entry, frozen=True):
    """A write other than a deletion, such as a rule's mark."""

    change: ChangeKind
    state: ChangeState
    message: str
    file: str | None = None
    was: ChangeState | msgspec.UnsetType | None = msgspec.UNSET
    """As for an Item."""
    writes: Writes | None = None
    """None for an invalid change, and in a report that 0.1.0 or 0.2.0 saved."""
    owner: str | None = None
    """Only with --owner."""

    def __post_init__(self) -> None:
        _clip(self, "message", _LONGEST_MESSAGE)


class Skipped(msgspec.Struct, frozen=True, order=True):
    """A kind that could not be listed, so that the pass did not see its objects."""

    resource: str
    reason: str
    message: str


class Unchecked(msgspec.Struct, frozen=True, order=True):
    """A check that could not be made because `resource` could not be read."""

    resource: str
    check: str
    message: str


class FileWarning(msgspec.Struct, frozen=True):
    """Something in a manifest that is probably a mistake, but does not make the object invalid."""

    file: str
    message: str


class BackupLocation(msgspec.Struct, frozen=True, omit_defaults=True):
    """The place that --backup-dir names."""

    location: str
    writable: bool | None = None
    """Whether a test write succeeded. Only a dry run makes that test."""
    removed: int | None = None
    """How many old backups --backup-keep removed, if it ran."""
    message: str = ""
    """Why the test write or the removal failed."""


class SweptCluster(msgspec.Struct, frozen=True, omit_defaults=True):
    """The cluster that a report is about."""

    context: str
    """Empty in a Pod."""
    server: str
    namespaces: tuple[str, ...] | None
    """None means all of them."""
    name: str | None = None
    """The config's `clusterName`."""

    def __str__(self) -> str:
        context = self.context and f"context {self.context}"
        names = ", ".join(filter(None, (self.name and f"cluster {self.name}", context)))
        return f"{names} ({self.server})" if names else self.server


class Filters(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """The flags that narrowed a pass, apart from --shard."""

    namespaces: tuple[str, ...] = ()
    """Only with -f. For a cluster, SweptCluster has them."""
    excluded_namespaces: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    excluded_resources: tuple[str, ...] = ()
    selector: str = ""
    owners: tuple[str, ...] = ()
    """--owner, which narrows only the report. The pass itself has judged every owner's objects."""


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
    """None only in a plan that 0.1.0 saved."""
    shard: str | None = None
    filters: Filters | None = None
    """None if no flag narrowed the pass, and in a report that 0.1.0 or 0.2.0 saved."""
    notices: list[str] = []
    """Sentences about the plan as a whole."""
    warnings: list[FileWarning] = []
    backups: BackupLocation | None = None
    with_backups: bool = False
    """Each object is saved before it is deleted."""
    gone: list[Item] | None = None
    """With `--compare`, the items that only the earlier report has. Otherwise None."""
    undelivered: list[str] = []
    """Each cause for which a notice did not reach its receiver."""
    forecast_from: datetime | None = None
    """For a forecast, when it was made. `time` is then the later time that it is about."""

    def narrowed(self) -> "Report":
        """With `--compare`, the report with only the entries that differ. Any other report stays whole."""
        if self.gone is None:
            return self
        items = [item for item in self.items if item.was is not msgspec.UNSET]
        changes = [change for change in self.changes if change.was is not msgspec.UNSET]
        return msgspec.structs.replace(self, items=items, changes=changes)

    def has_any(self, states: frozenset[str]) -> bool:
        """Whether anything is in one of these states, as `--fail-on` names them."""
        entries: list[Item | Change] = [*self.items, *self.changes]
        return any(entry.state in states for entry in entries) or ("skipped" in states and bool(self.skipped))
