"""Check a tree's types as cel-go does, and resolve its names and calls in place."""

from collections.abc import Iterable, Sequence

from sweeper.cel import conversions, formatting, lists, operators, patterns, strings, times
from sweeper.cel.errors import Fault
from sweeper.cel.overloads import Overload, no_overload, spell
from sweeper.cel.syntax import MACROS
from sweeper.cel.tree import Node
from sweeper.cel.typesystem import BOOL, DYN, TIMESTAMP, TYPE, Inference, Type, list_of, map_of
from sweeper.cel.values import MAX_INT, MIN_INT, TYPE_OF, type_of

FUNCTIONS: dict[str, list[Overload]] = {}
for _module in (operators, conversions, times, strings, patterns, formatting, lists):
    for _overload in _module.OVERLOADS:
        FUNCTIONS.setdefault(_overload.name, []).append(_overload)

_CONVERSIONS = {overload.name for overload in conversions.OVERLOADS}
# cel-go picks the overload of these when it runs. For the rest it keeps to those that the checker found.
_LATE_BOUND = {overload.name for overload in operators.OVERLOADS} | {"size", ".size"}
_TYPE_NAMES = {type_.name: type_ for type_ in TYPE_OF.values()}
_MACRO_USAGE = {f".{name}": f"list.{name}(x, expression)" for name in MACROS}
_MACRO_USAGE |= {"has": "has(a.b)", "cel.bind": "cel.bind(name, value, expression)"}
_OTHER_LANGUAGES = {"len": "size", "length": "size", "any": "exists", "now": "time", "None": "null", "nil": "null"}


class Checker:
    def __init__(self, variables: frozenset[str]) -> None:
        self._variables = variables
        self._types = Inference()
        self._locals: dict[str, tuple[Node, Type]] = {}

    def check(self, node: Node) -> Type:
        try:
            match node.kind:
                case "literal":
                    if type(node.value) is int and not MIN_INT <= node.value <= MAX_INT:
                        raise Fault(f"the number {node.value} does not fit in an int")
                    return type_of(node.value)
                case "list":
                    return list_of(self._types.common(list(map(self.check, node.args))))
                case "map":
                    types = list(map(self.check, node.args))
                    return map_of(self._types.common(types[::2]), self._types.common(types[1::2]))
                case "name":
                    return self._name(node)
                case "select" | "has":
                    return self._select(node)
                case "and" | "or":
                    for operand in node.args:
                        self._condition(operand, f"an operand of {node.name}")
                    return BOOL
                case "conditional":
                    return self._conditional(node)
                case "prefix" if node.value % 2 == 0:  # cel-go drops `!!` and `--` before it checks anything
                    return self.check(node.args[0])
                case "macro":
                    return self._macro(node)
                case "bind":
                    return self._bind(node)
                case _:
                    return self._call(node)
        except Fault as fault:
            raise fault.at(node.position) from None

    def _name(self, node: Node) -> Type:
        type_ = self._resolve(node)
        if type_ is None:
            declared = sorted({"time", *self._variables, *self._locals})
            hint = _suggestion(node.name, [*declared, "true", "false", "null"])
            raise Fault("undeclared name '{}'" + (hint or f"; there is only {', '.join(declared)}"), node.name)
        return type_

    def _resolve(self, node: Node) -> Type | None:
        """If the node is a declared name, perhaps one with dots, turn it into what the name stands for."""
        name = node.dotted_name()
        if name in self._locals:
            declaration, type_ = self._locals[name]
            if self._types.resolve(type_) == TYPE:  # cel-go would look for a type of that name
                raise Fault(f"the variable '{name}' cannot hold a type")
            node.become("local", name, declaration)
            return type_
        if name == "time":
            node.become("time")
            return TIMESTAMP
        if name in self._variables:
            node.become("variable", name)
            return DYN
        if name in _TYPE_NAMES:
            node.become("literal", value=_TYPE_NAMES[name])
            return TYPE
        return None

    def _select(self, node: Node) -> Type:
        if type_ := self._resolve(node):
            return type_
        operand = node.args[0]
        container = self._container(self._resolve(operand) or self.check(operand))
        if container != DYN and container.name != "map":
            hint = f"; did you mean {node.name}()?" if f".{node.name}" in FUNCTIONS else ""
            raise Fault(f"a value of type {container} has no field '{node.name}'{hint}")
        return BOOL if node.kind == "has" else DYN if container == DYN else container.params[1]

    def _container(self, type_: Type) -> Type:
        """Looking inside a value whose type is still open settles that type as dyn."""
        type_ = self._types.resolve(type_)
        if type_.is_variable:
            self._types.unify([DYN], [type_])
            return DYN
        return type_

    def _condition(self, node: Node, role: str) -> None:
        type_ = self.check(node)
        if not self._types.unify([type_], [BOOL]):
            raise Fault(f"{role} must be a bool, not {self._types.resolve(type_)}").at(node.start)

    def _conditional(self, node: Node) -> Type:
        self._condition(node.args[0], "the condition before ?")
        branches = list(map(self.check, node.args[1:]))
        result = self._types.variable()
        if not self._types.unify(branches, [result, result]):
            first, second = map(self._types.resolve, branches)
            raise Fault(f"the branches of ?: must have one type, not {first} and {second}")
        return self._types.resolve(result)

    def _macro(self, node: Node) -> Type:
        source, *conditions = node.args
        container = self._container(self.check(source))
        if container != DYN and not container.params:
            raise Fault(f"{node.name}() needs a list or a map, not {container}")
        item = result = DYN if container == DYN else container.params[0]
        transform = conditions.pop() if node.name in ("map", "sort_by") else None
        outer = self._declare(node, item)
        for condition in conditions:
            self._condition(condition, f"the condition of {node.name}()")
        if transform:
            result = self.check(transform)
        self._locals = outer
        if node.name in ("map", "filter"):
            return list_of(result)
        return list_of(DYN) if node.name == "sort_by" else BOOL

    def _bind(self, node: Node) -> Type:
        outer = self._declare(node, self.check(node.args[0]))
        result = self.check(node.args[1])
        self._locals = outer
        return result

    def _declare(self, node: Node, type_: Type) -> dict[str, tuple[Node, Type]]:
        """Bring the node's variable into scope, and return the scope to go back to."""
        outer = self._locals
        self._locals = {**outer, node.value: (node, type_)}
        return outer

    def _call(self, node: Node) -> Type:
        if node.kind == "method":
            qualified = f"{node.args[0].dotted_name()}.{node.name}"
            if qualified in FUNCTIONS or qualified in _MACRO_USAGE:
                node.name, node.args = qualified, node.args[1:]
            else:
                node.name = f".{node.name}"
        node.kind = "call"
        if node.name not in FUNCTIONS:
            raise _unknown_function(node.name)
        if node.name == ".format" and [arg.kind for arg in node.args] == ["literal", "list"]:
            return self._literal_format(node)
        types = list(map(self.check, node.args))
        if node.name == "[]" and node.args[1].kind == "literal" and type(node.args[1].value) in (bytes, type(None)):
            raise Fault(f"an index cannot be of type {types[1]}")
        return self._overload(node, types)

    def _literal_format(self, node: Node) -> Type:
        template, arguments = node.args
        types = list(map(self.check, arguments.args))
        result = self._overload(node, [self.check(template), list_of(self._types.common(types))])
        formatting.check_format(template.value, list(map(self._types.resolve, types)))
        return result

    def _overload(self, node: Node, types: list[Type]) -> Type:
        if node.name in _CONVERSIONS:
            # The type of x["key"] is open. cel-go would settle it on the first overload, and then fail on a string.
            # This is our one deliberate difference.
            types = [DYN if type_.is_variable else type_ for type_ in map(self._types.resolve, types)]
        candidates = [overload for overload in FUNCTIONS[node.name] if len(overload.params) == len(types)]
        fitting, results = [], []
        for overload in candidates:
            result, *params = self._types.instantiate([overload.result, *overload.params])
            if overload.declared and self._types.unify(types, params):
                fitting.append(overload)
                results.append(self._types.resolve(result))
        if not fitting:
            raise Fault(no_overload(node.name, list(map(self._types.resolve, types))) + _usage(node.name))
        node.value = tuple(candidates if node.name in _LATE_BOUND else fitting)
        return results[0] if all(result == results[0] for result in results) else DYN


def _usage(name: str) -> str:
    overloads: Sequence[Overload] = FUNCTIONS[name]
    if len(overloads) > 3 or name in _LATE_BOUND:
        return ""
    return "; there is " + " and ".join(spell(name, list(map(str, each.params))) for each in overloads)


def _unknown_function(name: str) -> Fault:
    bare = name.removeprefix(".")
    for known in (bare, f".{bare}"):
        if known in _MACRO_USAGE:
            return Fault(f"{bare}() is written {_MACRO_USAGE[known]}")
        if known in FUNCTIONS:
            return Fault(f"{bare}() is written {spell(known, list(map(str, FUNCTIONS[known][0].params)))}")
    names = sorted({known.removeprefix(".") for known in (*FUNCTIONS, *_MACRO_USAGE)})
    return Fault("unknown function '{}'" + _suggestion(bare, names), bare)


def _suggestion(name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = [_OTHER_LANGUAGES[name]] if name in _OTHER_LANGUAGES else get_close_matches(name[:100], list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""
