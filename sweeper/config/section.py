"""What the sections of the config are made of."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from sweeper.model.resources import Resource

Text = Annotated[str, Meta(min_length=1)]
NamespaceGlob = Annotated[str, Meta(pattern=r"^[-a-z0-9*?\[\]!]+$")]


class AnyResource:
    """A resource, all of a group ("*.GROUP", which need not be served), or all of them ("*")."""

    def __init__(self, name: str) -> None:
        self.name = name


class Unserved(Resource):
    """A name that the cluster does not know. That is an error, unless the section that has it excuses it."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__("v1", name, name, verbs=())
        self.problem = problem


def mistake(key: str, problem: str) -> ValueError:
    """An error about one key of a section. The parser puts the section's path before it."""
    return ValueError(f".{key}: {problem}")


def unlisted_default(value: Any) -> Any:
    """A default that is no JSON value, and so cannot stand in the JSON Schema."""
    return msgspec.field(default_factory=lambda: value)


class Section(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    def excuses(self, resource: Unserved) -> bool:
        """Whether this section, or one inside it, may name a resource that the cluster lacks."""
        return getattr(self, "optional", False)

    def check_kinds(self) -> None:
        """Raises a `mistake` that shows only once the resource names have been resolved."""
