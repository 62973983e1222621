"""The lists that find what the rules may match. All the rules on one kind share them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from sweeper.config.expression import Expression, ExpressionError, NeedsLookup
from sweeper.config.rules import Rule
from sweeper.config.section import Unserved
from sweeper.config.selection import ALL_KINDS
from sweeper.decide.expressions import all_namespaces
from sweeper.decide.guards.keep import MAY_ASK_TO_STAY
from sweeper.decide.selecting import in_selected_namespace, kinds_of, selector_of
from sweeper.decide.world import World, cached
from sweeper.model import bookkeeping, keys
from sweeper.model.allowances import is_large
from sweeper.model.bookkeeping import labels_for_rules, without_bookkeeping
from sweeper.model.lookup import Need, Projection, Query, Unknown, View, ViewIn
from sweeper.model.objects import Object
from sweeper.model.resources import Resource
from sweeper.model.selector import EVERYTHING, Requirement, Selector

MARKED = Selector([Requirement(keys.EXPIRES)])


def rules_on(resource: Resource, world: World) -> Sequence[Rule]:
    """The rules that give deadlines to this kind, in the config's order."""
    return _by_kind(world).get(resource.name, ()) if world.config.rules else ()


def searches(world: World) -> Iterator[Need]:
    in_selected_namespaces: dict[Rule, list[Query]] = defaultdict(list)
    for resource in {kind.name: kind for rule in world.config.rules for kind in _kinds(rule, world)}.values():
        in_scope, is_listed_whole = world.scope.places(resource), _listed_whole(world, resource)
        for rule in rules_on(resource, world) if in_scope else ():
            if resource.namespaced and not is_listed_whole and _selected_namespaces(world, rule) is not None:
                in_selected_namespaces[rule].append(matches_in(rule, resource, None, world))
            else:
                yield from (matches_in(rule, resource, place, world) for place in in_scope)
        if not is_listed_whole:  # A mark has to come off what no rule selects any more.
            yield from (marked_in(resource, place, world) for place in in_scope)
    for rule, lists in in_selected_namespaces.items():
        view = world.once((searches, rule), View, tuple(lists))
        yield from (ViewIn(view, name) for name in _selected_namespaces(world, rule) or ())


def marked_in(resource: Resource, namespace: str | None, world: World) -> Query:
    """The list that has every marked object of that kind and namespace."""
    return _query(world, resource, EVERYTHING if _listed_whole(world, resource) else MARKED, namespace)


def matches_in(rule: Rule, resource: Resource, namespace: str | None, world: World) -> Query:
    """The list that has every object of that kind and namespace that the rule may match."""
    selector = EVERYTHING if _listed_whole(world, resource) else _selector_for_server(world, rule)
    return _query(world, resource, selector, namespace)


@cached
def _by_kind(world: World) -> dict[str, list[Rule]]:
    found = defaultdict(list)
    for rule in world.config.rules:
        for name in dict.fromkeys(kind.name for kind in _kinds(rule, world) if not rule.report_only):
            found[name].append(rule)
    return found


def _kinds(rule: Rule, world: World) -> list[Resource]:
    """The kinds that a rule applies to. There are none if the cluster lacks a kind that its `related` needs."""
    if any(isinstance(entry.resource, Unserved) and not entry.excuses(entry.resource) for entry in rule.related):
        return []
    kinds = kinds_of(world, rule)
    return list(filter(can_be_marked, kinds)) if rule.names(ALL_KINDS) else kinds


def can_be_marked(kind: Resource) -> bool:
    return "patch" in kind.verbs and not kind.has_own_ttl


@cached
def _selector_for_server(world: World, rule: Rule) -> Selector:
    """The rule's selector, without any part about the sweeper's labels. The server sees those, and rules do not."""
    return Selector(part for part in selector_of(world, rule).requirements if part.key not in bookkeeping.LABELS)


@cached
def _listed_whole(world: World, resource: Resource) -> bool:
    """Whether some rule needs every object of the kind, so that one unfiltered list serves all its rules."""
    rules = rules_on(resource, world)
    return any(not (_selector_for_server(world, rule).text or rule.namespace_selector.text) for rule in rules)


@cached
def _selected_namespaces(world: World, rule: Rule) -> list[str] | None:
    """The namespaces in scope that the rule selects. None if that does not narrow the scope, or cannot be told."""
    if not rule.namespace_selector.text or world.scope.namespaces is not None or world.settings.offline:
        return None
    if isinstance(namespaces := all_namespaces(world), Unknown):
        return None
    in_scope = (namespace for name, namespace in namespaces.items() if world.scope.takes_namespace(name))
    return [namespace.name for namespace in in_scope if in_selected_namespace(rule, namespace, world)]


def _query(world: World, resource: Resource, selector: Selector, place: str | None) -> Query:
    rules = rules_on(resource, world)
    selectors, now = [selector_of(world, rule) for rule in rules], world.now
    expressions = [expression for rule in rules for expression in rule.expressions]
    full = any(expression.needs_body for expression in expressions)
    # `keepNewest` ranks what the scope leaves out as well, and asks which rules match the owners, of whatever kind.
    scope = None if any(rule.keep_newest for rule in world.config.rules) else world.scope

    covers = None if not scope or scope.covers_all_of(resource) else scope.covers
    is_ranked = any(rule.keep_newest for rule in rules)
    has_selectors = any(wanted.text for wanted in selectors)

    def selecting(obj: Object) -> list[Rule]:
        labels = labels_for_rules(obj)
        return [rule for rule, wanted in zip(rules, selectors, strict=True) if wanted.matches(labels)]

    def keep(obj: Object) -> Object | None:
        if covers and not covers(obj):
            return None
        kept = _reduced(obj, selecting(obj) if has_selectors else rules, now)
        # To rank an object, its labels are needed.
        return world.allowances.admit(kept) if kept and not is_ranked else kept

    return Query(
        resource,
        place,
        selector=selector & scope.selector if scope else selector,
        full=full,
        head=not full and any(expression.needs_metadata for expression in expressions),
        projection=Projection("rules", keep, beside=MAY_ASK_TO_STAY),
    )


def _reduced(obj: Object, rules: Sequence[Rule], now: datetime) -> Object | None:
    """Evaluates the rules while the list is read, and keeps as little of the object as later decisions need."""
    seen = without_bookkeeping(obj)
    possible = []
    for rule in rules:  # A comprehension would be one more call for each object in the cluster.
        if _outcome(rule.when, seen, now) is not False:
            possible.append(rule)
    if not possible and keys.EXPIRES not in obj.labels and keys.WARNED_AT not in obj.annotations:
        return None  # It can get no mark, and has no mark or notice to lose.
    if obj.head is None and not (obj.body and is_large(obj)):
        return obj
    asked_later = [*(rule.when for rule in rules), *(asked for rule in possible for asked in rule.expressions)]
    # The raw metadata, or a large body, is needed only by an expression that will be evaluated again.
    for expression in asked_later:
        is_unsettled = expression.needs_time or isinstance(_outcome(expression, seen, now), NeedsLookup)
        if is_unsettled and (expression.needs_metadata or expression.needs_body):
            return obj
    return replace(obj, head=None, body=None)


def _outcome(expression: Expression, obj: Object, now: datetime) -> Any:
    """The expression's value, or its error. The object remembers it, so it is not evaluated again."""
    try:
        return expression.value(obj, now)
    except ExpressionError as error:
        return error.with_traceback(None)
