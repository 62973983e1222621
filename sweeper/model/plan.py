"""What a pass has decided to do, before it does any of it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import IntEnum

import msgspec

from sweeper.model.permit import Permit
from sweeper.model.report import Item, Skipped, Unchecked
from sweeper.model.verdict import Deletion, Verdict


class Limits(msgspec.Struct, frozen=True):
    max_deletions: int | None = None
    batch: int | None = None
    approval: Permit | None = None
    """What a saved plan or the prompt showed."""
    wait: timedelta | None = None
    """How long an object may wait for users that go in the same pass."""


class Stage(IntEnum):
    """Tasks start in this order: the quick and sure ones first, and what may hang after them."""

    DELETE = 0
    DELETE_NAMESPACE = 1
    TEAR_DOWN = 2
    RUN_HOOKS = 3
    RESUME = 4
    EDIT = 5

    @property
    def is_slow(self) -> bool:
        return Stage.TEAR_DOWN <= self <= Stage.RESUME


class Following(msgspec.Struct, frozen=True):
    """Under --wait: the object is still in use, and may go only once a fresh read shows its users gone."""

    held: Verdict
    """What holds until then."""
    circle: frozenset[str]
    """Its own key, and those of the objects that it uses and is used by. They go together."""


class Task(msgspec.Struct, frozen=True, gc=False):
    """One object's removal, or its edits."""

    verdict: Verdict
    stage: Stage
    after: tuple[Verdict, ...] = ()
    """The removals that must have begun before this one does."""
    following: Following | None = None

    @property
    def room(self) -> set[str]:
        """The keys of the objects that this task counts towards --batch and --max-deletions."""
        return {*self.verdict.doomed, *(self.following.circle if self.following else ())}

    @classmethod
    def removing(cls, verdict: Verdict, after: tuple[Verdict, ...] = (), following: Following | None = None) -> "Task":
        if isinstance(verdict.removal, Deletion):
            stage = Stage.DELETE_NAMESPACE if verdict.obj.is_namespace else Stage.DELETE
        elif verdict.is_begun:
            stage = Stage.RESUME
        else:
            stage = Stage.RUN_HOOKS if verdict.uninstall and verdict.uninstall.has_hooks else Stage.TEAR_DOWN
        return cls(verdict, stage, after, following)


class Gaps(msgspec.Struct, frozen=True):
    """What a pass could not see or finish."""

    skipped: tuple[Skipped, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    stopped: str | None = None
    """Why it ended early."""
    unfinished: str | None = None
    """Why it left something undone, though it went on."""


class Plan(msgspec.Struct, frozen=True):
    time: datetime
    verdicts: Mapping[str, Verdict]
    gaps: Gaps
    removals: tuple[Task, ...] = ()
    """In the order in which --batch takes them. Those beyond it stand in for any that fail."""
    edits: tuple[Task, ...] = ()
    batch: int | None = None
    doomed: frozenset[str] = frozenset()
    """The keys of what is deleted if nothing fails."""
    left: tuple[Item, ...] = ()
    """What is due but not for this pass, each with the reason."""
    permit: Permit = Permit()
    refusal: str | None = None
    wait: timedelta | None = None

    @property
    def as_shown(self) -> Permit:
        """What a person approves by agreeing to this plan."""
        return Permit(self.doomed, self.permit.edits)
