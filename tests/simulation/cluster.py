"""A simulated cluster, and the commands that a test can run against it."""

import json
from pathlib import Path
from unittest.mock import patch

from tests.generated import adapter
from tests.generated.case import Role, arguments, for_planning
from tests.generated.oracle.objects import Dump
from tests.simulation import controllers
from tests.simulation.clock import START, Timeline, running
from tests.simulation.process import Process
from tests.simulation.server import Server, SimulatedKube
from tests.simulation.weather import Weather

SINK_URL = "http://sink.invalid/sink"
_KUBECONFIG = {
    "current-context": "simulated",
    "contexts": [{"name": "simulated", "context": {"cluster": "simulated"}}],
    "clusters": [{"name": "simulated", "cluster": {"server": "https://simulated.invalid"}}],
}
_RECEIVERS = {name: f"http://receiver.invalid/{name}" for name in ("FIRST", "SECOND")}


class Cluster:
    def __init__(self, folder, role=None, start=START, trace=None):
        """`role` is the sweeper's. `trace` is called with a line for each request."""
        self.folder, self.role, self.trace = Path(folder), role or Role(), trace
        self.timeline = Timeline(start)
        self.server = Server(self.timeline, controllers.reconcile)
        self.kube = SimulatedKube(self.server)
        self.kube.create("Namespace", "default")
        self.interfere = lambda method, address, obj: None
        """Called just before the server sees each request of the sweeper."""
        self.keeps_dumps = False
        """Whether each pass records the cluster as its deletes found it."""
        self.backups = self.folder / "backups"
        self.folder.mkdir(exist_ok=True)
        self._environment = _RECEIVERS | {"KUBECONFIG": str(self.write("kubeconfig", _KUBECONFIG))}

    def live(self):
        return {obj["metadata"]["uid"]: obj for obj in self.server.all()}

    def dump(self):
        return Dump(self.server.all(), self.timeline.now())

    def write(self, name, content):
        (path := self.folder / f"{name}.json").write_text(json.dumps(content))
        return path

    def ask(self, config, *words):
        """Run a command that only reads, and return its JSON."""
        return self.command(config, *words, "--output=json").report

    def command(self, config, *words):
        """Run one command in calm weather, and return its process. With the config None, it gets no --config."""
        if config is not None:
            words = *words, "--config", self.write("config", config)
        return self._run((Weather(instant=True), lambda process: process.run(words)))[0]

    def sweep(self, config, flags, *weathers):
        """Run one pass for each weather, all at the same time."""

        def script(process):
            weather, name = process.weather, id(process)
            process.flags = weather.flags | flags
            path = self.write("config", config)
            common = "--config", path, "--output=json"
            approval = [] if weather.approval == "prompt" else ["--yes"]
            if weather.approval == "saved":
                process.run(("plan", *common, *arguments(for_planning(process.flags))))
                process.confirm(process.report)
                approval += ["--plan", self.write(f"plan-{name}", process.report)]
            given = {name: value for name, value in (process.flags | weather.forgets).items() if value is not None}
            process.run(("run", *common, *approval, *arguments(given)))

        return self._run(*((weather, script) for weather in weathers))

    def restore(self, weather, *words):
        return self._run((weather, lambda process: process.run(("restore", *words))))[0]

    def _run(self, *scripts):
        with adapter.connected(running), patch("os.environ", self._environment):
            processes = [Process(self, weather, script) for weather, script in scripts]
            try:
                self.timeline.run_until(lambda: all(process.is_over for process in processes))
            finally:
                for process in processes:
                    process.clock.bury()
        return processes
