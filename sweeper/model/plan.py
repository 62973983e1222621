"""What a pass has decided to do, before it does any of it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import IntEnum

import msgspec

from sweeper.model.permit import Consent, Permit
from sweeper.model.report import Item, Skipped, Unchecked
from sweeper.model.verdict import Deletion, Verdict


class Limits(msgspec.Struct, frozen=True):
    """What the command line says about how much one pass may do."""

    max_deletions: int | None = None
    batch: int | None = None
    approval: Permit | None = None
    """What a saved plan or the prompt showed. The pass does no more than that."""
    wait: timedelta | None = None
    """How long an object that is in use may wait for referrers that the same pass deletes."""
    max_deletions_per_namespace: int | None = None
    consent: Consent = Consent()


class Stage(IntEnum):
    """Tasks start in this order, so that work which may hang does not delay the quick deletes."""

    DELETE = 0
    DELETE_NAMESPACE = 1
    TEAR_DOWN = 2
    """A ConditionalTTL's teardown, or a Helm uninstall."""
    RUN_HOOKS = 3
    """The same, where Helm has to wait for delete hooks."""
    RESUME = 4
    """A teardown or uninstall that an earlier pass left unfinished."""
    EDIT = 5

    @property
    def is_slow(self) -> bool:
        return self in _SLOW_STAGES


_SLOW_STAGES = frozenset({Stage.TEAR_DOWN, Stage.RUN_HOOKS, Stage.RESUME})


class Following(msgspec.Struct, frozen=True):
    """Under --wait: the object is still in use, and is deleted only once a fresh read shows its referrers gone."""

    held: Verdict
    """The verdict that applies until then."""
    circle: frozenset[str]
    """The keys of the object, and of the objects that both use it and are used by it. They are deleted together."""


class Task(msgspec.Struct, frozen=True, gc=False):
    """One object's removal, or its edits."""

    verdict: Verdict
    stage: Stage
    after: tuple[Verdict, ...] = ()
    """The removals that this one would cut short, and so waits for."""
    following: Following | None = None

    @property
    def is_edit(self) -> bool:
        return self.stage is Stage.EDIT

    @property
    def counted_keys(self) -> set[str]:
        """The keys of the objects that this task counts towards --batch and the deletion limits."""
        return {*self.verdict.removed_keys, *(self.following.circle if self.following else ())}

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
    """What a pass could not read or finish."""

    skipped: tuple[Skipped, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    stopped: str | None = None
    """Why the pass ended early."""
    unfinished: str | None = None
    """Why the pass left something undone, though it ran to its end."""
    refused: str | None = None
    """Why the pass refused a delete that the plan had permitted."""


class Refusal(msgspec.Struct, frozen=True):
    """A limit, or the lack of consent, stopped some or all deletions."""

    message: str
    keys: frozenset[str]
    """The keys of the due objects that stay because of it."""


class Plan(msgspec.Struct, frozen=True):
    time: datetime
    verdicts: Mapping[str, Verdict]
    """By the object's key."""
    gaps: Gaps
    removals: tuple[Task, ...] = ()
    """In the order in which --batch takes them. One that is beyond the batch moves up if an earlier one fails."""
    edits: tuple[Task, ...] = ()
    batch: int | None = None
    to_delete: frozenset[str] = frozenset()
    """The keys of the objects that are deleted if nothing fails."""
    left: tuple[Item, ...] = ()
    """What is due but left for a later pass, each with the cause in its message."""
    permit: Permit = Permit()
    refusals: tuple[Refusal, ...] = ()
    refusal: str | None = None
    """All of `refusals` in one message, for the report."""
    wait: timedelta | None = None
    made_at: datetime | None = None
    """For a forecast, the real time. `time` is then the later one that it is about."""

    @property
    def unchecked_kinds(self) -> frozenset[str]:
        """The kinds that its deletes could not be checked against, for lack of rights."""
        planned = (task.verdict for task in (*self.removals, *self.edits))
        return frozenset().union(*{verdict.unchecked for verdict in planned if verdict.unchecked and verdict.deletes})

    @property
    def as_shown(self) -> Permit:
        """What a person approves by agreeing to this plan."""
        return Permit(self.to_delete, self.permit.edits, claims=self.permit.claims, orphaning=self.permit.orphaning)
