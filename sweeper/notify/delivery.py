"""The last step of a pass: it sends each receiver its news, posts the Events, and records the warnings."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sweeper.config.notify import Notify
from sweeper.model import disclosure
from sweeper.model.errors import UsageError, WriteFailed
from sweeper.model.lookup import Answer, Query
from sweeper.model.objects import Object
from sweeper.model.plan import Gaps
from sweeper.model.report import Item
from sweeper.model.times import rfc3339
from sweeper.model.verdict import InUse, Verdict
from sweeper.notify.routing import Route, Routes
from sweeper.notify.warnings import OwedWarning
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import Workers
from sweeper.writes.events import Event, Events
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes, Undelivered
from sweeper.writes.report_builder import ReportBuilder

if TYPE_CHECKING:
    from sweeper.system.webhooks import Post

log = logging.getLogger(__name__)

_OUT_OF_TIME = "the timeout left too little time to send every notice"
_MOST_REJECTIONS = 10  # After this many in a row, it is the receiver that is broken, and not the notices.
_MOST_THREADS = 64
_MOST_TRIES = 5  # for one message, while its receiver asks to wait
_MOST_NEW_INVALID = 200  # Events in one pass; later passes post the rest


@dataclass
class _Outbox:
    """What is to be sent over one route."""

    warnings: list[OwedWarning] = field(default_factory=list)
    deleted: list[Item] = field(default_factory=list)
    failed: list[Item] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)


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
        read: Callable[[Query], Answer[Object]],
    ) -> None:
        """No post starts after `last_post`, which leaves time to record the delivery."""
        self._gate, self._outcomes, self._events, self._routes = gate, outcomes, events, routes
        self._context, self._workers, self._last_post, self._read = context, workers, last_post, read

    def __call__(self, builder: ReportBuilder, now: datetime) -> None:
        staying = [verdict for key, verdict in builder.verdicts.items() if not builder.is_deleted(key)]
        warnings = list(self._owed(staying, self._clock_from(now)))
        # Each route has a thread of its own, so that a slow receiver delays no other.
        tasks: list[Callable[[], object]] = [partial(self._post_events, staying, warnings)]
        tasks += [partial(self._send, *entry, now) for entry in self._outboxes(builder, warnings).items()]
        self._workers._replace(threads=_MOST_THREADS).each(lambda task: task(), tasks)

    def _clock_from(self, now: datetime) -> Callable[[], datetime]:
        """The cluster's time, running on from `now`. The server's own replies may be far apart during deliveries."""
        monotonic = self._last_post.clock.monotonic
        began = monotonic()
        return lambda: now + timedelta(seconds=monotonic() - began)

    def _owed(self, staying: Sequence[Verdict], clock: Callable[[], datetime]) -> Iterator[OwedWarning]:
        for verdict in staying:
            for edit in verdict.edits:
                if edit.warning and self._gate.allows(verdict, edit):
                    wanting = [route.receiver for route in self._routes.wanting(edit.warning.item, "warning")]
                    doubts = self._routes.doubts(edit.warning.item, "warning")
                    audience = frozenset([*wanting, *doubts])
                    owed = OwedWarning(verdict, edit, audience, self._gate, self._outcomes, clock, self._read)
                    for receiver in owed.lacking.intersection(doubts):
                        owed.failed(doubts[receiver])
                        self._outcomes.add(Undelivered("the `when` of an entry in `notify` fails, so a warning waits"))
                    yield owed

    def _outboxes(self, builder: ReportBuilder, warnings: Sequence[OwedWarning]) -> dict[Route, _Outbox]:
        if not self._routes.entries:
            return {}
        outboxes: dict[Route, _Outbox] = defaultdict(_Outbox)
        wanting = self._routes.wanting
        for owed in warnings:
            for route in wanting(owed.warning.item, "warning"):
                if route.receiver in owed.lacking:
                    outboxes[route].warnings.append(owed)
        items = {item.key: item for item in builder.report(dry_run=False, cluster=None).items}
        for key, item in items.items():
            # If two passes run at once, the one that found the object gone leaves the notice to the other.
            if item.state == "deleted" and key in self._outcomes.deleted_by_us:
                for route in wanting(item, "deleted"):
                    outboxes[route].deleted.append(item)
            elif item.state == "failed":
                for route in wanting(item, "failed"):
                    outboxes[route].failed.append(item)
        for refusal in builder.refusals:
            for route in {route for key in refusal.keys & items.keys() for route in wanting(items[key], "refused")}:
                outboxes[route].refused.append(refusal.message)
        return outboxes

    def _send(self, route: Route, outbox: _Outbox, now: datetime) -> None:
        from sweeper.notify.formats import notifier_for
        from sweeper.notify.formats.notifier import News
        from sweeper.system.webhooks import Rejected

        entry = replace(self._routes.entries[route.number], url_from_env=route.variable, by_owner={})
        in_order = taking_turns(outbox.warnings)
        warnings = [owed.warning for owed in in_order]
        news = News(self._context, now, warnings, outbox.deleted, outbox.failed, entry.mentions, outbox.refused)
        if self._routes.is_for_a_team(route):
            news = news.for_a_team()
        unsent, carried, rejections = iter(in_order), list[OwedWarning](), 0
        try:
            for post, count in notifier_for(route.format, route.variable).notices(news):
                if not self._last_post.remaining:
                    self._outcomes.add(Gaps(unfinished=_OUT_OF_TIME))
                    self._outcomes.add(Undelivered(_OUT_OF_TIME))
                    return
                carried = list(islice(unsent, count))
                try:
                    self._post(entry, post)
                except Rejected as error:
                    if (rejections := rejections + 1) >= _MOST_REJECTIONS:
                        raise
                    self._undelivered(route, error, carried)
                else:
                    rejections = 0
                    self._workers.each(lambda owed: owed.delivered_to(route.receiver), carried)
        except (WriteFailed, UsageError) as error:
            self._undelivered(route, error, [*carried, *unsent])

    def _post(self, entry: Notify, post: "Post") -> None:
        """Waits and tries again as the receiver asks, if the time for notices allows that."""
        from sweeper.system.webhooks import Throttled

        for _ in range(_MOST_TRIES - 1):
            try:
                self._gate.send_to_webhook(entry, post)
                return
            except Throttled as throttled:
                if throttled.seconds + 1 >= self._last_post.remaining:
                    raise
                self._last_post.sleep(throttled.seconds)
        self._gate.send_to_webhook(entry, post)

    def _undelivered(self, route: Route, error: Exception, warnings: Sequence[OwedWarning]) -> None:
        log.warning(problem := f"the {route.format} webhook in {route.variable} failed: {error}")
        self._outcomes.add(Undelivered(problem))
        for owed in warnings:
            owed.failed(f"{problem}; the next pass tries again")

    def _post_events(self, staying: Sequence[Verdict], warnings: Sequence[OwedWarning]) -> None:
        """Posts the Events, and records the warnings that no receiver lacks. For those, the Event is the warning."""
        unwanted = [owed for owed in warnings if not owed.lacking]
        events = [*_about_referenced(staying), *map(_expiring_soon, warnings)]
        posted = self._events.post_new(events, self._workers)

        def record(owed: OwedWarning) -> None:
            if owed.warning.starts_notice and _expiring_soon(owed).name not in posted and not self._gate.dry_run:
                cause = "its Event could not be created" if self._events.enabled else "--no-events is set"
                problem = f"no entry of `notify` wants the warning and {cause}, so its minNotice cannot start"
                owed.failed(problem)
                self._outcomes.add(Undelivered(problem))
            else:
                owed.record()

        self._workers.each(record, unwanted)
        self._events.post_new(list(_about_invalid(staying)), self._workers, _MOST_NEW_INVALID)


def taking_turns(warnings: Iterable[OwedWarning]) -> list[OwedWarning]:
    """Each namespace's most urgent warning, then each one's second, and so on.

    A chat message has room for only so many. In this order, one namespace with a flood of them crowds out no other.
    """
    turns: Counter[str] = Counter()

    def turn(owed: OwedWarning) -> int:
        turns[owed.obj.home] += 1
        return turns[owed.obj.home]

    return sorted(sorted(warnings, key=lambda owed: owed.warning.deadline), key=turn)


def _about_invalid(staying: Sequence[Verdict]) -> Iterator[Event]:
    """The Event's name depends on the message, so only another mistake gets another Event."""
    for verdict in staying:
        if (item := verdict.item) and item.state == "invalid" and item.reason in ("InvalidTTL", "InvalidAnnotation"):
            yield Event(
                verdict.obj, "InvalidTTL", f"{item} will not expire: {item.message}", item.message, warning=True
            )


def _about_referenced(staying: Sequence[Verdict]) -> Iterator[Event]:
    for verdict in staying:
        if isinstance(finding := verdict.finding, InUse):
            uids = " ".join(sorted(key.rpartition("/")[2] for key in finding.referrers))
            why = disclosure.of_finding(finding, verdict.obj.home)
            yield Event(verdict.obj, "ResourceReferenced", f"Not deleted: {why}", uids, warning=True)


def _expiring_soon(owed: OwedWarning) -> Event:
    warning = owed.warning
    message = f"{warning.item} expires at {rfc3339(warning.ends)}, by {warning.origin}."
    about = rfc3339(warning.deadline)
    return Event(owed.obj, "ExpiringSoon", f"{message} To postpone: {warning.command}", about, warning=True)
