"""Requests to the API server: pacing, retries and renewed logins, all in one place."""

import logging
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from threading import BoundedSemaphore, Lock
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError, SSLError

from sweeper.model.errors import ClusterError, Stopped
from sweeper.model.objects import Json, field, is_path_segment
from sweeper.model.resources import Resource
from sweeper.model.text import clip, quoted
from sweeper.outside.deadline import Deadline
from sweeper.outside.kubeconfig import Context
from sweeper.outside.login import Session, impersonation, log_in
from sweeper.outside.parallel import within

log = logging.getLogger(__name__)

ATTEMPTS = 6
_THROTTLED_ATTEMPTS = 12
_LONGEST_WAIT = 60
_TIMEOUT = urllib3.Timeout(connect=5, read=30)
_TOO_LARGE = (b"request is too large", b"ResourceExhausted")


class Reply(NamedTuple):
    status: int
    """0 if no reply came, and then `data` says why."""
    data: bytes
    repeated: bool = False
    """An earlier attempt may have taken effect."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def in_doubt(self) -> bool:
        """It is no success, and yet the request may have taken effect."""
        return not self.ok and (self.repeated or (self.transient and self.status != 429))

    @property
    def transient(self) -> bool:
        if self.status == 500 and any(phrase in self.data for phrase in _TOO_LARGE):
            return False
        return self.status in (0, 429) or self.status >= 500

    @property
    def body(self) -> Json:
        """Errors are not always JSON."""
        try:
            return msgspec.json.decode(self.data, type=Json)
        except (msgspec.DecodeError, UnicodeError):
            return {}

    @property
    def gone(self) -> bool:
        """A wrong resource, version or group gives 404 too, but names no object."""
        return self.status == 404 and bool(field(self.body, "details.name"))

    @property
    def message(self) -> str:
        text = " ".join(str(self.body.get("message") or self.data.decode(errors="replace")).split())
        return clip(f"{text} (HTTP {self.status})".lstrip() if self.status else text, 500)


def path_of(resource: Resource, namespace: str | None = None, name: str | None = None) -> str:
    return _collection(resource, namespace) + ("" if name is None else _segment(name))


@lru_cache(maxsize=4096)
def _collection(resource: Resource, namespace: str | None) -> str:
    root = ("apis", resource.group) if resource.group else ("api",)
    place = ("namespaces", namespace) if resource.namespaced and namespace is not None else ()
    return "".join(map(_segment, (*root, resource.version, *place, resource.plural)))


def _segment(text: str) -> str:
    if not is_path_segment(text):
        raise ValueError(f"{quoted(text)} cannot be part of a request's path")
    return f"/{quote(text, safe='')}"


class Api:
    def __init__(self, context: Context, deadline: Deadline, concurrency: int, qps: float | None) -> None:
        self.context, self.deadline, self.concurrency = context, deadline, concurrency
        self.requests: Counter[tuple[str, int]] = Counter()
        self.retries = 0
        self._interval = 1 / qps if qps else 0
        self._next_start = 0.0
        self._slots = BoundedSemaphore(concurrency)
        self._lock, self._login_lock = Lock(), Lock()
        self._date: str | None = None
        self._own_impersonation = impersonation(context, None)
        self.session = within(deadline, lambda: log_in(context, concurrency))

    def now(self) -> datetime:
        """The server's time, as of its latest reply."""
        try:
            return parsedate_to_datetime(self._date or "").astimezone(UTC)
        except ValueError:
            raise ClusterError(
                f"{self.context.server} sends no Date header, so the cluster's time is unknown"
            ) from None

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        accept: str = "application/json",
        user: str | None = None,
        attempts: int = ATTEMPTS,
        outdated: Callable[[], bool] = lambda: False,
    ) -> Reply:
        """Once `outdated` says so, the request is not repeated."""
        headers = [("Accept", accept), *(impersonation(self.context, user) if user else self._own_impersonation)]
        if body is not None:
            headers.append(
                ("Content-Type", "application/merge-patch+json" if method == "PATCH" else "application/json")
            )
        data = None if body is None else msgspec.json.encode(body)
        attempt, renewed = 0, False
        doubtful: Reply | None = None
        try:
            while True:
                attempt += 1
                session = self._current_session()
                reply, retry_after = self._send(session, method, path, headers, data)
                reply = reply._replace(repeated=True) if doubtful else reply
                doubtful = reply if reply.in_doubt else None
                if reply.status == 401:
                    if renewed:
                        login = f"the login of context {quoted(self.context.name)}"
                        raise ClusterError(f"{self.context.server} does not accept {login}: log in again")
                    renewed = bool(self._renew(session))
                else:
                    allowed = _THROTTLED_ATTEMPTS if reply.status == 429 and attempts > 1 else attempts
                    if not reply.transient or attempt >= allowed or retry_after > _LONGEST_WAIT:
                        return reply
                    self.deadline.sleep(retry_after + random.uniform(0.5, 1) * min(0.1 * 2 ** (attempt - 1), 5))
                    if outdated():
                        return reply
                with self._lock:
                    self.retries += 1
        except Stopped:
            if method == "GET" or not doubtful:
                raise
            return doubtful  # The report must say that this write may have happened.

    def _current_session(self) -> Session:
        session = self.session
        return self._renew(session) if session.renew_at and session.renew_at <= datetime.now(UTC) else session

    def _send(
        self, session: Session, method: str, path: str, headers: list[tuple[str, str]], data: bytes | None
    ) -> tuple[Reply, int]:
        self._pace()
        retry_after = ""
        with self._slots:
            self.deadline.check()
            try:
                response = session.route.pool.urlopen(
                    method,
                    session.route.prefix + path,
                    body=data,
                    headers=_merged(session.headers + headers),
                    redirect=False,
                    assert_same_host=False,
                    timeout=_TIMEOUT,
                )
                reply, retry_after = Reply(response.status, response.data), response.headers.get("Retry-After", "")
                self._date = response.headers.get("Date", self._date)
            except HTTPError as error:
                if isinstance(error, SSLError) and not self._date and "EOF" not in str(error):
                    raise ClusterError(
                        f"cannot trust {self.context.server}: {error}; check the kubeconfig's certificates"
                    ) from None
                reply = Reply(0, connection_problem(error).encode())
        with self._lock:
            self.requests[method, reply.status] += 1
        log.debug("%s %s: %s", method, path, reply.status or reply.message)
        return reply, int(retry_after) if re.fullmatch(r"[0-9]{1,9}", retry_after) else 0

    def _pace(self) -> None:
        if self._interval:
            with self._lock:
                now = time.monotonic()
                start = max(now, self._next_start)
                self._next_start = start + self._interval
            self.deadline.sleep(start - now)

    def _renew(self, expired: Session) -> Session:
        """One thread logs in again; the others use its session."""
        with self._login_lock:
            if self.session is expired:
                self.session = log_in(self.context, self.concurrency)
            return self.session


def _merged(headers: list[tuple[str, str]]) -> Mapping[str, str]:
    """A plain dict is much faster, but cannot repeat Impersonate-Group."""
    return plain if len(plain := dict(headers)) == len(headers) else urllib3.HTTPHeaderDict(headers)


def connection_problem(error: Exception) -> str:
    """The cause without urllib3's wrapping, which quotes the URL."""
    if isinstance(error, urllib3.exceptions.TimeoutError) and not isinstance(error, NewConnectionError):
        return "no reply in time"
    cause = error.__cause__ or error.__context__ or error
    return getattr(cause, "strerror", None) or f"the connection failed ({type(cause).__name__})"
