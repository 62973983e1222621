"""`references`: which objects use which."""

from typing import Annotated

import msgspec

from sweeper.config.expression import ALWAYS, Expression
from sweeper.config.names import FIELD_PATH
from sweeper.config.section import Section, mistake, unlisted_default
from sweeper.model.resources import Resource

Path = Annotated[str, msgspec.Meta(max_length=500), FIELD_PATH.in_schema]


class Reference(Section, frozen=True):
    """Objects of `from` use the `target` that one of `name`, `refs` and `paths` gives."""

    target: Resource
    referrer: Resource = msgspec.field(name="from")
    name: Expression | None = None
    refs: Expression | None = None
    paths: tuple[Path, ...] = ()
    when: Expression = unlisted_default(ALWAYS)
    namespace: Expression | None = None
    finalizer: bool = False
    optional: bool = False

    def __post_init__(self) -> None:
        self.drop_final_line_breaks("paths")
        FIELD_PATH.check_each("paths", self.paths)
        given = [key for key in ("name", "refs", "paths") if getattr(self, key)]
        if not given:
            raise ValueError("give `name`, `paths`, or `refs` for a list of {name, namespace}")
        if given[1:]:
            raise mistake(given[1], f"give either `{given[0]}` or `{given[1]}`, not both")

    def check_kinds(self) -> None:
        if self.target.namespaced and not self.referrer.namespaced and not (self.namespace or self.refs):
            raise ValueError(
                f"{self.referrer} are cluster-scoped, so `namespace` must say where their {self.target} are"
            )

    @property
    def is_local(self) -> bool:
        """Whether referrers can only be in their target's namespace."""
        return self.target.namespaced and self.referrer.namespaced and not (self.namespace or self.refs)
