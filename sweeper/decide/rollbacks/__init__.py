"""Keeps a rollback from bringing an object's deletion forward. For `helm rollback`, see `charts`.

`kubectl rollout undo` replaces a Deployment's annotations with those of an earlier ReplicaSet. But the controller has
copied them to the ReplicaSet that was current until then. So the latest extension, renewal, mark or notice on any
of its ReplicaSets counts. If another annotation on which its deletion depends may have been rolled back, it is held.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from sweeper.config.expression import text_of_expressions
from sweeper.decide import notices
from sweeper.decide.expiry import Expiry, postponed
from sweeper.decide.failed_reads import Purpose, ask_or_hold
from sweeper.decide.rollbacks.copies import (
    REPLICA_SETS,
    as_before_rollback,
    copies_of,
    hold_for_unread,
    is_replica_set_of,
    is_reused,
    later_copies,
    may_have_lost_annotations,
)
from sweeper.decide.rollbacks.doubts import (
    doubt_about_annotations,
    doubt_about_deadline,
    doubt_about_extension,
    doubt_about_hold,
    doubt_about_postponements,
    doubt_about_propagation,
)
from sweeper.decide.rollbacks.records import (
    hold_for_unread_notice,
    later_mark,
    notice_on_a_copy,
    without_revived_notice,
)
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.helm import RELEASE_NAME
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.verdict import Finding

__all__ = [
    "REPLICA_SETS",
    "as_before_rollback",
    "copies_of",
    "despite_rollback",
    "doubt_about_extension",
    "doubt_about_hold",
    "doubt_about_propagation",
    "hold_for_unread",
    "hold_on_last_copy",
    "is_replica_set_of",
    "later_copies",
    "may_be_rolled_back",
    "may_have_lost_annotations",
    "versions_of",
    "without_revived_notice",
]


def despite_rollback(
    expiry: Expiry, obj: Object, expiry_for: Callable[[Object], Expiry | None], world: World, *, even_if_far: bool
) -> Expiry:
    """The expiry of an object that `may_be_rolled_back`, with the deadline that it had before.

    A pass looks for that only when it would warn about the object or delete it.
    """
    with suppress(Finding):  # The verdict reports an unreadable time.
        if obj.terminating_since or not (deadline := postponed(obj, world, expiry.deadline)):
            return expiry
        is_near = deadline - world.now <= notices.periods(world, expiry.parent).warn_before
        if not (is_near or even_if_far):
            return expiry
        if may_have_lost_annotations(obj):
            expiry = _despite_undo(expiry, deadline, obj, expiry_for, world, is_near=is_near)
        if RELEASE_NAME in obj.annotations:
            from sweeper.decide.rollbacks import charts  # Most passes start faster without it.

            expiry = charts.despite_rollback(expiry, obj, expiry_for, world, is_near=is_near)
    return expiry


def versions_of(obj: Object, world: World) -> list[Object]:
    """The object with each extension and renewal that it may have had before a rollback, and those that it has.

    Raises a Finding if one of them cannot be read, or its copy may be overwritten.
    """
    from sweeper.decide.rollbacks import charts

    copies = copies_of(obj, world)
    if doubt := hold_for_unread(copies, world) or doubt_about_postponements(obj, copies.objects, world):
        raise doubt
    return [as_before_rollback(obj, copies.objects, world), *charts.other_versions(obj, world)]


def may_be_rolled_back(obj: Object) -> bool:
    return may_have_lost_annotations(obj) or (RELEASE_NAME in obj.annotations and not obj.controlled)


def _despite_undo(
    expiry: Expiry,
    deadline: datetime,
    obj: Object,
    expiry_for: Callable[[Object], Expiry | None],
    world: World,
    *,
    is_near: bool,
) -> Expiry:
    copies = copies_of(obj, world)
    if is_near and (hold := hold_for_unread(copies, world) or hold_for_unread_notice(obj, world)):
        return replace(expiry, finding=expiry.finding or hold)
    if hold := doubt_about_deadline(obj, copies.objects, world, under_a_rule=expiry.source == "rule"):
        return replace(expiry, finding=expiry.finding or hold)
    notice = notice_on_a_copy(obj, copies.objects, world)
    if expiry.source == "rule" and (mark := later_mark(obj, copies.objects, world)):
        obj = replace(obj, annotations=obj.annotations | mark)
        expiry = expiry_for(obj) or expiry
        deadline = postponed(obj, world, expiry.deadline) or deadline
    if (before := as_before_rollback(obj, copies.objects, world)) is not obj:
        later = postponed(before, world, (expiry_for(before) or expiry).deadline)
        expiry = replace(expiry, deadline=max(deadline, later or deadline))
    return replace(expiry, finding=expiry.finding or notice)


def hold_on_last_copy(replica_set: Object, outline: Object, world: World) -> Finding | None:
    """Holds an old ReplicaSet whose deletion would let its Deployment expire sooner. `outline` is that Deployment."""
    copies = copies_of(outline, world)
    # An extension keeps the ReplicaSet that has it anyway.
    renewals = (copy for copy in later_copies(outline, copies.objects, world) if copy.key != keys.KEEP_UNTIL)
    is_needed = any(copy.replica_set.key == replica_set.key for copy in renewals)
    if not is_needed and any(map(is_reused, copies.objects)):
        deployments = ask_or_hold(world, Purpose.OWNERS, Query.for_object(outline), "its Deployment may need it")
        is_needed = any(
            doubt_about_deadline(deployment, copies.objects, world, under_a_rule=True)
            or doubt_about_annotations(deployment, copies.objects, text_of_expressions(world.config.holds), world)
            or notice_on_a_copy(deployment, copies.objects, world)
            for deployment in deployments
        )
    if is_needed:
        return Finding("held", "Inherited", f"it has a record of what a rollback took from {outline}")
    return hold_for_unread(copies, world)
