"""Events about objects that stay. One that the cluster still holds is not written again."""

from typing import NamedTuple

from sweeper.decide.world import MANY_NAMESPACES
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.selector import Requirement, Selector
from sweeper.model.times import rfc3339
from sweeper.model.verdict import InUse
from sweeper.outside.parallel import each
from sweeper.sweep.gate import EVENT_REASON, Gate, event_name, event_namespace
from sweeper.sweep.sweep import Sweep

_OURS = Selector([Requirement(EVENT_REASON, "In", ("ResourceReferenced", "ExpiringSoon"))])


class _Notice(NamedTuple):
    obj: Object
    reason: str
    message: str
    about: str


def post_notices(sweep: Sweep, gate: Gate) -> None:
    events = gate.cluster.catalog.get("events")
    if not (gate.events and events and (notices := _notices(sweep))):
        return
    lists = [
        Query(events, namespace, selector=_OURS, widen_at=MANY_NAMESPACES, optional=True)
        for namespace in {event_namespace(notice.obj) for notice in notices}
    ]
    answers = sweep.gatherer.settle(lambda world: world.ask_all(lists))
    posted = {event.name for answer in answers if not isinstance(answer, Unknown) for event in answer}
    new = [it for it in notices if event_name(it.obj, it.reason, it.about) not in posted]
    api, now = gate.cluster.api, sweep.gatherer.now
    each(
        lambda it: gate.event(it.obj, now, it.reason, it.message, it.about, warning=True),
        new,
        api.concurrency,
        api.deadline,
    )


def _notices(sweep: Sweep) -> list[_Notice]:
    notices = []
    for key, verdict in sweep.ledger.verdicts.items():
        if sweep.ledger.is_deleted(key):
            continue
        if isinstance(finding := verdict.finding, InUse):
            referrers = " ".join(sorted(finding.referrers))
            notices.append(_Notice(verdict.obj, "ResourceReferenced", f"Not deleted: {finding.message}", referrers))
        for warning in (edit.warning for edit in sweep.edits(verdict) if edit.warning):
            deadline = rfc3339(warning.deadline)
            message = f"{warning.item} expires at {deadline}. To postpone: {warning.command}"
            notices.append(_Notice(verdict.obj, "ExpiringSoon", message, deadline))
    return notices
