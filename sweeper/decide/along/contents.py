"""What Kubernetes deletes along with a Namespace or a CRD."""

from sweeper.decide.world import World
from sweeper.model.objects import Object
from sweeper.model.resources import CRDS, Resource


def contents(obj: Object, world: World) -> list[tuple[Resource, str | None]]:
    """The resources inside, each with the namespace to look in."""
    if obj.is_namespace:
        return [(resource, obj.name) for resource in world.catalog.sweepable if resource.namespaced]
    if obj.resource.name == CRDS and (defined := world.catalog.get(obj.name)):
        return [(defined, None)]
    return []
