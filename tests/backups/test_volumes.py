"""Keeping and freeing volumes, with the real volume controller and files on hostPath volumes."""

import json
import re
import shlex
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from sweeper.backups.restore.decide.volumes import binding_for, way_back
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from tests.decide.test_gitops import FINALIZER
from tests.harness import objects
from tests.harness.control_plane import CONTROLLERS, control_plane
from tests.harness.kube import EXPIRED, TTL, eventually
from tests.harness.servers import before, lose_reply, refuse

CLAIM, VOLUME, RECLAIM_AT = "PersistentVolumeClaim", "PersistentVolume", "sweeper/reclaim-at"
SAVING = "--backup-dir", "saved"


@pytest.fixture(scope="module")
def plane():
    with control_plane(f"{CONTROLLERS},persistentvolume-binder,pv-protection") as started:
        started.admin.install(objects.CRD)
        yield started


class Disk:
    """A volume with the policy Delete and one file. The controller deletes hostPath volumes only under /tmp."""

    def __init__(self, kube, claim, path=None, **spec):
        self.kube, self.claim, self.name = kube, claim, f"{kube.namespace}-{claim}"
        self.folder = Path(tempfile.mkdtemp(prefix="sweeper-volume-", dir="/tmp"))
        (self.folder / "rows").write_text("42")
        self.claim_spec = objects.CLAIM | {"storageClassName": self.name}
        self._spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": self.name}
        self._spec |= {"persistentVolumeReclaimPolicy": "Delete", "hostPath": {"path": path or str(self.folder)}} | spec

    def provide(self):
        self.kube.create(VOLUME, self.name, spec=self._spec)
        return self

    def bind(self, ttl=None, **fields):
        self.provide().kube.create(CLAIM, self.claim, ttl, spec=self.claim_spec, **fields)
        return self.until_bound()

    def until_bound(self):
        eventually(lambda: self.kube.get(CLAIM, self.claim)["status"]["phase"] == "Bound")
        return self.until("Bound")

    def until(self, phase):
        eventually(lambda: self.volume["status"]["phase"] == phase)
        return self

    def run_out(self):
        self.kube.label(VOLUME, self.name, {RECLAIM_AT: "2020-01-01"})
        return self

    @property
    def volume(self):
        return self.kube.get(VOLUME, self.name)

    @property
    def state(self):
        """Its policy, whether it has the label, and whether its file is there."""
        policy, labels = self.volume["spec"]["persistentVolumeReclaimPolicy"], self.volume["metadata"]["labels"]
        return policy, RECLAIM_AT in labels, (self.folder / "rows").exists()


KEPT, ORDINARY = ("Retain", True, True), ("Delete", False, True)


@pytest.fixture
def disk(kube):
    made = []

    def make(claim="data", **spec):
        made.append(Disk(kube, claim, **spec))
        return made[-1]

    yield make
    for each in made:
        shutil.rmtree(each.folder, ignore_errors=True)


@pytest.fixture
def sweep(sweeper, everywhere):
    """A cluster-wide pass over claims. That it frees volumes too shows that a narrowed CronJob frees its own."""
    return lambda *flags, **options: sweeper.run(*everywhere, "-r", "pvc", *flags, **options)


@pytest.fixture
def kept(disk, sweep):
    data = disk().bind(EXPIRED)
    sweep(*SAVING)
    return data.until("Released")


def command_in(text):
    return shlex.split(re.search(r"kubectl .*", text)[0])


def test_a_restored_claim_has_its_data_and_its_volume_gets_the_policy_back(kube, sweeper, sweep, disk):
    data = disk().bind(EXPIRED, labels={"sweeper/owner": "shop"})
    shown = sweep(*SAVING, "--dry-run=server")
    assert shown.changes == [(data.name, "label", "planned")] and data.state == ORDINARY

    done = sweep(*SAVING, "--backup-keep", "3d")
    until = done.item("data")["claims"][0]["restorableUntil"]
    assert datetime.fromisoformat(until) - datetime.fromisoformat(done.report["time"]) == timedelta(days=3)
    assert done.changes == [(data.name, "label", "applied")] and data.until("Released").state == KEPT
    waiting = sweep().item(data.name)
    assert (waiting["source"], waiting["state"], waiting["expiresAt"]) == ("volume", "pending", until)
    assert waiting["owner"] == "shop"
    assert f"until {until}" in " ".join(sweeper("history", "saved").out.split())

    kube.create(CLAIM, "stranger", spec=data.claim_spec)
    assert "the policy Delete again" in " ".join(sweeper("restore", "saved", "pvc/data").out.split())
    data.until_bound()
    assert sweep().changes == [(data.name, "label", "applied")] and data.state == ORDINARY
    assert "sweeper/" not in json.dumps(data.volume["metadata"].get("annotations"))


@pytest.fixture
def with_slow_argo_cd(kube, sweeper, everywhere, disk):
    """A claim whose Application a pass has deleted. The test plays Argo CD, which has yet to take its finalizer off."""
    kube.define("Application", "argoproj.io")
    data = disk().bind()
    status = {"resources": [{"kind": CLAIM, "name": "data", "namespace": kube.namespace}]}
    kube.create("Application", "shop", EXPIRED, metadata={"finalizers": [FINALIZER]}, status=status)
    sweeper.run(*everywhere, *SAVING)
    return data


def test_a_claim_is_restored_only_once_argo_cd_has_finished(kube, sweeper, with_slow_argo_cd):
    kube.delete(CLAIM, "data")
    data = with_slow_argo_cd.until("Released")
    assert "is still terminating" in " ".join(sweeper("restore", "saved", "pvc/data", code=4).out.split())
    kube.patch("Application", "shop", {"metadata": {"finalizers": None}})
    sweeper("restore", "saved", "pvc/data")
    assert data.until_bound().state == KEPT


def test_a_volume_stays_kept_while_argo_cd_would_delete_its_new_claim(kube, sweeper, everywhere, with_slow_argo_cd):
    kube.delete(CLAIM, "data")
    data = with_slow_argo_cd.until("Released")
    kube.create(CLAIM, "data", spec=data.claim_spec | {"volumeName": data.name})
    kube.patch(VOLUME, data.name, {"spec": {"claimRef": {"uid": None}}})
    data.until_bound()
    assert not sweeper.run(*everywhere).changes and data.state == KEPT


def test_extend_says_that_it_is_too_late_once_argo_cd_has_begun(sweeper, with_slow_argo_cd):
    assert "shop, which is already being deleted" in sweeper("extend", "pvc/data", "1d", code=4).err
    assert "too late to postpone" in " ".join(sweeper("explain", "pvc/data").out.split())


def test_extending_a_kept_volume_does_not_claim_to_hold_its_terminating_namespace(kube, sweeper, everywhere, disk):
    data = disk().bind(metadata={"finalizers": ["example.com/wait"]})
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    sweeper.run(*everywhere, "-r", "ns", *SAVING)
    assert "also holds" not in sweeper("extend", f"pv/{data.name}", "1d").out


def test_a_claim_that_only_looks_at_a_kept_volume_does_not_end_its_time(kube, kept, sweep):
    kube.create(CLAIM, "peek", spec=kept.claim_spec | {"volumeName": kept.name})
    kube.patch(VOLUME, kept.name, {"spec": {"claimRef": {"name": "peek", "uid": None}}})
    eventually(lambda: kube.get(CLAIM, "peek")["status"]["phase"] == "Bound")
    assert not sweep().changes and kept.state == KEPT
    kept.run_out()
    assert sweep().changes and kept.state == ORDINARY


def test_an_owner_who_applies_retain_to_a_restored_volume_keeps_that(plane, kept, sweeper, sweep):
    sweeper("restore", "saved", "pvc/data")
    wanted = {"apiVersion": "v1", "kind": VOLUME, "metadata": {"name": kept.until_bound().name}}
    manifest = json.dumps(wanted | {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    plane.tool("kubectl", "apply", "-f", "-", stdin=manifest)
    assert not sweep().changes and kept.state == KEPT


def test_a_claim_stays_if_its_volume_is_terminating(kube, disk, sweep):
    data = disk().bind(EXPIRED)
    eventually(lambda: data.volume["metadata"].get("finalizers"))
    kube.delete(VOLUME, data.name)
    assert sweep(*SAVING, code=4).verdict("data") == ("failed", "BackupFailed") and kube.alive(CLAIM, "data")


def test_a_later_claim_that_is_deleted_does_not_shorten_the_time_of_a_kept_volume(kube, kept, sweep):
    promised = kept.volume["metadata"]["labels"][RECLAIM_AT]
    kube.create(CLAIM, "peek", EXPIRED, spec=kept.claim_spec | {"volumeName": kept.name})
    kube.patch(VOLUME, kept.name, {"spec": {"claimRef": {"name": "peek", "uid": None}}})
    eventually(lambda: kube.get(CLAIM, "peek")["status"]["phase"] == "Bound")
    assert sweep(*SAVING, "--keep-volumes=1h").states["peek"] == "deleted"
    assert kept.volume["metadata"]["labels"][RECLAIM_AT] == promised


def test_freeing_only_patches_the_policy_and_counts_as_a_deletion(kept, sweep, proxy):
    kept.run_out()
    assert sweep("--max-deletions=0", code=3).states == {kept.name: "due"} and kept.state == KEPT
    proxy.clear()
    item = sweep(*SAVING).item(kept.name)
    assert (item["state"], item["storageBytes"], item.get("backup")) == ("deleted", 2**30, None)
    assert not proxy.seen("DELETE")
    eventually(lambda: not kept.volume and not kept.folder.exists())


def test_every_way_of_deleting_a_claim_keeps_its_volume(plane, kube, sweeper, everywhere, disk, tmp_path):
    owner = kube.create("ConfigMap", "owner", EXPIRED)
    disks = [disk("dependent").bind(metadata=objects.owned_by(owner)), disk("target").bind(), disk("member").provide()]
    member = {"apiVersion": "v1", "kind": CLAIM, "metadata": {"name": "member"}, "spec": disks[-1].claim_spec}
    objects.install_release(plane, tmp_path, kube.namespace, "db", manifests=[member])
    disks[-1].until_bound()
    spec = {"ttl": "0s", "targets": [objects.target("target", CLAIM)], "helm": {"release": "db", "delete": True}}
    kube.create("ConditionalTTL", "preview", spec=spec)
    owned = disk("owned", persistentVolumeReclaimPolicy="Retain").bind(EXPIRED)

    done = sweeper.run(*SAVING, config={"protect": {"along": "none"}})
    assert sorted(done.changes) == sorted((each.name, "label", "applied") for each in disks)
    assert [each.until("Released").state for each in disks] == [KEPT] * 3
    assert owned.until("Released").state == ("Retain", False, True)


def test_a_claim_that_is_bound_after_the_plan_is_kept_with_its_namespace(kube, sweeper, everywhere, disk, proxy):
    data = disk()
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    proxy.on("POST", "selfsubjectreviews", before(data.bind))  # The backup begins with this request.
    item = sweeper.run(*everywhere, "-r", "ns", *SAVING).item(kube.namespace)
    assert item["claims"][0]["restorableUntil"] and data.state == KEPT


def test_without_the_right_to_patch_volumes_the_claim_stays(kube, sweeper_with, disk):
    data = disk().bind(EXPIRED)
    limited = sweeper_with(("list get delete", "*"), cluster_wide=True)
    item = limited.run("-r", "pvc", *SAVING, code=4).item("data")
    assert item["reason"] == "BackupFailed" and kube.alive(CLAIM, "data") and data.state == ORDINARY
    assert "patch persistentvolumes" in item["message"] and "--keep-volumes 0s" in item["message"]
    assert limited.run("-r", "pvc", *SAVING, "--keep-volumes", "0s").states == {"data": "deleted"}
    eventually(lambda: not data.folder.exists())


def test_a_volume_is_handed_back_only_once_its_claims_delete_is_called_off(kube, sweep, disk, proxy):
    """A pass that is killed between its patch and its delete leaves what this refused delete leaves."""
    data = disk().bind(EXPIRED)
    proxy.on("PATCH", "persistentvolumes/", lose_reply)
    proxy.on("DELETE", "persistentvolumeclaims/", refuse(403))
    sweep(*SAVING, code=4)
    assert not sweep("--exclude-resource", "pvc").changes and data.state == KEPT
    kube.label(CLAIM, "data", {TTL: None})
    assert sweep().changes == [(data.name, "label", "applied")] and data.state == ORDINARY


def test_a_second_pass_between_the_patch_and_the_delete_leaves_the_volume_kept(sweep, disk, proxy):
    data, second = disk().bind(EXPIRED), []
    proxy.on("DELETE", "persistentvolumeclaims/", before(lambda: second.append(sweep("--exclude-resource", "pvc"))))
    sweep(*SAVING)
    assert not second[0].changes and data.until("Released").state == KEPT


def test_a_restore_between_the_last_look_and_the_patch_wins(kept, sweeper, sweep, proxy):
    proxy.on("PATCH", "persistentvolumes/", before(lambda: sweeper("restore", "saved", "pvc/data")))
    assert kept.run_out() and "deleted" not in sweep().states.values()
    assert kept.until_bound().state[2]


def test_a_pass_just_before_a_restore_creates_the_claim_frees_nothing(kept, sweeper, sweep, proxy):
    passes = []
    proxy.on("POST", "persistentvolumeclaims", before(lambda: passes.append(sweep())))
    kept.run_out()
    sweeper("restore", "saved", "pvc/data")
    assert passes[0].states == {kept.name: "pending"} and kept.until_bound().state == KEPT


def test_a_claim_that_starts_to_wait_after_the_plan_holds_the_volume(plane, kube, kept, sweep, proxy):
    restored = kept.run_out().claim_spec | {"volumeName": kept.name}
    last_look = f"namespaces/{kube.namespace}/persistentvolumeclaims"
    proxy.on("GET", last_look, before(lambda: kube.create(CLAIM, "data", spec=restored)))
    item = sweep().item(kept.name)
    assert (item["state"], item["reason"], kept.state) == ("held", "InUse", KEPT)
    plane.tool(*command_in(item["message"]))
    kept.until_bound()


def test_a_waiting_claim_that_is_deleted_again_gives_its_volume_the_full_time(kube, kept, sweep):
    kube.create(CLAIM, "data", EXPIRED, spec=kept.run_out().claim_spec | {"volumeName": kept.name})
    sweep(*SAVING)
    assert sweep().states == {kept.name: "pending"}


def test_a_role_that_may_not_see_volumes_leaves_the_backup_of_a_kept_one(kept, sweeper, proxy, tmp_path):
    [saved] = (tmp_path / "saved").rglob("*.json")
    saved.write_text(re.sub(r'("time": ?")\d{4}', r"\g<1>2020", saved.read_text()))
    proxy.on("GET", "/persistentvolumes", refuse(403), times=99)
    sweeper.run(*SAVING, "--backup-keep", "1h")
    assert saved.exists()


def test_the_backup_of_a_claim_lasts_as_long_as_its_volume(kube, kept, sweeper, sweep, tmp_path):
    sweeper("extend", f"pv/{kept.name}", "30d")
    [saved] = (tmp_path / "saved").rglob("*.json")
    saved.write_text(re.sub(r'("time": ?")\d{4}', r"\g<1>2020", saved.read_text()))
    sweep(*SAVING, "--backup-keep", "1h")
    assert saved.exists()
    kube.label("PersistentVolume", kept.name, {"sweeper/reclaim-at": None})
    sweep(*SAVING, "--backup-keep", "1h")
    assert not saved.exists()


def test_an_abandoned_restore_is_reported_with_the_command_that_frees_the_storage(plane, kube, kept, sweep):
    kube.patch(VOLUME, kept.name, {"spec": {"claimRef": {"uid": None}}})
    item = kept.until("Available").run_out() and sweep().item(kept.name)
    assert (item["state"], item["reason"], kept.state) == ("held", "Retained", KEPT)
    plane.tool(*command_in(item["message"]))
    eventually(lambda: not kept.folder.exists())


def test_a_volume_that_does_not_go_is_reported(disk, sweep):
    stuck = disk(path="/not-under-tmp").bind(EXPIRED)
    sweep(*SAVING)
    stuck.until("Released").run_out()
    sweep()
    item = stuck.until("Failed") and sweep().item(stuck.name)
    assert (item["state"], item["reason"]) == ("terminating", "NotFreed")
    assert "/tmp" in item["message"] and item["terminatingSince"]


def test_forged_marks_do_not_free_a_volume_that_its_owner_retains(kube, disk, sweep):
    data = disk(persistentVolumeReclaimPolicy="Retain").bind()
    kube.annotate(VOLUME, data.name, {"sweeper/claim-uid": kube.delete(CLAIM, "data")["metadata"]["uid"]})
    assert data.until("Released").run_out() and sweep().verdict(data.name) == ("held", "Retained")
    assert data.state == KEPT


def test_a_claim_that_was_made_anew_gets_the_steps_back_to_the_old_volume(plane, kube, kept, sweeper):
    kube.create(CLAIM, "data", spec=kept.claim_spec)
    said = sweeper("restore", "saved", "pvc/data").out
    assert said.startswith("differs") and kept.name in said
    plane.tool(*command_in(said))
    sweeper("restore", "saved", "pvc/data")
    assert kept.until_bound().state == KEPT


def test_a_user_who_cannot_see_the_old_volume_is_not_told_to_delete_the_new_claim():
    saved = {"metadata": {"name": "data", "namespace": "shop"}, "spec": {"volumeName": "old"}}
    remark = way_back(saved, binding_for(saved, Unknown("Forbidden", "no")))
    assert "may be gone" in str(remark) and "kubectl delete" not in str(remark)


@pytest.mark.parametrize(("bound_to", "must_wait"), [("restored", False), ("later", True)])
def test_a_volume_that_is_binding_to_the_restored_claim_needs_no_help(bound_to, must_wait):
    saved = {"metadata": {"name": "data", "namespace": "shop", "uid": "deleted"}, "spec": {"volumeName": "old"}}
    volume = Object(None, "", "old", body={"spec": {"claimRef": saved["metadata"] | {"uid": bound_to}}})
    assert bool(binding_for(saved, [volume], "restored").remark) == must_wait


def test_a_plan_that_keeps_data_allows_no_run_that_destroys_it(sweeper, disk, tmp_path):
    data = disk().bind(EXPIRED)
    (tmp_path / "plan.json").write_text(sweeper.plan("-r", "pvc", "--keep-volumes", "7d").out)
    (tmp_path / "forecast.json").write_text(sweeper.plan("-r", "pvc", "--keep-volumes", "7d", "--at", "+30d").out)
    for saved in ("plan.json", "forecast.json"):
        assert "counts on backups" in sweeper.run("--plan", saved, code=2).err
        assert "for 7d" in sweeper.run("--plan", saved, *SAVING, "--keep-volumes", "6d", code=2).err
    said = " ".join(sweeper("run", "--yes", "-r", "pvc", "--plan", "plan.json", *SAVING).out.split())
    assert "can be restored until" in said and "until a later pass frees them" in said and "undone" not in said
    assert data.until("Released").state == KEPT
