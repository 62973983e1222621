"""The guard for renewals on what a ConditionalTTL deletes by name. Their duration is that ConditionalTTL's `ttl`."""

from collections.abc import Sequence
from datetime import datetime

from sweeper.decide import rollbacks
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.expiry import postponed, renewed_at
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.guards.keep import NAME
from sweeper.decide.world import World
from sweeper.model.durations import parse_duration
from sweeper.model.objects import Object, field
from sweeper.model.resources import CONDITIONAL_TTLS
from sweeper.model.times import after, rfc3339
from sweeper.model.verdict import Extended, Finding


def _hold(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    def on(obj: Object, world: World) -> Finding | None:
        try:
            until = _end_of_ttl(obj, cascade.root.obj, world)
        except Finding as doubt:
            return doubt.without_frames()
        if until and world.now < until:
            return Extended(f"it was renewed, so the ConditionalTTL's ttl ends at {rfc3339(until)} for it", until)
        return None

    return each_object(on)(nodes, cascade, world)


def extensions(cascade: Cascade, world: World) -> list[datetime]:
    """For a forecast of a removal that the guard has let pass: when today's renewals stop holding it."""
    renewable = (node.obj for node in cascade.below_root if node.role in GUARD.applies_to)
    ends = (_end_of_ttl(obj, cascade.root.obj, world) for obj in renewable)
    return [until for until in ends if until and world.today < until]


def _end_of_ttl(obj: Object, root: Object, world: World) -> datetime | None:
    """When the root's `ttl` ends, counted from the object's latest renewal. Raises a Finding if that is in doubt."""
    if root.resource.name != CONDITIONAL_TTLS:
        return None
    postponed(obj, world, None)
    renewals = filter(None, (renewed_at(version, world) for version in rollbacks.versions_of(obj, world)))
    if not (renewed := max(renewals, default=None)):
        return None
    try:
        return after(renewed, parse_duration(field(root.body, "spec.ttl") or "0s"))
    except ValueError as error:  # Someone has edited the spec since the teardown began.
        raise Finding("invalid", "InvalidSpec", f"it was renewed, and spec.ttl cannot be read: {error}") from None


GUARD = Guard(name=NAME, hold=_hold, applies_to=frozenset(["target", "release", "member"]), advice={})
