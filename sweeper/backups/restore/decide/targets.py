"""Whether restoring an object could set off a ConditionalTTL that is in the cluster."""

from datetime import datetime

from sweeper.backups.saved import SavedObject, types_made_by
from sweeper.decide.conditional import spec
from sweeper.decide.expiry import kept_until
from sweeper.model.conditional_ttl import TargetReference
from sweeper.model.durations import parse_duration
from sweeper.model.objects import Object
from sweeper.model.resources import group_kind
from sweeper.model.times import after
from sweeper.model.verdict import Finding


def waits_for(conditional: Object, saved: SavedObject) -> datetime | None:
    """If the object brings a target or the release of a ConditionalTTL, return the earliest time that this can act.

    A target that is only evaluated counts too: while it is missing, none of the other targets is deleted.
    """
    if conditional.terminating_since or not conditional.created:  # A teardown under way deletes only recorded UIDs.
        return None
    try:
        wanted = spec.parse(conditional)
        is_its_release = bool(saved.record_of) and saved.record_of == spec.release_to_uninstall(wanted)
        references = (target.reference for target in wanted.targets)
        if not (is_its_release or any(_selects(each, saved) or _may_be_made_for(each, saved) for each in references)):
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


def _may_be_made_for(reference: TargetReference, saved: SavedObject) -> bool:
    """Whether a controller may make the target once the object is back. Such a target is named after it."""
    name, resource = saved.obj.name, saved.obj.resource
    if not (resource.built_in or resource.has_own_ttl):  # An operator can make any kind.
        selector = reference.label_selector.selector().text if reference.label_selector else ""
        return name in (reference.name or selector)
    is_made = group_kind(reference.api_version, reference.kind).lower() in map(str.lower, types_made_by(saved.type))
    return is_made and (reference.name is None or name in reference.name)
