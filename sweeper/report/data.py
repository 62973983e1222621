"""The formats that programs read: JSON, YAML, and a list of names."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from sweeper.model.report import Report
from sweeper.model.text import printable, printable_json

_LONG = 4 * 1024**2  # bytes
_PARTS_IN_A_PIECE = 2000


def as_json(value: Any, *, one_line: bool = False, ascii_only: bool = False) -> Iterator[str]:
    """The text in pieces. Unless it is one line, no piece is long, since a large report's copies would fill memory."""
    encoded = msgspec.json.encode(value)
    parts = iter([encoded]) if one_line else _indented(msgspec.Raw(encoded), b"\n")
    while piece := b"".join(islice(parts, _PARTS_IN_A_PIECE)):
        yield printable_json(piece.decode(), ascii_only=ascii_only)


def _indented(encoded: msgspec.Raw, newline: bytes) -> Iterator[bytes]:
    """What `msgspec.json.format` gives, with a long list or mapping formatted one member at a time."""
    if len(encoded) < _LONG or memoryview(encoded)[0] not in b"[{":
        formatted = msgspec.json.format(encoded)
        yield formatted if newline == b"\n" else formatted.replace(b"\n", newline)
        return
    members = msgspec.json.decode(encoded, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    if isinstance(members, dict):
        before, end, named = b"{", b"}", ((msgspec.json.encode(name) + b": ", raw) for name, raw in members.items())
    else:
        before, end, named = b"[", b"]", ((b"", raw) for raw in members)
    for name, member in named:
        yield before + newline + b"  " + name
        yield from _indented(member, newline + b"  ")
        before = b","
    yield newline + end


def as_yaml(value: Any) -> str:
    import yaml

    class Dumper(yaml.CSafeDumper):
        def represent_text(self, text: str) -> yaml.ScalarNode:
            """Double-quotes text that has or will get escapes, since YAML reads escapes in no other style."""
            plain = text.isprintable() and "##" not in text and "::" not in text
            return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else '"')

    Dumper.add_representer(str, Dumper.represent_text)
    return yaml.dump(msgspec.to_builtins(value), Dumper=Dumper, sort_keys=False, width=-1).rstrip("\n")


def names(report: Report) -> str:
    return "\n".join(printable(item.type_and_name) for item in report.items if item.state in ("due", "deleted"))
