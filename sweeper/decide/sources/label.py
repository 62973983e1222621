"""Kyverno's TTL label."""

from collections.abc import Iterator
from datetime import timedelta

from sweeper.decide.expiry import MISPLACED, START_UNKNOWN, Expiry, counted_from_renewal, set_later_at, unknown_start
from sweeper.decide.ownership import namespaces_query
from sweeper.decide.parts import Source
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import Query
from sweeper.model.manifest_checks import as_text, templates
from sweeper.model.objects import Object
from sweeper.model.resources import NAMESPACES, VOLUMES
from sweeper.model.selector import EVERYTHING, Requirement, Selector
from sweeper.model.text import quoted
from sweeper.model.times import parse_ttl
from sweeper.model.verdict import Finding

_ORIGIN = f"the label {keys.TTL}"


def searches(world: World) -> Iterator[Query]:
    # Files are searched without the selector, to find the key where it is misplaced.
    selector = EVERYTHING if world.settings.offline else Selector([Requirement(keys.TTL)])
    for resource in world.catalog.sweepable:
        if resource.name == NAMESPACES and world.scope.places(resource) and not world.settings.offline:
            yield namespaces_query(world)
        elif resource.name == VOLUMES and not world.settings.offline:
            continue  # The source `volume` lists them.
        elif not resource.has_own_ttl:  # ConditionalTTLs are all listed by their own source.
            yield from world.candidate_queries(resource, selector)


def expiry(obj: Object, world: World) -> Expiry | None:
    own = _own_expiry(obj, world)
    # On a cluster, the Pods and Jobs themselves show a template's mistake. In files nothing else would.
    if world.settings.offline and not (own and own.finding):
        return next(_mistakes_in_templates(obj), own)
    return own


def _own_expiry(obj: Object, world: World) -> Expiry | None:
    text = obj.labels.get(keys.TTL)
    if text is None:
        if world.settings.offline and keys.TTL in obj.annotations:
            return _invalid(obj.annotations[keys.TTL], MISPLACED)
        return None
    if obj.unquoted_ttl:
        return _invalid(text, _not_text(text))
    try:
        if not isinstance(ttl := parse_ttl(text), timedelta):
            return Expiry("label", _ORIGIN, text, ttl)
        set_at = set_later_at(obj, keys.TTL, ttl)
        deadline = counted_from_renewal(obj, world, ttl, set_at)
        doubt = unknown_start(obj, ttl, deadline, world)
        return Expiry("label", _ORIGIN, text, deadline, doubt, set_at=set_at, is_duration=True)
    except ValueError as error:
        return _invalid(text, f"{quoted(text)} is not a TTL: {error}")


def _mistakes_in_templates(obj: Object) -> Iterator[Expiry]:
    for path, labels, annotations in templates(obj.body or {}):
        if keys.TTL in labels:
            text = as_text(labels[keys.TTL])
            if isinstance(labels[keys.TTL], int | float):
                yield _invalid(text, f"in {path}, {_not_text(text)}")
            try:
                parse_ttl(text)
            except ValueError as error:
                yield _invalid(text, f"in {path}, {quoted(text)} is not a TTL: {error}")
        elif keys.TTL in annotations:
            yield _invalid(as_text(annotations[keys.TTL]), f"in {path}, {MISPLACED}")


def _not_text(text: str) -> str:
    return f"YAML does not read the TTL {quoted(text)} as text: write it with a unit and in quotes"


def _invalid(text: str, message: str) -> Expiry:
    return Expiry("label", _ORIGIN, text, finding=Finding("invalid", "InvalidTTL", message))


def near_miss(obj: Object, world: World) -> str | None:
    return MISPLACED if keys.TTL in obj.annotations else None


SOURCE = Source(
    expiry=expiry,
    searches=searches,
    marks=(keys.TTL,),
    advice={START_UNKNOWN: "It goes once it has a date as its TTL."},
    near_miss=near_miss,
)
