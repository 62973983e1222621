"""Restores a set of saved objects: in order, trying again what needed a later one, and linking owners again."""

from collections.abc import Iterator, Sequence

from sweeper.backups.index import in_batches
from sweeper.backups.records import Restored
from sweeper.backups.restore import order
from sweeper.backups.restore.recreation import Attempt, Recreation
from sweeper.backups.saved import Saved
from sweeper.system.parallel import Workers


def restore(objects: Sequence[Saved], recreation: Recreation, workers: Workers) -> Iterator[Restored]:
    makers = order.made_anew(objects)
    todo = [it for it in objects if it.place not in makers]
    unsettled = {it.obj.uid for it in todo}
    unlinked: list[Attempt] = []

    def finish_those_with_settled_owners() -> Iterator[Restored]:
        ready = [it for it in unlinked if not any(owner.uid in unsettled for owner in it.saved.obj.owners)]
        unlinked[:] = [it for it in unlinked if any(owner.uid in unsettled for owner in it.saved.obj.owners)]
        for attempt, result in zip(ready, in_batches(recreation.finish, ready, workers), strict=True):
            if not (attempt.saved.only_if_absent and result.result in ("exists", "differs")):
                yield result

    for late in (False, True):
        stage = [it for it in todo if order.restricts_others(it) == late]
        while stage:
            # No table knows what a webhook or an operator needs first, so the refused get another turn after the rest.
            refused: list[Attempt] = []
            for wave in order.in_waves(stage):
                for attempt in in_batches(recreation.create, wave, workers):
                    (refused if attempt.refused else unlinked).append(attempt)
                    if not attempt.refused:
                        unsettled.discard(attempt.saved.obj.uid)
                yield from finish_those_with_settled_owners()
            if len(refused) == len(stage):
                unsettled.difference_update(it.obj.uid for it in stage)
                unlinked += refused
                yield from finish_those_with_settled_owners()
                break
            stage = [it.saved for it in refused]
    for it in sorted(objects, key=lambda it: it.place):
        if it.place in makers:
            yield Restored(it.obj, "skipped", f"{makers[it.place]} makes a new one")
