"""Keeps a ConditionalTTL's status in step with its verdict, and removes the teardown's finalizers if it is not due."""

from collections.abc import Iterator

from sweeper.decide.conditional import status
from sweeper.decide.conditional.evaluation import NotEvaluated, Retried
from sweeper.decide.conditional.teardown import Disarmed
from sweeper.decide.parts import Editor
from sweeper.decide.world import World
from sweeper.model import disclosure
from sweeper.model.objects import field
from sweeper.model.verdict import Edit, Verdict

_NOT_EXPIRED = ("NotExpired", "Waiting for resource to expire")


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj, item, finding = verdict.obj, verdict.item, verdict.finding
    if not item or item.source != "conditionalttl" or verdict.removal or isinstance(finding, NotEvaluated):
        return
    if obj.terminating_since and not isinstance(finding, Disarmed):
        return
    # A manifest that has never been applied has no status to bring up to date.
    if not obj.terminating_since and obj.resource.has_status and obj.uid:
        # VTEX has no reason for a running notice, so that is shown as not expired too.
        told = disclosure.of_finding(finding, obj.home) if finding else item.message
        reason, message = _NOT_EXPIRED if item.state == "pending" else (item.reason, told)
        wanted = status.conditions(obj, world.now, reason, message, evaluated=isinstance(finding, Retried))
        recorded = field(obj.body, "status.evaluationTime") or field(obj.body, "status.targets")
        if recorded or set(wanted) != set(status.read(obj).conditions):
            yield Edit("status", reason, status=status.patch(wanted), calls_off=bool(recorded))
    if finalizers := status.own_finalizers(obj):
        yield Edit("removeFinalizer", ", ".join(finalizers), remove_finalizers=finalizers, calls_off=True)


EDITOR = Editor(edits=edits)
