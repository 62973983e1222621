"""Default TTLs from the config's `rules`.

A rule first marks an object with its deadline, and only a marked object can be due. A rule with `from` writes no mark.
"""

from bisect import bisect_left
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from sweeper.config.expression import ExpressionError, RefusedLookup, as_time
from sweeper.config.rules import Rule
from sweeper.config.selection import HELM
from sweeper.decide.expiry import Expiry, counted_from_renewal, renewed_at
from sweeper.decide.expressions import evaluate_for_rule
from sweeper.decide.guards import hold_on, inherited, protected, unreadable
from sweeper.decide.helm import releases
from sweeper.decide.ownership import doubt_about_namespace, is_in_kept_namespace
from sweeper.decide.parts import Source
from sweeper.decide.rules import listing, marks, matching
from sweeper.decide.rules.marks import Mark
from sweeper.decide.sources import helm
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.report import RuleError
from sweeper.model.text import quoted
from sweeper.model.times import after, rfc3339
from sweeper.model.verdict import Finding


def expiry(obj: Object, world: World) -> Expiry | None:
    if not (rules := listing.rules_on(obj.resource, world)):
        return None
    # The rule that marked an object keeps it for as long as it matches. Otherwise the first rule that matches wins.
    if mark := marks.mark_on(obj):
        rules = sorted(rules, key=lambda rule: rule.name != mark.rule or bool(rule.start))
    for rule in rules:
        try:
            if matching.why_not(rule, obj, world):
                continue
            found = _counted_from_start(rule, obj, world) if rule.start else _counted_from_mark(rule, mark, obj, world)
        except ExpressionError as error:
            return replace(_unevaluated(rule, mark, error, obj, world), release=_release(rule, obj))
        return helm.for_release(found, release, obj, world) if (release := _release(rule, obj)) else found
    return None


def start_of(rule: Rule, obj: Object, world: World) -> datetime | None:
    """The time that the rule's `from` gives, or None if the rule has no `from`."""
    try:
        return as_time(evaluate_for_rule(rule.start, obj, world)) if rule.start else None
    except ExpressionError as error:
        raise ExpressionError(f"in `from`, {error}") from None


def _release(rule: Rule, obj: Object) -> str | None:
    return release if (release := releases.release_of(obj)) and rule.names(HELM) else None


def _undated(rule: Rule, obj: Object, world: World) -> Expiry:
    origin = f"the rule {quoted(rule.name)}" + (f" ({rule.description})" if rule.description else "")
    checks = partial(matching.checks, rule, obj, world)
    return Expiry(
        "rule", origin, rule.ttl.text, parent=rule.name, propagation=rule.propagation_policy, conditions=checks
    )


def _unevaluated(rule: Rule, mark: Mark | None, error: ExpressionError, obj: Object, world: World) -> Expiry:
    """An object on which the rule fails is held, unless the CronJob has marked it and only this user lacks a right.

    The CronJob will then delete it, so its owner must see the date. A mark that cannot be checked is never due.
    """
    policy = world.settings.policy
    speaks_for_cron_job = policy and not policy.only_protects
    if speaks_for_cron_job and isinstance(error, RefusedLookup) and mark and mark.rule == rule.name:
        marked = _marked(rule, mark, obj, world)
        message = f"marked by the rule {quoted(rule.name)}; you lack the rights to check that it still matches"
        return replace(marked, finding=marked.finding or Finding("pending", "Marked", message), mark=None)
    failure = Finding.of_rule_error(RuleError("rule", rule.name, str(error)))
    return replace(_undated(rule, obj, world), finding=failure)


def _counted_from_start(rule: Rule, obj: Object, world: World) -> Expiry:
    undated = _undated(rule, obj, world)
    if hold := protected.hold(obj, world):
        return replace(undated, finding=hold)
    start = start_of(rule, obj, world)
    assert start
    deadline = counted_from_renewal(obj, world, rule.ttl.delta, start)
    origin = f"{undated.origin}, whose `from` is {rfc3339(start)}"
    return replace(undated, origin=origin, deadline=deadline, applies_since=partial(_first_match, rule, obj, world))


def _first_match(rule: Rule, obj: Object, world: World) -> datetime:
    """The time between today and `plan --at` at which the rule's `when` turns true."""

    def is_true_after(seconds: int) -> bool:
        with suppress(ExpressionError):
            return matching.when_is_true(rule, obj, world, at=world.today + timedelta(seconds=seconds))
        return False

    if not rule.when.needs_time or world.now <= world.today or is_true_after(0):
        return world.today
    ahead = range(int((world.now - world.today).total_seconds()))
    return world.today + timedelta(seconds=bisect_left(ahead, True, key=is_true_after))


def _counted_from_mark(rule: Rule, mark: Mark | None, obj: Object, world: World) -> Expiry:
    if not mark or mark.rule != rule.name:
        mark = marks.of_unfinished_uninstall(rule, obj, world)
    if hold := marks.lasting_hold(rule, obj, mark, world):
        return replace(_undated(rule, obj, world), finding=hold)
    if mark:
        return _marked(rule, mark, obj, world)
    if doubt := _doubt_about_marking(obj, world):
        # A pass with more rights may mark it at any moment, so its owner must see that date and extend from it.
        return replace(_to_be_marked(rule, obj, world), finding=doubt, mark=None)
    return _to_be_marked(rule, obj, world)


def _doubt_about_marking(obj: Object, world: World) -> Finding | None:
    """A failed read removes no mark, but it starts no clock either: what it hides may be a reason to keep it."""
    if not obj.namespace or is_in_kept_namespace(obj, world):
        return hold_on(obj, world, (unreadable.NAMED_OBJECTS,)) or inherited.hold(obj, world)
    return doubt_about_namespace(obj, world, "its Namespace may have to be kept") or inherited.hold(obj, world)


def _marked(rule: Rule, mark: Mark, obj: Object, world: World) -> Expiry:
    """The deadline is the latest of the mark, and the present `ttl` counted from the marking or from a renewal."""
    if isinstance(mark.deadline, Finding):
        return replace(_undated(rule, obj, world), finding=mark.deadline)
    from_marking = mark.written_at and _label_for(rule, mark.written_at)
    from_renewal = _after_renewal(rule, obj, world)
    deadline = max(filter(None, (mark.deadline, from_marking, from_renewal)))
    return replace(
        _undated(rule, obj, world),
        ttl=rule.ttl.text if deadline in (from_marking, from_renewal) else None,
        deadline=deadline,
        mark=marks.postponing(rule, from_marking) if from_marking and from_marking > mark.deadline else None,
    )


def _to_be_marked(rule: Rule, obj: Object, world: World) -> Expiry:
    # An object can be created after the pass has read the time, and a mark that is older than its object is a copy.
    marked_at = max(filter(None, (min(_first_match(rule, obj, world), world.now), obj.created)))
    label = _label_for(rule, marked_at)
    deadline = max(label, _after_renewal(rule, obj, world) or label)
    # Even with a TTL of zero, the pass that marks an object does not delete it.
    too_early = Finding("pending", "NotExpired", "") if deadline <= world.now <= world.today else None
    mark = marks.marking(obj, rule, label, marked_at)
    return replace(
        _undated(rule, obj, world), deadline=deadline, finding=too_early, mark=mark, applies_since=lambda: marked_at
    )


def _label_for(rule: Rule, marked_at: datetime) -> datetime:
    """The deadline as a mark stores it, in whole seconds."""
    return after(marked_at, rule.ttl.delta).replace(microsecond=0)


def _after_renewal(rule: Rule, obj: Object, world: World) -> datetime | None:
    return (renewed := renewed_at(obj, world)) and after(renewed, rule.ttl.delta)


def near_miss(obj: Object, world: World) -> str | None:
    reasons = []
    for rule in listing.rules_on(obj.resource, world):
        with suppress(ExpressionError):
            if (not rule.names(HELM) or releases.release_of(obj)) and (why := matching.why_not(rule, obj, world)):
                reasons.append(
                    f"the rule {quoted(rule.name)} does not match: {matching.explained(why, rule, obj, world)}"
                )
    if keys.EXPIRES in obj.labels and keys.RULE not in obj.annotations:
        reasons.append(f"it has the label {keys.EXPIRES}, which counts only with the annotation {keys.RULE}")
    return "; ".join(reasons) or None


SOURCE = Source(
    expiry=expiry,
    searches=listing.searches,
    marks=marks.KEYS,
    advice={
        "RuleError": "If a read named above was refused or failed, the rule may still match it in a pass that can make "
        "that read. Otherwise fix the expression, for example with has() around a field that may be missing."
    },
    near_miss=near_miss,
)
