"""Functions on strings: the standard ones, and cel-go's strings extension."""

import string
from typing import Any

from sweeper.cel.errors import ErrorValue
from sweeper.cel.limits import ITEM_BYTES, OBJECT_BYTES, Frame
from sweeper.cel.overloads import Overload, linear
from sweeper.cel.typesystem import BOOL, INT, STRING, list_of
from sweeper.cel.values import type_of

# Unicode's White_Space. Python's own strip() also takes U+001C to U+001F.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TO_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
ESCAPES = {ord(char): "\\" + code for char, code in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}


def _check_index(index: int, last: int) -> None:
    if not 0 <= index <= last:
        raise ErrorValue("index out of range: {}", index)


def _pay_for_search(frame: Frame, text: str, part: str) -> None:
    # Python's search is quadratic at worst.
    frame.spend(len(text) * (16 + len(part)) // 256)


def _contains(frame: Frame, text: str, part: str) -> bool:
    _pay_for_search(frame, text, part)
    return part in text


def _char_at(_: Frame, text: str, index: int) -> str:
    _check_index(index, len(text))
    return text[index : index + 1]


def index_of(frame: Frame, text: str, part: str, start: int = 0) -> int:
    if not part:
        return start
    _check_index(start, len(text) - 1)  # so cel-go 0.20 fails on an empty text
    _pay_for_search(frame, text, part)
    return text.find(part, start)


def last_index_of(frame: Frame, text: str, part: str, start: int | None = None) -> int:
    if not part:
        return len(text) if start is None else start
    start = len(text) - 1 if start is None else start
    _check_index(start, len(text) - 1)
    _pay_for_search(frame, text, part)
    return text.rfind(part, 0, start + len(part))


def _substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    _check_index(start, len(text))
    _check_index(end, len(text))
    if start > end:
        raise ErrorValue("the substring starts at {}, after its end at {}", start, end)
    return text[start:end]


def _replace(frame: Frame, text: str, old: str, new: str, most: int = -1) -> str:
    _pay_for_search(frame, text, old)
    count = text.count(old) if most < 0 else min(most, text.count(old))
    frame.spend(count // 4)
    frame.allocate_text(len(text) + count * (len(new) - len(old)), text, new)
    return text.replace(old, new, count)


def _split(frame: Frame, text: str, separator: str, most: int = -1) -> list[str]:
    _pay_for_search(frame, text, separator)
    count = text.count(separator) + 1 if separator else len(text)
    count = count if most < 0 else min(most, count)
    frame.allocate(count * (ITEM_BYTES + OBJECT_BYTES))
    frame.allocate_text(len(text), text)
    if count == 0:
        return []
    return text.split(separator, count - 1) if separator else [*text[: count - 1], text[count - 1 :]]


def _join(frame: Frame, items: list[Any], separator: str = "") -> str:
    frame.spend(3 * len(items))
    for item in items:
        if type(item) is not str:
            raise ErrorValue(f"join() takes a list of strings, and this one has an item of type {type_of(item)}")
    frame.allocate_text(sum(map(len, items)) + len(separator) * len(items), separator, *items)
    return separator.join(items)


def _has_prefix(frame: Frame, text: str, prefix: str) -> bool:
    frame.spend(len(prefix) >> 8)
    return text.startswith(prefix)


def _has_suffix(frame: Frame, text: str, suffix: str) -> bool:
    frame.spend(len(suffix) >> 8)
    return text.endswith(suffix)


OVERLOADS = [
    Overload(".contains", (STRING, STRING), BOOL, _contains),
    Overload(".startsWith", (STRING, STRING), BOOL, _has_prefix),
    Overload(".endsWith", (STRING, STRING), BOOL, _has_suffix),
    Overload(".charAt", (STRING, INT), STRING, _char_at),
    Overload(".indexOf", (STRING, STRING), INT, index_of, steps=16),
    Overload(".indexOf", (STRING, STRING, INT), INT, index_of, steps=24),
    Overload(".lastIndexOf", (STRING, STRING), INT, last_index_of, steps=16),
    Overload(".lastIndexOf", (STRING, STRING, INT), INT, last_index_of, steps=24),
    Overload(".lowerAscii", (STRING,), STRING, linear(lambda text: text.translate(_TO_LOWER), 1), steps=24),
    Overload(".upperAscii", (STRING,), STRING, linear(lambda text: text.translate(_TO_UPPER), 1), steps=24),
    Overload(".replace", (STRING, STRING, STRING), STRING, _replace, steps=40),
    Overload(".replace", (STRING, STRING, STRING, INT), STRING, _replace, steps=40),
    Overload(".split", (STRING, STRING), list_of(STRING), _split, steps=30),
    Overload(".split", (STRING, STRING, INT), list_of(STRING), _split, steps=40),
    Overload(".substring", (STRING, INT), STRING, linear(_substring, 0), steps=30),
    Overload(".substring", (STRING, INT, INT), STRING, linear(_substring, 0), steps=40),
    Overload(".trim", (STRING,), STRING, linear(lambda text: text.strip(_SPACES), 0.25), steps=24),
    Overload(".reverse", (STRING,), STRING, linear(lambda text: text[::-1]), steps=24),
    Overload(".join", (list_of(STRING),), STRING, _join, steps=50),
    Overload(".join", (list_of(STRING), STRING), STRING, _join, steps=50),
    Overload("strings.quote", (STRING,), STRING, linear(lambda text: f'"{text.translate(ESCAPES)}"', 1), steps=24),
]
