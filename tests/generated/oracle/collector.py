"""The oracle's garbage collector: what Kubernetes, Helm and GitOps tools delete when the sweeper deletes objects."""

from tests.generated.oracle import gitops, releases
from tests.generated.oracle.objects import PROPAGATION
from tests.harness.kube import TTL

ORPHANING_RULE = "orphaning"
"""The name of the one generated rule that has `propagationPolicy: Orphan`. An object's mark names its rule."""


def account_of(dump, token):
    return dump.find("ServiceAccount", token.namespace, token.annotations["kubernetes.io/service-account.name"])


def targets(dump, teardown):
    """Return what a ConditionalTTL deletes, with None for each target that is missing."""
    references = [target["reference"] for target in teardown.spec.get("targets", ())]
    found = [dump.find(one["kind"], teardown.namespace, one["name"]) for one in references if "name" in one]
    if any("labelSelector" in reference for reference in references):  # The only selector is that of Helm's records.
        found += [obj for obj in dump if obj.is_release and obj.namespace == teardown.namespace]
    release = "helm" in teardown.spec and dump.release(teardown.namespace, teardown.spec["helm"]["release"])
    return [*found, release] if release else found


def with_targets(dump, roots):
    """Add the targets of each ConditionalTTL among `roots`, which the sweeper deletes one by one."""
    teardowns = [root for root in roots if root.kind == "ConditionalTTL"]
    return {*roots, *(target for teardown in teardowns for target in targets(dump, teardown) if target)}


def begun(dump):
    """Return the teardowns and uninstalls that an earlier pass began."""
    return {
        obj
        for obj in dump
        if (obj.is_terminating and obj.body.get("status", {}).get("evaluationTime"))
        or (obj.is_release and obj.labels.get("status") == "uninstalling")
    }


def collected(dump, roots, through=lambda obj: True):
    """Return all that is gone in the end if the sweeper deletes `roots`. A release among them is uninstalled.

    That includes what is terminating already. Where the order of the deletes matters, this assumes the worst.
    The garbage collection stops at each object that does not pass `through`.
    """
    deleted = {obj for obj in dump if obj.is_terminating} - roots
    for release in (root for root in roots if root.is_release):
        deleted |= releases.uninstalled(dump, release) | set(dump.revisions(release)) - roots
    orphaning = {root for root in roots if is_orphaning(dump, root, roots)}
    # Another deletion may get to a root first, and would not orphan. One that the root itself causes comes too late.
    raced = {root for root in orphaning if root in reachable(dump, (deleted | roots) - {root})}
    while True:
        gone, orphans = deleted | roots, orphaning - (deleted & raced)
        more = {obj for obj in dump if obj not in deleted and _goes_with(dump, obj, gone, orphans)}
        if not (more := set(filter(through, more))):
            return gone
        deleted |= more


def reachable(dump, roots, through=lambda obj: True):
    """Return all that `roots` might take with them if no other owner stayed, by way of objects that pass `through`."""
    found = set(roots)
    for release in (root for root in roots if root.is_release):
        found |= set(filter(through, releases.at_stake(dump, release)))
    while more := {obj for obj in dump if obj not in found and through(obj) and _parents(dump, obj) & found}:
        found |= more
    return found


def ancestors(dump, obj):
    """Return all other objects whose deletion might lead to its own."""
    return {other for other in dump if other != obj and obj in reachable(dump, with_targets(dump, {other}))}


def is_orphaning(dump, root, roots):
    """Whether the sweeper deletes this object with the propagation policy Orphan."""
    if root.kind == "ConditionalTTL":  # It always goes in the background.
        return False
    if policy := root.annotations.get(PROPAGATION):
        return policy == "Orphan"
    teardowns = {obj for obj in dump if obj.kind == "ConditionalTTL" and (obj in roots or obj.is_terminating)}
    is_target = root in with_targets(dump, teardowns)
    return root.annotations.get("sweeper/rule") == ORPHANING_RULE and not (TTL in root.labels or is_target)


def _goes_with(dump, obj, gone, orphaning):
    if _bound_to(dump, obj) & gone:
        return True
    owners = dump.having(obj.owner_uids)
    return bool(obj.owner_uids) and owners <= gone and (not owners or not owners <= orphaning)


def _parents(dump, obj):
    return _bound_to(dump, obj) | dump.having(obj.owner_uids)


def _bound_to(dump, obj):
    """Return the objects whose deletion deletes this one, with no ownerReference."""
    parents = [obj.namespace and dump.namespace_of(obj)]
    parents += [manager for manager in dump.managers if obj in gitops.pruned(dump, manager)]
    if obj.is_token:
        parents.append(account_of(dump, obj))
    if obj.kind == "Endpoints":
        parents.append(dump.find("Service", obj.namespace, obj.name))
    return set(filter(None, parents))
