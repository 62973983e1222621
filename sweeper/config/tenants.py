"""`conditionalTTL`: the limits on tenants."""

from typing import Annotated, Literal

from msgspec import Meta

from sweeper.config.section import Section, Text, unlisted_default
from sweeper.model.durations import Duration


class Tenants(Section, frozen=True):
    """What the author of a ConditionalTTL may do with the sweeper's rights."""

    allow: tuple[Literal["emptySelector", "clusterScoped", "secretConditions"], ...] = ()
    sinks: tuple[Text, ...] = ("*",)
    service_account: Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")] | None = None
    give_up_after: Duration = unlisted_default(Duration("1h"))

    def user(self, namespace: str) -> str | None:
        """Whom to act as in a tenant's namespace."""
        return self.service_account and f"system:serviceaccount:{namespace}:{self.service_account}"
