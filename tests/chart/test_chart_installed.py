"""The installed chart: its own arguments, config and token get the job done, and may do nothing else."""

import json
import shutil
from base64 import b64encode
from pathlib import Path

import pytest
import yaml
from pyrage import x25519

from tests.chart.support import CHART, grants, pod_of, warnings
from tests.harness import docs, objects
from tests.harness.kube import EXPIRED, TTL, Kube, eventually
from tests.harness.s3 import s3_server


def test_it_installs_read_only_and_one_value_arms_it(release, kube):
    kube.create("ConfigMap", "old", EXPIRED)
    kube.create("Namespace", f"{kube.namespace}-old", EXPIRED)
    kube.create("ConfigMap", "target")
    kube.create("ConditionalTTL", "preview", spec={"ttl": "0s", "targets": [objects.target("target")]})
    release.kube.create("Secret", "own", EXPIRED)
    due = ["old", f"{kube.namespace}-old", "target", "preview"]

    def granted():
        return grants(kube.get("ClusterRole", f"sweeper.{release.namespace}")["rules"])

    def reaches_into_pods():
        parts = "pods/exec", "pods/attach", "pods/log", "pods/proxy", "services/proxy", "nodes/proxy"
        return [part for part in parts if release.may("get", part, kube.namespace)]

    release.install()
    assert release.run().states == dict.fromkeys(due, "due") | {"own": "held"}
    assert granted() == {"get": {"namespaces"}, "list": {"*.*"}}
    assert not reaches_into_pods()

    release.kube.patch("CronJob", "sweeper", {"spec": {"suspend": True}})
    notes = release.helm("upgrade", "sweeper", CHART, "--reuse-values", "--set", "dryRun=false").stdout
    assert "it deletes what is due" in notes
    assert release.cron_job["spec"]["suspend"], "an upgrade must not undo an emergency stop"
    eventually(lambda: release.may("delete", "configmaps"))
    result = release.run()
    assert result.states == dict.fromkeys(due, "deleted") | {"own": "held"} and not result.skipped
    assert result.verdict("own") == ("held", "Protected")
    assert not kube.names("ConfigMap") and not kube.names("ConditionalTTL") and kube.events("TTLExpired")
    assert granted() == {
        "list": {"*.*"},
        "get": set(yaml.safe_load((CHART / "resource-names.yaml").read_text())),
        "delete": {"*.*"},
        "patch": {"conditionalttls.cleaner.vtex.io", "conditionalttls/status.cleaner.vtex.io", "persistentvolumes"},
        "create": {"events", "pods/eviction"},
    }
    assert not reaches_into_pods()


def test_with_a_resource_list(release, kube, plane, sink, tmp_path):
    kube.create("ConfigMap", "old", EXPIRED)
    kube.create("ConfigMap", "mounted", EXPIRED)
    kube.create("ConfigMap", "soon", "1h")
    kube.create("Deployment", "web", spec=objects.workload(objects.mounting("mounted")))
    kube.create("ServiceAccount", "unlisted", EXPIRED)
    labels = f"--labels={TTL}={EXPIRED},test={kube.namespace}"
    objects.install_release(plane, tmp_path, kube.namespace, "shop", labels)
    release.kube.create("Secret", "hooks", stringData={"SLACK_URL": f"{sink.url}/s3cret"})
    config = {
        "helmReleases": True,
        "warnBefore": "4h",
        "notify": [{"format": "slack", "urlFromEnv": "SLACK_URL"}],
        "rules": [{"name": "all", "resource": "deploy", "ttl": "7d"}],
    }
    resources = ["cm", "Secret", "deployments"]
    backups = {"backupClaim": "b", "backupPlaintext": True}
    release.install(major=3, dryRun=False, resources=resources, config=config, notifySecret="hooks", **backups)

    result = release.run()
    assert not result.skipped and result.verdict("mounted") == ("held", "InUse")
    assert kube.names("ConfigMap") == ["mounted", "soon"] and not kube.names("Secret")
    assert sorted(result.changes) == [("soon", "annotate", "applied"), ("web", "label", "applied")]
    assert result.item("old")["backup"].startswith(str(tmp_path / "backups"))
    assert kube.events("ResourceReferenced") and kube.alive("ServiceAccount", "unlisted")
    assert [request.path for request in sink.requests] == ["/s3cret"]
    assert "s3cret" not in json.dumps([release.cron_job, release.kube.list("ConfigMap")]) + result.out + result.err
    for verb, resource in [
        ("delete", "serviceaccounts"),
        ("delete", "pods"),
        ("get", "nodes"),
    ]:
        assert not release.may(verb, resource, kube.namespace)


@pytest.mark.parametrize("resources", [[], ["configmaps", "secrets", "cttl"]])
def test_with_roles_in_listed_namespaces(release, kube, plane, resources):
    second, outside = (kube.within(f"{kube.namespace}-{name}") for name in ("second", "outside"))
    for place in (second, outside):
        kube.create("Namespace", place.namespace)
    for place in (kube, second, outside):
        place.create("ConfigMap", "old", EXPIRED)
    kube.create("Secret", "target")
    kube.create("ConditionalTTL", "preview", spec={"ttl": "0s", "targets": [objects.target("target", "Secret")]})
    kube.account("tenant", ("get list delete", "secrets"))
    config = {"conditionalTTL": {"serviceAccount": "tenant"}}
    release.install(dryRun=False, namespaces=[kube.namespace, second.namespace], resources=resources, config=config)

    result = release.run()
    assert result.report["summary"]["deleted"] == 4 and not result.skipped
    assert [place.alive("ConfigMap", "old") for place in (kube, second, outside)] == [False, False, True]
    assert not kube.get("ClusterRole", f"sweeper.{release.namespace}")
    pod = Kube(plane.server, plane.ca_file, release.kube.token("sweeper"))
    assert pod.request("DELETE", outside.path("ConfigMap", "old")).status == 403
    assert pod.request("GET", release.kube.path("Secret")).status == 403
    assert not release.may("impersonate", "serviceaccounts", kube.namespace, "default")


@pytest.mark.parametrize("major", [3, 4])
def test_the_values_for_openshift_name_no_user_even_after_an_upgrade(release, major):
    [values] = [block for block in docs.blocks("reference/chart.md", "yaml") if "openshift" in block]
    release.install(major=major, **yaml.safe_load(values))
    release.helm("upgrade", "sweeper", CHART, "--reuse-values", major=major)
    pod = pod_of(release.cron_job)["spec"]
    assert pod["securityContext"].keys() == {"runAsNonRoot", "fsGroupChangePolicy", "seccompProfile"}
    release.kube.call("POST", release.kube.path("Pod") + "?dryRun=All", {"metadata": {"name": "pass"}, "spec": pod})


def test_owners_get_notice_through_one_secret_under_the_admission_policy(release, kube, sink):
    for owner in ("shop", "forgotten"):
        kube.create("ConfigMap", owner, EXPIRED, {"team": owner})
    kube.create("Deployment", "web", labels={"team": "shop"}, spec=objects.workload())
    release.kube.create("Secret", "hooks", stringData={"SLACK_SHOP": f"{sink.url}/shop"})
    config = {
        "ownerFrom": ["team"],
        "minNotice": "3d",
        "rules": [{"name": "all", "resource": "deploy", "ttl": "30d"}],
        "notify": [{"format": "slack", "byOwner": {"shop": "SLACK_SHOP", "forgotten": "SLACK_FORGOTTEN"}}],
    }
    values = {"config": yaml.safe_dump(config), "notifySecret": "hooks", "admissionPolicy": {"enabled": True}}
    release.install(dryRun=False, resources=["cm", "deploy"], **values)
    eventually(release.is_policed)

    result = release.run(code=4)
    assert result.verdict("shop") == result.verdict("forgotten") == ("pending", "Notice")
    assert {name: state for name, _, state in result.changes} == {
        "shop": "applied",
        "web": "applied",
        "forgotten": "failed",
    }
    assert [request.path for request in sink.requests] == ["/shop"]
    # The admission policy tells a record from a copy by this ending.
    assert kube.get("ConfigMap", "shop")["metadata"]["annotations"]["sweeper/warned-at"].endswith(" ConfigMap/shop")
    assert kube.get("Deployment", "web")["metadata"]["annotations"]["sweeper/marked-at"].endswith(" Deployment/web")


def test_an_invalid_ttl_on_a_workload_or_in_its_template_gets_one_warning(release, kube):
    release.install(dryRun=False, admissionPolicy={})
    eventually(release.is_policed)
    in_template = objects.workload()
    in_template["template"]["metadata"]["labels"][TTL] = "1.5d"
    for labels, spec in (({TTL: "1.5d"}, objects.workload()), ({}, in_template)):
        [warning] = warnings(kube, "Deployment", {"metadata": {"name": "web", "labels": labels}, "spec": spec})
        assert "is not a valid TTL" in warning


def test_a_namespace_over_its_limit_is_refused_and_saved_secrets_are_encrypted(release, kube):
    kube.create("Secret", "db", EXPIRED, stringData={"password": "hunter2"})
    kube.create("Namespace", flooded := f"{kube.namespace}-flooded")
    for name in ("a", "b"):
        kube.within(flooded).create("Secret", name, EXPIRED)
    backups = {"backupClaim": "b", "backupRecipients": [str(x25519.Identity.generate().to_public())]}
    release.install(dryRun=False, resources=["secrets"], maxDeletionsPerNamespace=1, **backups)

    result = release.run(code=3)
    assert result.states == {"db": "deleted", "a": "due", "b": "due"}
    saved = Path(result.item("db")["backup"]).read_bytes()
    assert b'"db"' in saved and b64encode(b"hunter2") not in saved


def test_backups_go_to_a_bucket_with_credentials_from_a_secret(release, kube):
    kube.create("ConfigMap", "old", EXPIRED)
    with s3_server() as s3:
        release.kube.create("Secret", "s3", stringData=s3.environment)
        backups = {"backupUrl": f"{s3.url}/sweeper", "backupKeep": "30d", "envFrom": [{"secretRef": {"name": "s3"}}]}
        release.install(dryRun=False, resources=["cm"], backupPlaintext=True, **backups)
        item = release.run().item("old")
        assert item["state"] == "deleted" and [f"{s3.url}/{name}" for name in s3.names()] == [item["backup"]]


def test_shards_run_as_an_indexed_job_that_restricted_admits(release, kube):
    spaces = [f"{kube.namespace}-{number}" for number in range(8)]
    for name in spaces:
        kube.create("Namespace", name, EXPIRED)
    release.install(dryRun=False, shards=2, resources=["namespaces"])

    job = release.cron_job["spec"]["jobTemplate"]["spec"]
    assert (job["completions"], job["parallelism"], job["backoffLimitPerIndex"]) == (2, 2, 0)
    assert job.get("backoffLimit", 2) >= 2, "one failed shard would stop the other"
    results = [finish() for finish in [release.start(index) for index in range(2)]]
    assert sorted(item for result in results for item in result.states.items()) == [
        (name, "deleted") for name in spaces
    ]

    pod = {"metadata": {"name": "pass"}, "spec": pod_of(release.cron_job)["spec"]}
    assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    release.kube.call("POST", release.kube.path("Pod") + "?dryRun=All", pod)
    del pod["spec"]["securityContext"]
    assert b"violates PodSecurity" in release.kube.request("POST", release.kube.path("Pod"), pod).data


def test_it_installs_with_no_values_and_the_crd_outlives_it(release, kube, tmp_path):
    # The other tests need the real CRD to stay, so this copy defines it in a group of its own.
    chart, group = shutil.copytree(CHART, tmp_path / "chart"), f"{kube.namespace}.example.com"
    crd = chart / "crds/conditionalttls.yaml"
    text = crd.read_text().replace("cleaner.vtex.io", group).replace("ConditionalTTL", "Copy")
    crd.write_text(text.replace("conditionalttl", "copy").replace("cttl", "cp"))
    notes = release.helm("install", "sweeper", chart).stdout
    assert "deletes nothing" in notes and "--set dryRun=false" in notes
    spec = release.cron_job["spec"]
    assert (spec["schedule"], spec["concurrencyPolicy"]) == ("*/5 * * * *", "Forbid")
    assert spec["jobTemplate"]["spec"]["backoffLimit"] == 0
    release.helm("uninstall", "sweeper")
    assert not release.cron_job and not kube.get("ClusterRole", f"sweeper.{release.namespace}")
    assert kube.alive("CustomResourceDefinition", f"copys.{group}")
    kube.undefine(f"copys.{group}")


def test_the_chart_knows_each_built_in_resource_by_all_its_names(kube):
    known = yaml.safe_load((CHART / "resource-names.yaml").read_text())
    accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
    served = {}
    groups = [group for root in ("/api", "/apis") for group in kube.request("GET", root, accept=accept).json()["items"]]
    for group in groups:
        for entry in (entry for version in group["versions"] for entry in version.get("resources", ())):
            name = ".".join(filter(None, (entry["resource"], group["metadata"].get("name"))))
            served[name] = {entry["responseKind"]["kind"].lower(), *entry.get("shortNames", ())} - {entry["resource"]}
    common = known.keys() & served.keys()
    assert len(common) > 40
    assert {name: set(known[name]) for name in common} == {name: served[name] for name in common}
