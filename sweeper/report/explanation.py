"""`sweeper explain`, for a terminal."""

from collections.abc import Iterator

from sweeper.model.explanation import Check, Explanation
from sweeper.model.text import printable
from sweeper.model.times import relative, rfc3339
from sweeper.report import words
from sweeper.report.terminal import bold, coloured, wrapped


def explanation(about: Explanation, width: int) -> str:
    item, name = about.item, bold(printable(about.object))
    head = [f"{name} has no deadline of its own"]
    deadline = about.deadline
    if item:
        head = [f"{name} is {coloured(item.state)}", *wrapped(words.explanation(item), width, 2)]
        deadline = [f"TTL {item.ttl}, {deadline[0]}", *deadline[1:]] if item.ttl else deadline
        if item.expires_at:
            deadline = [f"{rfc3339(item.expires_at)} ({relative(item.expires_at, about.time)})", *deadline]
    sections = {
        "Deadline": [line for text in deadline for line in wrapped(text, width, 2)],
        "Conditions": list(_checks(about.conditions, width)),
        "Guards": list(_checks(about.guards, width)),
        "Takes along": [f"  {printable(text)}" for text in about.takes_along],
        "Changes in the next run": [line for text in about.changes for line in wrapped(text, width, 2)],
        # Commands are not wrapped, so that they can be pasted.
        "What happens next": [f"  {printable(text)}" for text in about.advice],
    }
    return "\n\n".join(
        ["\n".join(head), *("\n".join([bold(title), *lines]) for title, lines in sections.items() if lines)]
    )


def _checks(checks: list[Check], width: int) -> Iterator[str]:
    indent = max((len(check.result) for check in checks), default=0) + 4
    for check in checks:
        first, *rest = wrapped(check.name, width, indent)
        yield from (f"  {coloured(check.result, indent - 2)}{first.lstrip()}", *rest)
        yield from wrapped(check.message, width, indent + 2)
