"""The last look at a ConditionalTTL's targets, between arming it and the delete that commits to its teardown."""

from collections.abc import Container, Sequence
from datetime import datetime

from sweeper import cel
from sweeper.decide.conditional.evaluation import Resolved, obstacle_to
from sweeper.model.objects import Object


def is_still_met(
    programs: Sequence[cel.Program],
    earlier: Sequence[Resolved],
    fresh: Sequence[Sequence[Object]],
    going: Container[str],
    now: datetime,
) -> bool:
    """Whether the conditions hold on the `fresh` reads of the `earlier` targets, and the record still covers them."""
    current = [
        it._replace(objects=_as_of_now(it.objects, found, going)) for it, found in zip(earlier, fresh, strict=True)
    ]
    if list(map(_versions, current)) == list(map(_versions, earlier)):
        return True
    for before, after in zip(earlier, current, strict=True):
        recorded = {obj.key: obj.markers for obj in before.objects}
        if after.query.name and not after.objects:
            return False
        if after.target.delete and any(recorded.get(obj.key) != obj.markers for obj in after.objects):
            return False
    return obstacle_to(programs, current, now, cel.Budget()) is None


def _as_of_now(earlier: Sequence[Object], fresh: Sequence[Object], going: Container[str]) -> list[Object]:
    """The fresh targets, but those that this pass deletes stay as last seen: two ConditionalTTLs can share one."""
    deleted_by_us = {obj.name: obj for obj in earlier if obj.key in going}
    found = {obj.name: obj for obj in fresh if not (obj.terminating_since and obj.key in going)}
    return sorted((deleted_by_us | found).values(), key=lambda obj: obj.name)


def _versions(resolved: Resolved) -> set[tuple[str, str]]:
    return {(obj.uid, obj.version) for obj in resolved.objects}
