"""Why one object will go, or will not."""

from datetime import datetime

import msgspec

from sweeper.model.report import Item
from sweeper.model.verdict import Check


class Branch(msgspec.Struct, frozen=True):
    """One line of the tree of what goes along. It belongs to the last line before it with a smaller depth."""

    object: str
    how: str
    depth: int


class GoesWith(msgspec.Struct, frozen=True, rename="camel"):
    """Something with a deadline, whose deletion would take the object along."""

    object: str
    role: str
    expires_at: datetime
    remark: str | None
    """What else it takes for that to happen."""
    held: bool

    def comes_before(self, own: Item | None) -> bool:
        """Whether the object would go with this before its own deadline."""
        ends = own.expires_at if own and own.state in ("pending", "due", "waiting") else None
        return not self.held and (ends is None or self.expires_at < ends)


class Explanation(msgspec.Struct, frozen=True, rename="camel"):
    object: str
    time: datetime
    item: Item | None
    """As the report of a pass would have it. None if nothing gives the object a deadline."""
    deadline: list[str]
    goes_with: list[GoesWith]
    """The soonest first."""
    guards: list[Check]
    conditions: list[Check]
    takes_along: list[str]
    tree: list[Branch]
    """The same objects as in `takes_along`, with what brings each of them."""
    unsearched: list[str]
    """The kinds that could not be listed, so that more may go along."""
    changes: list[str]
    advice: list[str]
