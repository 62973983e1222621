"""Whether a rule matches an object: one test for each key of the rule, the cheapest first."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from sweeper.config.expression import ExpressionError, as_boolean
from sweeper.config.rules import Rule
from sweeper.config.selection import ALL_KINDS, HELM
from sweeper.decide.expressions import evaluate_for_rule, why_false_for_rule
from sweeper.decide.helm import releases
from sweeper.decide.helm.releases import revisions_in
from sweeper.decide.rules import newest
from sweeper.decide.rules.related import kinds_in, related_to
from sweeper.decide.selecting import in_selected_namespace, selector_of
from sweeper.decide.usage import has_live_owner, made_by_kubernetes
from sweeper.decide.usage.evidence import why_in_use
from sweeper.decide.world import World, cached
from sweeper.model.bookkeeping import labels_for_rules
from sweeper.model.helm import is_record
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import SECRETS
from sweeper.model.verdict import Check

_WHEN_IS_FALSE = "`when` is false"


class _Test(NamedTuple):
    title: str
    objection: Callable[[Rule, Object, World], str | None]
    """Why the object fails the test, if it does. Raises ExpressionError if the test cannot be made."""


def why_not(rule: Rule, obj: Object, world: World) -> str | None:
    """Why the rule does not match an object of its kind, or None if it does. Raises ExpressionError on a doubt."""
    return _first_objection(_tests(world, rule), rule, obj, world)


def checks(rule: Rule, obj: Object, world: World) -> list[Check]:
    """Each of the rule's tests with its result, for `explain`."""

    def result(test: _Test) -> Check:
        try:
            objection = test.objection(rule, obj, world)
        except ExpressionError as error:
            return Check(test.title, "error", str(error))
        return Check(test.title, "false" if objection else "true", objection or "")

    return [result(test) for test in _tests(world, rule)]


def explained(objection: str, rule: Rule, obj: Object, world: World) -> str:
    """For `explain`: an objection that `why_not` gave, with the failing part and its values if that is `when`."""
    if objection != _WHEN_IS_FALSE:
        return objection
    related, secret = partial(_related, rule, obj, world), _sees_secrets(rule, world)
    why = why_false_for_rule(rule.when, obj, world, related=related, secret=secret)
    return f"{objection}; {why}" if why else objection


def when_is_true(rule: Rule, obj: Object, world: World, at: datetime | None = None) -> bool:
    related, secret = partial(_related, rule, obj, world), _sees_secrets(rule, world)
    return as_boolean(evaluate_for_rule(rule.when, obj, world, at=at, related=related, secret=secret))


def _related(rule: Rule, obj: Object, world: World, name: str) -> Any:
    return related_to(obj, next(entry for entry in rule.related if entry.name == name), world)


def _sees_secrets(rule: Rule, world: World) -> bool:
    return any(kind.name == SECRETS for entry in rule.related for kind in kinds_in(world, entry))


@cached
def _tests(world: World, rule: Rule) -> list[_Test]:
    count = rule.keep_newest.count if rule.keep_newest else 0
    tests = [
        (rule.names(HELM), _Test("it is the newest revision of a Helm release", _superseded)),
        (rule.selector.text, _Test(f"selector: {rule.selector.text}", _other_labels)),
        (rule.namespace_selector.text, _Test(f"namespaceSelector: {rule.namespace_selector.text}", _other_namespace)),
        (rule.names(ALL_KINDS), _Test("no controller manages it", _managed)),
        (rule.when.text, _Test(f"when: {' '.join(str(rule.when.text).split())}", _when_is_false)),
        (rule.unused, _Test("nothing uses it", lambda rule, obj, world: why_in_use(obj, world))),
        (count, _Test(f"it is not among the newest {count}", partial(newest.why_spared, _passes_other_keys))),
    ]
    return [test for applies, test in tests if applies]


def _passes_other_keys(rule: Rule, obj: Object, world: World) -> bool:
    tests = _tests(world, rule)
    return not _first_objection(tests[:-1] if rule.keep_newest else tests, rule, obj, world)


def _first_objection(tests: Iterable[_Test], rule: Rule, obj: Object, world: World) -> str | None:
    if is_record(obj) and not rule.names(HELM):
        return "it stores a Helm release, which only a rule with `resource: helm` matches"
    for test in tests:
        if objection := test.objection(rule, obj, world):
            return objection
    return None


def _superseded(rule: Rule, obj: Object, world: World) -> str | None:
    release = releases.release_of(obj)
    if not release or (obj.labels.get("owner"), obj.labels.get("name")) != ("helm", release):
        return "it stores no Helm release"
    if isinstance(stored := revisions_in(world, obj.namespace), Unknown):
        raise ExpressionError(stored.message)
    is_newest = releases.newest([obj, *stored.get(release, ())]) is obj
    return None if is_newest else "a newer revision of this Helm release decides for it"


def _other_labels(rule: Rule, obj: Object, world: World) -> str | None:
    selected = selector_of(world, rule).matches(labels_for_rules(obj))
    return None if selected else f"its labels do not match {rule.selector.text}"


def _other_namespace(rule: Rule, obj: Object, world: World) -> str | None:
    selected = in_selected_namespace(rule, obj, world)
    return None if selected else f"its Namespace's labels do not match {rule.namespace_selector.text}"


def _managed(rule: Rule, obj: Object, world: World) -> str | None:
    if made_by_kubernetes(obj):
        return "Kubernetes itself made it"
    return "it goes with its controller" if has_live_owner(obj, world, controller=True) else None


def _when_is_false(rule: Rule, obj: Object, world: World) -> str | None:
    return None if when_is_true(rule, obj, world) else _WHEN_IS_FALSE
