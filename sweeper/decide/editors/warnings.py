"""Warns once about each deadline that comes within `warnBefore` or `minNotice`, and ends a notice that is void."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sweeper.decide import notices
from sweeper.decide.cascade.owners import live_owner
from sweeper.decide.guards import LASTING, hold_on, role_of, unreadable
from sweeper.decide.ownership import doubt_about_owner
from sweeper.decide.parts import Editor
from sweeper.decide.rollbacks.records import NoticeOnACopy
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.stamps import stamped_notice
from sweeper.model.targets import extend_command
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Edit, ExpiryWarning, Finding, Verdict

_LASTING = frozenset(guard.name for guard in LASTING)


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj, item, deadline = verdict.obj, verdict.item, verdict.deadline
    if why := _why_notice_is_void(verdict, world):
        if _is_written_back(obj, world):
            return
        record = dict.fromkeys(key for key in notices.KEYS if key in obj.annotations)
        yield Edit("annotate", f"the record of its warning removed: {why}", annotations=record, calls_off=True)
    elif item and item.state == "pending" and deadline:
        yield from _warning(obj, item, deadline, verdict.finding, world)


def _warning(obj: Object, item: Item, deadline: datetime, finding: Finding | None, world: World) -> Iterator[Edit]:
    min_notice, warn_before = notices.periods(world, item.parent)
    if not warn_before or deadline - world.now > warn_before:
        return
    if world.now < (notices.no_warning_before(obj, deadline, world) or world.now):
        return
    record, has_lapsed = notices.record_on(obj, deadline, world), notices.has_lapsed(obj, deadline, min_notice, world)
    # No one knows when a warning from before `minNotice` was sent.
    if has_lapsed or (min_notice and not record.notice):
        record = notices.WarningRecord()
    if record.is_complete or hold_on(obj, world, LASTING, role_of(item)):
        return
    # After a failed read the warning stays owed. It might be a false alarm, or go to the wrong people.
    if hold_on(obj, world, (unreadable.NAMED_OBJECTS,), role_of(item)) or doubt_about_owner(obj, world):
        return
    period, promised = timedelta() if record.notice else min_notice, notices.promised_date(obj, deadline, world)
    if period and promised:  # The new notice replaces the running one, so it must last as long.
        period = max(period, promised - world.now)
    if period and isinstance(finding, NoticeOnACopy):  # The controller may write the new notice over that copy.
        period = max(period, finding.ends - world.now)
    warning = ExpiryWarning(item, deadline, extend_command(item), record.told, period, has_lapsed)
    annotations: dict[str, str | None] = {keys.WARNED: rfc3339(deadline)}
    is_running = record.notice or (promised and not min_notice)
    if keys.WARNED_AT in obj.annotations and not is_running:  # It has lapsed, or is about something else.
        annotations[keys.WARNED_AT] = None
    yield Edit("annotate", f"{keys.WARNED}={rfc3339(deadline)}", annotations=annotations, warning=warning)


def _why_notice_is_void(verdict: Verdict, world: World) -> str | None:
    """Why the object's notice must not count if its deadline comes back. A failed read never voids a notice."""
    obj, item = verdict.obj, verdict.item
    # A notice that this config would not give may be another sweeper's, so it stays.
    if (
        obj.terminating_since
        or not (notice := stamped_notice(obj))
        or not notices.periods(world, notice.rule).min_notice
    ):
        return None
    if not item or (item.state == "pending" and not verdict.deadline):
        return "it has no deadline"
    if obj.is_kept:
        return f"it is labelled {keys.KEEP}"
    # A kept dependent gives the reason Keep too. Such an object is warned about, so its notice has to stay.
    if item.state == "held" and item.reason in _LASTING:
        hold = hold_on(obj, world, LASTING, role_of(item))
        return hold.message if hold and hold.reason == item.reason else None
    return None


def _is_written_back(obj: Object, world: World) -> bool:
    """Whether the object's controller has the same record, as after `kubectl rollout undo`, and would copy it again."""
    controller = obj.controller and live_owner(obj.controller, obj.namespace, world)
    return (
        isinstance(controller, Object) and controller.annotations.get(keys.WARNED_AT) == obj.annotations[keys.WARNED_AT]
    )


EDITOR = Editor(edits=edits, marks=notices.KEYS)
