"""How one object is deleted."""

from msgspec.structs import replace

from sweeper.decide.expiry import unreadable
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.verdict import Deletion

_GITOPS_MARKS = {
    "argocd.argoproj.io/instance": "Argo CD",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
}


def propagation_policy(obj: Object) -> str:
    policy = obj.propagation
    if policy not in ("Foreground", "Background", "Orphan"):
        raise unreadable(obj, keys.PROPAGATION, "write Foreground, Background or Orphan")
    return policy


def gitops_tool(obj: Object) -> str | None:
    """The tool that applies this object from Git, if its labels or annotations show one."""
    for key, tool in _GITOPS_MARKS.items():
        if key in obj.labels or key in obj.annotations:
            return tool
    return None


def deletion(obj: Object, item: Item, user: str | None = None) -> Deletion:
    if tool := gitops_tool(obj):
        item = item.noting(f"{tool} manages it, so it may come back")
    policy = propagation_policy(obj)
    return Deletion(obj, replace(item, orphans=True) if policy == "Orphan" else item, policy, user)
