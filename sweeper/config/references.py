"""`references`: which objects use which."""

import msgspec

from sweeper.config.expression import ALWAYS, Expression
from sweeper.config.section import Section, mistake, unlisted_default
from sweeper.model.resources import Resource


class Reference(Section, frozen=True):
    """Objects of `from` use the `target` that `name` gives, or those that `refs` lists as {name, namespace}."""

    target: Resource
    referrer: Resource = msgspec.field(name="from")
    name: Expression | None = None
    refs: Expression | None = None
    when: Expression = unlisted_default(ALWAYS)
    namespace: Expression | None = None
    finalizer: bool = False
    optional: bool = False

    def __post_init__(self) -> None:
        if self.name and self.refs:
            raise mistake("refs", "give either `name` or `refs`, not both")
        if not (self.name or self.refs):
            raise ValueError("give `name`, or `refs` for a list of {name, namespace}")

    def check_kinds(self) -> None:
        if self.target.namespaced and not self.referrer.namespaced and not (self.namespace or self.refs):
            raise ValueError(
                f"{self.referrer} are cluster-scoped, so `namespace` must say where their {self.target} are"
            )

    @property
    def is_local(self) -> bool:
        """Whether referrers can only be in their target's namespace."""
        return self.target.namespaced and self.referrer.namespaced and not (self.namespace or self.refs)
