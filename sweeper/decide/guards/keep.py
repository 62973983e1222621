"""Holds what is labelled sweeper/keep, what is in a Namespace so labelled, and what contains such an object."""

from sweeper.decide.cascade.dependents import contents, kept_query
from sweeper.decide.parts import Guard
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import NAMESPACES
from sweeper.model.text import some
from sweeper.model.verdict import Finding

NAME = "Keep"


def hold(obj: Object, world: World) -> Finding | None:
    if obj.is_kept:
        return Finding("held", NAME, f"it is labelled {keys.KEEP}")
    if obj.namespace and namespace_is_kept(world, obj.namespace) is True:
        return Finding("held", NAME, f"its Namespace is labelled {keys.KEEP}")
    if queries := inside(obj, world):
        answers = [answer for answer in world.ask_all(queries) if not isinstance(answer, Unknown)]
        if kept := sorted(str(found) for answer in answers for found in answer):
            return Finding("held", NAME, f"it contains {some(kept)}, labelled {keys.KEEP}")
    return None


def inside(obj: Object, world: World) -> list[Query]:
    return [kept_query(resource, namespace) for resource, namespace in contents(obj, world)]


@cached
def namespace_is_kept(world: World, name: str) -> bool | Unknown:
    namespaces = world.catalog.named(NAMESPACES)
    # A Role can grant `get` on its own Namespace, but never `list`.
    by_name = world.scope.namespaces is not None and is_path_segment(name)
    answer = world.ask(Query(namespaces, name=name) if by_name else kept_query(namespaces, None))
    return answer if isinstance(answer, Unknown) else any(it.name == name and it.is_kept for it in answer)


GUARD = Guard(
    name=NAME,
    hold=hold,
    advice={NAME: f"It goes once the {keys.KEEP} label or the {keys.KEEP_UNTIL} annotation named above is removed."},
    lasting=True,
)
