"""An object as a rule sees it: without the marks and warnings that the sweeper has recorded on it.

A rule such as `!has(object.metadata.labels)` would otherwise stop matching once it had marked the object.
"""

from msgspec.structs import replace

from sweeper.model import keys
from sweeper.model.objects import Json, Object

_ANNOTATIONS = frozenset([keys.RULE, keys.MARKED_AT, keys.WARNED, keys.WARNED_TO, keys.WARNED_AT])
_FIELD_MANAGER = "sweeper"


def labels_for_rules(obj: Object) -> dict[str, str]:
    if keys.EXPIRES not in obj.labels:
        return obj.labels
    return {key: value for key, value in obj.labels.items() if key != keys.EXPIRES}


def without_bookkeeping(obj: Object) -> Object:
    """The object for a rule's expressions. It shares its cached `results` with the original."""
    if obj.body is not None:
        return replace(obj, body=_cleaned(obj.body))
    return obj if obj.head is None else replace(obj, head=_cleaned(obj.head))


def _cleaned(document: Json) -> Json:
    metadata = document["metadata"]
    labels, annotations, managers = metadata.get("labels"), metadata.get("annotations"), metadata.get("managedFields")
    changed: Json = {}
    if isinstance(labels, dict) and keys.EXPIRES in labels:
        changed["labels"] = {key: value for key, value in labels.items() if key != keys.EXPIRES}
    if isinstance(annotations, dict) and not _ANNOTATIONS.isdisjoint(annotations):
        changed["annotations"] = {key: value for key, value in annotations.items() if key not in _ANNOTATIONS}
    if isinstance(managers, list) and any(map(_is_ours, managers)):
        changed["managedFields"] = [entry for entry in managers if not _is_ours(entry)]
    if not changed:
        return document
    # The API server leaves out an empty map, so has() must be false for one that had only bookkeeping.
    return document | {
        "metadata": {key: part for key, part in (metadata | changed).items() if part or key not in changed}
    }


def _is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and entry.get("manager") == _FIELD_MANAGER
