"""The CEL expressions in a config."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from sweeper import cel
from sweeper.model import keys
from sweeper.model.bookkeeping import without_expectation
from sweeper.model.objects import Json, Object
from sweeper.model.resources import SECRETS
from sweeper.model.times import parse_rfc3339

T = TypeVar("T")

NAMESPACE_OBJECT = "namespaceObject"
HEAD = frozenset({"apiVersion", "kind", "metadata"})
"""The fields of an object that a list of metadata brings."""

Lookup = Callable[[str], Any]
"""Gives the value of a variable other than `object`."""


class ExpressionError(Exception):
    """An expression, or a lookup that it needs, failed."""


class RefusedLookup(ExpressionError):
    """This user may not read what a rule needs. Someone with more rights could evaluate it."""


class NeedsLookup(ExpressionError):
    """The object alone does not settle the expression."""


def _no_lookup(name: str) -> Any:
    raise NeedsLookup(f"{name} was not read")


class _Variables(dict[str, Any]):
    """Looks a variable up only when the evaluation reaches it, so `false && x` costs no request."""

    def __init__(self, obj: Object, lookup: Lookup) -> None:
        self["object"], self._lookup = document(obj), lookup

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._lookup(name))


class Expression:
    """CEL over `object` and `time`."""

    variables = frozenset({"object"})

    def __init__(self, text: str | None) -> None:
        self.text = text
        self._compile()

    def _compile(self) -> None:
        self.program = None if self.text is None else cel.compile_expression(self.text, self.variables, cel.KUBERNETES)
        fields = self.program.reads("object") if self.program else frozenset()
        self.needs_body = fields is None or not fields <= HEAD
        in_metadata = self.program.reads_within("object", "metadata") if self.program else frozenset()
        self.needs_metadata = in_metadata is None or not in_metadata <= {"name", "namespace"}
        """It needs the metadata as the server sent it. Every `Object` has a name and a namespace."""
        self.needs_time = bool(re.search(r"\btime\b", self.text or ""))

    def uses(self, variable: str) -> bool:
        return self.program is not None and self.program.reads(variable) != frozenset()

    def can_see(self, obj: Object) -> bool:
        """Whether enough of the object was read."""
        return obj.body is not None or not (self.needs_body or (self.needs_metadata and obj.head is None))

    def value(self, obj: Object, now: datetime) -> Any:
        """The result for an object, evaluated once for each reading of it. Raises ExpressionError if it fails."""
        if self.program is None:
            return True
        results, key = obj.results, (self, now) if self.needs_time else self
        if results and key in results:
            return unless_failed(results[key])
        if not self.can_see(obj):
            raise NeedsLookup("the whole object could not be read")
        outcome = self.outcome(obj, now)
        if results is not None:
            results[key] = outcome
        return unless_failed(outcome)

    def holds(self, obj: Object, now: datetime) -> bool:
        return as_boolean(self.value(obj, now))

    def outcome(self, obj: Object, now: datetime, lookup: Lookup = _no_lookup, *, secret: bool = False) -> Any:
        """The value, or an ExpressionError in its place. With `secret`, an error quotes no data."""
        try:
            return self.program.evaluate(_Variables(obj, lookup), now) if self.program else True
        except cel.EvalError as error:
            return ExpressionError(error.redacted if secret or obj.resource.name == SECRETS else str(error))
        except ExpressionError as failed_lookup:
            return failed_lookup.with_traceback(None)

    def why_not_true(self, obj: Object, now: datetime, lookup: Lookup, *, secret: bool) -> str:
        """For `explain`: the failing part, and its values unless they may be a Secret's."""
        from sweeper.cel.diagnosis import why_not_true

        assert self.program
        secret = secret or obj.resource.name == SECRETS
        return why_not_true(self.program, self.variables, _Variables(obj, lookup), now, cel.KUBERNETES, secret=secret)


class NamespacedExpression(Expression):
    """CEL that also sees `namespaceObject`, which `decide.expressions` looks up."""

    variables = frozenset({"object", NAMESPACE_OBJECT})


class RuleCondition(NamespacedExpression):
    """A rule's `when`. It is compiled once the rule has named its `related` lists."""

    def __init__(self, text: str | None) -> None:
        super().__init__(None)
        self.text = text

    def declare(self, names: Iterable[str]) -> None:
        self.variables = self.variables.union(names)
        self._compile()


def document(obj: Object) -> Json:
    """As much of the object as was read, for an expression to look at."""
    if not (read := obj.body or obj.head):
        names = {"name": obj.name, "namespace": obj.namespace} if obj.namespace else {"name": obj.name}
        return {"apiVersion": obj.resource.api_version, "kind": obj.resource.kind, "metadata": names}
    return without_expectation(read) if keys.EXPECT in obj.annotations else read


def unless_failed(outcome: T | ExpressionError) -> T:
    """The value of a stored outcome. It raises a copy of an error, so that the stored one keeps no frames alive."""
    if isinstance(outcome, ExpressionError):
        raise type(outcome)(*outcome.args)
    return outcome


def as_boolean(result: Any) -> bool:
    if not isinstance(result, bool):
        raise ExpressionError("the result is not a boolean")
    return result


def as_time(result: Any) -> datetime:
    """A timestamp, or the text of one, as an object's fields have it."""
    if isinstance(result, datetime):
        return result.astimezone(UTC)
    with suppress(ValueError):
        if isinstance(result, str):
            return parse_rfc3339(result)
    raise ExpressionError("the result is not a timestamp")


ALWAYS = Expression(None)


def text_of_expressions(part: object) -> str:
    """All expressions in a part of the config. One may look at any label or annotation whose key is in this text."""
    if isinstance(part, Expression):
        return part.text or ""
    inner = msgspec.structs.astuple(part) if isinstance(part, msgspec.Struct) else part
    return "\n".join(map(text_of_expressions, inner)) if isinstance(inner, list | tuple) else ""
