"""What a function is: one or more overloads, each a signature and an implementation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import Frame
from sweeper.cel.typesystem import DYN, OPTIONAL, Type
from sweeper.cel.values import TYPE_OF, type_of

Implementation = Callable[..., Any]  # takes the frame, then the arguments


@dataclass(frozen=True, slots=True, eq=False)
class Overload:
    name: str  # a method's begins with a dot, and its receiver is the first parameter
    params: tuple[Type, ...]
    result: Type
    run: Implementation
    steps: int = 8  # for any call; `run` itself pays for what grows with its arguments
    declared: bool = True  # if not, the checker refuses it, and only values of type dyn reach it


def unmetered(function: Callable[..., Any]) -> Implementation:
    """For a function whose work does not grow with its arguments."""
    return lambda _frame, *args: function(*args)


def linear(function: Callable[..., Any], steps_per_character: float = 0.1) -> Implementation:
    """For a function that reads its first argument, a string or bytes, and builds nothing much larger."""

    def run(frame: Frame, text: Any, *args: Any) -> Any:
        frame.spend(int(len(text) * steps_per_character))
        result = function(text, *args)
        if type(result) is str or type(result) is bytes:
            frame.allocate_text(len(result), result)
        return result

    return run


@lru_cache(maxsize=512)
def by_classes(overloads: tuple[Overload, ...]) -> dict[tuple[type, ...], Implementation]:
    """A shortcut past `choose`, for the overloads that the arguments' classes alone select."""
    table: dict[tuple[type, ...], Implementation] = {}
    for overload in overloads:
        if all(_is_open(inner) for param in overload.params for inner in param.params):
            choices = [[cls for cls, type_ in TYPE_OF.items() if _admits(param, type_)] for param in overload.params]
            for classes in product(*choices):
                table.setdefault(classes, overload.run)
    return table


def choose(overloads: Sequence[Overload], args: Sequence[Any]) -> Implementation:
    for overload in overloads:
        if all(map(_accepts, overload.params, args)):
            return overload.run
    raise ErrorValue(no_overload(overloads[0].name, [_describe(arg) for arg in args]))


def no_overload(name: str, types: Sequence[Type]) -> str:
    names = [str(type_) for type_ in types]
    hint = ""
    if "string" in names and not name.strip(".").isalpha():
        wanted = [other for other in names if other in ("timestamp", "duration", "int", "double")]
        hint = f"; convert the string with {wanted[0]}()" if wanted else ""
    if name[0] in "<>" and names[0] in ("quantity", "semver"):
        hint = "; use isLessThan(), isGreaterThan() or compareTo()"
    if any(type_.name == OPTIONAL.name for type_ in types):
        hint = "; take the optional's value with .orValue(...)"
    return f"no such overload: {spell(name, names)}{hint}"


def spell(name: str, args: Sequence[str]) -> str:
    """A call as one would write it."""
    if name.startswith("."):
        return f"{args[0]}{name}({', '.join(args[1:])})"
    if name in ("[]", "[?]"):
        return f"{args[0]}{name[:-1]}{args[1]}]"
    if name == "in" or not name[0].isalpha():
        return f" {name} ".join(args) if len(args) > 1 else name + args[0]
    return f"{name}({', '.join(args)})"


def _is_open(param: Type) -> bool:
    return param == DYN or param.is_variable


def _admits(param: Type, type_: Type) -> bool:
    return _is_open(param) or param.name == type_.name


def _accepts(param: Type, value: Any) -> bool:
    if not _admits(param, type_of(value)):
        return False
    # cel-go judges a list by its first item.
    return param.name != "list" or not value or _admits(param.params[0], type_of(value[0]))


def _describe(value: Any) -> Type:
    return Type("list", (type_of(value[0]),)) if type(value) is list and value else type_of(value)
