"""The format of a published policy, and which policies concern a command.

The chart's templates/_policy.tpl writes a policy, and later versions must open it. They may add fields that are safe to
ignore. Any other change needs a new `format`.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, NamedTuple

import msgspec

from sweeper.config import parse
from sweeper.config.schema import Config
from sweeper.model import keys
from sweeper.model.durations import parse_duration
from sweeper.model.errors import UsageError
from sweeper.model.kept_volumes import period_to_keep
from sweeper.model.lookup import Answer, Query, Reader, Unknown
from sweeper.model.objects import Object, field
from sweeper.model.resources import CONFIG_MAPS, Catalog
from sweeper.model.scope import Scope
from sweeper.model.selector import EVERYTHING, Requirement, Selector
from sweeper.model.text import some

NAMESPACE = "kube-public"
KEY = "policy.json"
FORMAT = 1
_CRON_JOBS = "cronjobs.batch"

_Name = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][-a-z0-9.]*$", max_length=253)]


class _Versioned(msgspec.Struct, frozen=True, rename="camel"):
    format: int


class PolicyRule(msgspec.Struct, frozen=True, rename="camel"):
    """A rule of an RBAC role."""

    verbs: tuple[str, ...]
    api_groups: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    resource_names: tuple[str, ...] = ()


class SweptScope(msgspec.Struct, frozen=True, rename="camel"):
    """The chart's values of these names. An empty one narrows nothing."""

    namespaces: tuple[_Name, ...]
    exclude_namespaces: tuple[str, ...]
    resources: tuple[str, ...]
    exclude_resources: tuple[str, ...]
    selector: str

    def resolved(self, catalog: Catalog) -> Scope:
        """Raises ValueError if the cluster lacks one of the resources, or the selector is wrong."""
        return Scope(
            self.namespaces or None,
            self.exclude_namespaces,
            frozenset(catalog.named(name).name for name in self.resources) or None,
            frozenset(catalog.named(name).name for name in self.exclude_resources),
            Selector.parse(self.selector) if self.selector else EVERYTHING,
        )


class Retention(msgspec.Struct, frozen=True, rename="camel"):
    """The chart's `backupKeep` and `keepVolumes`. Each is empty if it is not set."""

    keep: str = ""
    keep_volumes: str = ""

    @property
    def volumes_kept_for(self) -> timedelta:
        """A CronJob with an unreadable duration does not start, and so keeps nothing."""
        try:
            given = (parse_duration(text) if text else None for text in (self.keep_volumes, self.keep))
            return period_to_keep(*given)
        except ValueError:
            return timedelta()


class Description(_Versioned, frozen=True):
    """What a policy says about its CronJob, besides the config."""

    namespace: _Name
    cron_job: _Name
    service_account: _Name
    dry_run: bool
    scope: SweptScope
    rights: tuple[PolicyRule, ...]
    """What the chart grants, or would grant with `rbac.create`, in each of `scope.namespaces` or else cluster-wide."""
    backups: Retention | None = None
    unclear: tuple[str, ...] = ()
    """What the chart's `extraArgs` have that may narrow the scope or change the backups in an unknown way."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.cron_job}"


class Unusable(UsageError):
    """A published policy cannot be used."""


class Published(NamedTuple):
    """One ConfigMap with a policy. If it is damaged or too new, it has a `problem` in place of its `about`."""

    namespace: str
    name: str
    config_text: str
    about: Description | None = None
    problem: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def opened(self, catalog: Catalog) -> tuple[Description, Config, Scope]:
        """Raises Unusable."""
        lead = f"the published policy {self}"
        if not self.about:
            raise Unusable(f"{lead} {self.problem}")
        if self.about.unclear:
            cause = f"the chart's extraArgs have {some(self.about.unclear)}"
            raise Unusable(
                f"{lead} cannot say what its CronJob does, since {cause}; use the chart's own values instead"
            )
        if not self.config_text.strip():
            raise Unusable(f"{lead} has no {parse.KEY}: it is damaged, or the chart's extraArgs name another config")
        try:
            config = parse.parse_config(self.config_text.encode(), parse.KEY, catalog)
            return self.about, config, self.about.scope.resolved(catalog)
        except (UsageError, ValueError) as error:
            raise Unusable(f"{lead} is wrong for this cluster or for this version of the sweeper ({error})") from None

    def reaches(self, namespaces: Sequence[str] | None) -> bool:
        """Whether its CronJob works in any of these namespaces. One that cannot be read may work anywhere."""
        own = self.about.scope.namespaces if self.about else ()
        return not own or namespaces is None or not set(own).isdisjoint(namespaces)

    def covers(self, namespaces: Sequence[str] | None) -> bool:
        own = self.about.scope.namespaces if self.about else ()
        return not own or (namespaces is not None and set(own).issuperset(namespaces))

    def excludes(self, namespaces: Sequence[str] | None) -> bool:
        if not (self.about and namespaces):
            return False
        return all(map(Scope(excluded_namespaces=self.about.scope.exclude_namespaces).excludes_namespace, namespaces))


def read_all(reader: Reader) -> list[Published] | Unknown:
    """Every published policy, in one request."""
    if not (config_maps := reader.catalog.get(CONFIG_MAPS)):
        return Unknown("Failed", f"the cluster's discovery lacks {CONFIG_MAPS}")
    found = reader.read_one(Query(config_maps, NAMESPACE, selector=Selector([Requirement(keys.POLICY)]), full=True))
    return found if isinstance(found, Unknown) else sorted(map(decode, found), key=str)


def why_unread(cause: Unknown) -> str:
    advice = "; the chart's value policyReaders grants it" if cause.reason == "Forbidden" else ""
    return f"no published policy could be read: {cause.message}{advice}"


def read_cron_job(reader: Reader, about: Description) -> Answer[Object]:
    if not (cron_jobs := reader.catalog.get(_CRON_JOBS)):
        return Unknown("Failed", f"the cluster's discovery lacks {_CRON_JOBS}")
    return reader.read_one(Query(cron_jobs, about.namespace, about.cron_job, full=True))


def decode(config_map: Object) -> Published:
    files: dict[str, str] = field(config_map.body, "data") or {}
    text, published = files.get(KEY, ""), Published(config_map.namespace, config_map.name, files.get(parse.KEY, ""))
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
            return published._replace(problem=f"has format {version}, which needs a newer version of the sweeper")
        return published._replace(about=msgspec.json.decode(text, type=Description))
    except (msgspec.DecodeError, RecursionError) as error:
        return published._replace(problem=f"is damaged, and its chart must be upgraded again ({KEY}: {error})")


def choose(policies: Sequence[Published], namespaces: Sequence[str] | None) -> Published | None:
    """The policy for a command in these namespaces. None means all of them, and "" the cluster-scoped objects.

    Raises Unusable if no single policy says what happens there.
    """
    reaching = [policy for policy in policies if policy.reaches(namespaces)]
    # A cluster-wide CronJob often excludes the namespaces that have a CronJob of their own.
    found = [policy for policy in reaching if not policy.excludes(namespaces)] or reaching
    if not found:
        return None
    names = ", ".join(map(str, found))
    advice = f"choose one, as in --config configmap:{found[0]}"
    if found[1:]:
        raise Unusable(f"several published policies apply here ({names}); {advice}")
    if (about := found[0].about) and not found[0].covers(namespaces):
        own = " ".join(f"-n {name}" for name in about.scope.namespaces[:5])
        raise Unusable(f"the published policy {names} covers only a part of this scope; narrow it, as with {own}")
    return found[0]
