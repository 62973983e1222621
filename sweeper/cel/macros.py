"""The macros that loop, and `cel.bind`. Only a loop can repeat work, so each turn pays for its steps here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from sweeper.cel.errors import ErrorValue, Fault
from sweeper.cel.extensions.lists import sort_strictly
from sweeper.cel.extensions.optionals import content
from sweeper.cel.limits import ITEM_BYTES, OBJECT_BYTES, Evaluator, Frame, out_of_steps
from sweeper.cel.lists import sort_by_key
from sweeper.cel.tree import Node
from sweeper.cel.values import MISSING, NONE, OptionalValue, look_up, map_key, type_of, untagged

ABSORPTION_STEPS = 80  # raising and catching an error
_NODE_STEPS = {"macro": 20, "bind": 10, "map": 20, "list": 8, "and": 3, "or": 3, "time": 2}
_NODE_STEPS |= {"has": 2, "optional_select": 8, "optional_entry": 6}

# Takes the frame, and an iterator that sets the macro's variables before it yields the first of them.
_Loop = Callable[[Frame, Iterator[Any]], Any]


def not_a_bool(value: Any, node: Node) -> ErrorValue:
    return ErrorValue(f"a bool is needed here, not {type_of(value)}").at(node.start)


def comprehension(node: Node, parts: Sequence[Evaluator]) -> Evaluator:
    source, slot, last_slot = parts[0], node.value[0].position, node.value[-1].position
    loop = _LOOPS[node.name](node, *parts[1:])
    steps = 3 * len(node.value) + sum(map(steps_of, node.args[1:]))

    def each(frame: Frame, items: Any) -> Iterator[Any]:
        local_values = frame.locals
        for item in items:
            frame.steps -= steps
            if frame.steps < 0:
                raise out_of_steps()
            if slot != last_slot:
                item, local_values[last_slot] = item
            local_values[slot] = item
            yield item

    def macro(frame: Frame) -> Any:
        value = source(frame)
        try:
            return loop(frame, each(frame, _items(node, value)))
        except Fault as fault:
            raise fault.at(node.position) from None

    return macro


def _items(macro: Node, value: Any) -> Iterable[Any]:
    """What the macro's variable is in each turn; for two variables, a pair."""
    if macro.name in ("optMap", "optFlatMap"):
        return () if content(value) is MISSING else (value.value,)
    in_pairs = len(macro.value) == 2
    if type(value) is list:
        return enumerate(value) if in_pairs else value
    if type(value) is dict and macro.name != "sortBy":
        return zip(map(untagged, value), value.values(), strict=True) if in_pairs else map(untagged, value)
    raise ErrorValue(
        f"{macro.name}() needs a list{'' if macro.name == 'sortBy' else ' or a map'}, not {type_of(value)}"
    )


def steps_of(node: Node) -> int:
    """What it takes to evaluate the node once, without the turns of its own loops, which pay for themselves."""
    if node.kind == "literal":
        return 1 + (len(node.value) >> 8 if type(node.value) is str else 0)
    if node.kind == "list" and all(item.kind == "literal" for item in node.args):
        return 1
    own = max(overload.steps for overload in node.value) if node.kind == "call" else _NODE_STEPS.get(node.kind, 1)
    return own + sum(map(steps_of, node.args[:1] if node.kind == "macro" else node.args))


def _quantifier(node: Node, condition: Evaluator) -> _Loop:
    """`exists` and `all` absorb errors, as `||` and `&&` do."""
    deciding = node.name == "exists"
    other = not deciding

    def loop(frame: Frame, items: Iterator[Any]) -> bool:
        failure = None
        for _ in items:
            try:
                value = condition(frame)
                if value is deciding:
                    return not other
                if value is not other:
                    raise not_a_bool(value, node.args[1])
            except ErrorValue as caught:
                frame.steps -= ABSORPTION_STEPS
                failure = failure or caught
        if failure:
            raise failure
        return other

    return loop


def _passing(node: Node, condition: Evaluator, frame: Frame, items: Iterator[Any]) -> Iterator[Any]:
    for item in items:
        value = condition(frame)
        if value is True:
            yield item
        elif value is not False:
            raise not_a_bool(value, node.args[1])


def _exists_one(node: Node, condition: Evaluator) -> _Loop:
    return lambda frame, items: sum(1 for _ in _passing(node, condition, frame, items)) == 1


def _filter(node: Node, condition: Evaluator) -> _Loop:
    def loop(frame: Frame, items: Iterator[Any]) -> list[Any]:
        kept = list(_passing(node, condition, frame, items))
        frame.allocate_list(len(kept))
        return kept

    return loop


def _map(node: Node, *parts: Evaluator) -> _Loop:
    transform = parts[-1]

    def loop(frame: Frame, items: Iterator[Any]) -> list[Any]:
        results = []
        for _ in _passing(node, parts[0], frame, items) if len(parts) == 2 else items:
            frame.allocate(ITEM_BYTES + OBJECT_BYTES)  # a new number has not been paid for yet
            results.append(transform(frame))
        return results

    return loop


def _transform_map(node: Node, *parts: Evaluator) -> _Loop:
    """`transformMap` makes a value for each key, and `transformMapEntry` makes a map of entries."""
    transform = parts[-1]

    def loop(frame: Frame, keys: Iterator[Any]) -> dict[Any, Any]:
        results: dict[Any, Any] = {}
        for key in _passing(node, parts[0], frame, keys) if len(parts) == 2 else keys:
            made = transform(frame)
            _add_entries(frame, results, {map_key(frame, key): made} if node.name == "transformMap" else made)
        return results

    return loop


def _add_entries(frame: Frame, mapping: dict[Any, Any], entries: Any) -> None:
    if type(entries) is not dict:
        raise ErrorValue(f"a map is needed here, not {type_of(entries)}")
    frame.spend(8 + 12 * len(entries))
    frame.allocate(2 * OBJECT_BYTES * len(entries))
    for key, value in entries.items():
        if look_up(frame, mapping, untagged(key)) is not MISSING:
            raise ErrorValue("the key {} is made twice", untagged(key))
        mapping[key] = value


def _optional_map(node: Node, transform: Evaluator) -> _Loop:
    def loop(frame: Frame, items: Iterator[Any]) -> OptionalValue:
        for _ in items:
            value = transform(frame)
            return OptionalValue(value if node.name == "optMap" else content(value))
        return NONE

    return loop


def _sort_by(sort: Callable[[Frame, list[tuple[Any, Any]]], list[Any]], _: Node, key: Evaluator) -> _Loop:
    def loop(frame: Frame, items: Iterator[Any]) -> list[Any]:
        pairs = []
        for item in items:
            frame.allocate(2 * OBJECT_BYTES)
            pairs.append((key(frame), item))
        return sort(frame, pairs)

    return loop


_LOOPS: dict[str, Callable[..., _Loop]] = {
    "all": _quantifier,
    "exists": _quantifier,
    "exists_one": _exists_one,
    "filter": _filter,
    "map": _map,
    "sort_by": partial(_sort_by, sort_by_key),
    "existsOne": _exists_one,
    "sortBy": partial(_sort_by, sort_strictly),
    "transformList": _map,
    "transformMap": _transform_map,
    "transformMapEntry": _transform_map,
    "optMap": _optional_map,
    "optFlatMap": _optional_map,
}


class _Lazy:
    """The value of a `cel.bind` variable: computed at its first use and no more, even if that fails."""

    __slots__ = ("_compute", "_failure", "_value")

    def __init__(self, compute: Evaluator) -> None:
        self._compute = compute
        self._value = MISSING
        self._failure: ErrorValue | None = None

    def get(self, frame: Frame) -> Any:
        if self._failure:
            raise self._failure.with_traceback(None)  # or each use would add to its traceback
        if self._value is MISSING:
            try:
                self._value = self._compute(frame)
            except ErrorValue as failure:
                self._failure = failure
                raise
        return self._value


def bind(node: Node, compute: Evaluator, body: Evaluator) -> Evaluator:
    slot = node.position

    def bound(frame: Frame) -> Any:
        frame.locals[slot] = _Lazy(compute)
        return body(frame)

    return bound
