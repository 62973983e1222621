"""Finds values in an object by dotted paths with wildcards."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

_Rests = frozenset[tuple[str, ...]]
"""For each path, the keys that are still to be matched."""


def find(document: Any, paths: Iterable[str]) -> Iterator[tuple[dict[str, Any], str, Any]]:
    """Yield the mapping, the key and the value for each value that a path leads to.

    A path goes through any lists on its way. `*` stands for any text within a key, and `**` for any number of keys.
    The document is walked once, however many paths there are.
    """
    waiting: list[tuple[dict[str, Any], str, Any, _Rests]] = [({}, "", document, _split(tuple(paths)))]
    while waiting:
        holder, key, value, rests = waiting.pop()
        if isinstance(value, list):
            waiting += ((holder, key, element, rests) for element in value)
        elif isinstance(value, dict):
            waiting += (
                (value, name, inner, after) for name, inner in value.items() if (after := _after(rests, str(name)))
            )
        elif () in rests:
            yield holder, key, value


@lru_cache(maxsize=256)
def _split(paths: tuple[str, ...]) -> _Rests:
    return frozenset(tuple(path.split(".")) for path in paths)


@lru_cache(maxsize=4096)
def _after(rests: _Rests, key: str) -> _Rests:
    """What is left of the paths once they have passed this key."""
    left = set()
    for rest in rests:
        while rest and rest[0] == "**":
            left.add(rest)
            rest = rest[1:]
            if not rest:
                left.add(())
        if rest and fnmatchcase(key, rest[0]):
            left.add(rest[1:])
    return frozenset(left)
