"""The cluster that a restore writes to. It hides the difference between a real restore and a dry run."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property

import msgspec

from sweeper.backups.saved import CRD, NAMESPACE, SavedAddress, SavedObject
from sweeper.decide.cascade import gitops
from sweeper.kube.cluster import Cluster
from sweeper.kube.reply import Reply
from sweeper.model import helm
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Answer, Query, Unknown
from sweeper.model.objects import Json, Object, field
from sweeper.model.resources import CLAIMS, SECRETS, Catalog, Resource
from sweeper.model.targets import command
from sweeper.system.deadline import Deadline
from sweeper.writes.endings import Changed, Deferred
from sweeper.writes.gate import Gate

_PATCH_TRIES = 8
_CRD_POLLS, _CLAIM_POLLS, _QUOTA_POLLS, _POLL_SECONDS = 150, 100, 25, 0.2


class Destination:
    def __init__(self, cluster: Cluster, gate: Gate, deadline: Deadline, *, sends_nothing: bool = False) -> None:
        """`sends_nothing` makes this a client dry run, in which not even the server checks the writes."""
        self._cluster, self._gate, self._deadline, self._sends_nothing = cluster, gate, deadline, sends_nothing
        self.dry_run = gate.dry_run or sends_nothing
        self.catalog = cluster.catalog
        self.created: set[SavedAddress] = set()
        """What this restore has created, or in a dry run would have created."""
        self._new_kinds: list[Resource] = []
        """The kinds of the CRDs among `created`."""

    def now(self) -> datetime:
        return self._cluster.now()

    def has_new_namespace(self, name: str) -> bool:
        return SavedAddress(NAMESPACE, "", name) in self.created

    def note_created(self, saved: SavedObject, body: Json) -> None:
        self.created.add(saved.address)
        if saved.type == CRD:
            self._new_kinds += _kinds_defined_by(body["spec"])

    def resource(self, api_version: str, kind: str) -> Resource | None:
        """Look up a kind, and wait for it if its CRD was restored just now. None if the cluster does not serve it."""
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
        # The kind never appeared, so its other objects need not wait for it too.
        self._new_kinds = [other for other in self._new_kinds if other is not new]
        return None

    def read(self, resource: Resource, namespace: str, name: str, *, full: bool = True) -> Answer:
        return self._cluster.read_one(Query.for_object(Object(resource, namespace, name), full=full))

    def list_in(self, resource: Resource, namespaces: Sequence[str]) -> list[Answer]:
        """List whole objects in each namespace. An empty name stands for all namespaces."""
        queries = [Query(resource, namespace or None, full=True) for namespace in namespaces]
        return [reading.answer for reading in self._cluster.read(queries)]

    def wait_until_enforced(self, quota: Object) -> bool:
        """A new ResourceQuota limits nothing until its controller has written its status."""
        for _ in range(_QUOTA_POLLS):
            if not field(quota.body, "spec.hard") or field(quota.body, "status.hard") or self.dry_run:
                return True
            self._deadline.sleep(_POLL_SECONDS)
            if isinstance(found := self.read(quota.resource, quota.namespace, quota.name), Unknown) or not found:
                break
            quota = found[0]
        return False

    def wait_until_bound(self, namespace: str) -> list[str]:
        """Wait for the claims that ask for a volume by name, and return those that are still not bound."""
        names: list[str] = []
        for _ in range(0 if self.dry_run else _CLAIM_POLLS):
            [found] = self.list_in(self.catalog.named(CLAIMS), [namespace])
            pending = () if isinstance(found, Unknown) else (it for it in found if _awaits_its_volume(it.body))
            if not (names := [claim.name for claim in pending]):
                break
            self._deadline.sleep(_POLL_SECONDS)
        return names

    def records_of(self, release: str, namespace: str) -> Answer:
        labels = helm.records_of(release)
        return self._cluster.read_one(Query(self.catalog.named(SECRETS), namespace, selector=labels, full=True))

    @cached_property
    def unfinished_deletions(self) -> list[Answer[gitops.Inventory]]:
        """For each kind of Argo CD and Flux, what its terminating objects delete."""
        readings = self._cluster.read([gitops.inventories(kind, None) for kind in gitops.managers_in(self.catalog)])
        return [
            found if isinstance(found, Unknown) else [each for each in found if each.manager.terminating_since]
            for found in (reading.answer for reading in readings)
        ]

    def create(self, resource: Resource, namespace: str, body: Json) -> Reply | None:
        """Return the server's reply. In a dry run, None means that the object would be created.

        A dry run has not really created the object's Namespace, CRD, account or class. So it does not ask the server
        about such an object, or does not count the refusal.
        """
        if self._sends_nothing or (self.dry_run and (self.has_new_namespace(namespace) or resource in self._new_kinds)):
            return None
        reply = self._gate.create(resource, namespace, body)
        return None if self.dry_run and (reply.ok or self._lacks_only_what_was_not_really_created(reply)) else reply

    def _lacks_only_what_was_not_really_created(self, refusal: Reply) -> bool:
        missing = re.search(r'"([^"]+)" not found|with name (\S+) was found', refusal.message)
        return bool(missing and any(address.name in missing.groups() for address in self.created.copy()))

    def patch(self, obj: Object, patch: Json, still_applies: Callable[[Object], bool] = lambda obj: True) -> str:
        """Return what went wrong, or "". Controllers write to a new object at once, so conflicts are tried again."""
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
                if isinstance(found, Unknown) or not found or found[0].uid != obj.uid or not still_applies(found[0]):
                    break
                obj = found[0]
        return f"{obj} changed in the meantime"


def command_to_patch(obj: Object, patch: Json) -> str:
    name, text = f"{obj.resource.name}/{obj.name}", msgspec.json.encode(patch).decode()
    return command("kubectl", "patch", name, "--type=merge", "-p", text, namespace=obj.namespace)


def _awaits_its_volume(claim: Json | None) -> bool:
    return bool(field(claim, "spec.volumeName")) and field(claim, "status.phase") == "Pending"


def _kinds_defined_by(spec: Json) -> list[Resource]:
    group, names, namespaced = spec["group"], spec["names"], spec["scope"] != "Cluster"
    return [
        Resource(f"{group}/{version['name']}", names["plural"], names["kind"], namespaced=namespaced)
        for version in spec["versions"]
    ]
