"""Objects that no one made by hand."""

from sweeper.config.expression import ExpressionError
from sweeper.decide.cascade.owners import live_owner
from sweeper.decide.world import World
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object

_IN_EVERY_NAMESPACE = {("configmaps", "kube-root-ca.crt"), ("serviceaccounts", "default")}
_API_SERVICE = ("services", "endpointslices.discovery.k8s.io")


def made_by_kubernetes(obj: Object) -> bool:
    """Whether Kubernetes made it, and would make it again."""
    kind = obj.resource.name
    return (
        (kind, obj.name) in _IN_EVERY_NAMESPACE
        or kind == "endpoints"
        or (kind in _API_SERVICE and (obj.namespace, obj.name) == ("default", "kubernetes"))
    )


def has_live_owner(obj: Object, world: World, *, controller: bool = False) -> bool:
    """With `controller`, only that owner counts. Raises ExpressionError if it cannot be told."""
    doubt = None
    for owner in obj.owners:
        found = live_owner(owner, obj.namespace, world) if owner.controller or not controller else None
        if isinstance(found, Unknown):
            doubt = ExpressionError(f"its owner may be alive: {found.message}")
        elif found:
            return True
    if doubt:
        raise doubt
    return False
