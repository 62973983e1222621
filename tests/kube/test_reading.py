"""What the client asks the API server for, and what a pass loads to do that."""

import subprocess
import sys

from sweeper.kube.api import Api
from sweeper.kube.cluster import Cluster
from sweeper.kube.kubeconfig import find_context
from sweeper.kube.wire import Wire
from sweeper.model.lookup import Query
from sweeper.system.deadline import Deadline


def test_a_name_without_a_namespace_is_found_in_each_namespace_with_one_request(kube, sweeper, proxy, tmp_path):
    name = kube.namespace
    for client in (kube, kube.within("default")):
        client.create("ConfigMap", name)
    kube.create("ConfigMap", "another")
    context, deadline = find_context(tmp_path / "kubeconfig", None, None), Deadline(60)
    cluster = Cluster(Api(context, Wire(context, deadline, 1), deadline, 1, None), deadline.clock)
    config_maps = cluster.catalog.named("configmaps")

    found = cluster.read_one(Query(config_maps, name=name))
    assert sorted((obj.namespace, obj.name) for obj in found) == [("default", name), (name, name)]
    assert len(proxy.seen("GET", "configmaps")) == 1
    assert cluster.read_one(Query(config_maps, name=f"{name},metadata.namespace=default")) == []


def test_a_quiet_pass_loads_nothing_that_only_some_passes_need(kube, sweeper):
    command = [sys.executable, "-X", "importtime", "-m", "sweeper", "run", "--yes"]
    done = subprocess.run(command, env=sweeper.environment, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    libraries = {"kubernetes", "yaml", "lark", "celpy", "re2", "rich", "prometheus_client", "dateutil", "subprocess"}
    ours = {f"sweeper.{name}" for name in ("kube.helm", "kube.manifests", "sweep.executor", "explain", "check")}
    assert "sweeper.kube.api" in loaded and loaded & (libraries | ours) == set()
