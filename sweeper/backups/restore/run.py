"""Carries out a restore: creates the objects in order, tries again what was refused, and then links owners."""

from collections.abc import Iterator, Sequence

from sweeper.backups.encryption import Decryptor
from sweeper.backups.index import in_batches
from sweeper.backups.restore.creator import Attempt, Creator
from sweeper.backups.restore.decide import order
from sweeper.backups.restore.decide.outcomes import Outcome
from sweeper.backups.restore.destination import Destination
from sweeper.backups.restore.plan import RestorePlan
from sweeper.backups.saved import Address, SavedObject
from sweeper.system.parallel import Workers


def restore(plan: RestorePlan, destination: Destination, decryptor: Decryptor, workers: Workers) -> Iterator[Outcome]:
    """Give each object's outcome as soon as it is known."""
    objects, skipped = plan.chosen.objects, order.skipped(plan.chosen.objects)
    to_create = [saved for saved in objects if saved.address not in skipped]
    creator = Creator(plan, destination, decryptor)
    address_by_uid = {saved.obj.uid: saved.address for saved in to_create}

    def depends_on(saved: SavedObject) -> set[Address]:
        owners = {address_by_uid[owner.uid] for owner in saved.obj.owners if owner.uid in address_by_uid}
        return owners | plan.missing.needed_by(saved)

    # An attempt is finished only once the object's owners, and the objects that it refers to, have had their last try.
    still_to_try = {saved.address for saved in to_create}
    unfinished: list[Attempt] = []
    for attempts in _last_attempts(to_create, creator, workers):
        still_to_try -= {attempt.saved.address for attempt in attempts}
        unfinished += attempts
        ready = [attempt for attempt in unfinished if still_to_try.isdisjoint(depends_on(attempt.saved))]
        unfinished = [attempt for attempt in unfinished if not still_to_try.isdisjoint(depends_on(attempt.saved))]
        for outcome in in_batches(creator.finish, ready, workers):
            was_there = outcome.result in ("exists", "differs")
            if not (was_there and Address.of(outcome.obj) in plan.chosen.prerequisites):
                yield outcome

    for saved in sorted(objects, key=lambda saved: saved.address):
        if saved.address in skipped:
            yield Outcome(saved.obj, "skipped", skipped[saved.address])


def _last_attempts(objects: Sequence[SavedObject], creator: Creator, workers: Workers) -> Iterator[list[Attempt]]:
    """Create the objects a wave at a time, and after each wave give the attempts that will not be repeated.

    No table knows what a webhook or an operator needs first. So the objects that the server refuses are tried again
    after the others, until a round brings no progress.
    """
    ordinary = [saved for saved in objects if not order.can_refuse_others(saved)]
    for pending in (ordinary, list(filter(order.can_refuse_others, objects))):
        while pending:
            refused: list[Attempt] = []
            for wave in order.in_waves(pending):
                attempts = list(in_batches(creator.create, wave, workers))
                refused += [attempt for attempt in attempts if attempt.refused]
                yield [attempt for attempt in attempts if not attempt.refused]
            if len(refused) == len(pending):
                yield refused
                break
            pending = [attempt.saved for attempt in refused]
