"""Reduces an object to the references that it holds, so that a list of Pods costs little memory."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec

from sweeper.config.expression import ExpressionError
from sweeper.config.references import Reference
from sweeper.decide.cascade.owners import outline
from sweeper.decide.usage import built_in
from sweeper.model.field_paths import find
from sweeper.model.objects import Object


class Referrer(msgspec.Struct, frozen=True, gc=False):
    obj: Object
    """The referring object, cut down by `outline`."""
    uses: tuple[str, ...]
    """The `address` of each object that it refers to."""
    errors: tuple[tuple[str, str], ...]
    """Each target resource for which its references could not be worked out, and why."""

    @property
    def namespace(self) -> str:
        return self.obj.namespace

    def __str__(self) -> str:
        return str(self.obj)


def address(resource: str, namespace: str, name: str) -> str:
    return f"{resource}/{namespace}/{name}"


def as_referrer(with_built_in: bool, references: Sequence[Reference], now: datetime, obj: Object) -> Referrer | None:
    """What the object refers to, or None if nothing. `references` are those from its kind."""
    uses, errors = set(), []
    if with_built_in:
        uses.update([address(*used) for used in built_in.uses(obj)])
    for reference in references:
        try:
            uses.update(_declared(reference, obj, now))
        except ExpressionError as error:
            errors.append((reference.target.name, str(error)))
    if not uses and not errors:
        return None
    return Referrer(outline(obj), tuple(map(sys.intern, uses)), tuple(errors))  # replicas name the same objects


def _declared(reference: Reference, obj: Object, now: datetime) -> Iterator[str]:
    if not reference.when.holds(obj, now):
        return
    for name, given in _names(reference, obj, now):
        namespace = ""
        if reference.target.namespaced:
            if not isinstance(given, str):
                raise ExpressionError("`namespace` is not a string")
            namespace = given or obj.namespace
            if not namespace and not obj.resource.namespaced:
                raise ExpressionError("`namespace` is empty")
        yield address(reference.target.name, namespace, name)


def _names(reference: Reference, obj: Object, now: datetime) -> list[tuple[str, Any]]:
    """Each name, with the namespace that the reference gives for it."""
    namespace = reference.namespace.value(obj, now) if reference.namespace and reference.target.namespaced else ""
    if reference.paths:
        return list(_at_paths(reference, obj, namespace))
    if reference.refs:
        refs = reference.refs.value(obj, now)
        if not isinstance(refs, list) or not all(
            isinstance(it, dict) and isinstance(it.get("name"), str) for it in refs
        ):
            raise ExpressionError("`refs` is not a list of {name, namespace}")
        return [(it["name"], it.get("namespace") or namespace) for it in refs]
    assert reference.name
    value = reference.name.value(obj, now)
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ExpressionError("`name` is neither a string nor a list of strings")
    return [(name, namespace) for name in names]


def _at_paths(reference: Reference, obj: Object, namespace: Any) -> Iterator[tuple[str, Any]]:
    for holder, key, name in find(obj.body, reference.paths):
        beside = holder if key == "name" else {}
        if isinstance(name, str) and beside.get("kind", reference.target.kind) == reference.target.kind:
            yield name, (None if reference.is_local else beside.get("namespace")) or namespace
