"""The Events that the sweeper has posted about an object. They outlive the object, by default for an hour."""

from contextlib import suppress

from sweeper.decide.world import World
from sweeper.explain.explanation import PastEvent
from sweeper.model import keys
from sweeper.model.helm import RECORD_PREFIX
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, field
from sweeper.model.selector import Requirement, Selector
from sweeper.model.times import parse_rfc3339

_OURS = Selector([Requirement(keys.EVENT_REASON)])
_MOST = 10


def events_about(obj: Object, world: World) -> list[PastEvent]:
    """The latest Events, the oldest first. An `obj` without a UID stands for every object that had its name."""
    if world.settings.offline or not (resource := world.catalog.get("events")):
        return []
    listed = world.ask(Query(resource, obj.namespace or "default", selector=_OURS, full=True, optional=True))
    found = []
    for event in () if isinstance(listed, Unknown) else listed:
        with suppress(ValueError):  # Anyone may have written an Event, with or without a time.
            if _is_about(event, obj):
                time = parse_rfc3339(str(field(event.body, "lastTimestamp")))
                found.append(PastEvent(time, str(field(event.body, "reason")), str(field(event.body, "message"))))
    return sorted(found)[-_MOST:]


def _is_about(event: Object, obj: Object) -> bool:
    involved = field(event.body, "involvedObject") or {}
    if obj.uid:
        return bool(involved.get("uid") == obj.uid)
    kind = involved.get("apiVersion", "").rpartition("/")[0], involved.get("kind")
    return kind == (obj.resource.group, obj.resource.kind) and _name(involved.get("name", "")) == _name(obj.name)


def _name(name: str) -> str:
    """All the revisions of a Helm release count as one object."""
    return name.rpartition(".v")[0] if name.startswith(RECORD_PREFIX) else name
