"""Reads what Helm stores about a revision, as Helm reads it, and keeps none of its values or any object's data."""

import base64
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from sweeper.decide.cascade.helm_limits import Meter, OverLimit
from sweeper.decide.failed_reads import Purpose, ask_or_hold
from sweeper.decide.world import World, gather
from sweeper.model import field_paths, keys
from sweeper.model.helm import DELETE_EVENTS, HOOK, INSTANCE, RECORD_PREFIX, RESOURCE_POLICY, revision_number, says_keep
from sweeper.model.lookup import Projection, Query
from sweeper.model.objects import Json, Object, describe, field, walk
from sweeper.model.stamps import digest
from sweeper.model.times import parse_rfc3339
from sweeper.model.verdict import Finding

SPEC_ABOUT_DELETION = {
    "ConditionalTTL": "spec",
    "StatefulSet": "spec.persistentVolumeClaimRetentionPolicy.whenDeleted",
    "PersistentVolume": "spec.persistentVolumeReclaimPolicy",
}
_LONGEST_NAME = 1025  # Anything longer than 1,024 characters is not the name of an object.
_OBJECT_NAME = re.compile(r"[a-z0-9.-]{1,253}")
# How Helm describes a rollback. One whose --wait fails is "Release "x" failed", where an upgrade says "Upgrade".
_ROLLBACK = re.compile(r'Rollback (to \d|")|Release ".*" failed')
# A later rollback can give such a revision the status "superseded".
_UNFINISHED_UPGRADE = re.compile(r'Upgrade ".*" failed|Preparing upgrade')
OBJECT_IN_DOUBT = "a rollback of a Helm release may have changed it"
_UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, RecursionError, zlib.error, msgspec.DecodeError)


class _Info(msgspec.Struct):
    first_deployed: Annotated[datetime, msgspec.Meta(tz=True)]
    deleted: str | None = None
    """When the latest uninstall began."""
    description: str = ""
    status: str = ""


class _LastRun(msgspec.Struct):
    started_at: str | None = None
    phase: str = ""


class _Hook(msgspec.Struct):
    name: str = ""
    weight: int = 0
    events: list[str] | None = None
    delete_policies: list[str] | None = None
    last_run: _LastRun | None = None
    manifest: str = ""


class _Stored(msgspec.Struct):
    info: _Info
    name: str = ""
    version: int = 0
    namespace: str = ""
    manifest: str = ""
    hooks: list[msgspec.Raw] | None = None


_R = TypeVar("_R")


class Member(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str
    instance: str = ""
    """Its label app.kubernetes.io/instance, in which charts put the release's name."""


class Hook(NamedTuple):
    members: tuple[Member, ...]
    events: frozenset[str]
    delete_policies: frozenset[str]
    started: datetime | None
    """When the latest uninstall started it, by the clock of whoever ran Helm. None if the record does not say."""


class Record(NamedTuple):
    namespace: str
    """Where the release was installed. Flux can store the record in another namespace."""
    first_deployed: datetime | None
    members: tuple[Member, ...] | None
    """What an uninstall deletes. None if the record cannot be read."""
    hooks: tuple[Hook, ...] = ()
    """The delete hooks, in the order in which Helm runs them. It deletes their objects and makes them anew."""
    kept: tuple[Member, ...] = ()
    """What the manifest tells Helm to leave."""
    probably_left: tuple[Member, ...] = ()
    """The members that today's Helm leaves although the manifest does not say `keep`."""
    claims: tuple[Member, ...] = ()
    """The claims that survive its StatefulSets. Each name lacks the ordinal, as in `data-db` for `data-db-0`."""
    is_uninstalled: bool = False
    """Only its history is left, as after `helm uninstall --keep-history`."""
    hook_excess: tuple[str, str] | None = None
    """The first delete hook that goes past the limits of `hook_limits`, and how."""

    @property
    def hook_members(self) -> tuple[Member, ...]:
        return tuple(member for hook in self.hooks for member in hook.members)


class Origin(NamedTuple):
    """How a revision came to be."""

    is_rollback: bool
    is_successful_deploy: bool
    has_edited_ttl: bool
    """Something other than Helm has set its TTL label."""
    namespace: str
    """As in `Record`."""


class Rendered(NamedTuple):
    """What a manifest says about when and how one object is deleted."""

    labels: dict[str, str]
    annotations: dict[str, str]
    spec: str
    """A digest of the part of its spec in `SPEC_ABOUT_DELETION`."""


def record_of(secret: Object, world: World, user: str | None) -> Record:
    """Raises a Finding if the read fails, or the record is over a limit."""
    found = _ask(secret, world, user, _read_record, "what the Helm release would take along is unknown")
    return found or Record(secret.namespace, None, None)


def origin_of(secret: Object, world: World) -> Origin | None:
    """None if the record is gone or makes no sense. This parses no manifest, and so is cheaper than `record_of`."""
    return _ask(secret, world, None, _read_origin, "a rollback may have changed its deadline")


def origin_for_its_objects(secret: Object, world: World) -> Origin | None:
    """As `origin_of`, for a decision that can be made with consent if the read is refused."""
    return _ask(secret, world, None, _read_origin, OBJECT_IN_DOUBT, Purpose.EXTENSION)


def rendered_in(secret: Object, world: World) -> dict[tuple[str, str, str], Rendered] | None:
    """By kind, namespace and name, or None if it is damaged. An object that names no namespace has the release's."""
    return _ask(secret, world, None, _read_rendered, OBJECT_IN_DOUBT, Purpose.EXTENSION)


def running_test_of(secret: Object, world: World) -> datetime | None:
    """When the test hook began that `helm test` is waiting for, if there is one."""
    return _ask(secret, world, None, _read_running_test, "a test may be running")


def all_hooks_of(secret: Object, world: World) -> tuple[Member, ...]:
    """The objects of the hooks for every event. One whose manifest names no namespace has the release's."""
    return _ask(secret, world, None, _read_all_hooks, "it may be a hook of that Helm release") or ()


def names_in_hooks_of(secret: Object, world: World) -> frozenset[str]:
    """Each value in the specs of the hooks for every event that could be the name of an object."""
    return _ask(secret, world, None, _read_names_in_hooks, "its hooks are unknown", Purpose.HINTS) or frozenset()


def require_readable(revisions: Iterable[Object], world: World, user: str | None) -> None:
    """Raise a Finding if a record is too large to unpack, is damaged, or disagrees with its labels.

    Helm unpacks the whole history, in the sweeper's Pod, and uninstalls whichever revision says that it is the newest.
    """
    doubt = "Helm cannot safely load its history"

    def require_sound(secret: Object) -> None:
        if not _ask(secret, world, user, _read_origin, doubt):
            raise Finding("held", "KeepUnknown", f"{doubt}: {secret.name} cannot be read; delete that old record")

    gather(require_sound, revisions)


def _ask(
    secret: Object,
    world: World,
    user: str | None,
    read: Callable[[Object, Meter], _R],
    doubt: str,
    purpose: Purpose = Purpose.ESSENTIAL,
) -> _R | None:
    def reduce(whole: Object) -> _R | str | None:
        try:
            return read(whole, Meter(whole, read.__name__, world.allowances.helm_records))
        except OverLimit as refusal:
            return f"the Helm record {whole.name} {refusal}"
        except _UNREADABLE:
            return None

    projection = Projection(read.__name__, reduce)
    query = Query(
        secret.resource, secret.namespace, secret.name, full=True, user=user, projection=projection, optional=True
    )
    found = next(iter(ask_or_hold(world, purpose, query, doubt)), None)
    if isinstance(found, str):
        raise Finding("held", "KeepUnknown", f"{doubt}: {found}")
    return found


def _read_record(secret: Object, meter: Meter) -> Record:
    stored = _unpacked(secret, meter)
    meter.count_values(len(stored.hooks or ()))
    hooks = sorted(_hooks_in(stored), key=lambda hook: (hook.weight, hook.name))
    stored.hooks = None  # They point into the unpacked record, and would keep it in memory.
    manifests = meter.parsed(stored.manifest)
    going = [manifest for manifest in manifests if not _is_kept(manifest)]
    to_run = [
        (hook, meter.parsed(hook.manifest)) for event in DELETE_EVENTS for hook in hooks if event in (hook.events or ())
    ]
    return Record(
        _name(stored.namespace) or secret.namespace,
        stored.info.first_deployed,
        members=_members(going, meter),
        hooks=tuple(_hook(hook, parsed, stored.info, meter) for hook, parsed in to_run),
        hook_excess=_first_excess([each for _, parsed in to_run for each in _objects(parsed)], secret.namespace),
        kept=_members(filter(_is_kept, manifests), meter),
        probably_left=_members(filter(_may_be_left, going), meter),
        claims=_counted((claim for manifest in _objects(going) for claim in _retained_claims(manifest)), meter),
        is_uninstalled=stored.info.status == "uninstalled",  # The label is only a copy, which Helm does not go by.
    )


def _read_origin(secret: Object, meter: Meter) -> Origin:
    info = (stored := _unpacked(secret, meter)).info
    is_rollback = bool(_ROLLBACK.match(info.description))
    is_unfinished = info.status.startswith(("failed", "pending")) or _UNFINISHED_UPGRADE.match(info.description)
    owned = list(walk(secret.body, "metadata.managedFields.fieldsV1"))
    edits = (fields for fields in owned if "f:data" not in fields)
    has_edited_ttl = any(f"f:{keys.TTL}" in (field(edit, "f:metadata.f:labels") or ()) for edit in edits)
    return Origin(
        is_rollback, not (is_rollback or is_unfinished), has_edited_ttl, _name(stored.namespace) or secret.namespace
    )


def _read_rendered(secret: Object, meter: Meter) -> dict[tuple[str, str, str], Rendered]:
    stored, found = _unpacked(secret, meter), {}
    for manifest in _objects(meter.parsed(stored.manifest)):
        member = _member(manifest)
        labels, annotations = (
            {_name(key): _name(value) for key, value in (field(manifest, path) or {}).items()}
            for path in ("metadata.labels", "metadata.annotations")
        )
        meter.count_object([*labels, *labels.values(), *annotations, *annotations.values()])
        spec = digest(str(field(manifest, path))) if (path := SPEC_ABOUT_DELETION.get(member.kind)) else ""
        home = member.namespace or _name(stored.namespace) or secret.namespace
        found[member.kind, home, member.name] = Rendered(labels, annotations, spec)
    return found


def _read_running_test(secret: Object, meter: Meter) -> datetime | None:
    hooks = _hooks_in(_unpacked(secret, meter))
    runs = (hook.last_run for hook in hooks if hook.last_run and "test" in (hook.events or ()))
    return max(filter(None, (_time(run.started_at) for run in runs if run.phase == "Running")), default=None)


def _read_all_hooks(secret: Object, meter: Meter) -> tuple[Member, ...]:
    stored = _unpacked(secret, meter)
    meter.count_values(len(stored.hooks or ()))
    members = _members([manifest for hook in _hooks_in(stored) for manifest in meter.parsed(hook.manifest)], meter)
    home = _name(stored.namespace) or secret.namespace
    return tuple(member._replace(namespace=member.namespace or home) for member in members)


def _read_names_in_hooks(secret: Object, meter: Meter) -> frozenset[str]:
    stored = _unpacked(secret, meter)
    meter.count_values(len(stored.hooks or ()))
    hooks = _objects(manifest for hook in _hooks_in(stored) for manifest in meter.parsed(hook.manifest))
    values = (value for hook in hooks for _, _, value in field_paths.find(hook, ["spec.**"]))
    names = frozenset(value for value in values if isinstance(value, str) and _OBJECT_NAME.fullmatch(value))
    meter.count_object(names)
    return names


def _unpacked(secret: Object, meter: Meter) -> _Stored:
    packed = base64.b64decode(base64.b64decode(field(secret.body, "data.release")))
    stored = msgspec.json.decode(meter.unpacked(packed), type=_Stored)
    # Helm sorts and deletes records by the name and version inside them.
    name, number = secret.labels.get("name", ""), revision_number(secret)
    is_as_labelled = stored.name in ("", name) and stored.version in (0, number)
    if not is_as_labelled or secret.name != f"{RECORD_PREFIX}{name}.v{number}":
        raise ValueError("it is the record of another revision")
    return stored


def _hooks_in(stored: _Stored) -> Iterator[_Hook]:
    return (msgspec.json.decode(raw, type=_Hook) for raw in stored.hooks or ())


def _hook(stored: _Hook, manifests: list[Json], info: _Info, meter: Meter) -> Hook:
    meter.count_object((*(stored.events or ()), *(stored.delete_policies or ())))
    started, begun = _time(stored.last_run.started_at if stored.last_run else None), _time(info.deleted)
    return Hook(
        _members(manifests, meter),
        frozenset(stored.events or ()),
        frozenset(stored.delete_policies or ()),
        started if started and begun and started >= begun else None,
    )


def _first_excess(hooks: list[Json], namespace: str) -> tuple[str, str] | None:
    from sweeper.model.hook_limits import RBAC, excess_of, kind_of

    roles = {_member(hook).name for hook in hooks if kind_of(hook) == f"Role.{RBAC}"}
    for hook in hooks:
        if excess := excess_of(hook, namespace, roles):
            member = _member(hook)
            return describe(member.kind, namespace, member.name or "(with generateName)"), excess
    return None


def _time(text: str | None) -> datetime | None:
    """Parse one of Helm's times. For an unset time, Helm writes nothing, an empty string or the year 1."""
    return parse_rfc3339(text) if text and not text.startswith("0001-") else None


def _may_be_left(manifest: Json) -> bool:
    """Helm also leaves an object with any other policy, or that a post-renderer made a hook. A later Helm may not."""
    annotations = field(manifest, "metadata.annotations") or {}
    return RESOURCE_POLICY in annotations or HOOK in annotations


def _is_kept(manifest: Json) -> bool:
    return says_keep(field(manifest, "metadata.annotations") or {})


def _objects(manifests: Iterable[Json]) -> Iterator[Json]:
    """For Helm, any document with `items` is a list, and lists can be nested."""
    for manifest in manifests:
        yield from _objects(manifest["items"] or ()) if "items" in manifest else [manifest]


def _members(manifests: Iterable[Json], meter: Meter) -> tuple[Member, ...]:
    return _counted(map(_member, _objects(manifests)), meter)


def _counted(members: Iterable[Member], meter: Meter) -> tuple[Member, ...]:
    counted = []
    for member in members:
        meter.count_object(member)
        counted.append(member)
    return tuple(counted)


def _name(value: object) -> str:
    return str(value)[:_LONGEST_NAME]


def _member(manifest: Json) -> Member:
    namespace, name = (_name(field(manifest, f"metadata.{key}") or "") for key in ("namespace", "name"))
    instance = _name((field(manifest, "metadata.labels") or {}).get(INSTANCE, ""))
    return Member(_name(manifest["apiVersion"]), _name(manifest["kind"]), namespace, name, instance)


def _retained_claims(manifest: Json) -> Iterable[Member]:
    owner = _member(manifest)
    if (
        owner.kind != "StatefulSet"
        or field(manifest, "spec.persistentVolumeClaimRetentionPolicy.whenDeleted") == "Delete"
    ):
        return []
    templates = walk(manifest, "spec.volumeClaimTemplates.metadata.name")
    return (Member("v1", "PersistentVolumeClaim", owner.namespace, _name(f"{it}-{owner.name}")) for it in templates)
