"""--backup-dir and restore."""

import json
import resource
from pathlib import Path

from tests.cluster.test_conditional_ttl import conditional
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL, eventually
from tests.harness.servers import before, refuse


def test_a_namespace_comes_back_with_its_contents_and_stays(kube, sweeper, everywhere, tmp_path):
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    kube.create("Secret", "db", "1h", stringData={"password": "hunter2"}, metadata={"finalizers": []})
    web = kube.create("Deployment", "web", spec=objects.workload())
    kube.create("ReplicaSet", "web-1", metadata=objects.owned_by(web), spec=objects.workload())
    kube.create("Service", "web", spec={"ports": [{"port": 80}]})
    kube.create("Job", "migrate", spec=objects.job())
    [namespace] = [
        it for it in sweeper.run(*everywhere, "--backup-dir", "saved").report["items"] if it["state"] == "deleted"
    ]
    file = tmp_path / namespace["backup"]
    assert file.stat().st_mode & 0o777 == 0o600 and file.parent.stat().st_mode & 0o777 == 0o700
    eventually(lambda: not kube.get("Namespace", kube.namespace))

    assert "5 restored" in sweeper("restore", "--dry-run", "saved").out and not kube.get("Namespace", kube.namespace)
    assert "5 restored, 1 skipped" in sweeper("restore", "saved").out
    assert kube.get("Secret", "db")["data"] == {"password": "aHVudGVyMg=="}
    assert (
        kube.get("Deployment", "web")["spec"] == web["spec"]
        and kube.alive("Job", "migrate")
        and kube.alive("Service", "web")
    )
    assert sweeper.run(*everywhere).states == {}


def test_restore_picks_objects_drops_what_is_dead_and_never_overwrites(kube, sweeper, tmp_path):
    owners = [kube.create("Secret", name) for name in ("alive", "dead")]
    references = [objects.owned_by(it)["ownerReferences"][0] | {"controller": False} for it in owners]
    kube.create("ConfigMap", "owned", EXPIRED, metadata={"ownerReferences": references}, data={"a": "1"})
    kube.create("ConfigMap", "recreated", EXPIRED, data={"a": "old"})
    kube.create("Lease", "taken")
    conditional(kube, "conditional", objects.target("taken", "Lease", api_version="coordination.k8s.io/v1"))
    assert all(item["backup"] for item in sweeper.run("--backup-dir", "saved").report["items"])
    kube.delete("Secret", "dead")
    kube.create("ConfigMap", "recreated", data={"a": "new"})

    sweeper("restore", "saved", "cm/owned")
    assert [it["name"] for it in kube.get("ConfigMap", "owned")["metadata"]["ownerReferences"]] == ["alive"]
    assert kube.names("Lease") == []
    assert "2 exists, 2 restored" in sweeper("restore", "saved").out
    assert kube.get("ConfigMap", "recreated")["data"] == {"a": "new"}
    assert sweeper.run().states == {"conditional": "pending"}

    file = next((tmp_path / "saved").rglob("lease.*"))
    backup = json.loads(file.read_text())
    file.write_text(json.dumps(backup | {"cluster": backup["cluster"] | {"uid": "another"}}))
    assert "another cluster" in sweeper("restore", "saved", code=2).err


def test_the_saved_version_is_the_deleted_one(kube, sweeper, proxy, tmp_path):
    kube.create("ConfigMap", "edited", EXPIRED, data={"a": "old"})
    proxy.on("DELETE", "", before(lambda: kube.patch("ConfigMap", "edited", {"data": {"a": "new"}})))
    saved = Path(tmp_path, sweeper.run("--backup-dir", "saved").item("edited")["backup"])
    assert json.loads(saved.read_text())["items"][0]["data"] == {"a": "new"}


def test_what_cannot_be_saved_is_not_deleted(kube, sweeper, proxy, everywhere, tmp_path):
    kube.create("ConfigMap", "small", EXPIRED)
    kube.create("ConfigMap", "large", EXPIRED, data={"blob": "x" * 100_000})
    kube.create("Namespace", space := f"{kube.namespace}-unreadable", EXPIRED)
    proxy.on("GET", f"{space}/secrets\\?limit=500$", refuse(403))

    def nearly_full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    result = sweeper.run(*everywhere, "--backup-dir", "saved", preexec_fn=nearly_full_disk, code=4)
    assert result.verdict("large") == result.verdict(space) == ("failed", "BackupFailed")
    assert kube.names("ConfigMap") == ["large"] and kube.alive("Namespace", space)
    assert [file.name.split(".")[1] for file in (tmp_path / "saved").rglob("*") if file.is_file()] == ["small"]
