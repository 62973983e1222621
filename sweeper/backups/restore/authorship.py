"""Tells from `managedFields` whether a client wrote a field, or the server filled it in."""

from typing import Any, NamedTuple

import msgspec

from sweeper.model.objects import Json, walk


class Written(NamedTuple):
    """What clients wrote at and below one place in an object. It is true if that is anything."""

    trees: tuple[Json, ...]

    @classmethod
    def of(cls, body: Json, but_by: str = "") -> "Written":
        entries = [it for it in walk(body, "metadata.managedFields") if it.get("manager") != but_by]
        return cls(tuple(it["fieldsV1"] for it in entries if it.get("fieldsV1") and it.get("subresource") != "status"))

    def __bool__(self) -> bool:
        return bool(self.trees)

    def field(self, name: str) -> "Written":
        """An empty tree stands for a value that was written whole."""
        return Written(tuple(it.get(f"f:{name}", it) for it in self.trees if not it or f"f:{name}" in it))

    def element(self, value: Any) -> "Written":
        found = [tree for it in self.trees for key, tree in it.items() if _identifies(key, value)]
        return Written((*found, *(it for it in self.trees if not it)))


def _identifies(key: str, element: Any) -> bool:
    """A key such as `k:{"port":80,"protocol":"TCP"}` names an element of a list."""
    if not (key.startswith("k:") and isinstance(element, dict)):
        return False
    return all(element.get(name) == value for name, value in msgspec.json.decode(key[2:], type=Json).items())
