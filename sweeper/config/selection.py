"""What `rules` and `holds` share: the keys that say which objects an entry is about."""

from collections.abc import Sequence

from msgspec import UNSET, UnsetType

from sweeper.config.expression import NamespacedExpression, text_of_expressions
from sweeper.config.section import Section, Text, Unserved, mistake, unlisted_default
from sweeper.model.resources import NAMESPACES, Resource
from sweeper.model.selector import EVERYTHING, Selector
from sweeper.model.text import quoted

ALL_KINDS, HELM = "*", "helm"


class Selection(Section, frozen=True, eq=False, kw_only=True):
    name: Text
    resource: Resource | UnsetType = UNSET
    resources: tuple[Resource, ...] | UnsetType = UNSET
    optional: bool = False
    selector: Selector = unlisted_default(EVERYTHING)
    namespace_selector: Selector = unlisted_default(EVERYTHING)

    def __post_init__(self) -> None:
        if self.resource and self.resources is not UNSET:
            raise mistake("resources", "`resource` is given too: name them all in `resources`")
        if self.resources == ():
            raise mistake("resources", "the list is empty: name at least one resource")
        if len(self.named) > 1 and (alone := next((name for name in (ALL_KINDS, HELM) if self.names(name)), None)):
            raise mistake("resources", f"{quoted(alone)} stands alone: give the others an entry of their own")
        if self.names(ALL_KINDS) and not (self.selector.text or self.namespace_selector.text):
            raise mistake(self.key, '"*" would take everything: add a `selector` or a `namespaceSelector`')

    @property
    def named(self) -> tuple[Resource, ...]:
        return (self.resource,) if self.resource else self.resources or ()

    @property
    def served(self) -> list[Resource]:
        return [kind for kind in self.named if not isinstance(kind, Unserved)]

    @property
    def key(self) -> str:
        """The config key that names the entry's resources, for error messages."""
        return "resource" if self.resource else "resources"

    def names(self, name: str) -> bool:
        return any(kind.name == name for kind in self.named)

    def excuses(self, resource: Unserved) -> bool:
        return resource in self.named if resource.name in (ALL_KINDS, HELM) else self.optional

    def check_kinds(self) -> None:
        if self.namespace_selector.text and self._outside_namespaces:
            problem = f"{self._outside_namespaces[0]} are in no namespace: use `selector`"
            raise mistake("namespaceSelector", problem)

    @property
    def _outside_namespaces(self) -> list[Resource]:
        return [kind for kind in self.served if not kind.namespaced and kind.name != NAMESPACES]


class Hold(Selection, frozen=True, eq=False, kw_only=True):
    """Holds a deletion that has not begun: a freeze, a window or an exemption."""

    when: NamespacedExpression = unlisted_default(NamespacedExpression(None))
    message: Text | None = None


def text_read_by(entries: Sequence[Selection]) -> str:
    """Their selectors and expressions. An entry may look at any label or annotation whose key is in this text."""
    selectors = (selector.text for entry in entries for selector in (entry.selector, entry.namespace_selector))
    return "\n".join([*selectors, text_of_expressions(entries)])
