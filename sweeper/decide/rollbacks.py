"""Keeps a rollback from bringing a Deployment's deletion forward.

`kubectl rollout undo` replaces a Deployment's annotations with those of an earlier ReplicaSet. But the controller has
copied them to the ReplicaSet that was current until then. So the latest extension, renewal, mark or notice on any
of its ReplicaSets counts. If another annotation on which its deletion depends may have been rolled back, it is held.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.config.expression import text_of_expressions
from sweeper.config.selection import ALL_KINDS
from sweeper.decide import notices
from sweeper.decide.cascade.owners import has_uid_of
from sweeper.decide.expiry import Expiry, annotated_time, postponed
from sweeper.decide.failed_reads import Purpose, ask_or_hold, hold_for
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.lookup import Failure, Found, Projection, Query
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.resources import DEPLOYMENTS
from sweeper.model.stamps import stamped_notice, stamped_time
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Finding

REPLICA_SETS = "replicasets.apps"
_REUSED = "deployment.kubernetes.io/revision-history"
"""The controller puts this on a ReplicaSet that has become the current one again."""
_NOT_THE_USERS = ("deployment.kubernetes.io/", keys.KEEP_UNTIL, *notices.KEYS)
_FROM_TEMPLATE = "\n(the Pod template)"


class Copy(NamedTuple):
    """One annotation on a ReplicaSet."""

    replica_set: Object
    key: str
    time: datetime


class _NoticeOnACopy(Finding):
    def __init__(self, ends: datetime) -> None:
        message = f"before a rollback, its owner was told that it stays until {rfc3339(ends)}"
        super().__init__("pending", "Notice", message)
        self._ends = ends

    def on(self, item: Item) -> Item:
        return replace(super().on(item), expires_at=max(self._ends, item.expires_at or self._ends))


def may_have_lost_annotations(obj: Object) -> bool:
    """At its first revision, a Deployment has had nothing to roll back to."""
    return obj.resource.name == DEPLOYMENTS and obj.annotations.get(keys.REVISION) != "1"


def despite_rollback(
    expiry: Expiry, obj: Object, expiry_for: Callable[[Object], Expiry | None], world: World, *, even_if_far: bool
) -> Expiry:
    """A Deployment's expiry, with the deadline that its copies give it.

    A pass looks for those only when it would warn about the Deployment or delete it.
    """
    with suppress(Finding):  # The verdict reports an unreadable time.
        if obj.terminating_since or not (deadline := postponed(obj, world, expiry.deadline)):
            return expiry
        is_near = deadline - world.now <= notices.periods(world, expiry.parent).warn_before
        if not (is_near or even_if_far):
            return expiry
        copies = copies_of(obj, world)
        if is_near and (hold := hold_for_unread(copies, world)):
            return replace(expiry, finding=expiry.finding or hold)
        looked_at = _text_for_deadline(obj, world, under_a_rule=expiry.source == "rule")
        if doubt := _doubt(obj, copies.objects, looked_at):
            return replace(expiry, finding=expiry.finding or doubt)
        notice = _notice_on_a_copy(obj, copies.objects, world)
        if expiry.source == "rule" and (mark := _later_mark(obj, copies.objects)):
            obj = replace(obj, annotations=obj.annotations | mark)
            expiry = expiry_for(obj) or expiry
            deadline = postponed(obj, world, expiry.deadline) or deadline
        if (before := as_before_rollback(obj, copies.objects, world)) is not obj:
            later = postponed(before, world, (expiry_for(before) or expiry).deadline)
            expiry = replace(expiry, deadline=max(deadline, later or deadline))
        return replace(expiry, finding=expiry.finding or notice)
    return expiry


def is_replica_set_of(deployment: Object, replica_set: Object) -> bool:
    owner = replica_set.controller
    return bool(owner and (owner.kind, owner.name) == ("Deployment", deployment.name) and has_uid_of(owner, deployment))


def copies_of(obj: Object, world: World) -> Found[Object]:
    """A Deployment's ReplicaSets, if it may have been rolled back. Any other object has none."""
    if not may_have_lost_annotations(obj):
        return Found([], frozenset())
    by_owner, failures = _annotated_replica_sets(world, obj.namespace)
    return Found([found for found in by_owner.get(obj.name, ()) if is_replica_set_of(obj, found)], failures)


def hold_for_unread(copies: Found[Object], world: World) -> Finding | None:
    return hold_for(world, Purpose.EXTENSION, copies.failures, "its ReplicaSets may have an extension or a renewal")


def later_copies(deployment: Object, replica_sets: Sequence[Object], world: World) -> Iterator[Copy]:
    """For each annotation, the latest readable copy, if that is later than what the Deployment has itself."""
    for key in _keys(world) if replica_sets else ():
        copies = []
        for replica_set in replica_sets:
            with suppress(Finding):  # An old revision keeps a typo that its Deployment has long been rid of.
                if time := annotated_time(replica_set, key):
                    copies.append(Copy(replica_set, key, time))
        latest = max(copies, key=lambda copy: (copy.time, copy.replica_set.revision), default=None)
        with suppress(Finding):  # The Deployment's own typo stays, to be reported.
            if latest and not ((own := annotated_time(deployment, key)) and own >= latest.time):
                yield latest


def as_before_rollback(deployment: Object, replica_sets: Sequence[Object], world: World) -> Object:
    """The Deployment with the later copies in place of its own annotations. It is the same object if there are none."""
    lost = {key: holder.annotations[key] for holder, key, _ in later_copies(deployment, replica_sets, world)}
    return replace(deployment, annotations=deployment.annotations | lost) if lost else deployment


def doubt_about_hold(obj: Object, when: str, world: World) -> Finding | None:
    """For a hold with this expression that does not match: whether that may be because of a rollback."""
    if "annotations" not in when:
        return None
    copies = copies_of(obj, world)
    return _doubt(obj, copies.objects, when) or hold_for_unread(copies, world)


def doubt_about_propagation(obj: Object, world: World) -> Finding | None:
    """For a Deployment that is deleted by name without a deadline of its own: whether it was to orphan."""
    return _doubt(obj, copies_of(obj, world).objects, keys.PROPAGATION)


def hold_on_last_copy(replica_set: Object, outline: Object, world: World) -> Finding | None:
    """Holds an old ReplicaSet whose deletion would let its Deployment expire sooner. `outline` is that Deployment."""
    copies = copies_of(outline, world)
    # An extension keeps the ReplicaSet that has it anyway.
    renewals = (copy for copy in later_copies(outline, copies.objects, world) if copy.key != keys.KEEP_UNTIL)
    is_needed = any(copy.replica_set.key == replica_set.key for copy in renewals)
    if not is_needed and any(_REUSED in other.annotations for other in copies.objects):
        looked_at = _text_for_deadline(outline, world, under_a_rule=True) + text_of_expressions(world.config.holds)
        deployments = ask_or_hold(world, Purpose.OWNERS, Query.for_object(outline), "its Deployment may need it")
        is_needed = any(
            _doubt(deployment, copies.objects, looked_at) or _notice_on_a_copy(deployment, copies.objects, world)
            for deployment in deployments
        )
    if is_needed:
        return Finding("held", "Inherited", f"it has a record of what a rollback took from {outline}")
    return hold_for_unread(copies, world)


def _doubt(deployment: Object, replica_sets: Sequence[Object], looked_at: str) -> Finding | None:
    """Holds a Deployment if an annotation whose key is in the text `looked_at` may be as a rollback has set it."""
    reused = [replica_set for replica_set in replica_sets if _REUSED in replica_set.annotations]
    keys_seen = {key for replica_set in replica_sets for key in replica_set.annotations} if reused else set()
    for key in sorted(key for key in keys_seen if key in looked_at and not key.startswith(_NOT_THE_USERS)):
        value = deployment.annotations.get(key)
        had_another = any(other.annotations.get(key) != value for other in replica_sets)
        if had_another and any(other.annotations.get(key) == value for other in reused):
            advice = "give it a new value, or delete the Deployment by hand"
            return Finding("held", "KeepUnknown", f"a rollback may have changed its annotation {key}: {advice}")
    if _FROM_TEMPLATE in looked_at and any(other.revision == deployment.revision for other in reused):
        return Finding("held", "KeepUnknown", "a rule counts from its template, which is rolled back: deploy it again")
    return None


def _text_for_deadline(deployment: Object, world: World, *, under_a_rule: bool) -> str:
    """A text with the key of each annotation on which it depends when and how the Deployment is deleted."""
    compat = () if keys.TTL in deployment.labels else world.config.compat
    words = [keys.PROPAGATION, *(key for peer in compat for key in keys.COMPAT_TTLS[peer])]
    return "\n".join([*words, _text_of_rules(world) if under_a_rule else ""])


@cached
def _text_of_rules(world: World) -> str:
    rules = [rule for rule in world.config.rules if rule.names(DEPLOYMENTS) or rule.names(ALL_KINDS)]
    reads_template = "template" in text_of_expressions([rule.start for rule in rules])
    return text_of_expressions(rules) + (_FROM_TEMPLATE if reads_template else "")


def _later_mark(deployment: Object, replica_sets: Sequence[Object]) -> dict[str, str]:
    """The annotations that belong to its label `sweeper/expires`, if a rollback has replaced them by older ones."""
    marked_at, mark = stamped_time(deployment, keys.MARKED_AT), {}
    for annotations in (replica_set.annotations for replica_set in replica_sets):
        copied = stamped_time(replace(deployment, annotations=annotations), keys.MARKED_AT)
        if marked_at and copied and marked_at < copied:
            marked_at, mark = copied, {key: annotations.get(key, "") for key in (keys.RULE, keys.MARKED_AT)}
    return mark


def _notice_on_a_copy(deployment: Object, replica_sets: Sequence[Object], world: World) -> Finding | None:
    """A rollback can drop a running notice, or replace it by one that ends sooner."""
    versions = (replace(deployment, annotations=replica_set.annotations) for replica_set in replica_sets)
    ends = max((notice.ends for notice in map(stamped_notice, versions) if notice), default=world.now)
    own = stamped_notice(deployment)
    is_cut_short = world.now < ends and not (own and ends <= own.ends)
    was_rolled_back = any(_REUSED in other.annotations for other in replica_sets)
    return _NoticeOnACopy(ends) if is_cut_short and was_rolled_back else None


def _keys(world: World) -> list[str]:
    refreshed = [keys.TWIN_REFRESHED_AT] if "k8s-ttl-controller" in world.config.compat else []
    return [keys.KEEP_UNTIL, *world.config.renew_from, *refreshed]


@cached
def _annotated_replica_sets(world: World, namespace: str) -> tuple[dict[str, list[Object]], frozenset[Failure]]:
    """By the name of their controller."""
    kind = world.catalog.get(REPLICA_SETS)
    annotated = Projection("annotations", lambda obj: replace(obj, labels={}, body=None, head=None))
    queries = [Query(kind, namespace, projection=annotated, optional=True)] if kind else []
    found, by_owner = world.read_all(queries), defaultdict(list)
    for replica_set in found.objects:
        if replica_set.controller:
            by_owner[replica_set.controller.name].append(replica_set)
    return by_owner, found.failures
