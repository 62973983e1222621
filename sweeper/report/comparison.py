"""`plan --compare`: marks what differs between two reports."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from datetime import timedelta
from typing import TypeVar

from msgspec.structs import replace

from sweeper.model.report import Change, Item, Report

E = TypeVar("E", Item, Change)

_SLACK = timedelta(hours=1)


def compared(report: Report, earlier: Report) -> Report:
    """The whole report, with `was` on each entry that differs, and `gone`. `Report.narrowed` leaves only those."""
    before, now = _indexed(earlier.items, _item_name), _indexed(report.items, _item_name)
    # Times are compared as numbers, since a saved report could lack their zones.
    apart = abs(report.time.timestamp() - earlier.time.timestamp())
    items = [
        item if (old := before.get(name)) and _alike(item, old, apart) else replace(item, was=old and old.state)
        for name, item in now.items()
    ]
    changes_before = _indexed(earlier.changes, _change_name)
    changes = [
        change
        if (was := changes_before[name].state if name in changes_before else None) == change.state
        else replace(change, was=was)
        for name, change in _indexed(report.changes, _change_name).items()
    ]
    gone = [item for name, item in before.items() if name not in now]
    return replace(
        report, items=items, changes=changes, gone=gone, notices=[*_doubts(report, earlier), *report.notices]
    )


def _indexed(entries: Iterable[E], name_of: Callable[[E], Hashable]) -> dict[Hashable, E]:
    """The entries by name and occurrence, since manifests with one `generateName` share a name."""
    seen: Counter[Hashable] = Counter()
    indexed: dict[Hashable, E] = {}
    for entry in entries:
        seen[name := name_of(entry)] += 1
        indexed[name, seen[name]] = entry
    return indexed


def _item_name(item: Item) -> Hashable:
    """What pairs an item across reports. Manifests lack UIDs, and a release's Secret changes with each upgrade."""
    return (item.namespace, item.release) if item.release else item.order


def _change_name(change: Change) -> Hashable:
    """What pairs a change across reports. The values of our own marks are left out, as they move with the clock."""
    return (
        change.order,
        change.change,
        change.message.partition("=")[0] if "sweeper/" in change.message else change.message,
    )


def _alike(item: Item, old: Item, seconds_apart: float) -> bool:
    """Whether the item is unchanged. Messages are not compared, since they hold ages."""
    if (item.state, item.reason, item.ttl) != (old.state, old.reason, old.ttl):
        return False
    if not (item.expires_at and old.expires_at):
        return item.expires_at == old.expires_at
    # A manifest, and what a rule has yet to mark, count from the moment of each plan.
    drifts = not (item.uid and old.uid) or item.source == "rule"
    moved = abs(item.expires_at.timestamp() - old.expires_at.timestamp())
    return moved <= (seconds_apart + _SLACK.total_seconds() if drifts else 0)


def _doubts(report: Report, earlier: Report) -> Iterable[str]:
    if earlier.outcome == "incomplete":
        yield "The earlier report is incomplete, so what is listed as new may not be."
    if report.outcome == "incomplete":
        yield "This report is incomplete, so what is listed as gone may not be."
    if _subject(report) != _subject(earlier):
        yield "The earlier report is about another cluster, or other namespaces."


def _subject(report: Report) -> Hashable:
    return report.cluster and (report.cluster.server, frozenset(report.cluster.namespaces or ()))
