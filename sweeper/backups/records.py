"""What a backup says about itself, and how to get it back."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

import msgspec

from sweeper.model.objects import Object
from sweeper.model.report import Entry, Item, Unchecked

Result = Literal["restored", "exists", "differs", "skipped", "failed"]


class ClusterIdentity(msgspec.Struct, frozen=True):
    uid: str | None
    """Of the kube-system Namespace, which someone with only a Role cannot read."""
    authority: str | None
    server: str

    def matches(self, other: "ClusterIdentity") -> bool:
        """By the best evidence that both have."""
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return next((ours == theirs for ours, theirs in pairs if ours and theirs), False)


class Heading(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """All of a backup but its objects. Version 0.1.0 wrote only the fields without a default."""

    api_version: Literal["sweeper/v1"]
    kind: Literal["SweepBackup"]
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    cluster: ClusterIdentity
    item: Item | None = None
    """Why it was deleted."""
    by: str | None = None
    pass_id: str | None = None
    unchecked: tuple[Unchecked, ...] = ()
    """The kinds that could not be read, so that objects of them may be missing."""
    names: dict[str, tuple[str, ...]] = {}
    """What kubectl calls each `KIND.GROUP` in it, for finding an object without a cluster."""


class Deleted(Entry, frozen=True, omit_defaults=False):
    """One line of the history. Its fields are a public contract."""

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
    """The Namespace, owner or release in whose backup it is."""
    took_along: int
    server: str
    backup: str
    restore: str

    def __str__(self) -> str:
        return self.described(self.release)


class History(msgspec.Struct, frozen=True, rename="camel"):
    api_version: Literal["sweeper/v1"]
    kind: Literal["SweepHistory"]
    items: list[Deleted]
    skipped: list[str]
    """A sentence for each file that could not be read."""


class Remark(NamedTuple):
    """What is missing from a restored object, or what its owner should know."""

    text: str
    command: str = ""
    """What finishes the job."""


class Restored(NamedTuple):
    obj: Object
    result: Result
    message: str = ""
    """Needs nobody's attention."""
    remarks: tuple[Remark, ...] = ()
