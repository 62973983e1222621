"""Optional values: `a[?key]`, `optional.of(x)`, `orValue` and the like."""

from typing import Any

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import Evaluator, Frame
from sweeper.cel.operators import find_item
from sweeper.cel.overloads import Overload, unmetered
from sweeper.cel.times import parse_timestamp
from sweeper.cel.typesystem import BOOL, INT, A, B, list_of, map_of, optional_of
from sweeper.cel.values import MISSING, NONE, OptionalValue, Timestamp, type_of

_ZERO_TIME = parse_timestamp("0001-01-01T00:00:00Z")  # Go's


def content(optional: Any) -> Any:
    """What the optional holds, or MISSING."""
    if type(optional) is not OptionalValue:
        raise ErrorValue(f"an optional is needed here, not {type_of(optional)}")
    return optional.value


def unwrapped(value: Any) -> Any:
    """The same as `content`, for a value that need not be an optional."""
    return value.value if type(value) is OptionalValue else value


def fallback(first: Evaluator, second: Evaluator, *, keep_optional: bool) -> Evaluator:
    """`or` and `orValue`, which evaluate their argument only if they need it. A plain value passes, as in cel-go."""

    def choose(frame: Frame) -> Any:
        optional = first(frame)
        if (value := unwrapped(optional)) is MISSING:
            return second(frame)
        return optional if keep_optional else value

    return choose


def _never_called(*_: Any) -> Any:
    raise AssertionError("closures.py builds these calls with fallback()")


def _item_if_any(frame: Frame, container: Any, key: Any) -> OptionalValue:
    container = unwrapped(container)
    return OptionalValue(find_item(frame, container, key)) if type(container) in (list, dict) else NONE


def _item_of_optional(frame: Frame, optional: OptionalValue, key: Any) -> OptionalValue:
    if optional.value is not MISSING and type(optional.value) not in (list, dict):
        raise ErrorValue(f"a value of type {type_of(optional.value)} has no items")
    return _item_if_any(frame, optional, key)


def _unless_zero(value: Any) -> OptionalValue:
    is_zero = value == _ZERO_TIME if type(value) is Timestamp else not value
    return NONE if is_zero else OptionalValue(value)


def _value(optional: OptionalValue) -> Any:
    if optional.value is MISSING:
        raise ErrorValue("the optional has no value; give a default with .orValue(...)")
    return optional.value


def _present(frame: Frame, optionals: list[Any]) -> list[Any]:
    frame.spend(3 * len(optionals))
    frame.allocate_list(len(optionals))
    return [value for value in map(content, optionals) if value is not MISSING]


_MAYBE_A, _MAYBE_B = optional_of(A), optional_of(B)

OVERLOADS = [
    Overload("[?]", (list_of(A), INT), _MAYBE_A, _item_if_any, steps=20),
    Overload("[?]", (optional_of(list_of(A)), INT), _MAYBE_A, _item_if_any),
    Overload("[?]", (map_of(A, B), A), _MAYBE_B, _item_if_any),
    Overload("[?]", (optional_of(map_of(A, B)), A), _MAYBE_B, _item_if_any),
    Overload("[?]", (A, B), _MAYBE_A, _item_if_any, declared=False),
    Overload("[]", (optional_of(list_of(A)), INT), _MAYBE_A, _item_of_optional, steps=12),
    Overload("[]", (optional_of(map_of(A, B)), A), _MAYBE_B, _item_of_optional),
    Overload("[]", (_MAYBE_A, B), _MAYBE_A, _item_of_optional, declared=False),
    Overload("optional.of", (A,), _MAYBE_A, unmetered(OptionalValue)),
    Overload("optional.ofNonZeroValue", (A,), _MAYBE_A, unmetered(_unless_zero), steps=12),
    Overload("optional.none", (), _MAYBE_A, lambda _: NONE, steps=16),
    Overload("optional.unwrap", (list_of(_MAYBE_A),), list_of(A), _present, steps=50),
    Overload(".unwrapOpt", (list_of(_MAYBE_A),), list_of(A), _present, steps=50),
    Overload(".hasValue", (_MAYBE_A,), BOOL, lambda _, optional: optional.value is not MISSING),
    Overload(".value", (_MAYBE_A,), A, unmetered(_value)),
    Overload(".or", (_MAYBE_A, _MAYBE_A), _MAYBE_A, _never_called, steps=4),
    Overload(".orValue", (_MAYBE_A, A), A, _never_called, steps=4),
    Overload(".first", (list_of(A),), _MAYBE_A, lambda _, items: OptionalValue(items[0]) if items else NONE),
    Overload(".last", (list_of(A),), _MAYBE_A, lambda _, items: OptionalValue(items[-1]) if items else NONE),
]
