"""The variables of cases.json, and ways to run an expression over them."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from sweeper.cel import CompileError, EvalError, Program, compile_expression

SAMPLE = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))
TIME = datetime.fromisoformat(SAMPLE["time"])
VARIABLES: dict[str, Any] = SAMPLE["variables"]


def compiled(text: str) -> Program:
    return compile_expression(text, frozenset(VARIABLES))


def evaluate(text: str, **variables: Any) -> Any:
    variables = VARIABLES | variables
    return compile_expression(text, frozenset(variables)).evaluate(variables, TIME)


def outcome(text: str, **variables: Any) -> bool | str:
    """True, False, or the name that cases.json has for any other result."""
    try:
        value = evaluate(text, **variables)
    except CompileError:
        return "compile-error"
    except EvalError:
        return "eval-error"
    return value if isinstance(value, bool) else "not-boolean"
