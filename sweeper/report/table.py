"""The report for a person at a terminal."""

import math
from collections.abc import Iterator

from sweeper.model.report import Item, Report
from sweeper.model.text import clip, counted, printable, some
from sweeper.report import words
from sweeper.report.terminal import bold, coloured, wrapped

_QUIET_ROWS = 10  # of what needs no attention
_BAR = 30


def table(report: Report, width: int, verbose: bool) -> str:
    sections = [
        [bold(line) for text in words.title(report) for line in wrapped(text, width)],
        list(_items(report, width, verbose)),
        list(_changes(report, width, verbose)),
        list(_timeline(report)),
        [*_skipped(report, width, verbose), *_verdict(report, width)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _items(report: Report, width: int, verbose: bool) -> Iterator[str]:
    pending = words.in_state(report, ["pending"])
    hidden = 0 if verbose else max(0, len(pending) - _QUIET_ROWS)
    items = words.in_state(report, words.ORDER[:-1]) + pending[: len(pending) - hidden]
    if not items:
        return
    rows = [
        (item, printable(str(item)), clip(printable(item.ttl or "-"), 18), words.expiry(item, report)) for item in items
    ]
    state_width = max(5, *(len(item.state) for item in items)) + 2
    ttl_width = max(3, *(len(ttl) for _, _, ttl, _ in rows))
    expiry_width = max(7, *(len(expiry) for *_, expiry in rows))
    name_width = max(6, min(max(len(row[1]) for row in rows), width - state_width - ttl_width - expiry_width - 4))
    yield bold(f"{'STATE':{state_width}}{'OBJECT':{name_width}}  {'TTL':{ttl_width}}  EXPIRES")
    for item, name, ttl, expiry in rows:
        lead = f"{coloured(item.state, state_width)}{name:{name_width}}"
        if len(name) > name_width:
            first, *rest = wrapped(name, width, state_width)
            yield from (coloured(item.state, state_width) + first.lstrip(), *rest)
            lead = " " * (state_width + name_width)
        yield f"{lead}  {ttl:{ttl_width}}  {expiry}"
        for note in _notes(item, verbose):
            yield from wrapped(note, width, state_width + 2)
    if hidden:
        yield f"{'':{state_width}}… and {hidden} more pending; -v lists them"


def _notes(item: Item, verbose: bool) -> list[str]:
    notes = [words.explanation(item), item.file and f"in {item.file}"]
    if item.source == "rule" and not item.message:
        notes.insert(0, f"by the rule {item.parent}")
    return [note for note in (*notes, verbose and item.backup and f"saved as {item.backup}") if note]


def _changes(report: Report, width: int, verbose: bool) -> Iterator[str]:
    routine = [change for change in report.changes if change.state in ("planned", "applied")]
    hidden = 0 if verbose else max(0, len(routine) - _QUIET_ROWS)
    shown = [change for change in report.changes if change.state in ("invalid", "failed")] + routine[
        : len(routine) - hidden
    ]
    if shown:
        yield bold(f"{'STATE':9}OTHER CHANGES")
    for change in shown:
        first, *rest = wrapped(f"{change}: {change.change} {change.message}", width, 9)
        yield from (coloured(change.state, 9) + first.lstrip(), *rest)
    if hidden:
        yield f"{'':9}… and {hidden} more; -v lists them"


def _timeline(report: Report) -> Iterator[str]:
    counts = words.timeline(report)
    if most := max(counts.values()):
        yield bold("EXPIRING")
        for horizon, count in counts.items():
            bar = "█" * math.ceil(count * min(1, _BAR / most))
            yield f"{horizon:10}{count:>{len(str(most))}} {bar}".rstrip()


def _skipped(report: Report, width: int, verbose: bool) -> Iterator[str]:
    if verbose:
        for skipped in report.skipped:
            yield from wrapped(f"Skipped {skipped.resource} ({skipped.reason}): {skipped.message}", width)
    elif report.skipped:
        names = list(
            dict.fromkeys(
                it.resource
                for it in sorted(report.skipped, key=lambda it: (it.reason == "Forbidden", "." in it.resource))
            )
        )
        reasons = ", ".join(sorted({it.reason for it in report.skipped}))
        lines = [
            printable(f"Skipped {counted(len(names), 'kind')} ({reasons}): {some(names, n)}; see -v") for n in (3, 2, 1)
        ]
        yield next((line for line in lines if len(line) <= width), lines[-1])


def _verdict(report: Report, width: int) -> Iterator[str]:
    yield from map(bold, wrapped(words.summary(report), width))
    if report.outcome != "complete":
        first, *rest = wrapped(f"{report.outcome}: {report.message}", width)
        yield from (coloured(report.outcome) + first.removeprefix(report.outcome), *rest)
