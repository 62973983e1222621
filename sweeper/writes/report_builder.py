"""Builds a report from a plan, and from what has happened since the plan was made."""

from collections import Counter

from msgspec.structs import replace

from sweeper.model.permit import EditKey, edit_key, writes_of
from sweeper.model.plan import Gaps, Plan
from sweeper.model.report import STATES, Change, Item, Outcome, Report, State, SweptCluster
from sweeper.model.text import counted
from sweeper.model.verdict import InUse, Teardown, Verdict
from sweeper.plan.followers import could_follow
from sweeper.writes.outcomes import Entry, Outcomes, Undelivered, change

_FOLLOWS = "that is on its way out, so this goes in a later pass"
_UNANSWERED = "the pass stopped before the reply came; it may have taken effect"


class ReportBuilder:
    """The latest that is known about each object and each edit. Without `outcomes`, that is the plan itself."""

    def __init__(self, plan: Plan, outcomes: Outcomes | None = None) -> None:
        self._plan, self._gaps = plan, plan.gaps
        self.refusals = plan.refusals
        self.verdicts = dict(plan.verdicts)
        self._results = {item.key: item for item in plan.left}
        """What became of the objects that the pass acted on, or chose to leave. It overrides their verdicts."""
        self._edits: dict[EditKey, Change] = {}
        self._undelivered: set[str] = set()
        # Other threads may still be writing, so both are copied. In this order, a reply between the two is not lost.
        self._unanswered = list(outcomes.unanswered.copy().values()) if outcomes else []
        for entry in outcomes.entries.copy() if outcomes else ():
            self._take(entry)

    def is_deleted(self, key: str) -> bool:
        return key in self._results and self._results[key].state == "deleted"

    def report(self, *, dry_run: bool, cluster: SweptCluster | None) -> Report:
        plan, gaps = self._plan, self._gaps
        items, notices = self._with_hints_about_waiting(self._items())
        failed_read = next((skipped.message for skipped in gaps.skipped if skipped.reason == "Failed"), None)
        shortfall = gaps.stopped or gaps.unfinished or failed_read
        refusal = plan.refusal or gaps.refused
        outcome: Outcome = "refused" if refusal else "incomplete" if shortfall else "complete"
        return Report(
            api_version="sweeper/v1",
            kind="SweepReport",
            time=plan.time,
            dry_run=dry_run,
            outcome=outcome,
            items=items,
            changes=self._changes(),
            skipped=list(gaps.skipped),
            summary=summary(items),
            message="; also, ".join(filter(None, (refusal, shortfall))),
            cluster=cluster,
            notices=notices,
            unchecked=list(gaps.unchecked),
            undelivered=sorted(self._undelivered),
            forecast_from=plan.made_at,
        )

    def _take(self, entry: Entry) -> None:
        match entry:
            case Item() if not self.is_deleted(key := entry.key):  # A deletion is final, whatever a later read says.
                self._results[key] = entry
            case Verdict():
                self.verdicts[key := entry.obj.key] = entry
                if not self.is_deleted(key):
                    self._results.pop(key, None)
            case Change():
                earlier_change = self._edits.get(_key_of(entry))
                if not (earlier_change and earlier_change.state == "applied"):  # So is an applied edit.
                    self._edits[_key_of(entry)] = entry
            case Undelivered():
                self._undelivered.add(entry.cause)
            case Gaps():
                earlier = self._gaps
                self._gaps = Gaps(
                    entry.skipped or earlier.skipped,
                    entry.unchecked or earlier.unchecked,
                    earlier.stopped or entry.stopped,
                    earlier.unfinished or entry.unfinished,
                    earlier.refused or entry.refused,
                )

    def _items(self) -> list[Item]:
        items = {key: verdict.item for key, verdict in self.verdicts.items() if verdict.item}
        # A teardown's target is shown as a target, even if it has a deadline too, unless it has a teardown of its own.
        for key, verdict in self.verdicts.items():
            is_held = key in self._results and self._results[key].state == "held"
            for part in () if is_held else verdict.parts:
                own = self.verdicts.get(part.obj.key)
                if not (own and isinstance(own.removal, Teardown)):
                    items[part.obj.key] = part.item
        items |= self._results
        for write in self._unanswered:
            if isinstance(write, Item) and not self.is_deleted(write.key):
                items[write.key] = write.with_state("failed", "Interrupted", _UNANSWERED)
        return sorted(items.values(), key=lambda item: item.order)

    def _with_hints_about_waiting(self, items: list[Item]) -> tuple[list[Item], list[str]]:
        """Adds a remark to each item that only objects being deleted still use, and a notice that suggests --wait."""
        in_use = {key: verdict.finding for key, verdict in self.verdicts.items() if isinstance(verdict.finding, InUse)}
        if not in_use:
            return items, []
        going = {item.key for item in items if item.state in ("due", "deleted")}
        removed = (each for verdict in self.verdicts.values() for each in verdict.propagation_by_key.items())
        policies = dict.fromkeys(going, "") | {key: policy for key, policy in removed if key in going}
        followers = () if self._plan.wait else could_follow(self.verdicts.values(), policies)
        next_to_go = {*followers, *(key for key, finding in in_use.items() if finding.live_referrers <= going)}
        items = [item.noting(_FOLLOWS) if item.reason == "InUse" and item.key in next_to_go else item for item in items]
        hint = f"{counted(len(followers), 'held object')} could follow in the same pass with --wait."
        return items, [hint] if followers else []

    def _volumes_still_to_keep(self) -> list[Change]:
        """One change for each volume that a removal will keep, although several removals may delete its claim."""
        planned = {
            volume.key: change(volume, edit, "planned")
            for key, verdict in self.verdicts.items()
            if verdict.volume_edits and key in self._plan.to_delete and key not in self._results
            for volume, edit in verdict.volume_edits
        }
        for made in self._edits.values():
            planned.pop(made.key, None)
        return list(planned.values())

    def _changes(self) -> list[Change]:
        changes: dict[EditKey | Change, Change] = {}
        for key, verdict in self.verdicts.items():
            is_going = self.is_deleted(key) or (verdict.removal and key in self._plan.to_delete)
            for edit in () if is_going else verdict.edits:
                if edit.invalid or self._plan.permit.allows(verdict, edit):
                    planned = change(verdict.obj, edit, "planned")
                    # An invalid edit writes no values, so nothing but the whole entry identifies it.
                    changes[planned if edit.invalid else _key_of(planned)] = planned
        changes.update(self._edits.items())
        changes.update((_key_of(planned), planned) for planned in self._volumes_still_to_keep())
        for write in self._unanswered:
            if isinstance(write, Change):
                changes[_key_of(write)] = replace(write, state="failed", message=f"{write.message}: {_UNANSWERED}")
        return sorted(changes.values(), key=lambda entry: entry.order)


def summary(items: list[Item]) -> dict[State, int]:
    counts = Counter(item.state for item in items)
    return {state: counts[state] for state in STATES}


def _key_of(entry: Change) -> EditKey:
    return edit_key(entry.key, writes_of(entry))
