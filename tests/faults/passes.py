"""One run or restore behind a proxy of its own, which brings its weather and the scenario's races."""

import itertools
import json
import math
import os
import re
import signal
import threading
from contextlib import contextmanager, suppress
from functools import partial

from tests.faults import checks
from tests.faults.weather import is_sweeper
from tests.harness.cli import Sweeper
from tests.harness.kube import eventually
from tests.harness.servers import Proxy

_RESOURCES = (
    "namespaces,configmaps,secrets,serviceaccounts,endpoints,pods,deployments,replicasets,jobs,roles,clusterroles,"
    "conditionalttls,gizmos,lockers,renters,blueprints"
)
_RACING = threading.Lock()


class Pass:
    def __init__(self, scenario, weather, tamper=None):
        """`tamper` takes each request, and the function that sends it on."""
        self.scenario, self.weather, self._tamper = scenario, weather, tamper
        self._backups = scenario.folder / "backups"
        self.writes, self.problems = [], []
        self.deleted = set()
        """The UIDs for which the server accepted a delete."""
        self.plan = None
        """The report that it was given as --plan."""
        self.result = None
        """None if it was killed."""
        self._write_numbers, self._in_flight = itertools.count(1), set()

    @contextmanager
    def running(self, name):
        s = self.scenario
        (folder := s.folder / name).mkdir()
        with Proxy(s.plane) as proxy:
            kubeconfig = s.plane.write_kubeconfig(folder / "kubeconfig", server=proxy.url)
            receivers = {"WEBHOOK": s.sink_url, "SHOP_WEBHOOK": f"{s.sink_url}/shop"}
            sweeper = Sweeper(s.plane.environment(kubeconfig) | receivers, folder)
            command = *self._command(sweeper), *("--as", checks.IMPERSONATED) * self.weather.impersonating
            proxy.on(".*", "", self._respond, math.inf)
            # A process group of its own lets a kill take Helm along, as the end of a container does.
            self._process = sweeper.start(*command, process_group=0)
            try:
                yield self
            finally:
                result = sweeper.finish(self._process, code=None)
                eventually(lambda: not self._in_flight)
        self.result = None if result.code == -signal.SIGKILL else result

    def _command(self, sweeper):
        s, weather = self.scenario, self.weather
        # By default a kind that cannot be searched for dependents holds nothing, so under faults only this protects.
        strict = {"protect": s.config["protect"] | {"along": "strict"}} if weather.fault_rate else {}
        (sweeper.folder / "config.json").write_text(json.dumps(s.config | strict))
        flags = "-A", "-l", f"test={s.id}", "-r", _RESOURCES, "--shard", "{}/{}".format(*weather.shard)
        flags = *flags, "--config", "config.json"
        if weather.saved_plan:
            (sweeper.folder / "plan.json").write_text((plan := sweeper.plan(*flags)).out)
            self.plan, flags = plan.report, (*flags, "--plan", "plan.json")
        return "run", "--yes", "-o", "json", *flags, "--backup-dir", self._backups, *weather.flags

    def _respond(self, request, forward):
        if self._tamper:
            forward = partial(self._tamper, request, forward)
        subject = re.sub(rf"{self.scenario.id}|&continue=.*|sweeper\.\w+", "", f"{request.method} {request.path}")
        self.problems += checks.made_as_the_right_user(request, self.weather)
        self._in_flight.add(threading.get_ident())
        try:
            watched = forward if request.method == "GET" else lambda: self._write(request, forward)
            return self.weather.respond(request, watched, self.weather.dice(subject))
        finally:
            self._in_flight.remove(threading.get_ident())

    def _write(self, request, forward):
        path = request.path.split("?")[0]
        self.writes.append(f"{request.method} {path}")
        with _RACING:  # A second pass's write must not overtake the race that the first one set off.
            if action := self.scenario.races.pop((request.method, path), None):
                action()
        response = forward()
        if response.status < 300 and is_sweeper(request) and request.method != "POST":
            self._watch(request, path)
        if self.weather.stop and next(self._write_numbers) == self.weather.stop_at_write:
            with suppress(ProcessLookupError):
                (os.killpg if self.weather.stop == signal.SIGKILL else os.kill)(self._process.pid, self.weather.stop)
        return response

    def _watch(self, request, path):
        """Checks what can be seen only at the moment of an accepted write."""
        for it in (it for it in self.scenario.expected if self.scenario.path(it) == path.removesuffix("/status")):
            self.problems += checks.within_bounds(it, request, self.plan, self.weather.shard)
            if request.method == "DELETE":
                self.deleted.add(it.uid)
                self.problems += checks.saved(it, request.json, self._backups)
            if it.outlives and not checks.exists(self.scenario, it):
                self.problems += checks.went_in_order(self.scenario, it)


class Restore(Pass):
    def _command(self, sweeper):
        owner = self.scenario.restorable[0]
        return "restore", self._backups, f"configmap/{owner.name}", "-n", owner.namespace

    def _watch(self, request, path):
        """A restore has no plan to keep to."""
