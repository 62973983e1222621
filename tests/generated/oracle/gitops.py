"""The oracle's model of what Argo CD and Flux delete before they take their finalizer off one of their objects."""

from functools import lru_cache

from tests.generated.oracle import releases
from tests.generated.oracle.objects import RESOURCE_POLICY

ARGO_TRACKING_ID = "argocd.argoproj.io/tracking-id"
FLUX = "kustomize.toolkit.fluxcd.io"
FLUX_HELM = "helm.toolkit.fluxcd.io"


@lru_cache(maxsize=64)
def pruned(dump, manager):
    if manager.spec.get("suspend"):
        return set()
    if manager.kind == "HelmRelease":
        release = dump.release(manager.namespace, manager.spec["releaseName"])
        return releases.uninstalled(dump, release, by_flux=True) | set(dump.revisions(release)) if release else set()
    spares = _argo_spares if manager.kind == "Application" else _flux_spares
    return {obj for obj in listed(dump, manager) if not spares(obj, manager)}


def told_to_leave(dump, manager):
    """Return what an annotation tells it to leave, while it deletes the rest."""
    if not pruned(dump, manager):
        return set()
    if manager.kind == "HelmRelease":
        return releases.left_on_purpose(dump, dump.release(manager.namespace, manager.spec["releaseName"]))
    is_marked = _is_marked_for_argo if manager.kind == "Application" else _is_marked_for_flux
    return set(filter(is_marked, listed(dump, manager)))


def being_pruned(dump):
    """Return what a deletion that has not finished will still take. That includes an object that was made again."""
    return {
        obj
        for manager in dump.managers
        if manager.is_terminating
        for obj in pruned(dump, manager)
        # Exception: Helm goes by names, but nothing on an object that another release has adopted leads to this one.
        if manager.kind != "HelmRelease" or _release_of(obj) == (manager.namespace, manager.spec["releaseName"])
    }


def _release_of(obj):
    return obj.identity if obj.is_release else releases.claimed_by(obj)


def listed(dump, manager):
    """Return the live objects that its status names. A restore brings no status back."""
    status = manager.body.get("status", {})
    names = [(one["kind"], one.get("namespace", ""), one["name"]) for one in status.get("resources", ())]
    for entry in status.get("inventory", {}).get("entries", ()):
        namespace, name, _, kind = entry["id"].split("_")
        names.append((kind, namespace, name))
    return set(filter(None, (dump.find(*name) for name in names)))


def is_tracked(obj):
    return any(_marks_on(obj).values())


def trackers(dump, obj):
    """Return the objects of Argo CD and Flux whose mark it has, whether or not they would delete it."""
    marks = _marks_on(obj)
    named = (one for one in dump if one.kind in marks and marks[one.kind] == one.name)
    groups = {"Kustomization": FLUX, "HelmRelease": FLUX_HELM}
    return {
        one for one in named if one.kind not in groups or obj.labels[f"{groups[one.kind]}/namespace"] == one.namespace
    }


def installers(dump, record):
    """Return the HelmReleases that name this record's release."""
    named = (one for one in dump if one.kind == "HelmRelease")
    return {one for one in named if (one.namespace, one.spec["releaseName"]) == record.identity}


def _marks_on(obj):
    return {
        "Application": obj.annotations.get(ARGO_TRACKING_ID, "").partition(":")[0],
        "Kustomization": obj.labels.get(f"{FLUX}/name"),
        "HelmRelease": obj.labels.get(f"{FLUX_HELM}/name"),
    }


def _argo_spares(obj, application):
    is_its_own = obj.annotations.get(ARGO_TRACKING_ID, "").partition(":")[0] == application.name
    return not is_its_own or _is_marked_for_argo(obj)


def _is_marked_for_argo(obj):
    options, policy = (obj.annotations.get(key) for key in ("argocd.argoproj.io/sync-options", RESOURCE_POLICY))
    return options == "Delete=false" or policy == "keep"


def _flux_spares(obj, kustomization):
    owner = obj.labels.get(f"{FLUX}/namespace"), obj.labels.get(f"{FLUX}/name")
    is_its_own = owner == (kustomization.namespace, kustomization.name)
    return not (is_its_own and kustomization.spec["prune"]) or _is_marked_for_flux(obj)


def _is_marked_for_flux(obj):
    return obj.annotations.get(f"{FLUX}/prune") == "disabled"
