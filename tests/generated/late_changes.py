"""What people do between a plan and its run, after which the same deletes would take more with them.

Each change takes the dump that the plan saw and the objects that it calls due. It returns what must still stay.
"""

from tests.generated.case import GITOPS_FINALIZERS
from tests.generated.oracle import collector, gitops
from tests.generated.oracle.objects import PROPAGATION, Object
from tests.harness.objects import CLAIM, owned_by


def make(kube, dump, due, choice):
    """Make one kind of change only. Each stops some deletes, and would hide what another does to those."""
    changes = [_stop_orphaning, _start_pruning, _stop_retaining if choice % 2 else _replace_claims, _add_claims]
    return next(filter(None, (change(kube, dump, due, choice) for change in changes)), [])


def _stop_orphaning(kube, dump, due, choice):
    policy = ("Background", "Foreground")[choice % 2]
    orphaning = {obj for obj in _by_name_only(dump, due) if collector.is_orphaning(dump, obj, due)}
    dependents = [obj for obj in _staying(dump, due) if orphaning & dump.having(obj.owner_uids)]
    for obj in orphaning if dependents else ():
        _patch(kube, obj, {"metadata": {"annotations": {PROPAGATION: policy}}})
    return dependents


def _start_pruning(kube, dump, due, choice):
    """An Application gets its finalizer, and Flux is resumed or told to prune."""
    managers = (obj for obj in _by_name_only(dump, due) if obj.kind in GITOPS_FINALIZERS)
    idle = [obj for obj in managers if obj not in dump.managers or not gitops.pruned(dump, obj)]
    for obj in idle:
        finalizers = {"finalizers": [GITOPS_FINALIZERS[obj.kind]]}
        _patch(kube, obj, {"metadata": finalizers, "spec": {"prune": True, "suspend": False}})
    return _staying(dump, due) if idle else []


def _stop_retaining(kube, dump, due, choice):
    volumes = [dump.disks[obj.spec["volumeName"]] for obj in _going(dump, due) if "volumeName" in obj.spec]
    for volume in volumes:
        _patch(kube, volume, {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
    return volumes


def _replace_claims(kube, dump, due, choice):
    """A claim in a Namespace that goes is deleted, and another is made under its name."""
    going, claims = _going(dump, due), []
    for old in (obj for obj in going if obj.kind == "PersistentVolumeClaim" and dump.namespace_of(obj) in going):
        within = kube.within(old.namespace)
        within.patch(old.kind, old.name, {"metadata": {"finalizers": None}})
        within.delete(old.kind, old.name)
        if not within.get(old.kind, old.name):
            volume = f"{old.name}-anew"
            claims.append(new := Object(within.create(old.kind, old.name, spec=CLAIM | {"volumeName": volume})))
            # The plan showed a retained volume, so the lack of one would stop the delete too.
            reference = {"namespace": new.namespace, "name": new.name, "uid": new.uid}
            spec = {"persistentVolumeReclaimPolicy": "Retain", "claimRef": reference}
            kube.create("PersistentVolume", volume, spec=spec)
    return claims


def _add_claims(kube, dump, due, choice):
    # A claim at every root would stop each deletion before one further down could matter.
    parents, claims = [obj for obj in _going(dump, due) if obj.home][choice % 3 :: 3], []
    for number, parent in enumerate(parents):
        owner = {"metadata": owned_by(parent.body)} if parent.namespace else {}
        body = kube.within(parent.home).create("PersistentVolumeClaim", f"late-{number}", spec=CLAIM, **owner)
        claims.append(Object(body))
    return claims


def _by_name_only(dump, due):
    """Exception: an item stands for whatever goes with it at the time, so only the items' own deletes are bound."""
    named = collector.with_targets(dump, due)
    return {obj for obj in named if obj not in collector.reachable(dump, (named | collector.begun(dump)) - {obj})}


def _going(dump, due):
    going = collector.collected(dump, collector.with_targets(dump, due))
    return sorted(going - collector.collected(dump, collector.begun(dump)), key=str)


def _staying(dump, due):
    going = collector.collected(dump, collector.with_targets(dump, due | collector.begun(dump)))
    return sorted(set(dump) - going, key=str)


def _patch(kube, obj, body):
    kube.within(obj.namespace).patch(obj.kind, obj.name, body)
