"""Everything that bears on one object, including what its verdict did not need to look at."""

from sweeper import cel
from sweeper.decide import guards
from sweeper.decide.carriers import namespace_deadline, teardowns_of
from sweeper.decide.claim import renewed_at
from sweeper.decide.conditional import evaluation, spec
from sweeper.decide.jobs import SWEEP
from sweeper.decide.judge import claim_on, judge
from sweeper.decide.releases import release_of
from sweeper.decide.sources.label import MISPLACED
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.explanation import Check, Explanation
from sweeper.model.objects import Object
from sweeper.model.plan import Finding
from sweeper.model.report import Item
from sweeper.model.times import rfc3339

_WAYS_TO_RELEASE = {
    "Keep": f"It goes once the {keys.KEEP} label or the {keys.KEEP_UNTIL} annotation named above is removed.",
    "Protected": "It goes only if `protect` in the config no longer covers it.",
    "KeepUnknown": "It goes once the lookup named above succeeds.",
    "Inherited": "It goes with the object that it was copied from.",
    "HelmRecord": "Uninstall the release with Helm, or set helmReleases: true in the config.",
    "HelmBusy": "It goes once Helm's operation ends, unless that renews it.",
    "InUse": "It goes in the first pass after nothing refers to it.",
    "ReferencesUnknown": "It goes once every possible referrer can be read and none refers to it.",
    "RuleError": "Mend the rule's `when`, for example with has() around a field that may be missing.",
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
        deadline=([f"from the ConditionalTTL {taken[0].parent}"] if taken else deadline) + carriers,
        guards=[_guard(guard, obj, item, world) for guard in guards.ALL],
        conditions=_conditions(obj, world) if item and item.source == "conditionalttl" and not obj.deleted else [],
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
    if keys.TTL in obj.annotations:
        return [MISPLACED]
    if release_of(obj) and keys.TTL in obj.labels:
        return ["a newer revision of this Helm release decides for it"]
    if keys.EXPIRES in obj.labels:
        return [f"it is marked with {keys.EXPIRES}, but no rule of this config matches it; is --config missing?"]
    if peers := [key for key in (keys.JANITOR_TTL, keys.JANITOR_EXPIRES, keys.TWIN_TTL) if key in obj.annotations]:
        return [f"it has the annotation {peers[0]}, which counts only with `compat` in the config"]
    return [f"it has no label {keys.TTL}, and no rule matches it"]


def _guard(guard: guards.Guard, obj: Object, item: Item | None, world: World) -> Check:
    if item and item.source in ("helm", "target") and guard not in guards.PROTECTING:
        return Check(guard.NAME, "passes", "does not apply to an uninstall or a teardown")
    hold = guard.hold(obj, world)
    # A teardown or an uninstall may be held for the sake of something that it would take along.
    if not hold and item and item.state == "held" and item.reason == guard.NAME:
        return Check(item.reason, "holds", item.message)
    return Check(hold.reason, "holds", hold.message) if hold else Check(guard.NAME, "passes")


def _conditions(obj: Object, world: World) -> list[Check]:
    try:
        checked = spec.check(obj, world)
        resolved = evaluation.resolve(checked, world)
    except Finding as finding:
        return [Check("all", "not evaluated", finding.message)]
    variables, checks = evaluation.variables_of(resolved), []
    for program in checked.programs:
        text = " ".join(program.text.split())
        try:
            result = program.evaluate(variables, world.now)
        except cel.EvalError as error:
            checks.append(Check(text, "error", evaluation.safe_error(error, resolved)))
            continue
        part = " ".join((program.failing_part(variables, world.now) or text).split())
        outcome = str(result).lower() if isinstance(result, bool) else "not a boolean"
        checks.append(Check(text, outcome, "" if part == text else f"the failing part: {part}"))
    return checks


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
        "due": ["The next run finishes its teardown."] if obj.deleted else ["The next run deletes it.", *spare],
        "waiting": ["It goes once its targets exist and every condition is true.", *spare],
        "held": [_WAYS_TO_RELEASE.get(item.reason, "It goes once that no longer holds.")],
        "invalid": ["Nothing happens to it until that is mended."],
    }.get(item.state, ["It goes when its finalizers come off."])
