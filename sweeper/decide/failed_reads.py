"""Checks that could not be made. They are reported, and hold only with `protect.along: strict`."""

from collections.abc import Iterable

from sweeper.decide.world import World, cached
from sweeper.model.lookup import Unknown
from sweeper.model.report import Unchecked
from sweeper.model.resources import Resource

_AT_STAKE = {
    "dependents": "a delete may take such objects along unseen",
    "extension": "a Namespace may be deleted although its ConfigMap sweeper-extension extends it",
    "owners": "a TTL that was copied from such an object is not recognised",
    "references": "what such objects use may be deleted",
}


def excuse(world: World, check: str, unread: Iterable[tuple[Resource, Unknown]]) -> list[tuple[Resource, Unknown]]:
    """Reports the kinds that a check could not read as unchecked. Returns those that must hold the removal."""
    return _excuse(world, check, frozenset(unread))


@cached
def _excuse(world: World, check: str, unread: frozenset[tuple[Resource, Unknown]]) -> list[tuple[Resource, Unknown]]:
    holding = []
    for resource, answer in sorted(unread, key=lambda it: (it[0].name, it[1].message)):
        if world.config.protect.along == "strict" and not world.config.protect.ignores(resource):
            holding.append((resource, answer))
            continue
        # A refusal names its namespace, which would give an entry for each.
        cause = f"no right to read {resource.name}" if answer.reason == "Forbidden" else answer.message
        world.unchecked.add(Unchecked(resource.name, check, f"{cause}, so {_AT_STAKE[check]}"))
    return holding
