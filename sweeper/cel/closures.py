"""Turn a checked tree into nested closures, each of which takes the frame and returns a value or raises a Fault."""

from collections.abc import Callable, Sequence
from typing import Any

from sweeper.cel import macros
from sweeper.cel.errors import ErrorValue, Fault
from sweeper.cel.extensions import optionals
from sweeper.cel.limits import OBJECT_BYTES, Evaluator, Frame
from sweeper.cel.macros import ABSORPTION_STEPS, not_a_bool
from sweeper.cel.overloads import by_classes, choose
from sweeper.cel.times import from_datetime
from sweeper.cel.tree import Kind, Node
from sweeper.cel.values import EPOCH, MISSING, OptionalValue, map_key, type_of


def build(node: Node) -> Evaluator:
    return _BUILDERS[node.kind](node)


def _constant(value: Any) -> Evaluator:
    return lambda _: value


def _variable(node: Node) -> Evaluator:
    name = node.name

    def variable(frame: Frame) -> Any:
        try:
            return frame.variables[name]
        except KeyError:
            raise ErrorValue(f"the variable '{name}' has no value").at(node.position) from None

    return variable


def _time(_: Node) -> Evaluator:
    def time(frame: Frame) -> Any:
        if _TIME_SLOT not in frame.locals:
            frame.locals[_TIME_SLOT] = from_datetime(frame.time)
        return frame.locals[_TIME_SLOT]

    return time


def _local(node: Node) -> Evaluator:
    slot = node.value.position  # no two declarations are at the same place
    if node.value.kind == "bind":
        return lambda frame: frame.locals[slot].get(frame)
    return lambda frame: frame.locals[slot]


def _list(node: Node) -> Evaluator:
    items = list(map(build, node.args))
    if all(item.kind == "literal" for item in node.args):
        return _constant([item.value for item in node.args])  # nothing ever changes a value

    def new_list(frame: Frame) -> Any:
        try:
            frame.allocate_list(len(items))
        except Fault as fault:
            raise fault.at(node.position) from None
        return [item(frame) for item in items]

    if any(item.kind == "optional_entry" for item in node.args):
        return lambda frame: [value for value in new_list(frame) if value is not MISSING]
    return new_list


def _content(node: Node, source: Node) -> Evaluator:
    """What the optional that `source` makes holds, or MISSING."""
    operand = build(source)

    def content(frame: Frame) -> Any:
        try:
            return optionals.content(operand(frame))
        except Fault as fault:
            raise fault.at(node.position) from None

    return content


def _map(node: Node) -> Evaluator:
    entries = [
        (build(key.args[0]), _content(key, value)) if key.kind == "optional_entry" else (build(key), build(value))
        for key, value in zip(node.args[::2], node.args[1::2], strict=True)
    ]

    def new_map(frame: Frame) -> Any:
        try:
            frame.allocate(OBJECT_BYTES * (3 + len(entries)))
            mapping: dict[Any, Any] = {}
            for make_key, make_value in entries:
                key, value = map_key(frame, make_key(frame)), make_value(frame)
                if value is MISSING:
                    mapping.pop(key, None)
                else:
                    mapping[key] = value
            return mapping
        except Fault as fault:
            raise fault.at(node.position) from None

    return new_map


def _select(node: Node) -> Evaluator:
    """One closure for the whole of `a.b.c`: most of an expression's work is here."""
    path: list[Node] = []
    while node.kind == "select":
        path.insert(0, node)
        node = node.args[0]
    root, fields = build(node), tuple(step.name for step in path)

    def select(frame: Frame) -> Any:
        start = value = root(frame)
        try:
            for field in fields:
                value = value[field]
        except (KeyError, TypeError):
            raise _selection_failure(start, path) from None
        return value

    return select


def _selection_failure(value: Any, path: list[Node]) -> ErrorValue:
    for step in path:
        try:
            value = value[step.name]
        except (KeyError, TypeError):
            break
    value = optionals.unwrapped(value)
    reason = "" if type(value) is dict else f"; a value of type {type_of(value)} has no fields"
    return ErrorValue(f"no such key: {step.name}{reason}").at(step.position)


def _has(node: Node) -> Evaluator:
    operand, field = build(node.args[0]), node.name

    def has(frame: Frame) -> bool:
        value = operand(frame)
        return field in value if type(value) is dict else _field(value, node) is not MISSING

    return has


def _optional_select(node: Node) -> Evaluator:
    operand = build(node.args[0])
    return lambda frame: OptionalValue(_field(operand(frame), node))


def _field(value: Any, node: Node) -> Any:
    """The field that the node names, or MISSING."""
    value = optionals.unwrapped(value)
    if type(value) is list:  # cel-go tries the field as an index; in any other value it is merely absent
        raise _selection_failure(value, [node])
    return value.get(node.name, MISSING) if type(value) is dict else MISSING


def logical(node: Node, operands: Sequence[Evaluator]) -> Evaluator:
    """`&&` and `||`: one deciding operand settles the result, even when another is an error."""
    deciding = node.kind == "or"
    other = not deciding
    steps = list(zip(operands, node.args, strict=True))

    def junction(frame: Frame) -> bool:
        failure = None
        for operand, source in steps:
            try:
                value = operand(frame)
                if value is deciding:
                    return not other
                if value is not other:
                    raise not_a_bool(value, source)
            except ErrorValue as caught:
                frame.steps -= ABSORPTION_STEPS
                failure = failure or caught
        if failure:
            raise failure
        return other

    return junction


def _junction(node: Node) -> Evaluator:
    return logical(node, list(map(build, node.args)))


def _conditional(node: Node) -> Evaluator:
    condition, then, otherwise = map(build, node.args)

    def conditional(frame: Frame) -> Any:
        value = condition(frame)
        if value is True:
            return then(frame)
        if value is False:
            return otherwise(frame)
        raise not_a_bool(value, node.args[0])

    return conditional


def _call(node: Node) -> Evaluator:
    operands = list(map(build, node.args))
    if node.name in (".or", ".orValue"):
        return optionals.fallback(*operands, keep_optional=node.name == ".or")
    if operands and (shortcut := _string_test(node, operands[0])):
        return shortcut
    call = _CALLS_BY_ARITY.get(len(operands), _call_many)(node, *operands)
    if node.name in ("duration", "timestamp") and node.args[0].kind == "literal":
        try:
            node.become("literal", value=call(Frame({}, EPOCH)))
        except Fault:
            return call  # cel-go reports it only if evaluation gets there
        return _constant(node.value)
    return call


def _string_test(node: Node, operand: Evaluator) -> Evaluator | None:
    """`x == "a"`, `x != "a"` and `x in ["a", "b"]` need no dispatch, since only a string equals a string."""
    right = node.args[-1]
    if node.name in ("==", "!=") and _is_string(right):
        text = right.value
        return (lambda frame: operand(frame) == text) if node.name == "==" else (lambda frame: operand(frame) != text)
    if node.name == "in" and right.kind == "list" and all(map(_is_string, right.args)):
        texts = frozenset(item.value for item in right.args)
        return lambda frame: type(value := operand(frame)) is str and value in texts
    return None


def _is_string(node: Node) -> bool:
    return node.kind == "literal" and type(node.value) is str


def _call_one(node: Node, operand: Evaluator) -> Evaluator:
    overloads = node.value
    table = {classes[0]: run for classes, run in by_classes(overloads).items()}

    def call(frame: Frame) -> Any:
        value = operand(frame)
        try:
            return (table.get(type(value)) or choose(overloads, [value]))(frame, value)
        except Fault as fault:
            raise _located(fault, node) from None

    return call


def _call_two(node: Node, first: Evaluator, second: Evaluator) -> Evaluator:
    overloads, table = node.value, by_classes(node.value)

    def call(frame: Frame) -> Any:
        left, right = first(frame), second(frame)
        try:
            return (table.get((type(left), type(right))) or choose(overloads, [left, right]))(frame, left, right)
        except Fault as fault:
            raise _located(fault, node) from None

    return call


def _call_many(node: Node, *operands: Evaluator) -> Evaluator:
    overloads, table = node.value, by_classes(node.value)

    def call(frame: Frame) -> Any:
        values = [operand(frame) for operand in operands]
        try:
            return (table.get(tuple(map(type, values))) or choose(overloads, values))(frame, *values)
        except Fault as fault:
            raise _located(fault, node) from None

    return call


def _located(fault: Fault, call: Node) -> Fault:
    shown = call.args[1:] if call.name in ("[]", "[?]") else call.args  # an indexing error shows only the index
    if all(arg.kind == "literal" for arg in shown):
        fault.reveal()
    return fault.at(call.position)


def _macro(node: Node) -> Evaluator:
    return macros.comprehension(node, list(map(build, node.args)))


def _bind(node: Node) -> Evaluator:
    return macros.bind(node, build(node.args[0]), build(node.args[1]))


_TIME_SLOT = -1
_CALLS_BY_ARITY: dict[int, Callable[..., Evaluator]] = {1: _call_one, 2: _call_two}
_BUILDERS: dict[Kind, Callable[[Node], Evaluator]] = {
    "literal": lambda node: _constant(node.value),
    "variable": _variable,
    "time": _time,
    "local": _local,
    "list": _list,
    "map": _map,
    "select": _select,
    "optional_select": _optional_select,
    "optional_entry": lambda node: _content(node, node.args[0]),
    "has": _has,
    "and": _junction,
    "or": _junction,
    "conditional": _conditional,
    "prefix": lambda node: build(node.args[0]),  # the checker leaves only those that cancel out
    "call": _call,
    "macro": _macro,
    "bind": _bind,
}
