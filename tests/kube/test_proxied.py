"""The cluster and webhooks behind a company's proxy. Names under .test resolve nowhere: only the proxy knows them."""

import base64
import json
import select
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.servers import Response

LOGIN = "me:p%40ss"
AUTHORIZATION = f"Basic {base64.b64encode(b'me:p@ss').decode()}"


class Tunnel(ThreadingTCPServer):
    """A proxy that joins every CONNECT to the API server, whichever host it names, and counts the bytes of replies."""

    daemon_threads = True

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Tunnelling)
        self.plane, self.address = plane, f"127.0.0.1:{self.server_address[1]}"
        self.tls, self.asked, self.replies = None, set(), []
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def finish_request(self, connection, address):
        with suppress(OSError), self.tls.wrap_socket(connection, server_side=True) if self.tls else connection as link:
            _Tunnelling(link, address, self)


class _Tunnelling(StreamRequestHandler):
    def handle(self):
        request, *headers = iter(lambda: self.rfile.readline().decode().strip(), "")
        if f"Proxy-Authorization: {AUTHORIZATION}" not in headers:
            self.wfile.write(b"HTTP/1.1 407 Who are you\r\n\r\n")
            return
        self.server.asked.add(request.split()[1])
        with socket.create_connection(("127.0.0.1", self.server.plane.port)) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (source := select.select([self.connection, upstream], [], [])[0][0]).recv(65536):
                if source is upstream:
                    self.server.replies.append(len(data))
                (self.connection if source is upstream else upstream).sendall(data)


@pytest.fixture
def tunnel(plane):
    with Tunnel(plane) as started:
        yield started
        started.shutdown()


@pytest.fixture
def remote(sweeper, tmp_path):
    """Moves the kubeconfig's cluster to where only a proxy reaches it, and sets the given keys."""

    def move(settings=None):
        config = json.loads((path := tmp_path / "kubeconfig").read_text())
        elsewhere = {"server": "https://api.corp.test:6443", "tls-server-name": "localhost"}
        config["clusters"][0]["cluster"] |= elsewhere | (settings or {})
        path.write_text(json.dumps(config))
        return path

    return move


@pytest.mark.parametrize("scheme", ["", "https://"])
def test_the_environments_proxy_takes_us_where_it_takes_kubectl(plane, sweeper, tunnel, remote, scheme):
    remote()
    if scheme:
        tunnel.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tunnel.tls.load_cert_chain(plane.serving_pem)
    env = {"HTTPS_PROXY": f"{scheme}{LOGIN}@{tunnel.address}", "NO_PROXY": "*.api.corp.test,corp.test:443"}
    sweeper.plan("-r", "leases", env=env)
    assert tunnel.asked == {"api.corp.test:6443"}
    subprocess.run(["kubectl", "get", "leases"], env=sweeper.environment | env, check=True, capture_output=True)


def test_helm_goes_through_the_kubeconfigs_proxy(plane, kube, sweeper, tunnel, remote, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "web", f"--labels={TTL}={EXPIRED}")
    remote({"proxy-url": f"{LOGIN}@{tunnel.address}"})
    sweeper.run("-r", "secrets", config={"helmReleases": True})
    assert tunnel.asked == {"api.corp.test:6443"} and not kube.names("ConfigMap")


def test_a_large_reply_crosses_the_network_compressed(kube, sweeper, tunnel, remote):
    kube.create("Lease", "large", "1h", annotations={"padding": "x" * 200_000})
    remote({"proxy-url": f"http://{LOGIN}@{tunnel.address}"})
    assert sweeper.plan("-r", "leases").states == {"large": "pending"}
    assert sum(tunnel.replies) < 200_000


def test_loopback_gets_neither_a_proxy_nor_compression(sweeper, proxy, tunnel):
    sweeper.plan("-r", "leases", env={"HTTPS_PROXY": f"{LOGIN}@{tunnel.address}"})
    assert not tunnel.asked and {request.headers["Accept-Encoding"] for request in proxy.requests} == {"identity"}


def test_an_unusable_proxy_is_one_sentence_without_its_password(sweeper, tunnel, remote):
    remote()
    [line] = sweeper("plan", env={"HTTPS_PROXY": f"socks5://{LOGIN}@{tunnel.address}"}, code=2).err.splitlines()
    assert "HTTPS_PROXY names a SOCKS proxy" in line and "p%40ss" not in line


def notify(kube, sweeper, url, **env):
    kube.create("Lease", "old", EXPIRED)
    config = {"notify": [{"format": "slack", "urlFromEnv": "HOOK", "events": ["deleted"]}]}
    return sweeper.run("-r", "leases", config=config, env={"HOOK": url} | env, code=None)


def test_a_webhook_goes_through_a_proxy_with_a_login_and_no_scheme(kube, sweeper, sink):
    notify(kube, sweeper, "http://chat.corp.test/hook", HTTP_PROXY=sink.url.replace("http://", f"{LOGIN}@"))
    [posted] = sink.requests
    assert (posted.path, posted.headers["Proxy-Authorization"]) == ("http://chat.corp.test/hook", AUTHORIZATION)


def test_a_proxy_that_refuses_a_webhook_is_named_as_the_cause(kube, sweeper, sink):
    sink.response = Response(407)
    result = notify(kube, sweeper, "https://chat.corp.test/s3cret", HTTPS_PROXY=sink.url)
    assert "cannot get through the proxy: it answered HTTP 407" in result.err and "s3cret" not in result.err


def test_a_webhook_on_loopback_needs_no_proxy(kube, sweeper, sink, tunnel):
    notify(kube, sweeper, f"{sink.url}/hook", HTTP_PROXY=tunnel.address)
    assert [request.path for request in sink.requests] == ["/hook"]
