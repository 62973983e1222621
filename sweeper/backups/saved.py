"""What the sweeper knows about a backup file: its heading, and the metadata of the objects in it."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

import msgspec

from sweeper.model.helm import HOOK, RECORDS, is_uninstalling
from sweeper.model.objects import Object, Owner
from sweeper.model.report import Item, Unchecked
from sweeper.model.resources import group_kind

NAMESPACE, CRD, CLAIM = "Namespace", "CustomResourceDefinition.apiextensions.k8s.io", "PersistentVolumeClaim"

# For each built-in controller, the dependents that it makes again by itself. Any other dependent is restored: someone
# else created it, or it has data, as a StatefulSet's claims do.
_MAKES = {
    "Deployment.apps": ("ReplicaSet.apps",),
    "ReplicaSet.apps": ("Pod",),
    "ReplicationController": ("Pod",),
    "StatefulSet.apps": ("Pod", "ControllerRevision.apps"),
    "DaemonSet.apps": ("Pod", "ControllerRevision.apps"),
    "CronJob.batch": ("Job.batch",),
    "Job.batch": ("Pod",),
    "Pod": ("ResourceClaim.resource.k8s.io", "PersistentVolumeClaim"),
    "Service": ("EndpointSlice.discovery.k8s.io",),
    "Endpoints": ("EndpointSlice.discovery.k8s.io",),
}


class ClusterIdentity(msgspec.Struct, frozen=True):
    """Tells one cluster from another. The fields are in order of how reliable they are."""

    uid: str | None
    """The UID of the kube-system Namespace, which someone with only a Role cannot read."""
    authority: str | None
    """A hash of the certificate authority."""
    server: str

    def matches(self, other: "ClusterIdentity") -> bool:
        """Compare the first field that both sides have."""
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return next((ours == theirs for ours, theirs in pairs if ours and theirs), False)


class Heading(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """Every field of a backup file except its objects. Version 0.1.0 wrote only the fields without a default."""

    api_version: Literal["sweeper/v1"]
    kind: Literal["SweepBackup"]
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    cluster: ClusterIdentity
    item: Item | None = None
    """The deleted object's line in the plan, which says why it was deleted."""
    by: str | None = None
    pass_id: str | None = None
    group: str | None = None
    """The value of --backup-group, which the shards of one pass share. Each has a `pass_id` of its own."""
    unchecked: tuple[Unchecked, ...] = ()
    """The kinds that could not be read, so that the backup may lack objects of these kinds."""
    names: dict[str, tuple[str, ...]] = {}
    """For each type in the file, its plural and short names. `history` has no cluster to ask what `deploy` means."""

    @property
    def whole_pass(self) -> str | None:
        """The name that all backups of one pass share, whichever shard wrote them."""
        return self.group or self.pass_id


class SavedAddress(NamedTuple):
    """Where an object is in a cluster. A restored object has a new UID, but the same address as the saved one."""

    type: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object) -> "SavedAddress":
        return cls(group_kind(obj.resource.api_version, obj.resource.kind), obj.namespace, obj.name)


def types_made_by(maker: str) -> set[str]:
    """The types of the objects that Kubernetes makes for an object of this type, however indirectly."""
    made = {*_MAKES.get(maker, ()), *(["Endpoints"] if maker == "Service" else [])}
    return made.union(*map(types_made_by, made))


def maker_of(obj: Object) -> Owner | None:
    """Return the owner whose built-in controller makes this object again. Operators are not trusted to do so."""
    own_type = SavedAddress.of(obj).type
    owner = next((owner for owner in obj.owners if owner.controller), None)
    if not owner or own_type not in _MAKES.get(group_kind(owner.api_version, owner.kind), ()):
        return None
    if own_type == "PersistentVolumeClaim":  # Only its Pod's spec can confirm that it is an ephemeral volume's.
        return owner if obj.name.startswith(f"{owner.name}-") else None
    if own_type == "EndpointSlice.discovery.k8s.io":
        return owner if obj.labels.get("endpointslice.kubernetes.io/managed-by", "").endswith(".k8s.io") else None
    return owner


class Footprint(NamedTuple):
    """What a claim or a workload took from the cluster."""

    storage_bytes: int = 0
    millicores: int = 0
    memory_bytes: int = 0


class SavedObject(NamedTuple):
    """One object in a backup. Its body stays in the file until a restore needs it."""

    obj: Object
    file: str
    """The name of its backup in the store."""
    has_selector: bool = False
    """It is a Service with a selector, so Kubernetes maintains its Endpoints."""
    was_terminating: bool = False
    """It was already being deleted when it was saved with another object, such as its Namespace."""
    footprint: Footprint | None = None
    was_due: bool = False
    """A pass deleted it by name, and not only with another object. That takes all backups, so a restore sets it."""
    had_finished: bool = False
    """It is a Pod, a Job or a custom kind of run, and had ended."""
    claim_templates: tuple[str, ...] = ()
    """If it is a StatefulSet: the names of its `volumeClaimTemplates`."""
    ephemeral_claims: tuple[str, ...] = ()
    """If it is a Pod: the names of the claims that Kubernetes makes for its ephemeral volumes."""
    managers: tuple[Object, ...] = ()
    """The Argo CD and Flux objects in its backup. It may have been saved only because one of them listed it."""

    @property
    def address(self) -> SavedAddress:
        return SavedAddress.of(self.obj)

    @property
    def type(self) -> str:
        return group_kind(self.obj.resource.api_version, self.obj.resource.kind)

    @property
    def record_of(self) -> str | None:
        """If it is one of the Secrets in which Helm records a release's revisions: the name of that release."""
        labels = self.obj.labels
        return labels.get("name") if self.type == "Secret" and RECORDS.matches(labels) else None

    @property
    def version(self) -> tuple[int, str]:
        """A key that sorts the copies of one object, the oldest first."""
        return len(self.obj.resource_version), self.obj.resource_version

    @property
    def is_unaffected(self) -> bool:
        """Whether no deletion under way can have changed this copy. An uninstall rewrites its records and hooks."""
        return not (self.was_terminating or self.record_of or HOOK in self.obj.annotations)

    @property
    def is_uninstalling(self) -> bool:
        """Whether it is the record of a release that Helm had begun to uninstall."""
        return bool(self.record_of) and is_uninstalling(self.obj)


class Backup(NamedTuple):
    heading: Heading
    objects: list[SavedObject]
    """The object that the pass set out to delete, then its cascade."""
    was_deleted: bool = True
    """False if the pass noted that it did not delete the object after all."""
    restored: frozenset[str] = frozenset()
    """The UIDs of the claims and workloads that a restore has noted as back."""

    @property
    def root(self) -> SavedObject:
        """The object that the pass set out to delete. For a Helm release, that is its newest record."""
        return self.objects[0]

    @property
    def release(self) -> str | None:
        """If the backup was made for an uninstall: the name of the Helm release."""
        return self.heading.item.release if self.heading.item else None

    @property
    def order(self) -> tuple[float, int, str]:
        """A key that sorts the oldest backup first. Within one second, the resourceVersion tells which is newer."""
        return self.heading.time.timestamp(), *self.root.version
