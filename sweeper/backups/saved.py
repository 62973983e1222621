"""An index of one backup: what it holds, without the objects' bodies."""

from typing import NamedTuple

from sweeper.backups.records import Heading
from sweeper.model.helm import RECORDS
from sweeper.model.objects import Json, Object, field

Place = tuple[str, str, str]
"""The type, namespace and name, which a saved object shares with the one that is restored from it."""


def type_of(api_version: str, kind: str) -> str:
    """Such as `Deployment.apps` or `Secret`."""
    return f"{kind}.{api_version.rpartition('/')[0]}".rstrip(".")


class Saved(NamedTuple):
    obj: Object
    file: str
    selects_pods: bool = False
    """It is a Service whose endpoints Kubernetes keeps."""
    only_if_absent: bool = False
    """Nobody asked for it, but what was asked for cannot exist without it."""

    @classmethod
    def of(cls, obj: Object, file: str, body: Json) -> "Saved":
        return cls(obj, file, obj.resource.name == "services" and bool(field(body, "spec.selector")))

    @property
    def type(self) -> str:
        return type_of(self.obj.resource.api_version, self.obj.resource.kind)

    @property
    def place(self) -> Place:
        return self.type, self.obj.namespace, self.obj.name

    @property
    def record_of(self) -> str | None:
        """The Helm release that it stores a revision of."""
        labels = self.obj.labels
        return labels.get("name") if self.type == "Secret" and RECORDS.matches(labels) else None

    @property
    def is_uninstalling(self) -> bool:
        return bool(self.record_of) and self.obj.labels.get("status") == "uninstalling"


class Backup(NamedTuple):
    heading: Heading
    objects: list[Saved]
    """The deleted object, then what it took along."""

    @property
    def deleted(self) -> Saved:
        return self.objects[0]

    @property
    def release(self) -> str | None:
        """The Helm release whose uninstall this is the backup of."""
        return self.heading.item.release if self.heading.item else None

    @property
    def age(self) -> tuple[float, int, str]:
        """Sorts the oldest first. Within one second, the resourceVersion tells which is newer."""
        version = self.deleted.obj.resource_version
        return self.heading.time.timestamp(), len(version), version
