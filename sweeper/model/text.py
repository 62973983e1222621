"""Helpers that make text safe to print, and that build the sentences of reports and errors."""

import json
import re
from collections.abc import Iterable, Sequence

# CI runners obey "##[error]" and "##vso[task…]" anywhere in a line, and "::error::" at its start, after white space.
_COMMAND_ANYWHERE = re.compile(r"##(?=\w*\[)")
_COMMAND_AT_START = re.compile(r"^((?: |\x1b\[\d+m)*)::", re.MULTILINE)


def printable(text: str) -> str:
    """Escapes the characters that a terminal would act on instead of showing, line breaks included."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def printable_json(text: str, *, ascii_only: bool = False) -> str:
    """Escapes the characters that JSON allows unescaped but a terminal acts on, such as U+202E."""
    if text.isascii() and "\x7f" not in text:
        return text
    escaped = (char for char in set(text) if char > "~" and (ascii_only or not char.isprintable()))
    return text.translate({ord(char): json.dumps(char)[1:-1] for char in escaped})


def without_ci_commands(output: str) -> str:
    """Escapes one character of whatever a CI runner would take for a command. A JSON string keeps its value."""
    if "::" in output:
        output = _COMMAND_AT_START.sub(r"\1\\u003a:", output)
    return _COMMAND_ANYWHERE.sub(r"#\\u0023", output) if "#" in output else output


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(text: str) -> str:
    return f'"{clip(text, 100)}"'


def some(names: Sequence[str], shown: int = 3) -> str:
    """The first few names, as in "a, b, c and 4 more"."""
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    """The plural, formed as Kubernetes forms a resource's name from its kind."""
    if noun.lower() == "endpoints":
        return noun
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) else f"{noun}s"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A "did you mean" clause to append to an error, or nothing if no known word is close."""
    from difflib import get_close_matches

    close = get_close_matches(word[:200], sorted(known), n=1, cutoff=0.7)
    return f"; did you mean {quoted(close[0])}?" if close else ""
