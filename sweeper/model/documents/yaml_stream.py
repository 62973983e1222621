"""Reads YAML as kubectl does.

PyYAML parses, but the tree is built here: its own builder expands aliases without counting, turns dates into
objects and forgets the lines.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from sweeper.model.documents.document import (
    MAX_ALIAS_NODES,
    MAX_ALIAS_TEXT,
    MAX_DEPTH,
    TOO_DEEP,
    Document,
    DocumentError,
    Progress,
    Repeat,
)
from sweeper.model.text import clip

_WORDS: dict[str, Any] = {
    spelling: value
    for value, words in ((None, "null ~"), (True, "true yes on"), (False, "false no off"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F_]{1,16}|0o?[0-7_]{1,22}|0b[01_]{1,64}|0|[1-9][0-9_]{0,25})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NO_KEY = object()
_VALUES_PER_REPORT = 1000
_CHARACTERS_PER_VALUE = 32  # An alias of a long text counts as many values.


class _Open:
    """A mapping or sequence whose end has not been read yet."""

    __slots__ = ("anchor", "height", "key", "merged", "nodes_before", "text_before", "value")

    def __init__(self, value: Any, anchor: str | None, nodes_before: int, text_before: int) -> None:
        self.value, self.anchor = value, anchor
        self.nodes_before, self.text_before = nodes_before, text_before
        self.key: Any = _NO_KEY
        self.merged: list[Any] = []
        self.height = 1


class YamlStream:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._repeats: list[Repeat] = []
        self._stack: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        # How many values and characters there are with every alias written out, and the aliases' share of each.
        self._nodes = self._text = self._aliased_nodes = self._aliased_text = 0
        self._line = 1

    def documents(self, text: str) -> Iterator[Document]:
        try:
            yield from self._documents(yaml.parse(text, yaml.CSafeLoader))
        except yaml.MarkedYAMLError as error:
            # An unfinished key or quote shows only later, so the line where it began is the better one.
            unfinished = error.context_mark if (error.context or "").startswith("while scanning") else None
            line = mark.line + 1 if (mark := unfinished or error.problem_mark) else self._line
            raise DocumentError(line, f"it is not valid YAML or JSON: {error.problem}", malformed=True) from None
        except (yaml.YAMLError, UnicodeError):
            raise DocumentError(self._line, "it has a control character here or soon after") from None

    def _documents(self, events: Iterator[Any]) -> Iterator[Document]:
        stack, start, item_lines = self._stack, 1, list[int]()
        reported = 0
        for event in events:
            kind = type(event)
            if self._nodes > reported + _VALUES_PER_REPORT or kind is yaml.StreamEndEvent:
                self._progress(self._nodes - reported)
                reported = self._nodes
            self._line = event.start_mark.line + 1
            if kind is yaml.ScalarEvent:
                value, height, anchor, nodes, text = self._scalar(event), 0, event.anchor, 1, len(event.value)
                self._nodes += 1
                self._text += text
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if not stack:
                    start, item_lines = self._line, []
                elif len(stack) == 2 and stack[0].key == "items":
                    item_lines.append(self._line)
                elif len(stack) >= MAX_DEPTH:
                    raise DocumentError(self._line, TOO_DEEP)
                stack.append(_Open({} if kind is yaml.MappingStartEvent else [], event.anchor, self._nodes, self._text))
                self._nodes += 1
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                done = stack.pop()
                value, height, anchor = self._merge(done), done.height, done.anchor
                nodes, text = self._nodes - done.nodes_before, self._text - done.text_before
            elif kind is yaml.AliasEvent:
                (value, height), anchor = self._expand(event.anchor), None
            else:
                continue
            if anchor:
                self._anchors[anchor] = value, height, nodes, text
            if stack:
                self._add(stack[-1], value, height)
            else:
                yield Document(value, start if height else self._line, item_lines, repeats=self._repeats)
                self._repeats = []

    def _scalar(self, event: Any) -> Any:
        """A scalar's value in YAML 1.1. As in kubectl, dates and keys stay text."""
        text: str = event.value
        top = self._stack[-1] if self._stack else None
        is_key = top and top.key is _NO_KEY and type(top.value) is dict
        if is_key or (event.tag not in _TYPED_TAGS if event.tag else event.style):
            return text
        if text in _WORDS:
            return _WORDS[text]
        if text[0] not in "+-.0123456789":
            return text
        if _INTEGER.fullmatch(text) and text.rstrip("_")[-1] not in "xob":
            digits = text.replace("_", "")
            return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
        return float(text) if _FLOAT.fullmatch(text) else text

    def _expand(self, anchor: str) -> tuple[Any, int]:
        if anchor not in self._anchors:
            raise DocumentError(
                self._line, f'*{clip(anchor, 60)} is no known anchor: put text that starts with "*" in quotes'
            )
        value, height, nodes, text = self._anchors[anchor]
        self._nodes += nodes
        self._text += text
        self._aliased_nodes += nodes
        self._aliased_text += text
        if self._aliased_text > MAX_ALIAS_TEXT:
            raise DocumentError(self._line, f"its aliases expand to more than {MAX_ALIAS_TEXT // 1024**2} MiB of text")
        if self._aliased_nodes > MAX_ALIAS_NODES:
            raise DocumentError(self._line, f"its aliases expand to more than {MAX_ALIAS_NODES:,} values")
        if height + len(self._stack) > MAX_DEPTH:
            raise DocumentError(self._line, TOO_DEEP)
        self._progress(text // _CHARACTERS_PER_VALUE)
        return value, height

    def _add(self, parent: _Open, value: Any, height: int) -> None:
        if height >= parent.height:
            parent.height = height + 1
        if type(parent.value) is list:
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            if type(value) is not str:
                raise DocumentError(self._line, "a key must be text", malformed=True)
            if value in parent.value:
                self._repeats.append(Repeat(self._line, parent.value, value, parent.value[value]))
            parent.key = value
        else:
            if parent.key == "<<":
                parent.merged += value if type(value) is list else [value]
            else:
                parent.value[parent.key] = value
            parent.key = _NO_KEY

    def _merge(self, done: _Open) -> Any:
        for defaults in done.merged:
            if type(defaults) is not dict:
                raise DocumentError(self._line, '"<<" merges only mappings')
            for key, value in defaults.items():
                done.value.setdefault(key, value)
        return done.value
