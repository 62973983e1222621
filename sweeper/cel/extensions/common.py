"""The functions that several of Kubernetes' types have alike."""

from collections.abc import Callable, Iterator
from typing import Any

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import OBJECT_BYTES, Frame
from sweeper.cel.overloads import Overload
from sweeper.cel.typesystem import BOOL, INT, STRING, Type


def parsers(
    name: str, test: str, type_: Type, parse: Callable[..., Any], example: str, *options: Type
) -> Iterator[Overload]:
    """`quantity(text)` and `isQuantity(text)`, from a function that returns None for a text that is not one."""

    def attempt(frame: Frame, text: str, *args: Any) -> Any:
        frame.spend(4 * len(text))
        frame.allocate(4 * OBJECT_BYTES + 8 * len(text))
        return parse(text, *args)

    def convert(frame: Frame, text: str, *args: Any) -> Any:
        if (value := attempt(frame, text, *args)) is None:
            raise ErrorValue('"{}" is not ' + example, text)
        return value

    yield Overload(name, (STRING, *options), type_, convert, steps=150)
    yield Overload(test, (STRING, *options), BOOL, lambda *args: attempt(*args) is not None, steps=150)


def comparisons(type_: Type, key: Callable[[Any], Any]) -> Iterator[Overload]:
    def compare(_: Frame, left: Any, right: Any) -> int:
        return -1 if key(left) < key(right) else int(key(left) > key(right))

    yield Overload(".compareTo", (type_, type_), INT, compare, steps=20)
    yield Overload(".isLessThan", (type_, type_), BOOL, lambda _, left, right: key(left) < key(right), steps=12)
    yield Overload(".isGreaterThan", (type_, type_), BOOL, lambda _, left, right: key(left) > key(right), steps=12)
