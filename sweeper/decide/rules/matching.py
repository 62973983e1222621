"""Whether a rule matches an object: one test for each key of the rule, the cheapest first."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from sweeper.config.expression import ExpressionError, as_boolean, unless_failed
from sweeper.config.rules import KeepNewest, Rule
from sweeper.config.selection import ALL_KINDS, HELM
from sweeper.decide.expiry import own_ttl
from sweeper.decide.expressions import evaluate_for_rule
from sweeper.decide.extension import is_extension
from sweeper.decide.helm import releases
from sweeper.decide.helm.releases import revisions_in
from sweeper.decide.rules import listing
from sweeper.decide.rules.related import kinds_in, related_to
from sweeper.decide.selecting import in_selected_namespace, selector_of
from sweeper.decide.usage import has_live_owner, made_by_kubernetes, use_of
from sweeper.decide.world import World, cached, gather
from sweeper.model import keys
from sweeper.model.bookkeeping import labels_for_rules
from sweeper.model.helm import is_record
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import SECRETS, Resource
from sweeper.model.stamps import stamped_notice, stamped_time
from sweeper.model.verdict import Check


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


def when_is_true(rule: Rule, obj: Object, world: World, at: datetime | None = None) -> bool:
    def related(name: str) -> Any:
        return related_to(obj, next(entry for entry in rule.related if entry.name == name), world)

    secret = any(kind.name == SECRETS for entry in rule.related for kind in kinds_in(world, entry))
    return as_boolean(evaluate_for_rule(rule.when, obj, world, at=at, related=related, secret=secret))


@cached
def _tests(world: World, rule: Rule) -> list[_Test]:
    count = rule.keep_newest.count if rule.keep_newest else 0
    tests = [
        (rule.names(HELM), _Test("it is the newest revision of a Helm release", _superseded)),
        (rule.selector.text, _Test(f"selector: {rule.selector.text}", _other_labels)),
        (rule.namespace_selector.text, _Test(f"namespaceSelector: {rule.namespace_selector.text}", _other_namespace)),
        (rule.names(ALL_KINDS), _Test("no controller manages it", _managed)),
        (rule.when.text, _Test(f"when: {' '.join(str(rule.when.text).split())}", _when_is_false)),
        (rule.unused, _Test("nothing uses it", lambda rule, obj, world: use_of(obj, world))),
        (count, _Test(f"it is not among the newest {count}", _among_the_newest)),
    ]
    return [test for applies, test in tests if applies]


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
    newest = releases.newest([obj, *stored.get(release, ())])
    return None if newest is obj else "a newer revision of this Helm release decides for it"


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
    return None if when_is_true(rule, obj, world) else "`when` is false"


_Age = tuple[float, str]


class _Ranking(NamedTuple):
    """The ages of one namespace's objects of one kind, oldest first."""

    matching: dict[Hashable, list[_Age]]
    """The ages of the objects that pass the rule's other tests, for each value of `by`."""
    doubtful: list[_Age]
    """The ages of the objects on which the rule fails with an error."""
    doubt: str
    """The newest of those objects, and its error."""


def _among_the_newest(rule: Rule, obj: Object, world: World) -> str | None:
    assert rule.keep_newest
    count, group = rule.keep_newest.count, _group(rule.keep_newest, obj, world)
    ranking = unless_failed(_ranking(world, rule, obj.resource, obj.namespace))
    newer = _newer_than(obj, ranking.matching.get(group, []))
    if newer >= count:
        return None
    # An error on another object must not take this one's mark or notice off, which would reset its clock.
    notice = stamped_notice(obj)
    is_counting = rule.name in (obj.annotations.get(keys.RULE), notice.rule if notice else None)
    if is_counting and newer + _newer_than(obj, ranking.doubtful) >= count:
        raise ExpressionError(f"its rank is unknown, because of {ranking.doubt}")
    return f"it is among the newest {count}"


@cached
def _ranking(world: World, rule: Rule, resource: Resource, namespace: str) -> _Ranking | ExpressionError:
    peers = world.ask(listing.matches_in(rule, resource, namespace if resource.namespaced else None, world))
    if isinstance(peers, Unknown):
        return ExpressionError(peers.message)
    others = _tests(world, rule)[:-1]
    matching: dict[Hashable, list[_Age]] = defaultdict(list)
    doubtful: dict[_Age, str] = {}

    def rank(peer: Object) -> None:
        assert rule.keep_newest
        try:
            if not _first_objection(others, rule, peer, world):
                matching[_group(rule.keep_newest, peer, world)].append(_age(peer))
        except ExpressionError as error:
            doubtful[_age(peer)] = f"{peer}: {error}"

    gather(rank, sorted((peer for peer in peers if _takes_a_place(peer, world)), key=_age))
    return _Ranking(matching, list(doubtful), next(reversed(doubtful.values()), ""))


def _takes_a_place(peer: Object, world: World) -> bool:
    """What is deleted whatever its rank must not push out an object that would stay. Nor must an extension."""
    return not (peer.terminating_since or own_ttl(peer, world) or is_extension(peer))


def _group(keep: KeepNewest, obj: Object, world: World) -> Hashable:
    return repr(evaluate_for_rule(keep.by, obj, world)) if keep.by else None


def _age(obj: Object) -> _Age:
    """Sorts by creation, and within one second by name. A restored object ranks by its first creation."""
    created = stamped_time(obj, keys.CREATED_AT) or obj.created
    return created.timestamp() if created else 0, obj.name


def _newer_than(obj: Object, ages: list[_Age]) -> int:
    return len(ages) - bisect_right(ages, _age(obj))
