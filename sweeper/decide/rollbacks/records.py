"""The marks and notices that passes record on a Deployment. A rollback can drop one, or bring an old one back."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from sweeper.decide import notices
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.rollbacks.copies import copies_of, is_reused, overwritten
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import NOTHING, Found, Query
from sweeper.model.managed_fields import OUR_MANAGER, writes_to
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.stamps import stamped_notice, stamped_time
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Finding


class NoticeOnACopy(Finding):
    """A notice is running of which only a ReplicaSet has the record."""

    def __init__(self, ends: datetime) -> None:
        message = f"before a rollback, its owner was told that it stays until {rfc3339(ends)}"
        super().__init__("pending", "Notice", message)
        self.ends = ends

    def on(self, item: Item) -> Item:
        return replace(super().on(item), expires_at=max(self.ends, item.expires_at or self.ends))


def later_mark(deployment: Object, replica_sets: Sequence[Object], world: World) -> dict[str, str]:
    """The annotations that belong to its label `sweeper/expires`, if a rollback has replaced them by older ones.

    They are empty if they may be lost, so that the rule starts afresh.
    """
    if overwritten(deployment, replica_sets, [keys.MARKED_AT], world).objects:
        return dict.fromkeys((keys.RULE, keys.MARKED_AT), "")
    marked_at, mark = stamped_time(deployment, keys.MARKED_AT), {}
    for annotations in (replica_set.annotations for replica_set in replica_sets):
        copied = stamped_time(replace(deployment, annotations=annotations), keys.MARKED_AT)
        if marked_at and copied and marked_at < copied:
            marked_at, mark = copied, {key: annotations.get(key, "") for key in (keys.RULE, keys.MARKED_AT)}
    return mark


def notice_on_a_copy(deployment: Object, replica_sets: Sequence[Object], world: World) -> Finding | None:
    """A rollback can drop a running notice, or replace it by one that ends sooner."""
    versions = (replace(deployment, annotations=replica_set.annotations) for replica_set in replica_sets)
    ends = max((notice.ends for notice in map(stamped_notice, versions) if notice), default=world.now)
    own = stamped_notice(deployment)
    is_cut_short = world.now < ends and not (own and ends <= own.ends)
    was_rolled_back = any(map(is_reused, replica_sets))
    return NoticeOnACopy(ends) if is_cut_short and was_rolled_back else None


def without_revived_notice(deployment: Object, world: World) -> Object:
    """The Deployment without a notice that a rollback has brought back. A pass may have ended that notice since."""
    found = _with_managed_fields(deployment, world).objects
    writers = {write.manager for read in found for write in writes_to(read, [keys.WARNED_AT])}
    if not writers or OUR_MANAGER in writers:
        return deployment
    others = {key: value for key, value in deployment.annotations.items() if key not in notices.KEYS}
    return replace(deployment, annotations=others)


def hold_for_unread_notice(deployment: Object, world: World) -> Finding | None:
    failures = _with_managed_fields(deployment, world).failures
    return hold_for(world, Purpose.EXTENSION, failures, "a rollback may have brought back its notice")


def _with_managed_fields(deployment: Object, world: World) -> Found[Object]:
    """Reads the Deployment again, if it has been rolled back and has a notice that this config would give."""
    notice = stamped_notice(deployment)
    if not (notice and notices.periods(world, notice.rule).min_notice):
        return NOTHING
    was_rolled_back = any(map(is_reused, copies_of(deployment, world).objects))
    return world.read_all([replace(Query.for_object(deployment), head=True)]) if was_rolled_back else NOTHING
