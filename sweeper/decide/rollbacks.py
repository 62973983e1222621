"""Keeps a rollback from bringing a Deployment's deletion forward.

`kubectl rollout undo` replaces a Deployment's annotations with those of an earlier ReplicaSet. But the controller has
copied them to the ReplicaSet that was current until then. So the latest time on any of its ReplicaSets counts. The
TTLs of `compat` are annotations too, and a rollback brings back no earlier one. If it changes what a rule or hold
looks at, the Deployment is held.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.config.expression import text_of_expressions
from sweeper.config.rules import Rule
from sweeper.config.selection import ALL_KINDS
from sweeper.decide import notices
from sweeper.decide.cascade.owners import has_uid_of
from sweeper.decide.expiry import Expiry, annotated_time, compat_ttls, postponed
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.lookup import Failure, Found, Projection, Query
from sweeper.model.objects import Object
from sweeper.model.resources import DEPLOYMENTS
from sweeper.model.verdict import Finding

REPLICA_SETS = "replicasets.apps"
_REUSED = "deployment.kubernetes.io/revision-history"
"""The controller puts this on a ReplicaSet that has become the current one again."""
_BROUGHT_BACK = f"it had no deadline until a rollback brought this one back: remove it, or set the label {keys.TTL}"
_MISREAD = "a rollback has changed what a rule or hold looks at: set that again, or delete it by hand"


class Copy(NamedTuple):
    """One annotation on a ReplicaSet."""

    replica_set: Object
    key: str
    time: datetime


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
        if _before_policy_was_misled(obj, copies.objects, world, under_a_rule=expiry.source == "rule"):
            return replace(expiry, finding=expiry.finding or Finding("held", "KeepUnknown", _MISREAD))
        if (before := as_before_rollback(obj, copies.objects, world)) is not obj:
            earlier = expiry_for(before)
            if compat_ttls(before, world) != compat_ttls(obj, world) and not (earlier and earlier.deadline):
                return replace(expiry, finding=expiry.finding or Finding("held", "KeepUnknown", _BROUGHT_BACK))
            later = postponed(before, world, (earlier or expiry).deadline)
            return replace(expiry, deadline=max(deadline, later or deadline))
    return expiry


def is_replica_set_of(deployment: Object, replica_set: Object) -> bool:
    owner = replica_set.controller
    return bool(owner and (owner.kind, owner.name) == ("Deployment", deployment.name) and has_uid_of(owner, deployment))


def copies_of(obj: Object, world: World) -> Found[Object]:
    """A Deployment's ReplicaSets that may have what a rollback has taken from it. Any other object has none."""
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
    annotations = deployment.annotations | lost
    if former := _before_ttl_came_back(deployment, replica_sets, world):
        brought_back = compat_ttls(deployment, world)
        annotations = {key: text for key, text in annotations.items() if key not in brought_back}
        annotations |= compat_ttls(former, world)
    return deployment if annotations == deployment.annotations else replace(deployment, annotations=annotations)


def hold_on_last_copy(replica_set: Object, deployment: Object, world: World) -> Finding | None:
    """The hold on an old ReplicaSet without which its Deployment would expire sooner. An outline will do for that."""
    copies = copies_of(deployment, world)
    # An extension keeps the ReplicaSet that has it anyway.
    needed = [
        copy.replica_set for copy in later_copies(deployment, copies.objects, world) if copy.key != keys.KEEP_UNTIL
    ]
    needed += filter(None, [_before_ttl_came_back(deployment, copies.objects, world)])
    if current := max(copies.objects, key=lambda other: other.revision, default=None):  # An outline lacks these.
        needed += filter(None, [_before_policy_was_misled(current, copies.objects, world, under_a_rule=True)])
    if any(other.key == replica_set.key for other in needed):
        return Finding(
            "held", "Inherited", f"it has the only record of a deadline that a rollback took from {deployment}"
        )
    return hold_for_unread(copies, world)


def _before_ttl_came_back(deployment: Object, replica_sets: Sequence[Object], world: World) -> Object | None:
    """If the Deployment has its TTL of `compat` from a rollback: the ReplicaSet that was current until then."""
    has_such_a_ttl = compat_ttls(deployment, world) and keys.TTL not in deployment.labels
    return _before_rollback(deployment, replica_sets, compat_ttls, world) if has_such_a_ttl else None


def _before_rollback(
    deployment: Object, replica_sets: Sequence[Object], read: Callable[[Object, World], dict[str, str]], world: World
) -> Object | None:
    """If the annotations that `read` picks are as a rollback set them: the ReplicaSet that was current until then."""
    present = read(deployment, world)
    for later, earlier in pairwise(sorted(replica_sets, key=lambda replica_set: -replica_set.revision)):
        if read(later, world) != present:
            break
        if read(earlier, world) != present:
            return earlier if _REUSED in later.annotations else None
    return None


def _before_policy_was_misled(
    deployment: Object, replica_sets: Sequence[Object], world: World, *, under_a_rule: bool
) -> Object | None:
    """If a rollback has changed an annotation that the policy looks at, or a template from which a rule counts."""
    text, not_the_users = (
        _text_of_policy(world, under_a_rule),
        ("deployment.kubernetes.io/", keys.KEEP_UNTIL, *notices.KEYS),
    )

    def looked_at(obj: Object, world: World) -> dict[str, str]:
        return {
            key: value for key, value in obj.annotations.items() if key in text and not key.startswith(not_the_users)
        }

    current = max(replica_sets, key=lambda replica_set: replica_set.revision, default=None)
    starts = [rule.start for rule in _rules(world)] if under_a_rule else []
    if current and _REUSED in current.annotations and "template" in text_of_expressions(starts):
        return current
    return _before_rollback(deployment, replica_sets, looked_at, world)


@cached
def _text_of_policy(world: World, with_rules: bool) -> str:
    return text_of_expressions([*world.config.holds, *(_rules(world) if with_rules else ())])


def _rules(world: World) -> list[Rule]:
    return [rule for rule in world.config.rules if rule.names(DEPLOYMENTS) or rule.names(ALL_KINDS)]


def _keys(world: World) -> list[str]:
    refreshed = [keys.TWIN_REFRESHED_AT] if "k8s-ttl-controller" in world.config.compat else []
    return [keys.KEEP_UNTIL, *world.config.renew_from, *refreshed]


@cached
def _annotated_replica_sets(world: World, namespace: str) -> tuple[dict[str, list[Object]], frozenset[Failure]]:
    """By the name of their controller."""
    wanted, kind = _keys(world), world.catalog.get(REPLICA_SETS)

    def if_telling(obj: Object) -> Object | None:
        is_absence_telling = world.config.compat or re.search("annotations|template", _text_of_policy(world, True))
        return obj if is_absence_telling or not obj.annotations.keys().isdisjoint(wanted) else None

    annotated = Projection("postponing", if_telling)
    queries = [Query(kind, namespace, projection=annotated, optional=True)] if kind else []
    found, by_owner = world.read_all(queries), defaultdict(list)
    for replica_set in found.objects:
        if replica_set.controller:
            by_owner[replica_set.controller.name].append(replica_set)
    return by_owner, found.failures
