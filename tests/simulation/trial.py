"""One seed from start to end: storms, then passes while one thing stays broken, then calm, then a restore."""

import random
from functools import partial

from sweeper.backups.store import open_store
from sweeper.sweep.sweep import Sweep
from tests.simulation import promises
from tests.simulation.clock import Timeline
from tests.simulation.features import FEATURES, LATE_CHANGES, guards
from tests.simulation.process import Process, Restore
from tests.simulation.scene import AGE, Scene
from tests.simulation.server import Server, SimulatedKube
from tests.simulation.weather import BREAKAGES, Weather

CALM_PASSES = 4
"""The longest chain has three objects, and the pass after those must find nothing to do."""


class Trial:
    def __init__(self, seed, folder, sweep=Sweep, trace=None):
        self._seed, self._folder, self._sweep, self._trace = seed, folder, sweep, trace
        self._dice, self._timeline = random.Random(seed), Timeline()
        self._server, self._backups = Server(self._timeline), None
        kube = SimulatedKube(self._server)
        kube.create("Namespace", "default")
        self.scene = Scene(kube, seed, "space", "http://sink.invalid", lambda: self._timeline.time)
        self.processes = []

    def problems(self):
        """All that is wrong after the first round of passes in which anything is."""
        random.seed(self._seed)  # for the jitter of retries
        drawn = guards.labels, self._dice.choice(LATE_CHANGES), *self._dice.sample(FEATURES, 4)
        self.scene.build(*dict.fromkeys(drawn))
        self._timeline.run_for(AGE)
        if self._dice.random() < 0.1:
            self._backups = open_store(str(self._folder))
        if problems := self._storm() if self._seed % 3 else []:
            return problems
        undisturbed = len(self.processes)
        return (
            (self._while_broken() if self._seed % 3 != 1 else [])
            or self._calm(wait=self._dice.random() < 0.4)
            or [
                *promises.each_notice_once(self.scene, self.processes[undisturbed:]),
                *(it for one in self.processes[undisturbed:] for it in promises.deletions_announced(self.scene, one)),
                *promises.all_warned(self.scene, self.processes),
                *promises.marks_are_right(self.scene, self._live()),
            ]
            or (self._restore() if self._backups else [])
        )

    def round(self, *weathers):
        self.processes += (processes := self._run(Process, *weathers))
        scene, live, problems = self.scene, self._live(), []
        for process in processes:
            problems += promises.nothing_deleted_on_a_doubt(scene, process, live)
            problems += promises.users_went_first(scene, process, self._server.gone)
            problems += [*promises.only_what_was_shown(process), *promises.within_its_limits(process)]
            problems += [*promises.a_dry_run_does_nothing(process), *promises.notices_are_true(scene, process, live)]
            if process.report:
                problems += promises.report_is_true(process, live)
                if len(processes) == 1 and process.report["outcome"] == "complete":
                    problems += promises.nothing_left_armed(process, live)
        self._timeline.run_for(300)
        return problems

    def _run(self, kind, *weathers):
        start = partial(kind, self._timeline, self._server, self.scene)
        processes = [start(it, self._backups, self._sweep, self._trace) for it in weathers]
        self._timeline.run_until(lambda: all(it.is_over for it in processes))
        for process in processes:
            process.clock.bury()
        return processes

    def _storm(self):
        for edit in self.scene.edits:
            self._timeline.after(self._dice.choice((0.2, 5, 30, 100)) * self._dice.random(), edit)
        count = self._dice.choice((1, 1, 2))
        return self.round(*(Weather.stormy(f"{self._seed} {number}") for number in range(count)))

    def _while_broken(self):
        """All that does not depend on the broken thing goes in the first pass, or later if it has users."""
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

    def _calm(self, *, wait):
        things = self.scene.things.values()
        for number in range(1, CALM_PASSES + 1):
            problems = self.round(Weather(f"calm {number}", flags={"wait": 120} if wait else {}))
            due = [it for it in things if (it.passes_with_wait if wait else it.passes) <= number]
            if problems := problems or list(promises.all_gone(due, live := self._live(), f"after calm pass {number}")):
                return problems
            last = self.processes[-1]
            if not (last.writes or last.posts or last.met_conflict):
                if not wait and any(it.circle and it.goes and it.uid in live for it in things):
                    return self._calm(wait=True)
                return list(promises.all_gone(things, live, "once the passes have settled"))
        return [f"calm pass {CALM_PASSES} still writes: {self.processes[-1].writes}"]

    def _restore(self):
        """The first restore meets faults, and the second finishes its work."""
        gone = dict(self._server.gone)
        self._run(Restore, Weather(f"restore {self._seed}", fault_rate=self._dice.choice((0, 0.1))))
        [last] = self._run(Restore, Weather())
        problems = [f"a restore in calm gave {it}" for it in last.report if it.result == "failed"]
        if problems := problems or list(promises.all_back(self.scene, gone, "after the restore")):
            return problems
        self._run(Process, Weather(flags={"wait": 120}))
        return list(promises.all_back(self.scene, gone, "one pass after the restore"))

    def _live(self):
        return {obj["metadata"]["uid"]: obj for stored in self._server.objects.values() for obj in stored.values()}
