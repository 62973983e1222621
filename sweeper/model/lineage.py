"""Whether an object is deleted along with others. Guards, `--wait` and `explain` all get their answer here."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

import msgspec

from sweeper.model.objects import Object

ORPHAN_FINALIZER = "orphan"


class Fate(IntEnum):
    STAYS = 0
    MAY_GO = 1
    """For example, it has one more owner, which cannot be read and may be gone already."""
    GOES = 2


class Deleted(NamedTuple):
    """How one object is deleted."""

    policy: str = "Background"
    is_certain: bool = True


Deletions = Callable[[Object], Deleted | None]
"""A set of deletions. It says how an object is deleted, if that object is in the set."""


def by_key(policies: Mapping[str, str]) -> Deletions:
    """The deletions of these keys. Each has a propagation policy, or "" for the one that the object asks for."""

    def deleted(obj: Object) -> Deleted | None:
        return None if (policy := policies.get(obj.key)) is None else Deleted(policy or obj.propagation)

    return deleted


class Lineage(msgspec.Struct):
    """An object, and everything above it whose deletion could delete it. All is by key, and the object comes first.

    An object is deleted with any one of its *containers*, such as its Namespace or its Helm release. The garbage
    collector deletes it once all of its *owners* are gone, unless they were deleted with the policy `Orphan`.
    """

    objects: dict[str, Object] = {}
    owners: dict[str, list[str]] = {}
    """The owners that are or may be alive."""
    dangling: set[str] = set()
    """The objects that also name an owner that is gone or terminating."""
    containers: dict[str, list[str]] = {}
    unread: set[str] = set()
    """The owners that could not be read."""

    def fate(self, deletions: Deletions) -> Fate:
        """What these deletions do to the object."""
        direct = {key: deletions(obj) for key, obj in self.objects.items()}
        fates = dict.fromkeys(self.objects, Fate.STAYS)
        is_settled = False
        while not is_settled:  # Owners can form a cycle, so one round from the top down is not always enough.
            is_settled = True
            for key in reversed(self.objects):
                if (fate := self._fate_of(key, direct, fates)) > fates[key]:
                    fates[key], is_settled = fate, False
        return next(iter(fates.values()))

    def sole_deleters(self, policies: Mapping[str, str]) -> list[str]:
        """The keys whose deletion alone certainly deletes the object. For `policies`, see `by_key`."""
        return [key for key, policy in policies.items() if self.fate(by_key({key: policy})) is Fate.GOES]

    def _fate_of(self, key: str, direct: Mapping[str, Deleted | None], fates: Mapping[str, Fate]) -> Fate:
        fate = max((fates[container] for container in self.containers.get(key, ())), default=Fate.STAYS)
        if deleted := direct[key]:
            fate = max(fate, Fate.GOES if deleted.is_certain else Fate.MAY_GO)
        if fate is Fate.GOES or (owners := self.owners.get(key)) is None:
            return fate
        cascading = [Fate.STAYS if self._orphans(owner, direct[owner]) else fates[owner] for owner in owners]
        if min(cascading, default=Fate.STAYS) is Fate.GOES:
            return Fate.GOES
        # An owner that orphans only takes itself off the list. The object is still collected if the others are gone.
        may_lose_all = all(fates[owner] or owner in self.unread for owner in owners)
        return Fate.MAY_GO if may_lose_all and (any(cascading) or key in self.dangling) else fate

    def _orphans(self, key: str, deleted: Deleted | None) -> bool:
        """The policy of a delete overrides the finalizer, which the garbage collector otherwise goes by."""
        return deleted.policy == "Orphan" if deleted else ORPHAN_FINALIZER in self.objects[key].finalizers
