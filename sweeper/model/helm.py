"""How Helm marks and stores a release, and how an uninstall ends."""

import re
from collections.abc import Mapping

import msgspec

from sweeper.model.objects import Object
from sweeper.model.selector import Requirement, Selector, is_namespace_name

RECORD_PREFIX = "sh.helm.release.v1."
"""How the name of a Secret that stores a revision begins."""
RECORDS = Selector([Requirement("owner", "In", ("helm",))])
"""Selects the Secrets that store revisions."""

# Annotations on the objects of a release.
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
RESOURCE_POLICY = "helm.sh/resource-policy"
HOOK = "helm.sh/hook"
HOOK_DELETE_POLICY = "helm.sh/hook-delete-policy"
INSTANCE = "app.kubernetes.io/instance"
"""The label in which charts, by convention, put the release's name."""

DELETE_EVENTS = ("pre-delete", "post-delete")

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")


class Uninstalled(msgspec.Struct, frozen=True):
    """Helm has removed the release."""

    remark: str = ""
    """What Helm says that it did not delete."""


def is_release_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def release_named_by(obj: Object) -> tuple[str, str] | None:
    """The namespace and name of the release that Helm's annotations on the object name."""
    namespace, name = obj.annotations.get(RELEASE_NAMESPACE, ""), obj.annotations.get(RELEASE_NAME, "")
    return (namespace, name) if name and is_release_name(name) and is_namespace_name(namespace) else None


def uninstalled_with(obj: Object) -> tuple[str, str] | None:
    """The namespace and name of the release whose uninstall deletes the object.

    Helm leaves an object with a resource policy, whatever its value. A ReplicaSet only has a copy of its Deployment's
    annotations, and is not in the release.
    """
    return None if RESOURCE_POLICY in obj.annotations or obj.controlled else release_named_by(obj)


def says_keep(annotations: Mapping[str, object]) -> bool:
    return str(annotations.get(RESOURCE_POLICY, "")).strip().lower() == "keep"


def is_absent_after_install(obj: Object) -> bool:
    """Whether the object is a hook from `helm template` that an install does not create, or deletes again.

    An object from a cluster has a UID, and exists whatever its annotations say.
    """
    if obj.uid or HOOK not in obj.annotations:
        return False
    events, policies = (obj.annotations.get(key, "").lower() for key in (HOOK, HOOK_DELETE_POLICY))
    return "-install" not in events or "hook-succeeded" in policies


def is_repeated_hook(obj: Object) -> bool:
    """Whether the object is a hook that Helm runs again, and so replaces, while its release is installed."""
    return any(event in obj.annotations.get(HOOK, "").lower() for event in ("upgrade", "rollback", "test"))


def revision_number(record: Object) -> int:
    digits = record.labels.get("version", "")
    return int(digits) if digits.isdecimal() else 0


def is_record(obj: Object) -> bool:
    """Whether Helm stores a revision of a release in the object, with either of its storage drivers."""
    return obj.name.startswith(RECORD_PREFIX) and obj.resource.name in ("secrets", "configmaps")


def is_at_rest(record: Object) -> bool:
    """Whether a label can be put on the record. An operation that is under way ends with the labels of its start."""
    return record.labels.get("status") in ("deployed", "failed") and not record.terminating_since


def records_of(release: str) -> Selector:
    return RECORDS & Selector([Requirement("name", "In", (release,))])


def hook_wait(timeout: float) -> float:
    """How many of an uninstall's seconds Helm may spend waiting for hooks. It needs the rest to start and to report."""
    return timeout - min(5, timeout / 3)


def is_delete_hook(obj: Object) -> bool:
    """Whether the live object's annotation says that Helm makes it for an uninstall."""
    return any(event.strip().lower() in DELETE_EVENTS for event in obj.annotations.get(HOOK, "").split(","))


def is_uninstalling(record: Object) -> bool:
    return record.labels.get("status") == "uninstalling"
