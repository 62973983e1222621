"""Arithmetic, comparison, membership and indexing."""

import math
import operator
from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Any

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import Frame
from sweeper.cel.overloads import Overload, unmetered
from sweeper.cel.times import checked_duration, shifted
from sweeper.cel.typesystem import BOOL, BYTES, DOUBLE, DURATION, INT, STRING, TIMESTAMP, UINT, A, B, list_of, map_of
from sweeper.cel.values import (
    MISSING,
    NUMBERS,
    checked_int,
    checked_uint,
    compare,
    equal,
    look_up,
    type_of,
)


def _quotient(left: int, right: int) -> int:
    """Go rounds towards zero, where Python rounds down."""
    if right == 0:
        raise ErrorValue("division by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _remainder(left: int, right: int) -> int:
    if right == 0:
        raise ErrorValue("modulus by zero")
    quotient = _quotient(left, right)
    return left - right * (checked_int(quotient) if right < 0 else quotient)


def _divide_doubles(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _join_texts(frame: Frame, left: Any, right: Any) -> Any:
    frame.allocate_text(len(left) + len(right), left, right)
    return left + right


def _join_lists(frame: Frame, left: list[Any], right: list[Any]) -> list[Any]:
    frame.allocate_list(len(left) + len(right))
    return left + right


def _in_list(frame: Frame, value: Any, items: list[Any]) -> bool:
    if type(value) is str:  # only a string equals a string, so Python's own search is right
        frame.spend(len(items) * (1 + len(value) // 256) // 2)
        return value in items
    frame.spend(4 * len(items))
    return any(equal(frame, value, item) for item in items)


def find_item(frame: Frame, container: Any, key: Any) -> Any:
    """A list's item or a map's value, or MISSING."""
    if type(container) is dict:
        if type(key) not in NUMBERS and type(key) not in (str, bool):
            raise ErrorValue(f"a map cannot be indexed by a value of type {type_of(key)}")
        return look_up(frame, container, key)
    if type(key) not in NUMBERS or (type(key) is float and not key.is_integer()):
        raise ErrorValue(f"a list's index must be a whole number, and this {type_of(key)} is not")
    return container[int(key)] if 0 <= key < len(container) else MISSING


def _item(frame: Frame, container: Any, key: Any) -> Any:
    value = find_item(frame, container, key)
    if value is MISSING:
        problem = "no such key: {}" if type(container) is dict else "index out of range: {}"
        raise ErrorValue(problem, str(key).lower() if type(key) is bool else key)
    return value


def _orderings(name: str, holds: Callable[[Any, Any], bool]) -> Iterator[Overload]:
    def directly(_: Frame, left: Any, right: Any) -> bool:
        return holds(left, right)

    def texts(frame: Frame, left: Any, right: Any) -> bool:
        frame.spend(len(left) >> 6)
        return holds(left, right)

    def numbers(_: Frame, left: Any, right: Any) -> bool:
        if (order := compare(left, right)) is None:
            raise ErrorValue("NaN cannot be ordered")
        return holds(order, 0)

    runs = {DOUBLE: numbers, STRING: texts, BYTES: texts}
    for type_ in (BOOL, INT, UINT, DOUBLE, STRING, BYTES, TIMESTAMP, DURATION):
        yield Overload(name, (type_, type_), BOOL, runs.get(type_, directly))
    for pair in permutations((INT, UINT, DOUBLE), 2):
        yield Overload(name, pair, BOOL, numbers, declared=False)


# The order is cel-go's: an operand whose type is still open takes it from the first overload that fits.
OVERLOADS = [
    Overload("!", (BOOL,), BOOL, lambda _, value: not value, steps=4),
    Overload("-", (DOUBLE,), DOUBLE, unmetered(operator.neg)),
    Overload("-", (INT,), INT, lambda _, value: checked_int(-value)),
    Overload("-", (DURATION,), DURATION, lambda _, value: checked_duration(-value), declared=False),
    Overload("+", (BYTES, BYTES), BYTES, _join_texts, steps=20),
    Overload("+", (DOUBLE, DOUBLE), DOUBLE, unmetered(operator.add)),
    Overload("+", (DURATION, DURATION), DURATION, lambda _, a, b: checked_duration(a + b)),
    Overload("+", (DURATION, TIMESTAMP), TIMESTAMP, lambda _, a, b: shifted(b, a), steps=16),
    Overload("+", (TIMESTAMP, DURATION), TIMESTAMP, unmetered(shifted), steps=16),
    Overload("+", (INT, INT), INT, lambda _, a, b: checked_int(a + b)),
    Overload("+", (list_of(A), list_of(A)), list_of(A), _join_lists),
    Overload("+", (STRING, STRING), STRING, _join_texts, steps=20),
    Overload("+", (UINT, UINT), UINT, lambda _, a, b: checked_uint(a + b)),
    Overload("-", (DOUBLE, DOUBLE), DOUBLE, unmetered(operator.sub)),
    Overload("-", (DURATION, DURATION), DURATION, lambda _, a, b: checked_duration(a - b)),
    Overload("-", (INT, INT), INT, lambda _, a, b: checked_int(a - b)),
    Overload("-", (TIMESTAMP, DURATION), TIMESTAMP, lambda _, a, b: shifted(a, -b), steps=16),
    Overload("-", (TIMESTAMP, TIMESTAMP), DURATION, lambda _, a, b: checked_duration(a - b)),
    Overload("-", (UINT, UINT), UINT, lambda _, a, b: checked_uint(a - b)),
    Overload("*", (DOUBLE, DOUBLE), DOUBLE, unmetered(operator.mul)),
    Overload("*", (INT, INT), INT, lambda _, a, b: checked_int(a * b)),
    Overload("*", (UINT, UINT), UINT, lambda _, a, b: checked_uint(a * b)),
    Overload("/", (DOUBLE, DOUBLE), DOUBLE, unmetered(_divide_doubles)),
    Overload("/", (INT, INT), INT, lambda _, a, b: checked_int(_quotient(a, b))),
    Overload("/", (UINT, UINT), UINT, lambda _, a, b: checked_uint(_quotient(a, b))),
    Overload("%", (INT, INT), INT, unmetered(_remainder)),
    Overload("%", (UINT, UINT), UINT, lambda _, a, b: checked_uint(_remainder(a, b))),
    Overload("==", (A, A), BOOL, equal),
    Overload("!=", (A, A), BOOL, lambda frame, a, b: not equal(frame, a, b)),
    *_orderings("<", operator.lt),
    *_orderings("<=", operator.le),
    *_orderings(">", operator.gt),
    *_orderings(">=", operator.ge),
    Overload("in", (A, list_of(A)), BOOL, _in_list),
    Overload("in", (A, map_of(A, B)), BOOL, lambda frame, key, keys: look_up(frame, keys, key) is not MISSING),
    Overload("[]", (list_of(A), INT), A, _item),
    Overload("[]", (list_of(A), B), A, _item, declared=False),
    Overload("[]", (map_of(A, B), A), B, _item),
]
