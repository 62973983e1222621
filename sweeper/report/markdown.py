"""The report as a pull-request comment or a job summary."""

import re
from typing import NamedTuple

from sweeper.model.report import Change, Item, Report, State
from sweeper.model.text import clip, counted, printable
from sweeper.model.times import day
from sweeper.report import totals, words

LIMIT = 60_000  # bytes; GitHub takes a comment of 65,536 characters
_UNFOLDED_ROWS = 15
_MOST_NOTICES = 8
_SECTION_RESERVE = 3000  # bytes kept for each section, so that one long list does not crowd out the later ones
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~#!@$]|:(?=//)|(?<=www)\.", re.IGNORECASE)


class MarkdownTable(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    folded: bool = False


def markdown(report: Report) -> str:
    summary = f"{words.summary(report)} {words.differences(report)}".rstrip()
    sentences = [report.message, *totals.sentences(report), *words.notices(report)[:_MOST_NOTICES]]
    return document(_headline(report), summary, [*sentences, " ".join(words.title(report))], _sections(report))


def document(headline: str, summary: str, sentences: list[str], all_sections: list[MarkdownTable]) -> str:
    """Any report as Markdown, cut to the limit. The headline and the summary are our own words, and not escaped."""
    sections = [section for section in all_sections if section.rows]
    parts = [f"## {headline}", *filter(None, (summary, *map(_text, sentences)))]
    room = LIMIT - sum(len(part.encode()) for part in parts) - _SECTION_RESERVE * len(sections)
    for section in sections:
        parts.append(_render(section, room + _SECTION_RESERVE))
        room += _SECTION_RESERVE - len(parts[-1].encode())
    return "\n\n".join(parts)


def _headline(report: Report) -> str:
    count = report.summary
    problems = count["invalid"] + count["failed"] + len(_bad_changes(report)) + len(words.rule_failures(report))
    deletions = (
        f"{counted(count['due'], 'object')} would be deleted"
        if report.dry_run
        else f"{counted(count['deleted'], 'object')} deleted"
    )
    if report.forecast_from:
        deletions += f" by {day(report.time)}"
    if report.outcome != "complete":
        return f"❌ sweeper: the pass is {report.outcome}"
    return f"⚠️ sweeper: {counted(problems, 'problem')}, {deletions}" if problems else f"✅ sweeper: {deletions}"


def _bad_changes(report: Report) -> list[Change]:
    return [change for change in report.changes if change.state in ("invalid", "failed")]


def _sections(whole: Report) -> list[MarkdownTable]:
    """Every section, in order. A row's first cell is a word of our own, and is the only one that is not escaped."""
    report = whole.narrowed()

    def items(title: str, *states: State, folded: bool = False) -> MarkdownTable:
        return _items(title, words.in_state(report, states), report, folded)

    def changes(title: str, listed: list[Change], folded: bool = False) -> MarkdownTable:
        rows: list[tuple[str, ...]] = [(change.state, str(change), change.change, change.message) for change in listed]
        return MarkdownTable(title, ("State", "Object", "Change", "Detail"), rows, folded)

    return [
        MarkdownTable(
            "Rules that fail", ("Reason", "Why"), [("RuleError", text) for text in words.rule_failures(whole)]
        ),
        items("Problems", "failed", "invalid"),
        changes("Changes with problems", _bad_changes(report)),
        MarkdownTable(
            "Warnings",
            ("Level", "File", "Why"),
            [("warning", warning.file, warning.message) for warning in report.warnings],
        ),
        MarkdownTable(
            "Not read",
            ("Reason", "Resource", "Why"),
            [(entry.reason, entry.resource, entry.message) for entry in report.skipped],
        ),
        MarkdownTable(
            "Unchecked: deletions go ahead without these checks",
            ("State", "Resource", "Check", "Why"),
            [("unchecked", entry.resource, entry.check, entry.message) for entry in report.unchecked or ()],
        ),
        items("Due", "due"),
        items("Deleted", "deleted"),
        items("Held", "held"),
        items("Waiting", "waiting", "terminating", folded=True),
        items("Not expired yet", "pending", folded=report.gone is None),
        _items("Gone since the earlier report", report.gone or [], report, folded=False),
        changes(
            "Other changes", [change for change in report.changes if change.state not in words.PROBLEMS], folded=True
        ),
    ]


def _items(title: str, items: list[Item], report: Report, folded: bool) -> MarkdownTable:
    """A section of items, without its empty columns. What cannot be undone comes first, so that it is never cut."""
    items = sorted(items, key=lambda item: item.state == "pending" or not totals.is_final(item))
    columns: dict[str, list[str]] = {
        "State": [item.state for item in items],
        "Was": [words.was(item) for item in items],
        "Object": [str(item) for item in items],
        "TTL": [item.ttl or "" for item in items],
        "Expires": [words.expiry(item, report) for item in items],
        "Storage": [totals.storage(item) for item in items],
        "Owner": [item.owner or "" for item in items],
        "Why": [words.why(item, report) for item in items],
        "File": [item.file or "" for item in items],
    }
    used = {name: cells for name, cells in columns.items() if any(cells)}
    return MarkdownTable(title, tuple(used), list(zip(*used.values(), strict=True)), folded)


def _render(section: MarkdownTable, room: int) -> str:
    lines = [f"| {' | '.join(section.columns)} |", "|---" * len(section.columns) + "|"]
    room -= 300  # for the title, the header and the count of what was cut
    for state, *cells in section.rows:
        line = f"| {state} | {' | '.join(map(_text, cells))} |"
        if (room := room - len(line.encode()) - 1) < 0:
            lines.append(f"\n… and {len(section.rows) - len(lines) + 2} more, cut to fit. `-o json` has them all.")
            break
        lines.append(line)
    title, body = f"{section.title} ({len(section.rows)})", "\n".join(lines)
    if section.folded or len(section.rows) > _UNFOLDED_ROWS:
        return f"<details><summary><b>{title}</b></summary>\n\n{body}\n\n</details>"
    return f"### {title}\n\n{body}"


def _text(text: str) -> str:
    """Escapes markup as HTML entities. Inside <code>, GitHub and GitLab do not turn @name into a mention."""
    escaped = _SPECIAL.sub(lambda match: f"&#{ord(match[0])};", clip(printable(text), 400))
    return f"<code>{escaped}</code>" if escaped else ""
