"""The report for a person at a terminal. What matters most comes last, where it is still on the screen."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from sweeper.model.report import Item, Report, State
from sweeper.model.text import clip, counted, printable
from sweeper.report import totals, words
from sweeper.report.item_rows import item_rows
from sweeper.report.terminal import WIDEST_SENTENCE, bold, coloured, labelled, wrapped

_BAR = 30
_ACTED_ON: tuple[State, ...] = ("deleted", "failed")
_LEFT_ALONE = tuple(state for state in words.ORDER if state not in _ACTED_ON)
# How many lines the items that a pass leaves alone may take, before counts replace their rows.
_MOST_LINES_IN_A_RUN = 12  # A CronJob logs the same items in every pass.
_MOST_LINES_IN_A_PLAN = 40  # about one screen
_MOST_REASONS = 5
_MOST_LINES_OF_CHANGES = 10


def table(report: Report, width: int, verbose: bool) -> str:
    prose = min(width, WIDEST_SENTENCE)
    sections = [
        [bold(line) for text in words.title(report) for line in wrapped(text, prose)],
        *_items(report.narrowed(), width, verbose),
        list(_changes(report.narrowed(), width, verbose)),
        list(_timeline(report)) if report.gone is None else [],
        [line for text in words.notices(report) for line in wrapped(text, prose)],
        [line for text in words.rule_failures(report) for line in labelled("RuleError", text, prose, 11)],
        [*_not_read(report, prose, verbose), *_verdict(report, prose)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _items(report: Report, width: int, verbose: bool) -> list[list[str]]:
    """A row for each item or, if many items were left alone, rows for the others and counts for those.

    A plan that has something to review, because it is due or invalid or differs, always gets its rows.
    """
    to_review = report.dry_run and (report.summary["due"] or report.summary["invalid"] or report.gone is not None)
    most_lines = _MOST_LINES_IN_A_PLAN if report.dry_run else _MOST_LINES_IN_A_RUN
    if verbose or to_review or len(item_rows(report, _LEFT_ALONE, width, verbose)) <= most_lines:
        return [item_rows(report, words.ORDER, width, verbose)]
    return [item_rows(report, _ACTED_ON, width, verbose), list(_counts(words.in_state(report, _LEFT_ALONE), width))]


def _counts(items: list[Item], width: int) -> Iterator[str]:
    """Counts the items by state and reason, with one example of each."""
    groups: dict[tuple[State, str], list[Item]] = defaultdict(list)
    for item in items:
        groups[item.state, item.reason].append(item)
    margin = max(len("STATE"), *(len(state) for state, _ in groups)) + 2
    yield bold(f"{'STATE':{margin}}NOT DELETED (-v lists each object)")
    ordered = sorted(groups.values(), key=lambda group: (words.ORDER.index(group[0].state), -len(group)))
    for group in ordered[:_MOST_REASONS]:
        # A target's message only names its ConditionalTTL, whose own message says why the teardown was left.
        first = next((item for item in group if item.source == "conditionalttl"), group[0])
        namespaces = {item.namespace for item in group if item.namespace}
        reason = "" if first.reason in ("NotExpired", "TTLExpired") else f"{first.reason}: "
        where = f" in {counted(len(namespaces), 'namespace')}" if len(namespaces) > 1 else ""
        counts = [totals.by_kind(group, most_kinds) for most_kinds in (4, 3, 2)] + [counted(len(group), "object")]
        count = next((text for text in counts if margin + len(reason + text + where) <= width), counts[-1])
        yield from labelled(first.state, reason + count + where, width, margin)
        example = ": ".join(filter(None, (str(first), first.message or words.explanation(first))))
        yield from wrapped(clip(f"such as {example}" if group[1:] else example, width * 3 // 2), width, margin + 2)
    if rest := ordered[_MOST_REASONS:]:
        yield f"{'':{margin}}… and {sum(map(len, rest))} more, for {counted(len(rest), 'other reason')}"


def _changes(report: Report, width: int, verbose: bool) -> Iterator[str]:
    """Every change that is a problem, and without -v as many of the others as fit in a few lines."""
    if report.changes:
        yield bold(f"{'STATE':9}OTHER CHANGES")
    changes = sorted(report.changes, key=lambda change: change.state not in words.PROBLEMS)
    routine_lines = 0
    for shown, change in enumerate(changes):
        if routine_lines >= _MOST_LINES_OF_CHANGES and not verbose:
            yield f"{'':9}… and {len(changes) - shown} more; -v lists them"
            return
        text = f"{change}: {change.change} {change.message}"
        lines = labelled(change.state, text if 9 + len(text) <= width else words.with_short_kind(text), width, 9)
        routine_lines += 0 if change.state in words.PROBLEMS else len(lines)
        yield from lines


def _timeline(report: Report) -> Iterator[str]:
    counts = words.timeline(report)
    if most := max(counts.values()):
        yield bold("EXPIRING AFTER THAT" if report.forecast_from else "EXPIRING")
        for horizon, count in counts.items():
            if count:
                yield f"{horizon:10}{count:>{len(str(most))}} {'█' * math.ceil(count * min(1, _BAR / most))}"


def _not_read(report: Report, width: int, verbose: bool) -> Iterator[str]:
    """The kinds that were skipped, and those that left a check unmade. Without -v, each list takes one line."""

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
