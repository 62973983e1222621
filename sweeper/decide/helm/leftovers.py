"""Names what an uninstall leaves in the cluster."""

from collections.abc import Sequence

from msgspec.structs import replace

from sweeper.decide.helm.record import Record, named
from sweeper.decide.world import World
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object


def left_behind(record: Record, going: Sequence[Object], world: World, *, skips_hooks: bool) -> list[str]:
    """The names of the objects that outlast the uninstall. One that cannot be read is taken to exist."""
    # Without hooks, Helm does not tidy up after them either.
    untidied = [
        it for hook in record.hooks if skips_hooks and "hook-succeeded" in hook.delete_policies for it in hook.members
    ]
    objects, claims = (
        named(it, record.namespace, world) for it in ([*record.kept, *record.probably_left, *untidied], record.claims)
    )
    queries = [replace(Query.for_object(it), optional=True) for it in objects]
    queries += [Query(it.resource, it.namespace, optional=True) for it in claims]
    answers = world.ask_all(queries)
    staying = [obj for obj, found in zip(objects, answers, strict=False) if isinstance(found, Unknown) or found]
    for claim, found in zip(claims, answers[len(objects) :], strict=True):
        if isinstance(found, Unknown):
            staying.append(replace(claim, name=f"{claim.name}-*"))
        else:
            staying += [it for it in found if _is_numbered(it.name, claim.name) and not it.terminating_since]
    namespaces, deleted = {it.name for it in going if it.is_namespace}, {it.key for it in going}
    return list(dict.fromkeys(str(it) for it in staying if it.namespace not in namespaces and it.key not in deleted))


def _is_numbered(name: str, stem: str) -> bool:
    start, _, number = name.rpartition("-")
    return start == stem and number.isdecimal()
