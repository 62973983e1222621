"""The guard for an object whose TTL stands for that of its Helm release. It does not go before the release.

That is an object with the release's own TTL, or with any TTL in a release that has never had one.
"""

from collections.abc import Collection, Sequence

from sweeper.decide.cascade.lineage import records_by_release
from sweeper.decide.cascade.tree import Role
from sweeper.decide.expiry import kept_until, own_ttl
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import inherited, keep
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.world import World
from sweeper.model import helm, keys, record_labels
from sweeper.model.objects import Object
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Extended, Finding


def hold(obj: Object, world: World) -> Finding | None:
    if not (obj.annotations and (release := _release_of(obj)) and (ttl := own_ttl(obj, world))) or obj.controlled:
        return None
    namespace, name = release
    releases, failures = records_by_release(world, namespace)
    candidates = filter(None, [releases.get(name)] if name else releases.values())
    holds = (_hold_by_release(ttl.values(), records, world) for records in candidates)
    return next(filter(None, holds), None) or hold_for(world, Purpose.OWNERS, failures)


def _release_of(obj: Object) -> tuple[str, str] | None:
    """Helm does not note on a hook's object which release made it. Without the chart's label, the name is empty."""
    if release := helm.release_named_by(obj):
        return release
    if helm.HOOK in obj.annotations and obj.namespace:
        return obj.namespace, obj.labels.get(helm.INSTANCE, "")
    return None


def _hold_by_release(ttls: Collection[str], records: Sequence[Object], world: World) -> Finding | None:
    # Every revision counts. An upgrade can change the release's TTL and leave the chart's labels as they are, and a
    # rollback drops the labels that keep or extend the release.
    newest = records[-1]
    of_release = {ttl for record in records for ttl in record_labels.ttls_of(record.labels)}
    if (of_release and of_release.isdisjoint(ttls)) or newest.labels.get("status") == "uninstalled":
        return None
    shared = f"it got its TTL with the Helm release {newest.labels.get('name')}"
    if kept := [record for record in records if record.is_kept]:
        whose = "which" if newest.is_kept else f"whose revision {helm.revision_number(kept[-1])}"
        return Finding("held", keep.NAME, f"{shared}, {whose} is labelled {keys.KEEP}", naming=[newest])
    if of_release and world.config.helm_releases:
        # Only the release's own verdict knows when that is: a notice, a guard or a delete hook can delay it.
        waits = "and waits until that is uninstalled"
        if keys.TTL not in newest.labels:
            waits = "which no longer has one; take the label out of the chart, or give it another value"
        return Finding("held", inherited.NAME, f"{shared}, {waits}", naming=[newest])
    try:
        until = max(kept_until(record) or world.now for record in records)
    except Finding:
        return Finding("held", keep.NAME, f"{shared}, whose extension cannot be read", naming=[newest])
    extended = Extended(f"{shared}, which is extended until {rfc3339(until)}", until, [newest])
    return extended if world.now < until else None


def _hold_until_uninstall(obj: Object, world: World) -> Finding | None:
    """The hold on an object that the uninstall deletes. It needs no warning, since its release gets one."""
    finding = hold(obj, world) if world.config.helm_releases and helm.uninstalled_with(obj) else None
    return finding if finding and finding.reason == inherited.NAME else None


_EXPIRED: frozenset[Role] = frozenset(["expired"])
GUARD = Guard(name=keep.NAME, hold=each_object(hold), applies_to=_EXPIRED, advice={})
UNTIL_UNINSTALL = Guard(
    name=inherited.NAME, hold=each_object(_hold_until_uninstall), applies_to=_EXPIRED, lasting=True, advice={}
)
