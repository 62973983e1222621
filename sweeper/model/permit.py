"""All that one pass may write: which objects it may delete, and which values it may write on the others."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

import msgspec

from sweeper.model import keys
from sweeper.model.objects import walk
from sweeper.model.report import Change, Item, Report, Writes
from sweeper.model.text import some
from sweeper.model.times import parse_label_time
from sweeper.model.verdict import Edit, Verdict

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:?\d\d:?\d\dZ", re.ASCII)

# These only record when a mark or a warning was written. A plan that shows the mark or the warning allows them too.
_TIMESTAMPS = (keys.MARKED_AT, keys.WARNED_AT)

_ORPHANING = ("orphans", "prunes_nothing")
"""The fields by which an item says that its delete leaves something. One does not stand in for the other."""

_Values = frozenset[tuple[str, str, str | None]]
EditKey = tuple[str, _Values]
"""Identifies an edit: its object's key, and each value that it writes, such as ("label", "team", "shop")."""


class Consent(msgspec.Struct, frozen=True):
    """The kinds that a person lets a delete go ahead without, although the sweeper may not read them."""

    kinds: frozenset[str] | None = None
    """None means any kind."""

    def lacking(self, kinds: frozenset[str]) -> frozenset[str]:
        return frozenset() if self.kinds is None else kinds - self.kinds

    def lacking_for(self, verdict: Verdict) -> frozenset[str]:
        return self.lacking(verdict.unchecked) if verdict.unchecked and verdict.deletes else frozenset()


def needs_consent(kinds: Iterable[str]) -> str:
    """Why a delete is refused, and the way forward."""
    return (
        f"the sweeper may not read {some(in_order_of_interest(kinds))}, which the checks need; grant that right, pass "
        "--allow-unchecked, or list those kinds in protect.ignoreUnreadable"
    )


def in_order_of_interest(kinds: Iterable[str]) -> list[str]:
    """Kubernetes' core kinds first."""
    return sorted(kinds, key=lambda kind: ("." in kind, kind))


class Permit(msgspec.Struct, frozen=True):
    deletions: frozenset[str] = frozenset()
    """The keys of the objects that may be deleted, torn down or uninstalled."""
    edits: frozenset[EditKey] = frozenset()
    most_deletions: int | None = None
    most_per_namespace: int | None = None
    by_hand: bool = False
    """A person named the objects, as for `extend` and `restore`, so any object may be created or patched."""
    origin: str = "the plan"
    """What messages call the plan that this permit was taken from."""
    consent: Consent = Consent()
    claims: frozenset[tuple[str, str, str, bool]] | None = None
    """The namespace, name and UID of each claim that may be deleted, and whether with its data. None means any."""
    orphaning: frozenset[tuple[str, str]] = frozenset()
    """Each item's key with `orphans` or `prunes_nothing`, as the plan showed. It may go only while that is true."""

    @classmethod
    def shown_in(cls, plan: Report, now: datetime) -> "Permit":
        """What a saved plan allows. A forecast allows no deletion before the time that it showed for it."""
        due = [item for item in plan.items if item.state == "due"]
        if plan.forecast_from:
            due = [item for item in due if (item.goes_at or plan.time).timestamp() <= now.timestamp()]
        made_at = plan.forecast_from or plan.time
        planned = (change for change in plan.changes if change.state == "planned")
        return cls(
            frozenset(item.key for item in due),
            frozenset(form for change in planned for form in _forms(change.key, writes_of(change), made_at)),
            origin="the forecast, up to now," if plan.forecast_from else "the plan",
            claims=None if plan.unchecked is None else claims_of(due),  # The plans of 0.1.0 name no claims.
            orphaning=orphaning_of(due),
        )

    def allows_cascade_of(self, verdict: Verdict) -> bool:
        """Since it was shown, an object may have gained a claim, or stopped leaving its dependents or its data."""
        items = filter(None, (verdict.item, *(part.item for part in verdict.parts))) if self.orphaning else ()
        if any((item.key, way) in self.orphaning and not getattr(item, way) for item in items for way in _ORPHANING):
            return False
        claims = verdict.item.claims if verdict.item else ()
        # The plans of 0.2.0 and 0.3.0 give no UID.
        forms = ({(it.namespace, it.name, uid, not it.retained) for uid in (it.uid, "")} for it in claims)
        return self.claims is None or all(form & self.claims for form in forms)

    @staticmethod
    def showing(edits: Iterable[tuple[Verdict, Edit]]) -> frozenset[EditKey]:
        """The value of `edits` that allows exactly these edits."""
        return frozenset(
            form for verdict, edit in edits for form in _forms(verdict.obj.key, writes_of(edit), verdict.time)
        )

    def shows(self, verdict: Verdict, edit: Edit) -> bool:
        return not self.edits.isdisjoint(self.showing([(verdict, edit)]))

    def allows(self, verdict: Verdict, edit: Edit) -> bool:
        """A pass that may delete an object may also call that deletion off, for example by removing a rule's mark."""
        return self.shows(verdict, edit) or (edit.calls_off and verdict.obj.key in self.deletions)


def orphaning_of(items: Iterable[Item]) -> frozenset[tuple[str, str]]:
    return frozenset((item.key, way) for item in items for way in _ORPHANING if getattr(item, way))


def claims_of(items: Iterable[Item | None]) -> frozenset[tuple[str, str, str, bool]]:
    """The value of `claims` for these items. A volume that is only kept for a time is lost in the end."""
    return frozenset(
        (claim.namespace, claim.name, claim.uid, with_data)
        for item in filter(None, items)
        for claim in item.claims
        for with_data in (False, not claim.retained or bool(claim.restorable_until))
    )


def writes_of(edit: Edit | Change) -> Writes:
    """The values that an edit writes, or that a change in a report of any version stands for."""
    if isinstance(edit, Change):
        return _read_old_message(edit) if edit.writes is None else edit.writes
    reasons = (condition["reason"] for condition in walk(edit.status, "conditions") if condition["type"] == "Ready")
    finalizers = edit.add_finalizers, edit.remove_finalizers
    return Writes(edit.labels, edit.annotations, *finalizers, next(reasons, None), edit.reclaim_policy)


def edit_key(key: str, writes: Writes) -> EditKey:
    values = frozenset(
        [
            *(("label", name, value) for name, value in writes.labels.items()),
            *(("annotation", name, value) for name, value in writes.annotations.items() if name not in _TIMESTAMPS),
            *(("finalizer", name, "add") for name in writes.add_finalizers),
            *(("finalizer", name, "remove") for name in writes.remove_finalizers),
            ("status", "reason", writes.status_reason),
            ("spec", "reclaimPolicy", writes.reclaim_policy),
        ]
    )
    return key, _shared(values)


@lru_cache(maxsize=256)
def _shared(values: _Values) -> _Values:
    """An equal set that was seen before. Thousands of edits can write the same values."""
    return values


def _forms(key: str, writes: Writes, now: datetime) -> set[EditKey]:
    """The two forms in which an edit can match a shown one: as it is, and with each time counted from `now`.

    By the second form, a mark for "in 7 days" is still the same edit an hour later.
    """
    _, values = edit_key(key, writes)
    return {(key, values), (key, _counted_from(now, values))}


@lru_cache(maxsize=256)
def _counted_from(now: datetime, values: _Values) -> _Values:
    def from_now(time: re.Match[str]) -> str:
        try:
            return f"<now{(parse_label_time(time[0].replace(':', '')) - now).total_seconds():+}>"
        except ValueError:
            return time[0]

    return frozenset((part, name, value and _TIME.sub(from_now, value)) for part, name, value in values)


def _read_old_message(change: Change) -> Writes:
    """Reads the values from a change's message, which is the only place where 0.1.0 and 0.2.0 saved them.

    These are the sentences of those releases, so they stay as they are when today's messages are reworded. Any other
    message gives no values, and so allows nothing.
    """
    message = change.message
    finalizers = tuple(message.removesuffix(", which lets its deletion finish").split(", "))
    match change.change:
        case "label" if mark := re.fullmatch(r"sweeper/expires=(\S+), by the rule (.+)", message, re.DOTALL):
            return Writes(labels={keys.EXPIRES: mark[1]}, annotations={keys.RULE: mark[2]})
        case "label" if re.fullmatch(r"sweeper/expires removed: the rule .+ no longer applies", message, re.DOTALL):
            return Writes(labels={keys.EXPIRES: None}, annotations={keys.RULE: None})
        case "label" if pair := re.fullmatch(r"([^\s=]+)=(\S*)", message):
            return Writes(labels={pair[1]: pair[2]})
        case "annotate" if pair := re.fullmatch(r"([^\s=]+)=(\S*)", message):
            return Writes(annotations={pair[1]: pair[2]})
        case "status" if message.isalpha():
            return Writes(status_reason=message)
        case "addFinalizer":
            return Writes(add_finalizers=finalizers)
        case "removeFinalizer":
            return Writes(remove_finalizers=finalizers)
    return Writes()
