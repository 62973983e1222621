"""The table's items: grouped by namespace, a line each, with as many columns as there is room for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sweeper.model.objects import describe
from sweeper.model.report import Item, Report
from sweeper.model.text import clip, printable
from sweeper.report import totals, words
from sweeper.report.terminal import bold, coloured, dim, labelled, wrapped

QUIET_ROWS = 10
"""How many rows of what needs no attention are shown without -v."""
_SHORT = 40  # rows; up to here, a row may take further lines for all that there is to say
_FEW = 5  # namespaces of one row that may each have a heading
_GAP = "  "
_WIDEST = {"TTL": 18, "OWNER": 30}
_FIRST_TO_GO = ("FILE", "OWNER", "TTL", "EXPIRES", "WAS")
_GOING = ("due", "deleted")
_ORDER = (*words.ORDER, "gone")
_NAMESPACED_NAME = re.compile(r"\b([A-Z]\w*|release) ([-a-z0-9]+)/")


class _Row(NamedTuple):
    item: Item
    state: str
    """The item's, or "gone"."""


class _Group(NamedTuple):
    title: str
    rows: list[_Row]
    namespace: str | None = None
    """What its rows need not repeat."""

    @property
    def owner(self) -> str | None:
        """The one that all its rows share."""
        owners = {row.item.owner for row in self.rows}
        return owners.pop() if len(owners) == 1 else None


class _Line(NamedTuple):
    row: _Row
    cells: dict[str, str]
    why: str


def item_rows(report: Report, width: int, verbose: bool) -> list[str]:
    pending = words.in_state(report, ["pending"])
    hidden = 0 if verbose or report.gone is not None else max(0, len(pending) - QUIET_ROWS)
    items = words.in_state(report, words.ORDER[:-1]) + pending[: len(pending) - hidden]
    rows = [_Row(item, item.state) for item in items] + [_Row(item, "gone") for item in report.gone or ()]
    if not rows:
        return []
    groups = [(group, list(_lines(group, report))) for group in _groups(rows)]
    layout = _Layout([line for _, lines in groups for line in lines], width, verbose)
    text = [bold(layout.header())]
    for group, lines in groups:
        text.append(_heading(group, width))
        text += [part for line in lines for part in layout.render(line)]
    if hidden:
        text.append(f"… and {hidden} more pending; -v lists them")
    return text + layout.footnotes()


def _groups(rows: list[_Row]) -> list[_Group]:
    """Namespaces themselves come first, and then the groups with the most pressing rows."""
    places: dict[str | None, list[_Row]] = defaultdict(list)
    for row in rows:
        if not row.item.is_namespace:
            places[row.item.namespace].append(row)
    namespaces = [row for row in rows if row.item.is_namespace]
    titles: dict[str | None, str] = {None: "no namespace"}
    titles |= {it.item.name: f"{it.item.name}: {it.state} as a whole" for it in namespaces if it.state in _GOING}
    groups = [_Group(titles.get(name, str(name)), listed, name) for name, listed in places.items()]
    if len(lone := [group for group in groups if len(group.rows) == 1]) > _FEW:
        groups = [group for group in groups if len(group.rows) > 1]
        groups.append(_Group("several namespaces", [group.rows[0] for group in lone]))
    groups.sort(key=lambda group: (_ORDER.index(group.rows[0].state), group.title))
    return [_Group("Namespaces, with all that is in them", namespaces), *groups] if namespaces else groups


def _heading(group: _Group, width: int) -> str:
    title = printable(group.title)
    owner = printable(f" (owner: {clip(group.owner, _WIDEST['OWNER'])})") if group.owner else ""
    return f"{dim('──')} {bold(title)}{owner if len(title + owner) + 3 <= width else ''}"


def _lines(group: _Group, report: Report) -> Iterator[_Line]:
    shared_owner = group.owner
    for row in group.rows:
        item, gone = row.item, row.state == "gone"
        kind, name = ("Helm release", item.release) if item.release else (item.kind, item.name)
        cells = {
            "OBJECT": describe(kind, None if group.namespace else item.namespace, name),
            "WAS": item.state if gone else words.was(item),
            "TTL": item.ttl or "-",
            "EXPIRES": "-" if gone else words.expiry(item, report),
            "STORAGE": totals.storage(item),
            "OWNER": "" if shared_owner else item.owner or "",
            "FILE": item.file or "",
        }
        cells = {column: printable(text) for column, text in cells.items()}
        cells |= {column: clip(cells[column], most) for column, most in _WIDEST.items()}
        yield _Line(row, cells, "" if gone else _why(item))


def _why(item: Item) -> str:
    """Names in the item's own namespace lose it, so that one reason reads the same in every namespace."""
    text = words.explanation(item) or (f"by the rule {item.parent}" if item.source == "rule" else "")
    return printable(_NAMESPACED_NAME.sub(lambda it: f"{it[1]} " if it[2] == item.namespace else it[0], text))


class _Layout:
    """Fits lines to the width. A reason that does not fit its row goes below it, or in a footnote if it repeats."""

    def __init__(self, lines: list[_Line], width: int, verbose: bool) -> None:
        self._width, self._verbose, self._short = width, verbose, len(lines) <= _SHORT
        self._repeated = {why for why, count in Counter(line.why for line in lines).items() if why and count > 1}
        self._marks: dict[str, str] = {}
        self._abridged = False
        self._margin = max(len("STATE"), *(len(line.row.state) for line in lines)) + len(_GAP)
        self._has_why = any(line.why for line in lines)
        self._columns = self._fit(lines)

    def _fit(self, lines: list[_Line]) -> dict[str, int]:
        """The width of each column that there is room for."""
        lengths = {column: sorted(len(line.cells[column]) for line in lines) for column in lines[0].cells}
        columns = {column: max(len(column), found[-1]) for column, found in lengths.items() if found[-1]}

        def spare() -> int:
            return self._width - self._margin - sum(it + len(_GAP) for it in columns.values()) - 5 * self._has_why

        # A few long names do not take the room of a column: they push the rest of their own row along.
        longest, usual = columns["OBJECT"], max(len("OBJECT"), lengths["OBJECT"][(len(lines) - 1) * 9 // 10])
        columns["OBJECT"] = usual
        for column, room in (("FILE", max(len(line.why) for line in lines)), ("OWNER", 0), ("TTL", 0)):
            if spare() < room:
                columns.pop(column, None)
        columns["OBJECT"] = max(len("OBJECT"), min(longest, usual + spare()))
        return columns

    def header(self) -> str:
        cells = self._aligned({column: column for column in self._columns})
        return f"{'STATE':{self._margin}}{cells}{'WHY' * self._has_why}".rstrip()

    def render(self, line: _Line) -> Iterator[str]:
        item, room = line.row.item, self._width - self._margin
        cells = {column: text for column, text in line.cells.items() if column in self._columns}
        if len(cells["OBJECT"]) > self._columns["OBJECT"]:
            cells["OBJECT"] = re.sub("^PersistentVolumeClaim ", "PVC ", cells["OBJECT"])
        last, below = self._place_why(line, room - len(self._aligned(cells)))
        text = (self._aligned(cells) + last).rstrip()
        for column in ("", *_FIRST_TO_GO):
            if len(text) > room:
                cells.pop(column, None)
                text = _GAP.join(filter(None, (*cells.values(), last)))
        yield coloured(line.row.state, self._margin) + text
        notes = [below]
        if (
            item.file
            and "FILE" not in cells
            and (item.state in words.PROBLEMS or (self._short and (below or self._verbose)))
        ):
            notes = [f"{below} (in {item.file})" if below else f"in {item.file}"]
        if self._verbose and item.backup:
            notes.append(f"saved as {item.backup}")
        for note in notes:
            yield from wrapped(note, self._width, self._margin + len(_GAP))

    def _place_why(self, line: _Line, room: int) -> tuple[str, str]:
        """What ends the row, and what goes below it."""
        if line.why in self._repeated:
            return self._marks.setdefault(line.why, f"[{len(self._marks) + 1}]"), ""
        if len(line.why) <= room or not line.why:
            return line.why, ""
        if line.row.state in ("held", "waiting") and not (self._short or self._verbose):
            self._abridged = True
            return line.row.item.reason, ""
        return "", line.why

    def _aligned(self, cells: dict[str, str]) -> str:
        text, end = "", 0
        for column, width in self._columns.items():
            end += width + len(_GAP)
            text = (text + cells[column] + _GAP if cells[column] else text).ljust(end)
        return text

    def footnotes(self) -> list[str]:
        """To be asked for once every line has been rendered."""
        indent = len(f"[{len(self._marks)}] ")
        notes = [line for why, mark in self._marks.items() for line in labelled(mark, why, self._width, indent)]
        if self._abridged:
            notes.append("Some reasons are shortened to a word; -v gives them in full.")
        return ["", *notes] if notes else []
