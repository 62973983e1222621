"""From verdicts to a plan: which removals and edits a pass makes, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from sweeper.model.permit import Permit
from sweeper.model.plan import Gaps, Limits, Plan, Stage, Task
from sweeper.model.report import Item
from sweeper.model.text import counted
from sweeper.model.verdict import Deletion, Teardown, Verdict

NOT_SHOWN = "left, since the plan did not show all that would go"
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def make_plan(time: datetime, verdicts: Sequence[Verdict], limits: Limits, gaps: Gaps) -> Plan:
    by_key = {verdict.obj.key: verdict for verdict in verdicts}
    removals, left = _approved(_in_order(verdicts), limits.approval)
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
        time, by_key, gaps, tuple(removals), tuple(edited.values()), limits.batch, doomed, tuple(left), permit, refusal
    )


def waiting_for(verdict: Verdict) -> str:
    return f"left, since the removal of {verdict.item} inside it has not begun"


def _in_order(verdicts: Iterable[Verdict]) -> list[Task]:
    """Longest overdue first, and what failed before last. A Namespace follows the teardowns and uninstalls in it."""
    due = [verdict for verdict in verdicts if verdict.removal]
    taken = {part.obj.key for verdict in due for part in verdict.taken_along}
    due = [verdict for verdict in due if verdict.obj.key not in taken or isinstance(verdict.removal, Teardown)]
    due.sort(key=lambda it: (it.is_begun, (it.item and it.item.expires_at) or _LONG_AGO, it.obj.namespace, it.obj.name))
    inside = defaultdict(list)
    for verdict in due:
        # One that deletes a Namespace itself is left out, so that no two can wait for each other.
        if not isinstance(verdict.removal, Deletion) and not _namespaces_deleted_by(verdict):
            inside[verdict.obj.namespace].append(verdict)
    tasks: dict[str, Task] = {}
    for verdict in due:
        after = tuple(it for name in _namespaces_deleted_by(verdict) for it in inside[name])
        for task in (*map(Task.removing, after), Task.removing(verdict, after)):
            tasks.setdefault(task.verdict.obj.key, task)
    return list(tasks.values())


def _namespaces_deleted_by(verdict: Verdict) -> list[str]:
    return [obj.name for obj in (verdict.obj, *(part.obj for part in verdict.taken_along)) if obj.is_namespace]


def _approved(removals: list[Task], approval: Permit | None) -> tuple[list[Task], list[Item]]:
    """The removals that may go ahead, and the items of those that may not."""
    if approval is None:
        return removals, []
    approved, left = [], []
    for task in removals:
        unshown = (it for it in task.after if not approval.deletions.issuperset(it.doomed))
        if not approval.deletions.issuperset(task.verdict.doomed):
            left += _noted([task], NOT_SHOWN)
        elif obstacle := next((it for it in unshown if not it.is_begun), None):
            left += _noted([task], waiting_for(obstacle))
        else:
            approved.append(task)
    return approved, left


def _batch(removals: list[Task], room: int | None) -> list[Task]:
    """The first removals that fill the room. A teardown is taken whole, so the last one may overshoot."""
    doomed: set[str] = set()
    for index, task in enumerate(removals if room else ()):
        doomed.update(task.verdict.doomed)
        if room and len(doomed) >= room:
            return removals[: index + 1]
    return removals


def _most_deletions(removals: Sequence[Task], limits: Limits) -> int | None:
    overshoot = max((len(task.verdict.taken_along) for task in removals), default=0)
    caps = (limits.max_deletions, limits.batch and limits.batch + overshoot)
    return min((cap for cap in caps if cap is not None), default=None)


def _doomed(removals: Iterable[Task]) -> frozenset[str]:
    return frozenset(key for task in removals for key in task.verdict.doomed)


def _noted(removals: Iterable[Task], why: str) -> list[Item]:
    return [task.verdict.item.noting(why) for task in removals if task.verdict.item]
