"""Default TTLs. A rule first marks an object with its deadline; only a marked object can be due."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

from sweeper.config.expression import ExpressionError
from sweeper.config.rules import Rule
from sweeper.decide.claim import Claim, renewed_at
from sweeper.decide.guards import protected
from sweeper.decide.parts import Source
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import Digest, Query
from sweeper.model.objects import Object
from sweeper.model.selector import Requirement, Selector
from sweeper.model.text import quoted
from sweeper.model.times import after, parse_label_time
from sweeper.model.verdict import Finding

_MARKED = Selector([Requirement(keys.EXPIRES)])


def searches(world: World) -> Iterator[Query]:
    rules = world.config.rules
    for rule in rules:
        assert rule.resource
        full = any(other.when.program for other in rules if other.resource is rule.resource)
        matching = Digest(("rule", rule.name), partial(_may_match, rule, world.now))
        yield from world.search(rule.resource, rule.selector, full=full, only=matching)
        yield from world.search(rule.resource, _MARKED, full=full)


def claim(obj: Object, world: World) -> Claim | None:
    if not world.config.rules:
        return None
    marker = marked_by(obj)
    # The rule that marked an object keeps it for as long as it matches; otherwise the first that matches takes it.
    for rule in sorted(world.config.rules, key=lambda rule: rule.name != marker):
        if not rule.names(obj.resource.name) or not rule.selector.matches(obj.labels):
            continue
        if obj.body is None and rule.when.program and rule.name != marker:
            continue  # The rule's own list would have brought the whole object, had it matched.
        as_claim = partial(Claim, "rule", f"the rule {quoted(rule.name)}", rule.ttl.text, parent=rule.name)
        try:
            if rule.when.holds(obj, world.now):
                if rule.name != marker and (hold := protected.hold(obj, world)):  # not even a mark is written there
                    return as_claim(finding=hold)
                return as_claim(deadline=_deadline(rule, obj, world) if rule.name == marker else mark_for(rule, world))
        except ExpressionError as error:
            return as_claim(finding=Finding("held", "RuleError", f"the rule {quoted(rule.name)} fails on it: {error}"))
        except ValueError as error:
            problem = f"the label {keys.EXPIRES} is {quoted(obj.labels[keys.EXPIRES])}: {error}, or remove the label"
            return as_claim(finding=Finding("invalid", "InvalidTTL", problem))
    return None


def marked_by(obj: Object) -> str | None:
    """Both halves make a mark: Kubernetes copies labels to some objects and annotations to others."""
    return obj.annotations.get(keys.RULE) if keys.EXPIRES in obj.labels else None


def mark_for(rule: Rule, world: World) -> datetime:
    return after(world.now, rule.ttl.delta)


def _deadline(rule: Rule, obj: Object, world: World) -> datetime:
    mark, renewed = parse_label_time(obj.labels[keys.EXPIRES]), renewed_at(obj, world)
    return max(mark, after(renewed, rule.ttl.delta)) if renewed else mark


def _may_match(rule: Rule, now: datetime, obj: Object) -> bool:
    try:
        return rule.when.holds(obj, now)
    except ExpressionError:
        return True


def near_miss(obj: Object, world: World) -> str | None:
    if keys.EXPIRES in obj.labels:
        return f"it is marked with {keys.EXPIRES}, but no rule of this config matches it; is --config missing?"
    return None


SOURCE = Source(
    claim=claim,
    searches=searches,
    marks=(keys.EXPIRES, keys.RULE),
    advice={"RuleError": "Mend the rule's `when`, for example with has() around a field that may be missing."},
    near_miss=near_miss,
)
