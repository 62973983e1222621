"""The shape of VTEX's ConditionalTTL."""

from datetime import datetime
from typing import Annotated, Any

import msgspec

from sweeper.model.selector import Requirement, Selector


class _Part(msgspec.Struct, frozen=True, rename="camel"):
    pass


class _SpecPart(_Part, frozen=True, forbid_unknown_fields=True):
    """In a manifest, a misspelt `conditions` would otherwise mean that there are none."""


class MatchExpression(_SpecPart, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(_SpecPart, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[MatchExpression, ...] = ()

    def selector(self) -> Selector:
        labels = [Requirement(key, "In", (value,)) for key, value in self.match_labels.items()]
        return Selector(labels + [Requirement(term.key, term.operator, term.values) for term in self.match_expressions])


class TargetReference(_SpecPart, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str | None = None
    label_selector: LabelSelector | None = None


class Target(_SpecPart, frozen=True):
    name: str
    delete: bool
    include_when_evaluating: bool
    reference: TargetReference


class Retry(_SpecPart, frozen=True):
    period: str


class Helm(_SpecPart, frozen=True):
    release: str = ""
    delete: bool = False


class Spec(_SpecPart, frozen=True):
    ttl: str
    retry: Retry | None = None
    helm: Helm | None = None
    # Each target costs a request in every pass.
    targets: Annotated[tuple[Target, ...], msgspec.Meta(max_length=200)] = ()
    conditions: tuple[str, ...] = ()
    cloud_event_sink: str | None = None


class Condition(_Part, frozen=True):
    type: str
    status: str
    reason: str
    message: str
    last_transition_time: Annotated[datetime, msgspec.Meta(tz=True)]
    observed_generation: int = 0


class RecordedTarget(_Part, frozen=True):
    name: str
    delete: bool
    include_when_evaluating: bool
    state: dict[str, Any] | None = None


class Status(_Part, frozen=True):
    conditions: tuple[Condition, ...] = ()
    targets: tuple[RecordedTarget, ...] | None = None
    evaluation_time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)
