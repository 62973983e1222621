"""What goes with a removal, or with an object if it were deleted."""

from collections.abc import Iterable

from sweeper.decide.cascade.dependents import Search, every_kind
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.world import MANY_NAMESPACES, World
from sweeper.model import keys
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS, CRDS, NAMESPACES, Resource
from sweeper.model.verdict import Deletion, Removal, Uninstall


def named_by(what: Object | Removal) -> Cascade:
    """What the sweeper or Helm deletes by name. It takes no lookup."""
    if isinstance(what, Object):
        return Cascade(what, what.annotations.get(keys.PROPAGATION, "Background"))
    if isinstance(what, Deletion):
        return Cascade(what.obj, what.propagation)
    tree = Cascade(what.obj)
    if isinstance(what, Uninstall):
        _add_members(tree, tree.root, what)
        return tree
    for target in what.targets:
        tree.add(target.obj, "target", tree.root, target.propagation)
    if what.release:
        _add_members(tree, tree.add(what.release.obj, "release", tree.root), what.release)
    return tree


def _add_members(tree: Cascade, release: CascadeNode, uninstall: Uninstall) -> None:
    for member in uninstall.members:
        tree.add(member, "member", release)


def everything_with(what: Object | Removal, world: World) -> Cascade:
    """All that goes, in every kind. This lists each kind, so it is not for guards."""
    search = Search(dependents=every_kind(world), contents=every_kind(world), volumes=True)
    return named_by(what).grow(lambda obj: search, world)


def kinds_with(what: Object | Removal, kinds: Iterable[Resource], world: World) -> Cascade:
    """All of these kinds that goes, and the objects on the way to it. `protect.along: none` leaves dependents out."""
    wanted = frozenset(kinds)
    # A Namespace or a CRD may be a dependent, and have such objects in it.
    leading = wanted | containers(world) if wanted and world.config.protect.along != "none" else frozenset()
    return named_by(what).grow(lambda obj: Search(dependents=leading, contents=wanted), world)


def claims_with(what: Object | Removal, world: World) -> list[Object]:
    """The PersistentVolumeClaims that go, the object itself included, with their bodies, as far as they can be read."""
    claims = world.catalog.named(CLAIMS)
    going = {key: it.obj for key, it in kinds_with(what, [claims], world).parts.items() if it.obj.resource is claims}
    namespaces = sorted({claim.namespace for claim in going.values()})
    answers = world.ask_all(Query(claims, it, full=True, widen_at=MANY_NAMESPACES, optional=True) for it in namespaces)
    return [it for answer in answers if not isinstance(answer, Unknown) for it in answer if it.key in going]


def containers(world: World) -> frozenset[Resource]:
    return frozenset(filter(None, map(world.catalog.get, (NAMESPACES, CRDS))))
