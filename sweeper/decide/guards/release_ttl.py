"""The guard for an object whose TTL stands for that of its Helm release. It does not go before the release.

That is an object with the release's own TTL, or with any TTL in a release that has never had one.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sweeper.decide.cascade.lineage import records_by_release
from sweeper.decide.expiry import counted_from_renewal, postponed
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import keep
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.world import World
from sweeper.model import helm, keys
from sweeper.model.objects import Object
from sweeper.model.times import parse_ttl, rfc3339
from sweeper.model.verdict import Extended, Finding


def hold(obj: Object, world: World) -> Finding | None:
    if not (obj.annotations and keys.TTL in obj.labels and (release := _release_of(obj))) or obj.controlled:
        return None
    namespace, name = release
    releases, failures = records_by_release(world, namespace)
    candidates = filter(None, [releases.get(name)] if name else releases.values())
    holds = (_hold_by_release(obj, records, world) for records in candidates)
    return next(filter(None, holds), None) or hold_for(world, Purpose.OWNERS, failures)


def _release_of(obj: Object) -> tuple[str, str] | None:
    """Helm does not note on a hook's object which release made it. Without the chart's label, the name is empty."""
    if release := helm.release_named_by(obj):
        return release
    if helm.HOOK in obj.annotations and obj.namespace:
        return obj.namespace, obj.labels.get(helm.INSTANCE, "")
    return None


def _hold_by_release(obj: Object, records: Sequence[Object], world: World) -> Finding | None:
    # Every revision counts, since an upgrade can change the release's TTL and leave the chart's labels as they are.
    newest = records[-1]
    ttls = {record.labels[key] for record in records for key in (keys.TTL, keys.FORMER_TTL) if key in record.labels}
    if (ttls and obj.labels[keys.TTL] not in ttls) or newest.labels.get("status") == "uninstalled":
        return None
    shared = f"it got its TTL with the Helm release {newest.labels.get('name')}"
    has_own_deadline = bool(ttls) and world.config.helm_releases
    try:
        if newest.is_kept:
            lasts = f"which is labelled {keys.KEEP}"
        elif has_own_deadline and keys.TTL not in newest.labels:
            lasts = "which no longer has one; take the label out of the chart, or give it another value"
        else:
            end = _deadline_of(newest, world) if has_own_deadline else world.now
            until = postponed(newest, world, end) or end
            extended = Extended(f"{shared}, which lasts until {rfc3339(until)}", until, [newest])
            return extended if world.now < until else None
    except (Finding, ValueError):
        lasts = "whose own TTL or extension cannot be read"
    return Finding("held", keep.NAME, f"{shared}, {lasts}", naming=[newest])


def _deadline_of(record: Object, world: World) -> datetime:
    if not isinstance(ttl := parse_ttl(record.labels[keys.TTL]), timedelta):
        return ttl
    return counted_from_renewal(record, world, ttl) if record.created else world.now  # A file may lack that time.


GUARD = Guard(name=keep.NAME, hold=each_object(hold), applies_to=frozenset(["expired"]), advice={})
