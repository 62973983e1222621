"""Keeps a Namespace until the expired releases in it have run their delete hooks.

The check is not in `guards`, because it needs a release's deadline, and that package may not import `sources`.
"""

from collections.abc import Callable

from sweeper.decide.cascade.deployers import releases_in
from sweeper.decide.expiry import Expiry
from sweeper.decide.failed_reads import Purpose, ask_or_hold
from sweeper.decide.guards import hooks
from sweeper.decide.world import World, gather
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.verdict import Removal, Teardown


def require_no_hooks_owed(removal: Removal, expiry_of: Callable[[Object], Expiry | None], world: World) -> None:
    """Raises a Finding if the removal deletes a Namespace with such a release. `plan --at` skips this check."""
    if world.today < world.now:
        return
    own = removal.release if isinstance(removal, Teardown) else removal

    def check(record: Object) -> None:
        if (own and own.obj.key == record.key) or not hooks.are_owed(record, world):
            return
        for whole in ask_or_hold(world, Purpose.ESSENTIAL, Query.for_object(record, full=True), "a release may be due"):
            if (expiry := expiry_of(whole)) and expiry.deadline and expiry.deadline <= world.now:
                raise hooks.hold_on_namespace(record, "has expired")

    # The guards have read these lists, and have held the removal if one failed.
    gather(lambda name: gather(check, releases_in(world, name).objects), removal.cascade.namespaces)
