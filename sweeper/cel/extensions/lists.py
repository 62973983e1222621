"""cel-go's extensions for lists, and for lists taken as sets."""

from typing import Any

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import ITEM_BYTES, OBJECT_BYTES, Frame, check_data_depth
from sweeper.cel.lists import COMPARABLE, reverse, sort_by_key
from sweeper.cel.overloads import Overload
from sweeper.cel.typesystem import BOOL, DYN, INT, A, list_of
from sweeper.cel.values import NUMBERS, ORDERED, as_double, equal


class _Set:
    """Values by CEL's equality, for which 1 is 1.0 and is not true."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._buckets: dict[Any, list[Any]] = {}

    def _bucket(self, value: Any) -> list[Any]:
        """The members that may equal the value. Lists, maps and the like share one bucket."""
        kind = type(value)
        key = as_double(value) if kind in NUMBERS else value if kind in ORDERED else None
        bucket = self._buckets.setdefault(key, [])
        self._frame.spend(28 + 8 * len(bucket) + (len(value) >> 6 if kind is str or kind is bytes else 0))
        self._frame.allocate(2 * OBJECT_BYTES)
        return bucket

    def __contains__(self, value: Any) -> bool:
        return any(equal(self._frame, value, member) for member in self._bucket(value))

    def add(self, value: Any) -> None:
        self._bucket(value).append(value)


def _set_of(frame: Frame, items: list[Any]) -> _Set:
    members = _Set(frame)
    for item in items:
        members.add(item)
    return members


def _contains(frame: Frame, items: list[Any], wanted: list[Any]) -> bool:
    members = _set_of(frame, items)
    return all(item in members for item in wanted)


def _intersects(frame: Frame, left: list[Any], right: list[Any]) -> bool:
    members = _set_of(frame, right)
    return any(item in members for item in left)


def _equivalent(frame: Frame, left: list[Any], right: list[Any]) -> bool:
    return _contains(frame, left, right) and _contains(frame, right, left)


def _distinct(frame: Frame, items: list[Any]) -> list[Any]:
    seen, kept = _Set(frame), []
    for item in items:
        if item not in seen:
            seen.add(item)
            kept.append(item)
    return kept


def _slice(frame: Frame, items: list[Any], start: int, end: int) -> list[Any]:
    if not 0 <= start <= end <= len(items):
        raise ErrorValue("a list of {} items has no slice from {} to {}", len(items), start, end)
    frame.allocate_list(end - start)
    return items[start:end]


def _flatten(frame: Frame, items: list[Any], levels: int = 1, depth: int = 0) -> list[Any]:
    if levels < 0:
        raise ErrorValue("flatten() cannot go {} levels deep", levels)
    check_data_depth(depth)
    frame.spend(12 + 5 * len(items))
    flat = []
    for item in items:
        part = _flatten(frame, item, levels - 1, depth + 1) if levels and type(item) is list else [item]
        frame.allocate(ITEM_BYTES * len(part))
        flat += part
    return flat


def _range(frame: Frame, count: int) -> list[int]:
    frame.allocate(max(count, 0) * (ITEM_BYTES + OBJECT_BYTES))
    return list(range(count))


def sort_strictly(frame: Frame, pairs: list[tuple[Any, Any]]) -> list[Any]:
    """As `sort_by_key`, but keys that have no order between them are an error."""
    frame.spend(4 * len(pairs))
    if len({type(key) for key, _ in pairs}) > 1:
        raise ErrorValue("values of different types cannot be sorted")
    if len(pairs) > 1 and any(type(key) is float and key != key for key, _ in pairs):
        raise ErrorValue("NaN cannot be ordered")
    return sort_by_key(frame, pairs)


def _sort(frame: Frame, items: list[Any]) -> list[Any]:
    frame.allocate(OBJECT_BYTES * len(items))
    return sort_strictly(frame, [(item, item) for item in items])


_LIST = list_of(A)

OVERLOADS = [
    Overload("sets.contains", (_LIST, _LIST), BOOL, _contains, steps=30),
    Overload("sets.equivalent", (_LIST, _LIST), BOOL, _equivalent, steps=60),
    Overload("sets.intersects", (_LIST, _LIST), BOOL, _intersects, steps=30),
    Overload("lists.range", (INT,), list_of(INT), _range, steps=16),
    Overload(".distinct", (_LIST,), _LIST, _distinct, steps=16),
    Overload(".flatten", (list_of(_LIST),), _LIST, _flatten, steps=16),
    Overload(".flatten", (list_of(DYN),), list_of(DYN), _flatten, declared=False),
    Overload(".flatten", (list_of(DYN), INT), list_of(DYN), _flatten, steps=16),
    Overload(".reverse", (_LIST,), _LIST, reverse),
    Overload(".slice", (_LIST, INT, INT), _LIST, _slice, steps=24),
    *(Overload(".sort", (list_of(type_),), list_of(type_), _sort, steps=150) for type_ in COMPARABLE),
]
