"""Holds what Keep or Protected might hold, had their lookups succeeded."""

from collections.abc import Sequence

from sweeper.decide.guards import keep, protected
from sweeper.decide.parts import Guard
from sweeper.decide.world import World
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import NAMESPACES, Resource
from sweeper.model.text import some
from sweeper.model.verdict import Finding

NAME = "KeepUnknown"


def hold(obj: Object, world: World) -> Finding | None:
    unread = failures(obj, world)
    return finding(unread) if unread else None


def failures(obj: Object, world: World) -> list[tuple[Resource, Unknown]]:
    """The lookups of Keep and Protected that failed, and that the config does not excuse."""
    failed: list[tuple[Resource, Unknown]] = []
    if obj.namespace and isinstance(kept := keep.namespace_is_kept(world, obj.namespace), Unknown):
        # Someone with only a Role usually may not read their own Namespace, and must still be able to sweep it.
        excused = kept.reason == "Forbidden" and obj.namespace in (world.scope.namespaces or ())
        if not excused:
            failed.append((world.catalog.named(NAMESPACES), kept))
    if queries := keep.inside(obj, world):
        queries += protected.inside(obj, world)
        answers = zip(queries, world.ask_all(queries), strict=True)
        failed += [(query.resource, answer) for query, answer in answers if isinstance(answer, Unknown)]
    return [failure for failure in failed if not world.config.protect.ignores(failure[0])]


def finding(failures: Sequence[tuple[Resource, Unknown]]) -> Finding:
    names = sorted({resource.name if resource.plural else f"*.{resource.group}" for resource, _ in failures})
    return Finding(
        "held",
        NAME,
        f"something among {some(names)} may have to be kept: {failures[0][1].message}; "
        "make them readable, or list them in protect.ignoreUnreadable",
    )


GUARD = Guard(name=NAME, hold=hold, advice={NAME: "It goes once the lookup named above succeeds."}, lasting=False)
