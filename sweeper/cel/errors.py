"""The errors that callers see, and the faults from which they are made."""

from typing import Self

_LONGEST_CAUSE = 400
_LONGEST_VALUE = 100


class CelError(Exception):
    """One line with cause and position. `redacted` is that line without any value taken from the variables."""

    def __init__(self, message: str, redacted: str | None = None) -> None:
        super().__init__(message)
        self.redacted = message if redacted is None else redacted


class CompileError(CelError):
    """The expression is wrong, whatever the data."""


class UndeclaredName(CompileError):
    """The expression uses a name that is not one of its variables."""


class EvalError(CelError):
    """The expression has no value for this data."""


class Fault(Exception):
    """An error on its way up, which does not know the expression's text.

    Data never goes into `cause`: it is passed in `values`, one for each `{}`, so that it can be left out.
    """

    def __init__(self, cause: str, *values: str | float) -> None:
        self.cause = cause
        self.values = values
        self.position: int | None = None

    def at(self, position: int) -> Self:
        """Say where this happened, unless a smaller part of the expression already has."""
        if self.position is None:
            self.position = position
        return self

    def reveal(self) -> Self:
        """Declare that the values were written in the expression, so redaction can keep them."""
        self.cause, self.values = self._filled(redact=False), ()
        return self

    def describe(self, text: str, *, redact: bool = False) -> str:
        position = self.position or 0
        line = text.count("\n", 0, position) + 1
        column = position - text.rfind("\n", 0, position)
        return f"{_one_line(self._filled(redact), _LONGEST_CAUSE)} (line {line}, column {column})"

    def _filled(self, redact: bool) -> str:
        first, *rest = self.cause.split("{}", len(self.values))
        shown = ["<redacted>" if redact else _one_line(str(value), _LONGEST_VALUE) for value in self.values]
        return first + "".join(value + tail for value, tail in zip(shown, rest, strict=True))


class ErrorValue(Fault):
    """CEL's own error value, which `&&`, `||`, `all` and `exists` may absorb."""


class UnknownName(Fault):
    """What becomes an UndeclaredName."""


class LimitExceeded(Fault):
    """A limit was reached. Nothing absorbs this: cel-go would have gone on, to an answer that we do not know."""


def _one_line(text: str, longest: int) -> str:
    escaped = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[: longest + 1])
    return escaped if len(escaped) <= longest else escaped[:longest] + "..."
