"""`rules`: default TTLs."""

from sweeper.config.expression import ALWAYS, Expression
from sweeper.config.section import Section, Text, unlisted_default
from sweeper.model.durations import Duration
from sweeper.model.resources import Resource
from sweeper.model.selector import EVERYTHING, Selector


class Rule(Section, frozen=True):
    """A default TTL, counted from the pass that first finds an object matching."""

    name: Text
    resource: Resource
    ttl: Duration
    selector: Selector = unlisted_default(EVERYTHING)
    when: Expression = unlisted_default(ALWAYS)

    def __post_init__(self) -> None:
        if self.resource.has_own_ttl:
            raise ValueError(f"a {self.resource.kind} has its own spec.ttl and takes no rule")
