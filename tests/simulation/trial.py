"""One seed of the scripted scenes: storms, then passes while one thing stays broken, then calm, then a restore."""

import random
from itertools import chain

from tests.generated import promises
from tests.simulation import expectations
from tests.simulation.cluster import SINK_URL, Cluster
from tests.simulation.features import FEATURES, LATE_CHANGES, guards
from tests.simulation.scene import AGE, Scene
from tests.simulation.weather import BREAKAGES, Weather

CALM_PASSES = 4
"""The longest chain has three objects, and the pass after those must find nothing to do."""


class Trial:
    def __init__(self, seed, folder, trace=None):
        self._seed, self._dice, self._cluster = seed, random.Random(seed), Cluster(folder, trace=trace)
        self._timeline, self._server, self._backups = self._cluster.timeline, self._cluster.server, {}
        self.scene = Scene(self._cluster.kube, seed, "space", SINK_URL, lambda: self._timeline.time)
        self._cluster.interfere = self.scene.interfere
        self.processes = []
        self._unsaved = set()
        """The UIDs of the Secrets that went with something else while the config told the passes to do without them."""

    def problems(self):
        """All that is wrong after the first round of passes in which anything is."""
        random.seed(self._seed)  # for the jitter of retries
        drawn = guards.labels, self._dice.choice(LATE_CHANGES), *self._dice.sample(FEATURES, 4)
        self.scene.build(*dict.fromkeys(drawn))
        self._timeline.run_for(AGE)
        if self._dice.random() < 0.1:
            self._backups = {"backup_dir": self._cluster.backups}
        if problems := self._storm() if self._seed % 3 else []:
            return problems
        undisturbed = len(self.processes)
        return (
            (self._while_broken() if self._seed % 3 != 1 else [])
            or self._calm(wait=self._dice.random() < 0.4)
            or [
                *expectations.each_notice_once(self.scene, self.processes[undisturbed:]),
                *chain(*(expectations.deletions_announced(self.scene, one) for one in self.processes[undisturbed:])),
                *expectations.all_warned(self.scene, self.processes),
                *expectations.marks_are_right(self.scene, self._cluster.live()),
            ]
            or (self._restore() if self._backups else [])
        )

    def round(self, *weathers):
        self.processes += (processes := self._sweep(*weathers))
        scene, live, problems = self.scene, self._cluster.live(), []
        for process in processes:
            problems += expectations.nothing_deleted_on_a_doubt(scene, process, live)
            problems += expectations.referrers_went_first(scene, process, self._server.gone)
            problems += expectations.notices_reach_only_their_audience(scene, process)
            problems += promises.violations(
                process, self._cluster.dump(), alone=len(processes) == 1, largest_teardown=3
            )
        self._timeline.run_for(300)
        return problems

    def _sweep(self, *weathers):
        return self._cluster.sweep(self.scene.config, self._backups, *weathers)

    def _storm(self):
        for edit in self.scene.edits:
            self._timeline.after(self._dice.choice((0.2, 5, 30, 100)) * self._dice.random(), edit)
        count = self._dice.choice((1, 1, 2))
        return self.round(*(Weather.stormy(f"{self._seed} {number}") for number in range(count)))

    def _while_broken(self):
        """All that does not depend on the broken thing goes in the first pass, or later if it has referrers."""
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
        if cause == "secrets":  # Any Secret could be a kept dependent, so all is held until the config says otherwise.
            problems = self.round(Weather("broken", broken=broken, flags={"timeout": 240}))
            if problems := problems or list(expectations.held_for(cause, self.processes[-1])):
                return problems
            scene.config["protect"] = {"ignoreUnreadable": [cause]}
        earlier = set(self._server.gone)
        for number in (1, 2):
            flags = {"timeout": 60, "concurrency": 2} if broken == "slow webhook" else {"timeout": 240}
            if problems := self.round(Weather(f"broken {number}", broken=broken, broken_namespace=sick, flags=flags)):
                return problems
            healthy = [
                thing
                for thing in scene.things.values()
                if cause not in thing.delayed_by
                and thing.passes <= number
                and (thing.namespace != sick or "webhook" not in broken)
            ]
            if problems := list(
                expectations.all_gone(healthy, self._cluster.live(), f"after pass {number} with {broken} broken")
            ):
                return problems
        if scene.config.pop("protect", None):
            secrets = {uid for uid, (_, obj) in self._server.gone.items() if obj["kind"] == "Secret"}
            self._unsaved = secrets.difference(earlier, *(process.deleted for process in self.processes))
        return []

    def _calm(self, *, wait):
        things = self.scene.things.values()
        for number in range(1, CALM_PASSES + 1):
            problems = self.round(Weather(f"calm {number}", flags={"wait": 120} if wait else {}))
            due = [thing for thing in things if (thing.passes_with_wait if wait else thing.passes) <= number]
            if problems := problems or list(
                expectations.all_gone(due, live := self._cluster.live(), f"after calm pass {number}")
            ):
                return problems
            last = self.processes[-1]
            if not (last.writes or last.posts or last.met_conflict):
                if not wait and any(thing.circle and thing.goes and thing.uid in live for thing in things):
                    return self._calm(wait=True)
                return list(expectations.all_gone(things, live, "once the passes have settled"))
        return [f"calm pass {CALM_PASSES} still writes: {self.processes[-1].writes}"]

    def _restore(self):
        """The first restore meets faults, and the second finishes its work."""
        gone = {uid: entry for uid, entry in self._server.gone.items() if uid not in self._unsaved}
        self._cluster.restore(
            Weather(f"restore {self._seed}", fault_rate=self._dice.choice((0, 0.1))), self._cluster.backups, "--yes"
        )
        last = self._cluster.restore(Weather(), self._cluster.backups, "--yes")
        problems = [f"a restore in calm failed: {last.stdout.getvalue()}"] if last.code else []
        if problems := problems or list(expectations.all_back(self.scene, gone, "after the restore")):
            return problems
        self._sweep(Weather(flags={"wait": 120}))
        return list(expectations.all_back(self.scene, gone, "one pass after the restore"))
