"""A case is a cluster, a config and a way to run the sweeper, as plain data. Its repr can be pasted into a test."""

from dataclasses import MISSING, dataclass, field, fields
from typing import NamedTuple

GROUP = "faults.example.com"


class Kind(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool = True


KINDS = {
    "Namespace": Kind("v1", "namespaces", namespaced=False),
    "PersistentVolume": Kind("v1", "persistentvolumes", namespaced=False),
    "Blueprint": Kind(f"{GROUP}/v1", "blueprints", namespaced=False),
    "ServiceAccount": Kind("v1", "serviceaccounts"),
    "ConfigMap": Kind("v1", "configmaps"),
    "Secret": Kind("v1", "secrets"),
    "PersistentVolumeClaim": Kind("v1", "persistentvolumeclaims"),
    "Service": Kind("v1", "services"),
    "Endpoints": Kind("v1", "endpoints"),
    "Pod": Kind("v1", "pods"),
    "Deployment": Kind("apps/v1", "deployments"),
    "StatefulSet": Kind("apps/v1", "statefulsets"),
    "ReplicaSet": Kind("apps/v1", "replicasets"),
    "PodDisruptionBudget": Kind("policy/v1", "poddisruptionbudgets"),
    "Role": Kind("rbac.authorization.k8s.io/v1", "roles"),
    "RoleBinding": Kind("rbac.authorization.k8s.io/v1", "rolebindings"),
    "Lease": Kind("coordination.k8s.io/v1", "leases"),
    "Gizmo": Kind(f"{GROUP}/v1", "gizmos"),
    "Application": Kind("argoproj.io/v1alpha1", "applications"),
    "Kustomization": Kind("kustomize.toolkit.fluxcd.io/v1", "kustomizations"),
    "HelmRelease": Kind("helm.toolkit.fluxcd.io/v2", "helmreleases"),
    "ConditionalTTL": Kind("cleaner.vtex.io/v1alpha1", "conditionalttls"),
    "CustomResourceDefinition": Kind("apiextensions.k8s.io/v1", "customresourcedefinitions", namespaced=False),
    "Event": Kind("v1", "events"),
}
"""The kinds that the simulated server serves, in an order in which they can be created."""

PARENT_KINDS = {"Token": "ServiceAccount", "Endpoints": "Service"}
"""The things that a controller deletes with another, though they have no ownerReference."""

GITOPS_FINALIZERS = {
    "Application": "resources-finalizer.argocd.argoproj.io",
    "Kustomization": "finalizers.fluxcd.io",
    "HelmRelease": "finalizers.fluxcd.io",
}
"""The kinds of Argo CD and Flux, and the finalizer through which each deletes what it has installed."""

CUSTOM_KINDS = ("Gizmo", "Blueprint", *GITOPS_FINALIZERS)

PAST, SHORT, LONG, INVALID = "2020-01-01", "2h", "1000d", "10ay"
"""TTL values. A simulation outlasts SHORT, and never LONG."""

LONG_NOTICE = "sweep with minNotice: 4h"
"""The step in which one pass has a longer `minNotice` than all others, as before a change of the config."""

PRUNING = "sweep, and let Helm prune what a rollback has replaced"
"""The step after which only the labels that a pass has written still tell of a rollback."""

RENAMING = "rename the rules, and sweep"
TAKEOVER = "replace the rules by ones with ttl: 1h and no notices, and sweep"
"""The steps that change the config for good. Only the cases in test_found.py take them."""

SWEEPS = ("sweep", LONG_NOTICE, PRUNING, RENAMING, TAKEOVER)

ROOT_CA = "kube-root-ca.crt"
_ONLY_FOR_RUN = ("dry_run", "no_events", "backup_", "allow_unchecked")


class _Brief:
    def __repr__(self):
        """Leave out the fields that have their default."""
        shown = []
        for spec in fields(self):
            value = getattr(self, spec.name)
            default = spec.default if spec.default_factory is MISSING else spec.default_factory()
            if value != default:
                shown.append(repr(value) if default is MISSING else f"{spec.name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Thing(_Brief):
    """One object. Besides those in KINDS, `kind` may be Release (a Helm release), Token (a token Secret) or RootCA
    (the ConfigMap that Kubernetes keeps in each namespace)."""

    kind: str
    name: str
    namespace: str = ""
    ttl: str | None = None
    traits: tuple = ()
    """Words such as "keep", which building.py turns into labels, annotations and fields."""
    owners: tuple = ()
    uses: tuple = ()
    """What it references, such as a Secret that it mounts. For a Token or Endpoints, its account or Service.
    For a Release, the object that its delete hook names."""
    mentions: tuple = ()
    """What it names in a way that is only a hint of use. For a Release, the object that an install hook has left."""
    deletes: tuple = ()
    """The members of a Release, what Argo CD or Flux has installed, or the targets of a ConditionalTTL."""

    @property
    def stored_kind(self):
        return {"Release": "Secret", "Token": "Secret", "RootCA": "ConfigMap"}.get(self.kind, self.kind)


@dataclass(frozen=True, repr=False)
class Act(_Brief):
    """One step of a case's history, such as "helm rollback" on the thing `name`. acts.py carries it out.

    Some steps have no thing: "wait" only lets time go by, and those in SWEEPS run a calm pass first.
    """

    what: str
    name: str = ""
    ttl: str | None = None
    """The TTL label that the step sets. As for Helm's --labels, "null" removes it."""


@dataclass(frozen=True, repr=False)
class Change(_Brief):
    """What someone else does during the first pass: label the thing `name`, or create `new`, which links to it."""

    name: str
    after: float | None = None
    """Seconds into the pass. With None, the change comes just before the sweeper's first write to that thing."""
    labels: dict = field(default_factory=dict)
    new: Thing | None = None


@dataclass(frozen=True, repr=False)
class Role(_Brief):
    """The sweeper's rights. The default may do everything."""

    namespace: str | None = None
    """It has a Role in this namespace, and no ClusterRole."""
    forbidden: tuple = ()
    """The plurals of the kinds on which it has no right."""
    read_only: tuple = ()
    """The plurals of the kinds that it may read, but not write."""

    def allows(self, plural, namespace, name, *, to_write=False):
        if plural in self.forbidden or (to_write and plural in self.read_only):
            return False
        return self.namespace in (None, name if plural == "namespaces" else namespace)


@dataclass(frozen=True, repr=False)
class Case(_Brief):
    things: tuple
    config: dict = field(default_factory=dict)
    scope: dict = field(default_factory=dict)
    """Scope flags by their long names, such as {"namespace": "a"}. Without `namespace`, the pass has -A."""
    limits: dict = field(default_factory=dict)
    """The flags that say how much a pass deletes, such as {"batch": 1}."""
    role: Role = field(default_factory=Role)
    allows_unchecked: bool = False
    """Whether its passes have --allow-unchecked."""
    history: tuple = ()
    """The Acts that come before the first pass."""
    routine: tuple = ()
    """The Acts that are repeated after every pass."""
    changes: tuple = ()
    raises_ttls: bool = False
    """After the first pass, someone raises the `ttl` of every rule to LONG."""
    sequel: tuple = ()
    """The steps of sequels.py that follow once the passes are at rest. With any, the passes make backups."""
    weather: int = 0
    """The seed of the faults that the first pass meets. With 0 there are none."""


def arguments(flags):
    """Turn {"namespace": "a", "wait": 120, "no_events": True} into a command line. Times are in seconds."""
    words = [] if "namespace" in flags else ["--all-namespaces"]
    for name, value in flags.items():
        text = "{}/{}".format(*value) if name == "shard" else f"{value}s" if name in ("wait", "timeout") else value
        words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={text}"))
    return words


def for_planning(flags):
    """Leave out the flags that only `run` takes."""
    return {name: value for name, value in flags.items() if not name.startswith(_ONLY_FOR_RUN)}


def gives_notice(case):
    return "minNotice" in str(case.config) or Act(LONG_NOTICE) in case.history


def consent(case):
    return {"allow_unchecked": True} if case.allows_unchecked else {}
