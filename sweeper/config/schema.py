"""The config's keys. These types validate the file and generate its JSON Schema."""

from collections import Counter
from typing import Annotated, Literal

import msgspec

from sweeper.config.backfill import Backfill
from sweeper.config.names import check_label_key
from sweeper.config.notify import Notify
from sweeper.config.protect import Protect
from sweeper.config.references import Reference
from sweeper.config.rules import Rule
from sweeper.config.section import Section, Text, mistake, unlisted_default
from sweeper.config.selection import ALL_KINDS, HELM, Hold
from sweeper.config.tenants import Tenants
from sweeper.model import keys
from sweeper.model.durations import Duration
from sweeper.model.text import quoted

_ALWAYS_TRACKED = ("configmaps", "secrets", "persistentvolumeclaims", "serviceaccounts", "namespaces")


class Config(Section, frozen=True):
    """The sweeper's config. Every key is optional."""

    cluster_name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)] | None = None
    """The cluster's name in notices and reports. Without it, they name the kubeconfig's context, if there is one."""
    protect: Protect = Protect()
    """What is never deleted."""
    builtin_references: bool = True
    """With `false`, `InUse` knows only your `references`. A Secret that a Pod mounts can then be deleted."""
    infer_references: bool = True
    """With `false`, `InUse` does not infer references from the fields of custom resources."""
    references: tuple[Reference, ...] = ()
    """Which objects use which, besides those that the sweeper finds itself."""
    backfill: tuple[Backfill, ...] = ()
    """Labels to keep up to date."""
    rules: tuple[Rule, ...] = ()
    """Deadlines for objects that have no TTL label."""
    holds: tuple[Hold, ...] = ()
    """What stops deletions, such as a freeze or a night window."""
    compat: tuple[Literal["kube-janitor", "k8s-ttl-controller"], ...] = ()
    """The tools whose annotations also give a deadline: `kube-janitor` and `k8s-ttl-controller`."""
    renew_from: tuple[Text, ...] = (keys.RENEWED_AT,)
    """The annotations from which a duration counts. The latest time wins."""
    helm_releases: bool = False
    """With `true`, the sweeper uninstalls expired Helm releases."""
    helm_timeout: Duration = unlisted_default(Duration("2m"))
    """The longest time for one uninstall."""
    warn_before: Duration | None = None
    """How long before a deadline its owner is warned."""
    min_notice: Duration | None = None
    """The least time between that warning and the delete."""
    owner_from: tuple[Text, ...] = (keys.OWNER,)
    """The labels or annotations that name an object's owner."""
    notify: tuple[Notify, ...] = ()
    """Who is told about warnings, deletions and failures."""
    tenants: Tenants = msgspec.field(name="conditionalTTL", default_factory=Tenants)
    """What the author of a ConditionalTTL may do."""

    def __post_init__(self) -> None:
        for key, entries in (("rules", self.rules), ("holds", self.holds)):
            if repeated := [name for name, count in Counter(it.name for it in entries).items() if count > 1]:
                raise ValueError(f"two `{key}` are named {quoted(repeated[0])}: give each a name of its own")
        for number, key in enumerate(self.owner_from):
            check_label_key(f"ownerFrom[{number}]", key)
        if not self.helm_timeout.delta:
            raise mistake("helmTimeout", "it must be longer than zero")

    def check_kinds(self) -> None:
        tracked = {*_ALWAYS_TRACKED, *(reference.target.name for reference in self.references)}
        for number, rule in enumerate(self.rules):
            if rule.names(HELM) and not (self.helm_releases or rule.report_only):
                raise mistake(f"rules[{number}].{rule.key}", "uninstalling is off: set helmReleases: true")
            kinds = rule.named if rule.names(HELM) or rule.names(ALL_KINDS) else rule.served
            if rule.unused and (untracked := [it.name for it in kinds if it.name not in tracked]):
                raise mistake(
                    f"rules[{number}].unused",
                    f"nothing says what uses {quoted(untracked[0])}: it is for {', '.join(_ALWAYS_TRACKED)} and the "
                    "targets of `references`; for other kinds, write `when` with `related`",
                )
