"""Carries out the deletions, uninstalls and teardowns of a plan."""

from collections.abc import Sequence

from sweeper.decide import selection
from sweeper.model.errors import Stopped, WriteFailed
from sweeper.model.plan import Deletion, Teardown, Verdict
from sweeper.model.report import Item
from sweeper.model.times import rfc3339
from sweeper.sweep.teardown import TeardownSteps
from sweeper.sweep.waves import Waves

_RESERVE = 0.2  # of the timeout: no slow work starts in it, so that status, backfill and warnings get their turn


class Removals(Waves):
    def apply(self) -> None:
        self.run(self.sweep.queue, self._next_wave)

    def act(self, verdict: Verdict) -> None:
        removal, key = verdict.removal, verdict.obj.key
        assert removal
        deadline = self.gate.cluster.api.deadline
        if not isinstance(removal, Deletion) and deadline.remaining < deadline.seconds * _RESERVE:
            self.sweep.leave([verdict], "left for the next pass, since this one ran short of time")
            self.sweep.unfinished = "the timeout left too little time to start every teardown and uninstall"
            return
        # This stands if the pass has to walk away from the request.
        self.ledger.record(key, removal.item.now("failed", "Interrupted", "the pass stopped before the reply came"))
        try:
            if isinstance(removal, Teardown):
                TeardownSteps(removal, self.gate, self.gatherer, self._record).run()
            else:
                removed = self.gate.delete(removal) if isinstance(removal, Deletion) else self.gate.uninstall(removal)
                self._record(key, removed.item)
                if removed.by_us and self.gate.events:
                    self._announce(verdict)
        except WriteFailed as error:
            self.failed(verdict, error.reason, str(error))
        except Stopped:
            self.sweep.leave([verdict], "the pass stopped before it was done")
            raise
        except Exception:
            if not self.ledger.is_deleted(key):
                del self.ledger.results[key]
            raise

    def failed(self, verdict: Verdict, reason: str, message: str) -> None:
        assert verdict.item
        self.ledger.record(verdict.obj.key, verdict.item.now("failed", reason, message))

    def superseded(self, old: Verdict, new: Verdict | None) -> bool:
        assert old.item
        key = old.obj.key
        if new and new.removal:
            if new.obj.deleted:  # The teardown is under way, so what it no longer lists is gone.
                remaining = set(new.doomed)
                for part in (part for part in old.taken_along if part.obj.key not in remaining):
                    self._record(part.obj.key, part.item.now("deleted", part.item.reason, "it was gone already"))
            return bool(self.sweep.approved([new]))
        self.ledger.results.pop(key, None)
        if new is None:
            self.ledger.verdicts[key] = Verdict(old.obj, old.item)
            self._record(
                key, old.item.now("deleted", old.item.reason, "it was gone already, or replaced by a new object")
            )
        elif new.item is None:
            self.ledger.record(key, old.item.now("pending", "Changed", "it changed during the pass and has no TTL now"))
        elif new.item.state == "terminating":
            self._record(key, old.item.now("deleted", old.item.reason, "its deletion began during this pass"))
        return False

    def _record(self, key: str, item: Item) -> None:
        self.ledger.record(key, item)
        if item.state != "failed":  # In a dry run it stays due, and counts all the same.
            self.ledger.removed.add(key)

    def _next_wave(self, todo: Sequence[Verdict]) -> Sequence[Verdict]:
        limits = self.sweep.limits
        # A teardown that has begun is seen through, whatever room is left.
        begun = [it for it in todo if it.obj.deleted and self._conflicts[it.obj.key]]
        chosen = (
            selection.batch(todo, None if limits.batch is None else limits.batch - len(self.ledger.removed)) or begun
        )
        # Failures let the batch move on to other objects, which the limit has not been checked against yet.
        while (
            limits.max_deletions is not None
            and len(self.ledger.removed | selection.doomed(chosen)) > limits.max_deletions
        ):
            chosen = chosen[:-1]
        return selection.next_wave(chosen)

    def _announce(self, verdict: Verdict) -> None:
        item = verdict.item
        assert item and item.expires_at
        message = f"Deleted {item}: its TTL {item.ttl} ({item.source}) expired at {rfc3339(item.expires_at)}"
        self.gate.event(verdict.obj, self.gatherer.now, "TTLExpired", message)
