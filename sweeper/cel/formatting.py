"""`"...".format([...])`, as cel-go 0.20 does it for the locale en-US."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sweeper.cel.conversions import TO_STRING
from sweeper.cel.errors import ErrorValue, LimitExceeded
from sweeper.cel.limits import Frame, check_data_depth
from sweeper.cel.overloads import Overload
from sweeper.cel.strings import ESCAPES
from sweeper.cel.typesystem import BOOL, BYTES, DOUBLE, DYN, INT, STRING, UINT, Type, list_of
from sweeper.cel.values import Duration, Timestamp, Uint, type_of, untagged, utf8

MAX_PRECISION = 100
_PIECE = re.compile(r"[^%]+|%%|%(?:\.([0-9]+))?(.?)", re.DOTALL)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+")
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # the only strings that %f and %e take
_TAKES: dict[str, tuple[Type, ...] | None] = {
    "s": None,  # anything
    "d": (INT, UINT),
    "f": (DOUBLE, STRING),
    "e": (DOUBLE, STRING),
    "b": (INT, UINT, BOOL),
    "o": (INT, UINT),
    "x": (INT, UINT, STRING, BYTES),
    "X": (INT, UINT, STRING, BYTES),
}


class _Clause(NamedTuple):
    verb: str
    precision: int
    argument: int


def check_format(template: str, types: Sequence[Type]) -> None:
    """What cel-go checks when it compiles a literal template with a literal list."""
    clauses = [piece for piece in _pieces(template, len(types)) if isinstance(piece, _Clause)]
    for clause, type_ in zip(clauses, types, strict=False):
        if type_ != DYN and not type_.is_variable:
            _check_type(clause.verb, type_)
    if len(types) > len(clauses):
        raise ErrorValue(f"format() has {len(types)} arguments for {len(clauses)} clauses")


def _pieces(template: str, arguments: int) -> Iterator[str | _Clause]:
    used = 0
    for match in _PIECE.finditer(template):
        digits, verb = match.groups()
        if verb is None:
            yield "%" if match[0] == "%%" else match[0]
            continue
        if verb not in _TAKES:
            raise ErrorValue("format() has no clause '{}'; it has %s, %d, %f, %e, %b, %o, %x, %X and %%", match[0])
        if used == arguments:
            raise ErrorValue("format() has more clauses than arguments")
        if digits and (len(digits) > 9 or int(digits) > MAX_PRECISION):
            raise LimitExceeded(f"a precision in format() is above the limit of {MAX_PRECISION}")
        yield _Clause(verb, int(digits or 6), used)
        used += 1


def _check_type(verb: str, type_: Type) -> None:
    allowed = _TAKES[verb]
    if allowed is not None and type_ not in allowed:
        raise ErrorValue("the clause %{} cannot format a value of type " + str(type_), verb)


def _format(frame: Frame, template: str, values: list[Any]) -> str:
    frame.spend(len(template) // 8 + 50 * template.count("%"))
    parts = []
    for piece in _pieces(template, len(values)):
        part = _clause(frame, piece, values[piece.argument]) if isinstance(piece, _Clause) else piece
        frame.allocate(4 * len(part))
        parts.append(part)
    return "".join(parts)


def _clause(frame: Frame, clause: _Clause, value: Any) -> str:
    verb = clause.verb
    _check_type(verb, type_of(value))
    if verb == "s":
        return _as_literal(frame, value, 0) if type(value) in (list, dict) else _as_text(value)
    if verb in "fe":
        return _localized(value, clause)
    if type(value) in (str, bytes):
        digits: str = (utf8(value) if type(value) is str else value).hex()
        return digits.upper() if verb == "X" else digits
    return format(int(value), verb)


def _localized(value: float | str, clause: _Clause) -> str:
    if isinstance(value, str) and value not in _NOT_FINITE:
        raise ErrorValue("the clause %{} cannot format a value of type string", clause.verb)
    number = float(value) + 0.0  # the sum drops the sign of -0.0
    if not math.isfinite(number):
        text = "NaN" if math.isnan(number) else "∞" if number > 0 else "-∞"
    elif clause.verb == "f":
        text = f"{number:,.{clause.precision}f}"
    else:
        mantissa, exponent = f"{number:.6e}".split("e")
        text = f"{mantissa}\u202f×\u202f10{exponent.translate(_SUPERSCRIPTS)}"
    # For %e, cel-go passes the precision on as a width.
    return text if clause.verb == "f" else text.rjust(clause.precision)


def _as_text(value: Any) -> str:
    if value is None:
        return "null"
    if type(value) is Type:
        return value.name
    if type(value) not in TO_STRING:
        raise ErrorValue(f"format() cannot show a value of type {type_of(value)}")
    return TO_STRING[type(value)](value)


def _as_literal(frame: Frame, value: Any, depth: int) -> str:
    """Inside a list or a map, values are written more or less as CEL literals."""
    check_data_depth(depth)
    frame.spend(40)
    kind = type(value)
    if kind is list:
        text = f"[{', '.join([_as_literal(frame, item, depth + 1) for item in value])}]"
    elif kind is dict:
        pairs = [(_key(frame, untagged(key)), _as_literal(frame, item, depth + 1)) for key, item in value.items()]
        text = "{" + ", ".join(f"{key}:{item}" for key, item in sorted(pairs, key=lambda pair: pair[0])) + "}"
    elif kind is str or kind is bytes:
        frame.spend(4 * len(value))
        text = ("b" if kind is bytes else "") + f'"{"".join(map(_escaped, _as_text(value)))}"'
    elif kind is float:
        text = f"{value:.6f}" if math.isfinite(value) else f'"{_as_text(value)}"'
    elif kind is Timestamp or kind is Duration:
        text = f'{type_of(value)}("{_as_text(value)}")'
    else:
        text = _as_text(value)
    frame.allocate_text(len(text), text)
    return text


def _key(frame: Frame, key: Any) -> str:
    if type(key) not in (str, bool, int, Uint):
        raise ErrorValue(f"format() cannot show a map's key of type {type_of(key)}")
    return _as_literal(frame, key, 0)


def _escaped(char: str) -> str:
    """Go's %q."""
    point = ord(char)
    if point in ESCAPES or char.isprintable():
        return ESCAPES.get(point, char)
    return f"\\x{point:02x}" if point < 0x80 else f"\\u{point:04x}" if point < 0x10000 else f"\\U{point:08x}"


OVERLOADS = [Overload(".format", (STRING, list_of(DYN)), STRING, _format, steps=30)]
