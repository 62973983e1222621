"""Tells each entry of `notify` what is about to expire, what was deleted and what failed."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import islice

from sweeper.config.notify import Notify
from sweeper.model.errors import UsageError, WriteFailed
from sweeper.model.plan import Gaps
from sweeper.model.report import Item
from sweeper.model.times import rfc3339
from sweeper.model.verdict import InUse, Verdict
from sweeper.notify.formats import notifier_for
from sweeper.notify.formats.notifier import News
from sweeper.notify.routing import Routes
from sweeper.notify.warnings import OwedWarning
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import Workers
from sweeper.system.webhooks import Rejected
from sweeper.writes.events import Event, Events
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes
from sweeper.writes.report_builder import ReportBuilder

log = logging.getLogger(__name__)

_MOST_REJECTIONS = 10  # in a row; by then it is the receiver that is broken, not the notices


class NotifyStep:
    def __init__(
        self,
        gate: Gate,
        outcomes: Outcomes,
        events: Events,
        routes: Routes,
        context: str,
        workers: Workers,
        last_post: Deadline,
    ) -> None:
        """No post starts after `last_post`, which leaves time to record the delivery."""
        self._gate, self._outcomes, self._events, self._routes = gate, outcomes, events, routes
        self._context, self._workers, self._last_post = context, workers, last_post

    def __call__(self, builder: ReportBuilder, now: datetime) -> None:
        staying = [verdict for key, verdict in builder.verdicts.items() if not builder.is_deleted(key)]
        warnings = sorted(self._owed(staying), key=lambda it: it.warning.deadline)
        items = builder.report(dry_run=False, cluster=None).items if self._routes.entries else []
        # Each entry has a thread of its own, so that a slow one delays no other.
        jobs: list[Callable[[], object]] = [
            partial(self._tell, number, warnings, items, now) for number in range(len(self._routes.entries))
        ]
        jobs.append(partial(self._workers.each, OwedWarning.record, [it for it in warnings if not it.lacking]))
        jobs.append(partial(self._events.post_new, list(_events(staying, warnings)), self._workers))
        self._workers._replace(threads=len(jobs)).each(lambda job: job(), jobs)

    def _owed(self, staying: Sequence[Verdict]) -> Iterator[OwedWarning]:
        for verdict in staying:
            for edit in verdict.edits:
                if edit.warning and self._gate.allows(verdict, edit):
                    key = verdict.obj.key
                    wanting, doubts = self._routes.wanting(key, "warning"), self._routes.doubts(key, "warning")
                    owed = OwedWarning(verdict, edit, frozenset({*wanting, *doubts}), self._gate, self._outcomes)
                    for receiver in owed.lacking.intersection(doubts):
                        owed.failed(doubts[receiver])
                    yield owed

    def _tell(self, number: int, warnings: Sequence[OwedWarning], items: Sequence[Item], now: datetime) -> None:
        entry = self._routes.entries[number]

        def wants(key: str, event: str) -> bool:
            return self._routes.wanting(key, event).get(entry.receiver) == number

        owed = [it for it in warnings if entry.receiver in it.lacking and wants(it.obj.key, "warning")]
        deleted, failed = (
            [item for item in items if item.state == state and wants(item.key, state)]
            for state in ("deleted", "failed")
        )
        if owed or deleted or failed:
            news = News(self._context, now, [it.warning for it in owed], deleted, failed, entry.mentions)
            self._deliver(entry, news, iter(owed))

    def _deliver(self, entry: Notify, news: News, owed: Iterator[OwedWarning]) -> None:
        carried: list[OwedWarning] = []
        rejections = 0
        try:
            for post, count in notifier_for(entry.format, entry.url_from_env).notices(news):
                if not self._last_post.remaining:
                    self._outcomes.add(Gaps(unfinished="the timeout left too little time to send every notice"))
                    return
                carried = list(islice(owed, count))
                try:
                    self._gate.send_to_webhook(entry, post)
                except Rejected as error:
                    if (rejections := rejections + 1) >= _MOST_REJECTIONS:
                        raise
                    _undelivered(entry, error, carried)
                else:
                    rejections = 0
                    self._workers.each(lambda it: it.delivered_to(entry.receiver), carried)
        except (WriteFailed, UsageError) as error:
            _undelivered(entry, error, [*carried, *owed])


def _undelivered(entry: Notify, error: Exception, warnings: Sequence[OwedWarning]) -> None:
    log.warning(problem := f"the {entry.format} webhook in {entry.url_from_env} failed: {error}")
    for warning in warnings:
        warning.failed(f"{problem}; the next pass tries again")


def _events(staying: Sequence[Verdict], warnings: Sequence[OwedWarning]) -> Iterator[Event]:
    for verdict in staying:
        if isinstance(finding := verdict.finding, InUse):
            uids = " ".join(sorted(key.rpartition("/")[2] for key in finding.referrers))
            yield Event(verdict.obj, "ResourceReferenced", f"Not deleted: {finding.message}", uids, warning=True)
    for it in warnings:
        deadline = rfc3339(it.warning.deadline)
        message = f"{it.warning.item} expires at {deadline}. To postpone: {it.warning.command}"
        yield Event(it.obj, "ExpiringSoon", message, deadline, warning=True)
