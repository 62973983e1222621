"""Why one deployer objects to the deletion of an object that it has deployed.

Charts and Applications often put one set of labels on all that they deploy. So an object stays with its deployer,
unless both have a TTL and these differ.
"""

from collections.abc import Mapping

from sweeper.decide.cascade.deployers import revisions_of
from sweeper.decide.expiry import kept_until, own_ttl
from sweeper.decide.guards import keep
from sweeper.decide.rollbacks import charts
from sweeper.decide.world import World
from sweeper.model import helm, keys, record_labels
from sweeper.model.objects import Object
from sweeper.model.times import rfc3339
from sweeper.model.verdict import AwaitsDeployer, Extended, Finding

Ttl = Mapping[str, str]
"""The `own_ttl` of an object that has expired. It is empty for one that a rule deletes, or that is taken along."""


def objection(deployer: Object, ttl: Ttl, world: World, *, waits: bool = True) -> Finding | None:
    """The deployer's hold on an object with this TTL. With `waits`, sharing the TTL is enough for one.

    An extension counts if it lasts beyond today. A forecast has to ask whether it lasts beyond `world.now` too.
    """
    if helm.is_record(deployer):
        return _of_release(deployer, ttl, world, waits=waits)
    theirs = own_ttl(deployer, world) if ttl else {}
    if theirs and set(theirs.values()).isdisjoint(ttl.values()):
        return None
    deployed = f"it is deployed by {deployer}"
    if deployer.is_kept:
        return Finding("held", keep.NAME, f"{deployed}, which is labelled {keys.KEEP}", naming=[deployer])
    if theirs and waits:
        # Only the deployer's own verdict knows when it goes: a renewal, a notice or a guard can delay that.
        return AwaitsDeployer(f"{deployed}, which has the same TTL, and waits until that is deleted", deployer)
    if rolled_back := charts.hold_below(deployer, world):
        return rolled_back
    request = keep.request_to_stay(deployer, min(world.today, world.now))
    if request and not isinstance(request, Extended):
        request = Finding("held", keep.NAME, request.message)
    return request and request.prefixed(f"{deployed}:", [deployer])


def _of_release(newest: Object, ttl: Ttl, world: World, *, waits: bool) -> Finding | None:
    # Every revision counts. An upgrade can change the release's TTL and leave the chart's labels as they are, and a
    # rollback drops the labels that keep or extend the release.
    records = revisions_of(newest, world)
    is_shared = any(value in ttl.values() for record in records for value in record_labels.ttls_of(record.labels))
    if ttl and keys.TTL in newest.labels and not is_shared:
        return None
    shared = f"it {'got its TTL with' if is_shared else 'belongs to'} the Helm release {newest.labels.get('name')}"
    if kept := [record for record in records if record.is_kept]:
        whose = "which" if newest.is_kept else f"whose revision {helm.revision_number(kept[-1])}"
        return Finding("held", keep.NAME, f"{shared}, {whose} is labelled {keys.KEEP}", naming=[newest])
    # A policy that cannot be read may have `helmReleases`. A plan assumes so, and a run must not delete more.
    if is_shared and waits and (world.config.helm_releases or world.settings.unknown_policy):
        then = "and waits until that is uninstalled"
        if keys.TTL not in newest.labels:
            then = "which no longer has one; take the label out of the chart, or give it another value"
        return AwaitsDeployer(f"{shared}, {then}", newest)
    try:
        until = max(filter(None, map(kept_until, records)), default=None)
    except Finding:
        return Finding("held", keep.NAME, f"{shared}, whose extension cannot be read", naming=[newest])
    if until and min(world.today, world.now) < until:
        return Extended(f"{shared}, which is extended until {rfc3339(until)}", until, [newest])
    return None
