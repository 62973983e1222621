"""How a step can end, other than done, failed (`WriteFailed`) or held at the last moment (`Finding`)."""

from collections.abc import Sequence
from typing import Any

from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query
from sweeper.model.objects import Object

TRIES = 5
"""How often one object may change under a write before the write counts as failed."""


class Changed(Exception):
    """Something is no longer as the decision saw it. Decide again."""

    def __init__(
        self, fresh: Object | None = None, *, lookups: Sequence[Query[Any]] = (), repeated: bool = False
    ) -> None:
        self.fresh = fresh
        """The step's own object as it is now, if the step has read it."""
        self.lookups = lookups
        """What else has changed."""
        self.repeated = repeated
        """The change may be an earlier attempt of this very write, whose reply was lost."""


class Gone(Changed):
    """There is no such object any more."""


class Stale(Exception):
    """The reads that the write rests on are too old. Read them again."""


class Deferred(Exception):
    """The work is left for a later pass. The text says why."""

    def __init__(self, why: str, *, unfinished: str | None = None) -> None:
        super().__init__(why)
        self.unfinished = unfinished
        """If this makes the pass incomplete: the sentence for its report."""


class InDoubt(WriteFailed):
    """A write failed, and yet it may have taken effect."""

    def __init__(self, reason: str, cause: str, *, may_still_land: bool) -> None:
        super().__init__(reason, f"{cause}; it may have taken effect")
        self.cause = cause
        self.may_still_land = may_still_land
        """We stopped waiting, but the server may not have, so a read now settles nothing."""


def kept_changing() -> WriteFailed:
    return WriteFailed("Conflict", f"it changed each of the {TRIES} times that it was read; the next pass tries again")
