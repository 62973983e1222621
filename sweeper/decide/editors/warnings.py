"""Warns once about each deadline that comes within `warnBefore`."""

from collections.abc import Iterator

from sweeper.decide.guards import LASTING, hold_on, role_of
from sweeper.decide.ownership import owner_of
from sweeper.decide.parts import Editor
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.targets import extend_command
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Edit, ExpiryWarning, Verdict


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj, item, notice = verdict.obj, verdict.item, world.config.warn_before
    if not (notice and item and item.state == "pending" and item.expires_at):
        return
    deadline = rfc3339(item.expires_at)
    if item.expires_at - world.now > notice.delta or obj.annotations.get(keys.WARNED) == deadline:
        return
    if hold_on(obj, world, LASTING, role_of(item)):
        return
    recorded, *receivers = obj.annotations.get(keys.WARNED_TO, "").split(" ")
    told = frozenset(receivers if recorded == deadline else ())
    warning = ExpiryWarning(item, item.expires_at, owner_of(obj, world), extend_command(item), told)
    yield Edit("annotate", f"{keys.WARNED}={deadline}", annotations={keys.WARNED: deadline}, warning=warning)


EDITOR = Editor(edits=edits, marks=(keys.WARNED, keys.WARNED_TO))
