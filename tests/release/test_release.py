"""Each test gives today's command something that the release left behind."""

import json
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.cli import ROOT
from tests.release import offered
from tests.release.record import NAMESPACE, SINK

RECORDED = Path(__file__).with_name("0.1.0")
CONFIG = json.loads((RECORDED / "config.json").read_text())
OFFERED = json.loads((RECORDED / "offered.json").read_text())


class Replay:
    """Puts recorded objects into the test's namespace, and gives recorded text their new UIDs."""

    def __init__(self, kube):
        self._kube, self.renamed = kube, {}

    def text(self, path):
        text = re.sub(rf'"{NAMESPACE}(-torn|-saved)?', f'"{self._kube.namespace}', path.read_text())
        for old, new in self.renamed.items():
            text = text.replace(old, new)
        return text

    def objects(self, name):
        for obj in json.loads(self.text(RECORDED / name)):
            metadata = {key: obj["metadata"].get(key) for key in ("labels", "annotations", "finalizers")}
            fields = {key: obj[key] for key in ("spec", "data") if key in obj}
            made = self._kube.create(obj["kind"], obj["metadata"]["name"], metadata=metadata, **fields)
            self.renamed[obj["metadata"]["uid"]] = made["metadata"]["uid"]
        for obj in json.loads(self.text(RECORDED / name)):
            if obj["kind"] == "ConditionalTTL" and "status" in obj:
                self._kube.patch(obj["kind"], obj["metadata"]["name"], {"status": obj["status"]})
            if "deletionTimestamp" in obj["metadata"]:
                self._kube.delete(obj["kind"], obj["metadata"]["name"])


@pytest.fixture
def replay(kube):
    return Replay(kube)


@pytest.mark.parametrize("part", OFFERED)
def test_all_that_was_offered_still_is(part):
    assert set(OFFERED[part]) - set(offered.now()[part]) == set()


def test_the_released_chart_values_still_render(plane):
    values = Path(__file__).with_name("chart") / "values.yaml"
    assert "kind: CronJob" in plane.tool("helm", "template", "a", ROOT / "chart", "--values", values).stdout


def test_every_metric_keeps_its_labels(kube, sweeper, tmp_path):
    def labels(path):
        families = text_string_to_metric_families(path.read_text())
        return {(sample.name, *sorted(sample.labels)) for family in families for sample in family.samples}

    sweeper.run("--metrics-file", "now.prom")
    assert labels(RECORDED / "metrics.prom") <= labels(tmp_path / "now.prom")


def test_a_saved_plan_is_carried_out_whole(kube, sweeper, replay, tmp_path):
    replay.objects("before-plan.json")
    (tmp_path / "plan.json").write_text(replay.text(RECORDED / "plan.json"))
    plan = json.loads((tmp_path / "plan.json").read_text())
    result = sweeper.run("--plan", "plan.json", config=CONFIG)
    due = {item["name"] for item in plan["items"] if item["state"] == "due"}
    assert {name for name, state in result.states.items() if state == "deleted"} == due == {"due", "met", "target"}
    assert result.changes == [(change["name"], change["change"], "applied") for change in plan["changes"]]


def test_marks_are_read_as_they_were_meant(kube, sweeper, proxy, replay):
    replay.objects("marked.json")
    result = sweeper.run("--no-events", config=CONFIG)
    assert proxy.writes == [], "no mark, warning, label, finalizer or status is written again"
    mark = kube.get("ConfigMap", "unmarked")["metadata"]["labels"]["sweeper/expires"]
    assert result.item("unmarked")["expiresAt"].replace(":", "") == mark
    assert "next evaluation at" in result.item("unmet")["message"]


def test_the_in_use_finalizer_still_comes_off(kube, sweeper, replay):
    replay.objects("marked.json")
    kube.delete("Lease", "lock")
    assert sweeper.run(config=CONFIG).verdict("lock") == ("terminating", "InUse")
    kube.delete("Pod", "holder")
    sweeper.run(config=CONFIG)
    assert not kube.get("Lease", "lock")


def test_half_finished_teardowns_are_finished(kube, sweeper, sink, replay):
    replay.renamed[SINK] = sink.url
    replay.objects("half-torn-down.json")
    assert sweeper.run().states == dict.fromkeys(["at-sink", "at-targets", "left"], "deleted")
    assert kube.names("ConditionalTTL") == kube.names("ConfigMap") == []
    assert [(it.json["name"], it.json["targets"][0]["name"]) for it in sink.requests] == [("at-sink", "gone")]


def test_backups_restore(kube, sweeper, replay, tmp_path):
    files = sorted((RECORDED / "backups").rglob("*.json"))
    recorded_cluster = json.loads(files[0].read_text())["cluster"]["uid"]
    replay.renamed[recorded_cluster] = kube.get("Namespace", "kube-system")["metadata"]["uid"]
    for file in files:
        (copy := tmp_path / file.relative_to(RECORDED)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(replay.text(file))
    sweeper("restore", "backups")
    whole = kube.within(f"{kube.namespace}-whole")
    assert kube.get("Secret", "db")["data"] == {"password": "aHVudGVyMg=="}
    assert whole.get("ConfigMap", "settings")["data"] == {"a": "1"}
    assert whole.alive("Deployment", "web") and whole.alive("Service", "web")
    assert f"{kube.namespace}-reader" in kube.names("ClusterRole")
