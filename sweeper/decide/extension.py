"""A ConfigMap inside a Namespace can move its deadline, for owners who may not patch the Namespace itself."""

from contextlib import suppress
from datetime import datetime, timedelta

from sweeper.decide.expiry import annotated_time, require_well_placed
from sweeper.decide.failed_reads import Purpose, ask_or_hold
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import CONFIG_MAPS, Catalog
from sweeper.model.verdict import Finding

NAME = "sweeper-extension"


def config_map_of(namespace: Object, catalog: Catalog) -> Object:
    """The ConfigMap that would extend this Namespace. It is only a name, and may not exist."""
    return Object(catalog.named(CONFIG_MAPS), namespace.name, NAME)


def is_extension(obj: Object) -> bool:
    return obj.name == NAME and obj.resource.name == CONFIG_MAPS


def if_near(obj: Object, world: World, deadline: datetime, warn_before: timedelta) -> datetime:
    """The deadline after any extension. A pass looks for one only when it would warn about or delete the Namespace."""
    if obj.is_namespace and deadline - world.now <= warn_before:
        return max(deadline, extended_until(obj, world) or deadline)
    return deadline


def as_shown(obj: Object, world: World, deadline: datetime) -> datetime:
    """The deadline after any extension, however far off it is. No decision rests on this, so a failure is ignored."""
    everywhere = _by_namespace(world)
    found = world.ask(_query(obj, world)) if isinstance(everywhere, Unknown) else everywhere.get(obj.name, ())
    with suppress(Finding):
        return deadline if isinstance(found, Unknown) else max([deadline, *filter(None, map(_time_in, found))])
    return deadline


@cached
def _by_namespace(world: World) -> dict[str, list[Object]] | Unknown:
    """One request serves all the Namespaces, which is all that a quiet pass pays."""
    found = world.ask(Query(world.catalog.named(CONFIG_MAPS), None, NAME, optional=True))
    return found if isinstance(found, Unknown) else {config_map.namespace: [config_map] for config_map in found}


def extended_until(obj: Object, world: World) -> datetime | None:
    """The time to which its ConfigMap extends a Namespace. Raises a Finding if that cannot be read."""
    if not obj.is_namespace or obj.terminating_since:
        return None
    wanted = config_map_of(obj, world.catalog)
    found = ask_or_hold(world, Purpose.EXTENSION, _query(obj, world), f"{wanted} may extend it")
    try:
        return _time_in(found[0]) if found else None
    except Finding as finding:
        raise finding.prefixed(f"on {wanted},", [wanted]) from None


def _query(namespace: Object, world: World) -> Query:
    return Query(world.catalog.named(CONFIG_MAPS), namespace.name, NAME, optional=True)


def _time_in(config_map: Object) -> datetime | None:
    require_well_placed(config_map)
    return annotated_time(config_map, keys.KEEP_UNTIL)
