"""What has been decided and done so far. It can give the report at any moment, so an interrupted pass has one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from sweeper.model.objects import Object
from sweeper.model.report import STATES, Change, ChangeState, Item, State, identity
from sweeper.model.verdict import Edit, InUse, Teardown, Verdict

UNANSWERED = "the pass stopped before the reply came; it may have taken effect"


class Ledger:
    def __init__(self) -> None:
        self.verdicts: dict[str, Verdict] = {}
        self.results: dict[str, Item] = {}
        """What became of the objects that the pass acted on, or chose to leave."""
        self.changes: dict[str, list[Change]] = {}
        """What became of each object's edits. Those not in here are still planned."""
        self.removed: set[str] = set()
        """What counts towards --batch and --max-deletions: all that may have been deleted."""
        self._under_way: dict[str, Item] = {}

    @contextmanager
    def awaiting(self, key: str, item: Item) -> Iterator[None]:
        """Around a removal, for the report of a pass that has to walk away from it."""
        self._under_way[key] = item.with_state("failed", "Interrupted", UNANSWERED)
        try:
            yield
        finally:
            self._under_way.pop(key, None)

    def record(self, key: str, item: Item) -> None:
        """A deletion is final, whatever a later look at a terminating object says."""
        if not self.is_deleted(key):
            self.results[key] = item

    def record_removal(self, key: str, item: Item) -> None:
        """In a dry run the item stays due, and counts all the same."""
        self.record(key, item)
        self.removed.add(key)

    def is_deleted(self, key: str) -> bool:
        return key in self.results and self.results[key].state == "deleted"

    def items(self) -> list[Item]:
        verdicts = list(self.verdicts.values())
        items = {verdict.obj.key: verdict.item for verdict in verdicts if verdict.item}
        for verdict in verdicts:
            for part in verdict.taken_along:
                own = self.verdicts.get(part.obj.key)
                if not (own and isinstance(own.removal, Teardown)):
                    items[part.obj.key] = part.item
        under_way = self._under_way.copy()
        items |= self.results
        items |= {key: item for key, item in under_way.items() if not self.is_deleted(key)}
        going = {key for key, item in items.items() if item.state in ("due", "deleted")}
        for verdict in verdicts:
            key, finding = verdict.obj.key, verdict.finding
            if isinstance(finding, InUse) and finding.staying <= going and items[key].reason == "InUse":
                items[key] = items[key].noting("that is on its way out, so this goes in a later pass")
        return sorted(items.values(), key=lambda item: item.order)


def change(obj: Object, edit: Edit, state: ChangeState, problem: str = "") -> Change:
    message = f"{edit.message}: {problem}" if problem else edit.message
    return Change(*identity(obj), edit.change, "invalid" if edit.invalid else state, message, obj.file)


def summary(items: list[Item]) -> dict[State, int]:
    counts = Counter(item.state for item in items)
    return {state: counts[state] for state in STATES}
