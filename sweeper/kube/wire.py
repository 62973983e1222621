"""One HTTP exchange with the API server, with a login that is renewed when it expires."""

import math
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from io import BytesIO
from threading import Lock

import urllib3
from urllib3.exceptions import HTTPError, ReadTimeoutError, SSLError

from sweeper.kube.kubeconfig import Context
from sweeper.kube.login import Headers, Session, log_in
from sweeper.kube.reply import Reply
from sweeper.model.errors import ClusterError
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import within
from sweeper.system.proxies import connection_problem

_CONNECT_TIMEOUT = 5.0
_PART = 2**18  # bytes
_NO_RETRIES = urllib3.Retry(False, redirect=False)  # `Api` makes them.


class Wire:
    def __init__(self, context: Context, deadline: Deadline, connections: int) -> None:
        self._context, self._deadline, self._connections = context, deadline, connections
        self._lock = Lock()
        self._failed_login: ClusterError | None = None
        self._has_replied = False
        self._session = self._log_in()

    def session(self) -> Session:
        session = self._session
        return self.renew(session) if session.renew_at and session.renew_at <= datetime.now(UTC) else session

    def renew(self, expired: Session) -> Session:
        """Logs in again. Threads share the new session or the failure, so that the user is prompted only once."""
        with self._lock:
            if self._session is expired and not self._failed_login:
                try:
                    self._session = self._log_in()
                except ClusterError as error:
                    self._failed_login = error
            if self._failed_login:
                raise self._failed_login
            return self._session

    def send(
        self,
        session: Session,
        method: str,
        path: str,
        headers: Headers,
        data: bytes | None,
        seconds: float,
        most_bytes: float = math.inf,
    ) -> Reply:
        give_up = time.monotonic() + seconds
        try:
            response = begin(session, method, path, headers, data, seconds)
            body = _body(response, give_up, most_bytes)
        except HTTPError as error:
            if isinstance(error, SSLError) and not self._has_replied and "EOF" not in str(error):
                raise ClusterError(
                    f"cannot trust {self._context.server}: {error}; check the kubeconfig's certificates"
                ) from None
            return Reply(0, connection_problem(error).encode(), timed_out=isinstance(error, ReadTimeoutError))
        if body is None:
            return Reply(0, b"no reply in time", timed_out=True)
        self._has_replied = True
        if len(body) > most_bytes:
            return Reply(response.status, b"", cut_off=True)
        wait = response.headers.get("Retry-After", "")
        retry_after = int(wait) if wait and re.fullmatch(r"[0-9]{1,9}", wait) else 0
        return Reply(response.status, body, retry_after=retry_after, date=response.headers.get("Date"))

    def _log_in(self) -> Session:
        return within(self._deadline, lambda: log_in(self._context, self._connections))


def begin(
    session: Session, method: str, path: str, headers: Headers, data: bytes | None, seconds: float
) -> urllib3.BaseHTTPResponse:
    """Sends a request, and returns as soon as the reply's headers have come."""
    return session.transport.pool.urlopen(
        method,
        session.transport.prefix + path,
        body=data,
        headers=_merged(session.headers + headers),
        retries=_NO_RETRIES,
        redirect=False,
        assert_same_host=False,
        preload_content=False,
        timeout=urllib3.Timeout(connect=min(_CONNECT_TIMEOUT, seconds), read=seconds),
    )


def _body(response: urllib3.BaseHTTPResponse, give_up: float, most_bytes: float) -> bytes | None:
    """Reads the body, or returns None at `give_up`. A socket's timeout would let a slow reply trickle in for ever."""
    body = BytesIO()  # Joining a list of parts would need the memory twice.
    while part := response.read1(_PART):
        body.write(part)
        if response.closed:
            if len(part) < _PART:  # After a full part, more of a compressed reply may wait to be unpacked.
                break
        elif body.tell() > most_bytes or time.monotonic() > give_up:
            response.close()
            response.release_conn()
            return body.getvalue() if body.tell() > most_bytes else None
    if not response.closed:
        response.drain_conn()
    response.release_conn()
    return body.getvalue()


def _merged(headers: Headers) -> Mapping[str, str]:
    """A plain dict is much faster, but cannot repeat Impersonate-Group."""
    return plain if len(plain := dict(headers)) == len(headers) else urllib3.HTTPHeaderDict(headers)
