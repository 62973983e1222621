"""What a command knows of the CronJob whose published policy it uses, apart from that CronJob's config."""

from datetime import timedelta
from typing import Literal

import msgspec

from sweeper.model.objects import Object
from sweeper.model.scope import Scope


class Policy(msgspec.Struct, frozen=True):
    cron_job: str
    """NAMESPACE/NAME"""
    scope: Scope
    state: Literal["armed", "dry run", "suspended"] = "armed"
    acts_as_tenants: bool = False
    """The CronJob tears down with the rights of `conditionalTTL.serviceAccount`, and not with its own."""
    only_protects: bool = False
    """The command is a `run`, which does only what it would also do with no config."""
    keeps_volumes: timedelta | None = None
    """For how long the CronJob keeps the volumes of deleted claims. None if it makes no backups."""

    def __str__(self) -> str:
        return f"the CronJob {self.cron_job}"

    @property
    def idle(self) -> str:
        """Why the CronJob deletes nothing, to follow "is". Empty if it is armed."""
        return {"armed": "", "dry run": "a dry run", "suspended": "suspended"}[self.state]

    def leaves_out(self, obj: Object) -> str | None:
        """Why the CronJob does not sweep the object, or None if it does."""
        scope = self.scope
        if scope.covers(obj):
            return None
        if namespace := scope.excluded_namespace_of(obj):
            return f"{self} excludes the namespace {namespace}"
        if not scope.selector.matches(obj.labels):
            return f"{self} sweeps only what matches {scope.selector.text}"
        if scope.namespaces and obj.namespace not in scope.namespaces:
            return f"{self} sweeps only what is in its own namespaces"
        return f"{self} does not sweep {obj.resource.name}"
