"""Whether restoring an object could set off a ConditionalTTL that is in the cluster."""

from datetime import datetime

from sweeper.backups.saved import SavedObject
from sweeper.decide.conditional import spec
from sweeper.decide.expiry import kept_until
from sweeper.model.conditional_ttl import TargetReference
from sweeper.model.durations import parse_duration
from sweeper.model.objects import Object
from sweeper.model.resources import group_kind
from sweeper.model.times import after
from sweeper.model.verdict import Finding


def waits_for(conditional: Object, saved: SavedObject) -> datetime | None:
    """If the object is a target or the release of a ConditionalTTL, return the earliest time at which that can act.

    A target that is only evaluated counts too: while it is missing, none of the other targets is deleted.
    """
    if conditional.terminating_since or not conditional.created:  # A teardown under way deletes only recorded UIDs.
        return None
    try:
        wanted = spec.parse(conditional)
        is_its_release = bool(saved.record_of) and saved.record_of == spec.release_to_uninstall(wanted)
        if not (is_its_release or any(_selects(target.reference, saved) for target in wanted.targets)):
            return None
        deadline = after(conditional.created, parse_duration(wanted.ttl))
        return max(deadline, kept_until(conditional) or deadline)
    except (Finding, ValueError):  # An invalid ConditionalTTL deletes nothing.
        return None


def _selects(reference: TargetReference, saved: SavedObject) -> bool:
    if group_kind(reference.api_version, reference.kind).lower() != saved.type.lower():
        return False
    if reference.name is not None:
        return reference.name == saved.obj.name
    return reference.label_selector is not None and reference.label_selector.selector().matches(saved.obj.labels)
