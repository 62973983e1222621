"""What the chart renders and refuses, and the files that must agree with the product."""

import re

import pytest
import yaml

from sweeper import __version__
from sweeper.decide.conditional import teardown
from sweeper.model import keys, managed_fields
from tests.chart import generate
from tests.chart.support import CHART, grants, pod_of, render, template
from tests.harness.cli import ROOT

pytestmark = pytest.mark.cluster  # Helm is fetched.

SLACK = {"notify": [{"format": "slack", "urlFromEnv": "SLACK_URL"}]}
RULE = {"name": "idle", "resource": "deploy", "ttl": "7d"}
DEPLOYMENTS = "deployments.apps"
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
        ({"backupClaim": "claim"}, "backupPlaintext=true"),
        ({"backupUrl": "s3://bucket"}, "backupPlaintext=true"),
        ({"admissionPolicy": {"enabled": "yes"}}, "enabled"),
        ({"backupRecipients": ["age1abc"]}, "set backupClaim or backupUrl"),
        ({"backupRecipients": ["key.txt"], "backupClaim": "claim"}, "one public key"),
        ({"backupRecipients": ["age1pq1abc"], "backupClaim": "claim"}, "post-quantum key"),
    ],
)
def test_bad_values_are_refused(tmp_path, values, complaint):
    done = template(tmp_path, values)
    assert done.returncode == 1 and complaint in done.stderr


def test_shards_need_a_name_that_can_be_a_host_name(tmp_path):
    refused = template(tmp_path, {"shards": 2}, release="my.prod")
    assert refused.returncode == 1 and "set fullnameOverride to my-prod-sweeper" in refused.stderr
    assert template(tmp_path, {"shards": 2, "fullnameOverride": "my-prod-sweeper"}, release="my.prod").returncode == 0


@pytest.mark.parametrize(
    ("values", "minor", "complaint"),
    [
        ({}, 22, "requires kubeVersion: >=1.22"),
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
        (
            {"backupUrl": "s3://bucket/a", "backupKeep": "30d", "backupPlaintext": True},
            {"--backup-dir=s3://bucket/a", "--backup-keep=30d", "--backup-plaintext"},
        ),
        (
            {
                "backupClaim": "claim",
                "backupPlaintext": True,
                "backupRecipients": ["age1abc\n", "ssh-ed25519 AAAA ops"],
            },
            {"--backup-dir=/backups", "--backup-recipient=age1abc", "--backup-recipient=ssh-ed25519 AAAA ops"},
        ),
        ({"maxDeletionsPerNamespace": 0}, {"--max-deletions-per-namespace=0"}),
        ({"resources": ["cm"], "backupPlaintext": True}, set()),
        ({"namespaces": ["shop"]}, {"--allow-unchecked"}),
        ({"rbac": {"listSecrets": False}}, {"--allow-unchecked"}),
    ],
)
def test_optional_values_become_flags(tmp_path, values, flags):
    [container] = pod_of(render(tmp_path, values)["CronJob"])["spec"]["containers"]
    optional = "--wait", "--backup", "--max-deletions-", "--allow"
    assert {arg for arg in container["args"] if arg.startswith(optional)} == flags


@pytest.mark.parametrize(
    ("values", "version", "is_on"),
    [
        ({"dryRun": False}, "1.30.0-eks-1", True),
        ({"dryRun": False}, "1.29.9", False),
        ({}, "1.34.0", False),
        ({"dryRun": False, "namespaces": ["shop"]}, "1.34.0", False),
        ({"dryRun": False, "admissionPolicy": {"enabled": False}}, "1.34.0", False),
        ({"namespaces": ["shop"], "admissionPolicy": {"enabled": True}}, "1.34.0", True),
    ],
)
def test_the_admission_policy_is_on_in_an_armed_cluster_wide_install(tmp_path, values, version, is_on):
    assert ("ValidatingAdmissionPolicy" in render(tmp_path, values, f"--kube-version={version}")) == is_on


def test_the_admission_policy_guards_every_key_that_can_move_a_deadline(tmp_path):
    values = {"dryRun": False, "config": {"compat": list(keys.COMPAT_TTLS)}}
    [condition] = render(tmp_path, values)["ValidatingAdmissionPolicy"]["spec"]["matchConditions"]
    prefixes = (*keys.OUR_PREFIXES, "janitor/", "k8s-ttl-controller")
    ours = {key for key in vars(keys).values() if isinstance(key, str) and key.startswith(prefixes)}
    unguarded = {key for key in ours if f'"{key}"' not in condition["expression"]}
    assert unguarded == {keys.OWNER, keys.EXPECT, keys.IN_USE, keys.EVENT_REASON, keys.EVENT_DELETED, keys.POLICY}


def test_the_admission_policy_guards_the_same_kinds_of_target_as_a_teardown():
    source = (CHART / "templates/admissionpolicy.yaml").read_text()
    kinds = re.findall(r'"([A-Z]\w+)"', re.search(r"\$guardedKinds := dict (.*)", source)[1])
    assert {f"{kind.lower()}s" for kind in kinds} == set(teardown.LIMIT_TENANTS)


def test_the_admission_policy_knows_the_same_field_managers_as_the_sweeper(tmp_path):
    [condition] = render(tmp_path, {"dryRun": False})["ValidatingAdmissionPolicy"]["spec"]["matchConditions"]
    lists = re.findall(r'manager\.orValue\(""\) in (\[.*?\])', condition["expression"])
    assert {tuple(yaml.safe_load(names)) for names in lists} == {managed_fields.LATE_MANAGERS, managed_fields.CREATORS}


def test_a_private_key_is_refused_and_not_shown(tmp_path):
    done = template(tmp_path, {"backupClaim": "claim", "backupRecipients": ["AGE-SECRET-KEY-1HUSH"]})
    assert "has a private key" in done.stderr and "HUSH" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("config", "patched"),
    [
        ({"compat": ["kube-janitor"], "references": [REFERENCE]}, set()),
        ({"helmReleases": True}, {"secrets"}),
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
    granted = grants(render(tmp_path, values | {"keepVolumes": "0s"})["ClusterRole"]["rules"])
    assert granted.pop("patch", set()) == patched
    assert ("secrets" in granted.pop("get")) == ("helmReleases" in config)
    assert granted == {"list": {"*.*"}, "delete": {"*.*"}}


@pytest.mark.parametrize(
    ("values", "may_patch"),
    [
        ({}, True),
        ({"resources": ["cm"]}, False),
        ({"resources": ["cm"], "backupClaim": "backups", "backupPlaintext": True, "keepVolumes": "3d"}, True),
        ({"namespaces": ["shop"], "backupClaim": "backups", "backupPlaintext": True}, False),
    ],
)
def test_a_cluster_role_may_patch_volumes_if_the_pass_may_keep_or_free_one(tmp_path, values, may_patch):
    rendered = render(tmp_path, {"dryRun": False} | values)
    role = rendered["Role" if "namespaces" in values else "ClusterRole"]
    assert ("persistentvolumes" in grants(role["rules"]).get("patch", ())) == may_patch
    args = pod_of(rendered["CronJob"])["spec"]["containers"][0]["args"]
    assert ("--keep-volumes=3d" in args) == ("keepVolumes" in values)


def test_a_dry_run_has_no_write_whatever_the_features(tmp_path):
    hooks = {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]}
    values = {"config": {"warnBefore": "4h", "rules": [RULE]}, "rbac": {"extraRules": [hooks]}}
    assert grants(render(tmp_path, values)["ClusterRole"]["rules"]) == {"list": {"*.*"}, "get": {"namespaces"}}
    armed = grants(render(tmp_path, values | {"dryRun": False})["ClusterRole"]["rules"])
    assert armed["create"] == {"events", "jobs.batch", "pods/eviction"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"resources": ["cm", "runs.example.com"]}, {"runs.example.com"}),
        ({"config": {"references": [REFERENCE]}}, {"profiles.example.com", "shoots.example.com"}),
        ({"config": {"protect": {"resources": ["vaults.example.com", "shortname"]}}}, {"vaults.example.com"}),
        ({"config": {"holds": [{"name": "a", "resources": ["*", "runs.example.com"]}]}}, {"runs.example.com"}),
        ({"config": {"rules": [RULE | {"related": [{"name": "a", "resource": "secret"}]}]}}, {"secrets"}),
        ({"config": {"helmReleases": True}}, {"secrets"}),
    ],
)
def test_without_list_secrets_the_role_lists_the_known_kinds_and_those_that_the_values_name(tmp_path, values, named):
    granted = grants(
        render(tmp_path, values | {"dryRun": False, "rbac": {"listSecrets": False}})["ClusterRole"]["rules"]
    )
    known = set(yaml.safe_load((CHART / "known-kinds.yaml").read_text()))
    assert granted["list"] - {DEPLOYMENTS} == known | named
    assert ("secrets" in granted["list"]) == ("secrets" in granted["get"]) == ("secrets" in named)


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
    assert made["Role"]["metadata"]["namespace"] == "123"
    assert len(made["CronJob"]["metadata"]["name"]) <= 48


def test_the_manual_shows_values_that_work_and_names_them_all(tmp_path):
    manual = "".join(
        (ROOT / "docs" / page).read_text()
        for page in ("reference/chart.md", "reference/metrics.md", "reference/security.md")
    )
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        render(tmp_path, yaml.safe_load(example))
    assert not [key for key in yaml.safe_load((CHART / "values.yaml").read_text()) if f"`{key}" not in manual]
