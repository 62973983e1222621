"""The promises hold in the simulation, the simulation notices when they do not, and it agrees with a real server."""

import json
import re
from collections import deque

import pytest

from sweeper.writes.gate import Gate
from tests.generated.case import GROUP
from tests.simulation.features import cascades, edits, followers, guards, rules, teardowns
from tests.simulation.scene import Scene
from tests.simulation.trial import Trial
from tests.simulation.weather import Weather


def test_the_promises_hold_in_scripted_scenes(tmp_path):
    problems = {seed: Trial(seed, tmp_path / str(seed)).problems() for seed in range(20)}
    assert {seed: found for seed, found in problems.items() if found} == {}


def test_a_slow_dry_run_leaves_due_what_would_follow_its_users(tmp_path):
    trial = Trial(0, tmp_path)
    trial.scene.build(followers.chain)
    assert trial.round(Weather(slow=("DELETE", "gizmos", 31), flags={"dry_run": "server", "wait": 120})) == []
    assert [item["state"] for item in trial.processes[0].report["items"]] == ["due"] * 3


class GateWithoutPermit(Gate):
    def allows(self, verdict, edit):
        return True

    def allows_removing(self, keys):
        return True


class GateWithoutFreshness(Gate):
    def is_fresh(self, verdict):
        return True


class FirstComeFirstServed(deque):
    def add(self, task, *, first=False):
        self.append(task)

    take = deque.popleft

    def is_next_slow(self):
        return False

    def finish(self, task, *, was_slow):
        pass


@pytest.mark.parametrize(
    ("part", "mutant", "complaint", "first_seed"),
    [
        ("sweeper.sweep.sweep.Gate", GateWithoutPermit, "was not in the plan", 0),
        ("sweeper.sweep.sweep.Gate", GateWithoutFreshness, "though it was spared", 116),
        ("sweeper.sweep.schedule.Turns", FirstComeFirstServed, "webhook broken", 0),
    ],
    ids=["permit", "freshness", "turns"],
)
def test_it_catches_a_sweeper_without(part, mutant, complaint, first_seed, tmp_path, monkeypatch):
    monkeypatch.setattr(part, mutant)
    problems = (Trial(seed, tmp_path / str(seed)).problems() for seed in range(first_seed, first_seed + 240))
    assert any(complaint in problem for found in problems for problem in found)


@pytest.mark.parametrize(
    "features",
    [
        (guards.labels, guards.reprieved, guards.holds, followers.in_use, followers.chain, followers.circle),
        cascades.FEATURES,
        (teardowns.teardowns, teardowns.turns_busy, teardowns.grows),
        (teardowns.namespace_with_slow_contents, teardowns.releases),
        (rules.when, rules.unused, rules.keep_newest, rules.counted_from, rules.related, rules.by_namespace),
        (edits.notices, edits.backfill),
    ],
    ids=lambda features: features[0].__name__,
)
def test_the_real_server_gives_the_same_report(features, kube, sweeper, proxy, sink, everywhere, tmp_path):
    kube.define("Gizmo", GROUP)
    simulated, real = Trial(0, tmp_path), Scene(kube, 0, f"{kube.namespace}-space", sink.url)
    simulated.scene.build(*features)
    real.build(*features)
    for (method, uid), race in real.races.items():
        thing = real.things[uid]
        path = kube.path(thing.kind, thing.name, thing.namespace)
        proxy.on(method, f"^{path}\\b", lambda request, forward, race=race: (race(), forward())[1])
    assert simulated.round(Weather()) == []
    report = sweeper.run(*everywhere, config=real.config, env={"FIRST": sink.url, "SECOND": sink.url}).report
    assert report["items"]
    assert comparable(report, f"{kube.namespace}-") == comparable(simulated.processes[0].report)


def comparable(report, prefix=""):
    """Without what differs from one server to another: UIDs, times, and the names of the test's Namespaces."""
    entries = [entry | {"uid": None} for entry in report["items"] + report["changes"]]
    for entry in entries:
        # Which of two teardowns that share a target is first to delete it is a matter of luck.
        if entry.get("source") == "target":
            del entry["message"], entry["parent"]
    text = json.dumps([report["outcome"], report["summary"], *entries]).replace(prefix or "\0", "")
    return json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", "TIME", text))
