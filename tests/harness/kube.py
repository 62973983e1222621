"""A plain client for arranging and inspecting a cluster. It shares no code with the product."""

import copy
import json
import time

import urllib3

TTL = "cleanup.kyverno.io/ttl"
EXPIRED = "2020-01-01"


def eventually(check, seconds=60):
    """Waits for something that the cluster does in its own time."""
    give_up = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < give_up, f"still not so after {seconds}s"
        time.sleep(0.05)
    return result


class Kube:
    def __init__(self, server, ca_file, token):
        self._server, self._token = server, token
        self._pool = urllib3.PoolManager(ca_certs=str(ca_file), maxsize=16, retries=False, timeout=60)
        self._kinds = {}
        self.namespace, self.labels = "default", {}

    def within(self, namespace, labels=None):
        """A client that defaults to this namespace, and puts `labels` on all that it creates."""
        other = copy.copy(self)
        other.namespace, other.labels = namespace, self.labels if labels is None else labels
        return other

    def request(self, method, path, body=None, accept="application/json"):
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Accept": accept, "Content-Type": content}
        return self._pool.request(method, self._server + path, body=body and json.dumps(body), headers=headers)

    def call(self, method, path, body=None):
        reply = self.request(method, path, body)
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.data[:500]}"
        return reply.json()

    def path(self, kind, name=None, namespace=None):
        if kind not in self._kinds:
            eventually(lambda: kind in self._discover())
        api_version, plural, namespaced = self._kinds[kind]
        place = f"/namespaces/{namespace or self.namespace}" if namespaced else ""
        return f"/{'apis' if '/' in api_version else 'api'}/{api_version}{place}/{plural}" + (
            f"/{name}" if name else ""
        )

    def create(self, kind, name, /, ttl=None, labels=None, annotations=None, metadata=None, manager=None, **fields):
        path = self.path(kind) + (f"?fieldManager={manager}" if manager else "")
        labels = self.labels | (labels or {}) | ({} if ttl is None else {TTL: ttl})
        metadata = {"name": name, "labels": labels, "annotations": annotations} | (metadata or {})
        return self.call(
            "POST", path, {"apiVersion": self._kinds[kind][0], "kind": kind, "metadata": metadata, **fields}
        )

    def get(self, kind, name):
        reply = self.request("GET", self.path(kind, name))
        assert reply.status in (200, 404), reply.data
        return reply.json() if reply.status == 200 else None

    def alive(self, kind, name):
        """It exists, and no one has deleted it."""
        found = self.get(kind, name)
        return bool(found) and "deletionTimestamp" not in found["metadata"]

    def list(self, kind):
        return self.call("GET", self.path(kind))["items"]

    def names(self, kind):
        return sorted(obj["metadata"]["name"] for obj in self.list(kind))

    def patch(self, kind, name, patch):
        return self.call("PATCH", self.path(kind, name) + ("/status" if "status" in patch else ""), patch)

    def label(self, kind, name, labels):
        return self.patch(kind, name, {"metadata": {"labels": labels}})

    def annotate(self, kind, name, annotations):
        return self.patch(kind, name, {"metadata": {"annotations": annotations}})

    def delete(self, kind, name):
        return self.call("DELETE", self.path(kind, name))

    def events(self, reason):
        return [event for event in self.list("Event") if event["reason"] == reason]

    def define(self, kind, group="example.com", scope="Namespaced", **version):
        """A CRD that takes any fields. Defining it again does nothing."""
        plural = f"{kind.lower()[:-1]}ies" if kind.endswith("y") else f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        versions = [{"name": "v1", "served": True, "storage": True, "schema": schema, **version}]
        spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
        self.install({"metadata": {"name": f"{plural}.{group}"}, "spec": spec})

    def install(self, crd):
        reply = self.request("POST", self.path("CustomResourceDefinition"), crd)
        assert reply.status in (201, 409), reply.data
        spec = crd["spec"]
        served = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
        eventually(lambda: self.request("GET", served).status == 200)
        self.path(spec["names"]["kind"])  # waits for discovery

    def undefine(self, name):
        """Deletes a CRD. Until discovery has dropped its kind too, the next test's pass would fail to read that."""
        self.delete("CustomResourceDefinition", name)
        plural, _, group = name.partition(".")

        def served():
            return [it["resource"] for version in self.versions_of(group) for it in version.get("resources", ())]

        eventually(lambda: not self.get("CustomResourceDefinition", name) and plural not in served())

    def versions_of(self, group):
        """What aggregated discovery says about the group."""
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        groups = self.request("GET", "/apis", accept=accept).json()["items"]
        return [version for it in groups if it["metadata"]["name"] == group for version in it["versions"]]

    def account(self, name, *rules, cluster_wide=False):
        """A ServiceAccount with these (verbs, resources) rights. Returns its token."""
        self.create("ServiceAccount", name)
        role, role_name = ("ClusterRole", f"{self.namespace}-{name}") if cluster_wide else ("Role", name)
        granted = [{"apiGroups": ["*"], "verbs": verbs.split(), "resources": kinds.split()} for verbs, kinds in rules]
        self.create(role, role_name, rules=granted)
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": self.namespace}]
        self.create(f"{role}Binding", role_name, subjects=subjects, roleRef={"kind": role, "name": role_name})
        if rules:
            asked = {
                "verb": granted[0]["verbs"][0],
                "resource": granted[0]["resources"][0],
                "namespace": self.namespace,
            }
            review = {"spec": {"user": f"system:serviceaccount:{self.namespace}:{name}", "resourceAttributes": asked}}
            eventually(lambda: self.call("POST", self.path("SubjectAccessReview"), review)["status"]["allowed"])
        return self.token(name)

    def token(self, account):
        return self.call("POST", self.path("ServiceAccount", account) + "/token", {"spec": {}})["status"]["token"]

    def _discover(self):
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, accept=accept).json()["items"]:
                for version in group["versions"]:
                    api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for it in version.get("resources", ()):
                        entry = (api_version, it["resource"], it["scope"] == "Namespaced")
                        self._kinds.setdefault(it["responseKind"]["kind"], entry)
        return self._kinds
