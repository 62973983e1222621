"""Backfill's `append`: adds a value to a label of each object that `referenced` names."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sweeper.config.backfill import Backfill
from sweeper.config.expression import ExpressionError
from sweeper.decide.editors.backfill_labels import LABEL_RULE, label_value, public_value
from sweeper.decide.parts import Editor
from sweeper.decide.world import World, cached
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Address, Object, address, is_path_segment
from sweeper.model.selector import is_label_value, is_namespace_name
from sweeper.model.text import quoted
from sweeper.model.verdict import Edit, Verdict

_JOINER = "_"


class _Wanted(NamedTuple):
    lookups: list[Query]
    values: dict[Address, dict[str, set[str]]]
    """For each referenced object, the values that each label should contain."""
    problems: dict[str, list[str]]
    """The errors of the expressions, by the key of the object that they were evaluated on."""


def searches(world: World) -> list[Query]:
    return _wanted(world).lookups


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj = verdict.obj
    if not world.config.backfill or obj.terminating_since:
        return
    wanted = _wanted(world)
    for problem in wanted.problems.get(obj.key, ()):
        yield Edit("label", problem, invalid=True)
    for key, values in wanted.values.get(address(obj), {}).items():
        present = list(filter(None, obj.labels.get(key, "").split(_JOINER)))
        joined = present[:]
        for value in sorted(values.difference(present)):
            if is_label_value(_JOINER.join([*joined, value])):
                joined.append(value)
            else:
                yield Edit("label", f"{key}: with {quoted(value)} it is no label value ({LABEL_RULE})", invalid=True)
        if joined != present:
            yield Edit("label", f"{key}={_JOINER.join(joined)}", labels={key: _JOINER.join(joined)})


@cached
def _wanted(world: World) -> _Wanted:
    lists = [
        (entry, query)
        for entry in world.config.backfill
        if entry.referenced
        for query in world.candidate_queries(entry.resource, entry.selector, full=True)
    ]
    wanted = _Wanted([query for _, query in lists], defaultdict(lambda: defaultdict(set)), defaultdict(list))
    for (entry, _), found in zip(lists, world.ask_all(wanted.lookups), strict=True):
        for obj in () if isinstance(found, Unknown) else found:
            try:
                _follow(entry, obj, world, wanted)
            except ExpressionError as error:
                wanted.problems[obj.key].append(f"cannot append to {', '.join(entry.append)}: {error}")
    return wanted


def _follow(entry: Backfill, obj: Object, world: World, wanted: _Wanted) -> None:
    if obj.terminating_since or not entry.referenced or not entry.when.holds(obj, world.now):
        return
    pointers = public_value(entry.referenced, obj, world.now)
    targets = [_target(pointer, obj, world) for pointer in (pointers if isinstance(pointers, list) else [pointers])]
    for target in filter(world.scope.reaches, targets):
        for key, expression in entry.append.items():
            value = label_value(expression, obj, world.now)
            if not value or _JOINER in value:
                raise ExpressionError(f'the value is empty or contains "{_JOINER}", which separates the values')
            wanted.values[address(target)][key].add(value)
        wanted.lookups.append(Query.for_object(target))


def _target(pointer: Any, obj: Object, world: World) -> Object:
    if not (
        isinstance(pointer, dict)
        and all(isinstance(value, str) for value in pointer.values())
        and {"kind", "name"} <= pointer.keys()
    ):
        raise ExpressionError(
            "`referenced` must give maps of text with kind and name, and optionally namespace and apiVersion"
        )
    kind, name, api_version = pointer["kind"], pointer["name"], pointer.get("apiVersion")
    try:
        resource = world.catalog.of_group_kind(api_version, kind) if api_version else world.catalog.named(kind)
    except ValueError as error:
        raise ExpressionError(str(error)) from None
    if not resource:
        raise ExpressionError(f"the cluster has no kind {quoted(kind)} in {quoted(str(api_version))}")
    namespace = (pointer.get("namespace") or obj.namespace) if resource.namespaced else ""
    if not is_path_segment(name) or (resource.namespaced and not is_namespace_name(namespace)):
        raise ExpressionError(f"{quoted(f'{namespace}/{name}')} is not the namespace and name of a {kind}")
    return Object(resource, namespace, name)


EDITOR = Editor(edits=edits, searches=searches)
