"""What both readers give, and their limits."""

from typing import Any, NamedTuple

MAX_BYTES = 1024**3
MAX_DEPTH = 200
MAX_ALIAS_NODES = 1_000_000
MAX_ALIAS_TEXT = 256 * 1024**2

TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


class DocumentError(ValueError):
    def __init__(self, line: int, problem: str, *, malformed: bool = False) -> None:
        super().__init__(problem)
        self.line, self.malformed = line, malformed


class Document(NamedTuple):
    value: Any
    line: int
    item_lines: list[int]
    """For a List, the line of each of its `items`."""
    template: "Template | None" = None


class Template(NamedTuple):
    """The file that Helm rendered a document from."""

    path: str
    offset: int
    """Added to a line of the input, it gives the line in what that file rendered."""
