"""The oracle's model of copied TTLs: which ones are surely an owner's, and which ones the sweeper may take for that."""

from tests.generated.oracle import rules
from tests.generated.oracle.objects import JANITOR, OPERATOR
from tests.harness.kube import TTL

_EDITORS = {"sweeper", "kubectl-label", "kubectl-annotate", "kubectl-edit"}
"""The field managers that never make an object."""


def surely_has_one(dump, obj, can_read):
    def are_there(owners):
        return all(can_read(above) and not above.is_terminating for above in owners)

    if TTL not in obj.labels:
        return False
    controllers, owners = dump.controllers_of(obj), dump.owners_above(obj)
    if controllers and are_there(controllers):
        original = controllers[-1 if obj.kind == "Pod" else 0]
        if original.labels.get(TTL) == obj.labels[TTL] or (obj.kind != "Pod" and is_relabelled_since(original, obj)):
            return True
    return OPERATOR in obj.writes_of(TTL) and are_there(owners) and bool(_makers(owners) - {OPERATOR})


def may_have_one(dump, obj):
    def marks(one):
        return one.labels.get(TTL) or one.annotations.get(JANITOR) or rules.MARK in one.labels

    if obj.kind in ("Endpoints", "ReplicaSet"):
        return True
    for controller in dump.controllers_of(obj):
        if marks(controller) == marks(obj) or may_be_relabelled_since(controller, obj):
            return True
    # Whichever client wrote both may be an operator, unless it made all the owners too.
    writers = obj.writes_of(TTL, JANITOR).keys() & obj.writes_of("ownerReferences").keys()
    return bool(writers and _makers(dump.owners_above(obj)) - writers)


def may_be_relabelled_since(original, obj):
    return any(not time or time > _created(obj) for time in original.writes_of(TTL, JANITOR).values())


def is_relabelled_since(original, obj):
    by_hand = (time or "" for manager, time in obj.writes_of(TTL).items() if manager.startswith("kubectl"))
    return (original.writes_of(TTL).get("kubectl-label") or "") > max([_created(obj), *by_hand])


def _makers(objects):
    entries = (entry for obj in objects for entry in obj.metadata.get("managedFields", ()))
    return {entry["manager"] for entry in entries if "subresource" not in entry} - _EDITORS


def _created(obj):
    return obj.metadata["creationTimestamp"]
