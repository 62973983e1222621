"""The kept volumes and the published policy of a release keep their meaning, in the simulation."""

import shutil
from datetime import datetime, timedelta

import pytest

from tests.generated.case import KINDS
from tests.harness.kube import EXPIRED
from tests.harness.objects import CLAIM
from tests.release.support import load, releases_with
from tests.simulation.cluster import Cluster
from tests.simulation.weather import Weather

VOLUME = "PersistentVolume"


@pytest.fixture
def with_volumes(recorded, tmp_path):
    """The cluster as it was just after the release had kept the volumes, with the same UIDs and `managedFields`."""
    saved = load(recorded / "volumes.json")
    cluster = Cluster(tmp_path, start=datetime.fromisoformat(saved["time"]))
    for obj in saved["objects"]:
        metadata = obj["metadata"]
        metadata.setdefault("generation", 1)  # The simulation counts it for every kind.
        metadata.pop("finalizers", None)  # It has no controller that would take these off.
        cluster.server.objects[KINDS[obj["kind"]].plural][metadata.get("namespace", ""), metadata["name"]] = obj
    return cluster


def sweep(cluster):
    return cluster.command({}, "run", "-A", "--yes", "--output=json").report


def is_handed_back(volume):
    keys = volume["metadata"].get("labels", {}) | volume["metadata"].get("annotations", {})
    return volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete" and not any("sweeper/" in key for key in keys)


@releases_with("volumes.json")
def test_a_kept_volume_is_freed_after_its_seven_days(with_volumes):
    with_volumes.timeline.run_for(timedelta(days=6, hours=23).total_seconds())
    [item] = sweep(with_volumes)["items"]
    assert (item["name"], item["state"], item["owner"]) == ("deleted", "pending", "shop")
    with_volumes.timeline.run_for(timedelta(hours=1).total_seconds())
    sweep(with_volumes)
    assert with_volumes.kube.names(VOLUME) == ["spared"]


@releases_with("volumes.json")
def test_a_kept_volume_is_handed_back_if_the_deletion_was_called_off(with_volumes):
    assert not is_handed_back(with_volumes.kube.get(VOLUME, "spared"))
    sweep(with_volumes)
    assert is_handed_back(with_volumes.kube.get(VOLUME, "spared"))


@releases_with("volumes.json")
def test_a_restored_claim_gets_its_kept_volume(with_volumes, recorded, tmp_path):
    backups = shutil.copytree(recorded / "volume-backups", tmp_path / "copy")  # A restore writes a note into it.
    assert with_volumes.restore(Weather(instant=True), backups, "--yes").code == 0
    volume = with_volumes.kube.get(VOLUME, "deleted")
    reference = volume["spec"]["claimRef"]
    claim = with_volumes.kube.within(reference["namespace"]).get("PersistentVolumeClaim", "deleted")
    assert (volume["status"]["phase"], reference["uid"]) == ("Bound", claim["metadata"]["uid"])


@releases_with("published-policy.json")
def test_a_published_policy_still_gives_its_config_scope_and_backups(recorded, tmp_path):
    cluster = Cluster(tmp_path)
    for name in ("kube-public", "shop", "shop-prod"):
        cluster.kube.create("Namespace", name)
    shop = cluster.kube.within("shop")
    shop.call("POST", shop.path("ConfigMap", namespace="kube-public"), load(recorded / "published-policy.json"))
    shop.create("PersistentVolumeClaim", "due", EXPIRED, spec=CLAIM)
    shop.create("Secret", "excluded-kind", EXPIRED)
    shop.create("Service", "other-kind", EXPIRED, spec={"ports": [{"port": 80}]})
    for label in ("frozen", "elsewhere"):
        shop.create("ConfigMap", label, EXPIRED, labels={label: "yes"})
    shop.within("shop-prod").create("ConfigMap", "excluded-namespace", EXPIRED)

    def reasons_after(*flags):
        words = "run", "--yes", "-n", "shop", "-n", "shop-prod", "--output=json", f"--backup-dir={cluster.backups}"
        return {it["name"]: it["reason"] for it in cluster.command(None, *words, *flags).report["items"]}

    reasons_after("--keep-volumes=13d")
    assert shop.alive("PersistentVolumeClaim", "due"), "the CronJob would keep its volume for longer"
    excluded = dict.fromkeys(["excluded-kind", "other-kind", "elsewhere", "excluded-namespace"], "Excluded")
    assert reasons_after("--keep-volumes=14d") == excluded | {"frozen": "Hold", "due": "TTLExpired"}
    assert not shop.alive("PersistentVolumeClaim", "due")
