"""Each test gives today's command something that a release left behind."""

import gzip
import json
import re
import shutil
from base64 import b64decode, b64encode
from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.kube import EXPIRED
from tests.release import record_bucket, record_deadlines
from tests.release.record import KINDS, NAMESPACE, SINK, prepare
from tests.release.support import load, releases_with

TIME = r"[-\d]{10}T[:\d]+Z"


class Replay:
    """Puts recorded objects into the test's namespace, and gives recorded text their new UIDs."""

    def __init__(self, kube, folder):
        self._kube, self._folder, self.renamed = kube, folder, {}
        self.config = load(folder / "config.json")

    def text(self, name):
        text = self._moved((self._folder / name).read_text())
        text = re.sub(r'(?<="release": ")SDRzSU[^"]+', self._moved_helm_record, text)  # how gzip in base64 twice begins
        for old, new in self.renamed.items():
            text = text.replace(old, new)
        return text

    def json(self, name):
        return json.loads(self.text(name))

    def objects(self, name):
        for obj in self.json(name):
            metadata = {key: obj["metadata"].get(key) for key in ("labels", "annotations", "finalizers")}
            fields = {key: obj[key] for key in ("spec", "data", "type") if key in obj}
            made = self._kube.create(obj["kind"], obj["metadata"]["name"], metadata=metadata, **fields)
            self.renamed[obj["metadata"]["uid"]] = made["metadata"]["uid"]
            if "sweeper/marked-at" in (metadata["annotations"] or {}):
                self._mark_at_creation(obj["kind"], made["metadata"])
        for obj in self.json(name):
            if obj["kind"] == "ConditionalTTL" and "status" in obj:
                self._kube.patch(obj["kind"], obj["metadata"]["name"], {"status": obj["status"]})
            if "deletionTimestamp" in obj["metadata"]:
                self._kube.delete(obj["kind"], obj["metadata"]["name"])

    def _mark_at_creation(self, kind, metadata):
        """Moves all times of a mark by the same amount. A mark that is older than its object counts as a copy."""
        marked_at = metadata["annotations"]["sweeper/marked-at"].split()[0]
        later = datetime.fromisoformat(metadata["creationTimestamp"]) - datetime.fromisoformat(marked_at)

        def moved(time):
            form = "%Y-%m-%dT%H:%M:%SZ" if ":" in time[0] else "%Y-%m-%dT%H%M%SZ"
            return (datetime.strptime(time[0], form).replace(tzinfo=UTC) + later).strftime(form)

        written = json.dumps({key: metadata[key] for key in ("labels", "annotations")})
        self._kube.patch(kind, metadata["name"], {"metadata": json.loads(re.sub(TIME, moved, written))})

    def _moved(self, text):
        return re.sub(rf'"{NAMESPACE}(-torn|-saved)?', f'"{self._kube.namespace}', text)

    def _moved_helm_record(self, match):
        record = self._moved(gzip.decompress(b64decode(b64decode(match[0]))).decode())
        return b64encode(b64encode(gzip.compress(record.encode(), mtime=0))).decode()


@pytest.fixture
def replay(kube, sweeper, sink, recorded):
    prepare(kube, sweeper, sink)
    return Replay(kube, recorded)


def written_on(objects):
    """All that a pass can write on each object. Times are masked, since a mark counts from the pass that writes it."""
    found = {}
    for obj in objects:
        written = {key: obj["metadata"].get(key) for key in ("labels", "annotations", "finalizers")}
        # Version 0.2.0 did not write the time of a mark or of a warning.
        times = ("sweeper/marked-at", "sweeper/warned-at")
        written["annotations"] = {key: text for key, text in (written["annotations"] or {}).items() if key not in times}
        if obj["kind"] == "ConditionalTTL":
            status = obj.get("status", {})
            written["conditions"] = [(it["type"], it["status"], it["reason"]) for it in status.get("conditions", ())]
            written["evaluationTime"] = status.get("evaluationTime")
        found[obj["kind"], obj["metadata"]["name"]] = re.sub(TIME, "TIME", json.dumps(written))
    return found


@releases_with("plan.json")
def test_a_saved_plan_is_carried_out_whole(kube, sweeper, sink, replay, recorded, tmp_path):
    replay.objects("before-plan.json")
    kube.create("ConfigMap", "late-due", EXPIRED)
    kube.create("ConfigMap", "late-unmarked", labels={"env": "preview"})
    (tmp_path / "plan.json").write_text(replay.text("plan.json"))
    plan = replay.json("plan.json")

    result = sweeper.run("--plan", "plan.json", config=replay.config)

    due = {item["name"] for item in plan["items"] if item["state"] == "due"}
    assert {name for name, state in result.states.items() if state == "deleted"} == due >= {"due", "met", "target"}
    # The backfill value of "drifted" changed after the plan was saved, so the plan does not approve it.
    approved = [it for it in plan["changes"] if it["state"] == "planned" and it["name"] != "drifted"]
    applied = [(name, change) for name, change, state in result.changes if state == "applied"]
    assert sorted(applied) == sorted((it["name"], it["change"]) for it in approved)
    if (recorded / "after-plan.json").exists():
        live = [obj | {"kind": kind} for kind in KINDS for obj in kube.list(kind)]
        shown = [obj for obj in live if not obj["metadata"]["name"].startswith("late-")]
        assert written_on(shown) == written_on(replay.json("after-plan.json"))
        # Slack already had the warning about "half-warned", as its sweeper/warned-to annotation says.
        assert [it.path for it in sink.requests if b"half-warned" in it.body] == ["/events"]
        assert {it.path for it in sink.requests if b"configmap/soon" in it.body} == {"/events", "/slack"}


@releases_with("marked.json")
def test_marks_finalizers_and_metrics_keep_their_meaning(kube, sweeper, proxy, replay, recorded):
    def labels(path):
        families = text_string_to_metric_families(path.read_text())
        return {(sample.name, *sorted(sample.labels)) for family in families for sample in family.samples}

    replay.objects("marked.json")
    kube.delete("Lease", "lock")
    result = sweeper.run("--no-events", "--metrics-file", "now.prom", config=replay.config)
    reviews = proxy.seen("POST", "/selfsubjectaccessreviews$")  # For the metrics, a pass asks whether it may delete.
    assert proxy.writes == reviews, "no mark, warning, label or status is written again"
    mark = kube.get("ConfigMap", "unmarked")["metadata"]["labels"]["sweeper/expires"]
    assert result.item("unmarked")["expiresAt"].replace(":", "") == mark
    assert "next evaluation at" in result.item("unmet")["message"]
    assert result.verdict("lock") == ("terminating", "InUse")
    if (recorded / "metrics.prom").exists():
        assert labels(recorded / "metrics.prom") <= labels(sweeper.folder / "now.prom")

    kube.delete("Pod", "holder")
    sweeper.run("-r", "leases", config=replay.config)
    assert not kube.get("Lease", "lock"), "the in-use finalizer comes off"


@releases_with("deadlines.json")
def test_extensions_notices_marks_and_restored_objects_keep_their_deadlines(offline, recorded):
    before = load(recorded / "deadlines.json")
    for at, verdicts in before["verdicts"].items():
        result = offline.plan("-f", recorded / "dump.json", "--at", at, config=before["config"])
        assert record_deadlines.verdicts(result) == verdicts, at


@releases_with("stripping.json")
def test_remove_finalizers_strips_what_the_release_would_have(kube, sweeper, replay):
    replay.objects("before-stripping.json")
    result = sweeper("remove-finalizers", "--yes", "-o", "json")
    assert result.changes == [(it["name"], it["change"], "applied") for it in replay.json("stripping.json")["changes"]]
    assert [it["metadata"]["finalizers"] for it in kube.list("Lease")] == [["example.com/other"]]


@releases_with("half-torn-down.json")
def test_half_finished_teardowns_are_finished(kube, sweeper, sink, replay):
    replay.renamed[SINK] = sink.url
    replay.objects("half-torn-down.json")
    assert sweeper.run().states == dict.fromkeys(["at-sink", "at-targets", "left"], "deleted")
    assert kube.names("ConditionalTTL") == kube.names("ConfigMap") == []
    assert [(it.json["name"], it.json["targets"][0]["name"]) for it in sink.requests] == [("at-sink", "gone")]


@releases_with("history.json")
def test_history_lists_what_the_release_listed(offline, recorded, tmp_path):
    shutil.copytree(recorded / "backups", tmp_path / "backups")
    for query, before in load(recorded / "history.json").items():
        now = offline("history", "backups", *query.split(), "-o", "json").report
        assert now["skipped"] == []
        for old, new in zip(before["items"], now["items"], strict=True):
            assert {key: new[key] for key in old} == old | {"message": new["message"]}
            # The sentence may be reworded, but must still give the facts that the backup holds.
            item = load(tmp_path / old["backup"])["item"]
            rule = item["parent"] if item["source"] == "rule" else None
            assert all(fact in new["message"] for fact in (old["ttl"], old["wentWith"], rule, item["message"]) if fact)


@releases_with("backups")
def test_backups_restore_whole(plane, kube, sweeper, replay, recorded, tmp_path):
    files = sorted(path.relative_to(recorded) for path in (recorded / "backups").rglob("*.json*"))
    recorded_cluster = load(recorded / files[0])["cluster"]["uid"]
    replay.renamed[recorded_cluster] = kube.get("Namespace", "kube-system")["metadata"]["uid"]
    for file in files:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(replay.text(file))

    sweeper("restore", "backups", "--yes")
    for note in (file for file in files if file.suffix == ".not-deleted"):  # Only naming its file restores it.
        assert not kube.get("ConfigMap", "refused")
        sweeper("restore", note.with_suffix(""))

    assert kube.get("Secret", "db")["data"] == {"password": "aHVudGVyMg=="}
    for saved in (obj for file in files if file.suffix == ".json" for obj in load(tmp_path / file)["items"]):
        metadata = saved["metadata"]
        home = kube.within(metadata.get("namespace"))
        assert (live := home.get(saved["kind"], metadata["name"])), metadata["name"]
        same = ("data", "type") if saved["kind"] == "Service" else ("data", "type", "spec")  # A Service gets a new IP.
        assert [live.get(key) for key in same] == [saved.get(key) for key in same]
        owners = [home.get(it["kind"], it["name"])["metadata"]["uid"] for it in metadata.get("ownerReferences", ())]
        assert [it["uid"] for it in live["metadata"].get("ownerReferences", ())] == owners
    if "shop-app" in kube.names("ConfigMap"):
        history = json.loads(plane.tool("helm", "history", "shop", "-n", kube.namespace, "-o", "json").stdout)
        assert [it["status"] for it in history] == ["superseded", "deployed"]


@releases_with("bucket")
def test_encrypted_backups_in_s3_restore_a_namespace_a_release_and_a_crd(plane, kube, sweeper, s3, recorded):
    name, this_cluster = record_bucket.name_for(recorded.name), kube.get("Namespace", "kube-system")["metadata"]["uid"]
    kube.create("Namespace", f"{name}-stays")
    for file in (recorded / "bucket").rglob("*.json"):
        text = file.read_text().replace(load(file)["cluster"]["uid"], this_cluster)
        s3.client.put(str(file.relative_to(recorded / "bucket")), text.encode())
    [folder] = (recorded / "bucket").iterdir()
    url = f"{s3.url}/{folder.name}"
    listed = sweeper("history", url, "-o", "json", env=s3.environment).report["items"]
    sweeper("restore", url, "--yes", "--identity", recorded / "test-key.txt", env=s3.environment)

    for old, new in zip(load(recorded / "bucket-history.json")["items"], listed, strict=True):
        assert {key: new[key] for key in old} == old | {"message": new["message"]}
    secret = kube.within(name).get("Secret", "db")
    assert secret["data"] == {"password": "aHVudGVyMg=="}
    assert "hunter2" in secret["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"]
    history = json.loads(plane.tool("helm", "history", "shop", "-n", name, "-o", "json").stdout)
    assert [it["status"] for it in history] == ["superseded", "deployed"]
    keepsake = kube.call("GET", f"/apis/{name}.example.org/v1/namespaces/{name}-stays/keepsakes/blue")
    assert keepsake["spec"] == {"colour": "blue"}
