"""How early an owner is warned, and how long `minNotice` then keeps the object.

Three annotations record a warning. `sweeper/warned` is the deadline about which every receiver has been warned.
`sweeper/warned-to` is that deadline and the receivers that have the warning, while some still lack it. Under
`minNotice`, `sweeper/warned-at` says when the notice starts and ends.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeper.config.schema import Config
from sweeper.decide.expiry import annotated_time, own_ttl, renewed_at
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.durations import Duration
from sweeper.model.helm import is_record, revision_number
from sweeper.model.objects import Object
from sweeper.model.stamps import Notice, stamped_notice, stamped_time
from sweeper.model.times import after, parse_rfc3339, rfc3339
from sweeper.model.verdict import Finding

KEYS = (keys.WARNED, keys.WARNED_TO, keys.WARNED_AT)
LAPSES_AFTER = timedelta(days=30)


class NoticePeriods(NamedTuple):
    """Zero means off."""

    min_notice: timedelta = timedelta()
    warn_before: timedelta = timedelta()
    """The longer of `warnBefore` and `minNotice`."""


class WarningRecord(NamedTuple):
    """What an object's annotations say about the warning for its present deadline."""

    is_complete: bool = False
    told: frozenset[str] = frozenset()
    """The receivers that have the warning, if it is not complete."""
    notice: Notice | None = None
    """None if the warning was sent without `minNotice`."""


def warns(config: Config) -> bool:
    """Whether a pass with this config may have warnings to send."""
    return bool(config.warn_before or config.min_notice) or any(
        rule.warn_before or rule.min_notice for rule in config.rules
    )


@cached
def periods(world: World, rule_name: str | None) -> NoticePeriods:
    """The periods for a deadline that this rule gives, or that no rule gives. A rule's keys override the config's."""
    config = world.config
    min_notice, warn_before = config.min_notice, config.warn_before
    if rule_name:
        if not (rule := next((rule for rule in config.rules if rule.name == rule_name), None)):
            # The sweeper that has this rule sends its warnings. A kept volume, whose parent is its claim, gets none:
            # the notice of the claim's deletion gave its date.
            return NoticePeriods()
        min_notice, warn_before = rule.min_notice or min_notice, rule.warn_before or warn_before
    return NoticePeriods(_length(min_notice), max(_length(min_notice), _length(warn_before)))


def record_on(obj: Object, deadline: datetime, world: World) -> WarningRecord:
    if obj.annotations.keys().isdisjoint(KEYS):
        return WarningRecord()
    notice = stamped_notice(obj)
    if keys.WARNED_AT in obj.annotations and not notice:
        return WarningRecord()  # The annotations were copied from another object.
    if notice and notice.rule and not periods(world, notice.rule).min_notice:
        notice = None  # No pass with this config would have taken it off while the deadline was gone.
    if obj.annotations.get(keys.WARNED) == rfc3339(deadline):
        return WarningRecord(is_complete=True, notice=notice)
    recorded, *receivers = obj.annotations.get(keys.WARNED_TO, "").split(" ")
    return WarningRecord(told=frozenset(receivers), notice=notice) if recorded == rfc3339(deadline) else WarningRecord()


def with_notice(
    obj: Object,
    deadline: datetime,
    min_notice: timedelta,
    world: World,
    applies_since: Callable[[], datetime] | None = None,
) -> datetime:
    """The deadline, or the end of the notice if that is later.

    A recorded notice lasts until the date that the owner was told, and at least for `min_notice`. One that has not
    started counts from today, or from the later day on which the object gets its deadline.
    """
    if obj.terminating_since:
        return deadline
    if notice := record_on(obj, deadline, world).notice:
        return max(deadline, notice.ends, after(notice.started, min_notice))
    promised = promised_date(obj, deadline, world) or deadline
    if not min_notice:
        return max(deadline, promised)
    start = min(applies_since() if applies_since else world.today, world.now)
    return max(deadline, promised, after(max(start, no_warning_before(obj, deadline, world) or start), min_notice))


def promised_date(obj: Object, deadline: datetime, world: World) -> datetime | None:
    """The end of a running notice, which may be about another deadline.

    Neither a renewal nor another rule cuts a notice short. Only a person can, by giving the object an earlier deadline.
    """
    if not (notice := stamped_notice(obj)) or notice.ends <= world.now:
        return None
    is_by_rules = not (own_ttl(obj, world) or obj.resource.has_own_ttl)
    return notice.ends if is_by_rules or "" < _warned_of(obj) <= rfc3339(deadline) else None


def dates_told(obj: Object) -> list[datetime]:
    """The dates that the object's latest warning records. They show a deadline even to someone without the config."""
    dates = [notice.ends] if (notice := stamped_notice(obj)) else []
    for key in (keys.WARNED, keys.WARNED_TO):
        with suppress(ValueError):
            dates.append(parse_rfc3339(obj.annotations.get(key, "").partition(" ")[0]))
    return dates


def _warned_of(obj: Object) -> str:
    """The deadline in the latest warning, or an empty string. Such times sort as text."""
    return (obj.annotations.get(keys.WARNED) or obj.annotations.get(keys.WARNED_TO, "")).partition(" ")[0]


def no_warning_before(obj: Object, deadline: datetime, world: World) -> datetime | None:
    """If the object was warned about and then renewed: the time halfway from that renewal to its new deadline.

    With a TTL no longer than the warning period, each deploy would otherwise bring a new warning at once.
    """
    warned_of = _warned_of(obj)
    # An upgrade renews a Helm release, and its new record knows nothing of the warning about the earlier one.
    is_upgraded = is_record(obj) and revision_number(obj) > 1
    if warned_of >= rfc3339(deadline) or not (warned_of or is_upgraded):
        return None
    # A rollback renews nothing under a rule: the new record has the mark of the one before.
    upgraded = min(filter(None, (obj.created, stamped_time(obj, keys.MARKED_AT))), default=None)
    renewals = [renewed_at(obj, world), upgraded if is_upgraded else None]
    with suppress(Finding):
        renewals.append(annotated_time(obj, keys.TWIN_REFRESHED_AT))
    renewed = max(filter(None, renewals), default=None)
    return (renewed + (deadline - renewed) / 2).replace(microsecond=0) if renewed and renewed < deadline else None


def has_lapsed(obj: Object, deadline: datetime, min_notice: timedelta, world: World) -> bool:
    """Whether the date in the warning passed so long ago that the owner must be warned again.

    A repeated notice never lapses, or passes that run very rarely would never delete anything.
    """
    notice = record_on(obj, deadline, world).notice
    if not (min_notice and notice) or notice.is_repeated or obj.terminating_since:
        return False
    return min(world.today, world.now) - with_notice(obj, deadline, min_notice, world) > LAPSES_AFTER


def _length(period: Duration | None) -> timedelta:
    return period.delta if period else timedelta()
