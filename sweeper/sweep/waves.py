"""What a controller's work queue gives, within one pass: concurrency, and a fresh decision when facts have changed."""

from collections import Counter
from collections.abc import Callable, Sequence

from sweeper.model.errors import ClusterError, Stopped, unforeseen
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.verdict import Teardown, Uninstall, Verdict
from sweeper.outside.parallel import each
from sweeper.sweep.gate import Conflict, Gate
from sweeper.sweep.sweep import Sweep

TRIES = 5
_GRACE = 3.0  # for the replies to writes that were under way when the pass was stopped


class Waves:
    """Carries out one kind of work. Subclasses say what it is."""

    def __init__(self, sweep: Sweep, gate: Gate) -> None:
        self.sweep, self.gate, self.ledger, self.gatherer = sweep, gate, sweep.ledger, sweep.gatherer
        self._conflicts: Counter[str] = Counter()

    def act(self, verdict: Verdict) -> None:
        """May raise Conflict."""
        raise NotImplementedError

    def failed(self, verdict: Verdict, reason: str, message: str) -> None:
        raise NotImplementedError

    def superseded(self, old: Verdict, new: Verdict | None) -> bool:
        """Called with each fresh decision, or None if the object is gone. Returns whether there is work left."""
        raise NotImplementedError

    def run(self, todo: Sequence[Verdict], choose: Callable[[Sequence[Verdict]], Sequence[Verdict]]) -> None:
        """Works off `todo`, in the waves that `choose` picks from what is left of it."""
        api = self.gate.cluster.api
        reading = 1  # The plan's. Earlier work may have begun another, which these verdicts have not seen.
        while wave := choose(todo):
            left = {verdict.obj.key: verdict for verdict in todo}
            if self.gatherer.stale:
                self.gatherer.start_afresh()
            if reading != self.gatherer.readings:
                reading = self.gatherer.readings
                self._decide_again([verdict.obj for verdict in todo], left)
            else:
                results = each(self._try, wave, api.concurrency, api.deadline, _GRACE)
                for verdict, result in zip(wave, results, strict=True):
                    if result == "done":
                        del left[verdict.obj.key]
                conflicts = [verdict for verdict, result in zip(wave, results, strict=True) if result == "conflict"]
                self._decide_again(self._read_again(conflicts, left), left)
            todo = list(left.values())

    def _try(self, verdict: Verdict) -> str:
        if self.gatherer.stale:
            return "stale"
        try:
            self.act(verdict)
        except Conflict:
            self._conflicts[verdict.obj.key] += 1
            if self._conflicts[verdict.obj.key] < TRIES:
                return "conflict"
            self.failed(
                verdict, "Conflict", f"it changed each of the {TRIES} times that it was read; the next pass tries again"
            )
        except (Stopped, ClusterError):
            raise
        except Exception as error:  # One object that no one foresaw must not stop the pass.
            self.failed(verdict, "InternalError", unforeseen(error))
        return "done"

    def _read_again(self, conflicts: list[Verdict], left: dict[str, Verdict]) -> list[Object]:
        queries = [Query.for_object(verdict.obj, full=verdict.obj.body is not None) for verdict in conflicts]
        fresh = []
        for verdict, found in zip(conflicts, (it.answer for it in self.gate.cluster.read(queries)), strict=True):
            if isinstance(found, Unknown):
                self.failed(
                    left.pop(verdict.obj.key), "Conflict", f"it changed, and reading it again failed: {found.message}"
                )
            elif not found or found[0].uid != verdict.obj.uid:
                self.superseded(left.pop(verdict.obj.key), None)
            else:
                fresh.append(found[0])
        # A teardown or an uninstall may conflict over any of the objects around it.
        self.gatherer.forget({it.obj.namespace for it in conflicts if isinstance(it.removal, Teardown | Uninstall)})
        return fresh

    def _decide_again(self, objects: list[Object], left: dict[str, Verdict]) -> None:
        for verdict in self.gatherer.verdicts(objects, self.sweep.job):
            key = verdict.obj.key
            self.ledger.verdicts[key] = verdict
            if self.superseded(left[key], verdict):
                left[key] = verdict
            else:
                del left[key]
