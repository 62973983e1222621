"""From verdicts to a plan: which removals and edits a pass makes, in what order, and within which limits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from datetime import datetime

from sweeper.model.permit import Permit, claims_of, in_order_of_interest, needs_consent, orphaning_of
from sweeper.model.plan import Gaps, Limits, Plan, Refusal, Stage, Task
from sweeper.model.report import Item
from sweeper.model.text import counted, some
from sweeper.model.verdict import Verdict
from sweeper.plan.order import in_order


def make_plan(
    time: datetime,
    verdicts: Sequence[Verdict],
    limits: Limits,
    gaps: Gaps,
    followers: Sequence[Verdict] = (),
    other_shards: Sequence[Verdict] = (),
) -> Plan:
    """`followers` are for --wait: the verdicts that held objects will get once their referrers are gone.

    `other_shards` has the removals of those. A cascade that reaches their namespaces may have to wait for them, and
    they count towards the limit there.
    """
    by_key = {verdict.obj.key: verdict for verdict in verdicts}
    removals = in_order(by_key, {verdict.obj.key: verdict for verdict in followers}, other_shards)

    refused_namespaces, refusal = _over_the_namespace_limit(removals, other_shards, limits.max_deletions_per_namespace)
    refusals = [*refused_namespaces.values()]
    unconsented = {
        verdict.obj.key: kinds for verdict in (*verdicts, *followers) if (kinds := limits.consent.lacking_for(verdict))
    }
    removals, left = _permitted(removals, refused_namespaces, limits.approval, unconsented)
    if without_consent := _without_consent(unconsented, by_key, limits.approval):
        refusals.append(without_consent)
        refusal = "; also, ".join(filter(None, (refusal, without_consent.message)))
    by_key |= {task.verdict.obj.key: task.verdict for task in removals if task.following}

    batch = _batch(removals, limits.batch)
    to_delete = _keys_deleted_by(batch)
    if limits.max_deletions is not None and len(to_delete) > limits.max_deletions:
        message = _too_many(batch, limits.max_deletions)
        refusals.append(Refusal(message, to_delete))
        refusal = f"{message}; also, {refusal}" if refusal else message
        removals, to_delete = [], frozenset()
    left += _noted(removals[len(batch) :], "beyond --batch, so left for a later pass")

    edits = [
        (verdict, edit)
        for verdict in verdicts
        for edit in verdict.edits
        if not edit.invalid and verdict.obj.key not in to_delete
        if limits.approval is None or limits.approval.shows(verdict, edit)
        if verdict.removal or verdict.obj.key not in unconsented
    ]
    # A warning is no task: it is recorded on its object when the notice is delivered.
    edit_tasks = {verdict.obj.key: Task(verdict, Stage.EDIT) for verdict, edit in edits if not edit.warning}
    permit = Permit(
        deletions=_keys_deleted_by(removals) if limits.batch else to_delete,
        edits=Permit.showing(edits),
        most_deletions=_most_deletions(removals, limits),
        most_per_namespace=limits.max_deletions_per_namespace,
        consent=limits.consent,
        claims=claims_of(task.verdict.item for task in removals),
        orphaning=orphaning_of(_items_of(removals)),
    )
    return Plan(
        time,
        by_key,
        gaps,
        removals=tuple(removals),
        edits=tuple(edit_tasks.values()),
        batch=limits.batch,
        to_delete=to_delete,
        left=tuple(left),
        permit=permit,
        refusals=tuple(refusals),
        refusal=refusal,
        wait=limits.wait,
    )


def left_waiting(task: Task, obstacle: Verdict) -> Item:
    """The report's item for a task that cannot start, because it still waits for another removal."""
    item = (task.following.held if task.following else task.verdict).item
    assert item
    return item.noting(f"left, since the removal of {obstacle.item} must come first")


def _namespaces_reached_by(verdict: Verdict) -> set[str]:
    return {verdict.obj.home, *(verdict.removal.cascade.reaches if verdict.removal else ())}


def _over_the_namespace_limit(
    removals: Sequence[Task], other_shards: Sequence[Verdict], limit: int | None
) -> tuple[dict[str, Refusal], str | None]:
    """A refusal for each namespace that has more than `limit` objects due, and one message that names them all."""
    if limit is None:
        return {}, None
    reached = {name for task in removals for name in _namespaces_reached_by(task.verdict)}
    due = _keys_by_namespace([*removals, *map(Task.removing, other_shards)])
    crowded = {name: keys for name, keys in due.items() if len(keys) > limit and name in reached}

    def message(namespaces: Mapping[str, Sized]) -> str:
        return (
            f"--max-deletions-per-namespace is {limit}, so nothing is deleted in {_with_counts(namespaces, 20)}; "
            "review what is due there, then raise that limit"
        )

    refusals = {name: Refusal(message({name: keys}), frozenset(keys)) for name, keys in crowded.items()}
    return refusals, message(crowded) if crowded else None


def _without_consent(
    unconsented: Mapping[str, frozenset[str]], by_key: Mapping[str, Verdict], approval: Permit | None
) -> Refusal | None:
    """The refusal of the deletes that could not be checked, unless the pass would have left them anyway."""
    keys = frozenset(
        key for key in unconsented if approval is None or key in approval.deletions or not by_key[key].removal
    )
    if not keys:
        return None
    why = needs_consent(frozenset().union(*(unconsented[key] for key in keys)))
    return Refusal(f"{counted(len(keys), 'object')} not deleted, since {why}", keys)


def _too_many(removals: Sequence[Task], limit: int) -> str:
    namespaces = _keys_by_namespace(removals)
    where = f"; the most are in {_with_counts(namespaces, 3)}" if namespaces else ""
    return (
        f"{counted(len(_keys_deleted_by(removals)), 'object')} due, but --max-deletions is {limit}, so nothing is "
        f"deleted{where}; review the plan, then raise that limit or work it off with --batch"
    )


def _with_counts(namespaces: Mapping[str, Sized], shown: int) -> str:
    """For example "the namespaces shop (510 due), web (12 due) and 4 more", with the largest first."""
    names = sorted(namespaces, key=lambda name: (-len(namespaces[name]), name))
    listed = some([f"{name} ({len(namespaces[name])} due)" for name in names], shown)
    return f"the namespace{'s' if len(names) > 1 else ''} {listed}"


def _permitted(
    removals: list[Task],
    refused: Mapping[str, Refusal],
    approval: Permit | None,
    unconsented: Mapping[str, frozenset[str]],
) -> tuple[list[Task], list[Item]]:
    """The removals that no limit refuses and that have approval and consent, and the report's items for the others."""
    is_withheld = (verdict.withheld for task in removals for verdict in (task.verdict, *task.after))
    if approval is None and not (refused or unconsented or any(is_withheld)):
        return removals, []
    refused_keys = {key: name for name, refusal in refused.items() for key in refusal.keys}
    permitted: dict[str, Task] = {}
    left = []
    for task in (task for task in removals if not task.verdict.withheld):
        namespaces = _namespaces_reached_by(task.verdict)
        namespaces.update(refused_keys.get(key, "") for key in task.counted_keys)
        if name := min(namespaces & refused.keys(), default=None):
            left += _noted([task], f"left, since more is due in {name} than --max-deletions-per-namespace allows")
        elif approval is not None and not _is_listed(task, approval):
            if not task.following:  # Such an object simply stays held.
                left += _noted([task], _not_listed(task, approval))
        elif kinds := next(filter(None, map(unconsented.get, _decided_with(task))), None):
            if not task.following:
                left += _noted(
                    [task], f"left, since it could not be checked against {some(in_order_of_interest(kinds), 2)}"
                )
        elif obstacles := [other for other in task.after if other.obj.key not in permitted and other.awaited_key]:
            left.append(left_waiting(task, obstacles[0]))
        else:
            permitted[task.verdict.obj.key] = task
    return list(permitted.values()), left


def _decided_with(task: Task) -> Iterable[str]:
    return sorted(task.following.circle) if task.following else [task.verdict.obj.key]


def _is_listed(task: Task, approval: Permit) -> bool:
    return approval.deletions.issuperset(task.counted_keys) and approval.allows_cascade_of(task.verdict)


def _not_listed(task: Task, approval: Permit) -> str:
    missing = "all that would be deleted with it" if task.verdict.obj.key in approval.deletions else "it"
    return f"left, since {approval.origin} does not list {missing}"


def _batch(removals: list[Task], size: int | None) -> list[Task]:
    """The first removals that fill --batch. A teardown or a circle is never split, so the last one may exceed it."""
    if not size:
        return removals
    taken: set[str] = set()
    for index, task in enumerate(removals):
        if len(taken) >= size and not task.counted_keys <= taken:
            return removals[:index]
        taken |= task.counted_keys
    return removals


def _most_deletions(removals: Sequence[Task], limits: Limits) -> int | None:
    """The gate's cap: --max-deletions, or --batch plus the most by which its last task may exceed it."""
    excess = max((len(task.counted_keys) - 1 for task in removals), default=0) if limits.batch else 0
    caps = (limits.max_deletions, limits.batch and limits.batch + excess)
    return min((cap for cap in caps if cap is not None), default=None)


def _keys_deleted_by(removals: Iterable[Task]) -> frozenset[str]:
    return frozenset(key for task in removals for key in task.verdict.removed_keys)


def _items_of(removals: Iterable[Task]) -> Iterator[Item]:
    return (each.item for task in removals for each in (task.verdict, *task.verdict.parts) if each.item)


def _keys_by_namespace(removals: Iterable[Task]) -> dict[str, set[str]]:
    """What the removals delete in each namespace. Of the cluster-scoped objects, only the Namespace itself counts."""
    keys = defaultdict(set)
    for task in removals:
        for obj in (task.verdict.obj, *(part.obj for part in task.verdict.parts)):
            if obj.home:
                keys[obj.home].add(obj.key)
    return keys


def _noted(removals: Iterable[Task], why: str) -> list[Item]:
    return [task.verdict.item.noting(why) for task in removals if task.verdict.item]
