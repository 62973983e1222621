"""One sweeper process in simulated time: its way to the server, to Helm, to its receivers and to its user."""

import io
import itertools
import json
import signal
from email.utils import format_datetime
from functools import partial

from tests.generated import adapter, helm
from tests.generated.building import UNDELETABLE
from tests.generated.oracle.objects import Object
from tests.generated.promises import PassRecord, Write
from tests.simulation.clock import ProcessClock
from tests.simulation.server import Response, address_of, is_delete, is_dry_run


class Process(PassRecord):
    def __init__(self, cluster, weather, script):
        """`script` is called with the process, and calls `run` for each command."""
        super().__init__()
        self._cluster, self._timeline, self._server = cluster, cluster.timeline, cluster.server
        self.weather, self.clock = weather, ProcessClock(cluster.timeline, self)
        self.has_terminal, self.signal_handlers, self.stdout = weather.approval == "prompt", {}, io.StringIO()
        self.code = None
        """The exit code, or None if it was killed."""
        self._in_flight = 0
        self.clock.start(lambda: self._main(script))

    @property
    def is_over(self):
        return not self.clock.alive and not self._in_flight

    def _main(self, script):
        try:
            script(self)
        finally:
            self.clock.alive = False

    def run(self, words):
        self.code, self.report, self.stdout = None, None, io.StringIO()
        if self.weather.stop_at and words[0] == "run":
            self._timeline.after(
                self.weather.stop_at, lambda: self.signal_handlers[signal.SIGTERM](signal.SIGTERM, None)
            )
        self.code = adapter.run_command(words, may_be_wrong=bool(self.weather.forgets))
        assert "did not foresee" not in self.stdout.getvalue(), self.stdout.getvalue()
        if "--output=json" in words and self.code != 2:
            self.report = json.loads(self.stdout.getvalue())

    def confirm(self, plan):
        self.shown.append(plan)
        self.has_consent |= self.has_terminal
        self.clock.sleep(self.weather.thinking)
        return True

    def request(self, method, path, body, seconds):
        """Return the fields of the reply, after at most `seconds`."""
        address, sent = address_of(path)[0], self._timeline.time
        if self.weather.instant:
            return self._reply(self._serve(method, path, address, body, sent))
        fault, latency, answers = self.weather.fault(method, address), self.weather.latency(), []

        def arrive():
            self._in_flight -= 1
            answers.append(self._serve(method, path, address, body, sent))

        # A write arrives even if the client has stopped waiting for it, but the server gives up after a minute.
        if fault.arrives and fault.delay < 60:
            self._in_flight += 1
            self._timeline.after(fault.delay + latency, arrive)
        self.clock.sleep(min(fault.delay + 2 * latency, seconds))
        if fault.delay + 2 * latency > seconds:
            return {"status": 0, "data": b"no reply in time", "timed_out": True}
        if fault.status is not None:
            return {"status": fault.status, "data": b"a fault", "retry_after": fault.retry_after}
        return self._reply(answers[0])

    def _reply(self, response):
        return response._asdict() | {"date": format_datetime(self._timeline.now(), usegmt=True)}

    def _serve(self, method, path, address, body, sent):
        verb = "DELETE" if is_delete(method, address) else method
        is_write = verb in ("PATCH", "DELETE")
        self._cluster.interfere(verb, address, self._server.get(address) if is_write else None)
        if verb == "DELETE" and self._cluster.keeps_dumps:
            self.dumps.append(self._cluster.dump())
        before, inside = is_write and self._server.get(address), ()
        if verb == "DELETE" and address.plural == "namespaces":
            contents = (obj for obj in map(Object, self._server.all()) if obj.namespace == address.name)
            inside = tuple(obj.uid for obj in contents if not obj.is_terminating)
        if verb == "DELETE" and before and UNDELETABLE in Object(before).labels:
            return Response(403, b"a policy denied the request")
        served = path.replace("labelSelector=", "ignored=") if self.weather.ignores_selectors else path
        response = self._server.handle(method, served, body, self._cluster.role)
        if trace := self._cluster.trace:
            trace(f"{self._timeline.time:9.3f} {self.weather.seed:8} {method} {path} {response.status} {body or ''}")
        self.met_conflict |= is_write and response.status == 409
        if is_write and response.status < 300 and not is_dry_run(method, path, body):
            self._accept(Write(verb, Object(before), body, sent, inside))
        if address.plural == "events" and response.status == 201 and body["reason"] == "ExpiringSoon":
            self.warned.setdefault(body["involvedObject"]["uid"], sent)
        return response

    def _accept(self, write):
        self.writes.append(write)
        if len(self.writes) == self.weather.kill_at_write:
            self.clock.alive = False

    def uninstall(self, namespace, name, seconds, after_hook):
        """Do what `helm uninstall` does. Return whether the release existed, or raise what Helm would fail with."""
        release, sent = helm.Release(self._cluster.kube, namespace, name), self._timeline.time
        if not (revisions := release.revisions()):
            return False
        if "secrets" in self._cluster.role.read_only:
            raise PermissionError("secrets is forbidden")
        if self.weather.helm_fails != "unrecorded":
            release.begin_uninstall()
        self.uninstalls.setdefault((record := revisions[-1]).uid, sent)
        is_waiting = any(hook["kind"] == "Pod" for hook in record.delete_hooks) and record.is_installed
        needed = self.weather.hook_seconds if is_waiting else 1
        needed = float("inf") if record.delete_hooks and self.weather.broken == "hooks" else needed
        self.clock.sleep(min(needed, seconds))
        if needed >= seconds:
            raise TimeoutError
        dump = self._cluster.dump()
        after_hook()
        self.after_hooks |= {record: dump} if is_waiting else {}
        was_there = bool(release.revisions())
        release.finish_uninstall(partial(self._send_for_helm, itertools.count()))
        if was_there:
            self._accept(Write("DELETE", record, {}, sent))
        return True

    def _send_for_helm(self, numbers, method, path, body=None):
        if self.weather.helm_fails and method == "DELETE" and (next(numbers) or "/sh.helm.release." in path):
            return Response(403, b"a policy denied the request")
        return self._server.handle(method, path, body, self._cluster.role)

    def post(self, url, event_type, data):
        """Return whether the receiver took the CloudEvent."""
        receiver = url.rpartition("/")[2]
        is_broken = receiver == {"sink": "sink", "receiver": "FIRST"}.get(self.weather.broken)
        fails = is_broken or self.weather.dice.random() < self.weather.fault_rate
        self.clock.sleep(10 if fails else 0.3)
        if not fails:
            self.posts.append((receiver, event_type, data))
            if event_type == "sweeper.warning":
                self.warned.setdefault(data["uid"], self._timeline.time)
        return not fails
