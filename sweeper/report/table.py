"""The report for a person at a terminal. What matters most comes last, where it is still on the screen."""

import math
from collections.abc import Callable, Iterator

from sweeper.model.report import Report
from sweeper.model.text import printable
from sweeper.report import totals, words
from sweeper.report.item_rows import QUIET_ROWS, item_rows
from sweeper.report.terminal import bold, coloured, labelled, wrapped

_BAR = 30
_WIDEST_SENTENCE = 140


def table(report: Report, width: int, verbose: bool) -> str:
    prose = min(width, _WIDEST_SENTENCE)
    sections = [
        [bold(line) for text in words.title(report) for line in wrapped(text, prose)],
        item_rows(report.narrowed(), width, verbose),
        list(_changes(report.narrowed(), width, verbose)),
        list(_timeline(report)) if report.gone is None else [],
        [line for text in words.notices(report) for line in wrapped(text, prose)],
        [line for text in words.rule_failures(report) for line in labelled("RuleError", text, prose, 11)],
        [*_not_read(report, prose, verbose), *_verdict(report, prose)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _changes(report: Report, width: int, verbose: bool) -> Iterator[str]:
    routine = [change for change in report.changes if change.state not in words.PROBLEMS]
    hidden = 0 if verbose else max(0, len(routine) - QUIET_ROWS)
    shown = [change for change in report.changes if change.state in words.PROBLEMS] + routine[: len(routine) - hidden]
    if shown:
        yield bold(f"{'STATE':9}OTHER CHANGES")
    for change in shown:
        yield from labelled(change.state, f"{change}: {change.change} {change.message}", width, 9)
    if hidden:
        yield f"{'':9}… and {hidden} more; -v lists them"


def _timeline(report: Report) -> Iterator[str]:
    counts = words.timeline(report)
    if most := max(counts.values()):
        yield bold("EXPIRING")
        for horizon, count in counts.items():
            bar = "█" * math.ceil(count * min(1, _BAR / most))
            yield f"{horizon:10}{count:>{len(str(most))}} {bar}".rstrip()


def _not_read(report: Report, width: int, verbose: bool) -> Iterator[str]:
    def one_line(sentence: Callable[[Report, int], str]) -> str:
        lines = [printable(f"{sentence(report, shown)}; see -v") for shown in (3, 2, 1)]
        return next((line for line in lines if len(line) <= width), lines[-1])

    if verbose:
        for skipped in report.skipped:
            yield from wrapped(f"Skipped {skipped.resource} ({skipped.reason}): {skipped.message}", width)
        for unchecked in report.unchecked or ():
            yield from wrapped(f"Unchecked {unchecked.resource} ({unchecked.check}): {unchecked.message}", width)
    else:
        yield from (one_line(sentence) for sentence in (words.skipped, words.unchecked) if sentence(report))


def _verdict(report: Report, width: int) -> Iterator[str]:
    for text in (words.differences(report), *totals.sentences(report)):
        first, *rest = wrapped(text, width, 2) or [""]
        yield from filter(None, (first.lstrip(), *rest))
    yield from map(bold, wrapped(words.summary(report), width))
    if report.outcome != "complete":
        first, *rest = wrapped(f"{report.outcome}: {report.message}", width)
        yield from (coloured(report.outcome) + first.removeprefix(report.outcome), *rest)
