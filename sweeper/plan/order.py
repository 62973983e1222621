"""The order of a plan's removals, and which of them must wait for others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from sweeper.decide.cascade.removals import initial_cascade
from sweeper.model.plan import Task
from sweeper.model.verdict import Deletion, Teardown, Verdict
from sweeper.plan.followers import as_tasks

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def in_order(
    by_key: Mapping[str, Verdict], followers: Mapping[str, Verdict], other_shards: Sequence[Verdict]
) -> list[Task]:
    """The removals by priority. A teardown or an uninstall comes before what would delete its instructions.

    The removals of `other_shards` are sorted in too, so that all shards agree on which of two has to wait.
    """
    theirs = {verdict.obj.key: replace(verdict, withheld=verdict.removal) for verdict in other_shards}
    due = [verdict for verdict in by_key.values() if verdict.removal]
    # An object that a teardown deletes needs no task of its own, unless it has a teardown too.
    targets = {part.obj.key for verdict in due for part in verdict.parts}
    due = [verdict for verdict in due if verdict.obj.key not in targets or isinstance(verdict.removal, Teardown)]
    due.sort(key=_priority)

    own = [Task.removing(verdict) for verdict in due]
    tasks = [*own, *as_tasks(followers, by_key, own)] if followers else own
    # What is left to the CronJob gets a task only so that others can wait for it. `make_plan` drops that task.
    withheld = [replace(verdict, removal=verdict.withheld) for verdict in by_key.values() if verdict.withheld]
    every = (*due, *withheld, *theirs.values())
    slow = _SlowRemovals(verdict for verdict in every if not isinstance(verdict.removal, Deletion))
    if not slow:
        return tasks
    if theirs:
        everywhere = [*own, *map(Task.removing, theirs.values())]
        tasks = [*sorted(everywhere, key=lambda task: _priority(task.verdict)), *tasks[len(own) :]]
    return [task for task in _after_the_slow_ones(tasks, slow) if task.verdict.obj.key not in theirs]


class _SlowRemovals:
    """The teardowns and uninstalls, by what would delete their ConditionalTTL or their records."""

    def __init__(self, verdicts: Iterable[Verdict]) -> None:
        self._by_namespace: dict[str, list[Verdict]] = defaultdict(list)
        self._by_key: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            self._by_namespace[verdict.obj.namespace].append(verdict)
            for key in verdict.removal.cascade.rests_on if verdict.removal else ():
                self._by_key[key].append(verdict)

    def __bool__(self) -> bool:
        return bool(self._by_namespace)

    def cut_short_by(self, verdict: Verdict) -> list[Verdict]:
        assert verdict.removal
        facts = verdict.removal.cascade
        found = [other for name in facts.namespaces for other in self._by_namespace.get(name, ())]
        found += (
            other
            for key in (*initial_cascade(verdict.removal).nodes, *facts.found)
            for other in self._by_key.get(key, ())
        )
        return list({other.obj.key: other for other in found if other.obj.key != verdict.obj.key}.values())


def _after_the_slow_ones(tasks: Iterable[Task], slow: _SlowRemovals) -> Iterator[Task]:
    """Each task after those that it would cut short. Of two that would cut each other short, only one waits."""
    seen: set[str] = set()
    placed: set[str] = set()
    for first in tasks:
        # Depth first, and without recursion, since a chain of ConditionalTTLs can be long.
        stack: list[tuple[Task, list[Verdict] | None]] = [(first, None)]
        while stack:
            task, earlier = stack.pop()
            key = task.verdict.obj.key
            if earlier is not None:
                before = tuple(other for other in earlier if other.obj.key in placed)
                placed.add(key)
                yield replace(task, after=(*task.after, *before)) if before else task
            elif key not in seen:
                seen.add(key)
                earlier = slow.cut_short_by(task.verdict)
                stack += [(task, earlier), *((Task.removing(other), None) for other in reversed(earlier))]


def _priority(verdict: Verdict) -> tuple[bool, datetime, str, str]:
    """Sorts the longest overdue first, and a removal that an earlier pass could not finish last.

    No object is overdue from before its creation. Otherwise a Pod that keeps being recreated with a date in the past
    would be first in every batch.
    """
    obj = verdict.obj
    deadline = (verdict.item and verdict.item.expires_at) or _LONG_AGO
    return verdict.is_begun, max(deadline, obj.created or _LONG_AGO), obj.namespace, obj.name
