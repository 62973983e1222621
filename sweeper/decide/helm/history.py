"""Gives a release's newest record back what `helm rollback` or `helm test` has taken from it.

A rollback makes a new revision with the labels of an old one, and Helm drops annotations whenever it rewrites a record.
Neither may bring back a TTL, end an extension, or restart a mark or a notice. So decisions see the record as `present`
returns it. A pass also writes the result into the record's labels, because Helm prunes the history that it came from.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from sweeper.decide.cascade.helm_record import origin_of
from sweeper.decide.expiry import kept_until, renewed_at
from sweeper.decide.helm import policy_labels
from sweeper.decide.helm.releases import other_revisions, release_of
from sweeper.decide.world import World
from sweeper.model import keys, record_labels
from sweeper.model.helm import RECORD_PREFIX, revision_number
from sweeper.model.objects import Object
from sweeper.model.times import after, label_time, parse_ttl
from sweeper.model.verdict import Finding

Labels = dict[str, str | None]

_ROLLED_BACK = "rolled-back"
"""The value of `sweeper/keep` with which a pass keeps a release that a rollback has relabelled."""


class Repair(NamedTuple):
    labels: Labels
    """The labels that the stored Secret must be given. None is for one that it must not have."""
    doubt: Finding | None = None
    """The history could not be read, so the record may show a deadline that is too early."""


def present(obj: Object, world: World) -> Object:
    """The object as decisions must see it. Only the newest record of a release ever differs from what is stored."""
    if not obj.name.startswith(RECORD_PREFIX) or not (repair := repair_of(obj, world)):
        return obj
    record = replace(obj, labels={key: text for key, text in (obj.labels | repair.labels).items() if text is not None})
    rules = (rule.name for rule in world.config.rules)
    restored = record_labels.annotations_from(record_labels.own_copies(record), record, rules)
    return replace(record, annotations=restored | record.annotations)


def repair_of(obj: Object, world: World) -> Repair | None:
    """None unless the object is the newest record of a release."""
    if not release_of(obj) or obj.labels.get("status") == "superseded":
        return None
    # The first call for a version has the stored Secret. Later ones may pass the result of `present`.
    return world.once((repair_of, obj.key, obj.resource_version), _repair, obj, world)


def revisions_beside(record: Object, world: World) -> list[Object]:
    """All revisions of the record's release, oldest first. If they cannot be listed, its source holds the release."""
    others = other_revisions(record, world) if world.config.helm_releases else []
    return sorted([*others, record], key=revision_number)


def last_with_copies(revisions: Sequence[Object]) -> Object | None:
    """The newest revision on which a pass has recorded a mark or a notice, unless it has removed them since."""
    last = next(filter(record_labels.own_copies, reversed(revisions)), None)
    return last if last and any(record_labels.own_copies(last).values()) else None


def require_known_ttl(revisions: Sequence[Object], world: World) -> None:
    """Raises a Finding if a rollback may have brought back the TTL, and the revisions that would tell are pruned."""
    revisions = sorted(revisions, key=revision_number)
    oldest, ttl = revisions[0], revisions[-1].labels.get(keys.TTL)
    is_unchanged = all(revision.labels.get(keys.TTL) == ttl for revision in revisions)
    if is_unchanged and revision_number(oldest) > 1 and _is_ttl_from_rollback(revisions, world):
        problem = f"its TTL came with revision {revision_number(oldest)}, a rollback, and the one before is pruned"
        advice = "give it another TTL, or uninstall it by hand"
        raise Finding("held", "KeepUnknown", f"{problem}, which may have had none: {advice}")


def _repair(record: Object, world: World) -> Repair | None:
    revisions = revisions_beside(record, world)
    if revisions[-1] is not record:
        return None
    wanted, doubt = _postponements(revisions, world), None
    # Versions up to 0.3.0 wrote a mark and a notice without their labels.
    uncopied = {key: value for key, value in record.annotations.items() if key not in record.labels}
    wanted |= record_labels.labels_for(uncopied, record)
    try:
        wanted |= {keys.TTL: _ttl(revisions, world)} | keep_label(revisions, world)
        wanted = _marks_and_notice(revisions, world) | wanted
    except Finding as unknown:
        doubt = unknown.without_frames()
    return Repair({key: value for key, value in wanted.items() if record.labels.get(key) != value}, doubt)


def _postponements(revisions: Sequence[Object], world: World) -> Labels:
    """The latest extension and renewal that any revision has, whether in a label or in an annotation."""
    labels: Labels = {}
    with suppress(Finding):  # The verdict reports what is unreadable, and nothing may overwrite it.
        if extensions := [until for revision in revisions if (until := kept_until(revision))]:
            latest = label_time(max(extensions))
            # Version 0.3.0 put a revision's number before the time.
            if not revisions[-1].labels.get(keys.EXTENDED, "").endswith(latest):
                labels[keys.EXTENDED] = latest
    renewals = [renewed for revision in revisions if (renewed := renewed_at(revision, world))]
    if renewals and max(renewals) > (revisions[-1].created or world.now):
        labels[keys.RENEWED] = label_time(max(renewals))
    return labels


def _ttl(revisions: Sequence[Object], world: World) -> str | None:
    """The newest revision's TTL label. If a rollback brought it, the one from before counts, unless that is sooner."""
    start = revisions[-1].created or world.now

    def end(ttl: str | None) -> datetime:
        with suppress(ValueError):
            parsed = timedelta.max if ttl is None else parse_ttl(ttl)
            return after(start, parsed) if isinstance(parsed, timedelta) else parsed
        return after(start, timedelta.max)

    ttls = [revision.labels.get(keys.TTL) for revision in revisions]
    longest, last = ttls[-1], len(ttls)
    for first in reversed(range(1, len(ttls))):
        if ttls[first] == ttls[first - 1]:
            continue
        # The revisions from `first` to `last` share one TTL. The labels alone often show that no record need be read.
        could_be_copied = ttls[first] in ttls[:first] or revision_number(revisions[first]) > first + 1
        # A rollback that takes the label off does not make the release permanent if a rule then applies.
        brought = _end_by_rules(revisions[-1], start, world) if longest is ttls[first] is None else end(longest)
        could_matter = any(end(earlier) > brought for earlier in ttls[:first])
        if not (could_be_copied and could_matter and _is_ttl_from_rollback(revisions[first:last], world)):
            break
        longest, last = ttls[first - 1] if end(ttls[first - 1]) > brought else longest, first
    return longest


def _end_by_rules(record: Object, start: datetime, world: World) -> datetime:
    """The soonest deadline that a rule without a condition would give this release if it had no TTL label."""
    matching = (
        rule for rule in policy_labels.rules_that_select(record, world) if not policy_labels.has_condition(rule)
    )
    durations = (rule.ttl.delta if rule.start is UNSET else timedelta() for rule in matching)
    return after(start, min(durations, default=timedelta.max))


def _is_ttl_from_rollback(revisions: Sequence[Object], world: World) -> bool:
    """Whether these revisions, which share a TTL label, have it from a rollback and not from a person."""
    # `helm uninstall --keep-history` overwrites the description, which is the only trace of a rollback.
    if revisions[0].labels.get("status") != "uninstalled" and not _is_rollback(revisions[0], world):
        return False
    return not any((origin := origin_of(revision, world)) and origin.has_edited_ttl for revision in revisions)


def keep_label(revisions: Sequence[Object], world: World) -> Labels:
    """The keep label that a rollback has dropped or made necessary.

    An old revision holds the release only until it is pruned.
    As an annotation by mistake, sweeper/keep holds the release too, but only a label outlasts Helm's next command.
    """
    if revisions[-1].annotations.get(keys.KEEP, "false") != "false" and keys.KEEP not in revisions[-1].labels:
        return {keys.KEEP: "true"}
    return _dropped_keep_label(revisions, world) or _after_relabelling(revisions, world)


def why_kept(value: str) -> str:
    """The message of the change that writes this value of `keep_label`."""
    if value == _ROLLED_BACK:
        return f"{keys.KEEP}={value}, since a rollback has changed a label that the config's rules or holds look at"
    return f"{keys.KEEP}={value}, so that it outlasts Helm's upgrades, rollbacks and tests"


def _after_relabelling(revisions: Sequence[Object], world: World) -> Labels:
    """The labels that keep a release if a rollback changed a label that rules or holds read. Once per rollback."""
    newest = revisions[-1]
    if newest.is_kept or not (world.config.holds or world.config.rules):
        return {}
    noted = (revision.labels.get(keys.ROLLED_BACK, "") for revision in revisions)
    answered = max((int(number) for number in noted if number.isdecimal()), default=0)
    for later, earlier in pairwise(reversed(revisions)):
        is_new = revision_number(later) > answered
        if is_new and policy_labels.still_changed(earlier, later, newest, world) and _is_rollback(later, world):
            return {keys.KEEP: _ROLLED_BACK, keys.ROLLED_BACK: str(revision_number(later))}
    return {}


def _dropped_keep_label(revisions: Sequence[Object], world: World) -> Labels:
    kept = [index for index, revision in enumerate(revisions) if revision.is_kept]
    if not (kept and (later := revisions[kept[-1] + 1 :])):
        return {}
    # A user's `false` is respected, unless the rollback may have copied it from an older revision.
    is_copied = keys.KEEP in later[0].labels and any(
        keys.KEEP in older.labels and not older.is_kept for older in revisions[: kept[-1]]
    )
    if (keys.KEEP not in later[-1].labels or is_copied) and _is_rollback(later[0], world):
        return {keys.KEEP: revisions[kept[-1]].labels[keys.KEEP]}
    return {}


def _marks_and_notice(revisions: Sequence[Object], world: World) -> Labels:
    """An earlier revision's mark and notice, if only rollbacks have followed it. An upgrade ends both."""
    record, earlier = revisions[-1], last_with_copies(revisions)
    if not earlier or earlier is record or not record.annotations.keys().isdisjoint(record_labels.ANNOTATIONS):
        return {}
    copies = record_labels.own_copies(earlier)
    if not all(_is_rollback(later, world) for later in revisions if revision_number(later) > revision_number(earlier)):
        # Recording that they have ended spares later passes this look into the records.
        return {**record_labels.as_labels(dict.fromkeys(copies, ""), record)}
    mark = {keys.EXPIRES: earlier.labels.get(keys.EXPIRES)} if copies.get(keys.RULE) else {}
    return mark | record_labels.as_labels(copies, record)


def _is_rollback(revision: Object, world: World) -> bool:
    if not (origin := origin_of(revision, world)):
        problem = f"revision {revision_number(revision)} of the Helm release cannot be read, and may be a rollback"
        raise Finding("held", "KeepUnknown", f"{problem}: uninstall it by hand")
    return origin.is_rollback
