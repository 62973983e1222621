"""Looks for an object's name in custom resources, whose references no one has declared."""

import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from sweeper.config.expression import ExpressionError
from sweeper.decide.world import World, cached
from sweeper.model.lookup import Projection, Query, Unknown
from sweeper.model.objects import Object, walk
from sweeper.model.resources import Resource
from sweeper.model.selector import is_namespace_name

# Add-ons have groups under k8s.io as well, such as the Gateway API's and the volume snapshots'.
_KUBERNETES_GROUP = re.compile(
    r"[a-z]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events"
    r"|(flowcontrol|internal)\.apiserver|((custom|external)\.)?metrics|networking|node|rbac\.authorization|resource"
    r"|scheduling|storage|storagemigration)\.k8s\.io"
)
_NAME = re.compile(r"[-\w.:]{1,253}")
_SETTINGS = tuple(f"spec.template.spec.containers.{it}" for it in ("args", "command", "env.value"))
# Where built-in kinds name, as plain text, what a program then reads through the API. A role may lack these kinds.
_HINTS = {
    "ingresses.networking.k8s.io": ("metadata.annotations",),
    "roles.rbac.authorization.k8s.io": ("rules.resourceNames",),
    **dict.fromkeys(("deployments.apps", "statefulsets.apps", "daemonsets.apps"), _SETTINGS),
    "cronjobs.batch": tuple(f"spec.jobTemplate.{it}" for it in _SETTINGS),
}


class _Naming(NamedTuple):
    namespace: str
    key: str
    title: str
    names: tuple[str, ...]
    elsewhere: tuple[tuple[str, str], ...]
    """What it names together with another namespace than its own: that namespace, and the name."""


def mention_of(obj: Object, world: World) -> str | None:
    """What has the object's name in it. Raises ExpressionError if nothing does, but a kind could not be read."""
    namespace = obj.namespace if obj.resource.namespaced else None
    searches = [_search(world, namespace, True), _search(world, None, False)]
    for by_name, _ in searches:
        if naming := next((it for it in by_name.get(obj.name, ()) if it.key != obj.key), None):
            return f"it is named in {naming.title}"
    if title := _named_from_elsewhere(world).get((obj.namespace, obj.name)):
        return f"it is named in {title}"
    if doubt := next((doubt for _, doubt in searches if doubt), None):
        raise ExpressionError(doubt)
    return None


@cached
def _search(world: World, namespace: str | None, namespaced: bool) -> tuple[dict[str, list[_Naming]], str | None]:
    """What the namespaced kinds, or the others, name, and why there may be more."""
    # A cluster-wide pass reads each kind once, however few namespaces ask at first.
    widen_at = 1 if namespaced and world.scope.namespaces is None else None
    queries = [
        Query(kind, namespace, full=True, projection=_NAMES, widen_at=widen_at, optional=_may_be_unread(kind, world))
        for kind in _searched(world)
        if kind.namespaced == namespaced
    ]
    by_name: dict[str, list[_Naming]] = {}
    doubt = None
    for query, answer in zip(queries, world.ask_all(queries), strict=True):
        kind = query.resource
        if not isinstance(answer, Unknown):
            for naming in answer:
                for name in naming.names:
                    by_name.setdefault(name, []).append(naming)
        elif not (world.config.protect.ignores(kind) or (kind.name in _HINTS and answer.reason == "Forbidden")):
            listed = kind.name if kind.plural else f'"*.{kind.group}"'
            advice = f"make them readable, or list {listed} in protect.ignoreUnreadable"
            doubt = doubt or f"it may be named in {kind.name}: {answer.message}; {advice}"
    return by_name, doubt


@cached
def _named_from_elsewhere(world: World) -> dict[tuple[str, str], str]:
    """Only a cluster-wide pass looks, since it has these lists anyway. `_search` reports those that fail."""
    if world.scope.namespaces is not None or world.lists_are_slow:
        return {}
    kinds = (kind for kind in _searched(world) if kind.namespaced)
    answers = world.ask_all(
        Query(kind, None, full=True, projection=_NAMES, widen_at=1, optional=True) for kind in kinds
    )
    namings = (naming for answer in answers if not isinstance(answer, Unknown) for naming in answer)
    return {named: naming.title for naming in namings for named in naming.elsewhere}


@cached
def _searched(world: World) -> list[Resource]:
    return [it for it in world.catalog.sweepable if it.name in _HINTS or not _KUBERNETES_GROUP.fullmatch(it.group)]


def _may_be_unread(kind: Resource, world: World) -> bool:
    return kind.name in _HINTS or world.config.protect.ignores(kind)


def _naming(obj: Object) -> _Naming | None:
    values = [value for path in _HINTS.get(obj.resource.name, ("spec",)) for value in walk(obj.body, path)]
    found = {(namespace, name) for namespace, name in _names(values) if _NAME.fullmatch(name)}
    names = tuple({sys.intern(name) for _, name in found})
    elsewhere = tuple(it for it in found if it[0] != obj.namespace and it[0] and is_namespace_name(it[0]))
    return _Naming(obj.namespace, obj.key, str(obj), names, elsewhere) if names else None


def _names(values: list[Any]) -> Iterator[tuple[str, str]]:
    """Each text that may be a name, after the namespace that is given with it, if one is."""
    while values:
        value = values.pop()
        if isinstance(value, str):  # "shop/db" and "--config=db" name db as well.
            namespace, _, name = value.rpartition("=")[2].rpartition("/")
            yield namespace, name
        elif isinstance(value, list):
            values += value
        elif isinstance(value, dict):
            values += value.values()
            if isinstance(given := value.get("namespace"), str):
                yield from ((given, it) for it in value.values() if isinstance(it, str) and it != given)


_NAMES = Projection("names", _naming)
