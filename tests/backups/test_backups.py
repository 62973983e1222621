"""--backup-dir, --backup-keep and history, and which backups a restore takes."""

import json
import math
import os
import resource
import shlex
import shutil
from functools import partial
from itertools import count
from pathlib import Path

from sweeper.model.scope import Scope
from tests.cli.test_terminal import Terminal
from tests.decide.test_conditional_ttl import conditional
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL, eventually
from tests.harness.servers import before, refuse

SNAPSHOT_CRD = {
    "metadata": {
        "name": "volumesnapshots.snapshot.storage.k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
    },
    "spec": {
        "group": "snapshot.storage.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "VolumeSnapshot", "plural": "volumesnapshots"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


def test_a_shard_saves_a_dependent_whose_other_owner_is_due_in_another_shard(kube, sweeper, everywhere, tmp_path):
    owners = [kube.create("ClusterRole", kube.namespace, EXPIRED), kube.create("ConfigMap", "second", EXPIRED)]
    references = [objects.owned_by(owner)["ownerReferences"][0] | {"controller": False} for owner in owners]
    kube.create("Lease", "shared", metadata={"ownerReferences": references})
    shards = next(number for number in count(2) if not Scope(shard=(0, number)).in_shard(kube.namespace))
    [deleted] = sweeper.run(*everywhere, f"--shard=0/{shards}", "--backup-dir", "saved").report["items"]
    saved = json.loads((tmp_path / deleted["backup"]).read_text())["items"]
    assert [obj["kind"] for obj in saved] == ["ClusterRole", "Lease"]


def test_a_namespace_comes_back_with_its_contents_and_stays(kube, sweeper, everywhere, tmp_path):
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    kube.create("Secret", "db", "1h", stringData={"password": "hunter2"}, metadata={"finalizers": []})
    web = kube.create("Deployment", "web", spec=objects.workload())
    kube.create("ReplicaSet", "web-1", metadata=objects.owned_by(web), spec=objects.workload())
    kube.create("Service", "web", spec={"ports": [{"port": 80}]})
    kube.create("Job", "migrate", spec=objects.job())
    [namespace] = [
        item for item in sweeper.run(*everywhere, "--backup-dir", "saved").report["items"] if item["state"] == "deleted"
    ]
    file = tmp_path / namespace["backup"]
    assert file.stat().st_mode & 0o777 == 0o600 and file.parent.stat().st_mode & 0o777 == 0o700
    eventually(lambda: not kube.get("Namespace", kube.namespace))

    assert "5 restored" in sweeper("restore", "--dry-run", "saved").out and not kube.get("Namespace", kube.namespace)
    assert "5 restored, 1 skipped" in sweeper("restore", "saved", "--yes").out
    assert kube.get("Secret", "db")["data"] == {"password": "aHVudGVyMg=="}
    assert (
        kube.get("Deployment", "web")["spec"] == web["spec"]
        and kube.alive("Job", "migrate")
        and kube.alive("Service", "web")
    )
    assert sweeper.run(*everywhere).states == {}


def test_restore_picks_objects_drops_what_is_dead_and_never_overwrites(kube, sweeper, tmp_path):
    owners = [kube.create("Secret", name) for name in ("alive", "dead")]
    references = [objects.owned_by(owner)["ownerReferences"][0] | {"controller": False} for owner in owners]
    kube.create("ConfigMap", "owned", EXPIRED, metadata={"ownerReferences": references}, data={"a": "1"})
    kube.create("ConfigMap", "recreated", EXPIRED, data={"a": "old"})
    kube.create("Lease", "taken")
    conditional(kube, "conditional", objects.target("taken", "Lease", api_version="coordination.k8s.io/v1"))
    assert all(item["backup"] for item in sweeper.run("--backup-dir", "saved").report["items"])
    kube.delete("Secret", "dead")
    kube.create("ConfigMap", "recreated", data={"a": "new"})

    sweeper("restore", "saved", "cm/owned")
    assert [owner["name"] for owner in kube.get("ConfigMap", "owned")["metadata"]["ownerReferences"]] == ["alive"]
    assert kube.names("Lease") == []
    assert (
        "2 restored" in (out := sweeper("restore", "saved", "--yes").out) and "1 exists" in out and "1 differs" in out
    )
    assert "differs from the backup in data.a" in out and "new" not in out
    assert kube.get("ConfigMap", "recreated")["data"] == {"a": "new"}
    assert sweeper.run().states == {"conditional": "pending"}

    file = next((tmp_path / "saved").rglob("lease.*"))
    backup = json.loads(file.read_text())
    file.write_text(json.dumps(backup | {"cluster": backup["cluster"] | {"uid": "another"}}))
    assert "another cluster" in sweeper("restore", "saved", "--yes", code=2).err


def test_the_saved_version_is_the_deleted_one(kube, sweeper, proxy, tmp_path):
    kube.create("ConfigMap", "edited", EXPIRED, data={"a": "old"})
    proxy.on("DELETE", "", before(lambda: kube.patch("ConfigMap", "edited", {"data": {"a": "new"}})))
    saved = Path(tmp_path, sweeper.run("--backup-dir", "saved").item("edited")["backup"])
    assert json.loads(saved.read_text())["items"][0]["data"] == {"a": "new"}


def _refusing_whole_objects(request, forward):
    """The guards read only metadata, so this fails the backup's read alone."""
    return forward() if "PartialObjectMetadata" in request.headers["Accept"] else refuse(400)(request, forward)


def test_what_cannot_be_saved_is_not_deleted(kube, sweeper, proxy, everywhere, tmp_path):
    kube.create("ConfigMap", "small", EXPIRED)
    kube.create("ConfigMap", "large", EXPIRED, data={"blob": "x" * 100_000})
    kube.create("Namespace", space := f"{kube.namespace}-unreadable", EXPIRED)
    kube.within(space).create("Secret", "db")
    proxy.on("GET", f"{space}/secrets", _refusing_whole_objects, math.inf)

    def nearly_full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    result = sweeper.run(*everywhere, "--backup-dir", "saved", preexec_fn=nearly_full_disk, code=1)
    assert result.verdict("large") == result.verdict(space) == ("failed", "BackupFailed")
    assert kube.names("ConfigMap") == ["large"] and kube.alive("Namespace", space)
    assert [file.name.split(".")[1] for file in (tmp_path / "saved").rglob("*") if file.is_file()] == ["small"]


def saved_files(tmp_path):
    return sorted((tmp_path / "saved").rglob("*.json"))


def sweep_namespace(kube, sweeper, everywhere):
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    result = sweeper.run(*everywhere, "--backup-dir", "saved")
    eventually(lambda: not kube.get("Namespace", kube.namespace))
    return result


def history(sweeper, *args, location="saved", **options):
    return sweeper("history", location, "-o", "json", *args, **options).report["items"]


def test_of_a_namespace_only_its_last_life_is_restored(kube, sweeper, everywhere):
    kube.create("Job", "first", spec=objects.job())
    kube.create("ConfigMap", "first", EXPIRED)
    sweep_namespace(kube, sweeper, everywhere)
    kube.create("Namespace", kube.namespace)
    kube.create("ConfigMap", "second")
    sweep_namespace(kube, sweeper, everywhere)
    assert "2 restored." in sweeper("restore", "saved", "--yes").out
    assert kube.names("Job") == [] and kube.names("ConfigMap") == ["second"]


def test_history_finds_an_object_inside_a_backup_and_its_command_restores_it(kube, sweeper, everywhere, offline):
    kube.create("Secret", "db", stringData={"password": "hunter2"})
    kube.create("Secret", "other")
    sweep_namespace(kube, sweeper, everywhere)

    [whole] = history(offline)
    assert (whole["kind"], whole["by"], whole["ttl"], whole["tookAlong"]) == ("Namespace", "sweeper", EXPIRED, 2)
    assert history(offline, "--since", "2099-01-01") == history(offline, "-n", "elsewhere") == []
    [inside] = history(offline, "secrets/db", "--since", "1h")
    assert inside["wentWith"] == f"Namespace {kube.namespace}"
    assert inside["restore"] in offline("history", "saved", "secret/db").out
    sweeper(*shlex.split(inside["restore"])[1:])
    assert kube.names("Secret") == ["db"]


def test_a_namespaces_file_restores_what_its_pass_deleted_in_it_and_names_the_rest(
    plane, kube, sweeper, everywhere, tmp_path
):
    kube.create("ConfigMap", "earlier", EXPIRED)
    sweeper.run("--backup-dir", "saved")
    objects.install_release(plane, tmp_path, kube.namespace, "app", f"--labels={TTL}={EXPIRED},test={kube.namespace}")
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    swept = sweeper.run(*everywhere, "--backup-dir", "saved", config={"helmReleases": True})
    eventually(lambda: not kube.get("Namespace", kube.namespace))

    assert commands(sweeper("restore", "saved", "cm/earlier", code=4)) == [
        f"sweeper restore saved namespace/{kube.namespace}"
    ]
    restored = sweeper("restore", swept.item(kube.namespace)["backup"])
    assert kube.names("ConfigMap") == ["app-app"] and kube.names("Secret") == ["sh.helm.release.v1.app.v1"]
    assert commands(restored) == [f"sweeper restore saved/{kube.namespace} configmap/earlier -n {kube.namespace}"]


def test_a_restore_does_not_run_a_delete_hook_again(kube, sweeper):
    kube.create("Pod", "drop-database", EXPIRED, annotations={"helm.sh/hook": "pre-delete"}, spec=objects.pod())
    kube.patch("Pod", "drop-database", {"status": {"phase": "Failed"}})
    sweeper.run("--backup-dir", "saved")
    assert "it is a delete hook" in sweeper("restore", "saved", "--yes").out and kube.names("Pod") == []


def test_history_leaves_out_what_was_saved_but_not_deleted(kube, sweeper, proxy):
    kube.create("ConfigMap", "guarded", EXPIRED)
    proxy.on("DELETE", "", refuse(403))
    sweeper.run("--backup-dir", "saved", code=4)
    assert history(sweeper) == []
    sweeper.run("--backup-dir", "saved")
    assert [item["name"] for item in history(sweeper)] == ["guarded"]


def test_one_bad_file_is_named_and_the_rest_is_restored(kube, sweeper, tmp_path):
    kube.define("Nest")
    kube.create("Nest", "deep", EXPIRED, spec=json.loads('{"a":' * 600 + "1" + "}" * 600))
    kube.create("ConfigMap", "cut", EXPIRED)
    sweeper.run("--backup-dir", "saved")
    cut, _ = saved_files(tmp_path)
    cut.write_bytes(cut.read_bytes()[:-9])
    result = sweeper("restore", "saved", "--yes", code=4)
    assert cut.name in result.err and "1 restored." in result.out and kube.alive("Nest", "deep")


def test_a_long_name_gives_a_visible_file_and_a_hidden_one_is_read_too(kube, sweeper, tmp_path):
    name = "é" * 60
    kube.create("Role", name, EXPIRED)
    sweeper.run("--backup-dir", "saved")
    [file] = saved_files(tmp_path)
    assert file.name.startswith("role.")
    file.rename(file.with_name(f".{file.name}"))  # as version 0.1.0 could cut it
    said = " ".join(sweeper("restore", "saved", "--yes").out.split())
    assert "1 restored." in said and "gives access again" in said and kube.names("Role") == [name]


def test_a_teardown_is_saved_with_its_targets_and_its_release(plane, kube, sweeper, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "app")
    kube.create("ConfigMap", "settings")
    conditional(kube, "preview", objects.target("settings"), helm={"release": "app", "delete": True})
    backup = sweeper.run("--backup-dir", "saved").item("preview")["backup"]
    assert "4 restored." in sweeper("restore", backup).out and kube.names("ConfigMap") == ["app-app", "settings"]
    assert len(history(sweeper)) == 3


def test_dependents_that_may_not_be_read_are_unchecked(kube, sweeper, sweeper_with, tmp_path):
    for name in ("old", "older"):
        kube.create("Lease", name, EXPIRED)
    limited = sweeper_with(("get list delete", "leases"), ("get", "namespaces"))
    assert "secrets" in {
        entry["resource"]
        for entry in limited.run("-r", "leases", "--backup-dir", "saved", "--allow-unchecked").report["unchecked"]
    }
    [file, _] = saved_files(tmp_path)
    assert "secrets" in {entry["resource"] for entry in json.loads(file.read_text())["unchecked"]}
    assert " ".join(sweeper("restore", "saved", "--yes").out.split()).count("could not be read") == 1


def test_a_keep_label_that_a_backup_sees_holds_the_delete(kube, sweeper, proxy, everywhere, tmp_path):
    kube.create("ConfigMap", "precious")
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    keep = before(lambda: kube.label("ConfigMap", "precious", objects.KEEP))
    proxy.on("GET", f"{kube.namespace}/configmaps\\?limit=500$", keep)
    assert sweeper.run(*everywhere, "--backup-dir", "saved").verdict(kube.namespace) == ("held", "Keep")
    assert not [path for path in (tmp_path / "saved").rglob("*") if path.is_file()]


def test_what_controllers_delete_is_saved_and_holds_nothing_that_the_guards_pass_over(kube, sweeper, tmp_path):
    kube.create("Service", "outside", EXPIRED, spec={"ports": [{"port": 80}]})
    kube.create("Endpoints", "outside", labels=objects.KEEP)
    kube.create("ServiceAccount", "robot", EXPIRED)
    account = {"kubernetes.io/service-account.name": "robot"}
    kube.create("Secret", "token", labels=objects.KEEP, annotations=account, type="kubernetes.io/service-account-token")
    result = sweeper.run("--backup-dir", "saved", config={"protect": {"along": "none"}})
    assert result.states == {"outside": "deleted", "robot": "deleted"}
    kinds = [[saved["kind"] for saved in json.loads(file.read_text())["items"]] for file in saved_files(tmp_path)]
    assert kinds == [["Service", "Endpoints"], ["ServiceAccount", "Secret"]]


def test_large_contents_are_read_in_smaller_pages(kube, sweeper, everywhere, tmp_path):
    for number in range(12):
        kube.create("ConfigMap", f"blob-{number}", data={"blob": "x" * 900_000})
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    sweeper.run(*everywhere, "--backup-dir", "saved")
    assert len(json.loads(saved_files(tmp_path)[0].read_text())["items"]) == 13


def test_a_pass_removes_the_file_that_a_killed_pass_was_writing(sweeper, tmp_path):
    (left := tmp_path / "saved/shop/.sweeper-partial-k2j4_x9q").parent.mkdir(parents=True)
    left.write_text("{")
    os.utime(left, (0, 0))
    sweeper.run("--backup-dir", "saved")
    assert not left.exists()


def test_a_dry_run_says_whether_the_location_is_writable_and_leaves_nothing(sweeper, tmp_path):
    assert sweeper.run("--dry-run", "--backup-dir", "a/b").report["backups"] == {"location": "a/b", "writable": True}
    assert not (tmp_path / "a").exists()
    (tmp_path / "a").touch()
    assert not sweeper.run("--dry-run", "--backup-dir", "a/b").report["backups"]["writable"]


def test_only_this_clusters_old_backups_in_scope_are_removed(kube, sweeper, tmp_path):
    kube.create("ConfigMap", "young", EXPIRED)
    sweeper.run("--backup-dir", "saved")
    [young] = saved_files(tmp_path)
    old = json.loads(young.read_text()) | {"time": "2020-01-01T00:00:00Z"}
    files = {
        "old.json": json.dumps(old),
        "foreign.json": json.dumps(old | {"cluster": old["cluster"] | {"uid": "another"}}),
        "elsewhere.json": json.dumps(old).replace(kube.namespace, "elsewhere"),
        "cut.json": json.dumps(old)[:-30],
        "plan.json": json.dumps(old | {"kind": "SweepReport"}),
        "old.txt": json.dumps(old),
    }
    for name, text in files.items():
        young.with_name(name).write_text(text)
    shutil.copytree(young.parent, young.parent / "archive")
    everything = set((tmp_path / "saved").rglob("*"))
    keep = "--backup-dir", "saved", "--backup-keep", "30d"
    sweeper.run(*keep, "--dry-run")
    assert sweeper.run(*keep, "-r", "secrets").report["backups"]["removed"] == 0
    assert sweeper.run(*keep).report["backups"]["removed"] == 1
    assert everything - set((tmp_path / "saved").rglob("*")) == {young.with_name("old.json")}


def test_the_slower_of_two_passes_does_not_replace_a_whole_backup(kube, sweeper, proxy, everywhere, tmp_path):
    for number in range(6):
        kube.create("ConfigMap", f"part-{number}")
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})

    def the_faster_pass():
        sweeper.run(*everywhere, "--backup-dir", "saved")
        eventually(lambda: not kube.names("ConfigMap"))

    proxy.on("GET", f"{kube.namespace}/configmaps\\?limit=500$", before(the_faster_pass))
    sweeper.run(*everywhere, "--backup-dir", "saved")
    [file] = [path for path in (tmp_path / "saved").rglob("*") if path.is_file()]
    assert len(json.loads(file.read_text())["items"]) == 7 and len(history(sweeper)) == 1


def test_a_failed_delete_does_not_hide_the_backup_of_what_another_pass_deleted(kube, sweeper, proxy):
    kube.create("ConfigMap", "contested", EXPIRED)

    def the_other_pass_wins(request, forward):
        kube.delete("ConfigMap", "contested")
        return refuse(403)(request, forward)

    proxy.on("DELETE", "", the_other_pass_wins)
    sweeper.run("--backup-dir", "saved", code=4)
    assert [item["name"] for item in history(sweeper)] == ["contested"]


def test_the_pass_that_deletes_cancels_the_note_of_a_pass_that_failed_meanwhile(kube, sweeper, proxy):
    kube.create("ConfigMap", "contested", EXPIRED)
    proxy.on("DELETE", "", before(lambda: sweeper.run("--backup-dir", "saved", code=4)))
    proxy.on("DELETE", "", refuse(403))
    assert sweeper.run("--backup-dir", "saved").states == {"contested": "deleted"}
    assert [item["name"] for item in history(sweeper)] == ["contested"]


def test_a_backup_whose_delete_was_refused_is_restored_only_by_its_file(kube, sweeper, proxy, everywhere, tmp_path):
    kube.create("Secret", "leaked")
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    proxy.on("DELETE", "", refuse(403))
    sweeper.run(*everywhere, "--backup-dir", "saved", code=4)
    kube.delete("Secret", "leaked")

    assert "Nothing restored." in sweeper("restore", "saved", "--yes").out
    assert "has no secret/leaked that was deleted" in sweeper("restore", "saved", "secret/leaked", code=2).err
    assert kube.names("Secret") == []
    sweeper("restore", *saved_files(tmp_path))
    assert kube.names("Secret") == ["leaked"]


def test_since_leaves_out_older_deletions(kube, sweeper, tmp_path):
    for name in ("long-ago", "today"):
        kube.create("ConfigMap", name, EXPIRED)
    sweeper.run("--backup-dir", "saved")
    old, _ = saved_files(tmp_path)
    old.write_text(json.dumps(json.loads(old.read_text()) | {"time": "2020-01-01T00:00:00Z"}))
    sweeper("restore", "saved", "--yes", "--since", "1h")
    assert kube.names("ConfigMap") == ["today"]


def test_on_a_terminal_a_restore_without_names_shows_what_it_would_create_and_asks(kube, sweeper):
    for name in ("named", "agreed"):
        kube.create("ConfigMap", name, EXPIRED)
    sweeper.run("--backup-dir", "saved")
    assert Terminal(sweeper, "restore", "saved", "cm/named").finish() == 0

    declined = Terminal(sweeper, "restore", "saved")
    shown = declined.read("[y/N]")
    assert f"ConfigMap {kube.namespace}/agreed" in shown and "/named" not in shown and "Create 1 object" in shown
    assert declined.finish("n\n") == 0 and kube.names("ConfigMap") == ["named"]

    assert Terminal(sweeper, "restore", "saved").finish("y\n") == 0
    assert kube.names("ConfigMap") == ["agreed", "named"]
    kube.delete("ConfigMap", "agreed")
    assert Terminal(sweeper, "restore", "saved", "--yes").finish() == 0 and kube.alive("ConfigMap", "agreed")


def test_restoring_the_oldest_does_not_make_keep_newest_delete_the_newest(kube, sweeper):
    created = [kube.create("ConfigMap", f"dump-{number}")["metadata"]["creationTimestamp"] for number in range(4)]
    rule = {"name": "dumps", "resource": "configmaps", "keepNewest": {"count": 2}, "ttl": "0s"}
    sweep = partial(sweeper.run, "--backup-dir", "saved", config={"rules": [rule]})
    eventually(lambda: sweep() and kube.names("ConfigMap") == ["dump-2", "dump-3"])
    for _ in range(2):  # The second time, the saved objects have the annotation already.
        sweeper("restore", "saved", "--yes")
        assert kube.get("ConfigMap", "dump-0")["metadata"]["annotations"]["sweeper/created-at"].startswith(created[0])
        eventually(lambda: sweep() and len(kube.names("ConfigMap")) == 2)
        assert kube.names("ConfigMap") == ["dump-2", "dump-3"]


def commands(result):
    return list(dict.fromkeys(line.strip() for line in result.out.splitlines() if line.strip().startswith("sweeper ")))


def test_a_restore_names_what_its_object_refers_to_and_the_command_restores_that(kube, sweeper):
    sources = [
        {"secretRef": {"name": "db"}},
        {"configMapRef": {"name": "never-saved"}},
        {"secretRef": {"name": "live"}},
    ]
    pod = {"serviceAccountName": "robot", "containers": [{"name": "main", "image": "pause", "envFrom": sources}]}
    kube.create("Deployment", "web", EXPIRED, spec=objects.workload(pod))
    kube.create("Secret", "live")
    file = sweeper.run("--backup-dir", "saved").item("web")["backup"]
    kube.create("Secret", "db", EXPIRED)
    kube.create("ServiceAccount", "robot", EXPIRED)
    sweeper.run("--backup-dir", "saved")

    by_file, space = sweeper("restore", file, "--dry-run"), kube.namespace
    assert commands(by_file) == [f"sweeper restore saved/{space} secret/db serviceaccount/robot -n {space}"]
    result = sweeper("restore", "saved", "deploy/web")
    text = " ".join(result.out.split())
    assert f"Secret {space}/db, ServiceAccount {space}/robot, which are not in the cluster" in text
    assert f"ConfigMap {space}/never-saved, which is not in the cluster" in text and "/live" not in text
    [command] = commands(result)
    assert sweeper(*shlex.split(command)[1:]).out.endswith("2 restored.\n")


def test_what_was_terminating_or_is_a_snapshot_of_a_claim_is_skipped(kube, sweeper, proxy, everywhere):
    kube.install(SNAPSHOT_CRD)
    kube.create("VolumeSnapshot", "imported", spec={"source": {"volumeSnapshotContentName": "content-1"}})
    taken = {"source": {"persistentVolumeClaimName": "data"}}
    kube.create("VolumeSnapshot", "nightly", spec=taken, status={"boundVolumeSnapshotContentName": "content-2"})
    kube.create("ConfigMap", "leaving", metadata={"finalizers": ["example.com/slow"]})
    kube.delete("ConfigMap", "leaving")
    proxy.on("DELETE", "", before(lambda: kube.patch("ConfigMap", "leaving", {"metadata": {"finalizers": None}})))
    sweep_namespace(kube, sweeper, everywhere)

    text = " ".join(sweeper("restore", "saved", "--yes").out.split())
    assert "2 restored, 2 skipped" in text and "already terminating" in text
    assert "new snapshot of the claim data" in text and "VolumeSnapshotContent content-2" in text
    assert kube.names("VolumeSnapshot") == ["imported"] and kube.names("ConfigMap") == []


def test_a_pod_comes_back_although_the_label_of_its_match_label_keys_has_changed(kube, sweeper):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": "b"}}, "matchLabelKeys": ["track"]}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    kube.create("Pod", "web", EXPIRED, labels={"track": "canary"}, spec=objects.pod(affinity=apart))
    kube.label("Pod", "web", {"track": "stable"})
    sweeper.run("--backup-dir", "saved")
    assert sweeper("restore", "saved", "--yes").out.endswith("1 restored.\n")
