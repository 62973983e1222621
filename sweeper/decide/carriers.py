"""What may take an object along, whatever its own deadline says."""

from contextlib import suppress
from datetime import datetime

from sweeper.decide.claim import postponed
from sweeper.decide.conditional import spec
from sweeper.decide.jobs import SWEEP
from sweeper.decide.judge import claim_on, judge
from sweeper.decide.sources import conditional_ttl
from sweeper.decide.world import World
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from sweeper.model.plan import Finding, Verdict


def namespace_deadline(obj: Object, world: World) -> datetime | None:
    if obj.namespace and (namespace := world.readable_namespace(obj.namespace, full=True)):
        with suppress(Finding):
            if claim := claim_on(namespace, SWEEP, world):
                return postponed(namespace, world, claim.deadline)
    return None


def teardowns_of(obj: Object, world: World) -> list[Verdict]:
    """The verdicts on the ConditionalTTLs of its namespace that name it as a target to delete."""
    answers = world.ask_all(conditional_ttl.searches(world)) if obj.namespace else []
    listed = [it for answer in answers if not isinstance(answer, Unknown) for it in answer]
    return [judge(it, SWEEP, world) for it in listed if it.key != obj.key and _targets(it, obj, world)]


def _targets(conditional: Object, obj: Object, world: World) -> bool:
    try:
        lookups = spec.check(conditional, world).lookups
    except Finding:
        return False
    return any(
        query.resource.name == obj.resource.name
        and query.name in (None, obj.name)
        and query.selector.matches(obj.labels)
        for target, query in lookups
        if query and target.delete
    )
