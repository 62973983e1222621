"""What an object whose deletion has begun is waiting for."""

import re

from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.durations import brief
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, walk
from sweeper.model.text import clip, some
from sweeper.model.verdict import Finding

_LONGEST = 1000  # characters
# "Some resources are remaining: configmaps. has 1 resource instances, jobs.batch has 2 resource instances"
_REMAINING = re.compile(r" (\S+) has \d+ resource instances")


def terminating(obj: Object, world: World, remark: str = "") -> Finding:
    """The Finding for a terminating object: for how long, and what keeps it from being gone."""
    parts = [f"terminating for {brief(world.now - (obj.terminating_since or world.now))}"]
    if obj.terminating_since and obj.terminating_since > world.now:
        parts = ["terminating, within its grace period"]
    if obj.finalizers:
        parts[0] += f", with the finalizers {_finalizers(obj)}"
    left, obstacles = _namespace_obstacles(obj, world) if obj.is_namespace else ([], [])
    parts += obstacles
    if not remark and any(keys.IN_USE in blocker.finalizers for blocker in (obj, *left)):
        remark = f"if no sweeper config has the reference behind {keys.IN_USE}, run sweeper remove-finalizers"
    return Finding("terminating", "Terminating", clip("; ".join(filter(None, (*parts, remark))), _LONGEST))


def _namespace_obstacles(namespace: Object, world: World) -> tuple[list[Object], list[str]]:
    """The objects left in a terminating Namespace, and what it waits for. Only the kinds in its status are listed."""
    if not (whole := world.readable_namespace(namespace.name, full=True)):
        return [], []
    conditions = [entry for entry in walk(whole.body, "status.conditions") if isinstance(entry, dict)]
    messages = [clip(str(entry.get("message")), _LONGEST) for entry in conditions if entry.get("status") == "True"]
    if not messages:
        return [], [f"waits for the finalizer {name}" for name in walk(whole.body, "spec.finalizers")]
    kinds = {world.catalog.get(name.rstrip(".")) for message in messages for name in _REMAINING.findall(message)}
    answers = world.ask_all(Query(kind, namespace.name, optional=True) for kind in kinds if kind and kind.namespaced)
    left = [obj for answer in answers if not isinstance(answer, Unknown) for obj in answer]
    left.sort(key=lambda obj: (not obj.finalizers, str(obj)))
    names = [f"{obj} ({_finalizers(obj)})" if obj.finalizers else str(obj) for obj in left]
    return left, [f"held up by {some(names, 5)}", *messages] if names else messages


def _finalizers(obj: Object) -> str:
    return some([clip(name, _LONGEST) for name in obj.finalizers], 10)
