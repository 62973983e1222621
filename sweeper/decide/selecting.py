"""Which objects an entry of `rules` or `holds` is about, by their kind and their labels."""

from sweeper.config.rules import Rule
from sweeper.config.selection import ALL_KINDS, HELM, Selection
from sweeper.decide.expressions import NAME_LABEL, namespace_of
from sweeper.decide.world import World, cached
from sweeper.model.bookkeeping import labels_for_rules
from sweeper.model.helm import RECORDS
from sweeper.model.objects import Object
from sweeper.model.resources import SECRETS, Resource
from sweeper.model.selector import Selector


@cached
def kinds_of(world: World, entry: Selection) -> list[Resource]:
    if entry.names(ALL_KINDS):
        return namespaced_kinds(world)
    return [world.catalog.named(SECRETS)] if entry.names(HELM) else entry.served


def namespaced_kinds(world: World) -> list[Resource]:
    """What "*" stands for."""
    return [kind for kind in world.catalog.without_events if kind.namespaced]


@cached
def selector_of(world: World, entry: Selection) -> Selector:
    return entry.selector & RECORDS if entry.names(HELM) else entry.selector


def in_selected_namespace(entry: Selection, obj: Object, world: World) -> bool:
    """A Namespace counts as being in itself. Raises ExpressionError if the Namespace cannot be read."""
    if not entry.namespace_selector.text:
        return True
    if not (obj.resource.namespaced or obj.is_namespace):
        return False
    namespace = namespace_of(obj, world)
    labels = labels_for_rules(namespace) if isinstance(entry, Rule) else namespace.labels
    return entry.namespace_selector.matches({NAME_LABEL: namespace.name} | labels)  # Files lack that label.
