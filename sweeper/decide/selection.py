"""Which of the due objects a pass takes, and in what order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sweeper.model.report import Report
from sweeper.model.verdict import Deletion, Edit, Teardown, Verdict

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Approval:
    """The writes that a plan showed."""

    deletions: frozenset[str | None]
    changes: frozenset[tuple[str | None, str]]

    @classmethod
    def of(cls, plan: Report) -> "Approval":
        return cls(
            frozenset(item.key for item in plan.items if item.state == "due"),
            frozenset((change.uid, change.change) for change in plan.changes if change.state == "planned"),
        )

    def allows_edit(self, verdict: Verdict, edit: Edit) -> bool:
        return edit.invalid or (verdict.obj.uid, edit.change) in self.changes


def queue(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """The removals, longest overdue first. What a teardown takes along is left to that teardown."""
    due = [verdict for verdict in verdicts if verdict.removal]
    taken = {part.obj.key for verdict in due for part in verdict.taken_along}
    own = [verdict for verdict in due if verdict.obj.key not in taken or isinstance(verdict.removal, Teardown)]
    return sorted(own, key=lambda it: ((it.item and it.item.expires_at) or _LONG_AGO, it.obj.namespace, it.obj.name))


def batch(removals: Sequence[Verdict], room: int | None) -> Sequence[Verdict]:
    """The first removals that fill the room. A teardown is taken whole, so the last one may overshoot."""
    if room is None:
        return removals
    doomed: set[str] = set()
    for index, verdict in enumerate(removals):
        if len(doomed) >= room:
            return removals[:index]
        doomed.update(verdict.doomed)
    return removals


def doomed(removals: Iterable[Verdict]) -> set[str]:
    return {key for verdict in removals for key in verdict.doomed}


def next_wave(removals: Sequence[Verdict]) -> list[Verdict]:
    """Plain deletes wait for nothing. Teardowns and uninstalls are slow. A Namespace goes after its contents."""
    plain = [verdict for verdict in removals if isinstance(verdict.removal, Deletion)]
    slow = [verdict for verdict in removals if not isinstance(verdict.removal, Deletion)]
    busy = {verdict.obj.namespace for verdict in slow}
    return (
        [verdict for verdict in plain if not verdict.obj.is_namespace]
        or [verdict for verdict in plain if verdict.obj.name not in busy]
        or _taking_turns(slow)
    )


def _taking_turns(removals: list[Verdict]) -> list[Verdict]:
    """Every namespace's first, then every namespace's second, and so on."""
    seen: Counter[str] = Counter()

    def turn(verdict: Verdict) -> int:
        seen[verdict.obj.namespace] += 1
        return seen[verdict.obj.namespace]

    return sorted(removals, key=turn)
