"""Keeps an Argo CD Application from passing another namespace's objects off as its own in a backup.

Argo CD's mark on an object is only a name, and anyone who may create an Application can give it that name. To save
such an object would let a restore create it, and to leave it out could lose it. So the Application is not deleted.
"""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.decide.cascade.gitops import APPLICATIONS, ARGO_TRACKING_ID, is_tracked_by_application
from sweeper.decide.cascade.tree import Cascade
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.lookup import Failure, Projection, Query
from sweeper.model.objects import Object, field, walk
from sweeper.model.verdict import Finding


class _Listing(NamedTuple):
    """What an Application lists, whether or not deleting it would delete that."""

    namespace: str
    name: str
    entries: frozenset[tuple[str, ...]]


def note_doubtful_members(cascade: Cascade, world: World) -> None:
    """Adds a doubt to the cascade for each object that may not be its Application's."""
    for node in (node for node in cascade.nodes.values() if node.obj.resource.name == APPLICATIONS):
        application = node.obj
        members = [
            child.obj
            for child in node.children
            if child.role == "managed"
            if child.obj.namespace != application.namespace
        ]
        if not members:
            continue
        listings, failures = _listings_by_name(world)
        labelled = (obj for obj in members if ARGO_TRACKING_ID not in obj.annotations)
        heads = world.read_all([replace(Query.for_object(obj), head=True, optional=True) for obj in labelled])
        cascade.failures |= failures | heads.failures
        doubts = [
            f"{obj} has a label with its name, but Argo CD never wrote it" for obj in heads.objects if _is_foreign(obj)
        ]
        doubts += (
            f"{obj} has a label with its name, but the {ARGO_TRACKING_ID} of another"
            for obj in members
            if is_tracked_by_application(obj, application) is False
        )
        doubts += (
            f"the Application {namesake.namespace}/{namesake.name} lists {obj} too"
            for namesake in listings.get(application.name, ())
            if namesake.namespace != application.namespace
            for obj in members
            if (obj.resource.kind, obj.namespace, obj.name) in namesake.entries
        )
        if doubts:
            problem = f"{doubts[0]}, so its inventory may be forged: check it, and delete it by hand"
            cascade.doubts.append((node, Finding("held", "KeepUnknown", problem)))


def _is_foreign(obj: Object) -> bool:
    """Whether neither Argo CD nor a restore has written the object."""
    managers = map(str, walk(obj.head, "metadata.managedFields.manager"))
    return keys.CREATED_AT not in obj.annotations and not any(name.startswith("argocd") for name in managers)


def _listing_of(application: Object) -> _Listing:
    entries = walk(application.body, "status.resources")
    names = (tuple(str(field(entry, key) or "") for key in ("kind", "namespace", "name")) for entry in entries)
    return _Listing(application.namespace, application.name, frozenset(names))


@cached
def _listings_by_name(world: World) -> tuple[dict[str, list[_Listing]], frozenset[Failure]]:
    projection = Projection("listing", _listing_of)
    found = world.read_all([Query(world.catalog.named(APPLICATIONS), full=True, projection=projection, optional=True)])
    by_name = defaultdict(list)
    for listing in found.objects:
        by_name[listing.name].append(listing)
    return by_name, found.failures
