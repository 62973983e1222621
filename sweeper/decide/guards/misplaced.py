"""Refuses a label written as an annotation, or the reverse: it was meant to spare the object, and would not."""

from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.verdict import Finding


def require_well_placed(obj: Object) -> None:
    if keys.KEEP in obj.annotations:
        raise _misplaced(keys.KEEP, "annotations", "labels")
    for key in (keys.KEEP_UNTIL, keys.RENEWED_AT):
        if key in obj.labels:
            raise _misplaced(key, "labels", "annotations, with a time such as 2027-01-31T15:30:00Z")


def _misplaced(key: str, place: str, right_place: str) -> Finding:
    problem = f"{key} is under {place}, where it does nothing: move it to {right_place}"
    return Finding("invalid", "InvalidAnnotation", problem)
