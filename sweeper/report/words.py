"""The sentences and the order that every human-readable format shares."""

from collections.abc import Iterable
from datetime import timedelta

from sweeper.model.report import Item, Report, State
from sweeper.model.text import counted, some
from sweeper.model.times import relative, rfc3339

ORDER: tuple[State, ...] = ("due", "deleted", "failed", "invalid", "held", "waiting", "terminating", "pending")
_HORIZONS = {"next hour": timedelta(hours=1), "next day": timedelta(days=1), "next week": timedelta(weeks=1)}


def title(report: Report) -> list[str]:
    """What the report is about, in lines."""
    lead, when = "Plan for" if report.dry_run else "Sweep of", f"as of {rfc3339(report.time)}"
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


def in_state(report: Report, states: Iterable[State]) -> list[Item]:
    """Pending items soonest first; the others as the report has them."""
    items = [item for state in states for item in report.items if item.state == state]
    return sorted(
        items, key=lambda it: (it.state == "pending") and (it.expires_at.timestamp() if it.expires_at else 1e99)
    )


def expiry(item: Item, report: Report) -> str:
    return relative(item.expires_at, report.time) if item.expires_at else "-"


def explanation(item: Item) -> str:
    """The reason is worth showing where it names a guard or a step."""
    coded = item.state in ("held", "failed") or (item.state == "terminating" and item.reason != "Terminating")
    return f"{item.reason}: {item.message}" if coded else item.message


def timeline(report: Report) -> dict[str, int]:
    counts = dict.fromkeys((*_HORIZONS, "later"), 0)
    for item in report.items:
        if item.state == "pending" and item.expires_at:
            left = item.expires_at - report.time
            counts[next((name for name, horizon in _HORIZONS.items() if left <= horizon), "later")] += 1
    return counts
