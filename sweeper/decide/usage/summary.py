"""Reduces an object to the names in it, so that a long list of Pods or custom resources costs little memory."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from sweeper.config import add_ons
from sweeper.config.references import Reference
from sweeper.decide.usage.origins import IN_EVERY_NAMESPACE
from sweeper.decide.usage.use import ANY_NAMESPACE, Origin, Use
from sweeper.decide.usage.well_known import is_custom
from sweeper.decide.world import World, cached
from sweeper.model.lookup import Projection, Query, View
from sweeper.model.objects import Object, field, walk
from sweeper.model.resources import PODS, Catalog, Resource

if TYPE_CHECKING:
    from sweeper.decide.usage.loose_names import LooseNames
    from sweeper.decide.usage.mentions import Mentions

Entries = Sequence[tuple[Reference, Origin]]
"""The entries of `references` whose `from` is one kind."""


class FailedEntry(NamedTuple):
    """An entry of `references` that could not be evaluated on an object."""

    reference: Reference
    origin: Origin
    error: str


class Summary(msgspec.Struct, frozen=True, gc=False):
    obj: Object
    """The object, cut down by `outline`."""
    uses: tuple[Use, ...]
    failed: tuple[FailedEntry, ...]
    mentions: "Mentions"
    loose: "LooseNames | None"

    @property
    def namespace(self) -> str:
        return self.obj.namespace


@cached
def summaries(
    world: World, kinds: frozenset[Resource], required: frozenset[Resource], with_mentions: bool
) -> View[Summary]:
    """The view of some kinds' summaries. If one of the `required` kinds is refused, the report lists it as skipped."""
    # The config's own references are written for the preferred version, and might find nothing in another.
    declared = {reference.referrer for reference in world.config.references}
    return View(
        tuple(
            Query(
                kind,
                full=True,
                any_version=kind not in declared,
                projection=_projection(world, kind, with_mentions),
                optional=kind not in required,
            )
            for kind in sorted(kinds, key=lambda kind: kind.name)
        )
    )


def required_by(obj: Object, catalog: Catalog, now: datetime) -> list[tuple[str, str, str]]:
    """The resource, namespace and name of each object that someone must have created for this one to work."""
    summary = _summarise(_of_add_ons(obj.resource, catalog), now, False, obj)
    return sorted(
        {
            (use.resource, use.namespace, use.name)
            for use in (summary.uses if summary else ())
            if use.required and use.namespace != ANY_NAMESPACE and (use.resource, use.name) not in IN_EVERY_NAMESPACE
        }
    )


def has_finished(obj: Object) -> bool:
    """Whether the object is a Pod, a Job or a custom kind of run, and has ended."""
    status = field(obj.body, "status")
    if not isinstance(status, dict):
        return False
    if obj.resource.name == PODS:
        return status.get("phase") in ("Succeeded", "Failed")
    true = [
        field(condition, "type") for condition in walk(status, "conditions") if field(condition, "status") == "True"
    ]
    if obj.resource.name == "jobs.batch":
        return "Complete" in true or "Failed" in true
    has_end = any(status.get(key) for key in ("completionTime", "completionTimestamp", "finishedAt"))
    return is_custom(obj.resource) and (has_end or "Finished" in true)


def takes_inference(kind: Resource) -> bool:
    """Whether references are inferred from every field of the kind. A ConditionalTTL names what it deletes."""
    return is_custom(kind) and not kind.has_own_ttl


@cached
def _projection(world: World, kind: Resource, with_mentions: bool) -> Projection[Summary]:
    """If a rule has `unused`, all summaries have mentions, so that one list serves the rule and the guards."""
    with_mentions = with_mentions or any(rule.unused for rule in world.config.rules)
    entries = _of_add_ons(kind, world.catalog)
    entries += [(reference, "config") for reference in world.config.references if reference.referrer == kind]
    return Projection(("summary", with_mentions), partial(_summarise, entries, world.now, with_mentions))


def _of_add_ons(kind: Resource, catalog: Catalog) -> list[tuple[Reference, Origin]]:
    references = add_ons.references(catalog) if is_custom(kind) else ()
    return [(reference, "built-in") for reference in references if reference.referrer == kind]


def _summarise(entries: Entries, now: datetime, with_mentions: bool, obj: Object) -> Summary | None:
    from sweeper.decide.usage.summarising import summarise  # It is slow to load, and many passes read no referrer.

    return summarise(entries, now, with_mentions, obj)
