"""The cascade of a removal, or of an object if it were deleted."""

from sweeper.decide.cascade.dependents import Filter, Search, kinds
from sweeper.decide.cascade.gitops import manager_kinds
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.world import World
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.resources import ACCOUNTS, CLAIMS, CRDS, NAMESPACES, SERVICES, Resource
from sweeper.model.verdict import Deletion, Removal, Uninstall


def initial_cascade(what: Object | Removal) -> Cascade:
    """The start of a cascade: the objects that the sweeper or Helm deletes by name. This needs no lookup."""
    if isinstance(what, Deletion) and what.frees_volume:
        return Cascade(what.obj, "volume")
    if isinstance(what, Object | Deletion):
        return Cascade(what if isinstance(what, Object) else what.obj, "expired", what.propagation)
    if isinstance(what, Uninstall):
        cascade = Cascade(what.obj, "release")
        _add_members(cascade, cascade.root, what)
        return cascade
    cascade = Cascade(what.obj, "resumed" if what.obj.terminating_since else "expired")
    for target in what.targets:
        cascade.add(CascadeNode(target.obj, "target", cascade.root, target.propagation))
    if what.release:
        _add_members(cascade, cascade.add(CascadeNode(what.release.obj, "release", cascade.root)), what.release)
    return cascade


def _add_members(cascade: Cascade, release: CascadeNode, uninstall: Uninstall) -> None:
    cascade.left_behind = uninstall.left_behind
    for member in uninstall.members:
        cascade.add(CascadeNode(member, "member", release, probably_left=member.key in uninstall.probably_left))


def everything_with(what: Object | Removal, world: World) -> Cascade:
    """The whole cascade. This lists every kind, which is too expensive for the guards."""
    search = Search(dependents=(Filter(),), contents=(Filter(),), volumes=True)
    return initial_cascade(what).grow(lambda node: search, world)


def claims_with(what: Object | Removal, world: World) -> list[Object]:
    """The PersistentVolumeClaims that are deleted, with their bodies, as far as they can be read."""
    return claims_in(cascade_to_claims(what, world), world)


def cascade_to_claims(what: Object | Removal, world: World) -> Cascade:
    """The part of the cascade that leads to claims. It has only those volumes that are deleted by name."""
    claims = world.catalog.named(CLAIMS)
    # A container can be a dependent and lead to claims. So can an account's token and a Service's Endpoints.
    links = container_kinds(world) | kinds(world, CLAIMS, ACCOUNTS, SERVICES)
    dependents = (Filter(links),) if world.config.protect.along != "none" else ()
    search = Search(dependents, contents=(Filter(frozenset([claims])),), marked_only=True)
    return initial_cascade(what).grow(lambda node: search, world)


def claims_in(cascade: Cascade, world: World) -> list[Object]:
    claims, nodes = world.catalog.named(CLAIMS), cascade.nodes
    deleted = {key: node.obj for key, node in nodes.items() if node.obj.resource == claims and not node.probably_left}
    namespaces = sorted({claim.namespace for claim in deleted.values()})
    queries = [Query(claims, name, full=True, optional=True) for name in namespaces]
    return [claim for claim in world.read_all(queries).objects if claim.key in deleted]


def container_kinds(world: World) -> frozenset[Resource]:
    """The kinds that delete objects which they do not own: Namespaces, CRDs, and the managers of Argo CD and Flux."""
    return manager_kinds(world).union(filter(None, map(world.catalog.get, (NAMESPACES, CRDS))))
