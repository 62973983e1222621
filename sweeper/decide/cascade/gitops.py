"""What Argo CD and Flux delete, through a finalizer, when one of their own objects is deleted.

Such an object is a *manager*: an Application, a Kustomization or a HelmRelease. Its status says what it has installed.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sweeper.decide.cascade.helm_record import Member
from sweeper.decide.cascade.uninstall import stubs_for
from sweeper.decide.world import World, cached
from sweeper.model.helm import HOOK, INSTANCE, is_record, is_release_name, says_keep, uninstalled_with
from sweeper.model.lookup import Projection, Query
from sweeper.model.objects import Json, Object, address, field
from sweeper.model.resources import CRDS, Catalog, Resource
from sweeper.model.selector import is_namespace_name
from sweeper.model.text import clip, quoted

APPLICATIONS = "applications.argoproj.io"
KUSTOMIZATIONS = "kustomizations.kustomize.toolkit.fluxcd.io"
HELM_RELEASES = "helmreleases.helm.toolkit.fluxcd.io"

_ARGO_FINALIZER = "resources-finalizer.argocd.argoproj.io"
ARGO_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_ARGO_LABELS = ("argocd.argoproj.io/instance", INSTANCE)
_THIS_CLUSTER = re.compile(r"https://kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?/?")
_FLUX_ID = re.compile(r"(?P<namespace>[^_]*)_(?P<name>.+)_(?P<group>[^_]*)_(?P<kind>[^_]+)")
HELM_RELEASE_LABEL = "helm.toolkit.fluxcd.io/name"
_TRACKING_LABELS = (*_ARGO_LABELS, "kustomize.toolkit.fluxcd.io/name", HELM_RELEASE_LABEL)
_ANY_TRACKING_LABEL = frozenset(_TRACKING_LABELS)
_FLUX_OPT_OUTS = ("kustomize.toolkit.fluxcd.io/prune", "kustomize.toolkit.fluxcd.io/reconcile")


class Inventory(NamedTuple):
    """What one manager deletes."""

    manager: Object
    """Without its body."""
    members: tuple[Member, ...] = ()
    home: str = ""
    """The namespace of the members that name none."""
    release: tuple[str, str] | None = None
    """The namespace and name under which the Helm release that it uninstalls is stored."""
    policy: str = "Background"
    is_here: bool = True
    """It says that its destination is this cluster. Another name or address may mean this cluster too."""
    problem: str = ""
    """Why the inventory cannot be understood."""

    @property
    def namespace(self) -> str:
        return self.manager.namespace

    def objects(self, world: World) -> tuple[Object, ...]:
        """Its members, as names."""
        return stubs_for(self.members, self.home, world)

    def deletes(self, live: Object) -> bool:
        """Whether the manager may delete this member. In another cluster's inventory, only its own mark counts."""
        tool = _TOOLS[self.manager.resource.name]
        if address(live) == address(self.manager) or tool.spares(live):
            return False
        return self.is_here or is_tracked_by(live, self.manager) is True

    def leaves(self, live: Object) -> bool:
        """Whether an annotation on this member tells the manager to leave it."""
        tool = _TOOLS[self.manager.resource.name]
        is_its_own = self.is_here or is_tracked_by(live, self.manager) is True
        return is_its_own and live.resource.name != CRDS and tool.spares(live)

    def would_delete(self, saved: Object) -> bool:
        """Whether the manager would delete this object if it were there. A forged inventory must not decide that."""
        if self.release:
            own = (saved.namespace, saved.labels.get("name")) if is_record(saved) else uninstalled_with(saved)
            return self.is_here and (self.release == own or bool(own and is_tracked_by(saved, self.manager)))
        entry = _member(saved.resource.group, saved.resource.kind, "", saved.name)
        namesakes = (one for one in self.members if one.name == saved.name and one._replace(namespace="") == entry)
        is_listed = any(saved.namespace in ("", one.namespace or self.home) for one in namesakes)
        return is_listed and self.deletes(saved) and self.may_claim(saved)

    def may_claim(self, live: Object) -> bool:
        """Whether more than the inventory, which its author can forge, says that this is the manager's object."""
        if live.namespace == self.namespace:
            return True
        is_tracked = is_tracked_by(live, self.manager)
        if not is_tracked and self.manager.resource.name == APPLICATIONS:
            # Argo CD can be told to track by any label, and then ignores its annotation.
            return not set(names_of(self.manager)).isdisjoint(live.labels.values())
        return bool(is_tracked)

    def surely_deletes(self, live: Object) -> bool:
        """Both tools leave an object that another of their managers has taken over."""
        return self.is_here and is_tracked_by(live, self.manager) is not False


@cached
def manager_kinds(world: World) -> frozenset[Resource]:
    return managers_in(world.catalog)


def managers_in(catalog: Catalog) -> frozenset[Resource]:
    return frozenset(filter(None, map(catalog.get, _TOOLS)))


def is_manager(obj: Object) -> bool:
    return obj.resource.name in _TOOLS


def is_tracked_by_a_tool(obj: Object) -> bool:
    """Whether it has a label or annotation by which Argo CD or Flux tracks what it has deployed."""
    return ARGO_TRACKING_ID in obj.annotations or not _ANY_TRACKING_LABEL.isdisjoint(obj.labels)


def tracking_names(obj: Object) -> list[str]:
    """The names of managers in the object's tracking annotation and labels."""
    in_labels = (obj.labels.get(key, "") for key in _TRACKING_LABELS)
    return list(dict.fromkeys([obj.annotations.get(ARGO_TRACKING_ID, "").partition(":")[0], *in_labels]))


def is_tracked_by(obj: Object, manager: Object) -> bool | None:
    """Whether the object has this manager's mark. None if it has no manager's."""
    return _TOOLS[manager.resource.name].is_tracked_by(obj, manager)


def inventories(kind: Resource, namespace: str | None, name: str | None = None) -> Query[Inventory]:
    """The lookup of one manager's inventory, or of several. It finds none for a manager that deletes nothing."""
    return Query(kind, namespace, name, full=True, projection=_INVENTORY, optional=True)


def installations(kind: Resource) -> Query[Inventory]:
    """The lookup of the release that each HelmRelease has installed, even if it is suspended."""
    return Query(kind, full=True, projection=_INSTALLED, optional=True)


def _inventory_of(manager: Object, read: Callable[[Object, Json], Inventory | None]) -> Inventory | None:
    without_body = replace(manager, body=None, results=None)
    try:
        return read(without_body, manager.body or {})
    except (msgspec.ValidationError, ValueError) as error:
        return Inventory(without_body, problem=clip(str(error), 300))


def _deleted_with(manager: Object) -> Inventory | None:
    return _inventory_of(manager, _TOOLS[manager.resource.name].inventory)


_INVENTORY = Projection("inventory", _deleted_with)
_INSTALLED = Projection("installed", lambda helm_release: _inventory_of(helm_release, _installed_by))


class _ArgoResource(msgspec.Struct):
    kind: str
    name: str
    group: str | None = None
    namespace: str | None = None


class _ArgoStatus(msgspec.Struct):
    resources: list[_ArgoResource] | None = None


def _of_application(application: Object, body: Json) -> Inventory | None:
    finalizers = [name for name in application.finalizers if name.partition("/")[0] == _ARGO_FINALIZER]
    if not finalizers:
        return None
    server, name = (str(field(body, f"spec.destination.{key}") or "") for key in ("server", "name"))
    resources = msgspec.convert(body.get("status") or {}, _ArgoStatus).resources or ()
    return Inventory(
        application,
        tuple(_member(entry.group, entry.kind, entry.namespace, entry.name) for entry in resources),
        home=str(field(body, "spec.destination.namespace") or application.namespace),
        policy="Background" if finalizers[0].endswith("/background") else "Foreground",
        is_here=bool(_THIS_CLUSTER.fullmatch(server)) if server else name in ("in-cluster", ""),
    )


def _is_spared_by_argo(obj: Object) -> bool:
    return obj.resource.name == CRDS or "Delete=false" in _sync_options(obj) or says_keep(obj.annotations)


def is_replaced_by_argo(obj: Object) -> bool:
    """Whether a sync would replace the object, and not patch it. Argo CD runs Helm's hooks as its own."""
    is_hook = HOOK in obj.annotations or "argocd.argoproj.io/hook" in obj.annotations
    return is_hook or "Replace=true" in _sync_options(obj)


def _sync_options(obj: Object) -> list[str]:
    return [option.strip() for option in obj.annotations.get("argocd.argoproj.io/sync-options", "").split(",")]


def names_of(manager: Object) -> tuple[str, str]:
    """The names by which it can track objects. An Application outside Argo CD's namespace goes by NAMESPACE_NAME."""
    return manager.name, f"{manager.namespace}_{manager.name}"


def is_tracked_by_application(obj: Object, application: Object) -> bool | None:
    names = names_of(application)
    if tracking_id := obj.annotations.get(ARGO_TRACKING_ID):
        return tracking_id.partition(":")[0] in names
    # Other tools set the second label too, so a different value in it says nothing.
    return True if any(obj.labels.get(key) in names for key in _ARGO_LABELS) else None


class _FluxEntry(msgspec.Struct):
    id: str


class _FluxInventory(msgspec.Struct):
    entries: list[_FluxEntry] | None = None


class _FluxStatus(msgspec.Struct):
    inventory: _FluxInventory | None = None


def _of_kustomization(kustomization: Object, body: Json) -> Inventory | None:
    policy = field(body, "spec.deletionPolicy") or "MirrorPrune"
    prunes = field(body, "spec.prune") is True if policy == "MirrorPrune" else policy != "Orphan"
    if not prunes or field(body, "spec.suspend") is True:
        return None
    inventory = msgspec.convert(body.get("status") or {}, _FluxStatus).inventory or _FluxInventory()
    members = tuple(_flux_members(inventory.entries or []))
    return Inventory(kustomization, members, kustomization.namespace, is_here=not field(body, "spec.kubeConfig"))


def _flux_members(entries: list[_FluxEntry]) -> Iterator[Member]:
    for entry in entries:
        if not (parts := _FLUX_ID.fullmatch(entry.id) if len(entry.id) <= 2000 else None):
            raise ValueError(f"the entry {quoted(entry.id)} is not NAMESPACE_NAME_GROUP_KIND")
        # A colon, as in the name of a role, is stored as two underscores.
        yield _member(parts["group"], parts["kind"], parts["namespace"], parts["name"].replace("__", ":"))


def _is_spared_by_flux(obj: Object) -> bool:
    return any(marks.get(key) == "disabled" for marks in (obj.labels, obj.annotations) for key in _FLUX_OPT_OUTS)


def _is_tracked_by_flux(obj: Object, manager: Object) -> bool | None:
    name, namespace = (obj.labels.get(f"{manager.resource.group}/{key}") for key in ("name", "namespace"))
    return (namespace, name) == (manager.namespace, manager.name) if name else None


def _of_helm_release(release: Object, body: Json) -> Inventory | None:
    return None if field(body, "spec.suspend") is True else _installed_by(release, body)


def _installed_by(release: Object, body: Json) -> Inventory:
    paths = ("status.storageNamespace", "spec.storageNamespace")
    stored_in = next(filter(None, (field(body, path) for path in paths)), release.namespace)
    name = field(body, "status.history.name") or field(body, "spec.releaseName") or _default_name(release, body)
    if not (is_release_name(str(name)) and (not stored_in or is_namespace_name(str(stored_in)))):
        raise ValueError(f"{quoted(f'{stored_in}/{name}')} is not the namespace and name of a Helm release")
    return Inventory(release, release=(str(stored_in), str(name)), is_here=not field(body, "spec.kubeConfig"))


def _default_name(release: Object, body: Json) -> str:
    name = "-".join(filter(None, (str(field(body, "spec.targetNamespace") or ""), release.name)))
    # Flux shortens a name that is too long for Helm.
    return name if len(name) <= 53 else f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _member(group: str | None, kind: str, namespace: str | None, name: str) -> Member:
    if not (kind and name):
        raise ValueError("an entry has no kind or no name")
    return Member(f"{group or ''}/any", kind, namespace or "", name)  # Any version shows the same object.


class _Tool(NamedTuple):
    inventory: Callable[[Object, Json], Inventory | None]
    """None if deleting this manager deletes nothing. Raises if that cannot be told."""
    spares: Callable[[Object], bool]
    """Whether a live object has opted out of that deletion."""
    is_tracked_by: Callable[[Object, Object], bool | None]


_TOOLS = {
    APPLICATIONS: _Tool(_of_application, _is_spared_by_argo, is_tracked_by_application),
    KUSTOMIZATIONS: _Tool(_of_kustomization, _is_spared_by_flux, _is_tracked_by_flux),
    HELM_RELEASES: _Tool(_of_helm_release, lambda obj: False, _is_tracked_by_flux),
}
