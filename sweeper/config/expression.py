"""The CEL expressions in a config."""

from datetime import datetime
from typing import Any

from sweeper import cel
from sweeper.model.objects import Object
from sweeper.model.resources import SECRETS


class ExpressionError(Exception):
    pass


class Expression:
    """CEL over `object` and `time`."""

    def __init__(self, text: str | None) -> None:
        self._program = None if text is None else cel.compile_expression(text, frozenset({"object"}))

    def value(self, obj: Object, now: datetime) -> Any:
        if self._program is None:
            return True
        if obj.body is None:
            raise ExpressionError("the whole object could not be read")
        results = {} if obj.results is None else obj.results
        if (self, now) not in results:
            try:
                results[self, now] = self._program.evaluate({"object": obj.body}, now)
            except cel.EvalError as error:
                results[self, now] = ExpressionError(error.redacted if obj.resource.name == SECRETS else str(error))
        if isinstance(result := results[self, now], ExpressionError):
            raise result
        return result

    def holds(self, obj: Object, now: datetime) -> bool:
        if not isinstance(result := self.value(obj, now), bool):
            raise ExpressionError("the result is not a boolean")
        return result


ALWAYS = Expression(None)
