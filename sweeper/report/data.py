"""The report for a program."""

from typing import Any

import msgspec
import yaml

from sweeper.model.report import Report
from sweeper.model.text import printable


def as_json(value: Any) -> str:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    # JSON escapes ESC, but not the C1 controls, which some terminals obey too.
    return text if text.isascii() else text.translate({code: f"\\u{code:04x}" for code in range(0x80, 0xA0)})


def as_yaml(value: Any) -> str:
    return yaml.dump(msgspec.to_builtins(value), Dumper=yaml.CSafeDumper, sort_keys=False).rstrip("\n")


def names(report: Report) -> str:
    return "\n".join(printable(item.type_and_name) for item in report.items if item.state in ("due", "deleted"))
