"""`url("https://example.com/a?b=c")` and its methods."""

import re
from dataclasses import dataclass
from ipaddress import IPv6Address
from urllib.parse import parse_qs, quote, unquote_to_bytes

from sweeper.cel.errors import ErrorValue
from sweeper.cel.extensions.common import parsers
from sweeper.cel.limits import Frame
from sweeper.cel.overloads import Overload
from sweeper.cel.typesystem import STRING, Type, list_of, map_of
from sweeper.cel.values import opaque, utf8

URL = Type("kubernetes.URL")

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*+"
_START = re.compile(rf"{_SCHEME}:|/|\*\Z")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_ORDINARY = re.compile(
    rf"""
    (?: (?P<scheme>{_SCHEME}) :// (?: (?P<user>[\w.~:%-]*+) @ )?
        (?P<host> (?P<name> [\w.~-]*+ | \[ [0-9A-Fa-f:.]++ \] ) (?: : (?P<port>[0-9]*+) )? ) (?=[/?]|\Z)
      | (?!//) )
    (?P<path> / [^?#]*+ )? (?: \? (?P<query>[^#;]*+) )? (?: \# (?P<fragment>.*) )?
    """,
    re.VERBOSE | re.ASCII,
)
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
_ESCAPED_PATH = re.compile(r"[\w.~!$&'()*+,;=:@\[\]%/-]*", re.ASCII)


@opaque(URL)
@dataclass(frozen=True, slots=True)
class Url:
    scheme: str
    user: str
    host: str
    name: str
    port: str
    path: str
    query: str
    fragment: str


def _parse(text: str) -> Url | None:
    if not _START.match(text) or _CONTROL_CHARACTER.search(text):
        return None
    match = _ORDINARY.fullmatch(text)
    if not match or _BAD_ESCAPE.search(text) or not _is_host(match["name"] or ""):
        # Go takes some of these and refuses others, so even isURL() has no answer that is sure to be right.
        raise ErrorValue('"{}" is not an ordinary URL, such as https://example.com/path or /path', text)
    parts = match.groupdict("")
    if not _ESCAPED_PATH.fullmatch(parts["path"]):
        parts["path"] = quote(unquote_to_bytes(utf8(parts["path"])), safe="$&+,/:;=@")
    return Url(**parts | {"scheme": parts["scheme"].lower(), "name": parts["name"].strip("[]")})


def _is_host(name: str) -> bool:
    try:
        return not name.startswith("[") or bool(IPv6Address(name[1:-1]))
    except ValueError:
        return False


def _query(frame: Frame, url: Url) -> dict[str, list[str]]:
    frame.spend(10 * len(url.query))
    frame.allocate(100 * len(url.query))
    return parse_qs(url.query, keep_blank_values=True)


OVERLOADS = [
    *parsers("url", "isURL", URL, _parse, "a URL such as https://example.com/path or /path"),
    Overload(".getScheme", (URL,), STRING, lambda _, url: url.scheme),
    Overload(".getHost", (URL,), STRING, lambda _, url: url.host),
    Overload(".getHostname", (URL,), STRING, lambda _, url: url.name),
    Overload(".getPort", (URL,), STRING, lambda _, url: url.port),
    Overload(".getEscapedPath", (URL,), STRING, lambda _, url: url.path),
    Overload(".getQuery", (URL,), map_of(STRING, list_of(STRING)), _query, steps=60),
]
