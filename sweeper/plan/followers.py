"""The objects that are held only by users that go in the same pass, and so could follow them."""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from sweeper.model.plan import Following, Task
from sweeper.model.verdict import Deletion, InUse, Verdict


def could_follow(verdicts: Iterable[Verdict], going: Collection[str]) -> dict[str, Verdict]:
    """By key, those held as in use whose every user goes with something in `going`, or with another of them."""
    held = {it.obj.key: it for it in verdicts if _takers(it) and it.obj.key not in going}
    while stuck := [
        key
        for key, verdict in held.items()
        if not all(any(it in going or it in held for it in takers) for takers in _takers(verdict))
    ]:
        for key in stuck:
            del held[key]
    return held


def as_tasks(followers: Mapping[str, Verdict], verdicts: Mapping[str, Verdict], tasks: Iterable[Task]) -> list[Task]:
    """The followers' tasks, each after those that it waits for. `followers` has their verdicts as they will be."""
    removed_by = {key: task.verdict for task in tasks for key in task.verdict.doomed} | dict(followers)
    awaited = {key: _awaited(verdicts[key], removed_by, followers) for key in followers}
    reach = {key: _reachable(key, awaited) for key in followers}
    ordered = []
    for key in sorted(followers, key=lambda key: (len(reach[key]), min(reach[key]), key)):
        circle = frozenset(other for other in reach[key] if key in reach[other])
        before = sorted({other for member in circle for other in awaited[member]} - circle)
        after = tuple({removed_by[other].obj.key: removed_by[other] for other in before}.values())
        ordered.append(Task.removing(followers[key], after, Following(verdicts[key], circle)))
    return ordered


def can_wait(verdict: Verdict, namespaces_going: Collection[str]) -> bool:
    """Whether a verdict that disregards the leaving users is a removal that may wait for them.

    A Namespace waits for the teardowns and uninstalls in it, so those must not wait for what goes with the Namespace.
    """
    if isinstance(verdict.removal, Deletion):
        return True
    return bool(verdict.removal) and verdict.obj.namespace not in namespaces_going


def with_remark(follower: Verdict, held: Verdict) -> Verdict:
    assert follower.item and held.item
    return replace(follower, item=follower.item.noting(f"it waits for its users to go: {held.item.message}"))


def _takers(verdict: Verdict) -> Collection[frozenset[str]]:
    """For each of its users, the keys of the objects that would take that user away."""
    finding = verdict.finding
    return finding.takers.values() if isinstance(finding, InUse) and finding.state == "held" else ()


def _awaited(held: Verdict, removed_by: Mapping[str, Verdict], followers: Collection[str]) -> set[str]:
    """For each user, one removal that takes it away. One that need not wait itself is the better."""
    choices = ([key for key in takers if key in removed_by] for takers in _takers(held))
    return {min(keys, key=lambda key: (key in followers, key)) for keys in choices if keys}


def _reachable(start: str, awaited: Mapping[str, set[str]]) -> set[str]:
    """The follower, and the followers that it waits for, however indirectly."""
    found, waiting = {start}, [start]
    while waiting:
        for other in awaited[waiting.pop()]:
            if other in awaited and other not in found:
                found.add(other)
                waiting.append(other)
    return found
