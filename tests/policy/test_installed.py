"""What people are told beside the chart, on a real control plane. One install serves all, and it makes no pass."""

import json
import secrets
from datetime import timedelta

import pytest
from dateutil.parser import isoparse

from tests.chart.support import CHART, Release
from tests.harness.cli import Sweeper
from tests.harness.developer import developer
from tests.harness.kube import EXPIRED, TTL, eventually
from tests.harness.objects import CLAIM, install_release

RULE = {"name": "previews", "resource": "namespaces", "from": "object.metadata.creationTimestamp", "ttl": "3d"}


@pytest.fixture(scope="module")
def shop(plane):
    kube = plane.admin.within(name := f"t{secrets.token_hex(4)}", {"test": name})
    kube.create("Namespace", name)
    return kube


@pytest.fixture(scope="module")
def release(plane, shop, tmp_path_factory):
    with Release(plane, shop, tmp_path_factory.mktemp("told")) as release:
        config = {"clusterName": "staging", "helmReleases": True, "rules": [RULE]}
        config |= {"protect": {"namespaces": [f"{shop.namespace}-prod-*"]}}
        values = {"excludeResources": ["pvc"], "policyReaders": [f"system:serviceaccounts:{shop.namespace}"]}
        release.install(dryRun=False, schedule="@yearly", config=config, **values)
        yield release


@pytest.fixture(scope="module")
def owner(plane, shop, release):
    """Someone with the role `edit`, who passes no --config."""
    return Sweeper(plane.environment(developer(plane, shop, release.folder, "edit")), release.folder)


@pytest.fixture(scope="module")
def admin(plane, release):
    return Sweeper(plane.environment(), release.folder)


def test_a_release_that_the_cron_job_will_uninstall_is_due(plane, shop, owner, tmp_path):
    install_release(plane, tmp_path, shop.namespace, "app", f"--labels={TTL}=3d,test={shop.namespace}")
    plan = owner.plan("--at", "+4d")
    assert plan.verdict("sh.helm.release.v1.app.v1") == ("due", "TTLExpired")
    assert f"Using the published policy of the CronJob {shop.namespace}-ops/sweeper." in plan.report["notices"]
    assert plan.report["cluster"]["name"] == "staging"


def test_a_namespace_shows_the_date_and_the_rule_of_the_cron_job(shop, owner):
    item = owner("explain", f"namespace/{shop.namespace}", "-o", "json").report["item"]
    created = shop.get("Namespace", shop.namespace)["metadata"]["creationTimestamp"]
    assert (item["parent"], isoparse(item["expiresAt"]) - isoparse(created)) == ("previews", timedelta(days=3))


def test_a_claim_that_the_cron_job_excludes_is_not_said_to_go(shop, owner):
    shop.create("PersistentVolumeClaim", "data", EXPIRED, spec=CLAIM)
    told = " ".join(owner("explain", "pvc/data").out.split())
    assert "does not sweep persistentvolumeclaims" in told and "next run deletes" not in told


def test_an_admins_run_holds_what_the_cron_job_protects(shop, admin):
    prod = shop.within(f"{shop.namespace}-prod-1")
    prod.create("Namespace", prod.namespace)
    prod.create("ConfigMap", "settings", EXPIRED)
    assert admin.run("-A", "-r", "cm", "-l", f"test={shop.namespace}").verdict("settings") == ("held", "Protected")
    assert prod.alive("ConfigMap", "settings")


def test_a_run_that_names_the_cron_jobs_config_map_stays_in_its_scope(shop, release, admin):
    shop.create("PersistentVolumeClaim", "spared", EXPIRED, spec=CLAIM)
    run = admin.run("-n", shop.namespace, "-r", "pvc", "--config", f"configmap:{release.namespace}/sweeper")
    assert run.verdict("spared") == ("held", "Excluded")


def test_a_policy_that_cannot_be_used_is_a_usage_error(shop, admin):
    shop.create("ConfigMap", "damaged", data={"config.yaml": "{}", "policy.json": "{"})
    assert "is damaged" in admin.run("--config", f"configmap:{shop.namespace}/damaged", code=2).err


def test_status_names_a_lost_right_and_a_suspension(release, admin):
    [well] = json.loads(admin("status", "-o", "json").out)["cronJobs"]
    assert (well["state"], well["lackingRights"]) == ("armed", [])
    role = f"sweeper.{release.namespace}"
    rules = [rule for rule in release.kube.get("ClusterRole", role)["rules"] if rule["verbs"] != ["delete"]]
    release.kube.patch("ClusterRole", role, {"rules": rules})
    release.kube.patch("CronJob", "sweeper", {"spec": {"suspend": True}})
    eventually(lambda: not release.may("delete", "configmaps"))
    told = admin("status", code=4).out
    assert "is suspended and lacks rights" in told and "delete on every kind" in told


def test_a_cron_job_that_is_a_dry_run_is_not_said_to_delete(shop, release, owner):
    release.helm("upgrade", "sweeper", CHART, "--reuse-values", "--set=dryRun=true", "--force-conflicts")
    shop.create("ConfigMap", "expired", EXPIRED)
    told = owner("explain", "cm/expired").out
    assert (
        f"Nothing, while the CronJob {release.namespace}/sweeper is a dry run" in told
        and "next run deletes" not in told
    )
