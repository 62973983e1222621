"""An API server in memory, with preconditions, finalizers, garbage collection and the emptying of Namespaces."""

import itertools
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import msgspec

from sweeper.model.selector import Selector
from tests.harness.kube import Kube

KINDS = {
    "v1": ["Namespace", "ConfigMap", "Secret", "Pod", "PersistentVolumeClaim", "Event"],
    "coordination.k8s.io/v1": ["Lease"],
    "cleaner.vtex.io/v1alpha1": ["ConditionalTTL"],
    "faults.example.com/v1": ["Gizmo"],
}
_BY_PLURAL = {f"{kind.lower()}s": (version, kind) for version, kinds in KINDS.items() for kind in kinds}
_VERBS = ["get", "list", "create", "patch", "delete"]


class Address(NamedTuple):
    plural: str
    namespace: str = ""
    name: str = ""
    part: str = ""


class Response(NamedTuple):
    status: int
    data: bytes

    def json(self):
        return msgspec.json.decode(self.data)


@lru_cache(maxsize=100_000)
def address_of(path):
    """The address in a request's path, and its query."""
    path, _, query = path.partition("?")
    words = [unquote(it) for it in path.split("/")[3 if path.startswith("/api/") else 4 :]]
    namespace = ""
    if words[:1] == ["namespaces"] and len(words) > 2:
        namespace, words = words[1], words[2:]
    return Address(words[0] if words else "", namespace, *words[1:]), dict(parse_qsl(query))


def is_dry_run(method, path, body):
    """Like the real server, this ignores the query of a DELETE that has a body."""
    return "dryRun" in (body if method == "DELETE" and body else address_of(path)[1])


class Server:
    def __init__(self, timeline):
        self._timeline, self._versions = timeline, itertools.count(1)
        self.objects = {plural: {} for plural in _BY_PLURAL}
        """By plural, then by namespace and name. A stored object is never changed, only replaced."""
        self.gone = {}
        """By UID, when each object went, and what it was then."""

    def get(self, address):
        return self.objects[address.plural].get((address.namespace, address.name))

    def handle(self, method, path, body=None):
        if path in _DISCOVERY:
            return Response(200, _DISCOVERY[path])
        address, query = address_of(path)
        if address.plural == "apiservices":  # so that a dry run finds every kind served by the server itself
            status, reply = 200, {}
        elif address.plural not in self.objects:
            status, reply = 404, {}
        elif method == "POST":
            status, reply = self._create(address, body)
        elif not address.name:
            status, reply = 200, self._list(address, query)
        elif not (obj := self.get(address)):
            status, reply = 404, {"kind": "Status", "details": {"name": address.name}}
        elif method == "GET":
            status, reply = 200, obj
        elif any(obj["metadata"][key] != value for key, value in _preconditions(method, body or {})):
            status, reply = 409, {"kind": "Status", "message": "the object has been modified"}
        elif is_dry_run(method, path, body):
            status, reply = 200, _merged(obj, body) if method == "PATCH" else obj
        elif method == "PATCH":
            status, reply = self._patch(address, obj, body)
        else:
            status, reply = self.delete(address, (body or {}).get("propagationPolicy"))
        return Response(status, msgspec.json.encode(reply))

    def delete(self, address, policy=None):
        if not (obj := self.get(address)):
            return 404, {}
        if "deletionTimestamp" not in obj["metadata"]:
            obj = self._store(address, _merged(obj, {"metadata": {"deletionTimestamp": self._stamp()}}))
            if policy == "Orphan":
                for other, dependent in self._dependents(obj):
                    self._disown(other, dependent, obj)
            if "nodeName" in obj.get("spec", ()):
                self._stop_slowly(address, obj)
            for plural, stored in self.objects.items() if address.plural == "namespaces" else ():
                for namespace, name in [it for it in stored if it[0] == address.name]:
                    self.delete(Address(plural, namespace, name))
        self._reap(address)
        return 200, self.get(address) or {"kind": "Status", "status": "Success"}

    def _stop_slowly(self, address, pod):
        """A finalizer stands in for the kubelet."""
        self._store(address, _merged(pod, {"metadata": {"finalizers": ["example.com/kubelet"]}}))
        stopped = {"metadata": {"finalizers": None}}
        seconds = pod["spec"]["terminationGracePeriodSeconds"]
        self._timeline.after(seconds, lambda: self._patch(address, self.get(address), stopped))

    def _list(self, address, query):
        selector = _selector(query.get("labelSelector"))
        stored = sorted(it for it in self.objects[address.plural].items() if address.namespace in ("", it[0][0]))
        return {"items": [obj for _, obj in stored if selector.matches(obj["metadata"].get("labels", {}))]}

    def _create(self, address, body):
        address = address._replace(name=body["metadata"]["name"])
        home = self.get(Address("namespaces", "", address.namespace))
        if address.namespace and (not home or "deletionTimestamp" in home["metadata"]):
            return 403, {"message": "the namespace is terminating"}
        if self.get(address):
            return 409, {"reason": "AlreadyExists", "message": "it exists already"}
        version, kind = _BY_PLURAL[address.plural]
        metadata = {"uid": f"uid-{next(self._versions)}", "creationTimestamp": self._stamp(), "generation": 1}
        fields = {"apiVersion": version, "kind": kind, "metadata": metadata | {"namespace": address.namespace or None}}
        return 201, self._store(address, _merged(_merged({}, body), fields))

    def _patch(self, address, obj, patch):
        if address.part:
            patch = {"status": patch["status"]}
        new = _merged(obj, patch)
        added = set(new["metadata"].get("finalizers", ())) - set(obj["metadata"].get("finalizers", ()))
        if added and "deletionTimestamp" in obj["metadata"]:
            return 422, {"message": "no new finalizers can be added if the object is being deleted"}
        if new != obj:
            generation = obj["metadata"]["generation"] + (new.get("spec") != obj.get("spec"))
            new = self._store(address, _merged(new, {"metadata": {"generation": generation}}))
            self._reap(address)
        return 200, new

    def _store(self, address, obj):
        obj = _merged(obj, {"metadata": {"resourceVersion": str(next(self._versions))}})
        self.objects[address.plural][address.namespace, address.name] = obj
        return obj

    def _reap(self, address):
        """Removes the object if it is deleted and nothing keeps it, and then what that frees."""
        metadata = (self.get(address) or {}).get("metadata", {})
        if "deletionTimestamp" not in metadata or metadata.get("finalizers"):
            return
        if address.plural == "namespaces" and any(key[0] == address.name for it in self.objects.values() for key in it):
            return
        obj = self.objects[address.plural].pop((address.namespace, address.name))
        self.gone[metadata["uid"]] = self._timeline.time, obj
        for other, dependent in self._dependents(obj):
            if len(dependent["metadata"]["ownerReferences"]) == 1:
                self.delete(other)
            else:
                self._disown(other, dependent, obj)
        self._reap(Address("namespaces", "", address.namespace))

    def _dependents(self, owner):
        return [
            (Address(plural, *key), obj)
            for plural, stored in self.objects.items()
            for key, obj in stored.items()
            if any(it["uid"] == owner["metadata"]["uid"] for it in obj["metadata"].get("ownerReferences", ()))
        ]

    def _disown(self, address, obj, owner):
        others = [it for it in obj["metadata"]["ownerReferences"] if it["uid"] != owner["metadata"]["uid"]]
        self._store(address, _merged(obj, {"metadata": {"ownerReferences": others or None}}))

    def _stamp(self):
        return f"{self._timeline.now():%Y-%m-%dT%H:%M:%SZ}"


class SimulatedKube(Kube):
    """The tests' own client, so that one scene can be built here and on the real server."""

    def __init__(self, server):
        self._server, self._kinds, self.namespace, self.labels = server, {}, "default", {}

    def request(self, method, path, body=None, accept=None):
        return self._server.handle(method, path, body)


def _preconditions(method, body):
    given = body.get("preconditions" if method == "DELETE" else "metadata") or {}
    return [(key, given[key]) for key in ("uid", "resourceVersion") if key in given]


def _merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _merged(result.get(key), value)
    return result


@lru_cache(maxsize=1000)
def _selector(text):
    return Selector.parse(text) if text else Selector()


def _group(api_version):
    group, _, version = api_version.rpartition("/")
    resources = [
        {
            "resource": f"{kind.lower()}s",
            "responseKind": {"kind": kind},
            "scope": "Cluster" if kind == "Namespace" else "Namespaced",
            "verbs": _VERBS,
            "subresources": [{"subresource": "status"}],
        }
        for kind in KINDS[api_version]
    ]
    return {"metadata": {"name": group}, "versions": [{"version": version, "resources": resources}]}


_DISCOVERY = {
    root: msgspec.json.encode(
        {"kind": "APIGroupDiscoveryList", "items": [_group(it) for it in KINDS if ("/" in it) == (root == "/apis")]}
    )
    for root in ("/api", "/apis")
}
