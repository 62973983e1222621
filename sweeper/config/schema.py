"""The config's keys. These types validate the file and generate its JSON Schema."""

from typing import Literal

import msgspec

from sweeper.config.backfill import Backfill
from sweeper.config.notify import Notify
from sweeper.config.protect import Protect
from sweeper.config.references import Reference
from sweeper.config.rules import Rule
from sweeper.config.section import Section, Text
from sweeper.config.tenants import Tenants
from sweeper.model import keys
from sweeper.model.durations import Duration
from sweeper.model.text import quoted


class Config(Section, frozen=True):
    """The sweeper's config. Every key is optional."""

    protect: Protect = Protect()
    builtin_references: bool = True
    references: tuple[Reference, ...] = ()
    backfill: tuple[Backfill, ...] = ()
    rules: tuple[Rule, ...] = ()
    compat: tuple[Literal["kube-janitor", "k8s-ttl-controller"], ...] = ()
    renew_from: tuple[Text, ...] = (keys.RENEWED_AT,)
    helm_releases: bool = False
    warn_before: Duration | None = None
    notify: tuple[Notify, ...] = ()
    tenants: Tenants = msgspec.field(name="conditionalTTL", default_factory=Tenants)

    def __post_init__(self) -> None:
        names = [rule.name for rule in self.rules]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two `rules` are named {quoted(repeated[0])}, but a mark must name just one")
