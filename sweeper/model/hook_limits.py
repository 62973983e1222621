"""What a delete hook may be when Helm creates it with the sweeper's own rights.

Whoever may write a Secret can forge a release with any hook. They can also get a token for each ServiceAccount of the
namespace, so a Job under such an account is accepted. A way onto the node, a policy and a wide role are not.
The plan applies these limits to the record, and the relay applies them to what Helm really sends.
"""

from collections.abc import Container, Iterator
from itertools import product
from typing import Any

from sweeper.model.objects import Json, field, walk
from sweeper.model.resources import group_kind
from sweeper.model.text import clip

RBAC = "rbac.authorization.k8s.io"

_READ = ("get", "list", "watch")
_CLEAN_UP = (*_READ, "delete", "deletecollection")
_EDIT = (*_CLEAN_UP, "create", "update", "patch")
# Writing a workload would start a Pod that these limits never see.
_VERBS = {
    **dict.fromkeys(("configmaps", "secrets", "events", "leases"), _EDIT),
    **dict.fromkeys(("deployments/scale", "statefulsets/scale", "replicasets/scale"), _EDIT),
    **dict.fromkeys(("pods", "pods/log", "services", "endpoints", "ingresses", "serviceaccounts"), _CLEAN_UP),
    **dict.fromkeys(("deployments", "statefulsets", "daemonsets", "replicasets", "jobs", "cronjobs"), _CLEAN_UP),
    "persistentvolumeclaims": (*_CLEAN_UP, "update", "patch"),
}
_GROUPS = ("", "apps", "batch", "extensions", "networking.k8s.io", "coordination.k8s.io", "events.k8s.io")

_VOLUMES = ("name", "configMap", "secret", "emptyDir", "projected", "downwardAPI", "persistentVolumeClaim")
_CHECKS = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop")
# Fields of a Pod or a container that can open the node to it, each with its harmless values.
_HOST_ACCESS: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("hostNetwork", "hostPID", "hostIPC", "securityContext.privileged"), (False,)),
    "ports.hostPort": (0,),
    "securityContext.capabilities.add": ("CHOWN", "DAC_OVERRIDE", "FOWNER", "NET_BIND_SERVICE", "SETGID", "SETUID"),
    "securityContext.procMount": ("Default",),
    "securityContext.seLinuxOptions.type": ("", "container_t"),
    **dict.fromkeys(("securityContext.seLinuxOptions.user", "securityContext.seLinuxOptions.role"), ("",)),
    "securityContext.seccompProfile.type": ("RuntimeDefault", "Localhost"),
    "securityContext.appArmorProfile.type": ("RuntimeDefault", "Localhost"),
    "securityContext.windowsOptions.hostProcess": (False,),
    # The kubelet makes these requests, from the node's network.
    **{f"{check}.{action}.host": ("",) for check in _CHECKS for action in ("httpGet", "tcpSocket")},
}
_APPARMOR = "container.apparmor.security.beta.kubernetes.io/"
"""The API server turns such an annotation into `appArmorProfile`."""


def excess_of(hook: Json, namespace: str, hook_roles: Container[str]) -> str:
    """How the hook goes past the limits, or "" if it does not. `hook_roles` are the Roles among the same hooks."""
    return clip(next(_excesses(hook, namespace, hook_roles), ""), 200)


def kind_of(manifest: Json) -> str:
    return group_kind(str(manifest.get("apiVersion")), str(manifest.get("kind")))


def _excesses(hook: Json, namespace: str, hook_roles: Container[str]) -> Iterator[str]:
    kind = kind_of(hook)
    if kind in ("Pod", "Job.batch"):
        yield from _host_access(hook if kind == "Pod" else field(hook, "spec.template"))
    elif kind == f"Role.{RBAC}":
        for rule in walk(hook, "rules"):
            yield from _wide_rights(rule)
    elif kind == f"RoleBinding.{RBAC}":
        role_kind, role = field(hook, "roleRef.kind"), str(field(hook, "roleRef.name"))
        if role_kind != "Role" or role not in hook_roles:
            yield f"binds the {role_kind} {role}, which is not one of the delete hooks"
        for subject in walk(hook, "subjects"):
            if field(subject, "kind") != "ServiceAccount" or (field(subject, "namespace") or namespace) != namespace:
                yield f"gives rights to {field(subject, 'name')}, which is not a ServiceAccount of its namespace"
    elif kind not in ("ConfigMap", "Secret", "ServiceAccount"):
        yield "is not a Job, Pod, ConfigMap, Secret, ServiceAccount, Role or RoleBinding"


def _host_access(template: Any) -> Iterator[str]:
    annotations, pod = field(template, "metadata.annotations"), field(template, "spec")
    for key, profile in annotations.items() if isinstance(annotations, dict) else ():
        if str(key).startswith(_APPARMOR) and not str(profile).startswith(("runtime/default", "localhost/")):
            yield f"sets {key} to {profile}"
    parts = [pod, *walk(pod, "containers"), *walk(pod, "initContainers")]
    for path, harmless in _HOST_ACCESS.items():
        yield from (f"sets {path} to {value}" for value in walk(parts, path) if value not in harmless)
    for volume in walk(pod, "volumes"):
        yield from (f"has a volume of the type {source}" for source in volume if source not in _VOLUMES)


def _wide_rights(rule: Any) -> Iterator[str]:
    groups, resources, verbs = (dict.fromkeys(map(str, walk(rule, key))) for key in ("apiGroups", "resources", "verbs"))
    yield from (f"grants rights in the API group {group}" for group in groups if group not in _GROUPS)
    for resource, verb in product(resources, verbs):
        if verb not in _VERBS.get(resource, ()):
            yield f"grants {verb} on {resource}"
