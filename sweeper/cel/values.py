"""Values at run time: plain JSON as it is, bytes, a Type, the classes below, and those that extensions add.

Python takes True, 1 and 1.0 for equal, and CEL does not. So code in this package looks at `type(value)` first,
and never uses isinstance on a value.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from sweeper.cel import typesystem as types
from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import OBJECT_BYTES, Frame, check_data_depth
from sweeper.cel.typesystem import Type

MIN_INT, MAX_INT, MAX_UINT = -(2**63), 2**63 - 1, 2**64 - 1
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MISSING: Any = object()


class Uint(int):
    __slots__ = ()


class Duration(int):
    """Nanoseconds."""

    __slots__ = ()


class Timestamp(int):
    """Nanoseconds since 1970. As in Go, it remembers the UTC offset (in seconds) with which it was written."""

    offset = 0


class OptionalValue:
    """CEL's optional. An empty one holds MISSING."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getitem__(self, field: str) -> "OptionalValue":
        """`optional.field`. As a subscript, it costs the selection of a map's field nothing."""
        if type(self.value) is dict:
            return OptionalValue(self.value.get(field, MISSING))
        if self.value is MISSING:
            return self
        raise TypeError


NONE = OptionalValue(MISSING)

TYPE_OF: dict[type, Type] = {
    bool: types.BOOL,
    int: types.INT,
    Uint: types.UINT,
    float: types.DOUBLE,
    str: types.STRING,
    bytes: types.BYTES,
    list: Type("list"),
    dict: Type("map"),
    type(None): types.NULL,
    Duration: types.DURATION,
    Timestamp: types.TIMESTAMP,
    Type: types.TYPE,
    OptionalValue: types.OPTIONAL,
}
_OPAQUE: set[type] = set()
_CONTAINERS = (list, dict, OptionalValue)
_NOT_KEYS = (*_CONTAINERS, bytes)
_Class = TypeVar("_Class", bound=type)
NUMBERS = frozenset({int, Uint, float})
ORDERED = NUMBERS | {bool, str, bytes, Duration, Timestamp}


def opaque(type_: Type) -> Callable[[_Class], _Class]:
    """Declare a class whose values only an extension's own functions look into, such as a quantity."""

    def register(cls: _Class) -> _Class:
        TYPE_OF[cls] = type_
        _OPAQUE.add(cls)
        return cls

    return register


def type_of(value: Any) -> Type:
    return TYPE_OF.get(type(value)) or Type(type(value).__name__)


def checked_int(value: int) -> int:
    if MIN_INT <= value <= MAX_INT:
        return value
    raise ErrorValue("integer overflow")


def checked_uint(value: int) -> Uint:
    if 0 <= value <= MAX_UINT:
        return Uint(value)
    raise ErrorValue("unsigned integer overflow")


def as_double(number: float) -> float:
    try:
        return float(number)
    except OverflowError:  # JSON has no largest integer
        raise ErrorValue("the number is too large for a double") from None


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:  # JSON can hold half a surrogate pair, which Go reads as U+FFFD
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def map_key(frame: Frame, key: Any) -> Any:
    """The dict key for a CEL key. All but strings and ints are tagged, to keep `1`, `1u` and `true` apart."""
    kind = type(key)
    if kind is str and len(key) > 256:
        frame.spend(len(key) >> 8)
    if kind is str or kind is int:
        return key
    if kind in _NOT_KEYS or kind in _OPAQUE:
        raise ErrorValue(f"a map's key cannot be of type {type_of(key)}")
    return kind, key


def untagged(key: Any) -> Any:
    return key[1] if type(key) is tuple else key


def look_up(frame: Frame, mapping: dict[Any, Any], key: Any) -> Any:
    """The value for `key`, or MISSING. A whole number finds an int or uint key, whatever its own type."""
    kind = type(key)
    if kind in _NOT_KEYS or kind in _OPAQUE:
        return MISSING
    found = mapping.get(map_key(frame, key), MISSING)
    if found is MISSING and kind in NUMBERS:
        found = mapping.get(key, mapping.get((Uint, key), MISSING))
    return found


def equal(frame: Frame, left: Any, right: Any) -> bool:
    kind = type(left)
    if kind is not type(right):
        if kind in _OPAQUE and right is not None and right is not MISSING:
            raise ErrorValue(f"a value of type {type_of(left)} cannot be compared with one of type {type_of(right)}")
        return kind in NUMBERS and type(right) in NUMBERS and compare(left, right) == 0
    if kind in _CONTAINERS:
        return _equal_containers(frame, left, right)
    if kind in _OPAQUE:
        frame.spend(20)
    if (kind is str or kind is bytes) and len(left) > 256:
        frame.spend(len(left) >> 8)
    return left == right  # type: ignore[no-any-return]


def _equal_containers(frame: Frame, left: Any, right: Any) -> bool:
    pending = [(left, right)]  # not recursion: data can be nested more deeply than Python's stack
    while pending:
        left, right = pending.pop()
        kind = type(left)
        if kind is not type(right) or kind not in _CONTAINERS:
            if not equal(frame, left, right):
                return False
        elif kind is OptionalValue:
            frame.spend(10)
            pending.append((left.value, right.value))
        elif len(left) != len(right):
            return False
        else:
            frame.spend(10 + 16 * len(left))
            if kind is list:
                pending += zip(left, right, strict=True)
            else:
                pending += ((value, look_up(frame, right, untagged(key))) for key, value in left.items())
    return True


def compare(left: Any, right: Any) -> int | None:
    """-1, 0 or 1 for two values of ORDERED types, or None if there is no order between them."""
    if type(left) is not type(right):
        if type(left) not in NUMBERS or type(right) not in NUMBERS:
            return None
        if float in (type(left), type(right)):
            left, right = as_double(left), as_double(right)  # cel-go rounds the integer, where Python is exact
    return -1 if left < right else 1 if left > right else 0 if left == right else None


def optional_result() -> ErrorValue:
    return ErrorValue("the result is an optional; end it with .orValue(...), .hasValue() or .value()")


def to_plain(frame: Frame, value: Any, depth: int = 0) -> Any:
    """A result for the caller. Lists and maps are copied, as they may be a constant of the program."""
    kind = type(value)
    if kind is list or kind is dict:
        check_data_depth(depth)
        frame.spend(20 + 4 * len(value))
        frame.allocate(OBJECT_BYTES * (1 + len(value)))
        if kind is list:
            return [to_plain(frame, item, depth + 1) for item in value]
        return {to_plain(frame, untagged(key)): to_plain(frame, item, depth + 1) for key, item in value.items()}
    if kind is OptionalValue:
        raise optional_result()
    if kind in _OPAQUE:
        raise ErrorValue(f"a value of type {type_of(value)} cannot be the result")
    if kind is Uint:
        return int(value)
    if kind is Duration:
        return timedelta(microseconds=value // 1000)
    if kind is Timestamp:
        return EPOCH + timedelta(microseconds=value // 1000)
    return value
