"""What the chart renders and refuses, and the files that must agree with the product."""

import re

import pytest
import yaml

from sweeper import __version__
from tests.chart import generate
from tests.chart.support import CHART, RELEASED_CHARTS, grants, pod_of, render, template
from tests.harness.cli import ROOT

pytestmark = pytest.mark.cluster  # Helm is fetched.

SLACK = {"notify": [{"format": "slack", "urlFromEnv": "SLACK_URL"}]}
RULE = {"name": "idle", "resource": "deploy", "ttl": "7d"}
DEPLOYMENTS, HPA = "deployments.apps", "horizontalpodautoscalers.autoscaling"
RBAC_KINDS = {
    f"{kind}.rbac.authorization.k8s.io" for kind in ("roles", "rolebindings", "clusterroles", "clusterrolebindings")
}
REFERENCE = {"target": "profiles.example.com", "from": "shoots.v1beta1.example.com", "name": "object.spec.profile"}


def test_generated_files_are_current(offline):
    for path, text in generate.files().items():
        assert path.read_text() == text, "run make generate"
    assert (CHART / "crds/conditionalttls.yaml").read_text() == offline("crd").out
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"dryrun": False}, "dryrun"),
        ({"dryRun": "false"}, "dryRun"),
        ({"dryRun": None}, "dryRun"),
        ({"namespaces": None}, "namespaces"),
        ({"namespaces": [""]}, "namespaces"),
        ({"shards": 0}, "shards"),
        ({"config": {"protect": {"namespace": ["prod"]}}}, "namespace"),
        ({"timeoutSeconds": 300}, "below activeDeadlineSeconds"),
        ({"resources": ["certificates"]}, "PLURAL.GROUP"),
        ({"resources": ["cm"], "config": {"rules": [RULE]}}, "acts on deployments.apps"),
        ({"resources": ["cm"], "config": {"helmReleases": True}}, "acts on secrets"),
        ({"config": SLACK}, "set notifySecret"),
        ({"config": SLACK, "env": [{"name": "SLACK_URL", "value": "http://127.0.0.1"}]}, "use notifySecret"),
        ({"config": {"notify": [{"format": "slack", "byOwner": {"shop": "SHOP"}}]}}, "config.notify needs SHOP"),
        ({"config": {"notify": [{"format": "slack", "byOwner": {"a": "http://127.0.0.1"}}]}}, "not the URL itself"),
        ({"serviceAccount": {"create": False}}, "serviceAccount.name"),
        ({"prometheusRule": {"enabled": True}}, "needs metrics.pushgateway"),
        ({"backupUrl": "s3://bucket", "backupClaim": "claim"}, "one place"),
        ({"backupUrl": "s3://key:secret@bucket"}, "backupUrl"),
        ({"backupUrl": "/backups"}, "backupUrl"),
        ({"backupKeep": "30d"}, "set backupClaim or backupUrl"),
        ({"backupKeep": 30, "backupClaim": "claim"}, "backupKeep"),
        ({"backupKeep": "0s", "backupClaim": "claim"}, "backupKeep"),
        ({"wait": "yes"}, "wait"),
        ({"maxDeletionsPerNamespace": -1}, "maxDeletionsPerNamespace"),
        ({"backupRecipients": ["age1abc"]}, "set backupClaim or backupUrl"),
        ({"backupRecipients": ["key.txt"], "backupClaim": "claim"}, "one public key"),
    ],
)
def test_bad_values_are_refused(tmp_path, values, complaint):
    done = template(tmp_path, values)
    assert done.returncode == 1 and complaint in done.stderr


@pytest.mark.parametrize(
    ("values", "minor", "complaint"),
    [
        ({}, 21, "requires kubeVersion: >=1.21"),
        ({"timeZone": "Europe/Berlin"}, 25, "timeZone needs Kubernetes 1.25, and the cluster has v1.24"),
        ({"shards": 2}, 29, "shards needs Kubernetes 1.29"),
        ({"admissionPolicy": {"enabled": True}}, 30, "admissionPolicy needs Kubernetes 1.30"),
    ],
)
def test_a_value_that_the_cluster_is_too_old_for_is_refused(tmp_path, values, minor, complaint):
    assert complaint in template(tmp_path, values, f"--kube-version=v1.{minor - 1}.9-eks-1").stderr
    assert template(tmp_path, values, f"--kube-version=v1.{minor}.0-eks-1").returncode == 0


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        ({}, set()),
        ({"wait": True}, {"--wait"}),
        ({"wait": "1m30s"}, {"--wait=1m30s"}),
        ({"backupUrl": "s3://bucket/a", "backupKeep": "30d"}, {"--backup-dir=s3://bucket/a", "--backup-keep=30d"}),
        (
            {"backupClaim": "claim", "backupRecipients": ["age1abc\n", "ssh-ed25519 AAAA ops"]},
            {"--backup-dir=/backups", "--backup-recipient=age1abc", "--backup-recipient=ssh-ed25519 AAAA ops"},
        ),
        ({"maxDeletionsPerNamespace": 0}, {"--max-deletions-per-namespace=0"}),
    ],
)
def test_optional_values_become_flags(tmp_path, values, flags):
    [container] = pod_of(render(tmp_path, values)["CronJob"])["spec"]["containers"]
    assert {arg for arg in container["args"] if arg.startswith(("--wait", "--backup", "--max-deletions-"))} == flags


def test_a_private_key_is_refused_and_not_shown(tmp_path):
    done = template(tmp_path, {"backupClaim": "claim", "backupRecipients": ["AGE-SECRET-KEY-1HUSH"]})
    assert "has a private key" in done.stderr and "HUSH" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("config", "patched"),
    [
        ({"helmReleases": True, "compat": ["kube-janitor"], "references": [REFERENCE]}, set()),
        ({"rules": [RULE], "references": [REFERENCE | {"finalizer": True}]}, {"deployments.apps", REFERENCE["target"]}),
        ({"backfill": [{"resource": "Service", "labels": {"team": "'shop'"}}]}, {"services"}),
        ({"backfill": [{"resource": "svc", "referenced": "[]", "append": {"team": "'shop'"}}]}, {"*.*"}),
        ({"warnBefore": "4h"}, {"*.*"}),
        ({"minNotice": "4h"}, {"*.*"}),
        ({"rules": [RULE | {"minNotice": "4h", "warnBefore": "1d"}]}, {DEPLOYMENTS}),
        ({"rules": [{"name": "a", "resources": ["cm", "job"], "ttl": "7d"}]}, {"configmaps", "jobs.batch"}),
        ({"rules": [RULE | {"resource": "*", "selector": "a=b"}]}, {"*.*"}),
        ({"rules": [RULE | {"resource": "helm"}], "helmReleases": True}, {"secrets"}),
        ({"rules": [RULE | {"resource": "runs.example.com", "optional": True}]}, {"runs.example.com"}),
        ({"holds": [{"name": "freeze", "resource": "widgets", "when": "true"}]}, set()),
    ],
)
def test_patch_is_granted_only_where_the_config_needs_it(tmp_path, config, patched):
    values = {"dryRun": False, "events": False, "excludeResources": ["cttl", "po"], "config": config}
    granted = grants(render(tmp_path, values)["ClusterRole"]["rules"])
    assert granted.pop("patch", set()) == patched
    assert granted == {verb: {"*.*"} for verb in ("get", "list", "delete")}


def test_a_dry_run_has_no_write_whatever_the_features(tmp_path):
    hooks = {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]}
    values = {"config": {"warnBefore": "4h", "rules": [RULE]}, "rbac": {"extraRules": [hooks]}}
    assert grants(render(tmp_path, values)["ClusterRole"]["rules"]).keys() == {"get", "list"}
    armed = grants(render(tmp_path, values | {"dryRun": False})["ClusterRole"]["rules"])
    assert armed["create"] == {"events", "jobs.batch", "pods/eviction"}


def additions(before, after):
    added = {verb: names - before.get(verb, set()) for verb, names in after.items()}
    return {verb: names for verb, names in added.items() if names}


def listed(folder, resources, rbac=None, **config):
    values = {"resources": resources, "config": config, "rbac": rbac or {}}
    return grants(render(folder, values)["ClusterRole"]["rules"])["list"]


def test_a_resource_list_gets_the_reads_of_the_guards_that_apply(tmp_path):
    alone = {"protect": {"along": "none"}}
    assert {"pods", "certificates.cert-manager.io"} < listed(tmp_path, ["secrets"], **alone)
    assert listed(tmp_path, ["secrets"], builtinReferences=False, **alone) == {"secrets", "namespaces"}
    assert listed(tmp_path, ["profiles.example.com"], references=[REFERENCE], **alone) == {
        *("profiles.example.com", "shoots.example.com", "namespaces")
    }
    assert "*.*" in listed(tmp_path, ["ns"])
    excused = {"along": "none", "ignoreUnreadable": ["*"]}
    assert listed(tmp_path, ["ns"], protect=excused) == {"namespaces", "configmaps:sweeper-extension"}


def test_a_cluster_role_may_list_the_kinds_that_guards_search_for_in_a_cascade(tmp_path):
    config = {"references": [REFERENCE], "protect": {"resources": ["vaults.example.com", "shortname"]}}
    kinds = listed(tmp_path, ["job"], **config)
    assert {"secrets", "persistentvolumes", "shoots.example.com", "vaults.example.com"} < kinds and "*.*" not in kinds
    assert kinds - listed(tmp_path, ["job"], {"listSecrets": False}, **config) == {"secrets"}


def test_an_unused_rule_may_search_every_kind_unless_that_is_excused(tmp_path):
    config = {"builtinReferences": False, "rules": [RULE | {"resource": "pvc", "unused": True}]}
    assert "*.*" in listed(tmp_path, ["pvc"], **config)
    kinds = listed(tmp_path, ["pvc"], **config, protect={"along": "none", "ignoreUnreadable": ["*"]})
    assert {"pods", *RBAC_KINDS} < kinds and "*.*" not in kinds
    assert not RBAC_KINDS & listed(tmp_path, ["pvc"]), "only `unused` needs them"


@pytest.mark.parametrize(
    ("resources", "gained"),
    [
        ([], {"create": {"pods/eviction"}}),
        (["secrets", "cm", "pvc", "cttl", "ns"], {}),
        (["secrets", "svc", "job"], {"get": {"endpoints"}, "list": {"endpoints"}}),
    ],
)
def test_a_role_gains_only_what_newer_guards_need(tmp_path, resources, gained):
    config = {"helmReleases": True, "warnBefore": "4h", "references": [REFERENCE]}
    values = {"dryRun": False, "namespaces": ["shop"], "resources": resources, "config": config}
    now, released = (
        grants(render(tmp_path, values, chart=chart)["Role"]["rules"]) for chart in (CHART, RELEASED_CHARTS["0.1.0"])
    )
    assert additions(released, now) == gained and not additions(now, released)


@pytest.mark.parametrize(
    ("config", "gained"),
    [
        ({"rules": [RULE | {"resource": "*", "selector": "a=b"}]}, {"patch": {DEPLOYMENTS}}),
        ({"rules": [RULE | {"resource": "runs.example.com", "optional": True}]}, {}),
        ({"rules": [RULE | {"related": [{"name": "a", "resource": "hpa"}]}]}, {"list": {HPA}, "patch": {DEPLOYMENTS}}),
        ({"rules": [RULE | {"related": [{"name": "a", "resource": "*"}]}]}, {"list": {"*.*"}, "patch": {DEPLOYMENTS}}),
        ({"holds": [{"name": "scaled", "resources": ["hpa"]}]}, {"list": {HPA}, "get": {HPA}}),
        ({"holds": [{"name": "freeze", "namespaceSelector": "env=prod"}]}, {}),
    ],
)
def test_a_resource_list_gets_what_rules_and_holds_need(tmp_path, config, gained):
    def granted(config):
        values = {"dryRun": False, "resources": ["deploy"], "config": config}
        return grants(render(tmp_path, values)["ClusterRole"]["rules"])

    assert additions(granted({}), granted(config)) == gained


def test_helm_3_and_4_render_the_same_and_text_stays_text(tmp_path):
    odd = 'a: "b" #$(HOME)\n- {{ c }}'
    values = {
        "selector": odd,
        "maxDeletions": 2_000_000,
        "shards": 2,
        "namespaces": ["123", "no"],
        "image": {"tag": "1.10"},
        "podAnnotations": {"note": odd},
        "config": {"rules": [RULE | {"name": "no", "when": odd}]},
        "admissionPolicy": {"enabled": True},
        "prometheusRule": {"enabled": True},
        "metrics": {"pushgateway": "gateway:9091"},
    }
    made = render(tmp_path, values, release="r" * 53)
    assert made == render(tmp_path, values, release="r" * 53, major=3)
    pod = pod_of(made["CronJob"])
    [container] = pod["spec"]["containers"]
    assert {f"--selector={odd.replace('$', '$$')}", "--max-deletions=2000000"} <= set(container["args"])
    assert container["image"].endswith(":1.10") and pod["metadata"]["annotations"] == {"note": odd}
    assert yaml.safe_load(made["ConfigMap"]["data"]["config.yaml"]) == values["config"]
    assert made["Role"]["metadata"]["namespace"] == "no"
    assert len(made["CronJob"]["metadata"]["name"]) <= 48


def test_the_manual_shows_values_that_work_and_names_them_all(tmp_path):
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("cronjob.md", "metrics.md", "security.md"))
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        render(tmp_path, yaml.safe_load(example))
    assert not [key for key in yaml.safe_load((CHART / "values.yaml").read_text()) if f"`{key}" not in manual]
