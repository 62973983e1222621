"""Records the volumes that a release keeps, with the backups of their claims.

Only a volume's `managedFields` show that it was kept, and its annotations name UIDs. So the objects are kept as a dump.
"""

import json
import shutil

from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL, eventually

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"


def deleted_claim(plane, kube, sweeper, sink, folder):
    _bind(kube, "deleted")
    sweeper.run("--backup-dir", "volume-backups")
    eventually(lambda: kube.get(VOLUME, "deleted")["status"]["phase"] == "Released")
    shutil.copytree(sweeper.folder / "volume-backups", folder / "volume-backups")


def spared_claim(plane, kube, sweeper, sink, folder):
    """Its volume is kept, but its delete is refused, and then it loses its TTL."""
    _bind(kube, "spared")
    kube.account("keeper", ("get list", "*"), ("patch", "persistentvolumes"), cluster_wide=True)
    sweeper.run("--backup-dir", "refused", "--as", f"system:serviceaccount:{kube.namespace}:keeper", code=4)
    kube.label(CLAIM, "spared", {TTL: None})
    assert kube.get(VOLUME, "spared")["spec"]["persistentVolumeReclaimPolicy"] == "Retain"


def dump(plane, kube, sweeper, sink, folder):
    found = [kube.get("Namespace", name) for name in ("kube-system", kube.namespace)]
    found += [kube.get(kind, name) for kind in (VOLUME, CLAIM) for name in kube.names(kind)]
    saved = {"time": sweeper.plan().report["time"], "objects": found}
    (folder / "volumes.json").write_text(json.dumps(saved, indent=1) + "\n")


def _bind(kube, name):
    """Creates an expired claim and a volume, both of this name."""
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "persistentVolumeReclaimPolicy": "Delete"}
    kube.create(VOLUME, name, spec=spec | {"csi": {"driver": "disk.example.org", "volumeHandle": name}})
    kube.create(CLAIM, name, EXPIRED, labels={"sweeper/owner": "shop"}, spec=objects.CLAIM | {"volumeName": name})
    eventually(lambda: kube.get(CLAIM, name)["status"]["phase"] == "Bound")


SCENES = deleted_claim, spared_claim, dump
