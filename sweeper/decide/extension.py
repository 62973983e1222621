"""A ConfigMap inside a Namespace can move its deadline, for owners who may not patch the Namespace itself."""

from datetime import datetime

from sweeper.decide.expiry import annotated_time, require_well_placed
from sweeper.decide.failed_reads import Read, ask_or_hold
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.resources import Catalog
from sweeper.model.verdict import Finding

NAME = "sweeper-extension"


def config_map_of(namespace: Object, catalog: Catalog) -> Object:
    """The ConfigMap that would extend this Namespace. It is only a name, and may not exist."""
    return Object(catalog.named("configmaps"), namespace.name, NAME)


def if_near(obj: Object, world: World, deadline: datetime | None) -> datetime | None:
    """The deadline after any extension. A pass looks for one only once the Namespace is expired or within warning."""
    if not (deadline and obj.is_namespace):
        return deadline
    notice = world.config.warn_before
    is_near = deadline <= world.now or (notice and deadline - world.now <= notice.delta)
    return max(deadline, extended_until(obj, world) or deadline) if is_near else deadline


def extended_until(obj: Object, world: World) -> datetime | None:
    """The time to which its ConfigMap extends a Namespace. Raises a Finding if that cannot be read."""
    if not obj.is_namespace or obj.terminating_since:
        return None
    wanted = config_map_of(obj, world.catalog)
    query = Query(wanted.resource, wanted.namespace, wanted.name, optional=True)
    found = ask_or_hold(world, Read.EXTENSION, query, f"{wanted} may extend it")
    try:
        for config_map in found:
            require_well_placed(config_map)
            return annotated_time(config_map, keys.KEEP_UNTIL)
    except Finding as finding:
        raise finding.prefixed(f"on {wanted},") from None
    return None
