"""Everything that bears on one object, including what its verdict did not need to look at."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.decide import extension, guards
from sweeper.decide.cascade.removals import everything_with
from sweeper.decide.cascade.tree import Cascade
from sweeper.decide.expiry import Expiry, renewed_at
from sweeper.decide.failed_reads import Read
from sweeper.decide.guards.guard import Guard
from sweeper.decide.helm import releases
from sweeper.decide.helm.record import live, named, record_of
from sweeper.decide.judge import expiry_of
from sweeper.decide.pipelines import SWEEP
from sweeper.decide.world import World
from sweeper.explain.deleted_by import Deleter, as_target, deadline_of, deleters, name_of
from sweeper.explain.explanation import Branch, Explanation, GoesWith
from sweeper.model import keys
from sweeper.model.lookup import Query, Seen
from sweeper.model.objects import Object
from sweeper.model.report import Item, identity
from sweeper.model.targets import command, extend_command
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Check, Deletion, Finding, Removal, Uninstall, Verdict
from sweeper.plan.planner import Planner

_WAYS_TO_RELEASE = {
    reason: advice
    for advice_of in (*(it.advice for it in SWEEP.sources), *(it.advice for it in guards.ALL))
    for reason, advice in advice_of.items()
}
_SHOWN_GUARDS = [guard for guard in guards.ALL if "expired" in guard.applies_to and not guard.needs_whole_cascade]
_SUGGESTED_DAYS = 7
_UNREAD = ("KeepUnknown", "ReferencesUnknown")
"""These may say more about the rights of whoever asks than about the object."""


class _Outlook(NamedTuple):
    """How the object's removal would go if it were due now."""

    removal: Removal | None = None
    hold: Finding | None = None


def explain(obj: Object, planner: Planner) -> Explanation:
    """The verdicts come from the planner, as in a pass. Everything else here only describes them."""
    above = planner.settle(partial(deleters, obj))
    objects = [obj, *(deleter.obj for deleter in above)]
    verdicts = {verdict.obj.key: verdict for verdict in planner.verdicts(objects, SWEEP)}
    return planner.settle(partial(_explanation, obj, above, verdicts))


def _explanation(obj: Object, above: Sequence[Deleter], verdicts: Mapping[str, Verdict], world: World) -> Explanation:
    verdict, expiry = verdicts[obj.key], expiry_of(obj, SWEEP, world)
    item, outlook = verdict.item, _outlook(verdict, expiry, world)
    deadline = [f"from {expiry.origin}", *_dates(obj, world)] if expiry else _why_no_deadline(obj, world)
    # A pass looks for a Namespace's extension only near the deadline, but its owner wants to know today.
    if item and item.state == "pending" and obj.is_namespace:
        item = replace(item, expires_at=deadline_of(obj, world) or item.expires_at)
    teardowns = [verdicts[it.obj.key] for it in above if it.role == "teardown" and it.heeds_extension]
    for teardown in teardowns:
        if part := next((it for it in teardown.parts if it.obj.key == obj.key), None):
            item, deadline = part.item, [f"from the {teardown.obj.resource.kind} {teardown.obj.name}"]
    deadline += [f"it is a target of {it.obj}, which is {it.item.state}" for it in teardowns if it.item]
    goes_with = [
        GoesWith(name_of(it.obj), it.role, it.deadline, *_obstacle(it, verdicts[it.obj.key], world)) for it in above
    ]
    sooner = [it for it, shown in zip(above, goes_with, strict=True) if shown.comes_before(item)]
    tree = everything_with(outlook.removal or _unguarded(obj, world), world)
    branches = list(_branches(tree))
    return Explanation(
        object=str(item) if item else name_of(obj),
        time=world.now,
        item=item,
        deadline=deadline,
        goes_with=goes_with,
        guards=[_guard(guard, obj, item, outlook.hold, world) for guard in _SHOWN_GUARDS],
        conditions=expiry.conditions() if expiry and not obj.terminating_since else [],
        takes_along=[it.object for it in branches],
        tree=branches,
        unsearched=sorted({resource.name for resource, _ in tree.failures}),
        changes=[f"{edit.change}: {edit.message}" for edit in verdict.edits],
        advice=[*map(_way_to_postpone, sooner), *_advice(obj, item, outlook.hold, world)],
    )


def _outlook(verdict: Verdict, expiry: Expiry | None, world: World) -> _Outlook:
    obj, item, removal = verdict.obj, verdict.item, None
    if verdict.removal or not (item and expiry and item.state in ("pending", "waiting", "held")):
        return _Outlook(verdict.removal)
    try:
        if remove := expiry.preview or expiry.remove:
            removal = remove(obj, item, world)
        guards.cleared(removal or Deletion(obj, item, obj.propagation), world)
    except Finding as finding:
        return _Outlook(removal, finding if finding.state in ("held", "invalid") else None)
    return _Outlook(removal)


def _unguarded(obj: Object, world: World) -> Object | Removal:
    """What to draw the tree from where no removal could be decided on. A release has its members all the same."""
    if not (world.config.helm_releases and (release := releases.release_of(obj))):
        return obj
    try:
        manifest = named(record_of(obj, world, None).members or (), obj.namespace, world)
        members = tuple(live(manifest, Read.HOOK_OBJECT, world))
    except Finding:
        return obj
    item = Item(*identity(obj), "helm", None, None, "pending", "NotExpired", "")
    return Uninstall(obj, item, release, Seen.of(Query.for_object(obj), [obj]), None, members=members)


def _dates(obj: Object, world: World) -> list[str]:
    dates = {"created": obj.created, "renewed": renewed_at(obj, world)}
    lines = [f"{event} {rfc3339(moment)}" for event, moment in dates.items() if moment]
    marks = obj.labels | obj.annotations
    lines += [f"{key} is {marks[key]}" for key in (keys.EXPIRES, keys.KEEP_UNTIL) if key in marks]
    try:
        if until := extension.extended_until(obj, world):
            lines.append(f"its ConfigMap {extension.NAME} keeps it until {rfc3339(until)}")
    except Finding as doubt:
        lines.append(doubt.message)
    return lines


def _why_no_deadline(obj: Object, world: World) -> list[str]:
    near_misses = [why for source in SWEEP.sources if (why := source.near_miss(obj, world))]
    return near_misses or [f"it has no label {keys.TTL}, and no rule matches it"]


def _obstacle(deleter: Deleter, verdict: Verdict, world: World) -> tuple[str | None, bool]:
    """What may keep a deleter from going, and whether it is held."""
    if deleter.role == "Helm release" and not world.config.helm_releases:
        return "only if the sweeper's config has helmReleases: true", False
    if verdict.finding and verdict.finding.state == "waiting":
        return f"once its conditions are met: {verdict.finding.message}", False
    role = guards.role_of(verdict.item) if verdict.item else "expired"
    hold = (
        verdict.finding
        or guards.hold_on(deleter.obj, world, guards.LASTING, role)
        or _outlook(verdict, expiry_of(deleter.obj, SWEEP, world), world).hold
    )
    if hold and hold.state in ("held", "invalid") and hold.reason not in _UNREAD:
        return f"but as things are, that is {hold.state}: {hold.message}", True
    return None, False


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
        waiting += [(it, depth + 1) for it in sorted(children, key=lambda it: str(it.obj), reverse=True)]


def _guard(guard: Guard, obj: Object, item: Item | None, outlook: Finding | None, world: World) -> Check:
    # A removal may be held for the sake of something that it would take along.
    if item and item.state == "held" and item.reason == guard.name:
        return Check(item.reason, "holds", item.message)
    if outlook and outlook.reason == guard.name:
        return Check(outlook.reason, "holds", outlook.message)
    role = guards.role_of(item) if item else "expired"
    if role not in guard.applies_to:
        return Check(guard.name, "passes", "does not apply to an uninstall or a teardown")
    hold = guards.hold_on(obj, world, [guard], role)
    return Check(hold.reason, "holds", hold.message) if hold else Check(guard.name, "passes")


def _way_to_postpone(deleter: Deleter) -> str:
    extend = command("sweeper", "extend", as_target(deleter.obj), "1d", namespace=deleter.obj.namespace)
    return f"To postpone its {deleter.role}: {extend}"


def _advice(obj: Object, item: Item | None, hold: Finding | None, world: World) -> list[str]:
    if not item:
        # A duration counts from the creation, so a plain week would be over already for an old object.
        age = world.now - max(filter(None, (obj.created, renewed_at(obj, world))), default=world.now)
        ttl = f"{keys.TTL}={max(age, timedelta()).days + _SUGGESTED_DAYS}d"
        label = command("kubectl", "label", f"{obj.resource.name}/{obj.name}", ttl, namespace=obj.namespace)
        return [f"To give it a TTL that ends in a week: {label}"]
    keep = command("kubectl", "label", item.type_and_name, f"{keys.KEEP}=true", namespace=obj.namespace)
    spare = [f"To postpone: {extend_command(item)}", f"To keep it: {keep}"]
    if obj.is_namespace:
        spare.append("That label on anything in it keeps it too.")
    if hold and hold.reason in _UNREAD:
        spare.insert(0, f"Do not count on {hold.reason}: a pass may be able to read what you cannot.")
    elif hold:
        spare.insert(0, f"As things are, it would be {hold.state} at its deadline ({hold.reason}).")
    return {
        "pending": spare,
        "due": ["The next run finishes its teardown."]
        if obj.terminating_since
        else ["The next run deletes it.", *spare],
        "waiting": ["It goes once its targets exist and every condition is true.", *spare],
        "held": [_WAYS_TO_RELEASE.get(item.reason, "It goes once that no longer holds.")]
        + (spare if item.reason in _UNREAD else []),
        "invalid": ["Nothing happens to it until that is mended."],
        "failed": ["Each pass reports it until that is mended."],
    }.get(item.state, ["It goes when its finalizers come off."])
