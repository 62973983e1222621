"""Lists the sources and editors of a sweep, and loads only those that can have something to do.

Start-up is a large share of a pass, and most configs use few of them.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from sweeper.decide.notices import warns
from sweeper.decide.parts import Pipeline
from sweeper.decide.world import Settings
from sweeper.model.resources import CONDITIONAL_TTLS

_Parts = Mapping[str, Callable[[Settings], object]]
"""The names of some modules, each with whether a pass with these settings needs it."""

_SOURCES: _Parts = {  # in order of precedence
    "volume": lambda settings: settings.scope.namespaces is None,
    "conditional_ttl": lambda settings: settings.catalog.get(CONDITIONAL_TTLS),
    "finalizer": lambda settings: settings.config.references,
    "helm": lambda settings: settings.config.helm_releases,
    "label": lambda settings: True,
    "compat": lambda settings: settings.config.compat,
    "rules": lambda settings: settings.config.rules,
}
_EDITORS: _Parts = {
    "conditional_status": _SOURCES["conditional_ttl"],
    "helm_keep": lambda settings: True,
    "former_ttls": _SOURCES["helm"],
    "helm_history": _SOURCES["helm"],  # The next ones may take off a mark or a notice that this one carries over.
    "rule_marks": _SOURCES["rules"],
    "finalizers": _SOURCES["finalizer"],
    "warnings": lambda settings: warns(settings.config),
    "backfill_labels": lambda settings: settings.config.backfill,
}
_REACHING_EDITORS: _Parts = {"backfill_append": _EDITORS["backfill_labels"]}


def for_run(settings: Settings | None) -> Pipeline:
    """The pipeline of `run`. Without settings, it has every part."""

    def load(package: str, parts: _Parts, name: str) -> tuple[Any, ...]:
        needed = (module for module, is_needed in parts.items() if settings is None or is_needed(settings))
        return tuple(getattr(import_module(f"sweeper.decide.{package}.{module}"), name) for module in needed)

    return Pipeline(
        load("sources", _SOURCES, "SOURCE"),
        load("editors", _EDITORS, "EDITOR") + load("sources", {"volume": _SOURCES["volume"]}, "EDITOR"),
        load("editors", _REACHING_EDITORS, "EDITOR"),
        gives_notice=True,
    )


def for_plan(settings: Settings | None, *, all_namespaces: bool) -> Pipeline:
    """Decides as `run` does, and also shows the marks that an owner without the config would otherwise miss.

    The search for those takes a list of each kind, so a cluster-wide plan does without it.
    """
    pipeline = for_run(settings)._replace(is_for_reading=True)
    if all_namespaces:
        return pipeline
    from sweeper.decide.sources import marked

    return pipeline._replace(sources=(*pipeline.sources, marked.SOURCE))
