"""Guards: each looks at one expired object and may hold it."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from sweeper.decide.expiry import annotated_time, require_well_placed
from sweeper.decide.failed_reads import excuse
from sweeper.decide.guards import extension, helm_record, holds, in_use, inherited, keep, keep_unknown, protected
from sweeper.decide.parts import Guard
from sweeper.decide.world import World, gather
from sweeper.model import keys
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Finding

PROTECTING: tuple[Guard, ...] = (keep.GUARD, protected.GUARD, keep_unknown.GUARD)
"""These also judge each target of a teardown and each member of a release. `along` judges dependents."""
ALL: tuple[Guard, ...] = (*PROTECTING, inherited.GUARD, helm_record.GUARD, holds.GUARD, in_use.GUARD)


def applying_to(item: Item) -> tuple[Guard, ...]:
    """The guards for an item. A release or a teardown's target has only the protecting ones and `holds`."""
    return (*PROTECTING, holds.GUARD) if item.release or item.source == "target" else ALL


def first_hold(obj: Object, world: World, guards: Iterable[Guard] = ALL) -> Finding | None:
    for guard in guards:
        if finding := guard.hold(obj, world):
            return finding
    return None


def require_unprotected(taken_along: Iterable[Object], world: World) -> None:
    """Raises the Finding that holds a teardown or an uninstall for the sake of what it would delete."""

    def require(obj: Object) -> None:
        try:
            if hold := first_hold(obj, world, PROTECTING) or kept_until(obj, world) or _excluded(obj, world):
                raise hold
            require_well_placed(obj)
        except Finding as finding:
            raise finding.prefixed(f"it would take {obj} along:") from None

    gather(require, taken_along)


def live(named: Sequence[Object], world: World, *, essential: bool = True) -> list[Object]:
    """The objects that exist under these names. Unless they are `essential`, a refusal to read one is unchecked."""
    queries = [replace(Query.for_object(obj), optional=not essential) for obj in named]
    found: list[Object] = []
    for obj, answer in zip(named, world.ask_all(queries), strict=True):
        if not isinstance(answer, Unknown):
            found += answer
            continue
        unread = [(obj.resource, answer)]
        if not essential and answer.reason == "Forbidden":
            unread = excuse(world, "dependents", unread)
        if unread and not world.config.protect.ignores(obj.resource):
            raise keep_unknown.finding(unread)
        found.append(obj)
    return found


def kept_until(obj: Object, world: World) -> Finding | None:
    if (until := annotated_time(obj, keys.KEEP_UNTIL)) and world.now < until:
        return Finding("held", "Keep", f"its {keys.KEEP_UNTIL} is {rfc3339(until)}")
    if (until := extension.extended_until(obj, world)) and world.now < until:
        return Finding("held", "Keep", f"the {keys.KEEP_UNTIL} of its ConfigMap {extension.NAME} is {rfc3339(until)}")
    return None


def _excluded(obj: Object, world: World) -> Finding | None:
    # Excluding Secrets is about what users made, not about Helm's bookkeeping.
    excluded = world.scope.excludes(obj) and not helm_record.hold(obj, world)
    return Finding("held", "Excluded", "this pass excludes it") if excluded else None
