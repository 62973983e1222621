"""Everything that bears on one object, including what its verdict did not need to look at."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from sweeper.decide import extension, guards, notices, rollbacks
from sweeper.decide.cascade.helm_record import record_of
from sweeper.decide.cascade.removals import everything_with
from sweeper.decide.cascade.tree import Cascade
from sweeper.decide.cascade.uninstall import live, stubs_for
from sweeper.decide.expiry import Expiry, annotated_time, renewed_at
from sweeper.decide.failed_reads import Purpose
from sweeper.decide.guards import holds, keep, protected
from sweeper.decide.guards.guard import Guard
from sweeper.decide.helm import history, releases
from sweeper.decide.judge import expiry_of
from sweeper.decide.pipelines import FOR_OWNERS
from sweeper.decide.usage.evidence import hints_for
from sweeper.decide.world import World
from sweeper.explain.advice import advice, is_unchecked, way_to_postpone
from sweeper.explain.deleted_by import Deleter, deleters, name_of
from sweeper.explain.events import events_about
from sweeper.explain.explanation import Branch, Explanation, GoesWith
from sweeper.explain.rights import Rights
from sweeper.model import keys
from sweeper.model.helm import is_record
from sweeper.model.lookup import Query, Seen
from sweeper.model.objects import Object, field
from sweeper.model.plan import Limits
from sweeper.model.report import Item, identity
from sweeper.model.scope import Scope
from sweeper.model.stamps import stamped_time
from sweeper.model.text import some
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Check, Deletion, Extended, Finding, Removal, Uninstall, Verdict
from sweeper.plan.followers import referrers_of
from sweeper.plan.forecast import forecast
from sweeper.plan.planner import Planner

_ON_ONE_OBJECT = [guard for guard in guards.ALL if "expired" in guard.applies_to and not guard.needs_whole_cascade]
_SHOWN_GUARDS = [
    guard for guard in _ON_ONE_OBJECT if guard is next(it for it in _ON_ONE_OBJECT if it.name == guard.name)
]
"""Guards of one name get one line, which also shows the holds of the later ones."""
_GUARD_OF_CHECK = {"references": "InUse", "owners": "Inherited"}
"""For a `check` of the report's `unchecked`, the guard that it belongs to."""
_ASK_THE_CRONJOB = "the CronJob may be able to make this check"


class _Outlook(NamedTuple):
    """What would happen to the object if it were due now."""

    removal: Removal | None = None
    hold: Finding | None = None


class _Above(NamedTuple):
    """A deleter, as a pass that covers it would judge it."""

    deleter: Deleter
    verdict: Verdict
    hold: Finding | None
    """What holds it, or would if it were due now."""


def explain(obj: Object, planner: Planner, rights: Rights | None = None) -> Explanation:
    """The verdicts come from the planner, as in a pass. Everything else here only describes them."""
    found = planner.settle(partial(deleters, obj))
    scope = planner.settle(lambda world: world.scope)
    # A deleter may be in another namespace, as an Argo CD Application is, or in none.
    by_place: dict[str | None, list[Object]] = {None: [obj]}
    for deleter in found:
        by_place.setdefault(None if scope.covers(deleter.obj) else deleter.obj.namespace, []).append(deleter.obj)
    verdicts, holds = {}, {}
    for place, objects in by_place.items():
        judge = planner if place is None else planner.with_scope(Scope((place,) if place else None))
        for verdict in list(judge.verdicts(objects, FOR_OWNERS)):
            verdicts[key := verdict.obj.key] = verdict
            holds[key] = None if key == obj.key else judge.settle(partial(_hold_on_deleter, verdict))
    above = [_Above(deleter, verdicts[deleter.obj.key], holds[deleter.obj.key]) for deleter in found]
    return planner.settle(
        partial(_explanation, obj, _as_forecast(verdicts[obj.key], planner), above, rights or Rights())
    )


def _as_forecast(verdict: Verdict, planner: Planner) -> Verdict:
    """With `--at`, an object's users may have gone by then. The verdict is then that of `plan --at`."""
    if not referrers_of(verdict) or planner.now <= planner.settle(lambda world: world.today):
        return verdict
    whole = planner.with_scope(planner.settle(lambda world: world.scope))
    return forecast(whole.plan(FOR_OWNERS, Limits()), whole, FOR_OWNERS).verdicts.get(verdict.obj.key, verdict)


def _hold_on_deleter(verdict: Verdict, world: World) -> Finding | None:
    if verdict.finding and verdict.finding.state != "pending":
        return verdict.finding
    return _outlook(verdict, expiry_of(verdict.obj, FOR_OWNERS, world), world).hold


def _explanation(obj: Object, verdict: Verdict, above: Sequence[_Above], rights: Rights, world: World) -> Explanation:
    expiry = expiry_of(obj, FOR_OWNERS, world)
    item, outlook = verdict.item, _outlook(verdict, expiry, world)
    sources = [f"from {expiry.origin}", *_start(obj, expiry, world)] if expiry else _why_no_deadline(obj, world)
    deadline = [*sources, *_dates(verdict, world)] if expiry else [*sources, *_notice(obj), *_extension_marks(obj)]
    teardowns = [each.verdict for each in above if each.deleter.role == "teardown" and each.deleter.is_direct]
    for teardown in teardowns:
        if part := next((part for part in teardown.parts if part.obj.key == obj.key), None):
            item, deadline = part.item, [f"from the {teardown.obj.resource.kind} {teardown.obj.name}"]
            outlook = _Outlook(part)
    deadline += [f"it is a target of {other.obj}, which is {other.item.state}" for other in teardowns if other.item]
    goes_with = [_goes_with(*each, world) for each in above]
    sooner = [each.deleter for each, shown in zip(above, goes_with, strict=True) if shown.comes_before(item)]
    tree = everything_with(outlook.removal or _unguarded(verdict.obj, world), world)
    branches, policy = list(_branches(tree)), world.settings.policy
    return Explanation(
        object=str(item) if item else name_of(obj),
        time=world.now,
        item=item,
        deadline=deadline,
        goes_with=goes_with,
        guards=[_guard(guard, verdict.obj, item, outlook.hold, world) for guard in _SHOWN_GUARDS],
        conditions=expiry.conditions() if expiry and not obj.terminating_since else [],
        takes_along=[branch.object for branch in branches],
        tree=branches,
        unsearched=sorted({resource.name for resource, _ in tree.failures}),
        changes=[f"{edit.change}: {edit.message}" for edit in verdict.edits if not (policy and policy.idle)],
        advice=[
            *(way_to_postpone(deleter, obj, rights, world) for deleter in sooner),
            *advice(verdict, item, expiry, outlook.hold, rights, world),
        ],
        hints=hints_for(obj, world),
        events=events_about(obj, world),
        policy_unknown=bool(world.settings.unknown_policy),
    )


def _outlook(verdict: Verdict, expiry: Expiry | None, world: World) -> _Outlook:
    obj, removal = verdict.obj, None
    item = verdict.item or _without_deadline(obj, "label")
    if verdict.removal or obj.terminating_since or item.state not in ("pending", "waiting", "held"):
        return _Outlook(verdict.removal)
    try:
        if remove := verdict.item and expiry and (expiry.preview or expiry.remove):
            removal = remove(obj, item, world)
        elif _is_a_release(obj, world):  # Nothing would delete its record as a plain Secret.
            return _Outlook()
        guards.cleared(removal or Deletion(obj, item, obj.propagation), world)
    except Finding as finding:
        return _Outlook(removal, finding if finding.state in ("held", "invalid") else None)
    return _Outlook(removal)


def _is_a_release(obj: Object, world: World) -> bool:
    return world.config.helm_releases and bool(releases.release_of(obj))


def _without_deadline(obj: Object, source: str) -> Item:
    return Item(*identity(obj), source, None, None, "pending", "NotExpired", "")


def _unguarded(obj: Object, world: World) -> Object | Removal:
    """The root of the tree if no removal could be planned: the object, or for a release an uninstall of its members."""
    if not (world.config.helm_releases and (release := releases.release_of(obj))):
        return obj
    try:
        record = record_of(obj, world, None)
        manifest = stubs_for(record.members or (), record.namespace, world)
        members = tuple(live(manifest, Purpose.DEPENDENTS, world))
    except Finding:
        return obj
    item = _without_deadline(obj, "helm")
    return Uninstall(obj, item, release, Seen.of(Query.for_object(obj), [obj]), None, members=members)


def _start(obj: Object, expiry: Expiry, world: World) -> list[str]:
    """Which start the duration of a label or annotation counts from."""
    if not expiry.is_duration:
        return []
    obj = rollbacks.as_before_rollback(history.present(obj, world), rollbacks.copies_of(obj, world).objects, world)
    refreshed = annotated_time(obj, keys.TWIN_REFRESHED_AT) if keys.TWIN_TTL in expiry.origin else None
    starts = [
        (obj.created, "its creation"),
        (expiry.set_at, "when the TTL was set, which was after its creation"),
        (renewed_at(obj, world), "its renewal"),
        (refreshed, "its renewal"),
    ]
    time, event = max(((time, event) for time, event in starts if time), key=itemgetter(0))
    lines = [f"the duration counts from {rfc3339(time)}, {event}"]
    if obj.file and time == obj.created and time < world.today and not field(obj.body, "metadata.managedFields"):
        lines.append("the file does not say when the TTL was set: use kubectl get --show-managed-fields for that")
    return lines


def _notice(obj: Object) -> list[str]:
    """A rule with `from` leaves no mark. Without its config, only a warning shows that it gives a deadline."""
    dates = notices.dates_told(obj)
    return [f"a pass has warned that it will be deleted after {rfc3339(max(dates))}"] if dates else []


def _extension_marks(obj: Object) -> list[str]:
    marks = obj.labels | obj.annotations
    return [f"{key} is {marks[key]}" for key in (keys.KEEP_UNTIL, keys.EXTENDED) if key in marks]


def _dates(verdict: Verdict, world: World) -> list[str]:
    obj = rollbacks.without_revived_notice(history.present(verdict.obj, world), world)
    notice = verdict.deadline and notices.record_on(obj, verdict.deadline, world).notice
    dates = {
        "created": obj.created,
        "marked": stamped_time(obj, keys.MARKED_AT),
        "renewed": renewed_at(obj, world),
        "notice given": notice.started if notice else None,
    }
    lines = [f"{event} {rfc3339(moment)}" for event, moment in dates.items() if moment]
    lines += [f"{keys.EXPIRES} is {obj.labels[keys.EXPIRES]}"] if keys.EXPIRES in obj.labels else []
    lines += _extension_marks(obj)
    for copy in rollbacks.later_copies(obj, rollbacks.copies_of(obj, world).objects, world):
        lines.append(f"{copy.key} is {rfc3339(copy.time)} on {copy.replica_set}, and that copy outlasts a rollback")
    try:
        if until := extension.extended_until(obj, world):
            lines.append(f"its ConfigMap {extension.NAME} keeps it until {rfc3339(until)}")
    except Finding as doubt:
        lines.append(doubt.message)
    return lines


def _why_no_deadline(obj: Object, world: World) -> list[str]:
    near_misses = [why for source in FOR_OWNERS.sources if (why := source.near_miss(obj, world))]
    if (policy := world.settings.policy) and (why := policy.leaves_out(obj)):
        return [why]
    rules = "the CronJob's rules are unknown" if world.settings.unknown_policy else "no rule matches it"
    if keys.WARNED in obj.annotations and not (policy or world.settings.unknown_policy or world.config.rules):
        rules = "no config was given, so its rules are unknown"
    return near_misses or [f"it has no label {keys.TTL}, and {rules}"]


def _goes_with(deleter: Deleter, verdict: Verdict, hold: Finding | None, world: World) -> GoesWith:
    not_before = deleter.deadline if deleter.partners else None
    shown = partial(GoesWith, name_of(deleter.obj), deleter.role, deleter.expires_at, not_before=not_before)
    if (policy := world.settings.policy) and (why := policy.leaves_out(deleter.obj)):
        return shown(f"but {why}", held=True)
    if deleter.role == "Helm release" and not world.config.helm_releases:
        if policy:
            return shown(f"but {policy} uninstalls no release by its label", held=True)
        return shown("only if the sweeper's config has helmReleases: true", held=False)
    if verdict.finding and verdict.finding.state == "waiting":
        return shown(f"once its conditions are met: {verdict.finding.message}", held=False)
    # Someone with rights in one namespace can still see what is kept there.
    if not hold or is_unchecked(hold.reason, world):
        role = guards.role_of(verdict.item) if verdict.item else "release" if is_record(deleter.obj) else "expired"
        hold = guards.hold_on(deleter.obj, world, (*guards.LASTING, keep.KEEP_UNTIL), role)
    if isinstance(hold, Extended):
        if deleter.deadline < hold.until:
            return shown(f"but that is held for now: {hold.message}", held=False, not_before=hold.until)
    elif hold and hold.state in ("held", "invalid") and not is_unchecked(hold.reason, world):
        return shown(f"but as things are, that is {hold.state}: {hold.message}", held=True)
    partners = some(list(map(name_of, deleter.partners)))
    return shown(f"only together with {partners}" if partners else None, held=False)


def _branches(tree: Cascade) -> Iterator[Branch]:
    """Depth first, and without recursion, since a chain of owners can be long."""
    waiting = [(tree.root, 0)]
    while waiting:
        part, depth = waiting.pop()
        if depth:
            yield Branch(name_of(part.obj) if part.role == "release" else str(part.obj), part.role, depth)
        # The revisions of a release are Helm's bookkeeping.
        children = [
            child
            for child in part.children
            if not (child.role == "member" and releases.release_of(child.obj)) and not child.probably_left
        ]
        waiting += [(child, depth + 1) for child in sorted(children, key=lambda child: str(child.obj), reverse=True)]


def _guard(guard: Guard, obj: Object, item: Item | None, outlook: Finding | None, world: World) -> Check:
    # The verdict and the outlook come first, since they also cover what would be deleted with the object.
    if item and item.state == "held" and item.reason == guard.name:
        return _objection(item.reason, item.message, world)
    if outlook and outlook.reason == guard.name:
        return _objection(outlook.reason, outlook.message, world)
    role = guards.role_of(item) if item else "release" if _is_a_release(obj, world) else "expired"
    if role not in guard.applies_to:
        return Check(guard.name, "passes", "does not apply to an uninstall or a teardown")
    if not (item and item.state == "due") and (hold := guards.hold_on(obj, world, (guard,), role)):
        return _objection(hold.reason, hold.message, world)
    if world.settings.unknown_policy and guard in (protected.GUARD, holds.GUARD):
        return Check(guard.name, "unknown", "the CronJob's policy decides that")
    # A pass with the same rights would go ahead without these checks. The CronJob may well make them.
    if unread := sorted({gap.resource for gap in world.unchecked if _GUARD_OF_CHECK.get(gap.check) == guard.name}):
        return Check(guard.name, "unknown", f"you cannot read {some(unread)}; {_ASK_THE_CRONJOB}")
    return Check(guard.name, "passes")


def _objection(reason: str, message: str, world: World) -> Check:
    if is_unchecked(reason, world):
        return Check(reason, "unknown", f"{message}; {_ASK_THE_CRONJOB}")
    return Check(reason, "holds", message)
