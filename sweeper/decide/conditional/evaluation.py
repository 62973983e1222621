"""Resolves an expired ConditionalTTL's targets and evaluates its conditions."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from sweeper import cel
from sweeper.decide.conditional import status
from sweeper.decide.conditional.spec import Checked, target_error
from sweeper.decide.world import World
from sweeper.model.conditional_ttl import Target
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Json, Object, describe, field
from sweeper.model.plan import Finding
from sweeper.model.resources import SECRETS
from sweeper.model.text import quoted
from sweeper.model.times import after, rfc3339

_EVERY_PASS = timedelta(minutes=1)
_RATION = 100_000  # steps: enough for an ordinary condition, and over in milliseconds


class NotEvaluated(Finding):
    """The status still holds the last evaluation's result."""


class Retried(Finding):
    """The result of an evaluation that is not repeated until `retry.period` has passed."""


class Resolved(NamedTuple):
    target: Target
    query: Query
    objects: Sequence[Object]
    state: Json
    """What a condition sees: the object, or a list object."""


def require_conditions_met(obj: Object, checked: Checked, world: World) -> list[Resolved]:
    """Raises the Finding that says why they are not."""
    if not world.settings.evaluate:
        raise NotEvaluated(
            "waiting", "NotEvaluated", "its conditions need live state; --evaluate tries them on the files"
        )
    _require_retry_due(obj, checked, world)
    waiting = Retried if checked.retry_period > _EVERY_PASS else Finding
    resolved = resolve(checked, world, waiting)
    variables, met = variables_of(resolved), True
    budget = cel.Budget(_RATION) if world.settings.rationed else cel.Budget()
    for number, program in enumerate(checked.programs):
        try:
            result = program.evaluate(variables, world.now, budget)
        except cel.EvalError as error:
            if world.settings.rationed and budget.steps < 0:
                spent = "the conditions in its namespace have used up their share of this pass"
                raise NotEvaluated("waiting", "NotEvaluated", spent) from None
            message = f"Error evaluating condition {number}: {safe_error(error, resolved)}"
            raise waiting("waiting", "ConditionEvaluationError", message) from None
        if not isinstance(result, bool):
            raise Finding("invalid", "ConditionResultNotBoolean", f"Condition {number} result is not a boolean value")
        met &= result
    if not met:
        raise waiting("waiting", "WaitingForConditions", "Waiting for conditions to be met")
    return resolved


def resolve(checked: Checked, world: World, waiting: type[Finding] = Finding) -> list[Resolved]:
    world.ask_all(query for _, query in checked.lookups if query)
    resolved = []
    for target, query in checked.lookups:
        reference = target.reference
        if query is None:
            problem = f"the cluster has no kind {quoted(reference.kind)} in {quoted(reference.api_version)}"
            raise waiting("waiting", "TargetResolveError", target_error(target.name, problem))
        if isinstance(found := world.ask(query), Unknown):  # not an evaluation, so the next pass tries again
            raise Finding("waiting", "TargetResolveError", target_error(target.name, found.message))
        if query.name and not found:
            problem = f"{describe(query.resource.kind, query.namespace, query.name)} not found"
            raise waiting("waiting", "TargetResolveError", target_error(target.name, problem))
        as_list = {"apiVersion": query.resource.api_version, "kind": f"{query.resource.kind}List", "metadata": {}}
        state = found[0].body if query.name else as_list | {"items": [obj.body for obj in found]}
        resolved.append(Resolved(target, query, found, state))
    return resolved


def variables_of(resolved: Sequence[Resolved]) -> dict[str, Json]:
    return {it.target.name: it.state for it in resolved if it.target.include_when_evaluating}


def safe_error(error: cel.CelError, resolved: Sequence[Resolved]) -> str:
    included = (obj for it in resolved if it.target.include_when_evaluating for obj in it.objects)
    return error.redacted if any(obj.resource.name == SECRETS for obj in included) else str(error)


def _require_retry_due(obj: Object, checked: Checked, world: World) -> None:
    if world.settings.ignore_retry or world.settings.offline or checked.retry_period <= _EVERY_PASS:
        return
    current = status.read(obj)
    ready, last = current.condition("Ready"), current.condition("Evaluated")
    if (
        not (ready and last)
        or status.is_armed(obj)
        or last.observed_generation != field(obj.body, "metadata.generation")
    ):
        return
    if last.last_transition_time <= world.now < (due := after(last.last_transition_time, checked.retry_period)):
        raise NotEvaluated("waiting", ready.reason, f"{ready.message}; next evaluation at {rfc3339(due)}")
