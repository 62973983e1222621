"""Clusters with many namespaces, where a cost for each namespace and kind would show."""

import json
import subprocess

from tests.benchmarks import clusters
from tests.benchmarks.floor import DUE, each
from tests.benchmarks.measuring import compare
from tests.harness.cli import SWEEPER
from tests.harness.servers import Proxy

SCAN = ("scan", "-A", "--older-than", "0s")


def _add_namespaces(api, prefix, numbers):
    each(lambda number: api.call("POST", "/api/v1/namespaces", {"metadata": {"name": f"{prefix}-{number}"}}), numbers)


def _in(namespace, body):
    return body | {"metadata": body["metadata"] | {"namespace": namespace}}


def namespaces(cluster, options):
    """A scan, and a plan with the config that it prints. There are 140 empty CRDs, and three objects a namespace."""
    api, config, present = cluster.api, cluster.plane.folder / "scanned.yaml", 0
    clusters.add_kinds(api, range(100, 140))
    for count in (options.scaled(2000), options.scaled(10_000)):
        _add_namespaces(api, "team", range(present, count))
        bodies = (_in(f"team-{n // 3}", clusters.manifest("plain", n, None)) for n in range(3 * present, 3 * count))
        each(lambda body: clusters.create(api, body), bodies)
        cluster.settle()
        config.write_bytes(subprocess.check_output([SWEEPER, *SCAN, "-o", "config"], env=cluster.env))
        commands = {
            "scan": (SWEEPER, *SCAN, "-o", "json"),
            "plan with its config": (SWEEPER, "plan", "-A", "--config", config, "-o", "json"),
        }
        compare(f"{count:,} namespaces", commands, 1, cluster=cluster)
        present = count


def few_referrers(cluster, options):
    """The bytes that a pass reads for held Secrets in 20 of 500 namespaces, beside the list of all 10,000 Pods."""
    api, plane, count = cluster.api, cluster.plane, options.scaled(10_000)
    _add_namespaces(api, "bench", range(clusters.NAMESPACES, 500))
    clusters.add_pods(api, count, namespaces=500)
    secrets = [_in(f"bench-{n}", clusters.manifest("credentials", 1, DUE)) for n in range(20)]
    for number, secret in enumerate(secrets):
        secret["metadata"]["name"] = f"credentials-{number}"
        clusters.create(api, secret)
    every_pod = len(plane.admin.request("GET", "/api/v1/pods").data)
    with Proxy(plane) as proxy:
        read = []
        proxy.on("GET", "", lambda _, forward: read.append(len((reply := forward()).body)) or reply, float("inf"))
        kubeconfig = plane.write_kubeconfig(plane.folder / "counted", server=proxy.url)
        command = (SWEEPER, "plan", "-A", "-o", "json", "--kubeconfig", kubeconfig)
        assert json.loads(subprocess.check_output(command, env=cluster.env))["summary"]["held"] == len(secrets)
    print(f"\nA plan reads {sum(read):,} bytes: {sum(read) / every_pod:.2f} times the list of all {count:,} Pods.")
