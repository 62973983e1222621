"""Names what an uninstall leaves in the cluster."""

from itertools import pairwise

from msgspec.structs import replace

from sweeper.decide.cascade.helm_record import record_of
from sweeper.decide.cascade.uninstall import ReleaseObjects, addresses_of, stubs_for
from sweeper.decide.world import World, gather
from sweeper.model.helm import release_named_by, revision_number
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, address, without_ordinal

_SUCCEEDED = ("deployed", "superseded")
_MOST_UNFINISHED = 10  # Helm keeps that many revisions by default.


def left_behind(release: str, contents: ReleaseObjects, world: World, *, skips_hooks: bool) -> list[str]:
    """The names of the objects that survive the uninstall. An object that cannot be read is taken to exist."""
    record = contents.record
    deleted_members = [obj for obj in contents.members if obj.key not in contents.probably_left]
    # With --no-hooks, Helm does not delete the objects of the hooks that have succeeded.
    untidied = [
        member
        for hook in record.hooks
        if skips_hooks and "hook-succeeded" in hook.delete_policies
        for member in hook.members
    ]
    objects, claims = (
        stubs_for(members, record.namespace, world)
        for members in ([*record.kept, *record.probably_left, *untidied], record.claims)
    )
    queries = [replace(Query.for_object(obj), optional=True) for obj in objects]
    queries += [Query(claim.resource, claim.namespace, optional=True) for claim in claims]
    answers = world.ask_all(queries)
    staying = [obj for obj, found in zip(objects, answers, strict=False) if isinstance(found, Unknown) or found]
    for claim, found in zip(claims, answers[len(objects) :], strict=True):
        if isinstance(found, Unknown):
            staying.append(replace(claim, name=f"{claim.name}-*"))
        else:
            staying += [it for it in found if without_ordinal(it.name) == claim.name and not it.terminating_since]
    staying += _dropped(release, contents, world)
    namespaces, deleted = (
        {obj.name for obj in deleted_members if obj.is_namespace},
        {obj.key for obj in deleted_members},
    )
    return list(
        dict.fromkeys(str(obj) for obj in staying if obj.namespace not in namespaces and obj.key not in deleted)
    )


def _dropped(release: str, contents: ReleaseObjects, world: World) -> list[Object]:
    """The release's live objects that only an earlier manifest has, since a failed operation did not delete them."""
    *earlier, newest = sorted(contents.revisions, key=revision_number)
    # A failed rollback marks the revision before it as superseded, although its objects are still there.
    unfinished = [
        revision
        for revision, following in pairwise([*earlier, newest])
        if revision.labels.get("status") != "superseded" or following.labels.get("status") not in _SUCCEEDED
    ]
    home, user = newest.namespace, world.config.tenants.user(newest.namespace)
    records = gather(lambda revision: record_of(revision, world, user), unfinished[-_MOST_UNFINISHED:])
    members = (member for record in records for member in (*(record.members or ()), *record.kept))
    listed = addresses_of(contents.record.members or (), home, world)
    dropped = {address(obj): obj for obj in stubs_for(members, home, world) if address(obj) not in listed}
    answers = world.ask_all(replace(Query.for_object(obj), optional=True) for obj in dropped.values())
    staying = [obj for obj, found in zip(dropped.values(), answers, strict=True) if isinstance(found, Unknown)]
    live = (obj for found in answers if not isinstance(found, Unknown) for obj in found)
    return staying + [obj for obj in live if release_named_by(obj) == (home, release) and not obj.terminating_since]
