"""The guard for an object whose TTL stands for that of its Helm release. It does not go before the release.

That is an object with the release's own TTL, or with any TTL in a release that has never had one. One that a rule would
delete, or a chart's ConditionalTTL, stays only while its release is kept or extended.
"""

from collections.abc import Collection, Sequence

from sweeper.decide.cascade.helm_record import Member, all_hooks_of, record_of
from sweeper.decide.cascade.lineage import records_by_release
from sweeper.decide.cascade.tree import Role
from sweeper.decide.expiry import kept_until, own_ttl
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import inherited, keep
from sweeper.decide.guards.guard import Guard, each_object
from sweeper.decide.world import World, cached, gather
from sweeper.model import helm, keys, record_labels
from sweeper.model.lookup import Failure
from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS
from sweeper.model.times import rfc3339
from sweeper.model.verdict import AwaitsUninstall, Extended, Finding

_HeldHooks = dict[tuple[str, str], list[tuple[Member, Finding]]]
"""By kind and name."""


def hold(obj: Object, world: World) -> Finding | None:
    if not (obj.annotations or obj.resource.name == CLAIMS):
        return None
    # A ReplicaSet under a rule has only a copy of its Deployment's annotations.
    finding = hold_with(obj, ttls, world) if (ttls := own_ttl(obj, world).values()) or not obj.controlled else None
    is_gone_first = isinstance(finding, AwaitsUninstall) and finding.record.key in world.assumed.awaited
    return None if is_gone_first else finding


def hold_with(obj: Object, ttls: Collection[str], world: World) -> Finding | None:
    """Holds an object for its release. Without `ttls`, the object's own, only a kept or extended release holds it."""
    release = helm.release_named_by(obj)
    if not (release or helm.HOOK in obj.annotations):
        return _hold_on_claim_of_a_replica(obj, ttls, world) if obj.resource.name == CLAIMS else None
    finding = _hold_on_member(release, ttls, world) if release else None
    return finding or (_hold_on_hook(obj, ttls, world) if helm.HOOK in obj.annotations else None)


def _hold_on_member(release: tuple[str, str], ttls: Collection[str], world: World) -> Finding | None:
    releases, failures = records_by_release(world, release[0])
    finding = _hold_by_release(ttls, releases[release], world) if release in releases else None
    return finding or hold_for(world, Purpose.OWNERS, failures)


def _hold_on_claim_of_a_replica(claim: Object, ttls: Collection[str], world: World) -> Finding | None:
    """A StatefulSet's claim has the labels of its chart but not Helm's annotations, and outlives the StatefulSet."""
    prefix, _, ordinal = claim.name.rpartition("-")
    if not ordinal.isdecimal():
        return None
    releases, failures = records_by_release(world, claim.namespace)
    for records in releases.values():
        finding = _hold_by_release((), records, world)
        if finding and _hold_by_release(ttls, records, world):
            read = gather(lambda record: record_of(record, world, None), records)
            if any(template.name == prefix for record in read for template in record.claims):
                return finding
    return hold_for(world, Purpose.OWNERS, failures)


def _hold_on_hook(hook: Object, ttls: Collection[str], world: World) -> Finding | None:
    """Helm does not note on a hook's object which release made it, and that release can be in any namespace."""
    failures = records_by_release(world, hook.namespace)[1] if hook.namespace else frozenset()
    likely = likely_releases_of(hook, world)
    if finding := next(filter(None, (_hold_by_release(ttls, records, world) for records in likely)), None):
        return finding
    held, failures_elsewhere = _held_hooks(world, tuple(ttls))
    for member, finding in held.get((hook.resource.kind, hook.name), ()):
        if hook.namespace in ("", member.namespace):
            return finding
    return hold_for(world, Purpose.OWNERS, failures | failures_elsewhere)


def likely_releases_of(hook: Object, world: World) -> list[list[Object]]:
    """The records of the release that its instance label names, or else of each release in its namespace."""
    nearby = records_by_release(world, hook.namespace)[0] if hook.namespace else {}
    return [records for (_, name), records in nearby.items() if hook.labels.get(helm.INSTANCE) in (name, None)]


@cached
def _held_hooks(world: World, ttls: tuple[str, ...]) -> tuple[_HeldHooks, frozenset[Failure]]:
    """The hooks that the records list, for each release that would hold an object with one of these TTLs."""
    releases, failures = _releases_everywhere(world)
    holds = ((records, _hold_by_release(ttls, records, world)) for records in releases)
    # A chart may render a hook only at the install.
    to_read = [(record, finding) for records, finding in holds if finding for record in (records[0], records[-1])]
    held: _HeldHooks = {}
    for members, (_, finding) in zip(gather(lambda each: all_hooks_of(each[0], world), to_read), to_read, strict=True):
        for member in members:
            held.setdefault((member.kind, member.name), []).append((member, finding))
    return held, failures


@cached
def _releases_everywhere(world: World) -> tuple[list[list[Object]], frozenset[Failure]]:
    """The records of each release. A role for some namespaces has no say about the releases in others."""
    releases, failures = records_by_release(world, None)
    if not any(failure.is_refusal for failure in failures):
        return list(releases.values()), failures
    found = gather(lambda namespace: records_by_release(world, namespace), world.scope.namespaces or ())
    failures = frozenset(failure for _, each in found for failure in each if not failure.is_refusal)
    return [records for releases, _ in found for records in releases.values()], failures


def _hold_by_release(ttls: Collection[str], records: Sequence[Object], world: World) -> Finding | None:
    # Every revision counts. An upgrade can change the release's TTL and leave the chart's labels as they are, and a
    # rollback drops the labels that keep or extend the release.
    newest = records[-1]
    of_release = {ttl for record in records for ttl in record_labels.ttls_of(record.labels) if ttls}
    if (of_release and of_release.isdisjoint(ttls)) or newest.labels.get("status") == "uninstalled":
        return None
    shared = f"it {'got its TTL with' if ttls else 'belongs to'} the Helm release {newest.labels.get('name')}"
    if kept := [record for record in records if record.is_kept]:
        whose = "which" if newest.is_kept else f"whose revision {helm.revision_number(kept[-1])}"
        return Finding("held", keep.NAME, f"{shared}, {whose} is labelled {keys.KEEP}", naming=[newest])
    if of_release and world.config.helm_releases:
        # Only the release's own verdict knows when that is: a notice, a guard or a delete hook can delay it.
        waits = "and waits until that is uninstalled"
        if keys.TTL not in newest.labels:
            waits = "which no longer has one; take the label out of the chart, or give it another value"
        return AwaitsUninstall(f"{shared}, {waits}", newest)
    try:
        until = max(kept_until(record) or world.now for record in records)
    except Finding:
        return Finding("held", keep.NAME, f"{shared}, whose extension cannot be read", naming=[newest])
    extended = Extended(f"{shared}, which is extended until {rfc3339(until)}", until, [newest])
    return extended if world.now < until else None


def _lasting_hold(obj: Object, world: World) -> Finding | None:
    """The holds that need no warning: the release is kept, or gets a warning and then deletes the object."""
    try:
        finding = hold(obj, world)
    except Finding as failed_read:  # Warnings and marks ask this guard too, and expect an answer.
        return failed_read.with_traceback(None)
    if isinstance(finding, AwaitsUninstall):
        return finding if helm.uninstalled_with(obj) else None
    return finding if finding and finding.reason == keep.NAME and not isinstance(finding, Extended) else None


_EXPIRED: frozenset[Role] = frozenset(["expired"])
GUARD = Guard(name=keep.NAME, hold=each_object(hold), applies_to=_EXPIRED, advice={})
LASTING = Guard(name=inherited.NAME, hold=each_object(_lasting_hold), applies_to=_EXPIRED, lasting=True, advice={})
