"""All that one pass may write."""

import re
from collections.abc import Iterable
from datetime import datetime

import msgspec

from sweeper.model.report import Report
from sweeper.model.times import parse_label_time
from sweeper.model.verdict import Edit, Verdict

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:?\d\d:?\d\dZ", re.ASCII)

ShownEdit = tuple[str, str, str]
"""The object's key, the kind of change, and its message, which has the values that it writes."""


class Permit(msgspec.Struct, frozen=True):
    deletions: frozenset[str] = frozenset()
    """The keys of the objects that may be deleted, torn down or uninstalled."""
    edits: frozenset[ShownEdit] = frozenset()
    most_deletions: int | None = None
    by_hand: bool = False
    """A person named the objects, as for `extend` and `restore`, so any may be created or patched."""

    @classmethod
    def shown_in(cls, plan: Report) -> "Permit":
        planned = (change for change in plan.changes if change.state == "planned")
        return cls(
            frozenset(item.key for item in plan.items if item.state == "due"),
            frozenset(form for it in planned for form in _forms(it.key, it.change, it.message, plan.time)),
        )

    @staticmethod
    def showing(edits: Iterable[tuple[Verdict, Edit]]) -> frozenset[ShownEdit]:
        return frozenset(form for it, edit in edits for form in _forms(it.obj.key, edit.change, edit.message, it.time))

    def shows(self, verdict: Verdict, edit: Edit) -> bool:
        return not self.edits.isdisjoint(self.showing([(verdict, edit)]))

    def allows(self, verdict: Verdict, edit: Edit) -> bool:
        return self.shows(verdict, edit) or (edit.calls_off and verdict.obj.key in self.deletions)


def _forms(key: str, change: str, message: str, now: datetime) -> set[ShownEdit]:
    """The forms in which an edit matches a shown one: as written, and with its times counted from now.

    So a mark for "in 7 days" is still the same edit an hour later.
    """

    def from_now(time: re.Match[str]) -> str:
        try:
            return f"<now{(parse_label_time(time[0].replace(':', '')) - now).total_seconds():+}>"
        except ValueError:
            return time[0]

    return {(key, change, message), (key, change, _TIME.sub(from_now, message))}
