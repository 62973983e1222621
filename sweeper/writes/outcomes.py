"""What has happened in a pass so far. Entries are only ever added, so a report can be made at any moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sweeper.model.objects import Object
from sweeper.model.plan import Gaps
from sweeper.model.report import Change, ChangeState, Item, identity
from sweeper.model.verdict import Edit, Verdict
from sweeper.writes.endings import InDoubt

UNANSWERED = "the pass stopped before the reply came; it may have taken effect"


class Sent(NamedTuple):
    """A write has left, or with `answered`, its reply has come. Until then the report shows `meanwhile`."""

    meanwhile: Item | Change
    answered: bool


class Edited(NamedTuple):
    edit: Edit
    change: Change


Entry = Verdict | Item | Edited | Sent | Gaps
"""A later verdict on an object, what became of it or of an edit, a write under way, or why the pass fell short."""


class Outcomes:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.removed: set[str] = set()
        """The keys of all that may have been deleted."""
        self.half_removed: set[str] = set()
        """The keys of the releases whose uninstall failed after it may have begun."""
        self.backups: dict[tuple[str, str], str] = {}
        """By an object's key and version, where it is saved."""

    def counts(self, key: str) -> bool:
        """Whether the object counts towards --batch and --max-deletions."""
        return key in self.removed or key in self.half_removed

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)

    def add_removal(self, item: Item) -> None:
        """In a dry run the item stays due, and counts all the same."""
        self.entries.append(item)
        self.removed.add(item.key)

    def add_edit(self, obj: Object, edit: Edit, state: ChangeState, problem: str = "") -> None:
        self.entries.append(Edited(edit, change(obj, edit, state, problem)))

    @contextmanager
    def awaiting(self, *entries: Item | Change) -> Iterator[None]:
        """Around a write, for the report of a pass that has to walk away from it."""
        self.entries += [Sent(entry, answered=False) for entry in entries]
        try:
            yield
        except InDoubt as doubt:  # The executor would record this too, unless it has walked away.
            self.entries += [
                it.with_state("failed", doubt.reason, str(doubt)) for it in entries if isinstance(it, Item)
            ]
            raise
        finally:
            self.entries += [Sent(entry, answered=True) for entry in entries]


def change(obj: Object, edit: Edit, state: ChangeState, problem: str = "") -> Change:
    message = f"{edit.message}: {problem}" if problem else edit.message
    return Change(*identity(obj), edit.change, "invalid" if edit.invalid else state, message, obj.file)
