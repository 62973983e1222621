"""The sentences and the order that every human-readable format shares."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from msgspec import UNSET

from sweeper.model.report import Item, Report, Skipped, State, Unchecked
from sweeper.model.text import counted, quoted, some
from sweeper.model.times import day, relative, rfc3339
from sweeper.report.totals import storage

ORDER: tuple[State, ...] = ("due", "deleted", "failed", "invalid", "held", "waiting", "terminating", "pending")
PROBLEMS = frozenset({"invalid", "failed"})
_HORIZONS = {"next hour": timedelta(hours=1), "next day": timedelta(days=1), "next week": timedelta(weeks=1)}


def title(report: Report) -> list[str]:
    """What the report is about, in lines."""
    lead, when = "Plan for" if report.dry_run else "Sweep of", f"as of {rfc3339(report.time)}"
    if report.forecast_from:
        lead, when = "Forecast for", f"from {day(report.forecast_from)} until {rfc3339(report.time)}"
    if report.shard:
        when = f"shard {report.shard}, {when}"
    if not report.cluster:
        return [f"{lead} the manifests, {when}"]
    namespaces = report.cluster.namespaces
    where = "all namespaces" if namespaces is None else f"namespace{'s' * (len(namespaces) > 1)} {some(namespaces)}"
    return [f"{lead} {report.cluster},", f"{where}, {when}"]


def summary(report: Report) -> str:
    """The count of each state, as in "2 due, 3 held, 1 change planned"."""
    parts = [f"{report.summary[state]} {state}" for state in ORDER if report.summary[state]]
    for state in ("planned", "applied", "invalid", "failed"):
        if number := sum(change.state == state for change in report.changes):
            parts.append(f"{counted(number, 'change')} {state}")
    if not parts:
        return "Nothing to do." if report.outcome == "complete" else "Nothing was done."
    return ", ".join(parts) + "."


def notices(report: Report) -> list[str]:
    """The sentences about the plan as a whole, and about the backup location."""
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
    """For a comparison, a sentence that counts what is new, changed and gone."""
    if report.gone is None:
        return ""
    differing = report.narrowed()
    new = sum(item.was is None for item in differing.items)
    counts = {"new": new, "changed": len(differing.items) - new, "gone": len(report.gone)}
    parts = [f"{number} {word}" for word, number in counts.items() if number]
    if differing.changes:
        parts.append(counted(len(differing.changes), "other change"))
    return f"Against the earlier report: {', '.join(parts) or 'no difference'}."


def was(item: Item) -> str:
    """For a comparison, the item's earlier state, or "new"."""
    return "" if item.was is UNSET else item.was or "new"


def why(item: Item, report: Report) -> str:
    """The item's explanation. In a comparison, what differs about the item comes first."""
    return "; ".join(filter(None, (_difference(item, report), explanation(item))))


def _difference(item: Item, report: Report) -> str:
    if not (earlier := item.earlier):
        return ""
    if earlier.ttl != item.ttl:
        return f"the TTL was {earlier.ttl or 'unset'}, and is {item.ttl or 'unset'}"
    if item.was != item.state:
        return ""
    if earlier.reason != item.reason:
        return f"the reason was {earlier.reason}"
    return f"the deadline was {relative(earlier.expires_at, report.time) if earlier.expires_at else 'unset'}"


def rule_failures(report: Report) -> list[str]:
    """A sentence for each rule or hold that fails. Its objects are only held, so the failure is easy to miss."""
    failures: dict[str, list[tuple[Item, str]]] = defaultdict(list)
    for item in report.items:
        if failure := item.rule_error:
            failures[f"The {failure.entry} {quoted(failure.name)}"].append((item, failure.error))
        elif item.reason == "RuleError":
            failures["A rule"].append((item, item.message))
    return [
        f"{rule} fails, and holds {counted(len(failed), 'object')}. On {failed[0][0]}: {failed[0][1]}"
        for rule, failed in sorted(failures.items())
    ]


def kinds_in(entries: Sequence[Skipped | Unchecked]) -> list[str]:
    """The entries' kinds, each once. Failures come before missing rights, and core kinds before the others."""

    def rank(entry: Skipped | Unchecked) -> tuple[bool, bool]:
        return isinstance(entry, Skipped) and entry.reason == "Forbidden", "." in entry.resource

    return list(dict.fromkeys(entry.resource for entry in sorted(entries, key=rank)))


def skipped(report: Report, shown: int = 3) -> str:
    kinds, reasons = kinds_in(report.skipped), ", ".join(sorted({entry.reason for entry in report.skipped}))
    return f"Skipped {counted(len(kinds), 'kind')} ({reasons}): {some(kinds, shown)}" if kinds else ""


def unchecked(report: Report, shown: int = 3) -> str:
    kinds = kinds_in(report.unchecked or ())
    return f"Unchecked: the guards could not read {some(kinds, shown)}" if kinds else ""


def in_state(report: Report, states: Iterable[State]) -> list[Item]:
    """The items in these states, state by state. Pending items come last, with the soonest deadline first."""

    def rank(item: Item) -> float:
        if item.state != "pending":
            return 0
        return item.expires_at.timestamp() if item.expires_at else math.inf

    return sorted((item for state in states for item in report.items if item.state == state), key=rank)


def with_short_kind(name: str) -> str:
    """An object's name for a narrow table. Of the common kinds, only one is long."""
    return re.sub("^PersistentVolumeClaim ", "PVC ", name)


def expiry(item: Item, report: Report) -> str:
    """The deadline. A forecast has two times that "in 3d" could count from, so it gives the date, in UTC."""
    if item.expires_at and report.forecast_from:
        is_short = report.time - report.forecast_from < timedelta(days=2)
        return day(item.expires_at) + (f" {item.expires_at:%H:%M}" if is_short else "")
    if item.expires_at == report.time:
        return "now"
    return relative(item.expires_at, report.time) if item.expires_at else "-"


def expires(deadline: datetime, now: datetime) -> str:
    """Such as "expires in 3d", or "expired 2h ago"."""
    return f"{'expires' if now < deadline else 'expired'} {relative(deadline, now)}"


def deadline_clause(item: Item, now: datetime) -> str:
    """What the item's `expires_at` is, and when, such as "its TTL 3d expires in 2h"."""
    if not item.expires_at:
        return ""
    if item.reason == "Notice":
        return f"its notice ends {relative(item.expires_at, now)}"
    return f"{item.deadline_origin} {expires(item.expires_at, now)}"


def explanation(item: Item) -> str:
    """The item's message, after its reason if that names a guard or a step. With no message, the item's rule."""
    if item.state in ("held", "failed") or (item.state == "terminating" and item.reason != "Terminating"):
        return f"{item.reason}: {item.message}"
    return item.message or (f"by the rule {item.parent}" if item.source == "rule" else "")


def sentence(item: Item, report: Report) -> str:
    """All about an item, for a format that has no columns."""
    facts = [
        f"was {item.was}" if item.was else was(item),
        item.ttl and f"TTL {item.ttl}",
        f"deadline {expiry(item, report)}" if item.expires_at else "",
        f"storage {storage(item)}" if item.storage_bytes else "",
        item.owner and f"owner {item.owner}",
    ]
    known, reason = ", ".join(filter(None, facts)), why(item, report)
    return f"{item} is {item.state}" + (f" ({known})" if known else "") + (f": {reason}" if reason else "")


def timeline(report: Report) -> dict[str, int]:
    """How many pending items expire in the next hour, day and week, and later."""
    counts = dict.fromkeys((*_HORIZONS, "later"), 0)
    for item in report.items:
        if item.state == "pending" and item.expires_at:
            left = item.expires_at - report.time
            counts[next((name for name, horizon in _HORIZONS.items() if left <= horizon), "later")] += 1
    return counts
