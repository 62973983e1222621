"""Names what an uninstall leaves in the cluster."""

from collections.abc import Sequence

from msgspec.structs import replace

from sweeper.decide.helm.record import Record, named
from sweeper.decide.world import World
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object


def left_behind(record: Record, deleted_members: Sequence[Object], world: World, *, skips_hooks: bool) -> list[str]:
    """The names of the objects that survive the uninstall. An object that cannot be read is taken to exist."""
    # With --no-hooks, Helm does not delete the objects of the hooks that have succeeded.
    untidied = [
        member
        for hook in record.hooks
        if skips_hooks and "hook-succeeded" in hook.delete_policies
        for member in hook.members
    ]
    objects, claims = (
        named(members, record.namespace, world)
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
            staying += [obj for obj in found if _is_numbered(obj.name, claim.name) and not obj.terminating_since]
    namespaces, deleted = (
        {obj.name for obj in deleted_members if obj.is_namespace},
        {obj.key for obj in deleted_members},
    )
    return list(
        dict.fromkeys(str(obj) for obj in staying if obj.namespace not in namespaces and obj.key not in deleted)
    )


def _is_numbered(name: str, stem: str) -> bool:
    start, _, number = name.rpartition("-")
    return start == stem and number.isdecimal()
