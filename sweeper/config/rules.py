"""`rules`: default TTLs. No key that narrows a rule takes null, since a half-written one would widen it."""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType

from sweeper import cel
from sweeper.config.expression import NAMESPACE_OBJECT, NamespacedExpression, RuleCondition
from sweeper.config.section import Section, Text, Unserved, mistake
from sweeper.config.selection import ALL_KINDS, HELM, Selection
from sweeper.model.durations import Duration
from sweeper.model.resources import Resource
from sweeper.model.text import quoted


class KeepNewest(Section, frozen=True):
    """Spares the newest `count` objects of each kind, namespace and value of `by`."""

    count: Annotated[int, Meta(ge=1)]
    by: NamespacedExpression | UnsetType = UNSET


class Related(Section, frozen=True):
    """Gives the rule's `when` a list of other objects in the same namespace."""

    name: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
    resource: Resource
    labels: NamespacedExpression | UnsetType = UNSET
    optional: bool = False

    def __post_init__(self) -> None:
        if self.name in ("object", "time", NAMESPACE_OBJECT):
            raise mistake("name", f"{quoted(self.name)} is a variable already: choose another name")

    def excuses(self, resource: Unserved) -> bool:
        return self.optional or resource.name == ALL_KINDS


class Rule(Selection, frozen=True, eq=False, kw_only=True):
    """A default TTL, counted from the pass that first finds an object matching, or from the time that `from` gives."""

    ttl: Duration
    description: Text | None = None
    when: RuleCondition = msgspec.field(default_factory=lambda: RuleCondition(None))
    unused: bool = False
    keep_newest: KeepNewest | UnsetType = UNSET
    start: NamespacedExpression | UnsetType = msgspec.field(name="from", default=UNSET)
    related: tuple[Related, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.named:
            raise ValueError("a rule needs `resource` or `resources`")
        if self.start and self.unused:
            raise mistake("from", "with `unused` the clock starts when use ends: drop one of the two")
        if self.start and self.names(ALL_KINDS):
            raise mistake("from", 'with "*" it would delete all that is old at once: drop it, or name the resources')
        self._compile_when()
        if self.names(HELM) and any(it.needs_body for it in self.expressions):
            raise ValueError("a Helm release shows only its newest revision's metadata: read only `object.metadata`")

    def _compile_when(self) -> None:
        names = [it.name for it in self.related]
        try:
            self.when.declare(names)
        except cel.CompileError as error:
            raise mistake("when", f"{quoted(str(self.when.text).strip())}: {error}") from None
        for number, name in enumerate(names):
            if name in names[:number]:
                raise mistake(f"related[{number}].name", f"{quoted(name)} is given twice: choose another name")
            if not self.when.uses(name):
                problem = f"`when` does not use {quoted(name)}, so it narrows nothing: use it, as in size({name}) == 0"
                raise mistake(f"related[{number}]", problem)

    @property
    def expressions(self) -> list[NamespacedExpression]:
        by = self.keep_newest.by if self.keep_newest else None
        return [it for it in (self.when, self.start, by, *(it.labels for it in self.related)) if it]

    def check_kinds(self) -> None:
        super().check_kinds()
        if own := next((it for it in self.named if it.has_own_ttl), None):
            raise mistake(self.key, f"a {own.kind} has its own spec.ttl and takes no rule")
        if self.related and self._outside_namespaces:
            problem = f"it lists the object's namespace, but {self._outside_namespaces[0]} are in none: drop it"
            raise mistake("related", problem)
        for number, related in enumerate(self.related):
            if not related.resource.namespaced:
                problem = f"{related.resource} are in no namespace: name a namespaced resource"
                raise mistake(f"related[{number}].resource", f"{problem}, or read `{NAMESPACE_OBJECT}`")
