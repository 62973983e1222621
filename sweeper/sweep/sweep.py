"""One pass: plan, check the plan against its limits, apply it, and report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from sweeper.decide import selection
from sweeper.decide.judge import candidates
from sweeper.decide.parts import Job
from sweeper.decide.selection import Approval
from sweeper.model.errors import ClusterError, Stopped, unforeseen
from sweeper.model.report import Change, Outcome, Report, SweptCluster
from sweeper.model.text import counted
from sweeper.model.verdict import Edit, Verdict
from sweeper.sweep.gather import Gatherer
from sweeper.sweep.ledger import Ledger, change, summary


@dataclass(frozen=True)
class Limits:
    max_deletions: int | None = None
    batch: int | None = None
    approval: Approval | None = None


class Sweep:
    def __init__(self, gatherer: Gatherer, job: Job, limits: Limits) -> None:
        self.gatherer, self.job, self.limits = gatherer, job, limits
        self.ledger = Ledger()
        self.time = gatherer.now
        self.refusal: str | None = None
        self.stopped: str | None = None
        """Why the pass ended early."""
        self.unfinished: str | None = None
        """Why the pass, though it went on, left something undone."""
        self.queue: list[Verdict] = []
        """The removals that the pass may carry out, longest overdue first."""
        self.to_be_deleted: set[str] = set()
        self._deletable = limits.approval.deletions if limits.approval else None

    def plan(self) -> None:
        self.attempt(self._plan)

    def attempt(self, step: Callable[[], None]) -> None:
        """Runs a part of the pass. Whatever stops it, there is still a report."""
        try:
            if not self.stopped:
                step()
        except (Stopped, ClusterError) as error:
            self.stopped = str(error)
        except Exception as error:
            self.stopped = unforeseen(error)

    def approved(self, removals: Iterable[Verdict]) -> list[Verdict]:
        allowed = []
        for verdict in removals:
            if self._deletable is None or self._deletable.issuperset(verdict.doomed):
                allowed.append(verdict)
            else:
                self.leave([verdict], "left, since the plan did not show all that would go")
        return allowed

    def edits(self, verdict: Verdict) -> list[Edit]:
        approval = self.limits.approval
        return [edit for edit in verdict.edits if approval is None or approval.allows_edit(verdict, edit)]

    def leave(self, removals: Iterable[Verdict], why: str) -> None:
        for verdict in removals:
            if verdict.item:
                self.ledger.record(verdict.obj.key, verdict.item.noting(why))

    def report(self, *, dry_run: bool, cluster: SweptCluster | None) -> Report:
        items, skipped = self.ledger.items(), sorted(self.gatherer.skipped.values())
        failed_read = next((it.message for it in skipped if it.reason == "Failed"), None)
        message = self.refusal or self.stopped or self.unfinished or failed_read
        outcome: Outcome = "refused" if self.refusal else "incomplete" if message else "complete"
        changes = sorted(self._changes(dry_run), key=lambda it: it.order)
        return Report(
            "sweeper/v1", "SweepReport", self.time, dry_run, outcome,
            items, changes, skipped, summary(items), message or "", cluster, sorted(self.gatherer.unchecked),
        )  # fmt: skip

    def _plan(self) -> None:
        found = self.gatherer.settle(partial(candidates, self.job))
        if found.nothing_listable:
            why = min(self.gatherer.skipped.values(), key=lambda it: (it.resource != "configmaps", it), default=None)
            self.unfinished = f"nothing in scope could be listed{f': {why.message}' if why else ''}"
        for verdict in self.gatherer.verdicts(found.objects, self.job):
            if verdict.item or verdict.edits:
                self.ledger.verdicts[verdict.obj.key] = verdict
        self.queue = self.approved(selection.queue(self.ledger.verdicts.values()))
        self._deletable = frozenset(selection.doomed(self.queue))  # Deciding again can only shrink the plan.
        self._check_limits(selection.batch(self.queue, self.limits.batch))

    def _check_limits(self, chosen: Sequence[Verdict]) -> None:
        doomed, most = selection.doomed(chosen), self.limits.max_deletions
        if most is not None and len(doomed) > most:
            self.refusal = (
                f"{counted(len(doomed), 'object')} due, but --max-deletions is {most}, so nothing is deleted; "
                "review the plan, then raise that limit or work it off with --batch"
            )
            self.queue = []
        else:
            self.to_be_deleted = doomed
            self.leave(self.queue[len(chosen) :], "beyond --batch, so left for a later pass")

    def _changes(self, dry_run: bool) -> Iterable[Change]:
        ledger = self.ledger
        for key, verdict in list(ledger.verdicts.items()):
            if key in ledger.changes:
                yield from ledger.changes[key]
            elif verdict.edits and not (ledger.is_deleted(key) or (dry_run and key in self.to_be_deleted)):
                yield from (change(verdict.obj, edit, "planned") for edit in self.edits(verdict))
