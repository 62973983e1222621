"""An object as a rule sees it: without the marks and warnings that the sweeper has recorded on it.

A rule such as `!has(object.metadata.labels)` would otherwise stop matching once it had marked the object.
"""

from msgspec.structs import replace

from sweeper.model import keys
from sweeper.model.objects import Json, Object
from sweeper.model.resources import DEPLOYMENTS

_ANNOTATIONS = frozenset([keys.RULE, keys.MARKED_AT, keys.WARNED, keys.WARNED_TO, keys.WARNED_AT])
_FIELD_MANAGER = "sweeper"


def labels_for_rules(obj: Object) -> dict[str, str]:
    if keys.EXPIRES not in obj.labels:
        return obj.labels
    return {key: value for key, value in obj.labels.items() if key != keys.EXPIRES}


def without_bookkeeping(obj: Object) -> Object:
    """The object for a rule's expressions. It shares its cached `results` with the original."""
    if (read := obj.body or obj.head) is None or (cleaned := _cleaned(read, obj)) is read:
        return obj
    return replace(obj, body=cleaned) if obj.body else replace(obj, head=cleaned)


def _cleaned(document: Json, obj: Object) -> Json:
    metadata = document["metadata"]
    labels, annotations, managers = metadata.get("labels"), metadata.get("annotations"), metadata.get("managedFields")
    changed: Json = {}
    if isinstance(labels, dict) and keys.EXPIRES in labels:
        changed["labels"] = {key: value for key, value in labels.items() if key != keys.EXPIRES}
    if isinstance(annotations, dict) and not _ANNOTATIONS.isdisjoint(annotations):
        changed["annotations"] = {key: value for key, value in annotations.items() if key not in _ANNOTATIONS}
    if isinstance(managers, list):
        others = [entry for entry in managers if not _is_caused_by_us(entry, obj)]
        if len(others) < len(managers):
            changed["managedFields"] = others
    return _with_metadata(document, changed) if changed else document


def without_expectation(document: Json) -> Json:
    """The document without `sweeper/expect`. A test manifest stands for a real object, which has no such annotation."""
    annotations = document["metadata"].get("annotations") or {}
    others = {key: value for key, value in annotations.items() if key != keys.EXPECT}
    return _with_metadata(document, {"annotations": others})


def _with_metadata(document: Json, changed: Json) -> Json:
    # The API server leaves out an empty map, so has() must be false for one that had only bookkeeping.
    return document | {
        "metadata": {key: part for key, part in (document["metadata"] | changed).items() if part or key not in changed}
    }


def _is_caused_by_us(entry: object, obj: Object) -> bool:
    """Whether the sweeper's writes change this entry of `managedFields`.

    A new annotation raises a Deployment's `generation`, and its controller then writes the status.
    """
    return isinstance(entry, dict) and (
        entry.get("manager") == _FIELD_MANAGER
        or (obj.resource.name == DEPLOYMENTS and entry.get("subresource") == "status")
    )
