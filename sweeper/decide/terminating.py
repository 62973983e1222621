"""What an object whose deletion has begun is waiting for."""

from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.durations import brief
from sweeper.model.objects import Object, walk
from sweeper.model.text import clip, some
from sweeper.model.verdict import Finding


def terminating(obj: Object, world: World, remark: str = "") -> Finding:
    parts = [f"terminating for {brief(world.now - (obj.terminating_since or world.now))}"]
    if obj.terminating_since and obj.terminating_since > world.now:
        parts = ["terminating, within its grace period"]
    if obj.finalizers:
        parts[0] += f", with the finalizers {some([clip(name, 317) for name in obj.finalizers], 10)}"
    if obj.is_namespace:
        parts += _namespace_obstacles(obj, world)
    if not remark and any(keys.IN_USE in part for part in parts):
        remark = f"if no sweeper config has the reference behind {keys.IN_USE}, run sweeper remove-finalizers"
    return Finding("terminating", "Terminating", clip("; ".join(filter(None, (*parts, remark))), 1000))


def _namespace_obstacles(namespace: Object, world: World) -> list[str]:
    """A Namespace is mostly stuck on its contents' finalizers, which only its status names."""
    if not (whole := world.readable_namespace(namespace.name, full=True)):
        return []
    conditions = [it for it in walk(whole.body, "status.conditions") if isinstance(it, dict)]
    if messages := [str(it.get("message")) for it in conditions if it.get("status") == "True"]:
        return messages
    return [f"waits for the finalizer {name}" for name in walk(whole.body, "spec.finalizers")]
