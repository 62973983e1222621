"""The guard for an object to which its Helm chart gave the release's own TTL. It does not go before the release."""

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
    if keys.TTL not in obj.labels or obj.controlled or not (release := _release_of(obj)):
        return None
    namespace, name = release
    releases, failures = records_by_release(world, namespace)
    # An earlier revision counts too: an upgrade can change the release's TTL, and leave the chart's labels as they are.
    candidates = [releases.get(name, [])] if name else releases.values()
    sharing = (records for records in candidates if _has_had(obj.labels[keys.TTL], records))
    holds = (_hold_while_it_lasts(records[-1], world) for records in sharing)
    return next(filter(None, holds), None) or hold_for(world, Purpose.OWNERS, failures)


def _release_of(obj: Object) -> tuple[str, str] | None:
    """Helm does not note on a hook's object which release made it. Without the chart's label, the name is empty."""
    if release := helm.release_named_by(obj):
        return release
    return (
        (obj.namespace, obj.labels.get(helm.INSTANCE, "")) if helm.HOOK in obj.annotations and obj.namespace else None
    )


def _has_had(ttl: str, records: Sequence[Object]) -> bool:
    return any(record.labels.get(keys.TTL) == ttl for record in records)


def _hold_while_it_lasts(newest: Object, world: World) -> Finding | None:
    if newest.labels.get("status") == "uninstalled":
        return None
    shared = f"it got its TTL with the Helm release {newest.labels.get('name')}"
    try:
        if newest.is_kept:
            lasts = f"which is labelled {keys.KEEP}"
        elif world.config.helm_releases and keys.TTL not in newest.labels:
            lasts = "which no longer has one; take the label out of the chart, or give it another value"
        elif world.now < (until := _end_of(newest, world)):
            return Extended(f"{shared}, which lasts until {rfc3339(until)}", until, [newest])
        else:
            return None
    except (Finding, ValueError):
        lasts = "whose own TTL or extension cannot be read"
    return Finding("held", keep.NAME, f"{shared}, {lasts}", naming=[newest])


def _end_of(record: Object, world: World) -> datetime:
    """Without `helmReleases` the release's own TTL means nothing, and only an extension counts."""
    end = world.now
    if world.config.helm_releases:
        ttl = parse_ttl(record.labels[keys.TTL])
        if not isinstance(ttl, timedelta):
            end = ttl
        elif record.created:  # A manifest in a file may lack it.
            end = counted_from_renewal(record, world, ttl)
    return postponed(record, world, end) or end


GUARD = Guard(name=keep.NAME, hold=each_object(hold), applies_to=frozenset(["expired"]), advice={})
