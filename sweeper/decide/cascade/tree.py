"""All that goes with a delete, as a tree. It follows Kubernetes' garbage collector and its other controllers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from sweeper.decide.cascade.dependents import Search, Unread, contents, dependents_in
from sweeper.decide.cascade.owners import ORPHAN_FINALIZER, decisive_owners, is_named_by, live_owner, resource_of
from sweeper.decide.world import MANY_NAMESPACES, World, cached, gather
from sweeper.model import objects
from sweeper.model.lookup import Answer, Projection, Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS, NAMESPACES, PROJECTS, VOLUMES, Resource

How = Literal["itself", "target", "release", "member", "dependent", "content", "volume"]


@dataclass(eq=False, slots=True)
class CascadeNode:
    """One object that goes. It has its metadata, and perhaps no body."""

    obj: Object
    how: How
    """How it belongs to its parent. A `release` is a teardown's, and its `obj` the newest revision's Secret."""
    parent: "CascadeNode | None" = field(default=None, repr=False)
    policy: str = "Background"
    is_certain: bool = True
    """False if an owner outside the tree may yet keep it, or something above it, alive."""
    children: list["CascadeNode"] = field(default_factory=list, repr=False)

    @property
    def chain(self) -> list["CascadeNode"]:
        """What lies between the tree's root and this part, from the top."""
        between, above = [], self.parent
        while above and above.parent:
            between.append(above)
            above = above.parent
        return between[::-1]


class Cascade:
    def __init__(self, obj: Object, policy: str = "Background") -> None:
        self.root = CascadeNode(obj, "itself", policy=policy)
        self.parts = {obj.key: self.root}
        """By key, each after its parent."""
        self.namespaces: dict[str, CascadeNode] = {}
        """The Namespaces that go, by name. Their contents go too, whether or not the search listed them."""
        self.unread: Unread = frozenset()
        """Kinds that could not be searched, so more may go."""

    @property
    def along(self) -> list[CascadeNode]:
        """Every part but the root."""
        return list(self.parts.values())[1:]

    def add(
        self, obj: Object, how: How, parent: CascadeNode, policy: str = "Background", is_certain: bool = True
    ) -> CascadeNode:
        if obj.key not in self.parts:
            self.parts[obj.key] = CascadeNode(obj, how, parent, policy, is_certain and parent.is_certain)
            parent.children.append(self.parts[obj.key])
        return self.parts[obj.key]

    def takes(self, obj: Object, world: World) -> bool:
        """Whether an object certainly goes, be it one that the search looked for or not."""
        if any(it and it.is_certain for it in (self.parts.get(obj.key), self.namespaces.get(obj.namespace))):
            return True
        above = (self.parts.get(owner.key) for owner in decisive_owners(obj, world))
        return any(it and it.is_certain and it.policy != "Orphan" for it in above)

    def grow(self, search_below: Callable[[Object], Search], world: World) -> "Cascade":
        """Adds what Kubernetes deletes after the parts so far. `search_below` says what to look for under each."""
        level = list(self.parts.values())
        while level:
            self.namespaces |= {part.obj.name: part for part in level if part.obj.is_namespace}
            below = gather(lambda part: list(self._below(part, search_below(part.obj), world)), level)
            level = [
                self.add(obj, how, parent, policy, is_certain)
                for parent, found in zip(level, below, strict=True)
                for obj, how, policy, is_certain in found
                if obj.key not in self.parts
            ]
        return self

    def _below(self, part: CascadeNode, search: Search, world: World) -> Iterator[tuple[Object, How, str, bool]]:
        obj = part.obj
        queries = _contents(obj, search, world)
        for query, answer in zip(queries, world.ask_all(queries), strict=True):
            # A Namespace's contents are deleted with a policy, a CRD's objects as their finalizers say.
            for it in self._read(query.resource, answer):
                yield it, "content", "Background" if obj.is_namespace else _policy(it, "Background"), True
        if search.volumes and obj.resource.name == CLAIMS and (volumes := world.catalog.get(VOLUMES)):
            for it in self._read(volumes, _volumes_of(obj, volumes, world)):
                yield it, "volume", "Background", True
        orphans = part.policy == "Orphan"
        if orphans and part.how in ("itself", "target"):
            return
        found = dependents_in(world, obj.namespace if obj.resource.namespaced else None, search)
        if found.unread and found.unread is not self.unread:
            self.unread = self.unread | found.unread if self.unread else found.unread
        for it in found.of(obj):
            # An owner that orphans deletes nothing, but it may be the last that kept the dependent from going.
            if orphans and len(it.owners) == 1:
                continue
            others = self._other_owners(it, obj, world)
            # One that cannot be read may be gone already, so it cannot be relied on.
            if any(isinstance(other, Object) and other.key not in world.settings.going for other in others):
                world.sharing.add(self.root.obj.key)
            else:
                yield it, "dependent", _policy(it, part.policy), not (others or orphans)

    def _read(self, resource: Resource, answer: Answer) -> list[Object]:
        if isinstance(answer, Unknown):
            self.unread |= {(resource, answer)}
            return []
        return list(answer)

    def _other_owners(self, dependent: Object, going: Object, world: World) -> list[Object | Unknown]:
        """Its owners outside the tree that are, or may be, alive."""
        others = []
        for owner in dependent.owners:
            kind = resource_of(world, owner.api_version, owner.kind)
            if kind and (kind.name, owner.name) == (going.resource.name, going.name) and is_named_by(owner, going):
                continue
            other = live_owner(owner, dependent.namespace, world)
            is_inside = isinstance(other, Object) and (other.key in self.parts or other.namespace in self.namespaces)
            if other and not is_inside:
                others.append(other)
        return others


def _policy(dependent: Object, above: str) -> str:
    """The policy with which the garbage collector deletes a dependent."""
    if above == "Foreground" or "foregroundDeletion" in dependent.finalizers:
        return "Foreground"
    return "Orphan" if ORPHAN_FINALIZER in dependent.finalizers else "Background"


def _contents(obj: Object, search: Search, world: World) -> list[Query]:
    if obj.resource.name == PROJECTS:
        return [Query(world.catalog.named(NAMESPACES), name=obj.name, optional=True)]
    return [
        Query(resource, namespace, widen_at=MANY_NAMESPACES, optional=True)
        for resource, namespace in contents(obj, world)
        if resource in search.contents or not obj.is_namespace  # Any object of a CRD may own something.
    ]


def _volumes_of(claim: Object, volumes: Resource, world: World) -> Answer:
    by_claim = _deleted_volumes(world, volumes)
    if isinstance(by_claim, Unknown):
        return by_claim
    bound = by_claim.get((claim.namespace, claim.name), ())
    return [volume for uid, volume in bound if uid == claim.uid or not (uid and claim.uid)]


@cached
def _deleted_volumes(world: World, volumes: Resource) -> dict[tuple[str, str], list[tuple[str, Object]]] | Unknown:
    """By their claim's namespace and name, the volumes that go with a claim, each after the claim's UID."""
    answer = world.ask(Query(volumes, full=True, projection=Projection("claim", _with_claim), optional=True))
    if isinstance(answer, Unknown):
        return answer
    found: dict[tuple[str, str], list[tuple[str, Object]]] = {}
    for namespace, name, uid, volume in answer:
        found.setdefault((namespace, name), []).append((uid, volume))
    return found


def _with_claim(volume: Object) -> tuple[str, str, str, Object] | None:
    if objects.field(volume.body, "spec.persistentVolumeReclaimPolicy") not in ("Delete", "Recycle"):
        return None
    namespace, name, uid = (
        str(objects.field(volume.body, f"spec.claimRef.{key}") or "") for key in ("namespace", "name", "uid")
    )
    return namespace, name, uid, replace(volume, body=None, results=None)
