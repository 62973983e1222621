"""Check a tree's types as cel-go does, and resolve its names and calls in place."""

from collections.abc import Sequence

from sweeper.cel import conversions, formatting, hints, operators
from sweeper.cel.dialects import Dialect
from sweeper.cel.errors import Fault
from sweeper.cel.library import FUNCTIONS, TYPE_NAMES
from sweeper.cel.overloads import Overload, no_overload, spell
from sweeper.cel.syntax import VTEX_MACROS
from sweeper.cel.tree import Node
from sweeper.cel.typesystem import (
    BOOL,
    DYN,
    INT,
    OPTIONAL,
    TIMESTAMP,
    TYPE,
    Inference,
    Type,
    list_of,
    map_of,
    optional_of,
)
from sweeper.cel.values import MAX_INT, MIN_INT, ORDERED, TYPE_OF, type_of

_CONVERSIONS = {overload.name for overload in conversions.OVERLOADS}
# cel-go picks the overload of these when it runs. For the rest it keeps to those that the checker found.
_LATE_BOUND = {overload.name for overload in operators.OVERLOADS} | {"size", ".size", "[?]", ".flatten"}
_VARIADIC = ("math.greatest", "math.least")  # several arguments stand for a list of them
_SORTABLE = {DYN, *(TYPE_OF[cls] for cls in ORDERED)}


class Checker:
    def __init__(self, variables: frozenset[str], dialect: Dialect) -> None:
        self._variables = variables
        self._dialect = dialect
        self._functions = FUNCTIONS[dialect]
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
                    return self._map(node)
                case "optional_entry":
                    self._needs_kubernetes("optional syntax (?)")
                    return self._content(self.check(node.args[0]), "an item after ?")
                case "name":
                    return self._name(node)
                case "select" | "optional_select" | "has":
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

    def _needs_kubernetes(self, what: str) -> None:
        if self._dialect is Dialect.VTEX:
            raise hints.only_in_config(what)

    def _content(self, type_: Type, role: str) -> Type:
        """The type inside what has to be an optional."""
        content = self._types.variable()
        if not self._types.unify([type_], [optional_of(content)]):
            raise Fault(f"{role} must be an optional, not {self._types.resolve(type_)}")
        return DYN if self._types.resolve(type_) == DYN else self._types.resolve(content)

    def _map(self, node: Node) -> Type:
        keys, values = [], []
        for key, value in zip(node.args[::2], node.args[1::2], strict=True):
            if key.kind == "optional_entry":
                self._needs_kubernetes("optional syntax (?)")
                keys.append(self.check(key.args[0]))
                values.append(self._content(self.check(value), "the value of a key after ?"))
            else:
                keys.append(self.check(key))
                values.append(self.check(value))
        return map_of(self._types.common(keys), self._types.common(values))

    def _name(self, node: Node) -> Type:
        type_ = self._resolve(node)
        if type_ is None:
            raise hints.unknown_name(node.name, sorted({"time", *self._variables, *self._locals}))
        return type_

    def _resolve(self, node: Node) -> Type | None:
        """If the node is a declared name, perhaps one with dots, turn it into what the name stands for."""
        if (name := node.dotted_name()) is None:
            return None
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
        if name in TYPE_NAMES[self._dialect]:
            node.become("literal", value=Type(name))
            return TYPE
        return None

    def _select(self, node: Node) -> Type:
        if type_ := self._resolve(node):
            return type_
        if node.kind == "optional_select":
            self._needs_kubernetes("optional syntax (.?)")
        if node.value:
            self._needs_kubernetes("a name in backticks")
        operand = node.args[0]
        whole = self._container(self._resolve(operand) or self.check(operand))
        container = self._container(whole.params[0]) if whole.name == OPTIONAL.name else whole
        if container != DYN and container.name != "map":
            hint = f"; did you mean {node.name}()?" if f".{node.name}" in self._functions else ""
            raise Fault(f"a value of type {container} has no field '{node.name}'{hint}")
        if node.kind == "has":
            return BOOL
        field = DYN if container == DYN else container.params[1]
        return optional_of(field) if node.kind == "optional_select" or whole.name == OPTIONAL.name else field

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
        if (node.name, len(node.value) + len(node.args) - 1) not in VTEX_MACROS:
            self._needs_kubernetes(f"{node.name}()" + (" with two variables" if len(node.value) == 2 else ""))
        source, *conditions = node.args
        items = self._variable_types(node, self._container(self.check(source)))
        is_test = node.name in ("all", "exists", "exists_one", "existsOne", "filter")
        transform = None if is_test else conditions.pop()
        outer = self._locals
        self._locals = outer | {each.name: (each, type_) for each, type_ in zip(node.value, items, strict=True)}
        for condition in conditions:
            self._condition(condition, f"the condition of {node.name}()")
        result = self._types.resolve(self.check(transform)) if transform else BOOL
        self._locals = outer
        return self._macro_type(node.name, items[0], result)

    def _variable_types(self, macro: Node, source: Type) -> list[Type]:
        if macro.name in ("optMap", "optFlatMap"):
            return [self._content(source, f"what comes before {macro.name}()")]
        if source == DYN:
            return [DYN] * len(macro.value)
        if source.name == "list":
            return [INT, *source.params][-len(macro.value) :]
        if source.name == "map" and macro.name != "sortBy":
            return list(source.params[: len(macro.value)])
        raise Fault(f"{macro.name}() needs a list{'' if macro.name == 'sortBy' else ' or a map'}, not {source}")

    def _macro_type(self, name: str, first_variable: Type, result: Type) -> Type:
        """What a macro makes, where its last argument has the type `result`."""
        match name:
            case "map" | "transformList":
                return list_of(result)
            case "sortBy" if result not in _SORTABLE and not result.is_variable:
                raise Fault(f"values of type {result} have no order")
            case "filter" | "sortBy":
                return list_of(first_variable)
            case "sort_by":
                return list_of(DYN)
            case "transformMap":
                return map_of(first_variable, result)
            case "transformMapEntry":
                if not self._types.unify([result], [map_of(DYN, DYN)]):
                    raise Fault(f"the last argument of {name}() must be a map, not {result}")
                return result if result.name == "map" else map_of(DYN, DYN)
            case "optMap":
                return optional_of(result)
            case "optFlatMap":
                return optional_of(self._content(result, f"the last argument of {name}()"))
        return BOOL

    def _bind(self, node: Node) -> Type:
        outer = self._locals
        self._locals = outer | {node.value: (node, self.check(node.args[0]))}
        result = self.check(node.args[1])
        self._locals = outer
        return result

    def _name_function(self, node: Node) -> None:
        """Tell a function in a namespace, `sets.contains(a, b)`, from a method, `text.contains(a)`."""
        receiver, method = node.args[0].dotted_name(), f".{node.name}"
        qualified = f"{receiver}{method}"
        is_known = qualified in FUNCTIONS[Dialect.KUBERNETES] or qualified == "cel.bind"
        is_shadowed = (receiver in self._locals or receiver in self._variables) and method in self._functions
        if is_known and not is_shadowed:
            node.name, node.args = qualified, node.args[1:]
        else:
            node.name = method

    def _call(self, node: Node) -> Type:
        if node.kind == "method":
            self._name_function(node)
        node.kind = "call"
        if node.name not in self._functions:
            raise hints.unknown_function(node.name, self._dialect)
        if node.name in _VARIADIC and len(node.args) > 1:
            node.args = [Node("list", node.start, node.end, node.position, args=node.args)]
        if node.name == ".format" and [arg.kind for arg in node.args] == ["literal", "list"]:
            return self._literal_format(node)
        types = list(map(self.check, node.args))
        if (
            node.name in ("[]", "[?]")
            and node.args[1].kind == "literal"
            and type(node.args[1].value) in (bytes, type(None))
        ):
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
        fitting = self._fitting(self._functions[node.name], types)
        if not fitting:
            call = list(map(self._types.resolve, types))
            if self._fitting(FUNCTIONS[Dialect.KUBERNETES][node.name], types):
                self._needs_kubernetes(spell(node.name, list(map(str, call))))
            usage = "" if node.name in _LATE_BOUND else hints.usage(self._functions[node.name])
            raise Fault(no_overload(node.name, call) + usage)
        candidates = [overload for overload in self._functions[node.name] if len(overload.params) == len(types)]
        node.value = tuple(candidates if node.name in _LATE_BOUND else fitting)
        first, *others = fitting.values()
        return first if all(result == first for result in others) else DYN

    def _fitting(self, overloads: Sequence[Overload], types: list[Type]) -> dict[Overload, Type]:
        """The overloads that take arguments of these types, each with the type of its result."""
        fitting = {}
        for overload in overloads:
            if overload.declared and len(overload.params) == len(types):
                result, *params = self._types.instantiate([overload.result, *overload.params])
                if self._types.unify(types, params):
                    fitting[overload] = self._types.resolve(result)
        return fitting
