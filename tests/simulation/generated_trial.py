"""One generated case through time: a storm with changes, calm passes until all is at rest, and a restore."""

import random
from dataclasses import replace
from functools import partial

from tests.generated import laws
from tests.generated.building import Builder
from tests.generated.case import LONG
from tests.generated.oracle import collector
from tests.generated.oracle.objects import Object
from tests.generated.oracle.policy import Policy
from tests.simulation import promises
from tests.simulation.cluster import SINK_URL, Cluster
from tests.simulation.scene import AGE, LAST_MINUTE
from tests.simulation.weather import Weather

_BETWEEN_PASSES = 3 * 3600
"""Longer than every short TTL and notice, so that a pass which writes nothing has nothing more to wait for."""
_NOTICE = 3600


def simulate(case, folder, trace=None):
    return GeneratedTrial(case, folder, trace).problems()


class GeneratedTrial:
    def __init__(self, case, folder, trace=None):
        self._case, self._cluster = case, Cluster(folder, case.role, trace=trace)
        self._builder = Builder(case, self._cluster.kube, SINK_URL).build()
        self._saves = case.weather % 2 == 0
        self._dumps, self._races, self._processes = [], {}, []
        """The cluster at the start of the round and after each change, each with its time."""
        self._cluster.interfere, self._cluster.keeps_dumps = self._interfere, True
        self._lost = {}

    def problems(self):
        """Return the violations of the first stage that has any."""
        random.seed(self._case.weather)  # for the jitter of retries
        self._cluster.timeline.run_for(AGE)
        if problems := self._storm():
            return problems
        if self._case.raises_ttls:
            rules = [rule | {"ttl": LONG} for rule in self._case.config["rules"]]
            self._case = replace(self._case, config=self._case.config | {"rules": rules})
        return self._come_to_rest() or (self._undo() if self._saves else [])

    def _storm(self):
        weathers = _weathers(self._case.weather)
        if any("leases" in weather.slow for weather in weathers):  # These keep the pass busy for its first minutes.
            for number in range(6):
                self._cluster.kube.within(self._case.role.namespace or "default").create(
                    "Lease", f"l{number}", "2010-01-01"
                )
        for change in self._case.changes:
            if change.after is None:
                self._races[self._builder.created[change.name]["metadata"]["uid"]] = change
            else:
                self._cluster.timeline.after(change.after, partial(self._apply, change))
        problems = self._round(*weathers)
        self._races.clear()
        return problems

    def _come_to_rest(self):
        """Rest and Progress."""
        reports, quiet = [], 0
        # One object may need a pass each to be marked, warned and deleted, and --batch 1 takes them in turn.
        for _ in range(3 * len(self._case.things) + 12):
            if problems := self._round(Weather(instant=True)):
                return problems
            last = self._processes[-1]
            if problems := reports and [*laws.deadlines_stand_still(self._case, reports[-1], last.report)]:
                return problems
            reports.append(last.report)
            writes = [write for write in last.writes if not laws.is_made_again(Object(write.before))]
            # Pods that come back may fill one batch, but not two in a row.
            quiet = 0 if writes else quiet + (1 if last.writes else 2)
            if quiet >= 2 and not last.met_conflict:
                return list(laws.progress(self._case, self._dumps[0][1], last.report))
        return [
            f"Rest: the passes still write {[(write.method, Object(write.before), write.body) for write in writes]}"
        ]

    def _undo(self):
        if not self._lost:
            return []
        at_rest = self._cluster.dump()
        self._cluster.role = replace(self._case.role, namespace=None, forbidden=())
        restore = self._cluster.restore(Weather(instant=True))
        self._cluster.role = self._case.role
        restored = self._cluster.dump()
        # What a foreign finalizer keeps terminating cannot be created again, and nor can the contents of its Namespace.
        if any(obj.is_terminating for obj in at_rest):
            return []
        problems = [f"Undo: the restore failed: {restore.stdout.getvalue()}"] if restore.code else []
        problems += laws.all_restored(self._lost, restored)
        for _ in range(2):  # The first pass may mark, and the second delete.
            problems = problems or self._round(Weather(instant=True))
            if not problems:
                problems += laws.restore_is_harmless(
                    self._case, at_rest, restored, self._processes[-1].deletes, self._lost
                )
        return problems

    def _round(self, *weathers):
        """Run passes at the same time, and check Survival and the promises."""
        case, cluster = self._case, self._cluster
        self._dumps = [(float("-inf"), before := cluster.dump())]
        flags = case.scope | case.limits | ({"backup_dir": cluster.backups} if self._saves else {})
        self._processes += (processes := cluster.sweep(case.config, flags, *weathers))
        problems, live, deletes = [], cluster.live(), {}
        for process in processes:
            problems += promises.kept_by_any_pass(process, live, alone=len(processes) == 1)
            deletes = {uid: min(sent, deletes.get(uid, sent)) for uid, sent in process.deletes.items()} | {
                uid: sent for uid, sent in deletes.items() if uid not in process.deletes
            }
            problems += self._deleted_versions_were_free(process)
        waiting = (process for process in processes if "wait" in process.flags and process.shown)
        circles = {uid for process in waiting for uid in laws.uids_in(process.shown[-1], "due")}
        for time, dump in self._dumps:
            late = {uid for uid, sent in deletes.items() if sent > time + LAST_MINUTE}
            problems += laws.survival(case, dump, late, deletes.keys() - late, circles)
        problems += laws.budgets_are_kept(case, before, deletes)
        problems += self._had_notice(before, deletes)
        self._note_losses(before, deletes)
        cluster.timeline.run_for(_BETWEEN_PASSES)
        return problems

    def _deleted_versions_were_free(self, process):
        """A change to the object itself always wins the race with its delete, so there is no last minute here."""
        for obj in (Object(write.before) for write in process.writes if write.method == "DELETE"):
            if "sweeper/keep" in obj.labels and not obj.is_release:
                yield f"Survival: {obj} is deleted, though it is kept"
        dumps = [dump for _, dump in self._dumps] + process.dumps_at_deletes
        yield from laws.only_what_expired(self._case, dumps, process.deletes)

    def _had_notice(self, before, deletes):
        if "minNotice" not in self._case.config:
            return
        roots = before.having(deletes)
        teardowns = {obj for obj in roots if obj.kind == "ConditionalTTL"}
        covered = collector.with_targets(before, teardowns | collector.begun(before)) - teardowns
        for obj in roots - covered:
            warned = min(
                (process.warned[obj.uid] for process in self._processes if obj.uid in process.warned), default=None
            )
            if warned is None or deletes[obj.uid] < warned + _NOTICE - LAST_MINUTE:
                yield f"Survival: {obj} is deleted before its notice has run"

    def _note_losses(self, before, deletes):
        """Remember what the backups must hold: all that went, as far as the sweeper could read and trace it."""
        roots, after = before.having(deletes), self._cluster.dump()
        traced = collector.reachable(before, roots, Policy(before, self._case).can_read)
        self._lost |= {obj: before for obj in traced if obj not in after}

    def _interfere(self, method, address, obj):
        if obj and (change := self._races.pop(obj["metadata"]["uid"], None)):
            self._apply(change)

    def _apply(self, change):
        self._builder.apply(change)
        self._dumps.append((self._cluster.timeline.time, self._cluster.dump()))


def _weathers(seed):
    """Return the weather of each of the first passes, which run at the same time."""
    if not seed:
        return [Weather()]
    if seed < 20:
        return [Weather(slow=("DELETE", "leases", 28), flags={"concurrency": 1})]
    if seed < 40:  # The slower pass is still reading for a backup while the other deletes.
        return [
            Weather("slower", slow=("GET", "configmaps", seed - 19)),
            Weather("faster", slow=("GET", "secrets", seed - 17)),
        ]
    weathers = [Weather.stormy(f"{seed} {number}") for number in range(1 + seed % 3 // 2)]
    for weather in weathers:  # Passes at once with different scopes may each count on an owner that the other deletes.
        weather.flags.pop("shard", None)
    return weathers
