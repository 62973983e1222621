"""Tells each `notify` receiver what is about to expire, what was deleted and what failed."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

import msgspec

from sweeper.config.notify import Notify
from sweeper.model.errors import UsageError, WriteFailed
from sweeper.model.plan import Gaps
from sweeper.model.report import Item
from sweeper.model.times import rfc3339
from sweeper.model.verdict import InUse, Verdict
from sweeper.outside import slack
from sweeper.outside.deadline import Deadline
from sweeper.outside.parallel import Workers
from sweeper.outside.webhooks import Post, cloud_event
from sweeper.sweep.fold import Standing
from sweeper.sweep.gate import Gate
from sweeper.sweep.outcomes import Outcomes
from sweeper.sweep.steps.events import Event, Events
from sweeper.sweep.steps.warnings import OwedWarning

log = logging.getLogger(__name__)


class NotifyStep:
    def __init__(
        self,
        gate: Gate,
        outcomes: Outcomes,
        events: Events,
        receivers: Sequence[Notify],
        context: str,
        workers: Workers,
        last_post: Deadline,
    ) -> None:
        """No post starts after `last_post`, which leaves time to record the delivery."""
        self._gate, self._outcomes, self._events, self._receivers = gate, outcomes, events, receivers
        self._context, self._workers, self._last_post = context, workers, last_post

    def __call__(self, standing: Standing, now: datetime) -> None:
        staying = [verdict for key, verdict in standing.verdicts.items() if not standing.is_deleted(key)]
        audience = frozenset(entry.receiver for entry in self._receivers if "warning" in entry.events)
        warnings = [
            OwedWarning(verdict, edit, audience, self._gate, self._outcomes)
            for verdict in staying
            for edit in verdict.edits
            if edit.warning and self._gate.allows(verdict, edit)
        ]
        warnings.sort(key=lambda it: it.warning.deadline)
        results = sorted(standing.results.values(), key=lambda item: item.order)
        # Each receiver has a thread of its own, so that a slow one delays no other.
        jobs: list[Callable[[], object]] = [
            partial(self._deliver, it, warnings, results, now) for it in self._receivers
        ]
        jobs.append(partial(self._workers.each, OwedWarning.record, [it for it in warnings if not it.lacking]))
        jobs.append(partial(self._events.post_new, list(_events(staying, warnings)), self._workers))
        self._workers._replace(threads=len(jobs)).each(lambda job: job(), jobs)

    def _deliver(self, entry: Notify, warnings: Sequence[OwedWarning], results: Sequence[Item], now: datetime) -> None:
        owed = [it for it in warnings if entry.receiver in it.lacking and "warning" in entry.events]
        sent = 0
        for post, carried in self._posts(entry, owed, [item for item in results if item.state in entry.events], now):
            if not self._last_post.remaining:
                self._outcomes.add(Gaps(unfinished="the timeout left too little time to send every notice"))
                return
            try:
                self._gate.send_to_webhook(entry, post)
            except (WriteFailed, UsageError) as error:
                log.warning(problem := f"the {entry.format} webhook in {entry.url_from_env} failed: {error}")
                for warning in owed[sent:]:
                    warning.failed(f"{problem}; the next pass tries again")
                return
            self._workers.each(lambda it: it.delivered_to(entry.receiver), owed[sent : sent + carried])
            sent += carried

    def _posts(
        self, entry: Notify, owed: Sequence[OwedWarning], items: Sequence[Item], now: datetime
    ) -> Iterator[tuple[Post, int]]:
        """Each post, with the number of warnings that it carries."""
        warnings = [it.warning for it in owed]
        if entry.format == "cloudevents":
            yield from (
                (_cloud_event("warning", it.item, now, owner=it.owner, extend=it.command), 1) for it in warnings
            )
            yield from ((_cloud_event(item.state, item, now), 0) for item in items)
        elif warnings or items:
            deleted, failed = ([item for item in items if item.state == state] for state in ("deleted", "failed"))
            yield slack.digest(self._context, now, warnings, deleted, failed)


def _events(staying: Sequence[Verdict], warnings: Sequence[OwedWarning]) -> Iterator[Event]:
    for verdict in staying:
        if isinstance(finding := verdict.finding, InUse):
            uids = " ".join(sorted(key.rpartition("/")[2] for key in finding.referrers))
            yield Event(verdict.obj, "ResourceReferenced", f"Not deleted: {finding.message}", uids, warning=True)
    for it in warnings:
        deadline = rfc3339(it.warning.deadline)
        message = f"{it.warning.item} expires at {deadline}. To postpone: {it.warning.command}"
        yield Event(it.obj, "ExpiringSoon", message, deadline, warning=True)


def _cloud_event(kind: str, item: Item, now: datetime, **more: str | None) -> Post:
    # A repeat of the same news has the same id, so that a receiver can drop it.
    event_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{kind} {item.uid} {item.expires_at} {item.reason}")
    name = "/".join(filter(None, (item.namespace, item.release or item.name)))
    return cloud_event(
        f"sweeper.{kind}", "sweeper", str(event_id), now, msgspec.to_builtins(item) | {"object": name} | more
    )
