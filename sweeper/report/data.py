"""The formats that programs read: JSON, YAML, and a list of names."""

from typing import Any

import msgspec

from sweeper.model.report import Report
from sweeper.model.text import printable, printable_json


def as_json(value: Any, *, one_line: bool = False, ascii_only: bool = False) -> str:
    encoded = msgspec.json.encode(value)
    return printable_json((encoded if one_line else msgspec.json.format(encoded)).decode(), ascii_only=ascii_only)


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
