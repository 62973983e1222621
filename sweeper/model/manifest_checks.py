"""Finds mistakes that only a manifest shows: in the metadata of its templates, and in misspelt sweeper keys."""

import json
import reprlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from sweeper.model import keys
from sweeper.model.objects import Json, walk
from sweeper.model.text import quoted

_TEMPLATES = (
    "template",
    "spec.template",
    "spec.jobTemplate",
    "spec.jobTemplate.spec.template",
    "spec.volumeClaimTemplates",
)
_WRITTEN_BY_PEOPLE = (keys.TTL, keys.PROPAGATION, keys.KEEP, keys.KEEP_UNTIL, keys.RENEWED_AT, keys.OWNER, keys.EXPECT)
_KNOWN = frozenset(key for name, key in vars(keys).items() if name.isupper() and isinstance(key, str))
_ALIKE = 0.77  # takes kyverno.io/ttl, but not policies.kyverno.io/title
_LONGEST_KEY = 64


class Marks(NamedTuple):
    """The labels and annotations at one place in a manifest."""

    path: str
    labels: Json
    annotations: Json


def as_text(value: Any) -> str:
    """A label's value as the author meant it, even where YAML read a number, a boolean or null."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return reprlib.repr(value)  # Aliases can make it huge.
    return "" if value is None else json.dumps(value)


def templates(body: Json) -> Iterator[Marks]:
    """What a controller will put on the Pods, Jobs and claims that it makes."""
    for path in _TEMPLATES:
        if path.partition(".")[0] in body:
            yield from (
                _marks(path, metadata) for metadata in walk(body, f"{path}.metadata") if isinstance(metadata, dict)
            )


def misspelt_keys(body: Json) -> Iterator[str]:
    """A sentence for each label or annotation that does nothing, but looks like one of ours."""
    for path, labels, annotations in (_marks("", body["metadata"]), *templates(body)):
        for key in (*labels, *annotations):
            if len(key) <= _LONGEST_KEY and (meant := _meant(key)):
                yield f"the key {quoted(key)}{path and f' in {path}'} does nothing; did you mean {quoted(meant)}?"


def _marks(path: str, metadata: Json) -> Marks:
    parts = (metadata.get("labels"), metadata.get("annotations"))
    return Marks(path, *(part if isinstance(part, dict) else {} for part in parts))


@lru_cache(maxsize=4096)
def _meant(key: str) -> str | None:
    from difflib import get_close_matches

    if key in _KNOWN:
        return None
    key = key.lower()
    for known in _WRITTEN_BY_PEOPLE:
        if key in (prefix + known.split("/")[1] for prefix in keys.OUR_PREFIXES):
            return known
    return next(iter(get_close_matches(key, _WRITTEN_BY_PEOPLE, n=1, cutoff=_ALIKE)), None)
