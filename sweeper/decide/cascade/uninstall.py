"""What an uninstall of a Helm release deletes: its records, and the live objects that the newest record names."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.decide.cascade.helm_record import Member, Record, record_of
from sweeper.decide.failed_reads import Purpose, ask_or_hold, hold_for
from sweeper.decide.world import World
from sweeper.model.helm import records_of, revision_number
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Address, Object, address, is_path_segment
from sweeper.model.resources import SECRETS
from sweeper.model.selector import is_namespace_name
from sweeper.model.verdict import Finding


class ReleaseObjects(NamedTuple):
    """What an uninstall deletes or leaves. An unreadable object that does not hold the release is only a name."""

    record: Record
    """The newest record."""
    revisions: Sequence[Object]
    manifest: Sequence[Object]
    """The live objects of the manifest, but for those that it marks `keep`."""
    hook_objects: Sequence[Object]
    """The live objects that its delete hooks name. Helm deletes each before it creates the hook."""
    kept: tuple[Object, ...]
    """What the manifest marks `keep`. These are only names, and may not exist."""
    probably_left: frozenset[str]
    """The keys of those in `manifest` that today's Helm leaves all the same."""

    @property
    def members(self) -> tuple[Object, ...]:
        return (*self.revisions, *self.manifest, *self.hook_objects)


def deleted_by_uninstall(release: str, namespace: str, world: World, user: str | None = None) -> ReleaseObjects | None:
    """For the release whose records are in `namespace`, or None if it has none. Raises a Finding if that is unknown."""
    revisions = revisions_of(release, namespace, world, user)
    return contents_of(release, revisions, world, user) if revisions else None


def revisions_of(release: str, namespace: str, world: World, user: str | None) -> Sequence[Object]:
    query = Query(world.catalog.named(SECRETS), namespace, selector=records_of(release), user=user, optional=True)
    return ask_or_hold(world, Purpose.ESSENTIAL, query, f"what the Helm release {release} would take along is unknown")


def contents_of(release: str, revisions: Sequence[Object], world: World, user: str | None) -> ReleaseObjects:
    """As `deleted_by_uninstall`, for a caller that has listed the records.

    An object without a namespace is taken to be where the release was installed. That is where Flux deletes it. The
    helm command would look beside the record instead, so the sweeper does not run it if the two differ.
    """
    secret = max(revisions, key=revision_number)
    record = record_of(secret, world, user)
    if record.members is None:
        problem = f"the record of the Helm release {release} cannot be read, so what it would take along is unknown"
        raise Finding("held", "KeepUnknown", f"{problem}: uninstall it by hand")
    if record.is_uninstalled:
        record = Record(secret.namespace, record.first_deployed, members=(), is_uninstalled=True)
    home = record.namespace
    manifest = live(stubs_for(record.members or (), home, world), Purpose.CONTENTS, world)
    hook_objects = stubs_for(record.hook_members, home, world)
    left = addresses_of(record.probably_left, home, world)
    return ReleaseObjects(
        record,
        revisions,
        manifest,
        live(hook_objects, Purpose.DEPENDENTS, world),
        kept=stubs_for(record.kept, home, world),
        probably_left=frozenset(obj.key for obj in manifest if address(obj) in left),
    )


def stubs_for(members: Iterable[Member], home: str, world: World) -> tuple[Object, ...]:
    """An Object with only a name for each member, unless the cluster lacks its kind or the name is impossible."""
    return tuple(
        obj
        for obj in _resolved(members, home, world)
        if is_path_segment(obj.name) and (not obj.namespace or is_namespace_name(obj.namespace))
    )


def addresses_of(members: Iterable[Member], home: str, world: World) -> frozenset[Address]:
    """Where Helm will look for the members. The name is empty for a hook with a generateName."""
    return frozenset(map(address, _resolved(members, home, world)))


def _resolved(members: Iterable[Member], home: str, world: World) -> Iterator[Object]:
    for member in members:
        if resource := world.catalog.of_group_kind(member.api_version, member.kind):
            yield Object(resource, (member.namespace or home) if resource.namespaced else "", member.name)


def live(members: Sequence[Object], purpose: Purpose, world: World) -> list[Object]:
    """The objects that exist under these names. One that cannot be read holds the release, or is taken to exist."""
    queries = [replace(Query.for_object(member), optional=purpose is Purpose.DEPENDENTS) for member in members]
    if hold := hold_for(world, purpose, world.read_all(queries).failures):
        raise hold
    answers = zip(members, world.ask_all(queries), strict=True)
    return [obj for member, answer in answers for obj in ([member] if isinstance(answer, Unknown) else answer)]
