"""Everything that bears on one object, including what its verdict did not need to look at."""

from sweeper.decide import guards
from sweeper.decide.carriers import namespace_deadline, teardowns_of
from sweeper.decide.claim import renewed_at
from sweeper.decide.jobs import SWEEP
from sweeper.decide.judge import claim_on, judge
from sweeper.decide.parts import Guard
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.explanation import Check, Explanation
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.times import rfc3339

_WAYS_TO_RELEASE = {
    reason: advice
    for advice_of in (*(it.advice for it in SWEEP.sources), *(it.advice for it in guards.ALL))
    for reason, advice in advice_of.items()
}


def explain(obj: Object, world: World) -> Explanation:
    verdict, claim = judge(obj, SWEEP, world), claim_on(obj, SWEEP, world)
    teardowns = teardowns_of(obj, world)
    taken = [part.item for it in teardowns for part in it.taken_along if part.obj.key == obj.key]
    item = taken[0] if taken else verdict.item
    deadline = [f"from {claim.origin}", *_dates(obj, world)] if claim else _why_no_deadline(obj, world)
    carriers = [f"it is a target of {it.obj}, which is {it.item.state}" for it in teardowns if it.item]
    if until := namespace_deadline(obj, world):
        carriers.append(f"its Namespace expires at {rfc3339(until)}, and takes it along")
    return Explanation(
        object=str(item or obj),
        time=world.now,
        item=item,
        deadline=([f"from the {teardowns[0].obj.resource.kind} {taken[0].parent}"] if taken else deadline) + carriers,
        guards=[_guard(guard, obj, item, world) for guard in guards.ALL],
        conditions=claim.conditions() if claim and not obj.terminating_since else [],
        takes_along=[str(part.item) for part in verdict.taken_along],
        changes=[f"{edit.change}: {edit.message}" for edit in verdict.edits],
        advice=_advice(obj, item),
    )


def _dates(obj: Object, world: World) -> list[str]:
    dates = {"created": obj.created, "renewed": renewed_at(obj, world)}
    lines = [f"{event} {rfc3339(moment)}" for event, moment in dates.items() if moment]
    marks = obj.labels | obj.annotations
    return lines + [f"{key} is {marks[key]}" for key in (keys.EXPIRES, keys.KEEP_UNTIL) if key in marks]


def _why_no_deadline(obj: Object, world: World) -> list[str]:
    near_misses = [why for source in SWEEP.sources if (why := source.near_miss(obj, world))]
    return near_misses or [f"it has no label {keys.TTL}, and no rule matches it"]


def _guard(guard: Guard, obj: Object, item: Item | None, world: World) -> Check:
    if item and guard not in guards.applying_to(item):
        return Check(guard.name, "passes", "does not apply to an uninstall or a teardown")
    hold = guard.hold(obj, world)
    # A teardown or an uninstall may be held for the sake of something that it would take along.
    if not hold and item and item.state == "held" and item.reason == guard.name:
        return Check(item.reason, "holds", item.message)
    return Check(hold.reason, "holds", hold.message) if hold else Check(guard.name, "passes")


def _advice(obj: Object, item: Item | None) -> list[str]:
    where = f" -n {obj.namespace}" if obj.namespace else ""
    if not item:
        return [f"To give it a TTL: kubectl label {obj.resource.name}/{obj.name} {keys.TTL}=7d{where}"]
    spare = [
        f"To postpone: sweeper extend {item.type_and_name} 1d{where}",
        f"To keep it: kubectl label {item.type_and_name} {keys.KEEP}=true{where}",
    ]
    return {
        "pending": spare,
        "due": ["The next run finishes its teardown."]
        if obj.terminating_since
        else ["The next run deletes it.", *spare],
        "waiting": ["It goes once its targets exist and every condition is true.", *spare],
        "held": [_WAYS_TO_RELEASE.get(item.reason, "It goes once that no longer holds.")],
        "invalid": ["Nothing happens to it until that is mended."],
    }.get(item.state, ["It goes when its finalizers come off."])
