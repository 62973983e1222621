"""Shares a pass's time between the releases whose delete hooks have yet to start, once one hook has proved slow."""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from sweeper.model.plan import Stage, Task
from sweeper.model.verdict import Uninstall
from sweeper.system.deadline import Deadline

_LEAST = 10.0  # seconds in which Helm can start a hook, and a quick one can end


class HookTime:
    def __init__(self, tasks: Iterable[Task], at_once: int, last_start: Deadline) -> None:
        """`at_once` is how many uninstalls can run together."""
        uninstalls = (task.verdict.uninstall for task in tasks if task.stage is Stage.RUN_HOOKS)
        self._waiting = {job.obj.key for job in uninstalls if job}
        self._at_once, self._last_start = at_once, last_start
        self._is_short = False

    def note_timeout(self, job: Uninstall) -> None:
        self._is_short |= job.has_hooks

    def turn_of(self, job: Uninstall) -> Uninstall:
        """The uninstall, with no more time than leaves the others a turn. A hook that outlasts that is left running."""
        is_first_try = job.obj.key in self._waiting
        self._waiting.discard(job.obj.key)
        if not (is_first_try and self._is_short and self._waiting):
            return job
        later_rounds = math.ceil(len(self._waiting) / self._at_once)
        share = max(_LEAST, math.floor(self._last_start.remaining / (later_rounds + 1)))
        return replace(job, timeout=share, is_rationed=True) if share < job.timeout else job
