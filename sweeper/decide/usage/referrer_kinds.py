"""Which kinds can refer to which, and so must be listed to find an object's referrers."""

from typing import NamedTuple

from sweeper.config import add_ons
from sweeper.decide.cascade.owners import outline
from sweeper.decide.failed_reads import Purpose
from sweeper.decide.usage import built_in
from sweeper.decide.usage.summary import takes_inference
from sweeper.decide.usage.use import INFERABLE_KINDS, Origin
from sweeper.decide.world import World, cached
from sweeper.model.lookup import Projection, Query
from sweeper.model.objects import field
from sweeper.model.resources import API_SERVICES, Resource

_AGGREGATED = Projection(
    "aggregated", lambda service: outline(service) if field(service.body, "spec.service") else None
)


class Question(NamedTuple):
    """Which references to look for."""

    origins: frozenset[Origin]
    indirect: bool = False
    """The target has not expired itself, but is in the cascade of something that has."""


class ReferrerKind(NamedTuple):
    """Objects of `referrer` can refer to the target."""

    referrer: Resource
    origin: Origin
    local: bool
    """They can do so only within their own namespace."""
    purpose: Purpose
    """What it means if they cannot be listed."""


@cached
def enabled_origins(world: World) -> frozenset[Origin]:
    """The references that the config lets hold an object."""
    if not world.config.builtin_references:
        return frozenset(["config"])
    return frozenset(["config", "built-in", "inferred"] if world.config.infer_references else ["config", "built-in"])


@cached
def referable_kinds(world: World) -> frozenset[Resource]:
    """The kinds that something can refer to. Add-ons and inference name no kinds beyond the built-in ones."""
    names = built_in.REFERRERS if world.config.builtin_references else ()
    declared = (reference.target for reference in world.config.references)
    return frozenset([*filter(None, map(world.catalog.get, names)), *declared])


@cached
def referrer_kinds(world: World, target: Resource, question: Question) -> list[ReferrerKind]:
    essential = Purpose.REFERRERS if question.indirect else Purpose.ESSENTIAL_REFERRERS
    found = []
    if "built-in" in question.origins and target.name in built_in.REFERRERS:
        for name in built_in.REFERRERS[target.name]:
            if kind := add_ons.served(name, world.catalog):
                # Nothing runs from a PodTemplate, and the stock admin and edit roles may not list them.
                is_essential = name in built_in.ESSENTIAL.get(target.name, ()) and name != "podtemplates"
                purpose = essential if is_essential else Purpose.REFERRERS
                found.append(ReferrerKind(kind, "built-in", target.namespaced and kind.namespaced, purpose))
        for reference in add_ons.references(world.catalog):
            if reference.target == target:
                found.append(ReferrerKind(reference.referrer, "built-in", reference.is_local, Purpose.REFERRERS))
    for reference in world.config.references:
        if reference.target == target:
            found.append(ReferrerKind(reference.referrer, "config", reference.is_local, essential))
    if "inferred" in question.origins and target.name in INFERABLE_KINDS.values():
        found += [ReferrerKind(kind, "inferred", False, Purpose.REFERRERS) for kind in _kinds_for_inference(world)]
    return list(dict.fromkeys(found))


@cached
def _kinds_for_inference(world: World) -> list[Resource]:
    """The custom kinds that CRDs define. An aggregated API may be slow, and often only shows other objects again."""
    kinds = [kind for kind in world.catalog.sweepable if takes_inference(kind)]
    # If this list fails, every custom kind is read, which can only find more references.
    api_services = filter(None, [world.catalog.get(API_SERVICES)] if kinds else [])
    queries = [Query(kind, full=True, projection=_AGGREGATED, optional=True) for kind in api_services]
    aggregated = {service.name for service in world.read_all(queries).objects}
    kinds = [kind for kind in kinds if f"{kind.version}.{kind.group}" not in aggregated]
    stale = world.read_all([Query(kind, optional=True) for kind in kinds if kind.stale])
    down = {failure.resource for failure in stale.failures if failure.is_outage}
    return [kind for kind in kinds if kind not in down]
