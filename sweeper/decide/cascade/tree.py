"""One removal's cascade as a tree. It follows the rules of Kubernetes' garbage collector and its other controllers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from sweeper.decide.cascade import gitops
from sweeper.decide.cascade.controllers import deleted_volumes_of, endpoints_of, tokens_of
from sweeper.decide.cascade.dependents import Filter, Search, contents, dependents_in, whole_kinds
from sweeper.decide.cascade.lineage import lineage_of
from sweeper.decide.cascade.uninstall import ReleaseObjects, deleted_by_uninstall
from sweeper.decide.world import World, gather
from sweeper.model.helm import release_named_by, revision_number
from sweeper.model.lineage import ORPHAN_FINALIZER, Deleted, Fate, by_key
from sweeper.model.lookup import Failure, Found, Query, T
from sweeper.model.objects import Object
from sweeper.model.resources import ACCOUNTS, CLAIMS, CRDS, ENDPOINTS, NAMESPACES, PROJECTS, SERVICES
from sweeper.model.verdict import Finding

Role = Literal[
    "expired",
    "resumed",
    "release",
    "target",
    "member",
    "dependent",
    "content",
    "token",
    "endpoints",
    "volume",
    "managed",
]
"""Why an object is in a cascade. The sweeper or Helm deletes the first five by name, and controllers delete the rest.

- expired: the object whose deadline has passed, at the root
- resumed: at the root, a ConditionalTTL whose teardown an earlier pass began
- release: the newest record of a Helm release, which stands for the release; at the root, or below a ConditionalTTL
  or a Flux HelmRelease
- target: what a ConditionalTTL deletes
- member: what an uninstall deletes
- dependent: an object whose ownerReferences name its parent
- content: an object in a Namespace, or an object of a CRD
- token, endpoints, volume: what a controller deletes with a ServiceAccount, a Service or a claim; at the root, a kept
  volume that the pass frees
- managed: what Argo CD or Flux deletes with an Application or a Kustomization
"""


class CascadeNode(msgspec.Struct, eq=False):
    """One object in a cascade. It has its metadata, but perhaps not its body."""

    obj: Object
    role: Role
    parent: "CascadeNode | None" = None
    policy: str = "Background"
    """The propagation policy with which it is deleted."""
    is_certain: bool = True
    """False if it may survive after all, for example because it has another owner that cannot be read."""
    probably_left: bool = False
    """It, or an object above it, has a Helm resource policy other than `keep`. Today's Helm leaves such an object."""
    children: list["CascadeNode"] = []

    @property
    def chain(self) -> list["CascadeNode"]:
        """The nodes between the root and this one, from the top."""
        between, above = [], self.parent
        while above and above.parent:
            between.append(above)
            above = above.parent
        return between[::-1]

    @property
    def prunes(self) -> bool:
        """Argo CD or Flux deletes something with it."""
        return any(child.role in ("managed", "release") for child in self.children)

    def goes_after_all(self) -> None:
        """Helm leaves the object, but something else deletes it, such as its owner. So its data is at stake."""
        self.probably_left = False
        for child in self.children:
            if child.role != "member":
                child.goes_after_all()


class Cascade:
    def __init__(self, obj: Object, role: Role = "expired", policy: str = "Background") -> None:
        self.root = CascadeNode(obj, role, policy=policy)
        self.nodes = {obj.key: self.root}
        """By key. Each node comes after its parent."""
        self.namespaces: dict[str, CascadeNode] = {}
        """The Namespaces among the nodes, by name. All their contents are deleted, also those that are not nodes."""
        self.left_behind: tuple[Object, ...] = ()
        """What Helm, Argo CD or Flux is told to leave, and so is expected to survive. Helm's are only names."""
        self.uninstalls: list[tuple[CascadeNode, str, ReleaseObjects]] = []
        """Each Flux HelmRelease in it, with the name and the objects of the release that Flux uninstalls."""
        self.failures: frozenset[Failure] = frozenset()
        """The kinds that could not be searched. The real cascade may have more objects of these kinds."""
        self.doubts: list[tuple[CascadeNode, Finding]] = []
        """The nodes that delete something unknown, each with the cause."""
        self.shares_dependents = False
        """A dependent is left out only because it has another owner, which is expected to stay."""

    @property
    def below_root(self) -> list[CascadeNode]:
        return list(self.nodes.values())[1:]

    def add(self, node: CascadeNode) -> CascadeNode:
        """Add a node below its parent. If its object is in the cascade already, return that node instead."""
        if (known := self.nodes.setdefault(node.obj.key, node)) is node and node.parent:
            node.probably_left |= node.parent.probably_left
            node.is_certain &= node.parent.is_certain and not node.probably_left
            # A release's record may be in the tree already, as content of its Namespace. Its manager then stands in.
            is_in_tree = self.nodes.get(node.parent.obj.key) is node.parent
            (node.parent if is_in_tree else node.parent.parent or node.parent).children.append(node)
        elif known.probably_left and node.parent and not (node.probably_left or node.parent.probably_left):
            known.goes_after_all()
        return known

    def outside_expired_namespaces(self, objects: Iterable[Object]) -> tuple[Object, ...]:
        """A Namespace that the sweeper deletes by name is meant to go with all that is in it, whoever manages that."""
        named = {name for name, node in self.namespaces.items() if node.role in ("expired", "target")}
        return tuple(obj for obj in objects if obj.namespace not in named)

    def fate_of(self, obj: Object, world: World) -> Fate:
        """What the cascade does to any object, also to one that the search left out."""
        if (deleted := self._deletes(obj)) and deleted.is_certain:
            return Fate.GOES
        return lineage_of(obj, world).fate(self._deletes)

    def _deletes(self, obj: Object) -> Deleted | None:
        node, namespace = self.nodes.get(obj.key), self.namespaces.get(obj.namespace)
        if namespace and (namespace.is_certain or not node):
            return Deleted(is_certain=namespace.is_certain)
        return Deleted(node.policy, node.is_certain) if node else None

    def grow(self, search_below: Callable[[CascadeNode], Search], world: World) -> "Cascade":
        """Add what Kubernetes deletes next, a level at a time. `search_below` says what to look for below a node."""
        level = list(self.nodes.values())
        while level:
            self.namespaces |= {node.obj.name: node for node in level if node.obj.is_namespace}
            children = gather(lambda node: list(self._children(node, search_below(node), world)), level)
            level = [child for found in children for child in found if self.add(child) is child]
        return self

    def _children(self, node: CascadeNode, search: Search, world: World) -> Iterator[CascadeNode]:
        obj, kind = node.obj, node.obj.resource.name
        for found in _contents_of(obj, search, world) if kind in (NAMESPACES, CRDS, PROJECTS) else ():
            for content in self._noting_failures(found):
                # The namespace controller deletes in the background. A CRD's objects are deleted as they ask.
                policy = "Background" if obj.is_namespace else _policy_of(content, "Background")
                yield CascadeNode(content, "content", node, policy)
        if gitops.is_manager(obj):
            yield from self._managed(node, search, world)
        if kind == CLAIMS and search.volumes:
            volumes = self._noting_failures(deleted_volumes_of(obj, world))
            yield from (CascadeNode(volume, "volume", node) for volume in volumes)
        if (
            kind in (ACCOUNTS, SERVICES)
            and obj.namespace not in self.namespaces
            and obj.resource in whole_kinds(world, search.dependents)
        ):
            if kind == ACCOUNTS:
                yield from (CascadeNode(token, "token", node) for token in self._noting_failures(tokens_of(obj, world)))
            else:
                endpoints = self._noting_failures(endpoints_of(obj, world))
                yield from (CascadeNode(each, "endpoints", node) for each in endpoints)
                if not endpoints and (copy := world.catalog.get(ENDPOINTS)):
                    # Kubernetes' own copy is no node, since no guard is about it. What that owns goes all the same.
                    above = CascadeNode(Object(copy, obj.namespace, obj.name), "endpoints")
                    yield from (replace(below, parent=node) for below in self._dependents(above, search, world))
        if not (node.policy == "Orphan" and node.role in ("expired", "target")):
            yield from self._dependents(node, search, world)

    def _managed(self, manager: CascadeNode, search: Search, world: World) -> Iterator[CascadeNode]:
        """What Argo CD or Flux deletes with the manager."""
        obj = manager.obj
        for inventory in self._noting_failures(
            world.read_all([gitops.inventories(obj.resource, obj.namespace, obj.name)])
        ):
            if inventory.problem:
                unclear = f"its inventory cannot be understood, so what it would delete is unknown: {inventory.problem}"
                self.doubts.append((manager, Finding("held", "KeepUnknown", unclear)))
            elif inventory.release:
                yield from self._uninstalled(manager, inventory, search, world)
            names = self.outside_expired_namespaces(inventory.objects(world))
            lookups = [replace(Query.for_object(member), optional=True) for member in names]
            listed = self._noting_failures(world.read_all(lookups))
            self.left_behind += tuple(filter(inventory.leaves, listed))
            for live in filter(inventory.deletes, listed):
                if not search.marked_only or inventory.may_claim(live):
                    yield CascadeNode(live, "managed", manager, inventory.policy, inventory.surely_deletes(live))

    def _uninstalled(
        self, manager: CascadeNode, inventory: gitops.Inventory, search: Search, world: World
    ) -> Iterator[CascadeNode]:
        assert inventory.release
        namespace, name = inventory.release
        try:
            release = deleted_by_uninstall(name, namespace, world)
        except Finding as doubt:
            self.doubts.append((manager, doubt))
            return
        if not (release and (inventory.is_here or any(map(inventory.deletes, release.manifest)))):
            return
        record = max(release.revisions, key=revision_number)
        if search.marked_only and not any(map(inventory.may_claim, (record, *release.manifest))):
            return
        self.left_behind += self.outside_expired_namespaces(release.kept)
        self.uninstalls.append((manager, name, release))
        yield (node := CascadeNode(record, "release", manager, is_certain=inventory.is_here))
        for member in release.members:
            # The record can be forged as well as the HelmRelease.
            is_its_own = member.namespace == namespace or release_named_by(member) == inventory.release
            is_marked = is_its_own or inventory.may_claim(member)
            if not is_marked and self._would_go_unsaved(member, release):
                problem = f"Helm would delete {member}, which is not marked as its own: check it, and delete it by hand"
                self.doubts.append((manager, Finding("held", "KeepUnknown", problem)))
            if is_marked or not search.marked_only:
                yield CascadeNode(member, "member", node, probably_left=member.key in release.probably_left)

    def _would_go_unsaved(self, member: Object, release: ReleaseObjects) -> bool:
        """Unlike Argo CD, Helm goes by names alone. So it also deletes a member that a backup must leave out."""
        is_deleted = member in release.manifest and member.key not in release.probably_left
        return bool(is_deleted and member.uid) and member.namespace not in self.namespaces

    def _dependents(self, node: CascadeNode, search: Search, world: World) -> Iterator[CascadeNode]:
        """The node's dependents, but for those that survive because another of their owners stays."""
        obj, orphans = node.obj, node.policy == "Orphan"
        index = dependents_in(world, obj.namespace if obj.resource.namespaced else None, search)
        if not (index.by_owner or index.failures):
            return
        for dependent in self._noting_failures(Found(index.of(obj), index.failures)):
            fate = Fate.STAYS if orphans else Fate.GOES
            if len(dependent.owners) > 1:
                fate = self._fate_of_shared(dependent, world)
                self.shares_dependents |= fate is Fate.STAYS
            if fate is not Fate.STAYS:
                yield CascadeNode(dependent, "dependent", node, _policy_of(dependent, node.policy), fate is Fate.GOES)

    def _fate_of_shared(self, dependent: Object, world: World) -> Fate:
        """A dependent with several owners may also lose the others to the rest of the pass."""
        lineage, by_others = lineage_of(dependent, world), by_key(world.assumed.removed)
        if fate := lineage.fate(self._deletes):
            return fate
        if world.assumed.hidden_removals:
            return Fate.MAY_GO
        # Only the loss of its owners counts here, and not a removal of the dependent itself.
        together = lineage.fate(lambda obj: None if obj is dependent else self._deletes(obj) or by_others(obj))
        return min(together, Fate.MAY_GO)

    def _noting_failures(self, found: Found[T]) -> Sequence[T]:
        if found.failures and found.failures is not self.failures:
            # Thousands of cascades can have the same failures, and then share one set.
            self.failures = self.failures | found.failures if self.failures else found.failures
        return found.objects


def _policy_of(dependent: Object, owners_policy: str) -> str:
    """The propagation policy with which the garbage collector deletes a dependent."""
    if owners_policy == "Foreground" or "foregroundDeletion" in dependent.finalizers:
        return "Foreground"
    return "Orphan" if ORPHAN_FINALIZER in dependent.finalizers else "Background"


def _contents_of(obj: Object, search: Search, world: World) -> list[Found[Object]]:
    if obj.resource.name == PROJECTS:  # An OpenShift Project is another name for its Namespace.
        return [world.read_all([Query(world.catalog.named(NAMESPACES), name=obj.name, optional=True)])]
    if obj.resource.name == CRDS:  # All its objects are listed, because any of them may own something that matters.
        return [contents(obj, Filter(), world)]
    # A manager in the Namespace can delete objects outside it.
    filters = (*search.contents, Filter(gitops.manager_kinds(world)))
    return gather(lambda wanted: contents(obj, wanted, world), filters)
