"""From verdicts to a plan: which removals and edits a pass makes, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from sweeper.model.permit import Permit
from sweeper.model.plan import Gaps, Limits, Plan, Stage, Task
from sweeper.model.report import Item
from sweeper.model.text import counted
from sweeper.model.verdict import Deletion, Teardown, Verdict
from sweeper.plan.followers import as_tasks

NOT_SHOWN = "left, since the plan did not show all that would go"
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def make_plan(
    time: datetime, verdicts: Sequence[Verdict], limits: Limits, gaps: Gaps, followers: Sequence[Verdict] = ()
) -> Plan:
    """`followers` are for --wait: the verdicts on held objects as they will be once their users have gone."""
    by_key = {verdict.obj.key: verdict for verdict in verdicts}
    following = {verdict.obj.key: verdict for verdict in followers}
    removals, left = _approved(_in_order(verdicts, following, by_key), limits.approval)
    by_key |= {task.verdict.obj.key: task.verdict for task in removals if task.following}
    chosen = _batch(removals, limits.batch)
    doomed, refusal = _doomed(chosen), None
    if limits.max_deletions is not None and len(doomed) > limits.max_deletions:
        refusal = (
            f"{counted(len(doomed), 'object')} due, but --max-deletions is {limits.max_deletions}, so nothing is "
            "deleted; review the plan, then raise that limit or work it off with --batch"
        )
        removals, doomed = [], frozenset()
    left += _noted(removals[len(chosen) :], "beyond --batch, so left for a later pass")
    edits = [
        (verdict, edit)
        for verdict in verdicts
        for edit in verdict.edits
        if not edit.invalid and verdict.obj.key not in doomed
        if limits.approval is None or limits.approval.shows(verdict, edit)
    ]
    edited = {verdict.obj.key: Task(verdict, Stage.EDIT) for verdict, edit in edits if not edit.warning}
    permit = Permit(_doomed(removals), Permit.showing(edits), _most_deletions(removals, limits))
    return Plan(
        time,
        by_key,
        gaps,
        removals=tuple(removals),
        edits=tuple(edited.values()),
        batch=limits.batch,
        doomed=doomed,
        left=tuple(left),
        permit=permit,
        refusal=refusal,
        wait=limits.wait,
    )


def left_waiting(task: Task, obstacle: Verdict) -> Item:
    """The item of a task that cannot start, since a removal that it waits for has not begun."""
    item = (task.following.held if task.following else task.verdict).item
    assert item
    return item.noting(f"left, since the removal of {obstacle.item} must come first, and has not begun")


def _in_order(
    verdicts: Iterable[Verdict], followers: Mapping[str, Verdict], by_key: Mapping[str, Verdict]
) -> list[Task]:
    """Longest overdue first, and what failed before last. A Namespace follows the teardowns and uninstalls in it."""
    due = [verdict for verdict in verdicts if verdict.removal]
    taken = {part.obj.key for verdict in due for part in verdict.taken_along}
    due = [verdict for verdict in due if verdict.obj.key not in taken or isinstance(verdict.removal, Teardown)]
    due.sort(key=lambda it: (it.is_begun, (it.item and it.item.expires_at) or _LONG_AGO, it.obj.namespace, it.obj.name))
    inside = defaultdict(list)
    for verdict in due:
        if not isinstance(verdict.removal, Deletion):
            inside[verdict.obj.namespace].append(verdict)
    tasks: dict[str, Task] = {}

    def add(task: Task) -> None:
        if task.verdict.obj.key in tasks:
            return
        contained = [it for name in _namespaces_deleted_by(task.verdict) for it in inside[name]]
        if not isinstance(task.verdict.removal, Deletion):  # Two that both delete a Namespace could wait for ever.
            contained = [it for it in contained if not _namespaces_deleted_by(it)]
        for verdict in contained:
            add(Task.removing(verdict))
        tasks[task.verdict.obj.key] = replace(task, after=(*task.after, *contained)) if contained else task

    own = [Task.removing(verdict) for verdict in due]
    for task in (*own, *as_tasks(followers, by_key, own)) if followers else own:
        add(task)
    return list(tasks.values())


def _namespaces_deleted_by(verdict: Verdict) -> tuple[str, ...]:
    return verdict.removal.namespaces if verdict.removal else ()


def _approved(removals: list[Task], approval: Permit | None) -> tuple[list[Task], list[Item]]:
    """The removals that may go ahead, and the items of those that may not."""
    if approval is None:
        return removals, []
    approved: dict[str, Task] = {}
    left = []
    for task in removals:
        if not approval.deletions.issuperset(task.room):
            left += [] if task.following else _noted([task], NOT_SHOWN)
        elif obstacle := next((it for it in task.after if it.obj.key not in approved and not it.is_begun), None):
            left.append(left_waiting(task, obstacle))
        else:
            approved[task.verdict.obj.key] = task
    return list(approved.values()), left


def _batch(removals: list[Task], room: int | None) -> list[Task]:
    """The first removals that fill the room. A teardown or a circle is taken whole, so the last one may overshoot."""
    doomed: set[str] = set()
    for index, task in enumerate(removals if room else ()):
        if room and len(doomed) >= room and not task.room <= doomed:
            return removals[:index]
        doomed |= task.room
    return removals


def _most_deletions(removals: Sequence[Task], limits: Limits) -> int | None:
    overshoot = max((len(task.room) - 1 for task in removals), default=0)
    caps = (limits.max_deletions, limits.batch and limits.batch + overshoot)
    return min((cap for cap in caps if cap is not None), default=None)


def _doomed(removals: Iterable[Task]) -> frozenset[str]:
    return frozenset(key for task in removals for key in task.verdict.doomed)


def _noted(removals: Iterable[Task], why: str) -> list[Item]:
    return [task.verdict.item.noting(why) for task in removals if task.verdict.item]
