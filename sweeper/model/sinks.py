"""Where a tenant's CloudEvent may be sent."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from sweeper.model.text import quoted

# Cloud metadata services that sit outside the link-local ranges: AWS and Google over IPv6, and Alibaba.
_METADATA = tuple(map(ip_network, ("fd00:ec2::/32", "fd20:ce::254/128", "100.100.100.200/32")))


def host_of(url: str) -> str:
    """The host of a plain http(s) URL. Errors never quote the URL, which may hold a token."""
    try:
        parts = urlsplit(url)
        well_formed = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        well_formed = False
    # URL parsers disagree about backslashes and white space, so the host that is checked might not be the one called.
    if not well_formed or not parts.hostname or "\\" in url or " " in url or not url.isprintable():
        raise ValueError("it must be an http:// or https:// URL")
    if "@" in parts.netloc:
        raise ValueError("it may not hold credentials")
    return parts.hostname


def check_sink(url: str, allowed_hosts: Iterable[str]) -> None:
    host = host_of(url)
    if is_link_local(host):
        raise ValueError("it may not be a link-local address")
    if not any(fnmatchcase(host, glob.lower()) for glob in allowed_hosts):
        raise ValueError(f"the host {quoted(host)} is not among the sweeper's conditionalTTL.sinks")


def is_link_local(host: str) -> bool:
    """False for a host name: ask again about each address that it resolves to."""
    try:
        address = ip_address(host)
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return address.is_link_local or any(address in network for network in _METADATA)
