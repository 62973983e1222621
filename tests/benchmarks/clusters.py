"""What the benchmarks' clusters and dumps hold."""

import yaml

from tests.benchmarks.floor import DUE, LABEL, each
from tests.harness import objects

NAMESPACES, LIVE = 100, "520w"


def add_kinds(api, plane):
    def define(number):
        plane.admin.define(f"Thing{number}", f"g{number % 20}.bench.example.com")

    each(define, range(100))
    each(lambda n: api.call("POST", "/api/v1/namespaces", {"metadata": {"name": f"bench-{n}"}}), range(NAMESPACES))


def manifest(prefix, number, ttl):
    """Half are ConfigMaps and half are Secrets, of 2 kB each."""
    kind, field = ("Secret", "stringData") if number % 2 else ("ConfigMap", "data")
    labels = {"app": f"app-{number % 50}"} | ({LABEL: ttl} if ttl else {})
    metadata = {"name": f"{prefix}-{number}", "namespace": f"bench-{number % NAMESPACES}", "labels": labels}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, field: {"payload": "x" * 2000}}


def create(api, body):
    root = "/apis" if "/" in body["apiVersion"] else "/api"
    api.call(
        "POST", f"{root}/{body['apiVersion']}/namespaces/{body['metadata']['namespace']}/{body['kind'].lower()}s", body
    )


def add(api, prefix, count, ttl=None):
    each(lambda number: create(api, manifest(prefix, number, ttl)), range(count))


def add_conditional_ttls(api, count):
    """Each has two named targets and a condition that is false."""

    def add_one(number):
        names = [f"{role}-{number}" for role in ("app", "db")]
        place = {"namespace": f"bench-{number % NAMESPACES}"}
        for name in names:
            create(
                api,
                {
                    "apiVersion": "v1",
                    "kind": "ConfigMap",
                    "metadata": place | {"name": name},
                    "data": {"state": "busy"},
                },
            )
        targets = [objects.target(name.partition("-")[0], name=name, include=True) for name in names]
        spec = {"ttl": "0s", "targets": targets, "conditions": ['app.data.state == "idle" && db.data.state == "idle"']}
        create(
            api,
            {
                "apiVersion": "cleaner.vtex.io/v1alpha1",
                "kind": "ConditionalTTL",
                "metadata": place | {"name": f"c-{number}"},
                "spec": spec,
            },
        )

    each(add_one, range(count))


def add_strangers(api, count):
    """ConfigMaps that come before the ConditionalTTLs' targets in every namespace's list."""

    def add_one(number):
        metadata = {"name": f"a-stranger-{number}", "namespace": f"bench-{number % NAMESPACES}"}
        create(api, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})

    each(add_one, range(count))


def add_pods(api, count):
    """No two name the same ConfigMap or Secret, which is the worst case for memory."""

    def add_one(number):
        spec = objects.mounting(f"settings-{number}")
        spec["containers"][0] |= {
            "envFrom": [{"secretRef": {"name": f"credentials-{number}"}}],
            "env": [{"name": f"VARIABLE_{n}", "value": "x" * 40} for n in range(20)],
        }
        metadata = {"name": f"pod-{number}", "namespace": f"bench-{number % NAMESPACES}"}
        create(api, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    each(add_one, range(count))


def write_dump(path, count):
    """As `kubectl get -o yaml` prints it; a tenth is due."""
    with open(path, "w") as file:
        file.write("apiVersion: v1\nkind: List\nitems:\n")
        for number in range(count):
            yaml.dump([manifest("dumped", number, LIVE if number % 10 else DUE)], file, yaml.CSafeDumper)
    return path
