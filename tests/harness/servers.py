"""Loopback servers: a fault-injecting proxy in front of the API server, and a sink for webhooks."""

import json
import re
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


@dataclass
class Request:
    method: str
    path: str
    headers: urllib3.HTTPHeaderDict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


class _Server(ThreadingHTTPServer):
    """Records each request and answers with `respond`. If that gives None, the connection is dropped."""

    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tls, self.requests, self.connections = tls, [], 0
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def finish_request(self, connection, address):
        self.connections += 1
        with suppress(OSError), self.tls.wrap_socket(connection, server_side=True) if self.tls else connection as link:
            _Handler(link, address, self)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _exchange(self):
        body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(body) < length:  # The client was killed, and the API server would wait for the rest.
            self.close_connection = True
            return
        request = Request(self.command, self.path, urllib3.HTTPHeaderDict(self.headers.items()), body)
        self.server.requests.append(request)
        if (response := self.server.respond(request)) is None:
            self.close_connection = True
            return
        self.send_response_only(response.status)
        for name, value in {**response.headers, "Content-Length": len(response.body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = _exchange


class Sink(_Server):
    """Answers every request with `self.response`."""

    response = Response(200)

    def respond(self, request):
        return self.response(request) if callable(self.response) else self.response


class Proxy(_Server):
    """A fault is a function of the request and of `forward`, which gets the real server's response."""

    def __init__(self, plane):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.serving_pem)
        self._upstream = urllib3.HTTPSConnectionPool(
            "127.0.0.1", plane.port, ca_certs=plane.ca_file, maxsize=64, retries=False
        )
        self._faults, self._lock = [], threading.Lock()
        super().__init__(tls)

    def on(self, method, path, fault, times=1):
        """Both are regular expressions. `times` may be math.inf."""
        self._faults.append([method, path, fault, times])

    def clear(self):
        self._faults.clear()
        self.requests.clear()

    def seen(self, method, path=""):
        return [it for it in self.requests if re.fullmatch(method, it.method) and re.search(path, it.path)]

    @property
    def writes(self):
        return self.seen("POST|PUT|PATCH|DELETE")

    def respond(self, request):
        with self._lock:
            matching = (
                it
                for it in self._faults
                if it[3] > 0 and re.fullmatch(it[0], request.method) and re.search(it[1], request.path)
            )
            if entry := next(matching, None):
                entry[3] -= 1
        return entry[2](request, lambda: self._forward(request)) if entry else self._forward(request)

    def _forward(self, request):
        headers = request.headers.copy()
        headers.discard("Accept-Encoding")
        headers.discard("Content-Length")  # A fault may have changed the body.
        reply = self._upstream.urlopen(request.method, request.path, request.body or None, headers, redirect=False)
        kept = {name: value for name, value in reply.headers.items() if name in ("Content-Type", "Date", "Retry-After")}
        return Response(reply.status, reply.data, kept)


def refuse(status, body=b"try again later", **headers):
    return lambda request, forward: Response(status, body, {name.replace("_", "-"): it for name, it in headers.items()})


def reset(request, forward):
    """The request never arrives."""


def lose_reply(request, forward):
    forward()


def stall(seconds):
    return lambda request, forward: time.sleep(seconds)


def before(action):
    """A race: `action` happens after the sweeper's read and before its write."""

    def fault(request, forward):
        action()
        return forward()

    return fault
