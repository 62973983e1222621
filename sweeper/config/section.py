"""The building blocks of the config's sections."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from sweeper.model.resources import Resource, UnknownResource

Text = Annotated[str, Meta(min_length=1)]


class AnyResource:
    """One resource, all resources of a group ("*.GROUP", which need not be served), or all resources ("*")."""

    def __init__(self, name: str) -> None:
        self.name = name


class Unserved(Resource):
    """A resource name that the cluster does not know. That is an error, unless its section `excuses` it."""

    def __init__(self, name: str, error: UnknownResource) -> None:
        super().__init__("v1", name, name, verbs=())
        self.error = error


class WrongKey(ValueError):
    """One key of a section is wrong. The parser puts the section's path before `key`."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def mistake(key: str, problem: str) -> WrongKey:
    """The error that a section raises about one of its keys."""
    return WrongKey(key, problem)


def unlisted_default(value: Any) -> Any:
    """A field's default that is left out of the JSON Schema, because it is not a JSON value."""
    return msgspec.field(default_factory=lambda: value)


class Section(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A mapping in the config. `__post_init__` checks whatever can be checked without a cluster."""

    def drop_final_line_breaks(self, field: str) -> None:
        """For a name or a list of names. YAML ends a value that is written after `|` or `>` with a line break."""
        value = getattr(self, field)
        names = value.removesuffix("\n") if isinstance(value, str) else tuple(name.removesuffix("\n") for name in value)
        msgspec.structs.force_setattr(self, field, names)

    def excuses(self, resource: Unserved) -> bool:
        """Whether this section, or one inside it, may name a resource that the cluster lacks."""
        return getattr(self, "optional", False)

    def check_kinds(self) -> None:
        """Raises ValueError for a mistake that shows only once the resource names have been resolved."""
