"""The guards for a removal whose lookups have failed: those of `Keep` and `Protected`, its owner or the policy."""

from collections.abc import Sequence

from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards import keep, protected
from sweeper.decide.guards.guard import ANY_ROLE, FOUND, NAMED, Guard, each_object, for_root, nothing_more
from sweeper.decide.ownership import doubt_about_owner
from sweeper.decide.world import World
from sweeper.model.lookup import Failure, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS, NAMESPACES, Resource
from sweeper.model.verdict import Finding

NAME = "KeepUnknown"
# Most who may not read the policy may read other ConfigMaps, so neither a message nor a consent is about all of them.
_POLICIES = Resource("v1", "configmaps in kube-public", "ConfigMap")


def _failed_lookups(obj: Object, world: World) -> tuple[Purpose, frozenset[Failure]]:
    """The failed lookups of the object's Namespace or, if it has no Namespace, of its contents."""
    if obj.namespace and isinstance(kept := keep.namespace_is_kept(world, obj.namespace), Unknown):
        purpose = Purpose.NAMESPACE if obj.namespace in (world.scope.namespaces or ()) else Purpose.CONTENTS
        return purpose, frozenset([Failure(world.catalog.named(NAMESPACES), kept)])
    if obj.namespace:
        return Purpose.CONTENTS, frozenset()
    return Purpose.CONTENTS, keep.kept_contents(obj, world).failures | protected.protected_contents(obj, world).failures


def _on_named(obj: Object, world: World) -> Finding | None:
    purpose, failures = _failed_lookups(obj, world)
    return hold_for(world, purpose, failures) if failures else None


def _on_found(obj: Object, world: World) -> Finding | None:
    """A refusal that would hold a named object is only a gap in the search, when the object is further down."""
    return hold_for(world, Purpose.DEPENDENTS, _failed_lookups(obj, world)[1])


def _on_cascade(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    """An aggregated API that is down holds only the removals that lose the most: those of Namespaces and claims."""
    for node, doubt in cascade.doubts:
        return for_root(doubt, node)
    if not cascade.failures:
        return None
    loses_little = not any(node.obj.resource.name in (NAMESPACES, CLAIMS) for node in nodes)
    return hold_for(world, Purpose.DEPENDENTS, cascade.failures, despite_outages=loses_little)


def _on_owner(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    return doubt_about_owner(cascade.root.obj, world)


def _on_policy(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    if not (cause := world.settings.unknown_policy) or cause.reason == "Unevaluated":
        return None
    return hold_for(world, Purpose.POLICY, [Failure(_POLICIES, cause)], "a CronJob's published policy may protect it")


NAMED_OBJECTS = Guard(
    name=NAME,
    hold=each_object(_on_named),
    applies_to=NAMED,
    advice={NAME: "It goes once the doubt above is cleared up."},
)
FOUND_OBJECTS = Guard(name=NAME, hold=each_object(_on_found), applies_to=FOUND, looks_for=nothing_more, advice={})
OWNER = Guard(name=NAME, hold=_on_owner, applies_to=NAMED, needs_whole_cascade=True, advice={})
POLICY = Guard(name=NAME, hold=_on_policy, applies_to=NAMED, needs_whole_cascade=True, advice={})
CASCADE = Guard(
    name=NAME, hold=_on_cascade, applies_to=ANY_ROLE, looks_for=nothing_more, needs_whole_cascade=True, advice={}
)
