"""`status.targets`: the record of what a teardown may delete."""

from collections.abc import Callable, Sequence

import msgspec

from sweeper.decide.conditional.evaluation import Resolved
from sweeper.model.objects import Json, Object, is_list, redacted
from sweeper.model.verdict import Finding

_MAX_OBJECT = 1_200_000  # bytes; etcd refuses an object of about 1.5 MB


def record(obj: Object, resolved: Sequence[Resolved]) -> list[Json] | None:
    """The value for `status.targets`, with as much of each target's state as fits into one object."""
    room = _MAX_OBJECT - len(msgspec.json.encode((obj.body or {}) | {"status": None}))
    forms: tuple[Callable[[Resolved], Json | None], ...] = (
        lambda found: redacted(found.state),
        lambda found: _identities(found.state),
        lambda found: _identities(found.state) if found.target.delete else None,
    )
    for form in forms:
        targets = [
            {
                "name": found.target.name,
                "delete": found.target.delete,
                "includeWhenEvaluating": found.target.include_when_evaluating,
            }
            | ({"state": state} if (state := form(found)) else {})
            for found in resolved
        ]
        if len(msgspec.json.encode(targets)) <= room:
            return targets or None
    count = sum(len(found.objects) for found in resolved if found.target.delete)
    problem = f"{count} objects to delete are too many to record in one status: split them over several ConditionalTTLs"
    raise Finding("invalid", "TargetResolveError", f"Error resolving targets: {problem}")


def _identities(state: Json) -> Json:
    head = {"apiVersion": state.get("apiVersion"), "kind": state.get("kind")}
    if is_list(state):
        return head | {"items": [_identities(item) for item in state["items"]]}
    return head | {
        "metadata": {key: value for key, value in state["metadata"].items() if key in ("name", "namespace", "uid")}
    }
