"""An object as a rule sees it: without what the sweeper has written on it, in a pass, an extension or a restore.

A rule such as `!has(object.metadata.labels)` would otherwise stop matching once it had marked the object.
"""

from msgspec.structs import replace

from sweeper.model import keys, record_labels
from sweeper.model.objects import Json, Object
from sweeper.model.resources import DEPLOYMENTS
from sweeper.model.stamps import stamped_time

LABELS = frozenset([keys.EXPIRES, keys.EXTENDED, keys.FORMER_TTL, keys.ROLLED_BACK, *record_labels.KEYS])
_ANNOTATIONS = frozenset(
    [keys.RULE, keys.MARKED_AT, keys.WARNED, keys.WARNED_TO, keys.WARNED_AT, keys.KEEP_UNTIL, keys.CREATED_AT]
)
_FIELD_MANAGER = "sweeper"


def labels_for_rules(obj: Object) -> dict[str, str]:
    if LABELS.isdisjoint(obj.labels):
        return obj.labels
    return {key: value for key, value in obj.labels.items() if key not in LABELS}


def is_our_event(obj: Object) -> bool:
    return obj.resource.kind == "Event" and keys.EVENT_REASON in obj.labels


def without_bookkeeping(obj: Object) -> Object:
    """The object for a rule's expressions. It shares its cached `results` with the original."""
    if (read := obj.body or obj.head) is None or (cleaned := _cleaned(read, obj)) is read:
        return obj
    return replace(obj, body=cleaned) if obj.body else replace(obj, head=cleaned)


def _cleaned(document: Json, obj: Object) -> Json:
    metadata = document["metadata"]
    changed: Json = {}
    for part, ours in (("labels", LABELS), ("annotations", _ANNOTATIONS)):
        if isinstance(values := metadata.get(part), dict) and not ours.isdisjoint(values):
            changed[part] = {key: value for key, value in values.items() if key not in ours}
    if keys.IN_USE in obj.finalizers:
        changed["finalizers"] = [name for name in obj.finalizers if name != keys.IN_USE]
    if isinstance(managers := metadata.get("managedFields"), list):
        others = [entry for entry in managers if not _is_caused_by_us(entry, obj)]
        if len(others) < len(managers):
            changed["managedFields"] = [*_restore_entry(metadata, obj), *others]
    return _with_metadata(document, changed) if changed else document


def _restore_entry(metadata: Json, obj: Object) -> list[Json]:
    """A restore created the object, so it counts as a write. The real entry's time moves with each mark and warning."""
    if not stamped_time(obj, keys.CREATED_AT):
        return []
    entry = {"manager": _FIELD_MANAGER, "operation": "Update", "apiVersion": obj.resource.api_version}
    return [entry | {"time": metadata.get("creationTimestamp"), "fieldsType": "FieldsV1", "fieldsV1": {}}]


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
