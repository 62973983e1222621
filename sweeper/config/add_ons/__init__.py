"""The references of well-known add-ons. Each file beside this one is a config, named after the API group it is for."""

from functools import lru_cache

import msgspec

from sweeper.config.parse import parse_config
from sweeper.config.references import Reference
from sweeper.model import documents
from sweeper.model.resources import Catalog, Resource


def served(name: str, catalog: Catalog) -> Resource | None:
    """The resource PLURAL.GROUP, or what stands for its group while that is down."""
    group = catalog.get(name.partition(".")[2])
    return catalog.get(name) or (group if group and group.stale else None)


@lru_cache(maxsize=1)
def references(catalog: Catalog) -> tuple[Reference, ...]:
    """Those from the kinds that the cluster serves. No other file is read, and no other expression compiled."""
    from importlib.resources import files

    groups = {resource.group for resource in catalog.sweepable}
    found: list[Reference] = []
    for file in sorted(files(__name__).iterdir(), key=lambda it: it.name):
        if file.name.removesuffix(".yaml") in groups:
            [document] = documents.parse(file.read_text("utf-8"))
            entries = [
                it
                for it in document.value["references"]
                if served(it["from"], catalog) and served(it["target"], catalog)
            ]
            found += parse_config(msgspec.json.encode({"references": entries}), file.name, catalog).references
    return tuple(found)
