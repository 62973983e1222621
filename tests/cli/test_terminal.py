"""What a person at a terminal does: the prompt, explain, extend and saved plans."""

import json
import math
import os
import pty
import re
import select
import signal
import subprocess
import sys
import time
from datetime import datetime, timedelta

import pytest

from tests.decide.test_conditional_ttl import conditional
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.objects import KEEP, target
from tests.harness.servers import before, lose_reply


class Terminal:
    def __init__(self, sweeper, *args, env=None):
        self._screen, child = pty.openpty()
        self.process = sweeper.start(
            *args, env={"TERM": "xterm"} | (env or {}), stdin=child, stdout=child, stderr=child
        )
        os.close(child)
        self.text = ""

    def read(self, until=None):
        while not (until and until in self.text):
            assert select.select([self._screen], [], [], 60)[0], self.text
            try:
                data = os.read(self._screen, 65536)
            except OSError:
                data = b""
            if not data:
                assert not until, self.text
                break
            self.text += data.decode(errors="replace")
        return self.text

    def hang_up(self):
        os.close(self._screen)
        self.process.send_signal(signal.SIGHUP)
        return self.process.wait()

    def finish(self, keys=""):
        if keys:
            os.write(self._screen, keys.encode())
        self.read()
        os.close(self._screen)
        return self.process.wait()


def test_the_prompt_deletes_only_what_it_showed_and_is_still_due(kube, sweeper, proxy):
    for name in ("shown", "kept", "used"):
        kube.create("ConfigMap", name, EXPIRED)
    kube.create("ConfigMap", "labelled")
    kube.label("Namespace", kube.namespace, {TTL: "9d"})  # which gives the plan a notice
    terminal = Terminal(sweeper, "run", "--timeout", "5s")
    asked = terminal.read("[y/N]")
    assert "context local" in asked and proxy.url in asked and "Delete 3 objects?" in asked and "\x1b[" in asked
    kube.label("ConfigMap", "kept", KEEP)
    kube.label("ConfigMap", "labelled", {TTL: EXPIRED})
    kube.create("Pod", "user", spec=objects.mounting("used"))
    time.sleep(5)  # A prompt stops the timeout's clock.
    assert terminal.finish("y\n") == 0
    assert kube.names("ConfigMap") == ["kept", "labelled", "used"]
    assert all(f"Namespace {kube.namespace}" in report for report in terminal.text.split("[y/N]"))


@pytest.mark.parametrize(("answer", "code"), [("\n", 0), ("\x04", 0), (signal.SIGINT, 1), (signal.SIGHUP, 1)])
def test_anything_but_yes_changes_nothing(kube, sweeper, proxy, answer, code):
    kube.create("Lease", "old", EXPIRED)
    terminal = Terminal(sweeper, "run", "-r", "leases", "--backup-dir", "saved", env={"NO_COLOR": "1"})
    asked = terminal.read("[y/N]")
    assert "Each object is saved in saved" in " ".join(asked.split()) and "\x1b[3" not in asked
    if code:
        terminal.process.send_signal(answer)
    assert terminal.finish("" if code else answer) == code
    assert "othing was changed" in terminal.text and proxy.writes == []


def test_the_prompt_hears_a_signal_that_does_not_interrupt_its_read():
    program = """
import signal, threading
from sweeper.cli import prompt
threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
prompt.agrees("Delete?")
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as asking:
        assert asking.wait(30) == 1
        assert b"stopped at the prompt" in asking.stderr.read()


def test_a_terminal_that_closes_at_the_prompt_changes_nothing(kube, sweeper, proxy):
    kube.create("Lease", "old", EXPIRED)
    terminal = Terminal(sweeper, "run", "-r", "leases")
    terminal.read("[y/N]")
    assert terminal.hang_up() in (0, 1)  # The end of the input, which means no, may come before the signal.
    assert proxy.writes == []


def test_a_long_pass_shows_progress_and_ctrl_c_prints_what_was_done(kube, sweeper, proxy):
    for name in "abc":
        kube.create("Lease", name, EXPIRED)
    proxy.on("DELETE", "/b$", before(lambda: time.sleep(2)), math.inf)
    terminal = Terminal(sweeper, "run", "--yes", "-r", "leases", "--concurrency", 1)
    terminal.read("1/3")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.finish() == 1
    assert "1 due, 2 deleted." in terminal.text and "stopped by Ctrl-C" in terminal.text


def test_the_log_leaves_room_for_a_table_on_the_same_terminal(kube, sweeper):
    for number in range(30):
        kube.create("Lease", f"old-{number}", EXPIRED)
    assert sweeper("plan", "-v", "-r", "leases").err.count("GET /") > 1
    terminal = Terminal(sweeper, "run", "--yes", "-v", "-r", "leases", env={"NO_COLOR": "1"})
    assert terminal.finish() == 0
    assert "GET /" not in terminal.text and terminal.text.count("deleted Lease") == 20
    assert terminal.text.count("deleted  Lease old-") == 30


def test_a_saved_plan_bounds_a_later_run(kube, sweeper, everywhere, tmp_path):
    for name in ("planned", "kept", "replaced"):
        kube.create("ConfigMap", name, EXPIRED)
    kube.create("ClusterRole", kube.namespace, EXPIRED)
    kube.create("Secret", "one", labels={"preview": "yes"})
    conditional(kube, "grown", target("secrets", "Secret", labels={"preview": "yes"}))
    (tmp_path / "plan.json").write_text(sweeper.plan(*everywhere).out, encoding="utf-16", newline="\r\n")
    kube.label("ConfigMap", "kept", KEEP)
    kube.delete("ConfigMap", "replaced")
    for name in ("replaced", "new"):
        kube.create("ConfigMap", name, EXPIRED)
    kube.create("Secret", "two", labels={"preview": "yes"})
    conditional(kube, "unplanned-status", ttl="1h")
    result = sweeper.run("--plan", "plan.json", *everywhere[1:])
    assert [name for name, state in result.states.items() if state == "deleted"] == ["planned", kube.namespace]
    assert result.states["grown"] == result.states["new"] == "due" and result.changes == []
    assert kube.names("Secret") == ["one", "two"] and kube.names("ConfigMap") == ["kept", "new", "replaced"]
    elsewhere = result.report | {"cluster": {"context": "prod", "server": "https://prod.test", "namespaces": None}}
    (tmp_path / "plan.json").write_text(json.dumps(elsewhere | {"items": []}))
    left = sweeper.run("--plan", "plan.json", *everywhere[1:]).item("new")
    assert left["state"] == "due" and "was made for context prod (https://prod.test)" in left["message"]
    (tmp_path / "plan.json").write_text('{"kind": "Pod"}')
    assert "plan.json is not a report" in sweeper.run("--plan", "plan.json", code=2).err


def test_explain_gives_the_deadline_each_guard_and_each_condition(kube, sweeper, proxy):
    kube.create("ConfigMap", "used", EXPIRED, KEEP)
    kube.create("Deployment", "web", spec=objects.workload(objects.mounting("used"), replicas=2))
    kube.create("Secret", "misplaced", annotations={TTL: "1h"}, stringData={"password": "hunter2"})
    web = target("web", "Deployment", api_version="apps/v1", include=True)
    conditional(kube, "idle", web, conditions=["true", "has(web.spec) && web.spec.replicas == 0", "web.sepc == 1"])

    text = sweeper("explain", "cm/used").out
    assert "is held" in text and "2020-01-01T00:00:00Z" in text and TTL in text
    assert "holds   Keep" in text and f"used by Deployment {kube.namespace}/web" in text and text.count("passes") == 1
    assert re.search("passes  .*Protected", text)
    assert "under annotations" in sweeper("explain", "secret/misplaced").out
    assert "has no deadline" in sweeper("explain", "deployments.apps/web").out
    conditions = json.loads(sweeper("explain", "cttl/idle", "-o", "json").out)["conditions"]
    assert [condition["result"] for condition in conditions] == ["true", "false", "error"]
    assert (
        conditions[1]["message"] == "the failing part: web.spec.replicas == 0, where web.spec.replicas is 2"
        and "no such key: sepc" in conditions[2]["message"]
    )
    assert "there is no ConfigMap" in sweeper("explain", "cm/nothing", code=2).err
    assert proxy.writes == proxy.seen("POST", "/selfsubjectaccessreviews")


def test_explain_and_extend_say_what_an_object_is_deleted_with(kube, sweeper):
    kube.create("ConfigMap", "app")
    conditional(kube, "preview", target("app"))
    kube.label("Namespace", kube.namespace, {TTL: "1h"})
    text = sweeper("explain", "cm/app").out
    assert "is due" in text and f"target of ConditionalTTL {kube.namespace}/preview" in text
    assert "its Namespace expires at" in text
    assert f"also holds Namespace {kube.namespace}" in sweeper("extend", "cm/app", "2h").out


def test_extend_counts_from_the_later_of_now_and_the_deadline(kube, sweeper, proxy):
    def extended(kind, name, by):
        sweeper("extend", f"{kind}/{name}", by)
        return datetime.fromisoformat(kube.get(kind, name)["metadata"]["annotations"]["sweeper/keep-until"])

    created = datetime.fromisoformat(kube.create("ConfigMap", "old", EXPIRED)["metadata"]["creationTimestamp"])
    kube.create("ConfigMap", "future", "2999-01-01")
    conditional(kube, "conditional")
    assert timedelta(hours=1) <= extended("ConfigMap", "old", "1h") - created < timedelta(hours=2)
    proxy.on("PATCH", "", lose_reply)
    assert f"{extended('ConfigMap', 'future', '2d'):%F}" == "2999-01-03"
    proxy.on("PATCH", "", before(lambda: kube.label("ConfigMap", "future", {TTL: "2999-02-01"})))
    assert f"{extended('ConfigMap', 'future', '1d'):%F}" == "2999-02-02"
    extended("ConditionalTTL", "conditional", "1h")
    assert set(sweeper.run().states.values()) == {"pending"}


def test_the_config_can_come_from_a_config_map(kube, sweeper):
    kube.create("ConfigMap", "sweeper", data={"config.yaml": "protect: {resources: [leases]}"})
    kube.create("Lease", "old", EXPIRED)
    assert sweeper.run("--config", f"configmap:{kube.namespace}/sweeper").verdict("old") == ("held", "Protected")
    named = {"SWEEPER_CONFIG": f"configmap:{kube.namespace}/sweeper"}
    assert sweeper.run(env=named).verdict("old") == ("held", "Protected")
    assert "no such ConfigMap" in sweeper.run("--config", f"configmap:{kube.namespace}/typo", code=2).err


def test_the_offline_plan_of_a_dump_equals_the_live_plan(plane, kube, sweeper, offline, tmp_path):
    kube.define("Widget")
    objects.install_release(plane, tmp_path, kube.namespace, "web", "--labels", f"{TTL}=1h")
    for name, ttl in {"due": EXPIRED, "young": "30d", "typo": "10ay", "used": "1h", "zero": "0"}.items():
        kube.create("ConfigMap", name, ttl, data={"date": "2020-01-01", "emoji": "🚀"})
    kube.create("Secret", "kept", EXPIRED, KEEP)
    kube.create("Secret", "declared", EXPIRED)
    kube.create("Secret", "stuck", EXPIRED, metadata={"finalizers": ["example.com/wait"]})
    kube.delete("Secret", "stuck")
    kube.create("Widget", "user", "2d", spec={"secret": "declared"})
    kube.create("Deployment", "idle", spec=objects.workload(objects.mounting("used"), replicas=0))
    deployment = target("idle", "Deployment", api_version="apps/v1", include=True, delete=False)
    conditional(kube, "met", deployment, target("young"), conditions=["idle.spec.replicas == 0"])
    conditional(kube, "unmet", deployment, conditions=["idle.spec.replicas > 0"])
    config = {
        "helmReleases": True,
        "references": [{"target": "secrets", "from": "widgets", "name": "object.spec.secret"}],
        "rules": [{"name": "idle", "resource": "deploy", "when": "object.spec.replicas == 0", "ttl": "7d"}],
    }
    at = "--at", f"{datetime.now() + timedelta(days=4):%F}"
    # A new mark would count from the moment of each plan.
    kube.label("Deployment", "idle", {"sweeper/expires": "2999-01-01T000000Z"})
    kube.annotate("Deployment", "idle", {"sweeper/rule": "idle"})
    live = sweeper.plan(*at, config=config).report
    assert len({item["state"] for item in live["items"]}) == 6
    for form in ("yaml", "json"):
        dump = plane.tool("kubectl", "get", "cm,secrets,deploy,widgets,cttl", "-n", kube.namespace, "-o", form).stdout
        report = offline.plan("-f", "-", "--evaluate", *at, config=config, stdin=dump, code=4).report
        for entry in report["items"] + report["changes"]:
            assert entry.pop("file").startswith("<stdin>:")
        assert report.pop("forecastFrom") >= live["forecastFrom"]
        assert report == {key: value for key, value in live.items() if key not in ("cluster", "forecastFrom")}
