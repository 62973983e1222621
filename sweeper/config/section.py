"""What the sections of the config are made of."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

Text = Annotated[str, Meta(min_length=1)]
NamespaceGlob = Annotated[str, Meta(pattern=r"^[-a-z0-9*?\[\]!]+$")]


class AnyResource:
    """A resource, all of a group ("*.GROUP", which need not be served), or all of them ("*")."""

    def __init__(self, name: str) -> None:
        self.name = name


def unlisted_default(value: Any) -> Any:
    """A default that is no JSON value, and so cannot stand in the JSON Schema."""
    return msgspec.field(default_factory=lambda: value)


class Section(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass
