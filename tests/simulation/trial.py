"""One seed from start to end: storms, then passes while one thing stays broken, then calm."""

import random

from sweeper.sweep.sweep import Sweep
from tests.simulation import promises
from tests.simulation.clock import Timeline
from tests.simulation.process import Process
from tests.simulation.scene import LATE_CHANGES, Scene
from tests.simulation.server import Server, SimulatedKube
from tests.simulation.weather import BREAKAGES, Weather

CALM_PASSES = 3
"""A user goes, then what it used, and the third pass must find nothing to do."""


class Trial:
    def __init__(self, seed, folder, sweep=Sweep, trace=None):
        self._seed, self._folder, self._sweep, self._trace = seed, folder, sweep, trace
        self._dice, self._timeline = random.Random(seed), Timeline()
        self._server = Server(self._timeline)
        kube = SimulatedKube(self._server)
        kube.create("Namespace", "default")
        self.scene = Scene(kube, seed, "space", "http://sink.invalid", lambda: self._timeline.time)
        self.processes = []

    def problems(self):
        """All that is wrong after the first round of passes in which anything is."""
        random.seed(self._seed)  # for the jitter of retries
        self.scene.build(4, also=self._dice.choice(LATE_CHANGES))
        if problems := self._storm() if self._seed % 3 else []:
            return problems
        undisturbed = len(self.processes)
        return (
            (self._while_broken() if self._seed % 3 != 1 else [])
            or self._calm()
            or [
                *promises.each_warned_once(self.scene, self.processes[undisturbed:]),
                *promises.all_warned(self.scene, self.processes),
            ]
        )

    def round(self, *weathers):
        server, scene = self._server, self.scene
        processes = [
            Process(self._timeline, server, scene, it, self._folder, self._sweep, self._trace) for it in weathers
        ]
        self.processes += processes
        self._timeline.run_until(lambda: all(it.is_over for it in processes))
        live, problems = self._live(), []
        for process in processes:
            process.clock.bury()
            problems += promises.nothing_deleted_on_a_doubt(scene, process, live)
            problems += [*promises.only_what_was_shown(process), *promises.within_its_limits(process)]
            if process.report:
                problems += promises.report_is_true(process, live)
                if len(processes) == 1 and process.report["outcome"] == "complete":
                    problems += promises.nothing_left_armed(process, live)
        self._timeline.run_for(300)
        return problems

    def _storm(self):
        for edit in self.scene.edits:
            self._timeline.after(self._dice.choice((0.2, 5, 30, 100)) * self._dice.random(), edit)
        count = self._dice.choice((1, 1, 2))
        return self.round(*(Weather.stormy(f"{self._seed} {number}") for number in range(count)))

    def _while_broken(self):
        """All that does not depend on the broken thing goes in the first pass, or the second if it waits for a user."""
        scene, broken = self.scene, self._dice.choice(BREAKAGES)
        sick = scene.namespace(goes=False)
        for _ in range(10):
            scene.release(sick, hooked=True) if broken == "hooks" else scene.add(
                "Lease", sick, goes=True, ttl="2010-01-01"
            )
        # These expired last, so only taking turns brings them forward.
        scene.add("Lease", goes=True, ttl="2026-01-01")
        scene.release(sick if broken == "hooks" else scene.homes[0])
        cause = broken.removeprefix("throttled ")
        for number in (1, 2):
            flags = {"timeout": 60, "concurrency": 2} if broken == "slow webhook" else {"timeout": 240}
            if problems := self.round(Weather(f"broken {number}", broken=broken, broken_namespace=sick, flags=flags)):
                return problems
            healthy = [
                it
                for it in scene.things.values()
                if cause not in it.delayed_by
                and it.passes <= number
                and (it.namespace != sick or "webhook" not in broken)
            ]
            if problems := list(promises.all_gone(healthy, self._live(), f"after pass {number} with {broken} broken")):
                return problems
        return []

    def _calm(self):
        for number in range(CALM_PASSES):
            if problems := self.round(Weather(f"calm {number}")):
                return problems
            if not self.processes[-1].writes and not self.processes[-1].posts:
                return list(promises.all_gone(self.scene.things.values(), self._live(), "once the passes have settled"))
        return [f"calm pass {CALM_PASSES} still writes: {self.processes[-1].writes}"]

    def _live(self):
        return {obj["metadata"]["uid"]: obj for stored in self._server.objects.values() for obj in stored.values()}
