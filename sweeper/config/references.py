"""`references`: which objects use which."""

import msgspec

from sweeper.config.expression import ALWAYS, Expression
from sweeper.config.section import Section, unlisted_default
from sweeper.model.resources import Resource


class Reference(Section, frozen=True):
    """Objects of `from` use the `target` that `name` gives."""

    target: Resource
    referrer: Resource = msgspec.field(name="from")
    name: Expression
    when: Expression = unlisted_default(ALWAYS)
    namespace: Expression | None = None
    finalizer: bool = False

    def __post_init__(self) -> None:
        if self.target.namespaced and not self.referrer.namespaced and self.namespace is None:
            raise ValueError(
                f"{self.referrer} are cluster-scoped, so `namespace` must say where their {self.target} are"
            )
