"""Says in the row of an object with a later TTL that it goes earlier, with its Namespace, an owner or the like.

No decision rests on this. It compares the verdicts of one plan, and for `run` reads only where something is due.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from sweeper.decide.cascade import gitops
from sweeper.decide.cascade.lineage import lineage_of
from sweeper.decide.cascade.managers import managers_of
from sweeper.decide.cascade.removals import initial_cascade
from sweeper.decide.expiry import kept_until
from sweeper.decide.world import World, gather
from sweeper.model.helm import uninstalled_with
from sweeper.model.lineage import ORPHAN_FINALIZER
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Deletion, Finding, Verdict


def with_earlier_ends(verdicts: Sequence[Verdict], world: World, *, is_for_reading: bool) -> list[Verdict]:
    if not any(map(_is_linked, verdicts)):
        return list(verdicts)
    deleters = _Deleters(verdicts, is_for_reading)

    def noted(verdict: Verdict) -> Verdict:
        item = verdict.item
        if not item or item.state != "pending" or not deleters.may_include(verdict.obj):
            return verdict
        remarks = (_remark(verdict.obj, item, deleter) for deleter in deleters.of(verdict.obj, world))
        first = min(filter(None, remarks), default=None)
        return replace(verdict, item=item.noting(first[1])) if first else verdict

    return gather(noted, (verdict for verdict in verdicts if not deleters.stands_for(verdict)))


def _is_linked(verdict: Verdict) -> bool:
    """Whether its object may go with an owner, or deletes others that do not name it as their owner."""
    obj, removal = verdict.obj, verdict.removal
    if removal and (removal.cascade.namespaces or not isinstance(removal, Deletion)):
        return True
    return bool(obj.owners or (verdict.item and verdict.item.release) or obj.is_namespace or gitops.is_manager(obj))


class _Deleters:
    """The items that are due or will be, by what they would delete."""

    def __init__(self, verdicts: Sequence[Verdict], is_for_reading: bool) -> None:
        self._is_for_reading = is_for_reading
        self._of_manager: dict[str, Item] = {}
        """By the key of an Argo CD or Flux object."""
        self._of_namespace: dict[str, Item] = {}
        self._of_release: dict[tuple[str, str], Item] = {}
        self._of_member: dict[str, Item] = {}
        """By the key of a target or of a release's object."""
        self._of_owner: dict[str, Item] = {}
        """By the UID of an object that would take its dependents along."""
        self._busy_namespaces: set[str] = set()
        for verdict in verdicts:
            obj, item = verdict.obj, verdict.item
            # A ConditionalTTL's deadline only begins its checks.
            is_coming = item and item.state == "pending" and not (obj.is_kept or obj.resource.has_own_ttl)
            if item and (verdict.removal or (is_coming and item.expires_at)):
                self._add(verdict, item)

    def _add(self, verdict: Verdict, item: Item) -> None:
        obj, removal = verdict.obj, verdict.removal
        if obj.is_namespace:
            self._of_namespace.setdefault(obj.name, item)
        elif item.release and not removal:
            self._of_release[obj.namespace, item.release] = item
        if obj.uid and obj.propagation != "Orphan" and ORPHAN_FINALIZER not in obj.finalizers:
            self._of_owner.setdefault(obj.uid, item)
        if removal or self._is_for_reading:
            self._busy_namespaces.add(obj.namespace)
            if gitops.is_manager(obj):
                self._of_manager[obj.key] = item
        if not removal:
            return
        self._of_namespace |= dict.fromkeys(removal.cascade.namespaces, item)
        for node in () if isinstance(removal, Deletion) else initial_cascade(removal).below_root:
            if not node.probably_left:
                self._of_member[node.obj.key] = item
                if node.obj.uid and node.policy != "Orphan":
                    self._of_owner[node.obj.uid] = item

    def stands_for(self, verdict: Verdict) -> bool:
        """Whether the object only waits for an uninstall that is due. A row that says `held` would then be wrong."""
        is_waiting = verdict.item and verdict.item.reason == "Inherited" and not verdict.edits
        return bool(is_waiting) and verdict.obj.key in self._of_member

    def may_include(self, obj: Object) -> bool:
        """A quick test, which most objects fail."""
        by_name = self._of_release or self._of_member or self._of_manager
        return bool(obj.owners or by_name or obj.namespace in self._of_namespace)

    def of(self, obj: Object, world: World) -> Iterator[Item]:
        release = uninstalled_with(obj) if self._of_release else None
        found = [self._of_namespace.get(obj.namespace), self._of_release.get(release) if release else None]
        if self._of_member:
            found.append(self._of_member.get(obj.key))
        if self._of_manager:
            found += [self._of_manager.get(manager.key) for manager in managers_of(obj, world)]
        if len(obj.owners) == 1:
            found.append(self._of_owner.get(obj.owners[0].uid))
        if obj.owners and obj.namespace in self._busy_namespaces:
            lineage = lineage_of(obj, world)
            due = [key for key, above in lineage.objects.items() if above is not obj and above.uid in self._of_owner]
            found += [self._of_owner[lineage.objects[key].uid] for key in lineage.sole_deleters(dict.fromkeys(due, ""))]
        return filter(None, found)


def _remark(obj: Object, item: Item, deleter: Item) -> tuple[tuple[bool, datetime | None], str] | None:
    """The sentence, after a key that sorts the soonest first. None if the object does not go earlier with this one."""
    if deleter.state == "due":
        return (False, None), f"it goes earlier, with {deleter}, which is due"
    ends = deleter.expires_at
    if not ends or obj.is_kept:
        return None
    with suppress(Finding):
        ends = max(ends, kept_until(obj) or ends)
    if item.expires_at and item.expires_at <= ends:
        return None
    return (True, ends), f"it goes earlier, with {deleter} at {rfc3339(ends)}, unless a guard holds that"
