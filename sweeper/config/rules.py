"""`rules`: default TTLs. A key that narrows a rule may not be null, since an unfinished line would widen the rule."""

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from sweeper import cel
from sweeper.config.expression import NAMESPACE_OBJECT, NamespacedExpression, RuleCondition
from sweeper.config.names import CEL_VARIABLE
from sweeper.config.section import Section, Text, Unserved, mistake, unlisted_default
from sweeper.config.selection import ALL_KINDS, HELM, Selection
from sweeper.model.durations import Duration
from sweeper.model.resources import Resource
from sweeper.model.text import quoted

_NO_TTL = Duration("0s")


class KeepNewest(Section, frozen=True):
    """Spares the newest `count` objects of each kind, namespace and value of `by`."""

    count: Annotated[int, Meta(ge=1)]
    by: NamespacedExpression | UnsetType = UNSET


class Related(Section, frozen=True):
    """Gives the rule's `when` a list of other objects: those in the same namespace, or of a cluster-scoped kind."""

    name: Annotated[str, CEL_VARIABLE.in_schema]
    resource: Resource
    labels: NamespacedExpression | UnsetType = UNSET
    optional: bool = False

    def __post_init__(self) -> None:
        self.drop_final_line_breaks("name")
        CEL_VARIABLE.check("name", self.name)
        if self.name in ("object", "time", NAMESPACE_OBJECT):
            raise mistake("name", f"{quoted(self.name)} is a variable already: choose another name")

    def excuses(self, resource: Unserved) -> bool:
        return self.optional or resource.name == ALL_KINDS


class Rule(Selection, frozen=True, eq=False, kw_only=True):
    """A default TTL, counted from the pass that first finds an object matching, or from the time that `from` gives."""

    ttl: Duration = unlisted_default(_NO_TTL)
    description: Text | None = None
    when: RuleCondition = msgspec.field(default_factory=lambda: RuleCondition(None))
    unused: bool = False
    keep_newest: KeepNewest | UnsetType = UNSET
    start: NamespacedExpression | UnsetType = msgspec.field(name="from", default=UNSET)
    related: tuple[Related, ...] = ()
    propagation_policy: Literal["Background", "Foreground", "Orphan"] = "Background"
    warn_before: Duration | None = None
    min_notice: Duration | None = None
    report_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.named:
            raise ValueError("a rule needs `resource` or `resources`")
        if self.ttl is _NO_TTL and not self.report_only:
            raise ValueError("a rule needs a `ttl`, unless it is `reportOnly`")
        if self.start and self.unused:
            raise mistake("from", "with `unused` the clock starts when use ends: drop one of the two")
        if self.start and self.names(ALL_KINDS):
            raise mistake("from", 'with "*" it would delete all that is old at once: drop it, or name the resources')
        if self.names(HELM) and self.propagation_policy != "Background":
            raise mistake("propagationPolicy", "a release is uninstalled by Helm, which takes no such policy: drop it")
        self._compile_when()
        if self.names(HELM) and any(expression.needs_body for expression in self.expressions):
            raise ValueError("a Helm release shows only its newest revision's metadata: read only `object.metadata`")

    def _compile_when(self) -> None:
        names = [entry.name for entry in self.related]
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
        possible = (self.when, self.start, by, *(entry.labels for entry in self.related))
        return [expression for expression in possible if expression]

    def check_kinds(self) -> None:
        super().check_kinds()
        if own := next((kind for kind in self.named if kind.has_own_ttl), None):
            raise mistake(self.key, f"a {own.kind} has its own spec.ttl and takes no rule")
        if self._outside_namespaces and any(entry.resource.namespaced for entry in self.related):
            problem = f"it lists the object's namespace, but {self._outside_namespaces[0]} are in none: drop it"
            raise mistake("related", problem)
