"""Makes decisions in this process about manifests, as `plan -f` does."""

import json

from sweeper.config.parse import parse_config
from sweeper.decide.judge import candidates, judge
from sweeper.decide.pipelines import SWEEP
from sweeper.decide.world import Missing, Settings, World
from sweeper.kube.manifests import Manifests
from sweeper.model.lookup import Query, Reading, Unknown
from tests.harness.kube import TTL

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


class Decisions:
    def __init__(self, folder, manifests, config=None, unreadable=None, **settings):
        """`unreadable` gives the reason for which lookups of a resource fail, or is a function of the lookup."""
        (path := folder / "objects.json").write_text(json.dumps({"kind": "List", "items": list(manifests)}))
        self._reader, self.readings = Manifests([path], None), {}
        self._failure = unreadable if callable(unreadable) else lambda it: (unreadable or {}).get(it.resource.name)
        parsed = parse_config(json.dumps(config or {}).encode(), "config", self._reader.catalog)
        self.world = World(Settings(self._reader.catalog, parsed, **settings), self._reader.now(), self.readings)

    def settle(self, decision):
        while True:
            try:
                return decision(self.world)
            except Missing as missing:
                for query in missing.queries:
                    reason = self._failure(query)
                    self.readings[query] = Reading(Unknown(reason, "no") if reason else self._reader.read_one(query))
                self.world.retry_missing()

    def object(self, body):
        resource = self.world.catalog.of_kind(body["apiVersion"], body["kind"])
        [found] = self._reader.read_one(Query(resource, body["metadata"].get("namespace"), body["metadata"]["name"]))
        return found

    @property
    def verdicts(self):
        """By name, for each object that has a deadline."""
        found = self.settle(lambda world: [judge(it, SWEEP, world) for it in candidates(SWEEP, world).objects])
        return {verdict.obj.name: verdict for verdict in found if verdict.item}

    @property
    def reasons(self):
        return {name: verdict.item.reason for name, verdict in self.verdicts.items()}

    def message(self, name):
        return self.verdicts[name].item.message

    @property
    def unchecked(self):
        return {(it.resource, it.check) for it in self.world.unchecked}
