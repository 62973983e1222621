"""The sentences and the order that every human-readable format shares."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from msgspec import UNSET

from sweeper.model.report import Change, Item, Report, Skipped, State, Unchecked
from sweeper.model.text import counted, some
from sweeper.model.times import relative, rfc3339
from sweeper.report.totals import storage

ORDER: tuple[State, ...] = ("due", "deleted", "failed", "invalid", "held", "waiting", "terminating", "pending")
PROBLEMS = frozenset({"invalid", "failed"})
_RULE_ERROR = re.compile(r'the ((?:rule|hold) ".*?") fails on it: (.*)', re.DOTALL)
_HORIZONS = {"next hour": timedelta(hours=1), "next day": timedelta(days=1), "next week": timedelta(weeks=1)}


def title(report: Report) -> list[str]:
    """What the report is about, in lines."""
    lead, when = "Plan for" if report.dry_run else "Sweep of", f"as of {rfc3339(report.time)}"
    if report.shard:
        when = f"shard {report.shard}, {when}"
    if not report.cluster:
        return [f"{lead} the manifests, {when}"]
    namespaces = report.cluster.namespaces
    where = "all namespaces" if namespaces is None else f"namespace{'s' * (len(namespaces) > 1)} {some(namespaces)}"
    return [f"{lead} {report.cluster},", f"{where}, {when}"]


def summary(report: Report) -> str:
    parts = [f"{report.summary[state]} {state}" for state in ORDER if report.summary[state]]
    for state in ("planned", "applied", "invalid", "failed"):
        if number := sum(change.state == state for change in report.changes):
            parts.append(f"{counted(number, 'change')} {state}")
    if not parts:
        return "Nothing to do." if report.outcome == "complete" else "Nothing was done."
    return ", ".join(parts) + "."


def notices(report: Report) -> list[str]:
    """The sentences about the plan as a whole."""
    return list(filter(None, (*report.notices, _backups(report))))


def _backups(report: Report) -> str:
    if not (place := report.backups):
        return ""
    if place.writable is not None:
        problem = f"is not writable, so a run would delete nothing: {place.message}"
        return f"The backup location {place.location} {'is writable' if place.writable else problem}."
    removed = f"Removed {counted(place.removed, 'old backup')} from {place.location}." if place.removed else ""
    return " ".join(filter(None, (removed, place.message and f"Old backups were left: {place.message}.")))


def differences(report: Report) -> str:
    """For a comparison, what its rows are."""
    if report.gone is None:
        return ""
    differing = report.narrowed()
    new = sum(item.was is None for item in differing.items)
    counts = {"new": new, "changed": len(differing.items) - new, "gone": len(report.gone)}
    parts = [f"{number} {word}" for word, number in counts.items() if number]
    if differing.changes:
        parts.append(counted(len(differing.changes), "other change"))
    return f"Against the earlier report: {', '.join(parts) or 'no difference'}."


def was(entry: Item | Change) -> str:
    """For a comparison, the entry's earlier state."""
    return "" if entry.was is UNSET else entry.was or "new"


def rule_failures(report: Report) -> list[str]:
    """A sentence for each rule or hold that fails. Its objects are merely held, so it would be easy to miss."""
    failures: dict[str, list[tuple[Item, str]]] = defaultdict(list)
    for item in report.items:
        if item.reason == "RuleError":
            match = _RULE_ERROR.search(item.message)
            failures[f"The {match[1]}" if match else "A rule"].append((item, match[2] if match else item.message))
    return [
        f"{rule} fails, and holds {counted(len(failed), 'object')}. On {failed[0][0]}: {failed[0][1]}"
        for rule, failed in sorted(failures.items())
    ]


def kinds_in(entries: Sequence[Skipped | Unchecked]) -> list[str]:
    """Each once: what broke before what is merely forbidden, and the core kinds first."""
    ordered = sorted(entries, key=lambda it: (isinstance(it, Skipped) and it.reason == "Forbidden", "." in it.resource))
    return list(dict.fromkeys(it.resource for it in ordered))


def skipped(report: Report, shown: int = 3) -> str:
    kinds, reasons = kinds_in(report.skipped), ", ".join(sorted({it.reason for it in report.skipped}))
    return f"Skipped {counted(len(kinds), 'kind')} ({reasons}): {some(kinds, shown)}" if kinds else ""


def unchecked(report: Report, shown: int = 3) -> str:
    kinds = kinds_in(report.unchecked or ())
    return f"Unchecked, so holding nothing: {some(kinds, shown)}" if kinds else ""


def in_state(report: Report, states: Iterable[State]) -> list[Item]:
    """Pending items soonest first; the others as the report has them."""
    items = [item for state in states for item in report.items if item.state == state]
    return sorted(
        items, key=lambda it: (it.state == "pending") and (it.expires_at.timestamp() if it.expires_at else 1e99)
    )


def expiry(item: Item, report: Report) -> str:
    if item.expires_at == report.time:
        return "now"
    return relative(item.expires_at, report.time) if item.expires_at else "-"


def explanation(item: Item) -> str:
    """The reason is worth showing where it names a guard or a step."""
    coded = item.state in ("held", "failed") or (item.state == "terminating" and item.reason != "Terminating")
    return f"{item.reason}: {item.message}" if coded else item.message


def sentence(item: Item, report: Report) -> str:
    """All about an item, for a format that has no columns."""
    facts = [
        f"was {item.was}" if isinstance(item.was, str) else was(item),
        item.ttl and f"TTL {item.ttl}",
        f"deadline {expiry(item, report)}" if item.expires_at else "",
        f"storage {storage(item)}" if item.claims else "",
        item.owner and f"owner {item.owner}",
    ]
    known = ", ".join(filter(None, facts))
    return (
        f"{item} is {item.state}"
        + (f" ({known})" if known else "")
        + (f": {explanation(item)}" if item.message else "")
    )


def timeline(report: Report) -> dict[str, int]:
    counts = dict.fromkeys((*_HORIZONS, "later"), 0)
    for item in report.items:
        if item.state == "pending" and item.expires_at:
            left = item.expires_at - report.time
            counts[next((name for name, horizon in _HORIZONS.items() if left <= horizon), "later")] += 1
    return counts
