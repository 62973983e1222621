"""Keeps `helm rollback` from bringing forward the deletion of a release's objects.

A rollback gives each object the labels and annotations of an old manifest. The record of the revision before it still
has the ones that it replaced. Those count too, until the release is next deployed.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.config.selection import text_read_by
from sweeper.decide.cascade.helm_record import SPEC_ABOUT_DELETION, Rendered, is_rollback, rendered_in
from sweeper.decide.cascade.lineage import records_by_release
from sweeper.decide.expiry import Expiry, kept_until, postponed
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.world import World, cached, gather
from sweeper.model import helm, keys
from sweeper.model.objects import Object, describe
from sweeper.model.verdict import Finding

_FIRST_THAT_CAN_UNDO = 3
"""Revision 2 can only go back to the one that is there already."""
_WHAT_IS_DELETED = (keys.PROPAGATION, helm.RESOURCE_POLICY)


class _Undone(NamedTuple):
    """What one rollback has changed on one object."""

    before: Rendered
    after: Rendered

    def taken_back_on(self, obj: Object) -> Object:
        """The object without these changes, except for those that someone has overwritten since."""
        labels = _taken_back(obj.labels, self.before.labels, self.after.labels)
        annotations = _taken_back(obj.annotations, self.before.annotations, self.after.annotations)
        return replace(obj, labels=labels, annotations=annotations)


_ByObject = dict[tuple[str, str, str], list[_Undone]]
"""By kind, namespace and name."""


def despite_rollback(
    expiry: Expiry, obj: Object, expiry_for: Callable[[Object], Expiry | None], world: World
) -> Expiry:
    """The expiry of a release's object, with the latest deadline that it had before a rollback."""
    try:
        for change in _changes_to(obj, world):
            theirs = expiry_for(earlier := change.taken_back_on(obj))
            is_alike = theirs and (theirs.source, theirs.parent) == (expiry.source, expiry.parent)
            if not (theirs and is_alike and (later := postponed(earlier, world, theirs.deadline))):
                raise _doubt("its TTL, or the rule that matches it")
            if expiry.source == "rule" and (key := _changed_key(earlier, obj, text_read_by(world.config.rules))):
                raise _doubt(f"its {key}, which a rule looks at")
            expiry = replace(expiry, deadline=max(later, expiry.deadline or later))
    except Finding as finding:
        doubt = finding.with_traceback(None) if finding.state == "held" else _doubt("a time that cannot be read")
        return replace(expiry, finding=expiry.finding or doubt)
    return expiry


def hold(obj: Object, world: World) -> Finding | None:
    """Holds an object, or a Namespace with an object, from which a rollback has taken a reason to keep it."""
    try:
        for change in _changes_to(obj, world):
            if lost := _lost_protection(change, obj, world):
                return _doubt(f"its {lost}")
        return next(_holds_on_contents(obj, world), None) if obj.is_namespace else None
    except Finding as failed_read:
        return failed_read.with_traceback(None)


def _holds_on_contents(namespace: Object, world: World) -> Iterator[Finding]:
    for by_object in gather(lambda name: _undone_in(world, namespace.name, name), _releases(world, namespace.name)):
        for (kind, home, name), changes in by_object.items():
            for change in changes if home == namespace.name else ():
                as_left = replace(namespace, labels=change.after.labels, annotations=change.after.annotations)
                if lost := _lost_protection(change, as_left, world):
                    yield _doubt(f"the {lost} of {describe(kind, home, name)}")


def _lost_protection(change: _Undone, obj: Object, world: World) -> str | None:
    """The label, annotation or field that kept the object or its dependents, or may have."""
    earlier = change.taken_back_on(obj)
    if earlier.is_kept and not obj.is_kept:
        return keys.KEEP
    with suppress(Finding):
        if (until := kept_until(earlier)) and until > max(kept_until(obj) or world.now, world.now):
            return keys.KEEP_UNTIL
    if change.before.spec != change.after.spec and not obj.is_namespace:
        return SPEC_ABOUT_DELETION[obj.resource.kind]
    changed = (key for key in _WHAT_IS_DELETED if earlier.annotations.get(key) != obj.annotations.get(key))
    return next(changed, None) or _changed_key(earlier, obj, text_read_by(world.config.holds))


def _changed_key(earlier: Object, obj: Object, looked_at: str) -> str | None:
    changed = (earlier.labels.items() ^ obj.labels.items()) | (earlier.annotations.items() ^ obj.annotations.items())
    return min((key for key, _ in changed if key in looked_at), default=None)


def _doubt(what: str) -> Finding:
    return Finding("held", "KeepUnknown", f"helm rollback has changed {what}: deploy again, or delete it by hand")


def _changes_to(obj: Object, world: World) -> list[_Undone]:
    if obj.controlled or not (release := helm.release_named_by(obj)):
        return []
    return _undone_in(world, *release).get((obj.resource.kind, obj.namespace or release[0], obj.name), [])


def _taken_back(live: dict[str, str], before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    as_left = {key for key in {*before, *after} if live.get(key) == after.get(key)}
    others = {key: value for key, value in live.items() if key not in as_left}
    return others | {key: value for key, value in before.items() if key in as_left}


@cached
def _releases(world: World, namespace: str) -> dict[str, list[Object]]:
    """The records of each release in the namespace, by its name. Raises a Finding if they cannot be listed."""
    releases, failures = records_by_release(world, namespace)
    if unread := hold_for(world, Purpose.EXTENSION, failures, "a rollback of a Helm release may have changed it"):
        raise unread
    return {name: records for (_, name), records in releases.items()}


@cached
def _undone_in(world: World, namespace: str, release: str) -> _ByObject:
    """What the rollbacks since the release's last successful deploy have changed."""
    undone: _ByObject = {}
    last: Object | None = None
    for later, earlier in pairwise(reversed(_releases(world, namespace).get(release, []))):
        if helm.revision_number(later) >= _FIRST_THAT_CAN_UNDO and is_rollback(later, world):
            after, before = gather(lambda record: rendered_in(record, world), [last := last or later, earlier])
            for key in after.keys() & before.keys():
                if before[key] != after[key]:
                    undone.setdefault(key, []).append(_Undone(before[key], after[key]))
        elif not later.labels.get("status", "").startswith(("failed", "pending")):
            break
    return undone
