"""Text for a terminal. Colour codes are always added; click strips them for pipes and NO_COLOR."""

import textwrap

import click

from sweeper.model.text import printable

WIDEST_SENTENCE = 140
"""Longer lines of prose are hard to read, even if the terminal has the room."""
_COLOURS = {
    "red": ("due", "deleted", "failed", "error", "refused", "incomplete", "RuleError"),
    "magenta": ("invalid", "not a boolean"),
    "yellow": ("held", "holds", "waiting", "unknown", "false", "differs"),
    "cyan": ("terminating", "planned"),
    "green": ("pending", "passes", "passed", "true", "applied", "restored"),
}
_CODES = {word: click.style("{}", fg=colour) for colour, words in _COLOURS.items() for word in words}


def coloured(word: str, width: int = 0) -> str:
    return _CODES.get(word, "{}").format(word) + " " * (width - len(word))


def bold(text: str) -> str:
    return click.style(text, bold=True)


def dim(text: str) -> str:
    return click.style(text, dim=True)


def labelled(label: str, text: str, width: int, indent: int) -> list[str]:
    """Wrapped text, with a coloured word in the margin of its first line."""
    first, *rest = wrapped(text, width, indent) or [""]
    return [coloured(label, indent) + first.lstrip(), *rest]


def wrapped(text: str, width: int, indent: int = 0) -> list[str]:
    """Wraps text into printable lines. A name is never broken, so that it can be copied and searched for."""
    text, margin = printable(text), " " * indent
    if len(text) + indent <= width:
        return [margin + text] if text else []
    return textwrap.wrap(
        text, width, initial_indent=margin, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
    )
