"""The history as something to send to people: a page, Markdown or a spreadsheet."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeper.backups import output
from sweeper.backups.history import History, HistoryItem, Total
from sweeper.model.sizes import size_in_words
from sweeper.model.text import counted, some
from sweeper.model.times import rfc3339
from sweeper.report import markdown, spreadsheet
from sweeper.report.page.content import Chart, Listing, Page, Row, Subject, Tile
from sweeper.report.page.periods import MONTH, WEEK, YEAR, Periods, day_in_words

# The columns are a public contract: add to the end, and never change one.
_ITEM_COLUMNS = (
    "time kind namespace name release owner message storageBytes retainedBytes tookAlong wentWith by "
    "source ttl expiresAt reason apiVersion uid server backup restore restorableUntil"
)
_TOTAL_COLUMNS = "key deletions storageBytes cpuCores memoryBytes"
_FIGURES = ("Deletions", "Storage freed", "CPU", "Memory")
_SHORTEST_CHART = timedelta(weeks=3)


class HistoryFilter(NamedTuple):
    """What the history was asked, which a reader who did not type the command needs to know."""

    location: str
    now: datetime
    since: datetime | None = None
    until: datetime | None = None
    targets: Sequence[str] = ()
    namespaces: Sequence[str] = ()
    by: str | None = None

    def __str__(self) -> str:
        since = f"from {_in_words(self.since)} " if self.since else ""
        period = f"{since}until {_in_words(self.until or self.now)}"
        only = [f"{lead} {some(names)}" for lead, names in (("only", self.targets), ("in", self.namespaces)) if names]
        return ", ".join((f"Deletions that were saved in {self.location}", *only, period))


def _in_words(moment: datetime) -> str:
    return f"{day_in_words(moment)} {moment:%H:%M} UTC"


def history_csv(history: History) -> str:
    if history.totals is not None:
        return spreadsheet.as_csv(_TOTAL_COLUMNS, history.totals)
    return spreadsheet.as_csv(_ITEM_COLUMNS, history.items)


def history_markdown(history: History, question: HistoryFilter) -> str:
    """The history must have totals: by `question.by`, or else by owner."""
    total = output.sum_of(history.totals or ())
    *_, cores, memory = output.cells_of(total)
    requests = f"The deleted workloads had requested {cores} CPU cores and {memory} of memory."
    by = question.by or "owner"
    # The first cell of a row is not escaped, so it must be a text of our own.
    totals: list[tuple[str, ...]] = [
        (str(rank), *output.cells_of(each)) for rank, each in enumerate(history.totals or (), 1)
    ]
    deletions: list[tuple[str, ...]] = [
        (rfc3339(item.time), str(item), item.owner or "", output.storage_of(item), item.message)
        for item in history.items
    ]
    return markdown.document(
        f"sweeper: {_headline(total)}",
        requests if total.cpu_cores or total.memory_bytes else "",
        [str(question), *history.notices],
        [
            markdown.MarkdownTable("Not read", ("Level", "Why"), [("warning", text) for text in history.skipped]),
            markdown.MarkdownTable(f"Totals by {by}", ("#", by.title(), *_FIGURES), totals),
            markdown.MarkdownTable("Deletions", ("Time", "Object", "Owner", "Storage", "Why"), deletions),
        ],
    )


def history_page(history: History, question: HistoryFilter) -> Page:
    """The history must have totals: by `question.by`, or else by owner."""
    totals, by = history.totals or (), question.by or "owner"
    times = [item.time for item in history.items] or [question.now]
    first, last = min(times), max(times)
    periods = Periods(first if question.since else min(first, last - _SHORTEST_CHART), last, WEEK, MONTH, YEAR)
    servers = sorted({item.server for item in history.items})
    return Page(
        kind="History",
        headline=_headline(output.sum_of(totals)),
        scope=f"{question}, on {some(servers)}" if servers else str(question),
        tiles=list(_tiles(history)) if history.items else [],
        chart=Chart(
            f"What was deleted in which {periods.unit.name}, by owner",
            periods.columns,
            f"data is gone{_unless_extended(history)}",
            "Storage freed",
            {total.key: total.storage_bytes for total in totals} if by == "owner" else {},
            "A backup brings back an object, but not the data in a volume that has been freed.",
        ),
        group_heading="Source",
        time_heading="Deleted",
        rows=[_row(item, periods, len(servers) > 1) for item in history.items],
        owners=history.owners,
        problems=history.skipped,
        notes=history.notices,
        listings=[
            Listing(
                f"Totals by {by}",
                (by.title(), *_FIGURES),
                [output.cells_of(total) for total in totals],
                is_open=bool(question.by),
                has_figures=True,
            )
        ],
    )


def _headline(total: Total) -> str:
    if not total.deletions:
        return "No backup shows such a deletion"
    deletions = f"{total.deletions:,} deletion{'s' * (total.deletions > 1)}"
    return f"{deletions} freed {size_in_words(total.storage_bytes)} of storage" if total.storage_bytes else deletions


def _has_lost_data(item: HistoryItem) -> bool:
    return (item.storage_bytes or 0) > (item.retained_bytes or 0)


def _unless_extended(history: History) -> str:
    """A backup shows until when a volume was to be kept, but no later extension."""
    return ", unless it was extended" if any(item.restorable_until for item in history.items) else ""


def _tiles(history: History) -> Iterator[Tile]:
    items = history.items
    *_, storage, cores, memory = output.cells_of(output.sum_of(history.totals or ()))
    along = sum(item.took_along for item in items)
    yield Tile("Deletions", len(items), f"and {along:,} objects that went with them" if along else "", "lead")
    yield Tile("Storage freed", storage, "not counting what is kept or was restored")
    yield Tile("CPU cores", cores, "that the workloads requested")
    yield Tile("Memory", memory, "that the workloads requested")
    lost, note = sum(map(_has_lost_data, items)), f"lost the data in a volume{_unless_extended(history)}"
    yield Tile("Cannot be undone", lost, note if lost else "", "marked" if lost else "plain")


def _row(item: HistoryItem, periods: Periods, names_its_server: bool) -> Row:
    facts = (
        item.message,
        f"{counted(item.took_along, 'object')} saved with it" if item.took_along else "",
        output.storage_of(item) if item.retained_bytes or item.restorable_until else "",
        f"on {item.server}" if names_its_server else "",
    )
    return Row(
        item.source or "unknown",
        Subject.of(item, item.release),
        item.owner,
        item.time,
        size_in_words(item.storage_bytes) if item.storage_bytes else "",
        item.storage_bytes,
        " · ".join(filter(None, facts)),
        command=item.restore,
        column=min(periods.index_of(item.time), len(periods.columns) - 1),
        is_marked=_has_lost_data(item),
    )
