"""`sweeper explain`, for a terminal."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from sweeper.explain.explanation import Branch, Explanation, GoesWith
from sweeper.model.text import counted, printable, some
from sweeper.model.times import relative, rfc3339
from sweeper.model.verdict import Check
from sweeper.report import words
from sweeper.report.terminal import bold, coloured, wrapped

_MOST_BRANCHES = 40  # lines of the tree, without -v


def explanation(about: Explanation, width: int, verbose: bool = False) -> str:
    item, deadline = about.item, about.deadline
    if item:
        deadline = [f"TTL {item.ttl}, {deadline[0]}", *deadline[1:]] if item.ttl else deadline
        if item.expires_at:
            deadline = [f"{rfc3339(item.expires_at)} ({relative(item.expires_at, about.time)})", *deadline]
    sections = {
        "Deadline": [line for text in deadline for line in wrapped(text, width, 2)],
        "Goes with": [line for it in about.goes_with for line in _goes_with(it, about.time, width)],
        "Conditions": list(_checks(about.conditions, width)),
        "Guards": list(_checks(about.guards, width)),
        "Takes along": list(_taken_along(about, width, verbose)),
        "Changes in the next run": [line for text in about.changes for line in wrapped(text, width, 2)],
        # Commands are not wrapped, so that they can be pasted.
        "What happens next": [f"  {printable(text)}" for text in about.advice],
    }
    body = ("\n".join([bold(title), *lines]) for title, lines in sections.items() if lines)
    return "\n\n".join(["\n".join(_head(about, width)), *body])


def _head(about: Explanation, width: int) -> Iterator[str]:
    item, name = about.item, bold(printable(about.object))
    first = next((it for it in about.goes_with if it.comes_before(item)), None)
    goes = first and f"{'may go' if first.remark else 'goes'} with {first.object}, which {_expiry(first, about.time)}"
    if item:
        yield f"{name} is {coloured(item.state)}"
        yield from wrapped(words.explanation(item), width, 2)
    elif first and first.role != "teardown":  # A teardown's deadline is only when its conditions begin to count.
        yield f"{name} {printable(goes or '')}"
        return
    else:
        yield f"{name} has no deadline of its own"
    yield from wrapped(f"but it {goes}" if goes else "", width, 2)


def _expiry(carrier: GoesWith, now: datetime) -> str:
    return f"{'expires' if now < carrier.expires_at else 'expired'} {relative(carrier.expires_at, now)}"


def _goes_with(carrier: GoesWith, now: datetime, width: int) -> Iterator[str]:
    when = f"{rfc3339(carrier.expires_at)} ({relative(carrier.expires_at, now)})"
    yield f"  {printable(carrier.object)}"
    yield from wrapped(f"its {carrier.role} expires at {when}, and takes it along", width, 4)
    yield from wrapped(carrier.remark or "", width, 4)


def _taken_along(about: Explanation, width: int, verbose: bool) -> Iterator[str]:
    shown = about.tree if verbose else about.tree[:_MOST_BRANCHES]
    yield from (f"  {line}" for line in _tree(about.tree)[: len(shown)])
    if rest := Counter(it.object.partition(" ")[0] for it in about.tree[len(shown) :]):
        kinds = some([f"{count} {kind}" for kind, count in rest.most_common()], 5)
        yield from wrapped(f"…and {rest.total()} more, which -v shows: {kinds}", width, 2)
    if about.unsearched:
        kinds = ", ".join(about.unsearched) if verbose else "-v names them"
        unknown = f"{counted(len(about.unsearched), 'kind')} could not be searched ({kinds})"
        yield from wrapped(f"perhaps {'more' if about.tree else 'something'}, since {unknown}", width, 2)


def _tree(branches: list[Branch]) -> list[str]:
    """Drawn from the bottom up, where it is known which depths have more to come."""
    lines, continuing = [], set[int]()
    for branch in reversed(branches):
        rails = "".join("│  " if depth in continuing else "   " for depth in range(1, min(branch.depth, 20)))
        lines.append(f"{rails}{'├─' if branch.depth in continuing else '└─'} {printable(branch.object)}")
        continuing = {depth for depth in continuing if depth < branch.depth} | {branch.depth}
    return lines[::-1]


def _checks(checks: list[Check], width: int) -> Iterator[str]:
    indent = max((len(check.result) for check in checks), default=0) + 4
    for check in checks:
        first, *rest = wrapped(check.name, width, indent)
        yield from (f"  {coloured(check.result, indent - 2)}{first.lstrip()}", *rest)
        yield from wrapped(check.message, width, indent + 2)
