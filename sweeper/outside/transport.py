"""The connection pool for a context: its TLS settings and its proxy.

The Kubernetes client can make one too, but importing it costs a sixth of a whole pass, and it leaves private keys in
temporary files until the process exits.
"""

import base64
import ssl
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from urllib.request import getproxies_environment

import urllib3

from sweeper.model.objects import Json


def pem(entry: Json, key: str) -> bytes | None:
    """A kubeconfig holds each certificate either in itself or as a path."""
    if f"{key}-data" in entry:
        return base64.b64decode(entry[f"{key}-data"])
    return Path(entry[key]).read_bytes() if key in entry else None


class Route(NamedTuple):
    """One pool, not a manager of pools, which would parse the URL and look the pool up for every request."""

    pool: urllib3.HTTPConnectionPool
    prefix: str
    """Goes before each path."""


def route_to(cluster: Json, user: Json, connections: int) -> Route:
    options: dict[str, Any] = {"maxsize": connections, "retries": False}
    server = urllib3.util.parse_url(cluster["server"])
    base = (server.path or "").rstrip("/")
    if server.scheme == "https":
        tls = _tls(cluster, user)
        options |= {"ssl_context": tls, "cert_reqs": tls.verify_mode, "server_hostname": cluster.get("tls-server-name")}
    if not (proxy := cluster.get("proxy-url") or _environment_proxy(server)):
        return Route(urllib3.PoolManager(**options).connection_from_url(server.url), base)
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
    manager = urllib3.ProxyManager(proxy if "://" in proxy else f"http://{proxy}", proxy_headers=headers, **options)
    # Without TLS there is no tunnel, and the proxy needs the whole URL.
    return Route(manager.connection_from_url(server.url), base if server.scheme == "https" else server.url.rstrip("/"))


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
        with tempfile.NamedTemporaryFile(buffering=0) as file:  # ssl reads a key only from a file
            file.write(certificate + b"\n" + (pem(user, "client-key") or b""))
            tls.load_cert_chain(file.name, password="")
    return tls


def _environment_proxy(server: urllib3.util.Url) -> str | None:
    proxies = getproxies_environment()
    if not (proxy := proxies.get(server.scheme or "")) or server.host in ("localhost", "127.0.0.1", "[::1]"):
        return None
    from kubernetes.client.rest import should_bypass_proxies

    return None if should_bypass_proxies(server.url, proxies.get("no", "")) else proxy
