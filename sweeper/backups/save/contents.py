"""Reads the objects that go into one backup: the deleted object and its cascade, a few pages at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.backups.index import in_batches
from sweeper.backups.save.applications import note_doubtful_members
from sweeper.backups.saved import maker_of
from sweeper.config.protect import Protect
from sweeper.decide import assembly
from sweeper.decide.cascade.dependents import Filter, Search, every_kind
from sweeper.decide.cascade.removals import initial_cascade
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.failed_reads import Purpose, advice, as_unchecked, outcome_of
from sweeper.decide.guards.keep import request_to_stay
from sweeper.decide.world import Settings, World, cached, gather
from sweeper.kube.cluster import Cluster
from sweeper.model import keys
from sweeper.model.errors import ClusterError, WriteFailed
from sweeper.model.lookup import Failure, Projection, Query, Unknown, View
from sweeper.model.objects import Object
from sweeper.model.permit import Consent
from sweeper.model.report import Unchecked
from sweeper.model.resources import CLAIMS, CRDS, Resource
from sweeper.model.verdict import Finding, Removal, Teardown, Uninstall
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.system.deadline import Deadline
from sweeper.writes.endings import Changed, ReadFailed, Unconsented

_ALL_DEPENDENTS = Search(dependents=(Filter(),), marked_only=True)
_SEARCH_SHARED_FOR = 30.0  # seconds
_DEPENDENT_ROLES = ("dependent", "token", "endpoints")  # what `protect.along: none` does not look at


def unsaved(why: str, cause: Unknown | None = None) -> WriteFailed:
    """`cause` is the lookup that failed, if one has."""
    error = ReadFailed if cause and cause.reason != "Forbidden" else WriteFailed
    return error("BackupFailed", f"not deleted, since it could not be saved: {why}")


class Cascades:
    """Finds the cascade of each removal of a pass.

    That takes a list of every kind. So the first backup searches for all planned removals at once, and the other
    backups use the same lists until those are too old.
    """

    def __init__(self, cluster: Cluster, settings: Settings, deadline: Deadline, planned: Sequence[Removal]) -> None:
        self._planner = Planner(Snapshot(cluster, deadline.clock), settings, deadline)
        # An object whose two owners are both due is saved with each, since either may turn out to be its last.
        self._planner.assume_removed(planned)
        self._deadline, self._not_saved_yet = deadline, {removal.obj.key: removal for removal in planned}
        self._searched_at: float | None = None
        self._settings, self._knows_every_removal = settings, not settings.scope.is_sharded
        # A queue with one token is a lock whose wait ends at the deadline. The planner takes one thread at a time.
        self._lock = deadline.clock.queue()
        self._lock.put(None)

    def of(self, removal: Removal) -> "Extent":
        """Raises WriteFailed if it depends on what the other shards delete, and that cannot be read."""
        self._deadline.take(self._lock)
        try:
            extent = self._search(removal)
            if extent.cascade.shares_dependents and not self._knows_every_removal:
                self._allow_for_other_shards()
                return self._search(removal)
            return extent
        finally:
            self._lock.put(None)

    def _search(self, removal: Removal) -> "Extent":
        clock = self._deadline.clock
        if self._searched_at is None or clock.monotonic() - self._searched_at > _SEARCH_SHARED_FOR:
            self._planner.forget_everything()
            self._planner.settle(lambda world: gather(partial(_extent, world=world), self._not_saved_yet.values()))
            self._searched_at = clock.monotonic()
        self._not_saved_yet.pop(removal.obj.key, None)
        return self._planner.settle(partial(_extent, removal))

    def _allow_for_other_shards(self) -> None:
        try:
            self._planner.assume_removed_by_other_shards(assembly.for_run(self._settings))
        except ClusterError as error:
            raise unsaved(str(error), Unknown("Failed", str(error))) from None
        # An owner that another shard has deleted meanwhile is no longer due, but is still in the earlier lists.
        self._knows_every_removal, self._searched_at = True, None


class Extent(NamedTuple):
    """Where to find the objects of one backup."""

    cascade: Cascade
    """Without the contents of Namespaces, which are streamed, and without volumes, which are not saved."""
    kinds_in: dict[str, list[Resource]]
    """For each of its Namespaces, the kinds that have objects there, or may have. Most kinds have none."""


class _Present(NamedTuple):
    namespace: str
    kind: Resource


def _extent(removal: Removal, world: World) -> Extent:
    cascade = initial_cascade(removal).grow(lambda node: _ALL_DEPENDENTS, world)
    note_doubtful_members(cascade, world)

    def kinds_in(namespace: str) -> list[Resource]:
        present, failures = world.find(_presence(world), namespace)
        kinds = {*(each.kind for each in present), *(failure.resource for failure in failures)}
        return sorted(kinds, key=lambda kind: kind.name)

    return Extent(cascade, dict(zip(cascade.namespaces, gather(kinds_in, cascade.namespaces), strict=True)))


@cached
def _presence(world: World) -> View[_Present]:
    shared = cache(_Present)  # One value for all the objects of a kind in a namespace.
    projection = Projection("presence", lambda obj: shared(obj.namespace, obj.resource))
    return View.of(every_kind(world), projection=projection, optional=True)


class Contents:
    """The objects of one backup, with their bodies, and with the root first.

    Iterating reads them. It raises WriteFailed if the backup would lack something that it must have, and a Finding if
    an object has been kept or extended since the guards looked.
    """

    def __init__(
        self, removal: Removal, root: Object, extent: Extent, cluster: Cluster, protect: Protect, consent: Consent
    ) -> None:
        self._root, self._cluster, self._protect, self._consent = root, cluster, protect, consent
        self._cascade, self._kinds_in = extent
        deletions = (*removal.targets, removal.release) if isinstance(removal, Teardown) else (removal,)
        self._user = next((deletion.user for deletion in deletions if deletion), None)
        """The account that the sweeper impersonates for this removal, if any. The backup reads with its rights."""
        members = removal.members if isinstance(removal, Uninstall) else ()
        self._in_name = {member.uid for member in members if member.uid and not member.terminating_since}
        """The UIDs that `name_for` digests. A file that lacks one would overwrite another pass's complete backup."""
        self._now = cluster.now()
        self.unchecked: set[Unchecked] = set()

    def __iter__(self) -> Iterator[Object]:
        cascade = self._cascade
        for node, doubt in cascade.doubts:
            raise unsaved(f"on {node.obj}, {doubt.message}")
        for failure in cascade.failures:
            # If the removal deletes a Namespace or a claim, the guards have held it for an aggregated API that is down.
            self._on_failure(Purpose.BACKUP, failure, despite_outages=True)
        for node in cascade.below_root:
            self._require_not_kept(node.obj, node)
        by_uid = {node.obj.uid: node for node in cascade.nodes.values()}
        one_by_one = [node for node in cascade.below_root if not (self._is_listed(node) or _is_made_anew(node, by_uid))]

        yield self._root
        yield from chain.from_iterable(in_batches(self._get, one_by_one, self._cluster.api.workers))
        missing = self._in_name - {node.obj.uid for node in one_by_one}
        for obj in chain.from_iterable(map(self._contents_of, cascade.nodes.values())):
            if not obj.terminating_since:
                missing.discard(obj.uid)
            yield obj
        # A member that the lists of its Namespace lack may have gone meanwhile.
        for node in cascade.below_root:
            if node.obj.uid in missing and self._is_listed(node):
                self._get(node)

    def _is_listed(self, node: CascadeNode) -> bool:
        """Whether `_contents_of` reads the object, because its Namespace or its CRD is deleted too."""
        is_of_a_crd = node.role == "content" and not node.obj.is_namespace
        return is_of_a_crd or node.obj.namespace in self._cascade.namespaces

    def _get(self, node: CascadeNode) -> Sequence[Object]:
        query = replace(Query.for_object(node.obj, full=True), any_version=True)
        found = self._cluster.read_one(replace(query, user=self._user))
        # The garbage collector deletes with its own rights, so a tenant's account may not see the whole cascade.
        if isinstance(found, Unknown) and found.reason == "Forbidden" and self._user:
            found = self._cluster.read_one(query)
        if isinstance(found, Unknown):
            purpose = Purpose.BACKUP if node.role in _DEPENDENT_ROLES else Purpose.BACKUP_CONTENTS
            self._on_failure(purpose, Failure(node.obj.resource, found))
            return ()
        if node.obj.uid in self._in_name and all(obj.uid != node.obj.uid or obj.terminating_since for obj in found):
            raise Changed(lookups=[Query.for_object(node.obj)])
        for obj in found:
            self._require_not_kept(obj, node)
        return found

    def _contents_of(self, node: CascadeNode) -> Iterator[Object]:
        """Stream the objects in a Namespace, or the objects of a CRD. Any other node has none."""
        catalog, obj = self._cluster.catalog, node.obj
        lists: list[tuple[Resource, str | None]]
        if obj.is_namespace:
            lists = [(kind, obj.name) for kind in self._kinds_in[obj.name]]
        elif obj.resource.name == CRDS and (defined := catalog.get(obj.name)):
            lists = [(defined, None)]
        else:
            return
        streams = [
            self._cluster.stream(Query(kind, namespace, full=True, any_version=True, user=self._user))
            for kind, namespace in lists
        ]
        # Most lists are short, so the first page of each is asked for in parallel.
        firsts = self._cluster.api.workers.each(lambda stream: next(stream, None), streams)
        for (kind, _), first, rest in zip(lists, firsts, streams, strict=True):
            for found in chain([first] if first else [], rest):
                if isinstance(found, Unknown):
                    self._on_failure(Purpose.BACKUP_CONTENTS, Failure(kind, found))
                else:
                    self._require_not_kept(found, node)
                    yield found

    def _require_not_kept(self, obj: Object, node: CascadeNode) -> None:
        """`node` is the object's own node, or that of its Namespace or CRD."""
        if obj.is_kept:
            why = f", labelled {keys.KEEP}"
        elif request := request_to_stay(obj, self._now):
            why = f": {request.message}"
        else:
            return
        is_dependent = any(link.role in _DEPENDENT_ROLES for link in (*node.chain, node))
        if not (is_dependent and self._protect.along == "none"):
            relation = "contains" if node is self._cascade.root else "would also delete"
            raise Finding("held", "Keep", f"it {relation} {obj}{why}")

    def _on_failure(self, purpose: Purpose, failure: Failure, *, despite_outages: bool = False) -> None:
        outcome = outcome_of(purpose, failure, self._protect, despite_outages=despite_outages)
        if outcome == "hold":
            raise unsaved(failure.cause.message + advice(purpose, [failure]), failure.cause)
        if outcome == "ask" and (kinds := self._consent.lacking(frozenset([failure.resource.name]))):
            raise Unconsented(kinds)
        self.unchecked.add(as_unchecked(purpose, failure, outcome))


def _is_made_anew(node: CascadeNode, by_uid: Mapping[str, CascadeNode]) -> bool:
    """Whether a restored owner would make the object again, as a Deployment does its ReplicaSets."""
    maker = maker_of(node.obj)
    if node.role != "dependent" or not (maker and maker.uid in by_uid):
        return False
    # The claim of a saved Pod is saved too. A restore sees in that Pod whether the claim was an ephemeral volume's.
    return node.obj.resource.name != CLAIMS or _is_made_anew(by_uid[maker.uid], by_uid)
