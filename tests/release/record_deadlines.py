"""Records what a release writes to set or move a deadline: marks, notices, extensions, and what a restore adds.

Most of these name a UID or count from a creation time, which a test cannot give to a new object. So they are kept as a
dump of the cluster, together with what the release decided about that dump at several later times.
"""

import json
import time
from datetime import UTC, datetime, timedelta

from tests.harness import objects
from tests.harness.developer import developer
from tests.harness.kube import EXPIRED, TTL, eventually

CONFIG = {
    "protect": {"except": ["customresourcedefinitions"]},
    "inferReferences": True,
    "helmReleases": True,
    "ownerFrom": ["team"],
    "minNotice": "3d",
    "notify": [{"format": "slack", "byOwner": {"shop": "SLACK_URL"}}],
    "rules": [
        {"name": "idle", "resource": "configmaps", "selector": "idle", "ttl": "5d", "minNotice": "0s"},
        {"name": "loud", "resource": "configmaps", "selector": "loud", "ttl": "1d", "warnBefore": "2d"},
        {
            "name": "builds",
            "resource": "configmaps",
            "selector": "build",
            "keepNewest": {"count": 1},
            "ttl": "1d",
            "minNotice": "0s",
        },
        {"name": "listed", "resource": "configmaps", "selector": "listed", "reportOnly": True},
        {"name": "idle releases", "resource": "helm", "selector": "idle", "ttl": "5d", "minNotice": "0s"},
    ],
}
QUIET = {"helmReleases": True}
# All are before the notices lapse, 33 days on. After that, a verdict would depend on the day on which the test runs.
DAYS_LATER = (0.5, 2, 4, 20, 32)
KINDS = "configmaps,secrets,deployments,conditionalttls"


def verdicts(result):
    return {f"{it['kind']}/{it['name']}": [it["state"], it["expiresAt"]] for it in result.report["items"]}


def restored_objects(plane, kube, sweeper, sink, folder):
    """The restored build has the newer creationTimestamp, and is the older only by its sweeper/created-at."""
    kube.create("ConfigMap", "build-restored", EXPIRED, labels={"build": "yes"})
    kube.create("ConditionalTTL", "restored", spec={"ttl": "-1s"})
    sweeper.run("--backup-dir", "restored")
    time.sleep(1)
    kube.create("ConfigMap", "build-newest", labels={"build": "yes"})
    time.sleep(1)
    sweeper("restore", "restored", "--yes")


def extensions(plane, kube, sweeper, sink, folder):
    """Also of a Deployment and a release that have since lost the annotation, and so have only sweeper/extended."""
    kube.create("ConfigMap", "extended", "1d")
    kube.create("ConditionalTTL", "extended", spec={"ttl": "24h"})
    kube.create("Deployment", "rolled-back", "1d", spec=objects.workload(replicas=0))
    eventually(lambda: len(kube.list("ReplicaSet")) == 1)
    kube.patch("Deployment", "rolled-back", {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    eventually(lambda: len(kube.list("ReplicaSet")) == 2)
    for release in ("extended", "tested"):
        objects.install_release(plane, sweeper.folder, kube.namespace, release, f"--labels={TTL}=1d")
    targets = "cm/extended", "cttl/extended", "deploy/rolled-back", "helm/extended", "helm/tested"
    sweeper("extend", *targets, "30d", config=QUIET)
    plane.tool("kubectl", "rollout", "undo", "deploy/rolled-back", "-n", kube.namespace)
    plane.tool("helm", "test", "tested", "-n", kube.namespace)

    kube.create("Namespace", inside := f"{kube.namespace}-inside", "1d")
    its_admin = developer(plane, kube.within(inside), sweeper.folder)
    sweeper("extend", f"namespace/{inside}", "30d", "--kubeconfig", its_admin)


def marks_and_notices(plane, kube, sweeper, sink, folder):
    kube.create("ConfigMap", "noticed", EXPIRED, labels={"team": "shop"})
    kube.create("ConfigMap", "renewed", "5d", annotations={"sweeper/renewed-at": _in_days(10)})
    kube.create("ConfigMap", "kept", EXPIRED, labels=objects.KEEP)
    for rule in ("idle", "loud", "listed"):
        kube.create("ConfigMap", rule, labels={rule: "yes", "team": "shop"})
    for _ in range(2):  # The second pass warns about what the first has marked.
        sweeper.run(config=CONFIG)


def labels_on_helm_records(plane, kube, sweeper, sink, folder):
    """`helm test` drops a record's annotations, so only their copies in labels give these releases their deadlines."""
    releases = {"marked": "idle=yes", "warned": f"{TTL}={EXPIRED},team=shop", "redeployed": f"{TTL}=5d"}
    for release, labels in releases.items():
        objects.install_release(plane, sweeper.folder, kube.namespace, release, f"--labels={labels}")
    renewal = {"metadata": {"annotations": {"sweeper/renewed-at": _in_days(10)}}}
    kube.patch("Secret", "sh.helm.release.v1.redeployed.v1", renewal)
    sweeper.run(config=CONFIG)
    for release in releases:
        plane.tool("helm", "test", release, "-n", kube.namespace)


def dump(plane, kube, sweeper, sink, folder):
    inside = f"{kube.namespace}-inside"
    found = [kube.get("Namespace", name) for name in (kube.namespace, inside)]
    for namespace in (kube.namespace, inside):
        listed = plane.tool("kubectl", "get", KINDS, "-n", namespace, "-o", "json", "--show-managed-fields")
        found += [obj for obj in json.loads(listed.stdout)["items"] if obj["metadata"]["name"] != "kube-root-ca.crt"]
    (file := folder / "dump.json").write_text(json.dumps({"kind": "List", "items": found}, indent=1) + "\n")
    # A notice that is still to be sent would count from the day on which the test runs. Those on record still count.
    config = CONFIG | {"minNotice": "0s"}
    decided = {at: verdicts(sweeper.plan("-f", file, "--at", at, config=config)) for at in map(_in_days, DAYS_LATER)}
    (folder / "deadlines.json").write_text(json.dumps({"config": config, "verdicts": decided}, indent=1) + "\n")


def _in_days(days):
    return f"{datetime.now(UTC) + timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


SCENES = restored_objects, extensions, marks_and_notices, labels_on_helm_records, dump
