"""Evaluates an entry of `references`, from the config or from an add-on's file, on one referrer."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sweeper.config.expression import ExpressionError
from sweeper.config.references import Reference
from sweeper.decide.usage.use import Origin, Use
from sweeper.model.field_paths import find
from sweeper.model.objects import Object


class _Named(NamedTuple):
    name: str
    namespace: Any
    """As the entry gives it, which may be empty or not even a string."""
    optional: bool = False


def declared_uses(reference: Reference, origin: Origin, obj: Object, now: datetime) -> Iterator[Use]:
    """Raises ExpressionError if an expression of the entry fails or gives the wrong type."""
    for name, given, optional in _named(reference, obj, now):
        namespace = ""
        if reference.target.namespaced:
            if not isinstance(given, str):
                raise ExpressionError("`namespace` is not a string")
            namespace = given or obj.namespace
            if not namespace and not obj.resource.namespaced:
                raise ExpressionError("`namespace` is empty")
        yield Use(reference.target.name, namespace, name, origin, required=not optional)


def _named(reference: Reference, obj: Object, now: datetime) -> list[_Named]:
    namespace = reference.namespace.value(obj, now) if reference.namespace and reference.target.namespaced else ""
    if reference.paths:
        return list(_at_paths(reference, obj, namespace))
    if reference.refs:
        refs = reference.refs.value(obj, now)
        if not isinstance(refs, list) or not all(
            isinstance(ref, dict) and isinstance(ref.get("name"), str) for ref in refs
        ):
            raise ExpressionError("`refs` is not a list of {name, namespace}")
        return [_Named(ref["name"], ref.get("namespace") or namespace) for ref in refs]
    assert reference.name
    value = reference.name.value(obj, now)
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ExpressionError("`name` is neither a string nor a list of strings")
    return [_Named(name, namespace) for name in names]


def _at_paths(reference: Reference, obj: Object, namespace: Any) -> Iterator[_Named]:
    for holder, key, name in find(obj.body, reference.paths):
        beside = holder if key == "name" else {}
        if isinstance(name, str) and beside.get("kind", reference.target.kind) == reference.target.kind:
            given = None if reference.is_local else beside.get("namespace")
            yield _Named(name, given or namespace, holder.get("optional") is True)
