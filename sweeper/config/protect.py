"""`protect`: what is never deleted."""

from typing import Literal

import msgspec

from sweeper.config.section import AnyResource, NamespaceGlob, Section
from sweeper.model.resources import Resource


class Protect(Section, frozen=True):
    """What is never deleted."""

    defaults: bool = True
    excepted: tuple[Literal["nodes", "persistentvolumes", "customresourcedefinitions"], ...] = msgspec.field(
        name="except", default=()
    )
    namespaces: tuple[NamespaceGlob, ...] = ()
    resources: tuple[Resource, ...] = ()
    ignore_unreadable: tuple[AnyResource, ...] = ()
    along: Literal["default", "strict", "none"] = "default"

    def ignores(self, resource: Resource) -> bool:
        """Whether `ignoreUnreadable` has the kind, its group or "*"."""
        return any(entry.name in (resource.name, f"*.{resource.group}", "*") for entry in self.ignore_unreadable)
