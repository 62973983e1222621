"""Runs a generated case on the simulated cluster."""

import random
from functools import partial
from itertools import product

from tests.generated.building import Builder
from tests.generated.case import Role, arguments, consent
from tests.generated.trial import Trial
from tests.simulation.cluster import SINK_URL, Cluster
from tests.simulation.scene import AGE
from tests.simulation.weather import Weather

_FORGOTTEN = {1: dict.fromkeys(("backup_dir", "backup_recipient", "keep_volumes")), 2: {"keep_volumes": "0s"}}
"""The ways in which a run may save less than its saved plan showed. It must then refuse to delete."""


def simulate(case, folder, trace=None):
    random.seed(case.weather)  # for the jitter of the product's retries
    return SimulatedTrial(case, Cluster(folder, case.role, trace=trace)).problems()


class SimulatedTrial(Trial):
    def __init__(self, case, cluster):
        super().__init__(case, Builder(case, cluster.kube, SINK_URL, has_nodes=True).build(), cluster.folder)
        self._cluster, self._storm = cluster, _storm(case.weather)
        first = self._storm[0]
        first.ignores_selectors, first.hook_seconds = case.weather % 3 == 1, 40
        first.helm_fails = {2: "unrecorded", 4: "unrecorded", 6: "half way", 7: "half way"}.get(case.weather % 12)
        # A plan promises no data unless it may read the volumes.
        if self.backup_flags and case.role == Role() and (forgets := _FORGOTTEN.get(case.weather % 11)):
            first.approval, first.forgets = "saved", forgets
        cluster.keeps_dumps = "rules" in case.config
        cluster.interfere = lambda method, address, obj: obj and self.before_write(obj["metadata"]["uid"])
        if any("leases" in weather.slow for weather in self._storm):  # These keep the pass busy for its first minutes.
            for namespace, number in product(sorted({thing.namespace for thing in case.things} - {""}), range(3)):
                cluster.kube.within(namespace).create("Lease", f"lease-{number}", "2010-01-01")
        cluster.timeline.run_for(AGE)

    def dump(self):
        return self._cluster.dump()

    def time(self):
        return self._cluster.timeline.time

    def schedule(self, change):
        self._cluster.timeline.after(change.after, partial(self.apply, change))

    def sweep(self, *, stormy):
        flags = self.case.scope | self.case.limits | consent(self.case) | self.backup_flags
        return self._cluster.sweep(self.case.config, flags, *(self._storm if stormy else [Weather(instant=True)])), []

    def plan(self):
        return self._cluster.ask(self.case.config, "plan", *arguments(self.case.scope))

    def command(self, *words):
        return self._cluster.command(self.case.config, *words).code

    def let_time_pass(self, seconds):
        self._cluster.timeline.run_for(seconds)

    def await_collection(self):
        """The simulated collector works at once."""

    def restore(self, *choice):
        words = *self.restore_arguments, *choice
        self._cluster.role = Role()
        if self.case.weather >= 40:
            self._cluster.restore(Weather(f"restore {self.case.weather}", fault_rate=0.1), *words)
        last = self._cluster.restore(Weather(instant=True), *words)
        self._cluster.role = self.case.role
        return last.code, last.stdout.getvalue()


def _storm(seed):
    """Return the weather of each of the first passes, which run at the same time."""
    if not seed:
        return [Weather()]
    if seed < 20:  # Most deletes come minutes after the plan.
        return [Weather(slow=("DELETE", "leases", 28), flags={"concurrency": 1})]
    if 30 <= seed < 40 and seed % 2:  # One pass warns later than the other, but is the first to record it.
        return [Weather("one", slow=("PATCH", None, 20)), Weather("two", slow=("GET", None, 1))]
    if seed < 40:  # One pass is still reading for a backup while the other deletes.
        return [
            Weather("one", slow=("GET", "configmaps", seed - 19)),
            Weather("two", slow=("GET", "secrets", seed - 17)),
        ]
    weathers = [Weather.stormy(f"{seed} {number}") for number in range(2 if seed % 3 == 2 else 1)]
    for weather in weathers:  # The case has the scope flags.
        weather.flags.pop("shard", None)
    return weathers
