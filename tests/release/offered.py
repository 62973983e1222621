"""All that a script can rely on, as sorted lists of words, so that one version's can be compared with another's."""

import json

import click
import msgspec
import yaml

from sweeper.backups.history import History
from sweeper.check.expectations import CheckReport
from sweeper.cli.commands import sweeper
from sweeper.explain.explanation import Explanation
from sweeper.model.report import Report
from sweeper.policy.status import StatusReport
from sweeper.scan.report import ScanReport
from tests.harness.cli import ROOT


def now():
    return {
        "flags": sorted(_flags()),
        "config": sorted(_fields(json.loads((ROOT / "docs/config.schema.json").read_text()))),
        "report": sorted(_fields(msgspec.json.schema(Report))),
        "explanation": sorted(_fields(msgspec.json.schema(Explanation))),
        "history": sorted(_fields(msgspec.json.schema(History))),
        "scan": sorted(_fields(msgspec.json.schema(ScanReport))),
        "check": sorted(_fields(msgspec.json.schema(CheckReport))),
        "status": sorted(_fields(msgspec.json.schema(StatusReport))),
        "chart": sorted(_keys(yaml.safe_load((ROOT / "chart/values.yaml").read_text()))),
    }


def _flags():
    for name, command in sweeper.commands.items():
        yield name
        for option in (it for it in command.params if isinstance(it, click.Option) and not it.hidden):
            for flag in option.opts:
                yield f"{name} {flag}" + ("" if option.is_flag else " VALUE")
                yield from (f"{name} {flag} {choice}" for choice in getattr(option.type, "choices", ()))
                yield from [f"{name} {flag} REPEATED"] * option.multiple


def _fields(schema, path="", definitions=None):
    """Each path that a JSON Schema allows, and each fixed value there."""
    definitions = definitions or schema["$defs"]
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    for name, child in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _fields(child, f"{path}.{name}", definitions)
    for child in filter(None, (schema.get("items"), *schema.get("anyOf", ()))):
        yield from _fields(child, path, definitions)


def _keys(values, path=""):
    for key, value in values.items():
        yield f"{path}.{key}"
        yield from _keys(value, f"{path}.{key}") if isinstance(value, dict) else ()
