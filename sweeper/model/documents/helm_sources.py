"""Finds the template that each document of `helm template` came from, by the comment that Helm puts above it."""

import re
from bisect import bisect_right
from collections import Counter

from sweeper.model.documents.document import Document, Template
from sweeper.model.text import printable

_SEPARATOR = r"\A(?!---)|^---(?=\s|\Z)[ \t\r]*\n?"
# People write "# Source:" comments too, mostly with a URL, so this takes only paths that look like a template's.
_SOURCE = r"# Source: ([^\s:]{1,250}/(?:templates|crds)/[^\r\n]{1,250}?)[ \t\r]*$"
# It matches every separator, so that a document without a comment does not get that of the one before.
_START = re.compile(f"(?:{_SEPARATOR})(?:{_SOURCE})?", re.MULTILINE)


def with_templates(documents: list[Document], text: str) -> list[Document]:
    if "# Source: " not in text:
        return documents
    starts = [0]
    templates: list[Template | None] = [None]
    rendered: Counter[str] = Counter()  # lines so far, for a template that gives several documents
    line, counted_to = 1, 0
    for match in _START.finditer(text):
        line += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        if previous := templates[-1]:
            rendered[previous.path] = line + previous.offset
        path = printable(match[1] or "")
        starts.append(line)
        templates.append(Template(path, rendered[path] - line - match[0].count("\n")) if path else None)
    return [document._replace(template=templates[bisect_right(starts, document.line) - 1]) for document in documents]
