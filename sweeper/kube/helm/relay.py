"""Helm's only way to the cluster: a server on loopback that passes on the requests that a `HelmPermit` allows.

The relay adds the sweeper's login, so Helm never has any credentials.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import BoundedSemaphore, Lock, Thread
from typing import Any
from urllib.parse import urlencode

import msgspec
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from sweeper.kube.helm.permit import HelmPermit, Refused, Request
from sweeper.kube.login import Headers
from sweeper.kube.paths import path_of
from sweeper.kube.wire import Wire, begin
from sweeper.model.allowances import MIB
from sweeper.model.errors import ClusterError, Stopped
from sweeper.model.verdict import Uninstall
from sweeper.system.proxies import connection_problem

_JSON = "application/json"
_PASSED_ON = ("Accept", "Content-Type", "User-Agent")  # The last names Helm in audit logs and in managedFields.
_LARGEST_OBJECT = 3 * MIB  # The API server takes no larger request.
_WRITES_AT_ONCE = 8  # Helm deletes all objects of one kind at once, and each would need a connection of its own.


class Relay(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(
        self, wire: Wire, impersonation: Headers, planned: Uninstall, seconds: float, after_hook: Callable[[], None]
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.permit = HelmPermit(planned)
        self.prefix = f"/{secrets.token_hex(16)}"
        """Keeps out other programs on this machine. Helm would not send a token without TLS."""
        self.url = f"http://127.0.0.1:{self.server_address[1]}{self.prefix}"
        self.stopped_by: Exception | None = None
        """Why the first request was refused. No write is passed on after that."""
        self.write_slots = BoundedSemaphore(_WRITES_AT_ONCE)
        self.most_bytes = _LARGEST_OBJECT * (len(planned.revisions.versions) + 1)
        self._wire, self._impersonation, self._seconds = wire, impersonation, seconds
        self._planned, self._after_hook, self._looking_again = planned, after_hook, Lock()
        self._open: set[BaseHTTPResponse] = set()
        self._unrefused_writes: list[str] = []
        self._has_ended = False

    @property
    def may_have_written(self) -> bool:
        return bool(self._unrefused_writes)

    @contextmanager
    def serving(self) -> Iterator[None]:
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield
        finally:
            self._has_ended = True
            self.shutdown()
            self.server_close()
            for response in list(self._open):  # A watch would go on until the server ends it.
                with suppress(OSError, ValueError, RuntimeError):
                    response.shutdown()

    @contextmanager
    def forwarded(self, method: str, url: str, headers: Headers, body: bytes | None) -> Iterator[BaseHTTPResponse]:
        if method != "GET" and (self.stopped_by or self._has_ended):
            raise Refused("the uninstall has been stopped")
        session = self._wire.session()
        login = replace(session, headers=[header for header in session.headers if header[0] not in _PASSED_ON])
        if is_write := method != "GET":
            self._unrefused_writes.append(url)
        response = begin(login, method, url, headers + self._impersonation, body, self._seconds)
        if is_write and 400 <= response.status < 500:
            self._unrefused_writes.remove(url)
        self._open.add(response)
        try:
            yield response
        finally:
            self._open.discard(response)
            response.close()
            response.release_conn()

    def look_again_after_a_hook(self, request: Request) -> None:
        """While Helm waited, someone may have kept the release. Helm would delete it, or overwrite that label."""
        with self._looking_again:
            if self.permit.is_first_after_a_hook(request):
                try:
                    self._after_hook()
                    self._require_same_records()
                except Exception as error:
                    self.stopped_by = self.stopped_by or error

    def _require_same_records(self) -> None:
        query = self._planned.revisions.query
        url = f"{path_of(query.resource, query.namespace)}?{urlencode({'labelSelector': query.selector.text})}"
        with suppress(HTTPError), self.forwarded("GET", url, [("Accept", _JSON)], None) as response:
            if response.status == 200:
                return self.permit.follow(Request.parse("GET", url), 200, response.read(self.most_bytes))
        raise Refused("its records could not be read again after a delete hook, so it is left for a later pass")

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Prints no traceback. The connection is closed, and Helm reports that."""


class _Exchange(BaseHTTPRequestHandler):
    """One request from Helm. A reply ends when its connection closes, so a watch needs no other framing."""

    server: Relay

    def _relay(self) -> None:
        prefix, url = self.path[: len(self.server.prefix)], self.path[len(self.server.prefix) :]
        if not secrets.compare_digest(prefix.encode(), self.server.prefix.encode()):
            return self._fail(401, "Unauthorized", "this relay is only for the sweeper's own Helm")
        body = self.rfile.read(min(int(self.headers.get("Content-Length", 0)), _LARGEST_OBJECT)) or None
        try:
            request = Request.parse(self.command, url)
            self.server.permit.check(request)
            self.server.permit.check_hook(request, body)
            if self.server.permit.would_skip_a_hook(request):
                self._fail(403, "Forbidden", "the sweeper keeps the release's records until its hooks have run")
            elif request.method == "GET" and not request.is_for_records:
                self._stream(url)
            else:
                self.server.look_again_after_a_hook(request)
                self._follow(request, url, body)
        except Refused as refusal:
            self.server.stopped_by = self.server.stopped_by or refusal
            self._fail(403, "Forbidden", str(refusal))
        except HTTPError as error:
            self._fail(502, "InternalError", connection_problem(error))
        except (ClusterError, Stopped) as error:
            self._fail(502, "InternalError", str(error))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _relay

    def _stream(self, url: str) -> None:
        with self.server.forwarded("GET", url, self._own_headers(), None) as response:
            self._begin_like(response)
            with suppress(HTTPError):  # Helm sees the reply break off.
                while part := response.read1(2**16, decode_content=True):
                    self.wfile.write(part)

    def _follow(self, request: Request, url: str, body: bytes | None) -> None:
        """Passes on a request whose reply the permit must see before Helm does."""
        headers = self._own_headers({"Accept": _JSON})
        if request.method == "DELETE" and request.target:
            headers = self._own_headers({"Accept": _JSON, "Content-Type": _JSON})
            body = msgspec.json.encode(self.server.permit.delete_options(request.target))
        with self.server.write_slots, self.server.forwarded(request.method, url, headers, body) as response:
            reply = response.read(self.server.most_bytes, decode_content=True)
        self.server.permit.follow(request, response.status, reply)
        self._begin_like(response)
        self.wfile.write(reply)

    def _own_headers(self, instead: dict[str, str] | None = None) -> Headers:
        own = {name: self.headers[name] for name in _PASSED_ON if name in self.headers}
        return list((own | (instead or {})).items())

    def _begin_like(self, response: BaseHTTPResponse) -> None:
        self.send_response_only(response.status)
        for name in ("Content-Type", "Retry-After"):
            if name in response.headers:
                self.send_header(name, response.headers[name])
        self.end_headers()

    def _fail(self, code: int, reason: str, message: str) -> None:
        self.send_response_only(code)
        self.send_header("Content-Type", _JSON)
        self.end_headers()
        status = {"apiVersion": "v1", "kind": "Status", "status": "Failure"}
        self.wfile.write(msgspec.json.encode(status | {"code": code, "reason": reason, "message": message}))

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since each path begins with the secret prefix."""
