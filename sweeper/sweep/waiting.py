"""Under --wait: when to look again at the objects that wait for their users to go."""

from sweeper.model.lookup import Query
from sweeper.model.plan import Task
from sweeper.model.verdict import InUse
from sweeper.sweep.replanner import Reread
from sweeper.system.deadline import Deadline
from sweeper.writes.outcomes import Outcomes

_PAUSES = (0.5, 10.0)  # The pause between two looks doubles from the first to the second, in seconds.


class Waiting:
    def __init__(self, seconds: float, deadline: Deadline, outcomes: Outcomes) -> None:
        """Each object waits for `seconds` at most, and none beyond `deadline`."""
        self._seconds, self._deadline, self._clock, self._outcomes = seconds, deadline, deadline.clock, outcomes
        self._tasks: list[Task] = []
        self._give_up: dict[str, float] = {}
        self._pause, self._next_look = _PAUSES[0], 0.0

    def __bool__(self) -> bool:
        return bool(self._tasks)

    def add(self, task: Task) -> bool:
        """False if its time is up. Until a look finds it free, the report has it as held."""
        assert task.following
        now, key = self._clock.monotonic(), task.verdict.obj.key
        if key not in self._give_up:
            self._give_up[key], self._pause = now + self._seconds, _PAUSES[0]
            self._outcomes.add(task.following.held)
        elif now >= self._give_up[key] or not self._deadline.remaining:
            if item := task.following.held.item:
                self._outcomes.add(item.noting("its users outlasted --wait"))
            return False
        look = min(now + self._pause, self._give_up[key])
        self._next_look = min(self._next_look, look) if self._tasks else look
        self._tasks.append(task)
        return True

    def take_due(self) -> list[Reread]:
        """All of them together, once it is time for a look, each with the lookups that showed its users."""
        if not self._tasks or self._clock.monotonic() < self._next_look:
            return []
        tasks, self._tasks, self._pause = self._tasks, [], min(2 * self._pause, _PAUSES[1])
        return [Reread(task, task.verdict.obj, _users(task)) for task in tasks]


def _users(task: Task) -> list[Query]:
    finding = task.following and task.following.held.finding
    return [Query.for_object(user) for user in finding.users] if isinstance(finding, InUse) else []
