"""Tells kinds and labels apart by their names, with the lists in well_known.yaml."""

import re
from fnmatch import translate
from functools import cache, lru_cache

from sweeper.model import documents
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
    return bool(_patterns()["reports"].match(f"{kind.plural}.{kind.group}"))


def is_loader_key(key: str) -> bool:
    """Whether a well-known program finds objects by this label or annotation."""
    return bool(_patterns()["loaders"].match(key))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    from importlib.resources import files

    [document] = documents.parse(files(__package__).joinpath("well_known.yaml").read_text("utf-8"))
    return {name: re.compile("|".join(map(translate, patterns))) for name, patterns in document.value.items()}
