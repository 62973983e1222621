"""Uninstalls one Helm release."""

import math
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from sweeper.decide.helm.releases import require_not_kept_since
from sweeper.model.errors import NotBegun, TimedOut, WriteFailed
from sweeper.model.helm import Uninstalled
from sweeper.model.lookup import Seen, Unknown
from sweeper.model.plan import Stage, Task
from sweeper.model.verdict import Finding, Teardown, Uninstall, Verdict
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.sweep.steps.recorder import RemovalRecorder
from sweeper.system.deadline import Deadline
from sweeper.writes.endings import Changed
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes

_SHORTEST_SHARE = 10.0  # In this many seconds, Helm can start a hook and a quick hook can finish.


class HookTime:
    """Once one delete hook has timed out, shares the pass's time between the releases whose hooks have yet to start."""

    def __init__(self, tasks: Iterable[Task], at_once: int, last_start: Deadline) -> None:
        """`at_once` is how many uninstalls can run together."""
        uninstalls = (task.verdict.uninstall for task in tasks if task.stage is Stage.RUN_HOOKS)
        self._not_started = {uninstall.obj.key for uninstall in uninstalls if uninstall}
        self._at_once, self._last_start = at_once, last_start
        self._a_hook_timed_out = False

    def note_timeout(self, uninstall: Uninstall) -> None:
        self._a_hook_timed_out |= uninstall.has_hooks

    def capped(self, uninstall: Uninstall) -> Uninstall:
        """Caps the uninstall's timeout at an equal share of the time that is left. A slower hook is left running."""
        is_first_try = uninstall.obj.key in self._not_started
        self._not_started.discard(uninstall.obj.key)
        if not (is_first_try and self._a_hook_timed_out and self._not_started):
            return uninstall
        later_rounds = math.ceil(len(self._not_started) / self._at_once)
        share = max(_SHORTEST_SHARE, math.floor(self._last_start.remaining / (later_rounds + 1)))
        return replace(uninstall, timeout=share, is_rationed=True) if share < uninstall.timeout else uninstall


class UninstallStep:
    def __init__(
        self,
        gate: Gate,
        snapshot: Snapshot,
        planner: Planner,
        outcomes: Outcomes,
        recorder: RemovalRecorder,
        hook_time: HookTime,
    ) -> None:
        self._gate, self._snapshot, self._outcomes, self._recorder = gate, snapshot, outcomes, recorder
        self._planner, self._hook_time = planner, hook_time

    def __call__(self, verdict: Verdict) -> None:
        assert isinstance(verdict.removal, Uninstall)
        self._gate.admit(verdict)
        if self.uninstall(verdict.removal, verdict):
            self._recorder.announce(verdict.removal)

    def uninstall(self, release: Uninstall, basis: Verdict) -> bool:
        """Returns False if the release was gone already."""
        query = release.revisions.query
        try:
            item = self._recorder.back_up(release)
        except Changed as changed:
            # In a teardown, the task's own object is the ConditionalTTL, so name the records too.
            raise Changed(lookups=[query, *changed.lookups]) from None
        # Look for a changed record before Helm starts, so that this pass can judge the release again.
        revisions = self._snapshot.read_now(query)
        if isinstance(revisions, Unknown):
            raise WriteFailed("HelmUninstallFailed", revisions.message)
        if revisions and Seen.of(query, revisions) != release.revisions:
            raise Changed(lookups=[query])
        with self._outcomes.awaiting(item):
            done = self._run_helm(release, basis) if revisions else None
            self._recorder.record(item.noting(done.remark) if isinstance(done, Uninstalled) else item, by_us=bool(done))
        return bool(done)

    def _run_helm(self, release: Uninstall, basis: Verdict) -> Uninstalled | None:
        try:
            look_again = partial(self._look_again, release, in_teardown=isinstance(basis.removal, Teardown))
            return self._gate.uninstall(self._hook_time.capped(release), basis, look_again)
        except NotBegun:
            self._gate.uncount(release.obj)
            raise
        except (WriteFailed, Finding) as error:
            if isinstance(error, TimedOut):
                self._hook_time.note_timeout(release)
            self._outcomes.half_removed.add(release.obj.key)
            raise

    def _look_again(self, release: Uninstall, *, in_teardown: bool) -> None:
        """Asks the guards again, with reads of its own. Helm may have waited minutes for a hook."""
        self._planner.afresh().settle(partial(require_not_kept_since, release, in_teardown=in_teardown))
