"""The memory that the search for use takes among many custom resources."""

import json

from tests.benchmarks import clusters
from tests.benchmarks.floor import DUE, each
from tests.benchmarks.measuring import compare
from tests.harness.cli import SWEEPER

LIMIT_MIB = 150
KINDS, KINDS_IN_USE = 300, 40


def _custom_resource(number):
    """About 2 kB. No two name the same objects, which is the worst case for memory."""
    settings = [{"name": f"SETTING_{n}", "value": f"value-{n}-of-a-typical-length"} for n in range(20)]
    pod = {
        "serviceAccountName": f"robot-{number}",
        "containers": [{"name": "main", "image": f"example.com/app:{number}", "env": settings}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{number}"}}],
    }
    spec = {"auth": {"existingSecret": f"credentials-{number}"}, "configMapRef": f"settings-{number}", "template": pod}
    kind = number % KINDS_IN_USE
    metadata = {"name": f"thing-{number}", "namespace": f"bench-{number % clusters.NAMESPACES}"}
    return {
        "apiVersion": f"g{kind % 20}.bench.example.com/v1",
        "kind": f"Thing{kind}",
        "metadata": metadata,
        "spec": spec,
    }


def custom_resources(cluster, options):
    """300 custom kinds and 20,000 custom resources. Each namespace has two expired Secrets, of which one is in use."""
    api, count = cluster.api, options.scaled(20_000)
    clusters.add_kinds(api, range(100, KINDS))
    keep_every_field = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    for kind in range(KINDS_IN_USE):
        path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/thing{kind}s.g{kind % 20}.bench.example.com"
        crd = api.call("GET", path)
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = keep_every_field
        api.call("PUT", path, crd)
    cluster.settle()
    each(lambda number: clusters.create(api, _custom_resource(number)), range(count))
    for number in range(clusters.NAMESPACES):
        for name in (f"credentials-{number}", "forgotten"):
            secret = clusters.manifest("", 1, DUE)
            secret["metadata"] |= {"name": name, "namespace": f"bench-{number}"}
            clusters.create(api, secret)
    cluster.settle()

    rule = {"name": "unused", "resource": "serviceaccounts", "unused": True, "ttl": "7d"}
    (config := cluster.plane.folder / "unused.json").write_text(json.dumps({"rules": [rule]}))
    clusters.create(
        api, {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "idle", "namespace": "bench-0"}}
    )
    plan = (SWEEPER, "plan", "-A", "-o", "json")
    title = f"{KINDS} custom kinds, {count:,} custom resources"
    plans = {"plan": plan, "plan, with `unused`": (*plan, "--config", config)}
    figures = compare(title, plans, 1, clusters.NAMESPACES, cluster)
    figures |= compare(title, {"scan": (SWEEPER, "scan", "-A", "--older-than", "0s", "-o", "json")}, 1, None, cluster)
    assert max(figure.mib for figure in figures.values()) < LIMIT_MIB, f"the limit is {LIMIT_MIB} MiB"
