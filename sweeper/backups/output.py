"""Prints the history and the outcomes of a restore for a person at a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from sweeper.backups.history import History, HistoryItem, Total
from sweeper.backups.restore.decide.outcomes import Outcome
from sweeper.model.sizes import size_in_words
from sweeper.model.text import clip, counted, printable
from sweeper.model.times import rfc3339
from sweeper.report.terminal import bold, coloured, wrapped

_MOST_REPEATED = 20  # objects whose remarks the summary repeats
_INDENT = 12
_NO_DELETION = "No backup shows such a deletion."


def outcome_lines(outcome: Outcome, width: int, label: str = "") -> Iterator[str]:
    yield coloured(label or outcome.result, 10) + printable(str(outcome.obj))
    yield from wrapped(outcome.message, width, _INDENT)
    for text, command in outcome.remarks:
        yield from wrapped(f"{text}:" if command else text, width, _INDENT)
        if command:  # On one line, so that it can be pasted.
            yield " " * (_INDENT + 2) + printable(command)


def preview_lines(dry_run: Sequence[Outcome], width: int) -> Iterator[str]:
    """Show what a restore would create, fail on, or skip as harmful, before it asks. The rest is only counted."""
    labels = {"restored": "create", "failed": "fails"}
    shown = [
        outcome for outcome in dry_run if outcome.result in labels or (outcome.result == "skipped" and outcome.remarks)
    ]
    for outcome in shown:
        yield from outcome_lines(outcome._replace(message=""), width, labels.get(outcome.result, "skip"))
    if others := len(dry_run) - len(shown):
        yield f"{counted(others, 'other object')} will be left alone or skipped."


def restore_summary(outcomes: Sequence[Outcome], gaps: Sequence[str], dry_run: bool, width: int) -> Iterator[str]:
    """`gaps` are sentences about the restore as a whole."""
    remarked = [outcome for outcome in outcomes if outcome.remarks]
    remarked.sort(key=lambda outcome: outcome.result != "failed")
    if gaps or (remarked and len(outcomes) > 1):
        yield "\n" + bold("To check or finish:")
        for outcome in remarked[:_MOST_REPEATED]:
            yield from outcome_lines(outcome._replace(message=""), width)
        if len(remarked) > _MOST_REPEATED:
            yield f"… and {len(remarked) - _MOST_REPEATED} more, above"
        for gap in gaps:
            yield from wrapped(gap, width)
    counts = Counter(outcome.result for outcome in outcomes)
    totals = ", ".join(f"{count} {result}" for result, count in counts.items())
    attention = f" {counted(len(remarked), 'object')} to check or finish." if remarked else ""
    yield f"\n{totals or 'Nothing restored'}{' (dry run: nothing was created)' if dry_run else ''}.{attention}"


def history_lines(history: History, width: int) -> Iterator[str]:
    several_clusters = len({item.server for item in history.items}) > 1
    for item in history.items:
        yield f"{rfc3339(item.time)}  {bold(printable(str(item)))}"
        facts = (
            item.message,
            f"{counted(item.took_along, 'object')} saved with it" if item.took_along else "",
            storage_of(item),
            f"owned by {item.owner}" if item.owner else "",
            f"deleted by {item.by}" if item.by else "",
            f"on {item.server}" if several_clusters else "",
        )
        yield from wrapped("; ".join(filter(None, facts)), width, 2)
        yield f"  {printable(item.restore)}\n"
    yield f"{counted(len(history.items), 'deletion')}." if history.items else _NO_DELETION


def storage_of(item: HistoryItem) -> str:
    if not item.storage_bytes:
        return ""
    storage = f"{size_in_words(item.storage_bytes)} of storage"
    if until := item.restorable_until:
        # The backup does not show whether the volume was extended or held afterwards.
        if until <= datetime.now(UTC):
            return f"{storage}, whose data was kept at least until {rfc3339(until)}"
        part = (
            "whose data"
            if item.retained_bytes == item.storage_bytes
            else f"{size_in_words(item.retained_bytes or 0)} of which"
        )
        return f"{storage}, {part} can be restored at least until {rfc3339(until)}"
    if item.retained_bytes == item.storage_bytes:
        return f"{storage}, on retained volumes"
    return (
        f"{storage}, {size_in_words(item.retained_bytes)} of it on retained volumes" if item.retained_bytes else storage
    )


def totals_lines(history: History, by: str, width: int) -> Iterator[str]:
    if not (totals := history.totals):
        yield _NO_DELETION
        return
    rows = [(by.upper(), "DELETIONS", "STORAGE", "CPU", "MEMORY"), *map(cells_of, (*totals, sum_of(totals)))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, (key, *figures) in enumerate(rows):
        line = "  ".join([key.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        yield bold(line) if number in (0, len(rows) - 1) else line
    note = "CPU (in cores) and memory are what the deleted workloads requested. What was restored is not counted."
    if any(item.retained_bytes for item in history.items):
        note += " Storage on retained volumes is not counted, since those volumes stay, for good or for now."
    if any(item.restorable_until for item in history.items):
        note += " A kept volume counts from the time that was planned for freeing it, even if it was extended since."
    yield ""
    yield from wrapped(note, width)


def sum_of(totals: Sequence[Total]) -> Total:
    return Total(
        "total",
        sum(total.deletions for total in totals),
        sum(total.storage_bytes for total in totals),
        sum(total.cpu_cores for total in totals),
        sum(total.memory_bytes for total in totals),
    )


def cells_of(total: Total) -> tuple[str, str, str, str, str]:
    return (
        clip(printable(total.key or "(none)"), 63),
        str(total.deletions),
        size_in_words(total.storage_bytes) if total.storage_bytes else "0",
        f"{total.cpu_cores:.3f}".rstrip("0").rstrip("."),
        size_in_words(total.memory_bytes) if total.memory_bytes else "0",
    )
