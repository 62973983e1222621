"""Tells kinds and labels apart by their names, with the lists in well_known.toml."""

import re
from fnmatch import translate
from functools import cache, lru_cache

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
    return bool(_pattern("reports").match(f"{kind.plural}.{kind.group}"))


def is_loader_key(key: str) -> bool:
    """Whether a well-known program finds objects by this label or annotation."""
    return bool(_pattern("loaders").match(key))


def is_injected(kind: Resource, name: str) -> bool:
    """Whether a well-known add-on keeps an object of this kind and name in every namespace."""
    return bool(_pattern("injected").match(f"{kind.name}/{name}"))


@cache
def _pattern(list_name: str) -> re.Pattern[str]:
    # A quiet pass never gets here. The file is not YAML, because that library takes much longer to load.
    import tomllib
    from pkgutil import get_data

    lists = tomllib.loads((get_data(__package__, "well_known.toml") or b"").decode())
    return re.compile("|".join(map(translate, lists[list_name])))
