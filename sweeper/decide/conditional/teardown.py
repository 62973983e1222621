"""What a teardown deletes: when it begins, and when a later pass resumes it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from sweeper.decide import guards
from sweeper.decide.cascade.uninstall import revisions_of
from sweeper.decide.conditional import spec, status
from sweeper.decide.conditional.evaluation import UNMET, Resolved, is_still_met
from sweeper.decide.conditional.record import record
from sweeper.decide.deletion import deletion, propagation_policy
from sweeper.decide.failed_reads import Purpose, ask_or_hold
from sweeper.decide.helm import history, releases
from sweeper.decide.terminating import terminating
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.conditional_ttl import RecordedTarget, Spec, Status
from sweeper.model.helm import revision_number
from sweeper.model.objects import Object, field, is_list, is_path_segment, redacted
from sweeper.model.report import Item, identity
from sweeper.model.resources import Resource
from sweeper.model.selector import Selector
from sweeper.model.times import after, rfc3339
from sweeper.model.verdict import Deletion, Finding, Teardown, Uninstall

MET = "Targets resolved and conditions met"
LIMIT_TENANTS = ("resourcequotas", "limitranges", "roles", "rolebindings")
"""The chart's admission policy asks for the right to delete these, but only where the spec names them."""


class Disarmed(Finding):
    """The teardown is given up: the sweeper takes its finalizers off, and deletes nothing more."""


def begin(obj: Object, item: Item, checked: spec.Checked, resolved: Sequence[Resolved], world: World) -> Teardown:
    if hold := guards.hold_on(obj, world):  # A held ConditionalTTL needs no lookup of its release.
        raise hold
    item = item.with_state("due", "Terminating", MET)
    name = spec.release_to_uninstall(checked.spec)
    found = (found for lookup in resolved if lookup.target.delete for found in lookup.objects)
    targets = _deletions(found, obj, name, item, world)
    release, evaluated_at = None, world.now
    if name and (revisions := _revisions(name, obj, world)):
        release = _uninstall(name, revisions, obj, item, evaluated_at, world)
        if release.hook_names and any(it.obj.is_namespace and it.obj.name == obj.namespace for it in targets):
            problem = f"its own Namespace is a target, so the delete hooks of the Helm release {name} could not run"
            raise Finding("held", "HelmUnsafe", f"{problem}: give the Namespace a TTL instead")
        # A later pass spares a release that is newer than the evaluation. This one may be newer than the pass's start.
        evaluated_at = max(evaluated_at, releases.installed_at(revisions, world, release.user))
    conditions = status.committed(obj, world.now, MET, release.release if release else "")
    commitment = status.patch(conditions, record(obj, resolved), evaluated_at)
    shown = [lookup for lookup in resolved if lookup.target.include_when_evaluating and checked.conditions.texts]
    return Teardown(
        obj,
        item,
        commitment,
        targets,
        release,
        spec.sink(checked.spec, world),
        disarmed=status.patch(status.conditions(obj, world.now, "WaitingForConditions", UNMET)),
        lookups=tuple(lookup.query for lookup in resolved),
        evaluated=tuple(lookup.query for lookup in shown),
        is_still_met=partial(is_still_met, checked.conditions, shown),
    )


def resume(obj: Object, item: Item, world: World) -> Teardown:
    """What is left of a teardown that has begun. Nothing is evaluated again: only what its record covers goes."""
    if not status.own_finalizers(obj):
        raise terminating(obj, world)
    current = status.read(obj)
    if not current.evaluation_time:
        remark = "no evaluation is on record, so its teardown finalizers come off and nothing is torn down"
        raise Disarmed("terminating", "Terminating", terminating(obj, world, remark).message)
    last_try = _waited_long_enough(obj, world)
    try:
        item = item.with_state("due", "Terminating", "its teardown is unfinished")
        return replace(_remaining(obj, item, current, current.evaluation_time, world), last_try=last_try)
    except Finding as obstacle:
        if last_try:
            raise Disarmed("failed", "Abandoned", f"{obstacle.message}; abandoned, so its Namespace can go") from None
        raise


def _remaining(obj: Object, item: Item, current: Status, evaluated_at: datetime, world: World) -> Teardown:
    if hold := guards.hold_on(obj, world, role="resumed"):
        raise hold
    wanted = spec.parse(obj)
    name = _committed_release(wanted, current) if keys.RELEASE_FINALIZER in obj.finalizers else None
    targets: tuple[Deletion, ...] = ()
    if keys.TARGET_FINALIZER in obj.finalizers:
        for target in wanted.targets:
            spec.selector_of(target, world)
        survivors = (
            survivor
            for target in current.targets or ()
            for survivor in _survivors(target, obj, wanted, evaluated_at, world)
        )
        targets = _deletions(survivors, obj, name, item, world)
    release = None
    if name:
        revisions, user = _revisions(name, obj, world), world.config.tenants.user(obj.namespace)
        if revisions and releases.installed_at(revisions, world, user).replace(microsecond=0) <= evaluated_at:
            release = _uninstall(name, revisions, obj, item, evaluated_at, world)
    # VTEX's controller records a Secret with its data, which must not reach the sink.
    recorded = [
        entry | ({"state": redacted(entry["state"])} if "state" in entry else {})
        for entry in (obj.body or {})["status"].get("targets") or ()
    ]
    commitment = {"targets": recorded or None, "evaluationTime": rfc3339(evaluated_at)}
    sink = spec.sink(wanted, world) if keys.EVENT_FINALIZER in obj.finalizers else None
    return guards.cleared(Teardown(obj, item, commitment, targets, release, sink), world)


def _committed_release(wanted: Spec, current: Status) -> str | None:
    """The release that is still to be uninstalled.

    Editing the spec of a terminating ConditionalTTL can cancel the uninstall, but cannot name another release. For a
    teardown that VTEX's controller began, no name is recorded, so the spec decides.
    """
    name, committed = spec.release_to_uninstall(wanted), current.condition(status.COMMITTED)
    return committed.message if name and committed else name


def _survivors(target: RecordedTarget, obj: Object, wanted: Spec, evaluated_at: datetime, world: World) -> list[Object]:
    """The recorded objects that still exist. They are looked for in the ConditionalTTL's namespace alone."""
    state = target.state or {}
    entries = state["items"] if is_list(state) else [state]
    if not (target.delete and state and entries):
        return []
    kind = field(entries[0], "kind") or str(state.get("kind")).removesuffix("List")
    resource = world.catalog.of_group_kind(str(field(entries[0], "apiVersion") or state.get("apiVersion")), kind)
    if not resource:
        return []
    spec.check_resource(target.name, resource, target.include_when_evaluating, world)
    named = (world.catalog.of_kind(each.reference.api_version, each.reference.kind) for each in wanted.targets)
    if resource.plural in LIMIT_TENANTS and resource not in named:
        raise spec.bad_target(target.name, f"its record has {resource.name}, but no target in the spec has that kind")
    name = None if is_list(state) else str(field(state, "metadata.name") or "")
    if name is not None and not is_path_segment(name):
        raise spec.bad_target(target.name, "its record names no object")
    query = spec.target_query(obj, resource, name, world)
    live = ask_or_hold(world, Purpose.ESSENTIAL, query, "its recorded targets cannot be checked")
    uids = {str(field(entry, "metadata.uid")) for entry in entries}
    rest = _selector_for_truncated(target, resource, wanted, world) if state.get("truncatedItemCount") else None
    return [
        found
        for found in live
        if found.uid in uids
        or (rest is not None and rest.matches(found.labels) and found.created and found.created <= evaluated_at)
    ]


def _selector_for_truncated(
    recorded: RecordedTarget, resource: Resource, wanted: Spec, world: World
) -> Selector | None:
    """The selector for the rest of a list that VTEX's controller truncated, if the spec still asks to delete it."""
    for target in wanted.targets:
        reference = target.reference
        kind = world.catalog.of_kind(reference.api_version, reference.kind)
        if (
            target.name == recorded.name
            and target.delete
            and reference.name is None
            and kind
            and kind.name == resource.name
        ):
            return spec.selector_of(target, world)
    return None


def _deletions(
    found: Iterable[Object], obj: Object, release: str | None, item: Item, world: World
) -> tuple[Deletion, ...]:
    """The records of its own `release` are left to Helm. A guard holds the teardown for any other release's."""
    found = (target for target in found if not (release and releases.release_of(target) == release))
    distinct = {target.key: target for target in found if target.key != obj.key and not target.terminating_since}
    targets = sorted(distinct.values(), key=lambda target: target.is_namespace)
    for target in targets:
        try:
            propagation_policy(target)
        except Finding as finding:
            raise finding.prefixed(f"on its target {target},", [target]) from None
    user = world.config.tenants.user(obj.namespace)
    return tuple(deletion(target, _part(target, "target", obj, item), user) for target in targets)


def _revisions(release: str, obj: Object, world: World) -> Sequence[Object]:
    return revisions_of(release, obj.namespace, world, world.config.tenants.user(obj.namespace))


def _uninstall(
    release: str, revisions: Sequence[Object], obj: Object, item: Item, evaluated_at: datetime, world: World
) -> Uninstall:
    part = replace(_part(releases.newest(revisions), "helm", obj, item), release=release)
    if value := history.keep_label(sorted(revisions, key=revision_number), world).get(keys.KEEP):
        raise Finding(
            "held", "Keep", f"it would uninstall {part}, which gets {history.why_kept(value)}", naming=revisions
        )
    return releases.uninstall(release, revisions, part, world, evaluated_at)


def _part(part: Object, source: str, obj: Object, item: Item) -> Item:
    return Item(
        *identity(part),
        source,
        item.ttl,
        item.expires_at,
        "due",
        "Terminating",
        f"goes with {obj}",
        obj.name,
        file=part.file,
    )


def _waited_long_enough(obj: Object, world: World) -> bool:
    """Whether the teardown has kept a terminating Namespace waiting for longer than `giveUpAfter`."""
    patience = world.config.tenants.give_up_after.delta
    if not obj.terminating_since or world.now < after(obj.terminating_since, patience):
        return False
    namespace = world.readable_namespace(obj.namespace)
    return bool(namespace and namespace.terminating_since and world.now >= after(namespace.terminating_since, patience))
