"""Small helpers for the sentences in reports and errors."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Escape what a terminal would obey rather than show, line breaks included."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(text: str) -> str:
    return f'"{clip(text, 100)}"'


def some(names: Sequence[str], shown: int = 3) -> str:
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause to append to an error, or nothing if no known word is close."""
    from difflib import get_close_matches

    close = get_close_matches(word[:200], sorted(known), n=1, cutoff=0.7)
    return f"; did you mean {quoted(close[0])}?" if close else ""
