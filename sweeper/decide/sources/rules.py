"""Default TTLs. A rule first marks an object with its deadline; without `from`, only a marked object can be due."""

from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from sweeper.config.expression import ExpressionError, as_time
from sweeper.config.rules import Rule
from sweeper.config.selection import HELM
from sweeper.decide.expiry import Expiry, counted_from_renewal, renewed_at
from sweeper.decide.expressions import evaluate
from sweeper.decide.guards import protected
from sweeper.decide.helm import releases
from sweeper.decide.parts import Source
from sweeper.decide.rules import listing, matching
from sweeper.decide.sources import helm
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.report import RuleError
from sweeper.model.text import quoted
from sweeper.model.times import after, parse_label_time, rfc3339
from sweeper.model.verdict import Finding


def expiry(obj: Object, world: World) -> Expiry | None:
    if not (rules := listing.rules_on(obj.resource, world)):
        return None
    # The rule that marked an object keeps it for as long as it matches; otherwise the first that matches takes it.
    holder = holder_of(obj)
    for rule in sorted(rules, key=lambda rule: rule.name != holder or bool(rule.start)):
        release = releases.release_of(obj) if rule.names(HELM) else None
        try:
            if matching.why_not(rule, obj, world):
                continue
            timed = _with_deadline(rule, obj, world)
        except ExpressionError as error:
            failure = Finding.of_rule_error(RuleError("rule", rule.name, str(error)))
            return replace(_expiry(rule, obj, world), finding=failure, release=release)
        return helm.for_release(timed, release, obj, world) if release else timed
    return None


def marked_by(obj: Object) -> str | None:
    """The rule that marked the object. It takes both label and annotation, since Kubernetes copies either alone."""
    return obj.annotations.get(keys.RULE) if keys.EXPIRES in obj.labels else None


def holder_of(obj: Object) -> str | None:
    """The rule whose mark counts. A mark from before the object's creation was copied from another object."""
    if (marker := marked_by(obj)) and obj.created:
        with suppress(ValueError):
            if parse_label_time(obj.labels[keys.EXPIRES]) < obj.created:
                return None
    return marker


def new_mark(rule: Rule, obj: Object, world: World) -> datetime:
    """The deadline to mark the object with. `plan --at` assumes that today's pass marks what matches today."""
    if world.today < world.now:
        with suppress(ExpressionError):
            if not rule.when.needs_time or matching.when_is_true(rule, obj, world, at=world.today):
                return after(world.today, rule.ttl.delta)
    return after(world.now, rule.ttl.delta)


def start_of(rule: Rule, obj: Object, world: World) -> datetime | None:
    """What the rule's `from` gives."""
    try:
        return as_time(evaluate(rule.start, obj, world)) if rule.start else None
    except ExpressionError as error:
        raise ExpressionError(f"in `from`, {error}") from None


def _expiry(rule: Rule, obj: Object, world: World, remark: str = "") -> Expiry:
    origin = f"the rule {quoted(rule.name)}" + (f" ({rule.description})" if rule.description else "") + remark
    return Expiry(
        "rule", origin, rule.ttl.text, parent=rule.name, conditions=lambda: list(matching.checks(rule, obj, world))
    )


def _with_deadline(rule: Rule, obj: Object, world: World) -> Expiry:
    marked = not rule.start and (holder_of(obj) == rule.name or _is_half_uninstalled(rule, obj, world))
    if not marked and (hold := protected.hold(obj, world)):  # not even a mark is written there
        return replace(_expiry(rule, obj, world), finding=hold)
    if start := start_of(rule, obj, world):
        deadline = counted_from_renewal(obj, world, rule.ttl.delta, start)
        return replace(_expiry(rule, obj, world, f", whose `from` is {rfc3339(start)}"), deadline=deadline)
    try:
        mark = parse_label_time(obj.labels[keys.EXPIRES]) if marked else new_mark(rule, obj, world)
    except ValueError as error:
        problem = f"the label {keys.EXPIRES} is {quoted(obj.labels[keys.EXPIRES])}: {error}, or remove the label"
        return replace(_expiry(rule, obj, world), finding=Finding("invalid", "InvalidTTL", problem))
    renewed = renewed_at(obj, world)
    deadline = max(mark, after(renewed, rule.ttl.delta)) if renewed else mark
    # Even with a TTL of zero, the pass that marks an object does not delete it.
    too_early = None if marked or world.today < world.now else Finding("pending", "NotExpired", "")
    return replace(_expiry(rule, obj, world), deadline=deadline, finding=too_early if deadline <= world.now else None)


def _is_half_uninstalled(rule: Rule, obj: Object, world: World) -> bool:
    """Whether the rule's uninstall began and did not end.

    Helm drops the mark's annotation when it begins, and the release must not wait another `ttl` for that.
    """
    if rule.names(HELM) and obj.labels.get("status") == "uninstalling" and obj.created:
        with suppress(ValueError):
            return obj.created <= parse_label_time(obj.labels.get(keys.EXPIRES, "")) <= world.today
    return False


def near_miss(obj: Object, world: World) -> str | None:
    rules = listing.rules_on(obj.resource, world)
    reasons = []
    for rule in rules:
        with suppress(ExpressionError):
            if (not rule.names(HELM) or releases.release_of(obj)) and (why := matching.why_not(rule, obj, world)):
                reasons.append(f"the rule {quoted(rule.name)} does not match: {why}")
    if keys.EXPIRES in obj.labels and not any(rule.name == marked_by(obj) for rule in rules):
        reasons.append(f"it is marked with {keys.EXPIRES}, but no rule of this config matches it; is --config missing?")
    return "; ".join(reasons) or None


SOURCE = Source(
    expiry=expiry,
    searches=listing.searches,
    marks=(keys.EXPIRES, keys.RULE),
    advice={
        "RuleError": "Mend the expression, for example with has() around a field that may be missing, "
        "or let the lookup named above succeed."
    },
    near_miss=near_miss,
)
