"""`protect`: what is never deleted."""

from typing import Annotated, Literal

import msgspec

from sweeper.config.names import NAMESPACE_GLOB
from sweeper.config.section import AnyResource, Section
from sweeper.model.resources import Resource


class Protect(Section, frozen=True):
    """What is never deleted."""

    defaults: bool = True
    excepted: tuple[Literal["nodes", "persistentvolumes", "customresourcedefinitions"], ...] = msgspec.field(
        name="except", default=()
    )
    namespaces: tuple[Annotated[str, NAMESPACE_GLOB.in_schema], ...] = ()
    resources: tuple[Resource, ...] = ()
    ignore_unreadable: tuple[AnyResource, ...] = ()
    along: Literal["default", "strict", "none"] = "default"

    def __post_init__(self) -> None:
        self.drop_final_line_breaks("namespaces")
        NAMESPACE_GLOB.check_each("namespaces", self.namespaces)

    def ignores(self, resource: Resource) -> bool:
        """Whether `ignoreUnreadable` has the kind, its group or "*"."""
        return any(entry.name in (resource.name, f"*.{resource.group}", "*") for entry in self.ignore_unreadable)
