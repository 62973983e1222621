"""Reads all that a removal takes along, for its backup, without holding more than a few pages of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from sweeper.backups.index import in_batches
from sweeper.backups.restore.bodies import is_token
from sweeper.backups.restore.order import maker_of
from sweeper.config.protect import Protect
from sweeper.decide.cascade.dependents import Search, every_kind
from sweeper.decide.cascade.removals import named_by
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.world import Settings, World, gather
from sweeper.kube.cluster import Cluster
from sweeper.model import keys
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Answer, Query, Unknown
from sweeper.model.objects import Object, field
from sweeper.model.report import Unchecked
from sweeper.model.resources import SECRETS, Resource
from sweeper.model.verdict import Finding, Removal, Teardown
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import Workers

_SHARED_FOR = 30.0  # seconds for which one search for dependents serves the backups of a pass


def unsaved(why: str) -> WriteFailed:
    return WriteFailed("BackupFailed", f"not deleted, since it could not be saved: {why}")


class Trees:
    """Finds what goes with each removal. That takes a list of every kind, so all the removals of a pass share them."""

    def __init__(self, cluster: Cluster, settings: Settings, deadline: Deadline, planned: Sequence[Removal]) -> None:
        # What has two owners that both go is saved with each, since either may turn out to be its last.
        going = frozenset(key for it in planned for key in named_by(it).parts)
        self._planner = Planner(Snapshot(cluster, deadline.clock), replace(settings, going=going), deadline)
        self._deadline, self._to_come = deadline, {it.obj.key: it for it in planned}
        self._searched_at: float | None = None
        self._turn = deadline.clock.queue()
        self._turn.put(None)

    def of(self, removal: Removal) -> Cascade:
        clock = self._deadline.clock
        self._deadline.take(self._turn)
        try:
            if self._searched_at is None or clock.monotonic() - self._searched_at > _SHARED_FOR:
                self._planner.forget((), older_than=-1)
                self._planner.settle(lambda world: gather(partial(_tree, world=world), self._to_come.values()))
                self._searched_at = clock.monotonic()
            self._to_come.pop(removal.obj.key, None)
            return self._planner.settle(partial(_tree, removal))
        finally:
            self._turn.put(None)


def _tree(removal: Removal, world: World) -> Cascade:
    """What goes with a removal, but for a Namespace's contents, which are streamed, and volumes, never saved."""
    return named_by(removal).grow(lambda obj: Search(dependents=every_kind(world)), world)


class Contents:
    """The objects of one backup. Iterating raises if one cannot be read, or turns out to have the keep label."""

    def __init__(
        self, removal: Removal, whole: Object, tree: Cascade, cluster: Cluster, workers: Workers, protect: Protect
    ) -> None:
        self._whole, self._tree, self._protect = whole, tree, protect
        self._cluster, self._workers = cluster, workers
        named = (*removal.targets, removal.release) if isinstance(removal, Teardown) else (removal,)
        self._user = next((it.user for it in named if it), None)
        self.unchecked: set[Unchecked] = set()

    def __iter__(self) -> Iterator[Object]:
        tree = self._tree
        for resource, cause in tree.unread:
            self._excuse(resource, cause, needed=tree.root.obj.name == resource.name)
        parts = [it for it in tree.along if it.obj.namespace not in tree.namespaces]
        going = {it.obj.uid for it in tree.parts.values()}
        for part in parts:
            self._require_unkept(part.obj, part)
        single = [it for it in parts if it.how != "content" and not _is_made_anew(it, going)]
        for obj in chain([self._whole], chain.from_iterable(in_batches(self._get, single, self._workers))):
            yield obj
            yield from self._endpoints_of(obj)
            yield from self._tokens_of(obj)
        kinds = [it for it in self._cluster.catalog.sweepable if it.namespaced and it.name != "events"]
        places: list[tuple[Resource, str | None]] = [(it, name) for name in tree.namespaces for it in kinds]
        places += {(it.obj.resource, None) for it in parts if it.how == "content"}
        yield from self._lists([Query(resource, name, full=True, user=self._user) for resource, name in places])

    def _get(self, part: CascadeNode) -> Sequence[Object]:
        found = self._read(part.obj)
        if isinstance(found, Unknown):
            self._excuse(part.obj.resource, found, needed=part.how != "dependent" or found.reason == "Failed")
            return ()
        for obj in found:
            self._require_unkept(obj, part)
        return found

    def _read(self, obj: Object) -> Answer:
        found = self._cluster.read_one(Query.for_object(obj, full=True, user=self._user))
        # The garbage collector deletes with its own rights, so a tenant's account may not see all that goes.
        if isinstance(found, Unknown) and found.reason == "Forbidden" and self._user:
            return self._cluster.read_one(Query.for_object(obj, full=True))
        return found

    def _endpoints_of(self, obj: Object) -> Sequence[Object]:
        """The Endpoints of a Service without a selector. They are deleted with it, and nothing makes them anew."""
        if obj.resource.name != "services" or field(obj.body, "spec.selector"):
            return ()
        endpoints = Object(self._cluster.catalog.named("endpoints"), obj.namespace, obj.name)
        return self._get(CascadeNode(endpoints, "dependent"))

    def _tokens_of(self, obj: Object) -> Iterator[Object]:
        """Kubernetes deletes an account's token Secrets with it, though it does not own them."""
        if obj.resource.name != "serviceaccounts":
            return
        secrets = self._cluster.catalog.named(SECRETS)
        for found in list(self._cluster.stream(Query(secrets, obj.namespace))):
            if isinstance(found, Unknown):
                self._excuse(secrets, found, needed=False)
            elif found.annotations.get(keys.TOKEN_ACCOUNT) == obj.name:
                yield from (it for it in self._get(CascadeNode(found, "dependent")) if it.body and is_token(it.body))

    def _lists(self, queries: list[Query]) -> Iterator[Object]:
        """Streams the objects of many lists. Most kinds are empty, so all first pages are asked for together."""
        streams = [self._cluster.stream(it) for it in queries]
        firsts = self._workers.each(lambda stream: next(stream, None), streams)
        for query, first, rest in zip(queries, firsts, streams, strict=True):
            for found in chain([first] if first else [], rest):
                if isinstance(found, Unknown):
                    self._excuse(query.resource, found, needed=True)
                else:
                    self._require_unkept(found, None)
                    yield found

    def _require_unkept(self, obj: Object, part: CascadeNode | None) -> None:
        if obj.is_kept and not (part and part.how == "dependent" and self._protect.along == "none"):
            how = f"it would take along {obj}" if part else f"it contains {obj}"
            raise Finding("held", "Keep", f"{how}, labelled {keys.KEEP}")

    def _excuse(self, resource: Resource, cause: Unknown, *, needed: bool) -> None:
        if (needed or self._protect.along == "strict") and not self._protect.ignores(resource):
            raise unsaved(cause.message)
        why = f"no right to read {resource.name}" if cause.reason == "Forbidden" else cause.message
        self.unchecked.add(Unchecked(resource.name, "backup", f"{why}, so a backup may lack such objects"))


def _is_made_anew(part: CascadeNode, going: set[str]) -> bool:
    maker = maker_of(part.obj)
    return part.how == "dependent" and maker is not None and maker.uid in going
