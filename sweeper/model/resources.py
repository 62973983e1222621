"""The kinds of object that a cluster serves, and their names."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from sweeper.model.text import quoted, suggestion

DEPLOYMENTS = "deployments.apps"
NAMESPACES = "namespaces"
SECRETS = "secrets"
CONFIG_MAPS = "configmaps"
ACCOUNTS = "serviceaccounts"
PODS = "pods"
SERVICES = "services"
ENDPOINTS = "endpoints"
CLAIMS = "persistentvolumeclaims"
VOLUMES = "persistentvolumes"
CRDS = "customresourcedefinitions.apiextensions.k8s.io"
API_SERVICES = "apiservices.apiregistration.k8s.io"
CONDITIONAL_TTLS = "conditionalttls.cleaner.vtex.io"
PROJECTS = "projects.project.openshift.io"
_MIRRORS = frozenset(
    [PROJECTS, "imagestreamtags.image.openshift.io", "imagetags.image.openshift.io"]
    + [
        f"{plural}.authorization.openshift.io"
        for plural in ("roles", "rolebindings", "clusterroles", "clusterrolebindings")
    ]
)
_STORING_NOTHING = ("metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io")
"""These groups only report measurements, so nothing has to wait while their API is down."""
_EVENTS_AGAIN = "events.events.k8s.io"  # the core Events under a second name


class UnknownResource(ValueError):
    """The cluster serves no resource of the name that a user wrote."""

    def __init__(self, message: str, *, close_match: bool) -> None:
        super().__init__(message)
        self.close_match = close_match
        """The message suggests a resource with a similar name."""


class Resource:
    """A kind of object, such as `deployments.apps`, and the API version in which to read it.

    Two versions of one kind are equal, since they show the same objects.
    """

    def __init__(
        self,
        api_version: str,
        plural: str,
        kind: str,
        *,
        namespaced: bool = True,
        aliases: Iterable[str] = (),
        verbs: Iterable[str] = ("get", "list", "delete", "patch", "create"),
        has_status: bool = True,
        stale: bool = False,
    ) -> None:
        self.api_version = api_version
        self.group, _, self.version = api_version.rpartition("/")
        self.plural = plural
        self.kind = kind
        self.name = ".".join(filter(None, (plural, self.group)))
        self.namespaced = namespaced
        self.aliases = frozenset(filter(None, (plural, kind.lower(), *aliases)))
        self.verbs = frozenset(verbs)
        self.has_status = has_status
        self.is_mirror = self.name in _MIRRORS
        """OpenShift shows another kind's objects under this name, labels included. Deleting one deletes the other."""
        self.stale = stale
        """Its aggregated API is down. If discovery names no kinds then, one Resource with no plural is the group."""
        self.has_own_ttl = self.name == CONDITIONAL_TTLS
        """Its objects have their TTL in their spec, and so take none from a label, annotation or rule."""

    @property
    def built_in(self) -> bool:
        return "." not in self.group or self.group.endswith(".k8s.io")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Resource) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


class Catalog:
    def __init__(self, resources: Iterable[Resource], *, partial: bool = False) -> None:
        """All kinds, preferred versions first. A `partial` one is from files, and may lack CRDs."""
        self._versions = tuple(resources)
        self._partial = partial
        self._named: dict[str, Resource] = {}
        self._preferred: dict[str, Resource] = {}
        for resource in self._versions:
            self._preferred.setdefault(resource.name, resource)
        if "events" in self._preferred:
            self._preferred[_EVENTS_AGAIN] = self._preferred["events"]
        self.sweepable = tuple(
            resource
            for resource in dict.fromkeys(self._preferred.values())
            if {"list", "delete"} <= resource.verbs
            and not resource.is_mirror
            and resource.group not in _STORING_NOTHING
        )

    @cached_property
    def without_events(self) -> tuple[Resource, ...]:
        """What "every kind" means in a search. Events are many, and lapse by themselves."""
        return tuple(resource for resource in self.sweepable if resource.name != "events")

    @cached_property
    def sweepable_set(self) -> frozenset[Resource]:
        return frozenset(self.sweepable)

    @property
    def api_versions(self) -> frozenset[str]:
        return frozenset(resource.api_version for resource in self._versions)

    def get(self, name: str) -> Resource | None:
        return self._preferred.get(name)

    def versions_of(self, resource: Resource) -> list[Resource]:
        return [each for each in self._versions if each == resource]

    def has_several_versions(self, resource: Resource) -> bool:
        return self._version_counts[resource.name] > 1

    @cached_property
    def _version_counts(self) -> Counter[str]:
        return Counter(resource.name for resource in self._versions)

    def of_kind(self, api_version: str, kind: str) -> Resource | None:
        """The resource that a manifest or reference means. A kind may be in lower case."""
        for resource in self._versions:
            if resource.api_version == api_version and kind in (resource.kind, resource.kind.lower()):
                return resource
        return self._stale_group(api_version.rpartition("/")[0])

    def of_group_kind(self, api_version: str, kind: str) -> Resource | None:
        """As `of_kind`, in whichever version is served now."""
        group = api_version.rpartition("/")[0]
        served = (
            resource for resource in self._versions if resource.group == group and resource.kind.lower() == kind.lower()
        )
        return next(served, None) or self._stale_group(group)

    def named(self, name: str) -> Resource:
        """The resource that kubectl means by `deploy`, `Deployment`, `deployments.apps` or `deployments.v1.apps`."""
        if name not in self._named:
            self._named[name] = self._look_up(name)
        return self._named[name]

    def _look_up(self, name: str) -> Resource:
        alias, _, suffix = name.lower().partition(".")
        matches = list(
            dict.fromkeys(
                self._preferred[resource.name]
                for resource in self._versions
                if alias in resource.aliases
                and suffix.rstrip(".") in ("", resource.group, f"{resource.version}.{resource.group}".rstrip("."))
            )
        )
        if len(matches) == 1 or (matches and matches[0].built_in):
            return matches[0]
        if matches:
            raise ValueError(f"{quoted(name)} could be {' or '.join(match.name for match in matches)}: add the group")
        if stale := self._stale_group(name) or self._stale_group(suffix):
            return stale
        hint = suggestion(name.lower(), self._preferred if suffix else {served.plural for served in self._versions})
        absent = Resource(f"{suffix}/v1", alias, alias)
        if self._partial and not absent.built_in and not self._is_probably_a_typo(absent):
            return absent
        advice = hint or (
            "; without a cluster, write a custom kind with its group, such as certificates.cert-manager.io"
            if self._partial
            else "; kubectl api-resources lists them"
        )
        raise UnknownResource(f"there is no resource {quoted(name)}{advice}", close_match=bool(hint))

    def _is_probably_a_typo(self, absent: Resource) -> bool:
        """Whether the name is more likely a typo than a kind whose CRD is not in the files."""
        same_group = [resource.plural for resource in self._versions if resource.group == absent.group]
        return any(
            abs(len(plural) - len(absent.plural)) < 3 and suggestion(absent.plural, [plural]) for plural in same_group
        )

    def _stale_group(self, group: str) -> Resource | None:
        resource = self._preferred.get(group)
        return resource if resource and not resource.plural else None


def group_kind(api_version: str, kind: str) -> str:
    """A kind with its group and without its version, such as `Deployment.apps` or `Secret`."""
    return f"{kind}.{api_version.rpartition('/')[0]}".rstrip(".")
