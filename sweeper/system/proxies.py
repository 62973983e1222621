"""Chooses the HTTP proxy for a URL, by the rules of Go's standard library, so that we go where kubectl and Helm go.

Python's own rules differ: they prefer the lower-case variables, and know neither `*.example.com` nor CIDRs.
"""

import base64
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import urllib3
from urllib3.exceptions import NewConnectionError, ProxyError

from sweeper import __version__
from sweeper.model.sinks import host_of

USER_AGENT = f"sweeper/{__version__}"
_HOST_AND_PORT = re.compile(r"\[(.+)\]:(\d*)|([^:]+):(\d*)")


class UnusableProxy(ValueError):
    """A proxy setting is wrong. The text names the setting but not its value, which may contain a password."""


def proxy_for(url: str, environment: Mapping[str, str] = os.environ) -> str | None:
    """The URL of the proxy that the environment sets for `url`, or None to connect directly."""
    target = urlsplit(url)
    host, port = target.hostname or "", target.port or (443 if target.scheme == "https" else 80)
    variable = f"{target.scheme.upper()}_PROXY"
    proxy, exceptions = (environment.get(name) or environment.get(name.lower(), "") for name in (variable, "NO_PROXY"))
    entries = (entry.strip().lower() for entry in exceptions.split(","))
    if not proxy or is_loopback(host) or any(_covers(entry, host, port) for entry in entries):
        return None
    return proxy_url(proxy, variable)


def proxy_url(text: str, setting: str) -> str:
    """A proxy's address as a whole URL. One without a scheme is http."""
    url = text.strip() if "://" in text else f"http://{text.strip()}"
    if url.lower().startswith("socks"):
        raise UnusableProxy(f"{setting} names a SOCKS proxy, but the sweeper speaks only to HTTP proxies")
    try:
        host_of(_without_login(url))
        if "@" in urlsplit(url)._replace(netloc="").geturl():  # A / ? or # in the password has ended the host early.
            raise ValueError
    except ValueError:
        form = "[http[s]://][USER:PASSWORD@]HOST[:PORT], with the password percent-encoded"
        raise UnusableProxy(f"{setting} is not the address of a proxy: write {form}") from None
    return url


def pools_through(proxy: str | None, **options: Any) -> urllib3.PoolManager:
    """Connections that go through `proxy`, with its credentials, or directly if there is none."""
    if not proxy:
        return urllib3.PoolManager(**options)
    parts, headers = urlsplit(proxy), {}
    if parts.username is not None:
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    return urllib3.ProxyManager(_without_login(proxy), proxy_headers=headers, **options)


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY exempts this host and port. An entry that makes no sense exempts nothing."""
    if entry == "*":
        return True
    address = _address(host)
    if "/" in entry:
        with suppress(ValueError):
            return address is not None and address in ip_network(entry, strict=False)
        return False
    if with_port := _HOST_AND_PORT.fullmatch(entry):
        entry, wanted_port = with_port[1] or with_port[3], with_port[2] or with_port[4]
        if wanted_port and wanted_port != str(port):
            return False
    if address:
        return address == _address(entry)
    subdomains_only = entry.startswith((".", "*."))
    domain, host = _ascii(entry.partition(".")[2] if subdomains_only else entry), _ascii(host)
    return bool(domain) and (host.endswith(f".{domain}") or (host == domain and not subdomains_only))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def _ascii(name: str) -> str:
    with suppress(UnicodeError):
        return name if name.isascii() else name.encode("idna").decode()
    return name


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def connection_problem(error: BaseException) -> str:
    """Says why a connection failed. urllib3's own text is not used, because it quotes the URL."""
    if isinstance(error, ProxyError):
        refusal = re.match(r"Tunnel connection failed: (\d+)", str(error.original_error))
        cause = f"it answered HTTP {refusal[1]}" if refusal else connection_problem(error.original_error)
        return f"cannot get through the proxy: {cause}"
    if isinstance(error, urllib3.exceptions.TimeoutError) and not isinstance(error, NewConnectionError):
        return "no reply in time"
    root = error.__cause__ or error.__context__ or error
    return getattr(root, "strerror", None) or f"the connection failed ({type(root).__name__})"
