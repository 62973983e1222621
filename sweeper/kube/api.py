"""Sends requests to the API server. This is the one place that limits their rate, retries them and times them out."""

import logging
import math
import random
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache
from threading import Lock
from typing import Any

import msgspec

from sweeper.kube.kubeconfig import Context
from sweeper.kube.login import Headers, Session, impersonation
from sweeper.kube.reply import Reply
from sweeper.kube.wire import Wire
from sweeper.model.errors import ClusterError
from sweeper.model.text import quoted
from sweeper.model.times import rfc3339
from sweeper.system.deadline import GRACE, Deadline
from sweeper.system.parallel import Workers

log = logging.getLogger(__name__)

ATTEMPTS = 6
_THROTTLED_ATTEMPTS = 12
_LONGEST_RETRY_AFTER = 60
_REQUEST_TIMEOUT = 65.0  # The server gives a request 60 seconds.
_WRITE_TIMEOUT = 32.0  # It gives an admission webhook 30.
_SLOW_FAILURE = 5.0  # A failure that took this many seconds counts as a timeout.
_MAX_SKEW = timedelta(minutes=10)
_NEAR = 0.01  # A server that can answer in this many seconds keeps a core busy with only a few threads.


class Api:
    def __init__(self, context: Context, wire: Wire, deadline: Deadline, concurrency: int, qps: float | None) -> None:
        self.context, self.workers = context, Workers(concurrency, deadline)
        self.request_timeout = min(_REQUEST_TIMEOUT, deadline.seconds / 4)
        """The seconds that one request may take with all its retries. Waiting for a free slot does not count."""
        self.requests: Counter[tuple[str, int]] = Counter()
        self.retries = 0
        self._wire, self._deadline, self._clock = wire, deadline, deadline.clock
        self._interval = 1 / qps if qps else 0
        self._next_start = 0.0
        self._slots = self._clock.queue()  # a semaphore that the deadline can interrupt
        for _ in range(concurrency):
            self._slots.put(None)
        self._lock = Lock()
        self._times: tuple[datetime, datetime] | None = None
        """The server's time and this machine's time at the latest reply."""
        self._quickest_reply = math.inf
        self._groups_that_refuse: set[str] = set()
        """The aggregated API groups that answer 401 although the login is valid."""
        self._own_impersonation = impersonation(context, None)

    @property
    def readers(self) -> Workers:
        """The workers for a batch of reads. For a near server, as from inside its cluster, they start few threads."""
        return self.workers._replace(gradual=self._quickest_reply <= _NEAR)

    def now(self) -> datetime:
        """The server's time, as of its latest reply."""
        if not self._times:
            raise ClusterError(f"{self.context.server} sends no Date header, so the cluster's time is unknown")
        return self._times[0]

    def clock_problem(self, server_time: datetime) -> str | None:
        """Says why the server's clock cannot be trusted, or returns None.

        It checks the latest reply, and that `server_time`, which an earlier `now()` returned, is not in the future.
        """
        local = self._clock.now()
        for theirs, ours in filter(None, (self._times, (max(server_time, local), local))):
            if abs(theirs - ours) > _MAX_SKEW:
                return (
                    f"the server's time is {rfc3339(theirs)}, but this machine's is {rfc3339(ours)}; "
                    "nothing is written until the two are within ten minutes"
                )
        return None

    def authority(self) -> str | None:
        """A fingerprint of the cluster's certificate authority."""
        return self._wire.session().authority()

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        accept: str = "application/json",
        user: str | None = None,
        attempts: int = ATTEMPTS,
        deadline: Deadline | None = None,
        check: Callable[[], None] = lambda: None,
        most_bytes: float = math.inf,
    ) -> Reply:
        """Sends a request, and repeats it after a transient failure. An HTTP error is a Reply, not an exception.

        `user` is whom to impersonate. `check` runs just before each attempt, after any wait, and raises to prevent it.
        """
        headers = [("Accept", accept), *(impersonation(self.context, user) if user else self._own_impersonation)]
        if body is not None:
            headers.append(
                ("Content-Type", "application/merge-patch+json" if method == "PATCH" else "application/json")
            )
        data = None if body is None else msgspec.json.encode(body)
        deadline, time_left = deadline or self._deadline, self.request_timeout
        attempt, renewed = 0, False
        doubtful: Reply | None = None  # the reply to an earlier attempt at a write, if that may have taken effect
        try:
            while True:
                attempt += 1
                session = self._wire.session()
                reply, seconds = self._send(
                    session, method, path, headers, data, time_left, deadline, check, most_bytes
                )
                reply = reply._replace(repeated=True) if doubtful else reply
                doubtful = reply if reply.in_doubt and method != "GET" else None
                if reply.status == 401:
                    if self._only_this_group_refuses(path, renewed):
                        return reply
                    renewed = bool(self._wire.renew(session))
                else:
                    allowed = _THROTTLED_ATTEMPTS if reply.status == 429 and attempts > 1 else attempts
                    if not reply.transient or attempt >= allowed or reply.retry_after > _LONGEST_RETRY_AFTER:
                        return reply
                    wait = reply.retry_after + random.uniform(0.5, 1) * min(0.1 * 2 ** (attempt - 1), 5)
                    time_left -= seconds + wait
                    if time_left <= 0 or (reply.timed_out and method != "GET"):
                        return reply._replace(timed_out=True)
                    deadline.sleep(wait)
                with self._lock:
                    self.retries += 1
        except Exception:
            if not doubtful:
                raise
            return doubtful  # Whatever prevented the retry, the report must say that the write may have happened.

    def _send(
        self,
        session: Session,
        method: str,
        path: str,
        headers: Headers,
        data: bytes | None,
        time_left: float,
        deadline: Deadline,
        check: Callable[[], None],
        most_bytes: float,
    ) -> tuple[Reply, float]:
        """Makes one attempt. Returns the reply and the seconds that it took."""
        self._pace(deadline)
        deadline.take(self._slots)
        try:
            deadline.check()
            check()
            if method != "GET":  # A write that the pass no longer waits for must free its slot soon.
                time_left = min(self.request_timeout, _WRITE_TIMEOUT, deadline.remaining + GRACE + 1)
            started = self._clock.monotonic()
            reply = self._wire.send(session, method, path, headers, data, time_left, most_bytes)
            seconds = self._clock.monotonic() - started
        finally:
            self._slots.put(None)
        if reply.date and (server_time := _parse_date(reply.date)):
            self._times = server_time, self._clock.now()
        with self._lock:
            self.requests[method, reply.status] += 1
            if seconds < self._quickest_reply and reply.ok:
                self._quickest_reply = seconds
        log.debug("%s %s: %s", method, path, reply.status or reply.message)
        # The server reports a webhook that hangs as an ordinary error, once it has waited for it.
        if reply.transient and (seconds >= _SLOW_FAILURE or b"deadline exceeded" in reply.data):
            reply = reply._replace(timed_out=True)
        return reply, seconds

    def _pace(self, deadline: Deadline) -> None:
        """Waits until --qps allows another request."""
        if self._interval:
            with self._lock:
                now = self._clock.monotonic()
                start = max(now, self._next_start)
                self._next_start = start + self._interval
            deadline.sleep(start - now)

    def _only_this_group_refuses(self, path: str, renewed: bool) -> bool:
        """Whether a 401 comes from one broken aggregated API. Raises if the server refuses a renewed login too."""
        group = path.split("/")[2] if path.startswith("/apis/") else None
        if renewed and group and group not in self._groups_that_refuse:
            self.request("GET", "/api")  # raises, if the core API refuses the login too
            self._groups_that_refuse.add(group)
        elif renewed and not group:
            login = f"the login of context {quoted(self.context.name)}"
            raise ClusterError(f"{self.context.server} does not accept {login}: log in again")
        return group in self._groups_that_refuse


@lru_cache(maxsize=4)
def _parse_date(header: str) -> datetime | None:
    try:
        return parsedate_to_datetime(header).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
