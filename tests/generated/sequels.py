"""What may happen to deleted objects once a trial's passes are at rest, in place of a plain restore.

Each sequel takes the trial, and returns or yields the violations that it sees.
"""

from dataclasses import replace

from tests.generated import helm
from tests.generated.building import LABELS
from tests.generated.case import PAST
from tests.generated.laws import undo, volumes
from tests.generated.laws.doubt import saved_uids
from tests.harness import objects

DAYS_KEPT = 20
DAY = 86400


def spare_the_namespaces(trial):
    """The trial then lets the volumes' time run out, and checks that they stay."""
    for namespace in {claim["namespace"] for claim in _claims_of_kept_volumes(trial).values()}:
        if trial.case.sequel == "protect the Namespaces":
            protect = trial.case.config.get("protect", {})
            _configure(trial, protect=protect | {"namespaces": [*protect.get("namespaces", ()), namespace]})
        elif trial.builder.kube.alive("Namespace", namespace):
            trial.builder.kube.label(
                "Namespace", namespace, LABELS["frozen" if "hold" in trial.case.sequel else "keep"]
            )
    _configure(trial, holds=[*trial.case.config.get("holds", ()), {"name": "audit", "namespaceSelector": "frozen"}])
    return []


def prune_the_backups(trial):
    saved = set(saved_uids(trial.backups))
    trial.backup_flags |= {"backup_keep": "1h"}
    trial.sweep(stormy=False)
    return volumes.backups_outlast_them(trial.dump(), saved - set(saved_uids(trial.backups)))


def delete_waiting_claims(trial):
    """On a volume's last day, its claim is restored by someone who may not bind it, and expires again."""
    trial.let_time_pass((DAYS_KEPT - 1) * DAY)
    waiting = {}
    for volume, claim in _claims_of_kept_volumes(trial).items():
        kube = trial.builder.kube.within(claim["namespace"])
        if kube.alive("Namespace", claim["namespace"]) and not kube.get("PersistentVolumeClaim", claim["name"]):
            spec = objects.CLAIM | {"volumeName": volume}
            waiting[volume] = kube.create("PersistentVolumeClaim", claim["name"], PAST, spec=spec)["metadata"]["uid"]
    for days in (2, 0) if waiting else ():
        trial.sweep(stormy=False)
        trial.let_time_pass(days * DAY)
    for volume in waiting.keys() - trial.dump().disks.keys():
        yield f"Undo: the data on {volume} is lost within two days of the deletion of its claim"


def restore_into_uninstalls(trial):
    """Each release's last record is put back, as if Helm had been killed after it had deleted the objects."""
    for record in (obj for obj, dump in trial.lost.items() if obj.is_release and obj == dump.release(*obj.identity)):
        kube, release = trial.builder.kube.within(record.namespace), helm.Release(trial.builder.kube, *record.identity)
        if kube.alive("Namespace", record.namespace) and not release.revisions():
            kube.create("Secret", record.name, labels=record.labels, type=record.body["type"], data=record.body["data"])
            release.begin_uninstall()
    trial.await_collection()
    if not (trial.lost and undo.unfinished_uninstalls(before := trial.dump())):
        return []
    trial.restore("--yes")
    return undo.nothing_joins_an_uninstall(before, trial.dump())


def _claims_of_kept_volumes(trial):
    return {name: volume.spec["claimRef"] for name, volume in trial.dump().disks.items() if volumes.is_kept(volume)}


def _configure(trial, **keys):
    trial.case = replace(trial.case, config=trial.case.config | keys)


BY_NAME = {
    "keep the Namespaces": spare_the_namespaces,
    "hold the Namespaces": spare_the_namespaces,
    "protect the Namespaces": spare_the_namespaces,
    "prune the backups": prune_the_backups,
    "delete waiting claims": delete_waiting_claims,
    "restore into uninstalls": restore_into_uninstalls,
}
