"""One generated case through time: a storm with changes, calm passes until all is at rest, and then a restore.

The simulation and the real-cluster harness each subclass Trial, and supply the cluster and the passes.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import pyrage

from tests.generated import promises
from tests.generated.case import LONG
from tests.generated.laws import progress, reports, rest, survival, undo
from tests.generated.oracle import collector
from tests.generated.oracle.policy import Policy

LAST_MINUTE = 60.5
"""How late a change to another object may be seen: the promised minute, and a reply's way back."""
_LARGEST_TEARDOWN = 4


class Trial(ABC):
    outlasts_a_notice = True
    """Whether more time goes by between two passes than a short TTL or a notice takes."""

    def __init__(self, case, builder, folder):
        self.case, self._builder, self.backups = case, builder, folder / "backups"
        self.backup_flags, self.restore_arguments = {}, [self.backups]
        if case.weather % 2 == 0:
            self.backup_flags["backup_dir"] = self.backups
        if case.weather % 4 == 2:
            (folder / "identity").write_text(str(identity := pyrage.x25519.Identity.generate()))
            self.backup_flags["backup_recipient"] = identity.to_public()
            self.restore_arguments += ["--identity", folder / "identity"]
        self.records = []
        self.at_rest = None
        """The dump that the last calm pass began with."""
        self._races = {}
        self._dumps = []
        """The cluster at the start of the round and after each change, each with its time."""
        self._lost = {}
        """What the backups must hold: each object that was deleted, with the last dump that showed it."""

    @abstractmethod
    def dump(self): ...

    @abstractmethod
    def time(self):
        """Return the seconds on the clock that the records of passes use."""

    @abstractmethod
    def schedule(self, change):
        """Arrange for `apply(change)` during the first pass."""

    @abstractmethod
    def sweep(self, *, stormy):
        """Run one or more passes at the same time. Return their PassRecords, and any violations seen on the way."""

    @abstractmethod
    def let_time_pass(self): ...

    @abstractmethod
    def await_collection(self):
        """Wait until the garbage collector has done all that it can."""

    @abstractmethod
    def restore(self):
        """Restore all backups as an admin, first under faults and then in calm. Return the output if that fails."""

    def problems(self):
        """Return the violations of the first stage that has any."""
        for change in self.case.changes:
            if change.after is None:
                self._races[self._builder.created[change.name]["metadata"]["uid"]] = change
            else:
                self.schedule(change)
        if problems := self._round(stormy=True):
            return problems
        self._races.clear()
        if self.case.raises_ttls and "rules" in self.case.config:
            rules = [rule | {"ttl": LONG} for rule in self.case.config["rules"]]
            self.case = replace(self.case, config=self.case.config | {"rules": rules})
        return self._come_to_rest() or self._undo()

    def before_write(self, uid):
        if change := self._races.pop(uid, None):
            self.apply(change)

    def apply(self, change):
        self._builder.apply(change)
        self._dumps.append((self.time(), self.dump()))

    def _come_to_rest(self):
        """Rest and Progress."""
        previous, busy_with_replacements = None, 0
        if not (self.case.changes or self.case.raises_ttls or len(self.records) > 1):
            previous = self.records[0].report
        # An object may need one pass each to be marked, warned and deleted, and --batch 1 takes objects in turn.
        for _ in range(3 * len(self.case.things) + 12):
            problems, last = self._round(), self.records[-1]
            if problems := problems or [*rest.deadlines_stand_still(self.case, previous, last.report)]:
                return problems
            previous = last.report
            writes = [*(write[:3] for write in last.writes if not write.obj.is_made_again), *last.uninstalls]
            # Each object that comes back may fill one batch. After that it is newer than all else that is due.
            busy_with_replacements = 0 if writes else busy_with_replacements + 1
            turns = sum(obj.is_made_again for obj in self._dumps[0][1])
            if (not (last.writes or last.uninstalls) or busy_with_replacements > turns) and not last.met_conflict:
                self.at_rest = self._dumps[0][1]
                return self._left_undone(self.at_rest, last.report)
        return [f"Rest: the passes still write {writes}"]

    def _left_undone(self, dump, report):
        problems = [*progress.teardowns_are_announced(dump, self.records), *rest.marks_are_not_idle(self.case, dump)]
        if self.outlasts_a_notice or "minNotice" not in str(self.case.config):
            problems += progress.nothing_is_left(self.case, dump, report)
        return problems

    def _undo(self):
        if not (self.backup_flags and self._lost):
            return []
        self.await_collection()
        at_rest = self.dump()
        if any(obj.is_terminating for obj in at_rest):  # A finalizer keeps its name taken, so it cannot come back.
            return []
        if output := self.restore():
            return [f"Undo: the restore failed: {output}"]
        lost, restored = {obj: dump for obj, dump in self._lost.items() if obj not in at_rest}, self.dump()
        problems = [*undo.all_restored(lost, restored)]
        # Exception: deletion limits. What a limit kept is due anyway, and may go once the restore changes the count.
        was_due = reports.uids_in(self.records[-1].report, "due")
        for _ in range(2):  # The first pass may mark, and the second delete.
            problems = problems or self._round()
            removed = self.records[-1].removals.keys() - was_due
            problems = problems or [*undo.restore_is_harmless(self.case, at_rest, restored, removed, lost)]
        return problems

    def _round(self, *, stormy=False):
        """Run passes, and check Survival and the promises."""
        case, before = self.case, self.dump()
        self._dumps = [(float("-inf"), before)]
        records, problems = self.sweep(stormy=stormy)
        self.records += records
        after, removals = self.dump(), {}
        for record in records:
            problems += promises.violations(record, after, alone=len(records) == 1, largest_teardown=_LARGEST_TEARDOWN)
            problems += survival.own_changes_win(before, record)
            for uid, sent in record.removals.items():
                removals[uid] = min(sent, removals.get(uid, sent))
        dumps = [dump for _, dump in self._dumps]
        problems += survival.only_what_expired(
            case, dumps + [dump for record in records for dump in record.dumps], removals
        )
        for time, dump in self._dumps:
            late = {uid for uid, sent in removals.items() if sent > time + LAST_MINUTE}
            problems += survival.nothing_is_lost(case, dump, late, removals.keys() - late, cut_short=_waited(records))
        problems += survival.budgets_are_kept(case, before, after, removals)
        problems += survival.notice_has_run(case, before, removals, self.records)
        problems += survival.collected_as_foreseen(dumps, removals, after)
        traced = collector.reachable(before, before.having(removals), Policy(before, case).can_read)
        self._lost |= dict.fromkeys(traced & collector.collected(before, before.having(removals)), before)
        self.let_time_pass()
        return problems


def _waited(records):
    """Whether a pass with --wait may have been stopped between two objects that reference each other."""
    return any("wait" in record.flags and not reports.did_all_it_planned(record.report) for record in records)
