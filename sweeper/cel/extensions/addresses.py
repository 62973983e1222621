"""`ip("10.0.0.1")`, `cidr("10.0.0.0/8")` and their methods."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any

from sweeper.cel.extensions.common import parsers
from sweeper.cel.limits import Frame
from sweeper.cel.overloads import Overload, unmetered
from sweeper.cel.typesystem import BOOL, INT, STRING, Type
from sweeper.cel.values import opaque

IP, CIDR = Type("net.IP"), Type("net.CIDR")
_PREFIX_LENGTH = re.compile(r"0|[1-9][0-9]{0,2}")


@opaque(IP)
@dataclass(frozen=True, slots=True)
class IpAddress:
    value: IPv4Address | IPv6Address


@opaque(CIDR)
@dataclass(frozen=True, slots=True)
class Network:
    value: IPv4Address | IPv6Address  # as written: the bits after the prefix need not be zero
    length: int


def _parse_address(text: str) -> IpAddress | None:
    """Kubernetes takes no zone, and no IPv4 address in IPv6's form."""
    try:
        value = ip_address(text)
    except ValueError:
        return None
    return None if isinstance(value, IPv6Address) and (value.scope_id or value.ipv4_mapped) else IpAddress(value)


def _parse_network(text: str) -> Network | None:
    start, _, length = text.rpartition("/")
    address = _parse_address(start)
    if address and _PREFIX_LENGTH.fullmatch(length) and int(length) <= address.value.max_prefixlen:
        return Network(address.value, int(length))
    return None


def _masked(network: Network) -> Network:
    free_bits = network.value.max_prefixlen - network.length
    return Network(type(network.value)(int(network.value) >> free_bits << free_bits), network.length)


def _contains(network: Network, other: IpAddress | Network) -> bool:
    if network.value.version != other.value.version or (isinstance(other, Network) and other.length < network.length):
        return False
    return _masked(Network(other.value, network.length)) == _masked(network)


def _is_global_unicast(address: IpAddress) -> bool:
    value = address.value
    is_special = value.is_unspecified or value.is_loopback or value.is_multicast or value.is_link_local
    return not is_special and value.packed != b"\xff" * 4


def _is_link_local_multicast(address: IpAddress) -> bool:
    data = address.value.packed
    return data[:3] == b"\xe0\0\0" if len(data) == 4 else data[0] == 0xFF and data[1] & 0x0F == 2


_TO_ADDRESS, _IS_ADDRESS = parsers("ip", "isIP", IP, _parse_address, "an IP address")
_TO_NETWORK, _IS_NETWORK = parsers("cidr", "isCIDR", CIDR, _parse_network, "a network such as 10.0.0.0/8")


def _is_canonical(frame: Frame, text: str) -> bool:
    return str(_TO_ADDRESS.run(frame, text).value) == text


def _contains_written(name: str, parser: Overload) -> Overload:
    def run(frame: Frame, network: Network, text: str) -> Any:
        return _contains(network, parser.run(frame, text))

    return Overload(name, (CIDR, STRING), BOOL, run, steps=250)


OVERLOADS = [
    _TO_ADDRESS,
    _IS_ADDRESS,
    _TO_NETWORK,
    _IS_NETWORK,
    Overload("ip.isCanonical", (STRING,), BOOL, _is_canonical, steps=250),
    Overload("string", (IP,), STRING, lambda _, address: str(address.value), steps=40),
    Overload("string", (CIDR,), STRING, lambda _, network: f"{network.value}/{network.length}", steps=40),
    Overload(".family", (IP,), INT, lambda _, address: address.value.version),
    Overload(".isUnspecified", (IP,), BOOL, lambda _, address: address.value.is_unspecified),
    Overload(".isLoopback", (IP,), BOOL, lambda _, address: address.value.is_loopback, steps=16),
    Overload(".isLinkLocalUnicast", (IP,), BOOL, lambda _, address: address.value.is_link_local, steps=16),
    Overload(".isLinkLocalMulticast", (IP,), BOOL, unmetered(_is_link_local_multicast), steps=16),
    Overload(".isGlobalUnicast", (IP,), BOOL, unmetered(_is_global_unicast), steps=50),
    Overload(".containsIP", (CIDR, IP), BOOL, unmetered(_contains), steps=100),
    Overload(".containsCIDR", (CIDR, CIDR), BOOL, unmetered(_contains), steps=100),
    _contains_written(".containsIP", _TO_ADDRESS),
    _contains_written(".containsCIDR", _TO_NETWORK),
    Overload(".ip", (CIDR,), IP, lambda _, network: IpAddress(network.value), steps=16),
    Overload(".masked", (CIDR,), CIDR, unmetered(_masked), steps=40),
    Overload(".prefixLength", (CIDR,), INT, lambda _, network: network.length),
]
