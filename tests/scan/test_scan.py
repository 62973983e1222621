"""`sweeper scan` on dumps of a cluster."""

import gzip
import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.harness import objects
from tests.harness.manifests import manifest

NOW = datetime.now(UTC).replace(microsecond=0)
DONE = {"conditions": [{"type": "Complete", "status": "True", "lastTransitionTime": "2025-01-02T00:00:00Z"}]}
JUST_DONE = {"conditions": [{"type": "Failed", "status": "True", "lastTransitionTime": NOW.isoformat()}]}
RECORD = b64encode(b64encode(gzip.compress(b'{"info": {"first_deployed": "2025-01-01T00:00:00Z"}}'))).decode()
OPERATOR = manifest("Widget", "operator", spec={"credentials": "named-in-a-spec"})


def terminating(minutes):
    return {"deletionTimestamp": (NOW - timedelta(minutes=minutes)).isoformat(), "finalizers": ["example.com/stuck"]}


def revision(release, number, status):
    labels = {"owner": "helm", "name": release, "version": str(number), "status": status}
    return manifest("Secret", f"sh.helm.release.v1.{release}.v{number}", labels=labels, data={"release": RECORD})


JUNK = {
    "unused-configmaps": manifest("ConfigMap", "old-settings"),
    "unused-secrets": manifest("Secret", "old-password", annotations={"sweeper/owner": "payments"}),
    "unused-accounts": manifest("ServiceAccount", "old-robot"),
    "unused-claims": manifest("PersistentVolumeClaim", "old-data", spec=objects.CLAIM),
    "released-volumes": manifest(
        "PersistentVolume", "pv-1", spec={"capacity": {"storage": "5Gi"}}, status={"phase": "Released"}
    ),
    "finished-jobs": manifest("Job", "import", spec=objects.job(), status=DONE),
    "finished-pods": manifest("Pod", "debug", spec=objects.pod(), status={"phase": "Succeeded"}),
    "workloads-at-zero": manifest("Deployment", "parked", spec=objects.workload(replicas=0)),
    "empty-namespaces": manifest("Namespace", "deserted"),
    "failed-releases": revision("broken", 1, "failed"),
    "stuck-terminating": manifest("Widget", "stuck", metadata=terminating(61) | objects.owned_by(OPERATOR)),
}
NEEDED = [
    OPERATOR,
    manifest("Namespace", "shop", labels={"sweeper/owner": "shop-team"}),
    manifest("Namespace", "default"),
    manifest("Namespace", "gateways"),
    manifest("Widget", "gateway", "gateways"),
    manifest("ConfigMap", "kube-root-ca.crt", "deserted"),
    manifest("ConfigMap", "mounted"),
    manifest("Deployment", "web", spec=objects.workload(objects.mounting("mounted"), replicas=1)),
    manifest("Secret", "named-in-a-spec"),
    manifest("ConfigMap", "young", created=NOW - timedelta(days=6)),
    manifest("ConfigMap", "kept", labels=objects.KEEP),
    manifest("ConfigMap", "coredns", "kube-system"),
    manifest("ConfigMap", "config-logging", "knative-serving"),
    manifest("ConfigMap", "istio-ca-root-cert", labels={"istio.io/config": "true"}),
    manifest("ConfigMap", "dashboard", labels={"grafana_dashboard": "1"}),
    manifest("Secret", "repository", labels={"argocd.argoproj.io/secret-type": "repository"}),
    manifest("Job", "nightly-1", metadata=objects.owned_by(OPERATOR), spec=objects.job(), status=DONE),
    manifest("Job", "just-ended", spec=objects.job(), status=JUST_DONE),
    manifest("Pod", "running", spec=objects.pod(), status={"phase": "Running"}),
    manifest("Deployment", "serverless", metadata=objects.owned_by(OPERATOR), spec=objects.workload(replicas=0)),
    manifest("Deployment", "autoscaled", spec=objects.workload(replicas=0)),
    manifest("HorizontalPodAutoscaler", "keda", spec={"scaleTargetRef": {"name": "autoscaled"}}),
    manifest("Deployment", "template", spec=objects.workload(replicas=0)),
    manifest("Rollout", "canary", spec={"workloadRef": {"name": "template"}}),
    manifest("PersistentVolume", "bound", status={"phase": "Bound"}),
    revision("serving", 1, "deployed"),
    revision("serving", 2, "failed"),
    manifest("Widget", "going", metadata=terminating(5)),
]


@pytest.fixture
def dump(tmp_path):
    path = tmp_path / "dump.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [*JUNK.values(), *NEEDED]}))
    return "-f", path


def test_each_check_finds_its_junk_and_nothing_that_is_needed(offline, dump):
    report = offline("scan", *dump, "-o", "json").report
    found = sorted((it["check"], it["name"]) for it in report["items"])
    assert found == sorted((check, it["metadata"]["name"]) for check, it in JUNK.items())
    assert report["kind"] == "ScanReport" and report["unchecked"] == []


def test_findings_have_their_owner_and_come_with_the_most_storage_first(offline, dump):
    result = offline("scan", *dump, "-o", "json")
    largest = [(it["name"], it["storageBytes"]) for it in result.report["items"][:2]]
    assert largest == [("pv-1", 5 * 2**30), ("old-data", 2**30)]
    assert [result.item(name)["owner"] for name in ("old-password", "old-data", "pv-1")] == [
        "payments",
        "shop-team",
        None,
    ]


def test_the_table_has_totals_by_check_and_then_by_owner(offline, dump):
    rows = [line.split() for line in offline("scan", *dump).out.splitlines()]
    by_check = rows.index(["OBJECTS", "STORAGE", "CHECK"])
    assert [row[-1] for row in rows[by_check + 1 : by_check + 3]] == ["released-volumes", "unused-claims"]
    assert [row[0] for row in rows[by_check:] if row[-1:] == ["shop-team"]] == ["8"]


def test_older_than_moves_the_age_limit(offline, dump):
    assert offline("scan", *dump, "-o", "json", "--older-than", "5d").item("young")["check"] == "unused-configmaps"


def test_the_suggested_rules_mark_what_can_be_swept_and_delete_nothing_at_once(offline, dump):
    config = offline("scan", *dump, "-o", "config").out
    sweepable = JUNK.keys() - {"released-volumes", "stuck-terminating"}
    assert {rule["name"] for rule in yaml.safe_load(config)["rules"]} == sweepable
    states = offline.plan(*dump, config=config).states
    assert {states[JUNK[check]["metadata"]["name"]] for check in sweepable} == {"pending"}
    assert "due" not in states.values()


def test_a_plan_of_files_without_any_deadline_points_to_scan(offline):
    result = offline("plan", "-f", "-", stdin=json.dumps(manifest("ConfigMap", "settings")))
    assert "run sweeper scan on a cluster, or with -f" in " ".join(result.out.split())
