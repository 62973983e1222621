"""A ConditionalTTL's status, in VTEX's format."""

from datetime import datetime

import msgspec

from sweeper.model import keys
from sweeper.model.conditional_ttl import Condition, Status
from sweeper.model.objects import Json, Object, field
from sweeper.model.text import clip

COMMITTED = "Committed"
_MAX_MESSAGE = 8000  # the schema allows 32768 bytes
_READY_STATUS = {"NotExpired": "Unknown", "WaitingForConditions": "True", "Terminating": "True"}


def read(obj: Object) -> Status:
    """The object's status. It counts as empty if it is malformed, or if the CRD lets any editor forge it."""
    try:
        return msgspec.convert(field(obj.body, "status") or {}, Status) if obj.resource.has_status else Status()
    except msgspec.ValidationError:
        return Status()


def own_finalizers(obj: Object) -> tuple[str, ...]:
    return tuple(name for name in keys.TEARDOWN_FINALIZERS if name in obj.finalizers)


def is_armed(obj: Object) -> bool:
    """Whether a pass has prepared the teardown: it recorded an evaluation, or added its finalizers."""
    return bool(own_finalizers(obj) or field(obj.body, "status.evaluationTime"))


def conditions(obj: Object, now: datetime, reason: str, message: str, *, evaluated: bool = False) -> list[Condition]:
    """The conditions that the status should have. Other controllers' conditions stay."""
    current, generation = read(obj), field(obj.body, "metadata.generation") or 0
    status, ready = _READY_STATUS.get(reason, "False"), current.condition("Ready")
    since = ready.last_transition_time if ready and ready.status == status else now
    wanted = [Condition("Ready", status, reason, clip(message, _MAX_MESSAGE), since, generation)]
    if evaluated:
        wanted.append(Condition("Evaluated", "True", "Evaluated", "The last evaluation", now, generation))
    return wanted + [other for other in current.conditions if other.type not in ("Ready", "Evaluated", COMMITTED)]


def committed(obj: Object, now: datetime, message: str, release: str) -> list[Condition]:
    """The conditions once a teardown is decided on. `Committed` records the release's name: no field can."""
    ready, *others = conditions(obj, now, "Terminating", message)
    reason = "HelmRelease" if release else "NoHelmRelease"
    return [ready, Condition(COMMITTED, "True", reason, release, now, ready.observed_generation), *others]


def patch(wanted: list[Condition], targets: list[Json] | None = None, evaluation_time: datetime | None = None) -> Json:
    """The status as a merge patch. Without `targets` and `evaluation_time`, it clears an evaluation's record."""
    body: Json = msgspec.to_builtins({"conditions": wanted, "evaluationTime": evaluation_time})
    return body | {"targets": targets}
