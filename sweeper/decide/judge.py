"""The verdict on one object. Only `Planner.verdicts` calls this, since some verdicts depend on one another."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from sweeper.decide import extension, notices, rollbacks
from sweeper.decide.deletion import deletion, propagation_policy
from sweeper.decide.details import with_details
from sweeper.decide.expiry import NO_ITEM, Expiry, Remove, postponed, require_well_placed
from sweeper.decide.parts import Pipeline
from sweeper.decide.terminating import terminating
from sweeper.decide.world import NO_KINDS, Missing, World, gather
from sweeper.model import keys
from sweeper.model.errors import unforeseen
from sweeper.model.helm import RECORD_PREFIX
from sweeper.model.lookup import Found, Need, Query
from sweeper.model.objects import Object
from sweeper.model.report import Item, identity
from sweeper.model.text import clip
from sweeper.model.times import after, rfc3339
from sweeper.model.verdict import Edit, Finding, Removal, Verdict

_LONGEST_TTL = 100  # characters; no longer one is valid, and a manifest can repeat a huge one many times
_NO_NOTICE = notices.NoticePeriods()
_TOO_LARGE = (
    "it was not judged, since it takes over 128 KiB of memory, and such objects have used up its namespace's share "
    "of this pass: make them smaller, or delete some by hand"
)


class Candidates(NamedTuple):
    objects: list[Object]
    nothing_listable: bool


class Round(NamedTuple):
    verdicts: list[Verdict]
    undecided: list[Object]
    put_off: list[Object]
    needs: set[Need]


def candidates(pipeline: Pipeline, world: World) -> Candidates:
    def read(need: Need) -> Found[Any]:
        return world.read_all([need]) if isinstance(need, Query) else world.find(*need)

    # A search that needs a lookup of its own does not delay the lists of the others.
    by_part = gather(lambda part: gather(read, dict.fromkeys(part.searches(world))), pipeline.parts)
    results = list(chain.from_iterable(by_part))
    found: dict[str, Object] = {}
    for result in results:
        # The list of Namespaces also has summaries of those that are no candidates.
        for obj in (entry for entry in result.objects if isinstance(entry, Object)):
            # Several lists can find one object. The copy with the most fields is kept.
            key = obj.key
            if key not in found or obj.body is not None or (obj.head and found[key].body is None):
                found[key] = obj
    return Candidates(list(found.values()), bool(results) and not found and all(result.failures for result in results))


def decide(objects: Iterable[Object], pipeline: Pipeline, world: World, *, scouting: bool = False) -> Round:
    """Verdicts for the objects that can have one now, and the lookups that the others need.

    With `scouting`, once an object lacks a lookup, the others of its kind and namespace are put off without a try.
    """
    result = Round([], [], [], set())
    scouted: set[tuple[str, str]] = set()
    needs: set[frozenset[Need]] = set()  # Many objects lack the very same lookups.
    for obj in objects:
        if scouted and (obj.resource.name, obj.namespace) in scouted:
            result.put_off.append(obj)
            continue
        world.read_at, world.refused = math.inf, NO_KINDS
        try:
            result.verdicts.append(judge(obj, pipeline, world))
        except Missing as missing:
            result.undecided.append(obj)
            needs.add(missing.needs)
            if scouting:
                scouted.add((obj.resource.name, obj.namespace))
        except Exception as error:  # One object that no one foresaw must not stop the pass.
            item = Item(
                *identity(obj), "label", None, None, "failed", "InternalError", unforeseen(error), file=obj.file
            )
            result.verdicts.append(Verdict(obj, item))
    result.needs.update(*needs)
    return result


def judge(stored: Object, pipeline: Pipeline, world: World) -> Verdict:
    if stored.is_too_large:
        source = "conditionalttl" if stored.resource.has_own_ttl else "label"
        return Verdict(stored, Item(*identity(stored), source, None, None, "invalid", "TooLarge", _TOO_LARGE))
    in_scope = world.scope.covers(stored)
    obj = _present(stored, pipeline, world) if in_scope else stored
    expiry = _expiry_as_presented(obj, pipeline, world) if in_scope else None
    if expiry and expiry.propagation != obj.default_propagation:
        obj, stored = (replace(each, default_propagation=expiry.propagation) for each in (obj, stored))
    verdict = _verdict(obj, expiry, pipeline, world) if expiry else Verdict(obj)
    editors = (*pipeline.editors, *pipeline.reaching_editors) if in_scope else pipeline.reaching_editors
    if (policy := world.settings.policy) and not policy.scope.covers(stored):
        editors = pipeline.reaching_editors
    edits = (*verdict.edits, *[edit for editor in editors for edit in editor.edits(verdict, world)])
    # The lookups for the details come after `read_at` is taken, since no write rests on them.
    decided = replace(verdict, edits=edits, read_at=world.read_at, time=world.now, unchecked=world.refused)
    detailed = with_details(decided, expiry, world)
    return detailed if obj is stored else replace(detailed, obj=stored)  # It may be judged again, on a newer history.


def expiry_of(obj: Object, pipeline: Pipeline, world: World) -> Expiry | None:
    """The expiry from the first source that has one for the object, with what a rollback has taken from it."""
    return _expiry_as_presented(_present(obj, pipeline, world), pipeline, world)


def _expiry_as_presented(obj: Object, pipeline: Pipeline, world: World) -> Expiry | None:
    expiry = _first_expiry(pipeline, world, obj)
    if expiry and (policy := world.settings.policy) and (why := policy.leaves_out(obj)):
        # A rule applies only in the CronJob's scope. The object's own TTL is still worth showing.
        hold = expiry.finding or Finding("held", "Excluded", why)
        return None if expiry.source == "rule" else replace(expiry, finding=hold, finish=None)
    if expiry and rollbacks.may_be_rolled_back(obj):
        expiry_for = partial(_first_expiry, pipeline, world)
        return rollbacks.despite_rollback(expiry, obj, expiry_for, world, even_if_far=pipeline.is_for_reading)
    return expiry


def _present(obj: Object, pipeline: Pipeline, world: World) -> Object:
    """A Deployment or a Helm record is judged without what a rollback has done to it."""
    if rollbacks.may_have_lost_annotations(obj) and pipeline.gives_notice:
        return rollbacks.without_revived_notice(obj, world)
    if not (obj.name.startswith(RECORD_PREFIX) and pipeline.sources):
        return obj
    from sweeper.decide.helm import history

    return history.present(obj, world)


def _first_expiry(pipeline: Pipeline, world: World, obj: Object) -> Expiry | None:
    for source in pipeline.sources:
        if expiry := source.expiry(obj, world):
            return None if expiry is NO_ITEM else expiry
    return None


class _Deadline(msgspec.Struct, frozen=True):
    time: datetime | None
    """The source's deadline after any extension. None means never."""
    obstacle: Finding | None
    """What keeps the object whatever that time is, such as a value that cannot be read."""


class _Notice(NamedTuple):
    """A `minNotice` that has not ended."""

    ends: datetime
    is_repeat: bool = False
    """An earlier notice has lapsed. No one is warned again while a guard holds the object."""


def _verdict(obj: Object, expiry: Expiry, pipeline: Pipeline, world: World) -> Verdict:
    """Three steps: when is its time up, has its owner had notice of that, and may it be deleted?"""
    min_notice, warn_before = notices.periods(world, expiry.parent) if pipeline.gives_notice else _NO_NOTICE
    deadline = _deadline(obj, expiry, warn_before, world)
    notice = _notice(obj, expiry, deadline, min_notice, world)
    item = Item(
        *identity(obj), expiry.source, expiry.ttl and clip(expiry.ttl, _LONGEST_TTL), deadline.time,
        "pending", "NotExpired", "" if deadline.time else "it never expires", expiry.parent, expiry.release, obj.file,
    )  # fmt: skip
    outcome = _clearance(obj, item, expiry, deadline, notice, world)
    if world.config.helm_releases and outcome and not isinstance(outcome, Finding) and outcome.cascade.namespaces:
        outcome = _after_expired_releases(outcome, pipeline, world)
    if not (outcome is None or isinstance(outcome, Finding)):
        return Verdict(obj, outcome.item, removal=outcome, deadline=deadline.time)
    item = outcome.on(item) if outcome else item
    if notice and item.state == "pending":
        item = replace(item, expires_at=max(notice.ends, item.expires_at or notice.ends))
    return Verdict(obj, item, outcome and outcome.without_frames(), edits=_mark(expiry, item), deadline=deadline.time)


def _deadline(obj: Object, expiry: Expiry, warn_before: timedelta, world: World) -> _Deadline:
    time = expiry.deadline
    try:
        time = postponed(obj, world, time)
        propagation_policy(obj)
        if time:
            require_well_placed(obj)
            time = extension.if_near(obj, world, time, warn_before)
    except Finding as doubt:
        return _Deadline(time if doubt.state == "held" else None, expiry.finding or doubt)
    return _Deadline(time, expiry.finding)


def _notice(obj: Object, expiry: Expiry, deadline: _Deadline, min_notice: timedelta, world: World) -> _Notice | None:
    time, obstacle = deadline.time, deadline.obstacle
    if not (time and (min_notice or keys.WARNED_AT in obj.annotations)) or (obstacle and obstacle.state != "pending"):
        return None
    if world.now < (ends := notices.with_notice(obj, time, min_notice, world, expiry.applies_since)):
        return _Notice(ends)
    is_owed_again = not obstacle and notices.has_lapsed(obj, time, min_notice, world)
    return (
        _Notice(ends, is_repeat=True)
        if is_owed_again and world.now < (ends := after(world.today, min_notice))
        else None
    )


def _clearance(
    obj: Object, item: Item, expiry: Expiry, deadline: _Deadline, notice: _Notice | None, world: World
) -> Removal | Finding | None:
    """The object's removal, or why there is none. None means only that its time is not up."""
    if obj.terminating_since:
        return _attempt(expiry.finish, obj, item, world) if expiry.finish else terminating(obj, world)
    # The server's time is rounded down to the second, so at the deadline it is in truth past it.
    if deadline.obstacle or deadline.time is None or world.now < deadline.time:
        return deadline.obstacle
    import sweeper.decide.guards as guards  # A pass in which nothing has expired starts faster without them.

    if notice and not notice.is_repeat:
        # No warning is sent about what a lasting guard holds, so its notice would never start.
        return guards.hold_on(obj, world, guards.LASTING, guards.role_of(item)) or _under_notice(deadline.time)

    def cleared(obj: Object, due: Item, world: World) -> Removal:
        return guards.cleared(expiry.remove(obj, due, world) if expiry.remove else deletion(obj, due), world)

    outcome = _attempt(cleared, obj, item.with_state("due", "TTLExpired", ""), world)
    return _under_notice(deadline.time) if notice and not isinstance(outcome, Finding) else outcome


def _after_expired_releases(removal: Removal, pipeline: Pipeline, world: World) -> Removal | Finding:
    """The removal, or its hold if it deletes a Namespace with an expired release whose delete hooks have yet to run."""
    from sweeper.decide.helm.expired_inside import require_no_hooks_owed

    try:
        require_no_hooks_owed(removal, lambda record: expiry_of(record, pipeline, world), world)
    except Finding as finding:
        return finding
    return removal


def _attempt(remove: Remove, obj: Object, item: Item, world: World) -> Removal | Finding:
    try:
        return remove(obj, item, world)
    except Finding as finding:
        return finding


def _under_notice(deadline: datetime) -> Finding:
    message = f"it expired at {rfc3339(deadline)}, but stays until its owner has had the notice that minNotice asks for"
    return Finding("pending", "Notice", message)


def _mark(expiry: Expiry, item: Item) -> tuple[Edit, ...]:
    return (expiry.mark,) if expiry.mark and item.state == "pending" else ()
