"""The report as a pull-request comment or a job summary."""

import re
from typing import NamedTuple

from sweeper.model.report import Change, Report, State
from sweeper.model.text import clip, counted, printable
from sweeper.report import words

LIMIT = 60_000  # bytes; GitHub takes a comment of 65,536 characters
_UNFOLDED_ROWS = 15
_SECTION_RESERVE = 3000  # so that one long list does not crowd out those after it
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~#!@$]|:(?=//)|(?<=www)\.", re.IGNORECASE)


class _Section(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    folded: bool = False


def markdown(report: Report) -> str:
    sections = [section for section in _sections(report) if section.rows]
    parts = [f"## {_headline(report)}", words.summary(report)]
    if report.message:
        parts.append(_text(report.message))
    parts.append(_text(" ".join(words.title(report))))
    room = LIMIT - sum(len(part.encode()) for part in parts) - _SECTION_RESERVE * len(sections)
    for section in sections:
        parts.append(_render(section, room + _SECTION_RESERVE))
        room += _SECTION_RESERVE - len(parts[-1].encode())
    return "\n\n".join(parts)


def _headline(report: Report) -> str:
    count = report.summary
    problems = count["invalid"] + count["failed"] + len(_bad_changes(report))
    gone = (
        f"{counted(count['due'], 'object')} would be deleted"
        if report.dry_run
        else f"{counted(count['deleted'], 'object')} deleted"
    )
    if report.outcome != "complete":
        return f"❌ sweeper: the pass is {report.outcome}"
    return f"⚠️ sweeper: {counted(problems, 'problem')}, {gone}" if problems else f"✅ sweeper: {gone}"


def _bad_changes(report: Report) -> list[Change]:
    return [change for change in report.changes if change.state in ("invalid", "failed")]


def _sections(report: Report) -> list[_Section]:
    with_files = any(item.file for item in report.items)

    def items(title: str, *states: State, folded: bool = False) -> _Section:
        columns = ("State", "Object", "TTL", "Expires", "Why", "File")[: 6 if with_files else 5]
        rows = [
            (it.state, str(it), it.ttl or "", words.expiry(it, report), words.explanation(it), it.file or "")[
                : len(columns)
            ]
            for it in words.in_state(report, states)
        ]
        return _Section(title, columns, rows, folded)

    def changes(title: str, listed: list[Change], folded: bool = False) -> _Section:
        rows: list[tuple[str, ...]] = [(it.state, str(it), it.change, it.message) for it in listed]
        return _Section(title, ("State", "Object", "Change", "Detail"), rows, folded)

    return [
        items("Problems", "failed", "invalid"),
        changes("Changes with problems", _bad_changes(report)),
        _Section(
            "Not read", ("Reason", "Resource", "Why"), [(it.reason, it.resource, it.message) for it in report.skipped]
        ),
        items("Due", "due"),
        items("Deleted", "deleted"),
        items("Held", "held"),
        items("Waiting", "waiting", "terminating", folded=True),
        items("Not expired yet", "pending", folded=True),
        changes("Other changes", [it for it in report.changes if it.state in ("planned", "applied")], folded=True),
    ]


def _render(section: _Section, room: int) -> str:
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
    """Entities keep Markdown and HTML from seeing markup. Inside <code>, GitHub and GitLab make no mentions."""
    escaped = _SPECIAL.sub(lambda match: f"&#{ord(match[0])};", clip(printable(text), 400))
    return f"<code>{escaped}</code>" if escaped else ""
