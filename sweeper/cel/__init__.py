"""Compile and evaluate one CEL expression, with the answers that VTEX's cleaner-controller or Kubernetes gets.

text ─► tokens ─► syntax ─► checker ─► closures ─► Program
"""

from functools import lru_cache

from sweeper.cel.dialects import Dialect
from sweeper.cel.errors import CelError, CompileError, EvalError
from sweeper.cel.limits import MAX_LENGTH, Budget
from sweeper.cel.program import Program

__all__ = [
    "KUBERNETES",
    "MAX_LENGTH",
    "VTEX",
    "Budget",
    "CelError",
    "CompileError",
    "EvalError",
    "Program",
    "compile_expression",
]

VTEX, KUBERNETES = Dialect.VTEX, Dialect.KUBERNETES

# A program's size follows its text's, so leaving long texts out bounds the cache in bytes too.
_LONGEST_CACHED_TEXT = 4096


def compile_expression(text: str, variables: frozenset[str], dialect: Dialect = VTEX) -> Program:
    """Compile `text` over `variables` (each of type dyn) and the timestamp `time`, or raise CompileError."""
    build = _cached_compile if len(text) <= _LONGEST_CACHED_TEXT else _compile
    return build(text, variables, dialect)


def _compile(text: str, variables: frozenset[str], dialect: Dialect) -> Program:
    # Most passes have no expression, and should not pay for loading the parser.
    from sweeper.cel.compiler import compile_program

    return compile_program(text, variables, dialect)


_cached_compile = lru_cache(maxsize=512)(_compile)
