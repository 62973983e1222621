"""Folds a plan and what has happened since into a report."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from sweeper.model.plan import Gaps, Plan
from sweeper.model.report import STATES, Change, Item, Outcome, Report, State, SweptCluster
from sweeper.model.text import counted
from sweeper.model.verdict import InUse, Teardown, Verdict
from sweeper.plan.followers import could_follow
from sweeper.writes.outcomes import UNANSWERED, Edited, Entry, Sent, change

_FOLLOWS = "that is on its way out, so this goes in a later pass"
_EditKey = tuple[str, str, str]


class ReportBuilder:
    """Where each object stands after the entries."""

    def __init__(self, plan: Plan, entries: Iterable[Entry] = ()) -> None:
        self._plan, self._gaps = plan, plan.gaps
        self.verdicts = dict(plan.verdicts)
        self.results = {item.key: item for item in plan.left}
        """What became of the objects that the pass acted on, or chose to leave."""
        self._edits: dict[_EditKey, Change] = {}
        self._under_way: set[Item | Change] = set()
        for entry in list(entries):  # A write that the pass walked away from may still add one.
            self._take(entry)

    def is_deleted(self, key: str) -> bool:
        return key in self.results and self.results[key].state == "deleted"

    def report(self, *, dry_run: bool, cluster: SweptCluster | None) -> Report:
        plan, gaps, items = self._plan, self._gaps, self._items()
        going = {item.key for item in items if item.state in ("due", "deleted")}
        followers = () if plan.wait else could_follow(self.verdicts.values(), going)
        findings = ((key, it.finding) for key, it in self.verdicts.items())
        next_to_go = {*followers, *(key for key, it in findings if isinstance(it, InUse) and it.staying <= going)}
        items = [it.noting(_FOLLOWS) if it.reason == "InUse" and it.key in next_to_go else it for it in items]
        hint = f"{counted(len(followers), 'held object')} could follow in the same pass with --wait."
        failed_read = next((it.message for it in gaps.skipped if it.reason == "Failed"), None)
        message = plan.refusal or gaps.stopped or gaps.unfinished or failed_read
        outcome: Outcome = "refused" if plan.refusal else "incomplete" if message else "complete"
        return Report(
            api_version="sweeper/v1",
            kind="SweepReport",
            time=plan.time,
            dry_run=dry_run,
            outcome=outcome,
            items=items,
            changes=sorted(self._changes(), key=lambda it: it.order),
            skipped=list(gaps.skipped),
            summary=summary(items),
            message=message or "",
            cluster=cluster,
            notices=[hint] if followers else [],
            unchecked=list(gaps.unchecked),
        )

    def _take(self, entry: Entry) -> None:
        match entry:
            case Sent(meanwhile, answered):
                (self._under_way.discard if answered else self._under_way.add)(meanwhile)
            case Item() if not self.is_deleted(entry.key):  # A deletion is final, whatever a later look says.
                self.results[entry.key] = entry
            case Verdict():
                self.verdicts[key := entry.obj.key] = entry
                if not self.is_deleted(key):
                    self.results.pop(key, None)
            case Edited(edit, made):
                earlier_edit = self._edits.get(slot := (made.key, edit.change, edit.message))
                self._edits[slot] = earlier_edit if earlier_edit and earlier_edit.state == "applied" else made
            case Gaps():
                earlier = self._gaps
                self._gaps = Gaps(
                    entry.skipped or earlier.skipped,
                    entry.unchecked or earlier.unchecked,
                    earlier.stopped or entry.stopped,
                    earlier.unfinished or entry.unfinished,
                )

    def _items(self) -> list[Item]:
        items = {key: verdict.item for key, verdict in self.verdicts.items() if verdict.item}
        for verdict in self.verdicts.values():
            for part in verdict.taken_along:
                own = self.verdicts.get(part.obj.key)
                if not (own and isinstance(own.removal, Teardown)):
                    items[part.obj.key] = part.item
        items |= self.results
        for item in self._under_way:
            if isinstance(item, Item) and not self.is_deleted(item.key):
                items[item.key] = item.with_state("failed", "Interrupted", UNANSWERED)
        return sorted(items.values(), key=lambda item: item.order)

    def _changes(self) -> Iterable[Change]:
        changes: dict[_EditKey, Change] = {}
        for key, verdict in self.verdicts.items():
            goes = self.is_deleted(key) or (verdict.removal and key in self._plan.doomed)
            for edit in () if goes else verdict.edits:
                if edit.invalid or self._plan.permit.allows(verdict, edit):
                    changes[key, edit.change, edit.message] = change(verdict.obj, edit, "planned")
        changes |= self._edits
        for it in self._under_way:
            if isinstance(it, Change):
                changes[it.key, it.change, it.message] = replace(
                    it, state="failed", message=f"{it.message}: {UNANSWERED}"
                )
        return changes.values()


def summary(items: list[Item]) -> dict[State, int]:
    counts = Counter(item.state for item in items)
    return {state: counts[state] for state in STATES}
