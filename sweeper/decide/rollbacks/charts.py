"""Keeps `helm rollback` from bringing forward the deletion of a release's objects.

A rollback gives each object the labels and annotations of an old manifest. Until the next successful deploy, the object
is therefore also judged as each revision has rendered it, from the last successful deploy on. Failed revisions count
too, since nothing says how much of them Helm has applied.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from sweeper.config.selection import text_read_by
from sweeper.decide.cascade.deployers import releases_in
from sweeper.decide.cascade.helm_record import (
    OBJECT_IN_DOUBT,
    SPEC_ABOUT_DELETION,
    Rendered,
    origin_for_its_objects,
    rendered_in,
)
from sweeper.decide.cascade.lineage import records_by_release
from sweeper.decide.expiry import STAY_KEYS, Expiry, kept_until, own_ttl, postponed
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.world import World, cached, gather
from sweeper.model import helm, keys
from sweeper.model.objects import Object, TtlWrite, describe
from sweeper.model.verdict import Finding

_FIRST_THAT_CAN_UNDO = 3
"""Revision 2 can only be a rollback to revision 1, which changes nothing."""


class _Doubt(Finding):
    """Says that a rollback may have changed something. Any other Finding here is about a failed read."""


def despite_rollback(
    expiry: Expiry, obj: Object, expiry_for: Callable[[Object], Expiry | None], world: World, *, is_near: bool
) -> Expiry:
    """The expiry of a release's object, with the latest deadline that it had before a rollback.

    A failed read holds it only if its deadline `is_near`.
    """
    try:
        for version in other_versions(obj, world):
            theirs = expiry_for(_with_start(version, obj, world))
            is_alike = theirs and (theirs.source, theirs.parent) == (expiry.source, expiry.parent)
            if not (theirs and is_alike and (later := postponed(version, world, theirs.deadline))):
                raise _doubt("its TTL, or the rule that matches it")
            if expiry.source == "rule" and (key := _changed_key(version, obj, text_read_by(world.config.rules))):
                raise _doubt(f"its {key}, which a rule looks at")
            expiry = replace(expiry, deadline=max(later, expiry.deadline or later))
    except Finding as finding:
        if not (is_near or isinstance(finding, _Doubt)):
            return expiry
        doubt = finding.without_frames() if finding.state == "held" else _doubt("a time that cannot be read")
        return replace(expiry, finding=expiry.finding or doubt)
    return expiry


def hold(obj: Object, world: World) -> Finding | None:
    """Holds an object from which a rollback has taken a reason to keep it or its dependents."""
    try:
        renderings = _renderings_of(obj, world)
    except Finding as unknown:
        return unknown.without_frames()
    if len({rendered.spec for rendered in renderings}) > 1:
        return _doubt(f"its {SPEC_ABOUT_DELETION[obj.resource.kind]}")
    lost = _first(_lost_protection(version, obj, world) for version in other_versions(obj, world))
    return _doubt(f"its {lost}") if lost else None


def hold_inside(namespace: Object, world: World, *, is_under_a_rule: bool) -> Finding | None:
    """Holds what is in a Namespace from which a rollback has taken a reason to keep its contents."""

    def lost(version: Object) -> str | None:
        looked_at = text_read_by([*world.config.holds, *(world.config.rules if is_under_a_rule else ())])
        return keys.KEEP if version.is_kept else _changed_key(version, namespace, looked_at)

    return _hold_for(namespace, lost, world)


def hold_below(deployer: Object, world: World) -> Finding | None:
    """Holds what has been deployed by an object from which a rollback has taken its keep label or extension."""
    return _hold_for(deployer, lambda version: _lost_keep(version, deployer, world), world)


def _hold_for(other: Object, lost: Callable[[Object], str | None], world: World) -> Finding | None:
    try:
        key = _first(map(lost, other_versions(other, world)))
    except Finding as unknown:
        return unknown.prefixed(f"{other} may have to keep it:", [other])
    return _doubt(f"the {key} of {other}", naming=[other]) if key else None


def hold_on_release(record: Object, world: World) -> Finding | None:
    """Holds an uninstall that would leave an object behind, and delete the only record of its later deadline."""
    try:
        by_object = _renderings_in(world, record.namespace, record.labels.get("name", ""))
    except Finding as unknown:
        return unknown.without_frames()
    postponements = (keys.RENEWED, *world.config.renew_from)
    policy = text_read_by([*world.config.rules, *world.config.holds])
    for name, renderings in by_object.items():
        versions = [replace(record, labels=each.labels, annotations=each.annotations) for each in renderings]
        is_left = any(helm.RESOURCE_POLICY in version.annotations for version in versions)
        ttls = [key for version in versions for key in own_ttl(version, world)]
        can_expire = ttls or world.config.rules
        looked_at = "\n".join([*ttls, *(postponements if can_expire else ()), *STAY_KEYS, policy])
        if is_left and (key := _first(_changed_key(version, versions[0], looked_at) for version in versions)):
            return _doubt(f"the {key} of {describe(*name)}, which an uninstall would leave")
    return None


def _with_start(version: Object, obj: Object, world: World) -> Object:
    """An earlier duration may have counted from any upgrade. If the rollback erased that time, its own stands in."""
    ttls, release = own_ttl(version, world), helm.release_named_by(obj)
    if obj.ttl_writes or ttls == own_ttl(obj, world) or not release:
        return version
    time = _revisions_in_doubt(_stored_in(world, *release), release[1], world)[-1].created or world.today
    return replace(version, ttl_writes=tuple(TtlWrite(key, time, is_edit=True) for key in ttls))


def _lost_keep(version: Object, obj: Object, world: World) -> str | None:
    if version.is_kept and not obj.is_kept:
        return keys.KEEP
    with suppress(Finding):
        if (until := kept_until(version)) and until > max(kept_until(obj) or world.now, world.now):
            return keys.KEEP_UNTIL
    return None


def _lost_protection(version: Object, obj: Object, world: World) -> str | None:
    """The key of a label or annotation that kept the object or its dependents, or may have."""
    if lost := _lost_keep(version, obj, world):
        return lost
    for key in (keys.PROPAGATION, helm.RESOURCE_POLICY):
        if version.annotations.get(key) not in (None, obj.annotations.get(key)):
            return key
    return _changed_key(version, obj, text_read_by(world.config.holds))


def _changed_key(version: Object, obj: Object, looked_at: str) -> str | None:
    changed = (version.labels.items() ^ obj.labels.items()) | (version.annotations.items() ^ obj.annotations.items())
    return min((key for key, _ in changed if key in looked_at), default=None)


def _first(found: Iterator[str | None]) -> str | None:
    return next(filter(None, found), None)


def _doubt(what: str, naming: Sequence[Object] = ()) -> Finding:
    message = f"helm rollback may have changed {what}: deploy again, or delete it by hand"
    return _Doubt("held", "KeepUnknown", message, naming=naming)


def other_versions(obj: Object, world: World) -> Iterator[Object]:
    """The object as each revision in doubt has it. A value that is from none of them was set by hand, and stays."""
    renderings = _renderings_of(obj, world)

    def overlaid(live: dict[str, str], given: list[dict[str, str]]) -> Iterator[dict[str, str]]:
        helms = {key for each in given for key in each if any(other.get(key) == live.get(key) for other in given)}
        others = {key: value for key, value in live.items() if key not in helms}
        return (others | {key: value for key, value in each.items() if key in helms} for each in given)

    all_labels = overlaid(obj.labels, [rendered.labels for rendered in renderings])
    all_annotations = overlaid(obj.annotations, [rendered.annotations for rendered in renderings])
    for labels, annotations in zip(all_labels, all_annotations, strict=True):
        if (labels, annotations) != (obj.labels, obj.annotations):
            yield replace(obj, labels=labels, annotations=annotations)


def _renderings_of(obj: Object, world: World) -> Sequence[Rendered]:
    if obj.controlled or not (release := helm.release_named_by(obj)):
        return ()
    by_object = _renderings_in(world, _stored_in(world, *release), release[1])
    return by_object.get((obj.resource.kind, obj.namespace or release[0], obj.name), ())


@cached
def _stored_in(world: World, namespace: str, release: str) -> str:
    """The namespace of the records of a release that was installed in `namespace`. Flux can use another one."""
    releases, failures = records_by_release(world, namespace)
    if failures or (namespace, release) in releases:
        return namespace
    everywhere = releases_in(world, None)
    if unread := hold_for(world, Purpose.EXTENSION, everywhere.failures, OBJECT_IN_DOUBT):
        raise unread
    namesakes = (newest for newest in everywhere.objects if newest.labels.get("name") == release)
    records = [newest for newest in namesakes if helm.revision_number(newest) >= _FIRST_THAT_CAN_UNDO]
    origins = zip(records, gather(lambda newest: origin_for_its_objects(newest, world), records), strict=True)
    return next((newest.namespace for newest, origin in origins if origin and origin.namespace == namespace), namespace)


@cached
def _renderings_in(world: World, namespace: str, release: str) -> dict[tuple[str, str, str], list[Rendered]]:
    """By kind, namespace and name. Raises a Finding if they cannot be read."""
    by_object: dict[tuple[str, str, str], list[Rendered]] = {}
    for manifest in gather(lambda record: rendered_in(record, world), _revisions_in_doubt(namespace, release, world)):
        if manifest is None:
            raise _doubt(f"it, and a record of the release {release} cannot be read")
        for name, rendered in manifest.items():
            if rendered not in by_object.setdefault(name, []):
                by_object[name].append(rendered)
    return by_object


def _revisions_in_doubt(namespace: str, release: str, world: World) -> Sequence[Object]:
    """The last successful install or upgrade and all revisions since, if one of those is a rollback."""
    releases, failures = records_by_release(world, namespace)
    if unread := hold_for(world, Purpose.EXTENSION, failures, OBJECT_IN_DOUBT):
        raise unread
    records, was_rolled_back = releases.get((namespace, release), []), False
    if not records or helm.revision_number(records[-1]) < _FIRST_THAT_CAN_UNDO:
        return ()
    for index, record in reversed(list(enumerate(records))):
        origin = origin_for_its_objects(record, world)
        if not origin or origin.is_successful_deploy:
            return records[index:] if was_rolled_back else ()
        was_rolled_back |= origin.is_rollback
    if was_rolled_back and helm.revision_number(records[0]) > 1:
        raise _doubt(f"it, and the last deploy of the release {release} is no longer in its history")
    return records if was_rolled_back else ()
