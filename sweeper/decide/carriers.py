"""What may take an object along, whatever its own deadline says."""

from contextlib import suppress
from datetime import datetime

from sweeper.decide.claim import postponed
from sweeper.decide.jobs import SWEEP
from sweeper.decide.judge import claim_on, judge
from sweeper.decide.world import World
from sweeper.model.objects import Object
from sweeper.model.verdict import Finding, Verdict


def namespace_deadline(obj: Object, world: World) -> datetime | None:
    if obj.namespace and (namespace := world.readable_namespace(obj.namespace, full=True)):
        with suppress(Finding):
            if claim := claim_on(namespace, SWEEP, world):
                return postponed(namespace, world, claim.deadline)
    return None


def teardowns_of(obj: Object, world: World) -> list[Verdict]:
    """The verdicts on the objects whose removal names this one."""
    return [judge(it, SWEEP, world) for source in SWEEP.sources for it in source.carriers(obj, world)]
