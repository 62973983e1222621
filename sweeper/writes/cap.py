"""The gate's own count of deletions. The plan stays within the same limits, so this is a second line of defence."""

from collections import defaultdict
from threading import Lock

from sweeper.model.objects import Object
from sweeper.writes.endings import Deferred


class DeletionCap:
    """An object is counted before its delete is sent, and stays counted unless that delete certainly did nothing."""

    def __init__(self, most: int | None, most_per_namespace: int | None) -> None:
        self._most, self._most_per_namespace = most, most_per_namespace
        self._lock = Lock()
        self._deletes: dict[str, int] = defaultdict(int)
        """By the object's key. Two teardowns that share a target each send a delete for it."""
        self._in_namespace: dict[str, set[str]] = defaultdict(set)

    def count(self, obj: Object) -> None:
        """Raises `Deferred` if the object would be one too many."""
        key, namespace = obj.key, obj.home
        with self._lock:
            neighbours = self._in_namespace[namespace]
            if key not in self._deletes:
                _require_room(len(self._deletes), self._most, "")
                if namespace:
                    _require_room(len(neighbours), self._most_per_namespace, f" in {namespace}")
            self._deletes[key] += 1
            neighbours.add(key)

    def uncount(self, obj: Object) -> None:
        """Takes back one call of `count`."""
        key = obj.key
        with self._lock:
            self._deletes[key] -= 1
            if self._deletes[key] <= 0:
                del self._deletes[key]
                self._in_namespace[obj.home].discard(key)


def _require_room(used: int, most: int | None, place: str) -> None:
    if most is not None and used >= most:
        raise Deferred(f"left for a later pass, since this one may delete no more than {most}{place}")
