"""Followers: expired objects that are held only by referrers that the same pass deletes.

Under --wait, a follower is deleted in that pass too, once its referrers are gone. A Secret follows the Deployment that
mounts it. Followers that refer to one another form a circle, and are deleted together.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from sweeper.model.lineage import Deleted, Fate, Lineage, by_key
from sweeper.model.objects import Object
from sweeper.model.plan import Following, Task
from sweeper.model.verdict import Deletion, InUse, Verdict


def could_follow(verdicts: Iterable[Verdict], due: Mapping[str, str]) -> dict[str, Verdict]:
    """By key, the held objects whose referrers are all deleted by what is due, or by other such objects.

    `due` has each key with its propagation policy.
    """
    held = {verdict.obj.key: verdict for verdict in verdicts if referrers_of(verdict) and verdict.obj.key not in due}
    by_due = by_key(due)

    def deleted(obj: Object) -> Deleted | None:
        return Deleted(held[key].obj.propagation) if (key := obj.key) in held else by_due(obj)

    def has_a_referrer_that_stays(verdict: Verdict) -> bool:
        return any(referrer.fate(deleted) < Fate.GOES for referrer in referrers_of(verdict))

    while staying := [key for key, verdict in held.items() if has_a_referrer_that_stays(verdict)]:
        for key in staying:
            del held[key]
    return held


def as_tasks(due_later: Mapping[str, Verdict], held_now: Mapping[str, Verdict], tasks: Iterable[Task]) -> list[Task]:
    """The followers' tasks, each after the tasks that it waits for.

    `held_now` has each follower as it is now, held. `due_later` has it as it will be, due.
    """
    removed_by = {key: task.verdict for task in tasks for key in task.verdict.removed_keys} | dict(due_later)
    awaited = {key: _awaited(held_now[key], removed_by, due_later) for key in due_later}
    reach = {key: _reachable(key, awaited) for key in due_later}
    ordered = []
    for key in sorted(due_later, key=lambda key: (len(reach[key]), min(reach[key]), key)):
        circle = frozenset(other for other in reach[key] if key in reach[other])
        before = sorted({other for member in circle for other in awaited[member]} - circle)
        after = tuple({removed_by[other].obj.key: removed_by[other] for other in before}.values())
        ordered.append(Task.removing(due_later[key], after, Following(held_now[key], circle)))
    return ordered


def can_wait(verdict: Verdict, deleted_namespaces: Collection[str]) -> bool:
    """Whether a verdict that ignores the awaited referrers has a removal that may wait for them.

    A Namespace's delete waits for the teardowns and uninstalls in it. If those waited for a referrer that is deleted
    with the Namespace, neither could start.
    """
    if isinstance(verdict.removal, Deletion):
        return True
    return bool(verdict.removal) and verdict.obj.namespace not in deleted_namespaces


def with_remark(follower: Verdict, held: Verdict) -> Verdict:
    assert follower.item and held.item
    return replace(follower, item=follower.item.noting(f"it waits for its users to go: {held.item.message}"))


def referrers_of(verdict: Verdict) -> Collection[Lineage]:
    """The referrers that hold the object."""
    finding = verdict.finding
    return finding.lineages if isinstance(finding, InUse) and finding.state == "held" else ()


def _awaited(held: Verdict, removed_by: Mapping[str, Verdict], followers: Collection[str]) -> set[str]:
    """The keys of the removals that delete its referrers. For each, one that is enough and no follower is preferred."""
    awaited = set()
    for referrer in referrers_of(held):
        above = sorted((key for key in referrer.objects if key in removed_by), key=lambda key: (key in followers, key))
        policies = {key: removed_by[key].propagation_by_key[key] for key in above}
        awaited.update(referrer.sole_deleters(policies)[:1] or above)
    return awaited


def _reachable(start: str, awaited: Mapping[str, set[str]]) -> set[str]:
    """The follower `start`, and every follower that it waits for, directly or through others."""
    found, waiting = {start}, [start]
    while waiting:
        for other in awaited[waiting.pop()]:
            if other in awaited and other not in found:
                found.add(other)
                waiting.append(other)
    return found
