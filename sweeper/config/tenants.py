"""`conditionalTTL`: the limits on tenants."""

from typing import Annotated, Literal

from sweeper.config.names import ACCOUNT
from sweeper.config.section import Section, Text, unlisted_default
from sweeper.model.durations import Duration


class Tenants(Section, frozen=True):
    """What the author of a ConditionalTTL may do with the sweeper's rights."""

    allow: tuple[Literal["emptySelector", "clusterScoped", "secretConditions"], ...] = ()
    sinks: tuple[Text, ...] = ("*",)
    service_account: Annotated[str, ACCOUNT.in_schema] | None = None
    give_up_after: Duration = unlisted_default(Duration("1h"))

    def __post_init__(self) -> None:
        if self.service_account is not None:
            self.drop_final_line_breaks("service_account")
            ACCOUNT.check("serviceAccount", self.service_account)

    @property
    def limits_hooks(self) -> bool:
        """Whether `hook_limits` apply. RBAC limits a tenant's account, and `clusterScoped` trusts every hook."""
        return not self.service_account and "clusterScoped" not in self.allow

    def user(self, namespace: str) -> str | None:
        """Whom to act as in a tenant's namespace."""
        return self.service_account and f"system:serviceaccount:{namespace}:{self.service_account}"
