"""The report for a program."""

from typing import Any

import msgspec
import yaml

from sweeper.model.report import Report
from sweeper.model.text import printable, printable_json


def as_json(value: Any) -> str:
    return printable_json(msgspec.json.format(msgspec.json.encode(value)).decode())


class _Dumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Only double quotes keep line breaks off the page, and give meaning to `without_ci_commands`' escapes."""
        plain = text.isprintable() and "##" not in text and "::" not in text
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(value: Any) -> str:
    return yaml.dump(msgspec.to_builtins(value), Dumper=_Dumper, sort_keys=False, width=-1).rstrip("\n")


def names(report: Report) -> str:
    return "\n".join(printable(item.type_and_name) for item in report.items if item.state in ("due", "deleted"))
