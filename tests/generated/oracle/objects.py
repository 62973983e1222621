"""A dump of a cluster, as the oracle reads it."""

import base64
import gzip
import json
import re
from datetime import datetime
from functools import cached_property

from tests.generated.case import GITOPS_FINALIZERS, KINDS

RESOURCE_POLICY = "helm.sh/resource-policy"
HOOK = "helm.sh/hook"
REVISION = "deployment.kubernetes.io/revision"
REVISION_HISTORY = "deployment.kubernetes.io/revision-history"
PROPAGATION = "cleanup.kyverno.io/propagation-policy"
RENEWED_AT = "sweeper/renewed-at"
JANITOR = "janitor/expires"
FORMER_TTL = "sweeper/former-ttl"
OPERATOR = "operator"
"""The field manager of the things with the trait `by-operator`, whose TTL is a copy."""
DISK = "-disk"
"""The name of a claim's volume ends in this."""


class Object:
    """Two versions of one object are equal, so sets of them can be compared across dumps."""

    def __init__(self, body):
        self.body, self.metadata, self.spec = body, body["metadata"], body.get("spec", {})
        self.kind, self.name, self.uid = body["kind"], self.metadata["name"], self.metadata["uid"]
        self.namespace = self.metadata.get("namespace", "")
        self.labels, self.annotations = self.metadata.get("labels", {}), self.metadata.get("annotations", {})
        self.owner_uids = [owner["uid"] for owner in self.metadata.get("ownerReferences", ())]
        self.is_terminating = "deletionTimestamp" in self.metadata
        self.finalizers = self.metadata.get("finalizers", [])
        self.is_release = body.get("type") == "helm.sh/release.v1"
        self.is_token = body.get("type") == "kubernetes.io/service-account-token"
        self.is_disk = self.kind == "PersistentVolume" and self.name.endswith(DISK)
        self.plural = KINDS[self.kind].plural
        self.home = self.name if self.kind == "Namespace" else self.namespace
        """The namespace that it is in. A Namespace counts as being in itself."""

    @property
    def created(self):
        return datetime.fromisoformat(self.metadata["creationTimestamp"])

    @property
    def phase(self):
        return self.body.get("status", {}).get("phase")

    @property
    def is_controlled(self):
        return any(owner.get("controller") for owner in self.metadata.get("ownerReferences", ()))

    @property
    def is_made_again(self):
        """Whether a controller replaces this object when it is deleted: a ReplicaSet's Pod, or an operator's copy."""
        owners = self.metadata.get("ownerReferences", ())
        if self.kind == "ConfigMap":
            return any((owner["kind"], owner["name"]) == ("Gizmo", self.name) for owner in owners)
        return self.kind == "Pod" and any(owner["kind"] == "ReplicaSet" for owner in owners)

    @cached_property
    def stateful_set(self):
        """The name of the StatefulSet from whose template this claim is. Each has one template, named `data`."""
        name = self.kind == "PersistentVolumeClaim" and re.fullmatch(r"data-(.+)-\d+", self.name)
        return name[1] if name else None

    @cached_property
    def release(self):
        """What Helm stores in this Secret."""
        return json.loads(gzip.decompress(base64.b64decode(base64.b64decode(self.body["data"]["release"]))))

    @cached_property
    def manifests(self):
        return [json.loads(text) for text in self.release.get("manifest", "").split("\n---\n") if text]

    @cached_property
    def delete_hooks(self):
        hooks = self.release.get("hooks", ())
        return [json.loads(hook["manifest"]) for hook in hooks if "pre-delete" in hook["events"]]

    @property
    def has_slow_hook(self):
        """Whether it is the record of a release whose uninstall waits for a Pod."""
        return self.is_release and any(hook["kind"] == "Pod" for hook in self.delete_hooks)

    @property
    def revision(self):
        """The number of a Helm record or of a Deployment's ReplicaSet."""
        return int(self.labels["version"] if self.is_release else self.annotations.get(REVISION, 0))

    @property
    def is_installed(self):
        return self.labels["status"] != "uninstalled"

    @property
    def identity(self):
        """What stays the same over its life. All records of a release have one identity."""
        return (self.namespace, self.labels["name"]) if self.is_release else self.uid

    def writes_of(self, *keys):
        """Return the time of each field manager that owns one of these labels, annotations or parts of the metadata."""
        entries = self.metadata.get("managedFields", ())
        owning = (entry for entry in entries if any(f"'f:{key}'" in str(entry["fieldsV1"]) for key in keys))
        return {entry["manager"]: entry.get("time") for entry in owning}

    def has_label(self, selector):
        """`selector` is KEY, !KEY or KEY=VALUE."""
        if selector.startswith("!"):
            return selector[1:] not in self.labels
        key, _, value = selector.partition("=")
        return key in self.labels and value in ("", self.labels[key])

    def __eq__(self, other):
        return isinstance(other, Object) and self.uid == other.uid

    def __hash__(self):
        return hash(self.uid)

    def __repr__(self):
        return f"{self.kind} {self.namespace}/{self.name}".replace(" /", " ")


class Dump:
    def __init__(self, bodies, now):
        self.now = now
        bodies = (body for body in bodies if body["kind"] not in ("Event", "CustomResourceDefinition"))
        self.by_uid = {body["metadata"]["uid"]: Object(body) for body in bodies}
        self.disks = {obj.name: obj for obj in self if obj.is_disk}
        """The claims' volumes, by name. They stand for data, so only the laws about data look at them."""
        self.by_uid = {uid: obj for uid, obj in self.by_uid.items() if not obj.is_disk}
        self._by_name = {(obj.kind, obj.namespace, obj.name): obj for obj in self}

    def __iter__(self):
        return iter(self.by_uid.values())

    def __contains__(self, obj):
        return obj.uid in self.by_uid

    def find(self, kind, namespace, name):
        return self._by_name.get((kind, namespace if KINDS[kind].namespaced else "", name))

    def is_alive(self, uid):
        return uid in self.by_uid and not self.by_uid[uid].is_terminating

    def having(self, uids):
        return {self.by_uid[uid] for uid in uids if uid in self.by_uid}

    def release(self, namespace, name):
        """Return the newest record of the release, or None."""
        return [None, *self._records.get((namespace, name), ())][-1]

    def revisions(self, record):
        """Return all records of this record's release, the oldest first."""
        return self._records.get(record.identity, [])

    @cached_property
    def _records(self):
        records = {}
        for record in sorted((obj for obj in self if obj.is_release), key=lambda record: record.revision):
            records.setdefault(record.identity, []).append(record)
        return records

    @cached_property
    def managers(self):
        """The objects of Argo CD and Flux that have their tool's finalizer."""
        return [obj for obj in self if GITOPS_FINALIZERS.get(obj.kind) in obj.finalizers]

    def namespace_of(self, obj):
        return self.find("Namespace", "", obj.home)

    def controllers_of(self, obj):
        """Return its controller, that object's controller, and so on."""
        uids = [owner["uid"] for owner in obj.metadata.get("ownerReferences", ()) if owner.get("controller")]
        return [above for controller in self.having(uids) for above in (controller, *self.controllers_of(controller))]

    def owners_above(self, obj):
        return {above for owner in self.having(obj.owner_uids) for above in (owner, *self.owners_above(owner))}
