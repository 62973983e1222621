"""Undo: after a restore, once the controllers have reacted, all that was asked for is back or is named in the output.

Nothing runs again and no expired access returns, unless it was named. A restore never causes another object's deletion.
"""

from tests.generated.case import KINDS, PAST, ROOT_CA, SHORT
from tests.generated.oracle import collector, gitops, releases
from tests.generated.oracle.policy import Policy
from tests.harness.kube import TTL


def one_to_name(lost, at_rest, number):
    """Pick a deleted object whose name is free, and if possible one that took others with it."""
    names = [(obj.kind, obj.namespace, obj.name) for obj in lost]
    free = [
        obj
        for obj, before in lost.items()
        if not (_is_remade(obj, before) or at_rest.find(obj.kind, obj.namespace, obj.name))
        and names.count((obj.kind, obj.namespace, obj.name)) == 1
    ]
    free = sorted([obj for obj in free if len(deleted_with(obj, lost)) > 1] or free, key=str)
    return free[number % len(free)] if free else None


def arguments_for(obj):
    group = KINDS[obj.kind].api_version.rpartition("/")[0]
    name = f"helm/{obj.labels['name']}" if obj.is_release else f"{obj.plural}.{group}".rstrip(".") + f"/{obj.name}"
    return [name, *(["-n", obj.namespace] if obj.namespace else [])]


def deleted_with(named, lost, raced=frozenset()):
    """Return the part of `lost` that went in the same round as the object, and that deleting it alone would take."""
    before = lost[named]
    taken = collector.collected(before, {named}) - collector.collected(before, set())
    # Exception: what another pass deleted by name at the same time was not deleted with this object.
    taken -= collector.reachable(before, raced & set(before) - collector.ancestors(before, named) - {named})
    # A record that goes with its Namespace uninstalls nothing, and an object that survived took nothing with it.
    if named.is_release:
        taken &= collector.reachable(before, {named}, through=lambda obj: obj in lost)
    return {obj: before for obj in (*taken, named) if lost.get(obj) is before}


def uninstalled_by_name(before, removals):
    """Return what each try of an uninstall was to delete, by the release's record. A later try finds less."""
    roots = before.having(removals)
    return {root: releases.meant_to_go(before, root) - roots for root in roots if root.is_release}


def all_restored(lost, after, output, *, by_name=False):
    """The backups are complete. `lost` has each object that went, with the last dump that showed it."""
    for obj, before in lost.items():
        restored = after.find(obj.kind, obj.namespace, obj.name)
        may_stay_away = by_name or _would_wake_up(obj, before) or any(map(_has_finished, before.controllers_of(obj)))
        if not (restored or _is_remade(obj, before) or (may_stay_away and _lines_about(obj, output))):
            yield f"Undo: {obj} is not back after the restore"
        elif restored and _content(restored) != _content(obj):
            # Exception: a Helm hook has taken the name since. The restore leaves that as it is, and says so.
            is_hook = "helm.sh/hook" in restored.annotations and "sweeper/created-at" not in restored.annotations
            if not (is_hook and "differs" in _lines_about(obj, output)):
                yield f"Undo: {obj} came back as {restored.body}"


def _lines_about(obj, output):
    lines = (" ".join(line.replace(",", " ").split()) + " " for line in output.splitlines())
    return "".join(line for line in lines if f"{obj} " in line)


def nothing_wakes_up(lost, before, after, named=None):
    for obj in lost:
        address = obj.kind, obj.namespace, obj.name
        if obj == named or before.find(*address) or not (restored := after.find(*address)):
            continue
        if _has_finished(obj):
            yield f"Undo: {obj} had finished, and runs again"
        # Exception: a binding with the very TTL of the named release is part of that, and is no one's timed access.
        is_of_release = named and named.is_release and releases.claimed_by(obj) == named.identity
        if obj.kind == "RoleBinding" and not (is_of_release and obj.labels.get(TTL) == named.labels.get(TTL)):
            if obj.labels.get(TTL) == PAST and not _is_extended(obj):
                yield f"Undo: the expired access {obj} is back"
            elif obj.labels.get(TTL) != restored.labels.get(TTL):
                yield f"Undo: the access {obj} is back without its TTL"
        if _is_extended(obj, after.now) and "sweeper/extended" not in restored.labels:
            yield f"Patience: {obj} is back without its extension"


def unfinished_uninstalls(dump):
    """A record that was restored with the status `uninstalling` has lost its TTL, so no pass goes on with it."""
    return [obj for obj in collector.begun(dump) if obj.is_release and "sweeper/created-at" not in obj.annotations]


def nothing_joins_a_deletion(before, after):
    """A restore does not bring back what Argo CD, Flux or an unfinished uninstall would only delete again."""
    for obj in gitops.being_pruned(after) - set(before):
        if not obj.is_made_again:
            yield f"Undo: {obj} is back, though Argo CD or Flux is about to delete it again"
    for release in unfinished_uninstalls(before):
        for obj in releases.meant_to_go(after, release):
            if obj not in before and releases.claimed_by(obj) == release.identity:
                yield f"Undo: {obj} is back, though the uninstall of {release} will delete it again"


def _is_extended(obj, now=None):
    times = (obj.annotations.get("sweeper/keep-until", "").replace(":", ""), obj.labels.get("sweeper/extended", ""))
    return max(times) > (f"{now:%Y-%m-%dT%H%M%SZ}" if now else "")


def _has_finished(obj):
    return (obj.kind, obj.phase) == ("Pod", "Succeeded") or "finishedAt" in obj.body.get("status", ())


def _would_wake_up(obj, before):
    """Whether it had finished, or is a binding that may have had a deadline."""
    is_timed = (
        obj.labels.get(TTL) in (PAST, SHORT) or "sweeper/expires" in obj.labels or "janitor/expires" in obj.annotations
    )
    is_target = obj in collector.with_targets(before, {other for other in before if other.kind == "ConditionalTTL"})
    return _has_finished(obj) or (obj.kind == "RoleBinding" and (is_timed or is_target))


def _is_remade(obj, before):
    if obj.kind == "Endpoints":
        service = before.find("Service", obj.namespace, obj.name)
        return not service or "selector" in service.spec
    return obj.kind == "ReplicaSet" or obj.is_made_again or obj.name == ROOT_CA


def restore_is_harmless(case, at_rest, restored, removed):
    """A pass after the restore deletes nothing that was there before it, nor the Pods of what was restored."""
    for obj in restored.having(removed):
        top = [obj, *restored.controllers_of(obj)][-1] if obj.is_made_again else obj
        # A TTL on the template of a workload that was there all along, or a rule, deletes replacements in any case.
        if obj.is_made_again and (top in at_rest or "rules" in case.config):
            continue
        # Exception: two expired owners hold each other for a kept dependent, until a restored user makes one stay.
        shares_a_dependent = any(obj.uid in other.owner_uids and len(other.owner_uids) > 1 for other in at_rest)
        if shares_a_dependent and obj in at_rest and Policy(at_rest, case).may_be_expired(at_rest.by_uid[obj.uid]):
            continue
        if obj in at_rest or obj.is_made_again:
            yield f"Undo: {obj} is deleted because of the restore"


def _content(obj):
    """Return what must come back exactly. In other kinds, the server or the restore rightly changes fields."""
    is_plain = obj.kind in ("ConfigMap", "Secret", "Gizmo") and not (obj.is_token or obj.is_release)
    return is_plain and (obj.spec, obj.body.get("data"))
