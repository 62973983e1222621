"""`sweeper scan` on dumps of a cluster."""

import gzip
import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.harness import deciding, objects
from tests.harness.manifests import manifest

NOW = datetime.now(UTC).replace(microsecond=0)
DONE = {"conditions": [{"type": "Complete", "status": "True", "lastTransitionTime": "2025-01-02T00:00:00Z"}]}
JUST_DONE = {"conditions": [{"type": "Failed", "status": "True", "lastTransitionTime": NOW.isoformat()}]}
RECORD = b64encode(b64encode(gzip.compress(b'{"info": {"first_deployed": "2025-01-01T00:00:00Z"}}'))).decode()
OPERATOR = manifest("Widget", "operator", spec={"credentials": "named-in-a-spec"})


def terminating(minutes):
    return {"deletionTimestamp": (NOW - timedelta(minutes=minutes)).isoformat(), "finalizers": ["example.com/stuck"]}


def revision(release, number, status, namespace="shop"):
    labels = {"owner": "helm", "name": release, "version": str(number), "status": status}
    return manifest(
        "Secret", f"sh.helm.release.v1.{release}.v{number}", namespace, labels=labels, data={"release": RECORD}
    )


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
HELM = {"meta.helm.sh/release-name": "serving", "meta.helm.sh/release-namespace": "shop"}
CLAIMS = [{"metadata": {"name": "data"}}]


def backend(service, port="http"):
    return {"service": {"name": service, "port": {"name": port}}}


def ingress(name, *backends, **details):
    return manifest(
        "Ingress", name, spec={"rules": [{"http": {"paths": [{"backend": it} for it in backends]}}]}, **details
    )


def autoscaler(name, kind, target, api_version="apps/v1"):
    reference = {"apiVersion": api_version, "kind": kind, "name": target}
    return manifest("HorizontalPodAutoscaler", name, spec={"scaleTargetRef": reference})


def binding(name, kind, role):
    return manifest(
        "RoleBinding", name, roleRef={"kind": kind, "name": role}, subjects=[{"kind": "Group", "name": "devs"}]
    )


def claim(name, **details):
    return manifest("PersistentVolumeClaim", name, spec={"resources": {"requests": {"storage": "1Mi"}}}, **details)


GUESSES = [
    ("dead-services", manifest("Service", "dead", spec={"selector": {"app": "gone"}})),
    ("dead-services", manifest("Service", "costly", spec={"selector": {"app": "gone"}, "type": "LoadBalancer"})),
    ("dangling-ingresses", ingress("nowhere", backend("gone"), backend("lost"))),
    ("dangling-ingresses", manifest("Ingress", "no-default", spec={"defaultBackend": backend("gone")})),
    ("dangling-autoscalers", autoscaler("scales-nothing", "StatefulSet", "web")),
    ("dangling-bindings", binding("no-role", "Role", "auditor")),
    ("dangling-bindings", binding("no-cluster-role", "ClusterRole", "local")),
    ("leftover-claims", claim("data-db-2")),
    ("leftover-claims", claim("left", annotations={"meta.helm.sh/release-name": "gone"})),
    ("leftover-claims", claim("history-kept", annotations={"meta.helm.sh/release-name": "retired"})),
    (
        "leftover-claims",
        claim("data-old-0", labels={"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "old"}),
    ),
]
NEEDED = [
    manifest("Service", "by-template", spec={"selector": {"app": "web"}}),
    manifest("Service", "by-pod", spec={"selector": {"run": "bare"}}),
    manifest(
        "Pod",
        "bare",
        labels={"run": "bare"},
        spec=objects.pod(volumes=[{"persistentVolumeClaim": {"claimName": "data-db-3"}}]),
    ),
    manifest("Service", "no-selector", spec={}),
    manifest("Service", "of-a-release", annotations=HELM, spec={"selector": {"app": "gone"}}),
    manifest("Service", "owned", metadata=objects.owned_by(OPERATOR), spec={"selector": {"app": "gone"}}),
    manifest("Service", "spared", labels=objects.KEEP, spec={"selector": {"app": "gone"}}),
    ingress("half", backend("gone"), backend("by-pod")),
    ingress("redirect", backend("ssl-redirect", "use-annotation")),
    ingress("bucket", {"resource": {"kind": "Bucket", "name": "assets"}}),
    ingress("no-backends"),
    ingress("from-git", backend("gone"), labels={"kustomize.toolkit.fluxcd.io/name": "apps"}),
    autoscaler("scales-web", "Deployment", "web"),
    autoscaler("scales-custom", "StatefulSet", "elsewhere", "apps.kruise.io/v1"),
    binding("people", "ClusterRole", "edit"),
    binding("auditors", "ClusterRole", "auditor"),
    binding("locals", "Role", "local"),
    manifest("ClusterRole", "auditor"),
    manifest("Role", "local"),
    manifest("StatefulSet", "db", spec=objects.workload(replicas=2, volumeClaimTemplates=CLAIMS)),
    claim("data-db-1"),
    claim("data-db-3"),
    claim("of-a-release", annotations=HELM),
    claim("of-a-release-in-config-maps", annotations={"meta.helm.sh/release-name": "plain"}),
    manifest("ConfigMap", "sh.helm.release.v1.plain.v1", labels={"owner": "helm", "name": "plain"}),
    revision("retired", 1, "uninstalled"),
    manifest("Deployment", "off-in-a-release", annotations=HELM, spec=objects.workload(replicas=0)),
    manifest("Job", "migration", annotations=HELM, spec=objects.job(), status=DONE),
    manifest("Pod", "helm-test", annotations={"helm.sh/hook": "test"}, status={"phase": "Succeeded"}),
    manifest(
        "Deployment", "pingsource-mt-adapter", labels={"eventing.knative.dev/source": "ping"}, spec={"replicas": 0}
    ),
    manifest("Namespace", "certs"),
    manifest("Secret", "wildcard", "certs"),
    manifest(
        "Deployment",
        "nginx",
        spec=objects.workload({"containers": [{"args": ["--default-ssl-certificate=certs/wildcard"]}]}),
    ),
    manifest("Namespace", "records"),
    revision("elsewhere", 1, "deployed", "records"),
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
    revision("failed-to-roll-back", 1, "superseded"),
    revision("failed-to-roll-back", 2, "superseded"),
    revision("failed-to-roll-back", 3, "failed"),
    revision("pruned", 12, "failed"),
    manifest("Widget", "going", metadata=terminating(5)),
]


@pytest.fixture
def dump(tmp_path):
    path = tmp_path / "dump.json"
    path.write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [*JUNK.values(), *(it for _, it in GUESSES), *NEEDED]})
    )
    return "-f", path


def test_each_check_finds_its_junk_and_nothing_that_is_needed(offline, dump):
    report = offline("scan", *dump, "-o", "json").report
    found = sorted((it["check"], it["name"]) for it in report["items"])
    assert found == sorted((check, it["metadata"]["name"]) for check, it in [*JUNK.items(), *GUESSES])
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
    assert [row[0] for row in rows[by_check:] if row[-1:] == ["shop-team"]] == [str(8 + len(GUESSES))]


def test_older_than_moves_the_age_limit(offline, dump):
    assert offline("scan", *dump, "-o", "json", "--older-than", "5d").item("young")["check"] == "unused-configmaps"


def test_the_suggested_rules_mark_what_can_be_swept_and_delete_nothing_at_once(offline, dump):
    config = offline("scan", *dump, "-o", "config").out
    reported = {"unused-claims", "failed-releases", *(check for check, _ in GUESSES)}
    sweepable = JUNK.keys() - {"released-volumes", "stuck-terminating", *reported}
    rules = yaml.safe_load(config)["rules"]
    assert {rule["name"] for rule in rules if not rule.get("reportOnly")} == sweepable
    assert {rule["name"] for rule in rules if rule.get("reportOnly")} == reported
    states = offline.plan(*dump, config=config).states
    assert {states[JUNK[check]["metadata"]["name"]] for check in sweepable} == {"pending"}
    assert "due" not in states.values()


def test_the_suggested_rules_never_delete_a_guess_or_a_part_of_a_release(offline, dump):
    states = offline.plan(*dump, "--at", "+90d", config=offline("scan", *dump, "-o", "config").out).states
    due = {name for name, state in states.items() if state == "due"}
    old_enough_by_then = {"young", "just-ended"}
    spared = {"released-volumes", "stuck-terminating", "unused-claims", "failed-releases"}
    assert due - old_enough_by_then == {JUNK[check]["metadata"]["name"] for check in JUNK.keys() - spared}


def test_the_line_of_a_dead_service_says_that_it_is_a_load_balancer(offline, dump):
    [line] = [line for line in offline("scan", *dump, "-v").out.splitlines() if "shop/costly" in line]
    assert "LoadBalancer" in line
    result = offline("scan", *dump, "-o", "json")
    assert "costs money" in result.item("costly")["message"] and "money" not in result.item("dead")["message"]


def test_a_report_only_rule_of_the_config_is_a_check_even_on_what_is_in_use(offline, dump):
    rule = {"resource": "cm", "when": "object.metadata.name in ['mounted', 'kept']", "ttl": "1d"}
    config = {"rules": [rule | {"name": "deletes"}, rule | {"name": "mine", "reportOnly": True}]}
    items = offline("scan", *dump, "-o", "json", config=config).report["items"]
    assert [(it["check"], it["name"]) for it in items if it["kind"] == "ConfigMap"] == [
        ("mine", "mounted"),
        ("unused-configmaps", "old-settings"),
    ]


def dumped(*manifests):
    return json.dumps({"kind": "List", "apiVersion": "v1", "items": manifests})


PARKED = manifest("StatefulSet", "db", spec=objects.workload(replicas=0) | {"volumeClaimTemplates": CLAIMS})
IMPORT = JUNK["finished-jobs"]


@pytest.mark.parametrize(
    ("check", "scene", "is_report_only"),
    [
        ("workloads-at-zero", [PARKED], True),
        ("workloads-at-zero", [JUNK["workloads-at-zero"]], False),
        ("finished-jobs", [IMPORT, manifest("PersistentVolumeClaim", "a", metadata=objects.owned_by(IMPORT))], True),
        ("finished-jobs", [IMPORT], False),
    ],
)
def test_a_printed_rule_that_could_delete_a_claim_with_its_owner_only_reports(offline, check, scene, is_report_only):
    rules = yaml.safe_load(offline("scan", "-f", "-", "-o", "config", stdin=dumped(*scene)).out)["rules"]
    assert {rule["name"]: rule.get("reportOnly", False) for rule in rules}[check] == is_report_only


def test_a_claim_that_is_listed_with_its_owner_counts_once(offline):
    data = manifest("PersistentVolumeClaim", "data-db-0", spec=objects.CLAIM, metadata=objects.owned_by(PARKED))
    items = offline("scan", "-f", "-", "-o", "json", stdin=dumped(PARKED, data)).report["items"]
    assert {item["name"]: item["storageBytes"] > 0 for item in items} == {"data-db-0": True, "db": False}


@pytest.mark.parametrize(("mounted", "listed"), [("settings", []), ("other", ["settings"])])
def test_what_only_a_helm_hook_names_is_not_unused(offline, mounted, listed):
    job = manifest("Job", "migrate", spec={"template": {"spec": objects.mounting(mounted)}})
    record = deciding.revision("app", 1, hooks=[{"events": ["pre-upgrade"], "manifest": json.dumps(job)}])
    scene = dumped(record, manifest("ConfigMap", "settings"))
    assert [item["name"] for item in offline("scan", "-f", "-", "-o", "json", stdin=scene).report["items"]] == listed


def test_its_own_suggestions_as_a_config_change_nothing(offline, dump):
    config = offline("scan", *dump, "-o", "config").out
    assert (
        offline("scan", *dump, "-o", "json", config=config).report["items"]
        == offline("scan", *dump, "-o", "json").report["items"]
    )


def test_a_reader_hides_a_whole_kind_and_is_named(offline):
    scene = [
        manifest("Deployment", "operator", spec=objects.workload(objects.mounting("mounted"))),
        manifest("Role", "r", rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["watch"]}]),
        manifest(
            "RoleBinding",
            "b",
            roleRef={"kind": "Role", "name": "r"},
            subjects=[{"kind": "ServiceAccount", "name": "default"}],
        ),
        *(manifest("ConfigMap", name) for name in ("mounted", "settings", "flags")),
        manifest("Secret", "junk"),
    ]
    report = offline("scan", "-f", "-", "-o", "json", stdin=json.dumps({"kind": "List", "items": scene})).report
    assert [it["name"] for it in report["items"]] == ["junk"]
    [reader] = report["readers"]
    assert (reader["resource"], reader["reader"], reader["objects"]) == ("configmaps", "Deployment shop/operator", 2)


def test_a_plan_of_files_without_any_deadline_points_to_scan(offline):
    result = offline("plan", "-f", "-", stdin=json.dumps(manifest("ConfigMap", "settings")))
    assert "run sweeper scan on a cluster, or with -f" in " ".join(result.out.split())
