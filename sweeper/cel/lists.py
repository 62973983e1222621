"""`size`, the list functions of Kubernetes, and VTEX's `pair`, `sort` and `reverse_list`."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import OBJECT_BYTES, Frame
from sweeper.cel.overloads import Overload
from sweeper.cel.times import checked_duration
from sweeper.cel.typesystem import (
    BOOL,
    BYTES,
    DOUBLE,
    DURATION,
    DYN,
    INT,
    STRING,
    TIMESTAMP,
    UINT,
    A,
    B,
    list_of,
    map_of,
)
from sweeper.cel.values import NUMBERS, ORDERED, Duration, Uint, checked_int, checked_uint, compare, equal, type_of


def orderable(frame: Frame, value: Any) -> Any:
    """The value, once it is known to have an order, and one comparison of it is paid for."""
    kind = type(value)
    if kind not in ORDERED:
        raise ErrorValue(f"values of type {type_of(value)} have no order")
    frame.spend(8 + (len(value) >> 6 if kind is str or kind is bytes else 0))
    return value


# As in cel-go, the next three pass over two values that have no order between them, such as 1 and "a".
def _is_sorted(frame: Frame, items: list[Any]) -> bool:
    return all(compare(left, right) != 1 for left, right in pairwise(orderable(frame, item) for item in items))


def extreme(replace_when: int, frame: Frame, items: list[Any]) -> Any:
    if not items:
        raise ErrorValue("an empty list has no min() or max()")
    best = items[0]
    for item in items:
        if compare(best, orderable(frame, item)) == replace_when:
            best = item
    return best


def sort_by_key(frame: Frame, pairs: list[tuple[Any, Any]]) -> list[Any]:
    """The values of (key, value) pairs, in the order of their keys. Equal keys keep their order."""
    frame.allocate_list(len(pairs))
    keys = [orderable(frame, key) for key, _ in pairs]
    kinds = set(map(type, keys))
    if (len(kinds) == 1 or kinds <= NUMBERS) and all(key == key for key in keys):  # NaN is not equal to itself
        frame.spend(len(pairs) * len(pairs).bit_length())
        pairs.sort(key=itemgetter(0))
    else:
        # With no total order the result depends on the algorithm. Go's, for short lists, is insertion.
        for index in range(1, len(pairs)):
            while index and compare(orderable(frame, pairs[index][0]), pairs[index - 1][0]) == -1:
                pairs[index - 1], pairs[index] = pairs[index], pairs[index - 1]
                index -= 1
    return [value for _, value in pairs]


def _pair(frame: Frame, order: Any, value: Any) -> dict[str, Any]:
    frame.allocate(4 * OBJECT_BYTES)
    return {"order": orderable(frame, order), "value": value}


def _sort(frame: Frame, items: list[Any]) -> list[Any]:
    frame.spend(4 * len(items))
    if not all(type(item) is dict and "order" in item and "value" in item for item in items):
        raise ErrorValue("sort() takes a list of pair(key, value); to sort plain values, write list.sort_by(x, x)")
    return sort_by_key(frame, [(item["order"], item["value"]) for item in items])


def reverse(frame: Frame, items: list[Any]) -> list[Any]:
    frame.allocate_list(len(items))
    return items[::-1]


def _sum(zero: Any, checked: Callable[[Any], Any], frame: Frame, items: list[Any]) -> Any:
    frame.spend(4 * len(items))
    total = zero
    for item in items:
        if type(item) is not type(zero):
            raise ErrorValue(f"sum() cannot add {type_of(item)} to {type_of(zero)}")
        total = checked(total + item)
    return total


def _find(frame: Frame, items: list[Any], value: Any, indexes: Iterable[int]) -> int:
    frame.spend(4 * len(items))
    return next((index for index in indexes if equal(frame, items[index], value)), -1)


def _index_of(frame: Frame, items: list[Any], value: Any) -> int:
    return _find(frame, items, value, range(len(items)))


def _last_index_of(frame: Frame, items: list[Any], value: Any) -> int:
    return _find(frame, items, value, reversed(range(len(items))))


COMPARABLE = (INT, UINT, DOUBLE, BOOL, DURATION, TIMESTAMP, STRING, BYTES)

OVERLOADS = [
    *(
        Overload(name, (type_,), INT, lambda _, value: len(value), steps=5)
        for name in ("size", ".size")
        for type_ in (BYTES, list_of(A), map_of(A, B), STRING)
    ),
    *(Overload(".isSorted", (list_of(type_),), BOOL, _is_sorted, steps=100) for type_ in COMPARABLE),
    *(Overload(".min", (list_of(type_),), type_, partial(extreme, 1), steps=100) for type_ in COMPARABLE),
    *(Overload(".max", (list_of(type_),), type_, partial(extreme, -1), steps=100) for type_ in COMPARABLE),
    Overload(".sum", (list_of(INT),), INT, partial(_sum, 0, checked_int), steps=60),
    Overload(".sum", (list_of(UINT),), UINT, partial(_sum, Uint(0), checked_uint), steps=60),
    Overload(".sum", (list_of(DOUBLE),), DOUBLE, partial(_sum, 0.0, float), steps=60),
    Overload(".sum", (list_of(DURATION),), DURATION, partial(_sum, Duration(0), checked_duration), steps=60),
    Overload(".indexOf", (list_of(A), A), INT, _index_of, steps=24),
    Overload(".lastIndexOf", (list_of(A), A), INT, _last_index_of, steps=24),
    Overload(".reverse_list", (list_of(DYN),), list_of(DYN), reverse),
    Overload("pair", (DYN, DYN), DYN, _pair),
    Overload("sort", (list_of(DYN),), list_of(DYN), _sort, steps=50),
]
