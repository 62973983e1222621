"""How Helm marks and stores a release, and how an uninstall ends."""

import re

import msgspec

from sweeper.model.selector import Requirement, Selector

RECORD_PREFIX = "sh.helm.release.v1."
"""How the name of a Secret that stores a revision begins."""
RECORDS = Selector([Requirement("owner", "In", ("helm",))])
"""Selects the Secrets that store revisions."""

# Annotations on the objects of a release.
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
RESOURCE_POLICY = "helm.sh/resource-policy"

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")


class Uninstalled(msgspec.Struct, frozen=True):
    """Helm has removed the release."""

    remark: str = ""
    """What it says that it skipped."""


def is_release_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def records_of(release: str) -> Selector:
    return RECORDS & Selector([Requirement("name", "In", (release,))])


def hook_wait(timeout: float) -> float:
    """How many of an uninstall's seconds Helm may spend waiting for hooks. It needs the rest to start and to report."""
    return timeout - min(5, timeout / 3)
