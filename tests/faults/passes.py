"""One real `sweeper` process, behind a proxy of its own that brings its weather and records its writes."""

import itertools
import json
import math
import os
import re
import signal
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial

from tests.faults.weather import Weather, is_sweeper
from tests.generated.building import UNDELETABLE
from tests.generated.case import Role, arguments, consent, for_planning
from tests.generated.oracle.objects import Object
from tests.generated.promises import PassRecord, Write
from tests.harness.cli import Sweeper
from tests.harness.kube import eventually
from tests.harness.servers import Proxy, Response

_RACING = threading.Lock()


class Pass(PassRecord):
    def __init__(self, trial, weather, user):
        """`user` is whom the process impersonates, or None."""
        super().__init__()
        self._trial, self._cluster, self.weather, self._user = trial, trial.cluster, weather, user
        self.problems, self._process = [], None
        self.result = None
        """None if it was killed."""
        self._write_numbers, self._in_flight = itertools.count(1), set()

    @contextmanager
    def running(self, folder):
        folder.mkdir()
        plane = self._cluster.plane
        with Proxy(plane) as proxy:
            kubeconfig = plane.write_kubeconfig(folder / "kubeconfig", server=proxy.url)
            receivers = {name: f"{self._trial.sink.url}/{name}" for name in ("FIRST", "SECOND")}
            sweeper = Sweeper(plane.environment(kubeconfig) | receivers, folder)
            command = self._command(sweeper, ["--as", self._user] if self._user else [])
            proxy.on(".*", "", self._respond, math.inf)
            if self.weather.fault_rate:
                # A process group of its own lets a kill end Helm too, as the end of a container does.
                self._process = sweeper.start(*command, process_group=0)
            try:
                yield self
            finally:
                # A calm pass runs alone and gets no signal, so it can be started in the cheaper way.
                result = sweeper.finish(self._process, code=None) if self._process else sweeper(*command, code=None)
                eventually(lambda: not self._in_flight)
        if result.code != -signal.SIGKILL:
            self.result = result
            self._conclude(result)

    def _command(self, sweeper, identity):
        case, self.flags = self._trial.case, self.weather.flags | self._cluster.flags(self._trial.case)
        (sweeper.folder / "config.json").write_text(json.dumps(case.config))
        common, approval = [*identity, "--config=config.json", "--output=json"], ["--yes"]
        if self.weather.saved_plan:
            plan = sweeper("plan", *common, *arguments(for_planning(self.flags)), code=None)
            (sweeper.folder / "plan.json").write_text(plan.out)
            self.shown.append(plan.report)
            approval.append("--plan=plan.json")
        return "run", *common, *approval, *arguments(self.flags | consent(case) | self._trial.backup_flags)

    def _conclude(self, result):
        if result.code == 2 or not result.out:
            self.problems.append(f"a pass ended with exit code {result.code} and no report: {result.err[-500:]}")
            return
        self.report = result.report
        case = self._trial.case
        may_fail = (
            self.weather.fault_rate or case.role != Role() or any(UNDELETABLE in one.traits for one in case.things)
        )
        if result.code in (1, 4) and not may_fail:
            failed = [entry for entry in self.report["items"] + self.report["changes"] if entry["state"] == "failed"]
            self.problems.append(f"a calm pass ended with exit code {result.code}: {result.err[-500:]} {failed}")

    def _respond(self, request, forward):
        if self._trial.tamper:
            forward = partial(self._trial.tamper, request, forward)
        if request.headers.get("Impersonate-User") != self._user:  # Helm's requests too
            self.problems.append(f"{request.method} {request.path} was not made as {self._user}")
        subject = re.sub(rf"{self._cluster.id}|&continue=.*|sweeper\.\w+", "", f"{request.method} {request.path}")
        self._in_flight.add(threading.get_ident())
        try:
            watched = forward if request.method == "GET" else lambda: self._write(request, forward)
            return self.weather.respond(request, watched, self.weather.dice(subject))
        finally:
            self._in_flight.remove(threading.get_ident())

    def _write(self, request, forward):
        path = request.path.partition("?")[0]
        method = "DELETE" if path.endswith("/eviction") else request.method
        if method == "POST":
            response = forward()
        else:
            with _RACING:  # No other write may come between the read of an object and the write to it.
                response = self._write_to(re.sub("/(status|eviction)$", "", path), method, request, forward)
        if self.weather.stop and next(self._write_numbers) == self.weather.stop_at_write:
            with suppress(ProcessLookupError):
                (os.killpg if self.weather.stop == signal.SIGKILL else os.kill)(self._process.pid, self.weather.stop)
        return response

    def _write_to(self, path, method, request, forward):
        def read():
            reply = self._cluster.kube.request("GET", path)
            return Object(reply.json()) if reply.status == 200 else None

        if obj := read():
            self._trial.before_write(obj.uid)
        if not (obj := read()):
            return forward()
        if method == "DELETE" and UNDELETABLE in obj.labels and is_sweeper(request):
            return Response(403, b"a policy denied the request")
        if method == "DELETE" and "rules" in self._trial.case.config:
            self.dumps.append(self._cluster.dump())
        newest = obj.is_release and self._trial.newest_records.get(obj.identity)
        response, now = forward(), time.monotonic()
        self.met_conflict |= response.status == 409
        if not is_sweeper(request):
            if newest:
                self.uninstalls.setdefault(newest.uid, now)
        elif response.status < 300 and b"dryRun" not in request.body + request.path.encode():
            self.writes.append(Write(method, obj, request.json, now))
            if method == "DELETE" and self._trial.backup_flags and not self._is_saved(obj):
                self.problems.append(f"{obj} went without a backup of its last version")
        return response

    def _is_saved(self, obj):
        """A ConditionalTTL is saved before the sweeper arms it, so at an earlier version."""
        saved = [json.loads(file.read_text())["items"][0] for file in self._trial.backups.glob(f"*/*{obj.uid}*.json")]
        versions = [body["metadata"]["resourceVersion"] for body in saved]
        return bool(versions) if obj.kind == "ConditionalTTL" else obj.metadata["resourceVersion"] in versions


class Command(Pass):
    """A command other than `run`, with the case's config."""

    def __init__(self, trial, user, words):
        super().__init__(trial, Weather(), user)
        self._words = words

    def _command(self, sweeper, identity):
        (sweeper.folder / "config.json").write_text(json.dumps(self._trial.case.config))
        return *self._words, *identity, "--config=config.json"

    def _conclude(self, result):
        """The caller looks at the result."""


class Restore(Pass):
    def _command(self, sweeper, identity):
        return "restore", *self._trial.restore_arguments, *self._trial.restore_choice

    def _conclude(self, result):
        """A restore has no report."""
