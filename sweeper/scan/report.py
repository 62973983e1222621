"""The report of a scan. Its fields are a public contract: add to them, never change them."""

from datetime import datetime
from typing import Literal

import msgspec

from sweeper.model.report import Entry, SweptCluster, Unchecked


class ScanItem(Entry, frozen=True):
    """One object that looks abandoned."""

    check: str
    message: str
    created_at: datetime | None
    owner: str | None
    storage_bytes: int
    release: str | None = None
    file: str | None = None

    def __str__(self) -> str:
        return self.described(self.release)


class ScanReport(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    api_version: Literal["sweeper/v1"]
    kind: Literal["ScanReport"]
    time: datetime
    older_than: str
    outcome: Literal["complete", "incomplete"]
    items: list[ScanItem]
    """The most storage first, then the oldest."""
    unchecked: list[Unchecked]
    message: str = ""
    """Why the outcome is not `complete`."""
    cluster: SweptCluster | None = None
