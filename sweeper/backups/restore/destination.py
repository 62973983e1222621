"""The cluster that a restore goes into: what it holds, which kinds it serves, and the writes to it."""

import re
from collections.abc import Callable
from datetime import datetime

import msgspec

from sweeper.backups.saved import Place, Saved
from sweeper.kube.cluster import Cluster
from sweeper.kube.reply import Reply
from sweeper.model import helm
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Answer, Query, Unknown
from sweeper.model.objects import Json, Object
from sweeper.model.resources import Catalog, Resource
from sweeper.model.targets import command
from sweeper.system.deadline import Deadline
from sweeper.writes.endings import Changed, Deferred
from sweeper.writes.gate import Gate

_PATCH_TRIES = 8
_CRD_POLLS, _POLL_SECONDS = 150, 0.2


class Destination:
    def __init__(self, cluster: Cluster, gate: Gate, deadline: Deadline, *, sends_nothing: bool) -> None:
        """With `sends_nothing`, not even the server checks the writes of a dry run."""
        self._cluster, self._gate, self._sends_nothing = cluster, gate, sends_nothing
        self._deadline = deadline
        self.dry_run = gate.dry_run
        self.catalog = cluster.catalog
        self.created: set[Place] = set()
        """What this restore has made, or in a dry run would have."""
        self._new_kinds: list[Resource] = []

    def now(self) -> datetime:
        return self._cluster.now()

    def has_new_namespace(self, name: str) -> bool:
        return ("Namespace", "", name) in self.created

    def note_created(self, saved: Saved, body: Json) -> None:
        self.created.add(saved.place)
        if saved.type == "CustomResourceDefinition.apiextensions.k8s.io":
            self._new_kinds += _defined_by(body["spec"])

    def resource(self, api_version: str, kind: str) -> Resource | None:
        """None if it is not served. A CRD that was restored just now is waited for."""
        new = Catalog(self._new_kinds).of_kind(api_version, kind)
        if new and self.dry_run:
            return new
        for _ in range(_CRD_POLLS if new else 0):
            if self.catalog.of_kind(api_version, kind):
                break
            self._deadline.sleep(_POLL_SECONDS)
            self.catalog = self._cluster.discover_again()
        if (served := self.catalog.of_kind(api_version, kind)) and not served.stale:
            return served
        self._new_kinds = [it for it in self._new_kinds if it is not new]  # Its other objects need not wait too.
        return None

    def read(self, resource: Resource, namespace: str, name: str, *, full: bool = True) -> Answer:
        return self._cluster.read_one(Query.for_object(Object(resource, namespace, name), full=full))

    def records_of(self, release: str, namespace: str) -> Answer:
        labels = helm.records_of(release)
        return self._cluster.read_one(Query(self.catalog.named("secrets"), namespace, selector=labels, full=True))

    def create(self, resource: Resource, namespace: str, body: Json) -> Reply | None:
        """None if a dry run cannot have it checked, since it has not really made what this needs."""
        if self._sends_nothing or (self.dry_run and (self.has_new_namespace(namespace) or resource in self._new_kinds)):
            return None
        reply = self._gate.create(resource, namespace, body)
        if not self.dry_run:
            return reply
        missing = re.search(r'"([^"]+)" not found|with name (\S+) was found', reply.message)
        return None if reply.ok or (missing and any(it[2] in missing.groups() for it in self.created.copy())) else reply

    def patch(self, obj: Object, patch: Json, still: Callable[[Object], bool] = lambda obj: True) -> str:
        """What went wrong, if anything. Controllers write to a new object at once, so conflicts are to be expected."""
        if self._sends_nothing:
            return ""
        for _ in range(_PATCH_TRIES):
            try:
                self._gate.patch(obj, patch)
                return ""
            except (WriteFailed, Deferred) as error:
                return str(error)
            except Changed:
                found = self.read(obj.resource, obj.namespace, obj.name)
                if isinstance(found, Unknown) or not found or found[0].uid != obj.uid or not still(found[0]):
                    break
                obj = found[0]
        return f"{obj} changed in the meantime"


def command_to_patch(obj: Object, patch: Json) -> str:
    name, text = f"{obj.resource.name}/{obj.name}", msgspec.json.encode(patch).decode()
    return command("kubectl", "patch", name, "--type=merge", "-p", text, namespace=obj.namespace)


def _defined_by(spec: Json) -> list[Resource]:
    group, names, namespaced = spec["group"], spec["names"], spec["scope"] != "Cluster"
    return [
        Resource(f"{group}/{version['name']}", names["plural"], names["kind"], namespaced=namespaced)
        for version in spec["versions"]
    ]
