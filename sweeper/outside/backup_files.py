"""Backups on disk: one file for each deleted object, a Namespace's with its contents."""

import os
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import msgspec

from sweeper.model.errors import UsageError
from sweeper.model.objects import Json, Object
from sweeper.outside.files import files_in, read_documents


class ClusterIdentity(msgspec.Struct, frozen=True):
    uid: str | None
    """Of the kube-system Namespace, which someone with only a Role cannot read."""
    authority: str | None
    server: str

    def matches(self, other: "ClusterIdentity") -> bool:
        """By the best evidence that both have."""
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return next((ours == theirs for ours, theirs in pairs if ours and theirs), False)


class Backup(msgspec.Struct, frozen=True, rename="camel"):
    api_version: Literal["sweeper/v1"]
    kind: Literal["SweepBackup"]
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    cluster: ClusterIdentity
    items: list[Json]


def write_backup(folder: Path, obj: Object, backup: Backup) -> Path:
    """Returns once the file would survive a power cut. A failure leaves no partial file."""
    place = folder / quote(obj.home or "_cluster", safe="")
    path = place / quote(f"{obj.resource.kind.lower()}.{obj.name[:60]}.{obj.uid}.{obj.version}.json", safe="")[-250:]
    for directory in (folder, place):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(dir=place, prefix=".")  # 0600
    try:
        with open(descriptor, "wb") as file:
            file.write(msgspec.json.format(msgspec.json.encode(backup)) + b"\n")
            file.flush()
            os.fsync(descriptor)
        os.replace(partial, path)
    except OSError:
        os.unlink(partial)
        raise
    for directory in (place, folder, folder.parent):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    return path


def read_backups(path: Path) -> dict[Path, Backup]:
    backups = {}
    for file in files_in(path, (".json",)):
        try:
            backups[file] = msgspec.convert([it.value for it in read_documents(file)], tuple[Backup])[0]
        except msgspec.ValidationError as error:
            raise UsageError(f"{file} is not a backup that --backup-dir wrote: {error}") from None
    if not backups:
        raise UsageError(f"there is no backup in {path}")
    return backups
