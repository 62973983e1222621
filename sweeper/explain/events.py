"""The Events that the sweeper has posted about an object. They outlive the object, by default for an hour."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from sweeper.decide.world import World
from sweeper.explain.explanation import PastEvent
from sweeper.model import keys
from sweeper.model.disclosure import digest, without_revision
from sweeper.model.lookup import Query
from sweeper.model.objects import Object, field
from sweeper.model.selector import Requirement, Selector
from sweeper.model.times import parse_rfc3339

_OURS = Selector([Requirement(keys.EVENT_REASON)])
_MOST = 10


def events_about(obj: Object, world: World) -> list[PastEvent]:
    """The latest Events, the oldest first."""
    return _latest(event for event in _ours(obj.namespace or "default", world) if _is_about(event, obj))


def last_events(wanted: Object, world: World) -> list[PastEvent]:
    """The same for whatever had this name, with the Events of the deletions that took it along."""
    # The Event about an Argo CD Application is in its own namespace, and the one about a Namespace is in `default`.
    events = _ours(None, world) or [event for name in {wanted.namespace, "default"} for event in _ours(name, world)]
    return _latest(event for event in events if _is_about(event, wanted) or _took_along(event, wanted))


def deletions_nearby(wanted: Object, world: World) -> list[str]:
    """What the sweeper has lately deleted in the object's namespace. An Event does not name every dependent."""
    events = _ours(wanted.namespace or "default", world)
    deletions = [event for event in events if keys.EVENT_DELETED in event.annotations]
    return [event.message for event in reversed(_latest(deletions))]


def _ours(namespace: str | None, world: World) -> Sequence[Object]:
    if world.settings.offline or namespace == "" or not (resource := world.catalog.get("events")):
        return ()
    return world.read_all([Query(resource, namespace, selector=_OURS, full=True, optional=True)]).objects


def _latest(events: Iterable[Object]) -> list[PastEvent]:
    found = []
    for event in events:
        with suppress(ValueError):  # Anyone may have written an Event, with or without a time.
            time = parse_rfc3339(str(field(event.body, "lastTimestamp")))
            found.append(PastEvent(time, str(field(event.body, "reason")), str(field(event.body, "message"))))
    return sorted(found)[-_MOST:]


def _took_along(event: Object, wanted: Object) -> bool:
    """The Event has a line for each object in its own namespace, and a digest for any other."""
    lines = event.annotations.get(keys.EVENT_DELETED, "").splitlines()
    deleted = {digest(*line.split("/", 3)) if line.count("/") >= 3 else line for line in lines}
    itself = digest(wanted.resource.group, wanted.resource.kind, wanted.namespace, wanted.name)
    return itself in deleted or digest("", "Namespace", "", wanted.namespace) in deleted


def _is_about(event: Object, obj: Object) -> bool:
    """An `obj` without a UID stands for every object that had its name."""
    involved = field(event.body, "involvedObject") or {}
    if obj.uid:
        return bool(involved.get("uid") == obj.uid)
    if involved.get("namespace", "") != obj.namespace:
        return False
    kind = involved.get("apiVersion", "").rpartition("/")[0], involved.get("kind")
    name = without_revision(involved.get("name", ""))
    return kind == (obj.resource.group, obj.resource.kind) and name == without_revision(obj.name)
