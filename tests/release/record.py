"""Records what the installed version stores and offers: python -m tests.release.record FOLDER"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness import objects
from tests.harness.cli import Sweeper
from tests.harness.control_plane import control_plane
from tests.harness.kube import EXPIRED
from tests.harness.objects import target
from tests.harness.servers import Response, Sink
from tests.release import offered

NAMESPACE, SINK = "recorded", "http://sink.invalid"
CONFIG = {
    "warnBefore": "876000h",
    "rules": [{"name": "idle", "resource": "configmaps", "selector": "env=preview", "ttl": "36500d"}],
    "backfill": [{"resource": "configmaps", "selector": "filled", "labels": {"team": "object.data.team"}}],
    "references": [{"target": "leases.coordination.k8s.io", "from": "pods", "name": "'lock'", "finalizer": True}],
}
KINDS = ("ConfigMap", "Secret", "Lease", "Pod", "ConditionalTTL")


def saved_plan(kube, sweeper, folder):
    kube.create("ConfigMap", "due", EXPIRED)
    kube.create("ConfigMap", "unmarked", labels={"env": "preview"})
    kube.create("ConfigMap", "unfilled", labels={"filled": "yes"}, data={"team": "shop"})
    kube.create("ConfigMap", "soon", "2100-01-01")
    kube.create("ConfigMap", "target")
    kube.create("Lease", "lock")
    kube.create("Pod", "holder", spec=objects.pod())
    kube.create("ConditionalTTL", "met", spec={"ttl": "-1s", "targets": [target("target")]})
    kube.create("ConditionalTTL", "unmet", spec={"ttl": "-1s", "conditions": ["false"], "retry": {"period": "876000h"}})
    _save(folder / "before-plan.json", _everything(kube))
    (folder / "plan.json").write_text(sweeper.plan(config=CONFIG).out)


def marks(kube, sweeper, folder):
    sweeper.run("--metrics-file", folder / "metrics.prom", config=CONFIG)
    sweeper("extend", "configmap/unfilled", "36500d")
    _save(folder / "marked.json", _everything(kube))


def teardowns(kube, sweeper, folder):
    """One stopped at its targets, and one at its sink."""
    with Sink() as sink:
        sink.response = Response(500)
        kube.create("ConfigMap", "left")
        kube.create("Secret", "gone")
        kube.create("ConditionalTTL", "at-targets", spec={"ttl": "-1s", "targets": [target("left")]})
        spec = {"ttl": "-1s", "targets": [target("gone", "Secret")], "cloudEventSink": sink.url}
        kube.create("ConditionalTTL", "at-sink", spec=spec)
        kube.account("limited", ("*", "conditionalttls conditionalttls/status secrets"), ("get list", "*"))
        sweeper.run("-r", "cttl", "--as", f"system:serviceaccount:{kube.namespace}:limited", code=4)
        _save(folder / "half-torn-down.json", json.loads(json.dumps(_everything(kube)).replace(sink.url, SINK)))


def backups(kube, sweeper, folder):
    kube.create("Secret", "db", EXPIRED, stringData={"password": "hunter2"})
    kube.create("Namespace", whole := f"{kube.namespace}-whole", EXPIRED)
    kube.within(whole).create("ConfigMap", "settings", data={"a": "1"})
    kube.within(whole).create("Deployment", "web", spec=objects.workload())
    kube.within(whole).create("Service", "web", spec={"ports": [{"port": 80}]})
    kube.create("ClusterRole", f"{kube.namespace}-reader", EXPIRED)
    sweeper.run("-A", "-r", "secrets,namespaces,clusterroles", "--backup-dir", "saved")
    shutil.copytree(sweeper.folder / "saved", folder / "backups")


def _everything(kube):
    found = [obj | {"kind": kind} for kind in KINDS for obj in kube.list(kind)]
    for obj in found:
        obj["metadata"].pop("managedFields", None)
    return found


def _save(path, value):
    path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")


def main(folder):
    (folder := Path(folder).absolute()).mkdir()
    _save(folder / "offered.json", offered.now())
    _save(folder / "config.json", CONFIG)
    with control_plane() as plane, TemporaryDirectory() as scratch:
        plane.admin.install(objects.CRD)
        for name, steps in {"": (saved_plan, marks), "-torn": (teardowns,), "-saved": (backups,)}.items():
            kube = plane.admin.within(NAMESPACE + name)
            kube.create("Namespace", kube.namespace)
            kubeconfig = plane.write_kubeconfig(Path(scratch, "kubeconfig"), namespace=kube.namespace)
            for step in steps:
                step(kube, Sweeper(plane.environment(kubeconfig), Path(scratch)), folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
