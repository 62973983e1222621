"""The variables of cases.json, and ways to run an expression over them."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from sweeper.cel import VTEX, CompileError, EvalError, Program, compile_expression
from sweeper.cel.dialects import Dialect

SAMPLE = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))
TIME = datetime.fromisoformat(SAMPLE["time"])
VARIABLES: dict[str, Any] = SAMPLE["variables"]
CONFIG_VARIABLES: dict[str, Any] = {
    "object": {
        "apiVersion": "example.com/v1",
        "kind": "Sample",
        "metadata": {
            "labels": {"app": "shop", "pr": "481"},
            "annotations": {"seen": "2026-03-01T00:00:00Z", "example.com/owner": "ci"},
        },
        "spec": {
            "replicas": 3,
            "nothing": None,
            "pattern": "(",
            "ports": [80, 443],
            "containers": [{"name": "app", "resources": {"limits": {"memory": "2Gi"}}}, {"name": "proxy"}],
        },
    },
    "namespaceObject": {"metadata": {"name": "previews", "labels": {"tier": "preview"}}},
}


def read_cases(name: str) -> Iterator[tuple[str, list[bool | str]]]:
    """Each expression of the file, with the outcomes in the heading above it."""
    outcomes: list[bool | str] = []
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if re.fullmatch(r"\[[a-z, -]+\]", line):
            outcomes = [{"true": True, "false": False}.get(word, word) for word in line[1:-1].split(", ")]
        elif line and not line.startswith("#"):
            yield line, outcomes


def compiled(text: str, dialect: Dialect = VTEX) -> Program:
    return compile_expression(text, frozenset(VARIABLES), dialect)


def evaluate(text: str, dialect: Dialect = VTEX, **variables: Any) -> Any:
    variables = VARIABLES | variables
    return compile_expression(text, frozenset(variables), dialect).evaluate(variables, TIME)


def outcome(text: str, dialect: Dialect = VTEX, **variables: Any) -> bool | str:
    """True, False, or the name that cases.json has for any other result."""
    try:
        value = evaluate(text, dialect, **variables)
    except CompileError:
        return "compile-error"
    except EvalError:
        return "eval-error"
    return value if isinstance(value, bool) else "not-boolean"
