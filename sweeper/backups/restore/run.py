"""Carries out a restore: creates the objects in order, tries again what was refused, and then links owners."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from sweeper.backups.encryption import Decryptor
from sweeper.backups.index import in_batches
from sweeper.backups.restore.creator import Attempt, Creator
from sweeper.backups.restore.decide import order
from sweeper.backups.restore.decide.outcomes import Outcome, Remark
from sweeper.backups.restore.destination import Destination
from sweeper.backups.restore.plan import RestorePlan
from sweeper.backups.saved import SavedAddress, SavedObject
from sweeper.backups.store import StoreError
from sweeper.model.errors import ClusterError, Stopped
from sweeper.system.deadline import GRACE
from sweeper.system.parallel import Workers

log = logging.getLogger(__name__)

_Create = Callable[[SavedObject], Attempt]


def restore(plan: RestorePlan, destination: Destination, decryptor: Decryptor, workers: Workers) -> Iterator[Outcome]:
    """Give each object's outcome as soon as it is known. A restore that is stopped first gives all that it created."""
    creator, workers = Creator(plan, destination, decryptor), workers._replace(grace=GRACE)
    plan.gaps.extend(gap for gap in creator.teardowns.gaps if gap not in plan.gaps)
    unreported: dict[SavedAddress, Attempt] = {}

    def create(saved: SavedObject) -> Attempt:
        if (attempt := creator.create(saved)).result == "restored":
            unreported[saved.address] = attempt
        return attempt

    try:
        for outcome in _outcomes(plan, create, creator.finish, workers):
            unreported.pop(SavedAddress.of(outcome.obj), None)
            yield outcome
    except (Stopped, ClusterError):
        for _, attempt in sorted(unreported.copy().items()):
            yield Outcome(attempt.saved.obj, "restored", attempt.message, tuple(attempt.remarks))
        raise
    finally:
        if not destination.dry_run:
            _note_for_history(plan, destination.created.copy())

    for saved in sorted(plan.chosen.objects, key=lambda saved: saved.address):
        if skip := plan.skipped.get(saved.address):
            if skip.command:
                yield Outcome(
                    saved.obj, "skipped", remarks=(Remark(f"{skip.why}. To restore it anyway", skip.command),)
                )
            else:
                yield Outcome(saved.obj, "skipped", skip.why)


def _note_for_history(plan: RestorePlan, created: set[SavedAddress]) -> None:
    """Keep `history --by` from counting as freed what is back. A restore needs no right to write to the store."""
    by_file = defaultdict(list)
    for saved in plan.chosen.objects:
        if saved.footprint and saved.address in created:
            by_file[saved.file].append(saved.obj.uid)
    try:
        for file, uids in by_file.items():
            plan.source.note_as_restored(file, uids)
    except StoreError as error:
        log.warning(
            "cannot write to %s: %s; so `history --by` still counts these objects", plan.source.store.location, error
        )


def _outcomes(
    plan: RestorePlan, create: _Create, finish: Callable[[Attempt], Outcome], workers: Workers
) -> Iterator[Outcome]:
    to_create = [saved for saved in plan.chosen.objects if saved.address not in plan.skipped]
    address_by_uid = {saved.obj.uid: saved.address for saved in to_create}

    def depends_on(saved: SavedObject) -> set[SavedAddress]:
        owners = {address_by_uid[owner.uid] for owner in saved.obj.owners if owner.uid in address_by_uid}
        return owners | plan.missing.needed_by(saved)

    # An attempt is finished only once the object's owners, and the objects that it refers to, have had their last try.
    still_to_try = {saved.address for saved in to_create}
    unfinished: list[Attempt] = []
    for attempts in _last_attempts(to_create, create, workers):
        still_to_try -= {attempt.saved.address for attempt in attempts}
        unfinished += attempts
        ready = [attempt for attempt in unfinished if still_to_try.isdisjoint(depends_on(attempt.saved))]
        unfinished = [attempt for attempt in unfinished if not still_to_try.isdisjoint(depends_on(attempt.saved))]
        for outcome in in_batches(finish, ready, workers):
            was_there = outcome.result in ("exists", "differs")
            if not (was_there and SavedAddress.of(outcome.obj) in plan.chosen.prerequisites):
                yield outcome


def _last_attempts(objects: Sequence[SavedObject], create: _Create, workers: Workers) -> Iterator[list[Attempt]]:
    """Create the objects a wave at a time, and after each wave give the attempts that will not be repeated.

    No table knows what a webhook or an operator needs first. So the objects that the server refuses are tried again
    after the others, until a round brings no progress.
    """
    ordinary = [saved for saved in objects if not order.can_refuse_others(saved)]
    for pending in (ordinary, list(filter(order.can_refuse_others, objects))):
        while pending:
            refused: list[Attempt] = []
            for wave in order.in_waves(pending):
                attempts = list(in_batches(create, wave, workers))
                refused += [attempt for attempt in attempts if attempt.refused]
                yield [attempt for attempt in attempts if not attempt.refused]
            if len(refused) == len(pending):
                yield refused
                break
            pending = [attempt.saved for attempt in refused]
