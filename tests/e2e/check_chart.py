"""The image and the chart under a real kubelet, with the manual's own commands and values. `make e2e` runs it."""

import ast
import json
import os
import shutil
import stat
import tempfile

import pytest
import yaml

from tests.chart.support import CHART
from tests.e2e import machine
from tests.e2e.node import BUSYBOX
from tests.e2e.support import PATIENCE, manual
from tests.harness import objects
from tests.harness.cli import ROOT
from tests.harness.kube import EXPIRED, TTL, eventually

HOOK_RIGHTS = yaml.safe_load(manual("reference/chart.md", "yaml", "extraRules"))


def config_maps(kube):
    return [name for name in kube.names("ConfigMap") if name != "kube-root-ca.crt"]


def preview_with_a_delete_hook(kube, plane, folder, script):
    """A Helm release whose pre-delete hook runs the script, and a ConditionalTTL that is due to uninstall it."""
    container = {"name": "main", "image": BUSYBOX, "imagePullPolicy": "Never", "command": ["sh", "-c", script]}
    metadata = {"name": "farewell", "annotations": {"helm.sh/hook": "pre-delete"}}
    hook = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": objects.job({"containers": [container]}),
    }
    app = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}}
    objects.install_release(plane, folder, kube.namespace, "shop", manifests=[app, hook])
    kube.create("ConditionalTTL", "preview", spec={"ttl": "0s", "helm": {"release": "shop", "delete": True}})


def test_the_image_is_small():
    assert machine.image_mib() <= 300


def test_the_image_has_every_library_that_the_sweeper_imports(kube, plane):
    nodes = [node for path in (ROOT / "sweeper").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)} - {"_typeshed"}
    script = f"import {', '.join(sorted(modules))}; print('imported')"
    run = "kubectl", "run", "imports", "-n", kube.namespace, "--image=localhost/sweeper:e2e", "--restart=Never"
    eventually(lambda: kube.get("ServiceAccount", "default"))
    plane.tool(*run, "--attach", "--pod-running-timeout=2m", "--command", "--", "python", "-c", script)
    assert plane.tool("kubectl", "logs", "imports", "-n", kube.namespace).stdout == "imported\n"


def test_a_scheduled_dry_run_then_an_armed_pass(release, kube):
    kube.create("ConfigMap", "old", EXPIRED)
    kube.create("ConfigMap", "mounted", EXPIRED)
    kube.create("Deployment", "web", spec=objects.workload(objects.mounting("mounted"), replicas=0))
    release.install(schedule="* * * * *")
    eventually(lambda: release.kube.list("Job"), PATIENCE)
    release.helm("upgrade", "sweeper", CHART, "--reuse-values", "--set=schedule=@yearly")
    eventually(lambda: not release.cron_job["status"].get("active"), PATIENCE)
    assert release.results()[0].states == {"old": "due", "mounted": "held"}
    assert config_maps(kube) == ["mounted", "old"]

    release.helm("upgrade", "sweeper", CHART, "--reuse-values", "--set=dryRun=false")
    assert release.run().states == {"old": "deleted", "mounted": "held"}
    assert config_maps(kube) == ["mounted"] and kube.events("TTLExpired")


def test_shards_share_the_namespaces(release, kube):
    # Fixed names, so that each shard is sure to get some.
    spaces = [kube.create("Namespace", f"shards-{number}", EXPIRED)["metadata"]["name"] for number in range(8)]
    release.install(dryRun=False, shards=2, resources=["namespaces"])
    release.miss_a_pass()
    first, second = (result.states for result in release.results())
    assert first and second and sorted([*first.items(), *second.items()]) == [(name, "deleted") for name in spaces]


def test_the_backups_of_shards_name_their_job(release, kube, tmp_path):
    (backups := tmp_path / "volume").mkdir()
    bound_claim(release.kube, "backups", backups)
    kube.create("ConfigMap", "old", EXPIRED)
    release.install(dryRun=False, shards=2, resources=["cm"], backupClaim="backups", backupPlaintext=True)
    release.miss_a_pass()
    release.results()
    [job] = release.kube.list("Job")
    assert {json.loads(path.read_text())["group"] for path in backups.rglob("*.json")} == {job["metadata"]["uid"]}


def test_a_teardown_runs_its_delete_hook_with_the_documented_rights(release, kube, plane, tmp_path):
    preview_with_a_delete_hook(kube, plane, tmp_path, "echo goodbye")
    release.install(dryRun=False, namespaces=[kube.namespace], resources=["cttl", "secrets", "cm"], **HOOK_RIGHTS)
    assert release.run().states["preview"] == "deleted"
    assert plane.tool("kubectl", "logs", "-n", kube.namespace, "job/farewell").stdout == "goodbye\n"
    assert not config_maps(kube) and not kube.names("Secret") and not kube.names("ConditionalTTL")


def test_a_hook_that_is_still_running_is_not_started_again(release, kube, plane, tmp_path):
    preview_with_a_delete_hook(kube, plane, tmp_path, "until [ -e /finish ]; do sleep 1; done")
    release.install(dryRun=False, failOn=[], config={"helmTimeout": "20s"}, **HOOK_RIGHTS)
    assert release.run().verdict("preview") == ("failed", "HelmUninstallFailed")
    hook = kube.get("Job", "farewell")["metadata"]["uid"]
    assert release.run().verdict("preview") == ("held", "HelmBusy")
    assert kube.get("Job", "farewell")["metadata"]["uid"] == hook and config_maps(kube) == ["app"]

    plane.tool("kubectl", "exec", "-n", kube.namespace, "job/farewell", "--", "touch", "/finish", check=False)
    eventually(lambda: kube.get("Job", "farewell")["status"].get("succeeded"), PATIENCE)
    release.run()
    assert not config_maps(kube) and not kube.names("ConditionalTTL")
    assert kube.get("Job", "farewell")["metadata"]["uid"] == hook


def test_helm_works_as_a_user_that_openshift_picks(release, kube, plane, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "shop")
    kube.create("ConditionalTTL", "preview", spec={"ttl": "0s", "helm": {"release": "shop", "delete": True}})
    values = yaml.safe_load(manual("reference/chart.md", "yaml", "runAsUser: null"))
    # What its admission then fills in: a user that the image does not know, in the root group.
    values["podSecurityContext"] |= {"runAsUser": 1000680000, "fsGroup": 1000680000}
    release.install(dryRun=False, **values)
    assert release.run().states["preview"] == "deleted" and not config_maps(kube)


def bound_claim(kube, name, folder, policy="Retain"):
    """A claim on a hostPath volume of its own. Returns the volume's name."""
    os.chown(folder, 65532, 65532)
    own = {"storageClassName": (volume := f"{kube.namespace}-{name}"), "accessModes": ["ReadWriteOnce"]}
    disk = {"capacity": {"storage": "1Gi"}, "hostPath": {"path": str(folder)}, "persistentVolumeReclaimPolicy": policy}
    kube.create("PersistentVolume", volume, spec=own | disk)
    kube.create("PersistentVolumeClaim", name, spec=objects.CLAIM | own)
    return volume


def output_of(kube, plane, name, script):
    """Runs a Pod that has the claim `data` at /data, and removes it again."""
    container = {"name": "main", "image": BUSYBOX, "imagePullPolicy": "Never", "command": ["sh", "-c", script]}
    container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    eventually(lambda: kube.get("ServiceAccount", "default"))
    kube.create("Pod", name, spec={"containers": [container], "volumes": volumes, "restartPolicy": "Never"})
    eventually(lambda: kube.get("Pod", name)["status"]["phase"] == "Succeeded", PATIENCE)
    output = plane.tool("kubectl", "logs", name, "-n", kube.namespace).stdout
    kube.delete("Pod", name)
    return output


def test_a_file_survives_the_sweep_and_the_restore_of_its_namespace(release, kube, plane, tmp_path):
    (backups := tmp_path / "volume").mkdir()
    bound_claim(release.kube, "backups", backups)
    # The volume controller deletes a hostPath volume only under /tmp.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as disk:
        volume = bound_claim(kube, "data", disk, "Delete")
        output_of(kube, plane, "writer", "echo 42 > /data/rows")
        kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
        release.install(dryRun=False, resources=["namespaces"], backupClaim="backups", backupPlaintext=True)
        assert release.run().item(kube.namespace)["claims"][0]["restorableUntil"]
        eventually(lambda: not kube.get("Namespace", kube.namespace), PATIENCE)

        plane.tool("sweeper", "restore", backups, f"namespace/{kube.namespace}")
        assert output_of(kube, plane, "reader", "cat /data/rows") == "42\n"
        assert release.run().changes == [(volume, "label", "applied")]
        assert kube.get("PersistentVolume", volume)["spec"]["persistentVolumeReclaimPolicy"] == "Delete"


def test_a_backup_is_fetched_from_its_claim_and_restored(release, kube, tmp_path):
    (volume := tmp_path / "volume").mkdir()
    bound_claim(release.kube, "backups", volume)
    saved = kube.create("Secret", "db", EXPIRED, stringData={"password": "s3cret"})
    release.install(dryRun=False, backupClaim="backups", backupPlaintext=True)
    assert release.run().states == {"db": "deleted"} and not kube.get("Secret", "db")

    release.shell(manual("guides/runbook.md", "sh", "--copy-to"))
    files = [path for path in (tmp_path / "backups").rglob("*") if path.is_file()]
    assert files and {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    release.shell(manual("guides/runbook.md", "sh", "sweeper restore").replace("pr-7", kube.namespace))
    assert kube.get("Secret", "db")["data"] == saved["data"]


def test_an_upgrade_with_the_values_of_the_first_release_keeps_sweeping(release, kube, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(ROOT / "tests/release/0.1.0/values.yaml", chart)
    kube.create("Secret", "before", EXPIRED)
    release.install(chart=chart, dryRun=False, resources=["secrets"])
    assert release.run().states == {"before": "deleted"}

    kube.create("Secret", "after", EXPIRED)
    release.helm("upgrade", "sweeper", CHART, "--reuse-values")
    assert release.run().states == {"after": "deleted"}


@pytest.mark.parametrize("shards", [1, 2])
def test_stop_it_now_and_resume(release, kube, shards):
    # At one request a second, the pass is far from done when it is stopped.
    for number in range(200):
        kube.create("ConfigMap", f"old-{number}", EXPIRED)
    values = {"dryRun": False, "shards": shards, "resources": ["cm"], "events": False}
    release.install(**values, extraArgs=["--qps=1"])
    release.miss_a_pass()
    eventually(lambda: len(config_maps(kube)) < 200, PATIENCE)

    release.shell(manual("guides/runbook.md", "sh", '"suspend":true'))
    left = config_maps(kube)
    assert release.await_job() == "Failed", "no other Pod takes over"
    release.install(**values)
    release.miss_a_pass()
    assert release.cron_job["spec"]["suspend"] and left and config_maps(kube) == left

    release.shell(manual("guides/runbook.md", "sh", '"suspend":false'))
    assert release.await_job() == "Complete" and not config_maps(kube), "the missed pass is made up for at once"


def test_the_runbook_finds_out_why_a_pod_never_starts(release):
    release.install(image={"tag": "misspelt", "pullPolicy": "Never"})
    release.miss_a_pass()
    eventually(lambda: "misspelt" in release.shell(manual("guides/runbook.md", "sh", "type=Warning")), PATIENCE)
