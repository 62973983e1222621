"""The guards for what an owner has asked to keep, with the label sweeper/keep or the annotation sweeper/keep-until."""

from sweeper.decide import extension
from sweeper.decide.cascade.dependents import contents, labelled_query
from sweeper.decide.expiry import kept_until, require_well_placed
from sweeper.decide.failed_reads import Found
from sweeper.decide.guards.guard import ANY_ROLE, NAMED, Guard, each_object
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import NAMESPACES
from sweeper.model.selector import Requirement, Selector
from sweeper.model.text import some
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Finding

NAME = "Keep"
KEPT = Selector([Requirement(keys.KEEP), Requirement(keys.KEEP, "NotIn", ("false",))])


def hold(obj: Object, world: World) -> Finding | None:
    """Hold an object if it, its Namespace or one of its contents has the label. `unreadable` covers failed lookups."""
    if obj.is_kept:
        return Finding("held", NAME, f"it is labelled {keys.KEEP}")
    if obj.namespace and namespace_is_kept(world, obj.namespace) is True:
        return Finding("held", NAME, f"its Namespace is labelled {keys.KEEP}")
    if kept := kept_contents(obj, world).objects:
        return Finding("held", NAME, f"it contains {some(sorted(map(str, kept)))}, labelled {keys.KEEP}")
    return None


def kept_contents(obj: Object, world: World) -> Found[Object]:
    return contents(obj, world, world.catalog.sweepable_set, KEPT, optional=False)


@cached
def namespace_is_kept(world: World, name: str) -> bool | Unknown:
    namespaces = world.catalog.named(NAMESPACES)
    # A Role can grant `get` on its own Namespace, but never `list`.
    by_name = world.scope.namespaces is not None and is_path_segment(name)
    query = Query(namespaces, name=name) if by_name else labelled_query(namespaces, None, KEPT, optional=False)
    answer = world.ask(query)
    return answer if isinstance(answer, Unknown) else any(found.name == name and found.is_kept for found in answer)


def _extended(obj: Object, world: World) -> Finding | None:
    try:
        if (until := kept_until(obj)) and world.now < until:
            return Finding("held", NAME, f"its {keys.KEEP_UNTIL} is {rfc3339(until)}")
        if (until := extension.extended_until(obj, world)) and world.now < until:
            return Finding("held", NAME, f"the {keys.KEEP_UNTIL} of its ConfigMap {extension.NAME} is {rfc3339(until)}")
    except Finding as unreadable:
        return unreadable
    return None


def _misplaced(obj: Object, world: World) -> Finding | None:
    try:
        require_well_placed(obj)
    except Finding as misplaced:
        return misplaced
    return None


LABEL = Guard(
    name=NAME,
    hold=each_object(hold),
    applies_to=ANY_ROLE,
    lasting=True,
    advice={NAME: f"It goes once the {keys.KEEP} label or the {keys.KEEP_UNTIL} annotation named above is removed."},
)
# No list can select by annotation, so these two do not see dependents or contents.
# On the expired object itself, the annotation moves the deadline, and a misplaced marker makes the item invalid.
KEEP_UNTIL = Guard(name=NAME, hold=each_object(_extended), applies_to=NAMED - {"expired"}, advice={})
MISPLACED = Guard(name=NAME, hold=each_object(_misplaced), applies_to=NAMED - {"expired", "resumed"}, advice={})
