"""Records what the installed version stores and offers. In a release's checkout: python -m tests.release.record FOLDER

Each release was recorded with the scenes that this file had then, so an older folder has fewer files and objects.
"""

import json
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.chart.support import CHART, render
from tests.harness import docs, objects
from tests.harness.cli import ROOT, Sweeper
from tests.harness.control_plane import CONTROLLERS, control_plane
from tests.harness.kube import EXPIRED, TTL
from tests.harness.objects import target
from tests.harness.servers import Response, Sink
from tests.release import offered, record_bucket, record_deadlines, record_volumes

NAMESPACE, SINK = "recorded", "http://sink.invalid"
ABSENT = "widgets.absent.example.org"
CONFIG = {
    "clusterName": "staging",
    "protect": {
        "defaults": True,
        "namespaces": ["prod-*"],
        "resources": ["persistentvolumeclaims"],
        "ignoreUnreadable": ["*.example.com"],
        "along": "default",
    },
    "builtinReferences": True,
    "references": [
        {"target": "leases.coordination.k8s.io", "from": "pods", "name": "'lock'", "finalizer": True},
        {"target": "secrets", "from": ABSENT, "optional": True, "when": "has(object.spec)", "refs": "object.spec.refs"},
        {"target": "secrets", "from": ABSENT, "optional": True, "paths": ["spec.**.name"], "namespace": "'*'"},
    ],
    "backfill": [
        {"resource": "configmaps", "selector": "filled", "labels": {"team": "object.data.team"}},
        {
            "resource": "configmaps",
            "optional": True,
            "selector": "points",
            "when": "has(object.data)",
            "referenced": "[{'kind': 'ConfigMap', 'name': object.data.to}]",
            "append": {"used-by": "object.metadata.name"},
        },
    ],
    "rules": [
        {
            "name": "idle",
            "resource": "configmaps",
            "selector": "env=preview",
            "ttl": "36500d",
            "propagationPolicy": "Foreground",
        },
        {
            "name": "old builds, without a runner",
            "description": "Keeps the newest build of each branch.",
            "resources": ["configmaps", ABSENT],
            "optional": True,
            "selector": "branch",
            "namespaceSelector": "env!=prod",
            "related": [{"name": "runners", "resource": "pods", "labels": "{'role': 'runner'}", "optional": True}],
            "when": "size(runners) == 0",
            "keepNewest": {"count": 1, "by": "object.metadata.labels.branch"},
            "ttl": "70000d",
        },
        {"name": "unused", "resource": "secrets", "selector": "scratch", "unused": True, "ttl": "36500d"},
        {"name": "dated", "resource": "configmaps", "selector": "dated", "from": "object.data.since", "ttl": "1s"},
    ],
    "holds": [
        {"name": "frozen", "resource": "configmaps", "selector": "frozen", "message": "ask the shop team first"},
        {"name": "prod", "resources": [ABSENT], "optional": True, "namespaceSelector": "env=prod", "when": "true"},
    ],
    "compat": ["kube-janitor", "k8s-ttl-controller"],
    "renewFrom": ["sweeper/renewed-at", "example.com/deployed-at"],
    "helmReleases": True,
    "helmTimeout": "90s",
    "warnBefore": "876000h",
    "notify": [
        {"format": "slack", "urlFromEnv": "SLACK_URL", "mentions": True},
        {"format": "cloudevents", "urlFromEnv": "EVENTS_URL", "events": ["warning"], "when": "has(object.metadata)"},
    ],
    "conditionalTTL": {
        "allow": ["emptySelector", "clusterScoped", "secretConditions"],
        "sinks": ["http://127.0.0.1:*"],
        "serviceAccount": "tenant",
        "giveUpAfter": "2h",
    },
}
CHART_VALUES = {
    "dryRun": False,
    "resources": ["configmaps", "secrets", "deployments"],
    "config": {"helmReleases": True, "rules": [{"name": "idle", "resource": "deployments", "ttl": "7d"}]},
    "wait": True,
    "backupClaim": "backups",
    "backupKeep": "30d",
    "backupRecipients": ["age139nh56mlq864dvctum6qp5td9n8xjzvgum6um59j34d53wqjqqtsakheqr"],
    "backupPlaintext": False,
    "keepVolumes": "14d",
    "publishPolicy": True,
    "policyReaders": ["system:authenticated"],
    "maxDeletionsPerNamespace": 100,
    "metrics": {"pushgateway": "http://pushgateway.invalid:9091"},
    "prometheusRule": {"enabled": True},
    "admissionPolicy": {"enabled": True},
}
POLICY_VALUES = CHART_VALUES | {
    "namespaces": ["shop", "shop-prod"],
    "excludeNamespaces": ["*-prod"],
    "resources": ["configmaps", "secrets", "persistentvolumeclaims"],
    "excludeResources": ["secrets"],
    "selector": "!elsewhere",
    "config": {"holds": [{"name": "frozen", "resource": "configmaps", "selector": "frozen"}]},
    "admissionPolicy": {"enabled": False},
}
KINDS = ("ConfigMap", "Secret", "Lease", "Pod", "ConditionalTTL")
TEARDOWN_FINALIZERS = ["cleaner.vtex.io/target-finalizer", "cleaner.vtex.io/release-finalizer"]


def prepare(kube, sweeper, sink):
    """Provides the ServiceAccount and the receivers that CONFIG names."""
    kube.account("tenant", ("*", "*"))
    sweeper.environment |= {"SLACK_URL": f"{sink.url}/slack", "EVENTS_URL": f"{sink.url}/events"}


def earlier_pass(plane, kube, sweeper, sink, folder):
    """Leaves a mark and a finalizer for the plan to remove, and a warning that only Slack has received."""
    kube.create("ConfigMap", "promoted", labels={"env": "preview"})
    kube.create("Lease", "released")
    sweeper.run(config=CONFIG)
    kube.create("ConfigMap", "half-warned", "2100-01-01")
    sink.response = lambda request: Response(200 if request.path == "/slack" else 500)
    sweeper.run(config=CONFIG, code=4)
    sink.response = Response(200)
    kube.label("ConfigMap", "promoted", {"env": "prod"})
    kube.delete("Lease", "released")


def saved_plan(plane, kube, sweeper, sink, folder):
    kube.create("ConfigMap", "due", EXPIRED)
    kube.create("ConfigMap", "janitors", annotations={"janitor/expires": EXPIRED})
    kube.create("ConfigMap", "frozen", EXPIRED, labels={"frozen": "yes"})
    objects.install_release(plane, sweeper.folder, kube.namespace, "shop", f"--labels={TTL}={EXPIRED}")
    kube.create("ConfigMap", "unmarked", labels={"env": "preview"})
    for name in ("build-1", "build-2"):
        kube.create("ConfigMap", name, labels={"branch": "main"})
    for name, team in {"unfilled": "shop", "drifted": "shop", "unfillable": "no label value"}.items():
        kube.create("ConfigMap", name, labels={"filled": "yes"}, data={"team": team})
    kube.create("ConfigMap", "pointed-at", labels={"used-by": "earlier"})
    kube.create("ConfigMap", "pointer", labels={"points": "yes"}, data={"to": "pointed-at"})
    kube.create("ConfigMap", "soon", "2100-01-01")
    kube.create("ConfigMap", "target")
    kube.create("Lease", "lock")
    kube.create("Pod", "holder", spec=objects.pod())
    unmet = {"ttl": "-1s", "conditions": ["false"], "retry": {"period": "876000h"}}
    kube.create("ConditionalTTL", "met", spec={"ttl": "-1s", "targets": [target("target")]})
    kube.create("ConditionalTTL", "unmet", spec=unmet)
    kube.create("ConditionalTTL", "young", spec={"ttl": "2000000h"})
    # A pass that is killed as it begins a teardown leaves such finalizers and such a status.
    kube.create("ConditionalTTL", "armed", metadata={"finalizers": TEARDOWN_FINALIZERS}, spec=unmet)
    kube.patch("ConditionalTTL", "armed", {"status": {"evaluationTime": "2020-01-01T00:00:00Z"}})
    (folder / "plan.json").write_text(sweeper.plan(config=CONFIG).out)
    kube.patch("ConfigMap", "drifted", {"data": {"team": "other"}})  # The plan did not show this value.
    _save(folder / "before-plan.json", _everything(kube))
    sweeper.run("--plan", folder / "plan.json", config=CONFIG)
    _save(folder / "after-plan.json", _everything(kube))


def marks(plane, kube, sweeper, sink, folder):
    sweeper.run("--metrics-file", folder / "metrics.prom", config=CONFIG)
    sweeper("extend", "configmap/unfilled", "36500d")
    _save(folder / "marked.json", _everything(kube))


def stripped_finalizers(plane, kube, sweeper, sink, folder):
    kube.create("Lease", "spare", metadata={"finalizers": ["example.com/other"]})
    sweeper.run(config=CONFIG)
    kube.delete("Lease", "lock")
    _save(folder / "before-stripping.json", _everything(kube, ["Lease", "Pod"]))
    (folder / "stripping.json").write_text(sweeper("remove-finalizers", "--dry-run", "-o", "json").out)


def teardowns(plane, kube, sweeper, sink, folder):
    """One stopped at its targets, and one at its sink."""
    sink.response = Response(500)
    kube.create("ConfigMap", "left")
    kube.create("Secret", "gone")
    kube.create("ConditionalTTL", "at-targets", spec={"ttl": "-1s", "targets": [target("left")]})
    spec = {"ttl": "-1s", "targets": [target("gone", "Secret")], "cloudEventSink": sink.url}
    kube.create("ConditionalTTL", "at-sink", spec=spec)
    kube.account("limited", ("*", "conditionalttls conditionalttls/status secrets"), ("get list", "*"))
    sweeper.run("-r", "cttl", "--config", "none", "--as", f"system:serviceaccount:{kube.namespace}:limited", code=4)
    _save(folder / "half-torn-down.json", json.loads(json.dumps(_everything(kube)).replace(sink.url, SINK)))


def backups(plane, kube, sweeper, sink, folder):
    kube.create("ConfigMap", "dated", labels={"dated": "yes"}, data={"since": "2020-01-01T00:00:00Z"})
    kube.create("Secret", "db", EXPIRED, stringData={"password": "hunter2"})
    kube.create("Namespace", whole := f"{kube.namespace}-whole", EXPIRED)
    kube.within(whole).create("ConfigMap", "settings", data={"a": "1"})
    kube.within(whole).create("Deployment", "web", spec=objects.workload())
    kube.within(whole).create("Service", "web", spec={"ports": [{"port": 80}]})
    kube.create("ClusterRole", f"{kube.namespace}-reader", EXPIRED)
    owner = kube.create("ConfigMap", "owner", EXPIRED)
    child = kube.create("ConfigMap", "child", metadata=objects.owned_by(owner), data={"b": "2"})
    kube.create("Secret", "grandchild", metadata=objects.owned_by(child), stringData={"c": "3"})
    for _ in range(2):
        objects.install_release(plane, sweeper.folder, kube.namespace, "shop", f"--labels={TTL}={EXPIRED}")
    kube.create("ConfigMap", "target", data={"d": "4"})
    kube.create("ConditionalTTL", "met", spec={"ttl": "-1s", "targets": [target("target")]})
    time.sleep(2)  # for the TTL of the rule "dated"
    sweeper.run("--backup-dir", "backups", config=CONFIG)
    sweeper.run("-A", "-r", "namespaces,clusterroles", "--backup-dir", "backups")
    # This object is saved, but its delete is refused, so its backup gets a .not-deleted note.
    kube.create("ConfigMap", "refused", EXPIRED)
    kube.account("reader", ("get list", "*"), cluster_wide=True)
    sweeper.run("--backup-dir", "backups", "--as", f"system:serviceaccount:{kube.namespace}:reader", code=4)
    shutil.copytree(sweeper.folder / "backups", folder / "backups")
    queries = ("", "secret/grandchild cm/shop-app helm/shop deploy/web")
    _save(folder / "history.json", {it: sweeper("history", "backups", *it.split(), "-ojson").report for it in queries})


def chart(scratch, folder):
    """An upgrade with --reuse-values takes only the values from the old chart, so its templates are not kept."""
    shutil.copy(CHART / "values.yaml", folder)
    rendered = render(scratch, CHART_VALUES)
    kept = {kind: rendered[kind] for kind in ("CronJob", "ClusterRole")}
    names = {kind: obj["metadata"]["name"] for kind, obj in rendered.items()}
    _save(folder / "rendered.json", {"values": CHART_VALUES, "names": names, "objects": kept})
    published = render(scratch, POLICY_VALUES, "--show-only=templates/policy.yaml")["ConfigMap"]
    _save(folder / "published-policy.json", published)


def manual(folder):
    """What users copy from the manual and keep: its configs, its chart values, and its policy with tests."""
    known = yaml.safe_load((CHART / "values.yaml").read_text()).keys()
    examples = [it for page in docs.PAGES for block in docs.blocks(page, "yaml") for it in yaml.safe_load_all(block)]
    values = [it for it in examples if isinstance(it, dict) and it.keys() <= known]
    configs = [config for page in docs.PAGES for config in docs.configs(page)]
    _save(folder / "manual.json", {"configs": configs, "values": values})
    shutil.copytree(ROOT / "docs/examples/policy", folder / "policy")


def scanned(plane, kube, sweeper, sink, folder):
    kube.create("ConfigMap", "forgotten")
    kube.create("PersistentVolumeClaim", "forgotten", spec=objects.CLAIM)
    kube.create("Service", "dead", spec={"ports": [{"port": 80}], "selector": {"app": "gone"}})
    (folder / "scanned.yaml").write_text(sweeper("scan", "--older-than", "0s", "-o", "config").out)


def _everything(kube, kinds=KINDS):
    found = [obj | {"kind": kind} for kind in kinds for obj in kube.list(kind)]
    for obj in found:
        obj["metadata"].pop("managedFields", None)
    return found


def _save(path, value):
    path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")


def _keys(value, path=""):
    """The paths that a config uses, written as `offered` writes them."""
    for item in value if isinstance(value, list) else [value]:
        for key, child in item.items() if isinstance(item, dict) else ():
            yield f"{path}.{key}"
            yield from _keys(child, f"{path}.{key}")


def main(folder):
    used = set(_keys([CONFIG, record_deadlines.CONFIG]))
    missing = {key for key in offered.now()["config"] if "=" not in key} - used
    assert not missing, f"add these keys to CONFIG: {missing}"
    (folder := Path(folder).absolute()).mkdir()
    _save(folder / "offered.json", offered.now())
    _save(folder / "config.json", CONFIG)
    manual(folder)
    scenes = {
        "": (earlier_pass, saved_plan, marks, stripped_finalizers),
        "-torn": (teardowns,),
        "-saved": (backups,),
        "-scanned": (scanned,),
        "-bucket": (record_bucket.bucket,),
    }
    with TemporaryDirectory() as scratch:
        chart(scratch, folder)
    _play(scenes, folder, CONTROLLERS)
    _play({"-deadlines": record_deadlines.SCENES}, folder, f"{CONTROLLERS},deployment")  # for `kubectl rollout undo`
    _play({"-volumes": record_volumes.SCENES}, folder, f"{CONTROLLERS},persistentvolume-binder")


def _play(scenes, folder, controllers):
    with control_plane(controllers) as plane, TemporaryDirectory() as scratch:
        plane.admin.install(objects.CRD)
        for name, steps in scenes.items():
            kube = plane.admin.within(NAMESPACE + name)
            kube.create("Namespace", kube.namespace)
            kubeconfig = plane.write_kubeconfig(Path(scratch, "kubeconfig"), namespace=kube.namespace)
            sweeper = Sweeper(plane.environment(kubeconfig), Path(scratch))
            with Sink() as sink:
                prepare(kube, sweeper, sink)
                for step in steps:
                    step(plane, kube, sweeper, sink, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
