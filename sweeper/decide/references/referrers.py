"""Reduces an object to the references that it holds, so that a list of Pods costs little memory."""

import sys
from collections.abc import Iterator
from datetime import datetime

import msgspec

from sweeper.config.expression import ExpressionError
from sweeper.config.references import Reference
from sweeper.config.schema import Config
from sweeper.decide.references import built_in
from sweeper.model.objects import Object, describe


class Referrer(msgspec.Struct, frozen=True, gc=False):
    kind: str
    namespace: str
    name: str
    key: str
    terminating: bool
    uses: tuple[str, ...]
    """Addresses."""
    errors: tuple[tuple[str, str], ...]
    """Each target resource for which its references could not be worked out, and why."""

    def __str__(self) -> str:
        return describe(self.kind, self.namespace, self.name)


def address(resource: str, namespace: str, name: str) -> str:
    return f"{resource}/{namespace}/{name}"


def as_referrer(config: Config, now: datetime, obj: Object) -> Referrer | None:
    uses, errors = set(), []
    if config.builtin_references:
        uses.update([address(resource, obj.namespace, name) for resource, name in built_in.uses(obj)])
    for reference in config.references:
        if reference.referrer.name == obj.resource.name:
            try:
                uses.update(_declared(reference, obj, now))
            except ExpressionError as error:
                errors.append((reference.target.name, str(error)))
    if not uses and not errors:
        return None
    shared = tuple(map(sys.intern, uses))  # replicas name the same objects
    return Referrer(
        obj.resource.kind,
        sys.intern(obj.namespace),
        obj.name,
        obj.key,
        bool(obj.terminating_since),
        shared,
        tuple(errors),
    )


def _declared(reference: Reference, obj: Object, now: datetime) -> Iterator[str]:
    if not reference.when.holds(obj, now):
        return
    names = reference.name.value(obj, now)
    namespace = ""
    if reference.target.namespaced:
        given = reference.namespace.value(obj, now) if reference.namespace else ""
        if not isinstance(given, str):
            raise ExpressionError("`namespace` is not a string")
        namespace = given or obj.namespace
        if not namespace and not obj.resource.namespaced:
            raise ExpressionError("`namespace` is empty")
    for name in names if isinstance(names, list) else [names]:
        if not isinstance(name, str):
            raise ExpressionError("`name` is neither a string nor a list of strings")
        yield address(reference.target.name, namespace, name)
