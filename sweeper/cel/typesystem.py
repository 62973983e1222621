"""CEL's types, and inference over them by the rules of cel-go's checker."""

from collections.abc import Sequence
from typing import NamedTuple

from sweeper.cel.errors import LimitExceeded

# A type can double in size with each macro. Ordinary expressions of the greatest length stay below this.
_MAX_WORK = 500_000


class Type(NamedTuple):
    name: str
    params: tuple["Type", ...] = ()

    @property
    def is_variable(self) -> bool:
        return self.name[0] == "?"

    def __str__(self) -> str:
        return self._text(levels=3)

    def _text(self, levels: int) -> str:
        name = "optional" if self.name == OPTIONAL.name else self.name.rpartition(".")[2].lower()
        name = "dyn" if self.is_variable else name
        if not self.params or not levels:
            return name
        return f"{name}({', '.join(param._text(levels - 1) for param in self.params)})"


BOOL, BYTES, DOUBLE, DYN, INT = Type("bool"), Type("bytes"), Type("double"), Type("dyn"), Type("int")
NULL, STRING, TYPE, UINT = Type("null_type"), Type("string"), Type("type"), Type("uint")
DURATION, TIMESTAMP = Type("google.protobuf.Duration"), Type("google.protobuf.Timestamp")
OPTIONAL = Type("optional_type")
A, B = Type("?A"), Type("?B")  # the type parameters of a function's signature

_NEVER_NULL = {"bool", "bytes", "double", "int", "list", "map", "string", "type", "uint"}


def list_of(item: Type) -> Type:
    return Type("list", (item,))


def map_of(key: Type, value: Type) -> Type:
    return Type("map", (key, value))


def optional_of(value: Type) -> Type:
    return Type(OPTIONAL.name, (value,))


def _substitute(type_: Type, replacements: dict[Type, Type]) -> Type:
    if type_.params:
        return Type(type_.name, tuple(_substitute(param, replacements) for param in type_.params))
    return replacements.get(type_, type_)


class Inference:
    """What is known so far about the type variables of one expression."""

    def __init__(self) -> None:
        self._bound: dict[str, Type] = {}
        self._undo: list[tuple[str, Type | None]] = []
        self._variables = 0
        self._work = 0

    def variable(self) -> Type:
        self._variables += 1
        return Type(f"?{self._variables}")

    def instantiate(self, signature: Sequence[Type]) -> list[Type]:
        """The signature with new variables in place of A and B."""
        if not any(each.params or each.is_variable for each in signature):
            return list(signature)
        fresh = {A: self.variable(), B: self.variable()}
        return [_substitute(each, fresh) for each in signature]

    def resolve(self, type_: Type) -> Type:
        self._count()
        while type_.name in self._bound:
            self._count()
            type_ = self._bound[type_.name]
        return Type(type_.name, tuple(map(self.resolve, type_.params))) if type_.params else type_

    def unify(self, actual: Sequence[Type], wanted: Sequence[Type]) -> bool:
        """Whether each actual type fits the wanted one. Variables are bound only if they all do."""
        self._undo.clear()
        if all(map(self._fits, actual, wanted)):
            return True
        for name, previous in reversed(self._undo):
            if previous is None:
                del self._bound[name]
            else:
                self._bound[name] = previous
        return False

    def common(self, types: Sequence[Type]) -> Type:
        """The item type of a literal whose items have these types."""
        if not types:
            return self.variable()
        common = types[0]
        for other in types[1:]:
            common = self._more_general(common, other) if self.unify([common], [other]) else DYN
        return self.resolve(common)

    def _fits(self, actual: Type, wanted: Type) -> bool:
        self._count()
        if wanted.is_variable:
            if self._bind(wanted, actual):
                return True
            if wanted.name in self._bound:
                return False
        if actual.is_variable:
            return self._bind(actual, wanted)
        if DYN in (actual, wanted):
            return True
        if NULL in (actual, wanted):
            return _NEVER_NULL.isdisjoint((actual.name, wanted.name))
        return actual.name == wanted.name and all(map(self._fits, actual.params, wanted.params))

    def _bind(self, variable: Type, type_: Type) -> bool:
        previous = self._bound.get(variable.name)
        if type_ in (variable, previous):
            return True
        if previous is not None:
            if not self._fits(type_, previous):
                return False
            type_ = self._more_general(type_, previous)
        if self._occurs(variable, type_):
            return previous is not None
        self._undo.append((variable.name, self._bound.get(variable.name)))
        self._bound[variable.name] = type_
        return True

    def _occurs(self, variable: Type, within: Type) -> bool:
        self._count()
        while within != variable and within.name in self._bound:
            self._count()
            within = self._bound[within.name]
        return within == variable or any(self._occurs(variable, param) for param in within.params)

    def _more_general(self, first: Type, second: Type) -> Type:
        return first if self._covers(first, second) else second

    def _covers(self, general: Type, special: Type) -> bool:
        self._count()
        if general == DYN or general.is_variable:
            return True
        return general.name == special.name and all(map(self._covers, general.params, special.params))

    def _count(self) -> None:
        self._work += 1
        if self._work > _MAX_WORK:
            raise LimitExceeded("the expression's types are more complex than the limit allows")
