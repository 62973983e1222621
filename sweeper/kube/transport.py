"""The connection pool for a context: its TLS settings and its proxy.

The Kubernetes client can make one too, but importing it costs a sixth of a whole pass, and it leaves private keys in
temporary files until the process exits.
"""

import base64
import ssl
from pathlib import Path
from typing import Any, NamedTuple

import urllib3
from urllib3.connection import HTTPSConnection

from sweeper.model.objects import Json
from sweeper.system.files import MAX_SETTINGS_BYTES, read_bytes
from sweeper.system.portability import private_file
from sweeper.system.proxies import is_loopback, pools_through, proxy_for, proxy_url


def pem(entry: Json, key: str) -> bytes | None:
    """Reads a certificate or key, which a kubeconfig gives either as KEY-data or as the path KEY."""
    if f"{key}-data" in entry:
        return base64.b64decode(entry[f"{key}-data"])
    return read_bytes(Path(entry[key]), MAX_SETTINGS_BYTES) if key in entry else None


class Transport(NamedTuple):
    """The connections to the API server. A PoolManager would be slower: it looks its pool up for every request."""

    pool: urllib3.HTTPConnectionPool
    prefix: str
    """What to put before each request's path."""
    compressed: bool
    """Whether to ask for gzip, which the server uses for large replies. On loopback it would only cost time."""


class _Connection(HTTPSConnection):
    """Sends a request's head and body in one write. A second write would wake the server, and other threads, again."""

    _unsent: list[bytes] | None = None

    def request(self, *arguments: Any, **options: Any) -> None:
        parts: list[bytes] = []
        self._unsent = parts
        try:
            super().request(*arguments, **options)
        finally:
            self._unsent = None
        self.send(b"".join(parts))

    def send(self, data: Any) -> None:
        if self._unsent is None:
            super().send(data)
        else:
            self._unsent.append(data)


def transport_to(cluster: Json, user: Json, connections: int) -> Transport:
    options: dict[str, Any] = {"maxsize": connections}
    server = urllib3.util.parse_url(cluster["server"])
    if server.scheme == "https":
        tls = _tls(cluster, user)
        options |= {"ssl_context": tls, "cert_reqs": tls.verify_mode, "server_hostname": cluster.get("tls-server-name")}
    if (proxy := proxy_of(cluster)) and proxy.lower().startswith("https:"):
        options["proxy_ssl_context"] = _proxy_tls(cluster)
    pool = pools_through(proxy, **options).connection_from_url(server.url)
    if server.scheme == "https":
        pool.ConnectionCls = _Connection
    local = not proxy and is_loopback((server.host or "").strip("[]"))
    # Without TLS there is no tunnel, and the proxy needs the whole URL.
    prefix = server.url.rstrip("/") if proxy and server.scheme == "http" else (server.path or "").rstrip("/")
    return Transport(pool, prefix, compressed=not (local or cluster.get("disable-compression")))


def proxy_of(cluster: Json) -> str | None:
    """The kubeconfig's own proxy wins over the environment's, and NO_PROXY does not apply to it."""
    if "proxy-url" in cluster:
        return proxy_url(str(cluster["proxy-url"]), "the kubeconfig's proxy-url")
    return proxy_for(cluster["server"])


def _tls(cluster: Json, user: Json) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As for kubectl, the authority need not be a root.
    if authority := pem(cluster, "certificate-authority"):
        tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
    elif cluster.get("insecure-skip-tls-verify") is True:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    else:
        tls.load_default_certs()
    if certificate := pem(user, "client-certificate"):
        with private_file(certificate + b"\n" + (pem(user, "client-key") or b"")) as path:  # ssl reads only files
            try:
                tls.load_cert_chain(path, password="")
            except ssl.SSLError:
                raise ValueError("its client certificate and key are not a matching pair in unencrypted PEM") from None
    return tls


def _proxy_tls(cluster: Json) -> ssl.SSLContext:
    """kubectl checks a proxy's certificate against the cluster's authority. A publicly trusted one is good too."""
    tls = _tls(cluster, user={})
    tls.load_default_certs()
    return tls
