"""Tells kinds and labels apart by their names, with the lists in `well_known_names`."""

import re
from fnmatch import translate
from functools import cache, lru_cache

from sweeper.decide.usage.well_known_names import INJECTED, LOADERS, REPORTS
from sweeper.model.resources import Resource

# Add-ons have groups under k8s.io as well, such as the Gateway API's and the volume snapshots'.
_KUBERNETES_GROUP = re.compile(
    r"[a-z]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events"
    r"|(flowcontrol|internal)\.apiserver|((custom|external)\.)?metrics|networking|node|rbac\.authorization|resource"
    r"|scheduling|storage|storagemigration)\.k8s\.io"
)


@lru_cache(maxsize=4096)
def is_custom(kind: Resource) -> bool:
    """Whether a CRD or an aggregated API adds the kind, and it is not a report."""
    return not _KUBERNETES_GROUP.fullmatch(kind.group) and not is_report(kind)


def is_report(kind: Resource) -> bool:
    # An API that is down has no plural, so only a pattern for its whole group matches it.
    return bool(_pattern(REPORTS).match(f"{kind.plural}.{kind.group}"))


def is_loader_key(key: str) -> bool:
    """Whether a well-known program finds objects by this label or annotation."""
    return bool(_pattern(LOADERS).match(key))


def is_injected(kind: Resource, name: str) -> bool:
    """Whether a well-known add-on keeps an object of this kind and name in every namespace."""
    return bool(_pattern(INJECTED).match(f"{kind.name}/{name}"))


@cache
def _pattern(entries: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, entries)))
