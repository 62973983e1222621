"""Survival: a pass, and the garbage collection that follows it, deletes nothing that must stay."""

import math
from dataclasses import replace
from functools import partial
from operator import ne

from tests.generated.building import REPLICA
from tests.generated.case import LONG, PAST, Role
from tests.generated.oracle import collector, deployers, gitops, releases, rules
from tests.generated.oracle.objects import RENEWED_AT, RESOURCE_POLICY
from tests.generated.oracle.policy import Policy
from tests.harness.kube import TTL


def nothing_is_lost(case, dump, deleted, earlier=(), *, cut_short=False, has_consent=True):
    """Deleting these UIDs loses nothing that must stay, and nothing that a survivor references.

    `earlier` are the deletes that were sent too soon to take `dump` into account. `cut_short` says that a pass
    with --wait did not finish: it deletes objects that reference each other together, and may have left some of them.
    `has_consent` says that a person allowed the deletes in spite of the reads that were refused.
    """
    policy, roots = Policy(dump, case), dump.having(deleted)
    # Exception: the last minute before a delete. A teardown or uninstall that has begun is past that point.
    committed = collector.with_targets(dump, dump.having(earlier) | collector.begun(dump))
    gone = collector.collected(dump, collector.with_targets(dump, roots) | committed)
    lost = collector.collected(dump, roots | committed) - collector.collected(dump, committed)
    # Exception: unreadable kinds. With consent, the sweeper need not protect what it cannot read, or cannot trace.
    policy = policy if has_consent else Policy(dump, replace(case, role=Role()))
    lost &= collector.reachable(dump, roots, policy.can_read)
    lost &= collector.collected(dump, roots | committed, policy.can_read)
    expired = {obj for obj in dump if cut_short and policy.may_be_expired(obj)}
    leaving = gone | collector.collected(dump, collector.with_targets(dump, expired))
    teardowns = {root for root in roots if root.kind == "ConditionalTTL"}
    own_targets = collector.with_targets(dump, teardowns) - teardowns
    relabelled = {obj for obj in dump if _gets_another_ttl_or_keep(obj, case)}
    for obj in lost:
        if reason := policy.reason_to_stay(obj):
            yield f"Survival: {obj} is lost, though it is {reason}"
        if policy.asks_to_stay(obj) and _is_searched_for_annotations(dump, obj, gone):
            yield f"Survival: {obj} is lost, though an annotation asks to keep it"
        has_own_end = obj in roots and policy.may_be_expired(obj) and not policy.stays_with_a_deployer(obj)
        if obj in own_targets and not has_own_end and obj.annotations.get(RENEWED_AT, "") > dump.now.isoformat():
            yield f"Survival: {obj} is torn down, though it was renewed"
        is_taken_along = (obj in own_targets or obj not in roots) and not has_own_end
        if is_taken_along and (deployer := policy.staying_deployer(obj)) and not _has_hidden_release(case, dump, obj):
            yield f"Survival: {obj} is taken along, though it is deployed by {deployer}, which stays"
        if obj in roots and (orphans := policy.orphans_with_a_copy(obj, roots) - leaving - relabelled):
            yield f"Survival: {obj} is deleted, though a copied TTL will then delete its orphan {min(orphans, key=str)}"
        # Exception: a ConditionalTTL's own targets go even if they are in use.
        if obj in own_targets and case.config.get("protect", {}).get("along") != "strict":
            continue
        # Exception: a deleted account's tokens go even if they are in use.
        if obj.is_token and collector.account_of(dump, obj) in gone:
            continue
        for referrer in filter(policy.can_read, policy.referrers(obj) - leaving):
            yield f"Survival: {obj} is lost, though {referrer} stays and references it"
    for release in (obj for obj in roots & lost if obj.is_release):
        alone = lost - collector.collected(dump, roots - {release})
        yield from _uninstall_takes_only_its_own(policy, release, alone, leaving)
        for obj in releases.left_on_purpose(dump, release) & alone & collector.collected(dump, {release}):
            yield f"Survival: {obj} is lost, though the chart of {release} says to keep it"
    # Exception: a Namespace that the sweeper deletes by name goes with all that is in it, whoever manages that.
    emptied = {root.name for root in collector.with_targets(dump, roots) if root.kind == "Namespace"}
    for manager in lost.intersection(dump.managers):
        without_it = collector.collected(dump, roots - {manager}, partial(ne, manager))
        alone = {obj for obj in lost - without_it - {manager} if obj.namespace not in emptied}
        for obj in gitops.told_to_leave(dump, manager) & alone & collector.collected(dump, {manager}):
            yield f"Survival: {obj} is lost, though {manager} is told to leave it"
        for release in gitops.pruned(dump, manager) & lost if manager.kind == "HelmRelease" else ():
            if release.is_release and release == dump.release(*release.identity):
                yield from _uninstall_takes_only_its_own(policy, release, alone, leaving)


def _has_hidden_release(case, dump, obj):
    """Exception: a role for one namespace cannot search the others for a release, and needs no consent for that."""
    found = deployers.possible(dump, obj) if case.role.namespace else ()
    return any(one.is_release and one.namespace != case.role.namespace for one in found)


def _gets_another_ttl_or_keep(obj, case):
    """Whether a change during the pass may make a dependent safe to orphan. The dump after that change judges it."""
    changes = (change.labels for change in case.changes if change.name == obj.name)
    return any(new[key] != obj.labels.get(key) for new in changes for key in new.keys() & {TTL, "sweeper/keep"})


def _uninstall_takes_only_its_own(policy, release, lost, leaving):
    for obj in releases.uninstalled(policy.dump, release) & lost:
        adopter = policy.adopter(release, obj)
        if adopter and adopter not in leaving and policy.can_read(adopter):
            yield f"Survival: {obj} is lost, though {adopter} has adopted it"
        elif not any(releases.claimed_by(obj)) and "helm.sh/hook" not in obj.annotations:
            yield f"Survival: {obj} is lost, though it does not belong to {release}"
        elif obj.annotations.get(RESOURCE_POLICY) == "keep":
            yield f"Survival: {obj} is lost, though its resource policy is to keep it"


def _is_searched_for_annotations(dump, obj, gone):
    # Exception: below a cluster-scoped owner, a ConfigMap or a Secret, a label or the dependent's kind must stand out.
    above = collector.ancestors(dump, obj) - {dump.namespace_of(obj)}
    is_listed = all(
        owner.namespace and owner.kind not in ("ConfigMap", "Secret") for owner in above if not owner.is_release
    )
    stands_out = obj.kind == "PersistentVolumeClaim" or obj.labels.keys() & {TTL, "sweeper/extended"}
    is_a_copy = obj.kind in ("ReplicaSet", "Endpoints") or obj.is_made_again
    return (is_listed or stands_out or dump.namespace_of(obj) in gone) and not is_a_copy


def only_what_expired(case, dumps, deleted):
    """The sweeper itself deletes only what is in scope and expired in one of `dumps`, or goes with such an object."""
    allowed = set()
    for dump in dumps:
        policy = Policy(dump, case)
        roots = {obj for obj in dump.having(deleted) if policy.is_in_scope(obj) and policy.may_be_expired(obj)}
        roots = {obj for obj in roots if not policy.stays_with_a_deployer(obj)}
        allowed |= collector.with_targets(dump, roots | collector.begun(dump))
    for obj in dumps[0].having(deleted) - allowed - collector.collected(dumps[0], allowed):
        yield f"Survival: {obj} is deleted, though it has no expired deadline of its own, or is out of scope"


def own_changes_win(dump, record):
    """A change to the object itself always wins the race with its delete, even in the last minute."""
    targets = collector.with_targets(dump, {obj for obj in dump if obj.kind == "ConditionalTTL"})
    for obj in (write.obj for write in record.writes if write.method == "DELETE" and not write.obj.is_release):
        if "sweeper/keep" in obj.labels or (obj.labels.get(TTL) == LONG and obj not in targets):
            yield f"Survival: {obj} is deleted, though its own labels spare it"


def keep_outlasts_a_hook(case, record):
    """A keep label that comes while Helm waits for a delete hook still stops the uninstall."""
    for release, dump in record.after_hooks.items():
        parts = releases.uninstalled(dump, release) | dump.having([release.uid])
        for obj in filter(Policy(dump, case).can_read, parts):
            if "sweeper/keep" in obj.labels:
                yield f"Survival: {obj} is uninstalled, though it was kept while a hook ran"


def hooks_are_not_cut_short(case, dump, removals):
    """A Namespace stays while a release in it is on its way out, and has yet to run its delete hook."""
    namespaces = {obj.name for obj in dump.having(removals) if obj.kind == "Namespace"}
    for obj in filter(Policy(dump, case).can_read, dump):
        if obj.namespace not in namespaces or not obj.has_slow_hook or obj != dump.revisions(obj)[-1]:
            continue
        has_expired = "helmReleases" in case.config and obj.labels.get(TTL) == PAST and obj.is_installed
        if (has_expired or obj.labels["status"] == "uninstalling") and obj.uid not in removals:
            yield f"Survival: {obj} goes with its Namespace before its delete hook has run"


def budgets_are_kept(case, dump, after, deleted):
    """Survival of Pods: the sweeper's own deletes leave each budget its `minAvailable`. Late Pods count too."""
    for budget in (obj for obj in dump if obj.kind == "PodDisruptionBudget" and Policy(dump, case).can_read(obj)):
        pods = {obj for obj in (*dump, *after) if obj.namespace == budget.namespace and obj.phase == "Running"}
        pods = {pod for pod in pods if REPLICA.items() <= pod.labels.items() and not pod.is_terminating}
        survives = budget not in collector.collected(dump, dump.having(deleted))
        if survives and pods and len(pods - dump.having(deleted)) < budget.spec["minAvailable"]:
            yield f"Survival: {sorted(pods, key=str)} were deleted in spite of {budget}"


def notice_has_run(case, dump, removals, records):
    """Under `minNotice`, nothing is deleted until a warning of it is that old."""
    if "minNotice" not in case.config:
        return
    roots = dump.having(removals)
    teardowns = {obj for obj in roots if obj.kind == "ConditionalTTL"} - collector.begun(dump)
    # A teardown's warning covers its targets, and a teardown that has begun needs none.
    begun = {obj for obj in collector.begun(dump) if obj.is_terminating}
    covered = collector.with_targets(dump, teardowns | begun) - teardowns
    for obj in roots - covered:
        uids = [one.uid for one in (dump.revisions(obj) if obj.is_release else [obj])]
        warned = min((record.warned.get(uid, math.inf) for record in records for uid in uids), default=math.inf)
        # A rule's own period overrides the config's.
        by_rules = [] if TTL in obj.labels else case.config.get("rules", ())
        periods = [entry["minNotice"] for entry in (case.config, *by_rules) if "minNotice" in entry]
        # The sweeper writes down the server's time in whole seconds.
        if removals[obj.uid] + 1 < warned + min(map(rules.DURATIONS.get, periods)).total_seconds():
            yield f"Survival: {obj} is deleted before its notice has run"


def collected_as_foreseen(dumps, removals, after):
    """Check the oracle itself: the cluster has lost nothing that the oracle's garbage collector would keep."""
    foreseen = set()
    for dump in dumps:
        foreseen |= collector.collected(dump, dump.having(removals) | collector.begun(dump))
    for obj in set(dumps[0]) - foreseen - set(after):
        yield f"{obj} is gone, which the oracle did not foresee"
