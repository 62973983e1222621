"""Carries out the deletions, uninstalls and teardowns of a plan."""

from collections.abc import Sequence

from sweeper.decide import selection
from sweeper.model.errors import Stopped, WriteFailed
from sweeper.model.lookup import Query
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Deletion, Removal, Teardown, Verdict
from sweeper.sweep.gate import MaybeDeleted, shows_deleted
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
        try:
            with self.ledger.awaiting(key, removal.item):
                self._remove(verdict, removal)
        except WriteFailed as error:
            self.failed(verdict, error.reason, str(error))
            if isinstance(error, MaybeDeleted):
                self.ledger.removed.add(key)
        except Stopped:
            self.sweep.leave([verdict], "the pass stopped before it was done")
            raise

    def failed(self, verdict: Verdict, reason: str, message: str) -> None:
        assert verdict.item
        self.ledger.record(verdict.obj.key, verdict.item.with_state("failed", reason, message))

    def superseded(self, old: Verdict, new: Verdict | None) -> bool:
        assert old.item
        key = old.obj.key
        if new is None or new.obj.terminating_since:
            self._account_for_dropped_parts(old, new)
        if new and new.removal:
            return bool(self.sweep.approved([new]))
        if not self.ledger.is_deleted(key):
            self.ledger.results.pop(key, None)
        if new is None:
            self.ledger.verdicts[key] = Verdict(old.obj, old.item)
            self.ledger.record_removal(
                key, old.item.with_state("deleted", old.item.reason, "it was gone already, or replaced by a new object")
            )
        elif new.item is None:
            self.ledger.record(
                key, old.item.with_state("pending", "Changed", "it changed during the pass and has no TTL now")
            )
        elif new.item.state == "terminating":
            self.ledger.record_removal(
                key, old.item.with_state("deleted", old.item.reason, "its deletion began during this pass")
            )
        return False

    def _remove(self, verdict: Verdict, removal: Removal) -> None:
        if isinstance(removal, Teardown):
            TeardownSteps(removal, self.gate, self.sweep).run()
            return
        removed = self.gate.delete(removal) if isinstance(removal, Deletion) else self.gate.uninstall(removal)
        self.ledger.record_removal(verdict.obj.key, removed.item)
        if removed.by_us and self.gate.events:
            self._announce(verdict)

    def _account_for_dropped_parts(self, old: Verdict, new: Verdict | None) -> None:
        """What a teardown no longer lists is usually gone, but another pass may have recorded other targets."""
        listed = set(new.doomed if new else ())
        parts = [it for it in old.taken_along if it.obj.key not in listed and not self.ledger.is_deleted(it.obj.key)]
        answers = self.gate.cluster.read([Query.for_object(part.obj, user=part.user) for part in parts])
        for part, found in zip(parts, answers, strict=True):
            if shows_deleted(found.answer, part.obj):
                gone = part.item.with_state("deleted", part.item.reason, "it was gone already")
                self.ledger.record_removal(part.obj.key, gone)

    def _next_wave(self, todo: Sequence[Verdict]) -> Sequence[Verdict]:
        limits = self.sweep.limits
        # A teardown that has begun is seen through, whatever room is left.
        begun = [it for it in todo if it.obj.terminating_since and self._conflicts[it.obj.key]]
        chosen = (
            selection.batch(todo, None if limits.batch is None else limits.batch - len(self.ledger.removed)) or begun
        )
        # Failures let the batch move on to other objects, which the limit has not been checked against yet.
        while (
            chosen
            and limits.max_deletions is not None
            and len(self.ledger.removed | selection.doomed(chosen)) > limits.max_deletions
        ):
            chosen = chosen[:-1]
        return selection.next_wave(chosen)

    def _announce(self, verdict: Verdict) -> None:
        item = verdict.item
        assert item and item.expires_at
        message = f"Deleted {item}: its TTL {item.ttl} ({item.source}) expired at {rfc3339(item.expires_at)}"
        self.gate.event(verdict.obj, self.gatherer.now, "TTLExpired", message)
