"""Whom an object belongs to: the first key of `ownerFrom` on the object, or else on its Namespace."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.world import Missing, World, cached, gather
from sweeper.model import keys
from sweeper.model.helm import RELEASE_NAME
from sweeper.model.lookup import Answer, Failure, Projection, Query, Unknown
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.report import Change, Item, Report
from sweeper.model.resources import NAMESPACES
from sweeper.model.stamps import stamped_notice
from sweeper.model.text import clip
from sweeper.model.verdict import Finding, Verdict

E = TypeVar("E", Item, Change)

_LONGEST = 253  # characters


class _Summary(NamedTuple):
    """The little that a pass keeps of a Namespace that is no candidate."""

    name: str = ""
    owner: str | None = None
    is_kept: bool = False
    from_chart: Object | None = None
    """The Namespace itself, if it is an object of a Helm release."""
    failure: Unknown | None = None
    """Why the Namespace could not be read."""


def owner_of(obj: Object, world: World) -> str | None:
    """The person or team that owns the object."""
    return _owner_named_on(obj, world.config.owner_from) or _namespace(world, obj.namespace).owner


def with_every_owner(report: Report, verdicts: Mapping[str, Verdict], world: World) -> Report:
    """For `--owner`. A pass looks up no owner for a change, nor for an item that could not be judged."""

    def with_owner(entry: E) -> E:
        verdict = verdicts.get(entry.key)
        return replace(entry, owner=owner_of(verdict.obj, world)) if verdict and not entry.owner else entry

    return replace(report, items=gather(with_owner, report.items), changes=gather(with_owner, report.changes))


def doubt_about_owner(obj: Object, world: World) -> Finding | None:
    """Why no notice about the object can be sent yet: it might go to the wrong people."""
    if not world.config.notify or _owner_named_on(obj, world.config.owner_from):
        return None
    return doubt_about_namespace(obj, world, "its owner, who would get the notice, is unknown")


def is_in_kept_namespace(obj: Object, world: World) -> bool:
    """Whether the Namespace that was read for its owner has `sweeper/keep`. This costs no request, but is no guard."""
    return _namespace(world, obj.namespace).is_kept


def namespace_from_chart(obj: Object, world: World) -> Object | None:
    """The Namespace that was read for its owner, if a chart gives that its labels. This costs no request."""
    return _namespace(world, obj.namespace).from_chart


def doubt_about_namespace(obj: Object, world: World, doubt: str) -> Finding | None:
    """The hold that follows if the Namespace that was read for its owner could not be read."""
    if not (cause := _namespace(world, obj.namespace).failure):
        return None
    return hold_for(world, Purpose.NAMESPACE, [Failure(world.catalog.named(NAMESPACES), cause)], doubt)


def namespaces_query(world: World) -> Query[Any]:
    """The one list of Namespaces. It finds those with a TTL, as candidates, and the owners of the others."""
    scope, owner_keys = world.scope, world.config.owner_from
    has_min_notice = bool(world.config.min_notice)

    def keep(namespace: Object) -> Object | _Summary | None:
        # One that has lost its TTL is a candidate until its notice has been taken off. Rules list their own.
        notice = stamped_notice(namespace) if has_min_notice else None
        if (keys.TTL in namespace.labels or (notice and not notice.rule)) and scope.covers(namespace):
            return namespace
        summary = _summary(namespace, owner_keys)
        return summary if summary.owner or summary.is_kept or summary.from_chart else None

    resource = world.catalog.named(NAMESPACES)
    return Query(resource, projection=Projection("candidates and owners", keep), optional=not scope.places(resource))


@cached
def _namespace(world: World, name: str) -> _Summary:
    """An empty summary if there is no such Namespace."""
    if not is_path_segment(name):
        return _Summary()
    if world.scope.namespaces is None:
        every = _all_namespaces(world)
        return _Summary(failure=every) if isinstance(every, Unknown) else every.get(name, _Summary())
    if isinstance(found := _read_once(name, world), Unknown):
        return _Summary(failure=found)
    return _summary(found[0], world.config.owner_from) if found else _Summary()


def _read_once(name: str, world: World) -> Answer[Object]:
    """The Namespace. If another decision has read it already, in whatever form, that reading is used."""
    namespaces = world.catalog.named(NAMESPACES)
    for full, optional in product((False, True), repeat=2):
        with suppress(Missing):
            return world.ask(Query(namespaces, name=name, full=full, optional=optional))
    return world.ask(Query(namespaces, name=name, optional=True))


@cached
def _all_namespaces(world: World) -> dict[str, _Summary] | Unknown:
    if isinstance(answer := world.ask(namespaces_query(world)), Unknown):
        return answer
    return {
        found.name: found if isinstance(found, _Summary) else _summary(found, world.config.owner_from)
        for found in answer
    }


def _summary(namespace: Object, owner_keys: tuple[str, ...]) -> _Summary:
    from_chart = namespace if RELEASE_NAME in namespace.annotations else None
    return _Summary(namespace.name, _owner_named_on(namespace, owner_keys), namespace.is_kept, from_chart)


def _owner_named_on(obj: Object, owner_keys: tuple[str, ...]) -> str | None:
    for key in owner_keys:
        if owner := obj.annotations.get(key) or obj.labels.get(key):
            return clip(owner, _LONGEST)
    return None
