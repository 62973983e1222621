"""Kubernetes Events, for the owners of what is deleted, held or about to expire."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from sweeper.decide.cascade.removals import initial_cascade
from sweeper.model import disclosure, keys
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, key_of
from sweeper.model.selector import Requirement, Selector
from sweeper.model.text import clip
from sweeper.model.verdict import Removal
from sweeper.plan.snapshot import Snapshot
from sweeper.system.parallel import Workers
from sweeper.writes.gate import Gate

_MOST_NAMES = 300


class Event(NamedTuple):
    obj: Object
    reason: str
    message: str
    about: str = ""
    """Tells this Event from others with the same object and reason, such as the deadline in a warning."""
    warning: bool = False
    deleted: Removal | None = None
    """The removal that it reports. The Event names what that deleted, so that `explain` finds it for those too."""

    @property
    def name(self) -> str:
        """The same Event always gets the same name, so the server refuses a duplicate."""
        return "sweeper." + hashlib.sha256(f"{self.obj.uid} {self.reason} {self.about}".encode()).hexdigest()[:24]

    @property
    def namespace(self) -> str:
        return self.obj.namespace or "default"


class Events:
    def __init__(self, gate: Gate, snapshot: Snapshot, *, enabled: bool) -> None:
        self._gate, self._snapshot, self.enabled = gate, snapshot, enabled

    def post(self, event: Event) -> bool:
        """Returns whether the cluster now has the Event."""
        return self.enabled and self._gate.post_event(event.namespace, _body(event, self._snapshot.now()))

    def post_new(self, events: Sequence[Event], workers: Workers, most: int | None = None) -> set[str]:
        """Posts the Events that the cluster does not have yet. Use it for what every pass would otherwise repeat.

        Returns the names of those that the cluster now has.
        """
        if not (self.enabled and events and (resource := self._snapshot.catalog.get("events"))):
            return set()
        ours = Selector([Requirement(keys.EVENT_REASON, "In", tuple(sorted({event.reason for event in events})))])
        lists = [
            Query(resource, namespace, selector=ours, optional=True)
            for namespace in {event.namespace for event in events}
        ]
        self._snapshot.fetch(lists)
        answers = [self._snapshot.readings[query].answer for query in lists]
        posted = {event.name for answer in answers if not isinstance(answer, Unknown) for event in answer}
        new = [event for event in events if event.name not in posted][:most]
        posted.update(event.name for event, exists in zip(new, workers.each(self.post, new), strict=True) if exists)
        return posted.intersection(event.name for event in events)


def _deleted_with(removal: Removal | None) -> dict[str, object]:
    """The annotation that names what the pass knows to be deleted too. Claims come first, so they are never cut."""
    if not removal:
        return {}
    named = (key for key, node in initial_cascade(removal).nodes.items() if not node.probably_left)
    claims = (key_of("", "PersistentVolumeClaim", claim.namespace, claim.name, "") for claim in removal.item.claims)
    names = dict.fromkeys(key.rpartition("/")[0] for key in (*claims, *named, *removal.cascade.found))
    lines = (disclosure.of_name(name, removal.obj.home) for name in islice(names, _MOST_NAMES))
    return {"annotations": {keys.EVENT_DELETED: "\n".join(lines)}}


def _body(event: Event, now: datetime) -> dict[str, object]:
    obj = event.obj
    involved = {"apiVersion": obj.resource.api_version, "kind": obj.resource.kind, "name": obj.name, "uid": obj.uid}
    return {
        "metadata": {"name": event.name, "labels": {keys.EVENT_REASON: event.reason}, **_deleted_with(event.deleted)},
        "involvedObject": involved | {"namespace": obj.namespace},
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "message": clip(event.message, 1000),
        "source": {"component": "sweeper"},
        "reportingComponent": "sweeper",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
