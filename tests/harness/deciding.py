"""Makes decisions in this process, with the real planner."""

import gzip
import json
import math
from base64 import b64encode
from functools import cached_property

from msgspec.structs import replace

from sweeper.config.parse import parse_config
from sweeper.decide import guards
from sweeper.decide.pipelines import SWEEP
from sweeper.decide.world import Settings
from sweeper.kube.manifests import Manifests
from sweeper.model.lookup import Query, Reading, Unknown
from sweeper.model.plan import Limits
from sweeper.model.report import STATES
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.system.clock import Clock
from sweeper.system.deadline import Deadline
from tests.harness.kube import EXPIRED, TTL

_HOLDING = {guard.name for guard in guards.ALL} | {"ReferencesUnknown", "RuleError", "DisruptionBudget"}
_API_VERSIONS = {
    "apps/v1": "Deployment ReplicaSet StatefulSet",
    "batch/v1": "Job",
    "coordination.k8s.io/v1": "Lease",
    "example.com/v1": "Widget Database",
    "networking.k8s.io/v1": "Ingress IngressClass",
    "rbac.authorization.k8s.io/v1": "ClusterRole RoleBinding",
    "storage.k8s.io/v1": "StorageClass",
}


def manifest(kind, name, ttl=None, *, owners=(), namespace="shop", labels=None, metadata=None, **fields):
    """`kind` is a Kind, or GROUP/VERSION/Kind. The first of `owners` is the controller."""
    api_version, _, kind = kind.rpartition("/")
    api_version = api_version or next((it for it, kinds in _API_VERSIONS.items() if kind in kinds.split()), "v1")
    head = {"name": name, "namespace": namespace, "uid": f"{kind}-{name}", "ownerReferences": []}
    head["labels"] = (labels or {}) | ({TTL: ttl} if ttl else {})
    made = {"apiVersion": api_version, "kind": kind, "metadata": head | (metadata or {}), **fields}
    for owner in owners:
        own(owner, made)
    return made


def own(owner, dependent):
    references = dependent["metadata"]["ownerReferences"]
    names = {key: owner["metadata"][key] for key in ("name", "uid")}
    references.append({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": not references} | names)


def release(name, *members, ttl=EXPIRED, namespace="shop", status="deployed", **stored):
    """A Helm release: the Secret that stores it, and then its objects, with the annotations that Helm gives them."""
    record = revision(name, 1, *members, ttl=ttl, namespace=namespace, status=status, **stored)
    owner = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}
    for member in members:
        member["metadata"]["annotations"] = owner | member["metadata"].get("annotations", {})
    return [record, *members]


def revision(name, number, *members, ttl=None, namespace="shop", status="deployed", labels=None, info=None, **stored):
    """The Secret that stores one revision. `info` and `stored` are further fields of Helm's record."""
    info = {"first_deployed": "2019-01-01T00:00:00Z", "status": status} | (info or {})
    stored = {"info": info, "namespace": namespace, "manifest": "\n---\n".join(map(json.dumps, members))} | stored
    data = {"release": b64encode(b64encode(gzip.compress(json.dumps(stored).encode()))).decode()}
    labels = {"owner": "helm", "name": name, "status": status, "version": str(number)} | (labels or {})
    return manifest(
        "Secret", f"sh.helm.release.v1.{name}.v{number}", ttl, namespace=namespace, labels=labels, data=data
    )


class Answers:
    """A reader whose answers come from a function of the lookup. Each reading is stamped with the clock's time."""

    def __init__(self, catalog, now, answer, clock=None):
        self.catalog, self.now, self.read_one, self.clock = catalog, now, answer, clock or Clock()
        self.requests, self.allows_samples = [], False

    def read(self, queries):
        return [Reading(self._answer(query), *[self.clock.monotonic()] * 2) for query in queries]

    def _answer(self, query):
        if not (self.allows_samples or query.full or query.projection) and query.at_most in (50, 500):
            return Unknown("TooLong", "so that a test sees each lookup that the decisions make")
        self.requests.append(query)
        return self.read_one(query)


def planner_for(reader, config=None, at=None, **settings):
    """Returns the planner and its snapshot. `config` is a dict or YAML text."""
    text = config if isinstance(config, str) else json.dumps(config or {})
    snapshot = Snapshot(reader, reader.clock)
    settings = Settings(reader.catalog, parse_config(text.encode(), "config", reader.catalog), **settings)
    return Planner(snapshot, settings, Deadline(math.inf, reader.clock), at), snapshot


def _as_a_server_would(files, query):
    """Files always have whole objects. A server sends a body only if it is asked for one."""
    found = files.read_one(replace(query, projection=None))
    if not query.full:
        head = ("apiVersion", "kind", "metadata")
        found = [
            replace(obj, body=None, head={key: obj.body[key] for key in head} if query.head else None) for obj in found
        ]
    return [kept for kept in map(query.projection.reduce, found) if kept is not None] if query.projection else found


class Decisions:
    """The decisions about some manifests, as if they were a cluster."""

    def __init__(self, folder, manifests, config=None, unreadable=None, *, clock=None, **settings):
        """`unreadable` gives the reason for which lookups of a resource fail, or is a function of the lookup."""
        (path := folder / "objects.json").write_text(json.dumps({"kind": "List", "items": list(manifests)}))
        self._files = files = Manifests([path], None)
        failure = unreadable if callable(unreadable) else lambda query: (unreadable or {}).get(query.resource.name)

        def answer(query):
            return Unknown(reason, "no") if (reason := failure(query)) else _as_a_server_would(files, query)

        reader = Answers(files.catalog, files.now, answer, clock)
        self.planner, self.snapshot = planner_for(reader, config, **settings)
        self.requests, self.settle = reader.requests, self.planner.settle

    @property
    def world(self):
        return self.settle(lambda world: world)

    def object(self, body):
        resource = self._files.catalog.of_kind(body["apiVersion"], body["kind"])
        [found] = self._files.read_one(Query(resource, body["metadata"].get("namespace"), body["metadata"]["name"]))
        return found

    def plan(self, **limits):
        plan = self.planner.plan(SWEEP, Limits(**limits))
        assert not plan.gaps.stopped, plan.gaps.stopped
        crashes = [it.item.message for it in plan.verdicts.values() if it.item and it.item.reason == "InternalError"]
        assert not crashes, crashes
        for item in filter(None, (verdict.item for verdict in plan.verdicts.values())):
            assert item.state in STATES and (
                item.reason not in _HOLDING or (item.state in ("held", "terminating") and item.message)
            ), item
        return plan

    @cached_property
    def verdicts(self):
        """By name, for each object that has a deadline."""
        return {verdict.obj.name: verdict for verdict in self.plan().verdicts.values() if verdict.item}

    @property
    def reasons(self):
        return {name: verdict.item.reason for name, verdict in self.verdicts.items()}

    def message(self, name):
        return self.verdicts[name].item.message

    @property
    def unchecked(self):
        return {(it.resource, it.check) for it in self.world.unchecked}
