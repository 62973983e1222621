"""The guard for an object to which its Helm chart gave the release's own TTL. It does not go before the release."""

from datetime import datetime, timedelta

from sweeper.decide.cascade.lineage import newest_records
from sweeper.decide.expiry import counted_from_renewal, postponed
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import keep
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.helm import uninstalled_with
from sweeper.model.objects import Object
from sweeper.model.times import parse_ttl, rfc3339
from sweeper.model.verdict import Extended, Finding


def hold(obj: Object, world: World) -> Finding | None:
    if keys.TTL not in obj.labels or not (release := uninstalled_with(obj)):
        return None
    namespace, name = release
    records, failures = newest_records(world, namespace)
    if not (record := records.get(name)) or record.labels.get(keys.TTL) != obj.labels[keys.TTL]:
        return hold_for(world, Purpose.OWNERS, failures)
    shared = f"it has the same TTL as its Helm release {name}"
    if record.is_kept:
        return Finding("held", keep.NAME, f"{shared}, which is labelled {keys.KEEP}", naming=[record])
    try:
        until = _end_of(record, world)
    except ValueError:  # The TTL is invalid, which the object reports itself.
        return None
    except Finding as unreadable:
        return Finding("held", keep.NAME, f"{shared}, where {unreadable.message}", naming=[record])
    return Extended(f"{shared}, which lasts until {rfc3339(until)}", until, [record]) if world.now < until else None


def _end_of(record: Object, world: World) -> datetime:
    """With `helmReleases`, each upgrade renews the release. It does not renew the release's objects."""
    ttl = parse_ttl(record.labels[keys.TTL])
    end = world.now
    if world.config.helm_releases and isinstance(ttl, timedelta) and record.created:
        end = counted_from_renewal(record, world, ttl)
    return postponed(record, world, end) or end


GUARD = Guard(name=keep.NAME, hold=each_object(hold), applies_to=frozenset(["expired"]), advice={})
