"""Warns once about each deadline that comes within `warnBefore`."""

import shlex
from collections.abc import Iterable, Iterator

from sweeper.decide.guards import first_hold, helm_record, inherited, keep, protected
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.plan import Edit, ExpiryWarning, Verdict
from sweeper.model.times import rfc3339


def searches(world: World) -> Iterable[Query]:
    return ()


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj, item, notice = verdict.obj, verdict.item, world.config.warn_before
    if not (notice and item and item.state == "pending" and item.expires_at):
        return
    deadline = rfc3339(item.expires_at)
    if item.expires_at - world.now > notice.delta or obj.annotations.get(keys.WARNED) == deadline:
        return
    # No false alarms: these guards will still hold it when the deadline comes.
    if first_hold(obj, world, (protected, inherited, keep)) or (not item.release and helm_record.hold(obj, world)):
        return
    command = ["sweeper", "extend", item.type_and_name, "1d", *(["-n", obj.namespace] if obj.namespace else [])]
    warning = ExpiryWarning(item, item.expires_at, _owner(obj, world), shlex.join(command))
    yield Edit("annotate", f"{keys.WARNED}={deadline}", annotations={keys.WARNED: deadline}, warning=warning)


def _owner(obj: Object, world: World) -> str | None:
    if keys.OWNER in obj.annotations or not obj.namespace:
        return obj.annotations.get(keys.OWNER)
    namespace = world.readable_namespace(obj.namespace)
    return namespace.annotations.get(keys.OWNER) if namespace else None
