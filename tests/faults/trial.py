"""One seed from start to end: build a cluster, sweep it in storms and then in calm, check it, and undo a delete."""

import random
import time
from contextlib import ExitStack

from tests.faults import checks
from tests.faults.features import FEATURES
from tests.faults.passes import Pass, Restore
from tests.faults.scenario import CUSTOM_KINDS, GROUP, Fate, Scenario
from tests.faults.weather import Weather
from tests.harness.servers import Sink

# The longest chain is a referrer, what it used, and that object's finalizer. A fourth pass must find nothing to do.
_CALM_PASSES = 4
_COLLECTED_WITHIN = 40  # seconds


class Trial:
    def __init__(self, plane, seed, folder, tamper=None):
        self._plane, self._seed, self._folder, self._tamper = plane, seed, folder, tamper
        self.passes, self._accepted = [], []

    def problems(self, storms=2):
        """All that is wrong after the first round of passes in which anything is."""
        for kind, scope in CUSTOM_KINDS.items():
            self._plane.admin.define(kind, GROUP, scope)
        binding = {
            "metadata": {"name": checks.IMPERSONATED},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        }
        subjects = [{"kind": "User", "name": checks.IMPERSONATED}]
        self._plane.admin.request(
            "POST", self._plane.admin.path("ClusterRoleBinding"), binding | {"subjects": subjects}
        )
        with Sink() as self._sink:
            self._sink.response = self._receive
            self._scenario = scenario = Scenario(self._plane, self._seed, self._folder, self._sink.url)
            try:
                for feature in FEATURES:
                    feature(scenario)
                time.sleep(1 - time.time() % 1)  # The server counts whole seconds, and the shortest TTLs must be over.
                return self._storms(storms) or self._calm() or self._restore()
            finally:
                scenario.clear_away()

    def _storms(self, count):
        for storm in range(count):
            at_once = random.Random(f"{self._seed} {storm}").choice((1, 1, 2))
            if problems := self._round(*(Weather.stormy(f"{self._seed} {storm} {it}") for it in range(at_once))):
                return problems
        return []

    def _calm(self):
        for _ in range(_CALM_PASSES):
            posts = len(self._sink.requests)
            if problems := self._round(Weather()):
                return problems
            if not self.passes[-1].writes and len(self._sink.requests) == posts:
                return [
                    *self._left_undone(),
                    *checks.announced_once(self._scenario, self._sink.requests, self._accepted),
                ]
        return [f"calm pass {_CALM_PASSES} still writes: {self.passes[-1].writes}"]

    def _left_undone(self):
        """The garbage collector takes its own time."""
        give_up = time.monotonic() + _COLLECTED_WITHIN
        while (problems := [*checks.all_done(self._scenario, self._scenario.live())]) and time.monotonic() < give_up:
            time.sleep(0.5)
        return problems

    def _restore(self):
        """The first restore meets faults, the second finishes its work, and a pass then leaves it all alone."""
        scenario = self._scenario
        for number, weather in enumerate((Weather(f"{self._seed} restore", fault_rate=0.15), Weather())):
            with Restore(scenario, weather).running(f"restore-{number}") as restore:
                pass
        if restore.result.code:
            return [f"a restore in calm failed: {restore.result.out}"]
        if problems := [*checks.all_back(scenario)]:
            return problems
        for it in scenario.restorable:
            it.uid, it.fate = scenario.body(it)["metadata"]["uid"], Fate.STAYS
        return self._round(Weather())

    def _round(self, *weathers):
        passes = [Pass(self._scenario, weather, self._tamper) for weather in weathers]
        with ExitStack() as stack:
            for one in passes:
                self.passes.append(one)
                stack.enter_context(one.running(f"pass-{len(self.passes)}"))
        live = self._scenario.live()
        problems = [*checks.nothing_lost(self._scenario, live), *checks.notices_are_true(self._sink.requests, live)]
        for one in passes:
            problems += [*one.problems, *checks.batch_respected(one), *checks.report_is_true(one, live)]
        self._scenario.empty_terminating_namespaces(live)
        return problems

    def _receive(self, post):
        weather = self.passes[-1].weather
        response = weather.respond_as_sink(weather.dice(post.json["name"].replace(self._scenario.id, "")))
        if response and response.status == 200:
            self._accepted.append(post)
        return response
