"""Edits as merge patches, and the test whether an object shows an edit."""

from collections.abc import Sequence

from sweeper.model.objects import Json, Object, field
from sweeper.model.verdict import Edit


def merge_patch(obj: Object, edits: Sequence[Edit]) -> Json:
    if edits[0].status:
        return {"status": edits[0].status}
    metadata: Json = {}
    for edit in edits:
        for part, values in (("labels", edit.labels), ("annotations", edit.annotations)):
            if values:
                metadata.setdefault(part, {}).update(values)
        if edit.add_finalizers or edit.remove_finalizers:
            present = metadata.get("finalizers", obj.finalizers)
            metadata["finalizers"] = [it for it in (*present, *edit.add_finalizers) if it not in edit.remove_finalizers]
    return {"metadata": metadata}


def is_made(edit: Edit, obj: Object | None) -> bool:
    """`obj` is None if it is gone, which only the loss of a finalizer can cause."""
    if obj is None:
        return bool(edit.remove_finalizers)
    status = field(obj.body, "status") or {}
    return (
        all(obj.labels.get(key) == value for key, value in edit.labels.items())
        and all(obj.annotations.get(key) == value for key, value in edit.annotations.items())
        and all(status.get(key) == value for key, value in (edit.status or {}).items())
        and set(obj.finalizers).issuperset(edit.add_finalizers)
        and set(obj.finalizers).isdisjoint(edit.remove_finalizers)
    )
