"""One generated case through time: its history, a storm with changes, calm passes until all is at rest, a restore.

The simulation and the real-cluster harness each subclass Trial, and supply the cluster and the passes.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import pyrage

from tests.generated import acts, helm, promises, sequels
from tests.generated.case import LONG, LONG_NOTICE, PRUNING, RENAMING, SWEEPS, TAKEOVER, gives_notice
from tests.generated.laws import (
    completion,
    foresight,
    patience,
    progress,
    reports,
    rest,
    rollbacks,
    survival,
    undo,
    volumes,
)
from tests.generated.oracle import collector
from tests.generated.oracle.policy import Policy

LAST_MINUTE = 60.5
"""How late a change to another object may be seen: the promised minute, and a reply's way back."""
BETWEEN_PASSES = 3 * 3600
"""Longer than every short TTL and notice, so that a pass which writes nothing has nothing more to wait for."""
_LARGEST_TEARDOWN = 4


class Trial(ABC):
    outlasts_a_notice = True
    """Whether more time goes by between two passes than a short TTL or a notice takes."""

    def __init__(self, case, builder, folder):
        self.case, self.builder, self.backups = case, builder, folder / "backups"
        self.backup_flags, self.restore_arguments = {}, [self.backups]
        if case.weather % 2 == 0 or case.sequel:
            self.backup_flags |= {"backup_dir": self.backups, "keep_volumes": f"{sequels.DAYS_KEPT}d"}
        if case.weather % 4 == 2:
            (folder / "identity").write_text(str(identity := pyrage.x25519.Identity.generate()))
            self.backup_flags["backup_recipient"] = identity.to_public()
            self.restore_arguments += ["--identity", folder / "identity"]
        self.records = []
        self.at_rest = None
        """The dump that the last calm pass began with."""
        self._races = {}
        self._extended = set()
        """The identities of the objects that `sweeper extend` has moved."""
        self._dumps = []
        """The cluster at the start of the round and after each change, each with its time."""
        self.lost = {}
        """What the backups must hold: each object that was deleted, with the last dump that showed it."""
        self._raced = set()
        """The objects that were deleted by name while several passes ran."""
        self._uninstalled = {}
        """By a release's record: what the first try of its uninstall was to delete."""
        self._kept_data, self._notices = volumes.KeptData(case), patience.Notices()
        self._rollbacks = rollbacks.Rollbacks()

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
    def plan(self):
        """Return the report of `sweeper plan`, in calm."""

    @abstractmethod
    def command(self, *words):
        """Run the sweeper with the case's config and rights, in calm. Return the exit code."""

    @abstractmethod
    def let_time_pass(self, seconds): ...

    @abstractmethod
    def await_collection(self):
        """Wait until the garbage collector has done all that it can."""

    @abstractmethod
    def restore(self, *choice):
        """Restore as an admin, first under faults and then in calm. Return the exit code and output of the latter."""

    def problems(self):
        """Return the violations of the first stage that has any."""
        if problems := self._live_through_history():
            return problems
        for change in self.case.changes:
            if change.after is not None:
                self.schedule(change)
            elif obj := self.builder.live(change.name):
                self._races[obj.uid] = change
        if problems := self.round(stormy=True):
            return problems
        self._races.clear()
        if self.case.raises_ttls and "rules" in self.case.config:
            self.configure(rules=[rule | {"ttl": LONG} for rule in self.case.config["rules"]])
        ending = self._live_through_sequel if self.case.sequel else self._undo
        return self._come_to_rest() or ending() or self._free_volumes()

    def configure(self, **keys):
        self.case = replace(self.case, config=self.case.config | keys)

    def before_write(self, uid):
        if change := self._races.pop(uid, None):
            self.apply(change)

    def apply(self, change):
        self.builder.apply(change)
        self._dumps.append((self.time(), self.dump()))

    def _live_through_history(self):
        """Patience: compare the plans from before and after each act."""
        plan = None
        for act in self.case.history:
            problems = self._sweep_in_history(act) if act.what in SWEEPS else []
            earlier, plan = act.name and (plan or self.plan()), None
            if obj := self._perform(act):
                self.let_time_pass(0)
                plan = self.plan()
                self._notices.note_rollouts(self.dump())
                self._rollbacks.note(self.case, act, obj, self.dump(), earlier)
                problems += self._rollbacks.violations(plan)
                lost_its_notice = self._notices.is_overwritten(act, obj, self.dump())
                if act.ttl or lost_its_notice or "--undo" in act.what or "--server-side" in act.what:
                    self._notices.forget(obj)
                problems += self._notices.violations(plan, self.dump().now)
                if act.what == "sweeper extend --undo":  # This is how a person removes an extension.
                    self._extended.discard(obj.identity)
                    problems += patience.extension_is_undone(obj, self.dump())
                elif not lost_its_notice:
                    problems += patience.no_deadline_comes_forward(self.case, act, obj, self.dump(), earlier, plan)
                    problems += patience.rollback_puts_nothing_off(act, obj, earlier, plan)
                    problems += patience.durations_run_in_full(self.dump(), plan)
                if act.what.startswith("sweeper extend") and "--undo" not in act.what:
                    self._extended.add(obj.identity)
                    problems += rest.extension_changes_no_match(earlier, plan)
            if problems:
                return problems
            self.let_time_pass(acts.seconds_for(act))
        return []

    def _replace_rules(self, **keys):
        self.configure(rules=[rule | keys | {"name": f"new-{rule['name']}"} for rule in self.case.config["rules"]])

    def _sweep_in_history(self, act):
        if act.what == RENAMING:
            self._replace_rules()
        elif act.what == TAKEOVER:
            self._replace_rules(ttl="1h")
            for rule in self.case.config["rules"]:
                del rule["minNotice"], rule["warnBefore"]
        case = self.case
        if act.what == LONG_NOTICE:
            self.configure(minNotice="4h")
        problems, self.case = self.round(seconds=0), case
        if act.what == RENAMING:
            problems = [*problems, *patience.new_rules_warn_first(case, self.records[-1].report)]
        self._rollbacks.note_ttls(case, self.records[-1].report, self.dump())
        for release in self._rollbacks.prunable(case, self.records[-1].report) if act.what == PRUNING else ():
            helm.Release(self.builder.kube, *release).prune()
        return problems

    def _live_through_sequel(self):
        for step in self.case.sequel:
            problems = [*(sequels.STEPS[step](self) or ()), *self._kept_data.violations(self.dump())]
            if problems := problems or self.round():
                return problems
        sequels.let_gitops_finish(self)
        return []

    def _perform(self, act):
        return acts.perform(act, self.builder, self.command, self.dump().now)

    def _come_to_rest(self):
        """Rest, Progress and Completion."""
        previous, busy_with_replacements = None, 0
        if not (self.case.changes or self.case.raises_ttls or len(self.records) > 1):
            previous = self.records[0]
        # An object may need one pass each to be marked, warned and deleted, and --batch 1 takes objects in turn.
        for _ in range(3 * len(self.case.things) + 12):
            problems, last = self.round(), self.records[-1]
            if problems := problems or [*rest.deadlines_stand_still(self.case, previous, last.report)]:
                return problems
            previous = last
            # Helm is started again in every pass for as long as it fails, and the report says why.
            uninstalls = last.uninstalls.keys() - reports.uids_in(last.report, "failed")
            writes = [write[:3] for write in last.writes if not (write.obj.is_made_again or write.keeps_a_volume)]
            writes += uninstalls
            # Each object that comes back may fill one batch. After that it is newer than all else that is due.
            busy_with_replacements = 0 if writes else busy_with_replacements + 1
            turns = sum(obj.is_made_again for obj in self._dumps[0][1])
            if (not (last.writes or uninstalls) or busy_with_replacements > turns) and not last.met_conflict:
                self.at_rest = self._dumps[0][1]
                return self._left_undone(self.at_rest, last.report)
        return [f"Rest: the passes still write {writes}"]

    def _left_undone(self, dump, report):
        problems = [*progress.teardowns_are_announced(dump, self.records), *rest.marks_are_not_idle(self.case, dump)]
        problems += completion.gone_or_reported(self.case, dump, self.records)
        problems += completion.nothing_terminates_for_ever(self.case, dump)
        if self.outlasts_a_notice or not gives_notice(self.case):
            problems += progress.nothing_is_left(self.case, dump, report)
        return problems

    def _free_volumes(self):
        """Once their time is up, passes without backups free the kept volumes, or hand them back."""
        if not any(map(volumes.is_retained, self.dump().disks.values())):
            return []
        self.backup_flags, self.case = {}, replace(self.case, limits={}) if self.case.sequel else self.case
        self.let_time_pass((sequels.DAYS_KEPT + 1) * sequels.DAY)
        # --batch 1 takes them in turn, and a claim that waits for one may have to go first.
        for _ in range(len(self.dump().disks) + bool(self.case.sequel)):
            before = self.dump()
            self.sweep(stormy=False)
            if problems := [*volumes.spared_data_stays(self.case, before, self.dump())]:
                return problems
        return [*volumes.none_is_left(self.case, self.dump(), self.plan())]

    def _undo(self):
        if self.case.weather % 16 == 4 and self.dump().disks:  # These volumes are left to be freed.
            return []
        if not (self.backup_flags and self.lost):
            return []
        self.await_collection()
        at_rest = self.dump()
        if any(obj.is_terminating for obj in at_rest):  # A finalizer keeps its name taken, so it cannot come back.
            return []
        if undo.unfinished_uninstalls(at_rest):
            self.restore("--yes")
            return [*undo.nothing_joins_a_deletion(at_rest, self.dump())]
        homes = {dump.namespace_of(obj) for obj, dump in self.lost.items() if obj.namespace}
        if any(home not in at_rest and home not in self.lost for home in homes):  # A person has deleted it since.
            return []
        lost = {obj: dump for obj, dump in self.lost.items() if obj not in at_rest}
        if problems := self._undo_by_name(lost, at_rest):
            return problems
        before, (code, output) = self.dump(), self.restore("--yes")
        if code:
            return [f"Undo: the restore failed: {output}"]
        self.await_collection()
        restored = self.dump()
        problems = [*undo.all_restored(lost, restored, output), *undo.nothing_wakes_up(lost, before, restored)]
        problems += volumes.restored_with_data(lost, restored)
        # Exception: deletion limits. What a limit kept is due anyway, and may go once the restore changes the count.
        # So is what has failed to go, and is tried again in each pass.
        was_due = reports.uids_in(self.records[-1].report, "due", "failed")
        for _ in range(2):  # The first pass may mark, and the second delete.
            problems = problems or self.round()
            removed = self.records[-1].removals.keys() - was_due
            problems = problems or [*undo.restore_is_harmless(self.case, at_rest, restored, removed)]
        return problems

    def _undo_by_name(self, lost, at_rest):
        """Half of the cases first restore one object by its name, and mostly one that took others with it."""
        if self.case.weather % 8 >= 4 or not (named := undo.one_to_name(lost, at_rest, self.case.weather // 8)):
            return []
        code, output = self.restore(*undo.arguments_for(named))
        self.await_collection()
        after, expected = self.dump(), undo.deleted_with(named, lost, self._raced)
        expected |= {obj: lost[obj] for obj in self._uninstalled.get(named, ()) if obj in lost}
        if code not in (0, 4):  # An object fails if another pass deleted its Namespace, and its line must say so.
            return [f"Undo: the restore of {named} failed: {output}"]
        problems = [*undo.all_restored(expected, after, output, by_name=True)]
        problems += undo.nothing_wakes_up(lost, at_rest, after, named)
        return [f"{problem}, by the name of {named}: {output}" for problem in problems]

    def round(self, *, stormy=False, seconds=BETWEEN_PASSES):
        """Run passes, check the laws that hold for each one, and then let `seconds` go by."""
        case, before = self.case, self.dump()
        self._dumps = [(float("-inf"), before)]
        records, problems = self.sweep(stormy=stormy)
        self.records += records
        after, removals = self.dump(), {}
        self._notices.note_endings(write for record in records for write in record.writes)
        for record in records:
            problems += promises.violations(record, after, alone=len(records) == 1, largest_teardown=_LARGEST_TEARDOWN)
            problems += promises.notices_reach_their_owner(case, record, before)
            problems += survival.own_changes_win(before, record)
            problems += survival.keep_outlasts_a_hook(case, record)
            problems += self._notices.violations(record.report, after.now) if record.report else ()
            problems += self._rollbacks.violations(record.report) if record.report else ()
            for uid, sent in record.removals.items():
                removals[uid] = min(sent, removals.get(uid, sent))
        dumps = [dump for _, dump in self._dumps]
        seen = [*dumps, *(dump for record in records for dump in record.dumps)]
        problems += survival.only_what_expired(case, [*map(self._rollbacks.undone_in, seen)], removals)
        has_consent = case.allows_unchecked or any(record.has_consent for record in records)
        was_stopped = stormy and case.weather and _waited(records)
        has_waited = any("wait" in record.flags for record in records)
        for time, dump in self._dumps:
            # A later change may have come between the deletes of two objects that reference each other.
            cut_short = was_stopped or (has_waited and dump is not dumps[-1])
            late = {uid for uid, sent in removals.items() if sent > time + LAST_MINUTE}
            early = removals.keys() - late
            meant = self._rollbacks.undone_in(dump)
            problems += survival.nothing_is_lost(case, meant, late, early, cut_short=cut_short, has_consent=has_consent)
        problems += survival.hooks_are_not_cut_short(case, before, removals)
        problems += survival.budgets_are_kept(case, before, after, removals)
        problems += survival.notice_has_run(case, before, removals, self.records)
        problems += survival.collected_as_foreseen(dumps, removals, after)
        problems += foresight.extensions_hold(case, before, after, self._extended, has_consent=has_consent)
        problems += completion.teardowns_are_not_skipped(case, before, after, records)
        problems += completion.releases_go_whole(before, after, records)
        # Exception: unreadable kinds. No backup has an object that would stay but for one of those.
        roots, can_read = before.having(removals), Policy(before, case).can_read
        traced = collector.reachable(before, roots, can_read) & collector.collected(before, roots, can_read)
        deleted_by_others = {obj for obj in before if obj.is_terminating} - self.lost.keys() - before.having(removals)
        taken = collector.collected(before, before.having(removals)) - deleted_by_others
        self.lost |= dict.fromkeys(traced & taken, before)
        self._raced |= before.having(removals) if len(records) > 1 else set()
        self._uninstalled = undo.uninstalled_by_name(before, removals) | self._uninstalled
        if self.backup_flags:
            self._kept_data.note(traced & taken, before, int(self.backup_flags["keep_volumes"].removesuffix("d")))
        problems += self._kept_data.violations(after)
        problems += volumes.spared_data_stays(case, before, after)
        self._notices.note(write for record in records for write in record.writes)
        # The next pass may come too late to show that one of these has cut the other's notice short.
        if len(records) > 1 and gives_notice(case):
            problems += self._notices.violations(self.plan(), self.dump().now)
        self._rollbacks.note_writes(write for record in records for write in record.writes)
        for act in case.routine:
            self._perform(act)
        self.let_time_pass(seconds)
        return problems


def _waited(records):
    """Whether a pass with --wait may have been stopped between two objects that reference each other."""
    return any("wait" in record.flags and not reports.did_all_it_planned(record.report) for record in records)
