"""What people do about deleted objects once a trial's passes are at rest, in place of a plain restore.

A sequel is a few of these steps, in any order, with a pass after each. A step takes the trial, and may return the
violations that it sees. Most return none, and leave the judging to the laws of every pass.
"""

import json
from functools import partial

from tests.generated import acts, helm
from tests.generated.building import LABELS, SLOW
from tests.generated.case import LONG, PAST, Role
from tests.generated.features import FROZEN_CLAIMS
from tests.generated.laws import undo, volumes
from tests.generated.laws.doubt import saved_uids
from tests.generated.oracle import gitops, releases
from tests.generated.oracle.objects import DISK, HOOK, Object
from tests.harness import objects
from tests.harness.kube import TTL

EXTENDED = "sweeper/extended"
DAYS_KEPT = 20
DAY = 86400
_FROZEN = {"namespaceSelector": "frozen"}
_CLAIM, _VOLUME = "PersistentVolumeClaim", "PersistentVolume"


def restore(trial):
    if not any(saved_uids(trial.backups)):
        return []
    trial.await_collection()
    before = trial.dump()
    trial.restore("--yes")
    return undo.nothing_joins_a_deletion(before, trial.dump())


def restore_into_uninstalls(trial):
    """Each release's last record is put back, as if Helm had been killed after it had deleted the objects."""
    for record in (obj for obj, dump in trial.lost.items() if obj.is_release and obj == dump.release(*obj.identity)):
        kube, release = trial.builder.kube.within(record.namespace), helm.Release(trial.builder.kube, *record.identity)
        if kube.alive("Namespace", record.namespace) and not release.revisions():
            kube.create("Secret", record.name, labels=record.labels, type=record.body["type"], data=record.body["data"])
            release.begin_uninstall()
    return restore(trial)


def upgrade_the_releases(trial):
    """The chart gives each object the TTL with which its release was installed."""
    for thing in trial.case.things:
        if thing.kind == "Release" and thing.ttl and (record := trial.builder.live(thing.name)):
            helm.Release(trial.builder.kube, *record.identity).upgrade({})
            for member in releases.members(trial.dump(), record):
                _label(trial, member, {TTL: thing.ttl})


def prune_the_backups(trial):
    saved, flags = set(saved_uids(trial.backups)), trial.backup_flags
    trial.backup_flags = flags | {"backup_keep": "1h"}
    problems = trial.round()
    trial.backup_flags = flags
    return [*problems, *volumes.backups_outlast_them(trial.dump(), saved - set(saved_uids(trial.backups)))]


def label_the_namespaces(trait, trial):
    for namespace in _homes_of_kept_data(trial):
        if trial.builder.kube.alive("Namespace", namespace):
            trial.builder.kube.label("Namespace", namespace, LABELS[trait])


def hold_the_namespaces(keys, trial):
    hold = {"name": f"audit-{len(trial.records)}"} | keys
    trial.configure(holds=[*trial.case.config.get("holds", ()), hold])
    label_the_namespaces("frozen", trial)


def protect_the_namespaces(trial):
    protect = trial.case.config.get("protect", {})
    trial.configure(protect=protect | {"namespaces": [*protect.get("namespaces", ()), *_homes_of_kept_data(trial)]})


def keep_the_volumes(trial):
    for volume in _kept(trial):
        _label(trial, volume, objects.KEEP)


def extend_the_volumes(trial):
    for volume in _kept(trial) if trial.case.role == Role() else ():
        trial.command("extend", *acts.named(volume), LONG)


def apply_retain(trial):
    """The policy is Retain already, so `kubectl apply` changes only its record of the manifest."""
    applied = {volumes.LAST_APPLIED: json.dumps({"spec": {"persistentVolumeReclaimPolicy": "Retain"}})}
    for volume in _kept(trial):
        acts.patch(trial.builder.kube, volume, "kubectl-client-side-apply", {"metadata": {"annotations": applied}})


def delete_the_bound_volumes(trial):
    """Each one terminates for as long as its claim is there."""
    for volume in trial.dump().disks.values():
        if not (volumes.is_retained(volume) or volume.is_terminating):
            protection = {"metadata": {"finalizers": ["kubernetes.io/pv-protection"]}}
            acts.patch(trial.builder.kube, volume, "controller", protection)
            trial.builder.kube.request("DELETE", trial.builder.kube.path(_VOLUME, volume.name))


def create_claims(trial, *, suffix="", binds=True):
    """Create a claim for each kept volume that has none. Only someone who may patch the volume can let it bind."""
    for volume in _kept(trial):
        reference = volume.spec["claimRef"]
        kube, name = trial.builder.kube.within(reference["namespace"]), reference["name"] + suffix
        if volume.phase == "Released" and kube.alive("Namespace", kube.namespace) and not kube.get(_CLAIM, name):
            # It comes from the deleted claim's manifest, so Helm, Argo CD and Flux take it for theirs.
            original = Object(trial.builder.created[volume.name.removesuffix(DISK)])
            labels, annotations = (_marks_of_tools(keys) for keys in (original.labels, original.annotations))
            spec = objects.CLAIM | {"volumeName": volume.name}
            kube.create(_CLAIM, name, labels=labels, annotations=annotations, spec=spec)
            if binds:
                acts.patch(kube, volume, "kubectl-patch", {"spec": {"claimRef": {"name": name, "uid": None}}})


def expire_the_claims(trial, **flags):
    trial.backup_flags |= flags
    for claim in trial.dump():
        if claim.kind == _CLAIM and not claim.is_terminating:
            _label(trial, claim, {TTL: PAST})


def extend_what_gitops_deletes(trial):
    """Foresight: nothing can stop that deletion any more, so `extend` must not promise it."""
    doomed = sorted((obj for obj in gitops.being_pruned(trial.dump()) if not obj.is_terminating), key=str)
    for obj in doomed[:3] if trial.case.role == Role() else ():
        if trial.command("extend", *acts.named(obj), LONG) == 0:
            yield f"Foresight: {obj} is extended, though Argo CD or Flux is about to delete it"


def extend_and_replace_the_hooks(trial):
    """Foresight: an upgrade makes each hook anew, so its extension must also be where that cannot erase it."""
    kube, anew = trial.builder.kube, {"labels": {EXTENDED: None}, "annotations": {"sweeper/keep-until": None}}
    for obj in sorted(_releases_by_hook(trial.dump()), key=str)[:3] if trial.case.role == Role() else ():
        is_replaced = "upgrade" in obj.annotations.get(HOOK, "") and not obj.is_controlled
        if is_replaced and trial.command("extend", *acts.named(obj), LONG) == 0:
            kube.request("PATCH", kube.path(obj.kind, obj.name, obj.namespace), {"metadata": anew})
            records = _releases_by_hook(trial.dump()).get(obj)
            if records and not any(EXTENDED in record.labels for record in records):
                yield f"Foresight: an upgrade has erased the extension of {obj}"


def _releases_by_hook(dump):
    found = {}
    for record in {dump.release(*obj.identity) for obj in dump if obj.is_release}:
        for obj in releases.hooks(dump, record) if record.is_installed else ():
            found.setdefault(obj, []).append(record)
    return found


def let_gitops_finish(trial):
    for manager in (manager for manager in trial.dump().managers if SLOW in manager.labels):
        _label(trial, manager, {SLOW: None})


def _label(trial, obj, labels):
    """The garbage collector may have taken the object since the dump, which is no error."""
    path = trial.builder.kube.path(obj.kind, obj.name, obj.namespace)
    trial.builder.kube.request("PATCH", f"{path}?fieldManager=kubectl-label", {"metadata": {"labels": labels}})


def _marks_of_tools(keys):
    return {key: keys[key] for key in keys if key.startswith(("meta.helm.sh/", "argocd.", gitops.FLUX))}


def _kept(trial):
    return [volume for volume in trial.dump().disks.values() if volumes.is_kept(volume) and not volume.is_terminating]


def _homes_of_kept_data(trial):
    return sorted({volume.spec["claimRef"]["namespace"] for volume in _kept(trial)})


STEPS = {
    "restore": restore,
    "restore into uninstalls": restore_into_uninstalls,
    "upgrade the releases": upgrade_the_releases,
    "prune the backups": prune_the_backups,
    "wait for the volumes' last day": lambda trial: trial.let_time_pass((DAYS_KEPT - 1) * DAY),
    "wait two days": lambda trial: trial.let_time_pass(2 * DAY),
    "keep the Namespaces": partial(label_the_namespaces, "keep"),
    "hold the Namespaces": partial(hold_the_namespaces, _FROZEN),
    "hold some claims in the Namespaces": partial(hold_the_namespaces, _FROZEN | {"selector": "legal-hold"}),
    "hold the claims by an expression": partial(hold_the_namespaces, FROZEN_CLAIMS),
    "hold the Namespaces' claims by both": partial(hold_the_namespaces, _FROZEN | FROZEN_CLAIMS),
    "protect the Namespaces": protect_the_namespaces,
    "keep the volumes": keep_the_volumes,
    "extend the volumes": extend_the_volumes,
    "apply Retain": apply_retain,
    "delete the bound volumes": delete_the_bound_volumes,
    "create the claims again": create_claims,
    "create claims of other names": partial(create_claims, suffix="-peek"),
    "create claims that wait": partial(create_claims, binds=False),
    "expire the claims": expire_the_claims,
    "expire them, keeping less": partial(expire_the_claims, keep_volumes="1d"),
    "extend what GitOps deletes": extend_what_gitops_deletes,
    "extend and replace the hooks": extend_and_replace_the_hooks,
    "let GitOps finish": let_gitops_finish,
}
