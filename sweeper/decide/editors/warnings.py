"""Warns once about each deadline that comes within `warnBefore` or `minNotice`."""

from collections.abc import Iterator

from sweeper.decide import notices
from sweeper.decide.guards import LASTING, hold_on, role_of
from sweeper.decide.parts import Editor
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.targets import extend_command
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Edit, ExpiryWarning, Verdict


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj, item, deadline = verdict.obj, verdict.item, verdict.deadline
    if not (item and item.state == "pending" and deadline):
        return
    min_notice, warn_before = notices.periods(world, item.parent)
    if not warn_before or deadline - world.now > warn_before:
        return
    record = notices.record_on(obj, deadline)
    if min_notice and not record.started:  # No one knows when a warning from before `minNotice` was sent.
        record = notices.Record()
    if record.is_complete or hold_on(obj, world, LASTING, role_of(item)):
        return
    starts_notice = bool(min_notice) and not record.started
    warning = ExpiryWarning(item, deadline, extend_command(item), record.told, starts_notice)
    annotations: dict[str, str | None] = {keys.WARNED: rfc3339(deadline)}
    if keys.WARNED_AT in obj.annotations and not record.started:  # It is about another deadline or another object.
        annotations[keys.WARNED_AT] = None
    yield Edit("annotate", f"{keys.WARNED}={rfc3339(deadline)}", annotations=annotations, warning=warning)


EDITOR = Editor(edits=edits, marks=(keys.WARNED, keys.WARNED_TO, keys.WARNED_AT))
