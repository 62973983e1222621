"""The report of a scan. Its fields are a public contract: more may be added, but none may change."""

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
    load_balancer: bool = False
    """It is a Service of the type LoadBalancer, which usually costs money."""
    with_claims: bool = False
    """Deleting it also deletes a PersistentVolumeClaim."""

    def __str__(self) -> str:
        return f"LoadBalancer {self.described(None)}" if self.load_balancer else self.described(self.release)


class BroadReader(msgspec.Struct, frozen=True):
    """A workload that may read every object of a kind in its namespace, so that none of them counts as unused."""

    namespace: str
    resource: str
    reader: str
    objects: int
    """How many objects would be listed but for this reader."""
    message: str


class ScanReport(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    api_version: Literal["sweeper/v1"]
    kind: Literal["ScanReport"]
    time: datetime
    older_than: str
    outcome: Literal["complete", "incomplete"]
    items: list[ScanItem]
    """The most storage first, then the oldest."""
    unchecked: list[Unchecked]
    readers: list[BroadReader] = []
    message: str = ""
    """Why the outcome is not `complete`."""
    cluster: SweptCluster | None = None
    owners: tuple[str, ...] = ()
    """The values of --owner."""
    notices: list[str] = []
    """Sentences about the scan as a whole."""
