"""The CEL expressions in a config."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from sweeper import cel
from sweeper.model.objects import Json, Object
from sweeper.model.resources import SECRETS

NAMESPACE_OBJECT = "namespaceObject"
HEAD = frozenset({"apiVersion", "kind", "metadata"})
"""The fields of an object that a list of metadata brings."""

Lookup = Callable[[str], Any]
"""Gives the value of a variable other than `object`."""


class ExpressionError(Exception):
    pass


class _Variables(dict[str, Any]):
    """Looks a variable up only when the evaluation reaches it, so `false && x` costs no request."""

    def __init__(self, document: Json, lookup: Lookup | None) -> None:
        self["object"], self._lookup = document, lookup

    def __missing__(self, name: str) -> Any:
        assert self._lookup, "such an expression is evaluated through decide.expressions"
        return self.setdefault(name, self._lookup(name))


class Expression:
    """CEL over `object` and `time`."""

    others: frozenset[str] = frozenset()
    """Its further variables."""

    def __init__(self, text: str | None) -> None:
        self.text = text
        self._compile(text)

    def _compile(self, text: str | None) -> None:
        self.program = None if text is None else cel.compile_expression(text, self.others | {"object"}, cel.KUBERNETES)
        fields = self.program.reads("object") if self.program else frozenset()
        self.needs_body = fields is None or not fields <= HEAD
        self.needs_metadata = fields is None or "metadata" in fields
        self.needs_lookups = any(self.uses(name) for name in self.others)

    def uses(self, variable: str) -> bool:
        return self.program is not None and self.program.reads(variable) != frozenset()

    def can_see(self, obj: Object) -> bool:
        """Whether enough of the object was read."""
        return obj.body is not None or not (self.needs_body or self.needs_metadata)

    def value(self, obj: Object, now: datetime) -> Any:
        results = {} if obj.results is None else obj.results
        if (self, now) not in results:
            results[self, now] = self.outcome(obj, now)
        if isinstance(result := results[self, now], ExpressionError):
            raise result.with_traceback(None)
        return result

    def holds(self, obj: Object, now: datetime) -> bool:
        return as_boolean(self.value(obj, now))

    def outcome(self, obj: Object, now: datetime, lookup: Lookup | None = None, *, secret: bool = False) -> Any:
        """The value, or an ExpressionError in its place. With `secret`, an error quotes no data."""
        if self.program is None:
            return True
        if not self.can_see(obj):
            return ExpressionError("the whole object could not be read")
        try:
            return self.program.evaluate(_Variables(document(obj), lookup), now)
        except cel.EvalError as error:
            return ExpressionError(error.redacted if secret or obj.resource.name == SECRETS else str(error))
        except ExpressionError as failed_lookup:
            return failed_lookup


class NamespacedExpression(Expression):
    """CEL that also sees `namespaceObject`. Only `decide.expressions` can evaluate it."""

    others = frozenset({NAMESPACE_OBJECT})


class RuleCondition(NamespacedExpression):
    """A rule's `when`. It is compiled once the rule has named its `related` lists."""

    def __init__(self, text: str | None) -> None:
        super().__init__(None)
        self.text = text

    def declare(self, names: Iterable[str]) -> None:
        self.others = self.others.union(names)
        self._compile(self.text)


def document(obj: Object) -> Json:
    """As much of the object as was read, for an expression to look at."""
    return obj.body or {"apiVersion": obj.resource.api_version, "kind": obj.resource.kind}


def as_boolean(result: Any) -> bool:
    if not isinstance(result, bool):
        raise ExpressionError("the result is not a boolean")
    return result


ALWAYS = Expression(None)
