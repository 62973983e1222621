"""One `sweeper run` or `sweeper restore` in simulated time: its way to the server, to Helm and to its receivers."""

import base64
import gzip
import json
from email.utils import format_datetime
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import msgspec

from sweeper.backups.choice import Choice
from sweeper.backups.index import Bodies, Index
from sweeper.backups.restore.destination import Destination
from sweeper.backups.restore.recreation import Recreation
from sweeper.backups.restore.restore import restore
from sweeper.kube.api import Api
from sweeper.kube.cluster import Cluster
from sweeper.kube.kubeconfig import Context
from sweeper.kube.reply import Reply
from sweeper.model.errors import ClusterError, Stopped, TimedOut, WriteFailed
from sweeper.model.helm import Uninstalled
from sweeper.model.permit import Permit
from sweeper.model.report import Report
from sweeper.model.scope import Scope
from sweeper.system.deadline import Deadline
from sweeper.writes.gate import Gate, Senders
from tests.harness.in_process import InProcess, result_of
from tests.simulation.clock import ProcessClock
from tests.simulation.server import Address, address_of, is_dry_run

_CONTEXT = Context(name="simulated", namespace="default", cluster={"server": "https://simulated.invalid"}, user={})


class Write(NamedTuple):
    """One that the server accepted."""

    method: str
    before: dict
    body: dict
    sent: float
    namespace_contents: tuple = ()
    """For the delete of a Namespace: the UIDs of the live objects in it."""


class Process:
    def __init__(self, timeline, server, scene, weather, backups, sweep, trace):
        """`backups` is a store, or None."""
        self._timeline, self._server, self._scene, self._trace = timeline, server, scene, trace
        self.weather, self.clock = weather, ProcessClock(timeline)
        self.writes, self.posts, self.shown = [], [], []
        self.met_conflict = False
        self.uninstalls = set()
        """The UIDs of the releases on which Helm was started."""
        self.report = None
        """None if it was killed, or ended before it had a plan."""
        self._in_flight = 0
        self._backups, flags = backups, weather.flags | {"backups": backups}
        scope = Scope(shard=weather.shard)
        # By default a kind that cannot be searched for dependents holds nothing, so under faults only this protects.
        config = scene.config | ({"protect": {"along": "strict"}} if weather.fault_rate or weather.slow else {})
        self._start = partial(InProcess, _CONTEXT, lambda _: self, self.clock, scope, config, sweep=sweep, **flags)
        self.clock.start(self._main)

    @property
    def is_over(self):
        return not self.clock.alive and not self._in_flight

    def _main(self):
        try:
            self._run()
        except (ClusterError, Stopped):
            pass
        finally:
            self.clock.alive = False

    def _run(self):
        weather, run = self.weather, self._start()
        if weather.stop_at:
            self._timeline.after(weather.stop_at, lambda: run.deadline.interrupt("stopped by SIGTERM"))
        sweep = run.plan()
        self.shown.append(shown := result_of(sweep, dry_run=True))
        if weather.approval:
            with run.deadline.paused():
                self.clock.sleep(weather.thinking)
            saved = Permit.shown_in(msgspec.json.decode(shown.out, type=Report))
            sweep = run.plan(saved if weather.approval == "saved" else sweep.plan.as_shown)
            self.shown.append(result_of(sweep, dry_run=True))
        sweep.carry_out(Senders(self._uninstall, partial(self._post, "sink"), self._post_to_receiver))
        self.report = result_of(sweep, dry_run="dry_run" in weather.flags).report

    def session(self):
        return SimpleNamespace(authority=lambda: None)

    def send(self, session, method, path, headers, data, seconds, most_bytes):
        address, sent, answers = address_of(path)[0], self._timeline.time, self.clock.queue()
        fault, latency = self.weather.fault(method, address), self.weather.latency()

        def arrive():
            self._in_flight -= 1
            answers.put(self._serve(method, path, address, data and msgspec.json.decode(data), sent))

        # A write arrives even if the client has stopped waiting for it, but the server gives up after a minute.
        if fault.arrives and fault.delay < 60:
            self._in_flight += 1
            self._timeline.after(fault.delay + latency, arrive)
        self.clock.sleep(min(fault.delay + 2 * latency, seconds))
        if fault.delay + 2 * latency > seconds:
            return Reply(0, b"no reply in time", timed_out=True)
        if fault.status is not None:
            return Reply(fault.status, b"a fault", retry_after=fault.retry_after)
        return Reply(*answers.get(), date=format_datetime(self._timeline.now(), usegmt=True))

    def _serve(self, method, path, address, body, sent):
        is_write = method in ("PATCH", "DELETE")
        if is_write and (obj := self._server.get(address)):
            self._scene.races.pop((method, obj["metadata"]["uid"]), lambda: None)()
        for thing in self._scene.restless if (method, address.plural) == ("GET", "configmaps") else ():
            self._scene.touch(thing)
        before, inside = is_write and self._server.get(address), ()
        if method == "DELETE" and address.plural == "namespaces":
            stored = (obj["metadata"] for kind in self._server.objects.values() for obj in kind.values())
            inside = tuple(
                it["uid"] for it in stored if it.get("namespace") == address.name and "deletionTimestamp" not in it
            )
        response = self._server.handle(method, path, body)
        if self._trace:
            self._trace(
                f"{self._timeline.time:9.3f} {self.weather.seed:8} {method} {path} {response.status} {body or ''}"
            )
        self.met_conflict |= is_write and response.status == 409
        if is_write and response.status == 200 and not is_dry_run(method, path, body):
            self._accept(Write(method, before, body, sent, inside))
        return response

    def _accept(self, write):
        self.writes.append(write)
        if len(self.writes) == self.weather.kill_at_write:
            self.clock.alive = False

    def _uninstall(self, job, deadline):
        address, sent = Address("secrets", job.obj.namespace, job.obj.name), self._timeline.time
        path = f"/api/v1/namespaces/{address.namespace}/secrets/{address.name}"
        stored = self._server.handle("PATCH", path, {"metadata": {"labels": {"status": "uninstalling"}}})
        if stored.status != 200:
            return None
        self.uninstalls.add(job.obj.uid)
        stuck = job.has_hooks and self.weather.broken == "hooks"
        self.clock.sleep(min(job.timeout if stuck else 1, deadline.remaining))
        if stuck or not deadline.remaining:
            raise TimedOut("HelmUninstallFailed", "it did not finish; it may have taken effect")
        record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(stored.json()["data"]["release"]))))
        self._server.delete(
            Address("configmaps", address.namespace, json.loads(record["manifest"])["metadata"]["name"])
        )
        if self._server.delete(address)[0] == 200:
            self._accept(Write("DELETE", stored.json(), {}, sent))
        return Uninstalled()

    def _post_to_receiver(self, entry, post):
        self._post("receiver" if entry.url_from_env == "FIRST" else "other", entry.url_from_env, post)

    def _post(self, breakage, where, post):
        fails = self.weather.broken == breakage or self.weather.dice.random() < self.weather.fault_rate
        self.clock.sleep(10 if fails else 0.3)
        if fails:
            raise WriteFailed("EventDeliveryFailed", "no reply within 10s")
        self.posts.append((where, post.headers["ce-type"], json.loads(post.body)))


class Restore(Process):
    """Restores all that the backups hold. Its report is a list of what became of each object."""

    def _run(self):
        api = Api(_CONTEXT, self, deadline := Deadline(600, self.clock), 16, None)
        chosen = Choice((), ()).chosen(Index(self._backups, api.workers).backups(), "backups")
        (bodies := Bodies()).fetch(self._backups, chosen, api.workers)
        gate = Gate(api, Permit(by_hand=True), deadline)
        destination = Destination(Cluster(api, self.clock), gate, deadline, sends_nothing=False)
        self.report = list(restore(chosen, Recreation(chosen, bodies, destination), api.workers))
