"""Regular expressions, with RE2: it has the syntax of Go's regexp, and takes linear time."""

import re
from functools import lru_cache
from typing import Any

from sweeper.cel.errors import ErrorValue, LimitExceeded
from sweeper.cel.limits import Frame
from sweeper.cel.overloads import Overload
from sweeper.cel.typesystem import BOOL, STRING
from sweeper.cel.values import utf8

MAX_PATTERN_LENGTH = 10_000
MAX_PATTERN_MEMORY = 2 * 2**20
_INSIDE_A_CHARACTER = range(0x80, 0xC0)  # in UTF-8
_QUOTATION_OR_ESCAPE = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.", re.DOTALL)


def _matches(frame: Frame, text: str, pattern: str) -> bool:
    return _search(frame, _regexp(frame, pattern), utf8(text), 0) is not None


def find_all(frame: Frame, text: str, pattern: str, most: int = -1) -> list[str]:
    """The matches as Go finds them: an empty one right after another does not count."""
    regexp, data = _regexp(frame, pattern), utf8(text)
    found: list[str] = []
    position, last_end = 0, -1
    while len(found) != most and position <= len(data) and (match := _search(frame, regexp, data, position)):
        start, end = match.span()
        frame.spend(100)
        if end != last_end:
            frame.allocate_text(end - start, text)
            found.append(data[start:end].decode(errors="replace"))
        position = end + (start == end)
        while position < len(data) and data[position] in _INSIDE_A_CHARACTER:
            position += 1
        last_end = end
    return found


def _search(frame: Frame, regexp: Any, data: bytes, start: int) -> Any:
    length = len(data) - start
    # At worst, each byte goes through each instruction. A short text, such as a name, comes near that only where
    # {n} repeats a part of the pattern: one large class, such as \pL, has many instructions and takes few of them.
    width = regexp.programsize if length > 256 or b"{" in regexp.pattern else len(regexp.pattern)
    frame.spend(length // 8 + length * width // 16)
    return regexp.search(data, start)


def _regexp(frame: Frame, pattern: str) -> Any:
    if pattern not in frame.patterns:
        frame.patterns[pattern] = _compile_for(frame, pattern)
    regexp = frame.patterns[pattern]
    if type(regexp) is str:
        raise ErrorValue("invalid regular expression: {}", regexp)
    return regexp


def _compile_for(frame: Frame, pattern: str) -> Any:
    """Each evaluation pays for each of its patterns, so that an answer never depends on what is cached."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise LimitExceeded(f"a regular expression is longer than the limit of {MAX_PATTERN_LENGTH:,} characters")
    regexp = _compile(pattern)
    size = 0 if type(regexp) is str else regexp.programsize
    frame.spend(400 + 20 * len(pattern) + 2000 * pattern.lower().count("\\p") + 10 * size)
    frame.allocate(4096 + 512 * size)
    return regexp


@lru_cache(maxsize=64)
def _compile(pattern: str) -> Any:
    """The compiled pattern, or a string that says what is wrong with it."""
    import re2  # type: ignore[import-untyped, unused-ignore]

    if r"\C" in _QUOTATION_OR_ESCAPE.findall(pattern):  # RE2 has it, and Go does not
        return r"invalid escape sequence: \C"
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = MAX_PATTERN_MEMORY
    try:
        return re2.compile(utf8(pattern), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if type(error.args[0]) is bytes else str(error)
    if reason.startswith("pattern too large"):
        raise LimitExceeded(f"a regular expression needs more than the limit of {MAX_PATTERN_MEMORY >> 20} MiB")
    return reason


OVERLOADS = [Overload(name, (STRING, STRING), BOOL, _matches, steps=60) for name in ("matches", ".matches")]
